//! The formats of tables, and their names.

use std::fmt;
use std::str::FromStr;

use crate::error::{InputError, Result};

/// How a table is written. It parses from, and prints as, the word that `--input` takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// `csv`: delimited text with quotes, whatever the delimiter.
    Csv,
    /// `pg-text`: what PostgreSQL's `COPY` writes by default.
    PgText,
    /// `jsonl`: a JSON object on each line.
    JsonLines,
    /// `parquet`: Apache Parquet.
    Parquet,
}

impl FromStr for Format {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "csv" | "tsv" => Ok(Self::Csv),
            "pg-text" | "pgtext" => Ok(Self::PgText),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            "parquet" => Ok(Self::Parquet),
            _ => Err(InputError::new("the formats are csv, pg-text, jsonl and parquet")),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Csv => "csv",
            Self::PgText => "pg-text",
            Self::JsonLines => "jsonl",
            Self::Parquet => "parquet",
        })
    }
}
