//! A schema: the columns of an index, and whole keys encoded and decoded against them.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use crate::direct::Kinds;
use crate::display::DisplayKey;
use crate::float::Floats;
use crate::{Column, FromValues, KeyBuf, KeyError, ToValues, Value, spec};

/// The most columns that a schema can have, key and included together.
pub const MAX_COLUMNS: usize = 32;

/// The key columns of an index, and the columns stored with them. Cheap to clone.
///
/// As text it is `a:int4,b:text:desc`, with any included columns after a semicolon:
/// `a:int4;note:text`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Schema {
    columns: Arc<[Column]>,
    key_len: usize,
    is_of_table: bool,
    key_kinds: Kinds,
    included_kinds: Kinds,
}

impl Schema {
    /// A schema of 1 to [`MAX_COLUMNS`] key columns.
    pub fn new(key_columns: impl IntoIterator<Item = Column>) -> Result<Self, KeyError> {
        let columns: Arc<[Column]> = key_columns.into_iter().collect();
        Self::checked(columns.len(), columns, false)
    }

    /// The same key with these included columns, which are stored but never compared.
    pub fn with_included(
        self,
        columns: impl IntoIterator<Item = Column>,
    ) -> Result<Self, KeyError> {
        let columns = self.key_columns().iter().cloned().chain(columns).collect();
        Self::checked(self.key_len, columns, self.is_of_table)
    }

    /// The schema of one of a table's trees, whose values are encoded as keys are.
    pub fn for_table(key: Vec<Column>, included: Vec<Column>) -> Result<Self, KeyError> {
        Self::checked(key.len(), [key, included].concat().into(), true)
    }

    /// Whether it was made [for a table](Self::for_table).
    #[inline]
    pub fn is_of_table(&self) -> bool {
        self.is_of_table
    }

    fn checked(
        key_len: usize,
        columns: Arc<[Column]>,
        is_of_table: bool,
    ) -> Result<Self, KeyError> {
        let (count, (key, included)) = (columns.len(), columns.split_at(key_len));
        let (key_kinds, included_kinds) = (Kinds::of(key), Kinds::of(included));
        let problem = if key_len == 0 {
            "a key needs at least one column".to_owned()
        } else if count > MAX_COLUMNS {
            format!("{count} columns are too many: an index has at most {MAX_COLUMNS}")
        } else if let Some(column) =
            included.iter().find(|c| !c.order_suffix().is_empty() && !is_of_table)
        {
            format!(
                "included column {:?} has no order, so it cannot be {}",
                column.name(),
                column.order_suffix()
            )
        } else {
            return Ok(Self { columns, key_len, is_of_table, key_kinds, included_kinds });
        };
        Err(KeyError::Schema(problem))
    }

    /// The columns that entries are ordered by.
    #[inline]
    pub fn key_columns(&self) -> &[Column] {
        &self.columns[..self.key_len]
    }

    /// The columns that are only stored.
    #[inline]
    pub fn included_columns(&self) -> &[Column] {
        &self.columns[self.key_len..]
    }

    /// Replaces the contents of `out` with a key, given a value for every key column.
    #[inline]
    pub fn encode_key(&self, values: impl ToValues, out: &mut KeyBuf) -> Result<(), KeyError> {
        encode(self.key_columns(), values, Floats::Canonical, out)
    }

    /// Replaces the contents of `out` with the bytes that begin every key with these leading
    /// values. There may be none: `()`.
    #[inline]
    pub fn encode_prefix(&self, values: impl ToValues, out: &mut KeyBuf) -> Result<(), KeyError> {
        let columns = &self.columns[..values.value_count().min(self.key_len)];
        encode(columns, values, Floats::Canonical, out)
    }

    /// Replaces the contents of `out` with a value for every included column.
    #[inline]
    pub fn encode_included(&self, values: impl ToValues, out: &mut KeyBuf) -> Result<(), KeyError> {
        encode(self.included_columns(), values, Floats::Exact, out)
    }

