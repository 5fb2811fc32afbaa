//! Hash indexes as members of a database: their definition and their build. Logging, recovery,
//! standbys and backups treat their files as any other.

use highkey_buffer::PoolFile;
use highkey_core::{Error, IndexKind, Result, Tid};
use highkey_hash::{BuildPlan, HashIndex, HashOptions};
use highkey_nbtree::{Uniqueness, VacuumReport};
use highkey_page::Entry;

use super::Fill;
use crate::storage::file_log::FileLog;
use crate::storage::files::Files;
use crate::{IndexOptions, Layout, invalid};

pub(crate) type HashFile = HashIndex<PoolFile, FileLog>;

impl IndexOptions {
    /// Makes it a hash index with the default [`HashOptions`]. That finds whole keys faster than a
    /// tree, but has no order, uniqueness or included columns, and keeps an entry that is inserted
    /// twice as two.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let db = highkey::Database::open(&folder)?;
    /// let by_url = db.create_index("by_url", highkey::IndexOptions::new("url:text").hashed())?;
    /// by_url.insert("https://example.com/", 7)?;
    /// assert_eq!(by_url.get_all("https://example.com/")?, [highkey::Tid(7)]);
    /// # Ok::<(), highkey::Error>(())
    /// ```
    #[must_use]
    pub fn hashed(self) -> IndexOptions {
        self.with_hash(HashOptions::new())
    }

    /// Makes it a hash index with these settings.
    #[must_use]
    pub fn with_hash(mut self, options: HashOptions) -> IndexOptions {
        self.hash = Some(options);
        self
    }

    /// The settings of a hash index, or `None` for a tree.
    pub fn hash(&self) -> Option<HashOptions> {
        self.hash
    }

    /// Refuses a hash index with a setting that only a tree could honour.
    pub(crate) fn validate_kind(&self) -> Result<()> {
        if self.part.is_some() && (self.hash.is_some() || self.layout() != Layout::Packed) {
            return Err(invalid("the parts of a table are B-trees in the packed layout"));
        }
        let Some(hash) = self.hash else { return Ok(()) };
        let tree_settings = [
            (self.uniqueness() != Uniqueness::None, "uniqueness"),
            (self.layout() != Layout::default(), "choice of layout"),
            (self.policy().is_some(), "split policy"),
            (self.fill_factor() != IndexOptions::new("").fill_factor(), "fill factor"),
            (!self.deduplication(), "deduplication to turn off"),
        ];
        match tree_settings.into_iter().find(|&(is_set, _)| is_set) {
            Some((_, what)) => {
                Err(invalid(format_args!("a hash index has no {what}; use a B-tree")))
            }
            None => hash.validate(&self.schema()?),
        }
    }

    /// The kind of index, for messages. Indexes of one kind give the same answers.
    pub(crate) fn kind_name(&self) -> &'static str {
        match self.hash {
            None if self.part.is_some() => "part of a table",
            None => "a B-tree",
            Some(hash) if hash.lossy => "a lossy hash index",
            Some(_) => "a hash index",
        }
    }
}

/// Makes a hash index in `store`, of the entries that `fill` has planned.
pub(crate) fn build(
    options: &IndexOptions,
    store: PoolFile,
    log: FileLog,
    fill: Option<Fill<'_>>,
    pace: impl Fn() -> Result<()>,
) -> Result<HashFile> {
    let (schema, hash) = (options.schema()?, options.hash.expect("it is a hash index"));
    let Some(Fill::Hashed(plan, sorter)) = fill else {
        return HashIndex::create(schema, store, log, hash);
    };
    let mut loader = HashIndex::bulk_load(schema, store, log, plan)?;
    sorter.finish(|entry| {
        pace()?;
        loader.push(entry.key, entry.tid)
    })?;
    loader.finish()
}

/// Plans a copy of `old` with other settings, of the rows that `keep` picks.
pub(crate) fn refill(
    files: &Files,
    old: &HashFile,
    options: &IndexOptions,
    keep: impl Fn(Tid) -> bool,
) -> Result<Fill<'static>> {
    let mut plan = BuildPlan::new(options.hash.expect("an index keeps its kind"));
    let mut sorter = files.sorter();
    plan.add_all(old, keep, |planned, tid| sorter.push(Entry::new(planned, tid)))?;
    Ok(Fill::Hashed(plan, Box::new(sorter)))
}

/// The key of an entry that a hash index can hold whole.
#[inline]
pub(crate) fn key_of(entry: Entry<'_>) -> Result<&[u8]> {
    match entry.included {
        [] => Ok(entry.key),
        _ => Err(invalid("a hash index has no included columns; use a B-tree")),
    }
}

/// What a lookup has found, unless that is nothing because its key was not whole.
#[inline]
pub(crate) fn if_whole(index: &HashFile, key: &[u8], found: Option<Tid>) -> Result<Option<Tid>> {
    if found.is_none() { expect_whole(index, key).map(|()| None) } else { Ok(found) }
}

/// Leading columns match no entry, and "none" would be a wrong answer.
pub(crate) fn expect_whole(index: &HashFile, key: &[u8]) -> Result<()> {
    let (given, needed) = (index.schema().whole_columns(key), index.schema().key_columns().len());
    if given == needed {
        return Ok(());
    }
    Err(invalid(format_args!("a hash index needs all {needed} columns of its key, not {given}")))
}

pub(crate) fn report(done: highkey_hash::VacuumReport) -> VacuumReport {
    let mut report = VacuumReport::default();
    (report.entries_removed, report.pages_freed) = (done.entries_removed, done.pages_freed);
    report
}

#[cold]
pub(crate) fn needs_tree(hash: &HashFile) -> Error {
    Error::WrongKind { index: hash.log().index_name.clone(), needed: IndexKind::Tree }
}
