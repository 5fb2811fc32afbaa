//! The seam behind which records become durable.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Lsn, Record, Result};

/// An append-only sequence of page records.
pub trait Log: Send + Sync {
    /// Adds a record and returns the position just past it, which is above every earlier one.
    ///
    /// The caller holds the write latch of every page in the record. A log that protects against
    /// torn writes chooses which pages to log whole atomically with taking the position. After an
    /// error the caller changes no page.
    fn append(&self, record: &Record<'_>) -> Result<Lsn>;

    /// Returns once every record up to `through` would survive a power cut.
    fn flush(&self, through: Lsn) -> Result<()>;

    /// Whether the disk is so full that an index should put off the upkeep that it can do without.
    fn is_short_of_space(&self) -> bool {
        false
    }
}

macro_rules! forward_log {
    ($pointer:ty) => {
        impl<L: Log + ?Sized> Log for $pointer {
            #[inline]
            fn append(&self, record: &Record<'_>) -> Result<Lsn> {
                (**self).append(record)
            }

            #[inline]
            fn flush(&self, through: Lsn) -> Result<()> {
                (**self).flush(through)
            }

            #[inline]
            fn is_short_of_space(&self) -> bool {
                (**self).is_short_of_space()
            }
        }
    };
}

forward_log!(&L);
forward_log!(Arc<L>);

/// A log that keeps nothing and counts the bytes that it was given: for experiments, and for
/// indexes that need not outlive their process.
#[derive(Debug, Default)]
pub struct CountingLog {
    bytes: AtomicU64,
}

impl CountingLog {
    /// A log at position 0.
    pub fn new() -> CountingLog {
        CountingLog::default()
    }

    /// The size of all records so far, without a real log's framing and checkpoint images.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }
}

impl Log for CountingLog {
    #[inline]
    fn append(&self, record: &Record<'_>) -> Result<Lsn> {
        let len = record.encoded_len(None) as u64;
        Ok(Lsn(self.bytes.fetch_add(len, Relaxed) + len))
    }

    fn flush(&self, _through: Lsn) -> Result<()> {
        Ok(())
    }
}
