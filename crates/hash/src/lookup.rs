//! Reads. A lookup latches its bucket and seldom writes to any other shared memory.

use std::ops::ControlFlow::{self, Break, Continue};

use highkey_core::{Access, Log, Moment, Now, Page, PageStore, Result, Tid};

use crate::HashIndex;
use crate::address::{Probe, address_after, bucket_for, depth_of};
use crate::page::chain;

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// The row id of some entry with this key. It allocates nothing.
    #[inline]
    pub fn first(&self, key: &[u8]) -> Result<Option<Tid>> {
        self.first_at(Now, key)
    }

    #[inline(always)]
    pub(crate) fn first_at(&self, moment: impl Moment, key: &[u8]) -> Result<Option<Tid>> {
        let probe = self.hashing().probe(key);
        self.search(
            moment,
            &probe,
            #[inline(always)]
            |page| {
                chain::matches(page, probe.tag, probe.stored()).next().map_or(Continue(()), Break)
            },
        )
    }

    /// The row ids of all entries with this key, ascending, as they were at one moment.
    pub fn get(&self, key: &[u8]) -> Result<Vec<Tid>> {
        self.get_at(Now, key)
    }

    pub(crate) fn get_at(&self, moment: impl Moment, key: &[u8]) -> Result<Vec<Tid>> {
        let mut tids = Vec::new();
        self.for_each_match_at(moment, key, |tid| tids.push(tid))?;
        tids.sort_unstable();
        Ok(tids)
    }

    /// Shows `visit` the row id of every entry with this key, in no order, without allocating. It
    /// runs under a latch, and must not use the index.
    #[inline]
    pub fn for_each_match(&self, key: &[u8], visit: impl FnMut(Tid)) -> Result<()> {
        self.for_each_match_at(Now, key, visit)
    }

    #[inline(always)]
    fn for_each_match_at(
        &self,
        moment: impl Moment,
        key: &[u8],
        mut visit: impl FnMut(Tid),
    ) -> Result<()> {
        let probe = self.hashing().probe(key);
        let visit = |page: &Page| {
            chain::matches(page, probe.tag, probe.stored()).for_each(&mut visit);
            Continue::<()>(())
        };
        self.search(moment, &probe, visit).map(drop)
    }

    /// Whether the index holds this entry.
    pub fn contains(&self, key: &[u8], tid: Tid) -> Result<bool> {
        self.contains_at(Now, key, tid)
    }

    pub(crate) fn contains_at(&self, moment: impl Moment, key: &[u8], tid: Tid) -> Result<bool> {
        let probe = self.hashing().probe(key);
        let find = |page: &Page| chain::position(page, probe.item(tid)).map_or(Continue(()), Break);
        Ok(self.search(moment, &probe, find)?.is_some())
    }

    /// Shows `visit` every entry in no order, until it fails; in a lossy index, with part of a hash
    /// for a key. Entries that stay in the index meanwhile are shown once. It runs under a latch,
    /// and must not use the index.
    pub fn for_each_entry(&self, mut visit: impl FnMut(&[u8], Tid) -> Result<()>) -> Result<()> {
        self.for_each_page(|page| chain::items(page).try_for_each(|item| visit(item.key, item.tid)))
    }

    /// Shows `visit` each bucket's page, followed by the rest of its chain.
    pub(crate) fn for_each_page(&self, mut visit: impl FnMut(&Page) -> Result<()>) -> Result<()> {
        let mut next = Some(0);
        while let Some(address) = next {
            next = self.visit_bucket(Now, address, &mut visit)?;
        }
        Ok(())
    }

    /// Shows `visit` the pages of the bucket that starts at `address`, and returns where the next does.
    pub(crate) fn visit_bucket(
        &self,
        moment: impl Moment,
        address: u32,
        visit: &mut impl FnMut(&Page) -> Result<()>,
    ) -> Result<Option<u32>> {
        let least_depth = depth_of(address, self.buckets_at(moment)?);
        let bucket = self.read_bucket(moment, address, Access::Scan)?;
        if bucket.links.bucket != address {
            return Err(self.corrupt(bucket.id, "overlaps the bucket that split from it"));
        }
        // The next address follows from the depth, so too small a one would skip buckets.
        if bucket.links.depth < least_depth {
            return Err(self.wrong_depth(bucket.id));
        }
        visit(&bucket.page)?;
        let until_error = |page: &Page| visit(page).map_or_else(Break, Continue);
        self.read_rest(moment, &bucket, true, Access::Scan, until_error)?.map_or(Ok(()), Err)?;
        Ok(address_after(address, bucket.links.depth))
    }

    /// Shows `visit` the pages that may hold a key, until it breaks.
    #[inline(always)]
    fn search<B>(
        &self,
        moment: impl Moment,
        probe: &Probe<'_>,
        mut visit: impl FnMut(&Page) -> ControlFlow<B>,
    ) -> Result<Option<B>> {
        // Guessing where the slot and the entry are lets them arrive with the header.
        let cached = self.mapping.cached(bucket_for(probe.address(), self.mapping.buckets()));
        for bytes in cached.guess(probe.tag) {
            self.store.prefetch(cached.page(), bytes);
        }
        let bucket = self.read_bucket(moment, probe.address(), Access::Normal)?;
        cached.learn(&bucket.page);
        match visit(&bucket.page) {
            Break(found) => Ok(Some(found)),
            Continue(()) => {
                let with_new_bucket = bucket.links.gives_away(probe.address());
                self.read_rest(moment, &bucket, with_new_bucket, Access::Normal, visit)
            }
        }
    }
}
