//! Column values as a tuple stores them, their order, and the way to and from the key encoding.
//!
//! Invariant: [`Attribute::compare`] orders two datums as their encoded forms are ordered.

use std::cmp::Ordering;
use std::ops::Range;

use highkey_key::{Column, ColumnType, Decoder, KeyBuf, KeyError, Schema, Value};
use smallvec::SmallVec;

use super::numeric;

/// A value's stored bytes, without a length header, or `None` for NULL.
pub(super) type Datum<'a> = Option<&'a [u8]>;

/// How one column is stored and ordered.
#[derive(Clone, Debug)]
pub(super) struct Attribute {
    /// The column, with `bytea` for `text`. The two have one code, and a server's text need not be
    /// UTF-8.
    column: Column,
    /// `None` if each value carries its length.
    pub(super) width: Option<usize>,
    pub(super) alignment: usize,
}

impl Attribute {
    fn new(column: &Column) -> Attribute {
        use ColumnType::*;
        let (width, alignment) = match column.column_type() {
            Bool => (Some(1), 1),
            Int2 => (Some(2), 2),
            Int4 | Float4 | Date => (Some(4), 4),
            Int8 | Float8 | Timestamp | TimestampTz => (Some(8), 8),
            Uuid => (Some(16), 1),
            Text | Bytea | Numeric => (None, 4),
            _ => unreachable!("every column type is listed above"),
        };
        Attribute { column: column.clone(), width, alignment }
    }

    #[inline]
    pub(super) fn compare(&self, a: Datum<'_>, b: Datum<'_>) -> Ordering {
        use ColumnType::*;
        let ascending = match (a, b) {
            (Some(a), Some(b)) => match self.column.column_type() {
                Int2 => i16::from_le_bytes(fixed(a)).cmp(&i16::from_le_bytes(fixed(b))),
                Int4 | Date => i32::from_le_bytes(fixed(a)).cmp(&i32::from_le_bytes(fixed(b))),
                Int8 | Timestamp | TimestampTz => {
                    i64::from_le_bytes(fixed(a)).cmp(&i64::from_le_bytes(fixed(b)))
                }
                Float4 | Float8 => self.value(Some(a)).cmp(&self.value(Some(b))),
                Bool | Uuid | Text | Bytea => a.cmp(b),
                Numeric => numeric::compare(a, b),
                _ => unreachable!("every column type is listed above"),
            },
            _ if self.column.has_nulls_first() => return a.is_some().cmp(&b.is_some()),
            _ => return a.is_none().cmp(&b.is_none()),
        };
        if self.column.is_descending() { ascending.reverse() } else { ascending }
    }

    /// Whether the bytes are a value of the type. Only two types have bit patterns to spare.
    pub(super) fn holds(&self, datum: Datum<'_>) -> bool {
        match (self.column.column_type(), datum) {
            (ColumnType::Bool, Some(bytes)) => matches!(bytes, [0 | 1]),
            (ColumnType::Numeric, Some(bytes)) => numeric::is_valid(bytes),
            _ => true,
        }
    }

    #[inline]
    fn value<'a>(&self, datum: Datum<'a>) -> Value<'a> {
        let Some(bytes) = datum else { return Value::Null };
        match self.column.column_type() {
            ColumnType::Bool => Value::Bool(bytes[0] != 0),
            ColumnType::Int2 => Value::Int2(i16::from_le_bytes(fixed(bytes))),
            ColumnType::Int4 => Value::Int4(i32::from_le_bytes(fixed(bytes))),
            ColumnType::Int8 => Value::Int8(i64::from_le_bytes(fixed(bytes))),
            ColumnType::Float4 => Value::Float4(f32::from_le_bytes(fixed(bytes))),
            ColumnType::Float8 => Value::Float8(f64::from_le_bytes(fixed(bytes))),
            ColumnType::Date => Value::Date(i32::from_le_bytes(fixed(bytes))),
            ColumnType::Timestamp => Value::Timestamp(i64::from_le_bytes(fixed(bytes))),
            ColumnType::TimestampTz => Value::TimestampTz(i64::from_le_bytes(fixed(bytes))),
            ColumnType::Uuid => Value::Uuid(fixed(bytes)),
            ColumnType::Text | ColumnType::Bytea => Value::Bytea(bytes.into()),
            ColumnType::Numeric => {
                Value::Numeric(numeric::decode(bytes).expect("the tuple was validated"))
            }
            _ => unreachable!("every column type is listed above"),
        }
    }
}

