//! Values from text, in the spellings that PostgreSQL prints.

use std::num::{IntErrorKind, ParseIntError};
use std::str::FromStr;

use uuid::Uuid;

use crate::error::{OUT_OF_RANGE, Parsed, abbreviate};
use crate::{ColumnType, KeyError, Value, calendar};

impl<'a> Value<'a> {
    /// Reads whatever `Display` prints for a value of this type, except NULL, whose spelling is the
    /// caller's choice. Spaces around a value are ignored, except in `text` and `bytea`.
    ///
    /// Dates and times are ISO 8601. A `timestamptz` without an offset is in UTC. A `timestamp`
    /// with one is refused, where PostgreSQL would drop the offset. Times are rounded to the
    /// microsecond, and numbers to the nearest float; what is out of range is refused.
    pub fn parse(column_type: ColumnType, text: &'a str) -> Result<Self, KeyError> {
        parse(column_type, text).map_err(|reason| {
            let (start, dots) = abbreviate(text);
            KeyError::Parse { text: format!("{start}{dots}"), column_type, reason }
        })
    }

    /// Like [`parse`](Self::parse), for trying types in turn: failing costs nothing.
    pub fn try_parse(column_type: ColumnType, text: &'a str) -> Option<Self> {
        parse(column_type, text).ok()
    }
}

fn parse(column_type: ColumnType, whole: &str) -> Parsed<Value<'_>> {
    let text = whole.trim_ascii();
    Ok(match column_type {
        ColumnType::Bool => Value::Bool(boolean(text)?),
        ColumnType::Int2 => Value::Int2(integer(text)?),
        ColumnType::Int4 => Value::Int4(integer(text)?),
        ColumnType::Int8 => Value::Int8(integer(text)?),
        ColumnType::Float4 => Value::Float4(float(text)?),
        ColumnType::Float8 => Value::Float8(float(text)?),
        ColumnType::Date => Value::Date(calendar::parse_date(text)?),
        ColumnType::Timestamp => match calendar::parse_timestamp(text)? {
            (micros, false) => Value::Timestamp(micros),
            (_, true) => return Err("it has a time zone, which needs the type timestamptz"),
        },
        ColumnType::TimestampTz => Value::TimestampTz(calendar::parse_timestamp(text)?.0),
        ColumnType::Uuid => Value::Uuid(uuid(text).ok_or("expected 32 hexadecimal digits")?),
        ColumnType::Numeric => Value::Numeric(crate::Numeric::parse(text)?),
        ColumnType::Text => Value::Text(whole.into()),
        ColumnType::Bytea if !whole.contains('\\') => Value::Bytea(whole.as_bytes().into()),
        ColumnType::Bytea => Value::Bytea(
            hexadecimal(whole).ok_or("expected \\x and pairs of hexadecimal digits")?.into(),
        ),
    })
}

fn boolean(text: &str) -> Parsed<bool> {
    let among = |words: [&str; 6]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if among(["t", "true", "y", "yes", "on", "1"]) {
        Ok(true)
    } else if among(["f", "false", "n", "no", "off", "0"]) {
        Ok(false)
    } else {
        Err("expected true or false")
    }
}

fn integer<T: FromStr<Err = ParseIntError>>(text: &str) -> Parsed<T> {
    text.parse().map_err(|error: ParseIntError| match error.kind() {
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => OUT_OF_RANGE,
        _ => "expected a whole number",
    })
}

fn float<T: FromStr + Copy + Into<f64>>(text: &str) -> Parsed<T> {
    let value: T = text.parse().map_err(|_| "expected a number")?;
    // The standard library rounds what is out of range to infinity or zero without a word.
    let rounded = value.into().is_infinite() || value.into() == 0.0;
    let mut mantissa = text.bytes().take_while(|byte| !matches!(byte, b'e' | b'E'));
    if rounded && mantissa.any(|byte| matches!(byte, b'1'..=b'9')) {
        return Err(OUT_OF_RANGE);
    }
    Ok(value)
}

/// PostgreSQL takes hyphens in other places than the usual ones.
fn uuid(text: &str) -> Option<[u8; 16]> {
    let bare = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text);
    let parsed = Uuid::try_parse(bare).or_else(|_| Uuid::try_parse(&bare.replace('-', "")));
    parsed.ok().map(Uuid::into_bytes)
}

fn hexadecimal(text: &str) -> Option<Vec<u8>> {
    hex::decode(text.strip_prefix("\\x")?).ok()
}
