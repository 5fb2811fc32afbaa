//! One pass over a file, which finds its unused pages and decides whether it can be read at all.
//!
//! A file does not say what its columns are, so the caller's word is tested against every page
//! before a check is allowed to call anything a fault. Damaged pages are left to that check.

use std::collections::HashSet;

use highkey_core::{Page, PageId, Result};
use highkey_key::Schema;
use highkey_page::{Entries, Flags, NodeLayout, PageProblem, Position, Postgres};

use crate::checksum::{Checksums, has_checksum, take_checksum};
use crate::order::{Disorder, OtherOrder};
use crate::segments::Segments;

/// What a server's file holds besides its tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The B-tree version: 3 or 4.
    pub version: u32,
    /// Pages in all segments.
    pub pages: u32,
    /// Pages whose checksum was set, and verified.
    pub checksummed_pages: u32,
    /// Pages whose checksum is wrong, in a file whose cluster does not keep checksums.
    pub stale_checksums: u32,
    /// Pages that `VACUUM` has taken out of the tree.
    pub deleted_pages: u32,
    /// Leaves that an interrupted `VACUUM` had begun to take out.
    pub half_dead_pages: u32,
    /// Pages of zeros, which a crash leaves behind when it interrupts the file's growth.
    pub never_used_pages: u32,
    /// Entries that the server has marked as visible to nobody, but not yet removed.
    pub dead_entries: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Census {
    pub(crate) summary: Summary,
    /// The deleted and never-used pages, in order.
    pub(crate) free: Vec<PageId>,
    /// Inner pages that lead only to a half-dead leaf. A server flags just the leaf.
    pub(crate) half_dead_parents: HashSet<PageId>,
    /// How the file differs from an index of the layout's columns.
    pub(crate) mismatch: Option<Mismatch>,
}

#[derive(Debug)]
pub(crate) enum Mismatch {
    /// With the first page that holds such a value.
    Compressed(PageId),
    /// With a description.
    Columns(String),
    Order(OtherOrder),
}

impl Mismatch {
    pub(crate) fn describe(&self, schema: &Schema) -> String {
        match self {
            Mismatch::Compressed(id) => format!(
                "read as `{schema}`, page {id} holds a compressed value, and those are unsupported"
            ),
            Mismatch::Columns(what) | Mismatch::Order(OtherOrder { what, .. }) => what.clone(),
        }
    }
}

struct Counter<'a> {
    segments: &'a Segments,
    layout: &'a Postgres,
    census: Census,
    /// The first page that holds other columns, and how many do.
    foreign: Option<(PageId, u32)>,
    disorder: Disorder,
    entries: Entries,
}

pub(crate) fn census(segments: &Segments, layout: &Postgres, version: u32) -> Result<Census> {
    let summary = Summary { version, pages: segments.page_count(), ..Summary::default() };
    let census = Census { summary, ..Census::default() };
    let (disorder, entries) = Default::default();
    let mut counter = Counter { segments, layout, census, foreign: None, disorder, entries };
    (0..summary.pages).try_for_each(|id| counter.visit(PageId(id)))?;
    Ok(counter.finish())
}

