//! A table opened for some keys, and its rows encoded for them.

use std::io::{self, Read};
use std::path::Path;

use highkey_key::{KeyBuf, Schema};

use crate::cell::{Cell, parse_tid};
use crate::error::{InputError, Result};
use crate::plan::Plan;
use crate::rows::Rows;
use crate::source::Source;
use crate::{KeySpec, Note, Options};

/// A table being read, one [`Row`] at a time.
pub struct Table {
    name: String,
    rows: Box<dyn Rows>,
    null: Vec<String>,
    schemas: Vec<Schema>,
    /// For each schema, a reader for each of its columns.
    cells: Vec<Vec<Cell>>,
    tids: Tids,
    /// What was decided before the first row.
    decisions: Vec<Note>,
    row: Row,
    failed: bool,
}

enum Tids {
    OptionalField(usize),
    Field(usize),
    /// The next id, unless they have run out.
    Counted(Option<u64>),
}

/// One row, encoded for each key that the table was opened with.
#[derive(Clone, Debug)]
pub struct Row {
    line: u64,
    tid: u64,
    entries: Vec<(KeyBuf, KeyBuf)>,
}

impl Row {
    /// The line of the file on which the row begins, from 1. In Parquet, each row counts as one.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// The row's id.
    pub fn tid(&self) -> u64 {
        self.tid
    }

    /// The encoded key for the [`KeySpec`] at `index`. Panics if there was none.
    pub fn key(&self, index: usize) -> &[u8] {
        &self.entries[index].0
    }

    /// The encoded included columns for the [`KeySpec`] at `index`. Panics if there was none.
    pub fn included(&self, index: usize) -> &[u8] {
        &self.entries[index].1
    }
}

impl Table {
    /// Opens a file, or standard input if `path` is `-`.
    ///
    /// If a column has no type, this first reads the table to infer one, and keeps what it reads of
    /// a stream in a temporary file. A stream of Parquet is always copied to one.
    pub fn open(path: impl AsRef<Path>, keys: &[KeySpec], options: &Options) -> Result<Self> {
        let path = path.as_ref();
        if path == Path::new("-") {
            return Self::from_reader("standard input", io::stdin(), keys, options);
        }
        let name = path.display().to_string();
        let table = Source::open(path).and_then(|source| Self::start(&name, source, keys, options));
        table.map_err(|error| error.in_file(&name))
    }

    /// Like [`open`](Self::open), for any stream. Messages call it `name`.
    pub fn from_reader(
        name: &str,
        reader: impl Read + Send + 'static,
        keys: &[KeySpec],
        options: &Options,
    ) -> Result<Self> {
        Self::start(name, Source::Stream(Box::new(reader)), keys, options)
            .map_err(|error| error.in_file(name))
    }

    fn start(name: &str, source: Source, keys: &[KeySpec], options: &Options) -> Result<Self> {
        let Plan { rows, schemas, cells, notes } = Plan::new(name, source, keys, options)?;
        let tids = match &options.tid {
            Some(column) if options.tid_may_be_missing => Tids::OptionalField(rows.find(column)?),
            Some(column) => Tids::Field(rows.find(column)?),
            None => Tids::Counted(Some(options.first_tid)),
        };
        Ok(Self {
            name: name.to_owned(),
            decisions: notes,
            rows,
            null: options.null.clone(),
            schemas,
            cells,
            tids,
            row: Row { line: 0, tid: 0, entries: vec![Default::default(); keys.len()] },
            failed: false,
        })
    }

    /// What messages call the table: its path, or `standard input`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The schema of each key, in the order given, with the header's names and every type filled in.
    pub fn schemas(&self) -> &[Schema] {
        &self.schemas
    }

    /// What has been detected, inferred or skipped so far. It is complete after the last row.
    pub fn notes(&self) -> Vec<Note> {
        let mut notes = self.rows.notes();
        notes.extend_from_slice(&self.decisions);
        for note in self.cells.iter().flatten().flat_map(Cell::notes) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        notes
    }

    /// The next row, or `None` after the last. Once it has failed, it fails again: no row is ever
    /// passed over.
    pub fn next_row(&mut self) -> Result<Option<&Row>> {
        match self.advance() {
            Ok(more) => Ok(more.then_some(&self.row)),
            Err(error) => {
                self.failed = true;
                Err(error.in_file(&self.name))
            }
        }
    }

    fn advance(&mut self) -> Result<bool> {
        if self.failed {
            return Err(InputError::new("reading has stopped at an earlier error"));
        }
        if !self.rows.advance()? {
            return Ok(false);
        }
        let line = self.rows.line();
        self.row.line = line;
        self.row.tid = self.next_tid().map_err(|error| error.at_line(line))?;
        (0..self.schemas.len()).try_for_each(|index| self.encode(index))?;
        Ok(true)
    }

    fn next_tid(&mut self) -> Result<u64> {
        match self.tids {
            Tids::Field(field) => parse_tid(self.rows.field(field).text)
                .map_err(|error| error.in_column(&self.rows.header().name(field))),
            Tids::OptionalField(field) => {
                Ok(parse_tid(self.rows.field(field).text).unwrap_or(Options::MISSING_TID))
            }
            Tids::Counted(next) => {
                let tid = next.ok_or_else(|| {
                    InputError::new("row ids have run out; pass a lower --first-tid, or --tid")
                })?;
                self.tids = Tids::Counted(tid.checked_add(1));
                Ok(tid)
            }
        }
    }

    fn encode(&mut self, index: usize) -> Result<()> {
        let (schema, line) = (&self.schemas[index], self.row.line);
        let (key, included) = &mut self.row.entries[index];
        key.clear();
        included.clear();
        for (position, cell) in self.cells[index].iter_mut().enumerate() {
            let value = cell.read(self.rows.field(cell.field), line, &self.null);
            let value = value.map_err(|error| error.at_line(line).in_column(&cell.name))?;
            match position.checked_sub(schema.key_columns().len()) {
                None => schema.key_columns()[position].encode(&value, key),
                Some(position) => {
                    schema.included_columns()[position].encode_included(&value, included)
                }
            }
            .expect("the value was parsed as its column's type");
        }
        Ok(())
    }
}
