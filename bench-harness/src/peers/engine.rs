//! What an engine must do to be measured.

use std::path::Path;

use anyhow::Result;
use highkey::Schema;

use super::key::{Key, mix};

/// The engine that the others are peers of.
pub(super) const HIGHKEY: &str = "highkey";

/// A key and its row id.
pub type Entry<'a, K> = (&'a K, u64);

/// One operation on an index that has been loaded.
#[derive(Debug)]
pub enum Change<'a, K: ?Sized> {
    /// A lookup, which must see the changes before it.
    Get(&'a K),
    /// Gives an entry this new row id.
    Overwrite(Entry<'a, K>, u64),
    /// Removes an entry.
    Delete(Entry<'a, K>),
}

/// An index of entries, ordered by key and then by row id.
///
/// Each method takes a whole batch, so that an engine may keep one transaction or statement
/// throughout, and no dynamic call is timed.
pub trait Engine<K: Key + ?Sized> {
    /// Adds the entries, and makes them durable.
    fn insert(&mut self, entries: &[Entry<'_, K>]) -> Result<()>;

    /// The same in one transaction, for an engine whose [`insert`](Self::insert) uses none.
    fn insert_atomically(&mut self, entries: &[Entry<'_, K>]) -> Result<()> {
        self.insert(entries)
    }

    /// Makes the changes durably, and appends the answer of each lookup among them.
    fn change(&mut self, changes: &[Change<'_, K>], answers: &mut Vec<Option<u64>>) -> Result<()>;

    /// Does the work that the writes put off, such as a checkpoint. It is timed with them.
    fn finish_writes(&mut self) -> Result<()> {
        Ok(())
    }

    /// Puts the index in its best state for reading. It is not timed.
    fn compact(&mut self) -> Result<()> {
        Ok(())
    }

    /// Appends the lowest row id of each key.
    fn look_up(&self, keys: &[&K], answers: &mut Vec<Option<u64>>) -> Result<()>;

    /// Reads up to `length` entries onwards from the first match of each key.
    fn ranges(&self, starts: &[&K], length: usize, digest: &mut Digest) -> Result<()>;

    /// Reads every entry in order.
    fn scan(&self, digest: &mut Digest) -> Result<()>;

    /// Closes the files, for an engine that can say whether that worked.
    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// The single operations from which an engine can make [`Engine::change`].
pub trait Writer<K: Key + ?Sized> {
    /// The lowest row id of a key.
    fn get(&mut self, key: &K) -> Result<Option<u64>>;

    /// Adds an entry. If keys are unique, it takes the place of the one with its key.
    fn put(&mut self, key: &K, row: u64) -> Result<()>;

    /// Removes an entry.
    fn delete(&mut self, key: &K, row: u64) -> Result<()>;

    /// Makes the changes in order, and commits nothing.
    fn apply(&mut self, changes: &[Change<'_, K>], answers: &mut Vec<Option<u64>>) -> Result<()> {
        changes.iter().try_for_each(|change| match *change {
            Change::Get(key) => self.get(key).map(|row| answers.push(row)),
            Change::Overwrite((key, _), new) if K::UNIQUE => self.put(key, new),
            Change::Overwrite((key, old), new) => {
                self.delete(key, old).and_then(|()| self.put(key, new))
            }
            Change::Delete((key, row)) => self.delete(key, row),
        })
    }
}

/// What an engine is given to open an index, or to make one.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    /// A folder that is empty, or as the engine left it.
    pub folder: &'a Path,
    /// The key's columns.
    pub schema: &'a Schema,
    /// Whether each key to be inserted is above all before it, so that an engine may append.
    pub ascending: bool,
    /// A limit on the cache. Without one, an engine has room for its whole index.
    pub cache_bytes: Option<usize>,
    /// The chain of policies, for an engine that has them.
    pub chain: Option<&'a str>,
}

type Open<K> = Box<dyn Fn(Setup<'_>) -> Result<Box<dyn Engine<K>>>>;

/// One configuration of one engine.
pub struct Contender<K: ?Sized> {
    pub(super) engine: &'static str,
    pub(super) configuration: String,
    /// An engine without a cache of its own cannot be given a small one.
    pub(super) has_cache: bool,
    pub(super) open: Open<K>,
}

impl<K: Key + ?Sized> Contender<K> {
    /// A contender that obeys [`Setup::cache_bytes`].
    pub fn new<E: Engine<K> + 'static>(
        engine: &'static str,
        configuration: impl Into<String>,
        open: impl Fn(Setup<'_>) -> Result<E> + 'static,
    ) -> Self {
        let open: Open<K> = Box::new(move |setup| Ok(Box::new(open(setup)?)));
        Contender { engine, configuration: configuration.into(), has_cache: true, open }
    }
}

/// A fingerprint of a sequence of entries.
///
/// Hashing all of a text would take longer than reading it, and flatten every ratio. So timed rounds
/// take its length and its end, and untimed ones take every byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest {
    pub(super) whole_keys: bool,
    hash: u64,
    pub(super) entries: usize,
}

impl Digest {
    pub(super) fn new(whole_keys: bool) -> Self {
        Self { whole_keys, hash: 0, entries: 0 }
    }

    /// Takes in the next entry.
    #[inline]
    pub fn add<K: Key + ?Sized>(&mut self, key: &K, row: u64) {
        self.hash = mix(self.hash, key.fingerprint(self.whole_keys) ^ row.rotate_left(37));
        self.entries += 1;
    }
}
