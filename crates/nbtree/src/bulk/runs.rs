//! Sorted runs of entries in a temporary file, and their merging.
//!
//! A run is a series of blocks: length and CRC32C (`u32` each), then whole packed entries. An entry
//! is its row id (`u64`), its key's and included bytes' lengths (`u16` each), and those bytes.

use std::cmp::Ordering;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::ops::Range;
use std::path::Path;

use highkey_core::checksum::crc32c;
use highkey_core::{Disk, DiskFile, Error, OpenMode, Result, Tid};
use highkey_page::Entry;

/// The bytes before a packed entry's key.
pub(super) const HEADER: usize = 12;
const BLOCK_HEADER: usize = 8;
/// A block is closed once it is this long, so it ends less than one entry later.
const BLOCK: usize = 32 << 10;
const LARGEST_BLOCK: usize = BLOCK + HEADER + u16::MAX as usize;

#[inline]
pub(super) fn pack(entry: Entry<'_>, out: &mut Vec<u8>) {
    let lens = entry.key.len() | entry.included.len() << 16;
    let header = (u128::from(entry.tid.0) | (lens as u128) << 64).to_le_bytes();
    out.extend_from_slice(&header[..HEADER]);
    out.extend_from_slice(entry.key);
    if !entry.included.is_empty() {
        out.extend_from_slice(entry.included);
    }
}

/// The entry at the front of `bytes`, and its packed size.
#[inline]
pub(super) fn unpack(bytes: &[u8]) -> Option<(Entry<'_>, usize)> {
    let (tid, rest) = bytes.split_first_chunk()?;
    let (&[a, b, c, d], rest) = rest.split_first_chunk()?;
    let (key, rest) = rest.split_at_checked(u16::from_le_bytes([a, b]).into())?;
    let included = rest.get(..u16::from_le_bytes([c, d]).into())?;
    let entry = Entry { key, tid: Tid(u64::from_le_bytes(*tid)), included };
    Some((entry, HEADER + key.len() + included.len()))
}

pub(super) struct Runs {
    file: Box<dyn DiskFile>,
    extents: Vec<Range<u64>>,
}

impl Runs {
    pub(super) fn create(disk: &dyn Disk, path: &Path) -> Result<Runs> {
        let file = disk.open(path, OpenMode::Create)?;
        // Without a name the file goes when its handle does, however the process ends.
        disk.remove(path)?;
        Ok(Runs { file, extents: Vec::new() })
    }

    pub(super) fn len(&self) -> usize {
        self.extents.len()
    }

    /// Adds a run of what `fill` pushes. After an error there is no such run.
    pub(super) fn write(&mut self, fill: impl FnOnce(&mut Run<'_>) -> Result<()>) -> Result<()> {
        let start = self.extents.last().map_or(0, |last| last.end);
        let mut run = Run { file: &*self.file, end: start, block: vec![0; BLOCK_HEADER] };
        fill(&mut run)?;
        if run.block.len() > BLOCK_HEADER {
            run.write_block()?;
        }
        self.extents.push(start..run.end);
        Ok(())
    }

    pub(super) fn merge(self, mut take: impl FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        let mut readers = BinaryHeap::new();
        for unread in self.extents {
            let mut reader = Reader { unread, block: Vec::new(), at: 0 };
            if reader.load_block(&*self.file)? {
                readers.push(reader);
            }
        }
        while let Some(mut lowest) = readers.peek_mut() {
            let (entry, size) = lowest.current();
            take(entry)?;
            lowest.at += size;
            if lowest.at == lowest.block.len() && !lowest.load_block(&*self.file)? {
                PeekMut::pop(lowest);
            }
        }
        Ok(())
    }
}

/// A run that is being written.
pub(super) struct Run<'a> {
    file: &'a dyn DiskFile,
    end: u64,
    block: Vec<u8>,
}

impl Run<'_> {
    #[inline]
    pub(super) fn push(&mut self, entry: Entry<'_>) -> Result<()> {
        pack(entry, &mut self.block);
        if self.block.len() < BLOCK { Ok(()) } else { self.write_block() }
    }

    fn write_block(&mut self) -> Result<()> {
        let (header, body) = self.block.split_at_mut(BLOCK_HEADER);
        let words = [body.len() as u32, crc32c(body)].map(u32::to_le_bytes);
        header.copy_from_slice(words.as_flattened());
        self.file.write_at(self.end, &self.block)?;
        self.end += self.block.len() as u64;
        self.block.truncate(BLOCK_HEADER);
        Ok(())
    }
}

/// A place in one run. Readers order backwards by their current entry, for the max-heap.
struct Reader {
    unread: Range<u64>,
    block: Vec<u8>,
    at: usize,
}

impl Reader {
    /// A reader that has run out shows an empty entry while the heap removes it.
    #[inline]
    fn current(&self) -> (Entry<'_>, usize) {
        unpack(&self.block[self.at..]).unwrap_or((Entry::new(&[], Tid(0)), 0))
    }

    /// Returns false at the end of the run.
    fn load_block(&mut self, file: &dyn DiskFile) -> Result<bool> {
        if self.unread.is_empty() {
            return Ok(false);
        }
        let (offset, mut header) = (self.unread.start, [0; BLOCK_HEADER]);
        file.read_at(offset, &mut header)?;
        let [len, crc] = [0, 1].map(|n| u32::from_le_bytes(header.as_chunks().0[n]));
        // After an error the heap still compares this reader, so its place must lie in its block.
        self.at = 0;
        self.block.resize((len as usize).min(LARGEST_BLOCK), 0);
        let read = file.read_at(offset + BLOCK_HEADER as u64, &mut self.block)?;
        if len == 0 || read != len as usize || crc32c(&self.block) != crc {
            let damage = "a sorted run did not read back as it was written".into();
            return Err(Error::CorruptFile { file: file.path().to_owned(), offset, damage });
        }
        self.unread.start = offset + (BLOCK_HEADER + read) as u64;
        Ok(true)
    }
}

impl Ord for Reader {
    #[inline]
    fn cmp(&self, other: &Reader) -> Ordering {
        let (mine, theirs) = (self.current().0, other.current().0);
        (theirs.key, theirs.tid).cmp(&(mine.key, mine.tid))
    }
}

impl PartialOrd for Reader {
    fn partial_cmp(&self, other: &Reader) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Reader {
    fn eq(&self, other: &Reader) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Reader {}
