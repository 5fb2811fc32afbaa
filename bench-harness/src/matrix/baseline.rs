//! Compares results with those saved from an earlier run.
//!
//! Sizes compare exactly. Times from two runs were not taken in turns, so they get no verdict.

use std::fmt;

use anyhow::{Result, ensure};
use highkey_print::Table;

use super::text::{change, summary_line};
use super::{Measurement, Results};

/// How the cells that two runs share have changed. `Display` gives it as tables.
#[derive(Debug)]
pub struct Drift<'a> {
    /// Each shared cell's name, then its measurement before and now.
    pairs: Vec<(String, &'a Measurement, &'a Measurement)>,
    before: &'a Results,
    now: &'a Results,
}

impl<'a> Drift<'a> {
    /// Fails unless the runs had the same rows and share a cell.
    pub fn new(before: &'a Results, now: &'a Results) -> Result<Self> {
        before.check_same_rows(&now.plan)?;
        let pairs = now.results.iter().filter_map(|new| {
            let old = before.results.iter().find(|old| old.cell == new.cell)?;
            Some((format!("{} {}", new.case, new.arm), old, new))
        });
        let pairs: Vec<_> = pairs.collect();
        ensure!(!pairs.is_empty(), "the baseline has none of this run's cells");
        for (name, old, new) in &pairs {
            let data = |result: &Measurement| (result.outcome.rows, result.outcome.schema.clone());
            ensure!(data(old) == data(new), "{name} had other rows or columns in the baseline");
        }
        Ok(Self { pairs, before, now })
    }

    /// Fails if any cell's pages grew by more than `percent`.
    pub fn check_growth(&self, percent: f64) -> Result<()> {
        for (name, ratio) in self.ratios(pages) {
            let grown = change(ratio);
            ensure!(
                ratio <= 1.0 + percent / 100.0,
                "{name}: {grown} pages, past the {percent}% allowed"
            );
        }
        Ok(())
    }

    fn ratios(&self, measure: fn(&Measurement) -> f64) -> impl Iterator<Item = (&str, f64)> {
        let ratios =
            self.pairs.iter().map(move |(name, old, new)| (&**name, measure(new) / measure(old)));
        // A run of no rounds has no times.
        ratios.filter(|(_, ratio)| ratio.is_normal())
    }
}

impl Results {
    /// Fails unless `plan` generates the rows that these results were measured on.
    pub fn check_same_rows(&self, plan: &super::Plan) -> Result<()> {
        let (rows, seed) = (self.plan.rows, self.plan.seed);
        ensure!(
            (rows, seed) == (plan.rows, plan.seed),
            "the baseline is of other rows; run with --rows {rows} --seed {seed}"
        );
        Ok(())
    }
}

fn pages(result: &Measurement) -> f64 {
    result.outcome.pages.into()
}

impl fmt::Display for Drift<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origins: Vec<_> = self.before.provenance.iter().map(ToString::to_string).collect();
        writeln!(f, "Against the baseline ({})\n", origins.join("; "))?;
        let changed: Vec<_> =
            self.pairs.iter().filter(|(_, old, new)| pages(old) != pages(new)).collect();
        let mut table = Table::new(["cell", "pages before", "now", "change"]);
        for (name, old, new) in &changed {
            let (old, new) = (pages(old), pages(new));
            table.push([name, &old.to_string(), &new.to_string(), &change(new / old)]);
        }
        if !changed.is_empty() {
            writeln!(f, "{table}")?;
        }
        let mut summary = Table::new(["", "geometric mean", "best", "worst"]);
        summary.push(summary_line("pages", self.ratios(pages)));
        summary.push(summary_line("insert time", self.ratios(|result| result.outcome.insert_ns)));
        summary.push(summary_line("lookup time", self.ratios(|result| result.outcome.lookup_ns)));
        let shared = self.pairs.len();
        let (new, gone) =
            (self.now.results.len() - shared, self.before.results.len().saturating_sub(shared));
        writeln!(
            f,
            "{summary}\n{} of {shared} cells changed size; {new} are new, and {gone} were not run.",
            changed.len()
        )?;
        writeln!(f, "The two runs did not take turns, so their times are only a hint.")
    }
}
