//! Splits a full page, and tells its parent.
//!
//! A split is two records. The first moves the upper half to a new page, links it in on its level
//! and flags the left page; from then on a search finds every key by moving right. The second adds
//! the downlink and clears the flag. No latch is held between them, and any writer that meets the
//! flag does the second itself, so a crash or an error in between needs no repair.
//!
//! Latch order: a thread waits for a page while holding another only if the held one links to it,
//! downwards or rightwards. Then comes the metapage, then the page being allocated.
//!
//! The policy only picks among cuts that are already known to fit.

use highkey_core::{Edit, Log, Page, PageId, PageStore, Result, WriteGuard, inject};
use highkey_page::{
    BuildLevel, Downlink, Flags, Links, NewItem, NodeLayout, PageBuilder, Patch, Pivot, Portable,
    Position, SplitPlan, Target,
};
use highkey_policy::{Decision, PageFacts, SplitView};
use smallvec::SmallVec;

use crate::allocate::Allocation;
use crate::descent::VisitCount;
use crate::format::{Kind, Note, links_patch, meta_patch};
use crate::meta::{MAX_LEVEL, Root};
use crate::scratch::with_scratch;
use crate::{SplitEvent, Tree};

/// A split that may still lack its downlink.
pub(crate) struct PendingSplit {
    pub(crate) left: PageId,
    pub(crate) level: u32,
    pub(crate) pivot: Pivot,
}

/// What became of an item that did not fit.
pub(crate) enum Placement {
    /// The page was written afresh or spread, with the item.
    Placed,
    /// Dead entries were dropped, or a spread was given up. The item is still to be added.
    Again,
    /// The page split, with the item or without.
    Split { split: PendingSplit, placed: bool },
}

/// Whether a writer may let go of its full leaf for a moment, as a spread needs it to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LeafLatch {
    /// All that it has learnt still holds if the leaf is then unchanged.
    MayRelease,
    /// It has checked other leaves too, and its latch is what keeps rivals from them. Or it has had
    /// to start again once, and must not be made to for ever.
    MustKeep,
}

