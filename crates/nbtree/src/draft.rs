//! A latched leaf as it will be after several changes, and the one edit that makes it so.

use highkey_core::{Damage, Edit, PAGE_SIZE, Page, PageFormat, PageId};
use highkey_page::{NodeLayout, Patch, Position};
use smallvec::SmallVec;

use crate::format;

/// The leaf is copied only once a second change needs to see the first.
#[derive(Default)]
pub(crate) struct Draft {
    copy: Option<Page>,
    /// The patches that `copy` has, as a sequence. It stops growing once an image is smaller.
    applied: Vec<u8>,
    /// One more patch, or none.
    last: Patch,
    /// Entries to be removed after that, in order. They go last first, so that each finds the others
    /// where they were, and a leaf that is emptied moves no bytes.
    doomed: SmallVec<[Position; 64]>,
}

impl Draft {
    /// Whether it would have to copy the leaf to take one more removal, or one more of anything else.
    #[inline(always)]
    pub(crate) fn would_copy(&self, is_removal: bool) -> bool {
        self.copy.is_none() && !(self.last.is_empty() && (is_removal || self.doomed.is_empty()))
    }

    /// Makes every change so far part of [`page`](Self::page).
    #[inline(always)]
    pub(crate) fn catch_up(&mut self, layout: &impl NodeLayout, leaf: &Page) {
        if !self.doomed.is_empty() {
            self.describe_removals(layout, leaf);
        }
        self.apply_last(layout, leaf);
    }

    /// The leaf as far as the changes have been applied, and the place for the next patch.
    #[inline(always)]
    pub(crate) fn page<'a>(&'a mut self, leaf: &'a Page) -> (&'a Page, &'a mut Patch) {
        (self.copy.as_ref().unwrap_or(leaf), &mut self.last)
    }

    /// The same page, in memory of its own, so that the leaf can be changed while it is read.
    pub(crate) fn detach(&mut self, leaf: &Page) -> &Page {
        match &mut self.copy {
            Some(copy) => copy,
            none => copy_into(none, leaf),
        }
    }

    /// Removes the entry at a place of [`page`](Self::page) that is not before the last one given.
    #[inline(always)]
    pub(crate) fn remove(&mut self, at: Position) {
        if self.doomed.last() != Some(&at) {
            self.doomed.push(at);
        }
    }

    #[inline(always)]
    pub(crate) fn apply_last(&mut self, layout: &impl NodeLayout, leaf: &Page) {
        if self.last.is_empty() {
            return;
        }
        let copy = match &mut self.copy {
            Some(copy) => copy,
            none => copy_into(none, leaf),
        };
        layout.patch(copy, &self.last).expect("the patch was made for this page");
        if self.applied.len() < PAGE_SIZE {
            format::extend_sequence(&mut self.applied, &self.last);
        }
        self.last.clear();
    }

    fn describe_removals(&mut self, layout: &impl NodeLayout, leaf: &Page) {
        while let Some(at) = self.doomed.pop() {
            self.apply_last(layout, leaf);
            let (page, patch) = self.page(leaf);
            layout.remove_patch(page, at, patch);
        }
    }

    /// The shortest edit that makes all the changes, if there are any, and its outcome if that is known.
    #[inline(always)]
    pub(crate) fn finish(
        &mut self,
        layout: &impl NodeLayout,
        leaf: &Page,
    ) -> Option<(Edit<'_>, Option<Outcome<'_>>)> {
        if !self.doomed.is_empty() {
            self.describe_removals(layout, leaf);
        }
        if self.copy.is_some() {
            self.apply_last(layout, leaf);
        }
        Some(match &self.copy {
            None if self.last.is_empty() => return None,
            None => (Edit::Patch(&self.last), None),
            Some(copy) if self.applied.len() >= PAGE_SIZE - copy.hole().len() => {
                (Edit::Replace(copy), None)
            }
            Some(copy) => (Edit::Patch(&self.applied), Some(Outcome(copy))),
        })
    }
}

#[inline(never)]
fn copy_into<'a>(place: &'a mut Option<Page>, leaf: &Page) -> &'a mut Page {
    place.insert(leaf.clone())
}

/// Stands in for the tree's format when a draft's patches are applied to the leaf. The draft has been
/// through the same patches, so copying it gives the page that replay will.
pub(crate) struct Outcome<'a>(&'a Page);

impl PageFormat for Outcome<'_> {
    fn validate(&self, _id: PageId, _page: &Page) -> Result<(), Damage> {
        unreachable!("a writer validates no page")
    }

    fn patch(&self, _id: PageId, page: &mut Page, _patch: &[u8]) -> Result<(), Damage> {
        page.clone_from(self.0);
        Ok(())
    }
}
