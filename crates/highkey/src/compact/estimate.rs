//! How large a rebuild would make a file.
//!
//! A tree's entries go through the layout's own page builders, whose pages are counted and dropped.
//! The leaves' fill would not do: prefixes and posting lists change with the pages' boundaries, and
//! large entries never fill a page, so some files would be rebuilt again and again for nothing.

use highkey_core::{Page, PageId, Result};
use highkey_nbtree::{Cursor, KeyRange};
use highkey_page::{BuildLevel, Links, NewItem, NodeLayout, PageBuilder};

use crate::open_index::file::{IndexFile, with_tree};
use crate::open_index::state::IndexState;

pub(super) fn rebuilt_pages(index: &IndexState) -> Result<u64> {
    let file = index.pin()?.to_shared();
    with_tree!(&file.structure, tree => tree_pages(index, &file, tree.layout()), hash => {
        hash.rebuilt_pages(|row| !index.is_dead(row))
    })
}

fn tree_pages<L: NodeLayout>(index: &IndexState, file: &IndexFile, layout: &L) -> Result<u64> {
    let fill_factor = index.settings().0.fill_factor();
    let builder = |level| layout.builder(level, fill_factor);
    let mut dry_run = DryRun { layout, builder, levels: Vec::new(), pages: 1 };
    dry_run.add_level(BuildLevel::Leaves);
    let mut cursor = Cursor::new(file, KeyRange::all());
    while let Some(entry) = cursor.next()? {
        if !index.is_dead(entry.tid) {
            dry_run.push(0, NewItem::Entry(entry));
        }
    }
    Ok(dry_run.finish().into())
}

/// A bulk build that keeps nothing.
struct DryRun<'a, L, F, B> {
    layout: &'a L,
    builder: F,
    /// From the leaves up. Each is taken when it is finished.
    levels: Vec<Option<B>>,
    /// The metapage, and every page that has been opened.
    pages: u32,
}

impl<L: NodeLayout, F: Fn(BuildLevel) -> B, B: PageBuilder> DryRun<'_, L, F, B> {
    fn add_level(&mut self, level: BuildLevel) {
        self.levels.push(Some((self.builder)(level)));
        self.pages += 1;
    }

    fn push(&mut self, level: usize, item: NewItem<'_>) {
        let mut closed = Vec::new();
        self.levels[level].as_mut().expect("it is not finished").push(item, &mut closed);
        self.open_pages_after(level, closed);
    }

    /// A closed page's high key is the pivot of the page after it.
    fn open_pages_after(&mut self, level: usize, closed: impl IntoIterator<Item = Box<Page>>) {
        for mut page in closed {
            let right = Some(PageId(self.pages));
            self.layout.set_links(&mut page, Links { right, ..Links::alone(level as u32) });
            let pivot = self.layout.high_key(&page).expect("it has a right sibling");
            if level + 1 == self.levels.len() {
                self.add_level(BuildLevel::Inner { first_child: PageId(self.pages) });
            }
            self.pages += 1;
            self.push(level + 1, NewItem::Downlink(&pivot, PageId(self.pages)));
        }
    }

    fn finish(mut self) -> u32 {
        let mut level = 0;
        while let Some(builder) = self.levels.get_mut(level).and_then(Option::take) {
            let mut pages = Vec::new();
            builder.finish(&mut pages);
            pages.pop();
            self.open_pages_after(level, pages);
            level += 1;
        }
        self.pages
    }
}
