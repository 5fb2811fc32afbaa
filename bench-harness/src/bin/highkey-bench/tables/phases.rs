//! The work, and the answers that it must give.
//!
//! A value is cut from one random string at a place that its key gives, so nothing compresses and any
//! answer can be checked.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::store::{Key, Order, RANGE_ROWS, Store, digest};
use crate::rig::timed;

const PLACES: usize = 1 << 24;

pub(super) struct Phase {
    pub(super) name: String,
    work: Work,
    keys: Vec<Key>,
    values: Values,
    /// The sum of the digests of the values that it reads.
    answer: u64,
    rows_after: usize,
}

#[derive(Clone, Copy)]
enum Work {
    /// In transactions of this many.
    Insert(usize, Order),
    Get,
    /// Each value whole, into a buffer.
    Copy,
    Range,
    Remove,
    /// As many as there are keys.
    Pop,
}

#[derive(Clone)]
struct Values {
    bytes: Arc<[u8]>,
    len: usize,
    /// Raised to give every key another value.
    edition: usize,
}

impl Values {
    fn new(len: usize, random: &mut Pcg64) -> Values {
        let mut bytes = vec![0; PLACES + len];
        random.fill_bytes(&mut bytes);
        Values { bytes: bytes.into(), len, edition: 0 }
    }

    fn of(&self, key: &Key) -> &[u8] {
        let place = u32::from_be_bytes(*key.last_chunk().expect("keys are long")) as usize;
        &self.bytes[(place + self.edition) % PLACES..][..self.len]
    }

    fn sum<'k>(&self, keys: impl IntoIterator<Item = &'k Key>) -> u64 {
        keys.into_iter().map(|key| digest(self.of(key))).sum()
    }
}

/// Nanoseconds for each key.
#[derive(Clone)]
pub(super) struct Times {
    pub(super) until_durable: f64,
    /// The checkpoint, or the flush of a memtable, that follows the last of several phases of writes.
    pub(super) settling: f64,
}

impl Phase {
    pub(super) fn count(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn writes(&self) -> bool {
        matches!(self.work, Work::Insert(..) | Work::Remove | Work::Pop)
    }

    /// Times the phase until it is durable, and apart from that the work that the store put off. A
    /// wrong answer is an error.
    pub(super) fn run(&self, store: &mut dyn Store, settles: bool) -> Result<Times> {
        let (keys, count) = (&self.keys[..], self.keys.len());
        let rows: Vec<_> = keys.iter().map(|key| (key, self.values.of(key))).collect();
        let mut buffer = vec![1; self.values.len];
        if !self.writes() {
            store.prepare_for_reads()?;
            store.get(keys)?;
        }
        let (answer, until_durable) = timed(count, || match self.work {
            Work::Insert(each, order) => {
                rows.chunks(each).try_for_each(|it| store.insert(it, order)).map(|()| 0)
            }
            Work::Get => store.get(keys),
            Work::Copy => store.copy(keys, &mut buffer),
            Work::Range => store.ranges(keys),
            Work::Remove => store.remove(keys).map(|()| 0),
            Work::Pop => store.pop(count),
        })?;
        let ((), settling) = timed(count, || if settles { store.settle() } else { Ok(()) })?;
        ensure!(answer == self.answer, "it gave a wrong value");
        ensure!(store.len()? == self.rows_after, "it has the wrong number of rows");
        Ok(Times { until_durable, settling })
    }
}

/// Makes phases, and keeps the rows that they leave.
struct Script {
    phases: Vec<Phase>,
    rows: BTreeSet<Key>,
    values: Values,
    random: Pcg64,
}

impl Script {
    fn new(value_len: usize, seed: u64) -> Script {
        let mut random = Pcg64::seed_from_u64(seed);
        Script {
            phases: Vec::new(),
            rows: BTreeSet::new(),
            values: Values::new(value_len, &mut random),
            random,
        }
    }

    fn new_keys(&mut self, count: usize) -> Vec<Key> {
        (0..count).map(|_| self.random.random()).collect()
    }

    fn shuffled_rows(&mut self) -> Vec<Key> {
        let mut keys = Vec::from_iter(self.rows.iter().copied());
        keys.shuffle(&mut self.random);
        keys
    }

    fn add(&mut self, name: impl Into<String>, work: Work, keys: Vec<Key>) {
        let answer = match work {
            Work::Get | Work::Copy | Work::Pop => self.values.sum(&keys),
            Work::Range => self
                .values
                .sum(keys.iter().flat_map(|key| self.rows.range(*key..).take(RANGE_ROWS))),
            Work::Insert(..) | Work::Remove => 0,
        };
        match work {
            Work::Insert(..) => self.rows.extend(&keys),
            Work::Remove | Work::Pop => keys.iter().for_each(|key| _ = self.rows.remove(key)),
            Work::Get | Work::Copy | Work::Range => {}
        }
        let (name, values, rows_after) = (name.into(), self.values.clone(), self.rows.len());
        self.phases.push(Phase { name, work, keys, values, answer, rows_after });
    }
}

pub(super) fn small(rows: usize, seed: u64) -> Vec<Phase> {
    let mut script = Script::new(150, seed);
    for (name, count, each) in [
        ("bulk load", rows, rows),
        ("single writes", rows / 1000, 1),
        ("batched writes", rows / 10, 1000),
    ] {
        let keys = script.new_keys(count);
        script.add(name, Work::Insert(each, Order::Any), keys);
    }
    let mut sorted = script.new_keys(rows / 2);
    sorted.iter_mut().zip(0_u64..).for_each(|(key, number)| {
        key[..16].copy_from_slice(&(u128::MAX << 64 | u128::from(number)).to_be_bytes());
    });
    script.add("sorted inserts", Work::Insert(rows, Order::AfterAll), sorted);

    let present = script.shuffled_rows();
    for (name, work, count) in
        [("random reads", Work::Get, rows), ("ranges of 10", Work::Range, rows / 2)]
    {
        let keys = (0..count)
            .map(|_| *present.choose(&mut script.random).expect("there are rows"))
            .collect();
        script.add(name, work, keys);
    }
    // The rows that get other values are those that go, so the pops have the first ones.
    let half = &present[..rows / 2];
    script.values.edition = 1;
    script.add("overwrites", Work::Insert(rows, Order::Any), half.to_vec());
    script.values.edition = 0;
    script.add("removals", Work::Remove, half.iter().rev().copied().collect());
    let first = script.rows.iter().take(rows / 2).copied().collect();
    script.add("pops", Work::Pop, first);
    script.phases
}

/// Each transaction writes 4 MB.
pub(super) fn large(count: usize, len: usize, seed: u64) -> Vec<Phase> {
    let (mut script, each) = (Script::new(len, seed), (4 << 20) / len);
    let size =
        if len < 1 << 20 { format!("{} KB", len >> 10) } else { format!("{} MB", len >> 20) };
    let keys = script.new_keys(count);
    script.add(format!("write {size}"), Work::Insert(each, Order::Any), keys);
    let keys = script.shuffled_rows();
    script.add(format!("read {size}"), Work::Copy, keys.repeat(4));
    script.values.edition = 1;
    script.add(format!("overwrite {size}"), Work::Insert(each, Order::Any), keys);
    script.phases
}
