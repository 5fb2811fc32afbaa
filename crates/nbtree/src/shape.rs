//! Walks a tree page by page, to measure or show it.

use highkey_core::{Access, Log, Now, Page, PageId, PageStore, Result};
use highkey_page::{Entries, NodeLayout, Portable, Position, Target};

use crate::Tree;
use crate::descent::VisitCount;

/// The size of a tree.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Shape {
    /// Entries.
    pub rows: u64,
    /// Pages in the file, the metapage and free pages included.
    pub pages: u32,
    /// Pages on level 0.
    pub leaf_pages: u32,
    /// Pages on the levels above.
    pub internal_pages: u32,
    /// Pages that wait to be reused.
    pub free_pages: u32,
    /// Levels, the leaves included.
    pub levels: u32,
    /// The share of the leaves' capacity that is in use, in percent.
    pub leaf_density: f64,
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// The number of levels, the leaves included.
    pub fn levels(&self) -> u32 {
        self.true_root().level + 1
    }

    /// The pages that splits will take before the file grows.
    pub fn free_pages(&self) -> Result<u32> {
        Ok(self.meta()?.free_pages)
    }

    /// Measures the tree by reading all of it. Beside writers the figures are approximate.
    pub fn shape(&self) -> Result<Shape> {
        let (meta, layout) = (self.meta()?, self.layout());
        let mut shape = Shape {
            pages: meta.page_count,
            free_pages: meta.free_pages,
            levels: meta.root.level + 1,
            ..Shape::default()
        };
        let (mut used, mut entries) = (0, Entries::default());
        self.walk_level(0, |_, leaf| {
            entries.clear();
            layout.read(
                leaf,
                Position::START..Position::before(layout.item_count(leaf)),
                &mut entries,
            );
            shape.rows += entries.len() as u64;
            shape.leaf_pages += 1;
            used += L::CAPACITY.saturating_sub(layout.free_space(leaf));
        })?;
        for level in 1..shape.levels {
            self.walk_level(level, |_, _| shape.internal_pages += 1)?;
        }
        shape.leaf_density =
            100.0 * used as f64 / (f64::from(shape.leaf_pages) * L::CAPACITY as f64);
        Ok(shape)
    }

    /// Shows `visit` each live page of a level, from left to right; none if there is no such level.
    ///
    /// It runs under the page's latch, and must not use the tree. No page is freed meanwhile. On a
    /// standby, where pages may be reused under it, the walk may fail or miss pages.
    pub fn walk_level(&self, level: u32, mut visit: impl FnMut(PageId, &Page)) -> Result<()> {
        let _links_stay_good = self.freeing.lock();
        let (visits, start) = (&mut VisitCount::new(), self.layout().probe(Target::Before(&[]))?);
        if level >= self.levels() {
            return Ok(());
        }
        let mut next = Some(self.descend(Now, Portable, visits, &start, level)?.page);
        while let Some(id) = next {
            self.count_visit(visits, id)?;
            let page = self.store.read(id, Access::Scan)?;
            let links = self.links_on_level(id, &page, level)?;
            if !links.is_dead() {
                visit(id, &page);
            }
            next = links.right;
        }
        Ok(())
    }
}
