//! Times the inserts and deletes that split, spread or merge.
//!
//! Reading the clock at every step would add to a run's own times, so this is a pass of its own, by
//! one thread and with no vacuum.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use highkey_core::Result;
use highkey_nbtree::MoveKind;
use highkey_page::NodeLayout;

use crate::index::{LabTree, dispatch};
use crate::outcome::per;
use crate::{Arm, Index, Pauses, Rows, Step};

/// What a step led to. The highest counts, as when a spread's parent splits.
const NOTHING: usize = 0;
const SPLIT: usize = 1;
const SPREAD: usize = 2;
const MERGE: usize = 3;

pub(crate) fn measure(rows: &Rows, arm: &Arm) -> Result<Pauses> {
    dispatch!(&mut Index::create(rows.schema(), arm)?.tree, tree => time_steps(tree, rows))
}

fn time_steps<L: NodeLayout>(tree: &mut LabTree<L>, rows: &Rows) -> Result<Pauses> {
    let seen = Arc::new(AtomicUsize::new(NOTHING));
    let (splits, moves) = (seen.clone(), seen.clone());
    tree.set_observer(move |_| _ = splits.fetch_max(SPLIT, Relaxed));
    tree.set_move_observer(move |event| {
        moves.fetch_max(if event.kind == MoveKind::Spread { SPREAD } else { MERGE }, Relaxed);
    });
    let mut totals = [(Duration::ZERO, 0); MERGE + 1];
    for step in rows.steps() {
        let started = Instant::now();
        match step {
            Step::Insert(entry) => tree.insert(entry)?,
            Step::Delete(entry) => tree.delete(entry.key, entry.tid)?,
        };
        let (time, count) = &mut totals[seen.swap(NOTHING, Relaxed)];
        (*time, *count) = (*time + started.elapsed(), *count + 1);
    }
    let mean = |what: usize| per(totals[what].0.as_nanos() as f64, totals[what].1);
    Ok(Pauses { split_ns: mean(SPLIT), spread_ns: mean(SPREAD), merge_ns: mean(MERGE) })
}
