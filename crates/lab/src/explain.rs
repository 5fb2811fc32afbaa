//! Explains an index's size, from one walk along its leaves.

use highkey_core::{PAGE_SIZE, Page, Result};
use highkey_page::{BuildLevel, Entries, NewItem, NodeLayout, PageBuilder, Position};

use crate::Explanation;
use crate::index::LabTree;
use crate::outcome::per;

/// The most figures in a leaf map.
const MAP_CELLS: usize = 1000;

/// Explains a tree whose file has `pages` pages.
pub(crate) fn explain<L: NodeLayout>(tree: &LabTree<L>, pages: u32) -> Result<Explanation> {
    let (layout, mut explanation) = (tree.layout(), Explanation::default());
    let (mut fills, mut pivot_bytes, mut groups) = (Vec::new(), 0, Groups::default());
    tree.walk_level(0, |_, leaf| {
        let (payload, free) = (layout.payload(leaf), layout.free_space(leaf));
        let bytes = &mut explanation.bytes;
        bytes.keys += payload.keys as u64;
        bytes.row_ids += payload.row_ids as u64;
        bytes.free += free as u64;
        bytes.overhead += (PAGE_SIZE - payload.keys - payload.row_ids - free) as u64;
        pivot_bytes += payload.high_key;
        fills.push(100.0 * (L::CAPACITY - free) as f64 / L::CAPACITY as f64);
        groups.add_leaf(layout, leaf);
    })?;
    groups.close(layout);
    for fill in &fills {
        // Rounded, or leaves that stop just short of a fill factor would count a tenth lower.
        explanation.fill_histogram[(fill.round() as usize / 10).min(9)] += 1;
    }
    let per_cell = fills.len().div_ceil(MAP_CELLS).max(1);
    let mean = |cell: &[f64]| per(cell.iter().sum(), cell.len()).round() as u8;
    explanation.leaf_map = fills.chunks(per_cell).map(mean).collect();
    explanation.leaves_per_cell = per_cell as u32;
    explanation.bytes.other_pages = (u64::from(pages) - fills.len() as u64) * PAGE_SIZE as u64;
    explanation.pivot_bytes = per(pivot_bytes as f64, fills.len().saturating_sub(1));
    explanation.spread_duplicates = groups.needlessly_spread;
    Ok(explanation)
}

/// Follows the group of equal keys that ends each leaf onto the next.
#[derive(Default)]
struct Groups {
    /// The open group's entries, as far as its second leaf.
    open: Entries,
    /// The leaves that it has touched.
    leaves: u32,
    needlessly_spread: u64,
    read: Entries,
}

impl Groups {
    fn add_leaf(&mut self, layout: &impl NodeLayout, leaf: &Page) {
        let mut read = std::mem::take(&mut self.read);
        read.clear();
        layout.read(leaf, Position::START..Position::before(layout.item_count(leaf)), &mut read);
        let key = self.open.get(0).map(|entry| entry.key);
        let continuing = read.iter().take_while(|entry| Some(entry.key) == key).count();
        self.leaves += u32::from(continuing > 0);
        if self.leaves == 2 {
            read.iter().take(continuing).for_each(|entry| self.open.push(entry));
        }
        if let Some(last) = read.iter().skip(continuing).next_back() {
            self.close(layout);
            read.iter().filter(|entry| entry.key == last.key).for_each(|e| self.open.push(e));
            self.leaves = 1;
        }
        self.read = read;
    }

    fn close(&mut self, layout: &impl NodeLayout) {
        self.needlessly_spread += u64::from(self.leaves == 2 && fits_one_leaf(layout, &self.open));
        self.open.clear();
        self.leaves = 0;
    }
}

fn fits_one_leaf(layout: &impl NodeLayout, group: &Entries) -> bool {
    let mut entries: Vec<_> = group.iter().collect();
    // A builder needs row id order, which version 3 does not keep.
    entries.sort_unstable_by_key(|entry| entry.tid);
    let (mut builder, mut pages) = (layout.builder(BuildLevel::Leaves, 100), Vec::new());
    entries.into_iter().for_each(|entry| builder.push(NewItem::Entry(entry), &mut pages));
    builder.finish(&mut pages);
    pages.len() == 1
}
