//! Adds a whole leaf of entries at the end of the tree, and logs each of them once.
//!
//! It is an ordinary split, whose left half has the new entries and whose right half is empty. Filling
//! the leaf first and splitting it afterwards would log some of them twice.

use highkey_core::{KeySpan, Log, Page, PageStore, Result, WriteGuard};
use highkey_page::{BuildLevel, Entry, Flags, Links, NewItem, NodeLayout, PageBuilder, Portable};

use crate::Tree;
use crate::format::Note;
use crate::split::Placement;

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Fills the last leaf with the first of `entries`, which ascend, and starts an empty one. Returns how
    /// many it took. That is none unless they follow all that is in the tree and more than fill the leaf.
    ///
    /// No policy is asked, and **uniqueness is not checked**.
    #[doc(hidden)]
    pub fn append_leaf<'e>(
        &self,
        entries: impl Iterator<Item = Entry<'e>> + Clone,
    ) -> Result<usize> {
        let (layout, Some(first)) = (self.layout(), entries.clone().next()) else { return Ok(0) };
        let probe = self.exact_probe(first.key, first.tid)?;
        let found = self.counting_visits(|visits| self.write_leaf(Portable, visits, &probe))?;
        let (mut leaf, at) = (found.page, found.found.position);
        let links = layout.links(&leaf);
        let is_at_end = links.right.is_none() && layout.advance(&leaf, at, 0) == self.end_of(&leaf);
        if !is_at_end || links.flags.has(Flags::INCOMPLETE_SPLIT) {
            return Ok(0);
        }

        let old = self.leaf_entries(&leaf);
        let mut builder = layout.builder(BuildLevel::Leaves, self.options.fill_factor);
        let (mut closed, mut last) = (Vec::new(), None);
        old.iter().for_each(|entry| builder.push(NewItem::Entry(entry), &mut closed));
        for entry in entries.clone() {
            let ascends = last.replace((entry.key, entry.tid)) < last;
            if !closed.is_empty() || !ascends {
                break;
            }
            layout.accept(entry)?;
            builder.push(NewItem::Entry(entry), &mut closed);
        }
        let Some(left) = closed.first_mut() else { return Ok(0) };
        // Some layouts find a high key only on a page with a right link. The split sets the true one.
        layout.set_links(left, Links { right: Some(leaf.id()), ..links });
        let high_key = layout.high_key(left).expect("a builder closes a page with a high key");
        let stays = |entry: &Entry<'_>| layout.admits(None, Some(&high_key), *entry);
        let (count, last) = entries.take_while(stays).fold((0, first), |(n, _), it| (n + 1, it));
        if count == 0 {
            return Ok(0);
        }

        let mut right = Page::ZERO;
        layout.init_leaf(&mut right);
        let (id, note) = (leaf.id(), Note::new(&[], KeySpan::new(first.key, last.key)));
        let right = self.install_halves(&mut leaf, [left, &mut right], None, note)?;
        self.upkeep.after_split([id, right], &[right]);
        let split = self.pending_split(id, &leaf)?;
        drop(leaf);
        self.finish_placement(Placement::Split { split, placed: true }).map(|_| count)
    }
}
