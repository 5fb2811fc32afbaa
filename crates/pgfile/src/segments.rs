//! A relation's blocks, which are kept in files of 1 GB: `FILE`, `FILE.1`, `FILE.2` and so on.
//!
//! Invariant: a segment counts only if the one before it is full.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use highkey_core::{Disk, DiskFile, Error, OpenMode, PAGE_SIZE, Page, PageId, Result};
use highkey_page::{NodeLayout, Postgres};

use crate::checksum::{Checksums, has_checksum};

const SEGMENT_BYTES: u64 = 1 << 30;

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn segment_path(first: &Path, number: usize) -> PathBuf {
    if number == 0 { first.to_owned() } else { with_suffix(first, &format!(".{number}")) }
}

/// The segments of an existing relation.
#[derive(Debug)]
pub(crate) struct Segments {
    files: Vec<Box<dyn DiskFile>>,
    /// More than [`SEGMENT_BYTES`] if the segments were joined, or the server built otherwise.
    segment_bytes: u64,
    last_bytes: u64,
    pub(crate) checksums: Checksums,
}

impl Segments {
    pub(crate) fn open(disk: &dyn Disk, path: &Path) -> Result<Segments> {
        let first = disk.open(path, OpenMode::Read)?;
        let last_bytes = first.size()?;
        let segment_bytes = last_bytes.max(SEGMENT_BYTES);
        let checksums = Checksums::On;
        let mut segments = Segments { files: vec![first], segment_bytes, last_bytes, checksums };
        while segments.last_bytes == segment_bytes {
            match disk.open(&segment_path(path, segments.files.len()), OpenMode::Read) {
                Ok(file) => {
                    segments.last_bytes = file.size()?.min(segment_bytes);
                    segments.files.push(file);
                }
                Err(error) if error.io_kind() == Some(ErrorKind::NotFound) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(segments)
    }

    pub(crate) fn path(&self) -> &Path {
        self.files[0].path()
    }

    pub(crate) fn page_count(&self) -> u32 {
        let bytes = (self.files.len() as u64 - 1) * self.segment_bytes + self.last_bytes;
        (bytes / PAGE_SIZE as u64).try_into().unwrap_or(u32::MAX)
    }

    /// Whether a page was written without a checksum, which no cluster that keeps them does.
    pub(crate) fn lacks_a_checksum(&self) -> Result<bool> {
        for id in (0..self.page_count()).map(PageId) {
            let page = self.read(id)?;
            if page.special() == Postgres::LINKS_AT && !has_checksum(&page) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Fails if the last segment ends inside a page.
    pub(crate) fn check_length(&self) -> Result<()> {
        if self.last_bytes.is_multiple_of(PAGE_SIZE as u64) {
            return Ok(());
        }
        let file = self.files[self.files.len() - 1].path().to_owned();
        let damage = "the file ends inside a page".into();
        Err(Error::CorruptFile { file, offset: self.last_bytes, damage })
    }

    pub(crate) fn read(&self, id: PageId) -> Result<Box<Page>> {
        let (at, mut page) = (u64::from(id.0) * PAGE_SIZE as u64, Page::boxed());
        let file = self.files.get((at / self.segment_bytes) as usize);
        match file.map(|file| file.read_at(at % self.segment_bytes, page.bytes_mut())) {
            Some(Ok(PAGE_SIZE)) => Ok(page),
            Some(Err(error)) => Err(error),
            _ => Err(self.missing(id)),
        }
    }

    fn missing(&self, id: PageId) -> Error {
        let mut damage = format!("does not exist in a file of {} pages", self.page_count());
        if self.last_bytes == self.segment_bytes {
            let next = segment_path(self.path(), self.files.len());
            damage += &format!(" (was the segment {} left behind?)", next.display());
        }
        Error::corrupt(self.path(), id, damage)
    }
}

/// Writes a relation under temporary names, so that a failure leaves any old one as it was.
pub(crate) struct SegmentWriter<'a> {
    disk: &'a dyn Disk,
    path: &'a Path,
    /// The segments that have not been given their names yet.
    files: Vec<Box<dyn DiskFile>>,
    written: u64,
}

impl<'a> SegmentWriter<'a> {
    pub(crate) fn create(disk: &'a dyn Disk, path: &'a Path) -> Result<SegmentWriter<'a>> {
        let mut writer = SegmentWriter { disk, path, files: Vec::new(), written: 0 };
        writer.start_segment()?;
        Ok(writer)
    }

    pub(crate) fn push(&mut self, page: &Page) -> Result<()> {
        self.files[self.files.len() - 1].write_at(self.written % SEGMENT_BYTES, page.bytes())?;
        self.written += PAGE_SIZE as u64;
        // Even if it stays empty: after a full segment, a reader would take in any stray file.
        if self.written.is_multiple_of(SEGMENT_BYTES) { self.start_segment() } else { Ok(()) }
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.files.iter().try_for_each(|file| file.sync())?;
        let old = Segments::open(self.disk, self.path).map_or(0, |old| old.files.len());
        let count = self.files.len();
        while let Some(last) = self.files.last() {
            self.disk.rename(last.path(), &segment_path(self.path, self.files.len() - 1))?;
            self.files.pop();
        }
        (count..old).try_for_each(|stale| self.disk.remove(&segment_path(self.path, stale)))?;
        let folder = self.path.parent().filter(|folder| !folder.as_os_str().is_empty());
        self.disk.sync_dir(folder.unwrap_or(Path::new(".")))
    }

    fn start_segment(&mut self) -> Result<()> {
        let path = with_suffix(&segment_path(self.path, self.files.len()), ".partial");
        self.files.push(self.disk.open(&path, OpenMode::Create)?);
        Ok(())
    }
}

impl Drop for SegmentWriter<'_> {
    fn drop(&mut self) {
        for file in &self.files {
            // The error that led here is the one to report.
            let _ = self.disk.remove(file.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use highkey_core::OsDisk;

    use super::*;

    const SEGMENT_PAGES: u32 = (SEGMENT_BYTES / PAGE_SIZE as u64) as u32;

    #[test]
    fn a_relation_spans_segments_and_takes_them_along_when_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut page) = (folder.path().join("index"), Page::boxed());
        let mut writer = SegmentWriter::create(&OsDisk, &path).unwrap();
        writer.written = SEGMENT_BYTES - PAGE_SIZE as u64;
        for mark in [1, 2, 3] {
            page.set_u32(100, mark);
            writer.push(&page).unwrap();
        }
        writer.finish().unwrap();
        assert_eq!(OsDisk.list(folder.path()).unwrap(), ["index", "index.1"]);

        let segments = Segments::open(&OsDisk, &path).unwrap();
        let mark = |id| segments.read(PageId(id)).map(|page| page.u32_at(100)).ok();
        assert_eq!(segments.page_count(), SEGMENT_PAGES + 2);
        let marks: Vec<_> = (SEGMENT_PAGES - 1..SEGMENT_PAGES + 3).map(mark).collect();
        assert_eq!(marks, [Some(1), Some(2), Some(3), None]);

        drop(SegmentWriter::create(&OsDisk, &path).unwrap());
        assert_eq!(OsDisk.list(folder.path()).unwrap(), ["index", "index.1"]);
        SegmentWriter::create(&OsDisk, &path).unwrap().finish().unwrap();
        assert_eq!(OsDisk.list(folder.path()).unwrap(), ["index"]);
    }
}
