//! Writes a log to a byte stream: a stamp, then frames of whole records.

use std::io::Write;
use std::path::Path;

use highkey_core::{Error, Lsn, Result};

use crate::Reader;
use crate::format::{FrameHeader, Kind, Stamp};

/// Stands for a file's name in errors.
pub(crate) const STREAM: &str = "the log stream";

/// Small batches are joined up to this size, since the receiver syncs once for each frame.
const FRAME_BYTES: usize = 1 << 20;

/// Ships a log to a [`Receiver`](crate::Receiver). Nothing flows back, so the sender does not know
/// what has been stored. After an error, start a new stream.
#[derive(Debug)]
pub struct Sender<W> {
    reader: Reader,
    output: W,
    sent: Stamp,
    frame: Vec<u8>,
}

impl<W: Write> Sender<W> {
    /// Writes the header of a stream that starts at `reader`'s position. That should be a
    /// [tail](Reader::tail), or the standby may get records that the primary then loses.
    pub fn start(reader: Reader, mut output: W) -> Result<Sender<W>> {
        let sent = reader.stamp();
        write(&mut output, &sent.encode(Kind::Stream))?;
        Ok(Sender { reader, output, sent, frame: Vec::new() })
    }

    /// The end of the last record sent.
    pub fn position(&self) -> Lsn {
        self.sent.point.lsn
    }

    /// Sends one frame and returns its bytes of log: 0 if there is nothing to send just now.
    pub fn send(&mut self) -> Result<usize> {
        self.frame.clear();
        self.frame.resize(FrameHeader::SIZE, 0);
        while self.frame.len() < FRAME_BYTES {
            match self.reader.next_bytes()? {
                [] => break,
                bytes => self.frame.extend_from_slice(bytes),
            }
        }
        let (header, records) = self.frame.split_at_mut(FrameHeader::SIZE);
        if records.is_empty() {
            return Ok(0);
        }
        let (len, end) = (records.len(), self.sent.point.after(records));
        let frame = FrameHeader { len: len as u32, digest: end.digest };
        header.copy_from_slice(&frame.encode(self.sent.salt(0)));
        self.sent.point = end;
        write(&mut self.output, &self.frame)?;
        Ok(len)
    }

    /// Sends an empty frame, which lets an idle sender notice a closed stream and wakes the receiver.
    pub fn heartbeat(&mut self) -> Result<()> {
        let frame = FrameHeader { len: 0, digest: self.sent.point.digest };
        write(&mut self.output, &frame.encode(self.sent.salt(0)))
    }
}

fn write(output: &mut impl Write, bytes: &[u8]) -> Result<()> {
    let written = output.write_all(bytes).and_then(|()| output.flush());
    written.map_err(|cause| Error::io("write", Path::new(STREAM), cause))
}
