//! Adds a bucket, by splitting the next one in turn. One split runs at a time.
//!
//! 1. *Start*: the new bucket, an empty page, is linked from the old bucket's page.
//! 2. *Move*: a sweep takes to the new bucket's chain the entries whose next address bit is set.
//! 3. *Finish*: the old bucket gets deeper and drops the link, and the directory lists the new bucket.
//!
//! Until the finish, the new bucket is reached only through the old bucket and under its latch.
//! Lookups and deletes search both chains, and inserts go straight to the side on which they will stay. So
//! the index is whole after every record, and a split that a crash or an error interrupted needs no
//! repair: the next split finds the link, and sweeps again from the head.
//!
//! A split reads its chain once, and a chain is split once for each doubling of the index. The work
//! is therefore linear in the number of entries, even if they all have one key.

use highkey_core::{Log, PageStore, Result, inject};

use crate::address::next_to_split;
use crate::count::Growth;
use crate::draft::{Draft, Held};
use crate::format::Kind;
use crate::page::chain::{self, Links};
use crate::page::meta::Space;
use crate::page::{BUCKET, directory};
use crate::patch::Op;
use crate::{HashIndex, MAX_PENDING};

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// Splits if that is due and no other thread is at it. The caller holds no latch.
    #[inline]
    pub(crate) fn grow(&self, growth: Growth) {
        if growth == Growth::NotDue {
            return;
        }
        let Some(_alone) = self.reshaping.0.try_lock() else {
            // The thread that splits may be waiting for a core, while the rest lengthen the chains.
            return std::thread::yield_now();
        };
        // Enough for what one record can count; other writers do the rest. The caller's own write
        // is in, so it has not failed. The next one tries again, and a vacuum reports the error if
        // it lasts.
        if self.split_while_due(MAX_PENDING + 1).is_err() {
            self.counters.splits_interrupted.add(1);
        }
    }

    /// Adds at most `most` buckets. The caller holds `reshaping`.
    #[cold]
    pub(crate) fn split_while_due(&self, most: u32) -> Result<()> {
        for _ in 0..most {
            if !self.start_split()? || self.complete_split()? == Growth::NotDue {
                break;
            }
        }
        Ok(())
    }

    /// Completes a split that was interrupted, if there is one. The caller holds `reshaping`.
    pub(crate) fn resume_split(&self) -> Result<()> {
        let (draft, head) = self.draft_split()?;
        let is_open = draft.links(head).new_bucket.is_some();
        drop(draft);
        if is_open { self.complete_split().map(drop) } else { Ok(()) }
    }

    /// A draft that holds the bucket that splits next.
    fn draft_split(&self) -> Result<(Draft<'_, S, G>, Held)> {
        let (mut draft, buckets) = (Draft::new(self), self.mapping.buckets());
        let old = next_to_split(buckets);
        let head = draft.latch_bucket(self.mapping.page(old), old)?;
        if draft.links(head).new_bucket_number() != buckets {
            return Err(self.wrong_depth(draft.id(head)));
        }
        Ok((draft, head))
    }

    /// Returns whether a split is now open.
    fn start_split(&self) -> Result<bool> {
        let (mut draft, head) = self.draft_split()?;
        let old = draft.links(head);
        if old.new_bucket.is_some() {
            return Ok(true);
        }
        let metapage = draft.metapage()?;
        if Growth::of(draft.page(metapage)) == Growth::NotDue {
            return Ok(false);
        }
        let links =
            Links { bucket: old.new_bucket_number(), depth: old.depth + 1, ..Links::default() };
        let new_bucket = draft.allocate(chain::new(BUCKET, links))?;
        draft.apply(head, Op::SetLinks(Links { new_bucket: Some(draft.id(new_bucket)), ..old }))?;
        draft.sample_size(head)?;
        draft.commit(Kind::SplitStart)?;
        Ok(true)
    }

    fn complete_split(&self) -> Result<Growth> {
        let old = next_to_split(self.mapping.buckets());
        self.sweep(old, Kind::SplitMove, |draft, head, page| self.bequeath(draft, head, page))?;
        inject!("hash.split.moved")?;
        self.finish_split()
    }

    /// Moves to the new bucket's chain what belongs there from one page. That takes one new page
    /// at most.
    fn bequeath(&self, draft: &mut Draft<'_, S, G>, head: Held, page: Held) -> Result<()> {
        let (old, hashing) = (draft.links(head), self.hashing());
        let leaving =
            chain::mark(draft.page(page), |item| old.gives_away(hashing.address_of(item)));
        let (Some(marks), Some(new_bucket)) = (leaving, old.new_bucket) else { return Ok(()) };
        let new_bucket = draft.latch_bucket(new_bucket, old.new_bucket_number())?;
        let (mut tail, source) = (draft.latch_tail(new_bucket)?, draft.page(page).clone());
        for item in chain::marked(&source, &marks) {
            if item.size() > chain::free_bytes(draft.page(tail)) {
                tail = draft.extend_chain(new_bucket, tail)?;
            }
            draft.apply(tail, Op::Add(item))?;
        }
        draft.apply(page, Op::RemoveMarked(&marks))
    }

    fn finish_split(&self) -> Result<Growth> {
        let (mut draft, head) = self.draft_split()?;
        let old = draft.links(head);
        let (number, new_bucket) =
            (old.new_bucket_number(), old.new_bucket.expect("the split has started"));
        draft.apply(head, Op::SetLinks(Links { depth: old.depth + 1, new_bucket: None, ..old }))?;
        let mut newest = draft.space()?.directory;
        if number.is_multiple_of(directory::CAPACITY) {
            let page = draft.allocate(directory::new(Some(newest), number, &[new_bucket]))?;
            newest = draft.id(page);
        } else {
            let page = draft.latch(newest)?;
            draft.apply(page, Op::ListBucket(new_bucket))?;
        }
        let space = draft.space()?;
        draft.set_space(Space { buckets: number + 1, directory: newest, ..space })?;
        let metapage = draft.metapage()?;
        let lsn = draft.commit(Kind::SplitFinish)?.expect("the record changes pages");
        self.mapping.publish(number, new_bucket, lsn);
        self.counters.splits.add(1);
        Ok(Growth::of(draft.page(metapage)))
    }
}
