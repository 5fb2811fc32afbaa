//! Deletes entries in bulk and gives back the pages that are left empty or sparse, beside live traffic.
//!
//! A sweep holds the lock for freeing pages, so the right link that it remembers between leaves cannot
//! go stale. Entries that it has not seen only move further ahead of it. Those that it has seen may be
//! moved ahead too, by a spread or a merge, so it remembers how far it has come.

use std::collections::VecDeque;

use highkey_core::{Access, Log, Now, PageId, PageStore, Result, inject};
use highkey_page::{Entry, Flags, Links, NodeLayout, Pivot, Portable};
use highkey_policy::MOST_SIBLINGS;

use crate::descent::VisitCount;
use crate::merge::Occasion;
use crate::meta::Root;
use crate::upkeep::LEAVES_AT_ONCE;
use crate::{KeyRange, Tree};

/// What a vacuum or a range delete did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct VacuumReport {
    /// Entries removed.
    pub entries_removed: u64,
    /// Pages put on the free list, from which later splits take them.
    pub pages_freed: u64,
}

/// The part of a sweep that frees pages.
struct Freeing {
    /// Whether an error fails the sweep. Otherwise it only ends the freeing.
    is_required: bool,
    has_failed: bool,
    pages: u64,
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Removes the entries of dead rows, frees empty pages and merges sparse ones.
    pub fn vacuum(&self) -> Result<VacuumReport> {
        self.vacuum_paced(&|| Ok(()))
    }

    /// A vacuum that calls `pace` before each leaf, with no latch held, so that it can checkpoint.
    #[doc(hidden)]
    pub fn vacuum_paced(&self, pace: &dyn Fn() -> Result<()>) -> Result<VacuumReport> {
        let rows = self.visibility.as_deref();
        let is_dead = |entry: Entry<'_>| rows.is_some_and(|rows| rows.is_dead(entry.tid));
        let inner_merges = || self.counters.count(|stats| stats.inner_merges);
        let mut total = VacuumReport::default();
        // A leaf that was its parent's last child may have got siblings since the sweep passed it.
        for _ in 0..self.levels() {
            let before = inner_merges();
            let report = self.sweep(&KeyRange::all(), is_dead, Occasion::Vacuum, pace)?;
            total.entries_removed += report.entries_removed;
            total.pages_freed += report.pages_freed;
            if inner_merges() == before {
                break;
            }
        }
        Ok(total)
    }

    /// Removes every entry in a range, and frees the pages that this empties.
    pub fn delete_range(&self, range: &KeyRange) -> Result<VacuumReport> {
        self.delete_where(range, |_| true)
    }

