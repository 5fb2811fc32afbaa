//! The questions and their right answers, from a `BTreeSet`, which shares no code with any engine.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use bumpalo::Bump;
use highkey::Schema;

use super::engine::{Change, Digest, Entry};
use super::key::{Key, from_values};
use super::measure::{Measure, Settings};
use crate::workloads::{Draw, Workload};

/// A workload, as it is to be loaded.
pub(super) struct Model<'a, K: ?Sized> {
    pub(super) schema: Schema,
    /// In the order of arrival. A row id is a position here.
    pub(super) entries: Vec<Entry<'a, K>>,
    pub(super) ascending: bool,
    sorted: BTreeSet<Entry<'a, K>>,
    arena: &'a Bump,
}

/// Changes to an index, and what must come of them.
pub(super) struct Phase<'a, K: ?Sized> {
    pub(super) measure: Measure,
    pub(super) changes: Vec<Change<'a, K>>,
    pub(super) answers: Vec<Option<u64>>,
    pub(super) contents: Digest,
}

impl<'a, K: Key + ?Sized> Model<'a, K> {
    pub(super) fn new(workload: &Workload, arena: &'a Bump) -> Result<Self> {
        let keys = workload.rows().map(|row| from_values(&row, arena));
        let entries =
            keys.zip(0..).map(|(key, row)| Ok((key?, row))).collect::<Result<Vec<_>>>()?;
        let sorted: BTreeSet<Entry<'a, K>> = entries.iter().copied().collect();
        let mut neighbours = sorted.iter().zip(sorted.iter().skip(1));
        if let Some(((key, _), _)) = neighbours.find(|(a, b)| K::UNIQUE && a.0 == b.0) {
            bail!("the key {key:?} repeats, and engines are compared on repeats only of an int4");
        }
        let ascending = entries.is_sorted_by(|a, b| a.0 < b.0);
        Ok(Model { schema: workload.schema(), entries, ascending, sorted, arena })
    }

    /// The keys of `count` random rows.
    pub(super) fn sample(&self, count: usize, draw: &mut Draw) -> Vec<&'a K> {
        (0..count).map(|_| draw.one_of(&self.entries).0.copy_to(self.arena)).collect()
    }

    pub(super) fn look_up(&self, keys: &[&'a K]) -> Vec<Option<u64>> {
        keys.iter().map(|key| first_row(&self.sorted, key)).collect()
    }

    pub(super) fn ranges(&self, starts: &[&'a K], length: usize, whole_keys: bool) -> Digest {
        let range = |&key| self.sorted.range((key, 0)..).take(length);
        digest(starts.iter().flat_map(range), whole_keys)
    }

    /// What a scan gives once the first `rows` have been loaded.
    pub(super) fn scan(&self, rows: usize, whole_keys: bool) -> Digest {
        digest(self.sorted.iter().filter(|&&(_, row)| row < rows as u64), whole_keys)
    }

    /// The measures of change that the settings ask for. Each starts where the one before ends, and
    /// writes to a row at most once.
    pub(super) fn phases(&self, settings: &Settings, draw: &mut Draw) -> Vec<Phase<'a, K>> {
        let wanted = Measure::CHANGES.into_iter().filter(|it| settings.measures.contains(it));
        let (mut sorted, mut entries) = (self.sorted.clone(), self.entries.clone());
        let mut new_rows = entries.len() as u64..;
        let phase = |measure| {
            draw.shuffle(&mut entries);
            let (mut changes, mut answers) = (Vec::new(), Vec::new());
            for (turn, entry) in entries.iter_mut().enumerate().take(settings.changes()) {
                if measure == Measure::Mixed && turn % 2 == 1 {
                    let key = self.sample(1, draw)[0];
                    answers.push(first_row(&sorted, key));
                    changes.push(Change::Get(key));
                    continue;
                }
                let old = (entry.0.copy_to(self.arena), entry.1);
                sorted.remove(entry);
                if measure == Measure::Delete {
                    changes.push(Change::Delete(old));
                    continue;
                }
                entry.1 = new_rows.next().expect("the range has no end");
                sorted.insert(*entry);
                changes.push(Change::Overwrite(old, entry.1));
            }
            Phase { measure, changes, answers, contents: digest(sorted.iter(), true) }
        };
        wanted.map(phase).collect()
    }
}

fn first_row<'a, K: Key + ?Sized>(sorted: &BTreeSet<Entry<'a, K>>, key: &'a K) -> Option<u64> {
    sorted.range((key, 0)..=(key, u64::MAX)).next().map(|&(_, row)| row)
}

fn digest<'a: 'b, 'b, K: Key + ?Sized>(
    entries: impl Iterator<Item = &'b Entry<'a, K>>,
    whole_keys: bool,
) -> Digest {
    let mut digest = Digest::new(whole_keys);
    entries.for_each(|&(key, row)| digest.add(key, row));
    digest
}
