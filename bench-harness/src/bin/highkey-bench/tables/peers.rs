//! The same map in LMDB, redb, fjall and SQLite. None copies a value that it can lend.

#![allow(unsafe_code)]

use std::ops::Bound::{Included, Unbounded};
use std::path::Path;

use anyhow::{Context, Result};
use fjall::{Keyspace, KeyspaceCreateOptions, PersistMode, Readable};
use heed::types::Bytes;
use heed::{CommitOrAbort, Env, EnvFlags, EnvOpenOptions, PutFlags};
use redb::{ReadableDatabase, ReadableTable, ReadableTableMetadata, TableDefinition};
use rusqlite::Connection;

use super::store::{
    CACHE_BYTES, Key, MISSING, Maker, Order, RANGE_ROWS, Store, digest, digest_of_copy,
};

pub(super) const ALL: [Maker; 5] = [
    ("LMDB", |folder| Lmdb::create(folder, EnvFlags::empty())),
    ("LMDB-writemap", |folder| Lmdb::create(folder, EnvFlags::WRITE_MAP)),
    ("redb", Redb::create),
    ("fjall", Fjall::create),
    ("SQLite", Sqlite::create),
];

fn copied(value: &[u8], buffer: &mut [u8]) -> u64 {
    buffer.copy_from_slice(value);
    digest_of_copy(buffer)
}

struct Lmdb {
    env: Env,
    map: heed::Database<'static, Bytes, Bytes>,
}

impl Lmdb {
    fn create(folder: &Path, flags: EnvFlags) -> Result<Box<dyn Store>> {
        // SAFETY: the folder is new and private to this engine, so nothing else changes the mapped file,
        // and no flag gives up durability or locking.
        let env = unsafe {
            EnvOpenOptions::new().map_size(2 * CACHE_BYTES).max_dbs(1).flags(flags).open(folder)?
        };
        let created = env.create_databases_and_commit(env.write_txn()?, |opener, txn| {
            let mut options = opener.database_options().types::<Bytes, Bytes>();
            options.name("map").create(txn).map(CommitOrAbort::<_, ()>::Commit)
        });
        Ok(Box::new(Lmdb { map: created?.unwrap_commit(), env }))
    }
}

impl Store for Lmdb {
    fn insert(&mut self, rows: &[(&Key, &[u8])], order: Order) -> Result<()> {
        let flags = if order == Order::AfterAll { PutFlags::APPEND } else { PutFlags::empty() };
        let mut txn = self.env.write_txn()?;
        rows.iter().try_for_each(|(key, value)| {
            self.map.put_with_flags(&mut txn, flags, &key[..], value)
        })?;
        Ok(txn.commit()?)
    }

    fn remove(&mut self, keys: &[Key]) -> Result<()> {
        let mut txn = self.env.write_txn()?;
        keys.iter().try_for_each(|key| self.map.delete(&mut txn, key).map(drop))?;
        Ok(txn.commit()?)
    }

    fn pop(&mut self, count: usize) -> Result<u64> {
        let (mut txn, mut sum) = (self.env.write_txn()?, 0);
        for _ in 0..count {
            let (key, value) = self.map.first(&txn)?.context(MISSING)?;
            let (key, value) = (Key::try_from(key)?, value.to_vec());
            self.map.delete(&mut txn, &key)?;
            sum += digest(&value);
        }
        txn.commit()?;
        Ok(sum)
    }

    fn get(&self, keys: &[Key]) -> Result<u64> {
        let txn = self.env.read_txn()?;
        keys.iter().map(|key| self.map.get(&txn, key)?.map(digest).context(MISSING)).sum()
    }

    fn copy(&self, keys: &[Key], buffer: &mut [u8]) -> Result<u64> {
        let txn = self.env.read_txn()?;
        keys.iter().map(|key| Ok(copied(self.map.get(&txn, key)?.context(MISSING)?, buffer))).sum()
    }

    fn ranges(&self, starts: &[Key]) -> Result<u64> {
        let (txn, mut sum) = (self.env.read_txn()?, 0);
        for start in starts {
            for row in self.map.range(&txn, &(Included(&start[..]), Unbounded))?.take(RANGE_ROWS) {
                sum += digest(row?.1);
            }
        }
        Ok(sum)
    }

    fn len(&self) -> Result<usize> {
        Ok(self.map.len(&*self.env.read_txn()?)? as usize)
    }
}

