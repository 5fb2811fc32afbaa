//! Particular crashes, each set up on purpose.

use std::time::Duration;

use highkey::{Error, Tid};
use highkey_core::{PAGE_SIZE, inject};
use highkey_deadline::Deadline;
use highkey_sim::Fault;

use super::*;

#[test]
fn a_split_without_its_downlink_on_any_level_is_finished_by_a_later_writer() {
    on_both_layouts(|bench| {
        let mut levels = std::collections::BTreeSet::new();
        for skipped in 0.. {
            let bench = bench.fork(skipped as u64);
            let db = bench.open();
            let index = bench.wide(&db, []);
            let hook = inject::fail("nbtree.before-downlink", move |hit| hit == skipped);
            let mut count = 0;
            while hook.hits() <= skipped {
                count += u32::from(index.insert(key(count), u64::from(count)).is_ok());
            }
            db.commit().unwrap();
            bench.cut_power((hook, db, index));

            let db = bench.open();
            let index = db.index("wide").unwrap();
            let split = |index: &Index| {
                let mut pages = index.outline().unwrap().into_iter();
                pages.find(|page| page.flags.contains(&"incomplete-split")).map(|page| page.level)
            };
            let level = split(&index).expect("the crash left the split unfinished");
            assert!((0..count).all(|n| index.get(key(n)).unwrap() == Some(Tid(n.into()))));
            expect_wide(&db, 0..count.into());
            if levels.insert(level) {
                for (n, suffix) in (0..count).flat_map(|n| (0..6).map(move |suffix| (n, suffix))) {
                    index.insert(format!("{}{suffix}{}", key(n), "+".repeat(500)), 0).unwrap();
                }
                assert_eq!((split(&index), rows(&index).len()), (None, 7 * count as usize));
            }
            if levels.len() == 2 {
                break;
            }
        }
    });
}

#[test]
fn failing_to_read_the_right_sibling_in_a_split_leaves_no_stray_page() {
    on_both_layouts(|bench| {
        let db = bench.open();
        let index = bench.wide(&db, 100..140);
        let hook = inject::fail("nbtree.right-sibling", |_| true);
        let pages = index.shape().unwrap().pages;
        let refused =
            (0..100).rev().find(|&n| index.insert(key(n), u64::from(n)).is_err()).unwrap();
        assert_eq!((hook.hits(), index.shape().unwrap().pages), (1, pages));
        db.commit().unwrap();
        bench.cut_power((hook, db, index));
        let db = bench.open();
        expect_wide(&db, u64::from(refused) + 1..140);
        bench.wide(&db, [refused]);
    });
}

#[test]
fn torn_pages_and_lost_growth_are_rebuilt_from_the_log() {
    on_both_layouts(|bench| {
        let db = bench.open();
        let path = bench.wide(&db, 0..40).path().unwrap();
        db.checkpoint().unwrap();
        let old = bench.disk.read_file(&path).unwrap();
        bench.wide(&db, 40..80);
        let hook = inject::fail("db.checkpoint.flushed", |_| true);
        assert!(db.checkpoint().is_err());
        bench.cut_power((hook, db));
        let new = bench.disk.read_file(&path).unwrap();
        assert!(new.len() > old.len());

        let torn = |bytes: &mut Vec<u8>| {
            let halves = bytes.chunks_mut(PAGE_SIZE / 2).zip(old.chunks(PAGE_SIZE / 2));
            halves.step_by(2).for_each(|(new, old)| new.copy_from_slice(old));
        };
        let short = |bytes: &mut Vec<u8>| bytes.truncate(old.len() + 100);
        for harm in [&torn as &dyn Fn(&mut Vec<u8>), &short] {
            let bench = bench.fork(0);
            bench.disk.damage(&path, harm).unwrap();
            expect_wide(&bench.open(), 0..80);
            assert_eq!(bench.disk.read_file(&path).unwrap(), new);
        }
    });
}

#[test]
fn after_any_failed_sync_nothing_is_acknowledged_until_reopening() {
    on_both_layouts(|bench| {
        drop(bench.wide(&bench.open(), 0..10));
        let mut failed_syncs = 0;
        for call in 0.. {
            let bench = bench.fork(call);
            let db = bench.open();
            let index = db.index("wide").unwrap();
            index.insert(key(10), 10).unwrap();
            bench.disk.inject(Fault::FailOnce, call);
            let Err(error) = db.commit().and_then(|()| db.checkpoint()) else { break };
            failed_syncs += u32::from(error.to_string().starts_with("cannot sync"));
            for later in [db.commit(), db.checkpoint(), index.insert(key(11), 11).map(drop)] {
                assert!(matches!(later, Err(Error::Stopped { .. })), "{later:?} after {error}");
            }
            assert!(db.close().is_err());

            // The failed bytes are still in the cache, and pass for written.
            let db = bench.open();
            let mut expected = rows(&db.index("wide").unwrap());
            bench.wide(&db, [12]);
            expected.push(12);
            bench.cut_power(db);
            expect_wide(&bench.open(), expected);
        }
        assert!(failed_syncs >= 4, "the log, the index, the control file and the folder");
    });
}

