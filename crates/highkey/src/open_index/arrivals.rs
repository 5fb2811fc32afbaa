//! The entries that are inserted while a sweep is making up its mind.
//!
//! A sweep's caller judges a copy. If the entry is then deleted and inserted again, as when its row id
//! is reused, the verdict was about the old one, and the new one must stay. An insert that began
//! before the copy was made needs no such care: its row was already live when it was judged.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use highkey_core::Tid;
use parking_lot::Mutex;

/// Each entry's key, or in a hash index its fingerprint, and its row id.
type Arrived = HashSet<(Vec<u8>, Tid)>;

#[derive(Default)]
pub(crate) struct Arrivals {
    /// Whether `sweeps` has any. A page's latch orders it with the delete that comes before an insert.
    is_watched: AtomicBool,
    /// A place for each sweep, which is empty again once that has ended.
    sweeps: Mutex<Vec<Option<Arrived>>>,
}

/// One sweep's share.
pub(crate) struct Watcher<'a> {
    arrivals: &'a Arrivals,
    place: usize,
}

impl Arrivals {
    #[inline(always)]
    pub(crate) fn is_watched(&self) -> bool {
        self.is_watched.load(Relaxed)
    }

    /// Call it before the entry can reach its page.
    #[cold]
    pub(crate) fn note(&self, key: &[u8], tid: Tid) {
        self.sweeps.lock().iter_mut().flatten().for_each(|it| _ = it.insert((key.to_vec(), tid)));
    }

    pub(crate) fn watch(&self) -> Watcher<'_> {
        let mut sweeps = self.sweeps.lock();
        sweeps.push(Some(Arrived::new()));
        self.is_watched.store(true, Relaxed);
        Watcher { arrivals: self, place: sweeps.len() - 1 }
    }
}

impl Watcher<'_> {
    /// Call it before each copy.
    pub(crate) fn forget(&self) {
        self.arrivals.sweeps.lock()[self.place] = Some(Arrived::new());
    }

    /// Call it under the latch of the entry's page.
    pub(crate) fn has_arrived(&self, key: &[u8], tid: Tid) -> bool {
        let sweeps = self.arrivals.sweeps.lock();
        sweeps[self.place]
            .as_ref()
            .is_some_and(|it| !it.is_empty() && it.contains(&(key.to_vec(), tid)))
    }
}

impl Drop for Watcher<'_> {
    fn drop(&mut self) {
        let mut sweeps = self.arrivals.sweeps.lock();
        sweeps[self.place] = None;
        while sweeps.pop_if(|last| last.is_none()).is_some() {}
        self.arrivals.is_watched.store(!sweeps.is_empty(), Relaxed);
    }
}
