//! The types that a column can have.

use std::fmt;

/// The type of a column. It prints and parses as PostgreSQL's name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ColumnType {
    /// False, then true.
    Bool,
    /// A signed 16-bit integer.
    Int2,
    /// A signed 32-bit integer.
    Int4,
    /// A signed 64-bit integer.
    Int8,
    /// A 32-bit float. The zeros are equal, and NaN is one value above infinity.
    Float4,
    /// A 64-bit float, ordered like `Float4`.
    Float8,
    /// A day of the proleptic Gregorian calendar.
    Date,
    /// A date and time of day, to the microsecond, in no time zone.
    Timestamp,
    /// An instant, to the microsecond.
    TimestampTz,
    /// Sixteen bytes.
    Uuid,
    /// UTF-8, compared by bytes.
    Text,
    /// Any bytes.
    Bytea,
    /// A decimal number of any length. NaN is one value above infinity.
    Numeric,
}

impl ColumnType {
    /// The twelve types of the first release. [`EVERY`](Self::EVERY) has the later ones too.
    pub const ALL: [Self; 12] = [
        Self::Bool,
        Self::Int2,
        Self::Int4,
        Self::Int8,
        Self::Float4,
        Self::Float8,
        Self::Date,
        Self::Timestamp,
        Self::TimestampTz,
        Self::Uuid,
        Self::Text,
        Self::Bytea,
    ];

    /// Every type.
    pub const EVERY: &[Self] = &{
        let mut every = [Self::Numeric; Self::ALL.len() + 1];
        every.split_at_mut(Self::ALL.len()).0.copy_from_slice(&Self::ALL);
        every
    };

    /// PostgreSQL's name for the type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Int2 => "int2",
            Self::Int4 => "int4",
            Self::Int8 => "int8",
            Self::Float4 => "float4",
            Self::Float8 => "float8",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::TimestampTz => "timestamptz",
            Self::Uuid => "uuid",
            Self::Text => "text",
            Self::Bytea => "bytea",
            Self::Numeric => "numeric",
        }
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
