//! One input, loaded into the server, and the same rows indexed by the lab.

use std::sync::Arc;

use anyhow::{Result, ensure};
use highkey_bench_harness::server::Server;
use highkey_core::{OsDisk, Tid};
use highkey_lab::{Arm, Index, Layout, Rows, RunOptions};
use highkey_nbtree::{CheckDepth, Sorter};
use highkey_page::Entry;
use highkey_pgfile::IndexFile;
use highkey_plugin::Registry;
use highkey_policy::Chain;

use crate::table::{Input, stored_rows};

const SORT_MEMORY: usize = 256 << 20;
/// Nothing is timed here, so a few are enough for the lab to check its answers.
const LOOKUPS: usize = 100;

pub(crate) struct Trial<'a> {
    pub(crate) server: &'a mut Server,
    pub(crate) input: &'a Input,
    pub(crate) fill_factor: u8,
    /// The table's rows, as row id and place in the input, by row id.
    pub(crate) stored: Vec<(Tid, usize)>,
}

impl<'a> Trial<'a> {
    /// Fills the table, with an index `inserted` and, if the server can deduplicate, one named
    /// `plain` that does not. Then builds the index `built`.
    pub(crate) fn load(server: &'a mut Server, input: &'a Input, fill_factor: u8) -> Result<Self> {
        let mut trial = Trial { server, input, fill_factor, stored: Vec::new() };
        trial.server.sql(&input.create_table())?;
        trial.create_index("inserted", "")?;
        if trial.server.deduplicates() {
            trial.create_index("plain", ", deduplicate_items = off")?;
        }
        input.copy(trial.server, 0..input.rows.len())?;
        trial.create_index("built", "")?;
        trial.stored = stored_rows(trial.server)?;
        Ok(trial)
    }

    pub(crate) fn create_index(&self, name: &str, more_options: &str) -> Result<()> {
        let options = format!("fillfactor = {}{more_options}", self.fill_factor);
        self.server.sql(&self.input.create_index(name, &options)).map(drop)
    }

    /// The layout that the server gives a new index.
    pub(crate) fn layout(&self) -> Layout {
        if self.server.version < 12 { Layout::Postgres11 } else { Layout::Postgres }
    }

    /// An arm with the server's layout and settings, and any chain.
    pub(crate) fn arm(&self, name: &str, chain: Chain) -> Arm {
        let mut arm = Arm::new(self.layout(), name, chain);
        arm.fill_factor = self.fill_factor;
        arm.deduplicate = self.server.deduplicates();
        arm
    }

    /// The arm that should do just what a server with this layout does.
    pub(crate) fn stock_arm(&self, layout: Layout) -> Result<Arm> {
        let mut arm = self.arm(layout.name(), Registry::builtin().chain(layout.name())?);
        arm.layout = layout;
        Ok(arm)
    }

    pub(crate) fn entry(&self, &(tid, arrival): &(Tid, usize)) -> Entry<'a> {
        let row = &self.input.rows[arrival];
        Entry { key: &row.key, tid, included: &row.included }
    }

    /// The table's rows as they arrived, with the row ids that the server gave them.
    fn rows(&self) -> Rows {
        let (mut rows, mut stored) = (Rows::new(self.input.schema.clone()), self.stored.clone());
        stored.sort_unstable_by_key(|&(_, arrival)| arrival);
        stored.iter().for_each(|row| rows.push(self.entry(row)));
        rows
    }

    /// Inserts the rows as `highkey compare` does.
    pub(crate) fn insert_all(&self, arm: &Arm) -> Result<Index> {
        let mut options = RunOptions::default();
        (options.lookups, options.explain) = (LOOKUPS, false);
        Ok(highkey_lab::run(&self.rows(), arm, &options, |_| ())?.index)
    }

    pub(crate) fn build_all(&self) -> Result<Index> {
        Ok(Index::rebuild(&self.rows(), &self.stock_arm(self.layout())?)?)
    }

    /// One of our indexes, as its export reads.
    pub(crate) fn exported(&self, index: &Index) -> Result<IndexFile> {
        let path = self.server.folder().join("export");
        index.export(&path)?;
        Ok(IndexFile::open(&OsDisk, &path, self.input.schema.clone())?)
    }

    /// Opens one of the server's indexes, which must pass our deepest check.
    pub(crate) fn open_sound(&self, index: &str) -> Result<IndexFile> {
        let file = IndexFile::open(&OsDisk, &self.server.file(index)?, self.input.schema.clone())?;
        let report = file.tree().check(CheckDepth::Entries)?;
        ensure!(report.is_sound(), "our checker rejects the server's index `{index}`:\n{report}");
        Ok(file)
    }

    /// Like [`open_sound`](Self::open_sound), and its live entries must be the table's rows.
    pub(crate) fn open_complete(&self, index: &str) -> Result<IndexFile> {
        let (file, mut rows, mut same) = (self.open_sound(index)?, self.stored.iter(), true);
        file.entries_by_tid(self.sorter(), |entry| {
            same &= rows.next().map(|row| self.entry(row)) == Some(entry);
            Ok(())
        })?;
        ensure!(
            same && rows.len() == 0,
            "the entries read from `{index}` are not the table's rows"
        );
        Ok(file)
    }

    fn sorter(&self) -> Sorter {
        Sorter::new(SORT_MEMORY, Arc::new(OsDisk), self.server.folder().join("spill"))
    }
}
