//! Finds the runs on a leaf: stretches of rows that are arriving in key order, or its reverse.
//!
//! A run's head is the end that grows. Invariant: a [`Run`] is steady and still growing. A wrong
//! guess costs more than a missed run, so each test leans towards finding nothing.

use super::history::{History, Sample};

/// Paces within this factor of each other count as the same.
const SAME_PACE: f64 = 3.0;

/// An eighth of a page is the least that matters, and the most that may go unexplained.
const EIGHTH: f64 = 0.125;

/// A stretch of samples that grows at one end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub(super) ascends: bool,
    /// The index of the sample at its head.
    pub(super) head: usize,
    /// The index of the sample at its other end.
    pub(super) tail: usize,
    /// The share of the page that it holds.
    pub(super) share: f64,
    /// The age of its oldest sample.
    span: u64,
    /// Whether no other run was found on the page.
    pub(super) alone: bool,
}

impl Run {
    /// If lasting runs make up the page's newer half, the one whose head is nearest the middle.
    pub(super) fn lasting(history: &History) -> Option<Self> {
        let (mut count, mut explained) = (0, 0.0);
        let run = history
            .stretches(history.warm)
            .filter_map(|(start, stretch)| Self::up_to_head(history, start, stretch))
            .inspect(|run| (count, explained) = (count + 1, explained + run.share))
            .min_by_key(|run| (2 * run.head + 1).abs_diff(history.samples().len()))?;
        let alone = count == 1;
        let convinces = explained >= (1.0 - EIGHTH) / 2.0 && !(alone && run.began_here(history));
        convinces.then_some(Self { alone, ..run })
    }

    /// The whole page as one run, if late rows blur the line between its older and newer halves.
    pub(super) fn ragged(history: &History) -> Option<Self> {
        // Rows that arrive at one pace have evenly spread ages, in whatever order they land.
        let doubles =
            |from: u64, to: u64| (SAME_PACE / 2.0..=SAME_PACE).contains(&(to as f64 / from as f64));
        if !doubles(history.hot, history.warm) || !doubles(history.warm, history.oldest()) {
            return None;
        }
        let samples = history.samples();
        let run = Self::either_way(history, 0, samples, SAME_PACE / 2.0)?;
        let (left, right) = samples.split_at(samples.len() / 2);
        let behind = if run.ascends { left } else { right };
        let late = behind.iter().filter(|sample| sample.age <= history.warm).count();
        // Random keys put a quarter of the samples there. Bursts that lie in order do not mingle.
        let eighth = EIGHTH * samples.len() as f64;
        let pieces = history.stretches(history.warm).count();
        ((late as f64) < eighth && pieces as f64 > eighth / 2.0).then_some(run)
    }

    /// A run that is far newer than all else on the page, and so may end at any time.
    pub(super) fn burst(history: &History) -> Option<Self> {
        let stretches = history.stretches(history.fresh(EIGHTH)?);
        let (start, stretch) = stretches.max_by_key(|(_, stretch)| stretch.len())?;
        Self::either_way(history, start, stretch, SAME_PACE).filter(|run| run.share >= EIGHTH)
    }

    /// The pages that the run would fill, at its present pace, in this time.
    pub(super) fn pages_in(&self, time: u64) -> f64 {
        self.share * time as f64 / self.span as f64
    }

    /// Whether the rows at the edge behind the run are far too old to be its own.
    fn began_here(&self, history: &History) -> bool {
        let samples = history.samples();
        let edge = if self.ascends { 0 } else { samples.len() - 1 };
        let distance = (self.head.abs_diff(edge) + 1) as f64 / samples.len() as f64;
        self.pages_in(samples[edge].age) > SAME_PACE * distance
    }

    /// The run that heads for the end where a stretch is hot, without what lies beyond its head.
    fn up_to_head(history: &History, start: usize, stretch: &[Sample]) -> Option<Self> {
        let is_hot = |sample: &Sample| sample.age <= history.hot;
        let (first, last) = (stretch.iter().position(is_hot)?, stretch.iter().rposition(is_hot)?);
        if first > stretch.len() - 1 - last {
            Self::new(history, start, &stretch[..=last], true, SAME_PACE)
        } else {
            Self::new(history, start + first, &stretch[first..], false, SAME_PACE)
        }
    }

    fn either_way(history: &History, start: usize, body: &[Sample], slack: f64) -> Option<Self> {
        [true, false].into_iter().find_map(|up| Self::new(history, start, body, up, slack))
    }

    fn new(
        history: &History,
        start: usize,
        body: &[Sample],
        ascends: bool,
        slack: f64,
    ) -> Option<Self> {
        if !is_steady(body, ascends, slack) {
            return None;
        }
        let ages = body.iter().map(|sample| sample.age);
        let (idle, span) = (ages.clone().min()?, ages.max()?);
        let end = start + body.len() - 1;
        let (head, tail) = if ascends { (end, start) } else { (start, end) };
        let share = body.len() as f64 / history.samples().len() as f64;
        let grows = idle as f64 * SAME_PACE <= (span - idle) as f64;
        grows.then_some(Self { ascends, head, tail, share, span, alone: true })
    }
}

/// Whether each quarter is newer than the one behind it, by more than an even step over `slack`.
///
/// Means hide local disorder. Two bursts side by side fail, as one step takes all of their time.
fn is_steady(body: &[Sample], ascends: bool, slack: f64) -> bool {
    if body.len() < 4 {
        return false;
    }
    let mut ages: [f64; 4] = std::array::from_fn(|quarter| {
        let part = &body[quarter * body.len() / 4..(quarter + 1) * body.len() / 4];
        part.iter().map(|sample| sample.age as f64).sum::<f64>() / part.len() as f64
    });
    if ascends {
        ages.reverse();
    }
    // Single rows arrive too unevenly to be held to more than their order.
    let least = if body.len() < 8 { 0.0 } else { (ages[3] - ages[0]) / 3.0 / slack };
    ages.windows(2).all(|pair| pair[1] - pair[0] > least.max(0.0))
}
