//! Runs steps on a real database, and reads it back as a model.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use highkey::{
    CheckDepth, Database, Error, HashOptions, Index, IndexOptions, Layout, Options, Registry,
    Result, Row,
};
use highkey_core::windows_names::SCRATCH;
use highkey_plugin_fixtures::Erratic;
use highkey_sim::{Fault, SimDisk};

use crate::model::{self, Answer, Entries, Model};
use crate::script::{Name, Op, Share, Verb, Write};

/// Where the database is on its simulated disk.
pub const FOLDER: &str = "/db";

/// A frame with its header.
const PAGE_BYTES: usize = 8448;

/// The sizes of one experiment. They are tiny, so that every rare path is common.
#[derive(Clone, Copy, Debug)]
pub struct Rig {
    /// Bytes added to each key. With 1,500, a hundred entries make a tree of three levels.
    pub padding: usize,
    /// Pages in the cache.
    pub cache_pages: usize,
    /// Log between checkpoints.
    pub checkpoint_bytes: u64,
    /// The size of a log segment.
    pub segment_bytes: u64,
    /// Whether replayed pages are compared with the writer's, which has recovery keep the log's order.
    pub compares_pages: bool,
}

impl Rig {
    /// Large keys, the smallest cache, and a log that is soon reused.
    pub const SMALL: Rig = Rig {
        padding: 1500,
        cache_pages: 17,
        checkpoint_bytes: 200 << 10,
        segment_bytes: 64 << 10,
        compares_pages: true,
    };

    /// Options for these sizes, without background threads.
    pub fn options(&self, disk: &SimDisk) -> Options {
        let registry = Registry::builtin();
        registry.register(Erratic::definition(0)).expect("its name is usable");
        Options::new()
            .with_registry(registry)
            .with_disk(disk.shared())
            .with_cache_bytes(self.cache_pages * PAGE_BYTES)
            .with_checkpoint_bytes(self.checkpoint_bytes)
            .with_log_segment_bytes(self.segment_bytes)
            .with_background_threads(false)
            .with_consistency_checks(self.compares_pages)
    }

    /// Keys sort as their numbers do. Neighbours differ only at the end, which makes long pivots,
    /// but a page holds several such groups, which keeps its common prefix short.
    pub fn key(&self, number: u32) -> String {
        format!("{:05}{}{number:06}", number / 3, "-".repeat(self.padding))
    }

    pub(crate) fn number(row: Row<'_>) -> Result<u32> {
        let key: std::borrow::Cow<'_, str> = row.key()?;
        Ok(key[key.len() - 6..].parse().expect("every key ends with its number"))
    }

    pub(crate) fn perform(&self, db: &Database, share: Share, op: &Op) -> Result<Answer> {
        match self.attempt(db, share, op) {
            Err(
                Error::DuplicateKey { .. } | Error::NoSuchIndex { .. } | Error::IndexExists { .. },
            ) => Ok(Answer::Refused),
            outcome => outcome,
        }
    }

    fn attempt(&self, db: &Database, share: Share, op: &Op) -> Result<Answer> {
        match op {
            Op::Write(write) => return self.write(db, *write),
            Op::Batch(writes) => self.batch(db, writes)?,
            Op::DeleteRange(name, keys) => {
                let index = db.index(name.text())?;
                let doomed = |key| keys.contains(&key) && share.has(key);
                let report = match share.of {
                    1 if *name != Name::Hash => {
                        index.delete_range(self.key(keys.start)..self.key(keys.end))?
                    }
                    _ => index.delete_where(|row| Rig::number(row).is_ok_and(doomed))?,
                };
                return Ok(Answer::Removed(report.entries_removed));
            }
            Op::Vacuum(name) => _ = db.index(name.text())?.vacuum()?,
            Op::Reindex(name, layout) => {
                let index = db.index(name.text())?;
                let layout = if *name == Name::Hash { Layout::default() } else { *layout };
                index.reindex(index.options().with_layout(layout))?;
            }
            Op::Create(name, layout) => _ = db.create_index(name.text(), define(*name, *layout))?,
            Op::Build(layout, keys) => {
                let name = Name::Passing;
                let mut builder = db.build_index(name.text(), define(name, *layout))?;
                keys.iter().try_for_each(|&key| builder.push(self.key(key), 0))?;
                builder.finish()?;
            }
            Op::Drop => db.drop_index(Name::Passing.text())?,
            Op::Commit => db.commit()?,
            Op::Checkpoint => db.checkpoint()?,
        }
        Ok(Answer::Done)
    }

