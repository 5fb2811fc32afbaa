//! Describes log records to people.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::path::PathBuf;

use highkey_core::{FileId, LoggedRecord, Lsn, Result};
use highkey_wal::Reader;

use crate::storage::listings::Change;
use crate::storage::record::{Note, OwnRecord, Record};

/// One record of the log. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogRecord {
    /// Its position: where it ends.
    pub lsn: Lsn,
    /// Its size in the log.
    pub bytes: u64,
    /// How much of that is whole pages.
    pub image_bytes: u64,
    /// Its type, as in `btree/insert` or `batch/intent`.
    pub name: &'static str,
    /// The file that it concerns.
    pub file: Option<FileId>,
    /// What else it says.
    pub detail: String,
}

/// The records of one type, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordTotals {
    /// How many there are.
    pub records: u64,
    /// Their size in the log.
    pub bytes: u64,
    /// How much of that is whole pages.
    pub image_bytes: u64,
}

/// An iterator over a log's records, from [`Source::records`](crate::Source::records). It ends
/// after its first error.
#[derive(Debug)]
pub struct LogRecords {
    reader: Option<Reader>,
    path: PathBuf,
    totals: BTreeMap<&'static str, RecordTotals>,
}

impl LogRecords {
    pub(super) fn new(reader: Reader, path: PathBuf) -> LogRecords {
        LogRecords { reader: Some(reader), path, totals: BTreeMap::new() }
    }

    /// The records returned so far, by type.
    pub fn totals(&self) -> &BTreeMap<&'static str, RecordTotals> {
        &self.totals
    }

    fn read(&mut self) -> Result<Option<LogRecord>> {
        let Some(reader) = &mut self.reader else { return Ok(None) };
        let Some(entry) = reader.next_record()? else { return Ok(None) };
        let ((name, file, detail), image_bytes) = match Record::decode(entry, &self.path)? {
            Record::Pages(pages, note) => {
                let images = pages.changes().iter().filter_map(|change| change.image);
                (describe_pages(&pages, note), images.map(|image| image.size() as u64).sum())
            }
            Record::Own(record) => (describe(record), 0),
        };
        let (bytes, totals) = (entry.end.0 - entry.start.0, self.totals.entry(name).or_default());
        totals.records += 1;
        totals.bytes += bytes;
        totals.image_bytes += image_bytes;
        Ok(Some(LogRecord { lsn: entry.end, bytes, image_bytes, name, file, detail }))
    }
}

impl Iterator for LogRecords {
    type Item = Result<LogRecord>;

    fn next(&mut self) -> Option<Result<LogRecord>> {
        self.read().inspect_err(|_| self.reader = None).transpose()
    }
}

type Description = (&'static str, Option<FileId>, String);

fn describe_pages(record: &LoggedRecord<'_>, note: Note<'_>) -> Description {
    let pages = record.changes().iter().map(|change| match change.image {
        Some(_) => format!("page {} (image)", change.id),
        None => format!("page {}", change.id),
    });
    let mut detail = pages.collect::<Vec<_>>().join(", ");
    if let Some((batch, step)) = note.step {
        let _ = write!(detail, ", batch {} step {step}", batch.0);
    }
    if let Some(count) = highkey_hash::describe_record(record) {
        let _ = write!(detail, ", {count}");
    }
    let kind = record.label().kind;
    let name = highkey_nbtree::record_name(kind).or_else(|| highkey_hash::record_name(kind));
    (name.unwrap_or("unknown"), Some(record.label().file), detail)
}

fn describe(record: OwnRecord<'_>) -> Description {
    match record {
        OwnRecord::Checkpoint { redo } => ("checkpoint", None, format!("redo from {redo}")),
        OwnRecord::Catalog(Change::Begin(file, name, options)) => {
            let form = options.hash().map_or(options.layout().name(), |_| "hash");
            ("catalog/begin", Some(file), format!("index {name:?}, {form}"))
        }
        OwnRecord::Catalog(Change::Publish(file)) => ("catalog/publish", Some(file), String::new()),
        OwnRecord::Catalog(Change::Discard(file)) => ("catalog/discard", Some(file), String::new()),
        OwnRecord::Catalog(Change::Redefine(file, options)) => {
            let policy = options.policy().unwrap_or_default();
            ("catalog/redefine", Some(file), format!("policy {policy:?}"))
        }
        OwnRecord::Steps(batch, steps) => {
            ("batch/steps", None, format!("batch {}, {} steps", batch.0, steps.count()))
        }
        OwnRecord::Intent(batch, steps) => {
            ("batch/intent", None, format!("batch {}, {} steps", batch.0, steps.count()))
        }
        OwnRecord::Done(batch) => ("batch/done", None, format!("batch {}", batch.0)),
    }
}

impl fmt::Display for LogRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>12} {:>7} B  {:<16}", self.lsn, self.bytes, self.name)?;
        self.file.iter().try_for_each(|file| write!(f, " file {file}"))?;
        if self.detail.is_empty() { Ok(()) } else { write!(f, " {}", self.detail) }
    }
}
