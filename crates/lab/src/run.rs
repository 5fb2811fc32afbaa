//! Runs one arm: applies the rows, times lookups, and measures the index.
//!
//! Only calls into the tree are timed. Progress, vacuum and checking answers happen between them.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use highkey_core::{Error, PageStore, Result, Tid};
use highkey_page::NodeLayout;

use crate::history::History;
use crate::index::{LabTree, dispatch};
use crate::outcome::per;
use crate::trace::Record;
use crate::{Arm, Growth, Index, Move, Outcome, Rows, Split, Step, explain, pauses};

/// The rows are applied in this many rounds, each a point of the growth curve.
const ROUNDS: usize = 50;

/// What to measure besides the inserts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunOptions {
    /// How many lookups to time, after as many to warm the caches. At first 100,000.
    pub lookups: usize,
    /// Chooses the keys to look up.
    pub seed: u64,
    /// Whether to fill in [`Outcome::explanation`] and [`Outcome::rebuilt_pages`]. At first true.
    pub explain: bool,
    /// Whether to record every split, spread and merge, which slows inserts. At first false.
    pub trace: bool,
    /// Whether to fill in [`Outcome::pauses`], which builds the index once more if it had spreads or
    /// merges. At first false.
    pub pauses: bool,
}

impl Default for RunOptions {
    fn default() -> RunOptions {
        RunOptions { lookups: 100_000, seed: 1, explain: true, trace: false, pauses: false }
    }
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// This many of the rows' steps are done.
    Applied(usize),
    /// Lookups are being timed.
    LookingUp,
    /// The index is being measured and rebuilt.
    Explaining,
}

/// A finished run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Run {
    /// What it showed.
    pub outcome: Outcome,
    /// Its splits in order, if they were asked for.
    pub trace: Vec<Split>,
    /// Its spreads and merges, likewise.
    pub moves: Vec<Move>,
    /// The index that it built.
    pub index: Index,
}

/// Builds an arm's index from `rows` in their order, and measures it.
///
/// Threads share the rows by row id, so each entry's steps keep their order. If there are deletes and
/// no [upkeep](crate::Upkeep), the index is vacuumed fifty times along the way, unless the rows are a
/// [history](Rows::history), which takes one thread. A wrong answer to a lookup is an error.
pub fn run(
    rows: &Rows,
    arm: &Arm,
    options: &RunOptions,
    mut progress: impl FnMut(Progress),
) -> Result<Run> {
    arm.validate()?;
    let mut history = History::of(rows, arm);
    if history.is_some() && arm.threads > 1 {
        return Err(Error::InvalidInput("a history is replayed by one thread".into()));
    }
    let mut index = Index::create(rows.schema(), arm)?;
    let record = dispatch!(&mut index.tree, tree => Record::of(tree, options.trace));
    let mut outcome = describe(rows, arm);
    dispatch!(&index.tree, tree => {
        apply(tree, rows, history.as_mut(), &mut outcome, &mut progress)?;
        if let Some(history) = &mut history {
            // Its dead entries count for the size, but lookups must not find them.
            history.finish(tree)?;
            measure(tree, options, &mut outcome)?;
            history.remove_dead(tree)?;
            outcome.rows = rows.sorted().len() as u64;
        }
        progress(Progress::LookingUp);
        look_up(tree, rows, options, &mut outcome)?;
        outcome.cache_misses = index.pool_stats().misses;
        if history.is_none() {
            measure(tree, options, &mut outcome)?;
        }
    });
    let Record { splits, moves, spread_log_bytes, merge_log_bytes } =
        std::mem::take(&mut *record.lock());
    (outcome.spread_log_bytes, outcome.merge_log_bytes) = (spread_log_bytes, merge_log_bytes);
    if options.explain {
        progress(Progress::Explaining);
        let rebuilt = Index::rebuild(rows, arm)?;
        outcome.rebuilt_pages = Some(dispatch!(&rebuilt.tree, tree => tree.store().page_count()));
    }
    if options.pauses && outcome.has_moves() {
        outcome.pauses = Some(pauses::measure(rows, arm)?);
    }
    Ok(Run { outcome, trace: splits, moves, index })
}

fn describe(rows: &Rows, arm: &Arm) -> Outcome {
    Outcome {
        key: rows.schema().to_string(),
        schema: rows.schema().to_string(),
        layout: arm.layout,
        policy: arm.policy.clone(),
        chain: arm.chain.names().map(String::from).collect(),
        fillfactor: arm.fill_factor,
        threads: arm.threads,
        cache_bytes: arm.cache_bytes,
        upkeep: arm.has_upkeep(),
        ..Outcome::default()
    }
}

/// Applies the rows in rounds, and notes the size after each. The vacuums between rounds are not
/// timed.
fn apply<L: NodeLayout>(
    tree: &LabTree<L>,
    rows: &Rows,
    mut history: Option<&mut History<'_>>,
    outcome: &mut Outcome,
    progress: &mut dyn FnMut(Progress),
) -> Result<()> {
    let vacuums = rows.has_deletes() && history.is_none() && !outcome.upkeep;
    let threads = outcome.threads;
    let (round, mut elapsed) = (rows.len().div_ceil(ROUNDS).max(1), Duration::ZERO);
    for start in (0..rows.len()).step_by(round) {
        let end = rows.len().min(start + round);
        elapsed += match &mut history {
            Some(history) => {
                let started = Instant::now();
                history.apply(tree, start..end).map(|()| started.elapsed())?
            }
            None => {
                timed(threads, |thread| apply_share(tree, rows, start..end, thread, threads))?.1
            }
        };
        if vacuums {
            tree.vacuum()?;
        }
        outcome.growth.push(Growth(end as u64, tree.store().page_count()));
        progress(Progress::Applied(end));
    }
    outcome.insert_ns = per(elapsed.as_nanos() as f64, rows.len());
    Ok(())
}

