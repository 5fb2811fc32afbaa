//! What conflicts and what does not, limits, and the smaller calls.

use highkey::{Snapshot, Transaction};

use super::*;

/// The key on which a transaction conflicts, if `write` comes between its `read` and its commit.
fn conflict(
    read: impl FnOnce(&mut Transaction, &Index) -> Result<()>,
    write: impl FnOnce(&Index) -> Result<()>,
) -> Option<String> {
    let db = open();
    let (index, other) = (map(&db, "read", (0..2000).map(|n| (n * 10, n))), map(&db, "other", []));
    let mut tx = db.begin().unwrap();
    read(&mut tx, &index).unwrap();
    tx.put(&other, 1, 0, 1).unwrap();
    write(&index).unwrap();
    let outcome = tx.commit();
    assert_eq!(other.get(1).unwrap().is_some(), outcome.is_ok());
    outcome.err().map(|error| match error {
        Error::Conflict { index, key } if index == "read" => key.unwrap_or_default(),
        error => panic!("{error}"),
    })
}

fn put(key: i32) -> impl FnOnce(&Index) -> Result<()> {
    move |index| index.put(key, 0, -1)
}

#[test]
fn a_lookup_conflicts_with_its_own_key_alone_whether_or_not_that_was_there() {
    let get = |key: i32| move |tx: &mut Transaction, index: &Index| tx.get(index, key).map(drop);
    assert_eq!(conflict(get(50), put(50)).unwrap(), "(50)");
    assert_eq!(conflict(get(55), put(55)).unwrap(), "(55)");
    assert_eq!(conflict(get(55), put(56)), None);
    assert_eq!(conflict(get(55), |index| index.delete(55, 0).map(drop)), None, "nothing changed");
}

#[test]
fn a_scan_conflicts_as_far_as_it_went() {
    let first = |count| {
        move |tx: &mut Transaction, it: &Index| Ok(_ = tx.scan(it)?.tids().take(count).count())
    };
    let last = |tx: &mut Transaction, index: &Index| tx.last::<i32>(index).map(drop);
    assert!(conflict(first(3), put(15)).is_some() && conflict(first(3), put(-5)).is_some());
    assert_eq!(conflict(first(3), put(21)), None);
    assert!(conflict(first(1500), put(14_985)).is_some());
    assert_eq!(conflict(first(1500), put(14_991)), None);
    assert_eq!(conflict(first(2000), put(99_999)), None);
    assert!(conflict(first(2001), put(99_999)).is_some(), "it has seen that there is no more");
    assert!(conflict(last, put(99_999)).is_some() && conflict(last, put(19_985)).is_none());

    let range = |tx: &mut Transaction, it: &Index| Ok(_ = tx.range(it, 101..109)?.tids().count());
    assert!(conflict(range, put(105)).is_some() && conflict(range, put(109)).is_none());
    let some = |tx: &mut Transaction, it: &Index| Ok(_ = tx.any_of(it, [5, 700])?.tids().count());
    assert!(conflict(some, put(5)).is_some() && conflict(some, put(10)).is_none());
}

#[test]
fn a_scan_that_seeks_back_turns_round_or_stays_open_still_counts_what_it_showed() {
    let seek_back = |tx: &mut Transaction, index: &Index| {
        let mut scan = tx.scan(index)?;
        (0..9).try_for_each(|_| scan.next_row().map(drop))?;
        scan.seek(10).and_then(|()| scan.next_row().map(drop))
    };
    assert!(conflict(seek_back, put(75)).is_some());
    let both_ends = |tx: &mut Transaction, index: &Index| {
        let mut rows = tx.range(index, 0..95)?.tids();
        Ok(_ = [rows.next(), rows.next_back(), rows.next()])
    };
    assert!(conflict(both_ends, put(92)).is_some());
    let mut kept = None;
    let keep =
        |tx: &mut Transaction, index: &Index| kept.insert(tx.scan(index)?).next_row().map(drop);
    assert!(conflict(keep, put(0)).is_some());
}