impl Counter<'_> {
    /// Counts one page. A damaged one is passed over here, and is an error for whoever reads it
    /// later.
    fn visit(&mut self, id: PageId) -> Result<()> {
        let (mut page, summary) = (self.segments.read(id)?, &mut self.census.summary);
        let checksummed = has_checksum(&page);
        match (take_checksum(&mut page, id), self.segments.checksums) {
            (Ok(()), _) => summary.checksummed_pages += u32::from(checksummed),
            (Err(_), Checksums::Off) => summary.stale_checksums += 1,
            (Err(_), Checksums::On) => return Ok(()),
        }
        if id == PageId::META {
            return Ok(());
        }
        if *page == Page::ZERO {
            summary.never_used_pages += 1;
            self.census.free.push(id);
        } else if self.is_deleted(&page) {
            self.census.summary.deleted_pages += 1;
            self.census.free.push(id);
        } else {
            match self.layout.examine(&page) {
                Ok(()) if self.layout.links(&page).level == 0 => self.visit_leaf(id, &page)?,
                Err(PageProblem::OtherColumns) => self.foreign.get_or_insert((id, 0)).1 += 1,
                Err(PageProblem::Compressed) => {
                    self.census.mismatch.get_or_insert(Mismatch::Compressed(id));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn is_deleted(&self, page: &Page) -> bool {
        page.special() == Postgres::LINKS_AT && self.layout.links(page).flags.has(Flags::DELETED)
    }

    /// Notes a leaf's order and its entries that are marked dead, and follows up a half-dead leaf's
    /// branch.
    fn visit_leaf(&mut self, id: PageId, leaf: &Page) -> Result<()> {
        let (layout, count) = (self.layout, self.layout.item_count(leaf));
        if !layout.is_opaque() && !layout.links(leaf).is_dead() {
            self.note_order(id, leaf);
        }

        self.entries.clear();
        for slot in (0..count).filter(|&slot| layout.is_marked_dead(leaf, slot)) {
            layout.read(
                leaf,
                Position::before(slot)..Position::before(slot + 1),
                &mut self.entries,
            );
        }
        self.census.summary.dead_entries += self.entries.len() as u64;

        if layout.links(leaf).flags.has(Flags::HALF_DEAD) {
            self.census.summary.half_dead_pages += 1;
            self.mark_branch(layout.top_parent(leaf))?;
        }
        Ok(())
    }

    fn note_order(&mut self, id: PageId, leaf: &Page) {
        let mut keys = self.keys(leaf, usize::MAX);
        let own = keys.len();
        // A sibling that cannot be read is the check's to report.
        let right = self.layout.links(leaf).right.and_then(|id| self.segments.read(id).ok());
        let is_leaf = |page: &Page| {
            let links = self.layout.links(page);
            links.level == 0 && !links.is_dead() && self.layout.examine(page).is_ok()
        };
        if let Some(right) = right.filter(|page| is_leaf(page)) {
            keys.extend(self.keys(&right, 2));
        }
        self.disorder.add_leaf(self.layout.schema(), id, &keys, own);
    }

    /// The first keys of a leaf: one for each item, and then its high key.
    fn keys(&mut self, leaf: &Page, most: usize) -> Vec<Vec<u8>> {
        self.entries.clear();
        for slot in (0..self.layout.item_count(leaf)).take(most) {
            let start = Position::before(slot);
            self.layout.read(leaf, start..Position { row: 1, ..start }, &mut self.entries);
        }
        let items = self.entries.iter().map(|entry| entry.key.to_vec());
        items.chain(self.layout.high_key(leaf).map(|pivot| pivot.key)).take(most).collect()
    }

    /// Follows only children down from the top of a branch that has lost its downlink.
    fn mark_branch(&mut self, mut next: Option<PageId>) -> Result<()> {
        while let Some(id) = next.filter(|id| id.0 < self.segments.page_count()) {
            let page = self.segments.read(id)?;
            let leads_on = self.layout.examine(&page).is_ok()
                && self.layout.links(&page).level > 0
                && self.layout.item_count(&page) == 1
                && self.census.half_dead_parents.insert(id);
            next = leads_on.then(|| self.layout.child(&page, 0));
        }
        Ok(())
    }

    fn finish(self) -> Census {
        let (schema, pages) = (self.layout.schema(), self.census.summary.pages);
        let columns = self.foreign.map(|(first, count)| {
            Mismatch::Columns(format!(
                "the tuples on {count} of {pages} pages, first page {first}, do not hold the columns \
                 `{schema}`. Give the index's own columns, included ones too; other types are \
                 unsupported. If these are its columns, those pages are damaged"
            ))
        });
        let order = || self.disorder.other_order(schema).map(Mismatch::Order);
        Census { mismatch: self.census.mismatch.or(columns).or_else(order), ..self.census }
    }
}
