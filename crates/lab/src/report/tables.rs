//! The tables that a terminal and a web page both show.

use std::collections::{BTreeMap, BTreeSet};

use highkey_key::Schema;
use highkey_print::{Table, bytes, change, file_size, thousands};

use super::figures::{nanoseconds, on_or_off, ratio};
use super::labels::{Named, SEPARATOR, explained};
use crate::{Advice, ByteUse, Explanation, Layout, Outcome};

/// How many of a layout's best are shown, besides those that a verdict names.
const ADVICE_SHOWN: usize = 8;

/// A row for each arm. Spreads, merges and their price in log are shown if any arm has some.
pub(super) fn results(heading: &str, arms: &[Named<'_>]) -> Table {
    let moves =
        MOVE_COLUMNS.iter().filter(|(_, is_shown, _)| arms.iter().any(|(_, o)| is_shown(o)));
    let sizes = [heading, "pages", "vs first", "size", "leaf fill", "rebuilt", "bloat", "levels"];
    let counts = ["splits"].into_iter().chain(moves.clone().map(|&(heading, ..)| heading));
    let mut table = Table::new(sizes.into_iter().chain(counts).chain(["insert", "lookup"]));
    for (at, (name, outcome)) in arms.iter().enumerate() {
        let against_first = change(ratio(outcome.pages, arms[0].1.pages));
        let cells = [
            name.clone(),
            thousands(outcome.pages),
            if at == 0 { String::new() } else { against_first },
            file_size(outcome.pages.into()),
            format!("{:.1}%", outcome.leaf_density),
            outcome.rebuilt_pages.map_or("-".into(), thousands),
            outcome.bloat().map_or("-".into(), |bloat| format!("{bloat:.2}x")),
            outcome.levels.to_string(),
            thousands(outcome.total_splits()),
        ];
        let times = [outcome.insert_ns, outcome.lookup_ns].map(nanoseconds);
        table.push(
            cells.into_iter().chain(moves.clone().map(|(.., cell)| cell(outcome))).chain(times),
        );
    }
    table
}

/// A heading, whether an outcome calls for the column, and its cell.
type Optional = (&'static str, fn(&Outcome) -> bool, fn(&Outcome) -> String);

const MOVE_COLUMNS: [Optional; 4] = [
    ("spreads", |o| o.total_spreads() > 0, |o| thousands(o.total_spreads())),
    ("merges", |o| o.total_merges() > 0, |o| thousands(o.total_merges())),
    // A merge frees a page, but does not shrink the file.
    ("free pages", |o| o.total_merges() > 0, |o| thousands(o.free_pages)),
    ("log", Outcome::has_moves, |o| bytes(o.log_bytes)),
];

/// A column for each arm that was explained.
pub(super) struct Explained<'a> {
    arms: Vec<(&'a Outcome, &'a Explanation)>,
    pub(super) table: Table,
}

impl<'a> Explained<'a> {
    pub(super) fn new(arms: &'a [Named<'a>]) -> Explained<'a> {
        let names = explained(arms).map(|(name, ..)| name);
        let table = Table::new(std::iter::once("").chain(names));
        Explained { arms: explained(arms).map(|(_, o, e)| (o, e)).collect(), table }
    }

    fn row(&mut self, name: &str, cell: impl Fn(&Outcome, &Explanation) -> String) {
        let cells = self.arms.iter().map(|(outcome, explanation)| cell(outcome, explanation));
        self.table.push(std::iter::once(name.to_owned()).chain(cells));
    }

    fn by_policy(&mut self, what: &str, counts: impl Fn(&Outcome) -> &BTreeMap<String, u64>) {
        let policies: BTreeSet<_> = self.arms.iter().flat_map(|(o, _)| counts(o).keys()).collect();
        for policy in policies {
            let count = |o: &Outcome| counts(o).get(policy).map_or("-".into(), |&n| thousands(n));
            self.row(&format!("{what} {policy}"), |outcome, _| count(outcome));
        }
    }

    pub(super) fn with_splits(mut self) -> Self {
        self.by_policy("splits decided by", |outcome| &outcome.splits);
        self.by_policy("splits aimed by", |outcome| &outcome.aims);
        self.by_policy("spreads decided by", |outcome| &outcome.spreads);
        self.count_if_any("spreads that added a page", |outcome| outcome.spreads_with_new_page);
        self.by_policy("merges decided by", |outcome| &outcome.merges);
        self.count_if_any("merges of inner pages", |outcome| outcome.inner_merges);
        self
    }

    /// A row that is left out if all its figures are 0.
    fn row_if_any(
        &mut self,
        name: &str,
        figure: impl Fn(&Outcome) -> u64,
        cell: impl Fn(u64, &Outcome) -> String,
    ) {
        if self.arms.iter().any(|(outcome, _)| figure(outcome) > 0) {
            self.row(name, |o, _| if figure(o) > 0 { cell(figure(o), o) } else { "-".into() });
        }
    }

    fn count_if_any(&mut self, name: &str, count: impl Fn(&Outcome) -> u64) {
        self.row_if_any(name, count, |count, _| thousands(count));
    }

    fn move_costs(&mut self) {
        let of_log = |part, o: &Outcome| with_share(bytes(part), part as f64 / o.log_bytes as f64);
        self.row_if_any("log written by spreads", |o| o.spread_log_bytes, of_log);
        self.row_if_any("log written by merges", |o| o.merge_log_bytes, of_log);
        let names = ["an insert that splits", "an insert that spreads", "a delete that merges"];
        for (at, name) in names.into_iter().enumerate() {
            let time = |o: &Outcome| {
                o.pauses.map_or(0, |p| [p.split_ns, p.spread_ns, p.merge_ns][at] as u64)
            };
            self.row_if_any(&format!("time of {name}"), time, |time, _| nanoseconds(time as f64));
        }
    }

    /// A row for each tenth of fill that some leaf has.
    pub(super) fn with_histogram(mut self) -> Self {
        for tenth in 0..10 {
            if self.arms.iter().any(|(_, explanation)| explanation.fill_histogram[tenth] > 0) {
                let name = format!("leaves {}-{}% full", 10 * tenth, 10 * tenth + 9 + tenth / 9);
                self.row(&name, |outcome, explanation| {
                    let leaves = explanation.fill_histogram[tenth];
                    with_share(thousands(leaves), ratio(leaves, outcome.leaf_pages))
                });
            }
        }
        self
    }

    pub(super) fn with_bytes(mut self) -> Self {
        for (at, (name, _)) in ByteUse::default().parts().into_iter().enumerate() {
            self.row(&format!("bytes: {name}"), |_, explanation| {
                let (part, total) = (explanation.bytes.parts()[at].1, explanation.bytes.total());
                with_share(bytes(part), part as f64 / total as f64)
            });
        }
        self
    }

    pub(super) fn with_costs(mut self) -> Self {
        self.row("mean pivot", |_, explanation| format!("{:.1} B", explanation.pivot_bytes));
        self.row("duplicates needlessly spread", |_, e| thousands(e.spread_duplicates));
        self.row("pages visited by a lookup", |o, _| format!("{:.2}", o.pages_per_lookup));
        self.row("log written", |outcome, _| bytes(outcome.log_bytes));
        self.move_costs();
        self.row("size against a rebuild", |outcome, _| outcome.bloat().map_or("-".into(), change));
        self
    }

    pub(super) fn with_gap(mut self) -> Self {
        self.table.push([""]);
        self
    }
}

