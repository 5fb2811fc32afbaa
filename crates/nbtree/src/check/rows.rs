//! Checks a tree against the rows that it should index.

use std::collections::HashMap;

use highkey_core::{Access, Log, Now, PageId, PageStore, Result};
use highkey_page::{Entries, Entry, NodeLayout, Portable, Position};

use super::Fault;
use super::page::show_entry;
use crate::Tree;
use crate::descent::VisitCount;

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Starts a check against source rows. Nothing may write until it is finished.
    pub fn check_rows(&self) -> RowCheck<'_, L, S, G> {
        RowCheck {
            tree: self,
            accounted: HashMap::new(),
            faults: Vec::new(),
            read: Entries::default(),
        }
    }
}

/// Finds rows without an entry, and entries without a row. It takes four bytes for each row.
pub struct RowCheck<'a, L, S, G> {
    tree: &'a Tree<L, S, G>,
    /// On each leaf, the places just after the entries that a row accounts for.
    accounted: HashMap<PageId, Vec<Position>>,
    faults: Vec<Fault>,
    read: Entries,
}

impl<L: NodeLayout, S: PageStore, G: Log> RowCheck<'_, L, S, G> {
    /// Looks for the entry of one source row.
    pub fn expect(&mut self, row: Entry<'_>) -> Result<()> {
        let (tree, layout, visits) = (self.tree, self.tree.layout(), &mut VisitCount::new());
        let exact = !tree.tie_break().searches_whole_key();
        let (probe, mut start) = (layout.probe(tree.tie_break().target(row))?, None);
        // With row id order the first entry looked at settles it. Without, all of the key's may.
        let page = 'search: loop {
            let leaf = tree.read_leaf(Now, Portable, visits, &probe, start, Access::Normal)?;
            let mut at = leaf.found.position;
            loop {
                let after = layout.advance(&leaf.page, at, 1);
                self.read.clear();
                layout.read(&leaf.page, at..after, &mut self.read);
                match self.read.get(0) {
                    Some(entry) if entry == row => {
                        self.accounted.entry(leaf.link.page).or_default().push(after);
                        return Ok(());
                    }
                    Some(entry) if !exact && entry.key == row.key => at = after,
                    None if !exact && layout.may_continue(&leaf.page, row.key) => break,
                    _ => break 'search leaf.link.page,
                }
            }
            start = Some(tree.right_of(leaf.link, layout.links(&leaf.page))?);
        };
        let problem =
            format!("lacks {}, or includes other values with it", show_entry(layout, row));
        self.faults.push(Fault::new(page, problem));
        Ok(())
    }

    /// Looks for entries that no row accounted for, and returns all faults.
    pub fn finish(mut self) -> Result<Vec<Fault>> {
        let (tree, layout) = (self.tree, self.tree.layout());
        tree.walk_level(0, |page, leaf| {
            let mut accounted = self.accounted.remove(&page).unwrap_or_default();
            accounted.sort_unstable();
            let mut after = Position::START;
            for entry in tree.leaf_entries(leaf).iter() {
                after = layout.advance(leaf, after, 1);
                if accounted.binary_search(&after).is_err() {
                    let problem = format!("has {}, which no row has", show_entry(layout, entry));
                    self.faults.push(Fault::new(page, problem));
                }
            }
        })?;
        Ok(self.faults)
    }
}
