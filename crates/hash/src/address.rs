//! From a key to its hash, and from a hash to its bucket. This is part of the file format.
//!
//! The hash is XXH3 with the index's seed. Its low 32 bits are the *address*: a bucket of depth `d`
//! holds the entries whose address ends in the `d` bits of its number. Its top 16 bits are the
//! *tag*, which orders a page.

use highkey_core::{Error, Result, Tid};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::HashOptions;
use crate::page::chain::{Item, MAX_KEY_SIZE};

/// How one index hashes and stores keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hashing {
    pub(crate) seed: u64,
    pub(crate) lossy: bool,
}

/// A hashed key.
pub(crate) struct Probe<'a> {
    pub(crate) tag: u16,
    address: [u8; 4],
    /// None in a lossy index, which stores the address in the key's place.
    key: Option<&'a [u8]>,
}

impl HashOptions {
    #[inline(always)]
    pub(crate) fn hashing(self) -> Hashing {
        Hashing { seed: self.seed, lossy: self.lossy }
    }
}

impl Hashing {
    #[inline(always)]
    pub(crate) fn probe(self, key: &[u8]) -> Probe<'_> {
        let hash = xxh3_64_with_seed(key, self.seed);
        let address = (hash as u32).to_le_bytes();
        Probe { tag: (hash >> 48) as u16, address, key: (!self.lossy).then_some(key) }
    }

    /// Refuses a key that cannot be stored.
    #[inline]
    pub(crate) fn accept(self, key: &[u8]) -> Result<()> {
        if self.lossy || key.len() <= MAX_KEY_SIZE {
            return Ok(());
        }
        Err(Error::KeyTooLarge { size: key.len(), limit: MAX_KEY_SIZE })
    }

    /// The address of an entry that is on a page.
    #[inline]
    pub(crate) fn address_of(self, item: Item<'_>) -> u32 {
        match self.lossy {
            true => item.key.try_into().map_or(0, u32::from_le_bytes),
            false => self.probe(item.key).address(),
        }
    }
}

impl Probe<'_> {
    #[inline(always)]
    pub(crate) fn address(&self) -> u32 {
        u32::from_le_bytes(self.address)
    }

    /// What a page holds for this key.
    #[inline(always)]
    pub(crate) fn stored(&self) -> &[u8] {
        self.key.unwrap_or(&self.address)
    }

    #[inline(always)]
    pub(crate) fn item(&self, tid: Tid) -> Item<'_> {
        Item { tag: self.tag, key: self.stored(), tid }
    }
}

/// The bucket of an address, in an index of `buckets`.
#[inline(always)]
pub(crate) fn bucket_for(address: u32, buckets: u32) -> u32 {
    let half = 1 << buckets.ilog2();
    let deep = address & (half | (half - 1));
    std::hint::select_unpredictable(deep < buckets, deep, address & (half - 1))
}

/// The bucket that splits next.
pub(crate) fn next_to_split(buckets: u32) -> u32 {
    buckets - (1 << buckets.ilog2())
}

/// How many bits of an address decide that it is in `bucket`.
pub(crate) fn depth_of(bucket: u32, buckets: u32) -> u32 {
    let depth = buckets.ilog2();
    depth + u32::from(bucket < next_to_split(buckets) || bucket >= 1 << depth)
}

/// The first address of the bucket after this one, in the order of addresses read from their low
/// bit up. In that order a bucket is one range, and a split only cuts it in two.
pub(crate) fn address_after(bucket: u32, depth: u32) -> Option<u32> {
    let end = u64::from(bucket.reverse_bits()) + (1 << (u32::BITS - depth));
    u32::try_from(end).ok().map(u32::reverse_bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_xxh3() {
        // The reference implementation's value for no input and no seed.
        let probe = Hashing { seed: 0, lossy: false }.probe(b"");
        assert_eq!((probe.tag, probe.address()), (0x2D06, 0x38D3_94C2));
    }

    #[test]
    fn reversed_order_visits_every_bucket_once() {
        for buckets in 1..100 {
            let next = |&bucket: &u32| address_after(bucket, depth_of(bucket, buckets));
            let mut visited: Vec<u32> = std::iter::successors(Some(0), next).collect();
            assert!(visited.iter().all(|&bucket| bucket_for(bucket, buckets) == bucket));
            visited.sort_unstable();
            assert!(visited.into_iter().eq(0..buckets));
        }
    }
}
