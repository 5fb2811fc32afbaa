//! `highkey waldump`: the log's records, and its bytes by type of record.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use highkey::raw::RecordTotals;
use highkey::{Lsn, Source};
use highkey_print::{Table, printable, thousands};

use crate::output;

const EXAMPLES: &str = "\
Examples:
  highkey waldump shop.db --summary
  highkey waldump shop.db --from 81920 --limit 20

Each line has the position at which a record ends, its size, its type and its pages. It works beside
a writer, and shows the committed log that checkpoints have not yet given up.";

/// Show the records of a database's log, and its bytes by type of record
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The database's folder
    db: PathBuf,
    /// Start after this position [default: the oldest that is kept]
    #[arg(long, value_name = "POSITION")]
    from: Option<u64>,
    /// Read at most this many records
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Show only the totals
    #[arg(long)]
    summary: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let mut records = Source::new(&args.db).records(args.from.map(Lsn))?;
    output::stream(|out| {
        for record in records.by_ref().take(args.limit.unwrap_or(usize::MAX)) {
            let record = record?;
            if !args.summary {
                writeln!(out, "{}", printable(&record.to_string()))?;
            }
        }
        let gap = if args.summary { "" } else { "\n" };
        Ok(write!(out, "{gap}{}", totals(records.totals()))?)
    })
}

fn totals(by_type: &BTreeMap<&str, RecordTotals>) -> Table {
    let figures = |(name, it): (_, &RecordTotals)| (name, [it.records, it.bytes, it.image_bytes]);
    let mut rows: Vec<_> = by_type.iter().map(|(name, it)| figures((*name, it))).collect();
    rows.sort_by_key(|&(_, [_, bytes, _])| std::cmp::Reverse(bytes));
    let total = [0, 1, 2].map(|at| rows.iter().map(|(_, figures)| figures[at]).sum::<u64>());
    let mut table = Table::new(["type", "records", "bytes", "in page images", "share"]);
    for (name, figures) in rows.into_iter().chain([("total", total)]) {
        let share = format!("{:.1}%", 100.0 * figures[1] as f64 / total[1].max(1) as f64);
        let [records, bytes, images] = figures.map(thousands);
        table.push([name.to_owned(), records, bytes, images, share]);
    }
    table
}
