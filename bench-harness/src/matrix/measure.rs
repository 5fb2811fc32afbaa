//! Runs a plan's cases, one after another.
//!
//! Each arm is first run once for its sizes and explanation, which also warms the machine. Only the
//! rounds that follow are timed.

use std::borrow::Cow;

use anyhow::{Context, Result};
use highkey_lab::statistics::{median, turns};
use highkey_lab::{Arm, Layout, Outcome, Rows, RunOptions};

use super::plan::Case;
use super::{Comparison, Measurement, Plan, Policies, Results, Shard, source};
use crate::Provenance;
use crate::workloads::{RowIds, Workload};

/// What a run tells of while it works.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A case is about to run.
    Case {
        /// Its name.
        name: &'a str,
        /// How many have run.
        done: usize,
        /// How many there are.
        total: usize,
    },
    /// Something that the user should know, such as a column's inferred type.
    Note(&'a str),
}

/// Runs one shard of a plan. Mistakes in the plan are found before anything runs.
pub fn run(
    plan: &Plan,
    policies: &Policies,
    shard: Shard,
    tell: &mut dyn FnMut(Event<'_>),
) -> Result<Results> {
    let mut work = Vec::new();
    for (number, case) in plan.cases()?.into_iter().enumerate() {
        let arms: Vec<_> =
            case.arms.iter().map(|(_, cell)| policies.arm(cell)).collect::<Result<_>>()?;
        if shard.holds(number) {
            work.push((number, case, arms));
        }
    }
    let (total, mut results) = (work.len(), Vec::new());
    for (done, (number, case, arms)) in work.into_iter().enumerate() {
        tell(Event::Case { name: &case.name, done, total });
        results.extend(measure(plan, number, &case, arms, tell).context(case.name)?);
    }
    Ok(Results { plan: plan.clone(), shard, provenance: vec![Provenance::current()], results })
}

/// Measures one case. A cache that is given as a share is a share of the first arm's index, so
/// that all arms have the same memory.
fn measure(
    plan: &Plan,
    number: usize,
    case: &Case,
    mut arms: Vec<Arm>,
    tell: &mut dyn FnMut(Event<'_>),
) -> Result<Vec<Measurement>> {
    let cells: Vec<_> = case.arms.iter().map(|(_, cell)| cell).collect();
    let mut layouts: Vec<_> = cells.iter().map(|cell| cell.layout).collect();
    layouts.dedup();
    let original = rows_of(plan, &cells[0].workload, &layouts, tell)?;
    let rows = cells.iter().map(|cell| match cell.row_ids {
        RowIds::Ascending => Cow::Borrowed(&original),
        order => Cow::Owned(source::renumber(&original, order, plan.seed)),
    });
    let rows: Vec<_> = rows.collect();

    let (first, mut first_pages) = (arms[0].clone(), None);
    for (arm, cell) in arms.iter_mut().zip(&cells) {
        arm.cache_bytes = cell.cache.bytes(|| match first_pages {
            Some(pages) => Ok(pages),
            None => Ok(*first_pages.insert(once(plan, &rows[0], &first, None)?.pages)),
        })?;
    }

    let mut measured = Vec::new();
    for (((name, cell), arm), rows) in case.arms.iter().zip(&arms).zip(&rows) {
        let outcome = once(plan, rows, arm, None)?;
        for fault in &outcome.first_policy_faults {
            tell(Event::Note(&format!("{} {name}: {fault}", case.name)));
        }
        measured.push(Measurement {
            case: case.name.clone(),
            case_number: number,
            arm: name.clone(),
            cell: cell.clone(),
            outcome,
            insert_rounds: Vec::new(),
            lookup_rounds: Vec::new(),
            against: None,
        });
    }
    for round in 0..plan.rounds {
        for arm in turns(round, arms.len()) {
            let outcome = once(plan, &rows[arm], &arms[arm], Some(round))?;
            measured[arm].insert_rounds.push(outcome.insert_ns);
            measured[arm].lookup_rounds.push(outcome.lookup_ns);
        }
    }
    conclude(&mut measured);
    Ok(measured)
}

/// One timed round of an arm, or with no round the run that explains it.
fn once(plan: &Plan, rows: &Rows, arm: &Arm, round: Option<usize>) -> Result<Outcome> {
    let mut options = RunOptions::default();
    (options.lookups, options.explain) = (plan.lookups, round.is_none());
    options.seed = plan.seed.wrapping_add(round.map_or(0, |round| round as u64 + 1));
    Ok(highkey_lab::run(rows, arm, &options, |_| ())?.outcome)
}

fn conclude(arms: &mut [Measurement]) {
    for arm in arms.iter_mut() {
        arm.outcome.insert_ns = median(&arm.insert_rounds).unwrap_or(0.0);
        arm.outcome.lookup_ns = median(&arm.lookup_rounds).unwrap_or(0.0);
    }
    if let [first, others @ ..] = arms {
        others.iter_mut().for_each(|arm| arm.against = Some(Comparison::of(arm, first)));
    }
}

/// The rows of a workload or table, which must suit each of `layouts`.
fn rows_of(
    plan: &Plan,
    name: &str,
    layouts: &[Layout],
    tell: &mut dyn FnMut(Event<'_>),
) -> Result<Rows> {
    match plan.table(name) {
        Some(table) => table.read(&plan.folder, layouts, |note| tell(Event::Note(note))),
        None => Ok(name.parse::<Workload>()?.with_rows(plan.rows).with_seed(plan.seed).lab_rows()),
    }
}
