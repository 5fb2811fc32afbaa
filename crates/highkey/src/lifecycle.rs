//! Making, rebuilding and dropping indexes.
//!
//! Every index starts as a build: its file is begun, filled through the log, and then published.
//! Recovery discards a file that was not published, so all of these are atomic.
//!
//! Invariant: a file is removed, and its cached pages dropped, only once the record that ends its
//! use is durable.

use std::sync::Arc;

use highkey_buffer::PoolFile;
use highkey_core::{Error, FileId, PageStore, Result, inject};
use highkey_nbtree::{Cursor, KeyRange};

use crate::definition::Policy;
use crate::engine::{Engine, Indexes};
use crate::index::file::{Feed, Fill, Structure};
use crate::index::state::IndexState;
use crate::storage::catalog::Change;
use crate::storage::record::OwnRecord;
use crate::{IndexOptions, hash, invalid};

const MAX_NAME_BYTES: usize = 255;

/// A file that has been begun. Dropping this discards it, unless it was published.
struct Build<'a> {
    engine: &'a Engine,
    file: FileId,
}

impl Drop for Build<'_> {
    fn drop(&mut self) {
        let mut indexes = self.engine.indexes.lock();
        if !indexes.catalog.is_published(self.file) {
            // If the log has failed, recovery does this.
            let _ = self.engine.change_durably(&mut indexes, Change::Discard(self.file));
        }
    }
}

impl Engine {
    /// Logs a change to the catalog, makes it durable, and removes any file that it frees.
    fn change_durably(&self, indexes: &mut Indexes, change: Change) -> Result<()> {
        self.journal.append(&OwnRecord::Catalog(change.clone()))?;
        self.journal.sync()?;
        if let Some(unneeded) = indexes.catalog.apply(&change) {
            self.remove_file(unneeded);
        }
        Ok(())
    }

    fn begin(
        &self,
        indexes: &mut Indexes,
        name: &str,
        options: &IndexOptions,
    ) -> Result<(Build<'_>, PoolFile)> {
        self.check_writable()?;
        let file = indexes.catalog.next_file()?;
        let store = self.create_file(file)?;
        let change = Change::Begin(file, name.to_owned(), options.clone());
        self.journal.append(&OwnRecord::Catalog(change.clone()))?;
        indexes.catalog.apply(&change);
        Ok((Build { engine: self, file }, store))
    }

