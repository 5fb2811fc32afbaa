//! Stores a shipped log at the same positions in another folder.
//!
//! Invariant: only whole, verified frames are stored, and only where the stream's history is the
//! stored one. So a cut stream leaves a log that ends with a whole record.

use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

use highkey_core::{Disk, Error, Log, Lsn, Result};

use crate::folder::{Folder, if_found};
use crate::format::{FrameHeader, Kind, LogId, Point, Stamp};
use crate::send::STREAM;
use crate::{Options, Reader, Records, Wal};

/// Reads what a [`Sender`](crate::Sender) wrote. After an error, start a new stream.
#[derive(Debug)]
pub struct Receiver<R> {
    input: R,
    received: Stamp,
    frame: Vec<u8>,
    /// Whether the stream's header has been compared with the log.
    checked: bool,
    cut: bool,
}

impl<R: Read> Receiver<R> {
    /// Reads a stream's header; `None` if the stream ends before that is whole.
    pub fn start(mut input: R) -> Result<Option<Receiver<R>>> {
        let mut frame = Vec::new();
        read(&mut input, Stamp::SIZE, &mut frame)?;
        let Some(header) = frame.first_chunk() else { return Ok(None) };
        let received = match Stamp::decode(Kind::Stream, header, Path::new(STREAM)) {
            Err(Error::CorruptFile { damage, .. }) => return Err(bad_stream(damage.to_string())),
            outcome => outcome?,
        };
        Ok(Some(Receiver { input, received, frame, checked: false, cut: false }))
    }

    /// The identity of the log that is being sent.
    pub fn id(&self) -> LogId {
        self.received.id
    }

    /// How far the stream has come; at first, where it starts.
    pub fn position(&self) -> Lsn {
        self.received.point.lsn
    }

    /// Whether the stream has ended in the middle of a frame, which was dropped.
    pub fn was_cut(&self) -> bool {
        self.cut
    }

    /// Creates an empty log in `dir` that this stream continues.
    pub fn create_log(
        &self,
        disk: Arc<dyn Disk>,
        dir: impl AsRef<Path>,
        options: Options,
    ) -> Result<Wal> {
        Wal::create_at(Folder::new(disk, dir), options, self.received, None)
    }

    /// Waits for one frame, stores and syncs the records that `wal` lacks, and returns those for
    /// replay; there may be none. `None` means that the stream has ended: resume from [`Wal::end`].
    ///
    /// Another log, a gap or a history that has diverged is refused with [`Error::InvalidInput`],
    /// and `wal` is left as it was. Nothing else may append to `wal` meanwhile.
    pub fn receive(&mut self, wal: &Wal) -> Result<Option<Records<'_>>> {
        let start = self.received;
        if !self.checked {
            count_known(wal, start, &[])?;
            self.checked = true;
        }
        let Some(end) = self.read_frame()? else { return Ok(None) };
        let known = count_known(wal, start, &self.frame)?;
        let (from, fresh) = (Lsn(start.point.lsn.0 + known as u64), &self.frame[known..]);
        if !fresh.is_empty() {
            if !Records::new(from, fresh).are_whole() {
                return Err(bad_stream(format!("the records after position {from} are malformed")));
            }
            wal.extend(from, fresh)?;
            wal.flush(end.lsn)?;
        }
        self.received.point = end;
        Ok(Some(Records::new(from, fresh)))
    }

    /// Reads and verifies a frame, and returns the point at its end.
    fn read_frame(&mut self) -> Result<Option<Point>> {
        let start = self.received.point;
        let damaged = || bad_stream(format!("the frame at position {} is damaged", start.lsn));
        read(&mut self.input, FrameHeader::SIZE, &mut self.frame)?;
        let Some(header) = self.frame.first_chunk() else {
            self.cut |= !self.frame.is_empty();
            return Ok(None);
        };
        let header = FrameHeader::decode(header, self.received.salt(0)).ok_or_else(damaged)?;
        read(&mut self.input, header.len as usize, &mut self.frame)?;
        if self.frame.len() < header.len as usize {
            self.cut = true;
            return Ok(None);
        }
        let end = start.after(&self.frame);
        if end.digest == header.digest { Ok(Some(end)) } else { Err(damaged()) }
    }
}

/// How many of `bytes`, which follow `start`, the log already has. Fails unless they continue it.
fn count_known(wal: &Wal, start: Stamp, bytes: &[u8]) -> Result<usize> {
    let (dir, stored) = (wal.folder().dir.display(), wal.flush_to_end()?);
    if start.id != wal.id() {
        return Err(Error::InvalidInput(format!(
            "the stream is of log {}, but {dir} holds another log, {}; start from a backup of the \
             sender",
            start.id,
            wal.id()
        )));
    }
    let Some(overlap) = stored.lsn.0.checked_sub(start.point.lsn.0) else {
        return Err(Error::InvalidInput(format!(
            "the stream starts at position {}, which leaves a gap after the log in {dir}; ship \
             from position {}",
            start.point.lsn, stored.lsn
        )));
    };
    let known = overlap.min(bytes.len() as u64) as usize;
    let theirs = start.point.after(&bytes[..known]);
    // Log that was released here cannot be compared now, but every later digest covers it.
    let ours = if theirs.lsn == stored.lsn {
        Some(stored)
    } else {
        if_found(Reader::point_at(wal.folder().clone(), theirs.lsn))?
    };
    if ours.is_some_and(|ours| ours != theirs) { Err(wal.diverged(theirs.lsn)) } else { Ok(known) }
}

/// Reads up to `len` bytes. Memory grows with what arrives, not with what was announced.
fn read(input: &mut impl Read, len: usize, out: &mut Vec<u8>) -> Result<()> {
    out.clear();
    let outcome = input.take(len as u64).read_to_end(out);
    outcome.map(drop).map_err(|cause| Error::io("read", Path::new(STREAM), cause))
}

fn bad_stream(why: String) -> Error {
    let why = format!("{why}; check what carries the stream, and ship again");
    Error::io("read", Path::new(STREAM), io::Error::new(ErrorKind::InvalidData, why))
}
