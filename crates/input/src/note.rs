//! What the reader decided without being told, for the caller to show.

use std::fmt;

use highkey_key::ColumnType;

use crate::error::quoted;
use crate::{DateOrder, Decimal, Delimiter, Encoding, Format};

/// A decision that the user should hear of. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Note {
    /// The file is not in UTF-8.
    Encoding(Encoding),
    /// Fields are not separated by commas.
    Delimiter(Delimiter),
    /// A space follows every delimiter, and is dropped.
    SpacedFields,
    /// This many lines above the table were skipped.
    TitleLines(u64),
    /// `count` blank rows were skipped, the first on `line`.
    BlankRows { count: u64, line: u64 },
    /// `count` comment lines among the rows were skipped, the first on `line`.
    Comments { count: u64, line: u64 },
    /// The last row, on `line`, looks like a total, but was read like any other.
    TotalRow { line: u64 },
    /// `column` was given no type, and has `column_type`.
    Inferred { column: String, column_type: ColumnType },
    /// `column` is text, but would be `otherwise` if `markers` meant NULL.
    NullMarkers { column: String, markers: Vec<String>, otherwise: ColumnType },
    /// `column` is mostly `otherwise`, but is text because of `count` values. The first is
    /// `value`, on `line`.
    Misfits { column: String, otherwise: ColumnType, count: u64, line: u64, value: String },
    /// `column` is text because its numbers carry units, like `value`.
    Units { column: String, value: String },
    /// `column` is text because its dates have years of two digits, like `value`.
    ShortYears { column: String, value: String },
    /// `column` is `float8` only because its whole numbers are written like `12.0`.
    WholeNumbers { column: String },
    /// The numbers in `column` have this `decimal` mark.
    Decimal { column: String, decimal: Decimal },
    /// The dates in `column` have this `order`.
    DateOrder { column: String, order: DateOrder },
    /// Text in `column` keeps spaces around it, first on `line`.
    Spaces { column: String, line: u64 },
    /// `column` is not text, so its quoted empty fields are NULL, first on `line`.
    QuotedEmpty { column: String, line: u64 },
    /// The file is not CSV, and no option said so.
    Format(Format),
    /// `option` was given, but means nothing in this `format`.
    UnusedOption { option: &'static str, format: Format },
    /// The file is empty, which in its format is a table of no rows.
    Empty,
    /// The table has one column, whose values hold this delimiter.
    OneColumn(Delimiter),
    /// No column was given by name, and `line` was taken for the header.
    Header { line: u64 },
    /// Quotes join lines that could each be a row, first on `line`.
    JoinedLines { line: u64 },
    /// A field keeps what may be an escape of PostgreSQL's `COPY`, first on `line`.
    CopyEscapes { line: u64 },
    /// `column` is NULL in `count` objects that lack it, the first on `line`.
    Absent { column: String, count: u64, line: u64 },
    /// `column` is text because `otherwise` would round values, the first `value` on `line`.
    WouldRound { column: String, otherwise: ColumnType, line: u64, value: String },
    /// The type that `column` was given rounds values, first `value` on `line` to `stored`.
    Rounded { column: String, line: u64, value: String, stored: String },
    /// `column` is text because a number's type would alter values such as `value`.
    Numerals { column: String, value: String },
    /// `column` is text, though every value would read as `otherwise` if it were given that type.
    Readable { column: String, otherwise: ColumnType },
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::Encoding(encoding) => format!("reading the file as {encoding}"),
            Self::Delimiter(delimiter) => format!("the delimiter is {delimiter}"),
            Self::SpacedFields => "dropping the space after each delimiter".to_owned(),
            Self::TitleLines(count) => {
                format!("skipped {count} line(s) above the table; --skip-lines sets how many")
            }
            Self::BlankRows { count, line } => format!(
                "skipped {count} blank row(s), the first on line {line}; \
                 --keep-blank-rows reads empty fields there as NULLs"
            ),
            Self::Comments { count, line } => {
                format!("skipped {count} comment line(s), the first on line {line}")
            }
            Self::TotalRow { line } => {
                format!("line {line} looks like a total, but was read as a row; remove it if it is one")
            }
            Self::Inferred { column, column_type } => {
                format!("column {} is inferred to be {column_type}", quoted(column))
            }
            Self::NullMarkers { column, markers, otherwise } => {
                let options: Vec<_> = markers.iter().map(|marker| null_option(marker)).collect();
                let (column, options) = (quoted(column), options.join(" "));
                format!("column {column} is text, but would be {otherwise} with {options}")
            }
            Self::Misfits { column, otherwise, count, line, value } => format!(
                "column {} is text because {count} value(s) are not {otherwise}, the first {} on line {line}",
                quoted(column),
                quoted(value)
            ),
            Self::Units { column, value } => format!(
                "column {} is text, and sorts as text, because its numbers carry units, as in {}",
                quoted(column), quoted(value)
            ),
            Self::ShortYears { column, value } => format!(
                "column {} is text because a date needs a year of four digits, unlike {}",
                quoted(column), quoted(value)
            ),
            Self::WholeNumbers { column } => format!(
                "column {} holds only whole numbers, written like 12.0; :int8 reads them as integers",
                quoted(column)
            ),
            Self::Decimal { column, decimal } => {
                let mark = if *decimal == Decimal::Comma { "comma" } else { "point" };
                format!("column {} is read with a decimal {mark}; --decimal sets the mark", quoted(column))
            }
            Self::DateOrder { column, order } => {
                let first = if *order == DateOrder::DayFirst { "day" } else { "month" };
                format!("column {} has dates with the {first} first", quoted(column))
            }
            Self::Spaces { column, line } => format!(
                "column {} keeps the spaces around its text, first on line {line}; --trim drops them",
                quoted(column)
            ),
            Self::QuotedEmpty { column, line } => {
                format!("column {} is not text, so \"\" is NULL there, first on line {line}", quoted(column))
            }
            Self::Format(format) => format!("the format is {format}; --input sets it"),
            Self::UnusedOption { option, format } => format!("{option} does not apply to {format}"),
            Self::Empty => "the file is empty, so the table has no rows".to_owned(),
            Self::OneColumn(delimiter) => format!(
                "the table has one column, so each {delimiter} is part of a value; \
                 if its header is a title, pass --skip-lines"
            ),
            Self::Header { line } => {
                format!("line {line} is taken for the header; if it is a row, pass --no-header")
            }
            Self::JoinedLines { line } => format!(
                "quotes join lines that could each be a row, first on line {line}; \
                 --quote none reads quotes as text"
            ),
            Self::CopyEscapes { line } => format!(
                "backslashes are kept, first on line {line}; \
                 if PostgreSQL's COPY wrote them as escapes, pass --input pg-text"
            ),
            Self::Absent { column, count, line } => format!(
                "column {} is NULL in {count} object(s) that lack it, the first on line {line}",
                quoted(column)
            ),
            Self::WouldRound { column, otherwise, line, value } => format!(
                "column {} is text, and sorts as text, because {otherwise} would round {} on line \
                 {line}; :{otherwise} allows that",
                quoted(column), quoted(value)
            ),
            Self::Rounded { column, line, value, stored } => format!(
                "column {} has values that its type rounds, so different ones may become equal; \
                 the first is {} on line {line}, kept as {stored}",
                quoted(column), quoted(value)
            ),
            Self::Numerals { column, value } => format!(
                "column {} is text, and sorts as text, because a number would round or alter {}",
                quoted(column), quoted(value)
            ),
            Self::Readable { column, otherwise } => format!(
                "column {} is text, but could be read as {otherwise}; :{otherwise} does so",
                quoted(column)
            ),
        })
    }
}

/// The option that makes `marker` NULL, as a shell needs it typed.
pub(crate) fn null_option(marker: &str) -> String {
    let plain = marker.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'/');
    if plain { format!("--null {marker}") } else { format!("--null='{marker}'") }
}
