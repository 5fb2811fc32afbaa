//! What a Parquet column's stored values stand for, and their text.
//!
//! Invariant: the text loses nothing, so it is for the column's type to round it or refuse it.

use std::fmt::{Display, Write};

use highkey_key::{ColumnType, Value};
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::schema::types::ColumnDescriptor;

use super::column::Stored;
use crate::error::{InputError, Result};
use crate::rows::Form;
use crate::source::damaged;

const NANOS_PER_MICRO: i128 = 1_000;
const NANOS_PER_MILLI: i128 = 1_000_000;
const NANOS_PER_DAY: i128 = 86_400_000_000_000;
/// 2000-01-01, from which keys count, as days since 1970 and as a Julian day.
const UNIX_DAYS: i32 = 10_957;
const JULIAN_DAYS: i32 = 2_451_545;
/// Far more than any program writes. They bound the time that printing takes.
const MAX_DECIMAL_BYTES: usize = 512;
const MAX_DECIMAL_SCALE: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub(super) enum Meaning {
    /// Just what is stored, as this type.
    Plain(ColumnType),
    /// An integer of 32 bits, or else 64, with no sign.
    Unsigned {
        wide: bool,
    },
    Decimal {
        scale: usize,
    },
    Date,
    /// A time of day, in units of this many nanoseconds.
    Time {
        nanos: i128,
    },
    Timestamp {
        nanos: i128,
        zoned: bool,
    },
}

impl Meaning {
    /// What a column's stored values stand for: by its logical or converted type, or failing those
    /// its physical one.
    pub(super) fn of(column: &ColumnDescriptor) -> Result<Self> {
        use ConvertedType::*;
        let refused = |what| {
            InputError::new(format!("it holds {what}, which no type of key does; save it as text"))
        };
        // Old writers give only the converted type, which the reader otherwise fills in.
        Ok(match (column.logical_type_ref(), column.converted_type()) {
            _ if column.max_rep_level() > 0 => return Err(refused("lists or maps")),
            (Some(LogicalType::Float16), _) => return Err(refused("16-bit floats")),
            (_, INTERVAL) => return Err(refused("intervals")),
            (Some(LogicalType::Timestamp(it)), _) => {
                Self::Timestamp { nanos: nanos_in(&it.unit), zoned: it.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Time(it)), _) => Self::Time { nanos: nanos_in(&it.unit) },
            (Some(LogicalType::Uuid), _) => Self::Plain(ColumnType::Uuid),
            (Some(LogicalType::Unknown), _) | (_, UTF8 | ENUM | JSON) => {
                Self::Plain(ColumnType::Text)
            }
            (_, TIMESTAMP_MILLIS) => Self::Timestamp { nanos: NANOS_PER_MILLI, zoned: true },
            (_, TIMESTAMP_MICROS) => Self::Timestamp { nanos: NANOS_PER_MICRO, zoned: true },
            (_, TIME_MILLIS) => Self::Time { nanos: NANOS_PER_MILLI },
            (_, TIME_MICROS) => Self::Time { nanos: NANOS_PER_MICRO },
            (_, DATE) => Self::Date,
            (_, DECIMAL) => match usize::try_from(column.type_scale()) {
                Ok(scale @ ..=MAX_DECIMAL_SCALE) => Self::Decimal { scale },
                _ => return Err(damaged("a decimal's scale is out of range")),
            },
            (_, INT_8 | INT_16 | UINT_8) => Self::Plain(ColumnType::Int2),
            (_, UINT_32) => Self::Unsigned { wide: false },
            (_, UINT_64) => Self::Unsigned { wide: true },
            _ => match column.physical_type() {
                Type::BOOLEAN => Self::Plain(ColumnType::Bool),
                Type::INT32 => Self::Plain(ColumnType::Int4),
                Type::INT64 => Self::Plain(ColumnType::Int8),
                Type::INT96 => Self::Timestamp { nanos: 1, zoned: false },
                Type::FLOAT => Self::Plain(ColumnType::Float4),
                Type::DOUBLE => Self::Plain(ColumnType::Float8),
                Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY => Self::Plain(ColumnType::Bytea),
            },
        })
    }

    /// The type that holds every such value. With none, the values themselves decide.
    pub(super) fn column_type(self) -> Option<ColumnType> {
        match self {
            Self::Plain(column_type) => Some(column_type),
            Self::Unsigned { wide: false } => Some(ColumnType::Int8),
            Self::Date => Some(ColumnType::Date),
            Self::Time { .. } => Some(ColumnType::Text),
            Self::Unsigned { .. } | Self::Decimal { .. } | Self::Timestamp { nanos: 1, .. } => None,
            Self::Timestamp { zoned: true, .. } => Some(ColumnType::TimestampTz),
            Self::Timestamp { .. } => Some(ColumnType::Timestamp),
        }
    }

    pub(super) fn form(self) -> Form {
        match self {
            Self::Plain(ColumnType::Text) => Form::String,
            Self::Plain(ColumnType::Bytea) => Form::Binary,
            _ => Form::Literal,
        }
    }

