//! A table opened for some keys: the inference pass if one is needed, then encoded rows.

use std::io::{self, Read};
use std::path::Path;

use highkey_key::{Column, ColumnSpec, KeyBuf, Schema};

use crate::cell::{Cell, parse_tid};
use crate::error::{InputError, Result};
use crate::infer::{Survey, Verdict};
use crate::rows::Rows;
use crate::source::Source;
use crate::{KeySpec, Note, Options};

/// A table being read, one [`Row`] at a time.
pub struct Table {
    name: String,
    rows: Rows,
    null: Vec<String>,
    schemas: Vec<Schema>,
    /// For each schema, a reader for each of its columns.
    cells: Vec<Vec<Cell>>,
    tids: Tids,
    inference: Vec<Note>,
    row: Row,
    failed: bool,
}

enum Tids {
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
    /// The line of the file on which the row begins, from 1.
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
    /// If a column has no type, this first reads the whole table to infer one, after copying a
    /// stream to a temporary file.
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

    fn start(name: &str, mut source: Source, keys: &[KeySpec], options: &Options) -> Result<Self> {
        let mut verdicts = Vec::new();
        if keys.iter().flat_map(KeySpec::columns).any(|spec| spec.column_type.is_none()) {
            let first;
            options.progress.set_inferring(true);
            (first, source) = source.twice(&options.progress)?;
            verdicts = infer(open_rows(first, keys, options)?, keys, options)?;
            options.progress.set_inferring(false);
        }
        let rows = open_rows(source, keys, options)?;
        let planned = keys.iter().map(|key| plan(key, &rows, &verdicts, options));
        let (schemas, cells) = planned.collect::<Result<_>>()?;
        let tids = match &options.tid {
            Some(column) => Tids::Field(find(&rows, column)?),
            None => Tids::Counted(Some(options.first_tid)),
        };
        let notes = verdicts.into_iter().flat_map(|(field, Verdict { column_type, note, .. })| {
            [Some(Note::Inferred { column: rows.dialect.header.name(field), column_type }), note]
        });
        Ok(Self {
            name: name.to_owned(),
            inference: notes.flatten().collect(),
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
        let mut notes: Vec<_> = self.rows.notes().chain(self.inference.iter().cloned()).collect();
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
                .map_err(|error| error.in_column(&self.rows.dialect.header.name(field))),
            Tids::Counted(next) => {
                let tid = next
                    .ok_or_else(|| InputError::new("row ids have run out; give them with --tid"))?;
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

fn open_rows(source: Source, keys: &[KeySpec], options: &Options) -> Result<Rows> {
    let columns = keys.iter().flat_map(KeySpec::columns).map(|spec| spec.name.as_str());
    let names = columns.chain(options.tid.as_deref()).filter(|name| name.parse::<usize>().is_err());
    Rows::open(source, &names.collect::<Vec<_>>(), options)
}

fn find(rows: &Rows, column: &str) -> Result<usize> {
    rows.dialect.header.find(column, rows.dialect.width)
}

/// A verdict for each field that some key uses without a type.
fn infer(mut rows: Rows, keys: &[KeySpec], options: &Options) -> Result<Vec<(usize, Verdict)>> {
    options.tid.as_deref().map(|column| find(&rows, column)).transpose()?;
    let mut surveys: Vec<Survey> = Vec::new();
    for spec in keys.iter().flat_map(KeySpec::columns) {
        let field = find(&rows, &spec.name)?;
        if spec.column_type.is_none() && surveys.iter().all(|survey| survey.field != field) {
            surveys.push(Survey::new(field, options));
        }
    }
    while !surveys.iter().all(Survey::is_settled) && rows.advance()? {
        let line = rows.line();
        for survey in &mut surveys {
            survey.observe(rows.field(survey.field), line, &options.null);
        }
    }
    let name = |field| rows.dialect.header.name(field);
    Ok(surveys
        .into_iter()
        .map(|survey| (survey.field, survey))
        .map(|(f, s)| (f, s.verdict(name(f))))
        .collect())
}

fn plan(
    key: &KeySpec,
    rows: &Rows,
    verdicts: &[(usize, Verdict)],
    options: &Options,
) -> Result<(Schema, Vec<Cell>)> {
    let planned = key.columns().map(|spec| plan_column(spec, rows, verdicts, options));
    let (mut columns, cells): (Vec<_>, Vec<_>) = planned.collect::<Result<_>>()?;
    let included = columns.split_off(key.key.len());
    let schema = match key.schema.clone() {
        Some(schema) => schema,
        None => Schema::new(columns)
            .and_then(|key| key.with_included(included))
            .map_err(InputError::new)?,
    };
    Ok((schema, cells))
}

fn plan_column(
    spec: &ColumnSpec,
    rows: &Rows,
    verdicts: &[(usize, Verdict)],
    options: &Options,
) -> Result<(Column, Cell)> {
    let (dialect, field) = (&rows.dialect, find(rows, &spec.name)?);
    let verdict = verdicts.iter().find(|(surveyed, _)| *surveyed == field);
    let (column_type, style) = match (spec.column_type, verdict) {
        (Some(given), _) => (given, None),
        (None, Some((_, verdict))) => (verdict.column_type, verdict.style),
        (None, None) => return Err(InputError::new("the file changed while it was being read")),
    };
    let mut named = spec.clone();
    named.name = dialect.header.name(field);
    let mut cell =
        Cell::new(field, named.name.clone(), column_type, dialect.syntax.delimiter, options);
    match style {
        Some(style) => cell.settle(style),
        None => {
            dialect.sample.iter().filter_map(|row| row.get(field)).for_each(|text| cell.learn(text))
        }
    }
    Ok((named.to_column(column_type), cell))
}
