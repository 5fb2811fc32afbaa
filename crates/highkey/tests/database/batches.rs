//! Batches: refused, raced and cut short.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use highkey::{Error, Tid};
use highkey_core::inject;
use highkey_deadline::Deadline;

use super::*;

fn give_way(_hit: usize) -> highkey::Result<()> {
    thread::yield_now();
    Ok(())
}

#[test]
fn a_refused_batch_changes_nothing_and_logs_nothing() {
    on_both_layouts(|bench| {
        let db = bench.open();
        let plain = db.create_index("plain", bench.define("key:text")).unwrap();
        let unique = db.create_index("unique", bench.define("n:int4").unique()).unwrap();
        let end = db.position();
        let attempt = |key: &str, twin: i32| {
            let mut batch = db.batch();
            batch.insert(&unique, 1, 1)?.insert(&unique, twin, 2)?.insert(&plain, key, 1)?;
            batch.apply()
        };
        expect_error(attempt("a", 1), "key (1) is already held by row 1");
        assert!(matches!(attempt(&"x".repeat(9000), 2), Err(Error::KeyTooLarge { .. })));
        assert_eq!((db.position(), rows(&plain), rows(&unique)), (end, vec![], vec![]));

        expect_error(plain.put("a", 1, ()), "needs a unique index");
        let other = bench.options.open("/other").unwrap();
        expect_error(other.batch().insert(&plain, "a", 1), "another database");

        let mut batch = db.batch();
        batch.insert(&unique, None::<i32>, 1).unwrap().insert(&unique, None::<i32>, 2).unwrap();
        batch.apply().unwrap();
        assert_eq!(rows(&unique), [1, 2], "NULLs are distinct");
    });
}

#[test]
fn of_racing_batches_and_lone_inserts_exactly_one_wins_each_key() {
    let _deadline = Deadline::start();
    on_both_layouts(|bench| {
        let db = bench.options.clone().with_cache_bytes(4 << 20).open(FOLDER).unwrap();
        let unique = db.create_index("unique", bench.define("n:int4").unique()).unwrap();
        let wins = db.create_index("wins", bench.define("n:int4")).unwrap();
        let claim = |n: u64, thread: u64| {
            if thread.is_multiple_of(2) {
                return unique.insert(n, thread).and_then(|_| wins.insert(n, thread)).map(drop);
            }
            let mut batch = db.batch();
            batch.insert(&wins, n, thread)?.insert(&unique, n, thread)?;
            batch.apply()
        };
        thread::scope(|scope| {
            for thread in 0..8 {
                scope.spawn(move || {
                    // Gives rivals the moment between validation and the step.
                    let _hook = (thread == 1).then(|| inject::on("db.batch.before-step", give_way));
                    for outcome in (0..300).map(|n| claim(n, thread)) {
                        assert!(matches!(outcome, Ok(()) | Err(Error::DuplicateKey { .. })));
                    }
                });
            }
        });
        assert_eq!(rows(&unique).len(), 300);
        assert_eq!(rows(&unique), rows(&wins));
        db.commit().unwrap();
    });
}

#[test]
fn a_lookup_never_misses_a_value_that_is_being_replaced() {
    let _deadline = Deadline::start();
    let bench = Bench::new(Layout::Packed);
    let map = bench.open().create_index("map", bench.define("n:int4;v:int4").unique()).unwrap();
    map.put(1, 0, 0).unwrap();
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut last = 0;
            while !done.load(Relaxed) {
                let value: i32 = map.value(1).unwrap().expect("the key is always there");
                assert!(std::mem::replace(&mut last, value) <= value);
            }
        });
        let _hook = inject::on("db.batch.before-step", give_way);
        (1..=100).take_while(|_| !reader.is_finished()).for_each(|v| map.put(1, 0, v).unwrap());
        done.store(true, Relaxed);
    });
    assert_eq!(map.value(1).unwrap(), Some(100));
}

/// Applies a batch of twenty inserts, running `midway` after three records and then failing.
/// Returns the rows that were on the pages by then.
fn half_a_batch(
    bench: &Bench,
    db: &Database,
    midway: impl Fn() -> highkey::Result<()> + 'static,
) -> Vec<u64> {
    let (index, mut batch) = (bench.wide(db, []), db.batch());
    (0..20).for_each(|n| _ = batch.insert(&index, key(n), u64::from(n)).unwrap());
    let (sender, applied) = std::sync::mpsc::channel();
    let _hook = inject::on("db.batch.before-step", move |record| match record {
        3 => {
            sender.send(rows(&index)).unwrap();
            midway().and(Err(Error::InvalidInput("halted".into())))
        }
        _ => Ok(()),
    });
    expect_error(batch.apply(), "halted");
    let applied = applied.try_recv().expect("the batch reached its fourth step");
    assert!((4..20).contains(&applied.len()), "{applied:?}");
    applied
}

