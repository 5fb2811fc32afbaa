//! Shows a tree's pages to people.

use std::fmt;

use highkey_core::{Access, Lsn, Page, PageId, PageStore, Result};
use highkey_page::{Entries, Flags, NodeLayout, Position};

use crate::open_index::file::with_tree;
use crate::{Index, Row, invalid};

const FLAG_NAMES: [(Flags, &str); 5] = [
    (Flags::LEAF, "leaf"),
    (Flags::ROOT, "root"),
    (Flags::DELETED, "deleted"),
    (Flags::HALF_DEAD, "half-dead"),
    (Flags::INCOMPLETE_SPLIT, "incomplete-split"),
];

/// One page of a tree, in brief. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PageSummary {
    /// The page's number.
    pub page: PageId,
    /// Its height above the leaves.
    pub level: u32,
    /// Its left sibling.
    pub left: Option<PageId>,
    /// Its right sibling.
    pub right: Option<PageId>,
    /// Words such as `leaf` and `root`.
    pub flags: Vec<&'static str>,
    /// Its downlinks, or its items: a posting list is one.
    pub items: usize,
    /// Its unused bytes.
    pub free_bytes: usize,
    /// Its upper bound, decoded.
    pub high_key: Option<String>,
    /// The log position of its last change.
    pub lsn: Lsn,
}

/// One page of a tree, with its keys decoded. It prints as its summary and a line for each.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PageContents {
    /// The page in brief.
    pub summary: PageSummary,
    /// Each entry of a leaf, or each downlink of an inner page.
    pub lines: Vec<String>,
}

impl Index {
    /// The pages of the tree: the root's level first, and each level from left to right.
    pub fn outline(&self) -> Result<Vec<PageSummary>> {
        let _no_replay = self.db.engine().lifecycle.pause_replay();
        let mut pages = Vec::new();
        with_tree!(&self.state.pin()?.structure, tree => {
            for level in (0..tree.levels()).rev() {
                tree.walk_level(level, |id, page| pages.push(summarise(tree.layout(), id, page)))?;
            }
        });
        Ok(pages)
    }

    /// One page, which may be free. Page 0 is the metapage, and has no keys to show.
    pub fn inspect(&self, id: PageId) -> Result<PageContents> {
        let file = self.state.pin()?;
        let (store, name) = (file.structure.store(), self.name());
        if !(1..store.page_count()).contains(&id.0) {
            let last = store.page_count() - 1;
            return Err(invalid(format_args!("index {name:?} has pages 1 to {last}, not {id}")));
        }
        let page = store.read(id, Access::Scan)?;
        Ok(with_tree!(&file.structure, tree => PageContents {
            summary: summarise(tree.layout(), id, &page),
            lines: lines(tree.layout(), &page),
        }))
    }
}

fn summarise(layout: &impl NodeLayout, id: PageId, page: &Page) -> PageSummary {
    let links = layout.links(page);
    let flags = FLAG_NAMES.iter().filter(|(flag, _)| links.flags.has(*flag));
    let readable = Some(page).filter(|_| !links.flags.has(Flags::DELETED));
    let high_key = readable.and_then(|page| layout.high_key(page));
    PageSummary {
        page: id,
        level: links.level,
        left: links.left,
        right: links.right,
        flags: flags.map(|(_, name)| *name).collect(),
        items: readable.map_or(0, |page| layout.item_count(page)),
        free_bytes: readable.map_or(0, |page| layout.free_space(page)),
        high_key: high_key.map(|pivot| pivot.display(layout.schema()).to_string()),
        lsn: page.lsn(),
    }
}

fn lines(layout: &impl NodeLayout, page: &Page) -> Vec<String> {
    let (links, schema) = (layout.links(page), layout.schema());
    if links.flags.has(Flags::DELETED) {
        return Vec::new();
    }
    let count = layout.item_count(page);
    if links.level == 0 {
        let mut entries = Entries::default();
        layout.read(page, Position::START..Position::before(count), &mut entries);
        return entries.iter().map(|entry| Row::new(schema, entry).to_string()).collect();
    }
    let downlink = |slot| match (layout.pivot(page, slot), layout.child(page, slot)) {
        (Some(pivot), child) => format!("{} -> page {child}", pivot.display(schema)),
        (None, child) => format!("minus infinity -> page {child}"),
    };
    (0..count).map(downlink).collect()
}

impl fmt::Display for PageSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "page {}: level {}", self.page, self.level)?;
        self.flags.iter().try_for_each(|flag| write!(f, ", {flag}"))?;
        write!(f, ", {} items, {} bytes free", self.items, self.free_bytes)?;
        self.left.iter().try_for_each(|left| write!(f, ", left {left}"))?;
        self.right.iter().try_for_each(|right| write!(f, ", right {right}"))?;
        self.high_key.iter().try_for_each(|high_key| write!(f, ", high key {high_key}"))
    }
}

impl fmt::Display for PageContents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.summary)?;
        self.lines.iter().try_for_each(|line| write!(f, "\n  {line}"))
    }
}
