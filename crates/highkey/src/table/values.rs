//! Reads values, small and large.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, BufRead, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Bound::Included;
use std::sync::Arc;

use highkey_core::{Error, Result};
use highkey_nbtree::{Cursor, KeyRange};
use highkey_page::Entry;

use super::format::{self, CHUNK_BYTES, LARGE, Reference};
use super::large::expect_values;
use super::state::TableState;
use crate::index::file::{IndexFile, Pinned};
use crate::snapshot::instant::Instant;
use crate::snapshot::reader::{Layers, Owned, Reader};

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
        let mut chunks = self.chunks(row)?;
        bytes.clear();
        bytes.try_reserve_exact(chunks.value.len as usize).map_err(|_| {
            Error::io(
                "find memory for a value of",
                self.table.name().as_ref(),
                ErrorKind::OutOfMemory.into(),
            )
        })?;
        while (bytes.len() as u64) < chunks.value.len {
            bytes.extend_from_slice(chunks.from(bytes.len() as u64)?);
        }
        Ok(())
    }

    pub(super) fn reader(&self, row: Entry<'_>) -> Result<ValueReader> {
        let source = match row.tid {
            LARGE => Source::Large(Box::new(self.chunks(row)?)),
            _ => Source::Small(row.included.to_vec()),
        };
        Ok(ValueReader { source, position: 0 })
    }

    fn chunks(&self, row: Entry<'_>) -> Result<Chunks> {
        let (value, file) = (self.table.reference_in(row)?, self.file()?.to_shared());
        Ok(Chunks { values: self.clone(), file, value, cursor: None })
    }

    /// The file that has this moment's large values. A transaction's own may be in a tree that is
    /// newer than it, and a dropped table's are only in the snapshot's catalog.
    fn file(&self) -> Result<Pinned> {
        let (table, catalog) = (&*self.table, &self.instant.catalog);
        let lost = || table.damaged("has lost its tree of large values");
        let tree = match table.values.get() {
            Some(tree) => tree,
            None => {
                let name = format::values_name(table.name());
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

/// The chunks of one large value.
struct Chunks {
    values: Values,
    file: Arc<IndexFile>,
    value: Reference,
    /// It stands on the chunk of this number.
    cursor: Option<(u32, Cursor<Owned>)>,
}

impl Chunks {
    /// The rest of the chunk that holds the byte at `position`, which is within the value.
    fn from(&mut self, position: u64) -> Result<&[u8]> {
        let (number, skipped) =
            ((position / CHUNK_BYTES as u64) as u32, position as usize % CHUNK_BYTES);
        if self.cursor.as_ref().is_none_or(|(current, _)| *current != number) {
            self.move_to(number).inspect_err(|_| self.cursor = None)?;
        }
        let chunk = self.cursor.as_ref().and_then(|(_, cursor)| cursor.current());
        Ok(&chunk.expect("the cursor was moved to it").included[skipped..])
    }

    fn move_to(&mut self, number: u32) -> Result<()> {
        let Chunks { values: Values { table, instant }, file, value, cursor } = self;
        let (current, cursor) = match cursor {
            Some(cursor) if cursor.0 + 1 == number => cursor,
            _ => {
                let reader = match instant.reads_old_values {
                    true => Reader::of_past(
                        file.clone().into(),
                        instant.clone(),
                        Layers::new(),
                        None,
                        None,
                    ),
                    false => Reader::of_present(file.clone().into()),
                };
                let range =
                    KeyRange::new(Included(&format::chunk_key(value.id, number)), Included(&[]));
                cursor.insert((number, Cursor::new(Owned(reader), range)))
            }
        };
        *current = number;
        let len = (value.len - u64::from(number) * CHUNK_BYTES as u64).min(CHUNK_BYTES as u64);
        let is_right = |chunk: Entry<'_>| {
            format::place_in_chunk_key(chunk.key) == Some((value.id, number))
                && chunk.included.len() as u64 == len
        };
        if cursor.next()?.is_some_and(is_right) {
            return Ok(());
        }
        // The value of a snapshot that has been given up may have been freed.
        instant.pages()?;
        // Nor can a transaction always find its own in a table that has been dropped.
        table.rows.pin()?;
        Err(table.damaged(format_args!("lacks chunk {number} of its large value {}", value.id.0)))
    }
}

/// One value, of any size, as it was when this was made. It holds a few pages of it at a time.
///
/// It keeps a snapshot open, and may outlive the one that it came from. An [`io::Error`] that it gives
/// wraps an [`Error`].
pub struct ValueReader {
    source: Source,
    position: u64,
}

enum Source {
    Small(Vec<u8>),
    Large(Box<Chunks>),
}

impl ValueReader {
    /// The value's length in bytes.
    pub fn len(&self) -> u64 {
        match &self.source {
            Source::Small(bytes) => bytes.len() as u64,
            Source::Large(chunks) => chunks.value.len,
        }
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
        match &mut self.source {
            Source::Small(bytes) => Ok(&bytes[self.position as usize..]),
            Source::Large(chunks) => chunks.from(self.position).map_err(io::Error::other),
        }
    }

    #[inline]
    fn consume(&mut self, count: usize) {
        self.position += count as u64;
    }
}

impl Read for ValueReader {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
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
