//! Takes an empty leaf out of the tree, with any ancestors that lead only to it.
//!
//! First one record removes the branch's downlink and marks its pages half dead. That hands their
//! range of keys to their right siblings, where a search that meets a dead page goes anyway. Then,
//! from the top down, one record for each page unlinks it from its siblings and frees it. The
//! metapage names the page that is next, so a sweep after a crash or an error carries on.
//!
//! A [merged](crate::merge) page is half dead too, and goes the same way.
//!
//! A range can only move right under one parent, so a parent's last child goes only together with
//! the parent, and a level's rightmost page never goes.

use highkey_core::{
    Access, Edit, Log, MAX_RECORD_PAGES, Page, PageId, PageStore, Result, WriteGuard, inject,
};
use highkey_page::{Downlink, Flags, Links, NodeLayout, Pivot};

use crate::Tree;
use crate::descent::VisitCount;
use crate::format::{Kind, links_patch, meta_patch, remove_downlink_patch};
use crate::meta::Meta;

/// A branch changes in one record with its parent and the metapage.
const MAX_BRANCH: u32 = MAX_RECORD_PAGES as u32 - 2;

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Frees a leaf that was seen empty, if it still is and may go. Returns the pages freed.
    pub(crate) fn free_leaf(&self, leaf: PageId, high_key: &Pivot) -> Result<u64> {
        inject!("nbtree.vacuum.before-half-dead")?;
        for level in 0..self.true_root().level.min(MAX_BRANCH) {
            let (parent, downlink) = self.parent_of(&mut VisitCount::new(), level, high_key)?;
            let downlinks = self.layout().item_count(&parent);
            if downlink.slot + 1 < downlinks {
                self.cut_branch(parent, downlink, leaf)?;
                return self.unlink_half_dead();
            }
            if downlinks > 1 {
                break;
            }
        }
        Ok(0)
    }

    /// Removes a downlink, unless the branch below it is no longer just the empty `leaf`.
    fn cut_branch<'a>(
        &'a self,
        mut parent: S::Write<'a>,
        top: Downlink,
        leaf: PageId,
    ) -> Result<()> {
        let Some(mut branch) = self.latch_branch(&parent, top.child, leaf)? else { return Ok(()) };
        if self.layout().links(&branch[0]).right != Some(self.layout().child(&parent, top.slot + 1))
        {
            return Err(self.corrupt(top.child, "is not linked to its parent's next child"));
        }
        let mut metapage = self.store.write(PageId::META)?;
        let meta = Meta { half_dead: Some(top.child), ..Meta::read(&metapage) };
        meta.validate().map_err(|damage| self.corrupt(PageId::META, damage))?;
        let (meta, removal) = (meta_patch(meta), remove_downlink_patch(top.slot));
        let half_dead = |links: Links| Links { flags: links.flags | Flags::HALF_DEAD, ..links };
        let patches: Vec<_> =
            branch.iter().map(|page| links_patch(half_dead(self.layout().links(page)))).collect();

        let mut edits = vec![(&mut parent, Edit::Patch(&removal))];
        edits.extend(branch.iter_mut().zip(patches.iter().map(|patch| Edit::Patch(patch))));
        edits.push((&mut metapage, Edit::Patch(&meta)));
        self.change(Kind::HalfDead, &mut edits)
    }

    /// Latches from `top` down to `leaf`. `None` if the leaf has been filled, or a page on the way
    /// has split or gained a child.
    fn latch_branch<'a>(
        &'a self,
        parent: &S::Write<'a>,
        top: PageId,
        leaf: PageId,
    ) -> Result<Option<Vec<S::Write<'a>>>> {
        let (mut branch, mut held, mut id) = (Vec::new(), vec![parent.id()], top);
        for level in (0..self.layout().links(parent).level).rev() {
            let page = self.latch_besides(id, &held)?;
            let links = self.links_on_level(id, &page, level)?;
            let removable = !links.is_dead()
                && !links.flags.has(Flags::INCOMPLETE_SPLIT)
                && links.right.is_some()
                && self.layout().item_count(&page) == usize::from(level > 0)
                && (level > 0 || id == leaf);
            if !removable {
                return Ok(None);
            }
            held.push(id);
            if level > 0 {
                id = self.layout().child(&page, 0);
            }
            branch.push(page);
        }
        Ok(Some(branch))
    }

    /// Frees the half-dead branch, if there is one, and returns its number of pages.
    pub(crate) fn unlink_half_dead(&self) -> Result<u64> {
        let mut freed = 0;
        while let Some(id) = self.meta()?.half_dead {
            inject!("nbtree.vacuum.before-unlink")?;
            self.unlink(id)?;
            freed += 1;
        }
        Ok(freed)
    }

    /// Takes a half-dead page out of its level and puts it on the free list, in one record. It
    /// latches from left to right, and the metapage last.
    fn unlink(&self, id: PageId) -> Result<()> {
        let (layout, half_dead) = (self.layout(), self.half_dead_child(id)?);
        let mut left = self.left_sibling(id)?;
        let left_id = left.as_ref().map(|left| left.id());
        let mut held: Vec<PageId> = left_id.into_iter().collect();
        let mut page = self.latch_besides(id, &held)?;
        let links = layout.links(&page);
        let sound = links.flags.has(Flags::HALF_DEAD) && links.left == left_id;
        let Some(right_id) = links.right.filter(|_| sound && !links.flags.has(Flags::DELETED))
        else {
            return Err(self.corrupt(id, "is due to be unlinked, but is not half dead"));
        };
        held.push(id);
        let mut right = self.right_sibling(right_id, id, links, &held)?;
        let mut metapage = self.store.write(PageId::META)?;
        let old = Meta::read(&metapage);
        let meta = Meta { first_free: Some(id), free_pages: old.free_pages + 1, half_dead, ..old };
        meta.validate().map_err(|damage| self.corrupt(PageId::META, damage))?;

        // The right link stays, for searches that are on their way here.
        let mut deleted = Page::boxed();
        layout.init_leaf(&mut deleted);
        let flags = (links.flags - Flags::HALF_DEAD) | Flags::DELETED;
        layout.set_links(&mut deleted, Links { left: old.first_free, flags, ..links });
        let bypass =
            |left: &Page| links_patch(Links { right: Some(right_id), ..layout.links(left) });
        let (bypass, meta) = (left.as_deref().map(bypass), meta_patch(meta));
        let relink = links_patch(Links { left: left_id, ..layout.links(&right) });

        let mut edits: Vec<_> = left
            .as_mut()
            .zip(bypass.as_ref().map(|patch| Edit::Patch(patch)))
            .into_iter()
            .collect();
        edits.push((&mut page, Edit::Replace(&deleted)));
        edits.push((&mut right, Edit::Patch(&relink)));
        edits.push((&mut metapage, Edit::Patch(&meta)));
        self.change(Kind::Unlink, &mut edits)?;
        self.reuses.after_free();
        self.upkeep.after_free(id);
        self.counters.count(|stats| stats.pages_freed += 1);
        Ok(())
    }

    /// The next page of a half-dead branch. A merged page has none: its children live on under its
    /// sibling, and none of them can die before it is unlinked.
    fn half_dead_child(&self, id: PageId) -> Result<Option<PageId>> {
        let (layout, page) = (self.layout(), self.store.read(id, Access::Normal)?);
        let links = layout.links(&page);
        if links.level == 0 || links.flags.has(Flags::DELETED) {
            return Ok(None);
        }
        let child = layout.child(&page, 0);
        drop(page);
        let page = self.store.read(child, Access::Normal)?;
        let flags = self.links_on_level(child, &page, links.level - 1)?.flags;
        Ok(flags.has(Flags::HALF_DEAD).then_some(child))
    }

    /// Latches the page whose right link is `id`. Latches are not taken leftwards, so `id` is let
    /// go first, and the page that it named may split meanwhile.
    fn left_sibling(&self, id: PageId) -> Result<Option<S::Write<'_>>> {
        let links = self.layout().links(&*self.store.read(id, Access::Normal)?);
        let (Some(mut candidate), visits) = (links.left, &mut VisitCount::new()) else {
            return Ok(None);
        };
        inject!("nbtree.vacuum.before-left-sibling")?;
        loop {
            self.count_visit(visits, candidate)?;
            let page = self.store.write(candidate)?;
            let candidate_links = self.links_on_level(candidate, &page, links.level)?;
            match candidate_links.right {
                Some(right) if right == id && !candidate_links.is_dead() => return Ok(Some(page)),
                Some(right) if right != id => candidate = right,
                _ => return Err(self.corrupt(id, "is not linked from the pages on its left")),
            }
        }
    }
}
