//! How the peers hold an index in an ordered map of bytes.
//!
//! A unique key has its row id as its value. A key that repeats has it at its end, and no value.

use std::marker::PhantomData;

use anyhow::{Context, Result};

use super::engine::Digest;
use super::key::Key;

/// A peer's cache unless it is limited: room for all of any index that is measured.
pub(super) const AMPLE_BYTES: usize = 1 << 30;

/// How much is written between checkpoints, as in highkey by default.
pub(super) const CHECKPOINT_BYTES: usize = 256 << 20;

pub(super) const ROW_BYTES: usize = size_of::<u64>();

/// Encodes entries in a buffer that it reuses.
pub(super) struct Codec<K: ?Sized>(Vec<u8>, PhantomData<K>);

impl<K: Key + ?Sized> Codec<K> {
    pub(super) const VALUE_WIDTH: usize = if K::UNIQUE { ROW_BYTES } else { 0 };
    pub(super) const KEY_WIDTH: Option<usize> = match K::WIDTH {
        Some(width) => Some(width + ROW_BYTES - Self::VALUE_WIDTH),
        None => None,
    };

    pub(super) fn new() -> Self {
        Self(Vec::new(), PhantomData)
    }

    /// A key's own bytes.
    #[inline]
    pub(super) fn bare(&mut self, key: &K) -> &mut [u8] {
        self.0.clear();
        key.encode(&mut self.0);
        &mut self.0
    }

    /// The map's key and value for an entry.
    #[inline]
    pub(super) fn pair(&mut self, key: &K, row: u64) -> (&[u8], &[u8]) {
        self.bare(key);
        self.0.extend_from_slice(&row.to_be_bytes());
        self.0.split_at(self.0.len() - Self::VALUE_WIDTH)
    }

    /// The lowest of the map's keys that an entry with this key can have.
    #[inline]
    pub(super) fn start(&mut self, key: &K) -> &[u8] {
        if K::UNIQUE { self.bare(key) } else { self.pair(key, 0).0 }
    }

    /// Decodes a pair of the map, and adds it to a digest.
    #[inline]
    pub(super) fn read(key: &[u8], value: &[u8], digest: &mut Digest) -> Result<()> {
        let (key, row) = if K::UNIQUE { (key, row_of(value)?) } else { split(key)? };
        K::decode(key, |key| digest.add(key, row))
    }
}

/// The row id in a unique key's value.
#[inline]
pub(super) fn row_of(value: &[u8]) -> Result<u64> {
    Ok(u64::from_be_bytes(value.try_into()?))
}

/// Where keys repeat, the row id of what a search from `start` found, if that has the same key.
#[inline]
pub(super) fn row_if_same(start: &[u8], found: &[u8]) -> Result<Option<u64>> {
    let (key, row) = split(found)?;
    Ok(start.starts_with(key).then_some(row))
}

#[inline]
fn split(joined: &[u8]) -> Result<(&[u8], u64)> {
    let (key, row) = joined.split_last_chunk().context("an entry has no row id")?;
    Ok((key, u64::from_be_bytes(*row)))
}
