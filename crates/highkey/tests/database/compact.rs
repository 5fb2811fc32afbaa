//! Giving space back to the file system.

use std::io::ErrorKind::StorageFull;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use highkey::{Error, HashOptions, Result, Tid};
use highkey_core::{PAGE_SIZE, inject};
use highkey_deadline::Deadline;
use highkey_sim::Fault;

use super::*;
use crate::replication::stream;

const SCHEMA: &str = "key:text";

fn kinds() -> [(&'static str, IndexOptions); 4] {
    let (tree, hash) = (IndexOptions::new(SCHEMA), HashOptions::new().with_seed(test_seed()));
    [
        ("packed", tree.clone().unique()),
        ("postgres", tree.clone().with_layout(Layout::Postgres).with_fill_factor(70)),
        ("hash", tree.clone().with_hash(hash)),
        ("lossy", tree.with_hash(hash.with_lossy(true).with_entries_per_bucket(20))),
    ]
}

fn usual(disk: &SimDisk) -> Options {
    Options::new().with_disk(disk.shared()).with_background_threads(false)
}

/// In no order, and with little in common.
fn word(row: u64) -> String {
    let mixed = |n: u64| (8 * row + n + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (0..8).map(|n| format!("{:016x}", mixed(n) ^ mixed(n) >> 29)).collect()
}

/// An index that has had `rows` and keeps every tenth.
fn thinned(db: &Database, name: &str, options: IndexOptions, rows: u64) -> Index {
    let index = db.create_index(name, options).unwrap();
    (0..rows).for_each(|row| assert!(index.insert(word(row), row).unwrap()));
    let doomed = (0..rows).filter(|row| row % 10 != 0);
    doomed.for_each(|row| assert!(index.delete(word(row), row).unwrap()));
    index
}

#[track_caller]
fn expect_thinned(index: &Index, rows: u64) {
    let report = index.check(CheckDepth::Entries).unwrap();
    assert!(report.is_sound() && report.entries == rows / 10, "{report}");
    (0..rows).step_by(10).for_each(|row| assert!(index.contains(word(row), row).unwrap()));
}

fn file_bytes(disk: &SimDisk, index: &Index) -> u64 {
    disk.read_file(index.path().unwrap()).unwrap().len() as u64
}

#[test]
fn thinned_files_become_as_small_as_a_rebuild_and_are_then_left_alone() {
    let disk = SimDisk::new(test_seed());
    let db = usual(&disk).open(FOLDER).unwrap();
    let indexes = kinds().map(|(name, options)| thinned(&db, name, options, 5000));
    let describe = || indexes.each_ref().map(|it| format!("{:?} {}", it.options(), it.policy()));
    let settings = describe();
    db.checkpoint().unwrap();
    let sizes = || indexes.each_ref().map(|index| file_bytes(&disk, index));
    let before: u64 = sizes().iter().sum();

    let report = db.compact().unwrap();
    let after = sizes();
    assert_eq!((report.files_rebuilt, report.files_kept), (4, 0));
    assert_eq!((report.bytes_before, report.bytes_after), (before, after.iter().sum()));
    assert!(report.bytes_after < before / 5, "{report:?}");
    assert!(disk.used_bytes() < report.bytes_after + (1 << 20), "{}", disk.used_bytes());
    assert_eq!(describe(), settings);
    indexes.iter().for_each(|index| expect_thinned(index, 5000));

    let position = db.position();
    assert_eq!((db.compact().unwrap().files_kept, db.position()), (4, position));
    indexes.iter().for_each(|index| index.reindex(index.options()).unwrap());
    db.checkpoint().unwrap();
    assert_eq!(sizes(), after);
}

#[test]
fn files_whose_entries_cannot_fill_a_page_are_not_rebuilt_again_and_again() {
    on_both_layouts(|bench| {
        let db = bench.open();
        let hash = db.create_index("hash", IndexOptions::new(SCHEMA).hashed()).unwrap();
        (0..200).for_each(|n| assert!(hash.insert(key(n), u64::from(n)).unwrap()));
        bench.wide(&db, 0..200);
        db.create_index("empty", SCHEMA).unwrap();
        db.compact().unwrap();
        assert_eq!(db.compact().unwrap().files_rebuilt, 0);
    });
}

#[test]
fn snapshots_scans_and_writers_carry_on() {
    let disk = SimDisk::new(test_seed());
    let db = usual(&disk).open(FOLDER).unwrap();
    let indexes = kinds().map(|(name, options)| thinned(&db, name, options, 3000));
    let (snapshot, scan) = (db.snapshot().unwrap(), indexes[0].scan().unwrap());
    let (during, written) = (indexes.clone(), 3000..3004);
    let hook = inject::on("db.reindex.copied", move |hit| {
        let row = 3000 + hit as u64;
        during.iter().try_for_each(|index| index.insert(word(row), row).map(drop))
    });
    assert_eq!((db.compact().unwrap().files_rebuilt, hook.hits()), (4, 4));

    assert_eq!(ids(scan.tids()).iter().filter(|&&row| row < 3000).count(), 300);
    for index in &indexes {
        assert!(snapshot.contains(index, word(10), 10).unwrap());
        for row in written.clone() {
            assert!(!snapshot.contains(index, word(row), row).unwrap());
            assert!(index.delete(word(row), row).unwrap());
        }
        expect_thinned(index, 3000);
    }
    db.checkpoint().unwrap();
    let held = disk.used_bytes();
    drop(snapshot);
    assert!(disk.used_bytes() < held - (1 << 20), "the old files go with their last reader");
}

#[test]
fn an_open_transaction_conflicts_only_with_writes_to_what_it_has_read() {
    for (name, options) in kinds() {
        let db = usual(&SimDisk::new(test_seed())).open(FOLDER).unwrap();
        let index = thinned(&db, name, options, 2000);
        let compact_again = || {
            (2000..4000).try_for_each(|row| index.insert(word(row), row).map(drop))?;
            (2000..4000).try_for_each(|row| index.delete(word(row), row).map(drop))?;
            db.compact().map(|report| assert_eq!(report.files_rebuilt, 1))
        };
        let [safe, lone, batched] = [0, 10, 20].map(|row| {
            let mut tx = db.begin().unwrap();
            assert_eq!(tx.get(&index, word(row)).unwrap(), Some(Tid(row)));
            tx.insert(&index, word(row + 1), row + 1).unwrap();
            tx
        });
        assert_eq!(db.compact().unwrap().files_rebuilt, 1);
        assert!(index.delete(word(10), 10).unwrap());
        compact_again().unwrap();
        let mut batch = db.batch();
        batch.delete(&index, word(20), 20).unwrap();
        batch.commit().unwrap();

        assert!(matches!(lone.commit(), Err(Error::Conflict { .. })), "{name}");
        assert!(matches!(batched.commit(), Err(Error::Conflict { .. })), "{name}");
        safe.commit().unwrap();
        assert!(index.contains(word(1), 1).unwrap());
    }
}

#[test]
fn a_transaction_that_has_read_a_dead_row_conflicts_with_its_removal() {
    static HAVE_DIED: AtomicBool = AtomicBool::new(false);
    let is_dead = |row: Tid| row.0 > 0 && HAVE_DIED.load(SeqCst);
    let db = usual(&SimDisk::new(test_seed())).with_visibility("i", is_dead).open(FOLDER).unwrap();
    let (index, mut tx) = (thinned(&db, "i", SCHEMA.into(), 2000), db.begin().unwrap());
    tx.get(&index, word(10)).and_then(|_| tx.insert(&index, word(1), 1)).unwrap();
    HAVE_DIED.store(true, SeqCst);
    db.compact().unwrap();
    assert!(matches!(tx.commit(), Err(Error::Conflict { .. })));
    assert_eq!(rows(&index), [0]);
}

#[test]
fn no_increment_is_lost_beside_repeated_compaction() {
    let _deadline = Deadline::start();
    let db = usual(&SimDisk::new(test_seed())).open(FOLDER).unwrap();
    let index = db.create_index("i", IndexOptions::new("key:text;n:int8").unique()).unwrap();
    let done = AtomicBool::new(false);
    let count = || {
        let increment = || {
            db.transact(|tx| {
                let count: i64 = tx.value(&index, "count")?.unwrap_or(0);
                thread::yield_now();
                tx.put(&index, "count", 0, count + 1)
            })
        };
        (0..).take_while(|_| !done.load(SeqCst)).map(|_: i64| increment().unwrap()).count()
    };
    let churn = || {
        (0..300).try_for_each(|row| index.put(word(row), row, 0_i64))?;
        (0..300).try_for_each(|row| index.delete(word(row), row).map(drop))?;
        db.compact().map(|report| report.files_rebuilt)
    };
    let (rebuilt, counted) = thread::scope(|scope| {
        let counters = [scope.spawn(count), scope.spawn(count)];
        let rebuilt: Result<u64> = (0..20).map(|_| churn()).sum();
        done.store(true, SeqCst);
        (rebuilt.unwrap(), counters.map(|it| it.join().unwrap()).iter().sum::<usize>())
    });
    assert_eq!((rebuilt, index.value("count").unwrap().unwrap_or(0)), (20, counted as i64));
}

#[test]
fn a_standby_gives_the_space_back_too() {
    let disk = SimDisk::new(test_seed());
    let db = usual(&disk).open(FOLDER).unwrap();
    let indexes = kinds().map(|(name, options)| thinned(&db, name, options, 2000));
    db.commit().unwrap();
    db.source().backup("/standby").unwrap();
    let mut standby = usual(&disk).open_standby("/standby").unwrap();
    standby.follow(&stream(&db, Some(standby.position()))[..]).unwrap();
    let copies = kinds().map(|(name, _)| standby.database().index(name).unwrap());
    let old_paths = copies.each_ref().map(|copy| copy.path().unwrap());

    db.compact().unwrap();
    standby.follow(&stream(&db, Some(standby.position()))[..]).unwrap();
    standby.promote().unwrap().checkpoint().unwrap();
    for ((index, copy), old_path) in indexes.iter().zip(&copies).zip(old_paths) {
        expect_thinned(copy, 2000);
        assert_eq!(file_bytes(&disk, copy), file_bytes(&disk, index));
        assert!(disk.read_file(old_path).is_err());
    }
}

#[test]
fn a_fault_at_any_call_loses_nothing_and_leaves_no_file_behind() {
    let prepared = Bench::new(Layout::Packed);
    let (db, [tree, _, hash, _]) = (prepared.open(), kinds());
    [tree, hash].into_iter().for_each(|(name, options)| drop(thinned(&db, name, options, 600)));
    db.close().unwrap();
    for fault in [Fault::PowerCut, Fault::FailOnce, Fault::DiskFull] {
        for call in 0.. {
            let bench = prepared.fork(test_seed() + call);
            let db = bench.open();
            bench.disk.inject(fault, call);
            let outcome = db.compact();
            if !bench.disk.fault_fired() {
                assert!(outcome.unwrap().files_rebuilt == 2 && call > 30, "only {call} calls");
                break;
            }
            println!("{fault:?} at call {call}");
            drop(db);
            bench.disk.restart();
            let db = bench.open();
            assert_eq!(bench.files(FOLDER, ".index").len(), 2);
            assert!(db.compact().unwrap().bytes_after < 20 * PAGE_SIZE as u64);
            ["packed", "hash"]
                .iter()
                .for_each(|name| expect_thinned(&db.index(name).unwrap(), 600));
        }
    }
}

/// A closed database whose disk has so many bytes to spare. `small` frees 3 MB, and `large` needs
/// 1.5 MB for its new file.
fn nearly_full(spare_bytes: u64, with_small: bool) -> SimDisk {
    let disk = SimDisk::new(test_seed());
    let db = usual(&disk).open(FOLDER).unwrap();
    for (name, kept) in [("large", 10_000), ("small", 10)].into_iter().take(1 + with_small as usize)
    {
        let index = db.create_index(name, SCHEMA).unwrap();
        (0..20_000).for_each(|row| assert!(index.insert(word(row), row).unwrap()));
        index.delete_where(|row| row.tid().0 >= kept).unwrap();
    }
    db.close().unwrap();
    disk.set_capacity(Some(disk.used_bytes() + spare_bytes));
    disk
}

#[test]
fn on_a_nearly_full_disk_small_files_make_room_for_large_ones() {
    let db = usual(&nearly_full(700 << 10, true)).open(FOLDER).unwrap();
    assert_eq!(db.compact().unwrap().files_rebuilt, 2);
    assert_eq!(rows(&db.index("large").unwrap()).len(), 10_000);
}

#[test]
fn a_file_is_begun_only_if_it_fits_and_then_needs_no_room_for_all_its_log() {
    let disk = nearly_full(1 << 20, false);
    let db = usual(&disk).open(FOLDER).unwrap();
    let (index, refusals) = (db.index("large").unwrap(), disk.limits_met());
    let error = db.compact().unwrap_err();
    assert_eq!((error.io_kind(), disk.limits_met()), (Some(StorageFull), refusals));
    let message = error.to_string();
    let (_, rest) = message.split_once("the new file of \"large\" needs ").expect(&message);
    let needed_kib: u64 = rest.split(' ').next().unwrap().parse().unwrap();

    disk.set_capacity(Some(disk.used_bytes() + ((needed_kib + 1) << 10)));
    let report = db.compact().unwrap();
    assert!(
        report.files_rebuilt == 1 && report.bytes_after * 3 / 2 > needed_kib << 10,
        "{report:?}"
    );
    assert_eq!(rows(&index).len(), 10_000);
}

#[test]
fn a_damaged_or_dropped_index_does_not_keep_the_others_from_being_compacted() {
    let disk = SimDisk::new(test_seed());
    let db = usual(&disk).open(FOLDER).unwrap();
    let paths = [("damaged", 1000), ("first", 1000), ("dropped", 2000), ("last", 3000)]
        .map(|(name, rows)| thinned(&db, name, SCHEMA.into(), rows).path().unwrap());
    db.close().unwrap();
    disk.damage(&paths[0], |bytes| bytes[PAGE_SIZE..].fill(7)).unwrap();

    let db = usual(&disk).open(FOLDER).unwrap();
    let rival = db.clone();
    let _hook = inject::on("db.reindex.copied", move |hit| match hit {
        0 => rival.drop_index("dropped"),
        _ => Ok(()),
    });
    expect_error(db.compact(), &paths[0].display().to_string());
    assert_ne!(db.index("last").unwrap().path().unwrap(), paths[3]);
    db.drop_index("damaged").unwrap();
    assert_eq!(db.compact().unwrap().files_kept, 2);
}

#[test]
fn a_read_only_database_is_refused() {
    let disk = SimDisk::new(test_seed());
    usual(&disk).open(FOLDER).unwrap().close().unwrap();
    let outcome = usual(&disk).open_read_only(FOLDER).unwrap().compact();
    assert!(matches!(outcome, Err(Error::ReadOnly { .. })));
}
