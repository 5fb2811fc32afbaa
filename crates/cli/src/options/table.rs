//! How to read a table: every option that the reader's messages name.

use std::path::Path;

use anyhow::{Context, Result};
use highkey_core::Tid;
use highkey_input::{
    DateOrder, Decimal, Delimiter, Encoding, Escape, Format, KeySpec, Options, Quote, Row, Table,
};
use highkey_page::Entry;
use indicatif::ProgressBar;

use crate::{output, progress};

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Reading the table")]
pub(crate) struct TableOptions {
    /// How the table is written [default: detected]
    #[arg(long, value_name = "csv|pg-text|jsonl|parquet")]
    input: Option<Format>,
    /// Text that means NULL, besides an unquoted empty field; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Vec<String>,
    /// A column of row ids, as integers or (block,offset) [default: the row's number]
    #[arg(long, value_name = "COLUMN")]
    tid: Option<String>,
    /// What separates fields: one character, or tab [default: detected]
    #[arg(long, value_name = "CHAR")]
    delimiter: Option<Delimiter>,
    /// What encloses a field of CSV, or none if quotes are plain text [default: "]
    #[arg(long, value_name = "CHAR|none")]
    quote: Option<Quote>,
    /// What comes before a quote within a field of CSV, such as \ [default: another quote]
    #[arg(long, value_name = "CHAR")]
    escape: Option<Escape>,
    /// The first row is data, and columns go by number from 1
    #[arg(long)]
    no_header: bool,
    /// How many lines come before the table [default: detected]
    #[arg(long, value_name = "N")]
    skip_lines: Option<u64>,
    /// The text encoding, such as windows-1252 [default: detected]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// The decimal mark [default: detected]
    #[arg(long, value_name = "point|comma")]
    decimal: Option<Decimal>,
    /// How to read a date such as 01/02/2024 [default: detected]
    #[arg(long, value_name = "dmy|mdy")]
    date_order: Option<DateOrder>,
    /// Drop spaces around unquoted text
    #[arg(long)]
    trim: bool,
    /// Read a blank row as a row of NULLs
    #[arg(long)]
    keep_blank_rows: bool,
}

impl TableOptions {
    /// The same choices, as the reader takes them.
    pub(crate) fn to_options(&self) -> Options {
        let mut options = Options::default();
        options.format = self.input;
        options.null = self.null.clone();
        options.tid = self.tid.clone();
        options.delimiter = self.delimiter;
        options.quote = self.quote;
        options.escape = self.escape;
        options.no_header = self.no_header;
        options.skip_lines = self.skip_lines;
        options.encoding = self.encoding;
        options.decimal = self.decimal;
        options.date_order = self.date_order;
        options.trim = self.trim;
        options.keep_blank_rows = self.keep_blank_rows;
        options
    }

    /// Opens a table, and shows the progress of reading it.
    pub(crate) fn open(&self, path: &Path, keys: &[KeySpec]) -> Result<OpenTable> {
        OpenTable::new(path, keys, &self.to_options())
    }
}

/// A table whose rows are still to be read.
pub(crate) struct OpenTable {
    pub(crate) table: Table,
    bar: ProgressBar,
    keys: usize,
}

impl OpenTable {
    pub(crate) fn new(path: &Path, keys: &[KeySpec], options: &Options) -> Result<OpenTable> {
        let bar = progress::reading(&options.progress);
        Ok(OpenTable { table: Table::open(path, keys, options)?, bar, keys: keys.len() })
    }

    /// Hands `take` each row's entry for each key, with that key's number; an error of its gets the
    /// row's line. Then prints the reader's notes.
    pub(crate) fn read(
        mut self,
        mut take: impl FnMut(usize, Entry<'_>) -> highkey_core::Result<()>,
    ) -> Result<()> {
        let name = self.table.name().to_owned();
        while let Some(row) = self.table.next_row()? {
            let taken = (0..self.keys).try_for_each(|key| take(key, entry(row, key)));
            taken.with_context(|| format!("{name}, line {}", row.line()))?;
        }
        drop(self.bar);
        self.table.notes().iter().for_each(output::note);
        Ok(())
    }
}

fn entry(row: &Row, key: usize) -> Entry<'_> {
    Entry { key: row.key(key), tid: Tid(row.tid()), included: row.included(key) }
}
