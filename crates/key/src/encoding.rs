//! The bytes of a key. This is a file format: it does not change.
//!
//! A key is its columns' codes, one after another. Three invariants hold:
//!
//! - Comparing two keys' bytes compares their values, column by column.
//! - No code of a column is a prefix of another, so the keys that begin with some leading values
//!   are exactly those that begin with those values' bytes.
//! - A value has one code, so equal keys have equal bytes. Decoding refuses any other spelling.
//!
//! NULL is the single byte `FF`, with which no other code begins, so it sorts highest.
//! Where it is to sort lowest (`nulls first`, or `desc` with `nulls last`), it is `00`, and every other
//! code has `01` in front. A descending column has every byte of its code inverted, NULL's included.
//!
//! # Integers, dates and timestamps
//!
//! Dates count days, and timestamps microseconds, from 2000-01-01. All use one code, whatever the
//! column's width. Numbers of several bytes are big-endian.
//!
//! | Value `v` | First byte | Code |
//! |---|---|---|
//! | below -8464 | `00`-`06` | `8 - n`, then the low `n` bytes of `v`; `!v` needs `n` bytes |
//! | -8464 to -17 | `07`-`27` | `0x0700 + (v + 8464)` in two bytes |
//! | -16 to 127 | `28`-`B7` | `0x38 + v` |
//! | 128 to 16511 | `B8`-`F7` | `0xB800 + (v - 128)` in two bytes |
//! | above 16511 | `F8`-`FE` | `0xF6 + n`, then `v` in the `n` bytes that it needs |
//!
//! # Other types
//!
//! | Type | Body |
//! |---|---|
//! | `bool` | `00` or `01` |
//! | `float4`, `float8` | The IEEE 754 bits: all inverted if the sign is set, else the sign alone |
//! | `uuid` | Its 16 bytes |
//! | `text`, `bytea` | Its bytes, with `00` as `01 01` and `01` as `01 02`; then `00` |
//! | `numeric` | Its sign, exponent and digits, as `numeric.rs` lays them out; then `00` |
//!
//! The code is the body, with an extra `FE` in front if the body begins with `FE` or `FF`.
//!
//! In a key, -0 is written as 0 and every NaN as the positive quiet NaN with no payload, which
//! sorts above infinity. Included columns are never compared: they use the same codes, always
//! ascending, but keep a float's bits as they are, and the zeros that end a `numeric`'s fraction.

use std::borrow::Cow;

use crate::float::{Floats, float4_body, float4_of, float8_body, float8_of};
use crate::form::Form;
use crate::value::{Datum, ToValue};
use crate::{Column, ColumnType, KeyBuf, KeyError, Numeric, Value, varint};

pub(crate) const NULL: u8 = 0xFF;
/// Goes before a body that could be mistaken for NULL, or for this byte.
const HIGH: u8 = 0xFE;
const END: u8 = 0x00;
const ESCAPE: u8 = 0x01;
/// Where NULL is lowest: its code, and what goes before any other.
pub(crate) const LOW_NULL: u8 = 0x00;
pub(crate) const PRESENT: u8 = 0x01;

impl Column {
    /// Appends the code of `value` as a key column. On an error, `out` is unchanged.
    #[inline]
    pub fn encode(&self, value: &Value<'_>, out: &mut KeyBuf) -> Result<(), KeyError> {
        self.write(value.datum(), Floats::Canonical, out)
    }

    /// Appends the code of `value` as an included column, which keeps a float's bits.
    #[inline]
    pub fn encode_included(&self, value: &Value<'_>, out: &mut KeyBuf) -> Result<(), KeyError> {
        self.write(value.datum(), Floats::Exact, out)
    }

