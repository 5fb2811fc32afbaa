//! How a table's values become bytes.

use std::borrow::{Borrow, Cow};

use super::{CustomKey, Key};
use crate::{Column, KeyBuf};

/// Why a value cannot be encoded or decoded. The table adds its name and the key.
pub type CodecError = Box<dyn std::error::Error + Send + Sync>;

/// A type of value in a table: `Vec<u8>`, `String`, `()`, any [`Key`], or a format of your own.
///
/// ```
/// use std::borrow::Cow;
/// use highkey_key::{Codec, CodecError};
///
/// struct Celsius(f32);
///
/// impl Codec for Celsius {
///     type Item = Celsius;
///     type Borrowed = Celsius;
///
///     fn value_name() -> String {
///         "Celsius".into()
///     }
///
///     fn encode<'a>(value: &'a Celsius, buffer: &'a mut Vec<u8>) -> Result<&'a [u8], CodecError> {
///         buffer.extend(value.0.to_le_bytes());
///         Ok(buffer)
///     }
///
///     fn decode(bytes: Cow<'_, [u8]>) -> Result<Celsius, CodecError> {
///         Ok(Celsius(f32::from_le_bytes(bytes[..].try_into()?)))
///     }
/// }
/// ```
pub trait Codec: 'static {
    /// What reading gives.
    type Item: Borrow<Self::Borrowed> + 'static;

    /// What writing takes, and what a read that allocates nothing lends: `str` for a `String`.
    type Borrowed: ?Sized;

    /// The name that is stored with a table, to refuse any other type.
    fn value_name() -> String;

    /// Whether it can read a table that was made with the name `stored`: by default, only its own.
    fn can_read(stored: &str) -> bool {
        stored == Self::value_name()
    }

    /// The value's bytes, which it either holds already or writes to the empty `buffer`.
    fn encode<'a>(
        value: &'a Self::Borrowed,
        buffer: &'a mut Vec<u8>,
    ) -> Result<&'a [u8], CodecError>;

    /// The value of these bytes.
    fn decode(bytes: Cow<'_, [u8]>) -> Result<Self::Item, CodecError>;

    /// The value, if it can be had from the bytes without [decoding](Self::decode) them.
    #[inline]
    fn lend(_bytes: &[u8]) -> Option<&Self::Borrowed> {
        None
    }

    /// The columns in which tools show it: by default, one of bytes.
    fn value_columns() -> Vec<Column> {
        vec![Column::raw("value", false)]
    }
}

impl Codec for Vec<u8> {
    type Item = Vec<u8>;
    type Borrowed = [u8];

    fn value_name() -> String {
        Self::key_name()
    }

    #[inline]
    fn encode<'a>(value: &'a [u8], _: &'a mut Vec<u8>) -> Result<&'a [u8], CodecError> {
        Ok(value)
    }

    #[inline]
    fn decode(bytes: Cow<'_, [u8]>) -> Result<Vec<u8>, CodecError> {
        Ok(bytes.into_owned())
    }

    #[inline]
    fn lend(bytes: &[u8]) -> Option<&[u8]> {
        Some(bytes)
    }
}

impl Codec for String {
    type Item = String;
    type Borrowed = str;

    fn value_name() -> String {
        Self::key_name()
    }

    #[inline]
    fn encode<'a>(value: &'a str, _: &'a mut Vec<u8>) -> Result<&'a [u8], CodecError> {
        Ok(value.as_bytes())
    }

    #[inline]
    fn decode(bytes: Cow<'_, [u8]>) -> Result<String, CodecError> {
        Ok(String::from_utf8(bytes.into_owned())?)
    }

    #[inline]
    fn lend(bytes: &[u8]) -> Option<&str> {
        str::from_utf8(bytes).ok()
    }

    fn value_columns() -> Vec<Column> {
        vec![Column::raw("value", true)]
    }
}

impl<const N: usize> Codec for [u8; N] {
    type Item = [u8; N];
    type Borrowed = [u8; N];

    fn value_name() -> String {
        Self::key_name()
    }

    #[inline]
    fn encode<'a>(value: &'a [u8; N], _: &'a mut Vec<u8>) -> Result<&'a [u8], CodecError> {
        Ok(value)
    }

    #[inline]
    fn decode(bytes: Cow<'_, [u8]>) -> Result<[u8; N], CodecError> {
        Ok(bytes[..].try_into()?)
    }

    #[inline]
    fn lend(bytes: &[u8]) -> Option<&[u8; N]> {
        bytes.try_into().ok()
    }
}

/// A table of this is a set.
impl Codec for () {
    type Item = ();
    type Borrowed = ();

    fn value_name() -> String {
        "()".to_owned()
    }

    fn encode<'a>((): &'a (), _: &'a mut Vec<u8>) -> Result<&'a [u8], CodecError> {
        Ok(&[])
    }

    fn decode(_: Cow<'_, [u8]>) -> Result<(), CodecError> {
        Ok(())
    }

    fn value_columns() -> Vec<Column> {
        Vec::new()
    }
}

macro_rules! as_keys {
    ($([$($generics:tt)*] $($type:ty),+;)*) => {$(as_keys!(@each [$($generics)*] $($type),+);)*};
    (@each [] $first:ty, $($rest:ty),+) => {
        as_keys!(@each [] $first);
        as_keys!(@each [] $($rest),+);
    };
    (@each [$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> Codec for $type {
            type Item = Self;
            type Borrowed = Self;

            fn value_name() -> String {
                Self::key_name()
            }

            #[inline]
            fn encode<'a>(value: &'a Self, buffer: &'a mut Vec<u8>) -> Result<&'a [u8], CodecError> {
                Ok(encode_as_key(value, buffer))
            }

            #[inline]
            fn decode(bytes: Cow<'_, [u8]>) -> Result<Self, CodecError> {
                decode_as_key(&bytes)
            }

            fn value_columns() -> Vec<Column> {
                Self::columns("value")
            }
        }
    };
}

as_keys! {
    [] bool, f32, f64, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize;
    [T: CustomKey] T;
    [T: Key] Option<T>;
    [A: Key, B: Key] (A, B);
    [A: Key, B: Key, C: Key] (A, B, C);
    [A: Key, B: Key, C: Key, D: Key] (A, B, C, D);
    [A: Key, B: Key, C: Key, D: Key, E: Key] (A, B, C, D, E);
    [A: Key, B: Key, C: Key, D: Key, E: Key, F: Key] (A, B, C, D, E, F);
}

#[inline]
fn encode_as_key<'a>(value: &impl Key, buffer: &'a mut Vec<u8>) -> &'a [u8] {
    let mut encoded = KeyBuf::new();
    value.encode_exactly(&mut encoded);
    buffer.extend_from_slice(&encoded);
    buffer
}

#[inline]
fn decode_as_key<T: Key>(mut bytes: &[u8]) -> Result<T, CodecError> {
    let value = T::decode_key(&mut bytes).filter(|_| bytes.is_empty());
    value.ok_or_else(|| format!("its bytes are no {}", T::key_name()).into())
}