fn with_share(figure: String, share: f64) -> String {
    format!("{figure} {:>3.0}%", 100.0 * share)
}

/// The advice of each layout in turn.
pub(super) fn by_layout(advice: &[Advice]) -> impl Iterator<Item = (Layout, &[Advice])> {
    advice.chunk_by(|a, b| a.layout == b.layout).map(|ranked| (ranked[0].layout, ranked))
}

/// The best of one layout's ranked advice under each constraint, with that constraint in words.
pub(super) fn picks(ranked: &[Advice]) -> impl Iterator<Item = (&'static str, &Advice)> {
    let constraints = [
        ("Smallest in stock PostgreSQL, in this column order", true, true),
        ("Smallest in stock PostgreSQL", false, true),
        ("Smallest in this column order", true, false),
        ("Smallest", false, false),
    ];
    constraints.into_iter().filter_map(|(words, same_order, stock)| {
        let fits = |a: &&Advice| !(same_order && a.reordered) && (a.stock_postgres || !stock);
        Some((words, ranked.iter().filter(fits).min_by(|a, b| a.ratio.total_cmp(&b.ratio))?))
    })
}

pub(super) fn advice(ranked: &[Advice]) -> Table {
    let headings = ["rank", "columns", "policy", "fill factor", "dedup", "pages", "as it grows"];
    let has_price = ranked.iter().any(|advice| advice.spreads + advice.merges > 0);
    let price = ["log", "time"].into_iter().filter(|_| has_price);
    let mut table = Table::new(headings.into_iter().chain(price).chain(["stock PostgreSQL", ""]));
    let is_pick = |advice: &Advice| picks(ranked).any(|(_, pick)| pick.rank == advice.rank);
    for advice in ranked.iter().filter(|a| a.rank <= ADVICE_SHOWN || a.starting_point || is_pick(a))
    {
        let varies =
            ranked.iter().any(|it| it.policy == advice.policy && it.upkeep != advice.upkeep);
        let upkeep = varies.then(|| format!("{SEPARATOR}upkeep {}", on_or_off(advice.upkeep)));
        let cells = [
            advice.rank.to_string(),
            column_names(&advice.key),
            advice.policy.clone() + &upkeep.unwrap_or_default(),
            advice.fillfactor.to_string(),
            on_or_off(advice.dedup).into(),
            thousands(advice.pages),
            change(advice.ratio),
        ];
        let price = [format!("{:.2}x", advice.log_ratio), format!("~{:.1}x", advice.time_ratio)];
        let remarks = [
            if advice.stock_postgres { "yes" } else { "no" }.into(),
            if advice.starting_point { "starting point" } else { "" }.into(),
        ];
        table.push(cells.into_iter().chain(price.into_iter().filter(|_| has_price)).chain(remarks));
    }
    table
}

/// A schema's key columns without their types.
pub(super) fn column_names(schema: &str) -> String {
    let Ok(parsed) = schema.parse::<Schema>() else { return schema.to_owned() };
    let names = parsed
        .key_columns()
        .iter()
        .map(|column| format!("{}{}", column.name(), column.order_suffix()));
    names.collect::<Vec<_>>().join(",")
}
