//! Writes a tree as a PostgreSQL index file.
//!
//! Every page keeps its number. A page deletion that was under way is finished in the copy, since a
//! server records its progress differently. An incomplete split is flagged as a server flags it.

use std::path::Path;

use highkey_core::{Access, Disk, Error, Log, Lsn, Page, PageId, PageStore, Result};
use highkey_nbtree::Tree;
use highkey_page::{Flags, Links, NodeLayout, Postgres};

use crate::checksum::{Checksums, clear_checksum, set_checksum};
use crate::meta::{Meta, Root, blank_page};
use crate::segments::SegmentWriter;

/// A live page's nearest live neighbours.
#[derive(Clone, Copy)]
struct Siblings {
    left: Option<PageId>,
    right: Option<PageId>,
}

/// Writes `tree` to `path`, and past 1 GB on to `path.1` and so on, with PostgreSQL's checksums.
///
/// Nothing may write to the tree meanwhile. An index that is at `path` already is replaced, with
/// all its segments, once the new one is complete.
///
/// The file is valid for a table only if each row id is the `ctid` at which its row was inserted.
/// After a HOT update a query shows another `ctid`, and an entry with that one finds no row.
pub fn export<S: PageStore, G: Log>(
    tree: &Tree<Postgres, S, G>,
    disk: &dyn Disk,
    path: &Path,
) -> Result<()> {
    export_with(tree, disk, path, Checksums::On)
}

/// Like [`export`], for a cluster that may keep no checksums.
pub fn export_with<S: PageStore, G: Log>(
    tree: &Tree<Postgres, S, G>,
    disk: &dyn Disk,
    path: &Path,
    checksums: Checksums,
) -> Result<()> {
    let (layout, (siblings, root)) = (tree.layout(), live_pages(tree)?);
    let version = if layout.orders_by_tid() { 4 } else { 3 };
    let meta = Meta { version, root, fast_root: root, can_deduplicate: layout.can_deduplicate() };
    let deleted_pages = siblings.iter().skip(1).filter(|page| page.is_none()).count() as u32;
    let mut writer = SegmentWriter::create(disk, path)?;
    for (id, siblings) in (0..).map(PageId).zip(siblings) {
        let mut page = match siblings {
            _ if id == PageId::META => meta.to_page(layout, deleted_pages),
            Some(siblings) => live_page(layout, &*tree.store().read(id, Access::Scan)?, siblings),
            // It names no transaction to wait for, so the next `VACUUM` offers it for reuse.
            None => blank_page(layout, Flags::DELETED | Flags::LEAF),
        };
        match checksums {
            Checksums::On => set_checksum(&mut page, id),
            Checksums::Off => clear_checksum(&mut page),
        }
        writer.push(&page)?;
    }
    writer.finish()
}

/// For each page that is live, its siblings; and the root.
fn live_pages<S: PageStore, G: Log>(
    tree: &Tree<Postgres, S, G>,
) -> Result<(Vec<Option<Siblings>>, Option<Root>)> {
    let (mut siblings, mut root) = (vec![None; tree.store().page_count() as usize], None);
    for level in 0..tree.levels() {
        let mut pages = Vec::new();
        tree.walk_level(level, |id, _| pages.push(id))?;
        for (at, id) in pages.iter().enumerate() {
            let (left, right) = (pages[..at].last().copied(), pages.get(at + 1).copied());
            let slot = siblings.get_mut(id.0 as usize).ok_or_else(|| {
                Error::InvalidInput("the index was written to while it was exported".into())
            })?;
            *slot = Some(Siblings { left, right });
        }
        root = pages.first().map(|&page| Root { page, level });
    }
    Ok((siblings, root))
}

fn live_page(layout: &Postgres, source: &Page, Siblings { left, right }: Siblings) -> Box<Page> {
    let (mut page, links) = (Box::new(source.clone()), layout.links(source));
    // To a server, a root that has split is a root no longer.
    let flags = if right.is_some() { links.flags - Flags::ROOT } else { links.flags };
    layout.set_links(&mut page, Links { left, right, flags, ..links });
    page.set_lsn(Lsn(0));
    page
}
