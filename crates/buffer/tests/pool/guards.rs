//! What latches, `overwrite` and closing a file leave behind.

use std::thread;

use highkey_core::*;
use highkey_deadline::Deadline;

use crate::rig::{FRAMES, Rig, value};

#[test]
fn the_smallest_pool_makes_progress_with_every_frame_dirty() {
    let rig = Rig::new(0);
    for n in 0..50 * FRAMES {
        rig.change(&mut rig.file.overwrite(PageId(n)).unwrap(), n.into());
    }
    assert_eq!(rig.file.page_count(), 50 * FRAMES);
    rig.sweep(0..50 * FRAMES, Access::Normal);
}

#[test]
fn one_free_frame_is_enough_and_none_is_an_error_that_changes_nothing() {
    let rig = Rig::new(3 * FRAMES);
    let mut held: Vec<_> = (0..FRAMES).map(|n| rig.file.write(PageId(n)).unwrap()).collect();
    held.iter_mut().for_each(|page| rig.change(page, 50));
    let error = rig.file.overwrite(PageId(3 * FRAMES)).unwrap_err();
    assert!(matches!(error, Error::PoolExhausted { frames: 16 }), "{error}");
    assert_eq!((rig.file.page_count(), rig.pool.stats().frames_in_use), (3 * FRAMES, 16));

    held.swap_remove(7);
    (0..3).for_each(|_| rig.sweep(FRAMES..3 * FRAMES, Access::Normal));
    drop(held);
    (0..FRAMES).for_each(|n| assert_eq!(rig.get(n).unwrap(), 50));
}

#[test]
fn guards_dropped_midway_leave_no_frame_held() {
    let rig = Rig::new(4 * FRAMES);
    for first in 0..3 * FRAMES {
        let reader = rig.file.read(PageId(first), Access::Scan).unwrap();
        let writer = rig.file.write(PageId(first + 1)).unwrap();
        let blank = rig.file.overwrite(PageId(first + 9)).unwrap();
        assert_eq!(rig.pool.stats().frames_in_use, 3);
        drop((writer, blank, reader));
        assert_eq!(rig.pool.stats().frames_in_use, 0);
    }
    let all: Vec<_> = (0..FRAMES).map(|n| rig.file.write(PageId(n)).unwrap()).collect();
    assert!(all.iter().all(|page| value(page) == u64::from(page.id().0)));
}

#[test]
fn readers_share_a_page_and_try_write_does_not_wait_for_them() {
    let _deadline = Deadline::start();
    let rig = Rig::new(1);
    let reader = rig.file.read(PageId(0), Access::Normal).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            assert_eq!(rig.get(0).unwrap(), 0);
            assert!(rig.file.try_write(PageId(0)).unwrap().is_none());
        });
    });
    drop(reader);
    assert!(rig.file.try_write(PageId(0)).unwrap().is_some());
    assert_eq!(rig.pool.stats().latch_waits, 0);
}

#[test]
fn overwrite_repairs_a_torn_page_without_reading_it() {
    let rig = Rig::new(1);
    rig.disk.contents.lock().unwrap().bytes[..512].fill(0xff);
    rig.change(&mut rig.file.overwrite(PageId(0)).unwrap(), 50);
    assert_eq!(rig.get(0).unwrap(), 50);
    assert_eq!(rig.disk.take_calls(), []);
}

#[test]
fn an_unused_overwrite_leaves_no_trace() {
    let rig = Rig::new(FRAMES);
    rig.set(1, 50).unwrap();
    for n in 0..FRAMES + MAX_RECORD_PAGES as u32 {
        rig.file.overwrite(PageId(n)).unwrap().mark_dirty();
    }
    rig.file.flush().unwrap();
    assert_eq!(rig.file.page_count(), FRAMES);
    assert!(matches!(rig.get(FRAMES), Err(Error::Corrupt { .. })));
    (0..FRAMES).for_each(|n| assert_eq!(rig.get(n).unwrap(), if n == 1 { 50 } else { n.into() }));
    assert_eq!((rig.pool.stats().writes, rig.pool.stats().evictions), (1, 0));
}

#[test]
fn a_dropped_file_frees_its_frames_unwritten() {
    let kept = Rig::new(FRAMES / 2);
    let dropped = kept.sibling(FileId(2), FRAMES / 2);
    kept.sweep(0..FRAMES / 2, Access::Normal);
    (0..FRAMES / 2).for_each(|n| dropped.set(n, 50).unwrap());

    let reopened = dropped.reopen();
    reopened.sweep(0..FRAMES / 2, Access::Normal);
    kept.pool.flush().unwrap();
    assert_eq!((kept.pool.stats().writes, kept.pool.stats().evictions), (0, 0));
}

#[test]
fn a_file_id_cannot_be_open_twice() {
    let rig = Rig::new(1);
    let error = rig.pool.open(rig.file.file(), Box::new(rig.disk.clone())).unwrap_err();
    assert!(error.to_string().contains("file id 1 is in use by orders.idx"), "{error}");
}

#[test]
fn threads_that_hold_every_frame_between_them_all_get_one_more() {
    let _deadline = Deadline::start();
    let rig = Rig::new(2 * FRAMES);
    let all_hold_one = std::sync::Barrier::new(FRAMES as usize);
    thread::scope(|scope| {
        for n in 0..FRAMES {
            let (rig, all_hold_one) = (&rig, &all_hold_one);
            scope.spawn(move || {
                let _first = rig.file.write(PageId(n)).unwrap();
                all_hold_one.wait();
                assert_eq!(rig.get(FRAMES + n).unwrap(), u64::from(FRAMES + n));
            });
        }
    });
    // At least one frame was added, and at most one for each thread.
    assert!((FRAMES + 1..=2 * FRAMES).contains(&(rig.pool.stats().frames as u32)));
}

#[test]
fn a_thread_gets_a_frame_while_all_other_holders_queue_behind_it() {
    let _deadline = Deadline::start();
    let rig = Rig::new(2 * FRAMES);
    let all_hold_one = std::sync::Barrier::new(FRAMES as usize);
    thread::scope(|scope| {
        let wanted_by_all = rig.file.write(PageId(0)).unwrap();
        for n in 1..FRAMES {
            let (rig, all_hold_one) = (&rig, &all_hold_one);
            scope.spawn(move || {
                let _own = rig.file.write(PageId(n)).unwrap();
                all_hold_one.wait();
                drop(rig.file.write(PageId(0)).unwrap());
            });
        }
        all_hold_one.wait();
        assert_eq!(rig.get(FRAMES).unwrap(), u64::from(FRAMES));
        drop(wanted_by_all);
    });
    assert_eq!(rig.pool.stats().frames, FRAMES as usize + 1);
}
