//! Removes entries from a leaf. One that this thins is then left to [`upkeep`](crate::upkeep).

use highkey_core::{Edit, KeySpan, Log, Page, PageStore, Result, Tid};
use highkey_page::{Entries, Entry, NodeLayout, Patch, Position, with_cpu};

use crate::Tree;
use crate::format::{Kind, Note};

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Removes one entry, in a single descent however many share its key. Returns whether it was
    /// there.
    #[inline]
    pub fn delete(&self, key: &[u8], tid: Tid) -> Result<bool> {
        self.delete_noted(key, tid, &[])
    }

    /// Like [`delete`](Self::delete), and puts `note` in the log record that removes the entry.
    pub fn delete_noted(&self, key: &[u8], tid: Tid, note: &[u8]) -> Result<bool> {
        let probe = self.exact_probe(key, tid)?;
        let mut leaf =
            self.counting_visits(|visits| with_cpu!(cpu => self.write_leaf(cpu, visits, &probe)))?;
        if leaf.found.matched != Some(tid) {
            return Ok(false);
        }
        let mut patch = Patch::new();
        self.layout().remove_patch(&leaf.page, leaf.found.position, &mut patch);
        let (note, free_before) =
            (Note::new(note, KeySpan::of(key)), self.layout().free_space(&leaf.page));
        self.change_noted(Kind::Delete, note, &mut [(&mut leaf.page, Edit::Patch(&patch))])?;
        self.after_delete(leaf.page, free_before);
        Ok(true)
    }

    /// Drops the entries of rows that the caller's table calls dead, and returns their number.
    pub(crate) fn prune_dead<'a>(&'a self, leaf: &mut S::Write<'a>) -> Result<usize> {
        match &self.visibility {
            Some(rows) => self.prune(leaf, |entry| rows.is_dead(entry.tid)),
            None => Ok(0),
        }
    }

    /// Drops the entries that `doomed` picks, in one record, and returns their number.
    pub(crate) fn prune<'a>(
        &'a self,
        leaf: &mut S::Write<'a>,
        doomed: impl FnMut(Entry<'_>) -> bool,
    ) -> Result<usize> {
        let entries = self.leaf_entries(leaf);
        let doomed: Vec<bool> = entries.iter().map(doomed).collect();
        let mut keys = entries.iter().zip(&doomed).filter(|(_, doomed)| **doomed);
        let Some((first, _)) = keys.next() else { return Ok(0) };
        let last = keys.next_back().map_or(first, |(last, _)| last);
        let note = Note::new(&[], KeySpan::new(first.key, last.key));
        let mut image = Page::boxed();
        self.layout().retain(leaf, |number| !doomed[number], &mut image);
        self.change_noted(Kind::Prune, note, &mut [(leaf, Edit::Replace(&image))])?;
        Ok(doomed.iter().filter(|&&doomed| doomed).count())
    }

    pub(crate) fn leaf_entries(&self, leaf: &Page) -> Entries {
        let (mut entries, end) = (Entries::default(), self.layout().item_count(leaf));
        self.layout().read(leaf, Position::START..Position::before(end), &mut entries);
        entries
    }
}