fn apply_share<L: NodeLayout>(
    tree: &LabTree<L>,
    rows: &Rows,
    steps: Range<usize>,
    thread: usize,
    threads: usize,
) -> Result<()> {
    for step in steps.map(|index| rows.step(index)) {
        let (Step::Insert(entry) | Step::Delete(entry)) = step;
        if threads == 1 || entry.tid.0 % threads as u64 == thread as u64 {
            match step {
                Step::Insert(entry) => tree.insert(entry)?,
                Step::Delete(entry) => tree.delete(entry.key, entry.tid)?,
            };
        }
    }
    Ok(())
}

/// Times lookups of a sample of the keys after a pass to warm the cache, and checks every answer.
fn look_up<L: NodeLayout>(
    tree: &LabTree<L>,
    rows: &Rows,
    options: &RunOptions,
    outcome: &mut Outcome,
) -> Result<()> {
    if options.lookups == 0 {
        return Ok(());
    }
    // The warming half is other keys, or a pool smaller than the index would be flattered.
    let sample = rows.sample(2 * options.lookups, options.seed);
    let (count, threads) = (sample.len() / 2, outcome.threads);
    let pass = |from: usize| {
        timed(threads, |thread| {
            let share = from + count * thread / threads..from + count * (thread + 1) / threads;
            let mut answers = Vec::with_capacity(share.len());
            for index in share {
                answers.push(tree.first(sample.entry(index).key)?);
            }
            Ok(answers)
        })
    };
    let (warming, _) = pass(count)?;
    let visited = tree.stats().pages_visited;
    let (answers, elapsed) = pass(0)?;
    outcome.lookup_ns = per(elapsed.as_nanos() as f64, count);
    outcome.pages_per_lookup = per((tree.stats().pages_visited - visited) as f64, count);
    let answers = answers.into_iter().chain(warming).flatten();
    check_answers(rows, &sample, answers, tree.layout().orders_by_tid())
}

/// Where duplicates are in no order, any of a key's rows may come first.
fn check_answers(
    rows: &Rows,
    sample: &Rows,
    answers: impl Iterator<Item = Option<Tid>>,
    ordered: bool,
) -> Result<()> {
    for (index, answer) in answers.enumerate() {
        let asked = sample.entry(index);
        if !answer.is_some_and(|tid| tid == asked.tid || !ordered && rows.contains(asked.key, tid))
        {
            let (key, due) = (rows.schema().display_key(asked.key), asked.tid);
            let found = answer.map_or("nothing".into(), |tid| format!("row {tid}"));
            return Err(Error::InvalidInput(format!(
                "a lookup of {key} found {found} instead of row {due}; this is a bug in highkey"
            )));
        }
    }
    Ok(())
}

fn measure<L: NodeLayout>(
    tree: &LabTree<L>,
    options: &RunOptions,
    outcome: &mut Outcome,
) -> Result<()> {
    let (shape, stats) = (tree.shape()?, tree.stats());
    outcome.explanation =
        options.explain.then(|| explain::explain(tree, shape.pages)).transpose()?;
    outcome.dedup = tree.layout().deduplicates();
    outcome.rows = shape.rows;
    outcome.pages = shape.pages;
    outcome.leaf_pages = shape.leaf_pages;
    outcome.internal_pages = shape.internal_pages;
    outcome.levels = shape.levels;
    outcome.leaf_density = shape.leaf_density;
    outcome.log_bytes = tree.log().bytes();
    outcome.splits = stats.splits;
    outcome.aims = stats.aims;
    outcome.free_pages = shape.free_pages;
    outcome.spreads = stats.spreads;
    outcome.spreads_with_new_page = stats.spreads_with_new_page;
    outcome.merges = stats.merges;
    outcome.inner_merges = stats.inner_merges;
    outcome.policy_faults = stats.policy_faults;
    for fault in stats.first_policy_faults.iter().map(ToString::to_string) {
        if !outcome.first_policy_faults.contains(&fault) {
            outcome.first_policy_faults.push(fault);
        }
    }
    Ok(())
}

/// Runs `work` for each thread's number, the first on this thread.
fn timed<T: Send>(
    threads: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<(Vec<T>, Duration)> {
    let (work, start) = (&work, Instant::now());
    let results = thread::scope(|scope| {
        let spawn = |thread| {
            thread::Builder::new().spawn_scoped(scope, move || work(thread)).map_err(|cause| {
                let number = thread + 1;
                Error::InvalidInput(format!(
                    "cannot start thread {number} of {threads}: {cause}; use fewer threads"
                ))
            })
        };
        let others = (1..threads).map(spawn).collect::<Result<Vec<_>>>()?;
        let first = work(0);
        let others = others.into_iter().map(|other| other.join().expect("the tree does not panic"));
        std::iter::once(first).chain(others).collect::<Result<Vec<T>>>()
    })?;
    Ok((results, start.elapsed()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_answer_to_a_lookup_is_an_error() {
        let mut rows = Rows::new("n:int4".parse().unwrap());
        [7, 7].into_iter().for_each(|n| rows.push_values(n).unwrap());
        let sample = rows.sample(1, 0);
        let accepts = |answer: Option<u64>, ordered| {
            check_answers(&rows, &sample, [answer.map(Tid)].into_iter(), ordered).is_ok()
        };
        assert!(accepts(Some(0), true) && accepts(Some(1), false));
        assert!(!accepts(Some(1), true) && !accepts(Some(2), false) && !accepts(None, false));
    }
}
