//! `highkey load`: adds a table's rows to an index.
//!
//! A missing database is created only once the options have passed and the table has opened.

mod args;
mod bulk;
mod insert;

use anyhow::{Context, Result};
use highkey::{Database, Error, Index, Layout, Tid};
use highkey_page::Postgres;
use highkey_print::{counted, thousands};

pub(crate) use self::args::Args;
use super::feed::{Feed, first_rows_were};
use super::{columns, hash};
use crate::output::{self, usage};
use crate::progress;

pub(super) fn run(args: &Args) -> Result<()> {
    let options = args.db.options().with_create(true).with_registry(args.tree.registry()?);
    let open = || options.open(&args.db.path);
    let db = args.db.path.exists().then(open).transpose()?;
    let db = match db.as_ref().map(|db| (db, db.index(&args.index))) {
        Some((db, Ok(index))) => add(args, db, &index).map(|()| db.clone())?,
        None | Some((_, Err(Error::NoSuchIndex { .. }))) => {
            let feed = open_for_new_index(args)?;
            let db = db.map_or_else(open, Ok)?;
            create(args, &db, feed).map(|()| db)?
        }
        Some((_, Err(error))) => return Err(error.into()),
    };
    db.close().context("every row is committed, but closing the database failed")
}

fn open_for_new_index(args: &Args) -> Result<Feed> {
    args.expect_one_kind()?;
    let missing =
        || usage(format_args!("there is no index {:?} yet, so give its --key", args.index));
    let key = args.key.as_ref().ok_or_else(missing)?;
    args.feed.open(key.spec(args.include.as_deref())?, || Ok(0))
}

fn create(args: &Args, db: &Database, feed: Feed) -> Result<()> {
    let options = args.index_options(&feed.schema);
    if !args.bulk {
        return insert_all(args, db, &db.create_index(&args.index, options)?, feed, Some(Tid(0)));
    }
    if args.threads > 1 || args.feed.commit_every.is_some() {
        output::note("--bulk builds on one thread, and commits once, at the end");
    }
    let rows = bulk::build(db, &args.index, options, feed)?;
    output::note(format_args!("built {:?} from {}", args.index, counted(rows, "row")));
    Ok(())
}

fn add(args: &Args, db: &Database, index: &Index) -> Result<()> {
    args.expect_agreement(index)?;
    let key = columns::key(index, args.key.as_ref().map(|key| key.text.as_str()))?;
    let key = columns::with_included(key, index, args.include.as_deref())?;
    let mut highest = index.known_highest_tid()?;
    let feed = args.feed.open(key, || {
        next_tid(index).inspect(|next| highest = Some(Tid(next.saturating_sub(1))))
    })?;
    columns::expect_same_names(index, &feed.schema)?;
    match (index.policy_warning(), &args.tree.policy) {
        // The index's own file may not load a library, but the user has now named it.
        (Some(_), Some(chain)) => index.set_policy(chain)?,
        (Some(warning), None) => output::warn(warning),
        (None, _) => {}
    }
    if args.bulk {
        output::note("the index exists, so --bulk inserts; highkey reindex packs it afterwards");
    }
    insert_all(args, db, index, feed, highest)
}

fn next_tid(index: &Index) -> Result<u64> {
    let _spinner = progress::spinner("finding the highest row id");
    let Some(Tid(highest)) = index.highest_tid()? else { return Ok(0) };
    let next = highest.checked_add(1).context("row ids have run out; pass --first-tid or --tid")?;
    output::note(format_args!("row ids continue from {next}"));
    Ok(next)
}

/// `highest` is the index's highest row id so far, or 0 if it is empty, if that is known.
fn insert_all(
    args: &Args,
    db: &Database,
    index: &Index,
    feed: Feed,
    highest: Option<Tid>,
) -> Result<()> {
    let is_hash = index.options().hash().is_some();
    args.hash.set_count_rule(index)?;
    // Loading a file again would give a hash index its first rows twice.
    let first_tid = feed.first_tid.filter(|_| !is_hash);
    let last_tid = match index.options().layout() {
        Layout::Postgres => Postgres::MAX_TID.0,
        _ => u64::MAX,
    };
    // If the next row has no id, the same load would only fail again.
    let has_ids = |first: u64, rows| first.checked_add(rows).is_some_and(|next| next <= last_tid);
    let outcome = |rows| match first_tid.filter(|&first| rows > 0 && has_ids(first, rows)) {
        Some(first) => format!(
            "{} kept, and loading the file again with --first-tid {first} adds the rest",
            first_rows_were(rows)
        ),
        None => format!("{} kept", first_rows_were(rows)),
    };
    let threads = usize::from(args.threads);
    let tally = feed.apply(db, |chunk| insert::chunk(db, index, chunk, threads), outcome)?;
    if let (Some(before), Some(loaded)) = (highest, tally.highest_tid) {
        // So that the next load need not read the whole index for it.
        index.set_known_highest_tid(before.max(loaded))?;
    }
    let repeats = match tally.rows - tally.changed {
        0 => String::new(),
        repeats => format!("; already there: {}", thousands(repeats)),
    };
    let added = counted(tally.changed, "row");
    output::note(format_args!("added {added} to {:?}{repeats}", index.name()));
    if is_hash { hash::report_load(index) } else { report_splits(index) }
}

/// An index counts its splits only while it is open, so this is the time to tell.
fn report_splits(index: &Index) -> Result<()> {
    let stats = index.stats()?;
    let splits = stats.splits.iter().map(|(name, &count)| format!("{name} {}", thousands(count)));
    let splits: Vec<_> = splits.collect();
    if !splits.is_empty() {
        output::note(format_args!("splits by policy: {}", splits.join(", ")));
    }
    if let Some(first) = stats.first_policy_faults.first() {
        output::warn(format_args!(
            "policy faults: {}, and the next policy was asked each time; the first: {first}",
            thousands(stats.policy_faults)
        ));
    }
    Ok(())
}
