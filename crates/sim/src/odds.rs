//! Decides what survives one power cut or failed sync.

use rand::RngExt;
use rand_pcg::Pcg64Mcg;

/// How likely an unsynced write is to survive. Fair coins alone would almost never keep all of a long
/// write, or all but one sector of it, so each failure draws its own odds.
pub(crate) struct Odds<'a> {
    rng: &'a mut Pcg64Mcg,
    of_keeping: f64,
}

impl<'a> Odds<'a> {
    pub(crate) fn draw(rng: &'a mut Pcg64Mcg) -> Odds<'a> {
        const ODDS: [f64; 6] = [0.0, 0.2, 0.5, 0.5, 0.9, 1.0];
        Odds { of_keeping: ODDS[rng.random_range(0..ODDS.len())], rng }
    }

    pub(crate) fn keeps(&mut self) -> bool {
        self.rng.random_bool(self.of_keeping)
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
