//! A count of the bytes read, for a progress bar.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// How far reading has come. Clones share one count, and any thread may watch it.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Counters>);

#[derive(Debug, Default)]
struct Counters {
    read: AtomicU64,
    total: AtomicU64,
    inferring: AtomicBool,
}

impl Progress {
    /// Bytes of the file, as stored, that the current pass has read.
    pub fn bytes_read(&self) -> u64 {
        self.0.read.load(Relaxed)
    }

    /// The size of the file, unless it is a stream or is not open yet.
    pub fn total_bytes(&self) -> Option<u64> {
        Some(self.0.total.load(Relaxed)).filter(|&total| total > 0)
    }

    /// Whether this is the pass that infers types. The count starts again after it.
    pub fn is_inferring(&self) -> bool {
        self.0.inferring.load(Relaxed)
    }

    pub(crate) fn set_inferring(&self, inferring: bool) {
        self.0.inferring.store(inferring, Relaxed);
    }

    pub(crate) fn set(&self, read: u64, total: u64) {
        self.0.read.store(read, Relaxed);
        self.0.total.store(total, Relaxed);
    }

    /// Starts the count again, and keeps it as `bytes` are read.
    pub(crate) fn count<R: Read>(&self, bytes: R, total: u64) -> impl Read + use<R> {
        self.set(0, total);
        Counted(bytes, self.clone())
    }
}

struct Counted<R>(R, Progress);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        self.1.0.read.fetch_add(len as u64, Relaxed);
        Ok(len)
    }
}
