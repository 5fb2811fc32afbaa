//! `transact`: that it finishes, whom it keeps waiting, and when it gives up.

use std::thread;

use highkey::Transaction;
use highkey_deadline::Deadline;

use super::*;

#[test]
fn transact_finishes_on_a_key_that_other_threads_never_leave_alone() {
    let _deadline = Deadline::start();
    let db = open();
    let index = map(&db, "hot", [(1, 0), (2, 0)]);
    let increment = |tx: &mut Transaction| {
        let (count, _): (Option<i32>, _) = (tx.value(&index, 1)?, tx.get(&index, 2)?);
        thread::yield_now();
        tx.set_durable(false);
        tx.put(&index, 1, 0, count.unwrap() + 1)
    };
    thread::scope(|scope| {
        let count = || (0..200).for_each(|_| db.transact(increment).unwrap());
        let counters: Vec<_> = (0..6).map(|_| scope.spawn(count)).collect();
        while !counters.iter().all(|it| it.is_finished()) {
            index.put(2, 0, 0).unwrap();
        }
    });
    // Six threads have each added 200.
    assert_eq!(index.value(1).unwrap(), Some(1200));
}

#[test]
fn transact_keeps_out_only_the_writers_of_the_index_that_it_loses_on() {
    let _deadline = Deadline::start();
    let db = open();
    let (hot, cold) = (map(&db, "hot", [(1, 0)]), map(&db, "cold", []));
    let (mut attempts, mut late) = (0, None);
    let work = |tx: &mut Transaction| {
        attempts += 1;
        tx.get(&hot, 1)?;
        let (rival, cold) = (hot.clone(), cold.clone());
        match attempts {
            ..=3 => meanwhile(move || rival.put(1, 0, 1))?,
            _ => {
                late = Some(thread::spawn(move || rival.put(1, 0, 3)));
                meanwhile(move || cold.put(1, 0, 1))?;
            }
        }
        tx.put(&hot, 1, 0, 2)
    };
    db.transact(work).unwrap();
    late.unwrap().join().unwrap().unwrap();
    assert_eq!((attempts, hot.value(1).unwrap(), db.stats().conflicts), (4, Some(3), 3));
}

#[test]
fn transact_returns_the_callers_error_and_a_conflict_of_its_own_making() {
    let db = open();
    let index = map(&db, "map", [(1, 0)]);
    let refused = db.try_transact(|tx| -> Result<(), Box<dyn std::error::Error>> {
        tx.put(&index, 1, 0, 5)?;
        Err("no funds".into())
    });
    assert_eq!(
        (refused.unwrap_err().to_string(), index.value(1).unwrap()),
        ("no funds".into(), Some(0))
    );
    let spoiled =
        db.transact(|tx| tx.get(&index, 1).and(index.put(1, 0, 1)).and(tx.put(&index, 2, 0, 1)));
    assert!(matches!(spoiled, Err(Error::Conflict { .. })));
}

/// Loses on `index` until that is reserved, and then runs `then` within the transaction.
fn with_reserved(
    db: &Database,
    index: &Index,
    mut then: impl FnMut(&mut Transaction) -> Result<()>,
) -> Result<()> {
    let mut attempts = 0;
    db.transact(|tx| {
        tx.get(index, 1)?;
        attempts += 1;
        let rival = index.clone();
        if attempts <= 3 {
            meanwhile(move || rival.put(1, 0, 7))?
        } else {
            then(tx)?
        }
        tx.put(index, 1, 0, 2)
    })
}

#[test]
fn a_reservation_of_one_index_does_not_hold_up_that_of_another() {
    let db = open();
    let (a, b) = (map(&db, "a", []), map(&db, "b", []));
    let on_b = |_: &mut Transaction| {
        let (db, b) = (db.clone(), b.clone());
        meanwhile(move || with_reserved(&db, &b, |_| Ok(())))
    };
    with_reserved(&db, &a, on_b).unwrap();
    assert_eq!([a.value(1).unwrap(), b.value(1).unwrap()], [Some(2); 2]);
}

#[test]
fn two_holders_that_write_to_each_others_index_both_finish() {
    meanwhile(|| {
        let db = open();
        let (indexes, both_hold) =
            ([map(&db, "a", []), map(&db, "b", [])], std::sync::Barrier::new(2));
        let cross = |own: usize| {
            let mut is_first = true;
            with_reserved(&db, &indexes[own], |tx| {
                if std::mem::take(&mut is_first) {
                    both_hold.wait();
                }
                tx.put(&indexes[1 - own], 9, 0, 9)
            })
        };
        thread::scope(|scope| {
            [0, 1].map(|own| scope.spawn(move || cross(own))).map(|it| it.join().unwrap().unwrap())
        });
        assert!(indexes.iter().all(|index| index.value(9).unwrap() == Some(9)));
    });
}

#[test]
fn a_rebuild_waits_for_a_reservation() {
    let _deadline = Deadline::start();
    let db = open();
    let (index, mut rebuilds) = (map(&db, "map", []), Vec::new());
    let start_rebuild = |_: &mut Transaction| {
        let rival = index.clone();
        rebuilds.push(thread::spawn(move || rival.reindex(rival.options())));
        // Time for it to finish, were it let in.
        thread::sleep(Duration::from_millis(100));
        Ok(())
    };
    with_reserved(&db, &index, start_rebuild).unwrap();
    assert_eq!(rebuilds.len(), 1);
    rebuilds.into_iter().for_each(|it| it.join().unwrap().unwrap());
}

#[test]
fn work_that_rebuilds_or_recreates_what_it_reads_gets_its_conflict_back() {
    let db = open();
    let index = map(&db, "map", []);
    let rebuilds = db.transact(|tx| {
        tx.get(&index, 1).and(index.reindex(index.options())).and(tx.put(&index, 1, 0, 1))
    });
    let recreates = db.transact(|tx| {
        let _ = db.drop_index("scratch");
        tx.try_insert(&db.create_index("scratch", "n:int4")?, 1, 1, ()).map(drop)
    });
    assert!([rebuilds, recreates].iter().all(|it| matches!(it, Err(Error::Conflict { .. }))));
}

#[test]
fn a_harmless_write_outside_the_transaction_is_not_blamed_for_losses_elsewhere() {
    let db = open();
    let all: Vec<_> = (0..25).map(|n| map(&db, &format!("map-{n}"), [])).collect();
    let mut rivals = all.iter().cloned();
    db.transact(|tx| {
        all.iter().try_for_each(|index| tx.get(index, 1).map(drop))?;
        all[2].put(999, 0, 0)?;
        rivals.next().map(|rival| meanwhile(move || rival.put(1, 0, 7))).transpose()?;
        tx.put(&all[0], 2, 0, 2)
    })
    .unwrap();
}
