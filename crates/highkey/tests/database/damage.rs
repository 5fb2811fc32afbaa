//! Files that are not as they were written.

use highkey::{Error, Tid};
use highkey_core::checksum::crc32c;
use highkey_core::{PAGE_SIZE, Page, PageId, inject};
use highkey_sim::Fault;
use rand::{RngExt, SeedableRng};

use super::*;

/// Changes the control file and gives it a checksum that fits.
pub(crate) fn edit_control(bench: &Bench, edit: impl FnOnce(&mut Vec<u8>)) {
    let reseal = |bytes: &mut Vec<u8>| {
        bytes.truncate(bytes.len() - 4);
        edit(bytes);
        bytes.extend(crc32c(bytes).to_le_bytes());
    };
    bench.disk.damage("/db/control", reseal).unwrap();
}

/// Reads `wide` in every way. Each answer must be right, or an error.
fn read_everything(db: &Database, expected: &[u64]) -> Vec<Error> {
    assert_eq!(db.index_names(), ["wide"]);
    let index = match db.index("wide") {
        Ok(index) => index,
        Err(error) => return vec![error],
    };
    let scan = || index.scan().unwrap().tids().map(|tid| tid.map(|tid| tid.0));
    let forwards = scan().collect::<highkey::Result<Vec<_>>>();
    let backwards = scan().rev().collect::<highkey::Result<Vec<_>>>();
    let mut outcomes = vec![
        forwards.map(|found| assert_eq!(found, expected)),
        backwards.map(|found| assert!(found.iter().rev().eq(expected))),
    ];
    outcomes.extend((0..30).map(|n| {
        let right = expected.contains(&n.into()).then_some(Tid(n.into()));
        index.get(key(n)).map(|found| assert_eq!(found, right))
    }));
    outcomes.into_iter().filter_map(Result::err).collect()
}

#[test]
fn a_flipped_byte_gives_a_right_answer_or_an_error_that_names_its_place() {
    on_both_layouts(|bench| {
        let db = bench.open();
        let index = bench.wide(&db, 0..30);
        assert!(index.delete_range(key(5)..key(22)).unwrap().pages_freed > 0);
        let expected = rows(&index);
        db.close().unwrap();

        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(test_seed());
        let mut errors = 0;
        for file in [bench.files(FOLDER, ""), bench.files("/db/log", "")].concat() {
            let len = bench.disk.read_file(&file).map_or(0, |bytes| bytes.len());
            // Every byte of the small files and of each header; a sample of the rest, since the
            // page's own tests flip every byte under its checksum.
            let places = (0..len).filter(|at| at < &128 || at % PAGE_SIZE < 24 && at % 4 == 0);
            for at in places.chain((0..len / 1024).map(|_| rng.random_range(0..len))) {
                let bench = bench.fork(0);
                bench.disk.damage(&file, |bytes| bytes[at] ^= 1 << (at % 8)).unwrap();
                let opened = match at % 2 {
                    0 => bench.options.open(FOLDER),
                    _ => bench.options.open_read_only(FOLDER),
                };
                let place = match file.ends_with(".index") {
                    true => format!("{file}: page {} ", at / PAGE_SIZE),
                    false => file.clone(),
                };
                for error in opened.map_or_else(|it| vec![it], |db| read_everything(&db, &expected))
                {
                    assert!(error.to_string().contains(&place), "byte {at} of {file}: {error}");
                    errors += 1;
                }
            }
        }
        assert!(errors > 200, "{errors}");
    });
}

#[test]
fn a_damaged_index_is_reported_can_be_dropped_and_spares_the_others() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    bench.wide(&db, 0..30);
    db.create_index("lost", "n:int4").unwrap();
    db.close().unwrap();
    bench.disk.remove("/db/2.index".as_ref()).unwrap();
    expect_error(bench.open().source().backup("/backup"), "2.index: page 0 is lost");
    bench.disk.damage("/db/1.index", |bytes| bytes[2 * PAGE_SIZE + 100] ^= 1).unwrap();

    let db = bench.open();
    expect_error(db.index("lost"), "/db/2.index");
    db.drop_index("lost").unwrap();
    let report = db.index("wide").unwrap().check(CheckDepth::Entries).unwrap();
    assert!(report.to_string().contains("page 2 fails its checksum"), "{report}");
    expect_error(db.source().backup("/second"), "1.index: page 2 fails its checksum");
    assert_eq!(bench.disk.list("/".as_ref()).unwrap(), ["db"]);
}

#[test]
fn a_missing_file_with_log_to_replay_is_an_error_that_loses_nothing() {
    let bench = Bench::new(Layout::Packed);
    drop(bench.wide(&bench.open(), 0..10));
    let db = bench.open();
    bench.wide(&db, 10..20);
    bench.cut_power(db);
    bench.disk.rename("/db/1.index".as_ref(), "/aside".as_ref()).unwrap();
    expect_error(bench.options.open(FOLDER), "/db/1.index");
    bench.disk.rename("/aside".as_ref(), "/db/1.index".as_ref()).unwrap();
    expect_wide(&bench.open(), 0..20);
}

#[test]
fn a_newer_format_a_lost_control_file_and_no_database_are_told_apart() {
    let bench = Bench::new(Layout::Packed);
    expect_error(bench.options.open_read_only(FOLDER), "there is no database in /db");
    expect_error(bench.options.clone().with_create(false).open(FOLDER), "there is no database");
    drop(bench.wide(&bench.open(), 0..3));

    let newer = bench.fork(0);
    edit_control(&newer, |bytes| bytes[16] = 99);
    expect_error(newer.options.open(FOLDER), "format version is 99 and this release reads 1 to 2");
    bench.disk.remove("/db/control".as_ref()).unwrap();
    expect_error(bench.options.open(FOLDER), "/db/control is missing");
}

