//! Puts batches into segments. One thread at a time does this, without the append lock.
//!
//! Invariant: only the newest segment ever holds unsynced bytes.

use std::sync::Arc;

use highkey_core::{Lsn, Result};

use crate::Options;
use crate::folder::{Folder, Segment};
use crate::format::{BlockHeader, Point, Stamp};
use crate::mark::Mark;
use crate::spares::Spares;

/// Keeps a new log small and quick to create.
const FIRST_SEGMENT_BYTES: u64 = 64 << 10;

#[derive(Debug)]
pub(crate) struct Writer {
    pub(crate) spares: Arc<Spares>,
    pub(crate) mark: Arc<Mark>,
    segment: Segment,
    segment_bytes: u64,
    offset: u64,
    written: Point,
    synced: Lsn,
    /// A header and its bytes, joined so that they take one call to write.
    block: Vec<u8>,
}

impl Writer {
    /// Starts a log at `stamp`, in a folder that has no segments.
    pub(crate) fn create(folder: &Folder, options: &Options, stamp: Stamp) -> Result<Writer> {
        let spares = Spares::find(folder.clone(), options)?;
        let mark = Mark::establish(folder, stamp)?;
        // A tail needs the mark, so no segment's name may outlive the mark's.
        folder.sync()?;
        let size = FIRST_SEGMENT_BYTES.min(options.segment_bytes);
        let segment = spares.start_segment(stamp, size)?;
        Ok(Writer::resume(spares, mark, options, segment, Stamp::SIZE as u64, stamp.point))
    }

    /// Continues a log that is synced through `end`, at `offset` of `segment`.
    pub(crate) fn resume(
        spares: Spares,
        mark: Mark,
        options: &Options,
        segment: Segment,
        offset: u64,
        end: Point,
    ) -> Writer {
        Writer {
            spares: Arc::new(spares),
            mark: Arc::new(mark),
            segment,
            segment_bytes: options.segment_bytes,
            offset,
            written: end,
            synced: end.lsn,
            block: Vec::new(),
        }
    }

    /// The end of what has been written.
    pub(crate) fn stamp(&self) -> Stamp {
        Stamp { id: self.segment.stamp.id, point: self.written }
    }

    pub(crate) fn next_segment_bytes(&self) -> u64 {
        (self.segment.size * 2).max(FIRST_SEGMENT_BYTES).min(self.segment_bytes)
    }

    /// Writes whole records, as one block in each segment that they reach.
    pub(crate) fn write(&mut self, batch: &[u8]) -> Result<()> {
        let mut rest = batch;
        while !rest.is_empty() {
            let room = self.segment.size.saturating_sub(self.offset + BlockHeader::SIZE as u64);
            if room == 0 {
                self.roll_over()?;
                continue;
            }
            let starts_batch = rest.len() == batch.len();
            let (bytes, later) = rest.split_at(rest.len().min(room as usize));
            self.write_block(bytes, starts_batch, later.is_empty())?;
            rest = later;
        }
        Ok(())
    }

    fn write_block(&mut self, bytes: &[u8], starts_batch: bool, ends_batch: bool) -> Result<()> {
        let end = self.written.after(bytes);
        let (len, synced) = (bytes.len() as u32, self.synced);
        let header = BlockHeader { len, starts_batch, ends_batch, synced, digest: end.digest };
        self.block.clear();
        self.block.extend_from_slice(&header.encode(self.segment.stamp.salt(self.offset)));
        self.block.extend_from_slice(bytes);
        self.segment.file.write_at(self.offset, &self.block)?;
        self.offset += self.block.len() as u64;
        self.written = end;
        Ok(())
    }

    /// Leaves `synced` alone: this may be the middle of a batch, which a crash would still undo.
    fn roll_over(&mut self) -> Result<()> {
        self.segment.file.sync()?;
        self.segment = self.spares.start_segment(self.stamp(), self.next_segment_bytes())?;
        self.offset = Stamp::SIZE as u64;
        Ok(())
    }

    /// Makes all that was written durable and visible to tailing readers.
    pub(crate) fn sync(&mut self) -> Result<Lsn> {
        if self.synced < self.written.lsn {
            self.segment.file.sync()?;
            self.synced = self.written.lsn;
            self.mark.publish(self.stamp())?;
        }
        Ok(self.synced)
    }
}
