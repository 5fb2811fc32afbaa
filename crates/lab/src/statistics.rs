//! Tells a real change in timings from noise.
//!
//! Arms take turns within each round ([`turns`]), so that the machine's drift falls on all alike,
//! and are compared round by round. The ratio is the Hodges-Lehmann estimate on the logarithms, and
//! its interval inverts Wilcoxon's signed-rank test. Neither assumes a shape for the noise, and a
//! round that another process disturbed weighs no more than its rank.
//!
//! ```
//! use highkey_lab::statistics::{Ratio, Verdict};
//!
//! let before = [100.0, 103.0, 98.0, 140.0, 101.0, 99.0, 102.0, 100.0];
//! let after = [111.0, 112.0, 109.0, 151.0, 110.0, 110.0, 113.0, 109.0];
//! let ratio = Ratio::of(&after, &before).unwrap();
//! assert_eq!(ratio.verdict(), Verdict::Higher);
//! assert_eq!(ratio.to_string(), "1.10 (1.08 to 1.11)");
//! ```

use std::fmt;

use serde::{Deserialize, Serialize};

/// How often an interval holds the true ratio. A matrix gives dozens of verdicts, and at 95% it
/// would nearly always include a false one.
pub const CONFIDENCE: f64 = 0.99;

/// The fewest rounds that can reach [`CONFIDENCE`].
pub const MIN_ROUNDS: usize = 8;

/// The most rounds that can be compared. The cost grows with the cube of their number.
pub const MAX_ROUNDS: usize = 500;

/// A smaller change is noise however steady it is: the placement of code and data causes as much.
const SMALLEST_CHANGE: f64 = 0.02;

/// The order in which `arms` arms run in a round. It rotates, and every second round runs the one
/// before it backwards, so that no arm is always first or always follows the same one.
pub fn turns(round: usize, arms: usize) -> impl Iterator<Item = usize> {
    (0..arms).map(move |turn| {
        let turn = if round.is_multiple_of(2) { turn } else { arms - 1 - turn };
        (round / 2 + turn) % arms
    })
}

/// One arm's timings as a multiple of another's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ratio {
    /// The best estimate.
    pub estimate: f64,
    /// The confidence interval; none from fewer than [`MIN_ROUNDS`] rounds.
    pub interval: Option<(f64, f64)>,
}

/// What a [`Ratio`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The arm's values are lower than the baseline's.
    Lower,
    /// They are higher.
    Higher,
    /// The interval includes 1, or the change is under 2%.
    WithinNoise,
    /// There is no interval.
    TooFewRounds,
}

impl Ratio {
    /// Compares two arms, given one value of each for every round.
    ///
    /// There is no ratio unless both have the same 1 to [`MAX_ROUNDS`] rounds, all above zero.
    pub fn of(arm: &[f64], baseline: &[f64]) -> Option<Ratio> {
        let usable = |value: &f64| value.is_finite() && *value > 0.0;
        let paired = arm.len() == baseline.len() && arm.len() <= MAX_ROUNDS;
        if !paired || !arm.iter().chain(baseline).all(usable) {
            return None;
        }
        let logs: Vec<_> = arm.iter().zip(baseline).map(|(a, b)| a.ln() - b.ln()).collect();
        let mut averages = Vec::new();
        for (index, a) in logs.iter().enumerate() {
            averages.extend(logs[index..].iter().map(|b| a.midpoint(*b)));
        }
        averages.sort_by(f64::total_cmp);
        let estimate = median(&averages)?.exp();
        let interval = critical_rank_sum(logs.len())
            .map(|rank| (averages[rank].exp(), averages[averages.len() - 1 - rank].exp()));
        Some(Ratio { estimate, interval })
    }

    /// Whether the arms differ, and which way.
    pub fn verdict(&self) -> Verdict {
        match self.interval {
            None => Verdict::TooFewRounds,
            Some((low, _)) if low > 1.0 && self.estimate >= 1.0 + SMALLEST_CHANGE => {
                Verdict::Higher
            }
            Some((_, high)) if high < 1.0 && self.estimate <= 1.0 - SMALLEST_CHANGE => {
                Verdict::Lower
            }
            Some(_) => Verdict::WithinNoise,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Verdict::Lower => "lower",
            Verdict::Higher => "higher",
            Verdict::WithinNoise => "within noise",
            Verdict::TooFewRounds => "too few rounds",
        })
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2}", self.estimate)?;
        if let Some((low, high)) = self.interval {
            write!(f, " ({low:.2} to {high:.2})")?;
        }
        match self.verdict() {
            Verdict::Lower | Verdict::Higher => Ok(()),
            doubt => write!(f, " {doubt}"),
        }
    }
}

/// The largest sum of ranks that equal arms reach, at either end, in only 1 - [`CONFIDENCE`] of runs.
fn critical_rank_sum(rounds: usize) -> Option<usize> {
    // With equal arms, each rank joins the sum on the toss of a coin.
    let mut chances = vec![0.0; rounds * (rounds + 1) / 4 + 1];
    chances[0] = 1.0;
    for rank in 1..=rounds {
        for sum in (0..chances.len()).rev() {
            let joined = sum.checked_sub(rank).map_or(0.0, |rest| chances[rest]);
            chances[sum] = f64::midpoint(chances[sum], joined);
        }
    }
    let mut tail = 0.0;
    let too_likely = chances.iter().position(|chance| {
        tail += chance;
        2.0 * tail > 1.0 - CONFIDENCE
    });
    too_likely?.checked_sub(1)
}

