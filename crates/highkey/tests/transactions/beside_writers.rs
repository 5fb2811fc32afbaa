//! Who waits for whom, and what readers see of work that is under way.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use highkey::{CheckDepth, Layout};
use highkey_deadline::Deadline;

use super::*;

#[test]
fn a_key_that_is_only_overwritten_is_in_every_scan_once_here_and_on_a_standby() {
    let _deadline = Deadline::start();
    for &layout in Layout::ALL {
        let options = options();
        let db = options.open("/db").unwrap();
        let columns = IndexOptions::new("key:int4;value:text").unique().with_layout(layout);
        let index = db.create_index("map", columns).unwrap();
        (0..100).for_each(|key| index.put(key, 0, "").unwrap());
        db.sync().and_then(|()| db.source().backup_for_standby("/standby", "s")).unwrap();
        let (mut standby, done) =
            (options.open_standby("/standby").unwrap(), AtomicBool::new(false));
        let copy = standby.database().index("map").unwrap();
        let read = |index: &Index| {
            while !done.load(Relaxed) {
                assert!(index.scan().unwrap().keys::<i32>().map(|it| it.unwrap().0).eq(0..100));
                assert_eq!(index.first::<i32>().unwrap().map(|it| it.0), Some(0));
                assert!(index.get_each(0..100).unwrap().iter().all(Option::is_some));
            }
        };
        thread::scope(|scope| {
            let readers = [scope.spawn(|| read(&index)), scope.spawn(|| read(&copy))];
            for round in (0..40).take_while(|_| !readers.iter().any(|it| it.is_finished())) {
                let mut batch = db.batch();
                for key in 0..100 {
                    let (row, value) =
                        ((key as u64 + round) % 5, "v".repeat((key * round as i32 % 700) as usize));
                    index.put(key, row, &value).unwrap();
                    batch.put(&index, key, 9 - row, &value).unwrap();
                }
                batch.commit().unwrap();
                let mut stream = Vec::new();
                db.source()
                    .ship("s", Some(standby.position()), &mut stream)
                    .unwrap()
                    .catch_up()
                    .unwrap();
                standby.follow(&stream[..]).unwrap();
            }
            done.store(true, Relaxed);
        });
    }
}

#[test]
fn a_large_commit_holds_up_no_reader_and_no_writer_of_another_index() {
    let db = open();
    let (large, other) = (map(&db, "large", []), map(&db, "other", []));
    let mut batch = db.batch();
    batch.put(&other, 0, 0, 0).map(drop).and_then(|()| batch.apply()).unwrap();
    let mut batch = db.batch();
    (0..20_000).for_each(|n| _ = batch.put(&large, n, 0, n).unwrap());
    let handles = (db.clone(), large.clone(), other.clone());
    let hook = inject::on("db.batch.before-step", move |record| {
        let (db, large, other) = handles.clone();
        let work = move || {
            for n in 0..2000 {
                assert_eq!((large.get(-n - 1)?, other.get(-n - 1)?), (None, None));
                other.put(n, 0, n)?;
            }
            db.transact(|tx| tx.put(&other, 1, 0, 1))?;
            assert_eq!(
                (large.get(19_999)?, db.snapshot()?.get(&large, 19_999)?),
                (None, Some(Tid(0)))
            );
            Ok(())
        };
        if record == 3 { meanwhile(work) } else { Ok(()) }
    });
    batch.apply().unwrap();
    assert!(hook.hits() > 3);
}

#[test]
fn a_lone_write_after_the_commit_point_is_applied_after_the_commit() {
    let _deadline = Deadline::start();
    let db = open();
    let index = db.create_index("plain", "n:int4").unwrap();
    let (rival, (sender, late)) = (index.clone(), mpsc::channel());
    let _hook = inject::on("db.batch.before-step", move |_| {
        let rival = rival.clone();
        sender.send(thread::spawn(move || rival.delete(1, 1))).unwrap();
        // Time for it to get in first, were it not locked out.
        thread::sleep(Duration::from_millis(30));
        Ok(())
    });
    db.transact(|tx| tx.insert(&index, 1, 1)).unwrap();
    assert!(late.recv().unwrap().join().unwrap().unwrap());
}

