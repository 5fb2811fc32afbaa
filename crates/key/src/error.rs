//! What can be wrong with a schema, a value or a key's bytes.

use crate::ColumnType;

/// A schema, value or encoded key that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// The columns, or their spelling, do not make a schema.
    #[error("{0}")]
    Schema(String),
    /// Too many or too few values.
    #[error("expected {expected} value(s), one for each of ({columns}), but got {found}")]
    Count {
        /// The columns that the values are for.
        columns: String,
        /// How many columns there are.
        expected: usize,
        /// How many values there were.
        found: usize,
    },
    /// A value whose type or size does not suit its column.
    #[error("column \"{column}\" is {expected} and cannot hold {found}")]
    Mismatch {
        /// The column's name.
        column: String,
        /// The column's type.
        expected: ColumnType,
        /// What was given.
        found: String,
    },
    /// A stored value that the requested Rust type cannot hold.
    #[error("column \"{column}\" holds {found}, which cannot be read as {target}")]
    Convert {
        /// The column's name.
        column: String,
        /// What is stored.
        found: String,
        /// The Rust type asked for.
        target: &'static str,
    },
    /// Text that does not spell a value of its type.
    #[error("{text:?} is not a valid {column_type}: {reason}")]
    Parse {
        /// The text, abbreviated if long.
        text: String,
        /// The type asked for.
        column_type: ColumnType,
        /// What was expected.
        reason: &'static str,
    },
    /// Bytes that no value encodes to.
    #[error("malformed key at column \"{column}\": {reason}")]
    Malformed {
        /// The column being read.
        column: String,
        /// What is wrong with its bytes.
        reason: &'static str,
    },
}

/// A value, or what was expected in its place.
pub(crate) type Parsed<T> = Result<T, &'static str>;

pub(crate) const OUT_OF_RANGE: &str = "it is out of range";

/// How much of a long text a message shows.
const BRIEF_CHARS: usize = 48;

/// The start of `text`, and the dots to put after it if that is not all.
pub(crate) fn abbreviate(text: &str) -> (&str, &'static str) {
    text.char_indices().nth(BRIEF_CHARS).map_or((text, ""), |(end, _)| (&text[..end], "..."))
}
