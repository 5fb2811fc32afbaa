//! The locks above the pages' latches.
//!
//! They are taken in this order: gates, by index name; key locks, by number; the checkpoint's turn;
//! the catalog. Only one gate at a time is ever shut.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};

const DOORS: usize = 32;
const KEY_LOCKS: usize = 512;

/// Two cache lines, since processors fetch them in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

/// A reader-writer lock that threads enter by different doors, so that they write no common memory.
/// Each door has a copy of the value.
pub(crate) struct Gate<T>([Padded<RwLock<T>>; DOORS]);

pub(crate) struct Shut<'a, T>([RwLockWriteGuard<'a, T>; DOORS]);

impl<T: Clone> Gate<T> {
    pub(crate) fn new(value: T) -> Gate<T> {
        Gate(std::array::from_fn(|_| Padded(RwLock::new(value.clone()))))
    }

    #[inline(always)]
    pub(crate) fn enter(&self) -> RwLockReadGuard<'_, T> {
        self.0[own_door()].0.read()
    }

    pub(crate) fn try_enter(&self) -> Option<RwLockReadGuard<'_, T>> {
        self.0[own_door()].0.try_read()
    }

    /// Waits for those inside to leave, and keeps all others out.
    pub(crate) fn shut(&self) -> Shut<'_, T> {
        Shut(std::array::from_fn(|door| self.0[door].0.write()))
    }
}

impl<T: Clone> Shut<'_, T> {
    pub(crate) fn get(&self) -> &T {
        &self.0[0]
    }

    pub(crate) fn set(&mut self, value: T) {
        self.0.iter_mut().for_each(|door| **door = value.clone());
    }
}

#[inline(always)]
fn own_door() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(1);
    thread_local!(static NUMBER: Cell<usize> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(THREADS.fetch_add(1, Relaxed));
    }
    NUMBER.get() % DOORS
}

/// Locks that stand for keys. Many keys share each, which costs waiting but never correctness.
pub(crate) struct KeyLocks(Box<[Padded<Mutex<()>>]>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeyLock(usize);

impl KeyLock {
    /// `salt` keeps the same key of different indexes apart.
    #[inline]
    pub(crate) fn of(salt: u32, key: &[u8]) -> KeyLock {
        KeyLock(crc32c::crc32c_append(salt, key) as usize % KEY_LOCKS)
    }
}

impl KeyLocks {
    pub(crate) fn new() -> KeyLocks {
        KeyLocks((0..KEY_LOCKS).map(|_| Padded::default()).collect())
    }

    #[inline]
    pub(crate) fn lock(&self, lock: KeyLock) -> MutexGuard<'_, ()> {
        self.0[lock.0].0.lock()
    }

    pub(crate) fn lock_all(&self, mut locks: Vec<KeyLock>) -> Vec<MutexGuard<'_, ()>> {
        locks.sort_unstable();
        locks.dedup();
        locks.into_iter().map(|lock| self.lock(lock)).collect()
    }
}
