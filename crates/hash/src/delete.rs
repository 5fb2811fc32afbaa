//! A delete is one log record, written under its bucket's latch.
//!
//! It searches the bucket's page, the sorted page on which the entry belongs, and then any that are
//! not sorted. Before it releases the bucket it does the chain's upkeep, in records of their own:
//! it [merges](crate::merge) a page that has become sparse, and [sorts](crate::sort) some more of a
//! chain that it had to walk.

use std::ops::ControlFlow::{Break, Continue};

use highkey_core::{KeySpan, Label, Log, PageId, PageStore, Result, Tid, WriteGuard};

use crate::HashIndex;
use crate::bucket::Bucket;
use crate::count::{Growth, Pending, Write};
use crate::draft::Draft;
use crate::format::Kind;
use crate::merge::{Position, is_worth_a_look};
use crate::outline::Outline;
use crate::page::chain::{self, Item, Links};
use crate::patch::Op;
use crate::sort::pages_to_sort;

/// What a delete has done in one chain.
#[derive(Default)]
struct Search {
    removed: Option<Removed>,
    /// How many pages it read that are not sorted, besides the bucket's.
    walked: usize,
}

struct Removed {
    growth: Growth,
    /// `None` for the bucket's page.
    from: Option<Position>,
    may_merge: bool,
}

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// Removes one entry, and returns whether there was one. Over many deletes, each reads a few
    /// pages, however many entries share its key.
    pub fn delete(&self, key: &[u8], tid: Tid) -> Result<bool> {
        self.delete_noted(key, tid, &[])
    }

    /// Like [`delete`](Self::delete), and puts `note` in the log record that removes the entry.
    pub fn delete_noted(&self, key: &[u8], tid: Tid, note: &[u8]) -> Result<bool> {
        self.delete_deferring(key, tid, note, &mut Pending::never())
    }

    /// Deletes an entry, and may leave its count in `pending`. While its bucket splits, it may be
    /// in the old chain or the new one.
    pub(crate) fn delete_deferring(
        &self,
        key: &[u8],
        tid: Tid,
        note: &[u8],
        pending: &mut Pending,
    ) -> Result<bool> {
        let probe = self.hashing().probe(key);
        let (mut bucket, item) = (self.write_bucket(probe.address())?, probe.item(tid));
        let label = self.label(Kind::Delete).with_note(note).with_keys(Some(KeySpan::of(key)));
        let (links, mut outline) = (bucket.links, self.outlines.borrow(bucket.links));
        let search = self.remove(&mut bucket, &outline, item, label, pending)?;
        let mut growth = search.removed.as_ref().map(|removed| removed.growth);
        if growth.is_none() && links.gives_away(probe.address()) {
            let new_bucket = &mut self.write_new_bucket(&bucket)?;
            let search = self.remove(new_bucket, &Outline::default(), item, label, pending)?;
            growth = search.removed.map(|removed| removed.growth);
        }
        let mut draft = Draft::new(self);
        let may_merge = search.removed.as_ref().is_some_and(|removed| removed.may_merge);
        let is_due = links.next.is_some() && (may_merge || search.walked > 0);
        if is_due && !self.outlines.is_swept(links.bucket) {
            draft.hold(bucket.page);
            // The delete is in, so it has not failed. Later ones try again, and damage that lasts is
            // reported by whatever needs that page.
            if self.keep_up(&mut draft, &mut outline, &search).is_err() {
                self.counters.upkeep_errors.add(1);
            }
            drop((outline, draft));
        } else {
            drop((outline, bucket));
        }
        // The inserts that were pending have been counted with it. A new bucket's chain gets no
        // upkeep, so a split that was interrupted must not wait for more of them.
        let growth =
            growth.map(|growth| if links.new_bucket.is_some() { Growth::Due } else { growth });
        Ok(growth.map(|growth| self.grow(growth)).is_some())
    }

    /// Removes the item from one chain. It tries the bucket's page, then the pages that the outline
    /// points to, and then those that the outline does not list.
    fn remove<'a>(
        &'a self,
        bucket: &mut Bucket<S::Write<'a>>,
        outline: &Outline,
        item: Item<'_>,
        label: Label<'_>,
        pending: &mut Pending,
    ) -> Result<Search> {
        let (number, head) = (bucket.links.bucket, bucket.id);
        let mut try_page = |page: &mut S::Write<'a>, from: Option<Position>| {
            let op = Op::Remove(chain::position(page, item)?);
            let write = Write { label, op, bucket: number, rows: -1 };
            let growth = self.change_counted(page, write, pending);
            let may_merge = is_worth_a_look(page, item.size());
            Some(growth.map(|growth| Removed { growth, from, may_merge }))
        };
        if let Some(removed) = try_page(&mut bucket.page, None).transpose()? {
            return Ok(Search { removed: Some(removed), walked: 0 });
        }
        let latch = |id: PageId| self.store.write(id);
        // From the last, since that is where twins are added.
        for place in outline.places_of(item.rank()).rev() {
            let position = Position { place, before: outline.page_before(place).unwrap_or(head) };
            let mut page = self.overflow_page(bucket, outline.page(place), latch)?;
            if let Some(removed) = try_page(&mut page, Some(position)).transpose()? {
                return Ok(Search { removed: Some(removed), walked: 0 });
            }
        }
        if outline.reaches(bucket.links.tail) {
            return Ok(Search::default());
        }
        let last = outline.page_before(outline.len());
        let next = match last {
            Some(id) => Links::of(&*self.overflow_page(bucket, id, latch)?).next,
            None => bucket.links.next,
        };
        let mut position = Position { place: outline.len(), before: last.unwrap_or(head) };
        let visit = |mut page: S::Write<'a>| {
            let outcome = try_page(&mut page, Some(position));
            position = Position { place: position.place + 1, before: page.id() };
            outcome.map_or(Continue(()), Break)
        };
        let removed = self.walk_after(bucket, last, next, latch, visit)?.transpose()?;
        Ok(Search { removed, walked: position.place - outline.len() })
    }

    /// The draft holds the bucket's page.
    fn keep_up(
        &self,
        draft: &mut Draft<'_, S, G>,
        outline: &mut Outline,
        search: &Search,
    ) -> Result<()> {
        if let Some(removed) = search.removed.as_ref().filter(|removed| removed.may_merge) {
            self.merge_near(draft, outline, removed.from)?;
        }
        match pages_to_sort(outline, search.walked) {
            0 => Ok(()),
            pages => self.sort(draft, outline, pages),
        }
    }
}
