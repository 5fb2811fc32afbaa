//! The file to which old versions go when memory is short.
//!
//! It is made when first needed and loses its name at once, so a crash leaves nothing behind. It is
//! never synced. It goes when its last extent does, and until then freed extents are reused.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use highkey_core::checksum::crc32c;
use highkey_core::{Disk, DiskFile, Error, OpenMode, Result};
use parking_lot::Mutex;

/// Short runs are many, and long ones come in many lengths.
fn rounded(len: usize) -> u32 {
    len.next_multiple_of(if len < 512 { 64 } else { 512 }) as u32
}

#[derive(Debug)]
pub(crate) struct Spill {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    limit_bytes: u64,
    file: Mutex<Weak<SpillFile>>,
}

#[derive(Debug)]
struct SpillFile {
    file: Box<dyn DiskFile>,
    space: Mutex<Space>,
}

#[derive(Debug, Default)]
struct Space {
    end: u64,
    /// The offsets of freed extents, by their rounded length.
    free: BTreeMap<u32, Vec<u64>>,
}

/// Bytes in the file, which are free again once this is dropped.
#[derive(Debug)]
pub(crate) struct Extent {
    file: Arc<SpillFile>,
    offset: u64,
    len: u32,
    checksum: u32,
    /// What is reserved: at least `len`.
    room: u32,
}

impl Spill {
    pub(crate) fn new(disk: Arc<dyn Disk>, path: PathBuf, limit_bytes: u64) -> Spill {
        Spill { disk, path, limit_bytes, file: Mutex::default() }
    }

    /// The length of the file, if there is one.
    pub(crate) fn bytes(&self) -> u64 {
        self.file.lock().upgrade().map_or(0, |file| file.space.lock().end)
    }

    /// The error says why old versions cannot be kept.
    pub(crate) fn write(&self, bytes: &[u8]) -> Result<Extent, String> {
        let file = self.file().map_err(|error| error.to_string())?;
        let place = file.space.lock().allocate(rounded(bytes.len()), self.limit_bytes);
        let (offset, room) = place.ok_or_else(|| {
            format!("the old pages that it needs are over the limit of {} bytes", self.limit_bytes)
        })?;
        let (len, checksum) = (bytes.len() as u32, crc32c(bytes));
        let extent = Extent { file, offset, len, checksum, room };
        extent.file.file.write_at(offset, bytes).map_err(|error| error.to_string())?;
        Ok(extent)
    }

    fn file(&self) -> Result<Arc<SpillFile>> {
        let mut current = self.file.lock();
        if let Some(file) = current.upgrade() {
            return Ok(file);
        }
        let file = self.disk.open(&self.path, OpenMode::Create)?;
        self.disk.remove(&self.path)?;
        let file = Arc::new(SpillFile { file, space: Mutex::default() });
        *current = Arc::downgrade(&file);
        Ok(file)
    }
}

impl Space {
    /// An offset and its room. A larger free extent is taken only when the file may not grow.
    fn allocate(&mut self, room: u32, limit: u64) -> Option<(u64, u32)> {
        if let Some(offset) = self.free.get_mut(&room).and_then(Vec::pop) {
            return Some((offset, room));
        }
        if self.end + u64::from(room) > limit {
            return self.free.range_mut(room..).find_map(|(&room, free)| Some((free.pop()?, room)));
        }
        self.end += u64::from(room);
        Some((self.end - u64::from(room), room))
    }
}

impl Extent {
    pub(crate) fn append_to(&self, out: &mut Vec<u8>) -> Result<()> {
        let (file, start) = (&self.file.file, out.len());
        out.resize(start + self.len as usize, 0);
        file.read_at(self.offset, &mut out[start..])?;
        if crc32c(&out[start..]) == self.checksum {
            return Ok(());
        }
        let (path, offset) = (file.path().display(), self.offset);
        let cause = format!("an old page at byte {offset} of {path} fails its checksum");
        Err(Error::SnapshotTooOld { cause })
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        self.file.space.lock().free.entry(self.room).or_default().push(self.offset);
    }
}
