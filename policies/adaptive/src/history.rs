//! When each part of a leaf was filled, as far as its row ids tell.
//!
//! Invariant: samples are evenly spaced by bytes, so a count of them is a share of the page. They
//! are compared only with each other, so neither where ids start nor how far apart they are matters.

use highkey_policy::Item;

/// Enough to place a run within 2% of a page. Disorder finer than that goes unseen, as it should.
const MOST_SAMPLES: usize = 64;

/// Fewer rows than this fall into order by chance too often.
const FEWEST_SAMPLES: usize = 8;

/// The new row may be overtaken by one sample in this many, as concurrent writers' rows are.
const OVERTAKEN: usize = 32;

/// A row that stands for its part of the page.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sample {
    /// The index of the item that holds it.
    pub(super) item: usize,
    /// The row ids given out since.
    pub(super) age: u64,
}

/// The ages of a leaf's rows, in key order.
pub(super) struct History {
    samples: [Sample; MOST_SAMPLES],
    len: usize,
    now: u64,
    pub(super) ids_fall: bool,
    /// The greatest age in the newest quarter of the page.
    pub(super) hot: u64,
    /// The greatest age in the newer half of the page.
    pub(super) warm: u64,
}

impl History {
    /// Reads the page, unless the new row's id is at neither extreme: then ids are no clock.
    pub(super) fn read(items: &[Item], new: usize) -> Option<Self> {
        let (mut tids, mut samples) = ([0; MOST_SAMPLES], [Sample::default(); MOST_SAMPLES]);
        let len =
            sample(items, |index, item, tid| (samples[index].item, tids[index]) = (item, tid))?;
        let (tids, now) = (&mut tids[..len], items[new].highest_tid);
        let above = tids.iter().filter(|&&tid| tid > now).count();
        let below = tids.iter().filter(|&&tid| tid < now).count();
        if above.min(below) > len / OVERTAKEN {
            return None;
        }
        let mut history = Self { samples, len, now, ids_fall: above > below, hot: 0, warm: 0 };
        for (index, tid) in tids.iter_mut().enumerate() {
            *tid = history.age_of(*tid);
            history.samples[index].age = *tid;
        }
        let (newer, &mut warm, _) = tids.select_nth_unstable(len / 2 - 1);
        (history.hot, history.warm) = (*newer.select_nth_unstable(len / 4 - 1).1, warm);
        Some(history)
    }

    pub(super) fn samples(&self) -> &[Sample] {
        &self.samples[..self.len]
    }

    /// The unbroken stretches of samples up to this age, each with its first sample's index.
    pub(super) fn stretches(&self, age: u64) -> impl Iterator<Item = (usize, &[Sample])> {
        let mut next = 0;
        self.samples().split(move |sample| sample.age > age).filter_map(move |stretch| {
            let start = next;
            next += stretch.len() + 1;
            (!stretch.is_empty()).then_some((start, stretch))
        })
    }

    /// The least age, if any, that takes in this share of the page and leaves out only rows that
    /// are at least four times as old.
    pub(super) fn fresh(&self, share: f64) -> Option<u64> {
        let mut by_bits = [0_u8; u64::BITS as usize + 1];
        for sample in self.samples() {
            by_bits[(u64::BITS - sample.age.leading_zeros()) as usize] += 1;
        }
        let mut newer = 0;
        let bits = by_bits.windows(3).position(|counts| {
            newer += usize::from(counts[0]);
            newer as f64 >= share * self.len as f64 && counts[1..] == [0, 0]
        })?;
        (newer < self.len).then_some((1 << bits) - 1)
    }

    pub(super) fn oldest(&self) -> u64 {
        self.samples().iter().map(|sample| sample.age).max().unwrap_or(0)
    }

    /// The most that a run can leave behind and still have room there for its late rows.
    ///
    /// It replays the last half page: had the older half been cut with this much ahead, would the
    /// newer rows that then fell behind the cut have fitted, with as many again still to come?
    pub(super) fn safe_fill(&self, ascends: bool) -> f64 {
        let is_warm = |index: usize| self.samples[index].age <= self.warm;
        let (mut late, mut room) = ((0..self.len).filter(|&index| is_warm(index)).count(), 0);
        for step in 0..self.len {
            if 2 * late <= room {
                break;
            }
            match is_warm(if ascends { self.len - 1 - step } else { step }) {
                true => late -= 1,
                false => room += 1,
            }
        }
        1.0 - room as f64 / self.len as f64
    }

    /// The age of an item's newest row.
    pub(super) fn age(&self, item: &Item) -> u64 {
        self.age_of(if self.ids_fall { item.lowest_tid } else { item.highest_tid })
    }

    fn age_of(&self, tid: u64) -> u64 {
        if self.ids_fall { tid.saturating_sub(self.now) } else { self.now.saturating_sub(tid) }
    }
}

/// Gives `take` each sample's index, item and row id, and returns how many there were.
fn sample(items: &[Item], mut take: impl FnMut(usize, usize, u64)) -> Option<usize> {
    let (bytes, rows) = items.iter().fold((0, 0), |(bytes, rows), item| {
        (bytes + u64::from(item.size), rows + usize::from(item.rows))
    });
    let len = rows.min(MOST_SAMPLES);
    if len < FEWEST_SAMPLES || bytes == 0 {
        return None;
    }
    let stride = bytes as f64 / len as f64;
    let (mut at, mut end) = (0, u64::from(items[0].size));
    for index in 0..len {
        let byte = ((index as f64 + 0.5) * stride) as u64;
        while end <= byte {
            at += 1;
            end += u64::from(items[at].size);
        }
        // A posting list's ids are taken to be evenly spread over its bytes.
        let item = &items[at];
        let from_end = (end - byte) as f64 / f64::from(item.size);
        let span = item.highest_tid.saturating_sub(item.lowest_tid);
        take(index, at, item.highest_tid - span.min((span as f64 * from_end) as u64));
    }
    Some(len)
}
