//! A workload's keys, in the form that suits an engine.
//!
//! Invariant: all forms of a workload's keys sort alike, so one model serves every engine.

use anyhow::{Context, Result};
use highkey_key::Value;

use crate::workloads::Workload;

/// A way to spell keys as bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KeyForm {
    /// highkey's encoding, with integers of varying length. Any key has this form.
    Encoded,
    /// Big-endian integers of their columns' widths. For keys of integers, none negative.
    FixedWidth,
    /// The machine's own 4 or 8 bytes, which sort only as a number. For keys of one such integer.
    Native,
    /// A string's own bytes. For keys of one text column.
    Text,
}

/// Keys end to end in memory, so that fetching the next costs next to nothing.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    pub(super) ascending: bool,
}

impl Keys {
    /// A workload's keys, if they have this form.
    pub(super) fn of(workload: &Workload, form: KeyForm) -> Option<Self> {
        if form == KeyForm::Encoded {
            return Some(workload.keys().collect());
        }
        let mut keys = Self::default();
        for row in workload.rows() {
            for value in &row {
                match (form, value) {
                    (KeyForm::Native | KeyForm::Text, _) if row.len() > 1 => return None,
                    (KeyForm::Text, Value::Text(text)) => keys.bytes.extend(text.as_bytes()),
                    (KeyForm::Text, _) => return None,
                    (KeyForm::Native, Value::Int4(n @ 0..)) => keys.bytes.extend(n.to_ne_bytes()),
                    (KeyForm::Native, Value::Int8(n @ 0..)) => keys.bytes.extend(n.to_ne_bytes()),
                    (_, Value::Int4(n @ 0..)) => keys.bytes.extend(n.to_be_bytes()),
                    (_, Value::Int8(n @ 0..)) => keys.bytes.extend(n.to_be_bytes()),
                    _ => return None,
                }
            }
            keys.ends.push(keys.bytes.len());
        }
        Some(keys)
    }

    /// Whether each key is above the one before, so that an engine may use its append mode.
    pub fn ascend(&self) -> bool {
        self.ascending
    }

    /// The keys in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.ends.len()).map(|index| self.get(index))
    }

    /// The keys with their row ids, in batches of `size`.
    pub fn batches(&self, size: usize) -> impl Iterator<Item = impl Iterator<Item = (&[u8], u64)>> {
        let count = self.ends.len();
        (0..count).step_by(size).map(move |first| {
            (first..count).take(size).map(|index| (self.get(index), index as u64))
        })
    }

    /// The key of a row.
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.bytes[start..self.ends[index]]
    }
}

impl<Key: AsRef<[u8]>> FromIterator<Key> for Keys {
    fn from_iter<I: IntoIterator<Item = Key>>(source: I) -> Self {
        let mut keys = Self::default();
        for key in source {
            keys.bytes.extend_from_slice(key.as_ref());
            keys.ends.push(keys.bytes.len());
        }
        keys
    }
}

/// A key with its row id at the end, for an engine that keeps no duplicates.
#[inline]
pub(super) fn join<'a>(key: &[u8], tid: u64, joined: &'a mut Vec<u8>) -> &'a [u8] {
    key.clone_into(joined);
    joined.extend_from_slice(&tid.to_be_bytes());
    joined
}

/// Undoes [`join`].
#[inline]
pub(super) fn split(joined: &[u8]) -> Result<(&[u8], u64)> {
    let (key, tid) = joined.split_last_chunk().context("an entry has no row id")?;
    Ok((key, u64::from_be_bytes(*tid)))
}
