//! Upkeep: `highkey vacuum`, `compact` and `reindex` give space back, and `salvage` gives up damaged indexes.

use anyhow::{Context, Result};
use highkey::Index;
use highkey_core::PAGE_SIZE;
use highkey_print::{counted, printable, thousands};

use super::open::{DatabaseArgs, chosen_names, find_index};
use super::settings::TreeSettings;
use crate::{output, progress};

const VACUUM_EXAMPLES: &str = "\
Examples:
  highkey vacuum shop.db
  highkey vacuum shop.db by_shop

Later inserts reuse the freed pages. highkey compact returns them to the file system.";

const COMPACT_EXAMPLES: &str = "\
Examples:
  highkey compact shop.db

Each file that would shrink by a tenth or more is rebuilt, so the disk needs room for one new file
at a time. If one does not fit or is damaged, the others are still compacted.";

const REINDEX_EXAMPLES: &str = "\
Examples:
  highkey reindex shop.db by_shop
  highkey reindex shop.db by_shop --layout postgres --policy postgres --fillfactor 100

Settings that are not given stay. The new file replaces the old atomically, so both need room.";

const SALVAGE_EXAMPLES: &str = "\
Examples:
  highkey salvage shop.db

For when opening fails on an index's file, and there is no backup or standby. What is dropped is
gone. The other indexes keep every commit; highkey check finds damage that recovery did not meet.";

/// Free the empty pages of an index, or of each
#[derive(clap::Args, Debug)]
#[command(after_help = VACUUM_EXAMPLES)]
pub(crate) struct VacuumArgs {
    #[command(flatten)]
    db: DatabaseArgs,
    /// The index's name [default: every index]
    index: Option<String>,
}

/// Return a database's free space to the file system
#[derive(clap::Args, Debug)]
#[command(after_help = COMPACT_EXAMPLES)]
pub(crate) struct CompactArgs {
    #[command(flatten)]
    db: DatabaseArgs,
}

/// Rebuild an index, to shrink its file or change its settings
#[derive(clap::Args, Debug)]
#[command(after_help = REINDEX_EXAMPLES)]
pub(crate) struct ReindexArgs {
    #[command(flatten)]
    db: DatabaseArgs,
    /// The index's name
    index: String,
    #[command(flatten)]
    tree: TreeSettings,
    /// Store equal keys once, in posting lists
    #[arg(long, conflicts_with = "no_dedup")]
    dedup: bool,
}

/// Drop the indexes whose damage keeps a database from opening
#[derive(clap::Args, Debug)]
#[command(after_help = SALVAGE_EXAMPLES)]
pub(crate) struct SalvageArgs {
    #[command(flatten)]
    db: DatabaseArgs,
}

pub(super) fn salvage(args: &SalvageArgs) -> Result<()> {
    let (db, dropped) = args.db.options().salvage(&args.db.path)?;
    output::results(|out| {
        dropped.iter().try_for_each(|name| writeln!(out, "{}: dropped", printable(name)))?;
        writeln!(out, "the database opens, with {} of its indexes", db.index_names().len())
    })?;
    Ok(db.close()?)
}

pub(super) fn vacuum(args: &VacuumArgs) -> Result<()> {
    let db = args.db.write()?;
    for name in chosen_names(&db, args.index.as_deref()) {
        let spinner = progress::spinner("vacuuming");
        let report = find_index(&db, &name)?.vacuum()?;
        db.commit()?;
        drop(spinner);
        let (name, freed) = (printable(&name), counted(report.pages_freed, "page"));
        output::results(|out| writeln!(out, "{name}: freed {freed}"))?;
    }
    Ok(db.close()?)
}

pub(super) fn compact(args: &CompactArgs) -> Result<()> {
    let db = args.db.write()?;
    let spinner = progress::spinner("compacting");
    let report = db.compact()?;
    drop(spinner);
    let files = counted(report.files_rebuilt + report.files_kept, "file");
    let [before, after] = [report.bytes_before, report.bytes_after].map(|it| it / PAGE_SIZE as u64);
    let (rebuilt, after) = (thousands(report.files_rebuilt), counted(after, "page"));
    output::results(|out| {
        writeln!(out, "rebuilt {rebuilt} of {files}: {after}, from {}", thousands(before))
    })?;
    Ok(db.close()?)
}

pub(super) fn reindex(args: &ReindexArgs) -> Result<()> {
    let db = args.db.options().with_registry(args.tree.registry()?).open(&args.db.path)?;
    let index = find_index(&db, &args.index)?;
    let (spinner, before) = (progress::spinner("rebuilding"), file_pages(&index)?);
    let options = args.tree.apply(index.options());
    index.reindex(if args.dedup { options.with_deduplication(true) } else { options })?;
    db.checkpoint()?;
    drop(spinner);
    index.policy_warning().iter().for_each(output::warn);
    let (name, after) = (printable(&args.index), counted(file_pages(&index)?, "page"));
    output::results(|out| writeln!(out, "{name}: rebuilt in {after}, from {}", thousands(before)))?;
    Ok(db.close()?)
}

/// It is up to date after a checkpoint, which opening ends with.
fn file_pages(index: &Index) -> Result<u64> {
    let path = index.path()?;
    let file = path.metadata().with_context(|| format!("cannot measure {}", path.display()))?;
    Ok(file.len() / PAGE_SIZE as u64)
}
