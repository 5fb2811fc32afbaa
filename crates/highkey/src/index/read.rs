//! Lookups, and the ways to start a scan.

use std::cell::RefCell;
use std::ops::{Bound, RangeBounds};

use highkey_core::{Result, Tid};
use highkey_key::{FromValues, KeyBuf, Schema, ToValues};
use highkey_nbtree::{Cursor, KeyRange, MultiCursor};
use highkey_page::Entries;

use super::file::{Structure, with_tree};
use crate::{Index, MultiScan, Row, Scan, hash, invalid};

impl Index {
    /// The row id of the first entry with this key, or with these leading columns.
    #[inline]
    pub fn get(&self, key: impl ToValues) -> Result<Option<Tid>> {
        let mut encoded = KeyBuf::new();
        self.schema().encode_prefix(key, &mut encoded).map_err(invalid)?;
        self.get_encoded(&encoded)
    }

    /// As [`get`](Self::get), for columns that this index's [`Schema`] has encoded.
    #[inline]
    pub fn get_encoded(&self, key: &[u8]) -> Result<Option<Tid>> {
        self.look_up(key, |structure| structure.first(key))
    }

    /// What [`get`](Self::get) gives for each key, in their order. In a tree that is larger than the
    /// processor's caches it is faster, since the lookups wait for memory together.
    pub fn get_each(&self, keys: impl IntoIterator<Item: ToValues>) -> Result<Vec<Option<Tid>>> {
        let mut keys = keys.into_iter().fuse();
        let mut rows = Vec::with_capacity(keys.size_hint().0);
        let mut encoded = [const { KeyBuf::new() }; 16];
        loop {
            let (mut count, first) = (0, rows.len());
            for (buffer, key) in encoded.iter_mut().zip(&mut keys) {
                self.schema().encode_prefix(key, buffer).map_err(invalid)?;
                count += 1;
            }
            let group = &encoded[..count];
            with_tree!(&self.state.pin()?.structure, tree => tree.first_of_each(group, &mut rows)?, _ => {
                rows.resize(first + count, None);
            });
            if self.state.is_hash || self.state.locks_keys() {
                for (key, row) in
                    group.iter().zip(&mut rows[first..]).filter(|(_, row)| row.is_none())
                {
                    *row = self.get_encoded(key)?;
                }
            }
            if count < encoded.len() {
                return Ok(rows);
            }
        }
    }

    /// The included columns of the first entry with this key, as one value or a tuple.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let db = highkey::Database::open(&folder)?;
    /// let stock = db.create_index("stock", highkey::IndexOptions::new("item:text;count:int4").unique())?;
    /// stock.put("bolt", 0, 40)?;
    /// stock.put("bolt", 0, 39)?;
    /// assert_eq!(stock.value("bolt")?, Some(39));
    /// # Ok::<(), highkey::Error>(())
    /// ```
    pub fn value<T: for<'a> FromValues<'a>>(&self, key: impl ToValues) -> Result<Option<T>> {
        thread_local!(static SPARE: RefCell<Entries> = RefCell::default());
        let key = encode_prefix(self.schema(), key)?;
        let mut found = SPARE.try_with(RefCell::take).unwrap_or_default();
        found.clear();
        self.look_up(&key, |it| with_tree!(it, tree => tree.first_entry(&key, &mut found)))?;
        let value = found.get(0).map(|entry| Row::new(self.schema(), entry).included()).transpose();
        let _ = SPARE.try_with(|spare| spare.replace(found));
        value
    }

    /// Whether the index holds this entry.
    pub fn contains(&self, key: impl ToValues, row: impl Into<Tid>) -> Result<bool> {
        let (mut encoded, row) = (KeyBuf::new(), row.into());
        self.schema().encode_key(key, &mut encoded).map_err(invalid)?;
        let search = |it: &Structure| with_tree!(it, tree => tree.contains(&encoded, row), hash => hash.contains(&encoded, row));
        Ok(self.look_up(&encoded, |it| Ok(search(it)?.then_some(row)))?.is_some())
    }

