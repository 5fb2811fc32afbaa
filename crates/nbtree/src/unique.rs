//! Decides whether an entry may join a unique tree in which its key may already occur.
//!
//! Invariant: every insert of a key starts by latching the first leaf that could hold it, reads all
//! the leaves that could while keeping that latch, and then never lets go of one leaf before it has
//! the next. So no rival can pass it, and whoever comes second sees the first one's entry.

use highkey_core::{Error, Log, Page, PageId, PageStore, Result, Tid, WriteGuard};
use highkey_page::{Entries, Entry, Flags, Found, NodeLayout, Portable, Position, Target};

use crate::descent::VisitCount;
use crate::{Tree, Uniqueness};

/// Leave to insert.
pub(crate) enum Claim<W> {
    /// The entry's own leaf, and its place there.
    Granted(W, Found),
    /// The latches had to be given up.
    Retry,
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Checks the key of `entry`, given the first leaf that could hold it.
    #[cold]
    pub(crate) fn claim_key<'a>(
        &'a self,
        visits: &mut VisitCount,
        first: S::Write<'a>,
        entry: Entry<'_>,
    ) -> Result<Claim<S::Write<'a>>> {
        let probe = self.layout().probe(Target::Entry(entry.key, entry.tid))?;
        if !self.must_be_unique(entry.key) {
            drop(first);
            let leaf = self.write_leaf(Portable, visits, &probe)?;
            return Ok(Claim::Granted(leaf.page, leaf.found));
        }
        if let Some(holder) = self.other_holder(visits, &first, entry)? {
            return Err(self.duplicate_key(entry.key, holder));
        }
        let mut leaf = first;
        loop {
            let links = self.layout().links(&leaf);
            if !links.is_dead() {
                if links.flags.has(Flags::INCOMPLETE_SPLIT) {
                    return self.help_split(leaf.id(), leaf, &mut None).map(|()| Claim::Retry);
                }
                if let Some(found) = self.layout().seek(Portable, &leaf, &probe) {
                    return Ok(Claim::Granted(leaf, found));
                }
            }
            leaf = self.next_leaf(visits, &leaf, leaf.id())?;
        }
    }

    /// Whether two live rows with this key would break the tree's rule.
    pub fn must_be_unique(&self, key: &[u8]) -> bool {
        must_be_unique(self.layout(), self.options.uniqueness, key)
    }

    fn duplicate_key(&self, key: &[u8], holder: Tid) -> Error {
        duplicate_key(self.layout(), key, holder)
    }

    /// A live row that has the entry's key, unless the entry itself is there already.
    fn other_holder<'a>(
        &'a self,
        visits: &mut VisitCount,
        first: &S::Write<'a>,
        entry: Entry<'_>,
    ) -> Result<Option<Tid>> {
        let (mut same_key, mut later) = (Entries::default(), None);
        loop {
            let leaf = later.as_ref().unwrap_or(first);
            if !self.layout().links(leaf).is_dead() {
                self.read_key(leaf, entry.key, &mut same_key)?;
                if !self.layout().may_continue(leaf, entry.key) {
                    break;
                }
            }
            later = Some(self.next_leaf(visits, leaf, first.id())?);
        }
        let mut tids = same_key.iter().map(|other| other.tid);
        if same_key.iter().any(|other| other.tid == entry.tid) {
            return Ok(None);
        }
        Ok(tids.find(|&tid| self.visibility.as_ref().is_none_or(|rows| !rows.is_dead(tid))))
    }

    fn read_key(&self, leaf: &Page, key: &[u8], out: &mut Entries) -> Result<()> {
        let (layout, end) = (self.layout(), Position::before(self.layout().item_count(leaf)));
        let place = |target| -> Result<Position> {
            let found = layout.seek(Portable, leaf, &layout.probe(target)?);
            Ok(found.map_or(end, |found| found.position))
        };
        layout.read(leaf, place(Target::Before(key))?..place(Target::After(key))?, out);
        Ok(())
    }

    /// The right sibling of a latched leaf, whose link therefore cannot be stale.
    fn next_leaf<'a>(
        &'a self,
        visits: &mut VisitCount,
        leaf: &S::Write<'a>,
        also_held: PageId,
    ) -> Result<S::Write<'a>> {
        let right = self.layout().links(leaf).right;
        let right = right.ok_or_else(|| self.corrupt(leaf.id(), "has lost its right link"))?;
        self.count_visit(visits, right)?;
        let next = self.latch_besides(right, &[leaf.id(), also_held])?;
        self.links_on_level(right, &next, 0)?;
        Ok(next)
    }
}

#[inline]
pub(crate) fn must_be_unique(layout: &impl NodeLayout, rule: Uniqueness, key: &[u8]) -> bool {
    match rule {
        Uniqueness::None => false,
        Uniqueness::NullsDistinct => !layout.schema().has_null(key),
        Uniqueness::NullsNotDistinct => true,
    }
}

pub(crate) fn duplicate_key(layout: &impl NodeLayout, key: &[u8], holder: Tid) -> Error {
    Error::DuplicateKey { key: layout.schema().display_key(key).to_string(), holder }
}
