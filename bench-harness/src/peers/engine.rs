//! What an engine must do to be measured.

use std::path::Path;

use anyhow::Result;

use super::{KeyForm, Keys};

/// An index of `(key, row id)` entries, in that order.
///
/// Each method takes a whole batch, so that an engine may keep one transaction or statement
/// throughout, and no dynamic call is timed.
pub trait Engine {
    /// Inserts every key, with its position as its row id. Commits after each `commit_every`, and
    /// at the end.
    fn load(&mut self, keys: &Keys, commit_every: usize) -> Result<()>;

    /// Appends the lowest row id of each key.
    fn first_matches(&self, keys: &Keys, answers: &mut Vec<Option<u64>>) -> Result<()>;

    /// Reads up to `length` entries onwards from the first match of each key.
    fn ranges(&self, starts: &Keys, length: usize, digest: &mut Digest) -> Result<()>;

    /// Reads every entry in order.
    fn scan(&self, digest: &mut Digest) -> Result<()>;

    /// The bytes that the index takes on disk, without any log.
    fn file_bytes(&self) -> Result<u64>;
}

/// Makes an empty index in an empty folder.
type Create = Box<dyn Fn(&Path, &highkey_key::Schema) -> Result<Box<dyn Engine>>>;

/// One configuration of one engine.
pub struct Contender {
    /// The engine's name.
    pub engine: &'static str,
    /// What sets this configuration apart.
    pub configuration: String,
    /// The keys that it takes. It sits out the workloads that have no such form.
    pub form: KeyForm,
    /// Whether a commit survives a crash. Load times are compared only if both sides agree.
    pub durable: bool,
    /// Makes an empty index for a schema, in an empty folder.
    pub create: Create,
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
