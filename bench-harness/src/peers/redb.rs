//! redb, as a table or, where keys repeat, a multimap. Commits are synced, as they are by default.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Bound::{self, Included, Unbounded};

use anyhow::Result;
use redb::{
    CompactionMode, Database, MultimapTable, MultimapTableDefinition, ReadableDatabase,
    ReadableMultimapTable, ReadableTable, Table, TableDefinition, TypeName,
};

use super::codec::{AMPLE_BYTES, Codec, row_if_same, row_of};
use super::engine::{Change, Contender, Digest, Engine, Entry, Setup, Writer};
use super::key::Key;

pub(super) fn contenders<K: Key + ?Sized>() -> Vec<Contender<K>> {
    let table = |it: Setup<'_>| Ok(Plain { db: open(it)?, ascending: it.ascending });
    let mut contenders = vec![Contender::new("redb", "table", table)];
    if const { !K::UNIQUE } {
        contenders.push(Contender::new("redb", "multimap", |it| open(it).map(Multimap)));
    }
    contenders
}

fn open(setup: Setup<'_>) -> Result<Database> {
    let cache_bytes = setup.cache_bytes.unwrap_or(AMPLE_BYTES);
    Ok(Database::builder().set_cache_size(cache_bytes).create(setup.folder.join("index"))?)
}

/// Bytes whose width redb knows, so that it stores no lengths and compares them without a call, as
/// it does its own integers. `PART` says which bytes of an entry they are.
struct Stored<K: ?Sized, const PART: u8>(PhantomData<K>);

const KEY: u8 = 0;
const VALUE: u8 = 1;
const BARE_KEY: u8 = 2;

impl<K: ?Sized, const PART: u8> fmt::Debug for Stored<K, PART> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Stored")
    }
}

impl<K: Key + ?Sized, const PART: u8> redb::Value for Stored<K, PART> {
    type SelfType<'a> = &'a [u8];
    type AsBytes<'a> = &'a [u8];

    #[inline]
    fn fixed_width() -> Option<usize> {
        match PART {
            KEY => Codec::<K>::KEY_WIDTH,
            VALUE => Some(Codec::<K>::VALUE_WIDTH),
            _ => K::WIDTH,
        }
    }

    #[inline]
    fn from_bytes<'a>(data: &'a [u8]) -> &'a [u8]
    where
        Self: 'a,
    {
        data
    }

    #[inline]
    fn as_bytes<'a, 'b: 'a>(value: &'a &'b [u8]) -> &'a [u8]
    where
        Self: 'b,
    {
        value
    }

    fn type_name() -> TypeName {
        TypeName::new("Stored")
    }
}

impl<K: Key + ?Sized, const PART: u8> redb::Key for Stored<K, PART> {
    #[inline]
    fn compare(a: &[u8], b: &[u8]) -> Ordering {
        let number = |bytes: &[u8], width: usize| {
            let mut padded = [0; 16];
            padded[16 - width..].copy_from_slice(&bytes[..width]);
            u128::from_be_bytes(padded)
        };
        match <Self as redb::Value>::fixed_width() {
            Some(width @ ..=16) => number(a, width).cmp(&number(b, width)),
            _ => a.cmp(b),
        }
    }

    fn separator<'a>(left: &'a [u8], right: &'a [u8]) -> Cow<'a, [u8]> {
        match K::WIDTH {
            Some(_) => left.into(),
            None => <&[u8]>::separator(left, right),
        }
    }
}

/// An open table of either kind.
struct Session<T, K: ?Sized>(T, Codec<K>);

struct Plain {
    db: Database,
    ascending: bool,
}

fn plain<K: Key + ?Sized>() -> TableDefinition<'static, Stored<K, KEY>, Stored<K, VALUE>> {
    TableDefinition::new("index")
}

#[inline]
fn first_row<K: Key + ?Sized>(
    table: &impl ReadableTable<Stored<K, KEY>, Stored<K, VALUE>>,
    start: &[u8],
) -> Result<Option<u64>> {
    if K::UNIQUE {
        return table.get(start)?.map(|value| row_of(value.value())).transpose();
    }
    let found = table.lower_bound(Included(start))?.next()?;
    found.map_or(Ok(None), |(found, _)| row_if_same(start, found.value()))
}

#[inline]
fn read<K: Key + ?Sized>(
    table: &impl ReadableTable<Stored<K, KEY>, Stored<K, VALUE>>,
    start: Bound<&[u8]>,
    length: usize,
    digest: &mut Digest,
) -> Result<()> {
    let mut cursor = table.lower_bound(start)?;
    for _ in 0..length {
        let Some((key, value)) = cursor.next()? else { break };
        Codec::<K>::read(key.value(), value.value(), digest)?;
    }
    Ok(())
}

impl<K: Key + ?Sized> Writer<K> for Session<Table<'_, Stored<K, KEY>, Stored<K, VALUE>>, K> {
    #[inline]
    fn get(&mut self, key: &K) -> Result<Option<u64>> {
        first_row(&self.0, self.1.start(key))
    }

    #[inline]
    fn put(&mut self, key: &K, row: u64) -> Result<()> {
        let (key, value) = self.1.pair(key, row);
        Ok(self.0.insert(key, value).map(drop)?)
    }

    #[inline]
    fn delete(&mut self, key: &K, row: u64) -> Result<()> {
        Ok(self.0.remove(self.1.pair(key, row).0).map(drop)?)
    }
}