/// The middle value, unless there are no values.
pub fn median(values: &[f64]) -> Option<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

/// Ratios from several cases. The extremes are kept because a good mean can hide a bad case.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary<Case> {
    /// The geometric mean, in which halving and doubling cancel out.
    pub mean: f64,
    /// The case with the lowest ratio.
    pub lowest: (Case, f64),
    /// The case with the highest ratio.
    pub highest: (Case, f64),
}

impl<Case: Clone> Summary<Case> {
    /// Summarises positive ratios, unless there are none.
    pub fn of(ratios: impl IntoIterator<Item = (Case, f64)>) -> Option<Self> {
        let ratios: Vec<_> = ratios.into_iter().collect();
        let log_sum: f64 = ratios.iter().map(|(_, ratio)| ratio.ln()).sum();
        Some(Summary {
            mean: (log_sum / ratios.len() as f64).exp(),
            lowest: ratios.iter().min_by(|a, b| a.1.total_cmp(&b.1))?.clone(),
            highest: ratios.iter().max_by(|a, b| a.1.total_cmp(&b.1))?.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::*;

    const RUNS: usize = 1000;

    /// How many of [`RUNS`] runs get each verdict on a machine that slows down as it goes, favours
    /// whoever runs second, and sometimes stalls.
    fn count(slowdown: f64, rounds: usize, jitter: f64, wanted: &[Verdict]) -> usize {
        let mut rng = Pcg64Mcg::seed_from_u64(highkey_core::test_seed());
        let mut run = || {
            let (mut times, mut drift) = ([Vec::new(), Vec::new()], 1.0);
            for round in 0..rounds {
                for (turn, arm) in turns(round, 2).enumerate() {
                    drift *= 1.01;
                    let warmth = [1.0, 0.98][turn];
                    let stall = if rng.random_bool(0.02) { 3.0 } else { 1.0 };
                    let noise = 1.0 + rng.random_range(-jitter..jitter);
                    times[arm].push([1.0, slowdown][arm] * drift * warmth * stall * noise);
                }
            }
            Ratio::of(&times[1], &times[0]).unwrap().verdict()
        };
        (0..RUNS).filter(|_| wanted.contains(&run())).count()
    }

    #[test]
    fn identical_arms_differ_in_at_most_one_run_of_twenty() {
        for (rounds, jitter) in [(8, 0.01), (8, 0.5), (15, 0.05), (16, 0.5), (40, 0.2)] {
            let different = count(1.0, rounds, jitter, &[Verdict::Lower, Verdict::Higher]);
            assert!(different <= RUNS / 20, "{different} with {rounds} rounds, jitter {jitter}");
        }
    }

    #[test]
    fn a_planted_change_of_ten_percent_is_found() {
        assert!(count(1.1, 16, 0.05, &[Verdict::Higher]) >= RUNS * 9 / 10);
        assert!(count(1.1, 40, 0.05, &[Verdict::Higher]) >= RUNS * 99 / 100);
        assert!(count(0.9, 40, 0.05, &[Verdict::Lower]) >= RUNS * 99 / 100);
    }

    #[test]
    fn a_steady_change_under_two_percent_is_noise() {
        let verdict = |value| Ratio::of(&[value; 10], &[100.0; 10]).unwrap().verdict();
        assert_eq!([98.5, 101.5].map(verdict), [Verdict::WithinNoise; 2]);
        assert_eq!([97.5, 102.5].map(verdict), [Verdict::Lower, Verdict::Higher]);
    }

    #[test]
    fn critical_values_are_those_of_wilcoxons_table() {
        assert_eq!(critical_rank_sum(MIN_ROUNDS - 1), None);
        assert_eq!(
            [MIN_ROUNDS, 10, 15, 20, 30].map(critical_rank_sum),
            [0, 3, 15, 37, 109].map(Some)
        );
    }

    #[test]
    fn unusable_samples_give_no_ratio_and_few_give_no_verdict() {
        assert_eq!(Ratio::of(&[], &[]), None);
        assert_eq!(Ratio::of(&[1.0], &[1.0, 2.0]), None);
        assert_eq!(Ratio::of(&[1.0], &[0.0]), None);
        assert_eq!(Ratio::of(&[f64::NAN], &[1.0]), None);
        assert_eq!(Ratio::of(&[2.0], &[1.0]).unwrap().to_string(), "2.00 too few rounds");
    }

    #[test]
    fn every_arm_takes_every_turn_equally_often() {
        let mut taken = [[0; 3]; 3];
        for round in 0..6 {
            turns(round, 3).enumerate().for_each(|(turn, arm)| taken[arm][turn] += 1);
        }
        assert_eq!(taken, [[2; 3]; 3]);
    }

    #[test]
    fn a_summary_names_its_extremes() {
        let summary = Summary::of([("a", 0.5), ("b", 2.0), ("c", 1.0)]).unwrap();
        assert!((summary.mean - 1.0).abs() < 1e-12);
        assert_eq!((summary.lowest, summary.highest), (("a", 0.5), ("b", 2.0)));
    }
}