    /// Reads one key column from the front of `bytes`, and moves `bytes` past it.
    #[inline]
    pub fn decode<'a>(&self, bytes: &mut &'a [u8]) -> Result<Value<'a>, KeyError> {
        self.read(bytes, Floats::Canonical)
    }

    /// The length of the code that `bytes` begin with, or `None` if they end inside it.
    /// The code is measured, not validated.
    #[inline]
    pub fn encoded_len(&self, bytes: &[u8]) -> Option<usize> {
        match self.null_is_lowest {
            false => self.usual_len(bytes),
            true if bytes.first()? ^ self.mask() == LOW_NULL => Some(1),
            true => self.usual_len(&bytes[1..]).map(|len| len + 1),
        }
    }

    #[inline]
    pub(crate) fn starts_with_null(&self, bytes: &[u8]) -> bool {
        let first = bytes.first().map(|first| first ^ self.mask());
        match self.null_is_lowest {
            true => first == Some(LOW_NULL),
            false => first == Some(NULL) && self.form == Form::Usual,
        }
    }

    #[inline]
    fn usual_len(&self, bytes: &[u8]) -> Option<usize> {
        use ColumnType::*;
        if self.form != Form::Usual {
            return self.form.len(bytes);
        }
        let mask = self.mask();
        let first = bytes.first()? ^ mask;
        let len = match self.column_type() {
            Int2 | Int4 | Int8 | Date | Timestamp | TimestampTz => varint::width(first),
            _ if first == NULL => 1,
            Bool => 1,
            Float4 => 4 + usize::from(first == HIGH),
            Float8 => 8 + usize::from(first == HIGH),
            Uuid => 16 + usize::from(first == HIGH),
            Text | Bytea | Numeric => find(END ^ mask, bytes)? + 1,
        };
        (len <= bytes.len()).then_some(len)
    }

    #[inline]
    pub(crate) fn mask(&self) -> u8 {
        if self.is_descending() { 0xFF } else { 0 }
    }

    // Inlined so that, for a typed caller, the match on the datum folds away.
    #[inline(always)]
    pub(crate) fn write(
        &self,
        datum: Datum<'_>,
        floats: Floats,
        out: &mut KeyBuf,
    ) -> Result<(), KeyError> {
        use ColumnType::*;
        let start = out.len();
        if self.null_is_lowest && !matches!(datum, Datum::Null) {
            out.push(PRESENT);
        }
        match (datum, self.column_type()) {
            _ if self.form != Form::Usual
                && !(self.null_is_lowest && matches!(datum, Datum::Null)) =>
            {
                if self.form.write(datum, out).is_none() {
                    out.0.truncate(start);
                    return Err(self.mismatch(datum));
                }
            }
            (Datum::Null, _) => out.push(if self.null_is_lowest { LOW_NULL } else { NULL }),
            (Datum::Bool(value), Bool) => out.push(value.into()),
            (Datum::Int(value), column_type) if holds(column_type, value) => {
                varint::write(value, out)
            }
            (Datum::Date(days), Date) => varint::write(days.into(), out),
            (Datum::Timestamp(micros), Timestamp) | (Datum::TimestampTz(micros), TimestampTz) => {
                varint::write(micros, out);
            }
            (Datum::Float4(value), Float4) => {
                write_fixed(&float4_body(value, floats).to_be_bytes(), out)
            }
            (Datum::Float8(value), Float8) => {
                write_fixed(&float8_body(value, floats).to_be_bytes(), out)
            }
            (Datum::Uuid(bytes), Uuid) => write_fixed(bytes, out),
            (Datum::Bytes(bytes), Uuid) if bytes.len() == 16 => write_fixed(bytes, out),
            (Datum::Text(text), Text) => write_string(text.as_bytes(), out),
            (Datum::Bytes(bytes), Bytea) => write_string(bytes, out),
            (Datum::Numeric(number), Numeric) => write_numeric(number, floats, out),
            (Datum::Int(value), Numeric) => write_numeric(&value.into(), floats, out),
            _ => {
                out.0.truncate(start);
                return Err(self.mismatch(datum));
            }
        }
        if self.is_descending() {
            out.0[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn read<'a>(
        &self,
        bytes: &mut &'a [u8],
        floats: Floats,
    ) -> Result<Value<'a>, KeyError> {
        let len =
            self.encoded_len(bytes).ok_or_else(|| self.malformed("it ends inside the value"))?;
        let (code, rest) = bytes.split_at(len);
        let value = match self.null_is_lowest.then(|| code[0] ^ self.mask()) {
            None => self.value_of(code, floats),
            Some(LOW_NULL) => Some(Value::Null),
            Some(PRESENT) => self.value_of(&code[1..], floats).filter(|value| !value.is_null()),
            Some(_) => None,
        };
        let value = value.ok_or_else(|| self.malformed("no value of its type has these bytes"))?;
        *bytes = rest;
        Ok(value)
    }

    /// Decodes one column's bytes, or gives `None` if they are no value of its type.
    #[inline]
    fn value_of<'a>(&self, code: &'a [u8], floats: Floats) -> Option<Value<'a>> {
        if self.form != Form::Usual {
            return self.form.read(code);
        }
        let mask = self.mask();
        let first = code[0] ^ mask;
        let integer = || varint::read(code, mask);
        Some(match self.column_type() {
            _ if first == NULL => Value::Null,
            ColumnType::Bool => (first <= 1).then_some(Value::Bool(first == 1))?,
            ColumnType::Int2 => Value::Int2(integer()?.try_into().ok()?),
            ColumnType::Int4 => Value::Int4(integer()?.try_into().ok()?),
            ColumnType::Int8 => Value::Int8(integer()?),
            ColumnType::Date => Value::Date(integer()?.try_into().ok()?),
            ColumnType::Timestamp => Value::Timestamp(integer()?),
            ColumnType::TimestampTz => Value::TimestampTz(integer()?),
            ColumnType::Float4 => {
                Value::Float4(float4_of(u32::from_be_bytes(read_fixed(code, mask)?), floats)?)
            }
            ColumnType::Float8 => {
                Value::Float8(float8_of(u64::from_be_bytes(read_fixed(code, mask)?), floats)?)
            }
            ColumnType::Uuid => Value::Uuid(read_fixed(code, mask)?),
            ColumnType::Bytea => Value::Bytea(read_string(code, mask)?),
            ColumnType::Numeric => Value::Numeric(Numeric::from_body(
                &read_string(code, mask)?,
                floats == Floats::Exact,
            )?),
            ColumnType::Text => Value::Text(match read_string(code, mask)? {
                Cow::Borrowed(bytes) => str::from_utf8(bytes).ok()?.into(),
                Cow::Owned(bytes) => String::from_utf8(bytes).ok()?.into(),
            }),
        })
    }

    #[cold]
    fn mismatch(&self, datum: Datum<'_>) -> KeyError {
        let (column, expected) = (self.name().to_owned(), self.column_type());
        let found = match self.form {
            Form::Usual => datum.describe(),
            form => format!("{}, being stored as {form}", datum.describe()),
        };
        KeyError::Mismatch { column, expected, found }
    }

    #[cold]
    pub(crate) fn malformed(&self, reason: &'static str) -> KeyError {
        KeyError::Malformed { column: self.name().to_owned(), reason }
    }
}

