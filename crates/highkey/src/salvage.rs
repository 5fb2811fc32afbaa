//! Opens a database whose recovery a damaged index holds up, by dropping that index.
//!
//! To the next attempt, one that fails is a crash during recovery.
//!
//! Invariant: the drop is durable before any batch leaves out a step for it, so no index that
//! remains ever lacks its part of a batch.

use std::io::ErrorKind;
use std::path::Path;

use highkey_core::{Error, FileId, Result};

use crate::open::{Losses, primary_without};
use crate::storage::folder::index_file;
use crate::{Database, Options};

impl Options {
    /// As [`open`](Self::open), but **drops** each index that is too damaged for recovery to finish,
    /// and returns their names. The others keep every commit, and their part of every batch.
    ///
    /// It is for when `open` fails on an index's file, and there is no backup or standby to turn to.
    /// The drops reach standbys as any other. Damage that recovery does not meet is left as it is.
    pub fn salvage(&self, folder: impl AsRef<Path>) -> Result<(Database, Vec<String>)> {
        let mut losses = Losses::default();
        loop {
            let error = match primary_without(self, folder.as_ref(), &mut losses) {
                Ok(db) => return Ok((db, losses.names)),
                Err(error) => error,
            };
            let file = damaged_index(&error).filter(|file| !losses.files.contains(file));
            losses.files.push(file.ok_or(error)?);
        }
    }
}

fn damaged_index(error: &Error) -> Option<FileId> {
    match error {
        Error::Corrupt { file, .. } => index_file(file),
        Error::Io { path, cause, .. } if cause.kind() == ErrorKind::NotFound => index_file(path),
        _ => None,
    }
}
