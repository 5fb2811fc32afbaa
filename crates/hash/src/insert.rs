//! An insert is one log record, written under its bucket's latch.
//!
//! It looks at two pages at most: the bucket's first, and then its tail or, if deletes have sorted
//! the whole chain, the page on which the entry belongs.

use highkey_core::{KeySpan, Label, Log, PageStore, Result, Tid};

use crate::HashIndex;
use crate::bucket::Bucket;
use crate::count::{Growth, Pending, Write};
use crate::draft::{Draft, Held};
use crate::format::Kind;
use crate::outline::Outline;
use crate::page::chain::{self, Item, Links};
use crate::patch::Op;
use crate::sort::share;

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// Adds an entry and counts it at once, waiting for the metapage if need be. Threads that write
    /// side by side should each use a [`Session`](crate::Session).
    #[inline]
    pub fn insert(&self, key: &[u8], tid: Tid) -> Result<()> {
        self.insert_noted(key, tid, &[])
    }

    /// Like [`insert`](Self::insert), and puts `note` in the one log record that adds the entry.
    #[inline]
    pub fn insert_noted(&self, key: &[u8], tid: Tid, note: &[u8]) -> Result<()> {
        self.insert_deferring(key, tid, note, &mut Pending::never())
    }

    /// Refuses a key that an insert would refuse.
    pub fn accept(&self, key: &[u8]) -> Result<()> {
        self.hashing().accept(key)
    }

    pub(crate) fn insert_deferring(
        &self,
        key: &[u8],
        tid: Tid,
        note: &[u8],
        pending: &mut Pending,
    ) -> Result<()> {
        self.accept(key)?;
        let probe = self.hashing().probe(key);
        let mut bucket = self.write_bucket(probe.address())?;
        if bucket.links.gives_away(probe.address()) {
            bucket = self.write_new_bucket(&bucket)?;
        }
        let label = self.label(Kind::Insert).with_note(note).with_keys(Some(KeySpan::of(key)));
        let growth = self.add(bucket, probe.item(tid), label, pending)?;
        self.grow(growth);
        Ok(())
    }

    /// Puts the item on the bucket's page if it fits. Otherwise it goes on the page where it sorts,
    /// or on the last if the outline does not cover the chain, or on a new one.
    #[inline]
    fn add<'a>(
        &'a self,
        mut bucket: Bucket<S::Write<'a>>,
        item: Item<'_>,
        label: Label<'_>,
        pending: &mut Pending,
    ) -> Result<Growth> {
        let (size, number) = (item.size(), bucket.links.bucket);
        let write = Write { label, op: Op::Add(item), bucket: number, rows: 1 };
        if size <= chain::free_bytes(&bucket.page) {
            return self.change_counted(&mut bucket.page, write, pending);
        }
        let mut outline = self.outlines.borrow(bucket.links);
        let place = outline.reaches(bucket.links.tail).then(|| outline.place_of(item.rank()));
        if let Some(id) = place.map(|place| outline.page(place)).or(bucket.links.tail) {
            let mut page = self.overflow_page(&bucket, id, |id| self.store.write(id))?;
            if place.is_none() && Links::of(&page).next.is_some() {
                return Err(self.wrong_tail(bucket.id));
            }
            if size <= chain::free_bytes(&page) {
                return self.change_counted(&mut page, write, pending);
            }
        }
        let mut draft = Draft::new(self);
        let head = draft.hold(bucket.page);
        let sorted = place.map(|place| (&mut *outline, place));
        let outcome = self.add_on_new_page(&mut draft, head, sorted, item, write, pending);
        // The next writer must find it.
        drop(outline);
        outcome
    }

    /// Splits the page at that place of a sorted chain, and adds a tail to any other. Taking a page
    /// needs the metapage, so this never defers its count.
    #[cold]
    fn add_on_new_page(
        &self,
        draft: &mut Draft<'_, S, G>,
        head: Held,
        sorted: Option<(&mut Outline, usize)>,
        item: Item<'_>,
        write: Write<'_>,
        pending: &mut Pending,
    ) -> Result<Growth> {
        let full = match &sorted {
            Some((outline, place)) => draft.latch_overflow(outline.page(*place), head)?,
            None => draft.latch_tail(head)?,
        };
        draft.sample_size(full)?;
        let fresh = draft.extend_chain(head, full)?;
        match sorted {
            Some(_) => share(draft, full, fresh, item)?,
            None => draft.apply(fresh, write.op)?,
        }
        let metapage = draft.metapage()?;
        draft.apply(metapage, Op::Count(write.rows + self.tally.still_pending(pending)))?;
        let Label { note, keys, .. } = write.label;
        draft.commit_as(self.label(Kind::Overflow).with_note(note).with_keys(keys))?;
        self.tally.settle(pending, &write);
        if let Some((outline, place)) = sorted {
            outline.insert(place + 1, draft.id(fresh), draft.page(fresh));
        }
        Ok(Growth::of(draft.page(metapage)))
    }
}