fn all_kinds(db: &Database) -> [Index; 3] {
    let (tree, hash) = (IndexOptions::new("n:int4"), IndexOptions::new("n:int4").hashed());
    let kinds = [
        ("packed", tree.clone().unique()),
        ("postgres", tree.with_layout(Layout::Postgres)),
        ("hash", hash),
    ];
    let indexes = kinds.map(|(name, options)| db.create_index(name, options).unwrap());
    indexes.iter().for_each(|it| (0..3000).for_each(|n| _ = it.insert(n, n as u64).unwrap()));
    indexes
}

fn rows(index: &Index) -> Vec<u64> {
    let (report, mut rows) = (index.check(CheckDepth::Entries).unwrap(), Vec::new());
    assert!(report.is_sound(), "{report}");
    let note = |row: highkey::Row<'_>| {
        rows.push(row.tid().0);
        Ok(())
    };
    index.for_each(note).unwrap();
    rows.sort_unstable();
    rows
}

#[test]
fn the_callers_closure_in_a_sweep_or_a_visit_may_use_the_database() {
    meanwhile(|| {
        let db = open();
        for index in all_kinds(&db) {
            let doomed = |row: highkey::Row<'_>| {
                let n: i32 = row.key().unwrap();
                assert!(index.get(n).unwrap().is_some());
                if n == 7 && index.insert(-7, 9007).is_ok() {
                    index.vacuum().and_then(|_| index.check(CheckDepth::Entries)).unwrap();
                    db.transact(|tx| tx.delete(&index, 7, 7)).unwrap();
                    index.reindex(index.options()).unwrap();
                }
                n >= 10
            };
            assert_eq!(index.delete_where(doomed).unwrap().entries_removed, 2990);
            let visit = |row: highkey::Row<'_>| match row.key()? {
                n @ 0..5 => index.insert(n + 100, n as u64 + 100).map(drop),
                _ => Ok(()),
            };
            index.for_each(visit).unwrap();
            assert_eq!(rows(&index), [0, 1, 2, 3, 4, 5, 6, 8, 9, 100, 101, 102, 103, 104, 9007]);
        }
    });
}

#[test]
fn a_sweep_spares_an_entry_that_was_replaced_after_it_was_shown() {
    let db = open();
    let index = map(&db, "map", [(1, 1), (2, 2)]);
    let report = index.delete_where(|_| index.put(1, 0, 9).is_ok()).unwrap();
    assert_eq!((report.entries_removed, pairs(&db.snapshot().unwrap(), &index)), (1, vec![(1, 9)]));
}

#[test]
fn writes_of_every_kind_go_on_during_a_rebuild_and_reach_the_new_file() {
    // With the smaller limit there are too many to remember.
    for limit in [1 << 30, 30_000] {
        let db = options().with_transaction_bytes(limit).open("/db").unwrap();
        for index in all_kinds(&db) {
            let handles = (db.clone(), index.clone());
            let _hook = inject::on("db.reindex.copied", move |attempt| {
                let (db, index) = handles.clone();
                let write = move || {
                    (3000..4000).try_for_each(|n| index.insert(n, n as u64).map(drop))?;
                    db.transact(|tx| (0..500).try_for_each(|n| tx.delete(&index, n, n as u64)))?;
                    if index.name() != "hash" {
                        return index.delete_range(500..1000).map(drop);
                    }
                    (500..1000).try_for_each(|n| db.session().delete(&index, n, n as u64).map(drop))
                };
                if attempt == 0 { meanwhile(write) } else { Ok(()) }
            });
            let old = index.path().unwrap();
            index.reindex(index.options()).unwrap();
            assert!(index.path().unwrap() != old && rows(&index).into_iter().eq(1000..4000));
        }
    }
}

#[test]
fn writers_go_on_during_a_check_which_reports_the_moment_of_its_start() {
    let db = open();
    let [index, ..] = all_kinds(&db);
    let writer = index.clone();
    let hook = inject::on("nbtree.before-leaf", move |hit| {
        let writer = writer.clone();
        let churn = move || {
            writer.delete_range(0..3000)?;
            (5000..25_000).try_for_each(|n| writer.insert(n, 0).map(drop))
        };
        if hit == 5 { meanwhile(churn) } else { Ok(()) }
    });
    let report = index.check(CheckDepth::Entries).unwrap();
    assert!(report.is_sound() && report.entries == 3000 && hook.hits() > 5, "{report}");
}

