//! A value of any column type.
//!
//! Invariant: two values of one column are equal, ordered and hashed as their ascending codes are.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use crate::Numeric;
use crate::float::{Floats, float4_body, float8_body};

/// One column's value.
///
/// Values compare as they do in an ascending key: NULL is highest and equals itself, the zeros are
/// equal, every NaN is one value above infinity, and integers compare across widths. `Display`
/// prints as PostgreSQL does in UTC, with `NULL` for NULL.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value<'a> {
    /// No value. Any column can hold it.
    Null,
    /// A `bool`.
    Bool(bool),
    /// An `int2`.
    Int2(i16),
    /// An `int4`.
    Int4(i32),
    /// An `int8`.
    Int8(i64),
    /// A `float4`.
    Float4(f32),
    /// A `float8`.
    Float8(f64),
    /// Days since 2000-01-01. The extremes are `-infinity` and `infinity`.
    Date(i32),
    /// Microseconds since 2000-01-01 00:00. The extremes are `-infinity` and `infinity`.
    Timestamp(i64),
    /// Microseconds since 2000-01-01 00:00 UTC, with the same extremes.
    TimestampTz(i64),
    /// A `uuid`.
    Uuid([u8; 16]),
    /// A `text`.
    Text(Cow<'a, str>),
    /// A `bytea`.
    Bytea(Cow<'a, [u8]>),
    /// A `numeric`.
    Numeric(Numeric),
}

impl Value<'_> {
    /// Whether this is NULL.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The same value, borrowing nothing.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::Int2(value) => Value::Int2(value),
            Self::Int4(value) => Value::Int4(value),
            Self::Int8(value) => Value::Int8(value),
            Self::Float4(value) => Value::Float4(value),
            Self::Float8(value) => Value::Float8(value),
            Self::Date(days) => Value::Date(days),
            Self::Timestamp(micros) => Value::Timestamp(micros),
            Self::TimestampTz(micros) => Value::TimestampTz(micros),
            Self::Uuid(bytes) => Value::Uuid(bytes),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Bytea(bytes) => Value::Bytea(bytes.into_owned().into()),
            Self::Numeric(number) => Value::Numeric(number),
        }
    }

    /// The one definition behind equality, order and hash: kind, then number or bytes.
    fn sort_key(&self) -> (u8, i128, &[u8]) {
        match self {
            Self::Bool(value) => (0, (*value).into(), &[]),
            Self::Int2(value) => (1, (*value).into(), &[]),
            Self::Int4(value) => (1, (*value).into(), &[]),
            Self::Int8(value) => (1, (*value).into(), &[]),
            Self::Float4(value) => (2, float4_body(*value, Floats::Canonical).into(), &[]),
            Self::Float8(value) => (3, float8_body(*value, Floats::Canonical).into(), &[]),
            Self::Date(days) => (4, (*days).into(), &[]),
            Self::Timestamp(micros) => (5, (*micros).into(), &[]),
            Self::TimestampTz(micros) => (6, (*micros).into(), &[]),
            Self::Uuid(bytes) => (7, 0, bytes),
            Self::Text(text) => (8, 0, text.as_bytes()),
            Self::Bytea(bytes) => (9, 0, bytes),
            Self::Numeric(number) => (10, 0, number.body()),
            Self::Null => (11, 0, &[]),
        }
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.sort_key() == other.sort_key()
    }
}

impl Eq for Value<'_> {}

impl PartialOrd for Value<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Value<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.sort_key().cmp(&other.sort_key())
    }
}

impl Hash for Value<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.sort_key().hash(state);
    }
}

/// A borrowed value with nothing to drop. It cannot be named outside the crate, which seals
/// [`ToValue`].
#[derive(Clone, Copy)]
pub enum Datum<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// An integer that no column can hold.
    HugeInt {
        is_negative: bool,
    },
    Float4(f32),
    Float8(f64),
    Date(i32),
    Timestamp(i64),
    TimestampTz(i64),
    Uuid(&'a [u8; 16]),
    Text(&'a str),
    Bytes(&'a [u8]),
    Numeric(&'a Numeric),
}

/// A Rust value that can fill one column.
///
/// | Rust | Column |
/// |---|---|
/// | any integer | `int2`, `int4` or `int8`, if the value fits; `numeric`, if it fits `int8` |
/// | [`Numeric`] | `numeric` |
/// | `bool`, `f32`, `f64` | `bool`, `float4`, `float8` |
/// | `str`, `String` | `text` |
/// | `[u8]`, `[u8; N]`, `Vec<u8>` | `bytea`; `uuid` if there are 16 |
/// | `Option<T>` | as `T`, with `None` for NULL |
/// | [`Value`] | its own type; this is how to give dates and timestamps |
pub trait ToValue {
    #[doc(hidden)]
    fn datum(&self) -> Datum<'_>;
}
