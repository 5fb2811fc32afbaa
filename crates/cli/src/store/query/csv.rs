//! Writes entries as CSV.
//!
//! Invariant: `load` reads back exactly what a file or a pipe was given, unless `--spreadsheet`
//! asked otherwise. NULL is an empty field, and empty text is `""`.

use std::borrow::Cow;
use std::fmt::{self, Display, Write as _};
use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use highkey::raw::Entry;
use highkey::{Schema, Value};
use highkey_print::{printable, spreadsheet};

#[derive(clap::Args, Debug)]
pub(super) struct CsvOptions {
    /// Put ' before text that a spreadsheet would run as a formula, and write out control
    /// characters; such text no longer loads back the same
    #[arg(long)]
    spreadsheet: bool,
}

pub(super) struct CsvWriter<'a> {
    out: &'a mut dyn Write,
    schema: &'a Schema,
    escape: fn(&str) -> Cow<'_, str>,
    line: String,
    scratch: String,
}

impl<'a> CsvWriter<'a> {
    /// Writes the header to `out`, which leads to standard output.
    pub(super) fn start(
        out: &'a mut dyn Write,
        schema: &'a Schema,
        options: &CsvOptions,
    ) -> Result<CsvWriter<'a>> {
        let escape: fn(&str) -> Cow<'_, str> = match options.spreadsheet {
            true => spreadsheet,
            false if io::stdout().is_terminal() => printable,
            false => |text| text.into(),
        };
        let mut line = String::new();
        for column in schema.key_columns().iter().chain(schema.included_columns()) {
            push_field(&mut line, &escape(column.name()));
        }
        end_line(&mut line, schema, "tid")?;
        out.write_all(line.as_bytes())?;
        Ok(CsvWriter { out, schema, escape, line, scratch: String::new() })
    }

    pub(super) fn write(&mut self, entry: Entry<'_>) -> Result<()> {
        self.line.clear();
        let included = self.schema.decode_included(entry.included);
        for value in self.schema.decode_key(entry.key).chain(included) {
            match value? {
                Value::Null => self.line.push(','),
                value => {
                    self.scratch.clear();
                    write!(self.scratch, "{value}")?;
                    push_field(&mut self.line, &(self.escape)(&self.scratch));
                }
            }
        }
        end_line(&mut self.line, self.schema, entry.tid)?;
        Ok(self.out.write_all(self.line.as_bytes())?)
    }
}

/// A table's rows have no row ids.
fn end_line(line: &mut String, schema: &Schema, row_id: impl Display) -> fmt::Result {
    if schema.is_of_table() {
        line.pop();
        return writeln!(line);
    }
    writeln!(line, "{row_id}")
}

/// Appends a field and its comma. Quotes also go around what a reader might trim, take for a
/// comment, or split at another usual delimiter.
fn push_field(line: &mut String, text: &str) {
    let is_plain = !text.is_empty()
        && !text.starts_with('#')
        && text.trim().len() == text.len()
        && !text.contains([',', '"', '\n', '\r', ';', '\t']);
    if is_plain {
        line.extend([text, ","]);
    } else {
        line.extend(["\"", &text.replace('"', "\"\""), "\","]);
    }
}
