//! `highkey delete`: removes the entries of a table's rows.

use anyhow::{Context, Result};
use highkey_print::{counted, thousands};

use super::columns;
use super::feed::{Applied, Chunk, FeedArgs, first_rows_were};
use super::open::{DatabaseArgs, find_index};
use crate::options::Key;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  highkey delete shop.db by_shop cancelled.csv --tid row
  highkey scan shop.db by_shop --to 3 > old.csv && highkey delete shop.db by_shop old.csv --tid tid
  highkey delete shop.db by_shop more-orders.csv --first-tid 20000

An entry is a key and a row id, and both must match. Without --tid or --first-tid, rows count from
0. A row that is not in the index is counted in a warning, and is no error.";

/// Remove a table's rows from an index
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    db: DatabaseArgs,
    /// The index's name
    index: String,
    /// The key's columns by number, for a table with no header [default: the index's, by name]
    #[arg(long)]
    key: Option<Key>,
    #[command(flatten)]
    feed: FeedArgs,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let db = args.db.write()?;
    let index = find_index(&db, &args.index)?;
    let key = columns::key(&index, args.key.as_ref().map(|key| key.text.as_str()))?;
    let feed = args.feed.open(key, || Ok(0))?;
    columns::expect_same_names(&index, &feed.schema)?;
    let (first_tid, highest) = (feed.first_tid, index.known_highest_tid()?);
    let delete = |chunk: &Chunk| {
        Applied::in_order(0..chunk.len(), |row| {
            let entry = chunk.entry(row);
            index.delete_encoded(entry.key, entry.tid)
        })
    };
    let outcome = |rows| format!("{} applied, and that is committed", first_rows_were(rows));
    let tally = feed.apply(&db, delete, outcome)?;
    if let Some(highest) = highest.filter(|_| tally.highest_tid < highest) {
        index.set_known_highest_tid(highest)?;
    }

    output::note(format_args!("deleted {} from {:?}", counted(tally.changed, "row"), args.index));
    if tally.changed < tally.rows {
        let hint = first_tid.map_or(String::new(), |first| {
            format!("; row ids were counted from {first}, so you may need --tid or --first-tid")
        });
        let missing = thousands(tally.rows - tally.changed);
        output::warn(format_args!("rows that were not in the index: {missing}{hint}"));
    }
    db.close().context("every delete is committed, but closing the database failed")
}
