//! Adds an entry to its leaf.

use std::sync::atomic::Ordering::Relaxed;

use highkey_core::{Edit, KeySpan, Log, PageId, PageStore, Result, WriteGuard};
use highkey_page::{Cpu, Entry, Found, NewItem, NodeLayout, Patch, Position, Target, with_cpu};

use crate::descent::VisitCount;
use crate::format::{Kind, Note};
use crate::split::{LeafLatch, Placement};
use crate::unique::Claim;
use crate::{Tree, Uniqueness};

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Adds an entry. Returns false, and changes nothing, if its key and row id are there already.
    ///
    /// In a unique tree, a key that another live row holds is an
    /// [`Error::DuplicateKey`](highkey_core::Error::DuplicateKey).
    #[inline]
    pub fn insert(&self, entry: Entry<'_>) -> Result<bool> {
        self.insert_noted(entry, &[])
    }

    /// Like [`insert`](Self::insert), and puts `note` in the one log record that adds the entry.
    pub fn insert_noted(&self, entry: Entry<'_>, note: &[u8]) -> Result<bool> {
        self.layout().accept(entry)?;
        if self.tie_break().searches_whole_key() {
            return self.insert_unordered(entry, note);
        }
        self.counting_visits(|visits| with_cpu!(cpu => self.insert_with(cpu, visits, entry, note)))
    }

    /// Returns false if the entry is there already. It descends again whenever the check for
    /// uniqueness or the making of room has let go of the leaf.
    #[inline(always)]
    fn insert_with(
        &self,
        cpu: impl Cpu,
        visits: &mut VisitCount,
        entry: Entry<'_>,
        note: &[u8],
    ) -> Result<bool> {
        // A unique insert looks for the start of its key. If no entry has that key, as is usual,
        // the same search has found where this one goes.
        let unique = self.options.uniqueness != Uniqueness::None;
        let target =
            if unique { Target::Before(entry.key) } else { Target::Entry(entry.key, entry.tid) };
        let probe = self.layout().probe(target)?;
        let mut hold = LeafLatch::MayRelease;
        loop {
            let (mut leaf, mut found) = self.leaf_for_insert(cpu, visits, &probe)?;
            if unique && (found.matched.is_some() || self.may_lie_right(&leaf, found, entry.key)) {
                match self.claim_key(visits, leaf, entry)? {
                    Claim::Granted(page, place) => {
                        (leaf, found, hold) = (page, place, LeafLatch::MustKeep)
                    }
                    Claim::Retry => continue,
                }
            }
            if found.matched == Some(entry.tid) {
                return Ok(false);
            }
            if self.add_to_leaf(leaf, found.position, entry, hold, note)? {
                return Ok(true);
            }
            hold = LeafLatch::MustKeep;
        }
    }

    /// Returns false if room was made but the entry is still to be added.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn add_to_leaf<'a>(
        &'a self,
        mut leaf: S::Write<'a>,
        at: Position,
        entry: Entry<'_>,
        hold: LeafLatch,
        note: &[u8],
    ) -> Result<bool> {
        let (mut patch, note) = (Patch::new(), Note::new(note, KeySpan::of(entry.key)));
        if self.layout().insert_patch(&leaf, at, NewItem::Entry(entry), &mut patch) {
            self.change_noted(Kind::Insert, note, &mut [(&mut leaf, Edit::Patch(&patch))])?;
            return Ok(true);
        }
        self.add_to_full_leaf(leaf, at, entry, hold, note)
    }

    #[cold]
    fn add_to_full_leaf<'a>(
        &'a self,
        leaf: S::Write<'a>,
        at: Position,
        entry: Entry<'_>,
        hold: LeafLatch,
        note: Note<'_>,
    ) -> Result<bool> {
        self.finish_placement(self.overflow(leaf, at, NewItem::Entry(entry), None, hold, note)?)
    }

    /// Completes any split that an entry has caused, and says whether the entry is in.
    pub(crate) fn finish_placement(&self, placement: Placement) -> Result<bool> {
        match placement {
            Placement::Placed => Ok(true),
            Placement::Again => Ok(false),
            Placement::Split { split, placed: false } => self.finish_split(&split).map(|()| false),
            Placement::Split { split, placed: true } => {
                // The entry is in and can be found, so this insert has not failed. The next writer
                // to meet the page tries again, and reports the error if it lasts.
                if self.finish_split(&split).is_err() {
                    self.counters.count(|stats| stats.splits_left_incomplete += 1);
                }
                Ok(true)
            }
        }
    }

    /// The leaf for a new entry: the remembered rightmost one if that will do, else by a descent.
    #[inline(always)]
    fn leaf_for_insert(
        &self,
        cpu: impl Cpu,
        visits: &mut VisitCount,
        probe: &L::Probe<'_>,
    ) -> Result<(S::Write<'_>, Found)> {
        if let Some(id) = PageId::from_link(self.rightmost.load(Relaxed)) {
            self.count_visit(visits, id)?;
            let page = self.store.write(id)?;
            let links = self.layout().links(&page);
            // Whatever the page has been since, if it is now the rightmost leaf and holds a lower
            // entry, the target is on it.
            if links.level == 0 && links.right.is_none() {
                let found = match self.layout().lies_past_last(&page, probe) {
                    true => Some(Found { position: self.end_of(&page), matched: None }),
                    false => self.layout().seek(cpu, &page, probe),
                };
                if let Some(found) = found.filter(|found| found.position != Position::START) {
                    return Ok((page, found));
                }
            }
            self.rightmost.store(0, Relaxed);
        }
        let leaf = self.write_leaf(cpu, visits, probe)?;
        let links = self.layout().links(&leaf.page);
        if links.right.is_none()
            && links.left.is_some()
            && usize::from(leaf.found.position.slot) + 1 >= self.layout().item_count(&leaf.page)
        {
            self.rightmost.store(leaf.page.id().0, Relaxed);
        }
        Ok((leaf.page, leaf.found))
    }
}
