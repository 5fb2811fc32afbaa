//! `highkey export`: writes an index as a PostgreSQL index file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use highkey::{Database, Index, Layout};
use highkey_print::counted;

use super::open::{DatabaseArgs, find_index};
use crate::caveats::{self, AmbiguousFloats, ChecksumOption};
use crate::output::{self, usage};
use crate::progress;

const EXAMPLES: &str = "\
Examples:
  highkey export shop.db by_shop orders.index
  highkey check --postgres orders.index --key shop:int4,id:int4

An index in the postgres layout is written page for page. A packed one is first rebuilt in that
layout, in TMPDIR. Past 1 GB the file goes on in FILE.1 and so on.

A server may use the file only if the row ids are ctids of a table without HOT updates.";

/// Write an index as a PostgreSQL index file
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    db: DatabaseArgs,
    /// The index's name
    index: String,
    /// The file to write; one that exists is replaced
    file: PathBuf,
    #[command(flatten)]
    checksums: ChecksumOption,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let db = args.db.read()?;
    let index = find_index(&db, &args.index)?;
    super::open::expect_no_table(&index)?;
    check_destination(&db, &args.file)?;
    let spinner = progress::spinner("exporting");
    let write = |index: &Index| index.export_to_postgres(&args.file, args.checksums.checksums());
    let pages = match index.options().layout() {
        Layout::Postgres => write(&index)?,
        layout => {
            let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
            let copy = args.db.options().with_create(true).open(&scratch)?;
            let rebuilt =
                rebuild(&index, &copy).context("cannot rebuild in PostgreSQL's layout")?;
            spinner.suspend(|| {
                output::note(format_args!(
                    "the index is {layout}, so its entries were paged afresh"
                ))
            });
            write(&rebuilt)?
        }
    };
    drop(spinner);
    output::note(format_args!("exported {} to {}", counted(pages, "page"), args.file.display()));
    caveats::warn_of_export(index.schema());
    warn_of_floats(&index)
}

fn warn_of_floats(index: &Index) -> Result<()> {
    let Some(mut floats) = AmbiguousFloats::of(index.schema()) else { return Ok(()) };
    let mut scan = index.scan()?;
    while let Some(row) = scan.next_row()? {
        floats.add(row.encoded().key);
    }
    floats.warn();
    Ok(())
}

fn check_destination(db: &Database, file: &Path) -> Result<()> {
    let (name, absolute) = (file.display(), std::path::absolute(file)?);
    let folder = absolute.parent().and_then(|folder| folder.canonicalize().ok());
    let Some(folder) = folder.filter(|_| !file.is_dir()) else {
        bail!("cannot write {name}: give a file's name, in a folder that exists");
    };
    if folder.starts_with(db.path().canonicalize()?) {
        return Err(usage(format_args!("{name} is inside the database; export to another folder")));
    }
    Ok(())
}

fn rebuild(index: &Index, into: &Database) -> Result<Index> {
    let mut builder =
        into.build_index(index.name(), index.options().with_layout(Layout::Postgres))?;
    let mut scan = index.scan()?;
    while let Some(row) = scan.next_row()? {
        builder.push_encoded(row.encoded()).with_context(|| format!("row {}", row.tid()))?;
    }
    Ok(builder.finish()?)
}
