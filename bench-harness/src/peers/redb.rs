//! redb, with the row id at the end of the key or among the key's values.
//!
//! A batch of reads shares one transaction. Commits are synced, as they are by default.

use std::ops::Bound::{Included, Unbounded};
use std::path::PathBuf;

use anyhow::Result;
use redb::{
    Database, MultimapTableDefinition, ReadableDatabase, ReadableMultimapTable, ReadableTable,
    TableDefinition,
};

use super::keys::{join, split};
use super::{Contender, Digest, Engine, KeyForm, Keys, Kind, Setup};

const JOINED: TableDefinition<&[u8], ()> = TableDefinition::new("index");
const MULTIMAP: MultimapTableDefinition<&[u8], u64> = MultimapTableDefinition::new("index");

struct Redb {
    db: Database,
    path: PathBuf,
    multimap: bool,
}

pub(super) fn contenders() -> Vec<Contender> {
    let contender = |(name, multimap)| {
        Contender::new("redb", name, KeyForm::Encoded, Kind::Cached, move |setup: &Setup<'_>| {
            let (mut builder, path) = (Database::builder(), setup.folder.join("index"));
            setup.cache_bytes.inspect(|&bytes| _ = builder.set_cache_size(bytes));
            Ok(Redb { db: builder.create(&path)?, path, multimap })
        })
    };
    [("key and row id", false), ("multimap", true)].map(contender).into()
}

impl Redb {
    /// Gives `take` up to `length` entries onwards from each start, with that start.
    #[inline]
    fn read<'a>(
        &self,
        starts: impl Iterator<Item = &'a [u8]>,
        length: usize,
        mut take: impl FnMut(&[u8], &[u8], u64),
    ) -> Result<()> {
        let txn = self.db.begin_read()?;
        if !self.multimap {
            let table = txn.open_table(JOINED)?;
            for start in starts {
                let mut cursor = table.lower_bound(Included(start))?;
                for _ in 0..length {
                    let Some((joined, _)) = cursor.next()? else { break };
                    let (key, tid) = split(joined.value())?;
                    take(start, key, tid);
                }
            }
            return Ok(());
        }
        let table = txn.open_multimap_table(MULTIMAP)?;
        for start in starts {
            let (mut groups, mut left) = (table.range((Included(start), Unbounded))?, length);
            while left > 0
                && let Some((key, tids)) = groups.next().transpose()?
            {
                for tid in tids.take(left) {
                    take(start, key.value(), tid?.value());
                    left -= 1;
                }
            }
        }
        Ok(())
    }
}

impl Engine for Redb {
    fn load(&mut self, keys: &Keys, commit_every: usize) -> Result<()> {
        let mut joined = Vec::new();
        for mut batch in keys.batches(commit_every) {
            let txn = self.db.begin_write()?;
            if self.multimap {
                let mut table = txn.open_multimap_table(MULTIMAP)?;
                batch.try_for_each(|(key, tid)| table.insert(key, tid).map(drop))?;
            } else {
                let mut table = txn.open_table(JOINED)?;
                batch.try_for_each(|(key, tid)| {
                    table.insert(join(key, tid, &mut joined), ()).map(drop)
                })?;
            }
            txn.commit()?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<Option<u64>> {
        Ok(Some(self.path.metadata()?.len()))
    }

    fn first_matches(&self, keys: &Keys, answers: &mut Vec<Option<u64>>) -> Result<()> {
        if !self.multimap {
            let answer =
                |asked: &[u8], key: &[u8], tid| answers.push((key == asked).then_some(tid));
            return self.read(keys.iter(), 1, answer);
        }
        let txn = self.db.begin_read()?;
        let table = txn.open_multimap_table(MULTIMAP)?;
        for key in keys.iter() {
            answers.push(table.get(key)?.next().transpose()?.map(|tid| tid.value()));
        }
        Ok(())
    }

    fn ranges(&self, starts: &Keys, length: usize, digest: &mut Digest) -> Result<()> {
        self.read(starts.iter(), length, |_, key, tid| digest.add(key, tid))
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        self.read([&[][..]].into_iter(), usize::MAX, |_, key, tid| digest.add(key, tid))
    }
}
