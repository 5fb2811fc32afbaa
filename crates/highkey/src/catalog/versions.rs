//! The catalog as older snapshots see it.
//!
//! Each version links to the change that ended it, and so to the next. A snapshot holds the version
//! at which it opened. A replaced or dropped file therefore lives exactly as long as a snapshot that
//! may read it.
//!
//! Invariant: a change is linked, and its index marked, before readers can find the index changed;
//! and new snapshots get the new version before anything is written to a new file.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use highkey_core::{Error, Result};

use crate::index::file::{IndexFile, Pinned};
use crate::index::state::IndexState;

#[derive(Default)]
pub(crate) struct Versions(ArcSwap<Version>);

#[derive(Default)]
pub(crate) struct Version {
    number: u64,
    next: OnceLock<(Change, Arc<Version>)>,
}

/// An index was created, rebuilt or dropped.
struct Change {
    index: Arc<IndexState>,
    /// Its file until then, unless it is new.
    before: Option<Arc<IndexFile>>,
}

impl Versions {
    pub(crate) fn current(&self) -> Arc<Version> {
        self.0.load_full()
    }

    /// Has `make` change an index that was in the file `before`. The caller holds the catalog's lock.
    pub(super) fn change(
        &self,
        index: &Arc<IndexState>,
        before: Option<Arc<IndexFile>>,
        make: impl FnOnce(),
    ) {
        let old = self.current();
        let new = Arc::new(Version { number: old.number + 1, next: OnceLock::new() });
        let linked = old.next.set((Change { index: index.clone(), before }, new.clone()));
        assert!(linked.is_ok(), "the catalog changes under its lock");
        index.changed_in.store(new.number, Release);
        make();
        self.0.store(new);
    }
}

impl Version {
    /// The file that held an index in this version, or `None` if the index is newer.
    #[inline(always)]
    pub(crate) fn file_of(&self, index: &Arc<IndexState>) -> Result<Option<Pinned>> {
        // In this order, so that a file that is too new is known to be.
        let file = index.pin();
        if index.changed_in.load(Acquire) <= self.number {
            return file.map(Some);
        }
        self.former_file(index)
    }

    #[cold]
    fn former_file(&self, index: &Arc<IndexState>) -> Result<Option<Pinned>> {
        index.journal.check_open()?;
        let change = self.changes().find(|change| Arc::ptr_eq(&change.index, index));
        Ok(change.expect("the change was linked first").before.clone().map(Pinned::from))
    }

    /// The index that had this name, given the outcome of looking for it just now.
    pub(crate) fn index(
        &self,
        name: &str,
        now: Result<Arc<IndexState>>,
    ) -> Result<Arc<IndexState>> {
        match self.changes().find(|change| change.index.name == name) {
            None => now,
            Some(Change { index, before: Some(_) }) => Ok(index.clone()),
            Some(_) => Err(Error::NoSuchIndex { name: name.to_owned() }),
        }
    }

    fn changes(&self) -> impl Iterator<Item = &Change> {
        std::iter::successors(self.next.get(), |(_, next)| next.next.get())
            .map(|(change, _)| change)
    }
}

impl Drop for Version {
    /// In a loop, since recursion through a long list would overflow the stack.
    fn drop(&mut self) {
        let mut next = self.next.take();
        while let Some(mut version) = next.and_then(|(_, version)| Arc::into_inner(version)) {
            next = version.next.take();
        }
    }
}
