//! A page's keys in highkey's encoding, made when a policy first asks for one.
//!
//! Invariant: there are keys only if every column sorts as one of highkey's types does. The bytes
//! are then those that the lab would show.

use std::cell::OnceCell;

use highkey_key::{Column, ColumnType, KeyBuf, Value};
use highkey_policy::Keys;

/// The values of a page's items, as the server stores them.
pub(crate) trait Stored {
    /// The key's columns, if each has one of highkey's types.
    fn columns(&self) -> Option<Vec<Column>>;
    /// How many items there are.
    fn item_count(&self) -> usize;
    /// An item's leading values, with `None` for NULL.
    fn values(&self, item: usize) -> impl Iterator<Item = Option<&[u8]>>;
}

pub(crate) struct PageKeys<'a, S> {
    stored: &'a S,
    encoded: OnceCell<Option<Vec<KeyBuf>>>,
}

impl<'a, S: Stored> PageKeys<'a, S> {
    pub(crate) fn new(stored: &'a S) -> Self {
        Self { stored, encoded: OnceCell::new() }
    }

    fn encoded(&self) -> Option<&[KeyBuf]> {
        let encode = || {
            let columns = self.stored.columns()?;
            let items = 0..self.stored.item_count();
            items.map(|item| encode_key(&columns, self.stored.values(item))).collect()
        };
        self.encoded.get_or_init(encode).as_deref()
    }
}

impl<S: Stored> Keys for PageKeys<'_, S> {
    fn key(&self, item: usize) -> &[u8] {
        &self.encoded().expect("this index's keys have no bytes in key order; ask `has_keys`")[item]
    }

    fn has_keys(&self) -> bool {
        self.encoded().is_some()
    }
}

fn encode_key<'a>(
    columns: &[Column],
    values: impl Iterator<Item = Option<&'a [u8]>>,
) -> Option<KeyBuf> {
    let mut key = KeyBuf::new();
    for (column, bytes) in columns.iter().zip(values) {
        let value = bytes.map_or(Some(Value::Null), |bytes| value(column.column_type(), bytes))?;
        column.encode(&value, &mut key).ok()?;
    }
    Some(key)
}

/// Text comes as `bytea`, since a server's need not be UTF-8, and the two have one encoding. So do
/// the two kinds of timestamp.
fn value(column_type: ColumnType, bytes: &[u8]) -> Option<Value<'_>> {
    Some(match column_type {
        ColumnType::Bool => Value::Bool(bytes != [0]),
        ColumnType::Int2 => Value::Int2(i16::from_ne_bytes(bytes.try_into().ok()?)),
        ColumnType::Int4 => Value::Int4(i32::from_ne_bytes(bytes.try_into().ok()?)),
        ColumnType::Int8 => Value::Int8(i64::from_ne_bytes(bytes.try_into().ok()?)),
        ColumnType::Float4 => Value::Float4(f32::from_ne_bytes(bytes.try_into().ok()?)),
        ColumnType::Float8 => Value::Float8(f64::from_ne_bytes(bytes.try_into().ok()?)),
        ColumnType::Date => Value::Date(i32::from_ne_bytes(bytes.try_into().ok()?)),
        ColumnType::Timestamp => Value::Timestamp(i64::from_ne_bytes(bytes.try_into().ok()?)),
        ColumnType::Uuid => Value::Uuid(bytes.try_into().ok()?),
        ColumnType::Bytea => Value::Bytea(bytes.into()),
        _ => return None,
    })
}
