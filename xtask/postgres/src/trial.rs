//! One input, loaded into the server, and the means to index the same rows here.

use std::sync::Arc;

use anyhow::{Result, ensure};
use highkey_bench_harness::server::Server;
use highkey_core::{CountingLog, MemoryStore, OsDisk, Tid};
use highkey_nbtree::{CheckDepth, Sorter, Tree, TreeOptions};
use highkey_page::{Entry, Postgres};
use highkey_pgfile::IndexFile;
use highkey_policy::Chain;

use crate::table::{Input, stored_rows};

const SORT_MEMORY: usize = 256 << 20;

pub(crate) type Memory = Tree<Postgres, MemoryStore, CountingLog>;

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
    pub(crate) fn layout(&self) -> Postgres {
        match self.server.version {
            ..12 => Postgres::version3(self.input.schema.clone()),
            _ => Postgres::new(self.input.schema.clone())
                .with_deduplication(self.server.deduplicates()),
        }
    }

    pub(crate) fn entry(&self, &(tid, arrival): &(Tid, usize)) -> Entry<'a> {
        let row = &self.input.rows[arrival];
        Entry { key: &row.key, tid, included: &row.included }
    }

    /// Inserts the table's rows as they arrived, with the row ids that the server gave them.
    pub(crate) fn insert_all(&self, layout: Postgres, chain: &Chain) -> Result<Memory> {
        let tree = Tree::create(layout, MemoryStore::new(), CountingLog::new(), self.options())?;
        tree.set_policy(chain.clone());
        let mut rows = self.stored.clone();
        rows.sort_unstable_by_key(|&(_, arrival)| arrival);
        rows.iter().try_for_each(|row| tree.insert(self.entry(row)).map(drop))?;
        Ok(tree)
    }

    pub(crate) fn build_all(&self) -> Result<Memory> {
        let (store, log) = (MemoryStore::new(), CountingLog::new());
        let mut loader = Tree::bulk_load(self.layout(), store, log, self.options())?;
        let mut sorter = self.sorter();
        self.stored.iter().try_for_each(|row| sorter.push(self.entry(row)))?;
        sorter.finish(|entry| loader.push(entry).map(drop))?;
        Ok(loader.finish()?)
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

    fn options(&self) -> TreeOptions {
        TreeOptions::new().with_fill_factor(self.fill_factor)
    }

    fn sorter(&self) -> Sorter {
        Sorter::new(SORT_MEMORY, Arc::new(OsDisk), self.server.folder().join("spill"))
    }
}