struct Redb(redb::Database);

const MAP: TableDefinition<&Key, &[u8]> = TableDefinition::new("map");

impl Redb {
    fn create(folder: &Path) -> Result<Box<dyn Store>> {
        Ok(Box::new(Redb(
            redb::Builder::new().set_cache_size(CACHE_BYTES).create(folder.join("map"))?,
        )))
    }

    fn write<T>(
        &self,
        work: impl FnOnce(&mut redb::Table<&'static Key, &'static [u8]>) -> Result<T>,
    ) -> Result<T> {
        let txn = self.0.begin_write()?;
        let done = work(&mut txn.open_table(MAP)?)?;
        txn.commit()?;
        Ok(done)
    }
}

impl Store for Redb {
    fn insert(&mut self, rows: &[(&Key, &[u8])], _: Order) -> Result<()> {
        self.write(|map| {
            Ok(rows.iter().try_for_each(|(key, value)| map.insert(key, value).map(drop))?)
        })
    }

    fn remove(&mut self, keys: &[Key]) -> Result<()> {
        self.write(|map| Ok(keys.iter().try_for_each(|key| map.remove(key).map(drop))?))
    }

    fn pop(&mut self, count: usize) -> Result<u64> {
        self.write(|map| {
            (0..count).map(|_| Ok(digest(map.pop_first()?.context(MISSING)?.1.value()))).sum()
        })
    }

    fn get(&self, keys: &[Key]) -> Result<u64> {
        let map = self.0.begin_read()?.open_table(MAP)?;
        keys.iter().map(|key| Ok(digest(map.get(key)?.context(MISSING)?.value()))).sum()
    }

    fn copy(&self, keys: &[Key], buffer: &mut [u8]) -> Result<u64> {
        let map = self.0.begin_read()?.open_table(MAP)?;
        keys.iter().map(|key| Ok(copied(map.get(key)?.context(MISSING)?.value(), buffer))).sum()
    }

    fn ranges(&self, starts: &[Key]) -> Result<u64> {
        let (map, mut sum) = (self.0.begin_read()?.open_table(MAP)?, 0);
        for start in starts {
            for row in map.range(start..)?.take(RANGE_ROWS) {
                sum += digest(row?.1.value());
            }
        }
        Ok(sum)
    }

    fn len(&self) -> Result<usize> {
        Ok(self.0.begin_read()?.open_table(MAP)?.len()? as usize)
    }
}

/// Its batches, which are faster than its transactions and here do as well.
struct Fjall {
    map: Keyspace,
    db: fjall::Database,
}

impl Fjall {
    fn create(folder: &Path) -> Result<Box<dyn Store>> {
        let db = fjall::Database::builder(folder).cache_size(CACHE_BYTES as u64).open()?;
        Ok(Box::new(Fjall { map: db.keyspace("map", KeyspaceCreateOptions::default)?, db }))
    }

    fn batch(&self) -> fjall::OwnedWriteBatch {
        self.db.batch().durability(Some(PersistMode::SyncData))
    }
}

impl Store for Fjall {
    fn insert(&mut self, rows: &[(&Key, &[u8])], _: Order) -> Result<()> {
        let mut batch = self.batch();
        rows.iter().for_each(|(key, value)| batch.insert(&self.map, &key[..], *value));
        Ok(batch.commit()?)
    }

    fn remove(&mut self, keys: &[Key]) -> Result<()> {
        let mut batch = self.batch();
        keys.iter().for_each(|key| batch.remove(&self.map, &key[..]));
        Ok(batch.commit()?)
    }

    /// It has no pop, and asking for the first row each time would pass over all that have gone.
    fn pop(&mut self, count: usize) -> Result<u64> {
        let (mut batch, mut sum) = (self.batch(), 0);
        for row in self.map.iter().take(count) {
            let (key, value) = row.into_inner()?;
            batch.remove(&self.map, key);
            sum += digest(&value);
        }
        batch.commit()?;
        Ok(sum)
    }

    fn get(&self, keys: &[Key]) -> Result<u64> {
        let snapshot = self.db.snapshot();
        keys.iter().map(|key| Ok(digest(&snapshot.get(&self.map, key)?.context(MISSING)?))).sum()
    }

