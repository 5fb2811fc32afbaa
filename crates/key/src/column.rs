//! Columns and their types.

use std::fmt;
use std::str::FromStr;

use crate::KeyError;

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
}

impl ColumnType {
    /// Every type.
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
        }
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for ColumnType {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        match text.trim().to_ascii_lowercase().as_str() {
            "boolean" => Ok(Self::Bool),
            "smallint" => Ok(Self::Int2),
            "int" | "integer" => Ok(Self::Int4),
            "bigint" => Ok(Self::Int8),
            "real" => Ok(Self::Float4),
            "float" | "double precision" => Ok(Self::Float8),
            "varchar" => Ok(Self::Text),
            name => Self::ALL.into_iter().find(|known| known.name() == name).ok_or_else(|| {
                let known = Self::ALL.map(Self::name).join(", ");
                KeyError::Schema(format!("unknown type {text:?}; the types are {known}"))
            }),
        }
    }
}

/// A named, typed column with a sort direction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    name: Box<str>,
    column_type: ColumnType,
    descending: bool,
}

impl Column {
    /// An ascending column, with NULLs last.
    pub fn new(name: impl Into<String>, column_type: ColumnType) -> Self {
        Self { name: name.into().into(), column_type, descending: false }
    }

    /// The same column in descending order, with NULLs first.
    #[must_use]
    pub fn descending(self) -> Self {
        Self { descending: true, ..self }
    }

    /// The column's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of the column's values.
    #[inline]
    pub fn column_type(&self) -> ColumnType {
        self.column_type
    }

    /// Whether higher values come first.
    #[inline]
    pub fn is_descending(&self) -> bool {
        self.descending
    }
}