#[test]
fn an_error_midway_stops_writes_and_recovery_finishes_the_batch_past_checkpoints() {
    on_both_layouts(|bench| {
        let db = bench.open();
        let inner = db.clone();
        half_a_batch(&bench, &db, move || {
            // Enough log to fill the intent's segment, so that a checkpoint could release it.
            let other = inner.create_index("other", "key:text")?;
            (0..60).try_for_each(|n| other.insert(key(n), 0).map(drop))?;
            // A step that has run must not run again. Its key is locked, but a dead entry can go.
            let mut scan = inner.index("wide")?.prefix(key(3))?;
            scan.next_row().map(drop).map(|()| scan.report_dead())?;
            drop(scan);
            inner.checkpoint()
        });
        assert!(matches!(
            db.index("wide").unwrap().insert(key(99), 99),
            Err(Error::Stopped { .. })
        ));
        assert!(matches!(db.commit(), Err(Error::Stopped { .. })));
        assert!(matches!(db.close(), Err(Error::Stopped { .. })));
        bench.disk.power_cut();

        let expected = || (0..20).filter(|&n| n != 3);
        expect_wide(&bench.options.open_read_only(FOLDER).unwrap(), expected());
        let db = bench.open();
        assert_eq!(db.stats().batches_finished, 1);
        expect_wide(&db, expected());
    });
}

#[test]
fn a_standby_keeps_an_open_batch_across_restarts_and_promotion_finishes_it() {
    on_both_layouts(|bench| {
        let db = bench.open();
        db.source().backup_for_standby("/standby", "s").unwrap();
        let inner = db.clone();
        let applied = half_a_batch(&bench, &db, move || inner.checkpoint());
        let mut standby = bench.options.open_standby("/standby").unwrap();
        standby.follow(&crate::replication::stream(&db, None)[..]).unwrap();
        assert_eq!(standby.database().stats().checkpoints, 1);
        bench.cut_power((db, standby));

        let standby = bench.options.open_standby("/standby").unwrap();
        expect_wide(&standby.database(), applied);
        let snapshot = standby.database().snapshot().unwrap();
        let all = snapshot.scan(&snapshot.index("wide").unwrap()).unwrap();
        assert_eq!(ids(all.tids()), Vec::from_iter(0..20));
        expect_wide(&standby.promote().unwrap(), 0..20);
    });
}

#[test]
fn a_batch_that_displaces_a_dead_row_recovers_without_knowing_of_it() {
    let bench = Bench::new(Layout::Packed);
    let options = bench.options.clone().with_visibility("u", |tid: Tid| tid.0 == 1);
    let db = options.open(FOLDER).unwrap();
    let index = db.create_index("u", bench.define("n:int4").unique()).unwrap();
    index.insert(7, 1).unwrap();
    let (mut batch, inner) = (db.batch(), db.clone());
    batch.insert(&index, 7, 2).unwrap();
    let hook = inject::on("db.batch.before-step", move |_| inner.commit().and(Err(Error::Closed)));
    assert!(batch.apply().is_err());
    bench.cut_power((hook, db, index));
    assert_eq!(rows(&bench.open().index("u").unwrap()), [2]);
}

#[test]
fn a_batch_from_a_destructor_during_a_panic_stops_nothing() {
    struct PutOnDrop<'a>(&'a Index);
    impl Drop for PutOnDrop<'_> {
        fn drop(&mut self) {
            self.0.put(1, 1, ()).unwrap();
        }
    }
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    let index = db.create_index("u", bench.define("n:int4").unique()).unwrap();
    let panics = || {
        let _guard = PutOnDrop(&index);
        panic!("the caller's own");
    };
    assert!(thread::scope(|scope| scope.spawn(panics).join()).is_err());
    db.commit().unwrap();
    assert_eq!(rows(&index), [1]);
}

#[test]
fn a_panic_within_a_batch_stops_writes() {
    let _deadline = Deadline::start();
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    let panics = || half_a_batch(&bench, &db, || panic!("within a step"));
    assert!(thread::scope(|scope| scope.spawn(panics).join()).is_err());
    expect_error(db.commit(), "a thread panicked within a batch");
}
