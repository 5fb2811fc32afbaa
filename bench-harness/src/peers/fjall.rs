//! fjall, with the row id at the end of the key.
//!
//! Each commit is one synced batch. Before it is read the tree is compacted to a single run, off
//! the clock, which is its best state and leaves no background work to disturb the other engines.

use anyhow::Result;
use fjall::{Database, Keyspace, KeyspaceCreateOptions, PersistMode};

use super::keys::{join, split};
use super::{Contender, Digest, Engine, KeyForm, Keys, Kind, Setup};

/// Holds every block of any index that is measured.
const CACHE_BYTES: u64 = 1 << 30;

struct Fjall {
    keyspace: Keyspace,
    db: Database,
}

pub(super) fn contender() -> Contender {
    let create = |setup: &Setup<'_>| {
        let db = Database::builder(setup.folder).cache_size(CACHE_BYTES).open()?;
        Ok(Fjall { keyspace: db.keyspace("index", KeyspaceCreateOptions::default)?, db })
    };
    Contender::new("fjall", "key and row id", KeyForm::Encoded, Kind::Unbounded, create)
}

#[inline]
fn read(mut items: impl Iterator<Item = fjall::Guard>, digest: &mut Digest) -> Result<()> {
    items.try_for_each(|item| split(&item.key()?).map(|(key, tid)| digest.add(key, tid)))
}

impl Engine for Fjall {
    fn load(&mut self, keys: &Keys, commit_every: usize) -> Result<()> {
        let mut joined = Vec::new();
        for entries in keys.batches(commit_every) {
            let mut batch = self.db.batch().durability(Some(PersistMode::SyncData));
            for (key, tid) in entries {
                batch.insert(&self.keyspace, join(key, tid, &mut joined), []);
            }
            batch.commit()?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<Option<u64>> {
        self.keyspace.rotate_memtable_and_wait()?;
        self.keyspace.major_compact()?;
        Ok(Some(self.keyspace.disk_space()))
    }

    fn first_matches(&self, keys: &Keys, answers: &mut Vec<Option<u64>>) -> Result<()> {
        for key in keys.iter() {
            let first = self.keyspace.prefix(key).next().map(fjall::Guard::key).transpose()?;
            answers.push(first.map(|joined| split(&joined).map(|(_, tid)| tid)).transpose()?);
        }
        Ok(())
    }

    fn ranges(&self, starts: &Keys, length: usize, digest: &mut Digest) -> Result<()> {
        starts.iter().try_for_each(|key| read(self.keyspace.range(key..).take(length), digest))
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        read(self.keyspace.iter(), digest)
    }
}
