//! The codes that only tables use, for Rust types that have no PostgreSQL twin. A file format.
//!
//! | Form | Code | Shown as |
//! |---|---|---|
//! | `u64` | The usual integer code, in which a value above `i64::MAX` is `FE` and its eight bytes | `numeric` |
//! | `u128`, `i128` | Sixteen bytes, big-endian, with the sign bit of an `i128` inverted | `numeric` |
//! | `bytes24` | That many bytes | `bytea` |
//! | `raw`, `rawtext` | All the bytes that are left; only the last included column can have it | `bytea`, `text` |
//!
//! None has a code for NULL. A column that is `nulls first` puts `00` or `01` in front, as any does.

use std::borrow::Cow;
use std::fmt;

use crate::value::Datum;
use crate::{KeyBuf, Value, varint};

pub(crate) const SIGN_128: u128 = 1 << 127;

/// How a column's values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// As its type has it in [`encoding`](crate::encoding).
    Usual,
    U64,
    U128,
    I128,
    Bytes(u32),
    Raw,
    RawText,
}

impl Form {
    pub(crate) fn parse(text: &str) -> Option<Form> {
        let plain = [Form::U64, Form::U128, Form::I128, Form::Raw, Form::RawText];
        let found = plain.into_iter().find(|form| form.to_string() == text);
        found.or_else(|| text.strip_prefix("bytes")?.parse().ok().map(Form::Bytes))
    }

    /// The length of the code that `bytes` begin with, if they hold all of it.
    pub(crate) fn len(self, bytes: &[u8]) -> Option<usize> {
        let len = match self {
            Form::U64 => varint::width(*bytes.first()?),
            Form::U128 | Form::I128 => size_of::<u128>(),
            Form::Bytes(len) => len as usize,
            Form::Usual | Form::Raw | Form::RawText => bytes.len(),
        };
        (len <= bytes.len()).then_some(len)
    }

    /// Appends the code of a value, if this form has one for it.
    #[cold]
    pub(crate) fn write(self, datum: Datum<'_>, out: &mut KeyBuf) -> Option<()> {
        let digits = || match datum {
            Datum::Int(number) => Some(number.to_string()),
            Datum::Numeric(number) => Some(number.to_string()),
            _ => None,
        };
        match (self, datum) {
            (Form::U64, _) => varint::write_unsigned(digits()?.parse().ok()?, out),
            (Form::U128, _) => {
                out.extend_from_slice(&digits()?.parse::<u128>().ok()?.to_be_bytes())
            }
            (Form::I128, _) => {
                let bits = digits()?.parse::<i128>().ok()?.cast_unsigned() ^ SIGN_128;
                out.extend_from_slice(&bits.to_be_bytes());
            }
            (Form::Bytes(len), Datum::Bytes(bytes)) if bytes.len() == len as usize => {
                out.extend_from_slice(bytes);
            }
            (Form::Raw, Datum::Bytes(bytes)) => out.extend_from_slice(bytes),
            (Form::RawText, Datum::Text(text)) => out.extend_from_slice(text.as_bytes()),
            _ => return None,
        }
        Some(())
    }

    /// Reads one whole code.
    #[cold]
    pub(crate) fn read(self, code: &[u8]) -> Option<Value<'_>> {
        let wide = || code.try_into().ok().map(u128::from_be_bytes);
        let digits = match self {
            Form::U64 => varint::read_unsigned(code)?.to_string(),
            Form::U128 => wide()?.to_string(),
            Form::I128 => (wide()? ^ SIGN_128).cast_signed().to_string(),
            Form::RawText => return Some(Value::Text(Cow::Borrowed(str::from_utf8(code).ok()?))),
            Form::Usual | Form::Bytes(_) | Form::Raw => return Some(Value::Bytea(code.into())),
        };
        digits.parse().ok().map(Value::Numeric)
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Form::Usual => Ok(()),
            Form::U64 => f.write_str("u64"),
            Form::U128 => f.write_str("u128"),
            Form::I128 => f.write_str("i128"),
            Form::Bytes(len) => write!(f, "bytes{len}"),
            Form::Raw => f.write_str("raw"),
            Form::RawText => f.write_str("rawtext"),
        }
    }
}
