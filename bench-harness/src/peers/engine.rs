//! What an engine must do to be measured.

use std::path::Path;

use anyhow::Result;
use highkey::Schema;

use super::{KeyForm, Keys};

/// An index of `(key, row id)` entries, in that order.
///
/// Each method takes a whole batch, so that an engine may keep one transaction or statement
/// throughout, and no dynamic call is timed.
pub trait Engine {
    /// Inserts every key, with its position as its row id. Commits after each `commit_every`, and
    /// at the end.
    fn load(&mut self, keys: &Keys, commit_every: usize) -> Result<()>;

    /// Finishes whatever the load put off, and returns the bytes that the index takes on disk without
    /// any log, if it has files. It is not timed.
    fn settle(&mut self) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Appends the lowest row id of each key.
    fn first_matches(&self, keys: &Keys, answers: &mut Vec<Option<u64>>) -> Result<()>;

    /// Reads up to `length` entries onwards from the first match of each key.
    fn ranges(&self, starts: &Keys, length: usize, digest: &mut Digest) -> Result<()>;

    /// Reads every entry in order.
    fn scan(&self, digest: &mut Digest) -> Result<()>;
}

/// What an engine is given to make an empty index.
pub struct Setup<'a> {
    /// An empty folder.
    pub folder: &'a Path,
    /// The key's columns.
    pub schema: &'a Schema,
    /// A limit on the cache. Without one, an engine has its default, or more if that is too small.
    pub cache_bytes: Option<usize>,
    /// The chain of policies, for an engine that has them.
    pub chain: Option<&'a str>,
}

/// What sort of engine a contender is, which decides the measures that it takes part in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Durable, with one cache whose size can be set.
    Cached,
    /// Durable, with no one limit on its memory.
    Unbounded,
    /// An ordered collection in memory: a yardstick, and never "the best peer".
    Sorted,
    /// The same without order, and so without ranges or scans.
    Hashed,
}

impl Kind {
    pub(super) fn is_durable(self) -> bool {
        matches!(self, Kind::Cached | Kind::Unbounded)
    }
}

type Create = Box<dyn Fn(&Setup<'_>) -> Result<Box<dyn Engine>>>;

/// One configuration of one engine.
pub struct Contender {
    /// The engine's name.
    pub engine: &'static str,
    pub(super) configuration: &'static str,
    pub(super) form: KeyForm,
    pub(super) kind: Kind,
    pub(super) create: Create,
}

impl Contender {
    /// A contender that takes keys in `form`, and sits out the workloads that have no such form.
    pub fn new<E: Engine + 'static>(
        engine: &'static str,
        configuration: &'static str,
        form: KeyForm,
        kind: Kind,
        create: impl Fn(&Setup<'_>) -> Result<E> + 'static,
    ) -> Contender {
        let create: Create = Box::new(move |setup| Ok(Box::new(create(setup)?)));
        Contender { engine, configuration, form, kind, create }
    }
}

/// A fingerprint of a sequence of entries.
///
/// Hashing whole keys would take longer than reading them, and flatten every ratio. So timed rounds
/// take each row id, each key's length and its two end bytes, and an untimed round takes all bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest {
    whole_keys: bool,
    hash: u64,
    pub(super) entries: usize,
}

impl Digest {
    pub(super) fn new(whole_keys: bool) -> Self {
        Self { whole_keys, hash: 0, entries: 0 }
    }

    /// Takes in the next entry.
    #[inline]
    pub fn add(&mut self, key: &[u8], tid: u64) {
        let end = |byte: Option<&u8>| u64::from(byte.copied().unwrap_or(0));
        self.mix(tid ^ (key.len() as u64) << 36 ^ end(key.first()) << 48 ^ end(key.last()) << 56);
        if self.whole_keys {
            key.iter().for_each(|&byte| self.mix(byte.into()));
        }
        self.entries += 1;
    }

    #[inline]
    fn mix(&mut self, word: u64) {
        // The constant is odd, so no difference is ever shifted out.
        self.hash = (self.hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23);
    }
}
