//! Decides what survives one accident.

use rand::RngExt;
use rand_pcg::Pcg64Mcg;

/// One accident's temper. Fair coins alone would almost never keep all of a long write, or all but
/// one sector of it, so each accident draws its own odds.
pub(crate) struct Luck<'a> {
    rng: &'a mut Pcg64Mcg,
    keep_odds: f64,
}

impl<'a> Luck<'a> {
    pub(crate) fn draw(rng: &'a mut Pcg64Mcg) -> Luck<'a> {
        const ODDS: [f64; 6] = [0.0, 0.2, 0.5, 0.5, 0.9, 1.0];
        Luck { keep_odds: ODDS[rng.random_range(0..ODDS.len())], rng }
    }

    pub(crate) fn keeps(&mut self) -> bool {
        self.rng.random_bool(self.keep_odds)
    }

    /// Which of `count` unsynced versions survives, oldest first; `None` for the synced one.
    pub(crate) fn version(&mut self, count: usize) -> Option<usize> {
        if count == 0 || !self.keeps() {
            None
        } else if self.keeps() {
            Some(count - 1)
        } else {
            Some(self.rng.random_range(0..count))
        }
    }
}
