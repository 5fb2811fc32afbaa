//! Inserts and deletes. Each is one log record, written under its bucket's latch.
//!
//! An insert looks at two pages at most: the bucket's first, and its tail. A delete leaves its page
//! in the chain, even if empty, for the next split or vacuum to compact.

use std::ops::ControlFlow::{Break, Continue};

use highkey_core::{KeySpan, Label, Log, PageStore, Result, Tid};

use crate::HashIndex;
use crate::bucket::Bucket;
use crate::count::{Growth, Pending, Write};
use crate::draft::Draft;
use crate::format::Kind;
use crate::page::chain::{self, Item, Links};
use crate::patch::Op;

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
        self.insert_owing(key, tid, note, &mut Pending::never())
    }

    /// Removes one entry, and returns whether there was one. It searches the key's chain, so it
    /// takes a step for each page of entries that share the key.
    pub fn delete(&self, key: &[u8], tid: Tid) -> Result<bool> {
        self.delete_noted(key, tid, &[])
    }

    /// Like [`delete`](Self::delete), and puts `note` in the log record that removes the entry.
    pub fn delete_noted(&self, key: &[u8], tid: Tid, note: &[u8]) -> Result<bool> {
        self.delete_owing(key, tid, note, &mut Pending::never())
    }

    /// Refuses a key that an insert would refuse.
    pub fn accept(&self, key: &[u8]) -> Result<()> {
        self.hashing().accept(key)
    }

    pub(crate) fn insert_owing(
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
            bucket = self.write_heir(&bucket)?;
        }
        let label = self.label(Kind::Insert).with_note(note).with_keys(Some(KeySpan::of(key)));
        let growth = self.add(bucket, probe.item(tid), label, pending)?;
        self.grow(growth);
        Ok(())
    }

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
        if let Some(id) = bucket.links.tail {
            let mut tail = self.overflow_page(&bucket, id, |id| self.store.write(id))?;
            if Links::of(&tail).next.is_some() {
                return Err(self.wrong_tail(bucket.id));
            }
            if size <= chain::free_bytes(&tail) {
                return self.change_counted(&mut tail, write, pending);
            }
        }
        self.add_on_new_page(bucket, write, pending)
    }

    /// Taking a page needs the metapage, so this never defers its count.
    #[cold]
    fn add_on_new_page<'a>(
        &'a self,
        bucket: Bucket<S::Write<'a>>,
        write: Write<'_>,
        pending: &mut Pending,
    ) -> Result<Growth> {
        let mut draft = Draft::new(self);
        let head = draft.hold(bucket.page);
        let tail = draft.latch_tail(head)?;
        let fresh = draft.extend_chain(head, tail)?;
        draft.apply(fresh, write.op)?;
        draft.sample_size(tail)?;
        let metapage = draft.metapage()?;
        draft.apply(metapage, Op::Count(write.rows + self.tally.owed(pending)))?;
        let Label { note, keys, .. } = write.label;
        draft.commit_as(self.label(Kind::Overflow).with_note(note).with_keys(keys))?;
        self.tally.settle(pending, &write);
        Ok(Growth::of(draft.page(metapage)))
    }

    pub(crate) fn delete_owing(
        &self,
        key: &[u8],
        tid: Tid,
        note: &[u8],
        pending: &mut Pending,
    ) -> Result<bool> {
        let probe = self.hashing().probe(key);
        let mut bucket = self.write_bucket(probe.address())?;
        let label = self.label(Kind::Delete).with_note(note).with_keys(Some(KeySpan::of(key)));
        let mut outcome = self.remove(&mut bucket, probe.item(tid), label, pending)?;
        if outcome.is_none() && bucket.links.gives_away(probe.address()) {
            outcome =
                self.remove(&mut self.write_heir(&bucket)?, probe.item(tid), label, pending)?;
        }
        drop(bucket);
        // The inserts that were pending have been counted with it.
        Ok(outcome.map(|growth| self.grow(growth)).is_some())
    }

    fn remove<'a>(
        &'a self,
        bucket: &mut Bucket<S::Write<'a>>,
        item: Item<'_>,
        label: Label<'_>,
        pending: &mut Pending,
    ) -> Result<Option<Growth>> {
        let number = bucket.links.bucket;
        let mut try_page = |page: &mut S::Write<'a>| {
            let op = Op::Remove(chain::position(page, item)?);
            let write = Write { label, op, bucket: number, rows: -1 };
            Some(self.change_counted(page, write, pending))
        };
        if let Some(outcome) = try_page(&mut bucket.page) {
            return outcome.map(Some);
        }
        let visit = |mut page| try_page(&mut page).map_or(Continue(()), Break);
        self.walk_overflow(bucket, |id| self.store.write(id), visit)?.transpose()
    }

    fn write_heir<'a>(&'a self, bucket: &Bucket<S::Write<'a>>) -> Result<Bucket<S::Write<'a>>> {
        Ok(self.heir_of(bucket, |id| self.store.write(id))?.expect("the bucket is splitting"))
    }
}
