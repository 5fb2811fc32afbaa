//! Tries the timing statistics on real timings whose true ratio is known.
//!
//! Three arms look keys up in one index. Two do the same number of lookups, and the third a tenth
//! more, so the right verdicts are "within noise" and "higher, 1.10".

use std::io::Write;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use highkey_lab::statistics::{CONFIDENCE, Ratio, Verdict, turns};
use highkey_lab::{Arm, Index, Layout, Rows};
use highkey_plugin::Registry;
use highkey_print::Table;

use crate::Provenance;
use crate::matrix::Plan;
use crate::workloads::Workload;

const RUNS: u64 = 20;

/// Makes twenty runs with the plan's rows, rounds, lookups and seed, and writes their verdicts.
pub fn run(plan: &Plan, mut out: impl Write) -> Result<()> {
    let Plan { rounds, lookups, seed, .. } = *plan;
    plan.check_sizes()?;
    ensure!(rounds > 0 && lookups >= 10, "calibration needs a round, and at least 10 lookups");
    let rows = Workload::named("random")?.with_rows(plan.rows).with_seed(seed).lab_rows();
    let index =
        Index::rebuild(&rows, &Arm::named(Layout::Packed, "default", &Registry::builtin())?)?;
    let mut table = Table::new(["run", "identical arms", "a tenth more work"]);
    let (mut false_alarms, mut found) = (0, 0);
    for run in 1..=RUNS {
        let sample = rows.sample(lookups + lookups / 10, seed.wrapping_add(run));
        time(&index, &sample, sample.len())?;
        let mut times = [const { Vec::new() }; 3];
        for arm in (0..rounds).flat_map(|round| turns(round, 3)) {
            times[arm].push(time(&index, &sample, [lookups, lookups, sample.len()][arm])?);
        }
        let ratio = |arm: usize| Ratio::of(&times[arm], &times[0]).context("the clock stood still");
        let (same, slower) = (ratio(1)?, ratio(2)?);
        false_alarms += usize::from(matches!(same.verdict(), Verdict::Lower | Verdict::Higher));
        found += usize::from(slower.verdict() == Verdict::Higher);
        table.push([run.to_string(), same.to_string(), slower.to_string()]);
    }
    writeln!(
        out,
        "{table}\nIdentical arms were called different in {false_alarms} of {RUNS} runs."
    )?;
    writeln!(out, "The planted slowdown was found in {found} of {RUNS}.")?;
    let percent = 100.0 * CONFIDENCE;
    writeln!(out, "{rounds} rounds of {lookups} lookups, {percent}% intervals, seed {seed}")?;
    Ok(writeln!(out, "{}", Provenance::current())?)
}

fn time(index: &Index, sample: &Rows, lookups: usize) -> Result<f64> {
    let start = Instant::now();
    for entry in (0..lookups).map(|nth| sample.entry(nth)) {
        ensure!(index.first(entry.key)? == Some(entry.tid), "a lookup missed row {}", entry.tid);
    }
    Ok(start.elapsed().as_secs_f64())
}
