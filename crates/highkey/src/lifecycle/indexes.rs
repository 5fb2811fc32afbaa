//! Making and dropping indexes.
//!
//! Every index starts as a build: its file is begun, filled through the log, and then published.
//! Recovery discards a file that was not published, so all of these are atomic.
//!
//! Invariant: a file is removed, and its cached pages dropped, only once the record that ends its
//! use is durable.

use std::sync::Arc;

use highkey_buffer::PoolFile;
use highkey_core::{Error, FileId, PageStore, Result, inject};

use super::Lifecycle;
use crate::catalog::{Catalog, CatalogGuard};
use crate::definition::Policy;
use crate::open_index::Fill;
use crate::open_index::file::Structure;
use crate::open_index::state::IndexState;
use crate::storage::listings::Change;
use crate::table_format::Role;
use crate::{IndexOptions, invalid};

const MAX_NAME_BYTES: usize = 255;

/// A file that has been begun. Dropping this discards it, unless it was published.
pub(super) struct Build<'a> {
    catalog: &'a Catalog,
    pub(super) file: FileId,
}

impl Drop for Build<'_> {
    fn drop(&mut self) {
        let mut catalog = self.catalog.lock();
        if !catalog.listings().is_published(self.file) {
            // If the log has failed, recovery does this.
            let _ = catalog.change_durably(Change::Discard(self.file));
        }
    }
}

impl Lifecycle {
    pub(super) fn begin(
        &self,
        catalog: &mut CatalogGuard<'_>,
        name: &str,
        options: &IndexOptions,
    ) -> Result<(Build<'_>, PoolFile)> {
        self.files.check_writable()?;
        let file = catalog.listings().next_file()?;
        let store = self.files.create(file, catalog.listings().find(name))?;
        let begun = catalog.change(Change::Begin(file, name.to_owned(), options.clone()));
        begun.inspect_err(|_| self.files.remove(file))?;
        Ok((Build { catalog: &self.catalog, file }, store))
    }

    /// Fills a file that has been begun. Like any writer, it waits for an overdue checkpoint.
    pub(super) fn build(
        &self,
        name: &str,
        options: &IndexOptions,
        store: PoolFile,
        fill: Option<Fill<'_>>,
    ) -> Result<Structure> {
        let pace = || self.checkpointer.pace();
        Structure::build(&self.files, name, options, store, fill, pace)
    }

    /// Refuses a name that is unusable, or that an index or a build has.
    pub(crate) fn check_name_is_free(&self, catalog: &CatalogGuard<'_>, name: &str) -> Result<()> {
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control) {
            return Err(invalid(format_args!(
                "{name:?} cannot name an index; use 1 to {MAX_NAME_BYTES} bytes of printable text"
            )));
        }
        match catalog.listings().is_taken(name) {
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
        self.checkpointer.admit_writer()?;
        options.schema()?;
        options.validate_kind()?;
        let (build, store) = {
            let mut catalog = self.catalog.lock();
            self.check_name_is_free(&catalog, name)?;
            self.begin(&mut catalog, name, options)?
        };
        let structure = self.build(name, options, store, fill)?;
        inject!("db.build.before-publish")?;
        let state = IndexState::new(&self.files, name, structure, options, policy);
        let mut catalog = self.catalog.lock();
        self.files.check_writable()?;
        catalog.change_durably(Change::Publish(build.file))?;
        catalog.add_created(&state);
        Ok(state)
    }

    pub(crate) fn set_policy(&self, index: &IndexState, chain: &str) -> Result<()> {
        self.checkpointer.admit_writer()?;
        index.settings().0.with_policy(chain).validate_kind()?;
        let policy =
            index.settings().0.with_policy(chain).resolve_policy(&self.files.options().registry)?;
        let _alone = index.redefining.lock();
        let shared = index.file_lock.read();
        let structure = &index.locked_file(&shared)?.structure;
        let mut catalog = self.catalog.lock();
        let options = index.settings().0.with_policy(chain);
        let change = Change::Redefine(structure.store().file(), options.clone());
        catalog.change_durably(change)?;
        index.redefine(structure, &options, policy);
        Ok(())
    }

    /// Needs nothing of the index's file, so a damaged one can be dropped too.
    pub(crate) fn drop_index(&self, name: &str) -> Result<()> {
        self.checkpointer.admit_writer()?;
        self.catalog.index(name).iter().for_each(|index| index.reservation.wait());
        self.drop_at_once(name)
    }

    /// The same, for a caller that must not wait for a transaction which has reserved the index.
    pub(crate) fn drop_at_once(&self, name: &str) -> Result<()> {
        loop {
            // Opened if it can be, for the snapshots that have not looked at it yet.
            let open = self.catalog.index(name).ok();
            let _alone = open.as_ref().map(|index| index.redefining.lock());
            let mut exclusive = open.as_ref().map(|index| index.file_lock.write());
            let mut catalog = self.catalog.lock();
            if catalog.opened(name).as_ref().map(Arc::as_ptr) != open.as_ref().map(Arc::as_ptr) {
                continue;
            }
            let file = catalog.file_of(name)?;
            catalog.change_durably(Change::Discard(file))?;
            if let (Some(index), Some(exclusive)) = (&open, &mut exclusive) {
                catalog.remove_dropped(index, exclusive);
            }
            return Ok(());
        }
    }

    /// Discards a file that recovery has left closed, and returns its index's name if it is listed.
    pub(crate) fn discard_unopened(&self, file: FileId) -> Result<Option<String>> {
        let mut catalog = self.catalog.lock();
        let Some(listing) = catalog.listings().get(file) else { return Ok(None) };
        let name = listing.name.clone();
        catalog.change_durably(Change::Discard(file)).map(|()| Some(name))
    }

    /// Discards the builds that a crash or a promotion cut short, and what is left of a table whose
    /// creation or drop it did.
    pub(crate) fn discard_builds(&self) -> Result<()> {
        let mut catalog = self.catalog.lock();
        let unpublished = catalog.listings().iter().filter(|(_, listing)| !listing.published);
        let files: Vec<FileId> = unpublished.map(|(file, _)| file).collect();
        files.into_iter().try_for_each(|file| catalog.change_durably(Change::Discard(file)))?;

        let listings = catalog.listings();
        let has_rows = |table| listings.part_named(table).is_some_and(|it| it.role == Role::Rows);
        let stray: Vec<String> = (listings.iter().map(|(_, listing)| listing))
            .filter(|it| it.options.part.as_ref().is_some_and(|part| !has_rows(&part.table)))
            .map(|listing| listing.name.clone())
            .collect();
        drop(catalog);
        stray.iter().try_for_each(|name| self.drop_at_once(name))
    }
}
