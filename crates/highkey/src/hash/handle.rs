//! What [`Index`] offers only for hash indexes, or does differently for them.

use highkey_core::{Result, Tid};
use highkey_hash::{CountRule, HashIndex, HashStats, Shape};
use highkey_key::ToValues;
use highkey_nbtree::VacuumReport;
use highkey_page::Entry;

use super::{HashFile, expect_whole, vacuum_report};
use crate::index::file::Structure;
use crate::index::read::encode_prefix;
use crate::{Index, Row, invalid};

impl Index {
    /// The row ids of all entries with this key. A tree also takes leading columns, and gives them
    /// in its order. A hash index gives them ascending; if it is lossy, they are only candidates.
    pub fn get_all(&self, key: impl ToValues) -> Result<Vec<Tid>> {
        let file = self.state.pin()?;
        let Structure::Hash(index) = &file.structure else {
            return self.prefix(key)?.tids().collect();
        };
        let key = encode_prefix(self.schema(), key)?;
        expect_whole(index, &key)?;
        index.get(&key)
    }

    /// Shows `visit` every entry, until it fails. A hash index shows them in no order, and if it is
    /// lossy, without keys. `visit` may run under a page's latch, and must not use the database.
    pub fn for_each(&self, mut visit: impl FnMut(Row<'_>) -> Result<()>) -> Result<()> {
        match &self.state.pin()?.structure {
            Structure::Hash(index) => index.for_each_entry(|key, tid| visit(row(index, key, tid))),
            _ => self.scan()?.map_rows(visit).collect(),
        }
    }

    /// Measures a hash index by reading all of it. Beside writers the figures are approximate.
    pub fn hash_shape(&self) -> Result<Shape> {
        self.with_hash(HashIndex::shape)?
    }

    /// What a hash index has done since it was opened or rebuilt.
    pub fn hash_stats(&self) -> Result<HashStats> {
        self.with_hash(HashIndex::stats)
    }

    /// Sets how [`Session`]s count their writes to a hash index, until it is next opened or rebuilt.
    pub fn set_count_rule(&self, rule: CountRule) -> Result<()> {
        self.with_hash(|index| index.set_count_rule(rule))
    }

    fn with_hash<T>(&self, read: impl FnOnce(&HashFile) -> T) -> Result<T> {
        match &self.state.pin()?.structure {
            Structure::Hash(index) => Ok(read(index)),
            _ => {
                Err(invalid(format_args!("index {:?} is a B-tree, not a hash index", self.name())))
            }
        }
    }
}

pub(crate) fn delete_where(
    index: &HashFile,
    mut doomed: impl FnMut(Row<'_>) -> bool,
) -> Result<VacuumReport> {
    index.delete_where(|key, tid| doomed(row(index, key, tid))).map(vacuum_report)
}

fn row<'a>(index: &'a HashFile, stored: &'a [u8], tid: Tid) -> Row<'a> {
    Row::new(index.schema(), Entry::new(if index.options().lossy { &[] } else { stored }, tid))
}
