//! Scans of a table.

use std::borrow::{Borrow, Cow};
use std::fmt;

use highkey_core::Result;
use highkey_key::{Codec, Key};
use highkey_nbtree::{Direction, KeyRange};
use highkey_page::Entry;

use super::scope::Access;
use super::values::Values;
use crate::Scan;
use crate::open_table::TableState;
use crate::table_format::LARGE;

/// Rows of a [`Table`](super::Table) in the order of their keys, from either end, all as of one moment.
///
/// It is owned, holds no lock, and may be sent to another thread or used while the table changes. In a
/// transaction it shows the writes up to when it was made. It ends after its first error.
pub struct Rows<K, V: Codec> {
    scan: Scan,
    values: Values,
    has_failed: bool,
    /// What the last row that was lent is kept in.
    key: Option<K>,
    value: Option<V::Item>,
    large: Vec<u8>,
}

impl<K: Key, V: Codec> Rows<K, V> {
    #[inline]
    pub(super) fn new(table: Access<'_>, range: KeyRange) -> Result<Rows<K, V>> {
        table.in_view(|view| {
            let (scan, values) = (table.scan_in(view, range)?, table.values(view));
            Ok(Rows { scan, values, has_failed: false, key: None, value: None, large: Vec::new() })
        })
    }

    /// Only the keys. No value is decoded, and no large one read.
    pub fn keys(self) -> impl DoubleEndedIterator<Item = Result<K>> {
        Keys(self)
    }

    /// As [`next`](Iterator::next), but lends the row. Keys are decoded into the same memory each time,
    /// and bytes and text are not copied again, so a scan allocates nothing for each row.
    #[inline(always)]
    pub fn next_ref(&mut self) -> Result<Option<(&K, &V::Borrowed)>> {
        self.lend(Direction::Forwards)
    }

    /// The same, from the other end.
    #[inline]
    pub fn next_back_ref(&mut self) -> Result<Option<(&K, &V::Borrowed)>> {
        self.lend(Direction::Backwards)
    }

    /// Lends the next row from buffers that are used again. After an error there are no more rows.
    #[inline(always)]
    fn lend(&mut self, direction: Direction) -> Result<Option<(&K, &V::Borrowed)>> {
        let Rows { scan, values, has_failed, key, value, large } = self;
        if std::mem::replace(has_failed, true) {
            return Ok(None);
        }
        let Some(row) = scan.next_entry(direction)? else {
            *has_failed = false;
            return Ok(None);
        };
        let key = match key {
            Some(key) => {
                let decoded = key.decode_key_into(&mut { row.key });
                decoded
                    .ok_or_else(|| values.table.bad_key(row.key, &K::key_name()))
                    .map(|()| key)?
            }
            None => key.insert(decode_key(&values.table, row.key)?),
        };
        let bytes = match row.tid {
            LARGE => values.load_large(row, large).map(|()| &large[..])?,
            _ => row.included,
        };
        let value = match V::lend(bytes) {
            Some(value) => value,
            None => V::Item::borrow(value.insert(decode_value::<V>(
                &values.table,
                row.key,
                bytes.into(),
            )?)),
        };
        *has_failed = false;
        Ok(Some((key, value)))
    }

    #[inline(always)]
    fn step<T>(
        &mut self,
        direction: Direction,
        read: impl FnOnce(&Values, Entry<'_>) -> Result<T>,
    ) -> Option<Result<T>> {
        if self.has_failed {
            return None;
        }
        let item =
            self.scan.next_entry(direction).transpose()?.and_then(|row| read(&self.values, row));
        self.has_failed = item.is_err();
        Some(item)
    }
}

impl<K: Key, V: Codec> Iterator for Rows<K, V> {
    type Item = Result<(K, V::Item)>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.step(Direction::Forwards, decode_row::<K, V>)
    }

    fn last(mut self) -> Option<Self::Item> {
        self.next_back()
    }
}

impl<K: Key, V: Codec> DoubleEndedIterator for Rows<K, V> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.step(Direction::Backwards, decode_row::<K, V>)
    }
}

struct Keys<K, V: Codec>(Rows<K, V>);

impl<K: Key, V: Codec> Iterator for Keys<K, V> {
    type Item = Result<K>;

    #[inline]
    fn next(&mut self) -> Option<Result<K>> {
        self.0.step(Direction::Forwards, |values, row| decode_key(&values.table, row.key))
    }

    fn last(mut self) -> Option<Self::Item> {
        self.next_back()
    }
}

impl<K: Key, V: Codec> DoubleEndedIterator for Keys<K, V> {
    #[inline]
    fn next_back(&mut self) -> Option<Result<K>> {
        self.0.step(Direction::Backwards, |values, row| decode_key(&values.table, row.key))
    }
}

#[inline(always)]
pub(super) fn decode_row<K: Key, V: Codec>(
    values: &Values,
    row: Entry<'_>,
) -> Result<(K, V::Item)> {
    let table = &values.table;
    Ok((decode_key(table, row.key)?, decode_value::<V>(table, row.key, values.load(row)?)?))
}

#[inline(always)]
pub(super) fn decode_key<K: Key>(table: &TableState, key: &[u8]) -> Result<K> {
    K::decode_key(&mut { key }).ok_or_else(|| table.bad_key(key, &K::key_name()))
}

#[inline(always)]
pub(super) fn decode_value<V: Codec>(
    table: &TableState,
    key: &[u8],
    bytes: Cow<'_, [u8]>,
) -> Result<V::Item> {
    V::decode(bytes).map_err(|cause| table.bad_value(key, "decoded", cause))
}

/// Lends a value, decoded only if it must be.
#[inline(always)]
pub(super) fn with_decoded<V: Codec, T>(
    table: &TableState,
    key: &[u8],
    bytes: Cow<'_, [u8]>,
    read: impl FnOnce(&V::Borrowed) -> T,
) -> Result<T> {
    match V::lend(&bytes) {
        Some(value) => Ok(read(value)),
        None => decode_value::<V>(table, key, bytes).map(|value| read(value.borrow())),
    }
}

impl<K, V: Codec> fmt::Debug for Rows<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("table", &self.values.table.name()).finish_non_exhaustive()
    }
}
