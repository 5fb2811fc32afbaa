//! Finds out which format a file is in, and starts that format's reader.

use crate::error::Result;
use crate::refusal::{PARQUET_MAGIC, refuse_dump};
use crate::rows::Rows;
use crate::source::Source;
use crate::window::Window;
use crate::{Format, Note, Options, csv, jsonl, parquet, pg_text};

impl Format {
    /// The format that the options, the first bytes as stored, or the file's name give, in that
    /// order. With none, the text decides between CSV and JSON Lines.
    pub(crate) fn announced(name: &str, start: &[u8], options: &Options) -> Option<Self> {
        let magic = start.starts_with(PARQUET_MAGIC).then_some(Self::Parquet);
        // These options mean delimited text, whatever the file is called.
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
