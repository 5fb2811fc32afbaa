//! Checks the items of one page against each other and against its bounds.

use highkey_core::{Access, Log, Now, Page, PageId, PageStore, Result};
use highkey_page::{Entry, NodeLayout, Pivot, Portable, Target};

use super::{CheckDepth, Checker, Child};
use crate::descent::VisitCount;

impl<L: NodeLayout, S: PageStore, G: Log> Checker<'_, L, S, G> {
    /// Checks that one pivot is below the next, where both exist.
    pub(super) fn check_rising(&mut self, id: PageId, low: Option<&Pivot>, high: Option<&Pivot>) {
        let (Some(lower), Some(higher)) = (low, high) else { return };
        if lower > higher && (self.knows_order || lower.key == higher.key)
            || lower == higher && !self.tree.tie_break().allows_equals()
        {
            let (low, high) = (self.show(low), self.show(high));
            self.fault(id, format_args!("has the pivot {high} after {low}"));
        }
    }

    pub(super) fn check_inner(
        &mut self,
        id: PageId,
        page: &Page,
        mut low: Option<Pivot>,
        high_key: Option<&Pivot>,
        below: &mut Vec<Child>,
    ) {
        let layout = self.tree.layout();
        for slot in 0..layout.item_count(page) {
            if let Some(pivot) = layout.pivot(page, slot) {
                self.check_rising(id, low.as_ref(), Some(&pivot));
                low = Some(pivot);
            }
            below.push(Child { id: layout.child(page, slot), parent: id, low: low.clone() });
        }
        if layout.item_count(page) > 1 {
            self.check_rising(id, low.as_ref(), high_key);
        }
    }

    pub(super) fn check_leaf(
        &mut self,
        id: PageId,
        page: &Page,
        low: Option<&Pivot>,
        high_key: Option<&Pivot>,
    ) -> Result<()> {
        let (layout, entries) = (self.tree.layout(), self.tree.leaf_entries(page));
        self.report.entries += entries.len() as u64;
        let tie_break = self.tree.tie_break();
        for (before, entry) in entries.iter().zip(entries.iter().skip(1)) {
            let order = tie_break.compare(before, entry);
            let is_comparable = self.knows_order || before.key == entry.key;
            if order.is_gt() && is_comparable || order.is_eq() && !tie_break.allows_equals() {
                let (before, entry) = (self.show_entry(before), self.show_entry(entry));
                self.fault(id, format_args!("has {entry} after {before}"));
            }
        }
        let mut strays = entries
            .iter()
            .filter(|&entry| self.knows_order && !layout.admits(low, high_key, entry));
        if let Some(first) = strays.next() {
            let (entry, others) = (self.show_entry(first), strays.count());
            let high = high_key.map_or("the end".to_owned(), |_| self.show(high_key));
            let range = format!("its range from {} to {high}", self.show(low));
            self.fault(id, format_args!("has {entry}{} outside {range}", and_others(others)));
        }
        if self.report.depth >= CheckDepth::Entries {
            self.find_again(id, entries.iter())?;
        }
        Ok(())
    }

    fn find_again<'e>(
        &mut self,
        id: PageId,
        entries: impl Iterator<Item = Entry<'e>>,
    ) -> Result<()> {
        let mut lost = Vec::new();
        for entry in entries {
            let found = self.leads_to(id, entry);
            match self.survive(found)? {
                Some(true) => {}
                Some(false) => lost.push(entry),
                None => break,
            }
        }
        if let Some((&first, others)) = lost.split_first() {
            let (entry, others) = (self.show_entry(first), and_others(others.len()));
            self.fault(id, format_args!("has {entry}{others} that a search from the root misses"));
        }
        Ok(())
    }

    /// Whether a search for the entry finds it on leaf `id`; without row id order, finds its key.
    fn leads_to(&self, id: PageId, entry: Entry<'_>) -> Result<bool> {
        let (tree, layout) = (self.tree, self.tree.layout());
        if tree.tie_break().searches_whole_key() {
            return Ok(tree.first(entry.key)?.is_some());
        }
        let Ok(probe) = layout.probe(Target::Entry(entry.key, entry.tid)) else { return Ok(false) };
        let leaf =
            tree.read_leaf(Now, Portable, &mut VisitCount::new(), &probe, None, Access::Scan)?;
        Ok(leaf.link.page == id && leaf.found.matched == Some(entry.tid))
    }

    fn show_entry(&self, entry: Entry<'_>) -> String {
        show_entry(self.tree.layout(), entry)
    }
}

pub(super) fn show_entry(layout: &impl NodeLayout, entry: Entry<'_>) -> String {
    format!("{} row {}", layout.schema().display_key(entry.key), entry.tid)
}

fn and_others(count: usize) -> String {
    if count == 0 { String::new() } else { format!(" and {count} more") }
}
