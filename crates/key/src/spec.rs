//! Columns and schemas as text: `name[:type][:desc][:nulls first|last],...`.
//!
//! Invariant: whatever its names hold, a printed schema parses back to itself.

use std::fmt;
use std::str::FromStr;

use crate::form::Form;
use crate::{Column, ColumnType, KeyError, Schema};

/// A column as a user writes it, `name[:type][:desc]`, where the type may be left out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ColumnSpec {
    /// The name, without its quotes.
    pub name: String,
    /// The type, if given.
    pub column_type: Option<ColumnType>,
    /// Whether `:desc` was given.
    pub descending: bool,
    /// Whether NULLs come first: as given, or else if it is descending.
    pub nulls_first: bool,
}

impl ColumnSpec {
    /// Parses a list with commas between its columns. A name that holds `,`, `:`, `;` or `"` goes
    /// in double quotes, with each of its own doubled.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, KeyError> {
        let mut columns: Vec<String> = Vec::new();
        for piece in split_unquoted(text, ',') {
            // The comma of a type such as `numeric(12,2)` separates nothing.
            let is_open = |column: &&mut String| {
                split_unquoted(column, ':')
                    .skip(1)
                    .last()
                    .is_some_and(|it| it.contains('(') && !it.contains(')'))
            };
            match columns.last_mut().filter(is_open) {
                Some(column) => column.extend([",", piece]),
                None => columns.push(piece.into()),
            }
        }
        columns.iter().map(|column| Self::parse(column, text)).collect()
    }

    fn parse(column: &str, list: &str) -> Result<Self, KeyError> {
        let wrong = |what: &str| {
            KeyError::Schema(format!("{what} in {list:?}; write name[:type][:desc],..."))
        };
        let mut parts = split_unquoted(column, ':').map(str::trim);
        let name = match parts.next().unwrap_or_default() {
            "" => return Err(wrong("a column has no name")),
            name => match name.strip_prefix('"') {
                Some(rest) => {
                    let inside = rest.strip_suffix('"');
                    inside.ok_or_else(|| wrong("a quote is not closed"))?.replace("\"\"", "\"")
                }
                None => name.to_owned(),
            },
        };
        let (mut column_type, mut descending, mut nulls_first) = (None, None, None);
        for part in parts {
            let (part, nulls) = split_nulls(part);
            if nulls.is_some_and(|first| nulls_first.replace(first).is_some()) {
                return Err(wrong("a column has two places for NULLs"));
            }
            let repeated = match part.to_ascii_lowercase().as_str() {
                "" if nulls.is_some() => false,
                "asc" => descending.replace(false).is_some(),
                "desc" => descending.replace(true).is_some(),
                _ => column_type.replace(part.parse()?).is_some(),
            };
            if repeated {
                return Err(wrong("a column has two types or two directions"));
            }
        }
        let descending = descending == Some(true);
        Ok(Self { name, column_type, descending, nulls_first: nulls_first.unwrap_or(descending) })
    }

    /// The column, with `column_type` as its type.
    pub fn to_column(&self, column_type: ColumnType) -> Column {
        let column = Column::new(self.name.as_str(), column_type);
        let column = if self.descending { column.descending() } else { column };
        column.with_nulls_first(self.nulls_first)
    }
}

/// Takes `nulls first` or `nulls last` off the end. `-` or `_` may join the words, for a shell's sake.
fn split_nulls(part: &str) -> (&str, Option<bool>) {
    let lower = part.to_ascii_lowercase();
    let found = [("first", true), ("last", false)].into_iter().find_map(|(word, first)| {
        let rest =
            lower.strip_suffix(word)?.trim_end_matches([' ', '-', '_']).strip_suffix("nulls")?;
        Some((part[..rest.len()].trim_end(), Some(first)))
    });
    found.unwrap_or((part, None))
}

fn split_unquoted(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    text.split(move |c| {
        quoted ^= c == '"';
        c == separator && !quoted
    })
}

fn typed_columns(text: &str) -> Result<Vec<Column>, KeyError> {
    let typed = |spec: &ColumnSpec| match spec.column_type {
        Some(column_type) => Ok(spec.to_column(column_type)),
        None => {
            Err(KeyError::Schema(format!("column {0:?} needs a type, as in {0}:int4", spec.name)))
        }
    };
    ColumnSpec::parse_list(text)?.iter().map(typed).collect()
}

impl FromStr for Schema {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        match split_unquoted(text, ';').collect::<Vec<_>>()[..] {
            [key] => Schema::new(typed_columns(key)?),
            [key, rest] => Schema::new(typed_columns(key)?)?.with_included(typed_columns(rest)?),
            _ => Err(KeyError::Schema(format!(
                "{text:?} has more than one list of included columns"
            ))),
        }
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name();
        if name.is_empty() || name.trim() != name || name.contains([',', ':', ';', '"']) {
            write!(f, "\"{}\"", name.replace('"', "\"\""))?;
        } else {
            f.write_str(name)?;
        }
        match self.form {
            Form::Usual => write!(f, ":{}{}", self.column_type(), self.order_suffix()),
            form => write!(f, ":{form}{}", self.order_suffix()),
        }
    }
}

pub(crate) fn list(columns: &[Column]) -> String {
    columns.iter().map(Column::to_string).collect::<Vec<_>>().join(",")
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.included_columns() {
            [] => f.pad(&list(self.key_columns())),
            included => f.pad(&format!("{};{}", list(self.key_columns()), list(included))),
        }
    }
}

impl From<&Column> for ColumnSpec {
    fn from(column: &Column) -> Self {
        let (name, descending) = (column.name().to_owned(), column.is_descending());
        Self {
            name,
            column_type: Some(column.column_type()),
            descending,
            nulls_first: column.has_nulls_first(),
        }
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

impl Schema {
    /// Reads what a table's schema prints as. Unlike [`str::parse`], it knows the types that only
    /// tables have, and no quoted names.
    pub fn parse_for_table(text: &str) -> Result<Schema, KeyError> {
        let column = |text: &str| {
            let usual = text.strip_suffix(":nulls first");
            let (name, type_name) = usual.unwrap_or(text).split_once(':').unwrap_or((text, ""));
            let column = match Form::parse(type_name) {
                Some(form) => form.column(name),
                None => Column::new(name, type_name.parse()?),
            };
            Ok(column.with_nulls_first(usual.is_some()))
        };
        let list =
            |text: &str| text.split_terminator(',').map(column).collect::<Result<Vec<_>, _>>();
        let (key, included) = text.split_once(';').unwrap_or((text, ""));
        Schema::for_table(list(key)?, list(included)?)
    }
}
