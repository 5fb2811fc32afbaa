//! Stands in for the crate's `sync` module: every operation is a point at which the explorer may
//! switch threads, and one rule can be left out.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use parking_lot::lock_api::{GuardNoSend, RawRwLock, RawRwLockDowngrade};
pub(crate) use shuttle::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use shuttle::thread::{self, Thread};

use crate::rule::Rule;

// The explorer runs all of a schedule's threads on the test's own.
thread_local!(pub(crate) static LEFT_OUT: Cell<Option<Rule>> = const { Cell::new(None) });

pub(crate) fn enforced(rule: Rule) -> bool {
    LEFT_OUT.get() != Some(rule)
}

/// Lets the explorer run another thread here.
pub(crate) fn interleave() {
    thread::sleep(std::time::Duration::ZERO);
}

const WRITER: i32 = -1;

/// A latch whose waiters the explorer can see, so that it detects deadlock.
pub(crate) struct RawLatch {
    /// How many readers hold it, or `WRITER`.
    holders: AtomicI32,
    waiters: std::sync::Mutex<Vec<Thread>>,
}

impl RawLatch {
    fn try_take(&self, next: fn(i32) -> Option<i32>) -> bool {
        interleave();
        self.holders.fetch_update(SeqCst, SeqCst, next).is_ok()
    }

    fn wait_until(&self, taken: fn(&RawLatch) -> bool) {
        while !taken(self) {
            self.waiters.lock().unwrap().push(thread::current());
            thread::park();
        }
    }

    fn release(&self, change: i32) {
        if std::thread::panicking() {
            return;
        }
        interleave();
        self.holders.fetch_add(change, SeqCst);
        let waiters = std::mem::take(&mut *self.waiters.lock().unwrap());
        waiters.iter().for_each(Thread::unpark);
    }
}

// SAFETY: a writer enters only when there are no holders, and a reader only when there is no writer.
unsafe impl RawRwLock for RawLatch {
    const INIT: RawLatch =
        RawLatch { holders: AtomicI32::new(0), waiters: std::sync::Mutex::new(Vec::new()) };
    type GuardMarker = GuardNoSend;

    fn try_lock_shared(&self) -> bool {
        self.try_take(|holders| (holders != WRITER).then_some(holders + 1))
    }

    fn try_lock_exclusive(&self) -> bool {
        self.try_take(|holders| (holders == 0).then_some(WRITER))
    }

    fn lock_shared(&self) {
        self.wait_until(RawLatch::try_lock_shared);
    }

    fn lock_exclusive(&self) {
        self.wait_until(RawLatch::try_lock_exclusive);
    }

    unsafe fn unlock_shared(&self) {
        self.release(-1);
    }

    unsafe fn unlock_exclusive(&self) {
        self.release(-WRITER);
    }
}

// SAFETY: the writer becomes the one reader in a single step.
unsafe impl RawRwLockDowngrade for RawLatch {
    unsafe fn downgrade(&self) {
        self.release(1 - WRITER);
    }
}
