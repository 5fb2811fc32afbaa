//! Puts batches into segments. One thread at a time does this, without the append lock.
//!
//! Invariant: only the newest segment ever holds unsynced bytes.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use highkey_core::{DiskFile, Lsn, Result, wait_out_shortage};

use crate::folder::{Folder, Segment};
use crate::format::{BlockHeader, Point, Stamp};
use crate::mark::Mark;
use crate::spares::{Spares, room_in};
use crate::{Options, Records};

/// Starting a small segment in place of one up to this size is not worth its syncs.
const MODEST_SEGMENT_BYTES: u64 = 256 << 10;

/// A log with this many bytes for each sync is streaming.
const STREAMING_BYTES: u64 = 256 << 10;

#[derive(Debug)]
pub(crate) struct Writer {
    pub(crate) spares: Arc<Spares>,
    pub(crate) mark: Arc<Mark>,
    /// A second mark, which the log's owner keeps among its own files.
    pub(crate) outer_mark: Option<Arc<Mark>>,
    /// `None` only while the next is being opened, and after that has failed.
    file: Option<Box<dyn DiskFile>>,
    stamp: Stamp,
    size: u64,
    segment_bytes: u64,
    offset: u64,
    written: Point,
    synced: Lsn,
    /// Of this segment.
    syncs: u64,
}

impl Writer {
    /// Starts a log at `stamp`, in a folder that has no segments. Its files get
    /// permissions like those of `model`.
    pub(crate) fn create(
        folder: &Folder,
        options: &Options,
        stamp: Stamp,
        model: Option<&Path>,
    ) -> Result<Writer> {
        let spares = Spares::find(folder.clone(), options, model)?;
        let mark = Mark::establish(folder, &Mark::path(folder), stamp, model)?;
        // A tail needs the mark, so no segment's name may outlive the mark's.
        folder.sync()?;
        spares.add(spares.small_bytes)?;
        let segment = spares.start_segment(stamp, spares.small_bytes)?;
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
            outer_mark: None,
            file: Some(segment.file),
            stamp: segment.stamp,
            size: segment.size,
            segment_bytes: options.segment_bytes,
            offset,
            written: end,
            synced: end.lsn,
            syncs: 0,
        }
    }

    fn file(&self) -> &dyn DiskFile {
        self.file.as_deref().expect("a log that could not start a segment is stopped")
    }

    /// The end of what has been written.
    pub(crate) fn stamp(&self) -> Stamp {
        Stamp { id: self.stamp.id, point: self.written }
    }

    pub(crate) fn next_segment_bytes(&self) -> u64 {
        (self.size * 2).max(self.spares.small_bytes).min(self.segment_bytes)
    }

    /// How many bytes of records the files that exist would hold, in one write.
    pub(crate) fn room(&self) -> u64 {
        room_in(self.size, self.offset) + self.spares.room()
    }

    /// Makes spares until there is room for `bytes` of records.
    pub(crate) fn make_room(&self, bytes: u64) -> Result<()> {
        let mut size = self.next_segment_bytes();
        while self.room() < bytes {
            self.spares.add(size)?;
            size = self.segment_bytes.min(size * 2);
        }
        Ok(())
    }

    /// Gives back the spares' space, but for what `bytes` of records need.
    pub(crate) fn release_spares(&self, bytes: u64) -> Result<()> {
        self.spares.release(bytes.saturating_sub(room_in(self.size, self.offset)))
    }

    /// Whether ending the segment early would let a checkpoint free much space.
    pub(crate) fn is_in_large_segment(&self) -> bool {
        self.size > MODEST_SEGMENT_BYTES && self.written.lsn > self.stamp.point.lsn
    }

    /// Writes the whole records that follow room for a header in `buffer`. One that reaches into the
    /// next segment is a batch of its own, so that releasing a segment makes no record unreadable
    /// but that one.
    pub(crate) fn write(&mut self, buffer: &mut [u8]) -> Result<()> {
        let mut start = BlockHeader::SIZE;
        while start < buffer.len() {
            let (records, room) = (&buffer[start..], self.room_for_block() as usize);
            let len = if records.len() <= room {
                records.len()
            } else {
                let mut ends = Records::new(Lsn(0), records).map(|entry| entry.end.0 as usize);
                let first = ends.next().expect("the records are whole");
                ends.take_while(|&end| end <= room).last().unwrap_or(first)
            };
            self.write_batch(buffer, start..start + len)?;
            start += len;
        }
        Ok(())
    }

    fn room_for_block(&self) -> u64 {
        self.size.saturating_sub(self.offset + BlockHeader::SIZE as u64)
    }

    /// Writes one block in each segment that the batch reaches. Each header goes over the bytes
    /// before its block, which have been written by then, so that a block takes one call and no copy.
    fn write_batch(&mut self, buffer: &mut [u8], batch: Range<usize>) -> Result<()> {
        let mut start = batch.start;
        while start < batch.end {
            let room = self.room_for_block();
            if room == 0 {
                self.roll_over(self.next_segment_bytes())?;
                continue;
            }
            let end = batch.end.min(start + room as usize);
            let block = &mut buffer[start - BlockHeader::SIZE..end];
            self.write_block(block, start == batch.start, end == batch.end)?;
            start = end;
        }
        Ok(())
    }

    fn write_block(
        &mut self,
        block: &mut [u8],
        starts_batch: bool,
        ends_batch: bool,
    ) -> Result<()> {
        let (place, bytes) = block.split_at_mut(BlockHeader::SIZE);
        let end = self.written.after(bytes);
        let (len, synced) = (bytes.len() as u32, self.synced);
        let header = BlockHeader { len, starts_batch, ends_batch, synced, digest: end.digest };
        place.copy_from_slice(&header.encode(self.stamp.salt(self.offset)));
        wait_out_shortage(|| self.file().write_at(self.offset, block))?;
        // So the disk works while the next block fills, and the sync finds little left to do.
        if block.len() as u64 >= STREAMING_BYTES {
            self.file().release_cache(self.offset..self.offset + block.len() as u64);
        }
        self.offset += block.len() as u64;
        self.written = end;
        Ok(())
    }

    /// Leaves `synced` alone: this may be the middle of a batch, which a crash would still undo.
    pub(crate) fn roll_over(&mut self, size: u64) -> Result<()> {
        self.file().sync()?;
        let bytes_for_each_sync = self.offset / (std::mem::take(&mut self.syncs) + 1);
        let is_streaming = bytes_for_each_sync >= STREAMING_BYTES;
        self.spares.is_streaming.store(is_streaming, Relaxed);
        // The next segment can then use the same memory, and the index files keep theirs.
        if is_streaming {
            self.file().release_cache(0..self.size);
        }
        // Closed first, so that a process with no descriptor to spare has one for the next.
        self.file = None;
        let Segment { file, stamp, size } = self.spares.start_segment(self.stamp(), size)?;
        (self.file, self.stamp, self.size) = (Some(file), stamp, size);
        self.offset = Stamp::SIZE as u64;
        Ok(())
    }

    /// Makes all that was written durable and visible to tailing readers.
    pub(crate) fn sync(&mut self) -> Result<Lsn> {
        if self.synced < self.written.lsn {
            self.file().sync()?;
            (self.synced, self.syncs) = (self.written.lsn, self.syncs + 1);
            for mark in [&self.mark].into_iter().chain(&self.outer_mark) {
                wait_out_shortage(|| mark.publish(self.stamp()))?;
            }
        }
        Ok(self.synced)
    }
}