#[inline(always)]
fn fixed<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.try_into().expect("a datum has its type's width")
}

/// The attributes of an index: key columns, then included ones.
#[derive(Clone, Debug)]
pub(super) struct Attributes {
    /// The schema of the attributes' columns.
    stored: Schema,
    all: Box<[Attribute]>,
}

impl Attributes {
    pub(super) fn new(schema: &Schema) -> Attributes {
        let stored = Schema::new(schema.key_columns().iter().map(as_stored))
            .and_then(|key| key.with_included(schema.included_columns().iter().map(as_stored)))
            .expect("the columns came from a schema");
        let columns = stored.key_columns().iter().chain(stored.included_columns());
        Attributes { all: columns.map(Attribute::new).collect(), stored }
    }

    #[inline]
    pub(super) fn all(&self) -> &[Attribute] {
        &self.all
    }

    #[inline]
    pub(super) fn key(&self) -> &[Attribute] {
        &self.all[..self.stored.key_columns().len()]
    }

    pub(super) fn has_included(&self) -> bool {
        !self.stored.included_columns().is_empty()
    }

    /// The datums of a key, or of its leading columns.
    #[inline]
    pub(super) fn decode_prefix(&self, key: &[u8]) -> Result<Datums, KeyError> {
        let mut datums = Datums::default();
        datums.extend(self.stored.decode_key(key))?;
        Ok(datums)
    }

    /// Adds the datums of the included columns to those of a whole key.
    #[inline]
    pub(super) fn decode_included(&self, bytes: &[u8], to: &mut Datums) -> Result<(), KeyError> {
        to.extend(self.stored.decode_included(bytes))
    }

    /// Appends the encoded form of a tuple's datums, and returns the length of the key's part.
    pub(super) fn encode<'a>(
        &self,
        mut datums: impl Iterator<Item = Datum<'a>>,
        out: &mut KeyBuf,
    ) -> usize {
        const FITS: &str = "a value made for a column is of its type";
        let (key, included) = self.all.split_at(self.key().len());
        for (attribute, datum) in key.iter().zip(&mut datums) {
            attribute.column.encode(&attribute.value(datum), out).expect(FITS);
        }
        let key_len = out.len();
        for (attribute, datum) in included.iter().zip(datums) {
            attribute.column.encode_included(&attribute.value(datum), out).expect(FITS);
        }
        key_len
    }
}

fn as_stored(column: &Column) -> Column {
    if column.column_type() != ColumnType::Text {
        return column.clone();
    }
    let bytes = Column::new(column.name(), ColumnType::Bytea);
    let bytes = if column.is_descending() { bytes.descending() } else { bytes };
    bytes.with_nulls_first(column.has_nulls_first())
}

/// Owned datums, one for each leading column.
#[derive(Clone, Debug, Default)]
pub(super) struct Datums {
    bytes: SmallVec<[u8; 64]>,
    spans: SmallVec<[Option<Range<usize>>; 4]>,
}

impl Datums {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.spans.len()
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = Datum<'_>> + Clone {
        let bytes = &self.bytes[..];
        self.spans.iter().map(move |span| span.clone().map(|span| &bytes[span]))
    }

    fn extend(&mut self, values: Decoder<'_, '_>) -> Result<(), KeyError> {
        for value in values {
            match value? {
                Value::Null => self.spans.push(None),
                Value::Bool(value) => self.push(&[value.into()]),
                Value::Int2(value) => self.push(&value.to_le_bytes()),
                Value::Int4(value) | Value::Date(value) => self.push(&value.to_le_bytes()),
                Value::Int8(value) | Value::Timestamp(value) | Value::TimestampTz(value) => {
                    self.push(&value.to_le_bytes());
                }
                Value::Float4(value) => self.push(&value.to_le_bytes()),
                Value::Float8(value) => self.push(&value.to_le_bytes()),
                Value::Uuid(bytes) => self.push(&bytes),
                Value::Text(text) => self.push(text.as_bytes()),
                Value::Bytea(bytes) => self.push(&bytes),
                Value::Numeric(number) => self.push(&numeric::encode(&number)),
                _ => unreachable!("every column type is listed above"),
            }
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, bytes: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        self.spans.push(Some(start..self.bytes.len()));
    }
}
