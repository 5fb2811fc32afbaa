//! LMDB, through heed, in each way that it can hold an index.
//!
//! It is given every honest advantage: a named database,
//! one read transaction for a whole batch, append mode when keys ascend, and its own
//! integer comparison where the key allows. Commits are synced, as they are by default.

#![allow(unsafe_code)]

use std::ops::Bound::{Included, Unbounded};
use std::path::Path;

use anyhow::Result;
use heed::types::Bytes;
use heed::{CommitOrAbort, Database, DatabaseFlags, Env, EnvOpenOptions, PutFlags};

use super::keys::{join, split};
use super::{Contender, Digest, Engine, KeyForm, Keys, Kind, Setup};

/// Address space, not memory or disk.
const MAP_BYTES: usize = 64 << 30;

/// Where an entry's row id goes.
#[derive(Clone, Copy, PartialEq)]
enum Design {
    /// It is one of the key's sorted values.
    DupSort,
    /// It ends the key, and the value is empty.
    KeyAndRowId,
}

struct Lmdb {
    env: Env,
    database: Database<'static, Bytes, Bytes>,
    design: Design,
}

pub(super) fn contenders() -> Vec<Contender> {
    let configurations = [
        ("DUPSORT", Design::DupSort, KeyForm::Encoded),
        ("DUPSORT, big-endian", Design::DupSort, KeyForm::FixedWidth),
        ("DUPSORT, INTEGERKEY", Design::DupSort, KeyForm::Native),
        ("key and row id", Design::KeyAndRowId, KeyForm::Encoded),
        ("key and row id, big-endian", Design::KeyAndRowId, KeyForm::FixedWidth),
    ];
    let contender = |(name, design, form)| {
        let create = move |setup: &Setup<'_>| create(setup.folder, design, form);
        Contender::new("LMDB", name, form, Kind::Unbounded, create)
    };
    configurations.map(contender).into()
}

fn create(folder: &Path, design: Design, form: KeyForm) -> Result<Lmdb> {
    // SAFETY: the folder is new and private to this engine, so nothing else changes the mapped file.
    let env = unsafe { EnvOpenOptions::new().map_size(MAP_BYTES).max_dbs(1).open(folder)? };
    let mut flags = DatabaseFlags::empty();
    flags.set(DatabaseFlags::DUP_SORT | DatabaseFlags::DUP_FIXED, design == Design::DupSort);
    #[expect(deprecated, reason = "its replacement sets the same flag, but changes the type")]
    flags.set(DatabaseFlags::INTEGER_KEY, form == KeyForm::Native);
    let created = env.create_databases_and_commit(env.write_txn()?, |opener, txn| {
        let mut options = opener.database_options().types::<Bytes, Bytes>();
        options.name("index").flags(flags).create(txn).map(CommitOrAbort::<_, ()>::Commit)
    });
    let database = created?.unwrap_commit();
    Ok(Lmdb { env, database, design })
}

impl Lmdb {
    /// The key and row id of a stored pair.
    #[inline]
    fn entry<'a>(&self, (key, value): (&'a [u8], &'a [u8])) -> Result<(&'a [u8], u64)> {
        match self.design {
            Design::DupSort => Ok((key, split(value)?.1)),
            Design::KeyAndRowId => split(key),
        }
    }

    #[inline]
    fn read<'a>(
        &self,
        pairs: impl Iterator<Item = heed::Result<(&'a [u8], &'a [u8])>>,
        digest: &mut Digest,
    ) -> Result<()> {
        for pair in pairs {
            let (key, tid) = self.entry(pair?)?;
            digest.add(key, tid);
        }
        Ok(())
    }
}

impl Engine for Lmdb {
    fn load(&mut self, keys: &Keys, commit_every: usize) -> Result<()> {
        let flags = if keys.ascend() { PutFlags::APPEND } else { PutFlags::empty() };
        let mut joined = Vec::new();
        for batch in keys.batches(commit_every) {
            let mut txn = self.env.write_txn()?;
            for (key, tid) in batch {
                let (key, value): (_, &[u8]) = match self.design {
                    Design::DupSort => (key, &tid.to_be_bytes()),
                    Design::KeyAndRowId => (join(key, tid, &mut joined), &[]),
                };
                self.database.put_with_flags(&mut txn, flags, key, value)?;
            }
            txn.commit()?;
        }
        Ok(())
    }

    fn first_matches(&self, keys: &Keys, answers: &mut Vec<Option<u64>>) -> Result<()> {
        let txn = self.env.read_txn()?;
        for key in keys.iter() {
            let pair = match self.design {
                Design::DupSort => self.database.get(&txn, key)?.map(|value| (key, value)),
                Design::KeyAndRowId => self.database.get_greater_than_or_equal_to(&txn, key)?,
            };
            let entry = pair.map(|pair| self.entry(pair)).transpose()?;
            let matches = |found| self.design == Design::DupSort || found == key;
            answers.push(entry.filter(|&(found, _)| matches(found)).map(|(_, tid)| tid));
        }
        Ok(())
    }

    fn ranges(&self, starts: &Keys, length: usize, digest: &mut Digest) -> Result<()> {
        let txn = self.env.read_txn()?;
        starts.iter().try_for_each(|key| {
            self.read(self.database.range(&txn, &(Included(key), Unbounded))?.take(length), digest)
        })
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        let txn = self.env.read_txn()?;
        self.read(self.database.iter(&txn)?, digest)
    }

    fn settle(&mut self) -> Result<Option<u64>> {
        Ok(Some(self.env.real_disk_size()?))
    }
}
