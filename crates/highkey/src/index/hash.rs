//! What [`Index`] offers only for hash indexes, or does differently for them.

use highkey_core::{Error, IndexKind, Result, Tid};
use highkey_hash::{BucketCopy, CountRule, HashIndex, HashStats, Shape};
use highkey_key::ToValues;

use crate::lookup::encode_prefix;
use crate::open_index::file::Structure;
use crate::open_index::hash::{HashFile, expect_whole};
use crate::scan::hash_row;
use crate::{Index, Row};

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
    /// lossy, without keys. `visit` may use the database; an entry that it adds may be shown too.
    pub fn for_each(&self, mut visit: impl FnMut(Row<'_>) -> Result<()>) -> Result<()> {
        let (file, mut bucket) = (self.state.pin()?, BucketCopy::new());
        let Structure::Hash(index) = &file.structure else {
            return self.scan()?.map_rows(visit).collect();
        };
        while file.journal().check_open().and_then(|()| index.copy_next_bucket(&mut bucket))? {
            bucket.entries().try_for_each(|(key, tid)| visit(hash_row(index, key, tid)))?;
        }
        Ok(())
    }

    /// Measures a hash index by reading all of it. Beside writers the figures are approximate.
    pub fn hash_shape(&self) -> Result<Shape> {
        self.with_hash(HashIndex::shape)?
    }

    /// What a hash index has done since it was opened or rebuilt.
    pub fn hash_stats(&self) -> Result<HashStats> {
        self.with_hash(HashIndex::stats)
    }

    /// Sets how [`Session`](crate::Session)s count their writes to a hash index, until it is reopened.
    pub fn set_count_rule(&self, rule: CountRule) -> Result<()> {
        self.with_hash(|index| index.set_count_rule(rule))
    }

    fn with_hash<T>(&self, read: impl FnOnce(&HashFile) -> T) -> Result<T> {
        match &self.state.pin()?.structure {
            Structure::Hash(index) => Ok(read(index)),
            _ => Err(Error::WrongKind { index: self.name().into(), needed: IndexKind::Hash }),
        }
    }
}