    fn write(&self, db: &Database, write: Write) -> Result<Answer> {
        let (index, key) = (db.index(write.index.text())?, self.key(write.key));
        match (write.verb, write.index) {
            (Verb::Insert, Name::Map) => index.insert_with(key, write.row, write.value),
            (Verb::Insert, Name::Hash) => db.session().insert(&index, key, write.row),
            (Verb::Delete, Name::Hash) => db.session().delete(&index, key, write.row),
            (Verb::Insert, _) => index.insert(key, write.row),
            (Verb::Delete, _) => index.delete(key, write.row),
            (Verb::Put, _) => return index.put(key, write.row, write.value).map(|()| Answer::Done),
        }
        .map(Answer::Changed)
    }

    fn batch(&self, db: &Database, writes: &[Write]) -> Result<()> {
        let mut batch = db.batch();
        for write in writes {
            let (index, key) = (db.index(write.index.text())?, self.key(write.key));
            match (write.verb, write.index) {
                (Verb::Insert, Name::Map) => batch.insert_with(&index, key, write.row, write.value),
                (Verb::Insert, _) => batch.insert(&index, key, write.row),
                (Verb::Delete, _) => batch.delete(&index, key, write.row),
                (Verb::Put, _) => batch.put(&index, key, write.row, write.value),
            }?;
        }
        batch.apply()
    }
}

/// Cuts the power under a database's last handles, which get no chance to close it.
pub fn cut_power<T>(disk: &SimDisk, handles: T) {
    disk.inject(Fault::PowerCut, 0);
    drop(handles);
    disk.power_cut();
}

/// Ends the process in the same way, but the system's cache stays.
pub fn kill<T>(disk: &SimDisk, handles: T) {
    disk.inject(Fault::Kill, 0);
    drop(handles);
    disk.kill();
}

fn define(name: Name, layout: Layout) -> IndexOptions {
    match name {
        Name::Map => IndexOptions::new("key:text;value:int4")
            .unique()
            .with_layout(layout)
            .with_policy("dense"),
        Name::Hash => IndexOptions::new("key:text")
            .with_hash(HashOptions::new().with_seed(1).with_entries_per_bucket(6)),
        Name::Plain => IndexOptions::new("key:text").with_layout(layout),
        Name::Passing => define(Name::Plain, layout).with_policy(Erratic::NAME),
    }
}

pub(crate) fn read(db: &Database) -> Result<Model> {
    let (mut model, names) = (Model::default(), db.index_names());
    for name in Name::ALL.into_iter().filter(|name| names.iter().any(|it| it == name.text())) {
        model.0.insert(name, read_index(db, name)?);
    }
    Ok(model)
}

pub(crate) fn read_index(db: &Database, name: Name) -> Result<Entries> {
    let index = db.index(name.text())?;
    if name == Name::Hash {
        return read_hash(&index);
    }
    let entries = index.scan()?.map_rows(|row| {
        let value = if name == Name::Map { row.included()? } else { 0 };
        Ok(((Rig::number(row)?, row.tid().0), value))
    });
    entries.collect()
}

/// Lists the keys, and then takes their rows from lookups.
fn read_hash(index: &Index) -> Result<Entries> {
    let (mut keys, mut entries) = (BTreeMap::new(), Entries::new());
    index.for_each(|row| {
        keys.insert(Rig::number(row)?, row.key::<String>()?);
        Ok(())
    })?;
    for (number, key) in keys {
        for row in index.get_all(key)? {
            *entries.entry((number, row.0)).or_default() += 1;
        }
    }
    Ok(entries)
}

/// Reads a database that nobody is writing, after the full check of each index.
pub(crate) fn audit(db: &Database) -> anyhow::Result<Model> {
    let model = read(db)?;
    for (name, entries) in &model.0 {
        let report = db.index(name.text())?.check(CheckDepth::Entries)?;
        ensure!(report.is_sound(), "index {} fails its check: {report}", name.text());
        let (scanned, held) = (model::count(*name, entries), report.entries);
        ensure!(scanned == held, "a scan of {} gave {scanned} of {held} entries", name.text());
    }
    Ok(model)
}

/// Fails if a recovered folder has a file that belongs to no index.
pub(crate) fn expect_no_strays(disk: &SimDisk, db: &Database) -> anyhow::Result<()> {
    let mut names = disk.all_names(db.path()).context("listing the folder")?;
    names.retain(|it| it.starts_with(|c: char| c.is_ascii_digit()) || it.starts_with(SCRATCH));
    let indexes = db.index_names();
    ensure!(names.len() == indexes.len(), "files {names:?} are left for indexes {indexes:?}");
    Ok(())
}
