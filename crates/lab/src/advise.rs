//! Searches for a smaller index of the same rows.
//!
//! Every column order is tried under every arm. Fill factors and deduplication are then varied only
//! for the given order and the best one, which keeps the search to a few dozen runs.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use highkey_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{Admission, Arm, Growth, Layout, Outcome, Rows, RunOptions, run};

const FILL_FACTORS: [u8; 3] = [70, 90, 100];
/// Up to this many columns, every order is tried. Beyond, each column is tried in front.
const FULLY_PERMUTED: usize = 3;

/// One way to index the rows, and the size that it gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Advice {
    /// Its place among its layout's, from 1.
    pub rank: usize,
    /// The key's columns, in the order tried.
    pub key: String,
    /// The format of the pages.
    pub layout: Layout,
    /// The chain, as given.
    pub policy: String,
    /// The fill factor, in percent.
    pub fillfactor: u8,
    /// Whether posting lists were in use.
    pub dedup: bool,
    /// Pages in the whole file.
    pub pages: u32,
    /// The share of the leaves' capacity in use, in percent.
    pub leaf_density: f64,
    /// The size against the starting point's, as a [mean](Growth::mean_ratio) over the growth
    /// curve: 0.8 is a fifth smaller.
    pub ratio: f64,
    /// Whether this is the starting point.
    pub starting_point: bool,
    /// Whether the columns are in another order, which suits other queries.
    pub reordered: bool,
    /// Whether an unmodified PostgreSQL can do it, with `CREATE INDEX` alone.
    pub stock_postgres: bool,
    /// Whether deletes freed and merged pages.
    #[serde(default)]
    pub upkeep: bool,
    /// Full leaves that were spread.
    #[serde(default)]
    pub spreads: u64,
    /// Pages that were merged.
    #[serde(default)]
    pub merges: u64,
    /// The bytes logged, against the starting point's.
    #[serde(default)]
    pub log_ratio: f64,
    /// The time of the inserts and deletes against the starting point's. It is rough: each is from
    /// one run, beside others.
    #[serde(default)]
    pub time_ratio: f64,
}

/// Varies the arms, and ranks each layout's results: those that stock PostgreSQL can do before the
/// others, and each from the smallest. Of equals, the one that changes least comes first.
///
/// A layout's starting point is its first arm with the chain that its indexes usually have (`auto`
/// in `packed`, otherwise `postgres`), or else its first arm.
/// Runs share the machine's cores, and `on_run` is called after each.
pub fn advise(rows: &Rows, arms: &[Arm], on_run: impl Fn() + Sync) -> Result<Vec<Advice>> {
    let mut advice = Vec::new();
    for layout in [Layout::Postgres, Layout::Postgres11, Layout::Packed] {
        let mut arms: Vec<Arm> = arms.iter().filter(|arm| arm.layout == layout).cloned().collect();
        arms.iter_mut().for_each(|arm| arm.threads = 1);
        let usual = if layout == Layout::Packed { "auto" } else { "postgres" };
        arms.sort_by_key(|arm| arm.policy != usual);
        if !arms.is_empty() {
            advice.extend(rank(search(rows, &arms, &on_run)?));
        }
    }
    Ok(advice)
}

/// The outcomes of one layout's arms and their variations, the starting point first.
fn search(rows: &Rows, arms: &[Arm], on_run: &(impl Fn() + Sync)) -> Result<Vec<Outcome>> {
    let mut outcomes = run_all(rows, arms, on_run)?;
    let start = outcomes[0].growth.clone();
    let smallest = |outcomes: &[Outcome]| {
        outcomes.iter().map(|it| Growth::mean_ratio(&it.growth, &start)).fold(f64::MAX, f64::min)
    };
    let (mut fewest, mut best) = (smallest(&outcomes), None);
    let variations = variations(arms, outcomes[0].dedup);
    outcomes.extend(run_all(rows, &variations, on_run)?);
    for order in other_orders(rows.schema().key_columns().len()) {
        let rows =
            rows.reordered(&order).map_err(|error| Error::InvalidInput(error.to_string()))?;
        // Another order pads its columns differently, which can take a key over the limit.
        let admission = Admission::new(arms[0].layout, rows.schema());
        if (0..rows.len()).all(|index| admission.check(rows.entry(index)).is_ok()) {
            let tried = run_all(&rows, arms, on_run)?;
            if smallest(&tried) < fewest {
                (fewest, best) = (smallest(&tried), Some(rows));
            }
            outcomes.extend(tried);
        }
    }
    if let Some(rows) = best {
        outcomes.extend(run_all(&rows, &variations, on_run)?);
    }
    Ok(outcomes)
}

