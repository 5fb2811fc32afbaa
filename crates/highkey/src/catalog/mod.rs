//! Which file holds which index, and the indexes that are open.
//!
//! Invariant: a change to the listings is logged and applied under one hold of the lock, so a
//! checkpoint sees both or neither.

pub(crate) mod versions;

use std::collections::BTreeMap;
use std::sync::Arc;

use highkey_buffer::PoolFile;
use highkey_conflict::Keys;
use highkey_core::{Error, FileId, PageStore, Result};
use parking_lot::{Mutex, MutexGuard};

use self::versions::{Version, Versions};
use crate::IndexOptions;
use crate::definition::Policy;
use crate::locks::ShardedWriteGuard;
use crate::open_index::file::Structure;
use crate::open_index::state::{Current, IndexState};
use crate::storage::files::Files;
use crate::storage::listings::{Change, Listings};
use crate::storage::record::OwnRecord;

pub(crate) struct Catalog {
    files: Arc<Files>,
    /// The one lock. It is taken after any index's file lock, and after the checkpointer's.
    state: Mutex<State>,
    /// Changed under that lock, and read without it.
    versions: Versions,
}

struct State {
    listings: Listings,
    /// An index is opened when it is first needed, so damage to one keeps nobody from the others.
    open: BTreeMap<String, Arc<IndexState>>,
}

/// What the replacement of a file means for the open transactions that have read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Readers {
    Conflict,
    /// The new file has the same entries, so they are checked against the writes to that.
    CarryOn,
}

/// The catalog, which nobody else can read or change meanwhile.
pub(crate) struct CatalogGuard<'a> {
    files: &'a Files,
    versions: &'a Versions,
    state: MutexGuard<'a, State>,
}

impl Catalog {
    pub(crate) fn new(files: &Arc<Files>, listings: Listings) -> Catalog {
        let state = Mutex::new(State { listings, open: BTreeMap::new() });
        Catalog { files: files.clone(), state, versions: Versions::default() }
    }

    pub(crate) fn lock(&self) -> CatalogGuard<'_> {
        CatalogGuard { files: &self.files, versions: &self.versions, state: self.state.lock() }
    }

    /// The catalog as it is, for a snapshot to keep. This never waits.
    pub(crate) fn version(&self) -> Arc<Version> {
        self.versions.current()
    }

    /// The index of this name, which is opened if need be.
    pub(crate) fn index(&self, name: &str) -> Result<Arc<IndexState>> {
        self.lock().index(name)
    }

    /// The index that a published file holds.
    pub(crate) fn index_in(&self, file: FileId) -> Result<Option<Arc<IndexState>>> {
        let mut catalog = self.lock();
        let listing = catalog.listings().get(file).filter(|listing| listing.published);
        listing.map(|listing| listing.name.clone()).map(|name| catalog.index(&name)).transpose()
    }

    /// The indexes that are open, by name.
    pub(crate) fn open_indexes(&self) -> Vec<Arc<IndexState>> {
        self.state.lock().open.values().cloned().collect()
    }
}

impl CatalogGuard<'_> {
    pub(crate) fn listings(&self) -> &Listings {
        &self.state.listings
    }

    /// The published file of this name.
    pub(crate) fn file_of(&self, name: &str) -> Result<FileId> {
        self.listings().find(name).ok_or_else(|| Error::NoSuchIndex { name: name.to_owned() })
    }

    /// The index of this name, if it is open already.
    pub(crate) fn opened(&self, name: &str) -> Option<Arc<IndexState>> {
        self.state.open.get(name).cloned()
    }

    pub(crate) fn index(&mut self, name: &str) -> Result<Arc<IndexState>> {
        self.files.journal().check_open()?;
        if let Some(state) = self.opened(name) {
            return Ok(state);
        }
        let file = self.file_of(name)?;
        self.open_in(file, self.files.open(file)?)
    }

    /// Opens a listed index in `store`, which has all of its log.
    pub(crate) fn open_in(&mut self, file: FileId, store: PoolFile) -> Result<Arc<IndexState>> {
        let listing = self.listings().get(file).expect("the caller found it listed");
        let (name, options) = (&listing.name, &listing.options);
        let structure = Structure::open(self.files, name, options, store)?;
        let policy = options.resolve_policy(&self.files.options().registry)?;
        let state = IndexState::new(self.files, name, structure, options, policy);
        self.add_open(&state);
        Ok(state)
    }

    fn add_open(&mut self, index: &Arc<IndexState>) {
        self.state.open.insert(index.name.clone(), index.clone());
    }

    /// Makes a new index known. Older snapshots do not have it.
    pub(crate) fn add_created(&mut self, index: &Arc<IndexState>) {
        self.versions.change(index, None, || ());
        self.add_open(index);
    }

    /// Moves an index to the file that has just been published for it.
    pub(crate) fn replace_file(
        &mut self,
        index: &Arc<IndexState>,
        exclusive: &mut ShardedWriteGuard<'_, Current>,
        structure: Structure,
        options: &IndexOptions,
        policy: Policy,
        readers: Readers,
    ) {
        let successor = (readers == Readers::CarryOn).then(|| structure.store().file());
        let replace = |exclusive: &mut ShardedWriteGuard<'_, Current>| {
            index.replace(exclusive, structure, options, policy)
        };
        self.end_file(index, exclusive, successor, replace);
    }

    pub(crate) fn remove_dropped(
        &mut self,
        index: &Arc<IndexState>,
        exclusive: &mut ShardedWriteGuard<'_, Current>,
    ) {
        self.state.open.remove(&index.name);
        self.end_file(index, exclusive, None, |exclusive| index.retire(exclusive));
    }

    /// Older snapshots keep the file. Transactions that have read it conflict, since later writes
    /// will not name it, unless it has a `successor` whose writes are listed under its name too.
    fn end_file<'g>(
        &mut self,
        index: &Arc<IndexState>,
        exclusive: &mut ShardedWriteGuard<'g, Current>,
        successor: Option<FileId>,
        end: impl FnOnce(&mut ShardedWriteGuard<'g, Current>),
    ) {
        let Some(old) = exclusive.get().clone() else { return };
        let file = old.id();
        self.versions.change(index, Some(old), || end(exclusive));
        let recent = &mut self.files.journal().timeline.lock().recent;
        match successor {
            Some(successor) => recent.rename(file, successor),
            None => recent.push(file, Keys::range(&[], &[])),
        }
    }

    pub(crate) fn remove_all_open(&mut self) {
        self.state.open.clear();
    }

    /// Logs and makes a change that frees no file.
    pub(crate) fn change(&mut self, change: Change) -> Result<()> {
        self.files.journal().append(&OwnRecord::Catalog(change.clone()))?;
        self.state.listings.apply(&change);
        Ok(())
    }

    /// Logs a change, makes it durable, and removes any file that it frees.
    pub(crate) fn change_durably(&mut self, change: Change) -> Result<()> {
        self.files.journal().append(&OwnRecord::Catalog(change.clone()))?;
        self.files.journal().sync()?;
        if let Some(unneeded) = self.state.listings.apply(&change) {
            self.files.remove(unneeded);
        }
        Ok(())
    }

    /// Makes a change that is in the log already, and returns any file that it frees.
    pub(crate) fn replay(&mut self, change: &Change) -> Option<FileId> {
        self.state.listings.apply(change)
    }
}