    /// Removes the entries in a range that `doomed` picks, and frees or merges the pages there as
    /// deletes would.
    ///
    /// Each leaf changes atomically, but the whole does not; entries added meanwhile may be missed.
    /// `doomed` runs under a latch, and must not use the tree.
    pub fn delete_where(
        &self,
        range: &KeyRange,
        doomed: impl FnMut(Entry<'_>) -> bool,
    ) -> Result<VacuumReport> {
        self.sweep(range, doomed, Occasion::Delete, &|| Ok(()))
    }

    /// Walks the range's leaves from left to right, removes what `doomed` picks, and frees or
    /// merges leaves behind it. `pace` is called before each leaf is latched.
    fn sweep(
        &self,
        range: &KeyRange,
        mut doomed: impl FnMut(Entry<'_>) -> bool,
        occasion: Occasion,
        pace: &dyn Fn() -> Result<()>,
    ) -> Result<VacuumReport> {
        self.require_exact_places("vacuum")?;
        inject!("nbtree.vacuum.before-lock")?;
        let _alone = self.freeing.lock();
        let (merges, mut entries_removed) = (self.upkeep.is_on(), 0);
        let is_required = occasion == Occasion::Vacuum || !merges;
        let freeing = &mut Freeing { is_required, has_failed: false, pages: 0 };
        self.try_freeing(freeing, || self.unlink_half_dead())?;
        let (layout, visits) = (self.layout(), &mut VisitCount::new());
        let (start, end) = (layout.probe(range.start.target())?, layout.probe(range.end.target())?);
        let mut next =
            Some(self.read_leaf(Now, Portable, visits, &start, None, Access::Scan)?.link.page);
        let (mut last_helped, mut seen_to) = (None, None::<Pivot>);
        // A leaf is merged once the siblings that would take its entries have been swept too.
        let mut unmerged = VecDeque::new();
        // An empty one goes once its right sibling has been, which is otherwise logged whole for the
        // sake of its link, just before it is emptied too.
        let mut emptied = None;
        while let Some(id) = next {
            inject!("nbtree.vacuum.next-leaf")?;
            pace()?;
            self.count_visit(visits, id)?;
            // Brings the leaf in as a scan would, so that a vacuum does not flush the cache.
            drop(self.store.read(id, Access::Scan)?);
            let mut leaf = self.store.write(id)?;
            let links = self.links_on_level(id, &leaf, 0)?;
            if links.is_dead() && freeing.has_failed {
                next = links.right;
                continue;
            } else if links.is_dead() {
                return Err(self.corrupt(id, "is dead, but is still linked to its siblings"));
            }
            // Neither half could be freed, and no writer may ever come back to finish it.
            if links.flags.has(Flags::INCOMPLETE_SPLIT) {
                self.help_split(id, leaf, &mut last_helped)?;
                continue;
            }
            let is_new = |entry: Entry<'_>| layout.admits(seen_to.as_ref(), None, entry);
            let removed =
                self.prune(&mut leaf, |it| is_new(it) && range.contains(it) && doomed(it))?;
            entries_removed += removed as u64;
            next = links.right.filter(|_| layout.seek(Portable, &leaf, &end).is_none());
            let (high_key, is_empty) = (layout.high_key(&leaf), layout.item_count(&leaf) == 0);
            drop(leaf);

            self.try_freeing(freeing, || match (merges, &high_key) {
                (true, _) => {
                    unmerged.extend(links.left.filter(|_| seen_to.is_none()));
                    let due = std::mem::replace(&mut emptied, is_empty.then_some(id));
                    let freed = due.map_or(Ok(0), |due| self.merge_page(due, 0, occasion))?;
                    unmerged.extend(
                        due.filter(|_| freed == 0).into_iter().chain((!is_empty).then_some(id)),
                    );
                    Ok(freed + self.merge_all_but(MOST_SIBLINGS, &mut unmerged, occasion)?)
                }
                (false, Some(high_key)) if is_empty => self.free_leaf(id, high_key),
                (false, _) => Ok(0),
            })?;
            seen_to = seen_to.max(high_key);
        }
        unmerged.extend(emptied);
        // Deletes have listed their leaves meanwhile. A short sweep sees to few of them.
        let most_listed = if merges { LEAVES_AT_ONCE * visits.count as usize } else { 0 };
        self.try_freeing(freeing, || {
            let freed = self.merge_all_but(0, &mut unmerged, occasion)?
                + self.merge_waiting(most_listed, pace)?;
            self.lower_fast_root().map(|()| freed)
        })?;
        Ok(VacuumReport { entries_removed, pages_freed: freeing.pages })
    }

    /// Nothing more is freed after an error, since a page may have been left half dead.
    fn try_freeing(&self, freeing: &mut Freeing, free: impl FnOnce() -> Result<u64>) -> Result<()> {
        match if freeing.has_failed { Ok(0) } else { free() } {
            Ok(pages) => freeing.pages += pages,
            Err(error) if freeing.is_required => return Err(error),
            Err(_) => {
                freeing.has_failed = true;
                self.counters.count_upkeep_error();
            }
        }
        Ok(())
    }

    fn merge_all_but(
        &self,
        last: usize,
        leaves: &mut VecDeque<PageId>,
        occasion: Occasion,
    ) -> Result<u64> {
        let due = leaves.drain(..leaves.len().saturating_sub(last));
        due.map(|id| self.merge_page(id, 0, occasion)).sum()
    }

    /// Lets descents skip the levels that deletions have thinned to one page with one child. The
    /// tree itself never gets shorter. No other thread may be freeing pages.
    pub(crate) fn lower_fast_root(&self) -> Result<()> {
        let Root { page: mut id, mut level } = self.true_root();
        loop {
            let page = self.store.read(id, Access::Normal)?;
            let links = self.links_on_level(id, &page, level)?;
            if !self.offer_fast_root(id, links)
                || level == 0
                || self.layout().item_count(&page) != 1
            {
                return Ok(());
            }
            (id, level) = (self.layout().child(&page, 0), level - 1);
        }
    }

    /// Starts descents at this latched page, if it is alone on its level. It stays so, and
    /// therefore cannot be freed, until it splits; the split withdraws it under the same latch.
    pub(crate) fn offer_fast_root(&self, page: PageId, links: Links) -> bool {
        let alone = links.left.is_none() && links.right.is_none();
        if alone {
            self.fast_root.set(Some(Root { page, level: links.level }));
        }
        alone
    }
}