#[test]
fn a_batch_with_a_put_and_many_null_keys_keeps_them_apart() {
    let db = open();
    let (index, mut batch) = (map(&db, "map", []), db.batch());
    batch.put(&index, None::<i32>, 0, 0).unwrap();
    (1..100_000).for_each(|row| _ = batch.insert_with(&index, None::<i32>, row, 0).unwrap());
    (1..100_000).step_by(2).for_each(|row| _ = batch.delete(&index, None::<i32>, row).unwrap());
    batch.apply().unwrap();
    assert!(rows(&index).into_iter().eq((0..100_000).step_by(2)));
    index.put(None::<i32>, 5, 0).unwrap();
    assert_eq!(rows(&index), [5]);
}

#[test]
fn a_sweep_spares_an_entry_whose_row_id_was_reused_but_not_its_neighbours() {
    let db = open();
    let lossy = highkey::HashOptions::new().with_lossy(true);
    let kinds = [
        IndexOptions::new("n:int4"),
        IndexOptions::new("n:int4").hashed(),
        IndexOptions::new("n:int4").with_hash(lossy),
    ];
    for (number, options) in kinds.into_iter().enumerate() {
        let index = db.create_index(&number.to_string(), options).unwrap();
        (4..=6).for_each(|row| _ = index.insert(1, row).unwrap());
        let reuse = |row: highkey::Row<'_>| {
            match row.tid().0 {
                4 => index.delete(1, 4).and_then(|_| index.insert(1, 4)).map(drop),
                5 => db.transact(|tx| tx.delete(&index, 1, 5).and(tx.insert(&index, 1, 5))),
                _ => Ok(()),
            }
            .is_ok()
        };
        assert_eq!(index.delete_where(reuse).unwrap().entries_removed, 1);
        assert_eq!(rows(&index), [4, 5]);
    }
}

#[test]
fn a_lookup_finds_a_key_that_a_put_moves_to_a_leaf_that_it_has_passed() {
    let db = open();
    let index = map(&db, "map", []);
    // Another key keeps the first leaf from being freed, and this policy keeps it from being merged.
    index.set_policy("merge:below=0").unwrap();
    index.put(1, 0, 0).unwrap();
    (1..3000).for_each(|row| _ = index.insert_with(None::<i32>, row, 0).unwrap());
    (1..2999).for_each(|row| _ = index.delete(None::<i32>, row).unwrap());
    let rival = index.clone();
    let hook = inject::on("nbtree.before-leaf", move |leaf| {
        let rival = rival.clone();
        if leaf == 1 { meanwhile(move || rival.put(None::<i32>, 0, 1)) } else { Ok(()) }
    });
    assert_eq!((index.get(None::<i32>).unwrap(), hook.hits() > 1), (Some(Tid(0)), true));
}

#[test]
fn a_vacuum_holds_up_no_commit_even_when_another_sweep_waits_for_it() {
    let _deadline = Deadline::start();
    let db = open();
    let index = map(&db, "map", (0..3000).map(|n| (n, n)));
    let (handles, (sender, sweeps)) = ((db.clone(), index.clone()), mpsc::channel());
    let _hook = inject::on("nbtree.vacuum.next-leaf", move |leaf| {
        let (db, index) = handles.clone();
        let sender = sender.clone();
        let work = move || {
            db.transact(|tx| tx.put(&index, -1, 0, 0))?;
            let sweeper = index.clone();
            sender.send(thread::spawn(move || sweeper.delete_range(0..3000))).unwrap();
            // Time for it to take the keys' locks, were it to take them first.
            thread::sleep(Duration::from_millis(50));
            db.transact(|tx| tx.put(&index, 5, 0, -5))
        };
        if leaf == 1 { meanwhile(work) } else { Ok(()) }
    });
    index.vacuum().unwrap();
    assert!(sweeps.recv().unwrap().join().unwrap().unwrap().entries_removed >= 2999);
}