#[inline]
fn holds(column_type: ColumnType, value: i64) -> bool {
    match column_type {
        ColumnType::Int2 => i16::try_from(value).is_ok(),
        ColumnType::Int4 => i32::try_from(value).is_ok(),
        other => other == ColumnType::Int8,
    }
}

#[inline]
pub(crate) fn write_fixed(body: &[u8], out: &mut KeyBuf) {
    if body[0] >= HIGH {
        out.push(HIGH);
    }
    out.extend_from_slice(body);
}

#[inline]
pub(crate) fn write_string(bytes: &[u8], out: &mut KeyBuf) {
    write_string_start(bytes, out);
    out.push(END);
}

/// What the code of every string that starts with `bytes` starts with.
#[inline]
pub(crate) fn write_string_start(bytes: &[u8], out: &mut KeyBuf) {
    if bytes.first().is_some_and(|&first| first >= HIGH) {
        out.push(HIGH);
    }
    if needs_escapes(bytes) {
        write_escaped(bytes, out);
    } else {
        out.extend_from_slice(bytes);
    }
}

/// Eight bytes a step, with a last step that overlaps the one before.
#[inline]
fn needs_escapes(bytes: &[u8]) -> bool {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let Some(last) = bytes.last_chunk() else { return bytes.iter().any(|&byte| byte <= ESCAPE) };
    let low_bytes = |word: &[u8; 8]| {
        let word = u64::from_le_bytes(*word);
        word.wrapping_sub(2 * ONES) & !word & (ONES << 7)
    };
    bytes.as_chunks().0.iter().fold(low_bytes(last), |found, word| found | low_bytes(word)) != 0
}

