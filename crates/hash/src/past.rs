//! Reads an index as it was at a log position.
//!
//! After any prefix of the log the index is whole, and a bucket never changes its page. So all that
//! differs from the present, besides the pages, is the number of buckets.

use std::fmt;

use highkey_core::{Access, AsOf, Log, Moment, PageId, PageStore, Result, Tid};

use crate::page::meta::Space;
use crate::{BucketCopy, HashFormat, HashIndex};

/// A [`HashIndex`] as it was at a log position.
pub struct PastIndex<'a, S, G> {
    index: &'a HashIndex<S, G>,
    moment: AsOf<'a>,
}

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// The index as it was at a moment since it was opened. This costs nothing, and holds no latch.
    #[inline(always)]
    pub fn as_of<'a>(&'a self, moment: AsOf<'a>) -> PastIndex<'a, S, G> {
        PastIndex { index: self, moment }
    }

    /// The number of buckets at that moment. It may be short, as the cached one may.
    #[inline(always)]
    pub(crate) fn buckets_at(&self, moment: impl Moment) -> Result<u32> {
        // In this order, so that the position is never older than the number.
        let buckets = self.mapping.buckets();
        if moment.position().is_none() || moment.includes(self.mapping.grown_at()) {
            return Ok(buckets);
        }
        self.former_buckets(moment)
    }

    #[cold]
    fn former_buckets(&self, moment: impl Moment) -> Result<u32> {
        let metapage = moment.read(&self.store, &HashFormat, PageId::META, Access::Normal)?;
        Ok(Space::of(&metapage).buckets.min(self.mapping.buckets()))
    }
}

impl<S: PageStore, G: Log> PastIndex<'_, S, G> {
    /// As [`HashIndex::first`].
    #[inline]
    pub fn first(&self, key: &[u8]) -> Result<Option<Tid>> {
        self.index.first_at(self.moment, key)
    }

    /// As [`HashIndex::get`].
    pub fn get(&self, key: &[u8]) -> Result<Vec<Tid>> {
        self.index.get_at(self.moment, key)
    }

    /// As [`HashIndex::contains`].
    pub fn contains(&self, key: &[u8], tid: Tid) -> Result<bool> {
        self.index.contains_at(self.moment, key, tid)
    }

    /// As [`HashIndex::copy_next_bucket`].
    pub fn copy_next_bucket(&self, copy: &mut BucketCopy) -> Result<bool> {
        self.index.copy_next_bucket_at(self.moment, copy)
    }
}

impl<S: PageStore, G> fmt::Debug for PastIndex<'_, S, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut past = f.debug_struct("PastIndex");
        past.field("index", self.index).field("moment", &self.moment).finish()
    }
}
