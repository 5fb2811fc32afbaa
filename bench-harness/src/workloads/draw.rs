//! The random choices that the patterns are made of.

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use rand::distr::uniform::{SampleRange, SampleUniform};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

pub(crate) struct Draw(Pcg64Mcg);

impl Draw {
    pub(crate) fn new(seed: u64) -> Self {
        Self(Pcg64Mcg::seed_from_u64(seed))
    }

    pub(crate) fn within<T: SampleUniform>(&mut self, range: impl SampleRange<T>) -> T {
        self.0.random_range(range)
    }

    pub(super) fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    pub(crate) fn one_of<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.within(0..choices.len())]
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        items.shuffle(&mut self.0);
    }

    /// A standard normal value, by the Box-Muller transform.
    pub(super) fn normal(&mut self) -> f64 {
        let radius = (-2.0 * self.within(f64::EPSILON..1.0).ln()).sqrt();
        radius * self.within(0.0..TAU).cos()
    }

    /// Lower-case letters.
    pub(super) fn word(&mut self, length: RangeInclusive<usize>) -> String {
        (0..self.within(length)).map(|_| self.within('a'..='z')).collect()
    }

    pub(super) fn words(&mut self, count: usize, length: RangeInclusive<usize>) -> Vec<String> {
        (0..count).map(|_| self.word(length.clone())).collect()
    }
}

/// Choices of which the nth is drawn in proportion to 1/n.
pub(super) struct Zipf<T> {
    choices: Vec<T>,
    /// The sum of the weights up to and including each choice's.
    sums: Vec<f64>,
}

impl<T> Zipf<T> {
    pub(super) fn new(choices: Vec<T>) -> Self {
        let sums = (1..=choices.len()).scan(0.0, |sum, rank| {
            *sum += 1.0 / rank as f64;
            Some(*sum)
        });
        Self { sums: sums.collect(), choices }
    }

    pub(super) fn pick(&self, draw: &mut Draw) -> &T {
        let point = draw.within(0.0..self.sums[self.sums.len() - 1]);
        &self.choices[self.sums.partition_point(|&sum| sum < point)]
    }
}
