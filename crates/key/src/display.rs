//! Values as PostgreSQL prints them, and keys for messages.

use std::fmt::{self, Display, Formatter, LowerExp, Write};

use uuid::Uuid;

use crate::encoding::read_string;
use crate::error::abbreviate;
use crate::value::Datum;
use crate::{Column, ColumnType, Value, calendar};

/// How many bytes of a long value a message shows.
const BRIEF_BYTES: usize = 24;

impl Display for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if f.width().is_none() {
            return self.print(f);
        }
        f.pad(&fmt::from_fn(|f| self.print(f)).to_string())
    }
}

impl Value<'_> {
    fn print(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(value) => f.write_char(if *value { 't' } else { 'f' }),
            Self::Int2(value) => write!(f, "{value}"),
            Self::Int4(value) => write!(f, "{value}"),
            Self::Int8(value) => write!(f, "{value}"),
            Self::Float4(value) => write_float(f, *value, 6),
            Self::Float8(value) => write_float(f, *value, 15),
            Self::Date(days) => calendar::write_date(f, *days),
            Self::Timestamp(micros) => calendar::write_timestamp(f, *micros, ""),
            Self::TimestampTz(micros) => calendar::write_timestamp(f, *micros, "+00"),
            Self::Uuid(bytes) => write!(f, "{}", Uuid::from_bytes(*bytes)),
            Self::Text(text) => f.write_str(text),
            Self::Bytea(bytes) => write!(f, "\\x{}", hex::encode(bytes)),
            Self::Numeric(number) => write!(f, "{number}"),
        }
    }
}

/// The shortest digits that read back exactly, with an exponent from `10^plain_digits` up.
fn write_float<T>(f: &mut Formatter<'_>, value: T, plain_digits: i32) -> fmt::Result
where
    T: Copy + Display + LowerExp + Into<f64>,
{
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, exp)| Some((digits, exp.parse().ok()?))) {
        Some((_, exponent)) if (-4..plain_digits).contains(&exponent) => write!(f, "{value}"),
        Some((digits, exponent)) => write!(f, "{digits}e{exponent:+03}"),
        None if value.into().is_nan() => f.write_str("NaN"),
        None => f.write_str(if value.into() < 0.0 { "-Infinity" } else { "Infinity" }),
    }
}

/// A value in a message: text is quoted and escaped, and nothing is long.
pub(crate) struct Brief<'a>(pub(crate) &'a Value<'a>);

impl Display for Brief<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Text(text) => {
                let (start, dots) = abbreviate(text);
                write!(f, "{start:?}{dots}")
            }
            Value::Bytea(bytes) if bytes.len() > BRIEF_BYTES => {
                write!(f, "\\x{}...", hex::encode(&bytes[..BRIEF_BYTES]))
            }
            Value::Numeric(number) => {
                let text = number.to_string();
                let (start, dots) = abbreviate(&text);
                write!(f, "{start}{dots}")
            }
            value => write!(f, "{value}"),
        }
    }
}

pub(crate) struct DisplayKey<'a> {
    pub(crate) columns: &'a [Column],
    pub(crate) bytes: &'a [u8],
}

impl Display for DisplayKey<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (mut columns, mut rest) = (self.columns.iter(), self.bytes);
        let mut parts = Vec::new();
        while !rest.is_empty() {
            let column = columns.next();
            match column.and_then(|column| column.decode(&mut rest).ok()) {
                Some(value) => parts.push(Brief(&value).to_string()),
                None => {
                    let raw = || format!("<{}>", Brief(&Value::Bytea(rest.into())));
                    parts
                        .push(column.and_then(|column| cut_text(column, rest)).unwrap_or_else(raw));
                    break;
                }
            }
        }
        f.pad(&format!("({})", parts.join(", ")))
    }
}

/// Shows text that ends before its terminator, as a pivot's may.
fn cut_text(column: &Column, bytes: &[u8]) -> Option<String> {
    if column.column_type() != ColumnType::Text || column.encoded_len(bytes).is_some() {
        return None;
    }
    let terminated = [bytes.get(usize::from(column.null_is_lowest)..)?, &[column.mask()]].concat();
    let plain = read_string(&terminated, column.mask())?;
    Some(format!("{:?}...", abbreviate(&String::from_utf8_lossy(&plain)).0))
}

impl Datum<'_> {
    pub(crate) fn describe(self) -> String {
        let (kind, value) = match self {
            Self::Null => return "NULL".to_owned(),
            Self::HugeInt { .. } => return "an integer beyond the range of int8".to_owned(),
            Self::Bool(value) => ("bool", Value::Bool(value)),
            Self::Int(value) => ("integer", Value::Int8(value)),
            Self::Float4(value) => ("float4", Value::Float4(value)),
            Self::Float8(value) => ("float8", Value::Float8(value)),
            Self::Date(value) => ("date", Value::Date(value)),
            Self::Timestamp(value) => ("timestamp", Value::Timestamp(value)),
            Self::TimestampTz(value) => ("timestamptz", Value::TimestampTz(value)),
            Self::Uuid(value) => ("uuid", Value::Uuid(*value)),
            Self::Text(value) => ("text", Value::Text(value.into())),
            Self::Bytes(value) => ("bytes", Value::Bytea(value.into())),
            Self::Numeric(value) => ("numeric", Value::Numeric(value.clone())),
        };
        format!("the {kind} {}", Brief(&value))
    }
}
