//! Counts the pages that a rebuild would make of a file's live entries.
//!
//! They are taken in the order of the leaves and never compared, so any collation will do.

use highkey_core::{Page, PageId, Result};
use highkey_page::{BuildLevel, Entries, Links, NewItem, NodeLayout, PageBuilder, Pivot};

use crate::IndexFile;
use crate::import::read_live;

impl IndexFile {
    /// The pages after a `REINDEX` in the file's own version, if the entries that are not marked
    /// dead are all of live rows. It needs the file's columns.
    pub fn rebuilt_pages(&self, fill_factor: u8, deduplicate: bool) -> Result<u32> {
        self.require_columns()?;
        let layout =
            self.tree().layout().clone().with_deduplication(deduplicate && self.can_deduplicate);
        let (mut closed, mut pivots, mut entries) = (Vec::new(), Vec::new(), Entries::default());
        let take_high_keys = |closed: &mut Vec<Box<Page>>, pivots: &mut Vec<Pivot>| {
            for mut page in closed.drain(..) {
                layout.set_links(&mut page, Links { right: Some(PageId(1)), ..Links::alone(0) });
                pivots.extend(layout.high_key(&page));
            }
        };
        let (mut leaves, mut is_empty) = (layout.builder(BuildLevel::Leaves, fill_factor), true);
        self.tree().walk_level(0, |_, leaf| {
            read_live(&layout, leaf, &mut entries);
            entries.iter().for_each(|entry| leaves.push(NewItem::Entry(entry), &mut closed));
            take_high_keys(&mut closed, &mut pivots);
            is_empty &= entries.is_empty();
        })?;
        leaves.finish(&mut closed);

        // The metapage; then each level has a page for each high key, and a last one without.
        let mut pages = 1;
        while !is_empty && closed.pop().is_some() {
            take_high_keys(&mut closed, &mut pivots);
            pages += pivots.len() as u32 + 1;
            if !pivots.is_empty() {
                let mut level =
                    layout.builder(BuildLevel::Inner { first_child: PageId(1) }, fill_factor);
                pivots
                    .drain(..)
                    .for_each(|it| level.push(NewItem::Downlink(&it, PageId(1)), &mut closed));
                level.finish(&mut closed);
            }
        }
        Ok(pages)
    }
}
