//! Walks one level by its sibling links, and compares that walk with the downlinks above it.
//!
//! Where the links break off, the walk goes on from the next downlink, so one fault hides no other.

use std::collections::HashMap;

use highkey_core::{Access, Log, Page, PageId, PageStore, Result};
use highkey_page::{Flags, Links, NodeLayout, Pivot};

use super::{CheckDepth, Checker, Child};

/// What the pages to the left say of the next one.
#[derive(Default)]
struct Neighbour {
    id: Option<PageId>,
    /// The high key of the nearest live page.
    high_key: Option<Pivot>,
    split_incomplete: bool,
}

impl<L: NodeLayout, S: PageStore, G: Log> Checker<'_, L, S, G> {
    /// Checks the level that `children` describe, and returns the downlinks on it.
    pub(super) fn check_level(&mut self, level: u32, children: &[Child]) -> Result<Vec<Child>> {
        let mut described = HashMap::new();
        for child in children {
            if described.insert(child.id, child).is_some()
                && self.report.depth >= CheckDepth::Parents
            {
                self.fault(
                    child.parent,
                    format_args!("has a second downlink to page {}", child.id),
                );
            }
        }
        let mut below = Vec::new();
        for (number, child) in children.iter().enumerate() {
            if number == 0 {
                let leftmost = self.leftmost_from(child.id)?;
                let start = (leftmost, child.parent, Some(Neighbour::default()));
                self.follow_links(level, start, &described, &mut below)?;
            } else if !self.has_seen(child.id) {
                self.fault(child.id, "has a downlink, but the right links of its level miss it");
                self.follow_links(level, (child.id, child.parent, None), &described, &mut below)?;
            }
        }
        Ok(below)
    }

    /// Half-dead pages have no downlink, so some may lie left of a level's first live page.
    fn leftmost_from(&self, mut id: PageId) -> Result<PageId> {
        let links = |id| match self.tree.store.read(id, Access::Scan) {
            Ok(page) => Ok((id != PageId::META).then(|| self.tree.layout().links(&page))),
            // The walk along the level reports it.
            Err(highkey_core::Error::Corrupt { .. }) => Ok(None),
            Err(error) => Err(error),
        };
        for _ in 0..self.seen.len() {
            let Some(left) = links(id)?.and_then(|links| links.left) else { break };
            match links(left)? {
                Some(links) if links.flags.has(Flags::HALF_DEAD) && links.right == Some(id) => {
                    id = left
                }
                _ => break,
            }
        }
        Ok(id)
    }

    /// Walks right from a page, given the page that led to it and, if known, its left neighbour.
    fn follow_links(
        &mut self,
        level: u32,
        (mut id, mut from, mut left): (PageId, PageId, Option<Neighbour>),
        described: &HashMap<PageId, &Child>,
        below: &mut Vec<Child>,
    ) -> Result<()> {
        let resumed = left.is_none();
        while let Some(page) = self.load(id, from)? {
            let (links, child) = (self.tree.layout().links(&page), described.get(&id).copied());
            if links.level != level || links.flags.has(Flags::DELETED) {
                self.fault(from, format_args!("links to page {id}, which is not on level {level}"));
                break;
            }
            self.report.pages += 1;
            if let Some(left) = &left {
                self.check_place(id, links, left, child);
            }
            let low = match left {
                Some(left) => left.high_key,
                None => child.and_then(|child| child.low.clone()),
            };
            left = Some(self.check_contents(id, &page, low, below)?);
            match links.right {
                // A walk that went round a gap ends where it meets the first.
                Some(right) if !(resumed && self.has_seen(right)) => (id, from) = (right, id),
                _ => break,
            }
        }
        Ok(())
    }

    /// Checks a page against its left sibling and its downlink.
    fn check_place(&mut self, id: PageId, links: Links, left: &Neighbour, child: Option<&Child>) {
        let name =
            |page: Option<PageId>| page.map_or("no page".to_owned(), |id| format!("page {id}"));
        if links.left != left.id {
            let (linked, actual) = (name(links.left), name(left.id));
            self.fault(id, format_args!("has a left link to {linked}, but follows {actual}"));
        }
        if links.flags.has(Flags::ROOT) != child.is_some_and(|child| child.parent == PageId::META) {
            self.fault(id, "and the metapage disagree on whether it is the root");
        }
        if self.report.depth < CheckDepth::Parents {
            return;
        }
        match child {
            None if links.is_dead() || left.split_incomplete => {}
            None => self.fault(id, "has no downlink"),
            Some(child) if links.is_dead() => {
                self.fault(child.parent, format_args!("has a downlink to the half-dead page {id}"));
            }
            Some(_) if left.split_incomplete => {
                self.fault(id, "has a downlink, but its left sibling says that it has none");
            }
            Some(child) if child.low != left.high_key => {
                let (parent, sibling) =
                    (self.show(child.low.as_ref()), self.show(left.high_key.as_ref()));
                let problem = format!(
                    "says that page {id} starts at {parent}, but its left sibling ends at {sibling}"
                );
                self.fault(child.parent, problem);
            }
            Some(_) => {}
        }
    }

    /// Checks a page's items against its bounds, and returns what its right sibling is to be
    /// checked against.
    fn check_contents(
        &mut self,
        id: PageId,
        page: &Page,
        low: Option<Pivot>,
        below: &mut Vec<Child>,
    ) -> Result<Neighbour> {
        let (layout, links) = (self.tree.layout(), self.tree.layout().links(page));
        let split_incomplete = links.flags.has(Flags::INCOMPLETE_SPLIT);
        self.report.unfinished += u64::from(split_incomplete || links.is_dead());
        if links.is_dead() {
            if links.level == 0 && layout.item_count(page) > 0 {
                self.fault(id, "is half dead, but holds entries");
            }
            // Its range now belongs to the next page, so its own high key counts for nothing.
            return Ok(Neighbour { id: Some(id), high_key: low, split_incomplete });
        }
        let high_key = layout.high_key(page);
        self.check_rising(id, low.as_ref(), high_key.as_ref());
        match links.level {
            0 => self.check_leaf(id, page, low.as_ref(), high_key.as_ref())?,
            _ => self.check_inner(id, page, low, high_key.as_ref(), below),
        }
        Ok(Neighbour { id: Some(id), high_key, split_incomplete })
    }
}
