//! The Rust values that every engine is given as keys, and must give back.

use std::borrow::Cow;
use std::fmt::Debug;

use anyhow::{Context, Result, bail};
use bumpalo::Bump;
use highkey::Row;
use highkey_key::{ToValues, Value};

/// `i64`, `i32`, a tuple of four `i32`, or `str`.
///
/// Its bytes are what a user of a byte-ordered store would write: big-endian integers with the sign
/// bit flipped, or a string's own bytes. Reading lends the value, so that text need not be copied.
pub trait Key: Ord + Debug + ToValues + 'static {
    /// Whether an index holds each key once. Only the `i32` keys repeat.
    const UNIQUE: bool;
    /// How many columns it has.
    const COLUMNS: usize = 1;
    /// How many bytes it takes, unless it is text.
    const WIDTH: Option<usize>;

    /// Appends its bytes.
    fn encode(&self, out: &mut Vec<u8>);

    /// Lends the key that has these bytes.
    fn decode<T>(bytes: &[u8], then: impl FnOnce(&Self) -> T) -> Result<T>;

    /// Lends the key of one of highkey's rows.
    fn of_row<T>(row: Row<'_>, then: impl FnOnce(&Self) -> T) -> Result<T>;

    /// A copy that lies next to the one made before it, so that fetching it costs next to nothing.
    fn copy_to<'a>(&self, arena: &'a Bump) -> &'a Self;

    /// A word that depends on all of an integer key. Of text it takes the length and the last eight
    /// bytes, unless `whole` asks for every byte.
    fn fingerprint(&self, whole: bool) -> u64;
}

/// A workload's row as a key.
pub(super) fn from_values<'a, K: Key + ?Sized>(row: &[Value], arena: &'a Bump) -> Result<&'a K> {
    let mut bytes = Vec::new();
    for value in row {
        match value {
            Value::Int4(number) => number.encode(&mut bytes),
            Value::Int8(number) => number.encode(&mut bytes),
            Value::Text(text) => text.encode(&mut bytes),
            other => bail!("engines are not compared on a value such as {other}"),
        }
    }
    K::decode(&bytes, |key| key.copy_to(arena))
}

macro_rules! integer_keys {
    ($($type:ty, unique: $unique:literal;)*) => {$(
        impl Key for $type {
            const UNIQUE: bool = $unique;
            const WIDTH: Option<usize> = Some(size_of::<Self>());

            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&(self ^ Self::MIN).to_be_bytes());
            }

            #[inline]
            fn decode<T>(bytes: &[u8], then: impl FnOnce(&Self) -> T) -> Result<T> {
                Ok(then(&(Self::from_be_bytes(bytes.try_into()?) ^ Self::MIN)))
            }

            #[inline]
            fn of_row<T>(row: Row<'_>, then: impl FnOnce(&Self) -> T) -> Result<T> {
                Ok(then(&row.key()?))
            }

            fn copy_to<'a>(&self, arena: &'a Bump) -> &'a Self {
                arena.alloc(*self)
            }

            #[inline]
            fn fingerprint(&self, _: bool) -> u64 {
                *self as u64
            }
        }
    )*};
}

integer_keys! {
    i32, unique: false;
    i64, unique: true;
}

impl Key for (i32, i32, i32, i32) {
    const UNIQUE: bool = true;
    const COLUMNS: usize = 4;
    const WIDTH: Option<usize> = Some(16);

    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        let columns = <[i32; 4]>::from(*self).map(|column| (column ^ i32::MIN).to_be_bytes());
        out.extend_from_slice(columns.as_flattened());
    }

    #[inline]
    fn decode<T>(bytes: &[u8], then: impl FnOnce(&Self) -> T) -> Result<T> {
        let columns: [[u8; 4]; 4] = bytes.as_chunks().0.try_into().context("a key is cut short")?;
        Ok(then(&columns.map(|column| i32::from_be_bytes(column) ^ i32::MIN).into()))
    }

    #[inline]
    fn of_row<T>(row: Row<'_>, then: impl FnOnce(&Self) -> T) -> Result<T> {
        Ok(then(&row.key()?))
    }

    fn copy_to<'a>(&self, arena: &'a Bump) -> &'a Self {
        arena.alloc(*self)
    }

    #[inline]
    fn fingerprint(&self, _: bool) -> u64 {
        <[i32; 4]>::from(*self).iter().fold(0, |word, &column| word.rotate_left(16) ^ column as u64)
    }
}

impl Key for str {
    const UNIQUE: bool = true;
    const WIDTH: Option<usize> = None;

    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.as_bytes());
    }

    #[inline]
    fn decode<T>(bytes: &[u8], then: impl FnOnce(&Self) -> T) -> Result<T> {
        Ok(then(str::from_utf8(bytes)?))
    }

    #[inline]
    fn of_row<T>(row: Row<'_>, then: impl FnOnce(&Self) -> T) -> Result<T> {
        Ok(then(&row.key::<Cow<'_, str>>()?))
    }

    fn copy_to<'a>(&self, arena: &'a Bump) -> &'a Self {
        arena.alloc_str(self)
    }

    #[inline]
    fn fingerprint(&self, whole: bool) -> u64 {
        match self.as_bytes().last_chunk() {
            Some(end) if !whole => u64::from_le_bytes(*end) ^ self.len() as u64,
            _ => self.bytes().fold(0, |word, byte| mix(word, byte.into())),
        }
    }
}

/// Adds a word to a hash. The constant is odd, so no difference is ever shifted out.
#[inline]
pub(super) fn mix(hash: u64, word: u64) -> u64 {
    (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23)
}
