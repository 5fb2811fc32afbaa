//! Reports and traces for spreadsheets.

use std::collections::BTreeMap;
use std::io::{self, Write};

use highkey_print::CsvWriter;

use super::Report;
use crate::{Advice, ByteUse, Explanation, Move, MoveKind, Outcome, Run, Split};

/// A column's heading, and how to get its field.
type Column<T> = (&'static str, fn(&T) -> String);

const ARM: &[Column<Outcome>] = &[
    ("key", |o| o.key.clone()),
    ("layout", |o| o.layout.to_string()),
    ("policy", |o| o.policy.clone()),
    ("fillfactor", |o| o.fillfactor.to_string()),
    ("dedup", |o| o.dedup.to_string()),
    ("threads", |o| o.threads.to_string()),
    ("cache_bytes", |o| o.cache_bytes.to_string()),
];

/// It belongs with the arm's, but released columns keep their places.
const UPKEEP: Column<Outcome> = ("upkeep", |o| o.upkeep.to_string());

const RESULT: &[Column<Outcome>] = &[
    ("rows", |o| o.rows.to_string()),
    ("pages", |o| o.pages.to_string()),
    ("leaf_pages", |o| o.leaf_pages.to_string()),
    ("internal_pages", |o| o.internal_pages.to_string()),
    ("levels", |o| o.levels.to_string()),
    ("leaf_density", |o| format!("{:.2}", o.leaf_density)),
    ("splits", |o| o.total_splits().to_string()),
    ("splits_by_policy", |o| by_policy(&o.splits)),
    ("policy_faults", |o| o.policy_faults.to_string()),
    ("rebuilt_pages", |o| optional(o.rebuilt_pages)),
    ("insert_ns", |o| format!("{:.1}", o.insert_ns)),
    ("lookup_ns", |o| format!("{:.1}", o.lookup_ns)),
    ("pages_per_lookup", |o| format!("{:.2}", o.pages_per_lookup)),
    ("log_bytes", |o| o.log_bytes.to_string()),
    ("key_bytes", |o| bytes(o, |bytes| bytes.keys)),
    ("row_id_bytes", |o| bytes(o, |bytes| bytes.row_ids)),
    ("overhead_bytes", |o| bytes(o, |bytes| bytes.overhead)),
    ("free_bytes", |o| bytes(o, |bytes| bytes.free)),
    ("pivot_bytes", |o| explained(o, |e| format!("{:.1}", e.pivot_bytes))),
    ("spread_duplicates", |o| explained(o, |e| e.spread_duplicates.to_string())),
    UPKEEP,
    ("free_pages", |o| o.free_pages.to_string()),
    ("spreads", |o| o.total_spreads().to_string()),
    ("spreads_by_policy", |o| by_policy(&o.spreads)),
    ("spreads_with_new_page", |o| o.spreads_with_new_page.to_string()),
    ("merges", |o| o.total_merges().to_string()),
    ("merges_by_policy", |o| by_policy(&o.merges)),
    ("spread_log_bytes", |o| o.spread_log_bytes.to_string()),
    ("merge_log_bytes", |o| o.merge_log_bytes.to_string()),
    ("split_ns", |o| optional(o.pauses.map(|it| format!("{:.1}", it.split_ns)))),
    ("spread_ns", |o| optional(o.pauses.map(|it| format!("{:.1}", it.spread_ns)))),
    ("merge_ns", |o| optional(o.pauses.map(|it| format!("{:.1}", it.merge_ns)))),
];

const ADVICE: &[Column<Advice>] = &[
    ("rank", |a| a.rank.to_string()),
    ("key", |a| a.key.clone()),
    ("layout", |a| a.layout.to_string()),
    ("policy", |a| a.policy.clone()),
    ("fillfactor", |a| a.fillfactor.to_string()),
    ("dedup", |a| a.dedup.to_string()),
    ("pages", |a| a.pages.to_string()),
    ("leaf_density", |a| format!("{:.2}", a.leaf_density)),
    ("ratio", |a| format!("{:.4}", a.ratio)),
    ("starting_point", |a| a.starting_point.to_string()),
    ("reordered", |a| a.reordered.to_string()),
    ("stock_postgres", |a| a.stock_postgres.to_string()),
    ("upkeep", |a| a.upkeep.to_string()),
    ("spreads", |a| a.spreads.to_string()),
    ("merges", |a| a.merges.to_string()),
    ("log_ratio", |a| format!("{:.4}", a.log_ratio)),
    ("time_ratio", |a| format!("{:.2}", a.time_ratio)),
];

const SPLIT: &[Column<Split>] = &[
    ("level", |s| s.level.to_string()),
    ("left_page", |s| s.left_page.to_string()),
    ("right_page", |s| s.right_page.to_string()),
    ("rightmost", |s| s.rightmost.to_string()),
    ("items", |s| s.items.to_string()),
    ("new_item", |s| optional(s.new_item)),
    ("first_right", |s| s.first_right.to_string()),
    ("ratio", |s| format!("{:.3}", s.ratio)),
    ("aim", |s| format!("{:.3}", s.aim)),
    ("aimed_by", |s| optional(s.aimed_by.as_ref())),
    ("decided_by", |s| s.decided_by.clone()),
    ("left_key", |s| s.left_key.clone()),
    ("right_key", |s| s.right_key.clone()),
    ("pivot", |s| s.pivot.clone()),
];

/// Those of a split's columns that a spread or merge has too.
const SHARED: &[Column<Move>] = &[
    ("level", |m| m.level.to_string()),
    ("left_page", |m| optional(m.pages.first())),
    ("right_page", |m| optional(m.pages.last())),
    ("decided_by", |m| m.decided_by.clone()),
    ("pivot", |m| m.pivots.join(" ")),
];

const MOVE: &[Column<Move>] = &[
    ("pages", |m| m.pages.iter().map(u32::to_string).collect::<Vec<_>>().join(" ")),
    ("fill_before", |m| fills(&m.fill_before)),
    ("fill_after", |m| fills(&m.fill_after)),
    ("log_bytes", |m| m.log_bytes.to_string()),
];

fn fills(fills: &[Option<f64>]) -> String {
    let show = |fill: &Option<f64>| fill.map_or("none".into(), |fill| format!("{fill:.3}"));
    fills.iter().map(show).collect::<Vec<_>>().join(" ")
}

fn by_policy(counts: &BTreeMap<String, u64>) -> String {
    counts.iter().map(|(name, count)| format!("{name}:{count}")).collect::<Vec<_>>().join(" ")
}

fn optional(value: Option<impl ToString>) -> String {
    value.map_or_else(String::new, |value| value.to_string())
}

fn explained(outcome: &Outcome, field: fn(&Explanation) -> String) -> String {
    optional(outcome.explanation.as_ref().map(field))
}

fn bytes(outcome: &Outcome, part: fn(ByteUse) -> u64) -> String {
    optional(outcome.explanation.as_ref().map(|explanation| part(explanation.bytes)))
}

fn headings<T>(columns: &[Column<T>]) -> impl Iterator<Item = &'static str> {
    columns.iter().map(|column| column.0)
}

