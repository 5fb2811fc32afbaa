//! The names in a log's folder.
//!
//! Invariant: a segment is named after the position of its first byte, and gets that name only once
//! its header and all the log before it are synced.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use highkey_core::{Disk, DiskFile, Error, Lsn, OpenMode, Result, sync_name_of_dir};

use crate::format::{Kind, Stamp, corrupt};

const SEGMENT: &str = ".log";
pub(crate) const WRITER_LOCK: &str = "writer.lock";
pub(crate) const RETENTION_LOCK: &str = highkey_core::windows_names::FREQUENT_LOCK;

#[derive(Clone, Debug)]
pub(crate) struct Folder {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) dir: PathBuf,
}

/// An open segment with a sound header.
#[derive(Debug)]
pub(crate) struct Segment {
    pub(crate) file: Box<dyn DiskFile>,
    pub(crate) stamp: Stamp,
    pub(crate) size: u64,
}

impl Segment {
    pub(crate) fn start(&self) -> Lsn {
        self.stamp.point.lsn
    }
}

impl Folder {
    pub(crate) fn new(disk: Arc<dyn Disk>, dir: impl AsRef<Path>) -> Folder {
        Folder { dir: disk.anchor(dir.as_ref()), disk }
    }

    /// Creates the folder, durably, unless it exists.
    pub(crate) fn create(&self) -> Result<()> {
        self.disk.create_dir(&self.dir)?;
        sync_name_of_dir(&*self.disk, &self.dir)
    }

    /// Opens a file, and holds its permissions to those of `model` if there is one.
    pub(crate) fn open(
        &self,
        path: &Path,
        mode: OpenMode,
        model: Option<&Path>,
    ) -> Result<Box<dyn DiskFile>> {
        match model {
            Some(model) => self.disk.open_like(path, mode, model),
            None => self.disk.open(path, mode),
        }
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.disk.sync_dir(&self.dir)
    }

    pub(crate) fn numbered_path(&self, number: u64, suffix: &str) -> PathBuf {
        self.dir.join(format!("{number:016x}{suffix}"))
    }

    /// The numbers of the files that [`Folder::numbered_path`] named with `suffix`, ascending.
    pub(crate) fn numbered(&self, suffix: &str) -> Result<Vec<u64>> {
        let number = |name: &String| {
            let digits = name.strip_suffix(suffix)?;
            u64::from_str_radix(digits, 16).ok().filter(|number| format!("{number:016x}") == digits)
        };
        Ok(self.disk.list(&self.dir)?.iter().filter_map(number).collect())
    }

    pub(crate) fn segment_path(&self, start: Lsn) -> PathBuf {
        self.numbered_path(start.0, SEGMENT)
    }

    /// Where each segment starts, ascending.
    pub(crate) fn segments(&self) -> Result<Vec<Lsn>> {
        Ok(self.numbered(SEGMENT)?.into_iter().map(Lsn).collect())
    }

    /// Which of `segments` holds `position`; for `None`, the oldest.
    pub(crate) fn locate(&self, segments: &[Lsn], position: Option<Lsn>) -> Result<Lsn> {
        let oldest = *segments.first().ok_or_else(|| self.missing("it has no segments".into()))?;
        let position = position.unwrap_or(oldest);
        let holder = segments.iter().rfind(|&&start| start <= position);
        holder.copied().ok_or_else(|| self.lost(position))
    }

    pub(crate) fn open_segment(&self, start: Lsn, mode: OpenMode) -> Result<Segment> {
        let file = self.disk.open(&self.segment_path(start), mode)?;
        let stamp = read_stamp(Kind::Segment, &*file)?;
        if stamp.point.lsn != start {
            return Err(corrupt(file.path(), 0, "the segment's header does not match its name"));
        }
        Ok(Segment { size: file.size()?, file, stamp })
    }

    pub(crate) fn lost(&self, position: Lsn) -> Error {
        self.missing(format!(
            "the segment that held position {position} has been recycled or removed; start again \
             from a new backup"
        ))
    }

    fn missing(&self, why: String) -> Error {
        Error::io("read the log in", &self.dir, io::Error::new(ErrorKind::NotFound, why))
    }
}

pub(crate) fn read_stamp(kind: Kind, file: &dyn DiskFile) -> Result<Stamp> {
    let mut bytes = [0; Stamp::SIZE];
    file.read_at(0, &mut bytes)?;
    Stamp::decode(kind, &bytes, file.path())
}

/// Turns "not found" into `None`.
pub(crate) fn if_found<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.io_kind() == Some(ErrorKind::NotFound) => Ok(None),
        outcome => outcome.map(Some),
    }
}