#[test]
fn every_kind_of_write_takes_part() {
    let get = |tx: &mut Transaction, index: &Index| tx.get(index, 500).map(drop);
    assert!(conflict(get, |index| index.delete(500, 0).map(drop)).is_some());
    assert!(conflict(get, |index| index.delete_range(400..600).map(drop)).is_some());
    assert_eq!(conflict(get, |index| index.delete_range(510..600).map(drop)), None);
    assert_eq!(conflict(get, |index| index.vacuum().map(drop)), None);
    assert!(conflict(get, |index| index.reindex(index.options())).is_some());
    let prune = |index: &Index| {
        let mut scan = index.prefix(500)?;
        scan.next_row().map(drop).map(|()| scan.report_dead())
    };
    assert!(conflict(get, prune).is_some());

    let db = open();
    let hash = db.create_index("hash", IndexOptions::new("n:int4").hashed()).unwrap();
    let writes: [&dyn Fn() -> Result<()>; 4] = [
        &|| db.session().insert(&hash, 1, 1).map(drop),
        &|| hash.delete_where(|_| true).map(drop),
        &|| {
            let mut batch = db.batch();
            batch.insert(&hash, 1, 1)?;
            batch.apply()
        },
        &|| db.drop_index("hash"),
    ];
    let other = map(&db, "other", []);
    for write in writes {
        let mut tx = db.begin().unwrap();
        tx.get_all(&hash, 1).and_then(|_| tx.put(&other, 1, 0, 1)).and_then(|()| write()).unwrap();
        assert!(tx.commit().unwrap_err().to_string().contains("index \"hash\" changed"));
    }
}

#[test]
fn a_write_just_before_the_commit_point_conflicts_and_a_standby_drops_the_logged_steps() {
    let options = options();
    let db = options.open("/db").unwrap();
    let (small, large) = (map(&db, "small", [(1, 1)]), map(&db, "large", []));
    db.source().backup_for_standby("/standby", "s").unwrap();
    for rivals in [1, 5000] {
        let mut tx = db.begin().unwrap();
        tx.get(&small, 1).unwrap();
        (0..30_000).for_each(|n| tx.put(&large, n, 0, n).unwrap());
        let small = small.clone();
        let rival = move |_| (1..=rivals).rev().try_for_each(|key| small.put(key, 0, 0));
        let _hook = inject::on("db.commit.before-intent", rival);
        assert!(matches!(tx.commit(), Err(Error::Conflict { key: Some(key), .. }) if key == "(1)"));
    }
    db.sync().unwrap();
    let names: Vec<_> = db.source().records(None).unwrap().map(|it| it.unwrap().name).collect();
    assert!(names.contains(&"batch/steps") && !names.contains(&"batch/intent"));
    let (mut standby, mut stream) = (options.open_standby("/standby").unwrap(), Vec::new());
    db.source().ship("s", None, &mut stream).unwrap().catch_up().unwrap();
    standby.follow(&stream[..]).unwrap();
    assert_eq!(standby.promote().unwrap().index("large").unwrap().first::<i32>().unwrap(), None);
}

#[test]
fn a_taken_key_is_a_conflict_if_it_was_read_as_free_and_otherwise_a_duplicate() {
    let db = open();
    let index = map(&db, "map", [(1, 1)]);
    let [mut looked, mut blind] = [(); 2].map(|()| db.begin().unwrap());
    assert!(!looked.try_insert(&index, 1, 0, 9).unwrap());
    assert!(matches!(
        looked.try_insert(&index, 1, 7, 9),
        Err(Error::DuplicateKey { holder: Tid(0), .. })
    ));
    assert!(looked.try_insert(&index, 2, 7, 9).unwrap());
    blind.insert_with(&index, 2, 8, 9).unwrap();
    index.insert_with(2, 0, 2).unwrap();
    assert!(matches!(looked.commit(), Err(Error::Conflict { .. })));
    assert!(matches!(blind.commit(), Err(Error::DuplicateKey { .. })));
    assert_eq!(pairs(&db.snapshot().unwrap(), &index), [(1, 1), (2, 2)]);
}

