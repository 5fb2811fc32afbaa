//! The locks above the pages' latches.
//!
//! They are taken in this order: reservations; the right to change a table's parts; the right to
//! redefine or to sweep an index; file locks, by their indexes' addresses, but a ledger's right after
//! its table's; key locks, by the same and then by number; the checkpointer's lock; the catalog's.
//! A thread holds at most one file lock exclusively.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use highkey_core::checksum::crc32c;
use parking_lot::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};
use smallvec::SmallVec;

const SHARDS: usize = 32;
const KEY_LOCKS: usize = 1024;

/// Two cache lines, since processors fetch them in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

/// A reader-writer lock in shards, so that readers on different threads write no common memory.
/// Each shard has a copy of the value. The last is for readers that take long.
pub(crate) struct ShardedLock<T>([Padded<RwLock<T>>; SHARDS + 1]);

pub(crate) struct ShardedWriteGuard<'a, T>([RwLockWriteGuard<'a, T>; SHARDS + 1]);

impl<T: Clone> ShardedLock<T> {
    pub(crate) fn new(value: T) -> ShardedLock<T> {
        ShardedLock(std::array::from_fn(|_| Padded(RwLock::new(value.clone()))))
    }

    #[inline(always)]
    pub(crate) fn read(&self) -> RwLockReadGuard<'_, T> {
        self.0[own_shard()].0.read()
    }

    pub(crate) fn read_for_long(&self) -> RwLockReadGuard<'_, T> {
        self.0[SHARDS].0.read()
    }

    pub(crate) fn try_read(&self) -> Option<RwLockReadGuard<'_, T>> {
        self.0[own_shard()].0.try_read()
    }

    /// Waits for the present readers to finish, except the long ones. Others may start meanwhile.
    pub(crate) fn wait_for_readers(&self) {
        self.0[..SHARDS].iter().for_each(|shard| drop(shard.0.write()));
    }

    /// Takes every shard. It waits for the long readers first, so that the others carry on meanwhile.
    pub(crate) fn write(&self) -> ShardedWriteGuard<'_, T> {
        ShardedWriteGuard(std::array::from_fn(|shard| self.0[SHARDS - shard].0.write()))
    }
}

impl<T: Clone> ShardedWriteGuard<'_, T> {
    pub(crate) fn get(&self) -> &T {
        &self.0[0]
    }

    pub(crate) fn set(&mut self, value: T) {
        self.0.iter_mut().for_each(|shard| **shard = value.clone());
    }
}

#[inline(always)]
fn own_shard() -> usize {
    thread_number() % SHARDS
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
