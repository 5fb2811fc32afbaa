//! The handle on an index, and writing single entries through it.

mod hash;
pub(crate) mod inspect;
mod maintain;
mod read;
mod sweep;

use std::fmt;
use std::sync::Arc;

use highkey_core::{Result, Tid};
use highkey_key::{KeyBuf, Schema, ToValues};
use highkey_page::Entry;

use crate::commit::writes::expect_unique;
use crate::open_index::file::{Structure, with_tree};
use crate::open_index::state::IndexState;
use crate::{Database, IndexOptions, invalid};

/// A set of entries, ordered by key and then by row id. Clones are the same index, and threads may
/// share one. It keeps its database open.
///
/// A key is one value, a tuple, or a slice of [`Value`](crate::Value)s: see [`ToValues`]. Lookups and
/// scans may give only the leading columns. Each insert and delete is atomic, and after an error has
/// not happened.
///
/// A [hash index](IndexOptions::hashed) has no order: it refuses scans and leading columns.
#[derive(Clone)]
pub struct Index {
    pub(crate) state: Arc<IndexState>,
    pub(crate) db: Database,
}

impl Index {
    pub(crate) fn new(db: &Database, state: Arc<IndexState>) -> Index {
        Index { state, db: db.clone() }
    }

    /// The index's name.
    pub fn name(&self) -> &str {
        &self.state.name
    }

    /// Its columns.
    #[inline]
    pub fn schema(&self) -> &Schema {
        &self.state.schema
    }

    /// The settings that it was made with, or last changed to.
    pub fn options(&self) -> IndexOptions {
        self.state.settings().0
    }

    /// Adds an entry. Returns false, and changes nothing, if this key and row id are there already.
    ///
    /// In a unique index, a key that another row holds is an
    /// [`Error::DuplicateKey`](crate::Error::DuplicateKey). A hash index looks for no twin, and
    /// always adds the entry.
    #[inline]
    pub fn insert(&self, key: impl ToValues, row: impl Into<Tid>) -> Result<bool> {
        self.insert_with(key, row, ())
    }

    /// As [`insert`](Self::insert), with a value for each included column.
    #[inline]
    pub fn insert_with(
        &self,
        key: impl ToValues,
        row: impl Into<Tid>,
        included: impl ToValues,
    ) -> Result<bool> {
        self.with_entry(key, row.into(), included, |entry| self.insert_encoded(entry))
    }

    /// As [`insert`](Self::insert), for an entry that this index's [`Schema`] has encoded.
    #[inline]
    pub fn insert_encoded(&self, entry: Entry<'_>) -> Result<bool> {
        self.write(entry.key, Some(entry.tid), |structure| structure.insert(entry))
    }

    /// In a unique index, makes this the key's only entry, in place of any other. No reader
    /// finds the key missing meanwhile, on a standby either.
    pub fn put(
        &self,
        key: impl ToValues,
        row: impl Into<Tid>,
        included: impl ToValues,
    ) -> Result<()> {
        expect_unique(&self.state)?;
        self.with_entry(key, row.into(), included, |entry| {
            if self.write(
                entry.key,
                Some(entry.tid),
                |it| with_tree!(it, tree => tree.replace(entry)),
            )? {
                return Ok(());
            }
            // It takes more than one record.
            let mut batch = self.db.batch();
            batch.add(self, crate::changes::Op::Put, entry)?;
            batch.apply()
        })
    }

    /// Removes an entry, in one descent however many share its key. Returns whether it was there.
    #[inline]
    pub fn delete(&self, key: impl ToValues, row: impl Into<Tid>) -> Result<bool> {
        self.with_key(key, |key| self.delete_encoded(key, row.into()))
    }

    /// As [`delete`](Self::delete), for a key that this index's [`Schema`] has encoded.
    #[inline]
    pub fn delete_encoded(&self, key: &[u8], row: Tid) -> Result<bool> {
        self.write(key, None, |structure| structure.delete(key, row))
    }

    #[inline(always)]
    pub(crate) fn with_entry<T>(
        &self,
        key: impl ToValues,
        tid: Tid,
        included: impl ToValues,
        then: impl FnOnce(Entry<'_>) -> Result<T>,
    ) -> Result<T> {
        let (mut encoded, mut extra) = (KeyBuf::new(), KeyBuf::new());
        self.schema().encode_key(key, &mut encoded).map_err(invalid)?;
        self.schema().encode_included(included, &mut extra).map_err(invalid)?;
        then(Entry { key: &encoded, tid, included: &extra })
    }

    #[inline(always)]
    fn write(
        &self,
        key: &[u8],
        added: Option<Tid>,
        change: impl FnOnce(&Structure) -> Result<bool>,
    ) -> Result<bool> {
        self.state.expect_no_table()?;
        self.db.engine().pipeline.write(&self.state, key, added, |file| change(&file.structure))
    }

    #[inline(always)]
    pub(crate) fn with_key<T>(
        &self,
        key: impl ToValues,
        then: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let mut encoded = KeyBuf::new();
        self.schema().encode_key(key, &mut encoded).map_err(invalid)?;
        then(&encoded)
    }

    #[inline(always)]
    pub(crate) fn expect_of(&self, db: &Database) -> Result<()> {
        match std::ptr::eq(self.db.engine(), db.engine()) {
            true => Ok(()),
            false => Err(invalid(format_args!("index {:?} is of another database", self.name()))),
        }
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut index = f.debug_struct("Index");
        index.field("name", &self.name()).field("schema", &format_args!("{}", self.schema()));
        index.finish_non_exhaustive()
    }
}
