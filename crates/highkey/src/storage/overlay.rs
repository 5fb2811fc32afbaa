//! A file of pages whose writes stay in memory, so that a read-only database can replay its log.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use highkey_core::{DiskFile, PAGE_SIZE, Result};
use parking_lot::RwLock;

/// It serves only the buffer pool, which reads and writes whole pages.
pub(crate) struct Overlay {
    path: PathBuf,
    below: Option<Box<dyn DiskFile>>,
    /// By offset.
    written: RwLock<BTreeMap<u64, Box<[u8]>>>,
}

impl Overlay {
    pub(crate) fn over(path: PathBuf, below: Option<Box<dyn DiskFile>>) -> Box<dyn DiskFile> {
        Box::new(Overlay { path, below, written: RwLock::default() })
    }
}

impl DiskFile for Overlay {
    fn path(&self) -> &Path {
        &self.path
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        if let Some(page) = self.written.read().get(&offset) {
            buffer.copy_from_slice(page);
            return Ok(page.len());
        }
        self.below.as_ref().map_or(Ok(0), |below| below.read_at(offset, buffer))
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        assert!(bytes.len() == PAGE_SIZE && offset.is_multiple_of(PAGE_SIZE as u64));
        self.written.write().insert(offset, bytes.into());
        Ok(())
    }

    fn size(&self) -> Result<u64> {
        let written = self.written.read().last_key_value().map(|(at, _)| at + PAGE_SIZE as u64);
        let below = self.below.as_ref().map(|below| below.size()).transpose()?;
        Ok(written.max(below).unwrap_or(0))
    }

    fn set_size(&self, _bytes: u64) -> Result<()> {
        Err(highkey_core::Error::ReadOnly { path: self.path.clone() })
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }
}

impl fmt::Debug for Overlay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overlay").field("path", &self.path).finish_non_exhaustive()
    }
}