#[test]
fn rubbish_after_the_log_is_ignored_but_damage_within_it_is_an_error() {
    on_both_layouts(|bench| {
        let db = bench.open();
        bench.wide(&db, 0..60);
        bench.cut_power(db);
        let segments = bench.segments();
        let last = segments.last().unwrap();
        let bytes = bench.disk.read_file(last).unwrap();
        let end = bytes.iter().rposition(|&byte| byte != 0).unwrap() + 16;
        let older = bench.disk.read_file(&segments[1]).unwrap();

        for rubbish in [&[0xFF; 4096][..], &older[40..], &bytes[40..end - 100]] {
            let bench = bench.fork(0);
            let scribble = |bytes: &mut Vec<u8>| {
                bytes[end..].iter_mut().zip(rubbish).for_each(|(to, from)| *to = *from);
            };
            bench.disk.damage(last, scribble).unwrap();
            expect_wide(&bench.open(), 0..60);
        }
        for segment in &segments[..segments.len() - 1] {
            let bench = bench.fork(0);
            bench.disk.damage(segment, |bytes| bytes[1000] ^= 1).unwrap();
            expect_error(bench.options.open(FOLDER), segment);
            expect_error(bench.options.open_read_only(FOLDER), segment);
        }
    });
}

#[test]
fn consistency_checks_notice_a_replayed_page_that_differs() {
    let bench = Bench::new(Layout::Postgres);
    let _no_images = inject::fail("wal.page-images", |_| true);
    drop(bench.wide(&bench.open(), [0]));
    let db = bench.open();
    bench.wide(&db, [1]);
    bench.cut_power(db);
    let change_a_key = |bytes: &mut Vec<u8>| {
        let (mut page, stored) = (Page::boxed(), &mut bytes[PAGE_SIZE..2 * PAGE_SIZE]);
        page.put(0, stored);
        page.put(PAGE_SIZE - 500, b"+");
        page.seal(PageId(1));
        stored.copy_from_slice(page.bytes());
    };
    bench.disk.damage("/db/1.index", change_a_key).unwrap();
    expect_error(bench.options.open(FOLDER), "page 1 differs from the writer's");
}

/// Leaves a durable batch that has met a damaged page of `wide`, and has yet to reach `sound`.
fn batch_over_damage(bench: &Bench) {
    let db = bench.open();
    bench.wide(&db, 0..30);
    db.create_index("sound", "n:int4").unwrap().insert(1, 1).unwrap();
    db.source().backup_for_standby("/standby", "s").unwrap();
    db.close().unwrap();
    bench.disk.damage("/db/1.index", |bytes| bytes[2 * PAGE_SIZE + 100] ^= 1).unwrap();

    let db = bench.open();
    let ([wide, sound], inner) = (["wide", "sound"].map(|it| db.index(it).unwrap()), db.clone());
    let mut batch = db.batch();
    (0..30).for_each(|n| _ = batch.insert(&wide, key(n), 100).unwrap());
    batch.insert(&sound, 2, 2).unwrap();
    let hook = inject::on("db.batch.before-step", move |_| inner.commit());
    expect_error(batch.apply(), "1.index: page 2");
    bench.cut_power((hook, db, wide, sound));
}

#[test]
fn salvage_drops_the_index_that_holds_up_a_batch_wherever_it_loses_power() {
    on_both_layouts(|bench| {
        batch_over_damage(&bench);
        expect_error(bench.options.open(FOLDER), "1.index: page 2");
        expect_error(bench.options.open_read_only(FOLDER), "1.index: page 2");
        for call in 0.. {
            let bench = bench.fork(call);
            bench.disk.inject(Fault::PowerCut, call);
            let outcome = bench.options.salvage(FOLDER);
            let dropped = outcome.as_ref().ok().map(|(_, dropped)| dropped.clone());
            bench.cut_power(outcome);

            let (db, again) = bench.options.salvage(FOLDER).unwrap();
            assert_eq!(db.index_names(), ["sound"]);
            assert_eq!(rows(&db.index("sound").unwrap()), [1, 2]);
            assert_eq!(bench.files(FOLDER, ".index"), ["/db/2.index"]);
            if let Some(dropped) = dropped {
                assert_eq!((dropped, again), (vec!["wide".to_owned()], vec![]));
                let mut standby = bench.options.open_standby("/standby").unwrap();
                standby.follow(&crate::replication::stream(&db, None)[..]).unwrap();
                let copy = standby.promote().unwrap();
                assert_eq!(copy.index_names(), ["sound"]);
                assert_eq!(rows(&copy.index("sound").unwrap()), [1, 2]);
                break;
            }
        }
    });
}

#[test]
fn salvage_drops_each_index_that_cannot_take_its_log_but_mends_no_log() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    let indexes = ["lost", "harmed"].map(|name| db.create_index(name, "n:int4").unwrap());
    db.checkpoint().unwrap();
    indexes.iter().for_each(|index| _ = index.insert(1, 1).unwrap());
    bench.wide(&db, 0..60);
    bench.cut_power((db, indexes));
    bench.disk.remove("/db/1.index".as_ref()).unwrap();
    bench.disk.damage("/db/2.index", |bytes| bytes[100] ^= 1).unwrap();

    let (broken, segment) = (bench.fork(0), &bench.segments()[1]);
    broken.disk.damage(segment, |bytes| bytes[1000] ^= 1).unwrap();
    expect_error(broken.options.salvage(FOLDER), segment);

    let (db, dropped) = bench.options.salvage(FOLDER).unwrap();
    assert_eq!(dropped, ["lost", "harmed"]);
    assert_eq!(db.index_names(), ["wide"]);
    expect_wide(&db, 0..60);
}
