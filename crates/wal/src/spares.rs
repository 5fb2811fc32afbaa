//! Files that wait to become segments, so that a commit overwrites and never has to grow a file.
//!
//! A new one is filled with zeros, which spares each small commit an update of the file's metadata. While
//! the log is *streaming*, with few syncs for its bytes, that would only write everything twice. The
//! space is then set aside and left unwritten.
//!
//! Invariants: a released segment is offered for reuse only once its old name is durably gone; and
//! only the holder of the writer lock takes a spare away, so it can count on their room.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use highkey_core::{DiskFile, Error, Lsn, OpenMode, Result, wait_out_shortage};
use parking_lot::Mutex;

use crate::Options;
use crate::folder::{Folder, Segment};
use crate::format::{BlockHeader, Kind, Stamp};

const SPARE: &str = ".spare";
/// Keeps a new log small and quick to create.
const SMALL_SEGMENT_BYTES: u64 = 64 << 10;
const TINY_SEGMENT_BYTES: u64 = 8 << 10;
static ZEROS: [u8; 256 << 10] = [0; _];

#[derive(Debug)]
pub(crate) struct Spares {
    folder: Folder,
    ready: Mutex<Vec<Spare>>,
    /// The segment whose permissions new files get: the newest, unless there is none yet.
    model: Mutex<Option<PathBuf>>,
    next_number: AtomicU64,
    /// Whether space has run short since the newest segment began.
    short_of_space: AtomicBool,
    pub(crate) is_streaming: AtomicBool,
    limit: usize,
    pub(crate) small_bytes: u64,
}

#[derive(Clone, Debug)]
struct Spare {
    path: PathBuf,
    size: u64,
}

/// How many bytes of records surely fit from `offset` to the end of a segment, besides one header
/// for each write. Going on to the next segment takes up to four more.
pub(crate) fn room_in(size: u64, offset: u64) -> u64 {
    size.saturating_sub(offset + 4 * BlockHeader::SIZE as u64)
}

fn room_in_new(size: u64) -> u64 {
    room_in(size, Stamp::SIZE as u64)
}

impl Spares {
    /// Adopts the spares in `folder`, which the caller syncs before it uses any.
    pub(crate) fn find(folder: Folder, options: &Options, model: Option<&Path>) -> Result<Spares> {
        let numbers = folder.numbered(SPARE)?;
        let measure = |&number: &u64| {
            let path = folder.numbered_path(number, SPARE);
            Ok(Spare { size: folder.disk.open(&path, OpenMode::Read)?.size()?, path })
        };
        Ok(Spares {
            ready: Mutex::new(numbers.iter().map(measure).collect::<Result<_>>()?),
            model: Mutex::new(model.map(Path::to_owned)),
            next_number: AtomicU64::new(numbers.last().map_or(0, |last| last.wrapping_add(1))),
            short_of_space: AtomicBool::new(false),
            is_streaming: AtomicBool::new(false),
            limit: (options.spare_bytes / options.segment_bytes) as usize,
            small_bytes: SMALL_SEGMENT_BYTES.min(options.segment_bytes),
            folder,
        })
    }

    fn new_path(&self) -> PathBuf {
        self.folder.numbered_path(self.next_number.fetch_add(1, Relaxed), SPARE)
    }

    fn open(&self, path: &Path, mode: OpenMode) -> Result<Box<dyn DiskFile>> {
        // Held meanwhile, so that the model stays the newest segment and cannot be released.
        self.folder.open(path, mode, self.model.lock().as_deref())
    }

    /// How many bytes of records the spares would hold.
    pub(crate) fn room(&self) -> u64 {
        self.ready.lock().iter().map(|spare| room_in_new(spare.size)).sum()
    }

    /// Makes a spare of `size` bytes, unless one is waiting or space is short. A streaming log gets
    /// more, so that appends have room while a segment is synced.
    pub(crate) fn prepare(&self, size: u64) -> Result<()> {
        let wanted = if self.is_streaming.load(Relaxed) { 3 } else { 1 };
        while !self.short_of_space.load(Relaxed) && self.ready.lock().len() < wanted {
            self.make(size)?;
        }
        Ok(())
    }

    /// Makes a spare of `size` bytes, or a small or tiny one if the disk has no room for that.
    pub(crate) fn add(&self, size: u64) -> Result<()> {
        let mut outcome = self.make(size);
        for smaller in [self.small_bytes, TINY_SEGMENT_BYTES].into_iter().filter(|&it| it < size) {
            if outcome.as_ref().is_err_and(Error::is_out_of_space) {
                outcome = self.make(smaller);
            }
        }
        outcome
    }

