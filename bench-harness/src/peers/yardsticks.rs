//! The standard library's collections, which keep nothing on disk and serve one writer.

use std::collections::{BTreeSet, HashMap};
use std::ops::Bound::{Included, Unbounded};

use anyhow::{Result, bail};

use super::keys::{join, split};
use super::{Contender, Digest, Engine, KeyForm, Keys, Kind, Setup};

pub(super) fn contenders() -> Vec<Contender> {
    fn empty<E: Default>(_: &Setup<'_>) -> Result<E> {
        Ok(E::default())
    }
    let (bytes, integers) = (KeyForm::Encoded, KeyForm::Native);
    vec![
        Contender::new("BTreeSet", "bytes", bytes, Kind::Sorted, empty::<ByteSet>),
        Contender::new("BTreeSet", "integers", integers, Kind::Sorted, empty::<IntegerSet>),
        Contender::new("HashMap", "bytes", bytes, Kind::Hashed, empty::<ByteMap>),
        Contender::new("HashMap", "integers", integers, Kind::Hashed, empty::<IntegerMap>),
    ]
}

/// A key in its native form.
#[inline]
fn integer(key: &[u8]) -> u64 {
    match *key {
        [a, b, c, d] => u32::from_ne_bytes([a, b, c, d]).into(),
        _ => u64::from_ne_bytes(key.try_into().expect("a native key has 4 or 8 bytes")),
    }
}

fn entries(keys: &Keys) -> impl Iterator<Item = (&[u8], u64)> {
    keys.iter().zip(0..)
}

/// Each key with its row id at the end.
#[derive(Default)]
struct ByteSet(BTreeSet<Box<[u8]>>);

impl ByteSet {
    #[inline]
    fn from(&self, key: &[u8]) -> impl Iterator<Item = Result<(&[u8], u64)>> {
        self.0.range::<[u8], _>((Included(key), Unbounded)).map(|joined| split(joined))
    }
}

impl Engine for ByteSet {
    fn load(&mut self, keys: &Keys, _: usize) -> Result<()> {
        let mut joined = Vec::new();
        entries(keys).for_each(|(key, tid)| _ = self.0.insert(join(key, tid, &mut joined).into()));
        Ok(())
    }

    fn first_matches(&self, keys: &Keys, answers: &mut Vec<Option<u64>>) -> Result<()> {
        for key in keys.iter() {
            let first = self.from(key).next().transpose()?;
            answers.push(first.filter(|&(found, _)| found == key).map(|(_, tid)| tid));
        }
        Ok(())
    }

    fn ranges(&self, starts: &Keys, length: usize, digest: &mut Digest) -> Result<()> {
        let mut entries = starts.iter().flat_map(|key| self.from(key).take(length));
        entries.try_for_each(|entry| entry.map(|(key, tid)| digest.add(key, tid)))
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        self.from(&[]).try_for_each(|entry| entry.map(|(key, tid)| digest.add(key, tid)))
    }
}

#[derive(Default)]
struct IntegerSet {
    entries: BTreeSet<(u64, u64)>,
    narrow: bool,
}

impl IntegerSet {
    #[inline]
    fn read(&self, start: u64, length: usize, digest: &mut Digest) {
        for &(key, tid) in self.entries.range((start, 0)..).take(length) {
            match self.narrow {
                true => digest.add(&(key as u32).to_ne_bytes(), tid),
                false => digest.add(&key.to_ne_bytes(), tid),
            }
        }
    }
}

impl Engine for IntegerSet {
    fn load(&mut self, keys: &Keys, _: usize) -> Result<()> {
        self.narrow = keys.get(0).len() == size_of::<u32>();
        entries(keys).for_each(|(key, tid)| _ = self.entries.insert((integer(key), tid)));
        Ok(())
    }

    fn first_matches(&self, keys: &Keys, answers: &mut Vec<Option<u64>>) -> Result<()> {
        answers.extend(keys.iter().map(integer).map(|key| {
            let &(found, tid) = self.entries.range((key, 0)..).next()?;
            (found == key).then_some(tid)
        }));
        Ok(())
    }

    fn ranges(&self, starts: &Keys, length: usize, digest: &mut Digest) -> Result<()> {
        starts.iter().for_each(|key| self.read(integer(key), length, digest));
        Ok(())
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        self.read(0, usize::MAX, digest);
        Ok(())
    }
}

/// Defines a map that keeps only each key's first row id, which is all that a lookup asks for.
macro_rules! first_rows {
    ($name:ident, $stored:ty, |$key:ident| $own:expr, $borrowed:expr) => {
        #[derive(Default)]
        struct $name(HashMap<$stored, u64>);

        impl Engine for $name {
            fn load(&mut self, keys: &Keys, _: usize) -> Result<()> {
                entries(keys).for_each(|($key, tid)| _ = self.0.entry($own).or_insert(tid));
                Ok(())
            }

            fn first_matches(&self, keys: &Keys, answers: &mut Vec<Option<u64>>) -> Result<()> {
                answers.extend(keys.iter().map(|$key| self.0.get($borrowed).copied()));
                Ok(())
            }

            fn ranges(&self, _: &Keys, _: usize, digest: &mut Digest) -> Result<()> {
                self.scan(digest)
            }

            fn scan(&self, _: &mut Digest) -> Result<()> {
                bail!("a hash map has no order")
            }
        }
    };
}

first_rows!(ByteMap, Box<[u8]>, |key| key.into(), key);
first_rows!(IntegerMap, u64, |key| integer(key), &integer(key));
