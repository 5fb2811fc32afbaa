//! Checks a PostgreSQL index file, without a server.

use std::path::{Path, PathBuf};

use anyhow::Result;
use highkey_core::OsDisk;
use highkey_lab::report::{printable, thousands};
use highkey_nbtree::{CheckDepth, Fault};
use highkey_page::NodeLayout;
use highkey_pgfile::{IndexFile, Summary};

use crate::caveats::{self, ChecksumOption};
use crate::options::{Key, TableOptions};
use crate::output;

#[derive(clap::Args, Debug)]
pub(crate) struct PostgresArgs {
    /// A PostgreSQL B-tree index file of version 3 or 4, which no server is changing
    #[arg(long, value_name = "FILE", requires = "key")]
    postgres: Option<PathBuf>,
    /// Its key columns, each with its type: name:type[:desc],...
    #[arg(long)]
    key: Option<Key>,
    /// Its included columns: name:type,...
    #[arg(long, value_name = "COLUMNS")]
    include: Option<String>,
    /// Also check that its entries are exactly this table's rows; usually with --tid ctid
    #[arg(long, value_name = "FILE")]
    rows: Option<PathBuf>,
    #[command(flatten)]
    checksums: ChecksumOption,
    #[command(flatten)]
    table: TableOptions,
}

/// Prints every fault, or else what was verified. Returns whether the index is sound.
pub(super) fn check(args: &PostgresArgs, depth: CheckDepth) -> Result<bool> {
    let (path, key) = args.postgres.as_ref().zip(args.key.as_ref()).expect("the parser needs both");
    let schema = key.schema(args.include.as_deref())?;
    let file = IndexFile::open_with(&OsDisk, path, schema, args.checksums.checksums())?;
    let report = file.tree().check(depth)?;
    caveats::note_doubts(path, file.summary(), report.entries);
    if report.faults.iter().any(|fault| fault.problem.contains("checksum")) {
        output::note("if the cluster has data_checksums off, they go stale; add --no-checksums");
    }
    let mut lines = vec![format!("{}: {}", path.display(), describe(file.summary()))];
    let mut faults = report.faults.clone();
    if report.is_sound() {
        lines.push(report.to_string());
    }
    match &args.rows {
        Some(_) if !report.is_sound() => {
            output::note("a damaged index is not checked against rows")
        }
        Some(path) => {
            let rows;
            (rows, faults) = check_rows(&file, path, &args.table)?;
            if faults.is_empty() {
                lines.push(format!("its entries are exactly the table's {} rows", thousands(rows)));
            }
        }
        None => {}
    }
    lines.extend(faults.iter().map(Fault::to_string));
    if !faults.is_empty() {
        let noun = if faults.len() == 1 { "fault" } else { "faults" };
        lines.push(format!("{} {noun} found", thousands(faults.len() as u64)));
    }
    output::results(|out| lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line))))?;
    Ok(faults.is_empty())
}

/// The number of rows, and the faults.
fn check_rows(file: &IndexFile, path: &Path, table: &TableOptions) -> Result<(u64, Vec<Fault>)> {
    let key = file.tree().layout().schema().clone().into();
    let (mut check, mut rows) = (file.tree().check_rows(), 0);
    table.open(path, &[key])?.read(|_, entry| {
        rows += 1;
        check.expect(entry)
    })?;
    let faults = check.finish()?;
    if !faults.is_empty() {
        output::note(
            "a sound index also differs from its rows if --tid ctid is left out, if deleted rows \
             await VACUUM, or if rows were updated in place (HOT)",
        );
    }
    Ok((rows, faults))
}

fn describe(summary: Summary) -> String {
    let counts = [
        (summary.checksummed_pages.into(), "with checksums"),
        (summary.deleted_pages.into(), "deleted"),
        (summary.half_dead_pages.into(), "half dead"),
        (summary.never_used_pages.into(), "never used"),
        (summary.dead_entries, "entries marked dead"),
    ];
    let details = counts.into_iter().filter(|&(count, _): &(u64, _)| count > 0);
    let details: String = details.map(|(n, what)| format!(", {} {what}", thousands(n))).collect();
    format!("B-tree version {}, {} pages{details}", summary.version, thousands(summary.pages))
}