    /// Writes a value as text, so that it is then parsed as a field of any other format is.
    pub(super) fn print(self, stored: Stored<'_>, out: &mut String) -> Result<()> {
        use Stored::*;
        match (self, stored) {
            (Self::Plain(ColumnType::Text), Bytes(bytes)) => {
                out.push_str(str::from_utf8(bytes).map_err(|_| damaged("a string is not UTF-8"))?);
            }
            (Self::Plain(ColumnType::Uuid), Bytes(bytes)) => {
                push(out, Value::Uuid(bytes.try_into().map_err(damaged)?));
            }
            (Self::Plain(_), Bytes(bytes)) => push(out, Value::Bytea(bytes.into())),
            (Self::Plain(_), Bool(value)) => push(out, value),
            (Self::Plain(_), Int32(number)) => push(out, number),
            (Self::Plain(_), Int64(number)) => push(out, number),
            (Self::Plain(_), Float(number)) => {
                push_float(out, number.into(), Value::Float4(number))
            }
            (Self::Plain(_), Double(number)) => push_float(out, number, Value::Float8(number)),
            (Self::Unsigned { .. }, Int32(bits)) => push(out, bits.cast_unsigned()),
            (Self::Unsigned { .. }, Int64(bits)) => push(out, bits.cast_unsigned()),
            (Self::Decimal { scale }, Int32(units)) => push_decimal(out, units, scale),
            (Self::Decimal { scale }, Int64(units)) => push_decimal(out, units, scale),
            (Self::Decimal { scale }, Bytes(units)) if units.len() <= MAX_DECIMAL_BYTES => {
                push_decimal(out, BigInt::from_signed_bytes_be(units), scale);
            }
            (Self::Date, Int32(days)) => push(out, date(days)?),
            (Self::Time { nanos }, Int32(units)) => push_time(out, i128::from(units) * nanos)?,
            (Self::Time { nanos }, Int64(units)) => push_time(out, i128::from(units) * nanos)?,
            // DuckDB's infinities.
            (Self::Timestamp { .. }, Int64(i64::MAX)) => out.push_str("infinity"),
            (Self::Timestamp { .. }, Int64(units)) if units == -i64::MAX => {
                out.push_str("-infinity")
            }
            (Self::Timestamp { nanos, zoned }, Int64(units)) => {
                let since_2000 = i128::from(units) * nanos - i128::from(UNIX_DAYS) * NANOS_PER_DAY;
                push_timestamp(out, since_2000, zoned)?;
            }
            (Self::Timestamp { zoned, .. }, Int96(stamp)) => {
                let [low, high, day] = [0, 1, 2].map(|word| stamp.data()[word]);
                let time = i128::from(high.cast_signed()) << 32 | i128::from(low);
                let days = i128::from(day.cast_signed()) - i128::from(JULIAN_DAYS);
                push_timestamp(out, days * NANOS_PER_DAY + time, zoned)?;
            }
            _ => return Err(damaged("a value does not suit its column's type")),
        }
        Ok(())
    }
}

fn nanos_in(unit: &TimeUnit) -> i128 {
    match unit {
        TimeUnit::MILLIS => NANOS_PER_MILLI,
        TimeUnit::MICROS => NANOS_PER_MICRO,
        TimeUnit::NANOS => 1,
    }
}

fn push(out: &mut String, value: impl Display) {
    write!(out, "{value}").expect("a string takes any text");
}

/// A whole number gets all its digits, since pandas keeps integers with gaps as floats.
fn push_float(out: &mut String, number: f64, value: Value<'_>) {
    match number.fract() == 0.0 && number.abs() < 1e19 {
        true => push(out, format_args!("{number:.0}")),
        false => push(out, value),
    }
}

fn push_decimal(out: &mut String, units: impl Display, scale: usize) {
    let units = units.to_string();
    let (sign, digits) = units.strip_prefix('-').map_or(("", &*units), |digits| ("-", digits));
    push(out, format_args!("{sign}{digits:0>width$}", width = scale + 1));
    if scale > 0 {
        out.insert(out.len() - scale, '.');
    }
}

fn out_of_range() -> InputError {
    InputError::new("the date or time is out of range")
}

fn date(unix_days: i32) -> Result<Value<'static>> {
    Ok(Value::Date(match unix_days {
        // DuckDB's infinities.
        i32::MAX => i32::MAX,
        days if days == -i32::MAX => i32::MIN,
        days => days.checked_sub(UNIX_DAYS).filter(|&it| it > i32::MIN).ok_or_else(out_of_range)?,
    }))
}

fn push_time(out: &mut String, nanos: i128) -> Result<()> {
    if !(0..=NANOS_PER_DAY).contains(&nanos) {
        return Err(out_of_range());
    }
    let (seconds, fraction) = (nanos / 1_000_000_000, nanos % 1_000_000_000);
    let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    push(out, format_args!("{hour:02}:{minute:02}:{second:02}{}", fraction_of_second(fraction)));
    Ok(())
}

fn push_timestamp(out: &mut String, since_2000: i128, zoned: bool) -> Result<()> {
    let fraction = since_2000.rem_euclid(1_000_000_000);
    // No whole second is one of the extremes, which would print as an infinity.
    let micros = i64::try_from((since_2000 - fraction) / 1000).map_err(|_| out_of_range())?;
    push(out, if zoned { Value::TimestampTz(micros) } else { Value::Timestamp(micros) });
    let after_seconds = out.rfind(':').expect("a timestamp has a time") + ":00".len();
    out.insert_str(after_seconds, &fraction_of_second(fraction));
    Ok(())
}

fn fraction_of_second(nanos: i128) -> String {
    if nanos == 0 { String::new() } else { format!(".{nanos:09}").trim_end_matches('0').to_owned() }
}
