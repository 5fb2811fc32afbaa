//! fjall. A commit is one synced batch, unless lookups must see its writes, which a batch hides.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use fjall::config::HashRatioPolicy;
use fjall::{Database, Guard, Keyspace, KeyspaceCreateOptions, OwnedWriteBatch, PersistMode};

use super::codec::{AMPLE_BYTES, Codec, row_if_same, row_of};
use super::engine::{Change, Contender, Digest, Engine, Entry, Setup, Writer};
use super::key::Key;

struct Fjall {
    keyspace: Keyspace,
    db: Database,
}

pub(super) fn contenders<K: Key + ?Sized>() -> Vec<Contender<K>> {
    let mut contenders = vec![Contender::new("fjall", "defaults", |it| open::<K>(it, false))];
    if K::UNIQUE {
        contenders.push(Contender::new("fjall", "hashed blocks", |it| open::<K>(it, true)));
    }
    contenders
}

fn open<K: Key + ?Sized>(setup: Setup<'_>, for_lookups: bool) -> Result<Fjall> {
    let cache_bytes = setup.cache_bytes.unwrap_or(AMPLE_BYTES);
    let db = Database::builder(setup.folder).cache_size(cache_bytes as u64).open()?;
    let keyspace = db.keyspace("index", || match for_lookups {
        true => KeyspaceCreateOptions::default()
            .data_block_hash_ratio_policy(HashRatioPolicy::all(1.33))
            .expect_point_read_hits(true),
        false => KeyspaceCreateOptions::default(),
    })?;
    let mut fjall = Fjall { keyspace, db };
    // Reopening replays the journal into a memtable, which would slow every read.
    if fjall.keyspace.rotate_memtable()? {
        Engine::<K>::compact(&mut fjall)?;
    }
    Ok(fjall)
}

struct Session<'a, K: ?Sized> {
    keyspace: &'a Keyspace,
    batch: Option<OwnedWriteBatch>,
    codec: Codec<K>,
}

impl Fjall {
    fn session<K: Key + ?Sized>(&self, batched: bool) -> Session<'_, K> {
        let batch = batched.then(|| self.db.batch());
        Session { keyspace: &self.keyspace, batch, codec: Codec::new() }
    }

    fn commit(&self, batch: Option<OwnedWriteBatch>) -> Result<()> {
        batch.map(OwnedWriteBatch::commit).transpose()?;
        Ok(self.db.persist(PersistMode::SyncData)?)
    }
}

#[inline]
fn read<K: Key + ?Sized>(mut pairs: impl Iterator<Item = Guard>, to: &mut Digest) -> Result<()> {
    pairs.try_for_each(|pair| {
        let (key, value) = pair.into_inner()?;
        Codec::<K>::read(&key, &value, to)
    })
}

impl<K: Key + ?Sized> Writer<K> for Session<'_, K> {
    #[inline]
    fn get(&mut self, key: &K) -> Result<Option<u64>> {
        let start = self.codec.start(key);
        if K::UNIQUE {
            return self.keyspace.get(start)?.map(|value| row_of(&value)).transpose();
        }
        let found = self.keyspace.range(start..).next();
        found.map_or(Ok(None), |found| row_if_same(start, &found.key()?))
    }

    #[inline]
    fn put(&mut self, key: &K, row: u64) -> Result<()> {
        let (key, value) = self.codec.pair(key, row);
        match &mut self.batch {
            Some(batch) => batch.insert(self.keyspace, key, value),
            None => self.keyspace.insert(key, value)?,
        }
        Ok(())
    }

    #[inline]
    fn delete(&mut self, key: &K, row: u64) -> Result<()> {
        let (key, _) = self.codec.pair(key, row);
        match &mut self.batch {
            Some(batch) => batch.remove(self.keyspace, key),
            None => self.keyspace.remove(key)?,
        }
        Ok(())
    }
}

impl<K: Key + ?Sized> Engine<K> for Fjall {
    fn insert(&mut self, entries: &[Entry<'_, K>]) -> Result<()> {
        let mut session = self.session(true);
        entries.iter().try_for_each(|&(key, row)| session.put(key, row))?;
        self.commit(session.batch)
    }

    fn change(&mut self, changes: &[Change<'_, K>], answers: &mut Vec<Option<u64>>) -> Result<()> {
        let has_lookups = changes.iter().any(|change| matches!(change, Change::Get(_)));
        let mut session = self.session(!has_lookups);
        session.apply(changes, answers)?;
        self.commit(session.batch)
    }

    /// Flushes the memtable, and waits for the compactions that have begun.
    fn finish_writes(&mut self) -> Result<()> {
        self.keyspace.rotate_memtable()?;
        // Its own call for this sleeps for ten times as long.
        while self.keyspace.sealed_memtable_count() + self.db.active_compactions() > 0 {
            thread::sleep(Duration::from_millis(1));
            // It fails once a worker has, which would otherwise be waited for without end.
            self.db.persist(PersistMode::Buffer)?;
        }
        Ok(())
    }

    fn compact(&mut self) -> Result<()> {
        Engine::<K>::finish_writes(self)?;
        Ok(self.keyspace.major_compact()?)
    }

    fn look_up(&self, keys: &[&K], answers: &mut Vec<Option<u64>>) -> Result<()> {
        let mut session = self.session(false);
        keys.iter().try_for_each(|&key| session.get(key).map(|row| answers.push(row)))
    }

    fn ranges(&self, starts: &[&K], length: usize, digest: &mut Digest) -> Result<()> {
        let mut codec = Codec::new();
        starts.iter().try_for_each(|&key| {
            read::<K>(self.keyspace.range(codec.start(key)..).take(length), digest)
        })
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        read::<K>(self.keyspace.iter(), digest)
    }
}
