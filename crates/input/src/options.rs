//! What the caller asks for: the keys to build, and how to read the file.

use std::fmt;
use std::str::FromStr;

use highkey_key::{Column, ColumnSpec, ColumnType, KeyError, Schema};

use crate::{Format, InputError, Progress};

/// How to read a table. What is left at its default is detected.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// `--input`: how the table is written.
    pub format: Option<Format>,
    /// `--null`: what means NULL, besides an unquoted empty field.
    pub null: Vec<String>,
    /// `--tid`: a column of row ids, as integers or `(block,offset)`.
    pub tid: Option<String>,
    /// Whether a row whose field there is no row id gets [`MISSING_TID`](Self::MISSING_TID).
    #[doc(hidden)]
    pub tid_may_be_missing: bool,
    /// The first row's id, when no column gives it.
    pub first_tid: u64,
    /// `--delimiter`: what separates fields.
    pub delimiter: Option<Delimiter>,
    /// `--quote`: what encloses a field, if not `"`.
    pub quote: Option<Quote>,
    /// `--escape`: what comes before a quote that is part of a field's text.
    pub escape: Option<Escape>,
    /// `--no-header`: the first row is data, and columns have only numbers.
    pub no_header: bool,
    /// `--skip-lines`: exactly how many lines come before the table.
    pub skip_lines: Option<u64>,
    /// `--encoding`: the text encoding of a file without a byte order mark.
    pub encoding: Option<Encoding>,
    /// `--decimal`: the decimal mark.
    pub decimal: Option<Decimal>,
    /// `--date-order`: how to read a date such as `01/02/2024`.
    pub date_order: Option<DateOrder>,
    /// `--trim`: drop spaces around unquoted text.
    pub trim: bool,
    /// `--keep-blank-rows`: read a row whose fields are all empty as a row of NULLs.
    pub keep_blank_rows: bool,
    /// Keep a clone of this to watch the reading, from before the table is opened.
    pub progress: Progress,
}

impl Options {
    /// Stands for no row id, which the vacuums of a history need not have.
    #[doc(hidden)]
    pub const MISSING_TID: u64 = u64::MAX;
}

/// The columns to encode for one index: `name[:type][:desc],...`, or an existing [`Schema`].
#[derive(Clone, Debug)]
pub struct KeySpec {
    pub(crate) key: Vec<ColumnSpec>,
    pub(crate) included: Vec<ColumnSpec>,
    /// Given back as it is, so that a header in another letter case renames nothing.
    pub(crate) schema: Option<Schema>,
}

impl KeySpec {
    /// The same key with included columns, written `name[:type],...`.
    pub fn with_included(self, columns: &str) -> Result<Self, KeyError> {
        Self { key: self.key, included: ColumnSpec::parse_list(columns)?, schema: None }.checked()
    }

    /// Refuses what no choice of types could make a schema of, before any file is read.
    fn checked(self) -> Result<Self, KeyError> {
        let column = |spec: &ColumnSpec| spec.to_column(ColumnType::Text);
        Schema::new(self.key.iter().map(column))?
            .with_included(self.included.iter().map(column))?;
        Ok(self)
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = &ColumnSpec> {
        self.key.iter().chain(&self.included)
    }
}

impl FromStr for KeySpec {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        Self { key: ColumnSpec::parse_list(text)?, included: Vec::new(), schema: None }.checked()
    }
}

impl From<Schema> for KeySpec {
    fn from(schema: Schema) -> Self {
        let specs = |columns: &[Column]| columns.iter().map(ColumnSpec::from).collect();
        let (key, included) = (specs(schema.key_columns()), specs(schema.included_columns()));
        Self { key, included, schema: Some(schema) }
    }
}

/// What separates fields. It parses from one ASCII character, `\t`, or a name such as `tab`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delimiter(pub(crate) u8);

impl Delimiter {
    const NAMES: [(&str, u8); 5] =
        [("comma", b','), ("tab", b'\t'), ("semicolon", b';'), ("pipe", b'|'), ("space", b' ')];
}

impl FromStr for Delimiter {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        match (text.as_bytes(), Self::NAMES.iter().find(|(name, _)| *name == text)) {
            (_, Some(&(_, byte))) => Ok(Self(byte)),
            (b"\\t", _) => Ok(Self(b'\t')),
            (&[byte], _) if !b"\"\r\n".contains(&byte) => Ok(Self(byte)),
            _ => Err(InputError::new(
                "a delimiter is tab, or one ASCII character other than a quote",
            )),
        }
    }
}

impl fmt::Display for Delimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::NAMES.iter().find(|(_, byte)| *byte == self.0) {
            Some((name, _)) => f.write_str(name),
            None => write!(f, "{:?}", char::from(self.0)),
        }
    }
}

/// What encloses a field. It parses from one ASCII sign, or from `none` if quotes are plain text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quote(pub(crate) Option<u8>);

impl FromStr for Quote {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let quote = if text == "none" { Some(None) } else { sign(text).map(Some) };
        quote.map(Self).ok_or_else(|| InputError::new("a quote is none, or one ASCII sign"))
    }
}

/// What takes the meaning from a quote that follows it. It parses from one ASCII sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Escape(pub(crate) u8);

impl FromStr for Escape {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        sign(text)
            .map(Self)
            .ok_or_else(|| InputError::new(r"an escape is one ASCII sign, such as \"))
    }
}

fn sign(text: &str) -> Option<u8> {
    match text.as_bytes() {
        &[byte] if !byte.is_ascii_alphanumeric() && !byte.is_ascii_whitespace() => Some(byte),
        _ => None,
    }
}

/// A text encoding. It parses from the labels that browsers know, such as `windows-1251`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(pub(crate) &'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        encoding_rs::Encoding::for_label_no_replacement(text.as_bytes()).map(Self).ok_or_else(
            || {
                InputError::new(
                    "unknown encoding; examples are utf-8, utf-16le, windows-1252, shift_jis",
                )
            },
        )
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

/// The decimal mark. The other mark may then group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decimal {
    /// `point`: `1,234.5`.
    Point,
    /// `comma`: `1.234,5`.
    Comma,
}

impl FromStr for Decimal {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        match text {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err(InputError::new("the decimal mark is point or comma")),
        }
    }
}

/// Which comes first in a date that ends with its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DateOrder {
    /// `dmy`: `31/01/2024`.
    DayFirst,
    /// `mdy`: `01/31/2024`.
    MonthFirst,
}

impl FromStr for DateOrder {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        match text.to_ascii_lowercase().as_str() {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            _ => Err(InputError::new("the date order is dmy or mdy")),
        }
    }
}
