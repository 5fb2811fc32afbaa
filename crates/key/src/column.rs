//! Columns and their types.

use std::fmt;
use std::str::FromStr;

use crate::KeyError;
use crate::form::Form;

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
            name if is_numeric(name) => Ok(Self::Numeric),
            name => {
                Self::EVERY.iter().copied().find(|known| known.name() == name).ok_or_else(|| {
                    let known =
                        Self::EVERY.iter().map(|known| known.name()).collect::<Vec<_>>().join(", ");
                    KeyError::Schema(format!("unknown type {text:?}; the types are {known}"))
                })
            }
        }
    }
}

/// `numeric` or `decimal`, perhaps with a precision and scale, which change nothing in a key.
fn is_numeric(name: &str) -> bool {
    let (name, limits) =
        name.strip_suffix(')').and_then(|it| it.split_once('(')).unwrap_or((name, "0"));
    matches!(name.trim_end(), "numeric" | "decimal")
        && limits.split(',').all(|it| it.trim().parse::<i16>().is_ok())
}

/// A named, typed column with a sort direction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    name: Box<str>,
    column_type: ColumnType,
    descending: bool,
    /// Whether NULL is below every value, where it is usually above.
    pub(crate) null_is_lowest: bool,
    pub(crate) form: Form,
}

impl Column {
    /// An ascending column, with NULLs last.
    pub fn new(name: impl Into<String>, column_type: ColumnType) -> Self {
        let (name, form) = (name.into().into(), Form::Usual);
        Self { name, column_type, descending: false, null_is_lowest: false, form }
    }

    pub(crate) fn with_form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    /// The same column in descending order, with NULLs first.
    #[must_use]
    pub fn descending(self) -> Self {
        Self { descending: true, null_is_lowest: false, ..self }
    }

    /// The same column with NULLs first or last. Set the direction before this.
    #[must_use]
    pub fn with_nulls_first(self, first: bool) -> Self {
        Self { null_is_lowest: first != self.descending, ..self }
    }

    /// Whether NULLs come before the other values.
    #[inline]
    pub fn has_nulls_first(&self) -> bool {
        self.null_is_lowest != self.descending
    }

    /// How its order is written after its type, such as `:desc:nulls last`; empty for the usual one.
    pub fn order_suffix(&self) -> &'static str {
        match (self.descending, self.null_is_lowest) {
            (false, false) => "",
            (false, true) => ":nulls first",
            (true, false) => ":desc",
            (true, true) => ":desc:nulls last",
        }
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
