//! The deferred count: its rules, its bound, and how a recount cancels it.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use highkey_core::inject::{self, Hook};
use highkey_core::*;
use highkey_deadline::Deadline;
use highkey_hash::{CountRule, Session};

use crate::rig::*;

fn metapage_looks_taken() -> Hook {
    inject::fail("hash.count.try-metapage", |_| true)
}

#[test]
fn the_batched_rule_leaves_a_free_metapage_alone_until_32_are_pending() {
    let (index, mut session) = (&with_buckets_of(1000), Session::new());
    assert_eq!(
        (index.count_rule(), CountRule::default()),
        (CountRule::Deferred, CountRule::Deferred)
    );
    index.set_count_rule(CountRule::Batched);
    let (start, tries) = (index.log().len(), inject::on("hash.count.try-metapage", |_| Ok(())));
    for rows in 1..=99 {
        session.insert(&index, &key(rows, 0), Tid(rows)).unwrap();
        // Up to 32 may be pending, so every 33rd insert counts them all.
        assert_eq!(index.counted_rows().unwrap(), rows as i64 / 33 * 33);
    }
    assert_eq!((tries.hits(), index.stats().metapage_waits), (3, 0));
    let batch = [&["hash/insert"; 32][..], &["hash/insert ntuples +33"]].concat();
    assert_eq!(index.log().dump(start), batch.repeat(3));
    index.insert(&key(0, 0), Tid(0)).unwrap();
    assert_eq!(index.counted_rows().unwrap(), 100);
}

#[test]
fn a_taken_metapage_is_left_out_and_the_next_record_carries_the_increment() {
    let (index, mut session) = (&with_buckets_of(100), Session::new());
    let (start, taken) = (index.log().len(), metapage_looks_taken());
    (0..3).for_each(|row| session.insert(&index, &key(row, 0), Tid(row)).unwrap());
    assert_eq!((taken.hits(), session.pending(&index), index.counted_rows().unwrap()), (3, 3, 0));
    assert_eq!(index.first(&key(2, 0)).unwrap(), Some(Tid(2)));
    drop(taken);

    (3..5).for_each(|row| session.insert(&index, &key(row, 0), Tid(row)).unwrap());
    let (bare, four, one) = ("hash/insert", "hash/insert ntuples +4", "hash/insert ntuples +1");
    assert_eq!(index.log().dump(start), [bare, bare, bare, four, one]);
    assert_eq!(recover(&index.log().records()).counted_rows().unwrap(), 5);
    assert_eq!((index.stats().deferred, index.stats().metapage_waits), (3, 0));
}

#[test]
fn an_insert_does_not_wait_for_a_metapage_that_is_really_latched() {
    let (index, mut session) = (&with_buckets_of(100), Session::new());
    let metapage = index.store().write(PageId::META).unwrap();
    session.insert(&index, &key(1, 0), Tid(1)).unwrap();
    assert_eq!(index.get(&key(1, 0)).unwrap(), [Tid(1)]);
    drop(metapage);
    drop(session);
    assert_eq!(index.log().dump(index.log().len() - 1), ["hash/count ntuples +1"]);
}

#[test]
fn at_most_32_are_pending_either_way_and_the_index_still_splits() {
    let (index, mut session) = (&with_buckets_of(10), Session::new());
    let _taken = metapage_looks_taken();
    for rows in 1..=990 {
        session.insert(&index, &key(rows, 0), Tid(rows)).unwrap();
        assert_eq!(session.pending(&index), rows as i64 % 33);
        assert_eq!(index.counted_rows().unwrap(), rows as i64 / 33 * 33);
    }
    assert_eq!(index.shape().unwrap().buckets, 99);
    for gone in 1..=100 {
        assert!(session.delete(&index, &key(gone, 0), Tid(gone)).unwrap());
        assert_eq!(index.counted_rows().unwrap(), 990 - gone as i64 / 33 * 33);
    }
    assert!(index.log().dump(0).contains(&"hash/delete ntuples -33".to_owned()));
}

#[test]
fn the_locked_rule_always_waits_and_so_does_an_insert_that_adds_a_page() {
    let (index, mut session) = (&with_buckets_of(100), Session::new());
    let (start, _taken) = (index.log().len(), metapage_looks_taken());
    (0..4).for_each(|row| session.insert(&index, &key(0, 2600), Tid(row)).unwrap());
    index.set_count_rule(CountRule::Locked);
    session.insert(&index, &key(0, 2600), Tid(4)).unwrap();
    let expected = ["hash/insert", "hash/overflow ntuples +4", "hash/insert ntuples +1"];
    assert_eq!(index.log().dump(start + 2), expected);
    assert_eq!(index.stats().metapage_waits, 2);
}

#[test]
fn each_index_has_its_own_pending_count() {
    let (a, b, mut session) = (&with_buckets_of(2), &with_buckets_of(2), Session::new());
    let taken = metapage_looks_taken();
    (0..5).for_each(|row| session.insert(&a, &key(row, 0), Tid(row)).unwrap());
    (0..9).for_each(|row| session.insert(&b, &key(row, 0), Tid(row)).unwrap());
    drop(taken);
    session.insert(&a, &key(5, 0), Tid(5)).unwrap();
    assert_eq!((a.counted_rows().unwrap(), b.counted_rows().unwrap()), (6, 0));
    drop(session);
    assert_eq!((b.counted_rows().unwrap(), b.shape().unwrap().buckets), (9, 5));
}