    /// Refuses a name that is unusable, or that an index or a build has.
    pub(crate) fn check_name_is_free(&self, indexes: &Indexes, name: &str) -> Result<()> {
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control) {
            return Err(invalid(format_args!(
                "{name:?} cannot name an index; use 1 to {MAX_NAME_BYTES} bytes of printable text"
            )));
        }
        match indexes.catalog.files.values().any(|listing| listing.name == name) {
            true => Err(Error::IndexExists { name: name.to_owned() }),
            false => Ok(()),
        }
    }

    /// Makes an index of the entries that `fill` gives, or an empty one.
    pub(crate) fn create_index(
        &self,
        name: &str,
        options: &IndexOptions,
        policy: Policy,
        fill: Option<Fill<'_>>,
    ) -> Result<Arc<IndexState>> {
        self.admit_writer()?;
        options.schema()?;
        options.validate_kind()?;
        let (build, store) = {
            let mut indexes = self.indexes.lock();
            self.check_name_is_free(&indexes, name)?;
            self.begin(&mut indexes, name, options)?
        };
        let structure = Structure::build(self, name, options, store, fill)?;
        inject!("db.build.before-publish")?;
        let state = IndexState::new(self, name, structure, options, policy);
        let mut indexes = self.indexes.lock();
        self.check_writable()?;
        self.change_durably(&mut indexes, Change::Publish(build.file))?;
        indexes.open.insert(name.to_owned(), state.clone());
        Ok(state)
    }

    pub(crate) fn reindex(&self, index: &IndexState, options: &IndexOptions) -> Result<()> {
        self.admit_writer()?;
        index.expect_same_entries(options)?;
        options.validate_kind()?;
        let mut shut = index.gate.shut();
        let old = index.file_behind(shut.get())?.clone();
        let policy = match index.settings() {
            (was, policy)
                if !options.policy_is_callers
                    && was.policy().is_some()
                    && was.policy() == options.policy() =>
            {
                policy
            }
            _ => options.resolve_policy(&self.options.registry)?,
        };
        let begun = self.begin(&mut self.indexes.lock(), &index.name, options);
        let (build, store) = begun?;
        let feed: Feed<'_> = Box::new(|add| {
            let mut cursor = Cursor::new(&*old, KeyRange::all());
            while let Some(entry) = cursor.next()? {
                if !index.is_dead(entry.tid) {
                    add(entry)?;
                }
            }
            Ok(())
        });
        let fill = match &old.structure {
            Structure::Hash(old) => hash::refill(self, old, options, |row| !index.is_dead(row))?,
            _ => Fill::Sorted(feed),
        };
        let structure = Structure::build(self, &index.name, options, store, Some(fill))?;
        inject!("db.build.before-publish")?;
        self.change_durably(&mut self.indexes.lock(), Change::Publish(build.file))?;
        index.replace(self, &mut shut, structure, options, policy);
        Ok(())
    }

    pub(crate) fn set_policy(&self, index: &IndexState, chain: &str) -> Result<()> {
        self.admit_writer()?;
        index.settings().0.with_policy(chain).validate_kind()?;
        let policy =
            index.settings().0.with_policy(chain).resolve_policy(&self.options.registry)?;
        let inside = index.gate.enter();
        let structure = &index.file_behind(&inside)?.structure;
        let mut indexes = self.indexes.lock();
        let options = index.settings().0.with_policy(chain);
        let change = Change::Redefine(structure.store().file(), options.clone());
        self.change_durably(&mut indexes, change)?;
        index.redefine(structure, &options, policy);
        Ok(())
    }

    /// Needs nothing of the index's file, so a damaged one can be dropped too.
    pub(crate) fn drop_index(&self, name: &str) -> Result<()> {
        self.admit_writer()?;
        loop {
            let open = self.indexes.lock().open.get(name).cloned();
            let mut shut = open.as_ref().map(|index| index.gate.shut());
            let mut indexes = self.indexes.lock();
            if indexes.open.get(name).map(Arc::as_ptr) != open.as_ref().map(Arc::as_ptr) {
                continue;
            }
            let missing = || Error::NoSuchIndex { name: name.to_owned() };
            let (file, _) = indexes.catalog.find(name).ok_or_else(missing)?;
            self.change_durably(&mut indexes, Change::Discard(file))?;
            indexes.open.remove(name);
            if let (Some(index), Some(shut)) = (&open, &mut shut) {
                index.retire(self, shut);
            }
            return Ok(());
        }
    }

    /// Discards a file that recovery has left closed, and returns its index's name if it is listed.
    pub(crate) fn discard_unopened(&self, file: FileId) -> Result<Option<String>> {
        let mut indexes = self.indexes.lock();
        let Some(listing) = indexes.catalog.files.get(&file) else { return Ok(None) };
        let name = listing.name.clone();
        self.change_durably(&mut indexes, Change::Discard(file)).map(|()| Some(name))
    }

    /// Discards the builds that a crash or a promotion cut short.
    pub(crate) fn discard_builds(&self) -> Result<()> {
        let mut indexes = self.indexes.lock();
        let unpublished = indexes.catalog.files.iter().filter(|(_, listing)| !listing.published);
        let files: Vec<FileId> = unpublished.map(|(&file, _)| file).collect();
        files
            .into_iter()
            .try_for_each(|file| self.change_durably(&mut indexes, Change::Discard(file)))
    }
}
