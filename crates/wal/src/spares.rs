//! Files that wait to become segments, so that a commit overwrites and never has to grow a file.
//!
//! Invariant: a released segment is offered for reuse only once its old name is durably gone.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use highkey_core::{DiskFile, Lsn, OpenMode, Result};
use parking_lot::Mutex;

use crate::Options;
use crate::folder::{Folder, Segment};
use crate::format::{Kind, Stamp};

const SPARE: &str = ".spare";
static ZEROS: [u8; 256 << 10] = [0; _];

#[derive(Debug)]
pub(crate) struct Spares {
    folder: Folder,
    ready: Mutex<Vec<PathBuf>>,
    next_number: AtomicU64,
    limit: usize,
}

impl Spares {
    /// Adopts the spares in `folder`, which the caller syncs before it uses any.
    pub(crate) fn find(folder: Folder, options: &Options) -> Result<Spares> {
        let numbers = folder.numbered(SPARE)?;
        let ready = numbers.iter().map(|&number| folder.numbered_path(number, SPARE)).collect();
        Ok(Spares {
            ready: Mutex::new(ready),
            next_number: AtomicU64::new(numbers.last().map_or(0, |last| last.wrapping_add(1))),
            limit: (options.spare_bytes / options.segment_bytes) as usize,
            folder,
        })
    }

    fn new_path(&self) -> PathBuf {
        self.folder.numbered_path(self.next_number.fetch_add(1, Relaxed), SPARE)
    }

    /// Makes a spare of `size` bytes unless one is waiting.
    pub(crate) fn prepare(&self, size: u64) -> Result<()> {
        if self.ready.lock().is_empty() {
            let path = self.new_path();
            let file = self.folder.disk.open(&path, OpenMode::Create)?;
            write_zeros(&*file, 0, size)?;
            file.sync()?;
            self.ready.lock().push(path);
        }
        Ok(())
    }

    /// Durably adds a segment of at least `size` bytes that starts at `stamp`.
    pub(crate) fn start_segment(&self, stamp: Stamp, size: u64) -> Result<Segment> {
        let spare = self.ready.lock().pop();
        let mode = if spare.is_some() { OpenMode::Write } else { OpenMode::Create };
        let path = spare.unwrap_or_else(|| self.new_path());
        let size = self.format(&path, mode, stamp, size)?;

        let name = self.folder.segment_path(stamp.point.lsn);
        self.folder.disk.rename(&path, &name)?;
        self.folder.sync()?;
        // Opened afresh, so that errors give its new name.
        Ok(Segment { file: self.folder.disk.open(&name, OpenMode::Write)?, stamp, size })
    }

    fn format(&self, path: &Path, mode: OpenMode, stamp: Stamp, size: u64) -> Result<u64> {
        let file = self.folder.disk.open(path, mode)?;
        let present = file.size()?;
        write_zeros(&*file, present, size)?;
        file.write_at(0, &stamp.encode(Kind::Segment))?;
        file.sync()?;
        Ok(size.max(present))
    }

    /// Takes the oldest segment out of the log. Each is synced alone, or a power cut could bring
    /// back an older segment without the one that follows it.
    pub(crate) fn retire(&self, start: Lsn) -> Result<()> {
        let segment = self.folder.segment_path(start);
        if self.ready.lock().len() >= self.limit {
            self.folder.disk.remove(&segment)?;
            return self.folder.sync();
        }
        let spare = self.new_path();
        self.folder.disk.rename(&segment, &spare)?;
        self.folder.sync()?;
        self.ready.lock().push(spare);
        Ok(())
    }
}

pub(crate) fn write_zeros(file: &dyn DiskFile, from: u64, to: u64) -> Result<()> {
    (from..to).step_by(ZEROS.len()).try_for_each(|offset| {
        file.write_at(offset, &ZEROS[..(to - offset).min(ZEROS.len() as u64) as usize])
    })
}
