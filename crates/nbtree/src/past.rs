//! Reads a tree as it was at a log position.
//!
//! After any prefix of the log the tree is sound, so the ordinary searches work on its pages of that
//! time. Splits, deleted pages and their reuse since then need no care: each page is rolled back.

use std::fmt;
use std::sync::atomic::Ordering::Acquire;

use highkey_core::{Access, AsOf, Log, Lsn, Moment, PageId, PageStore, Result, Tid};
use highkey_key::Schema;
use highkey_page::{Entries, NodeLayout};

use crate::meta::{Meta, Root};
use crate::{Leaves, ScanEnd, ScanState, Tree};

/// A [`Tree`] as it was at a log position. A [`Cursor`](crate::Cursor) can scan it.
pub struct PastTree<'a, L, S, G> {
    tree: &'a Tree<L, S, G>,
    moment: AsOf<'a>,
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// The tree as it was at a moment since it was opened. This costs nothing, and holds no latch.
    #[inline(always)]
    pub fn as_of<'a>(&'a self, moment: AsOf<'a>) -> PastTree<'a, L, S, G> {
        PastTree { tree: self, moment }
    }

    /// The page from which a descent to `level` starts.
    #[inline(always)]
    pub(crate) fn start_at(&self, moment: impl Moment, level: u32) -> Result<Root> {
        if moment.position().is_none() {
            let fast_root = self.fast_root.get().filter(|fast_root| fast_root.level >= level);
            return Ok(fast_root.unwrap_or_else(|| self.true_root()));
        }
        // In this order, so that the position is never older than the root.
        let (root, since) = (self.true_root(), Lsn(self.root_since.load(Acquire)));
        if moment.includes(since) { Ok(root) } else { self.former_root(moment) }
    }

    #[cold]
    fn former_root(&self, moment: impl Moment) -> Result<Root> {
        let metapage = moment.read(&self.store, &self.format, PageId::META, Access::Normal)?;
        Ok(Meta::read(&metapage).root)
    }
}

impl<L: NodeLayout, S: PageStore, G: Log> PastTree<'_, L, S, G> {
    /// As [`Tree::first`].
    #[inline]
    pub fn first(&self, leading: &[u8]) -> Result<Option<Tid>> {
        self.tree.first_at(self.moment, leading)
    }

    /// As [`Tree::first_entry`].
    pub fn first_entry(&self, leading: &[u8], out: &mut Entries) -> Result<Option<Tid>> {
        self.tree.first_entry_at(self.moment, leading, out)
    }

    /// As [`Tree::read_run`].
    #[doc(hidden)]
    #[inline]
    pub fn read_run<K: AsRef<[u8]>>(
        &self,
        keys: impl Iterator<Item = K>,
        read: impl FnMut(&[u8]),
    ) -> Result<usize> {
        self.tree.read_run_at(self.moment, keys, read)
    }

    /// As [`Tree::contains`].
    pub fn contains(&self, key: &[u8], tid: Tid) -> Result<bool> {
        self.tree.contains_at(self.moment, key, tid)
    }
}

impl<L: NodeLayout, S: PageStore, G: Log> Leaves for PastTree<'_, L, S, G> {
    fn schema(&self) -> &Schema {
        self.tree.layout().schema()
    }

    fn fill_front(&self, scan: &mut ScanState) -> Result<()> {
        self.tree.fill_front_at(self.moment, scan)
    }

    fn fill_back(&self, scan: &mut ScanState) -> Result<()> {
        self.tree.fill_back_at(self.moment, scan)
    }

    /// The past cannot be changed.
    fn remove_dead(&self, end: &mut ScanEnd) -> Result<usize> {
        end.forget_dead();
        Ok(0)
    }
}

impl<L: NodeLayout, S: PageStore, G> fmt::Debug for PastTree<'_, L, S, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PastTree").field("tree", self.tree).field("moment", &self.moment).finish()
    }
}
