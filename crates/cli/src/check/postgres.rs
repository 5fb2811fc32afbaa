//! Checks a PostgreSQL index file, without a server.
//!
//! The structure of any index can be checked. The order of its keys can only if its columns are
//! given, and are ordered as ours are.

use std::path::{Path, PathBuf};

use anyhow::Result;
use highkey_core::{Error, OsDisk};
use highkey_key::Schema;
use highkey_nbtree::CheckDepth;
use highkey_page::NodeLayout;
use highkey_pgfile::{IndexFile, Summary};
use highkey_print::{counted, printable, thousands, write_json};
use serde::Serialize;

use crate::caveats::{self, ChecksumOption};
use crate::compare::with_sorter;
use crate::options::{Format, Key, TableOptions};
use crate::output::{self, usage};

/// Types that a user may name, but whose order is not known here.
const OTHER_TYPES: &str = "bit bpchar char cidr citext enum inet interval jsonb macaddr macaddr8 \
    money name oid opaque time timetz tsvector varbit";

#[derive(clap::Args, Debug)]
pub(crate) struct PostgresArgs {
    /// A PostgreSQL B-tree index file of version 3 or 4, which no server is changing
    #[arg(long, value_name = "FILE")]
    postgres: Option<PathBuf>,
    /// Its key columns, each with its type: name:type[:desc],... [default: check no order]
    #[arg(long)]
    key: Option<String>,
    /// Its included columns: name:type,...
    #[arg(long, value_name = "COLUMNS", requires = "key")]
    include: Option<String>,
    /// Also check that each of this table's rows has its entry; usually with --tid ctid
    #[arg(long, value_name = "FILE", requires = "key")]
    rows: Option<PathBuf>,
    /// Accept entries without a row, which deleted rows leave until VACUUM
    #[arg(long, requires = "rows")]
    allow_dead_rows: bool,
    /// How to print what was found in a PostgreSQL file
    #[arg(long, value_enum, requires = "postgres")]
    format: Option<Format>,
    #[command(flatten)]
    checksums: ChecksumOption,
    #[command(flatten)]
    table: TableOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    #[default]
    Sound,
    /// It is no B-tree, or not one of the columns that were given.
    Unsupported,
    /// It has entries that the table's rows lack, which only a `VACUUM` can show to be wrong.
    Differs,
    Damaged,
}

#[derive(Debug, Default, Serialize)]
struct Verdict {
    status: Status,
    order_checked: bool,
    /// Why the order was not checked, or the file is unsupported.
    reason: Option<String>,
    pages: Option<u32>,
    entries: Option<u64>,
    faults: Vec<String>,
    /// What was read and verified, for people.
    #[serde(skip)]
    lines: Vec<String>,
    /// The faults, of which only the first of a table's rows are listed.
    #[serde(skip)]
    fault_count: u64,
}

/// Prints every fault, or else what was verified. Returns whether the index is sound.
pub(super) fn check(args: &PostgresArgs, depth: CheckDepth) -> Result<bool> {
    let outcome = examine(args, args.postgres.as_ref().expect("the parser needs it"), depth);
    if args.format == Some(Format::Json) {
        let verdict = outcome.or_else(|error| refusal(&error).ok_or(error))?;
        output::results(|out| write_json(out, &verdict))?;
        return Ok(verdict.status == Status::Sound);
    }
    let Verdict { status, mut lines, faults, fault_count, .. } = outcome?;
    lines.extend(faults);
    if fault_count > 0 {
        lines.push(format!("{} found", counted(fault_count, "fault")));
    }
    output::results(|out| lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line))))?;
    Ok(status == Status::Sound)
}

/// The verdict on a file that could not be opened, unless the cause lies outside it.
fn refusal(error: &anyhow::Error) -> Option<Verdict> {
    match error.downcast_ref()? {
        Error::Unsupported { what, .. } => Some(Verdict {
            status: Status::Unsupported,
            reason: Some(what.clone()),
            ..Verdict::default()
        }),
        damage @ (Error::Corrupt { .. } | Error::CorruptFile { .. }) => Some(Verdict {
            status: Status::Damaged,
            faults: vec![damage.to_string()],
            ..Verdict::default()
        }),
        _ => None,
    }
}