    fn make(&self, size: u64) -> Result<()> {
        let path = self.new_path();
        let file = self.open(&path, OpenMode::Create)?;
        // Starting a segment syncs it too, but a commit should not have to wait for the zeros.
        let sync = |()| if self.is_streaming.load(Relaxed) { Ok(()) } else { file.sync() };
        if let Err(error) = self.fill(&*file, 0, size).and_then(sync) {
            // If it stays, the next opening adopts it.
            let _ = self.folder.disk.remove(&path);
            return Err(error);
        }
        self.ready.lock().push(Spare { path, size });
        Ok(())
    }

    fn fill(&self, file: &dyn DiskFile, from: u64, to: u64) -> Result<()> {
        if from >= to {
            return Ok(());
        }
        let filled = file.reserve(from..to).and_then(|()| match self.is_streaming.load(Relaxed) {
            true => file.set_size(to),
            false => write_zeros(file, from, to),
        });
        filled
            .inspect_err(|error| _ = self.short_of_space.fetch_or(error.is_out_of_space(), Relaxed))
    }

    /// Makes sure that the next segment is a small one, and needs no more space.
    pub(crate) fn ready_a_small_one(&self) -> Result<()> {
        let Some(spare) = self.ready.lock().pop() else { return self.add(self.small_bytes) };
        self.cut(spare, self.small_bytes)
    }

    /// Cuts a spare that has been taken off the list down to `most` bytes, and puts it back.
    fn cut(&self, Spare { path, size }: Spare, most: u64) -> Result<()> {
        let cut = || self.open(&path, OpenMode::Write)?.set_size(most);
        let outcome = if size > most { cut() } else { Ok(()) };
        self.ready.lock().push(Spare { path, size: size.min(most) });
        outcome
    }

    /// Gives back all the spares' space, but for room for `kept` bytes of records.
    pub(crate) fn release(&self, kept: u64) -> Result<()> {
        self.short_of_space.store(true, Relaxed);
        loop {
            let Some(spare) = self.ready.lock().pop() else { return Ok(()) };
            let lacking = kept.saturating_sub(self.room());
            if lacking > 0 {
                let unneeded = room_in_new(spare.size).saturating_sub(lacking);
                let most = self.small_bytes.max(spare.size - unneeded);
                return self.cut(spare, most);
            }
            self.folder.disk.remove(&spare.path)?;
        }
    }

    /// Durably adds a segment that starts at `stamp`, of at least `size` bytes if the disk has room.
    /// It has one file open at a time, and waits for that if it must: records depend on it.
    pub(crate) fn start_segment(&self, stamp: Stamp, size: u64) -> Result<Segment> {
        let spare = loop {
            let spare = self.ready.lock().pop();
            match spare {
                // What a crash left of the making of one.
                Some(spare) if room_in_new(spare.size) == 0 => {
                    wait_out_shortage(|| self.folder.disk.remove(&spare.path))?;
                }
                Some(spare) => break spare,
                None => wait_out_shortage(|| self.add(size))?,
            }
        };
        self.short_of_space.store(false, Relaxed);
        let size = wait_out_shortage(|| self.format(&spare, stamp, size))?;

        let name = self.folder.segment_path(stamp.point.lsn);
        wait_out_shortage(|| self.folder.disk.rename(&spare.path, &name))?;
        wait_out_shortage(|| self.folder.sync())?;
        // Opened afresh, so that errors give its new name.
        let file = wait_out_shortage(|| self.folder.disk.open(&name, OpenMode::Write))?;
        *self.model.lock() = Some(name);
        Ok(Segment { file, stamp, size })
    }

    fn format(&self, spare: &Spare, stamp: Stamp, wanted: u64) -> Result<u64> {
        let file = self.open(&spare.path, OpenMode::Write)?;
        let present = file.size()?;
        let size = match self.fill(&*file, present, wanted) {
            Err(error) if error.is_out_of_space() => {
                file.set_size(spare.size).map(|()| spare.size)?
            }
            filled => filled.map(|()| wanted.max(present))?,
        };
        file.write_at(0, &stamp.encode(Kind::Segment))?;
        file.sync().map(|()| size)
    }

    /// Takes the oldest segment out of the log. Each is synced alone, or a power cut could bring
    /// back an older segment without the one that follows it. So after an error, sync the folder
    /// before retiring another.
    pub(crate) fn retire(&self, start: Lsn) -> Result<()> {
        let segment = self.folder.segment_path(start);
        if self.ready.lock().len() >= self.limit {
            self.folder.disk.remove(&segment)?;
            return self.folder.sync();
        }
        let size = self.folder.disk.open(&segment, OpenMode::Read)?.size()?;
        let path = self.new_path();
        self.folder.disk.rename(&segment, &path)?;
        self.folder.sync()?;
        self.ready.lock().push(Spare { path, size });
        Ok(())
    }
}

pub(crate) fn write_zeros(file: &dyn DiskFile, from: u64, to: u64) -> Result<()> {
    (from..to).step_by(ZEROS.len()).try_for_each(|offset| {
        file.write_at(offset, &ZEROS[..(to - offset).min(ZEROS.len() as u64) as usize])
    })
}
