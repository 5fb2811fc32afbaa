//! Hash indexes as members of a database: their definition, their build, and what [`Index`] offers
//! only for them. Logging, recovery, standbys and backups treat their files as any other.

mod session;

use highkey_buffer::PoolFile;
use highkey_core::{Error, Result, Tid};
use highkey_hash::{BuildPlan, CountRule, HashIndex, HashOptions, HashStats, Shape};
use highkey_key::ToValues;
use highkey_nbtree::{Sorter, Uniqueness, VacuumReport};
use highkey_page::Entry;

pub use self::session::Session;
use crate::engine::Engine;
use crate::index::file::{Fill, Structure};
use crate::index::read::encode_prefix;
use crate::storage::journal::FileLog;
use crate::storage::wire::{Put, Take};
use crate::{Index, IndexOptions, Layout, Row, invalid};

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
            None => "a B-tree",
            Some(hash) if hash.lossy => "a lossy hash index",
            Some(_) => "a hash index",
        }
    }
}

pub(crate) fn encode_options(options: HashOptions, out: &mut Vec<u8>) {
    out.put_number(options.entries_per_bucket.unwrap_or(0));
    out.push(options.lossy.into());
    out.put_number(options.seed);
}

pub(crate) fn decode_options(input: &mut &[u8]) -> Option<HashOptions> {
    let mut options = HashOptions::new();
    options.entries_per_bucket = Some(input.take_number()?).filter(|&fixed| fixed > 0);
    Some(options.with_lossy(input.take_byte()? != 0).with_seed(input.take_number()?))
}

/// Makes a hash index in `store`, of the entries that `fill` has planned.
pub(crate) fn build(
    engine: &Engine,
    options: &IndexOptions,
    store: PoolFile,
    log: FileLog,
    fill: Option<Fill<'_>>,
) -> Result<HashFile> {
    let (schema, hash) = (options.schema()?, options.hash.expect("it is a hash index"));
    let Some(Fill::Hashed(plan, sorter)) = fill else {
        return HashIndex::create(schema, store, log, hash);
    };
    let mut loader = HashIndex::bulk_load(schema, store, log, plan)?;
    sorter.finish(|entry| {
        if engine.journal.pacer.is_overdue() {
            engine.admit_writer()?;
        }
        loader.push(entry.key, entry.tid)
    })?;
    loader.finish()
}

/// Plans a copy of `old` with other settings, of the rows that `keep` picks.
pub(crate) fn refill(
    engine: &Engine,
    old: &HashFile,
    options: &IndexOptions,
    keep: impl Fn(Tid) -> bool,
) -> Result<Fill<'static>> {
    let mut plan = BuildPlan::new(options.hash.expect("an index keeps its kind"));
    let spill = engine.folder.spill(engine.next_sort_number());
    let mut sorter = Sorter::new(engine.options.cache_bytes / 2, engine.folder.disk.clone(), spill);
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

#[inline]
pub(crate) fn first(index: &HashFile, key: &[u8]) -> Result<Option<Tid>> {
    match index.first(key)? {
        None => expect_whole(index, key).map(|()| None),
        found => Ok(found),
    }
}

/// Leading columns match no entry, and "none" would be a wrong answer.
fn expect_whole(index: &HashFile, key: &[u8]) -> Result<()> {
    let (given, needed) = (index.schema().whole_columns(key), index.schema().key_columns().len());
    if given == needed {
        return Ok(());
    }
    Err(invalid(format_args!("a hash index needs all {needed} columns of its key, not {given}")))
}

pub(crate) fn vacuum(index: &HashFile) -> Result<VacuumReport> {
    index.vacuum().map(vacuum_report)
}

pub(crate) fn delete_where(
    index: &HashFile,
    mut doomed: impl FnMut(Row<'_>) -> bool,
) -> Result<VacuumReport> {
    index.delete_where(|key, tid| doomed(row(index, key, tid))).map(vacuum_report)
}

fn row<'a>(index: &'a HashFile, stored: &'a [u8], tid: Tid) -> Row<'a> {
    Row::new(index.schema(), Entry::new(if index.options().lossy { &[] } else { stored }, tid))
}

fn vacuum_report(done: highkey_hash::VacuumReport) -> VacuumReport {
    let mut report = VacuumReport::default();
    (report.entries_removed, report.pages_freed) = (done.entries_removed, done.pages_freed);
    report
}

#[cold]
pub(crate) fn needs_tree() -> Error {
    invalid("this needs a B-tree: a hash index has no order, and finds only whole keys")
}

impl Index {
    /// The row ids of all entries with this key. A tree also takes leading columns, and gives them
    /// in its order. A hash index gives them ascending; if it is lossy, they are only candidates.
    pub fn get_all(&self, key: impl ToValues) -> Result<Vec<Tid>> {
        let file = self.state.pin()?;
        let Structure::Hash(index) = &file.structure else {
            return self.prefix(key)?.tids().collect();
        };
        let key = encode_prefix(self.schema(), key)?;
        expect_whole(index, &key)?;
        index.get(&key)
    }

    /// Shows `visit` every entry, until it fails. A hash index shows them in no order, and if it is
    /// lossy, without keys. `visit` may run under a page's latch, and must not use the database.
    pub fn for_each(&self, mut visit: impl FnMut(Row<'_>) -> Result<()>) -> Result<()> {
        match &self.state.pin()?.structure {
            Structure::Hash(index) => index.for_each_entry(|key, tid| visit(row(index, key, tid))),
            _ => self.scan()?.map_rows(visit).collect(),
        }
    }

    /// Measures a hash index by reading all of it. Beside writers the figures are approximate.
    pub fn hash_shape(&self) -> Result<Shape> {
        self.with_hash(HashIndex::shape)?
    }

    /// What a hash index has done since it was opened or rebuilt.
    pub fn hash_stats(&self) -> Result<HashStats> {
        self.with_hash(HashIndex::stats)
    }

    /// Sets how [`Session`]s count their writes to a hash index, until it is next opened or rebuilt.
    pub fn set_count_rule(&self, rule: CountRule) -> Result<()> {
        self.with_hash(|index| index.set_count_rule(rule))
    }

    fn with_hash<T>(&self, read: impl FnOnce(&HashFile) -> T) -> Result<T> {
        match &self.state.pin()?.structure {
            Structure::Hash(index) => Ok(read(index)),
            _ => {
                Err(invalid(format_args!("index {:?} is a B-tree, not a hash index", self.name())))
            }
        }
    }
}