    /// The values of a key, or of the leading columns that a prefix holds.
    #[inline]
    pub fn decode_key<'a>(&self, bytes: &'a [u8]) -> Decoder<'_, 'a> {
        Decoder { schema: self, columns: self.key_columns(), bytes, floats: Floats::Canonical }
    }

    /// The values of the included columns. Unlike a key's, none may be missing.
    #[inline]
    pub fn decode_included<'a>(&self, bytes: &'a [u8]) -> Decoder<'_, 'a> {
        Decoder { schema: self, columns: self.included_columns(), bytes, floats: Floats::Exact }
    }

    /// A whole key as a tuple, a single Rust value or a `Vec<Value>`.
    #[inline(always)]
    pub fn decode_key_as<'a, T: FromValues<'a>>(&self, bytes: &'a [u8]) -> Result<T, KeyError> {
        match T::read_directly(self.key_kinds, bytes) {
            Some(value) => Ok(value),
            None => decode_generally(self.decode_key(bytes)),
        }
    }

    /// The included columns as a tuple, a single Rust value or a `Vec<Value>`.
    #[inline(always)]
    pub fn decode_included_as<'a, T: FromValues<'a>>(
        &self,
        bytes: &'a [u8],
    ) -> Result<T, KeyError> {
        match T::read_directly(self.included_kinds, bytes) {
            Some(value) => Ok(value),
            None => decode_generally(self.decode_included(bytes)),
        }
    }

    /// How many complete key columns `bytes` begin with. Any bytes will do.
    #[inline]
    pub fn whole_columns(&self, mut bytes: &[u8]) -> usize {
        for (index, column) in self.key_columns().iter().enumerate() {
            match column.encoded_len(bytes) {
                Some(len) => bytes = &bytes[len..],
                None => return index,
            }
        }
        self.key_len
    }

    /// Whether any key column that `bytes` begin with is NULL. Any bytes will do.
    #[inline]
    pub fn has_null(&self, mut bytes: &[u8]) -> bool {
        let Some((last, others)) = self.key_columns().split_last() else { return false };
        for column in others {
            if column.starts_with_null(bytes) {
                return true;
            }
            let Some(len) = column.encoded_len(bytes) else { return false };
            bytes = &bytes[len..];
        }
        last.starts_with_null(bytes)
    }

    /// A key for a message, such as `(1, "new york", NULL)`. Long values are abbreviated, text that
    /// is cut short ends in `...`, and bytes that are no value are shown in hexadecimal.
    pub fn display_key<'a>(&'a self, bytes: &'a [u8]) -> impl fmt::Display + 'a {
        DisplayKey { columns: self.key_columns(), bytes }
    }
}

#[cold]
#[inline(never)]
fn decode_generally<'a, T: FromValues<'a>>(values: Decoder<'_, 'a>) -> Result<T, KeyError> {
    T::from_values(values)
}

#[inline]
fn encode(
    columns: &[Column],
    values: impl ToValues,
    floats: Floats,
    out: &mut KeyBuf,
) -> Result<(), KeyError> {
    out.clear();
    if values.value_count() != columns.len() {
        return Err(wrong_count(columns, values.value_count()));
    }
    values.write(Encoder { columns, floats, out, beyond: None })
}

#[cold]
pub(crate) fn wrong_count(columns: &[Column], found: usize) -> KeyError {
    KeyError::Count { columns: spec::list(columns), expected: columns.len(), found }
}

use encoder::Encoder;

pub(crate) mod encoder {
    use super::*;
    use crate::ToValue;

    /// Where [`ToValues`] sends its values. It cannot be named outside the crate, which seals that
    /// trait.
    pub struct Encoder<'a> {
        pub(crate) columns: &'a [Column],
        pub(crate) floats: Floats,
        pub(crate) out: &'a mut KeyBuf,
        /// For a bound, whose integers may lie beyond their columns: on which side the first does.
        pub(crate) beyond: Option<&'a mut Ordering>,
    }

    impl Encoder<'_> {
        #[inline(always)]
        pub(crate) fn put(
            &mut self,
            index: usize,
            value: &(impl ToValue + ?Sized),
        ) -> Result<(), KeyError> {
            match &mut self.beyond {
                None => self.columns[index].write(value.datum(), self.floats, self.out),
                Some(side) => self.columns[index].write_bound(value.datum(), side, self.out),
            }
        }
    }
}

/// The values in encoded columns. It ends after its first error.
#[derive(Clone, Debug)]
pub struct Decoder<'s, 'a> {
    schema: &'s Schema,
    pub(crate) columns: &'s [Column],
    bytes: &'a [u8],
    floats: Floats,
}

impl<'a> Iterator for Decoder<'_, 'a> {
    type Item = Result<Value<'a>, KeyError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let is_key = self.floats == Floats::Canonical;
        if self.bytes.is_empty() && (is_key || self.columns.is_empty()) {
            return None;
        }
        let value = match self.columns.split_off_first() {
            Some(column) => column.read(&mut self.bytes, self.floats),
            None => {
                let columns = if is_key { self.schema.key_columns() } else { &self.schema.columns };
                Err(columns[columns.len() - 1].malformed("bytes follow the last column"))
            }
        };
        if value.is_err() {
            (self.columns, self.bytes) = (&[], &[]);
        }
        Some(value)
    }
}
