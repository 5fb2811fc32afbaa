//! Frees a sparse page by giving all that it holds to its right siblings.
//!
//! One record moves the entries, removes the page's downlink and marks it half dead. From there it is
//! [unlinked](crate::unlink) as an empty page is. A chain decides for leaves. Inner pages follow a
//! fixed rule, and are merged so that their last children get siblings to merge into.
//!
//! Everything here runs under the tree's lock for freeing pages.

use highkey_core::{Access, Edit, Log, Now, Page, PageId, PageStore, Result, WriteGuard, inject};
use highkey_page::{Flags, Links, NodeLayout, PageSize, Pivot, Portable, Redistribution, Target};
use highkey_policy::{LeafView, MOST_SIBLINGS, Merge};

use crate::Tree;
use crate::descent::VisitCount;
use crate::family::{Family, Held, OnDemand, ParentDraft, Rewritten};
use crate::format::{Kind, meta_patch};
use crate::meta::Meta;
use crate::stats::{Move, MoveKind};

/// Who wants pages merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occasion {
    Delete,
    Vacuum,
}

/// What came of offering a page's contents to its siblings.
enum Offer {
    /// It has been freed, and this many pages with it, itself and its ancestors.
    Freed(u64),
    Kept,
    /// It has no sibling that could take them.
    Alone,
}

/// A live page that may be worth freeing.
struct Sparse {
    id: PageId,
    level: u32,
    high_key: Pivot,
    is_empty: bool,
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Frees page `id` if it is a sparse page of `level` and may go, and then any ancestors that this
    /// leaves sparse. Returns the pages freed. Holds no latch on entry.
    pub(crate) fn merge_page(&self, id: PageId, level: u32, occasion: Occasion) -> Result<u64> {
        let Some(page) = self.sparse(id, level, occasion)? else { return Ok(0) };
        let (mut offer, mut freed) = (self.offer(&page, occasion)?, 0);
        if matches!(offer, Offer::Alone)
            && let Some(parent) = self.page_at(level + 1, &page.high_key)?
        {
            freed = self.merge_page(parent, level + 1, occasion)?;
            if freed > 0 {
                offer = self.offer(&page, occasion)?;
            }
        }
        let Offer::Freed(pages) = offer else { return Ok(freed) };
        // The ancestor that has lost a downlink may now fit on its right, or have room for its left.
        let above = level + pages as u32;
        if let Some(parent) = self.page_at(above, &page.high_key)? {
            let left = self.live_links(parent, above)?.and_then(|links| links.left);
            for id in [parent].into_iter().chain(left) {
                freed += self.merge_page(id, above, occasion)?;
            }
        }
        Ok(freed + pages)
    }

    /// The links of page `id`, if it is now a live page of `level`.
    pub(crate) fn live_links(&self, id: PageId, level: u32) -> Result<Option<Links>> {
        let links = self.layout().links(&*self.store.read(id, Access::Scan)?);
        Ok(Some(links).filter(|links| links.level == level && !links.is_dead()))
    }

    fn sparse(&self, id: PageId, level: u32, occasion: Occasion) -> Result<Option<Sparse>> {
        let (layout, page) = (self.layout(), self.store.read(id, Access::Scan)?);
        let quarters = if level == 0 && occasion == Occasion::Vacuum { 3 } else { 2 };
        let links = layout.links(&page);
        if links.level != level || links.is_dead() {
            return Ok(None);
        }
        let is_empty = layout.item_count(&page) == 0;
        let is_sparse = is_empty || 4 * self.used(&page) <= quarters * L::CAPACITY;
        let Some(high_key) = is_sparse.then(|| layout.high_key(&page)).flatten() else {
            return Ok(None);
        };
        drop(page);
        // Unlinking needs both neighbours, and a page that stays half dead keeps all others from going.
        for neighbour in links.left.into_iter().chain(links.right.filter(|_| is_empty)) {
            self.links_on_level(neighbour, &*self.store.read(neighbour, Access::Scan)?, level)?;
        }
        Ok(Some(Sparse { id, level, high_key, is_empty }))
    }

    /// The page of `level` whose range ends at or after `high_key`, or one that did a moment ago.
    fn page_at(&self, level: u32, high_key: &Pivot) -> Result<Option<PageId>> {
        if level >= self.true_root().level {
            return Ok(None);
        }
        let probe = self.layout().probe(Target::Pivot(high_key))?;
        Ok(Some(self.descend(Now, Portable, &mut VisitCount::new(), &probe, level)?.page))
    }

    fn offer(&self, page: &Sparse, occasion: Occasion) -> Result<Offer> {
        if page.is_empty {
            let freed = self.free_leaf(page.id, &page.high_key)?;
            return Ok(if freed > 0 { Offer::Freed(freed) } else { Offer::Alone });
        }
        if self.log.is_short_of_space() {
            return Ok(Offer::Kept);
        }
        let Some(family) = self.family_of(page.id, page.level, &page.high_key)? else {
            return Ok(Offer::Kept);
        };
        if family.slot + 1 == self.layout().item_count(&family.parent) {
            return Ok(Offer::Alone);
        }
        let merged = match page.level {
            0 => self.merge_leaf(family, occasion)?,
            _ => self.merge_inner(family)?,
        };
        Ok(if merged { Offer::Freed(self.unlink_half_dead()?) } else { Offer::Kept })
    }

