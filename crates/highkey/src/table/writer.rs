//! Takes a value a part at a time.

use std::sync::Arc;
use std::{fmt, io};

use highkey_core::Result;
use highkey_key::KeyBuf;

use super::large::{self, Staged};
use super::scope::{Alone, Scope};
use crate::invalid;
use crate::table_format::CHUNK_BYTES;

/// Whole chunks, and whole leaves of them.
const BUFFER_BYTES: usize = 24 * CHUNK_BYTES;

/// A value of up to 4 GiB that is being written, of which it holds 64 KB at a time. The table has it,
/// whole, once [`finish`](Self::finish) succeeds. Dropping it before that leaves the table as it was.
///
/// An [`io::Error`] that it gives wraps an [`Error`](crate::Error), and is the end of the value.
#[must_use = "the value is stored only by `finish`"]
pub struct ValueWriter<S: Scope = Alone> {
    scope: S,
    key: KeyBuf,
    buffer: Vec<u8>,
    staged: Option<Staged>,
    has_failed: bool,
}

impl<S: Scope> ValueWriter<S> {
    pub(super) fn new(scope: S, key: KeyBuf) -> Result<Self> {
        scope.access().admit_row(&key)?;
        Ok(ValueWriter { scope, key, buffer: Vec::new(), staged: None, has_failed: false })
    }

    /// Stores what has been written as the key's value, as [`insert`](super::Table::insert) would. If
    /// the table has secondary indexes, their functions need the whole value in memory.
    pub fn finish(mut self) -> Result<()> {
        if self.staged.is_none() && !self.has_failed {
            return self.scope.access().put(&self.key, &self.buffer);
        }
        self.write_out()?;
        let staged = Arc::new(self.staged.take().expect("something has been written out"));
        self.scope.access().put_staged(&self.key, staged, None)
    }

    fn write_out(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_failed, true) {
            return Err(invalid("an earlier write of this value failed; start it again"));
        }
        let staged = match &mut self.staged {
            Some(staged) => staged,
            None => self.staged.insert(self.scope.access().begin_large()?),
        };
        staged.append(self.scope.access().engine(), &self.buffer)?;
        self.buffer.clear();
        self.has_failed = false;
        Ok(())
    }
}

impl<S: Scope> io::Write for ValueWriter<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == BUFFER_BYTES {
            self.write_out().map_err(io::Error::other)?;
        }
        let count = bytes.len().min(BUFFER_BYTES - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    /// Does nothing: no part of a value is stored before the whole.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<S: Scope> Drop for ValueWriter<S> {
    fn drop(&mut self) {
        if self.staged.take().is_some() && !std::thread::panicking() {
            large::reclaim(self.scope.access().engine(), self.scope.access().state());
        }
    }
}

impl<S: Scope> fmt::Debug for ValueWriter<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let len = self.staged.as_ref().map_or(0, |it| it.reference.len) + self.buffer.len() as u64;
        f.debug_struct("ValueWriter").field("len", &len).finish_non_exhaustive()
    }
}