/// Checks all that can be known of a file. Where the order of its keys cannot be, such as under a
/// collation, the verdict says so, and does not call a sound index damaged.
fn examine(args: &PostgresArgs, path: &Path, depth: CheckDepth) -> Result<Verdict> {
    let (schema, unknown_type) = columns(args)?;
    let file = IndexFile::open_any(&OsDisk, path, schema, args.checksums.checksums())?;
    let report = file.check(depth)?;
    caveats::note_doubts(path, file.summary(), report.entries);
    if report.faults.iter().any(|fault| fault.problem.contains("checksum")) {
        output::note("if the cluster has data_checksums off, they go stale; add --no-checksums");
    }
    let reason = unknown_type.or(file.why_unordered().map(String::from));
    let mut lines = vec![format!("{}: {}", path.display(), describe(file.summary()))];
    match &reason {
        _ if !report.is_sound() => {}
        None => lines.push(report.to_string()),
        Some(_) => lines.push(format!(
            "{} pages and {} entries are sound in structure: pages, links, parents and row ids",
            report.pages, report.entries
        )),
    }
    lines.extend(reason.iter().map(|reason| format!("order not checked: {reason}")));
    let mut verdict = Verdict {
        order_checked: reason.is_none(),
        reason,
        pages: Some(file.summary().pages),
        entries: Some(report.entries),
        faults: report.faults.iter().map(ToString::to_string).collect(),
        fault_count: report.faults.len() as u64,
        lines,
        ..Verdict::default()
    };
    match &args.rows {
        Some(_) if !report.is_sound() => {
            output::note("a damaged index is not checked against rows")
        }
        Some(rows) => compare_rows(args, &file, rows, &mut verdict)?,
        None => {}
    }
    if verdict.fault_count > 0 {
        verdict.status = Status::Damaged;
    }
    Ok(verdict)
}

/// The columns, or else the reason why those that were given cannot be used.
fn columns(args: &PostgresArgs) -> Result<(Option<Schema>, Option<String>)> {
    let Some(key) = &args.key else { return Ok((None, None)) };
    let columns = key.split([',', ';']).chain(args.include.iter().flat_map(|it| it.split(',')));
    let mut types = columns.filter_map(|column| column.split(':').nth(1)).map(str::trim);
    let is_other = |name: &&str| {
        let bare = name.split('(').next().unwrap_or_default();
        name.ends_with("[]") || OTHER_TYPES.split(' ').any(|other| other.eq_ignore_ascii_case(bare))
    };
    if let Some(name) = types.find(is_other) {
        return Ok((None, Some(format!("highkey does not know how the type {name} is ordered"))));
    }
    let key = key.parse::<Key>().map_err(|error| {
        usage(format_args!("--key: {error}. Without --key, all but the order is checked"))
    })?;
    Ok((Some(key.schema(args.include.as_deref())?), None))
}

/// A row without an entry is a fault. An entry without a row is only a difference, since a sound
/// index keeps deleted rows' entries until `VACUUM`.
fn compare_rows(
    args: &PostgresArgs,
    file: &IndexFile,
    path: &Path,
    verdict: &mut Verdict,
) -> Result<()> {
    file.require_columns()?;
    let key = file.tree().layout().schema().clone().into();
    let are_ctids = args.table.to_options().tid.is_some();
    let found = with_sorter(|sorter| {
        let mut comparison = file.compare_rows(sorter, are_ctids);
        args.table.open(path, &[key])?.read(|_, row| comparison.push(row))?;
        Ok(comparison.finish()?)
    })?;
    let lacks = |row| format!("the index lacks {row}, or includes other values with it");
    verdict.faults.extend(found.missing.examples.iter().map(lacks));
    verdict.fault_count += found.missing.count;
    if found.missing.count > 0 && !are_ctids {
        output::note("a server's row ids are ctids; export that column too, and add --tid ctid");
    }
    let (rows, left_over) = (thousands(found.rows), found.left_over);
    match (found.missing.count, left_over.count) {
        (0, 0) => verdict.lines.push(format!("its entries are exactly the table's {rows} rows")),
        (0, _) => verdict.lines.push(format!("each of the table's {rows} rows has its entry")),
        _ => {}
    }
    if found.updated_in_place > 0 {
        let count = thousands(found.updated_in_place);
        verdict
            .lines
            .push(format!("rows that moved within their block, as HOT updates do: {count}"));
    }
    if left_over.count > 0 {
        if !args.allow_dead_rows {
            verdict.status = Status::Differs;
            verdict.lines.extend(left_over.examples.iter().map(|it| format!("no row has {it}")));
        }
        verdict.lines.push(format!(
            "entries without a row: {}. Deleted rows leave such entries in a sound index until \
             VACUUM, and --allow-dead-rows accepts them",
            thousands(left_over.count)
        ));
    }
    Ok(())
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