/// The arms with one setting changed, less those that are among them already.
fn variations(arms: &[Arm], has_postings: bool) -> Vec<Arm> {
    let mut all = arms.to_vec();
    for arm in arms {
        let fills = FILL_FACTORS.map(|fill_factor| Arm { fill_factor, ..arm.clone() });
        // An arm that asked for posting lists and got none cannot have them.
        let toggled = (has_postings || !arm.deduplicate && arm.layout != Layout::Postgres11)
            .then(|| Arm { deduplicate: !arm.deduplicate, ..arm.clone() });
        for new in fills.into_iter().chain(toggled) {
            let settings = |arm: &Arm| {
                (arm.policy.clone(), arm.fill_factor, arm.deduplicate, arm.has_upkeep())
            };
            if all.iter().all(|old| settings(old) != settings(&new)) {
                all.push(new);
            }
        }
    }
    all.split_off(arms.len())
}

fn other_orders(columns: usize) -> Vec<Vec<usize>> {
    let mut orders = Vec::new();
    for first in 0..columns {
        let mut order: Vec<_> = (0..columns).collect();
        order[..=first].rotate_right(1);
        orders.push(order.clone());
        if columns == FULLY_PERMUTED {
            order.swap(1, 2);
            orders.push(order);
        }
    }
    orders.split_off(1)
}

/// Runs the arms on all processors, and returns their outcomes in the arms' order.
fn run_all(rows: &Rows, arms: &[Arm], on_run: &(impl Fn() + Sync)) -> Result<Vec<Outcome>> {
    let options = RunOptions { lookups: 0, explain: false, ..RunOptions::default() };
    let next = AtomicUsize::new(0);
    let work = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let taken = taken.map_while(|index| Some((index, arms.get(index)?)));
        let done = taken.map(|(index, arm)| Ok((index, run(rows, arm, &options, |_| ())?.outcome)));
        done.inspect(|_| on_run()).collect::<Result<Vec<_>>>()
    };
    let workers = thread::available_parallelism().map_or(1, NonZero::get).min(arms.len());
    let mut outcomes = thread::scope(|scope| {
        // This thread works too, so the runs are all done however few others can start.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let others: Vec<_> = (1..workers).map_while(spawn).collect();
        let own = work();
        let shares = others.into_iter().map(|other| other.join().expect("a run does not panic"));
        shares.chain([own]).collect::<Result<Vec<_>>>()
    })?
    .concat();
    outcomes.sort_by_key(|&(index, _)| index);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}

/// Compares every outcome with the first. What a stock server can do comes first, since that is
/// what its user can act on.
fn rank(outcomes: Vec<Outcome>) -> Vec<Advice> {
    let start = outcomes[0].clone();
    let against = |own: f64, first: f64| if first > 0.0 { own / first } else { 1.0 };
    let describe = |(tried, outcome): (usize, Outcome)| Advice {
        rank: 0,
        layout: outcome.layout,
        fillfactor: outcome.fillfactor,
        dedup: outcome.dedup,
        pages: outcome.pages,
        leaf_density: outcome.leaf_density,
        ratio: Growth::mean_ratio(&outcome.growth, &start.growth),
        starting_point: tried == 0,
        reordered: outcome.schema != start.schema,
        upkeep: outcome.upkeep,
        spreads: outcome.total_spreads(),
        merges: outcome.total_merges(),
        log_ratio: against(outcome.log_bytes as f64, start.log_bytes as f64),
        time_ratio: against(outcome.insert_ns, start.insert_ns),
        stock_postgres: match outcome.layout {
            _ if outcome.upkeep => false,
            Layout::Packed => false,
            Layout::Postgres => outcome.policy == "postgres",
            Layout::Postgres11 => ["default", "postgres", "postgres11"].contains(&&*outcome.policy),
        },
        key: outcome.schema,
        policy: outcome.policy,
    };
    let mut advice: Vec<_> = outcomes.into_iter().enumerate().map(describe).collect();
    advice
        .sort_by(|a, b| b.stock_postgres.cmp(&a.stock_postgres).then(a.ratio.total_cmp(&b.ratio)));
    (1..).zip(&mut advice).for_each(|(rank, advice)| advice.rank = rank);
    advice
}
