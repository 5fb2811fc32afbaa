//! Work on a whole index: rebuilding, measuring and checking.

use highkey_core::Result;
use highkey_nbtree::{CheckDepth, Shape, TreeStats};

use crate::open_index::file::with_tree;
use crate::{CheckReport, Index, IndexOptions, reading};

impl Index {
    /// Rebuilds the index in a new file, swaps that in atomically and durably, and removes the old
    /// one. Pass [`options`](Self::options), with any changes but to the columns and uniqueness.
    ///
    /// Readers and writers carry on, and handles stay valid. Writers to this index wait only at the
    /// end, while the last keys that they changed are copied again. Open scans and snapshots finish
    /// on the old file, which keeps its space until then. An open transaction that has read the
    /// index conflicts.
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

    /// What the index has done since it was opened or rebuilt: pages visited, and splits, spreads
    /// and merges by policy.
    pub fn stats(&self) -> Result<TreeStats> {
        Ok(with_tree!(&self.state.pin()?.structure, tree => tree.stats()))
    }

    /// Measures the index by reading all of it. Beside writers the figures are approximate.
    pub fn shape(&self) -> Result<Shape> {
        let _no_replay = self.db.engine().lifecycle.pause_replay();
        with_tree!(&self.state.pin()?.structure, tree => tree.shape())
    }

    /// Verifies the index as of one moment, while its writers carry on. Damage is in the report,
    /// page by page; an error means that the check could not run. A hash index is checked in full
    /// at any depth.
    pub fn check(&self, depth: CheckDepth) -> Result<CheckReport> {
        reading::check::check(&self.db.engine().catalog, &self.state, depth)
    }

    /// Writes an index in the `postgres` layout as a PostgreSQL index file, page for page, and returns
    /// the number of pages. Its writers wait meanwhile. [`highkey_pgfile::export`] says when a server
    /// can use the file.
    #[cfg(feature = "pgfile")]
    pub fn export_to_postgres(
        &self,
        path: impl AsRef<std::path::Path>,
        checksums: highkey_pgfile::Checksums,
    ) -> Result<u32> {
        use highkey_core::{OsDisk, PageStore};

        let _no_replay = self.db.engine().lifecycle.pause_replay();
        let exclusive = self.state.file_lock.write();
        let crate::open_index::file::Structure::Postgres(tree) =
            &self.state.locked_file(exclusive.get())?.structure
        else {
            let name = self.name();
            return Err(crate::invalid(format_args!(
                "index {name:?} is not a tree in PostgreSQL's layout"
            )));
        };
        highkey_pgfile::export_with(tree, &OsDisk, path.as_ref(), checksums)?;
        Ok(tree.store().page_count())
    }

    /// The file that holds the index until it is next rebuilt.
    pub fn path(&self) -> Result<std::path::PathBuf> {
        Ok(self.db.engine().files.folder().index(self.state.pin()?.id()))
    }
}
