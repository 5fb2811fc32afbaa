//! Which format a file is in, and what to say of those that hold no table that can be read.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::error::{InputError, Result};
use crate::rows::Rows;
use crate::source::Source;
use crate::window::Window;
use crate::{Note, Options, csv, jsonl, parquet, pg_text};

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

impl Format {
    /// The format that the options, the first bytes as stored, or the file's name give, in that
    /// order. With none, the text decides between CSV and JSON Lines.
    pub(crate) fn announced(name: &str, start: &[u8], options: &Options) -> Option<Self> {
        let magic = start.starts_with(PARQUET_MAGIC).then_some(Self::Parquet);
        // These options have always meant delimited text, whatever the file is called.
        let delimited = options.delimiter.is_some() || options.no_header;
        let named = Self::of_name(name).filter(|&it| it != Self::JsonLines || !delimited);
        options.format.or(magic).or(named).or(delimited.then_some(Self::Csv))
    }

    fn of_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let is_compression = |extension: &&str| matches!(*extension, "gz" | "zst" | "zstd");
        let mut extensions = name.rsplit('.').skip_while(is_compression);
        match (extensions.next()?, extensions.next()?) {
            // `orders.csv.copy` is a copy of a CSV file.
            ("copy", inner) => inner.parse().ok().or(Some(Self::PgText)),
            (extension, _) => extension.parse().ok(),
        }
    }

    /// Notes on the options that were given and mean nothing in this format.
    pub(crate) fn unused(self, options: &Options) -> impl Iterator<Item = Note> {
        use Format::*;
        let uses: [(_, _, &[Self]); 8] = [
            ("--quote", options.quote.is_some(), &[Csv]),
            ("--escape", options.escape.is_some(), &[Csv]),
            ("--trim", options.trim, &[Csv]),
            ("--keep-blank-rows", options.keep_blank_rows, &[Csv]),
            ("--delimiter", options.delimiter.is_some(), &[Csv, PgText]),
            ("--no-header", options.no_header, &[Csv, PgText]),
            ("--skip-lines", options.skip_lines.is_some(), &[Csv, PgText, JsonLines]),
            ("--encoding", options.encoding.is_some(), &[Csv, PgText, JsonLines]),
        ];
        let unused = uses.into_iter().filter(move |(_, given, by)| *given && !by.contains(&self));
        unused.map(move |(option, ..)| Note::UnusedOption { option, format: self })
    }
}

/// Starts a pass over a table, from which `columns` will be read.
pub(crate) fn open(
    source: Source,
    format: Option<Format>,
    columns: &[&str],
    options: &Options,
) -> Result<(Format, Box<dyn Rows>)> {
    if format == Some(Format::Parquet) {
        let file = source.into_file(&options.progress)?;
        return Ok((Format::Parquet, Box::new(parquet::Reader::open(file, columns, options)?)));
    }
    let again = source.reopen()?;
    let window = Window::open(source, options)?;
    refuse_dump(window.rest())?;
    let is_json = || jsonl::is_json(window.rest());
    let format = format.unwrap_or_else(|| if is_json() { Format::JsonLines } else { Format::Csv });
    let rows: Box<dyn Rows> = match format {
        Format::PgText => Box::new(pg_text::Reader::open(window, columns, options)?),
        Format::JsonLines => Box::new(jsonl::Reader::open(window, again, columns, options)?),
        _ => Box::new(csv::Reader::open(window, columns, options)?),
    };
    Ok((format, rows))
}

/// The file's mark, and the first byte of the page header or footer that follows it.
const PARQUET_MAGIC: &[u8] = b"PAR1\x15";

const EXPORT: &str = r"export one table with psql -c '\copy TABLE to table.csv csv header'";

fn dump() -> InputError {
    InputError::new(format!(
        "it is a pg_dump file, not a table; restore it with psql or pg_restore if its database is \
         gone, and {EXPORT}"
    ))
}

fn refuse_dump(text: &str) -> Result<()> {
    let mut comments = text.lines().take_while(|line| line.starts_with("--"));
    let titles = ["-- PostgreSQL database dump", "-- PostgreSQL database cluster dump"];
    if comments.any(|line| titles.contains(&line)) { Err(dump()) } else { Ok(()) }
}

pub(crate) fn refuse_folder(path: &Path) -> InputError {
    if path.join("toc.dat").is_file() {
        return dump();
    }
    InputError::new("it is a folder; name a table's file, or each of a Parquet folder's in turn")
}

/// Refuses contents, of which this is the `start`, that are known not to be text.
pub(crate) fn refuse_binary(start: &[u8]) -> Result<()> {
    const SAVE: &str = "save the table as CSV in UTF-8";
    const UNPACK: &str = "decompress it first";
    const SIGNATURES: [(&[u8], &str, &str); 13] = [
        (b"PK\x03\x04", "a zip archive or a spreadsheet", SAVE),
        (b"\xD0\xCF\x11\xE0", "an Excel workbook", SAVE),
        (b"SQLite f", "an SQLite database", SAVE),
        (b"ARROW1\0\0", "an Arrow file", "save the table as Parquet"),
        (b"\xFF\xFE\0\0", "in UTF-32", SAVE),
        (b"\0\0\xFE\xFF", "in UTF-32", SAVE),
        (b"PGCOPY\n\xFF", "in the binary format of COPY", EXPORT),
        (PARQUET_MAGIC, "a Parquet file", "decompress it if need be, and read it as parquet"),
        (b"\xFD7zXZ", "compressed with xz", UNPACK),
        (b"BZh91AY", "compressed with bzip2", UNPACK),
        (b"\x04\x22\x4D\x18", "compressed with lz4", UNPACK),
        (b"\x1F\x8B", "compressed twice", UNPACK),
        (b"\x28\xB5\x2F\xFD", "compressed twice", UNPACK),
    ];
    if start.starts_with(b"PGDMP\x01") || start.starts_with(b"toc.dat\0") {
        return Err(dump());
    }
    match SIGNATURES.iter().find(|(magic, ..)| start.starts_with(magic)) {
        Some((_, what, remedy)) => Err(InputError::new(format!("it is {what}; {remedy}"))),
        None => Ok(()),
    }
}