    #[inline(always)]
    fn look_up(
        &self,
        key: &[u8],
        mut search: impl FnMut(&Structure) -> Result<Option<Tid>>,
    ) -> Result<Option<Tid>> {
        let mut _key = None;
        loop {
            let found = search(&self.state.pin()?.structure)?;
            if found.is_some() || _key.is_some() || !self.state.locks_keys() {
                return Ok(found);
            }
            // A batch may be between the delete and the insert that replace this key's entry.
            _key = Some(self.db.engine().key_locks.lock(self.state.key_lock(key)));
        }
    }

    /// The lowest entry's key and row id.
    pub fn first<K: for<'a> FromValues<'a>>(&self) -> Result<Option<(K, Tid)>> {
        self.scan()?.keys().next().transpose()
    }

    /// The highest entry's key and row id.
    pub fn last<K: for<'a> FromValues<'a>>(&self) -> Result<Option<(K, Tid)>> {
        self.scan()?.keys().next_back().transpose()
    }

    /// Scans every entry.
    #[inline]
    pub fn scan(&self) -> Result<Scan> {
        self.scan_encoded(KeyRange::all())
    }

    /// Scans the entries with this key, or with these leading columns.
    #[inline]
    pub fn prefix(&self, leading: impl ToValues) -> Result<Scan> {
        self.scan_encoded(KeyRange::prefix(&encode_prefix(self.schema(), leading)?))
    }

    /// Scans a range of keys, in the index's order. A bound may give only leading columns, and then
    /// includes or excludes every entry that has them. Bounds of different lengths can be slices of
    /// [`Value`](crate::Value)s.
    #[inline]
    pub fn range<K: ToValues>(&self, bounds: impl RangeBounds<K>) -> Result<Scan> {
        self.scan_encoded(encode_range(self.schema(), &bounds)?)
    }

    /// Scans a range whose bounds this index's [`Schema`] has encoded.
    #[inline]
    pub fn scan_encoded(&self, range: KeyRange) -> Result<Scan> {
        if self.state.is_hash {
            return Err(hash::needs_tree());
        }
        Ok(Scan::new(self.state.pin()?, Cursor::new(self.state.pin()?, range)))
    }

    /// Scans the entries that have any of these keys or leading columns, once each and in order.
    pub fn any_of(&self, keys: impl IntoIterator<Item: ToValues>) -> Result<MultiScan> {
        let keys = keys.into_iter().map(|key| encode_prefix(self.schema(), key));
        let cursor = MultiCursor::keys(self.state.pin()?, keys.collect::<Result<Vec<_>>>()?);
        Ok(MultiScan::new(self.schema(), cursor))
    }

    /// Scans the entries whose columns after the first `skipped` lie within `bounds`. It takes two
    /// searches for each value of the skipped columns, so it pays when they have few.
    pub fn skip_scan<K: ToValues>(
        &self,
        skipped: usize,
        bounds: impl RangeBounds<K>,
    ) -> Result<MultiScan> {
        // With no columns left there is no schema, and the cursor words the error.
        let range = match Schema::new(self.schema().key_columns().iter().skip(skipped).cloned()) {
            Ok(rest) => encode_range(&rest, &bounds)?,
            Err(_) => KeyRange::all(),
        };
        Ok(MultiScan::new(self.schema(), MultiCursor::skipping(self.state.pin()?, skipped, range)?))
    }
}

#[inline]
pub(crate) fn encode_prefix(schema: &Schema, leading: impl ToValues) -> Result<KeyBuf> {
    let mut encoded = KeyBuf::new();
    schema.encode_prefix(leading, &mut encoded).map_err(invalid)?;
    Ok(encoded)
}

#[inline]
pub(super) fn encode_range<K: ToValues>(
    schema: &Schema,
    bounds: &impl RangeBounds<K>,
) -> Result<KeyRange> {
    let mut keys = [KeyBuf::new(), KeyBuf::new()];
    let (start, end) = (bounds.start_bound(), bounds.end_bound());
    for (bound, key) in [start, end].into_iter().zip(&mut keys) {
        if let Bound::Included(values) | Bound::Excluded(values) = bound {
            schema.encode_prefix(values, key).map_err(invalid)?;
        }
    }
    Ok(KeyRange::new(start.map(|_| &keys[0][..]), end.map(|_| &keys[1][..])))
}
