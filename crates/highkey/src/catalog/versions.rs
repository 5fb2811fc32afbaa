//! The catalog as older snapshots see it.
//!
//! A snapshot holds the version at which it opened, and each version keeps the first change to each
//! name since. A replaced or dropped file therefore lives exactly as long as a snapshot that may read
//! it.
//!
//! Invariant: a change is in the older versions, and its index marked, before readers can find the
//! index changed; and new snapshots get the new version before anything is written to a new file.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use highkey_core::{Error, Result};
use parking_lot::{Mutex, RwLock};

use crate::open_index::file::{IndexFile, Pinned};
use crate::open_index::state::IndexState;

#[derive(Default)]
pub(crate) struct Versions {
    current: ArcSwap<Version>,
    /// Those before it that snapshots may still hold.
    older: Mutex<Vec<Weak<Version>>>,
}

#[derive(Default)]
pub(crate) struct Version {
    number: u64,
    /// For each name that has changed since: the index and file that had it, unless none did.
    former: RwLock<BTreeMap<String, Option<Former>>>,
}

type Former = (Arc<IndexState>, Arc<IndexFile>);

impl Versions {
    pub(crate) fn current(&self) -> Arc<Version> {
        self.current.load_full()
    }

    /// Has `make` change an index that was in the file `before`, or is new.
    pub(super) fn change(
        &self,
        index: &Arc<IndexState>,
        before: Option<Arc<IndexFile>>,
        make: impl FnOnce(),
    ) {
        let (mut older, old) = (self.older.lock(), self.current());
        let former = || before.clone().map(|file| (index.clone(), file));
        older.push(Arc::downgrade(&old));
        older.retain(|version| {
            let note = |version: Arc<Version>| {
                _ = version.former.write().entry(index.name.clone()).or_insert_with(former)
            };
            version.upgrade().map(note).is_some()
        });
        index.changed_in.store(old.number + 1, Release);
        make();
        self.current.store(Arc::new(Version { number: old.number + 1, former: RwLock::default() }));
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
        let names = self.former.read();
        let former = names.get(&index.name).expect("the change was noted first").as_ref();
        Ok(former
            .filter(|(had_name, _)| Arc::ptr_eq(had_name, index))
            .map(|(_, file)| file.clone().into()))
    }

    /// The index that had this name, given the outcome of looking for it just now.
    pub(crate) fn index(
        &self,
        name: &str,
        now: Result<Arc<IndexState>>,
    ) -> Result<Arc<IndexState>> {
        match self.former.read().get(name) {
            None => now,
            Some(Some((index, _))) => Ok(index.clone()),
            Some(None) => Err(Error::NoSuchIndex { name: name.to_owned() }),
        }
    }
}
