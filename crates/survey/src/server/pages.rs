//! Reads an index's pages through pageinspect, and keeps only counts.
//!
//! The pages are from different moments, so nothing is concluded from how two of them fit together.

use highkey_core::{PAGE_SIZE, Page, PageId};
use highkey_page::{NodeLayout, Postgres};
use postgres::fallible_iterator::FallibleIterator;

use super::catalog::PageReader;
use super::long_values::LongValues;
use super::{Definition, Session};
use crate::error::Failure;
use crate::model::{CAPACITY, Storage};

/// The pages of one statement: 16 MB.
const BATCH: u64 = 2048;
const VERSION_AT: usize = 28;
const CAN_DEDUPLICATE_AT: usize = 64;

#[derive(Clone, Copy, Debug)]
struct Leaf {
    id: PageId,
    right: Option<PageId>,
    is_first: bool,
    used: u16,
}

#[derive(Debug, Default)]
pub(crate) struct Pages {
    /// Those that are in no tree: deleted, half dead or never used.
    pub(crate) deleted: u64,
    pub(crate) entries: u64,
    /// Whether the file was made by a release that knows deduplication, and its columns allow that.
    pub(crate) can_deduplicate: bool,
    /// The first page that is no B-tree page.
    pub(crate) unreadable: Option<PageId>,
    pub(super) long_values: LongValues,
    /// In the file's order.
    leaves: Vec<Leaf>,
}

impl Pages {
    pub(crate) fn leaf_pages(&self) -> u64 {
        self.leaves.len() as u64
    }

    /// The share of the leaves' capacity in use, in percent.
    pub(crate) fn leaf_density(&self) -> f64 {
        let used: u64 = self.leaves.iter().map(|leaf| u64::from(leaf.used)).sum();
        100.0 * used as f64 / (self.leaves.len().max(1) * CAPACITY) as f64
    }

    /// The leaves whose right sibling is not the file's next. A build and appends make none, so
    /// this bounds what other splits can have wasted.
    pub(crate) fn leaves_out_of_place(&self) -> u64 {
        self.leaves.windows(2).filter(|pair| pair[0].right != Some(pair[1].id)).count() as u64
    }

    /// Each leaf's fill in percent, in key order. Leaves that a concurrent split has cut off from
    /// the chain come last.
    pub(crate) fn fills(&self) -> Vec<u8> {
        let (mut fills, mut seen) = (Vec::new(), vec![false; self.leaves.len()]);
        let place = |id| self.leaves.binary_search_by_key(&id, |leaf| leaf.id).ok();
        let first = self.leaves.iter().position(|leaf| leaf.is_first);
        for start in first.into_iter().chain(0..self.leaves.len()) {
            let mut next = Some(start);
            while let Some(at) = next.filter(|&at| !std::mem::replace(&mut seen[at], true)) {
                fills.push(
                    ((100 * usize::from(self.leaves[at].used) + CAPACITY / 2) / CAPACITY) as u8,
                );
                next = self.leaves[at].right.and_then(place);
            }
        }
        fills
    }

    /// Counts one page. The metapage says which version `layout` must read, so it has to come
    /// first.
    pub(super) fn add(
        &mut self,
        layout: &mut Postgres,
        id: PageId,
        page: &Page,
        columns: &[Storage],
    ) {
        let links = layout.links(page);
        if id == PageId::META {
            let is_version4 = page.u32_at(VERSION_AT) == 4;
            self.can_deduplicate = is_version4 && page.bytes()[CAN_DEDUPLICATE_AT] == 1;
            *layout = Postgres::opaque(is_version4);
        } else if links.is_dead() || *page == Page::ZERO {
            self.deleted += 1;
        } else if layout.examine(page).is_err() {
            self.unreadable.get_or_insert(id);
        } else if links.level == 0 {
            let used = (CAPACITY - layout.free_space(page)) as u16;
            self.leaves.push(Leaf { id, right: links.right, is_first: links.left.is_none(), used });
            let may_be_long = columns.iter().any(|it| matches!(it, Storage::Varying { .. }));
            for tuple in layout.raw_tuples(page) {
                self.entries += tuple.rows().len() as u64;
                if may_be_long {
                    self.long_values.add(tuple, columns);
                }
            }
        }
    }
}

impl Session {
    /// `progress` is told how many pages have been read.
    pub(crate) fn pages(
        &mut self,
        reader: &PageReader,
        index: &Definition,
        mut progress: impl FnMut(u64),
    ) -> Result<Pages, Failure> {
        let query = format!(
            "select {} from generate_series($2::int8, $3::int8) n
             where pg_relation_filenode($1::oid) = $4",
            reader.call("$1::oid", "n")
        );
        let columns: Vec<_> = index.columns.iter().map(|column| column.storage).collect();
        let (mut pages, mut layout) = (Pages::default(), Postgres::opaque(true));
        let mut page = Page::boxed();
        for start in (0..index.pages).step_by(BATCH as usize) {
            let (mut transaction, end) = (self.begin()?, index.pages.min(start + BATCH));
            let range = [start as i64, end as i64 - 1];
            let values: [&dyn postgres::types::ToSql; 4] =
                [&index.oid, &range[0], &range[1], &index.file];
            let mut rows = transaction.query_raw(&query, values)?;
            for id in start..end {
                let row = rows.next()?.ok_or(Failure::Changed)?;
                let bytes = row.get::<_, Option<&[u8]>>(0).filter(|it| it.len() == PAGE_SIZE);
                page.put(0, bytes.ok_or(Failure::Changed)?);
                pages.add(&mut layout, PageId(id as u32), &page, &columns);
            }
            progress(end);
        }
        pages.long_values.sort();
        Ok(pages)
    }
}