#[test]
fn an_index_that_is_newer_than_a_view_is_missing_from_a_snapshot_and_retried_by_transact() {
    let db = open();
    let snapshot = db.snapshot().unwrap();
    db.transact(|tx| {
        let index = db.ensure_index("late", "n:int4")?;
        tx.get(&index, 1).and_then(|_| tx.insert(&index, 1, 1))
    })
    .unwrap();
    let index = db.index("late").unwrap();
    assert_eq!(index.get_all(1).unwrap(), [Tid(1)]);
    assert!(matches!(snapshot.get(&index, 1), Err(Error::NoSuchIndex { .. })));
    assert!(matches!(snapshot.index("late"), Err(Error::NoSuchIndex { .. })));
}

#[test]
fn a_commit_is_durable_unless_that_is_declined() {
    let disk = SimDisk::new(test_seed());
    let options = options().with_disk(disk.shared());
    let survivors = |then: &dyn Fn(&Database) -> Result<()>, is_durable| {
        let db = options.open("/db").unwrap();
        let _ = db.drop_index("map");
        let (index, mut tx) = (map(&db, "map", []), db.begin().unwrap());
        tx.set_durable(is_durable);
        tx.put(&index, 1, 0, 1).and_then(|()| tx.commit()).and_then(|()| then(&db)).unwrap();
        highkey_stress::cut_power(&disk, (db, index));
        options.open("/db").unwrap().index("map").unwrap().get_all(1).unwrap().len()
    };
    assert_eq!([survivors(&|_| Ok(()), true), survivors(&|_| Ok(()), false)], [1, 0]);
    assert_eq!(survivors(&|db| db.snapshot()?.wait_durable(), false), 1);
    assert_eq!(survivors(&|db| db.transact(|_| Ok(())), false), 1, "what it may have read is kept");
}

#[test]
fn a_transaction_past_its_limits_is_refused_and_can_still_commit_the_rest() {
    let db = options().with_transaction_bytes(20_000).open("/db").unwrap();
    let (index, text) = (map(&db, "map", []), db.create_index("text", "word:text").unwrap());
    let mut tx = db.begin().unwrap();
    assert!(matches!(tx.insert(&text, "x".repeat(3000), 1), Err(Error::KeyTooLarge { .. })));
    let (written, refusal) = (0..).find_map(|n| Some((n, tx.put(&index, n, 0, n).err()?))).unwrap();
    assert!(matches!(refusal, Error::TransactionTooLarge { limit: 20_000 }) && written > 400);
    (0..10_000).for_each(|_| _ = tx.get(&index, 1).unwrap());
    let refusal = (0..10_000).find_map(|n| tx.get(&index, n * 2).err()).unwrap();
    assert!(matches!(refusal, Error::TransactionTooLarge { .. }));
    tx.commit().unwrap();
    assert_eq!(index.last().unwrap(), Some((written - 1, Tid(0))));
}

#[test]
fn writes_too_many_to_remember_fail_only_the_transactions_that_read_their_index() {
    let db = options().with_transaction_bytes(20_000).open("/db").unwrap();
    let (busy, quiet) = (map(&db, "busy", []), map(&db, "quiet", []));
    let [of_busy, of_quiet] = [&busy, &quiet].map(|index| {
        let mut tx = db.begin().unwrap();
        tx.get(index, -1).and_then(|_| tx.put(index, -2, 0, 0)).map(|()| tx).unwrap()
    });
    (0..2000).for_each(|n| busy.put(n, 0, n).unwrap());
    assert!(matches!(of_busy.commit(), Err(Error::Conflict { key: None, .. })));
    of_quiet.commit().unwrap();
}

