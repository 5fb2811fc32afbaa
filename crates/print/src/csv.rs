//! CSV for spreadsheets.

use std::io::{self, Write};

use crate::escape::spreadsheet;

/// Writes CSV that is safe to open in a spreadsheet: a field that would be a formula gets an
/// apostrophe before it, and control characters are written out.
#[derive(Debug)]
pub struct CsvWriter<W: Write>(csv::Writer<W>);

impl<W: Write> CsvWriter<W> {
    /// A writer with a buffer of its own.
    pub fn new(out: W) -> CsvWriter<W> {
        CsvWriter(csv::Writer::from_writer(out))
    }

    /// Writes a row, which must have as many fields as the first.
    pub fn row(&mut self, fields: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        let fields = fields.into_iter().map(|field| spreadsheet(field.as_ref()).into_owned());
        // The crate's own conversion would hide that a pipe was closed.
        self.0.write_record(fields).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })
    }

    /// Writes what is still buffered.
    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}
