//! Results as tables for a terminal: the measurements, the verdicts, and last the summary.

use std::fmt;

use highkey_lab::statistics::{CONFIDENCE, Ratio, Summary, Verdict};
use highkey_print::Table;

use super::{Comparison, Measurement, Results, Shard};

/// A heading, and how to get a cell under it. A column with no cells is left out.
type Column = (&'static str, fn(&Measurement) -> Option<String>);

const COLUMNS: [Column; 12] = [
    ("case", |result| result.against.is_none().then(|| result.case.clone())),
    ("arm", |result| Some(result.arm.clone())),
    ("pages", |result| Some(result.outcome.pages.to_string())),
    ("change", |result| Some(change(result.against.as_ref()?.pages))),
    ("leaf fill", |result| Some(format!("{:.1}%", result.outcome.leaf_density))),
    ("splits", |result| Some(result.outcome.total_splits().to_string())),
    ("spreads", |result| unless_zero(result.outcome.total_spreads() as f64)),
    ("merges", |result| unless_zero(result.outcome.total_merges() as f64)),
    ("free pages", |result| unless_zero(result.outcome.free_pages.into())),
    ("cache misses", |result| unless_zero(result.outcome.cache_misses as f64)),
    ("insert ns", |result| unless_zero(result.outcome.insert_ns)),
    ("lookup ns", |result| unless_zero(result.outcome.lookup_ns)),
];

fn unless_zero(value: f64) -> Option<String> {
    (value > 0.0).then(|| format!("{value:.0}"))
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n\n{}", self.plan.title, self.measurements())?;
        if self.has_verdicts() {
            let percent = 100.0 * CONFIDENCE;
            writeln!(f, "Times as a multiple of the first arm's, with {percent}% intervals\n")?;
            writeln!(f, "{}", self.verdicts())?;
        }
        for (arm, baseline) in self.pairs() {
            writeln!(f, "{arm} against {baseline}\n\n{}", self.summary(arm, baseline))?;
        }
        writeln!(f, "{}", self.conditions())?;
        self.provenance.iter().try_for_each(|run| writeln!(f, "{run}"))
    }
}

impl Results {
    /// The settings that a reader needs in order to repeat the run.
    pub(super) fn conditions(&self) -> String {
        let plan = &self.plan;
        let mut text = format!("seed {}, {} timed rounds", plan.seed, plan.rounds);
        if plan.tables.is_empty() || !plan.workloads.is_empty() {
            text += &format!(", workloads of {} rows", plan.rows);
        }
        if let [layout] = plan.layouts[..] {
            text += &format!(", {layout} layout");
        }
        if self.shard != Shard::ALL {
            text += &format!(", shard {}", self.shard);
        }
        text
    }

    fn measurements(&self) -> Table {
        let is_used =
            |(_, cell): &&Column| self.results.iter().any(|result| cell(result).is_some());
        let columns: Vec<_> = COLUMNS.iter().filter(is_used).collect();
        let mut table = Table::new(columns.iter().map(|(heading, _)| *heading));
        for result in &self.results {
            table.push(columns.iter().map(|(_, cell)| cell(result).unwrap_or_default()));
        }
        table
    }

    /// Whether any arm's times were compared with another's.
    pub(super) fn has_verdicts(&self) -> bool {
        self.comparisons().any(|(_, against)| against.insert.is_some())
    }

    /// Whether any arm spread or merged, so that the file's size is not the whole story.
    pub(super) fn has_moves(&self) -> bool {
        self.results.iter().any(|it| it.outcome.total_spreads() + it.outcome.total_merges() > 0)
    }

    fn comparisons(&self) -> impl Iterator<Item = (&Measurement, &Comparison)> {
        self.results.iter().filter_map(|result| Some((result, result.against.as_ref()?)))
    }

    pub(super) fn verdicts(&self) -> Table {
        let mut table = Table::new(["case", "arm", "insert", "lookup"]);
        let show = |ratio: Option<Ratio>| ratio.map(|ratio| ratio.to_string()).unwrap_or_default();
        for (result, against) in self.comparisons() {
            table.push([&result.case, &result.arm, &show(against.insert), &show(against.lookup)]);
        }
        table
    }

    /// Each arm with the one that it was compared with. Filters can give cases different firsts.
    pub(super) fn pairs(&self) -> Vec<(&str, &str)> {
        let mut pairs = Vec::new();
        for (result, against) in self.comparisons() {
            if !pairs.contains(&(&*result.arm, &*against.arm)) {
                pairs.push((&result.arm, &against.arm));
            }
        }
        pairs
    }

    /// Each case in which the two arms were compared.
    fn between(&self, arm: &str, baseline: &str) -> impl Iterator<Item = (&str, &Comparison)> {
        let cases = self
            .comparisons()
            .filter(move |(result, against)| result.arm == arm && against.arm == baseline);
        cases.map(|(result, against)| (&*result.case, against))
    }

    /// The ratios of insert times and of lookup times, case by case.
    pub(super) fn times(&self, arm: &str, baseline: &str) -> [(&str, Vec<(&str, Ratio)>); 2] {
        let ratios = |pick: fn(&Comparison) -> Option<Ratio>| {
            self.between(arm, baseline)
                .filter_map(|(case, against)| Some((case, pick(against)?)))
                .collect()
        };
        [
            ("insert time", ratios(|against| against.insert)),
            ("lookup time", ratios(|against| against.lookup)),
        ]
    }

    pub(super) fn summary(&self, arm: &str, baseline: &str) -> Table {
        let headings = ["", "geometric mean", "best", "worst"];
        let mut table =
            Table::new(headings.into_iter().chain(self.has_verdicts().then_some("verdicts")));
        let pages = self.between(arm, baseline).map(|(case, against)| (case, against.pages));
        table.push(summary_line("pages", pages));
        if self.has_moves() {
            let leaves = self.between(arm, baseline).map(|(case, against)| (case, against.leaves));
            let log = self.between(arm, baseline).map(|(case, against)| (case, against.log_bytes));
            table.push(summary_line("leaves", leaves));
            table.push(summary_line("log bytes", log));
        }
        for (measure, ratios) in self.times(arm, baseline) {
            if !ratios.is_empty() {
                let estimates = ratios.iter().map(|(case, ratio)| (*case, ratio.estimate));
                table.push(summary_line(measure, estimates).into_iter().chain([tally(&ratios)]));
            }
        }
        table
    }
}

/// A measure, its geometric mean, and its best and worst cases.
pub(crate) fn summary_line<'a>(
    measure: &str,
    ratios: impl Iterator<Item = (&'a str, f64)>,
) -> Vec<String> {
    let extreme = |(case, ratio)| format!("{} on {case}", change(ratio));
    let Some(summary) = Summary::of(ratios) else {
        return vec![measure.into(), "not measured".into()];
    };
    vec![measure.into(), change(summary.mean), extreme(summary.lowest), extreme(summary.highest)]
}

pub(super) fn tally(ratios: &[(&str, Ratio)]) -> String {
    let kinds = [
        (Verdict::Lower, "faster"),
        (Verdict::Higher, "slower"),
        (Verdict::WithinNoise, "within noise"),
        (Verdict::TooFewRounds, "with too few rounds"),
    ];
    let counts = kinds.into_iter().filter_map(|(kind, words)| {
        let count = ratios.iter().filter(|(_, ratio)| ratio.verdict() == kind).count();
        (count > 0).then(|| format!("{count} {words}"))
    });
    counts.collect::<Vec<_>>().join(", ")
}

pub(crate) fn change(ratio: f64) -> String {
    format!("{:+.1}%", 100.0 * (ratio - 1.0))
}