    fn copy(&self, keys: &[Key], buffer: &mut [u8]) -> Result<u64> {
        let snapshot = self.db.snapshot();
        keys.iter()
            .map(|key| Ok(copied(&snapshot.get(&self.map, key)?.context(MISSING)?, buffer)))
            .sum()
    }

    fn ranges(&self, starts: &[Key]) -> Result<u64> {
        let (snapshot, mut sum) = (self.db.snapshot(), 0);
        for start in starts {
            for row in snapshot.range(&self.map, &start[..]..).take(RANGE_ROWS) {
                sum += digest(&row.value()?);
            }
        }
        Ok(sum)
    }

    fn len(&self) -> Result<usize> {
        Ok(self.map.len()?)
    }

    fn settle(&mut self) -> Result<()> {
        Ok(self.map.rotate_memtable_and_wait()?)
    }

    fn prepare_for_reads(&mut self) -> Result<()> {
        Ok(self.map.major_compact()?)
    }
}

/// A `WITHOUT ROWID` table, with a write-ahead log that is checkpointed as often as highkey's.
struct Sqlite(Connection);

impl Sqlite {
    fn create(folder: &Path) -> Result<Box<dyn Store>> {
        let connection = Connection::open(folder.join("map"))?;
        connection.execute_batch(&format!(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
             PRAGMA wal_autocheckpoint = 65536; PRAGMA cache_size = -{}; PRAGMA mmap_size = {CACHE_BYTES};
             CREATE TABLE map (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID",
            CACHE_BYTES >> 10
        ))?;
        Ok(Box::new(Sqlite(connection)))
    }

    /// Runs one prepared statement as often as `work` likes, in one transaction.
    fn with<T>(
        &self,
        sql: &str,
        work: impl FnOnce(&mut rusqlite::Statement<'_>) -> Result<T>,
    ) -> Result<T> {
        let transaction = self.0.unchecked_transaction()?;
        let done = work(&mut *self.0.prepare_cached(sql)?)?;
        transaction.commit()?;
        Ok(done)
    }

    fn read(&self, sql: &str, keys: &[Key], mut read: impl FnMut(&[u8]) -> u64) -> Result<u64> {
        self.with(sql, |select| {
            let mut sum = 0;
            for key in keys {
                let mut rows = select.query([key])?;
                while let Some(row) = rows.next()? {
                    sum += read(row.get_ref(0)?.as_blob()?);
                }
            }
            Ok(sum)
        })
    }
}

const SELECT: &str = "SELECT value FROM map WHERE key = ?1";

impl Store for Sqlite {
    fn insert(&mut self, rows: &[(&Key, &[u8])], _: Order) -> Result<()> {
        self.with("INSERT OR REPLACE INTO map VALUES (?1, ?2)", |insert| {
            Ok(rows.iter().try_for_each(|&row| insert.execute(row).map(drop))?)
        })
    }

    fn remove(&mut self, keys: &[Key]) -> Result<()> {
        self.with("DELETE FROM map WHERE key = ?1", |delete| {
            Ok(keys.iter().try_for_each(|key| delete.execute([key]).map(drop))?)
        })
    }

    fn pop(&mut self, count: usize) -> Result<u64> {
        let mut first = self.0.prepare_cached("SELECT key, value FROM map ORDER BY key LIMIT 1")?;
        self.with("DELETE FROM map WHERE key = ?1", |delete| {
            let pop = |_| {
                let (key, value): (Key, Vec<u8>) = first.query_row([], |row| row.try_into())?;
                delete.execute([key])?;
                Ok(digest(&value))
            };
            (0..count).map(pop).sum()
        })
    }

    fn get(&self, keys: &[Key]) -> Result<u64> {
        self.read(SELECT, keys, digest)
    }

    fn copy(&self, keys: &[Key], buffer: &mut [u8]) -> Result<u64> {
        self.read(SELECT, keys, |value| copied(value, buffer))
    }

    fn ranges(&self, starts: &[Key]) -> Result<u64> {
        self.read(
            &format!("SELECT value FROM map WHERE key >= ?1 ORDER BY key LIMIT {RANGE_ROWS}"),
            starts,
            digest,
        )
    }

    fn len(&self) -> Result<usize> {
        Ok(self.0.query_row("SELECT count(*) FROM map", [], |row| row.get::<_, i64>(0))? as usize)
    }

    fn settle(&mut self) -> Result<()> {
        Ok(self.0.execute_batch("PRAGMA wal_checkpoint(RESTART)")?)
    }
}
