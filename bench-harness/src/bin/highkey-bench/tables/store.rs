//! What each engine must do, and highkey doing it through a `Table`.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use highkey::{Database, Options, Table};

pub(super) type Key = [u8; 24];
pub(super) type Maker = (&'static str, fn(&Path) -> Result<Box<dyn Store>>);

/// Every engine that has a cache gets this, which holds everything.
pub(super) const CACHE_BYTES: usize = 4 << 30;
pub(super) const RANGE_ROWS: usize = 10;
pub(super) const MISSING: &str = "a row is missing";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Any,
    /// The keys ascend, and follow all that are there.
    AfterAll,
}

/// Each call that writes is one durable transaction, and each that reads uses one snapshot. They return
/// the sum of the [`digest`]s of the values that they read.
pub(super) trait Store {
    fn insert(&mut self, rows: &[(&Key, &[u8])], order: Order) -> Result<()>;
    fn remove(&mut self, keys: &[Key]) -> Result<()>;
    fn pop(&mut self, count: usize) -> Result<u64>;
    fn get(&self, keys: &[Key]) -> Result<u64>;
    fn copy(&self, keys: &[Key], buffer: &mut [u8]) -> Result<u64>;
    fn ranges(&self, starts: &[Key]) -> Result<u64>;
    fn len(&self) -> Result<usize>;

    /// Does what the writes have put off.
    fn settle(&mut self) -> Result<()> {
        Ok(())
    }

    /// Off the clock.
    fn prepare_for_reads(&mut self) -> Result<()> {
        Ok(())
    }
}

#[inline]
pub(super) fn digest(value: &[u8]) -> u64 {
    value.len() as u64 + value.first().map_or(0, |&byte| u64::from(byte))
}

/// The digest of a buffer that has just been filled, which the compiler must not see through.
#[inline]
pub(super) fn digest_of_copy(buffer: &[u8]) -> u64 {
    digest(std::hint::black_box(buffer))
}

pub(super) const HIGHKEY: Maker = ("highkey", |folder| {
    let db = Options::new().with_cache_bytes(CACHE_BYTES).open(folder)?;
    Ok(Box::new(Highkey { table: db.table("table")?, db }))
});

struct Highkey {
    table: Table<Key, Vec<u8>>,
    db: Database,
}

impl Store for Highkey {
    fn insert(&mut self, rows: &[(&Key, &[u8])], _: Order) -> Result<()> {
        let tx = self.db.begin()?;
        rows.iter().try_for_each(|(key, value)| tx.table(&self.table).insert(key, value))?;
        Ok(tx.commit()?)
    }

    fn remove(&mut self, keys: &[Key]) -> Result<()> {
        let tx = self.db.begin()?;
        keys.iter().try_for_each(|key| tx.table(&self.table).remove(key).map(drop))?;
        Ok(tx.commit()?)
    }

    fn pop(&mut self, count: usize) -> Result<u64> {
        let tx = self.db.begin()?;
        let pop = |_| Ok(digest(&tx.table(&self.table).pop_first()?.context(MISSING)?.1));
        let sum = (0..count).map(pop).sum();
        tx.commit()?;
        sum
    }

    fn get(&self, keys: &[Key]) -> Result<u64> {
        let snapshot = self.db.snapshot()?;
        let table = snapshot.table(&self.table);
        keys.iter().map(|key| table.get_with(key, digest)?.context(MISSING)).sum()
    }

    fn copy(&self, keys: &[Key], buffer: &mut [u8]) -> Result<u64> {
        let snapshot = self.db.snapshot()?;
        let copy = |key| {
            snapshot.table(&self.table).reader(key)?.context(MISSING)?.read_exact(buffer)?;
            Ok(digest_of_copy(buffer))
        };
        keys.iter().map(copy).sum()
    }

    fn ranges(&self, starts: &[Key]) -> Result<u64> {
        let (snapshot, mut sum) = (self.db.snapshot()?, 0);
        for start in starts {
            let mut rows = snapshot.table(&self.table).range(*start..)?;
            for _ in 0..RANGE_ROWS {
                sum += rows.next_ref()?.map_or(0, |(_, value)| digest(value));
            }
        }
        Ok(sum)
    }

    fn len(&self) -> Result<usize> {
        Ok(self.table.len()? as usize)
    }

    fn settle(&mut self) -> Result<()> {
        Ok(self.db.checkpoint()?)
    }
}
