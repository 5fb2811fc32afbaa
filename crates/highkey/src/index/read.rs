//! Lookups, and the ways to start a scan.

use std::ops::RangeBounds;

use highkey_core::{Result, Tid};
use highkey_key::{FromValues, KeyBuf, ToValues};
use highkey_nbtree::KeyRange;

use crate::lookup::{encode_prefix, encode_range, first_value};
use crate::open_index::file::with_tree;
use crate::reading::reader::Reader;
use crate::{Index, MultiScan, Scan, invalid};

impl Index {
    /// The row id of the first entry with this key, or with these leading columns.
    #[inline]
    pub fn get(&self, key: impl ToValues) -> Result<Option<Tid>> {
        let mut encoded = KeyBuf::new();
        self.schema().encode_prefix(key, &mut encoded).map_err(invalid)?;
        self.get_encoded(&encoded)
    }

    /// As [`get`](Self::get), for columns that this index's [`Schema`](crate::Schema) has encoded.
    #[inline]
    pub fn get_encoded(&self, key: &[u8]) -> Result<Option<Tid>> {
        self.state.pin()?.structure.first(key)
    }

    /// What [`get`](Self::get) gives for each key, in their order. In a tree that is larger than the
    /// processor's caches it is faster, since the lookups wait for memory together.
    pub fn get_each(&self, keys: impl IntoIterator<Item: ToValues>) -> Result<Vec<Option<Tid>>> {
        let mut keys = keys.into_iter().fuse();
        let mut rows = Vec::with_capacity(keys.size_hint().0);
        let mut encoded = [const { KeyBuf::new() }; 16];
        loop {
            let mut count = 0;
            for (buffer, key) in encoded.iter_mut().zip(&mut keys) {
                self.schema().encode_prefix(key, buffer).map_err(invalid)?;
                count += 1;
            }
            let group = &encoded[..count];
            with_tree!(&self.state.pin()?.structure, tree => tree.first_of_each(group, &mut rows)?, _ => {
                group.iter().try_for_each(|key| self.get_encoded(key).map(|row| rows.push(row)))?;
            });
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
        let (key, file) = (encode_prefix(self.schema(), key)?, self.state.pin()?);
        first_value(
            self.schema(),
            |found| with_tree!(&file.structure, tree => tree.first_entry(&key, found)),
        )
    }

    /// Whether the index holds this entry.
    pub fn contains(&self, key: impl ToValues, row: impl Into<Tid>) -> Result<bool> {
        self.with_key(key, |key| {
            let (file, row) = (self.state.pin()?, row.into());
            with_tree!(&file.structure, tree => tree.contains(key, row), hash => hash.contains(key, row))
        })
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
    ///
    /// The columns are **whole**: `prefix("ada")` does not find `"adam"`. For text that starts so,
    /// scan the [`range`](Self::range) `"ada".."adb"`.
    #[inline]
    pub fn prefix(&self, leading: impl ToValues) -> Result<Scan> {
        self.scan_encoded(KeyRange::prefix(&encode_prefix(self.schema(), leading)?))
    }

    /// Scans a range of keys, in the index's order. A bound may give only leading columns, and then
    /// includes or excludes every entry that has them. Bounds of different lengths can be slices of
    /// [`Value`](crate::Value)s. An integer in a bound may be larger or smaller than its column holds.
    ///
    /// The start is where the **index** starts. On a `:desc` column `9..=5` gives 9 down to 5, and
    /// `5..=9` gives nothing.
    #[inline]
    pub fn range<K: ToValues>(&self, bounds: impl RangeBounds<K>) -> Result<Scan> {
        self.scan_encoded(encode_range(self.schema(), &bounds)?)
    }

    /// Scans a range whose bounds this index's [`Schema`](crate::Schema) has encoded.
    #[inline]
    pub fn scan_encoded(&self, range: KeyRange) -> Result<Scan> {
        Scan::new(self.state.pin()?, Reader::of_present(self.state.pin()?), range)
    }

    /// Scans the entries that have any of these keys or leading columns, once each and in order.
    pub fn any_of(&self, keys: impl IntoIterator<Item: ToValues>) -> Result<MultiScan> {
        MultiScan::of_keys(Reader::of_present(self.state.pin()?), keys)
    }

    /// Scans the entries whose columns after the first `skipped` lie within `bounds`. It takes two
    /// searches for each value of the skipped columns, so it pays when they have few.
    pub fn skip_scan<K: ToValues>(
        &self,
        skipped: usize,
        bounds: impl RangeBounds<K>,
    ) -> Result<MultiScan> {
        MultiScan::skipping(Reader::of_present(self.state.pin()?), skipped, bounds)
    }
}
