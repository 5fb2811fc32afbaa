//! Reads the rows to compare, from a table or from a PostgreSQL index file.
//!
//! Every entry is offered to every layout as it is read, while its place is still known.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use highkey_core::{Error, OsDisk};
use highkey_key::Schema;
use highkey_lab::report::thousands;
use highkey_lab::{Admission, Layout, Rows};
use highkey_nbtree::Sorter;
use highkey_page::Entry;
use highkey_pgfile::{IndexFile, is_postgres_index};

use super::Args;
use crate::output::{self, usage};
use crate::progress;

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
    let table = args.table.open(&args.file, &specs.collect::<Result<Vec<_>>>()?)?;
    let schemas = table.table.schemas().iter();
    let mut keys: Vec<_> = schemas.map(|schema| Gathered::new(schema, args.layouts())).collect();
    table.read(|key, entry| keys[key].push(entry))?;
    Ok(keys.into_iter().map(|key| key.rows).collect())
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
    let file = IndexFile::open(&OsDisk, &args.file, schema)?;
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
    Ok(gathered.rows)
}
