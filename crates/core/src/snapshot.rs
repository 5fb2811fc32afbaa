//! Immutable copies of pages, which readers use without a latch.
//!
//! Invariant: a cell is filled only under its page's latch, and emptied under the write latch
//! before the page changes, so a copy that can still be found equals the page. A withdrawn copy is
//! freed, and its cost returned to the budget, once every reader that might hold it has left its
//! [`Epoch`].

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crossbeam_epoch::{Atomic, Guard, Owned, Shared};

use crate::Page;

/// While this lives, no snapshot that its thread finds is freed. Keep it briefly.
#[derive(Debug)]
pub struct Epoch(Guard);

impl Epoch {
    /// Enters an epoch. This writes only to the thread's own memory.
    #[inline]
    pub fn enter() -> Epoch {
        Epoch(crossbeam_epoch::pin())
    }
}

/// How many more snapshots may exist, counting those that wait to be freed. Clones share it.
#[derive(Clone, Debug)]
pub struct SnapshotBudget(Arc<AtomicUsize>);

impl SnapshotBudget {
    /// Room for `pages` snapshots.
    pub fn new(pages: usize) -> SnapshotBudget {
        SnapshotBudget(Arc::new(AtomicUsize::new(pages)))
    }

    /// How many more there is room for now.
    pub fn available(&self) -> usize {
        self.0.load(Relaxed)
    }

    fn take(&self) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }
}

struct Snapshot {
    page: Page,
    budget: SnapshotBudget,
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.budget.0.fetch_add(1, Relaxed);
    }
}

/// The place where a [`PageStore`](crate::PageStore) keeps one page's snapshot.
#[derive(Debug, Default)]
pub struct SnapshotCell(Atomic<Snapshot>);

impl SnapshotCell {
    /// The snapshot, if there is one.
    #[inline]
    pub fn get<'a>(&'a self, epoch: &'a Epoch) -> Option<&'a Page> {
        // SAFETY: a non-null pointer came from `publish`, whose release pairs with this acquire. It
        // is freed only by `withdraw`, which waits for `epoch` to end, or by `drop`, which cannot
        // run while `self` is borrowed.
        unsafe { self.0.load(Acquire, &epoch.0).as_ref() }.map(|snapshot| &snapshot.page)
    }

    /// Copies `page`, which the caller has latched, unless the cell is full or the budget spent.
    pub fn publish(&self, page: &Page, budget: &SnapshotBudget) {
        let guard = crossbeam_epoch::pin();
        if !self.0.load(Relaxed, &guard).is_null() || !budget.take() {
            return;
        }
        let snapshot = Owned::new(Snapshot { page: page.clone(), budget: budget.clone() });
        // Losing to another reader is fine: its copy is the same, and ours is dropped here.
        let _ = self.0.compare_exchange(Shared::null(), snapshot, AcqRel, Relaxed, &guard);
    }

    /// Empties the cell. The caller holds the page's write latch.
    #[inline]
    pub fn withdraw(&self) {
        // SAFETY: the pointer is only compared with null, never followed.
        if !self.0.load(Relaxed, unsafe { crossbeam_epoch::unprotected() }).is_null() {
            self.retire();
        }
    }

    #[cold]
    fn retire(&self) {
        let guard = crossbeam_epoch::pin();
        let old = self.0.swap(Shared::null(), AcqRel, &guard);
        if !old.is_null() {
            // SAFETY: the swap made this thread the only owner, and no reader can find the pointer
            // any more. Those that found it earlier are inside an epoch, which the collector awaits.
            unsafe { guard.defer_destroy(old) };
            // Left in this thread's own list, the copy would hold its budget while the thread idles.
            guard.flush();
        }
    }
}

impl Drop for SnapshotCell {
    fn drop(&mut self) {
        // SAFETY: every reference from `get` borrows the cell, so none is left.
        drop(unsafe { std::mem::take(&mut self.0).try_into_owned() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page_of(byte: u8) -> Box<Page> {
        let mut page = Page::boxed();
        page.bytes_mut().fill(byte);
        page
    }

    #[test]
    fn a_withdrawn_snapshot_outlives_its_readers_and_is_charged_until_then() {
        let (cell, budget) = (SnapshotCell::default(), SnapshotBudget::new(1));
        cell.publish(&page_of(1), &budget);
        let epoch = Epoch::enter();
        let held = cell.get(&epoch).expect("there was budget for one");

        cell.withdraw();
        cell.publish(&page_of(2), &budget);
        assert!(cell.get(&epoch).is_none(), "the old copy still takes the budget");
        assert_eq!(*held, *page_of(1));

        drop(epoch);
        let start = std::time::Instant::now();
        while budget.available() == 0 {
            assert!(start.elapsed().as_secs() < 120, "the old copy was never freed");
            crossbeam_epoch::pin().flush();
        }
        cell.publish(&page_of(2), &budget);
        assert_eq!(cell.get(&Epoch::enter()), Some(&*page_of(2)));
        drop(cell);
        assert_eq!(budget.available(), 1);
    }
}