fn fields<T>(columns: &[Column<T>], row: &T) -> impl Iterator<Item = String> {
    columns.iter().map(|column| column.1(row))
}

impl Report {
    /// Writes a row for each outcome; or, if there is advice, for each piece of that.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let mut csv = CsvWriter::new(out);
        if self.advice().next().is_some() {
            csv.row(headings(ADVICE))?;
            self.advice().try_for_each(|advice| csv.row(fields(ADVICE, advice)))?;
        } else {
            let columns = [ARM, RESULT].concat();
            csv.row(headings(&columns))?;
            self.outcomes().try_for_each(|outcome| csv.row(fields(&columns, outcome)))?;
        }
        csv.finish()
    }
}

/// Writes the splits, spreads and merges of one or more runs as CSV, each row naming its arm.
#[derive(Debug)]
pub struct TraceWriter<W: Write>(CsvWriter<W>);

impl<W: Write> TraceWriter<W> {
    /// Writes the headings.
    pub fn new(out: W) -> io::Result<TraceWriter<W>> {
        let mut csv = CsvWriter::new(out);
        let released = headings(ARM).chain(headings(SPLIT));
        csv.row(released.chain([UPKEEP.0, "kind"]).chain(headings(MOVE)))?;
        Ok(TraceWriter(csv))
    }

    /// Writes one run's splits.
    pub fn add(&mut self, outcome: &Outcome, splits: &[Split]) -> io::Result<()> {
        splits.iter().try_for_each(|split| {
            self.row(outcome, fields(SPLIT, split), "split", MOVE.iter().map(|_| String::new()))
        })
    }

    /// Writes one run's splits, spreads and merges, in their order.
    pub fn add_run(&mut self, run: &Run) -> io::Result<()> {
        let mut written = 0;
        for moved in &run.moves {
            self.add(
                &run.outcome,
                run.trace.get(written..moved.splits_before).unwrap_or_default(),
            )?;
            written = moved.splits_before;
            let shared = headings(SPLIT).map(|heading| {
                optional(SHARED.iter().find(|it| it.0 == heading).map(|column| column.1(moved)))
            });
            let kind = if moved.kind == MoveKind::Spread { "spread" } else { "merge" };
            self.row(&run.outcome, shared, kind, fields(MOVE, moved))?;
        }
        self.add(&run.outcome, run.trace.get(written..).unwrap_or_default())
    }

    fn row(
        &mut self,
        outcome: &Outcome,
        of_split: impl Iterator<Item = String>,
        kind: &str,
        of_move: impl Iterator<Item = String>,
    ) -> io::Result<()> {
        let released = fields(ARM, outcome).chain(of_split);
        self.0.row(released.chain([UPKEEP.1(outcome), kind.into()]).chain(of_move))
    }

    /// Writes what is still buffered.
    pub fn finish(self) -> io::Result<()> {
        self.0.finish()
    }
}
