//! Decides when a delete goes on to free or merge its leaf, so that no vacuum is needed.
//!
//! A leaf is looked at when it empties, and each time that it loses another sixteenth of a page below
//! half. The delete has let go of it by then, and never waits for another thread's turn: if one is
//! freeing pages, the leaf is left on a list for the next delete or sweep.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use highkey_core::{Access, Log, PageId, PageStore, Result, WriteGuard, inject};
use highkey_page::NodeLayout;
use parking_lot::Mutex;

use crate::Tree;
use crate::merge::Occasion;

const STEP_BYTES: usize = 512;

/// The leaves on the list that one delete sees to. More than one, so that the list shrinks.
pub(crate) const LEAVES_AT_ONCE: usize = 3;

/// The leaves on a leaf's left that are merged on its account.
const LEFT_SIBLINGS: usize = 2;

/// A longer list drops its oldest leaves, which then wait for another delete or a vacuum.
const MOST_WAITING: usize = 1 << 16;

/// The boundaries that are kept from being split and merged in turn.
const MOST_SPARED: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Upkeep {
    is_off: AtomicBool,
    lists: Mutex<Lists>,
}

#[derive(Debug, Default)]
struct Lists {
    waiting: VecDeque<PageId>,
    /// The last leaf to be listed, and its steps of free space, so that an entry that comes and goes
    /// at a step is not a reason each time.
    last: Option<(PageId, usize)>,
    /// Leaves that got the new entry of an uneven split. Deleting that entry must not undo the split,
    /// or inserting it again would repeat it. Only a neighbour's deletes, or a sweep, free these.
    spared: VecDeque<PageId>,
}

impl Upkeep {
    pub(crate) fn is_on(&self) -> bool {
        !self.is_off.load(Relaxed)
    }

    /// Notes a split into `halves`, of which those in `spared` are not to be merged back.
    pub(crate) fn after_split(&self, halves: [PageId; 2], spared: &[PageId]) {
        let lists = &mut *self.lists.lock();
        lists.spared.retain(|id| !halves.contains(id));
        spared.iter().for_each(|&id| push_bounded(&mut lists.spared, id, MOST_SPARED));
    }

    /// Returns false if the leaf is not to be looked at.
    fn list(&self, id: PageId, step: usize) -> bool {
        let lists = &mut *self.lists.lock();
        if lists.spared.contains(&id) || lists.last.replace((id, step)) == Some((id, step)) {
            return false;
        }
        if lists.waiting.back() != Some(&id) {
            push_bounded(&mut lists.waiting, id, MOST_WAITING);
        }
        true
    }

    fn next_waiting(&self) -> Option<PageId> {
        self.lists.lock().waiting.pop_front()
    }

    /// The page's number may come back as another leaf's.
    pub(crate) fn after_free(&self, freed: PageId) {
        let lists = &mut *self.lists.lock();
        lists.spared.retain(|&id| id != freed);
        lists.last = None;
    }
}

fn push_bounded(list: &mut VecDeque<PageId>, id: PageId, most: usize) {
    if list.len() == most {
        list.pop_front();
    }
    list.push_back(id);
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Sets whether deletes free the leaves that they empty, and whether sparse pages are merged, as
    /// by default. Without that the tree is like PostgreSQL's: only a vacuum or a range delete frees
    /// pages, and only empty ones.
    pub fn set_upkeep(&self, on: bool) {
        self.upkeep.is_off.store(!on, Relaxed);
    }

    /// Lets go of a leaf that has just changed, and had `free_before` bytes free until then.
    #[inline(always)]
    pub(crate) fn after_delete<'a>(&'a self, leaf: S::Write<'a>, free_before: usize) {
        let free = self.layout().free_space(&leaf);
        if free <= free_before {
            return;
        }
        // A long prefix and high key can take over half of an empty leaf.
        if self.layout().item_count(&leaf) == 0 {
            self.tidy(leaf, usize::MAX);
        } else if free > L::CAPACITY / 2 && free / STEP_BYTES != free_before / STEP_BYTES {
            self.tidy(leaf, free / STEP_BYTES);
        }
    }

    #[cold]
    fn tidy<'a>(&'a self, leaf: S::Write<'a>, step: usize) {
        let (id, links) = (leaf.id(), self.layout().links(&leaf));
        drop(leaf);
        let has_siblings = links.left.is_some() || links.right.is_some();
        if !has_siblings || !self.upkeep.is_on() || !self.upkeep.list(id, step) {
            return;
        }
        // The entry is gone, so the delete has not failed. The tree is sound after any record.
        if !self.log.is_short_of_space() && self.tidy_waiting().is_err() {
            self.counters.count_upkeep_error();
        }
    }

    fn tidy_waiting(&self) -> Result<()> {
        let Some(_alone) = self.freeing.try_lock() else { return Ok(()) };
        inject!("nbtree.upkeep.begin")?;
        let freed = self.unlink_half_dead()? + self.merge_waiting(LEAVES_AT_ONCE, &|| Ok(()))?;
        if freed > 0 {
            self.lower_fast_root()?;
        }
        inject!("nbtree.upkeep.end")
    }

    /// Sees to the first `most` leaves on the list, under the lock for freeing pages.
    pub(crate) fn merge_waiting(&self, most: usize, pace: &dyn Fn() -> Result<()>) -> Result<u64> {
        let waiting = std::iter::from_fn(|| self.upkeep.next_waiting()).take(most);
        waiting.map(|id| pace().and_then(|()| self.merge_around(id))).sum()
    }

    /// Entries only move right, so the room on a leaf is also a chance for those on its left.
    fn merge_around(&self, id: PageId) -> Result<u64> {
        let Some(links) = self.live_links(id, 0)? else { return Ok(0) };
        let mut freed = self.merge_page(id, 0, Occasion::Delete)?;
        // An empty last child can go once it is the only one.
        if let Some(right) = links.right.filter(|_| freed > 0)
            && self.is_empty_leaf(right)?
        {
            freed += self.merge_page(right, 0, Occasion::Delete)?;
        }
        let mut next = links.left;
        for _ in 0..LEFT_SIBLINGS {
            let Some(left) = next else { break };
            let further = self.live_links(left, 0)?.and_then(|links| links.left);
            let pages = self.merge_page(left, 0, Occasion::Delete)?;
            (freed, next) = (freed + pages, further.filter(|_| pages > 0));
        }
        Ok(freed)
    }

    fn is_empty_leaf(&self, id: PageId) -> Result<bool> {
        let (layout, page) = (self.layout(), self.store.read(id, Access::Scan)?);
        Ok(!layout.links(&page).is_dead() && layout.item_count(&page) == 0)
    }
}
