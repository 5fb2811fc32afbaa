//! highkey's `Index`, through its ordinary typed calls and with its default settings.

use anyhow::Result;
use highkey::{Database, Index, IndexOptions, Options, Scan};

use super::engine::{Change, Contender, Digest, Engine, Entry, HIGHKEY, Setup, Writer};
use super::key::Key;

struct Highkey {
    db: Database,
    index: Index,
}

pub(super) fn contender<K: Key + ?Sized>() -> Contender<K> {
    Contender::new(HIGHKEY, "defaults", |setup: Setup<'_>| {
        let options = setup.cache_bytes.into_iter().fold(Options::new(), Options::with_cache_bytes);
        let db = options.open(setup.folder)?;
        let columns = IndexOptions::from(setup.schema.clone());
        let index = db.ensure_index("index", if K::UNIQUE { columns.unique() } else { columns })?;
        setup.chain.map(|chain| index.set_policy(chain)).transpose()?;
        Ok(Highkey { db, index })
    })
}

#[inline]
fn read<K: Key + ?Sized>(mut scan: Scan, length: usize, digest: &mut Digest) -> Result<()> {
    for _ in 0..length {
        let Some(row) = scan.next_row()? else { break };
        K::of_row(row, |key| digest.add(key, row.tid().0))?;
    }
    Ok(())
}

impl<K: Key + ?Sized> Writer<K> for Highkey {
    #[inline]
    fn get(&mut self, key: &K) -> Result<Option<u64>> {
        Ok(self.index.get(key)?.map(|row| row.0))
    }

    #[inline]
    fn put(&mut self, key: &K, row: u64) -> Result<()> {
        match K::UNIQUE {
            true => self.index.put(key, row, ())?,
            false => _ = self.index.insert(key, row)?,
        }
        Ok(())
    }

    #[inline]
    fn delete(&mut self, key: &K, row: u64) -> Result<()> {
        Ok(self.index.delete(key, row).map(drop)?)
    }
}

impl<K: Key + ?Sized> Engine<K> for Highkey {
    fn insert(&mut self, entries: &[Entry<'_, K>]) -> Result<()> {
        for &(key, row) in entries {
            self.index.insert(key, row)?;
        }
        Ok(self.db.flush()?)
    }

    fn insert_atomically(&mut self, entries: &[Entry<'_, K>]) -> Result<()> {
        let mut transaction = self.db.begin()?;
        for &(key, row) in entries {
            transaction.insert(&self.index, key, row)?;
        }
        Ok(transaction.commit()?)
    }

    fn change(&mut self, changes: &[Change<'_, K>], answers: &mut Vec<Option<u64>>) -> Result<()> {
        self.apply(changes, answers)?;
        Ok(self.db.flush()?)
    }

    fn finish_writes(&mut self) -> Result<()> {
        Ok(self.db.checkpoint()?)
    }

    fn look_up(&self, keys: &[&K], answers: &mut Vec<Option<u64>>) -> Result<()> {
        for key in keys {
            answers.push(self.index.get(key)?.map(|row| row.0));
        }
        Ok(())
    }

    fn ranges(&self, starts: &[&K], length: usize, digest: &mut Digest) -> Result<()> {
        starts.iter().try_for_each(|&key| read::<K>(self.index.range(key..)?, length, digest))
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        read::<K>(self.index.scan()?, usize::MAX, digest)
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(self.db.close()?)
    }
}
