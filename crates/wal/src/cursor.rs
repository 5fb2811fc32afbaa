//! Walks the log batch by batch, and judges whether the place where it stops is the end or damage.
//!
//! Invariant: no byte is handed on before every block of its batch has passed its checksum.

use highkey_core::{Error, Lsn, OpenMode, Result};

use crate::folder::{Folder, Segment, if_found};
use crate::format::{BlockHeader, LogId, Point, Stamp, corrupt};

const READ_AHEAD_BYTES: usize = 64 << 10;

/// A byte of a segment file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) segment: Lsn,
    pub(crate) offset: u64,
}

impl Place {
    pub(crate) fn first_in(segment: Lsn) -> Place {
        Place { segment, offset: Stamp::SIZE as u64 }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Batch {
    pub(crate) start: Point,
    pub(crate) bytes: Vec<u8>,
    /// Its first blocks lie before the segment where the walk began, so `start` may be inside a record.
    pub(crate) headless: bool,
}

impl Batch {
    pub(crate) fn end(&self) -> Lsn {
        Lsn(self.start.lsn.0 + self.bytes.len() as u64)
    }
}

#[derive(Debug)]
pub(crate) struct Cursor {
    pub(crate) folder: Folder,
    segment: Segment,
    /// Where the next block should be, and the point that it should continue from.
    offset: u64,
    point: Point,
    /// Bytes of the segment, read ahead from `window_offset`.
    window: Vec<u8>,
    window_offset: u64,
}

impl Cursor {
    pub(crate) fn open(folder: Folder, start: Lsn) -> Result<Cursor> {
        let segment = folder.open_segment(start, OpenMode::Read)?;
        let (offset, point) = (Stamp::SIZE as u64, segment.stamp.point);
        Ok(Cursor { folder, segment, offset, point, window: Vec::new(), window_offset: 0 })
    }

    pub(crate) fn id(&self) -> LogId {
        self.segment.stamp.id
    }

    pub(crate) fn point(&self) -> Point {
        self.point
    }

    pub(crate) fn place(&self) -> Place {
        Place { segment: self.segment.start(), offset: self.offset }
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.segment.file.sync()
    }

    /// Forgets what was read ahead, since a writer has added to it.
    pub(crate) fn refresh(&mut self) {
        self.window.clear();
    }

    /// Reads the next whole batch. If there is none, or after an error, `batch` is left empty and
    /// the walk is over.
    pub(crate) fn next_batch(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.start = self.point;
        batch.bytes.clear();
        let found = self.read_blocks(batch);
        if !matches!(found, Ok(true)) {
            batch.bytes.clear();
        }
        found
    }

    fn read_blocks(&mut self, batch: &mut Batch) -> Result<bool> {
        loop {
            let first = batch.bytes.is_empty();
            match self.next_block(&mut batch.bytes)? {
                Some(header) => {
                    if first {
                        batch.headless = !header.starts_batch;
                    }
                    if header.ends_batch {
                        return Ok(true);
                    }
                }
                None if self.enter_next_segment()? => {}
                None => return Ok(false),
            }
        }
    }

    fn next_block(&mut self, out: &mut Vec<u8>) -> Result<Option<BlockHeader>> {
        let (offset, point) = (self.offset, self.point);
        let salt = self.segment.stamp.salt(offset);
        let header = BlockHeader::decode(self.read(offset, BlockHeader::SIZE)?, salt);
        let Some(header) = header else { return Ok(None) };
        let bytes = self.read(offset + BlockHeader::SIZE as u64, header.len as usize)?;
        let end = point.after(bytes);
        if bytes.len() < header.len as usize || end.digest != header.digest {
            return Ok(None);
        }
        out.extend_from_slice(bytes);
        self.offset += BlockHeader::SIZE as u64 + u64::from(header.len);
        self.point = end;
        Ok(Some(header))
    }

    /// Up to `len` bytes, and never more than the file has.
    fn read(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        let left = self.segment.size.saturating_sub(offset) as usize;
        let window_end = self.window_offset + self.window.len() as u64;
        if offset < self.window_offset || offset + len.min(left) as u64 > window_end {
            let mut window = std::mem::take(&mut self.window);
            window.resize(len.max(READ_AHEAD_BYTES).min(left), 0);
            let count = self.segment.file.read_at(offset, &mut window)?;
            window.truncate(count);
            (self.window, self.window_offset) = (window, offset);
        }
        let bytes = &self.window[(offset - self.window_offset) as usize..];
        Ok(&bytes[..len.min(bytes.len())])
    }

    fn enter_next_segment(&mut self) -> Result<bool> {
        if self.point.lsn == self.segment.start() {
            return Ok(false);
        }
        let next = if_found(Cursor::open(self.folder.clone(), self.point.lsn))?;
        let Some(next) = next else { return Ok(false) };
        if (next.id(), next.point) != (self.id(), self.point) {
            let damage = "the segment belongs to another log, or to another history of this one";
            return Err(corrupt(next.segment.file.path(), 0, damage));
        }
        *self = next;
        Ok(true)
    }

    /// After the walk is over, with whole batches up to `end`: fails if `synced`, a later segment or
    /// a later block shows that more than that had been synced.
    pub(crate) fn confirm_end(&mut self, end: Lsn, synced: Lsn) -> Result<()> {
        let newest = self.folder.segments()?.pop().unwrap_or_default();
        if newest > self.segment.start() {
            return Err(self.damage(newest.max(synced)));
        }
        let synced = if synced > end { Some(synced) } else { self.find_later_sync(end)? };
        synced.map_or(Ok(()), |synced| Err(self.damage(synced)))
    }

    /// Searches the rest of the segment for a block written after a sync that went past `end`.
    fn find_later_sync(&mut self, end: Lsn) -> Result<Option<Lsn>> {
        let (stamp, offset, size) = (self.segment.stamp, self.offset, self.segment.size);
        let plausible = end.0 + 1..=stamp.point.lsn.0 + size;
        let rest = self.read(offset, size as usize)?;
        let mut candidates = (offset..).zip(rest.windows(BlockHeader::SIZE));
        Ok(candidates.find_map(|(offset, bytes)| {
            let synced = BlockHeader::peek_synced(bytes);
            let is_header = || BlockHeader::decode(bytes, stamp.salt(offset)).is_some();
            (plausible.contains(&synced.0) && is_header()).then_some(synced)
        }))
    }

    pub(crate) fn damage(&self, synced: Lsn) -> Error {
        let damage = format!(
            "the log breaks off at position {}, though it was synced through {synced}: a block is \
             damaged or the next segment is missing, or an older copy was put back and pages may be \
             newer than the log's end",
            self.point.lsn
        );
        corrupt(self.segment.file.path(), self.offset, damage)
    }

    pub(crate) fn malformed(&self, position: Lsn) -> Error {
        let damage = format!("the record at position {position}, just before, is malformed");
        corrupt(self.segment.file.path(), self.offset, damage)
    }
}
