//! canopydb, with synced commits, highkey's checkpoint interval, and fixed lengths where keys have one.

use anyhow::{Context, Result};
use canopydb::{Database, DbOptions, EnvOptions, RangeIter, Tree, TreeOptions};

use super::codec::{AMPLE_BYTES, CHECKPOINT_BYTES, Codec, row_if_same, row_of};
use super::engine::{Change, Contender, Digest, Engine, Entry, Setup, Writer};
use super::key::Key;

const TREE: &[u8] = b"index";

struct Canopy(Database);

pub(super) fn contender<K: Key + ?Sized>() -> Contender<K> {
    Contender::new("canopydb", "no checksums", |setup: Setup<'_>| {
        let (mut env, mut options) = (EnvOptions::new(setup.folder), DbOptions::new());
        env.page_cache_size = setup.cache_bytes.unwrap_or(AMPLE_BYTES);
        options.default_commit_sync = true;
        options.checkpoint_target_size = CHECKPOINT_BYTES;
        options.write_txn_memory_limit = AMPLE_BYTES;
        options.throttle_memory_limit = AMPLE_BYTES;
        options.stall_memory_limit = AMPLE_BYTES;
        let db = Database::with_options(env, options)?;
        let mut lengths = TreeOptions::new();
        if let Some(width) = Codec::<K>::KEY_WIDTH {
            lengths.fixed_key_len = width as i8;
            lengths.fixed_value_len = Codec::<K>::VALUE_WIDTH as i8;
        }
        let transaction = db.begin_write()?;
        transaction.get_or_create_tree_with(TREE, lengths)?;
        transaction.commit()?;
        Ok(Canopy(db))
    })
}

struct Session<'a, K: ?Sized> {
    tree: Tree<'a>,
    codec: Codec<K>,
}

impl<'a, K: Key + ?Sized> Session<'a, K> {
    fn new(tree: Option<Tree<'a>>) -> Result<Self> {
        Ok(Session { tree: tree.context("the tree has gone")?, codec: Codec::new() })
    }
}

impl Canopy {
    fn write<K: Key + ?Sized>(
        &self,
        work: impl FnOnce(Session<'_, K>) -> Result<()>,
    ) -> Result<()> {
        let transaction = self.0.begin_write()?;
        work(Session::new(transaction.get_tree(TREE)?)?)?;
        Ok(transaction.commit().map(drop)?)
    }

    fn read<K: Key + ?Sized>(&self, work: impl FnOnce(Session<'_, K>) -> Result<()>) -> Result<()> {
        work(Session::new(self.0.begin_read()?.get_tree(TREE)?)?)
    }
}

#[inline]
fn read<K: Key + ?Sized>(pairs: RangeIter<'_>, length: usize, digest: &mut Digest) -> Result<()> {
    if !K::UNIQUE {
        let mut keys = pairs.into_keys().take(length);
        return keys.try_for_each(|key| Codec::<K>::read(&key?, &[], digest));
    }
    pairs.take(length).try_for_each(|pair| {
        let (key, value) = pair?;
        Codec::<K>::read(&key, &value, digest)
    })
}

impl<K: Key + ?Sized> Writer<K> for Session<'_, K> {
    #[inline]
    fn get(&mut self, key: &K) -> Result<Option<u64>> {
        let start = self.codec.start(key);
        if K::UNIQUE {
            return self.tree.get(start)?.map(|value| row_of(&value)).transpose();
        }
        self.tree.range_keys(start..)?.next().map_or(Ok(None), |found| row_if_same(start, &found?))
    }

    #[inline]
    fn put(&mut self, key: &K, row: u64) -> Result<()> {
        let (key, value) = self.codec.pair(key, row);
        Ok(self.tree.insert(key, value)?)
    }

    #[inline]
    fn delete(&mut self, key: &K, row: u64) -> Result<()> {
        Ok(self.tree.delete(self.codec.pair(key, row).0).map(drop)?)
    }
}

impl<K: Key + ?Sized> Engine<K> for Canopy {
    fn insert(&mut self, entries: &[Entry<'_, K>]) -> Result<()> {
        self.write(|mut session| entries.iter().try_for_each(|&(key, row)| session.put(key, row)))
    }

    fn change(&mut self, changes: &[Change<'_, K>], answers: &mut Vec<Option<u64>>) -> Result<()> {
        self.write(|mut session| session.apply(changes, answers))
    }

    fn finish_writes(&mut self) -> Result<()> {
        Ok(self.0.checkpoint()?)
    }

    fn compact(&mut self) -> Result<()> {
        Ok(self.0.compact()?)
    }

    fn look_up(&self, keys: &[&K], answers: &mut Vec<Option<u64>>) -> Result<()> {
        self.read(|mut session| {
            keys.iter().try_for_each(|&key| session.get(key).map(|row| answers.push(row)))
        })
    }

    fn ranges(&self, starts: &[&K], length: usize, digest: &mut Digest) -> Result<()> {
        self.read(|Session { tree, mut codec }| {
            let mut starts = starts.iter();
            starts.try_for_each(|&key| read::<K>(tree.range(codec.start(key)..)?, length, digest))
        })
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        self.read::<K>(|session| read::<K>(session.tree.iter()?, usize::MAX, digest))
    }
}
