//! Reads a PostgreSQL index file: what it is now, and its entries to replay.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use highkey_core::{Error, OsDisk};
use highkey_lab::{AsFound, Layout, Rows};
use highkey_nbtree::Sorter;
use highkey_pgfile::{IndexFile, is_postgres_index};
use highkey_print::thousands;

use super::Args;
use super::gathered::Gathered;
use super::ops::Op;
use crate::output::{self, usage};
use crate::{caveats, progress};

/// The memory for sorting an index file's entries. More spills to disk.
const SORT_BYTES: usize = 256 << 20;

/// The layout of an index file, or `None` for anything else. Only a regular file is looked into, as
/// a pipe would lose the bytes. The table's reader reports a file that cannot be read.
pub(super) fn layout_of(path: &Path) -> Option<Layout> {
    let mut start = [0; 32];
    path.is_file().then(|| File::open(path))?.ok()?.read_exact(&mut start).ok()?;
    let is_version3 = start[28..] == 3_u32.to_le_bytes();
    is_postgres_index(&start).then_some(if is_version3 {
        Layout::Postgres11
    } else {
        Layout::Postgres
    })
}

pub(crate) fn with_sorter<T>(work: impl FnOnce(Sorter) -> Result<T>) -> Result<T> {
    let spill = tempfile::tempdir().context("cannot make a temporary folder")?;
    work(Sorter::new(SORT_BYTES, Arc::new(OsDisk), spill.path().join("runs")))
}

/// Reads an index file's entries in row id order, which stands in for the order of their arrival.
pub(super) fn read(args: &Args, layouts: &[Layout]) -> Result<(Rows, AsFound)> {
    let name = args.file.display();
    let ([key], None) = (&args.keys[..], &args.op) else {
        return Err(usage(format_args!(
            "{name} is an index file, so give one --key, with its columns, and no --op; --advise \
             reorders them"
        )));
    };
    let schema = key.schema(args.include.as_deref())?;
    let counter = progress::counter("entries read");
    let mut gathered = Gathered::new(Rows::new(schema.clone()), layouts);
    let checksums = args.checksums.checksums();
    let file = match args.export {
        // An export in another order than the server's would be wrong for it.
        Some(_) => IndexFile::open_with(&OsDisk, &args.file, schema, checksums)?,
        None => IndexFile::open_any(&OsDisk, &args.file, Some(schema), checksums)?,
    };
    with_sorter(|sorter| {
        Ok(file.entries_by_tid(sorter, |entry| {
            counter.inc(1);
            let refused =
                |cause| Error::InvalidInput(format!("{name}, row {}: {cause}", entry.tid));
            gathered.push(Op::Insert, entry).map_err(refused)
        })?)
    })?;
    drop(counter);
    let (summary, entries) = (file.summary(), gathered.rows.len() as u64);
    output::note(format_args!(
        "{name} is a PostgreSQL index of version {}; its {} entries that are not marked dead are \
         replayed in row id order",
        summary.version,
        thousands(entries)
    ));
    caveats::note_doubts(&args.file, summary, entries);
    if let Some(why) = file.why_unordered() {
        output::warn(format_args!("the replays sort its keys otherwise than the server: {why}"));
    }

    let mut found = AsFound::default();
    found.pages = summary.pages;
    found.leaf_density = file.tree().shape()?.leaf_density;
    found.deleted_pages =
        summary.deleted_pages + summary.half_dead_pages + summary.never_used_pages;
    found.rebuilt_pages = file.rebuilt_pages(args.fill_factors[0], !args.no_dedup)?;
    found.dead_entries = summary.dead_entries;
    Ok((gathered.rows, found))
}
