//! Work on a whole index: deleting in bulk, rebuilding, measuring and checking.

use std::ops::RangeBounds;

use highkey_core::Result;
use highkey_key::ToValues;
use highkey_nbtree::{CheckDepth, KeyRange, Shape, TreeStats, VacuumReport};

use super::file::{Structure, with_tree};
use super::read::encode_range;
use crate::{CheckReport, Index, IndexOptions, Row, hash};

impl Index {
    /// Frees empty pages for reuse, and removes the entries of [dead
    /// rows](crate::Options::with_visibility). Readers and writers carry on. A hash index is also
    /// compacted and recounted.
    pub fn vacuum(&self) -> Result<VacuumReport> {
        self.sweep(|it| with_tree!(it, tree => tree.vacuum(), index => hash::vacuum(index)))
    }

    /// Removes the entries that [`range`](Self::range) would scan, and frees the pages that this
    /// empties. Each leaf changes atomically, but the whole does not: after an error or a crash,
    /// some may be left, and entries added meanwhile may stay.
    pub fn delete_range<K: ToValues>(&self, bounds: impl RangeBounds<K>) -> Result<VacuumReport> {
        let range = encode_range(self.schema(), &bounds)?;
        self.sweep(|structure| with_tree!(structure, tree => tree.delete_range(&range)))
    }

    /// As [`delete_range`](Self::delete_range), for the entries that `doomed` picks. It runs under a
    /// page's latch, and must not use the database. The rows of a lossy hash index have no keys.
    pub fn delete_where(&self, mut doomed: impl FnMut(Row<'_>) -> bool) -> Result<VacuumReport> {
        let (all, schema) = (KeyRange::all(), self.schema());
        self.sweep(|structure| {
            with_tree!(structure, tree => tree.delete_where(&all, |it| doomed(Row::new(schema, it))),
                index => hash::handle::delete_where(index, doomed))
        })
    }

    fn sweep(&self, work: impl FnOnce(&Structure) -> Result<VacuumReport>) -> Result<VacuumReport> {
        self.db.engine().checkpointer.admit_writer()?;
        let inside = self.state.gate.enter();
        work(&self.state.file_behind(&inside)?.structure)
    }

    /// Rebuilds the index in a new file, swaps that in atomically and durably, and removes the old
    /// one. Pass [`options`](Self::options), with any changes but to the columns and uniqueness.
    ///
    /// Writers to this index wait; readers do not. Handles stay valid. An open scan finishes on the
    /// old file, which keeps its space until then.
    pub fn reindex(&self, options: IndexOptions) -> Result<()> {
        self.db.engine().lifecycle.reindex(&self.state, &options)
    }

    /// Changes the chain of split policies, durably. Inserts may be running. A path in `chain` loads
    /// that library, and runs its code.
    pub fn set_policy(&self, chain: &str) -> Result<()> {
        self.db.engine().lifecycle.set_policy(&self.state, chain)
    }

    /// The chain of split policies in force.
    pub fn policy(&self) -> String {
        self.state.settings().1.text
    }

    /// Why the default chain stands in for the one that the index names, if it does: the policy is
    /// not in the [registry](crate::Options::with_registry), or is a path, which a data file may not
    /// load. The index works, and only its splits differ.
    pub fn policy_warning(&self) -> Option<String> {
        self.state.settings().1.warning
    }

    /// What the index has done since it was opened or rebuilt: pages visited, and splits by policy.
    pub fn stats(&self) -> Result<TreeStats> {
        Ok(with_tree!(&self.state.pin()?.structure, tree => tree.stats()))
    }

    /// Measures the index by reading all of it. Beside writers the figures are approximate.
    pub fn shape(&self) -> Result<Shape> {
        let _no_replay = self.db.engine().lifecycle.pause_replay();
        with_tree!(&self.state.pin()?.structure, tree => tree.shape())
    }

    /// Verifies the index, while its writers wait. Damage is in the report, page by page; an error
    /// means that the check could not run. A hash index is checked in full at any depth.
    pub fn check(&self, depth: CheckDepth) -> Result<CheckReport> {
        self.freeze(|structure| {
            with_tree!(structure, tree => Ok(tree.check(depth)?.into()), hash => Ok(hash.check()?.into()))
        })?
    }

    /// Lends the tree itself to `read`, as an export needs it, while its writers and a standby's
    /// replay wait. `read` must not change the tree, or use the database.
    #[doc(hidden)]
    pub fn freeze<T>(&self, read: impl FnOnce(&Structure) -> T) -> Result<T> {
        let _no_replay = self.db.engine().lifecycle.pause_replay();
        let shut = self.state.gate.shut();
        Ok(read(&self.state.file_behind(shut.get())?.structure))
    }

    /// The file that holds the index until it is next rebuilt.
    pub fn path(&self) -> Result<std::path::PathBuf> {
        Ok(self.db.engine().files.folder().index(self.state.pin()?.id()))
    }
}
