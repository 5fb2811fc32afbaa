//! What a flush promises a checkpoint.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::thread::{self, ScopedJoinHandle};

use highkey_core::*;
use highkey_deadline::Deadline;

use crate::rig::{Call, FRAMES, Rig};

/// Holds the disk's first `call`. The test waits once for it to arrive and once more to release it.
fn hold(rig: &Rig, call: Call) -> Arc<Barrier> {
    let (barrier, armed) = (Arc::new(Barrier::new(2)), AtomicBool::new(true));
    let in_call = barrier.clone();
    rig.disk.before(move |made| {
        if made == call && armed.swap(false, SeqCst) {
            in_call.wait();
            in_call.wait();
        }
        Ok(())
    });
    barrier
}

/// Gives a thread that should be blocked every chance to finish. A blocked one passes at any speed.
fn stays_blocked<T>(thread: &ScopedJoinHandle<'_, T>) -> bool {
    thread::sleep(std::time::Duration::from_millis(50));
    !thread.is_finished()
}

#[test]
fn dirty_pages_are_written_once_in_file_order_and_then_synced() {
    let rig = Rig::new(10);
    rig.sweep(0..10, Access::Normal);
    [7, 2, 9, 2, 4].into_iter().for_each(|n| rig.set(n, 50).unwrap());
    drop(rig.file.write(PageId(5)).unwrap());
    rig.disk.take_calls();

    rig.file.flush().unwrap();
    rig.pool.flush().unwrap();
    let writes = [2, 4, 7, 9].map(Call::Write);
    assert_eq!(rig.disk.take_calls(), [&writes[..], &[Call::Sync]].concat());
    assert_eq!((rig.pool.stats().misses, rig.pool.stats().writes), (10, 4));
}

#[test]
fn a_file_that_only_evictions_wrote_is_synced() {
    let rig = Rig::new(1);
    let other = rig.sibling(FileId(2), 2 * FRAMES);
    rig.set(0, 50).unwrap();
    other.sweep(0..2 * FRAMES, Access::Normal);
    assert_eq!(rig.disk.take_calls(), [Call::Read(0), Call::Write(0)]);

    rig.pool.flush().unwrap();
    assert_eq!(rig.disk.take_calls(), [Call::Sync]);
    assert!(!other.disk.take_calls().contains(&Call::Sync));
}

#[test]
fn a_flush_waits_for_a_page_that_is_marked_but_not_yet_changed() {
    let _deadline = Deadline::start();
    for n in [0, 1] {
        let rig = Rig::new(1);
        rig.get(0).unwrap();
        let mut page = rig.file.overwrite(PageId(n)).unwrap();
        page.mark_dirty();
        thread::scope(|scope| {
            let flush = scope.spawn(|| rig.pool.flush().unwrap());
            assert!(stays_blocked(&flush));
            rig.change(&mut page, 50);
            drop(page);
        });
        assert_eq!(rig.disk.durable_value(n), 50);
    }
}

#[test]
fn a_flush_waits_for_a_write_by_an_eviction_and_other_misses_do_not() {
    let _deadline = Deadline::start();
    let rig = Rig::new(4 * FRAMES);
    rig.set(0, 50).unwrap();
    let barrier = hold(&rig, Call::Write(0));
    thread::scope(|scope| {
        scope.spawn(|| rig.sweep(1..2 * FRAMES, Access::Normal));
        barrier.wait();
        let flush = scope.spawn(|| rig.file.flush().unwrap());
        rig.sweep(2 * FRAMES..4 * FRAMES, Access::Normal);
        let blocked = stays_blocked(&flush);
        barrier.wait();
        assert!(blocked);
    });
    assert_eq!(rig.disk.durable_value(0), 50);
}

#[test]
fn a_page_can_change_but_not_leave_while_a_flush_writes_it() {
    let _deadline = Deadline::start();
    let rig = Rig::new(4 * FRAMES);
    rig.set(0, 50).unwrap();
    let barrier = hold(&rig, Call::Write(0));
    thread::scope(|scope| {
        scope.spawn(|| rig.file.flush().unwrap());
        barrier.wait();
        rig.set(0, 51).unwrap();
        (0..4).for_each(|_| rig.sweep(1..4 * FRAMES, Access::Normal));
        barrier.wait();
    });
    assert_eq!((rig.disk.durable_value(0), rig.get(0).unwrap()), (50, 51));
    rig.file.flush().unwrap();
    assert_eq!(rig.disk.durable_value(0), 51);
}

#[test]
fn a_flush_waits_for_the_work_that_another_has_taken_on() {
    let _deadline = Deadline::start();
    for call in [Call::Write(0), Call::Sync] {
        let rig = Rig::new(1);
        rig.set(0, 50).unwrap();
        let barrier = hold(&rig, call);
        thread::scope(|scope| {
            scope.spawn(|| rig.file.flush().unwrap());
            barrier.wait();
            let blocked = stays_blocked(&scope.spawn(|| rig.pool.flush().unwrap()));
            barrier.wait();
            assert!(blocked, "{call:?}");
        });
    }
}
