//! Reads values, small and large.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, BufRead, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use highkey_core::{Error, Result};
use highkey_page::Entry;

use super::large::expect_values;
use crate::open_index::file::{IndexFile, Pinned, with_tree};
use crate::open_table::TableState;
use crate::reading::instant::Instant;
use crate::table_format::{self, CHUNK_BYTES, LARGE, Reference};

/// The values of a table at one moment, which keeps the large ones from being freed.
#[derive(Clone)]
pub(super) struct Values {
    pub(super) table: Arc<TableState>,
    pub(super) instant: Arc<Instant>,
}

impl Values {
    /// The bytes of a row's value.
    #[inline(always)]
    pub(super) fn load<'e>(&self, row: Entry<'e>) -> Result<Cow<'e, [u8]>> {
        if row.tid != LARGE {
            return Ok(Cow::Borrowed(row.included));
        }
        let mut bytes = Vec::new();
        self.load_large(row, &mut bytes).map(|()| Cow::Owned(bytes))
    }

    /// Replaces `bytes` with the large value that a row names.
    #[inline(never)]
    pub(super) fn load_large(&self, row: Entry<'_>, bytes: &mut Vec<u8>) -> Result<()> {
        let (value, file) = (self.table.reference_in(row)?, self.file()?);
        bytes.clear();
        bytes.try_reserve_exact(value.len as usize).map_err(|_| {
            Error::io(
                "find memory for a value of",
                self.table.name().as_ref(),
                ErrorKind::OutOfMemory.into(),
            )
        })?;
        self.copy_large(&file, value, 0..value.len, |part| bytes.extend_from_slice(part))
    }

    pub(super) fn into_reader(self, row: Entry<'_>) -> Result<ValueReader> {
        let (large, buffer) = match row.tid {
            LARGE => {
                let (value, file) = (self.table.reference_in(row)?, self.file()?.to_shared());
                (Some(Large { values: self, file, value }), Vec::new())
            }
            _ => (None, row.included.to_vec()),
        };
        Ok(ValueReader { large, buffer, buffer_at: 0, position: 0 })
    }

    /// Gives `copy` a range of a large value, in parts, straight from their latched pages.
    fn copy_large(
        &self,
        file: &IndexFile,
        value: Reference,
        range: Range<u64>,
        mut copy: impl FnMut(&[u8]),
    ) -> Result<()> {
        const CHUNK: u64 = CHUNK_BYTES as u64;
        let Values { table, instant } = self;
        let numbers = (range.start / CHUNK) as u32..range.end.div_ceil(CHUNK) as u32;
        let keys = numbers.map(|number| table_format::chunk_key(value.id, number));
        // After a chunk of the wrong length, `next` stays where it is.
        let (mut next, mut is_sound) = (range.start, true);
        let read = |chunk: &[u8]| {
            let start = next / CHUNK * CHUNK;
            is_sound &= chunk.len() as u64 == (value.len - start).min(CHUNK);
            if is_sound {
                let end = range.end.min(start + CHUNK);
                copy(&chunk[(next - start) as usize..(end - start) as usize]);
                next = end;
            }
        };
        file.journal().check_open()?;
        with_tree!(&file.structure, tree => match instant.reads_old_values {
            true => tree.as_of(instant.pages()?).read_run(keys, read)?,
            false => tree.read_run(keys, read)?,
        });
        if next == range.end {
            return Ok(());
        }
        // The value of a snapshot that has been given up may have been freed.
        instant.pages()?;
        // Nor can a transaction always find its own in a table that has been dropped.
        table.rows.pin()?;
        let (number, id) = (next / CHUNK, value.id.0);
        Err(table.damaged(format_args!("lacks chunk {number} of its large value {id}")))
    }

    /// The file that has this moment's large values. A transaction's own may be in a tree that is
    /// newer than it, and a dropped table's are only in the snapshot's catalog.
    fn file(&self) -> Result<Pinned> {
        let (table, catalog) = (&*self.table, &self.instant.catalog);
        let lost = || table.damaged("has lost its tree of large values");
        let tree = match table.values.get() {
            Some(tree) => tree,
            None => {
                let name = table_format::values_name(table.name());
                let found = match catalog.index(&name, table.catalog.index(&name)) {
                    Err(Error::NoSuchIndex { .. }) => return Err(lost()),
                    found => expect_values(found?)?,
                };
                table.values.get_or_init(|| found)
            }
        };
        match tree.pin() {
            Ok(present) if !self.instant.reads_old_values => Ok(present),
            present => catalog.file_of(tree)?.map_or(present, Ok),
        }
    }
}

/// One value, of any size, as it was when this was made. It holds at most a few kilobytes of it.
///
/// It keeps a snapshot open, and may outlive the one that it came from. An [`io::Error`] that it gives
/// wraps an [`Error`].
pub struct ValueReader {
    large: Option<Large>,
    /// All of a small value, or the last chunk of a large one that was read in small parts.
    buffer: Vec<u8>,
    buffer_at: u64,
    position: u64,
}

struct Large {
    values: Values,
    file: Arc<IndexFile>,
    value: Reference,
}

impl Large {
    /// Up to `most` bytes from `start`, which is within the value. Returns their number.
    fn copy(&self, start: u64, most: usize, copy: impl FnMut(&[u8])) -> io::Result<usize> {
        let end = self.value.len.min(start + most as u64);
        let copied = self.values.copy_large(&self.file, self.value, start..end, copy);
        copied.map(|()| (end - start) as usize).map_err(io::Error::other)
    }
}

impl ValueReader {
    /// The value's length in bytes.
    pub fn len(&self) -> u64 {
        self.large.as_ref().map_or(self.buffer.len() as u64, |large| large.value.len)
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl BufRead for ValueReader {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position >= self.len() {
            return Ok(&[]);
        }
        let buffered = self.buffer_at..self.buffer_at + self.buffer.len() as u64;
        if let Some(large) = self.large.as_ref().filter(|_| !buffered.contains(&self.position)) {
            self.buffer.clear();
            self.buffer_at = self.position - self.position % CHUNK_BYTES as u64;
            large.copy(self.buffer_at, CHUNK_BYTES, |part| self.buffer.extend_from_slice(part))?;
        }
        Ok(&self.buffer[(self.position - self.buffer_at) as usize..])
    }

    #[inline]
    fn consume(&mut self, count: usize) {
        self.position += count as u64;
    }
}

impl Read for ValueReader {
    #[inline]
    fn read(&mut self, mut out: &mut [u8]) -> io::Result<usize> {
        let count = match &self.large {
            Some(large) if out.len() >= CHUNK_BYTES && self.position < large.value.len => large
                .copy(self.position, out.len(), |part| {
                    out.split_off_mut(..part.len())
                        .expect("no more was asked for")
                        .copy_from_slice(part);
                })?,
            _ => self.fill_buf()?.read(out)?,
        };
        self.consume(count);
        Ok(count)
    }
}

impl Seek for ValueReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.len().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        let outside =
            || io::Error::new(ErrorKind::InvalidInput, "cannot seek to before a value's start");
        self.position = position.ok_or_else(outside)?;
        Ok(self.position)
    }
}

impl fmt::Debug for ValueReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut reader = f.debug_struct("ValueReader");
        reader.field("len", &self.len()).field("position", &self.position).finish()
    }
}
