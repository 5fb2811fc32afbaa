//! Reads the usual columns straight into Rust values, with no [`Value`](crate::Value) in between.
//!
//! Invariant: it gives what the general decoder gives, or nothing. Whatever it declines, be that a NULL,
//! an escape or an error, is then read by the general decoder, which alone words errors.

use crate::encoding::{NULL, take_fixed, unescaped_string};
use crate::float::{Floats, float8_of};
use crate::form::Form;
use crate::{Column, ColumnType, varint};

mod ascii;

const BITS: u32 = 5;
const MOST_COLUMNS: usize = (u64::BITS / BITS) as usize;

/// How one column is read. It cannot be named outside the crate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(u8);

impl Kind {
    const INT2: u8 = 1;
    const INT4: u8 = 2;
    const INT8: u8 = 3;
    const TEXT: u8 = 4;
    const BYTEA: u8 = 5;
    const FLOAT8: u8 = 6;
    const UUID: u8 = 7;
    const OTHER: u8 = 15;
    const DESCENDING: u8 = 16;

    fn of(column: &Column) -> Kind {
        let kind = match column.column_type() {
            _ if column.null_is_lowest || column.form != Form::Usual => Kind::OTHER,
            ColumnType::Int2 => Kind::INT2,
            ColumnType::Int4 => Kind::INT4,
            ColumnType::Int8 => Kind::INT8,
            ColumnType::Text => Kind::TEXT,
            ColumnType::Bytea => Kind::BYTEA,
            ColumnType::Float8 => Kind::FLOAT8,
            ColumnType::Uuid => Kind::UUID,
            _ => Kind::OTHER,
        };
        Kind(kind | if column.is_descending() { Kind::DESCENDING } else { 0 })
    }

    /// Takes an integer off the front of `bytes`.
    #[inline(always)]
    pub(crate) fn integer(self, bytes: &mut &[u8]) -> Option<i64> {
        let common = varint::split_common(bytes).filter(|&(value, _)| {
            self.0 == Kind::INT8 || self.0 == Kind::INT4 && i32::try_from(value).is_ok()
        });
        let (value, rest) = match common {
            Some(common) => common,
            None => self.other_integer(bytes).map(|(value, len)| (value, &bytes[len..]))?,
        };
        *bytes = rest;
        Some(value)
    }

    /// The value, and the length of its code.
    #[inline(never)]
    fn other_integer(self, bytes: &[u8]) -> Option<(i64, usize)> {
        let mask = if self.0 & Kind::DESCENDING == 0 { 0 } else { 0xFF };
        let first = Some(bytes.first()? ^ mask).filter(|&first| first != NULL)?;
        let value = varint::read(bytes.get(..varint::width(first))?, mask)?;
        let fits = match self.0 & !Kind::DESCENDING {
            Kind::INT2 => i16::try_from(value).is_ok(),
            Kind::INT4 => i32::try_from(value).is_ok(),
            other => other == Kind::INT8,
        };
        fits.then_some((value, varint::width(first)))
    }

    #[inline(always)]
    pub(crate) fn text<'a>(self, bytes: &mut &'a [u8]) -> Option<&'a str> {
        (self.0 == Kind::TEXT).then_some(())?;
        let text = ascii::leading(bytes);
        let text = match bytes.get(text.len())? {
            0 => text,
            _ => str::from_utf8(unescaped_string(bytes)?).ok()?,
        };
        *bytes = &bytes[text.len() + 1..];
        Some(text)
    }

    #[inline]
    pub(crate) fn bytes<'a>(self, bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
        (self.0 == Kind::BYTEA).then_some(())?;
        let value = unescaped_string(bytes)?;
        *bytes = &bytes[value.len() + 1..];
        Some(value)
    }

    #[inline]
    pub(crate) fn array<const N: usize>(self, bytes: &mut &[u8]) -> Option<[u8; N]> {
        match self.0 {
            Kind::UUID if N == 16 => take_fixed(bytes),
            _ => self.bytes(bytes)?.try_into().ok(),
        }
    }

    /// Zeros and NaNs that only an included column can hold are declined.
    #[inline]
    pub(crate) fn float(self, bytes: &mut &[u8]) -> Option<f64> {
        (self.0 == Kind::FLOAT8).then_some(())?;
        float8_of(u64::from_be_bytes(take_fixed(bytes)?), Floats::Canonical)
    }
}

/// The kinds of some columns, the first in the lowest bits. A schema works them out once, so that
/// checking a Rust type against it costs a comparison for each column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kinds(u64);

impl Kinds {
    pub(crate) fn of(columns: &[Column]) -> Kinds {
        if columns.len() > MOST_COLUMNS {
            return Kinds(u64::MAX);
        }
        Kinds(columns.iter().rfold(0, |kinds, it| kinds << BITS | u64::from(Kind::of(it).0)))
    }

    /// Past the last column, this is a kind that reads nothing.
    #[inline(always)]
    pub(crate) fn get(self, column: u32) -> Kind {
        Kind((self.0 >> (BITS * column)) as u8 % (1 << BITS))
    }

    #[inline(always)]
    pub(crate) fn has_at_most(self, columns: u32) -> bool {
        self.0 >> (BITS * columns) == 0
    }
}
