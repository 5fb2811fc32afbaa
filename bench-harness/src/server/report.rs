//! A server's results as tables for a terminal, as CSV, and as the lab's web page.

use std::fmt;
use std::io::{self, Write};

use highkey_lab::report::{Case, Report};
use highkey_lab::statistics::{CONFIDENCE, Verdict};
use highkey_lab::{Layout, Outcome};
use highkey_print::{CsvWriter, Table};

use super::{IndexResult, Measurement, Results};
use crate::matrix::{change, summary_line};

/// One index under one chain.
struct Line<'a> {
    arm: &'a Measurement,
    index: &'a IndexResult,
    /// Its pages as a multiple of those under the first chain, unless this is that chain.
    ratio: Option<f64>,
}

impl Line<'_> {
    fn case(&self) -> String {
        format!("{} {}", self.arm.script, self.index.name)
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n\n{}", self.plan.title, self.sizes())?;
        for (heading, table) in self.comparisons() {
            writeln!(f, "{heading}\n\n{table}")?;
        }
        writeln!(f, "{}\n{}", self.conditions(), self.provenance)
    }
}

impl Results {
    /// For each script and index, a line for each chain.
    fn cases(&self) -> Vec<Vec<Line<'_>>> {
        let mut cases = Vec::new();
        for arms in self.results.chunk_by(|a, b| a.script == b.script) {
            for first in &arms[0].indexes {
                let lines = arms.iter().filter_map(|arm| {
                    let index = arm.indexes.iter().find(|index| index.name == first.name)?;
                    let ratio = f64::from(index.pages) / f64::from(first.pages);
                    Some(Line { arm, index, ratio: arm.against.is_some().then_some(ratio) })
                });
                cases.push(lines.collect());
            }
        }
        cases
    }

    fn conditions(&self) -> String {
        let (server, plan) = (&self.server, &self.plan);
        format!("PostgreSQL {server}, seed {}, {} timed rounds", plan.seed, plan.rounds)
    }

    fn sizes(&self) -> Table {
        let headings =
            ["index", "arm", "pages", "change", "leaf fill", "rebuilt", "splits", "faults"];
        let mut table = Table::new(headings);
        for line in self.cases().iter().flatten() {
            table.push([
                if line.ratio.is_none() { line.case() } else { String::new() },
                line.arm.policy.clone(),
                line.index.pages.to_string(),
                line.ratio.map(change).unwrap_or_default(),
                format!("{:.1}%", line.index.leaf_density),
                line.index.rebuilt_pages.to_string(),
                line.index.splits.values().sum::<u64>().to_string(),
                line.index.policy_faults.to_string(),
            ]);
        }
        table
    }

    /// The costs of each script, and then each chain's sizes in sum, under their headings.
    fn comparisons(&self) -> Vec<(String, Table)> {
        let heading = match self.plan.rounds {
            0 => "WAL".to_owned(),
            _ => format!("WAL, and throughput with {}% intervals", 100.0 * CONFIDENCE),
        };
        let (mut tables, cases) = (vec![(heading, self.costs())], self.cases());
        for policy in self.plan.policies.iter().skip(1) {
            let lines = cases.iter().flatten().filter(|line| line.arm.policy == *policy);
            let ratios: Vec<_> =
                lines.filter_map(|line| Some((line.case(), line.ratio?))).collect();
            let mut table = Table::new(["", "geometric mean", "best", "worst"]);
            table.push(summary_line("pages", ratios.iter().map(|(case, ratio)| (&**case, *ratio))));
            tables.push((format!("{policy} against {}", self.plan.policies[0]), table));
        }
        tables
    }

    fn costs(&self) -> Table {
        let headings = ["script", "arm", "WAL bytes", "change", "tps", "against the first"];
        let columns = if self.plan.rounds == 0 { 4 } else { headings.len() };
        let mut table = Table::new(headings.into_iter().take(columns));
        for arm in &self.results {
            let against = arm.against.as_ref();
            let verdict = against.and_then(|against| against.tps).map(|tps| match tps.verdict() {
                Verdict::Higher => format!("{tps} faster"),
                Verdict::Lower => format!("{tps} slower"),
                _ => tps.to_string(),
            });
            let cells = [
                arm.script.clone(),
                arm.policy.clone(),
                arm.wal_bytes.to_string(),
                against.map(|against| change(against.wal_bytes)).unwrap_or_default(),
                format!("{:.1}", arm.tps),
                verdict.unwrap_or_default(),
            ];
            table.push(cells.into_iter().take(columns));
        }
        table
    }

    /// Writes a header and a line for each index under each chain. No field can be taken for a formula.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let mut csv = CsvWriter::new(out);
        for (number, line) in self.cases().iter().flatten().enumerate() {
            let (header, values): (Vec<_>, Vec<_>) = self.fields(line).into_iter().unzip();
            if number == 0 {
                csv.row(header)?;
            }
            csv.row(values)?;
        }
        csv.finish()
    }

    fn fields(&self, &Line { arm, index, ratio }: &Line<'_>) -> Vec<(&'static str, String)> {
        let figure = |value: Option<f64>| value.map(|it| format!("{it:.4}")).unwrap_or_default();
        let against = arm.against.as_ref();
        let tps = against.and_then(|against| against.tps);
        let (low, high) = tps.and_then(|tps| tps.interval).unzip();
        vec![
            ("script", arm.script.clone()),
            ("index", index.name.clone()),
            ("policy", arm.policy.clone()),
            ("pages", index.pages.to_string()),
            ("leaf_density", format!("{:.2}", index.leaf_density)),
            ("rebuilt_pages", index.rebuilt_pages.to_string()),
            ("splits", index.splits.values().sum::<u64>().to_string()),
            ("policy_faults", index.policy_faults.to_string()),
            ("wal_bytes", arm.wal_bytes.to_string()),
            ("tps", figure((arm.tps > 0.0).then_some(arm.tps))),
            ("against", against.map(|against| against.arm.clone()).unwrap_or_default()),
            ("pages_ratio", figure(ratio)),
            ("wal_ratio", figure(against.map(|against| against.wal_bytes))),
            ("tps_ratio", figure(tps.map(|tps| tps.estimate))),
            ("tps_low", figure(low)),
            ("tps_high", figure(high)),
            ("tps_verdict", tps.map(|tps| tps.verdict().to_string()).unwrap_or_default()),
            ("seed", self.plan.seed.to_string()),
            ("server", self.server.clone()),
            ("commit", self.provenance.commit.clone()),
            ("machine", self.provenance.machine.clone()),
        ]
    }

    /// One self-contained web page.
    pub fn html(&self) -> String {
        let mut report = Report::new(&self.plan.title);
        let case =
            |lines: &Vec<Line<'_>>| Case::new(lines[0].case(), lines.iter().map(outcome).collect());
        report.cases = self.cases().iter().map(case).collect();
        report.tables = self.comparisons();
        report.findings.push(format!("Measured with {}.", self.conditions()));
        report.seed = Some(self.plan.seed);
        report.commit = Some(self.provenance.commit.clone());
        report.machine = Some(self.provenance.machine.clone());
        report.html()
    }
}

fn outcome(&Line { arm, index, .. }: &Line<'_>) -> Outcome {
    let mut outcome = Outcome::default();
    outcome.layout = Layout::Postgres;
    outcome.policy.clone_from(&arm.policy);
    outcome.rows = index.rows;
    outcome.fillfactor = index.fillfactor;
    // The page remarks on deduplication only where an experiment has turned it off.
    outcome.dedup = true;
    outcome.pages = index.pages;
    outcome.levels = index.levels;
    outcome.leaf_density = index.leaf_density;
    outcome.rebuilt_pages = Some(index.rebuilt_pages);
    outcome.splits.clone_from(&index.splits);
    outcome.policy_faults = index.policy_faults;
    outcome.first_policy_faults.clone_from(&index.last_faults);
    outcome
}
