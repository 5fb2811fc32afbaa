//! A folder whose parts are from different moments gives an error, and never an answer.

use highkey::Source;
use highkey_stress::{kill, put_back_each_file};

use super::*;

const NEWER: &str = "newer than the log";

/// A database that was killed after writing pages, and its disk as it was before those.
fn killed_after_a_copy() -> (Bench, SimDisk) {
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    bench.wide(&db, 0..100);
    db.checkpoint().unwrap();
    let older = bench.disk.fork(0);
    bench.wide(&db, 100..300);
    kill(&bench.disk, db);
    (bench, older)
}

#[test]
fn an_older_log_is_refused_by_a_primary_a_reader_and_a_backup() {
    let (bench, older) = killed_after_a_copy();
    let newer = bench.disk.fork(0);
    bench.disk.put_back(&older, "/db/log").unwrap();
    expect_error(bench.options.open(FOLDER), NEWER);
    expect_error(bench.options.open_read_only(FOLDER), NEWER);
    expect_error(bench.options.salvage(FOLDER), NEWER);
    expect_error(Source::on_disk(bench.disk.shared(), FOLDER).backup("/backup"), NEWER);

    bench.disk.put_back(&newer, "/db/log").unwrap();
    expect_wide(&bench.open(), 0..300);
}

#[test]
fn pages_that_the_disk_drops_before_their_sync_are_refused_and_then_recovered() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    bench.wide(&db, (0..300).map(|n| 2 * n));
    db.checkpoint().unwrap();
    let synced = bench.disk.read_file("/db/1.index").unwrap();
    // These change every leaf, and the cache is too small to keep them.
    let index = bench.wide(&db, (0..300).map(|n| 2 * n + 1));
    let drop_writes = |bytes: &mut Vec<u8>| bytes[..synced.len()].copy_from_slice(&synced);
    bench.disk.damage("/db/1.index", drop_writes).unwrap();

    const LOST: &str = "1.index: the disk has lost a write of page";
    expect_error((0..600).try_for_each(|n| index.get(key(n)).map(drop)), LOST);
    expect_error(db.checkpoint(), LOST);
    kill(&bench.disk, (db, index));
    expect_wide(&bench.open(), 0..600);
}

#[test]
fn an_older_log_is_refused_after_a_power_cut_too() {
    for seed in 0..8 {
        let bench = Bench::on(SimDisk::new(test_seed() + seed), Layout::Packed);
        let db = bench.open();
        bench.wide(&db, 0..10);
        let older = bench.disk.fork(0);
        bench.wide(&db, 10..200);
        bench.cut_power(db);
        bench.disk.put_back(&older, "/db/log").unwrap();
        expect_error(bench.options.open(FOLDER), NEWER);
    }
}

#[test]
fn a_standby_with_an_older_log_neither_serves_nor_is_promoted() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    db.source().backup_for_standby("/standby", "it").unwrap();
    let (mut standby, mut older) = (bench.options.open_standby("/standby").unwrap(), None);
    for rows in [0..100, 100..300] {
        older = Some(bench.disk.fork(0));
        bench.wide(&db, rows);
        let mut stream = Vec::new();
        db.source().ship("it", Some(standby.position()), &mut stream).unwrap().catch_up().unwrap();
        standby.follow(&stream[..]).unwrap();
    }
    kill(&bench.disk, (db, standby));
    bench.disk.put_back(&older.unwrap(), "/standby/log").unwrap();
    expect_error(bench.options.open_standby("/standby"), NEWER);
    expect_error(bench.options.open_read_only("/standby"), NEWER);
}

#[test]
fn without_the_mark_a_writer_reads_every_page_and_a_reader_refuses_each_newer_one() {
    let (bench, older) = killed_after_a_copy();
    bench.disk.put_back(&older, "/db/log").unwrap();
    bench.disk.remove("/db/synced".as_ref()).unwrap();
    for _ in 0..2 {
        expect_error(bench.options.open(FOLDER), "is newer than the log");
    }
    expect_error(
        bench.options.open_read_only(FOLDER).unwrap().index("wide"),
        "is newer than the log",
    );
}

#[test]
fn a_newer_index_file_is_refused_however_far_the_log_has_grown_since() {
    let (bench, older) = killed_after_a_copy();
    let newer = bench.disk;
    let bench = Bench::on(older.fork(0), Layout::Packed);
    bench.disk.put_back(&newer, "/db/1.index").unwrap();
    let db = bench.open();
    let other = db.create_index("other", "key:text").unwrap();
    (0..1000).for_each(|n| assert!(other.insert(key(n), 0).unwrap()));
    db.close().unwrap();
    expect_error(bench.open().index("wide"), "is newer than the log");
}

#[test]
fn an_older_index_file_is_refused_spares_the_others_and_is_not_backed_up() {
    on_both_layouts(|bench| {
        let db = bench.open();
        bench.wide(&db, 0..100);
        db.create_index("other", "n:int4").unwrap().insert(1, 1).unwrap();
        db.close().unwrap();
        let older = bench.disk.fork(0);
        // One leaf changes, and neither the file's length nor its metapage.
        assert!(bench.open().index("wide").unwrap().delete(key(50), 50).unwrap());
        bench.disk.put_back(&older, "/db/1.index").unwrap();

        let db = bench.open();
        expect_error(db.index("wide"), "an older copy of the file was put back");
        expect_error(db.source().backup("/backup"), "an older copy of the file was put back");
        assert_eq!(rows(&db.index("other").unwrap()), [1]);
        db.drop_index("wide").unwrap();
    });
}

#[test]
fn an_index_file_as_a_crash_left_it_is_refused_once_it_has_been_recovered() {
    let (bench, _) = killed_after_a_copy();
    let crashed = bench.disk.fork(0);
    bench.open().close().unwrap();
    bench.disk.put_back(&crashed, "/db/1.index").unwrap();
    expect_error(bench.open().index("wide"), "older copy");
}

#[test]
fn an_index_file_that_the_log_can_bring_up_to_date_is_accepted() {
    let (bench, older) = killed_after_a_copy();
    bench.disk.put_back(&older, "/db/1.index").unwrap();
    expect_wide(&bench.open(), 0..300);
}

#[test]
fn the_longer_log_of_a_copy_that_went_its_own_way_is_refused() {
    let bench = Bench::new(Layout::Packed);
    drop(bench.wide(&bench.open(), 0..10));
    let sibling = bench.fork(0);
    for (bench, rows) in [(&bench, 10..100), (&sibling, 500..700)] {
        let db = bench.open();
        bench.wide(&db, rows);
        kill(&bench.disk, db);
    }
    bench.disk.put_back(&sibling.disk, "/db/log").unwrap();
    expect_error(bench.options.open(FOLDER), "another copy of this database");
    expect_error(bench.options.open_read_only(FOLDER), "another copy of this database");
}

#[test]
fn any_one_file_may_be_put_back_on_a_primary_or_a_standby() {
    let tally = put_back_each_file(test_seed()).unwrap();
    assert!(0 < tally.refusals && tally.refusals < tally.crashes, "{tally:?}");
}
