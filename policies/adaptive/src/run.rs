//! Finds the runs on a leaf: stretches of recent rows that arrived in key order, or its reverse.
//!
//! A run's head is the end that grows. Invariant: runs do not overlap, and each is still growing.

use highkey_policy::Item;

use super::history::{History, Sample};

/// The fewest samples that can show a trend.
const SHORTEST: usize = 4;

/// The share of the evidence that must agree before it is believed.
pub(super) const MAJORITY: f64 = 0.75;

/// A run whose pace is this many times faster than the page's began here, and lately.
const BURST: f64 = 4.0;

/// A stretch of the page's newer half that grows at one end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub(super) ascends: bool,
    /// The index of the sample at its head.
    pub(super) head: usize,
    /// The samples it holds.
    pub(super) len: usize,
    /// The age of the oldest of them.
    span: u64,
}

/// The page's runs, from left to right.
pub(super) fn runs(history: &History) -> impl Iterator<Item = Run> {
    let warm = |sample: &Sample| sample.age <= history.warm;
    let stretches = history.samples().split(move |sample| !warm(sample));
    let mut next = 0;
    stretches.filter_map(move |stretch| {
        let start = next;
        next += stretch.len() + 1;
        Run::in_stretch(stretch, start, history.hot)
    })
}

impl Run {
    fn in_stretch(stretch: &[Sample], start: usize, hot: u64) -> Option<Self> {
        let is_hot = |sample: &Sample| sample.age <= hot;
        let (first, last) = (stretch.iter().position(is_hot)?, stretch.iter().rposition(is_hot)?);
        let ascends = first > stretch.len() - 1 - last;
        let (head, body) =
            if ascends { (last, &stretch[..=last]) } else { (first, &stretch[first..]) };
        let ages = body.iter().map(|sample| sample.age);
        let (idle, span) = (ages.clone().min()?, ages.max()?);
        // A run that has been idle for longer than it took to arrive is over.
        let is_run = body.len() >= SHORTEST && idle <= span - idle && has_trend(body, ascends);
        is_run.then_some(Self { ascends, head: start + head, len: body.len(), span })
    }

    /// The pages that the run would fill, at its present pace, in this time.
    pub(super) fn pages_in(&self, time: u64, history: &History) -> f64 {
        self.len as f64 / history.samples().len() as f64 * time as f64 / self.span as f64
    }

    /// Whether the rows at the edge behind the run are far too old to be its own.
    pub(super) fn is_burst(&self, history: &History) -> bool {
        let samples = history.samples();
        let edge = if self.ascends { 0 } else { samples.len() - 1 };
        let distance = (self.head.abs_diff(edge) + 1) as f64 / samples.len() as f64;
        self.pages_in(samples[edge].age, history) > BURST * distance
    }

    /// Where the next key is due: just before the item at this index.
    pub(super) fn gap(&self, history: &History, items: &[Item]) -> usize {
        let samples = history.samples();
        let head = samples[self.head].item;
        let warm = |&item: &usize| history.age(&items[item]) <= history.warm;
        let hot = |&item: &usize| history.age(&items[item]) <= history.hot;
        if self.ascends {
            let end = samples.get(self.head + 1).map_or(items.len(), |next| next.item);
            (head..end).take_while(warm).filter(hot).last().unwrap_or(head) + 1
        } else {
            let start = self.head.checked_sub(1).map_or(0, |before| samples[before].item + 1);
            (start..=head).rev().take_while(warm).filter(hot).last().unwrap_or(head)
        }
    }
}

/// Pairs the first half with the second, sample by sample, so that local disorder does not count.
fn has_trend(body: &[Sample], ascends: bool) -> bool {
    let pairs = body.iter().zip(&body[body.len() / 2..]);
    let needed = MAJORITY * pairs.len() as f64;
    let agreeing = pairs.filter(|(a, b)| if ascends { a.age > b.age } else { a.age < b.age });
    agreeing.count() as f64 >= needed
}
