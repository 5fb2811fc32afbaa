//! Turns the seam's entries and pivots into tuples, and back.

use std::ops::Range;

use highkey_core::{Error, Result};
use highkey_key::{KeyBuf, KeyError};

use super::Postgres;
use super::datum::Datums;
use super::form::TupleBuf;
use super::node::Node;
use super::tuple::{Tuple, address_of, tid_of};
use crate::{Entries, Entry, NewItem, Pivot, Position};

impl Postgres {
    /// The datums of some leading key columns.
    #[inline]
    pub(super) fn prefix_datums(&self, prefix: &[u8]) -> Result<Datums> {
        self.attributes.decode_prefix(prefix).map_err(invalid)
    }

    /// The datums of all key columns.
    #[inline]
    pub(super) fn key_datums(&self, key: &[u8]) -> Result<Datums> {
        let (datums, columns) = (self.prefix_datums(key)?, self.attributes.key().len());
        if datums.len() != columns {
            let problem = format!("the key has {} of the index's {columns} columns", datums.len());
            return Err(Error::InvalidInput(problem));
        }
        Ok(datums)
    }

    pub(super) fn leaf_tuple(&self, entry: Entry<'_>) -> Result<TupleBuf> {
        let mut datums = self.key_datums(entry.key)?;
        self.attributes.decode_included(entry.included, &mut datums).map_err(invalid)?;
        Ok(TupleBuf::of(self.attributes.all(), datums.iter()).addressed(address_of(entry.tid)))
    }

    pub(super) fn tuple_of(&self, item: NewItem<'_>) -> TupleBuf {
        match item {
            NewItem::Entry(entry) => self.leaf_tuple(entry).expect("the entry was accepted"),
            NewItem::Downlink(pivot, child) => {
                let datums = self.prefix_datums(&pivot.key).expect("the pivot came from a page");
                let values = TupleBuf::of(self.attributes.key(), datums.iter());
                let tuple = self.version.pivot(&self.attributes, values, datums.len(), pivot.tid);
                tuple.leading_to(child)
            }
        }
    }

    /// The pivot between two neighbours on a leaf, cut as short as the version allows.
    pub(super) fn separator(&self, last_left: Tuple<'_>, first_right: Tuple<'_>) -> TupleBuf {
        let key = self.attributes.key();
        let shared = last_left.shared_columns(first_right, key);
        let (columns, tid) = self.version.separator(key.len(), shared, last_left);
        let values = TupleBuf::of(key, first_right.datums(&key[..columns]));
        // A high key's block means nothing; this is the one that a server leaves there.
        self.version.pivot(&self.attributes, values, columns, tid).leading_to(first_right.child())
    }

    /// A tuple as the first item of a page. On an inner page that has no key.
    pub(super) fn first_item(&self, tuple: Tuple<'_>, is_leaf: bool) -> TupleBuf {
        if is_leaf { TupleBuf::copy(tuple) } else { TupleBuf::minus_infinity(tuple.child()) }
    }

    pub(super) fn key_of(&self, tuple: Tuple<'_>) -> Vec<u8> {
        if self.opaque {
            return super::opaque::key_of(tuple);
        }
        let mut key = KeyBuf::new();
        self.attributes.encode(tuple.datums(self.attributes.key()), &mut key);
        key.to_vec()
    }

    pub(super) fn pivot_of(&self, tuple: Tuple<'_>) -> Pivot {
        Pivot { key: self.key_of(tuple), tid: tuple.pivot_tid() }
    }

    pub(super) fn read_rows(&self, node: Node<'_>, range: Range<Position>, out: &mut Entries) {
        let (first, last) = (usize::from(range.start.slot), usize::from(range.end.slot));
        let mut bytes = KeyBuf::new();
        for slot in first..node.count.min(last + 1) {
            let tuple = node.item(slot);
            let rows = tuple.rows().iter().map(tid_of);
            let mut tids = rows
                .take(if slot == last { range.end.row.into() } else { usize::MAX })
                .skip(if slot == first { range.start.row.into() } else { 0 });
            let Some(tid) = tids.next() else { continue };
            bytes.clear();
            if self.opaque {
                out.push(Entry::new(&self.key_of(tuple), tid));
            } else {
                let key_len =
                    self.attributes.encode(tuple.datums(self.attributes.all()), &mut bytes);
                let (key, included) = bytes.split_at(key_len);
                out.push(Entry { key, tid, included });
            }
            out.repeat_key(tids);
        }
    }
}

#[cold]
fn invalid(error: KeyError) -> Error {
    Error::InvalidInput(error.to_string())
}