impl<K: Key + ?Sized> Engine<K> for Plain {
    fn insert(&mut self, entries: &[Entry<'_, K>]) -> Result<()> {
        let transaction = self.db.begin_write()?;
        let mut session = Session(transaction.open_table(plain::<K>())?, Codec::new());
        if self.ascending {
            let mut end = session.0.upper_bound_mut(Bound::<&[u8]>::Unbounded)?;
            for &(key, row) in entries {
                let (key, value) = session.1.pair(key, row);
                end.insert_before(key, value)?;
            }
            end.close()?;
        } else {
            entries.iter().try_for_each(|&(key, row)| session.put(key, row))?;
        }
        drop(session);
        Ok(transaction.commit()?)
    }

    fn change(&mut self, changes: &[Change<'_, K>], answers: &mut Vec<Option<u64>>) -> Result<()> {
        let transaction = self.db.begin_write()?;
        Session(transaction.open_table(plain::<K>())?, Codec::new()).apply(changes, answers)?;
        Ok(transaction.commit()?)
    }

    fn compact(&mut self) -> Result<()> {
        Ok(self.db.compact(CompactionMode::Maximum).map(drop)?)
    }

    fn look_up(&self, keys: &[&K], answers: &mut Vec<Option<u64>>) -> Result<()> {
        let (table, mut codec) = (self.db.begin_read()?.open_table(plain::<K>())?, Codec::new());
        for &key in keys {
            answers.push(first_row(&table, codec.start(key))?);
        }
        Ok(())
    }

    fn ranges(&self, starts: &[&K], length: usize, digest: &mut Digest) -> Result<()> {
        let (table, mut codec) = (self.db.begin_read()?.open_table(plain::<K>())?, Codec::new());
        starts.iter().try_for_each(|&key| read(&table, Included(codec.start(key)), length, digest))
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        read(&self.db.begin_read()?.open_table(plain::<K>())?, Unbounded, usize::MAX, digest)
    }
}

struct Multimap(Database);

fn multimap<K: Key + ?Sized>() -> MultimapTableDefinition<'static, Stored<K, BARE_KEY>, u64> {
    MultimapTableDefinition::new("index")
}

#[inline]
fn first_of_group<K: Key + ?Sized>(
    table: &impl ReadableMultimapTable<Stored<K, BARE_KEY>, u64>,
    key: &[u8],
) -> Result<Option<u64>> {
    Ok(table.get(key)?.next().transpose()?.map(|row| row.value()))
}

#[inline]
fn read_groups<K: Key + ?Sized>(
    table: &impl ReadableMultimapTable<Stored<K, BARE_KEY>, u64>,
    start: Bound<&[u8]>,
    mut left: usize,
    digest: &mut Digest,
) -> Result<()> {
    let mut groups = table.range((start, Unbounded))?;
    while left > 0
        && let Some((key, rows)) = groups.next().transpose()?
    {
        let mut rows = rows.take(left).inspect(|_| left -= 1);
        K::decode(key.value(), |key| {
            rows.try_for_each(|row| row.map(|row| digest.add(key, row.value())))
        })??;
    }
    Ok(())
}

impl<K: Key + ?Sized> Writer<K> for Session<MultimapTable<'_, Stored<K, BARE_KEY>, u64>, K> {
    #[inline]
    fn get(&mut self, key: &K) -> Result<Option<u64>> {
        first_of_group(&self.0, self.1.bare(key))
    }

    #[inline]
    fn put(&mut self, key: &K, row: u64) -> Result<()> {
        Ok(self.0.insert(&*self.1.bare(key), row).map(drop)?)
    }

    #[inline]
    fn delete(&mut self, key: &K, row: u64) -> Result<()> {
        Ok(self.0.remove(&*self.1.bare(key), row).map(drop)?)
    }
}

impl<K: Key + ?Sized> Engine<K> for Multimap {
    fn insert(&mut self, entries: &[Entry<'_, K>]) -> Result<()> {
        let transaction = self.0.begin_write()?;
        let mut session = Session(transaction.open_multimap_table(multimap::<K>())?, Codec::new());
        entries.iter().try_for_each(|&(key, row)| session.put(key, row))?;
        drop(session);
        Ok(transaction.commit()?)
    }

    fn change(&mut self, changes: &[Change<'_, K>], answers: &mut Vec<Option<u64>>) -> Result<()> {
        let transaction = self.0.begin_write()?;
        let table = transaction.open_multimap_table(multimap::<K>())?;
        Session(table, Codec::new()).apply(changes, answers)?;
        Ok(transaction.commit()?)
    }

    fn compact(&mut self) -> Result<()> {
        Ok(self.0.compact(CompactionMode::Maximum).map(drop)?)
    }

    fn look_up(&self, keys: &[&K], answers: &mut Vec<Option<u64>>) -> Result<()> {
        let table = self.0.begin_read()?.open_multimap_table(multimap::<K>())?;
        let mut codec = Codec::new();
        for &key in keys {
            answers.push(first_of_group(&table, codec.bare(key))?);
        }
        Ok(())
    }

    fn ranges(&self, starts: &[&K], length: usize, digest: &mut Digest) -> Result<()> {
        let table = self.0.begin_read()?.open_multimap_table(multimap::<K>())?;
        let mut codec = Codec::new();
        for &key in starts {
            read_groups(&table, Included(codec.bare(key)), length, digest)?;
        }
        Ok(())
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        let table = self.0.begin_read()?.open_multimap_table(multimap::<K>())?;
        read_groups(&table, Unbounded, usize::MAX, digest)
    }
}
