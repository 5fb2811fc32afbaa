//! The locks above the pages' latches.
//!
//! They are taken in this order: reservations; the right to change a table's parts; the right to
//! redefine or to sweep an index; gates, by their indexes' addresses, but a ledger's right after its
//! table's; key locks, by the same and then by number; the checkpoint's turn; the
//! catalog. Only one gate at a time is ever shut.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use highkey_core::checksum::crc32c;
use parking_lot::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};
use smallvec::SmallVec;

const DOORS: usize = 32;
const KEY_LOCKS: usize = 1024;

/// Two cache lines, since processors fetch them in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

/// A reader-writer lock that threads enter by different doors, so that they write no common memory.
/// Each door has a copy of the value. The last is for work that takes long.
pub(crate) struct Gate<T>([Padded<RwLock<T>>; DOORS + 1]);

pub(crate) struct Shut<'a, T>([RwLockWriteGuard<'a, T>; DOORS + 1]);

impl<T: Clone> Gate<T> {
    pub(crate) fn new(value: T) -> Gate<T> {
        Gate(std::array::from_fn(|_| Padded(RwLock::new(value.clone()))))
    }

    #[inline(always)]
    pub(crate) fn enter(&self) -> RwLockReadGuard<'_, T> {
        self.0[own_door()].0.read()
    }

    pub(crate) fn enter_for_long(&self) -> RwLockReadGuard<'_, T> {
        self.0[DOORS].0.read()
    }

    pub(crate) fn try_enter(&self) -> Option<RwLockReadGuard<'_, T>> {
        self.0[own_door()].0.try_read()
    }

    /// Waits for those who are inside now, and not for long, to leave. Others may enter meanwhile.
    pub(crate) fn wait_for_those_inside(&self) {
        self.0[..DOORS].iter().for_each(|door| drop(door.0.write()));
    }

    /// Waits for those inside to leave, and keeps all others out. It waits for long work first, so
    /// that writers carry on meanwhile.
    pub(crate) fn shut(&self) -> Shut<'_, T> {
        Shut(std::array::from_fn(|door| self.0[DOORS - door].0.write()))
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
    thread_number() % DOORS
}

/// Threads are numbered as they first ask.
#[inline(always)]
pub(crate) fn thread_number() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(1);
    thread_local!(static NUMBER: Cell<usize> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(THREADS.fetch_add(1, Relaxed));
    }
    NUMBER.get()
}

/// Locks that stand for the keys of one index. Many keys share each, which costs waiting but never
/// correctness. They are not padded: keys fall on them at random, so their lines move between cores
/// either way.
pub(crate) struct KeyLocks(Box<[Mutex<()>; KEY_LOCKS]>);

pub(crate) type KeyGuards<'a> = SmallVec<[MutexGuard<'a, ()>; 4]>;

#[inline]
fn lock_of(key: &[u8]) -> usize {
    crc32c(key) as usize % KEY_LOCKS
}

impl KeyLocks {
    pub(crate) fn new() -> KeyLocks {
        KeyLocks(Box::new([const { Mutex::new(()) }; KEY_LOCKS]))
    }

    #[inline]
    pub(crate) fn lock(&self, key: &[u8]) -> MutexGuard<'_, ()> {
        self.0[lock_of(key)].lock()
    }

    pub(crate) fn lock_each<'k>(
        &self,
        keys: impl ExactSizeIterator<Item = &'k [u8]>,
    ) -> KeyGuards<'_> {
        // So many would leave hardly any free.
        if keys.len() > 4 * KEY_LOCKS {
            return self.lock_all();
        }
        let mut numbers: SmallVec<[usize; 4]> = keys.map(lock_of).collect();
        numbers.sort_unstable();
        numbers.dedup();
        numbers.into_iter().map(|number| self.0[number].lock()).collect()
    }

    pub(crate) fn lock_all(&self) -> KeyGuards<'_> {
        self.0.iter().map(Mutex::lock).collect()
    }
}