type Edits<'e, W> = SmallVec<[(&'e mut W, Edit<'e>); 5]>;

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Makes room on `page` for an item. `child` is the page whose split a new downlink completes.
    #[inline(never)]
    pub(crate) fn overflow<'a>(
        &'a self,
        mut page: S::Write<'a>,
        at: Position,
        item: NewItem<'_>,
        mut child: Option<S::Write<'a>>,
        hold: LeafLatch,
        note: Note<'_>,
    ) -> Result<Placement> {
        // The plan reads this copy, which leaves the latched page free to be changed.
        let (old, mut rewritten) = (Page::clone(&page), Page::ZERO);
        with_scratch(|scratch| {
            let Some(plan) = self.layout().overflow(&old, at, item, scratch, &mut rewritten) else {
                let complete = child.as_deref().map(|child| self.completion(child));
                let mut edits = Edits::new();
                edits.push((&mut page, Edit::Replace(&rewritten)));
                edits.extend(child.as_mut().zip(complete.as_ref().map(|patch| Edit::Patch(patch))));
                return self
                    .change_noted(Kind::Rewrite, note, &mut edits)
                    .map(|()| Placement::Placed);
            };
            if child.is_none() && self.prune_dead(&mut page)? > 0 {
                return Ok(Placement::Again);
            }
            match (plan.new_item(), item) {
                (Some(_), NewItem::Entry(entry)) => {
                    self.spread_or_split((page, hold), &old, (at, entry), &plan, note)
                }
                (Some(_), _) => self.split(page, &plan, child, note),
                (None, _) => {
                    drop(child);
                    self.split(page, &plan, None, Note::NONE)
                }
            }
        })
    }

    pub(crate) fn split<'a>(
        &'a self,
        page: S::Write<'a>,
        plan: &impl SplitPlan,
        child: Option<S::Write<'a>>,
        note: Note<'_>,
    ) -> Result<Placement> {
        let view = self.view_of(&page, plan)?;
        let decision = self.policy.load().decide(&view);
        self.cut(page, plan, (&view, &decision), child, note)
    }

    pub(crate) fn view_of<'p>(
        &self,
        page: &S::Write<'_>,
        plan: &'p impl SplitPlan,
    ) -> Result<SplitView<'p>> {
        if plan.points().is_empty() {
            return Err(self.corrupt(page.id(), "is full, and cannot be split anywhere"));
        }
        let facts = self.facts(self.layout().links(page), plan);
        Ok(SplitView::new(facts, plan.items(), plan.points(), plan))
    }

    /// Splits a page where the chain has decided.
    #[inline(never)]
    pub(crate) fn cut<'a>(
        &'a self,
        mut page: S::Write<'a>,
        plan: &impl SplitPlan,
        (view, decision): (&SplitView<'_>, &Decision),
        child: Option<S::Write<'a>>,
        note: Note<'_>,
    ) -> Result<Placement> {
        let id = page.id();
        let mut halves = [const { Page::ZERO }; 2];
        let [left, right] = &mut halves;
        plan.cut(decision.first_right, left, right);

        let right = self.install_halves(&mut page, halves.each_mut(), child, note)?;
        let split = self.pending_split(id, &page)?;
        if split.level == 0 {
            // The halves of an even split are too full to be merged back.
            let is_even = halves.iter().all(|half| 100 * self.used(half) >= 46 * L::CAPACITY);
            let spared = match plan.new_item() {
                None => &[id, right][..],
                Some(_) if is_even => &[],
                Some(new) if new < decision.first_right => &[id],
                Some(_) => &[right],
            };
            self.upkeep.after_split([id, right], spared);
        }
        let event = SplitEvent { left: id, right, view, decision, pivot: &split.pivot };
        self.counters.count_split(&event);
        if let Some(observer) = &self.observer {
            observer(&event);
        }
        Ok(Placement::Split { split, placed: plan.new_item().is_some() })
    }

    fn facts(&self, links: Links, plan: &impl SplitPlan) -> PageFacts {
        let mut facts = PageFacts::default();
        facts.level = links.level;
        facts.leftmost = links.left.is_none();
        facts.rightmost = links.right.is_none();
        facts.key_columns = self.layout().schema().key_columns().len() as u16;
        facts.fill_factor = f64::from(self.options.fill_factor) / 100.0;
        facts.capacity = L::CAPACITY as u32;
        facts.new_item = plan.new_item();
        facts.columns_shared_with_high_key = plan.columns_shared_with_high_key();
        facts
    }

    /// The first record of a split. Everything that can fail comes before any change.
    pub(crate) fn install_halves<'a>(
        &'a self,
        page: &mut S::Write<'a>,
        [left, right]: [&mut Page; 2],
        mut child: Option<S::Write<'a>>,
        note: Note<'_>,
    ) -> Result<PageId> {
        let (id, links) = (page.id(), self.layout().links(page));
        let mut held: SmallVec<[PageId; 3]> = child.iter().map(|c| c.id()).chain([id]).collect();
        let mut sibling =
            links.right.map(|next| self.right_sibling(next, id, links, &held)).transpose()?;
        held.extend(links.right);
        let Allocation { page: mut new, mut metapage, meta } = self.allocate(&held)?;
        let new_id = new.id();

        let flags = links.flags | Flags::INCOMPLETE_SPLIT;
        self.layout().set_links(left, Links { right: Some(new_id), flags, ..links });
        let flags = links.flags - Flags::ROOT;
        self.layout().set_links(right, Links { left: Some(id), flags, ..links });
        let relink =
            |page: &Page| links_patch(Links { left: Some(new_id), ..self.layout().links(page) });
        let relink = sibling.as_deref().map(relink);
        let complete = child.as_deref().map(|child| self.completion(child));
        let meta = meta_patch(meta);

        let mut edits = Edits::new();
        edits.push((page, Edit::Replace(left)));
        edits.extend(child.as_mut().zip(complete.as_ref().map(|patch| Edit::Patch(patch))));
        edits.extend(sibling.as_mut().zip(relink.as_ref().map(|patch| Edit::Patch(patch))));
        edits.extend([(&mut metapage, Edit::Patch(&meta)), (&mut new, Edit::Replace(right))]);
        self.change_noted(Kind::Split, note, &mut edits)?;
        if self.fast_root.get().is_some_and(|fast_root| fast_root.page == id) {
            self.fast_root.set(None);
        }
        Ok(new_id)
    }

    /// Latches page `id`, the right sibling of the held page `left`.
    pub(crate) fn right_sibling(
        &self,
        id: PageId,
        left: PageId,
        left_links: Links,
        held: &[PageId],
    ) -> Result<S::Write<'_>> {
        inject!("nbtree.right-sibling")?;
        let page = self.latch_besides(id, held)?;
        let links = self.links_on_level(id, &page, left_links.level)?;
        if links.left != Some(left) || links.flags.has(Flags::DELETED) {
            return Err(self.corrupt(id, format!("does not link back to page {left} on its left")));
        }
        Ok(page)
    }

    /// The patch that clears a page's incomplete split. A root that split has a parent from then on.
    fn completion(&self, page: &Page) -> [u8; 1 + Links::SIZE] {
        let links = self.layout().links(page);
        links_patch(Links { flags: links.flags - Flags::INCOMPLETE_SPLIT - Flags::ROOT, ..links })
    }

    pub(crate) fn pending_split(&self, id: PageId, page: &Page) -> Result<PendingSplit> {
        let pivot = self.layout().high_key(page);
        let pivot = pivot.ok_or_else(|| self.corrupt(id, "has split, but has no high key"))?;
        Ok(PendingSplit { left: id, level: self.layout().links(page).level, pivot })
    }

    /// Gives the right half of a split its downlink, unless another writer has. Holds no latch on
    /// entry: the parent is found afresh from the root, and is latched before the child.
    pub(crate) fn finish_split(&self, split: &PendingSplit) -> Result<()> {
        inject!("nbtree.before-downlink")?;
        loop {
            let root = self.true_root();
            let finished = match root.level > split.level {
                true => self.counting_visits(|visits| self.add_downlink(visits, split))?,
                false => self.add_root(root)?,
            };
            if finished {
                return Ok(());
            }
        }
    }

    /// Latches the page above `level` that leads to the page whose high key is `pivot`.
    pub(crate) fn parent_of(
        &self,
        visits: &mut VisitCount,
        level: u32,
        pivot: &Pivot,
    ) -> Result<(S::Write<'_>, Downlink)> {
        let probe = self.layout().probe(Target::Pivot(pivot))?;
        let route = |page: &Page| self.layout().route(Portable, page, &probe);
        let parent = self.write_page(Portable, visits, &probe, level + 1, route)?;
        Ok((parent.page, parent.found))
    }

    /// Returns false if the parent had to split first.
    fn add_downlink(&self, visits: &mut VisitCount, split: &PendingSplit) -> Result<bool> {
        let (mut parent, downlink) = self.parent_of_split(visits, split)?;
        let mut child = self.latch_besides(downlink.child, &[parent.id()])?;
        let links = self.links_on_level(downlink.child, &child, split.level)?;
        let incomplete = links.flags.has(Flags::INCOMPLETE_SPLIT) && !links.is_dead();
        let Some(right) = links.right.filter(|_| incomplete) else { return Ok(true) };
        // Read again: if the split in hand is long finished, this is a later one.
        let pivot = self.pending_split(downlink.child, &child)?.pivot;
        let (at, item) = (Position::before(downlink.slot + 1), NewItem::Downlink(&pivot, right));

        if self.layout().item_count(&parent) == 1 {
            self.offer_fast_root(parent.id(), self.layout().links(&parent));
        }
        let mut patch = Patch::new();
        if !self.layout().insert_patch(&parent, at, item, &mut patch) {
            return match self.overflow(
                parent,
                at,
                item,
                Some(child),
                LeafLatch::MustKeep,
                Note::NONE,
            )? {
                Placement::Split { split, placed } => self.finish_split(&split).map(|()| placed),
                Placement::Placed => Ok(true),
                Placement::Again => unreachable!("only leaves are pruned or spread"),
            };
        }
        let complete = self.completion(&child);
        let edits = &mut [(&mut parent, Edit::Patch(&patch)), (&mut child, Edit::Patch(&complete))];
        self.change(Kind::Downlink, edits)?;
        Ok(true)
    }

    /// Puts a new root above one that has split. Returns false if another writer did so first.
    fn add_root(&self, root: Root) -> Result<bool> {
        let mut old = self.store.write(root.page)?;
        if self.true_root() != root {
            return Ok(false);
        }
        let links = self.links_on_level(root.page, &old, root.level)?;
        let incomplete = links.flags.has(Flags::INCOMPLETE_SPLIT) && !links.is_dead();
        let Some(right) = links.right.filter(|_| incomplete && root.level + 1 < MAX_LEVEL) else {
            return Err(self.corrupt(root.page, "is the root, but has a sibling"));
        };
        let mut image = self.root_image(root, &self.pending_split(root.page, &old)?.pivot, right);
        let Allocation { page: mut new, mut metapage, mut meta } = self.allocate(&[root.page])?;
        meta.root = Root { page: new.id(), level: root.level + 1 };
        self.layout()
            .set_links(&mut image, Links { flags: Flags::ROOT, ..Links::alone(meta.root.level) });

        let (complete, meta_patch) = (self.completion(&old), meta_patch(meta));
        let edits = &mut [
            (&mut old, Edit::Patch(&complete)),
            (&mut metapage, Edit::Patch(&meta_patch)),
            (&mut new, Edit::Replace(&image)),
        ];
        self.change(Kind::NewRoot, edits)?;
        self.set_root(meta.root, metapage.lsn());
        Ok(true)
    }

    fn root_image(&self, old: Root, pivot: &Pivot, right: PageId) -> Box<Page> {
        let mut builder = self.layout().builder(BuildLevel::Inner { first_child: old.page }, 100);
        let mut pages = Vec::new();
        builder.push(NewItem::Downlink(pivot, right), &mut pages);
        builder.finish(&mut pages);
        let [image] = pages.try_into().expect("two downlinks fit on one page");
        image
    }
}