fn write_numeric(number: &Numeric, floats: Floats, out: &mut KeyBuf) {
    match floats {
        Floats::Canonical => write_string(number.body(), out),
        Floats::Exact => write_string(&number.exact_body(), out),
    }
}

#[cold]
fn write_escaped(bytes: &[u8], out: &mut KeyBuf) {
    for &byte in bytes {
        match byte {
            END | ESCAPE => out.extend_from_slice(&[ESCAPE, byte + 1]),
            _ => out.push(byte),
        }
    }
}

/// The code without its leading `HIGH`, or `None` if that byte had no reason to be there.
#[inline]
fn body(code: &[u8], mask: u8) -> Option<&[u8]> {
    match code {
        [first, rest @ ..] if first ^ mask == HIGH => {
            (rest.first()? ^ mask >= HIGH).then_some(rest)
        }
        _ => Some(code),
    }
}

fn read_fixed<const N: usize>(code: &[u8], mask: u8) -> Option<[u8; N]> {
    Some(<[u8; N]>::try_from(body(code, mask)?).ok()?.map(|byte| byte ^ mask))
}

/// Reads a string's code. Its last byte is taken to be the terminator.
pub(crate) fn read_string(code: &[u8], mask: u8) -> Option<Cow<'_, [u8]>> {
    let (_, escaped) = body(code, mask)?.split_last()?;
    if mask == 0 && find(ESCAPE, escaped).is_none() {
        return Some(escaped.into());
    }
    let mut plain = Vec::with_capacity(escaped.len());
    unescape(escaped, mask, &mut plain).map(|()| plain.into())
}

/// The string that an ascending code at the front of `bytes` holds, if that is just it and its end.
#[inline]
pub(crate) fn unescaped_string(bytes: &[u8]) -> Option<&[u8]> {
    let string = &bytes[..find(END, bytes)?];
    (bytes[0] < HIGH && find(ESCAPE, string).is_none()).then_some(string)
}

/// Moves the string that an ascending code at the front of `bytes` holds to the end of `plain`.
#[inline]
pub(crate) fn take_string(bytes: &mut &[u8], plain: &mut Vec<u8>) -> Option<()> {
    let code = bytes.split_off(..find(END, bytes)? + 1).filter(|code| code[0] != NULL)?;
    let (_, escaped) = body(code, 0)?.split_last()?;
    if find(ESCAPE, escaped).is_some() {
        plain.reserve(escaped.len());
        return unescape(escaped, 0, plain);
    }
    plain.extend_from_slice(escaped);
    Some(())
}

/// Takes the body of an ascending code of fixed length off the front of `bytes`.
#[inline]
pub(crate) fn take_fixed<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let first = *bytes.first().filter(|&&first| first != NULL)?;
    read_fixed(bytes.split_off(..N + usize::from(first == HIGH))?, 0)
}

fn unescape(escaped: &[u8], mask: u8, plain: &mut Vec<u8>) -> Option<()> {
    let mut bytes = escaped.iter().map(|byte| byte ^ mask);
    while let Some(byte) = bytes.next() {
        plain.push(match byte {
            ESCAPE => bytes.next().filter(|next| matches!(next, 1 | 2))? - 1,
            _ => byte,
        });
    }
    Some(())
}

/// The first position of `needle`, eight bytes a step: keys are too short to repay a call.
#[inline]
fn find(needle: u8, bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word) ^ (ONES * u64::from(needle));
        let zeros = word.wrapping_sub(ONES) & !word & (ONES << 7);
        if zeros != 0 {
            return Some(index * 8 + zeros.trailing_zeros() as usize / 8);
        }
    }
    tail.iter().position(|&byte| byte == needle).map(|at| words.len() * 8 + at)
}
