//! A policy that answers at random, to show that no answer can harm a tree.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use highkey_policy::{Answer, Chain, Definition, LeafView, Merge, SplitPolicy, SplitView, Spread};
use rand::prelude::*;
use rand_pcg::Pcg64;

/// Cuts, spreads and merges at random, the impossible included.
#[derive(Debug)]
pub struct Erratic {
    next_seed: AtomicU64,
}

impl Erratic {
    /// Its name in chains.
    pub const NAME: &str = "erratic";

    /// Each policy made from this gives the same answers to the same questions in the same order.
    pub fn definition(seed: u64) -> Definition {
        let make = move || Erratic { next_seed: AtomicU64::new(seed.rotate_left(32)) };
        let definition =
            Definition::new(Erratic::NAME, "Answers at random", &[], move |_| Ok(make()));
        definition.with_spreads(true).with_merges(true)
    }

    /// A chain of this policy alone.
    pub fn chain(seed: u64) -> Chain {
        Chain::new().then_create(Erratic::definition(seed), "").expect("it has no settings")
    }

    /// A generator for each answer, so that no lock is held while a sibling is waited for.
    fn rng(&self) -> Pcg64 {
        Pcg64::seed_from_u64(self.next_seed.fetch_add(1, Relaxed))
    }
}

impl SplitPolicy for Erratic {
    fn choose(&self, view: &SplitView<'_>, _aim: f64) -> Answer {
        let (rng, points) = (&mut self.rng(), view.points());
        match rng.random_range(0..8) {
            0 => Answer::Pass,
            1 => Answer::Aim(rng.random_range(-0.5..1.5)),
            2 => Answer::Split(rng.random_range(0..view.items().len() + 2)),
            3 => points[0].split(),
            4 => points[points.len() - 1].split(),
            _ => points[rng.random_range(0..points.len())].split(),
        }
    }

    fn choose_spread(
        &self,
        _page: &SplitView<'_>,
        leaf: &LeafView<'_>,
        _aim: f64,
    ) -> Option<Spread> {
        let rng = &mut self.rng();
        let (siblings, total) = leaf.totals().take(rng.random_range(0..6)).last()?;
        let mut spread = Spread::even(siblings, rng.random(), total);
        match rng.random_range(0..8) {
            0 => spread.siblings = rng.random_range(0..7),
            1..4 => spread.fills = spread.fills.map(|_| rng.random_range(-0.02..1.02)),
            4 => spread.kept_columns = spread.kept_columns.map(|_| rng.random_range(0..4)),
            _ => {}
        }
        Some(spread)
    }

    fn choose_merge(&self, leaf: &LeafView<'_>) -> Merge {
        let rng = &mut self.rng();
        match rng.random_range(0..8) {
            0 => Merge::Pass,
            1 => Merge::Keep,
            2..4 => Merge::Into {
                siblings: rng.random_range(0..6),
                fullest: rng.random_range(0.0..1.1),
            },
            _ => Merge::if_below(leaf, 2.0, 1.0, 4),
        }
    }
}
