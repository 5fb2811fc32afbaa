//! One thread's pending counts, for every index that it writes to.

use std::fmt;
use std::sync::Arc;

use highkey_core::{Log, PageStore, Result, Tid};
use highkey_dynahash::DynaHash;

use crate::HashIndex;
use crate::count::Pending;

/// Something that leads to a [`HashIndex`]. A session keeps a clone of a reference or an [`Arc`] to
/// one for as long as it has a count pending for that index.
pub trait IndexHandle {
    /// The index's store.
    type Store: PageStore;
    /// The index's log.
    type Log: Log;

    /// The index, which is the same one at the same address for every clone.
    fn index(&self) -> &HashIndex<Self::Store, Self::Log>;

    /// Runs `hand_in`, which writes to the index. An owner with rules of its own may take its locks
    /// first, or skip the call if the index is gone.
    fn admit(&self, hand_in: impl FnOnce() -> Result<()>) -> Result<()> {
        hand_in()
    }

    /// Whether the index is known to be gone for good, so that a session may forget it. It must not
    /// wait.
    fn is_gone(&self) -> bool {
        false
    }
}

impl<S: PageStore, G: Log> IndexHandle for HashIndex<S, G> {
    type Store = S;
    type Log = G;

    fn index(&self) -> &Self {
        self
    }
}

macro_rules! forward_handle {
    ($pointer:ty) => {
        impl<T: IndexHandle> IndexHandle for $pointer {
            type Store = T::Store;
            type Log = T::Log;

            #[inline]
            fn index(&self) -> &HashIndex<T::Store, T::Log> {
                T::index(self)
            }

            fn admit(&self, hand_in: impl FnOnce() -> Result<()>) -> Result<()> {
                T::admit(self, hand_in)
            }

            fn is_gone(&self) -> bool {
                T::is_gone(self)
            }
        }
    };
}

forward_handle!(&T);
forward_handle!(Arc<T>);

/// Writes to hash indexes by their [`CountRule`](crate::CountRule)s.
///
/// Its entries can be found at once; only their count may lag. Dropping a session hands in what is
/// pending. If that fails the count stays short, as after a crash, until the next vacuum.
pub struct Session<H: IndexHandle + Clone> {
    /// The indexes that have a count pending, by their place in memory.
    counts: DynaHash<usize, (H, Pending)>,
    /// How many indexes were added to `counts` since it last forgot those that are gone.
    added_since_sweep: usize,
}

impl<H: IndexHandle + Clone> Session<H> {
    /// A session with nothing pending. It allocates nothing until it defers.
    pub fn new() -> Self {
        Session { counts: DynaHash::new(), added_since_sweep: 0 }
    }

    /// Adds an entry, as [`HashIndex::insert`] does.
    #[inline]
    pub fn insert(&mut self, index: &H, key: &[u8], tid: Tid) -> Result<()> {
        self.insert_noted(index, key, tid, &[])
    }

    /// Adds an entry, as [`HashIndex::insert_noted`] does.
    #[inline]
    pub fn insert_noted(&mut self, index: &H, key: &[u8], tid: Tid, note: &[u8]) -> Result<()> {
        self.with_pending(index, |pending| index.index().insert_deferring(key, tid, note, pending))
    }

    /// Removes an entry, as [`HashIndex::delete`] does.
    pub fn delete(&mut self, index: &H, key: &[u8], tid: Tid) -> Result<bool> {
        self.delete_noted(index, key, tid, &[])
    }

    /// Removes an entry, as [`HashIndex::delete_noted`] does.
    pub fn delete_noted(&mut self, index: &H, key: &[u8], tid: Tid, note: &[u8]) -> Result<bool> {
        self.with_pending(index, |pending| index.index().delete_deferring(key, tid, note, pending))
    }

    /// The inserts less the deletes that this session has still to count in an index.
    pub fn pending(&self, index: &H) -> i64 {
        self.counts
            .get(&place(index))
            .map_or(0, |(_, pending)| index.index().tally.still_pending(pending))
    }

    /// Counts all that is pending, waiting for each metapage. After an error the session keeps the
    /// counts that it could not hand in.
    pub fn hand_in(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        self.counts.retain(|_, (index, pending)| {
            let Err(error) = index.admit(|| index.index().hand_in(pending)) else { return false };
            outcome = Err(error);
            true
        });
        outcome
    }

    /// Lends `write` the index's pending count. An index is remembered only while that is not zero.
    #[inline]
    fn with_pending<T>(&mut self, index: &H, write: impl FnOnce(&mut Pending) -> T) -> T {
        if let Some((_, pending)) = self.counts.get_mut(&place(index)) {
            let outcome = write(pending);
            if pending.rows == 0 {
                self.counts.remove(&place(index));
            }
            return outcome;
        }
        let mut pending = Pending::none();
        let outcome = write(&mut pending);
        if pending.rows != 0 {
            // Or a session that lasts would keep the file of every index that has been rebuilt or
            // dropped. Sweeping this seldom costs a constant time for each index added.
            self.added_since_sweep += 1;
            if self.added_since_sweep >= self.counts.len() {
                self.counts.retain(|_, (index, _)| !index.is_gone());
                self.added_since_sweep = 0;
            }
            self.counts.insert(place(index), (index.clone(), pending));
        }
        outcome
    }
}

fn place(index: &impl IndexHandle) -> usize {
    std::ptr::from_ref(index.index()).addr()
}

impl<H: IndexHandle + Clone> Default for Session<H> {
    fn default() -> Self {
        Session::new()
    }
}

impl<H: IndexHandle + Clone> Drop for Session<H> {
    fn drop(&mut self) {
        let _ = self.hand_in();
    }
}

impl<H: IndexHandle + Clone> fmt::Debug for Session<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("indexes_owed", &self.counts.len()).finish()
    }
}