#[test]
fn commits_and_drops_in_the_middle_of_a_checkpoint_survive() {
    for point in ["db.checkpoint.begun", "db.checkpoint.flushed"] {
        on_both_layouts(|bench| {
            let db = bench.open();
            let (index, inner) = (bench.wide(&db, 0..30), db.clone());
            db.create_index("old", "n:int4").unwrap().insert(1, 1).unwrap();
            let hook = inject::on(point, move |_| {
                (30..60).try_for_each(|n| index.insert(key(n), u64::from(n)).map(drop))?;
                inner.index("old")?.insert(2, 2)?;
                inner.drop_index("old")?;
                inner.create_index("new", "n:int4")?.insert(3, 3)?;
                inner.commit()
            });
            db.checkpoint().unwrap();
            assert_eq!(hook.hits(), 1);
            bench.cut_power((hook, db));
            let db = bench.open();
            assert_eq!(db.index_names(), ["new", "wide"]);
            assert_eq!(rows(&db.index("new").unwrap()), [3]);
            expect_wide(&db, 0..60);
        });
    }
}

#[test]
fn a_build_that_a_checkpoint_has_recorded_still_leaves_no_file_after_a_crash() {
    on_both_layouts(|bench| {
        let db = bench.open();
        let (index, inner, disk) = (bench.wide(&db, 0..60), db.clone(), bench.disk.clone());
        let hook = inject::on("db.build.before-publish", move |_| {
            inner.checkpoint().map(|()| disk.inject(Fault::PowerCut, 0))
        });
        assert!(index.reindex(index.options()).is_err());
        bench.cut_power((hook, db, index));
        assert_eq!(bench.files(FOLDER, ".index").len(), 2);
        expect_wide(&bench.open(), 0..60);
        assert_eq!(bench.files(FOLDER, ".index"), ["/db/1.index"]);
    });
}

#[test]
fn log_positions_never_go_back_after_the_whole_log_is_checkpointed_away() {
    on_both_layouts(|bench| {
        let mut reached = highkey::Lsn(0);
        for round in 0..3 {
            let db = bench.open();
            assert!(db.position() >= reached);
            bench.wide(&db, round * 60..round * 60 + 50);
            db.close().unwrap();
            assert!(bench.segments().len() <= 2);
            let db = bench.open();
            bench.wide(&db, round * 60 + 50..round * 60 + 60);
            reached = db.position();
            bench.cut_power(db);
        }
        expect_wide(&bench.open(), 0..180);
    });
}

#[test]
fn the_log_stays_bounded_with_or_without_background_threads() {
    for background in [false, true] {
        let bench = Bench::new(Layout::Packed);
        let options = bench.options.clone().with_checkpoint_bytes(128 << 10);
        let db = options.with_background_threads(background).open(FOLDER).unwrap();
        let index = bench.wide(&db, []);
        for n in 0..1500 {
            index.insert(key(n), u64::from(n)).unwrap();
            // Three intervals, the checkpoint that is under way, and the ends of two segments.
            assert!(bench.segments().len() <= 16, "{:?}", bench.segments());
        }
        assert!(db.stats().log_bytes > 3 << 20 && db.stats().checkpoints > 5);
    }
}

#[test]
fn a_delayed_commit_waits_for_no_sync_and_gets_one_unasked() {
    let _deadline = Deadline::start();
    let bench = Bench::new(Layout::Packed);
    let delayed = |delay| bench.options.clone().with_commit_delay(delay);
    expect_error(delayed(Duration::MAX).open(FOLDER), "needs background threads");

    let db = delayed(Duration::MAX).with_background_threads(true).open(FOLDER).unwrap();
    bench.wide(&db, [0]);
    db.sync().unwrap();
    bench.wide(&db, [1]);
    bench.cut_power(db);

    let db = delayed(Duration::from_millis(1)).with_background_threads(true).open(FOLDER).unwrap();
    bench.wide(&db, [2]);
    let synced = || db.source().records(None).unwrap().last().unwrap().unwrap().lsn;
    while synced() < db.position() {
        std::thread::yield_now();
    }
    bench.cut_power(db);
    expect_wide(&bench.open(), [0, 2]);
}

#[test]
fn opening_read_only_replays_the_log_and_changes_no_byte() {
    on_both_layouts(|bench| {
        let db = bench.open();
        bench.wide(&db, 0..150);
        bench.cut_power(db);
        let contents = || {
            let files = [bench.files(FOLDER, ""), bench.files("/db/log", "")].concat();
            Vec::from_iter(files.into_iter().map(|file| (bench.disk.read_file(&file).ok(), file)))
        };
        let before = contents();
        let readers = [(); 2].map(|()| bench.options.open_read_only(FOLDER).unwrap());
        let db = &readers[1];
        assert!(db.stats().evictions > 0);
        expect_wide(db, 0..150);
        let index = db.index("wide").unwrap();
        for write in [
            index.insert(key(0), 1).map(drop),
            index.vacuum().map(drop),
            index.reindex(index.options()),
            db.drop_index("wide"),
            db.create_index("new", "n:int4").map(drop),
            db.checkpoint(),
        ] {
            assert!(matches!(write, Err(Error::ReadOnly { .. })), "{write:?}");
        }
        let mut scan = index.scan().unwrap();
        scan.next_row().unwrap();
        scan.report_dead();
        drop(scan);
        expect_wide(db, 0..150);
        drop((readers, index));
        assert!(before == contents());
    });
}

#[test]
fn every_handle_that_closes_hears_that_closing_failed() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    bench.wide(&db, []).insert(key(1), 1).unwrap();
    bench.disk.inject(Fault::FailOnce, 0);
    let cause = db.clone().close().unwrap_err().to_string();
    expect_error(db.close(), &cause);

    let db = bench.open();
    db.clone().close().and_then(|()| db.close()).unwrap();
}