#[test]
fn a_count_that_cannot_be_handed_in_is_kept() {
    let (index, mut session) = (&with_buckets_of(100), Session::new());
    let _taken = metapage_looks_taken();
    session.insert(&index, &key(0, 0), Tid(0)).unwrap();
    index.log().room.store(0, std::sync::atomic::Ordering::SeqCst);
    assert!(session.insert(&index, &key(1, 0), Tid(1)).is_err());
    assert!(session.hand_in().is_err());
    index.log().room.store(usize::MAX, std::sync::atomic::Ordering::SeqCst);
    session.hand_in().unwrap();
    assert_eq!(index.counted_rows().unwrap(), 1);
}

#[test]
fn vacuum_repairs_what_a_crash_lost_and_cancels_older_pending_counts() {
    let (index, mut session) = (&with_buckets_of(4), Session::new());
    let _taken = metapage_looks_taken();
    (0..20).for_each(|row| session.insert(&index, &key(row, 0), Tid(row)).unwrap());

    let crashed = recover(&index.log().records());
    assert_eq!(crashed.counted_rows().unwrap(), 0);
    assert_eq!(crashed.vacuum().unwrap().entries_removed, 0);
    assert_eq!((crashed.counted_rows().unwrap(), crashed.shape().unwrap().buckets), (20, 5));

    index.vacuum().unwrap();
    session.insert(&index, &key(20, 0), Tid(20)).unwrap();
    assert_eq!(session.pending(&index), 1);
    drop(session);
    assert_eq!(index.counted_rows().unwrap(), 21);
}

#[test]
fn writes_on_both_sides_of_a_recount_are_counted_once_even_if_it_fails() {
    for fails in [false, true] {
        let index = Arc::new(with_buckets_of(20));
        let session = Rc::new(RefCell::new(Session::new()));
        let insert = {
            let (index, session) = (index.clone(), session.clone());
            move |row| session.borrow_mut().insert(&index, &key(row, 0), Tid(row))
        };
        let _taken = metapage_looks_taken();
        (0..210).try_for_each(&insert).unwrap();
        assert_ne!(session.borrow().pending(&index), 0);

        let between = inject::on("hash.recount.next-bucket", move |hit| match hit {
            5 if fails => Err(Error::InvalidInput("stop".into())),
            4 => (1000..1050).try_for_each(&insert),
            _ => Ok(()),
        });
        assert_eq!(index.vacuum().is_err(), fails);
        drop(between);
        session.borrow_mut().hand_in().unwrap();
        // The 210 rows from before the recount, and the 50 from within it.
        assert_eq!(index.counted_rows().unwrap(), 260);
    }
}

#[test]
fn sessions_of_one_insert_on_64_threads_lose_no_count() {
    let _deadline = Deadline::start();
    let index = &with_buckets_of(307);
    thread::scope(|scope| {
        for thread in 0..64 {
            scope.spawn(move || {
                let _taken = (thread % 2 == 0).then(metapage_looks_taken);
                for row in thread * 1000..(thread + 1) * 1000 {
                    Session::new().insert(&index, &key(row, 0), Tid(row)).unwrap();
                }
            });
        }
    });
    assert!(index.stats().deferred > 30_000);
    let shape = index.shape().unwrap();
    assert_eq!((shape.rows, shape.counted_rows), (64_000, 64_000));
    // Writers do not wait for a thread that is splitting, so the last splits may still be due.
    assert!(shape.buckets > 1);
    (0..7).for_each(|row| index.insert(&key(row, 0), Tid(row)).unwrap());
    assert_eq!(index.shape().unwrap().buckets, 209);
}

#[test]
fn sessions_that_defer_their_one_insert_split_as_they_end() {
    let (index, _taken) = (&with_buckets_of(307), metapage_looks_taken());
    for rows in 1..=5000 {
        Session::new().insert(&index, &key(rows, 0), Tid(rows)).unwrap();
        assert_eq!(index.stats().splits + 1, rows.div_ceil(307));
    }
    assert_eq!((index.stats().deferred, index.counted_rows().unwrap()), (5000, 5000));
}

#[test]
fn the_count_lags_by_no_more_than_32_for_each_session() {
    let index = &with_buckets_of(50);
    let mut sessions: Vec<_> = (0..8).map(|_| Session::new()).collect();
    let (_taken, mut worst) = (metapage_looks_taken(), 0);
    for row in 0..5000 {
        sessions[row as usize % 8].insert(&index, &key(row, 0), Tid(row)).unwrap();
        worst = worst.max(row as i64 + 1 - index.counted_rows().unwrap());
    }
    assert_eq!(worst, 8 * 32);
    drop(sessions);
    assert_eq!(index.counted_rows().unwrap(), 5000);
}
