//! The sizes that a log's owner may choose. None affects the format, so each opening may differ.

use highkey_core::{Error, Result};

pub(crate) const MAX_BUFFER_BYTES: usize = 256 << 20;

/// How a [`Wal`](crate::Wal) uses disk and memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The size that segments double up to, from at most 64 KiB. 1 KiB to 256 MiB; 4 MiB by default.
    pub segment_bytes: u64,
    /// How much released log is kept to be written over, which is faster than making new files.
    /// 64 MiB by default.
    pub spare_bytes: u64,
    /// How many bytes of records may wait in memory before an append has to write them out. Two
    /// such buffers exist. Up to 256 MiB; 1 MiB by default.
    pub buffer_bytes: usize,
}

impl Options {
    /// The defaults.
    pub fn new() -> Options {
        Options { segment_bytes: 4 << 20, spare_bytes: 64 << 20, buffer_bytes: 1 << 20 }
    }

    /// Sets [`Options::segment_bytes`].
    pub fn with_segment_bytes(self, segment_bytes: u64) -> Options {
        Options { segment_bytes, ..self }
    }

    /// Sets [`Options::spare_bytes`].
    pub fn with_spare_bytes(self, spare_bytes: u64) -> Options {
        Options { spare_bytes, ..self }
    }

    /// Sets [`Options::buffer_bytes`].
    pub fn with_buffer_bytes(self, buffer_bytes: usize) -> Options {
        Options { buffer_bytes, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Options { segment_bytes, buffer_bytes, .. } = *self;
        let complaint = if !(1 << 10..=256 << 20).contains(&segment_bytes) {
            format!("a log segment must be 1 KiB to 256 MiB, not {segment_bytes} bytes")
        } else if !(1..=MAX_BUFFER_BYTES).contains(&buffer_bytes) {
            format!("the log's buffer must be 1 byte to 256 MiB, not {buffer_bytes} bytes")
        } else {
            return Ok(());
        };
        Err(Error::InvalidInput(complaint))
    }
}

impl Default for Options {
    fn default() -> Options {
        Options::new()
    }
}
