//! The error that every storage part returns. Each names its cause and its place.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use crate::{PageId, Tid};

/// A result whose error is, by default, highkey's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a storage operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message shows what its fields hold")]
pub enum Error {
    /// The operating system refused or failed a call.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },

    /// A page's bytes are not what was written, or make no sense.
    #[error("{}: page {page} {damage}; restore the file or rebuild the index", file.display())]
    Corrupt { file: PathBuf, page: PageId, damage: Damage },

    /// A file that is not made of pages, such as a log segment, is damaged.
    #[error("{}: at byte {offset}, {damage}; restore from a backup", file.display())]
    CorruptFile { file: PathBuf, offset: u64, damage: Damage },

    /// The data is sound, but this release cannot use it.
    #[error("{}: {what}", file.display())]
    Unsupported { file: PathBuf, what: String },

    /// Another handle, in this process or another, holds the lock.
    #[error("{} is in use by another process or handle; close that one first", path.display())]
    Locked { path: PathBuf },

    /// Every frame of the buffer pool stayed latched for too long. Nothing was changed.
    #[error("all {frames} pages of the cache are in use; give it more memory or use fewer threads")]
    PoolExhausted { frames: usize },

    /// An entry is larger than its index can hold.
    #[error("a key of {size} bytes is over the limit of {limit}; index a prefix or a hash of it")]
    KeyTooLarge { size: usize, limit: usize },

    /// A unique index already holds this key, for another row.
    #[error("the key {key} is already held by row {holder}, and the index is unique")]
    DuplicateKey { key: String, holder: Tid },

    /// An earlier failure left the disk's state unknown, so nothing more may be written.
    #[error("writes are stopped after an earlier failure ({cause}); reopen to recover")]
    Stopped { cause: String },

    /// The database has no index of this name, or no longer.
    #[error("there is no index named {name:?}")]
    NoSuchIndex { name: String },

    /// The database has an index of this name, or is building one.
    #[error("there is already an index named {name:?}")]
    IndexExists { name: String },

    /// The database was opened read-only, or is a standby.
    #[error("{} is read-only; open it for writing, or promote it if it is a standby", path.display())]
    ReadOnly { path: PathBuf },

    /// The database has been closed.
    #[error("the database is closed; open it again")]
    Closed,

    /// Another writer changed what a transaction had read. Nothing of the transaction has happened,
    /// and it may succeed if it is run again. There is no key if the whole index may have changed.
    #[error(
        "{} index {index:?} changed after the transaction began; run the transaction again",
        key.as_ref().map_or_else(|| "the".into(), |key| format!("the key {key} of"))
    )]
    Conflict { index: String, key: Option<String> },

    /// The old pages that a snapshot needs could not be kept.
    #[error("the snapshot is too old: {cause}; take a new one")]
    SnapshotTooOld { cause: String },

    /// A transaction's reads and writes no longer fit in the memory that one may take.
    #[error(
        "the transaction would take more than its limit of {limit} bytes; commit in smaller parts, \
         or raise the limit"
    )]
    TransactionTooLarge { limit: usize },

    /// The database has no table of this name, or no longer.
    #[error("there is no table named {name:?}")]
    NoSuchTable { name: String },

    /// A table or a secondary index was made with other types.
    #[error("{name:?} is {stored}, not {wanted}; open it with the types that it was made with")]
    WrongType { name: String, stored: String, wanted: String },

    /// Another row has this key in a unique secondary index. Nothing was changed.
    #[error("the unique index {index:?} has the key {key} for another row")]
    NotUnique { index: String, key: String },

    /// A table cannot be written before the program has said how to keep each of its indexes.
    #[error(
        "table {table:?} has the index {index:?}, which is not attached; attach it by the call that \
         made it, or drop it"
    )]
    IndexNotAttached { table: String, index: String },

    /// A value is larger than a table can hold.
    #[error("a value may take at most {limit} bytes; store it in parts")]
    ValueTooLarge { limit: u64 },

    /// A table's type of value refuses a value, or the bytes of one.
    #[error("the value of the key {key} in table {table:?} cannot be {action}: {cause}")]
    BadValue { table: String, key: String, action: &'static str, cause: String },

    /// The parts of a table disagree, though each page is sound.
    #[error("{name:?} {problem}")]
    Inconsistent { name: String, problem: String },

    /// The call is for the other kind of index. Nothing was changed.
    #[error("{}", match needed {
        IndexKind::Tree => format!(
            "this needs a B-tree: a hash index has no order, and {index:?} finds only whole keys"
        ),
        IndexKind::Hash => format!("index {index:?} is a B-tree, not a hash index"),
    })]
    WrongKind { index: String, needed: IndexKind },

    /// The caller asked for something that cannot be done.
    #[error("{0}")]
    InvalidInput(String),
}

/// The structure that holds an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IndexKind {
    /// A B-tree.
    Tree,
    /// A hash index.
    Hash,
}

impl Error {
    /// An [`Error::Io`]; `action` completes "cannot ...".
    #[cold]
    pub fn io(action: &'static str, path: &Path, cause: io::Error) -> Error {
        Error::Io { action, path: path.to_owned(), cause }
    }

    /// An [`Error::Corrupt`].
    #[cold]
    pub fn corrupt(file: &Path, page: PageId, damage: impl Into<Damage>) -> Error {
        Error::Corrupt { file: file.to_owned(), page, damage: damage.into() }
    }

    /// The operating system's classification, for an [`Error::Io`].
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        match self {
            Error::Io { cause, .. } => Some(cause.kind()),
            _ => None,
        }
    }
}

/// What is wrong with some bytes, from code that does not know where they came from.
///
/// For a page the text continues "page 7 ...", as in "fails its checksum".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Damage(Cow<'static, str>);

impl Damage {
    /// Fails with `otherwise` unless `sound` holds.
    #[inline]
    pub fn unless(sound: bool, otherwise: &'static str) -> Result<(), Damage> {
        if sound { Ok(()) } else { Err(otherwise.into()) }
    }
}

impl From<&'static str> for Damage {
    fn from(text: &'static str) -> Damage {
        Damage(text.into())
    }
}

impl From<String> for Damage {
    fn from(text: String) -> Damage {
        Damage(text.into())
    }
}
