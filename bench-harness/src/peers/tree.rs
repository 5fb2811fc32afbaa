//! highkey's packed tree on its buffer pool, with a log that only counts.
//!
//! A commit writes and syncs the changed pages. That is not safe against a crash, so this
//! contender's load times are not compared with a durable engine's.

use std::ops::Bound::{Included, Unbounded};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use highkey_buffer::{BufferPool, PoolFile};
use highkey_core::{CountingLog, Disk, FileId, OpenMode, OsDisk, PageStore, Tid};
use highkey_key::Schema;
use highkey_lab::Layout;
use highkey_nbtree::{KeyRange, Tree, TreeOptions};
use highkey_page::{Entry, Packed};
use highkey_plugin::Registry;

use super::{Contender, Digest, Engine, KeyForm, Keys};

/// Enough to hold any index that is measured, as the page cache does for an engine that maps files.
const CACHE_BYTES: usize = 4 << 30;

struct PooledTree(Tree<Packed, PoolFile, Arc<CountingLog>>);

pub(super) fn contender() -> Contender {
    let usual = Layout::Packed.usual_policies(&Registry::builtin());
    let policy = *usual.last().expect("every layout has a usual policy");
    Contender {
        engine: "highkey",
        configuration: format!("tree and pool, {policy}"),
        form: KeyForm::Encoded,
        durable: false,
        create: Box::new(move |folder, schema| create(folder, schema, policy)),
    }
}

fn create(folder: &Path, schema: &Schema, policy: &str) -> Result<Box<dyn Engine>> {
    let log = Arc::new(CountingLog::new());
    let disk = OsDisk.open(&folder.join("index"), OpenMode::Create)?;
    let file = BufferPool::new(CACHE_BYTES, log.clone())?.open(FileId(1), disk)?;
    let tree = Tree::create(Packed::new(schema.clone()), file, log, TreeOptions::new())?;
    tree.set_policy(Registry::builtin().chain(policy)?);
    Ok(Box::new(PooledTree(tree)))
}

impl PooledTree {
    #[inline]
    fn read(&self, range: KeyRange, limit: usize, digest: &mut Digest) -> Result<()> {
        let mut cursor = self.0.scan(range);
        for _ in 0..limit {
            let Some(entry) = cursor.next()? else { break };
            digest.add(entry.key, entry.tid.0);
        }
        Ok(())
    }
}

impl Engine for PooledTree {
    fn load(&mut self, keys: &Keys, commit_every: usize) -> Result<()> {
        for batch in keys.batches(commit_every) {
            for (key, tid) in batch {
                self.0.insert(Entry::new(key, Tid(tid)))?;
            }
            self.0.store().flush()?;
        }
        Ok(())
    }

    fn first_matches(&self, keys: &Keys, answers: &mut Vec<Option<u64>>) -> Result<()> {
        for key in keys.iter() {
            answers.push(self.0.first(key)?.map(|tid| tid.0));
        }
        Ok(())
    }

    fn ranges(&self, starts: &Keys, length: usize, digest: &mut Digest) -> Result<()> {
        starts
            .iter()
            .try_for_each(|key| self.read(KeyRange::new(Included(key), Unbounded), length, digest))
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        self.read(KeyRange::all(), usize::MAX, digest)
    }

    fn file_bytes(&self) -> Result<u64> {
        Ok(self.0.store().path().metadata()?.len())
    }
}