#[test]
fn a_snapshot_stays_within_its_budget_and_past_the_limit_fails_while_writers_go_on() {
    let db = options()
        .with_snapshot_bytes(200 << 10)
        .with_snapshot_spill_bytes(2 << 20)
        .open("/db")
        .unwrap();
    let index = map(&db, "map", (0..100_000).map(|n| (n, 0)));
    let rewrite = |value| {
        for n in (0..100_000).map(|n| n * 7919 % 100_000).step_by(3) {
            index.put(n, 0, value).unwrap();
            assert!(n % 64 > 0 || db.stats().snapshot_bytes <= 200 << 10);
        }
    };
    let oldest = db.snapshot().unwrap();
    rewrite(1);
    assert!(
        db.stats().snapshot_spill_bytes > 0 && pairs(&oldest, &index).iter().all(|it| it.1 == 0)
    );
    let later: Vec<_> = (2..5).map(|value| (db.snapshot().unwrap(), rewrite(value)).0).collect();
    let error = oldest.get(&index, 0).unwrap_err();
    assert!(matches!(error, Error::SnapshotTooOld { .. }) && error.to_string().contains("2097152"));
    assert!(pairs(&later[2], &index).iter().all(|it| [0, 3].contains(&it.1)));
    drop((oldest, later));
    assert_eq!(db.stats().snapshot_spill_bytes, 0);
}

#[test]
fn misuse_is_refused_by_name() {
    fn is_owned_and_shared<T: Send + Sync + 'static>() {}
    is_owned_and_shared::<(Snapshot, Transaction, highkey::Scan)>();

    let options = options();
    let (db, other) = (options.open("/db").unwrap(), open());
    let (index, foreign) = (map(&db, "map", [(1, 1)]), map(&other, "map", []));
    let [mut a, mut b] = [(); 2].map(|()| db.begin().unwrap());
    let message = |outcome: Result<()>| outcome.unwrap_err().to_string();
    assert!(message(a.rollback_to(b.savepoint())).contains("another transaction"));
    assert!(message(a.put(&foreign, 1, 0, 1)).contains("another database"));
    assert!(message(a.get(&foreign, 1).map(drop)).contains("another database"));

    a.put(&index, 2, 0, 2).unwrap();
    let snapshot = db.snapshot().unwrap();
    db.clone().close().unwrap();
    let after_closing =
        [snapshot.get(&index, 1).map(drop), db.snapshot().map(drop), a.commit(), b.commit()];
    assert!(after_closing.iter().all(|it| matches!(it, Err(Error::Closed))), "{after_closing:?}");

    let reader = options.open_read_only("/db").unwrap();
    assert!(matches!(reader.begin(), Err(Error::ReadOnly { .. })));
    assert_eq!(pairs(&reader.snapshot().unwrap(), &reader.index("map").unwrap()), [(1, 1)]);
}

#[test]
fn steps_that_were_logged_for_a_failed_commit_never_join_a_later_one() {
    let options = options();
    let db = options.open("/db").unwrap();
    let index = map(&db, "map", []);
    db.source().backup_for_standby("/standby", "s").unwrap();
    let hook = inject::fail("db.commit.before-chunk", |chunk| chunk == 2);
    db.transact(|tx| (0..50_000).try_for_each(|n| tx.put(&index, n, 0, n))).unwrap_err();
    drop((hook, index));
    db.close().unwrap();

    // The first commit after opening has the failed one's number.
    let db = options.open("/db").unwrap();
    let (index, inner) = (db.index("map").unwrap(), db.clone());
    let hook = inject::on("db.batch.before-step", move |_| inner.sync().and(Err(Error::Closed)));
    db.transact(|tx| tx.put(&index, -1, 0, -1)).unwrap_err();
    drop(hook);
    let (mut standby, mut stream) = (options.open_standby("/standby").unwrap(), Vec::new());
    db.source().ship("s", None, &mut stream).unwrap().catch_up().unwrap();
    standby.follow(&stream[..]).unwrap();
    let copy = standby.database().index("map").unwrap();
    assert_eq!(pairs(&standby.database().snapshot().unwrap(), &copy), [(-1, -1)]);
    assert_eq!(pairs(&standby.promote().unwrap().snapshot().unwrap(), &copy), [(-1, -1)]);
}

