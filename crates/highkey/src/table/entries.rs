//! The entries that a row has in its table's secondary indexes.

use std::any::Any;

use highkey_core::{Error, Result};
use highkey_key::{KeyBuf, Schema};
use highkey_nbtree::KeyRange;

use crate::changes::Op;
use crate::open_index::state::IndexState;
use crate::open_table::{Attached, Indexes, KeysOf, TableState};
use crate::table_format::{MAX_ROW_BYTES, Role};
use crate::{Index, View};

/// One value of one row. Its keys come from its stored bytes, so they are the same whenever they are
/// worked out, even if the type's encoding leaves something out.
pub(super) struct IndexedValue<'a> {
    table: &'a TableState,
    row_key: &'a [u8],
    bytes: &'a [u8],
    decoded: Option<Box<dyn Any>>,
}

impl<'a> IndexedValue<'a> {
    pub(super) fn new(table: &'a TableState, row_key: &'a [u8], bytes: &'a [u8]) -> Self {
        IndexedValue { table, row_key, bytes, decoded: None }
    }

    /// The keys of its entries, in order: each of the index's keys once, followed by the row's.
    pub(super) fn entries(&mut self, keys_of: &KeysOf) -> Result<Vec<KeyBuf>> {
        let mut keys = Vec::new();
        keys_of(self.bytes, &mut self.decoded, &mut keys)
            .map_err(|cause| self.table.bad_value(self.row_key, "decoded", cause))?;
        keys.sort_unstable();
        keys.dedup();
        for key in &mut keys {
            key.extend_from_slice(self.row_key);
            if key.len() > MAX_ROW_BYTES {
                return Err(Error::KeyTooLarge { size: key.len(), limit: MAX_ROW_BYTES });
            }
        }
        Ok(keys)
    }
}

/// Adds to a transaction what it takes for every index to follow a row from one value to another.
pub(super) fn follow_row(
    view: &View,
    table: &TableState,
    indexes: &Indexes,
    row_key: &[u8],
    values: [Option<&[u8]>; 2],
) -> Result<()> {
    let mut values = values.map(|bytes| bytes.map(|it| IndexedValue::new(table, row_key, it)));
    // One that is being dropped stays listed for a moment.
    for Attached { index, keys_of } in indexes.attached.iter().filter(|it| it.index.pin().is_ok()) {
        let [old, new] = values
            .each_mut()
            .map(|value| value.as_mut().map_or(Ok(Vec::new()), |it| it.entries(&**keys_of)));
        let (old, new) = (old?, new?);
        for key in old.iter().filter(|key| new.binary_search(key).is_err()) {
            view.pending().writes.lock().add_secondary(index, Op::Delete, key)?;
        }
        for key in new.iter().filter(|key| old.binary_search(key).is_err()) {
            let own_key = &key[..key.len() - row_key.len()];
            if must_be_unique(index.role, &index.schema, own_key) {
                let (index, range) =
                    (Index::new(view.database(), index.clone()), KeyRange::prefix(own_key));
                if view.scan_encoded(&index, range)?.next_row()?.is_some() {
                    return Err(not_unique(index.name(), index.schema(), own_key));
                }
            }
            view.pending().writes.lock().add_secondary(index, Op::Insert, key)?;
        }
    }
    Ok(())
}

/// As in SQL, any number of rows may have a key with a `None` in it.
pub(super) fn must_be_unique(role: Option<Role>, schema: &Schema, own_key: &[u8]) -> bool {
    role == Some(Role::UniqueSecondary)
        && !schema.decode_key(own_key).any(|value| value.is_ok_and(|it| it.is_null()))
}

pub(super) fn not_unique(index: &str, schema: &Schema, own_key: &[u8]) -> Error {
    Error::NotUnique { index: index.to_owned(), key: schema.display_key(own_key).to_string() }
}

/// Divides an entry's key into the index's own and the row's.
pub(super) fn split_key<'k>(
    table: &TableState,
    index: &IndexState,
    key: &'k [u8],
) -> Option<(&'k [u8], &'k [u8])> {
    let columns = index.schema.key_columns();
    let own = &columns[..columns.len().checked_sub(table.rows.schema.key_columns().len())?];
    let len = own.iter().try_fold(0, |len, column| Some(len + column.encoded_len(&key[len..])?))?;
    Some(key.split_at(len))
}

#[cold]
pub(super) fn out_of_step(index: &IndexState, key: &[u8], problem: &str) -> Error {
    let key = index.schema.display_key(key);
    let problem = format!("{problem} {key}; if its function has changed, drop it and add it again");
    Error::Inconsistent { name: index.name.clone(), problem }
}
