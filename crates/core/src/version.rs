//! The one table of stored formats and their versions.
//!
//! A release reads every version that is listed, and writes the last. To change a format, add a
//! line here, and keep a database of it in `crates/highkey/tests/stored`.
//!
//! Invariant: nothing of a newer version is stored before the file that announces it is durable,
//! so an older release refuses the folder and never misreads it.

use std::path::Path;

use crate::{Error, Result};

/// A kind of stored data that carries a version.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// For each version, counted from 1: what is new in it, and how the one before is upgraded.
    versions: &'static [&'static str],
}

impl Format {
    /// A database's control file, whose version is also that of the records in its log.
    pub const CONTROL: Format = Format {
        versions: &[
            "The first.",
            "Notes each index file's state. The log may hold a commit's steps in several records, \
             several changes to a leaf in one, and patches that replace an entry's body or remove a \
             downlink. Opening for writing, or as a standby, rewrites the \
             control file first; the log and the index files stay as they are.",
        ],
    };

    /// The log's segments, marks, markers and streams.
    pub const LOG: Format = Format { versions: &["The first."] };

    /// A B-tree's file.
    pub const TREE: Format = Format { versions: &["The first."] };

    /// A hash index's file.
    pub const HASH: Format = Format { versions: &["The first."] };

    /// The version that this release writes.
    pub const fn current(self) -> u32 {
        self.versions.len() as u32
    }

    /// Whether this release reads `version`.
    pub const fn reads(self, version: u32) -> bool {
        1 <= version && version <= self.current()
    }

    /// Refuses a file of a version that this release does not read.
    pub fn check(self, version: u32, file: &Path) -> Result<()> {
        let known = match self.current() {
            _ if self.reads(version) => return Ok(()),
            1 => "1".to_owned(),
            newest => format!("1 to {newest}"),
        };
        let what = format!(
            "its format version is {version} and this release reads {known}; upgrade highkey"
        );
        Err(Error::Unsupported { file: file.to_owned(), what })
    }
}
