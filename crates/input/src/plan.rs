//! What is decided before the first row: a table's format, and a type and a reader for each column.

use highkey_key::{Column, ColumnSpec, Schema};

use crate::cell::Cell;
use crate::error::{InputError, Result};
use crate::infer::{ColumnStats, Inferred};
use crate::rows::Rows;
use crate::source::Source;
use crate::style::Conventions;
use crate::{Format, KeySpec, Note, Options, parquet, reader};

pub(crate) struct Plan {
    /// The pass that is to give the rows.
    pub(crate) rows: Box<dyn Rows>,
    pub(crate) schemas: Vec<Schema>,
    /// For each schema, a reader for each of its columns.
    pub(crate) cells: Vec<Vec<Cell>>,
    pub(crate) notes: Vec<Note>,
}

impl Plan {
    /// Reads the table twice if a column's type must be inferred. The columns are looked for before
    /// the first pass, so that a wrong name does not cost a whole reading.
    pub(crate) fn new(
        name: &str,
        source: Source,
        keys: &[KeySpec],
        options: &Options,
    ) -> Result<Self> {
        let specs = || keys.iter().flat_map(KeySpec::columns);
        let columns: Vec<_> = specs().map(|it| &*it.name).chain(options.tid.as_deref()).collect();
        let untyped: Vec<_> = specs().filter(|spec| spec.column_type.is_none()).collect();

        let (start, mut source) = source.peek()?;
        let announced = Format::announced(name, &start, options);
        if announced == Some(Format::Parquet) {
            source = Source::File(parquet::file(source, &start, &options.progress)?);
        }
        let open = |source| reader::open(source, announced, &columns, options);
        let mut stats = Vec::new();
        if !untyped.is_empty() {
            let first;
            options.progress.set_inferring(true);
            (first, source) = source.twice()?;
            let (_, rows) = open(first)?;
            columns.iter().try_for_each(|column| rows.find(column).map(drop))?;
            stats = gather_stats(rows, &untyped, options)?;
            options.progress.set_inferring(false);
        }
        let (format, rows) = open(source)?;

        let types = Types::new(&*rows, &stats, options);
        let planned = keys.iter().map(|key| types.plan(key));
        let (schemas, cells) = planned.collect::<Result<_>>()?;
        let detected = format != Format::Csv && options.format.is_none();
        let notes = detected.then_some(Note::Format(format)).into_iter();
        let notes = notes.chain(format.unused(options)).chain(types.notes()).collect();
        Ok(Self { rows, schemas, cells, notes })
    }
}

/// Reads as many rows as it takes to find a type for each field of these columns.
fn gather_stats(
    mut rows: Box<dyn Rows>,
    untyped: &[&ColumnSpec],
    options: &Options,
) -> Result<Vec<ColumnStats>> {
    let mut stats: Vec<ColumnStats> = Vec::new();
    for spec in untyped {
        let field = rows.find(&spec.name)?;
        if stats.iter().all(|column| column.field != field) {
            stats.push(ColumnStats::new(field, options));
        }
    }
    let is_open = |column: &&mut ColumnStats| rows.declared_type(column.field).is_none();
    let mut open: Vec<_> = stats.iter_mut().filter(is_open).collect();
    while !open.iter().all(|column| column.is_settled()) && rows.advance()? {
        let line = rows.line();
        for column in &mut open {
            column.observe(rows.field(column.field), line, &options.null);
        }
    }
    Ok(stats)
}

/// What is known of how a table's columns are written.
struct Types<'a> {
    rows: &'a dyn Rows,
    options: &'a Options,
    conventions: Conventions,
    /// For each field that some key uses without a type.
    verdicts: Vec<(usize, Inferred)>,
}

impl<'a> Types<'a> {
    fn new(rows: &'a dyn Rows, stats: &[ColumnStats], options: &'a Options) -> Self {
        let mut conventions = Conventions::of(rows, options);
        stats.iter().filter_map(ColumnStats::style).for_each(|style| conventions.add(style));
        // A field that is gone means that the file has changed, which planning its column reports.
        let stats = stats.iter().filter(|column| column.field < rows.header().len());
        let verdicts = stats.map(|column| {
            let verdict = match rows.declared_type(column.field) {
                Some(column_type) => Inferred { column_type, style: None, note: None },
                None => column.verdict(rows.header().name(column.field), &conventions),
            };
            (column.field, verdict)
        });
        Self { verdicts: verdicts.collect(), rows, options, conventions }
    }

    fn notes(&self) -> impl Iterator<Item = Note> {
        self.verdicts.iter().flat_map(|(field, verdict)| {
            let (column, column_type) = (self.rows.header().name(*field), verdict.column_type);
            [Note::Inferred { column, column_type }].into_iter().chain(verdict.note.clone())
        })
    }

    fn plan(&self, key: &KeySpec) -> Result<(Schema, Vec<Cell>)> {
        let planned = key.columns().map(|spec| self.plan_column(spec));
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

    fn plan_column(&self, spec: &ColumnSpec) -> Result<(Column, Cell)> {
        let field = self.rows.find(&spec.name)?;
        let verdict = self.verdicts.iter().find(|(inferred, _)| *inferred == field);
        let (column_type, style) = match (spec.column_type, verdict) {
            (Some(given), _) => (given, None),
            (None, Some((_, verdict))) => (verdict.column_type, verdict.style),
            (None, None) => {
                return Err(InputError::new("the file changed while it was being read"));
            }
        };
        let mut named = spec.clone();
        named.name = self.rows.header().name(field);
        let mut cell =
            Cell::new(field, named.name.clone(), column_type, &self.conventions, self.options);
        let sample = self.rows.sample().iter().filter_map(|row| row.get(field));
        match style {
            Some(style) => cell.settle(style),
            None => sample.for_each(|text| cell.learn(text)),
        }
        Ok((named.to_column(column_type), cell))
    }
}