#[test]
fn draining_a_queue_in_one_transaction_visits_a_few_pages_for_each_entry() {
    let db = open();
    let index = map(&db, "queue", (0..20_000).map(|n| (n, n)));
    let (mut tx, before) = (db.begin().unwrap(), db.stats().pages_visited);
    let start = tx.savepoint();
    for n in 0..10_000 {
        let ends = [tx.first::<i32>(&index).unwrap(), tx.last(&index).unwrap()];
        assert_eq!(ends, [n, 19_999 - n].map(|key| Some((key, Tid(0)))));
        [n, 19_999 - n].into_iter().for_each(|key| tx.delete(&index, key, 0).unwrap());
        if n == 5000 {
            tx.put(&index, 7, 0, 7).unwrap();
            assert_eq!(tx.first(&index).unwrap(), Some((7, Tid(0))));
            tx.delete(&index, 7, 0).unwrap();
        }
    }
    // A descent is two pages. Passing over all earlier deletes would take a hundred, on average.
    assert!(db.stats().pages_visited - before < 20_000 * 8);
    tx.rollback_to(start).unwrap();
    assert_eq!(tx.first(&index).unwrap(), Some((0, Tid(0))));
}

#[test]
fn savepoints_unwind_one_at_a_time() {
    let db = open();
    let (index, mut tx) = (map(&db, "map", []), db.begin().unwrap());
    let savepoints: Vec<_> =
        (0..20_000).map(|n| (tx.savepoint(), tx.put(&index, n, 0, n).unwrap()).0).collect();
    for (n, savepoint) in (0..20_000).zip(savepoints).collect::<Vec<(i32, _)>>().into_iter().rev() {
        assert_eq!(tx.last(&index).unwrap(), Some((n, Tid(0))));
        tx.rollback_to(savepoint).unwrap();
    }
}

#[test]
fn a_snapshot_keeps_only_the_file_and_the_old_pages_that_it_can_read() {
    let disk = SimDisk::new(test_seed());
    let options = options().with_disk(disk.shared()).with_snapshot_bytes(64 << 10);
    let db = options.with_snapshot_spill_bytes(0).open("/db").unwrap();
    let (index, snapshot) = (map(&db, "map", [(1, 1)]), db.snapshot().unwrap());
    map(&db, "newer", (0..20_000).map(|n| (n, n)));
    let open_files_after = |rebuilds| {
        (0..rebuilds).for_each(|_| index.reindex(index.options()).unwrap());
        disk.descriptors()
    };
    assert_eq!(open_files_after(1), open_files_after(5));
    assert_eq!(pairs(&snapshot, &index), [(1, 1)]);
}

#[test]
fn on_a_full_disk_a_snapshot_gives_up_its_space_before_a_write_fails() {
    let disk = SimDisk::new(test_seed());
    let db = options().with_disk(disk.shared()).with_snapshot_bytes(100 << 10).open("/db").unwrap();
    let (index, snapshot) = (map(&db, "map", (0..200_000).map(|n| (n, 0))), db.snapshot().unwrap());
    index.delete_range(0..200_000).unwrap();
    assert!(db.stats().snapshot_spill_bytes > 1 << 20);
    disk.set_capacity(Some(disk.used_bytes()));
    let other = map(&db, "other", []);
    let filled =
        (0..).find(|&n| other.put(n, 0, n).is_err() || db.stats().snapshot_spill_bytes == 0);
    other.put(filled.unwrap(), 0, 0).unwrap();
    assert!(snapshot.get(&index, 1).unwrap_err().to_string().contains("the disk filled up"));
}
