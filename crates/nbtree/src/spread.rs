//! Makes room on a full leaf by moving its upper entries to its right siblings.
//!
//! A spread is one record. It changes the parent's pivots and all the leaves together, adds the new
//! entry, and may link in a new page after the last sibling. Every boundary moves left, and so every
//! range of keys moves right, as in a split.
//!
//! The policy is asked while only the leaf is held. If it looks at a sibling, the leaf is let go so
//! that the parent can be latched first. Should the leaf change in between, the insert starts again,
//! and then splits the leaf if it is still full.

use highkey_core::{Edit, Log, Page, PageId, PageStore, Result, WriteGuard};
use highkey_page::{
    Entry, Flags, Links, NodeLayout, PageSize, Position, Redistribution, SplitPlan,
};
use highkey_policy::{Decision, LeafView, SplitView, Spread};

use crate::Tree;
use crate::allocate::Allocation;
use crate::family::{Family, Held, OnDemand, ParentDraft, Rewritten};
use crate::format::{Kind, Note, links_patch, meta_patch};
use crate::split::{LeafLatch, Placement};
use crate::stats::{Move, MoveKind};

/// Stands for the new page until it is allocated. Any number takes the same room in a parent.
const UNALLOCATED: PageId = PageId(u32::MAX - 1);

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Spreads a full leaf or splits it, as the chain decides. `old` is the leaf as `plan` has it,
    /// without the entry that belongs at `at`.
    pub(crate) fn spread_or_split<'a>(
        &'a self,
        (leaf, hold): (S::Write<'a>, LeafLatch),
        old: &Page,
        (at, entry): (Position, Entry<'_>),
        plan: &impl SplitPlan,
        note: Note<'_>,
    ) -> Result<Placement> {
        let (layout, chain) = (self.layout(), self.policy.load());
        let may_spread = hold == LeafLatch::MayRelease
            && chain.may_spread()
            && self.tie_break().pivots_are_distinct()
            && !self.log.is_short_of_space();
        let Some(high_key) = may_spread.then(|| layout.high_key(old)).flatten() else {
            return self.split(leaf, plan, None, note);
        };
        let (view, mut facts) = (self.view_of(&leaf, plan)?, self.leaf_facts(&leaf));
        facts.leaf.used = self.used(old) as u32;
        let (siblings, mut drawn) = (OnDemand::new(self, &high_key, Held::Leaf(leaf)), None);
        let decision =
            chain.decide_leaf(&view, &LeafView::new(facts, &high_key.key, &siblings), |spread| {
                if let Held::Family(family) = &*siblings.held.borrow() {
                    drawn = self.draw_spread(family, old, (at, entry), spread);
                }
                drawn.is_some()
            });
        let leaf = match (siblings.held.into_inner(), drawn) {
            (Held::Family(family), Some(drawn)) => {
                return self.install_spread(family, drawn, &view, &decision, note);
            }
            (Held::Family(Family { mut children, .. }), None) => children.swap_remove(0),
            (Held::Leaf(leaf) | Held::Orphan(leaf), _) => leaf,
            (Held::Changed, _) => return Ok(Placement::Again),
            (Held::Failed(_), _) => return Ok(self.give_up_spread()),
        };
        self.cut(leaf, plan, (&view, &decision), None, note)
    }

    /// The leaves and the parent after a spread, if all of them fit.
    fn draw_spread(
        &self,
        family: &Family<S::Write<'_>>,
        first: &Page,
        new: (Position, Entry<'_>),
        spread: &Spread,
    ) -> Option<(Rewritten, ParentDraft)> {
        let mut leaves = family.pages(spread.siblings);
        leaves[0] = first;
        let size = |fill: &f64| PageSize::Near((fill * L::CAPACITY as f64) as usize);
        let sizes: Vec<_> = spread.boundaries().iter().map(size).collect();
        let request = Redistribution {
            leaves: &leaves,
            new: Some(new),
            frees_first: false,
            sizes: &sizes,
            kept_columns: &spread.kept_columns,
        };
        let redrawn = self.redraw(&request)?;
        let parent = self.parent_after_spread(family, spread.siblings, &redrawn, UNALLOCATED)?;
        Some((redrawn, parent))
    }

    /// Each page gets the links of the leaf that it replaces, and a new one those of the last.
    pub(crate) fn redraw(&self, request: &Redistribution<'_>) -> Option<Rewritten> {
        let (layout, mut leaves) = (self.layout(), self.layout().redistribute(request)?);
        let old = &request.leaves[usize::from(request.frees_first)..];
        let (last, mut pivots) = (leaves.len() - 1, Vec::new());
        for (n, leaf) in leaves.iter_mut().enumerate() {
            let links = layout.links(old[n.min(old.len() - 1)]);
            // A layout may tell from the right link whether a page has a high key.
            let right = if n < last { links.right.or(Some(UNALLOCATED)) } else { links.right };
            layout.set_links(leaf, Links { right, ..links });
            pivots.extend(layout.high_key(leaf).filter(|_| n < last));
        }
        Some(Rewritten { leaves, pivots })
    }

    fn parent_after_spread(
        &self,
        family: &Family<S::Write<'_>>,
        siblings: usize,
        redrawn: &Rewritten,
        new_page: PageId,
    ) -> Option<ParentDraft> {
        let children = family.children[1..=siblings].iter().map(WriteGuard::id).chain([new_page]);
        let boundaries = redrawn.pivots.iter().zip(children);
        ParentDraft::of(&family.parent).with_boundaries(
            self.layout(),
            family.slot,
            siblings,
            boundaries,
        )
    }

    /// Everything that can fail comes before any change.
    fn install_spread<'a>(
        &'a self,
        mut family: Family<S::Write<'a>>,
        (mut redrawn, mut parent): (Rewritten, ParentDraft),
        view: &SplitView<'_>,
        decision: &Decision,
        note: Note<'_>,
    ) -> Result<Placement> {
        let spread = decision.spread.expect("it was drawn for this decision");
        family.children.truncate(spread.siblings + 1);
        let added = spread.new_page.then(|| self.add_leaf(&family, &mut redrawn));
        let Ok(mut added) = added.transpose() else { return Ok(self.give_up_spread()) };
        let new_page = added.as_ref().map(|added| added.allocation.page.id());
        if let Some(id) = new_page {
            let draft = self.parent_after_spread(&family, spread.siblings, &redrawn, id);
            parent = draft.expect("it fitted with another page's number");
        }
        let report = Move::new(MoveKind::Spread, self, &family, &redrawn, new_page);

        let mut images = redrawn.leaves.iter().map(|leaf| Edit::Replace(leaf));
        let mut edits = vec![(&mut family.parent, parent.edit())];
        edits.extend(family.children.iter_mut().zip(&mut images));
        let meta = added.as_ref().map(|added| meta_patch(added.allocation.meta));
        if let (Some(AddedLeaf { next, allocation }), Some(meta)) = (&mut added, &meta) {
            edits.extend(next.as_mut().map(|(page, relink)| (page, Edit::Patch(relink))));
            edits.push((&mut allocation.metapage, Edit::Patch(meta)));
            edits.extend([&mut allocation.page].into_iter().zip(images));
        }
        self.change_noted(Kind::Spread, note, &mut edits)?;
        self.counters.count_faults(&decision.faults);
        self.report_move(&report, decision.decided_by.as_deref(), Some(view), &edits);
        Ok(Placement::Placed)
    }

    /// After an error on a page that a split may not need. If it does, it reports the error itself.
    fn give_up_spread(&self) -> Placement {
        self.counters.count_upkeep_error();
        Placement::Again
    }

    /// Finds a page to follow the family's last child, and links the images to it.
    fn add_leaf<'a>(
        &'a self,
        family: &Family<S::Write<'a>>,
        redrawn: &mut Rewritten,
    ) -> Result<AddedLeaf<S::Write<'a>>> {
        let (layout, last) = (self.layout(), family.children.last().expect("there is a child"));
        let (links, mut held) = (layout.links(last), family.ids());
        let next = links
            .right
            .map(|next| self.right_sibling(next, last.id(), links, &held))
            .transpose()?;
        held.extend(links.right);
        let allocation = self.allocate(&held)?;
        let id = Some(allocation.page.id());

        let [.., before, new] = &mut redrawn.leaves[..] else {
            unreachable!("a spread has two pages")
        };
        layout.set_links(before, Links { right: id, ..links });
        layout.set_links(new, Links { left: Some(last.id()), flags: Flags::LEAF, ..links });
        let next = next.map(|page| {
            let relink = links_patch(Links { left: id, ..layout.links(&page) });
            (page, relink)
        });
        Ok(AddedLeaf { next, allocation })
    }
}

/// The pages that a spread latches for a new leaf.
struct AddedLeaf<W> {
    /// The page after it, and the patch to that page's left link.
    next: Option<(W, [u8; 1 + Links::SIZE])>,
    allocation: Allocation<W>,
}
