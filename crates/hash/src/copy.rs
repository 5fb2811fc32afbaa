//! Goes through an index a bucket at a time, holding no latch in between.
//!
//! In the order of addresses read from their low bit up, a bucket is one range, and a split only
//! cuts it in two. So an address marks how far a pass has come, whatever splits meanwhile.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use highkey_core::{Log, Moment, Now, Page, PageStore, Result, Tid};

use crate::address::{address_after, bucket_for, depth_of};
use crate::page::chain::{self, Item};
use crate::{HashIndex, VacuumReport};

/// The entries of one bucket, copied out, and the place of a pass through all of them.
#[derive(Clone, Debug)]
pub struct BucketCopy {
    address: u32,
    next: Option<u32>,
    keys: Vec<u8>,
    entries: Vec<(Range<usize>, Tid)>,
}

impl BucketCopy {
    /// A pass that has not started.
    pub fn new() -> BucketCopy {
        BucketCopy { address: 0, next: Some(0), keys: Vec::new(), entries: Vec::new() }
    }

    /// Each entry's [fingerprint](HashIndex::fingerprint) and row id, in no order.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&[u8], Tid)> {
        self.entries.iter().map(|(key, tid)| (&self.keys[key.clone()], *tid))
    }
}

impl Default for BucketCopy {
    fn default() -> BucketCopy {
        BucketCopy::new()
    }
}

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// What the index knows of a key: the key itself or, if it is lossy, six bytes of its hash.
    pub fn fingerprint<'k>(&self, key: &'k [u8]) -> Cow<'k, [u8]> {
        match self.options().lossy {
            true => self.fingerprint_of(self.hashing().probe(key).item(Tid(0))).into_owned().into(),
            false => key.into(),
        }
    }

    fn fingerprint_of<'p>(&self, item: Item<'p>) -> Cow<'p, [u8]> {
        match self.options().lossy {
            true => [item.key, &item.tag.to_le_bytes()].concat().into(),
            false => item.key.into(),
        }
    }

    /// Replaces `copy` with the next bucket, or returns false after the last. Over a whole pass,
    /// an entry that stays in the index is copied once.
    pub fn copy_next_bucket(&self, copy: &mut BucketCopy) -> Result<bool> {
        self.copy_next_bucket_at(Now, copy)
    }

    pub(crate) fn copy_next_bucket_at(
        &self,
        moment: impl Moment,
        copy: &mut BucketCopy,
    ) -> Result<bool> {
        copy.keys.clear();
        copy.entries.clear();
        let Some(address) = copy.next else { return Ok(false) };
        let mut take = |page: &Page| {
            for item in chain::items(page) {
                let start = copy.keys.len();
                copy.keys.extend_from_slice(&self.fingerprint_of(item));
                copy.entries.push((start..copy.keys.len(), item.tid));
            }
            Ok(())
        };
        copy.next = self.visit_bucket(moment, address, &mut take)?;
        copy.address = address;
        Ok(true)
    }

    /// Removes the entries of `copy` with these numbers, if they are still there, and compacts the
    /// bucket. Each page changes atomically. `spared` has the last word on each fingerprint and row
    /// id, under a latch.
    pub fn delete_copied(
        &self,
        copy: &BucketCopy,
        numbers: &[usize],
        spared: impl Fn(&[u8], Tid) -> bool,
    ) -> Result<VacuumReport> {
        // Counted, since an entry may be there twice and have been picked once.
        let mut doomed = HashMap::<(Cow<'_, [u8]>, Tid), usize>::new();
        for (key, tid) in numbers.iter().map(|&number| &copy.entries[number]) {
            *doomed.entry((copy.keys[key.clone()].into(), *tid)).or_default() += 1;
        }
        let mut take = |item: Item<'_>| {
            let entry = (Cow::from(self.fingerprint_of(item).into_owned()), item.tid);
            let left =
                doomed.get_mut(&entry).filter(|left| **left > 0 && !spared(&entry.0, entry.1));
            left.map(|left| *left -= 1).is_some()
        };
        let (mut report, mut next) = (VacuumReport::default(), Some(copy.address));
        let _alone = self.reshaping.0.lock();
        self.resume_split()?;
        // The bucket may have become several.
        while let Some(address) = next.filter(|_| next != copy.next) {
            let buckets = self.mapping.buckets();
            let bucket = bucket_for(address, buckets);
            self.compact(bucket, &mut take, &mut report)?;
            next = address_after(bucket, depth_of(bucket, buckets));
        }
        Ok(report)
    }
}
