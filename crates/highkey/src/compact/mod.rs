//! Gives space back to the file system, by rebuilding the files that would shrink.
//!
//! A rebuild is already safe beside readers, writers and snapshots, atomic under a crash, and
//! replicated. Moving pages within a file and cutting it would have to be all of that again, and
//! would leave sparse pages and needless buckets as they are. The price is room for one new file.

mod estimate;

use std::io::{self, ErrorKind};
use std::sync::Arc;

use highkey_core::{Error, PAGE_SIZE, PageStore, Result};

use self::estimate::rebuilt_pages;
use crate::Database;
use crate::checkpoint::despite_full_disk;
use crate::engine::Engine;
use crate::open_index::state::IndexState;

/// A file is rebuilt if that saves one of this many of its pages.
const LEAST_GAIN: u64 = 10;
/// What a rebuild needs besides its file: some log, which checkpoints give back as the disk fills.
const HEADROOM_BYTES: u64 = 512 << 10;

/// What [`Database::compact`] did. Sizes are of the indexes' files together, without the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CompactReport {
    /// Files that were rebuilt.
    pub files_rebuilt: u64,
    /// Files that were left as they are, since they had little to gain.
    pub files_kept: u64,
    /// The files' size when they were measured.
    pub bytes_before: u64,
    /// Their size when each had been rebuilt or kept.
    pub bytes_after: u64,
}

/// An index, and what a rebuild would do to its file.
struct Measured {
    index: Arc<IndexState>,
    bytes: u64,
    rebuilt_bytes: u64,
}

impl Database {
    /// Returns free space to the file system. It reads every index, rebuilds each file that would
    /// shrink by a tenth or more, and lets go of the log that is no longer needed.
    ///
    /// Readers, writers, snapshots and transactions carry on, and handles stay valid. An index's
    /// writers wait at the end of its [rebuild](crate::Index::reindex), and throughout a second one if
    /// they outran the first or swept a hash index meanwhile. A scan or a snapshot
    /// that is older keeps the old file's space until it ends. Each file is swapped atomically and
    /// durably, on standbys too. The entries of [dead rows](crate::Options::with_visibility) are
    /// left out, so an open transaction that has read an index which may have some conflicts.
    ///
    /// The disk needs room for one new file at a time. The smallest come first, so that they make
    /// room for the others. If one still does not fit, or is damaged, the rest are compacted all
    /// the same, and then the error names it.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let db = highkey::Database::open(&folder)?;
    /// let jobs = db.create_index("jobs", "id:int4")?;
    /// (0..50_000).try_for_each(|id| jobs.insert(id, 0).map(drop))?;
    /// jobs.delete_range(..49_000)?;
    /// let report = db.compact()?;
    /// assert!(report.bytes_after < report.bytes_before / 4);
    /// # Ok::<(), highkey::Error>(())
    /// ```
    pub fn compact(&self) -> Result<CompactReport> {
        let engine = self.engine();
        engine.files.check_writable()?;
        let names: Vec<String> = engine.catalog.lock().listings().names().cloned().collect();
        let mut failures = Failures { engine, first: None };
        for table in self.table_names() {
            failures.set_aside(engine.free_unused_values(&table))?;
        }
        let mut files = Vec::new();
        for name in names {
            files.extend(failures.set_aside(measure(engine, &name))?);
        }
        files.sort_by_key(|file| file.rebuilt_bytes);

        let mut report = CompactReport::default();
        for file in files {
            let is_worth_it = file.rebuilt_bytes + file.bytes / LEAST_GAIN <= file.bytes;
            let bytes = if is_worth_it { rebuild(engine, &file) } else { Ok(file.bytes) };
            let Some(bytes) = failures.set_aside(bytes)? else { continue };
            report.files_rebuilt += u64::from(is_worth_it);
            report.files_kept += u64::from(!is_worth_it);
            report.bytes_before += file.bytes;
            report.bytes_after += bytes;
        }
        shrink_log(engine)?;
        failures.first.map_or(Ok(report), Err)
    }
}

/// Keeps one index's trouble from holding up the others.
struct Failures<'a> {
    engine: &'a Engine,
    first: Option<Error>,
}

impl Failures<'_> {
    /// Fails only if the database cannot go on.
    fn set_aside<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(done) => return Ok(Some(done)),
            // It has been dropped meanwhile.
            Err(Error::NoSuchIndex { .. } | Error::NoSuchTable { .. }) => {}
            Err(error) if self.engine.files.check_writable().is_err() => return Err(error),
            Err(error) => _ = self.first.get_or_insert(error),
        }
        Ok(None)
    }
}

fn measure(engine: &Engine, name: &str) -> Result<Measured> {
    let index = engine.catalog.index(name)?;
    let (bytes, rebuilt_bytes) = (file_bytes(&index)?, rebuilt_pages(&index)? * PAGE_SIZE as u64);
    Ok(Measured { index, bytes, rebuilt_bytes })
}

fn file_bytes(index: &IndexState) -> Result<u64> {
    Ok(u64::from(index.pin()?.structure.store().page_count()) * PAGE_SIZE as u64)
}

/// Returns the size of the new file. One that is bound to fill the disk is not begun, since other
/// writers would suffer for it.
fn rebuild(engine: &Engine, file: &Measured) -> Result<u64> {
    let (folder, needed) = (engine.files.folder(), file.rebuilt_bytes + HEADROOM_BYTES);
    let too_little = || folder.disk.free_bytes(&folder.path).filter(|&free| free < needed);
    if too_little().is_some() {
        shrink_log(engine)?;
    }
    if let Some(free) = too_little() {
        let (name, [needed, free]) = (&file.index.name, [needed, free].map(|bytes| bytes >> 10));
        let why = format!(
            "the new file of {name:?} needs {needed} KiB, and {free} KiB are free; make room and try again"
        );
        let path = folder.index(file.index.pin()?.id());
        return Err(Error::io("compact", &path, io::Error::new(ErrorKind::StorageFull, why)));
    }
    engine.lifecycle.rebuild_unchanged(&file.index)?;
    file_bytes(&file.index)
}

fn shrink_log(engine: &Engine) -> Result<()> {
    engine.files.check_writable()?;
    despite_full_disk(engine.checkpointer.checkpoint_and_shrink())
}
