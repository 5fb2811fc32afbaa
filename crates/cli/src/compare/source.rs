//! Reads the rows to compare, from a table or from a PostgreSQL index file.
//!
//! Every entry is offered to every layout as it is read, while its place is still known.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use highkey_core::{Error, OsDisk};
use highkey_input::KeySpec;
use highkey_key::{ColumnSpec, ColumnType, Schema};
use highkey_lab::report::thousands;
use highkey_lab::{Admission, Layout, Rows};
use highkey_nbtree::Sorter;
use highkey_page::Entry;
use highkey_pgfile::{IndexFile, is_postgres_index};

use super::Args;
use crate::options::Key;
use crate::output::{self, usage};
use crate::{caveats, progress};

/// The memory for putting an index file's entries in row id order. More spills to disk.
const SORT_BYTES: usize = 256 << 20;

/// The rows of one key, as they are gathered.
struct Gathered {
    rows: Rows,
    admissions: Vec<Admission>,
}

impl Gathered {
    fn new(schema: &Schema, layouts: &[Layout]) -> Gathered {
        let admissions = layouts.iter().map(|&layout| Admission::new(layout, schema)).collect();
        Gathered { rows: Rows::new(schema.clone()), admissions }
    }

    fn push(&mut self, entry: Entry<'_>) -> highkey_core::Result<()> {
        self.admissions.iter().try_for_each(|admission| admission.check(entry))?;
        self.rows.push(entry);
        Ok(())
    }
}

/// What a report calls the input. A report gets passed around, so it leaves out the folder.
pub(super) fn name(args: &Args) -> String {
    match args.file.file_name() {
        Some(name) if args.file != Path::new("-") => name.display().to_string(),
        _ => "standard input".into(),
    }
}

/// The rows for each key.
pub(super) fn read(args: &Args) -> Result<Vec<Rows>> {
    let tables =
        if is_index_file(&args.file) { vec![read_index(args)?] } else { read_table(args)? };
    for (key, rows) in args.keys.iter().zip(&tables) {
        let repeats = (rows.len() - rows.sorted().len()) as u64;
        if repeats > 0 {
            let (key, repeats) = (&key.text, thousands(repeats));
            output::note(format_args!("rows that repeat both {key} and a row id: {repeats}"));
        }
    }
    if tables[0].is_empty() {
        output::warn(format_args!("{} has no rows", name(args)));
    }
    Ok(tables)
}

/// Only a regular file is looked into, as a pipe would lose the bytes. The table's reader reports
/// a file that cannot be read.
fn is_index_file(path: &Path) -> bool {
    let mut start = [0; 32];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && is_postgres_index(&start)
}

fn read_table(args: &Args) -> Result<Vec<Rows>> {
    let specs = args.keys.iter().map(|key| key.spec(args.include.as_deref()));
    let mut specs = specs.collect::<Result<Vec<_>>>()?;
    if args.export.is_some() {
        specs.extend(exact_floats(&args.keys[0])?);
    }
    let table = args.table.open(&args.file, &specs)?;
    let schemas = table.table.schemas().to_vec();
    let gather = |schema| Gathered::new(schema, args.layouts());
    let mut keys: Vec<_> = schemas[..args.keys.len()].iter().map(gather).collect();
    table.read(|key, entry| match keys.get_mut(key) {
        Some(gathered) => gathered.push(entry),
        None => refuse_negative_zero(&schemas[key], entry),
    })?;
    Ok(keys.into_iter().map(|key| key.rows).collect())
}

/// Each key column that may be a float, as an included column, which keeps the sign of zero.
fn exact_floats(key: &Key) -> Result<Vec<KeySpec>> {
    let mut columns = ColumnSpec::parse_list(&key.text)?;
    columns.retain(|it| {
        matches!(it.column_type, None | Some(ColumnType::Float4 | ColumnType::Float8))
    });
    let spec = |column: &ColumnSpec| {
        let column_type = column.column_type.map_or(String::new(), |it| format!(":{it}"));
        let text = format!("\"{}\"{column_type}", column.name.replace('"', "\"\""));
        Ok(text.parse::<KeySpec>()?.with_included(&text)?)
    };
    columns.iter().map(spec).collect()
}

fn refuse_negative_zero(schema: &Schema, entry: Entry<'_>) -> highkey_core::Result<()> {
    let value = schema.decode_included(entry.included).flatten().next();
    if value.and_then(|it| caveats::float(&it)).is_some_and(|it| it == 0.0 && it.is_sign_negative())
    {
        return Err(Error::InvalidInput(format!(
            "column {:?} holds -0, which a key stores as 0, so the export would not match the table",
            schema.key_columns()[0].name()
        )));
    }
    Ok(())
}

fn read_index(args: &Args) -> Result<Rows> {
    let name = args.file.display();
    let [key] = &args.keys[..] else {
        return Err(usage(format_args!(
            "{name} is an index file, so give one --key, with its columns; --advise reorders them"
        )));
    };
    let schema = key.schema(args.include.as_deref())?;
    let counter = progress::counter("entries read");
    let mut gathered = Gathered::new(&schema, args.layouts());
    let file = IndexFile::open_with(&OsDisk, &args.file, schema, args.checksums.checksums())?;
    let spill = tempfile::tempdir().context("cannot make a temporary folder")?;
    let sorter = Sorter::new(SORT_BYTES, Arc::new(OsDisk), spill.path().join("runs"));
    file.entries_by_tid(sorter, |entry| {
        counter.inc(1);
        let refused = |cause| Error::InvalidInput(format!("{name}, row {}: {cause}", entry.tid));
        gathered.push(entry).map_err(refused)
    })?;
    drop(counter);
    let (summary, entries) = (file.summary(), thousands(gathered.rows.len() as u64));
    output::note(format_args!(
        "{name} is a PostgreSQL index of version {} and {} pages; its {entries} live entries are \
         replayed in row id order",
        summary.version,
        thousands(summary.pages)
    ));
    caveats::note_doubts(&args.file, summary, gathered.rows.len() as u64);
    Ok(gathered.rows)
}
