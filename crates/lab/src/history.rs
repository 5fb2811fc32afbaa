//! Applies a history whose vacuums are its own, as highkey or a server would.
//!
//! highkey removes an entry at once, and reuses a page as soon as a vacuum has freed it. A server
//! keeps a deleted row's entry until the next vacuum, and reuses the pages that this empties only
//! after the one that follows. It may also remove dead entries to avoid a split, which is left out.
//! An arm models a server if it has one of PostgreSQL's layouts and no upkeep.

use std::collections::BTreeSet;
use std::ops::Range;

use highkey_core::{Result, Tid};
use highkey_page::NodeLayout;

use crate::index::LabTree;
use crate::{Arm, Layout, Rows, Step};

pub(crate) struct History<'a> {
    rows: &'a Rows,
    /// The steps done before each vacuum that is still to come.
    vacuums: &'a [usize],
    defers: bool,
    /// Entries of deleted rows that are still in the tree.
    dead: BTreeSet<(&'a [u8], Tid)>,
}

impl<'a> History<'a> {
    /// `None` if the rows leave their vacuums to the lab.
    pub(crate) fn of(rows: &'a Rows, arm: &Arm) -> Option<History<'a>> {
        let (vacuums, defers) =
            (rows.vacuums()?, arm.layout != Layout::Packed && !arm.has_upkeep());
        Some(History { rows, vacuums, defers, dead: BTreeSet::new() })
    }

    /// Applies the next steps, and the vacuums among and just after them.
    pub(crate) fn apply<L: NodeLayout>(
        &mut self,
        tree: &LabTree<L>,
        steps: Range<usize>,
    ) -> Result<()> {
        for index in steps {
            match self.rows.step(index) {
                Step::Insert(entry) => {
                    self.dead.remove(&(entry.key, entry.tid));
                    tree.insert(entry)?
                }
                Step::Delete(entry) if self.defers => self.dead.insert((entry.key, entry.tid)),
                Step::Delete(entry) => tree.delete(entry.key, entry.tid)?,
            };
            while self.vacuums.first().is_some_and(|&after| after <= index + 1) {
                self.vacuums = &self.vacuums[1..];
                tree.vacuum()?;
                self.remove_dead(tree)?;
            }
        }
        Ok(())
    }

    /// Takes out the leaves that the last vacuum emptied, as a server has done by now.
    pub(crate) fn finish<L: NodeLayout>(&self, tree: &LabTree<L>) -> Result<()> {
        if self.defers { tree.vacuum().map(drop) } else { Ok(()) }
    }

    pub(crate) fn remove_dead<L: NodeLayout>(&mut self, tree: &LabTree<L>) -> Result<()> {
        let dead = std::mem::take(&mut self.dead);
        dead.into_iter().try_for_each(|(key, tid)| tree.delete(key, tid).map(drop))
    }
}
