//! Finds and latches buckets, and follows their chains.
//!
//! The latch of a bucket's page is the lock on its whole chain, and on its new bucket's while it
//! splits.
//! Every record that moves an entry or changes a link names that page first, so a reader that holds
//! it sees no entry move and no page freed, on a standby as well as beside the writer. A delete's
//! record need not name it, so its replay looks it up.

use std::ops::{ControlFlow, Deref};

use highkey_core::{Access, Error, Log, Moment, Now, Page, PageId, PageStore, Result};

use crate::address::bucket_for;
use crate::page::chain::Links;
use crate::page::{BUCKET, OVERFLOW};
use crate::{HashFormat, HashIndex};

/// A bucket whose page is latched by a `P`.
pub(crate) struct Bucket<P> {
    pub(crate) id: PageId,
    pub(crate) page: P,
    pub(crate) links: Links,
    /// For a new bucket, the old bucket's page, which comes before its chain in the order of latches.
    reached_from: Option<PageId>,
}

impl<S: PageStore, G: Log> HashIndex<S, G> {
    #[inline(always)]
    pub(crate) fn read_bucket<M: Moment>(
        &self,
        moment: M,
        address: u32,
        access: Access,
    ) -> Result<Bucket<M::Page<'_, S>>> {
        self.find_bucket(moment, address, |id| moment.read(&self.store, &HashFormat, id, access))
    }

    #[inline(always)]
    pub(crate) fn write_bucket(&self, address: u32) -> Result<Bucket<S::Write<'_>>> {
        self.find_bucket(Now, address, |id| self.store.write(id))
    }

    #[inline(always)]
    fn find_bucket<P: Deref<Target = Page>>(
        &self,
        moment: impl Moment,
        address: u32,
        latch: impl Fn(PageId) -> Result<P>,
    ) -> Result<Bucket<P>> {
        loop {
            let number = bucket_for(address, self.buckets_at(moment)?);
            let id = self.mapping.page(number);
            let bucket = self.as_bucket(id, latch(id)?, number)?;
            if bucket.links.covers(address) {
                return Ok(bucket);
            }
            drop(bucket);
            self.catch_up(moment, address, number)?;
        }
    }

    /// Makes sure that the mapping no longer sends `address` to a bucket that has given it away.
    #[cold]
    fn catch_up(&self, moment: impl Moment, address: u32, stale: u32) -> Result<()> {
        let is_stale = || self.buckets_at(moment).map(|all| bucket_for(address, all) == stale);
        // A split updates the mapping under the bucket's latch, but a replay only after it.
        if is_stale()? {
            self.refresh_mapping()?;
        }
        if is_stale()? {
            let id = self.mapping.page(stale);
            return Err(self.corrupt(id, "has split into a bucket that the directory lacks"));
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn as_bucket<P: Deref<Target = Page>>(
        &self,
        id: PageId,
        page: P,
        number: u32,
    ) -> Result<Bucket<P>> {
        let links = Links::of(&page);
        if page.tag() != BUCKET || links.bucket != number {
            return Err(self.misplaced(id, "the first page", number));
        }
        Ok(Bucket { id, page, links, reached_from: None })
    }

    /// The bucket that this one is splitting into, if it is.
    #[cold]
    pub(crate) fn new_bucket_of<P: Deref<Target = Page>>(
        &self,
        bucket: &Bucket<P>,
        latch: impl Fn(PageId) -> Result<P>,
    ) -> Result<Option<Bucket<P>>> {
        let Some(id) = bucket.links.new_bucket else { return Ok(None) };
        if id == bucket.id {
            return Err(self.cycle(id));
        }
        let new_bucket = self.as_bucket(id, latch(id)?, bucket.links.new_bucket_number())?;
        Ok(Some(Bucket { reached_from: Some(bucket.id), ..new_bucket }))
    }

    /// The new bucket of a bucket that is splitting.
    pub(crate) fn write_new_bucket<'a>(
        &'a self,
        bucket: &Bucket<S::Write<'a>>,
    ) -> Result<Bucket<S::Write<'a>>> {
        Ok(self.new_bucket_of(bucket, |id| self.store.write(id))?.expect("the bucket is splitting"))
    }

    /// Latches an overflow page of a bucket that the caller holds.
    #[inline]
    pub(crate) fn overflow_page<P, Q: Deref<Target = Page>>(
        &self,
        bucket: &Bucket<P>,
        id: PageId,
        latch: impl Fn(PageId) -> Result<Q>,
    ) -> Result<Q> {
        // Damage must not make a thread wait for itself.
        if id == bucket.id || Some(id) == bucket.reached_from {
            return Err(self.cycle(id));
        }
        let page = latch(id)?;
        self.expect_overflow(id, &page, bucket.links.bucket)?;
        Ok(page)
    }

    #[inline]
    pub(crate) fn expect_overflow(&self, id: PageId, page: &Page, bucket: u32) -> Result<()> {
        if page.tag() != OVERFLOW || Links::of(page).bucket != bucket {
            return Err(self.misplaced(id, "an overflow page", bucket));
        }
        Ok(())
    }

    /// Hands the bucket's overflow pages to `visit`, latching one at a time, until it breaks.
    pub(crate) fn walk_overflow<P, Q: Deref<Target = Page>, B>(
        &self,
        bucket: &Bucket<P>,
        latch: impl Fn(PageId) -> Result<Q>,
        visit: impl FnMut(Q) -> ControlFlow<B>,
    ) -> Result<Option<B>> {
        self.walk_after(bucket, None, bucket.links.next, latch, visit)
    }

    /// The same from `next` on, which follows the overflow page `last`.
    #[inline]
    pub(crate) fn walk_after<P, Q: Deref<Target = Page>, B>(
        &self,
        bucket: &Bucket<P>,
        mut last: Option<PageId>,
        mut next: Option<PageId>,
        latch: impl Fn(PageId) -> Result<Q>,
        mut visit: impl FnMut(Q) -> ControlFlow<B>,
    ) -> Result<Option<B>> {
        let mut visited = 0;
        while let Some(id) = next {
            visited += 1;
            if visited >= self.store.page_count() {
                return Err(self.cycle(id));
            }
            let page = self.overflow_page(bucket, id, &latch)?;
            (last, next) = (next, Links::of(&page).next);
            if let ControlFlow::Break(found) = visit(page) {
                return Ok(Some(found));
            }
        }
        if last != bucket.links.tail {
            return Err(self.wrong_tail(bucket.id));
        }
        Ok(None)
    }

    /// Shows `visit` every page after the bucket's first, then those of its new bucket if
    /// `with_new_bucket`.
    pub(crate) fn read_rest<'a, M: Moment, B>(
        &'a self,
        moment: M,
        bucket: &Bucket<M::Page<'a, S>>,
        with_new_bucket: bool,
        access: Access,
        mut visit: impl FnMut(&Page) -> ControlFlow<B>,
    ) -> Result<Option<B>> {
        let latch = |id| moment.read(&self.store, &HashFormat, id, access);
        let found = self.walk_overflow(bucket, latch, |page| visit(&page))?;
        if found.is_some() || !with_new_bucket {
            return Ok(found);
        }
        let Some(new_bucket) = self.new_bucket_of(bucket, latch)? else { return Ok(None) };
        match visit(&new_bucket.page) {
            ControlFlow::Break(found) => Ok(Some(found)),
            ControlFlow::Continue(()) => {
                self.walk_overflow(&new_bucket, latch, |page| visit(&page))
            }
        }
    }

    #[cold]
    fn misplaced(&self, id: PageId, role: &str, bucket: u32) -> Error {
        self.corrupt(id, format!("should be {role} of bucket {bucket}, but is not"))
    }

    #[cold]
    pub(crate) fn cycle(&self, id: PageId) -> Error {
        self.corrupt(id, "is part of a cycle of links")
    }

    #[cold]
    pub(crate) fn wrong_depth(&self, id: PageId) -> Error {
        self.corrupt(id, "has the wrong depth for its bucket")
    }

    #[cold]
    pub(crate) fn wrong_tail(&self, id: PageId) -> Error {
        self.corrupt(id, "points to a tail at which its chain does not end")
    }
}