    /// Asks the policies whether to merge the family's first leaf into its siblings, and says
    /// whether that was done. A vacuum tries more siblings if those do not hold it.
    fn merge_leaf<'a>(&'a self, family: Family<S::Write<'a>>, occasion: Occasion) -> Result<bool> {
        let Some(high_key) = self.layout().high_key(&family.children[0]) else { return Ok(false) };
        let mut facts = self.leaf_facts(&family.children[0]);
        facts.in_vacuum = occasion == Occasion::Vacuum;
        let siblings = OnDemand::new(self, &high_key, Held::Family(family));
        let decision =
            self.policy.load().decide_merge(&LeafView::new(facts, &high_key.key, &siblings));
        self.counters.count_faults(&decision.faults);
        let (mut family, fewest, fullest) = match (siblings.held.into_inner(), decision.merge) {
            (Held::Family(family), Merge::Into { siblings, fullest }) => {
                (family, siblings, fullest)
            }
            (Held::Failed(error), _) => return Err(error),
            _ => return Ok(false),
        };
        let most_bytes = (fullest * L::CAPACITY as f64) as usize;
        for siblings in fewest..=if facts.in_vacuum { MOST_SIBLINGS } else { fewest } {
            if self.add_siblings(&mut family, siblings)?
                && let Some((redrawn, parent)) = self.draw_merge(&family, siblings, most_bytes)
            {
                let mut emptied = Page::boxed();
                self.layout().retain(&family.children[0], |_| false, &mut emptied);
                let policy = decision.decided_by.as_deref();
                return self
                    .install_merge(family, emptied, &redrawn, &parent, policy)
                    .map(|()| true);
            }
        }
        Ok(false)
    }

    /// The siblings and the parent after a merge, if no sibling takes more than `most_bytes`.
    fn draw_merge(
        &self,
        family: &Family<S::Write<'_>>,
        siblings: usize,
        most_bytes: usize,
    ) -> Option<(Rewritten, ParentDraft)> {
        let (layout, leaves) = (self.layout(), family.pages(siblings));
        let sizes = &[PageSize::AtMost(most_bytes); MOST_SIBLINGS][..siblings - 1];
        let redrawn = self.redraw(&Redistribution {
            leaves: &leaves,
            new: None,
            frees_first: true,
            sizes,
            kept_columns: &[],
        })?;
        redrawn.leaves.iter().all(|leaf| self.used(leaf) <= most_bytes).then_some(())?;
        let boundaries = redrawn.pivots.iter().zip(family.children[2..].iter().map(WriteGuard::id));
        let parent = ParentDraft::without(layout, &family.parent, family.slot);
        let parent = parent.with_boundaries(layout, family.slot, siblings - 1, boundaries)?;
        Some((redrawn, parent))
    }

    /// The two must leave a quarter of a page free, so that the halves of a split stay apart.
    fn merge_inner<'a>(&'a self, mut family: Family<S::Write<'a>>) -> Result<bool> {
        if !self.add_siblings(&mut family, 1)? {
            return Ok(false);
        }
        let (layout, left, right) = (self.layout(), &family.children[0], &family.children[1]);
        let mut joined = Page::boxed();
        if 4 * (self.used(left) + self.used(right)) > 3 * L::CAPACITY
            || !layout.join(left, right, &mut joined)
        {
            return Ok(false);
        }
        layout.set_links(&mut joined, layout.links(right));
        // An inner page cannot be empty, but nobody follows the downlinks of a dead one.
        let (dead, redrawn) =
            (Box::new(Page::clone(left)), Rewritten { leaves: vec![joined], pivots: Vec::new() });
        let parent = ParentDraft::without(layout, &family.parent, family.slot);
        self.install_merge(family, dead, &redrawn, &parent, None).map(|()| true)
    }

    /// The first child becomes `dead`, and the next ones are redrawn.
    fn install_merge<'a>(
        &'a self,
        mut family: Family<S::Write<'a>>,
        mut dead: Box<Page>,
        redrawn: &Rewritten,
        parent: &ParentDraft,
        policy: Option<&str>,
    ) -> Result<()> {
        inject!("nbtree.before-merge")?;
        family.children.truncate(redrawn.leaves.len() + 1);
        let links = self.layout().links(&dead);
        self.layout()
            .set_links(&mut dead, Links { flags: links.flags | Flags::HALF_DEAD, ..links });
        let mut metapage = self.store.write(PageId::META)?;
        let meta = Meta { half_dead: Some(family.children[0].id()), ..Meta::read(&metapage) };
        meta.validate().map_err(|damage| self.corrupt(PageId::META, damage))?;
        let (meta, report) =
            (meta_patch(meta), Move::new(MoveKind::Merge, self, &family, redrawn, None));

        let images = [&dead].into_iter().chain(&redrawn.leaves).map(|page| Edit::Replace(page));
        let mut edits = vec![(&mut family.parent, parent.edit())];
        edits.extend(family.children.iter_mut().zip(images));
        edits.push((&mut metapage, Edit::Patch(&meta)));
        self.change(Kind::Merge, &mut edits)?;
        self.report_move(&report, policy, None, &edits);
        Ok(())
    }
}
