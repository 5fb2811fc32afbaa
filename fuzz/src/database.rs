//! A small database with an index of each kind and a table, and what is done with a damaged copy.

use std::io::{self, Read};
use std::sync::LazyLock;

use highkey::{
    CheckDepth, Database, HashOptions, IndexOptions, Layout, Options, Result, SecondaryIndex,
    Source, Table,
};
use highkey_sim::SimDisk;

pub(crate) const PRIMARY: &str = "primary";
pub(crate) const STANDBY: &str = "standby";
pub(crate) const INDEXES: [&str; 3] = ["packed", "postgres", "hash"];
pub(crate) const TABLE: &str = "table";

/// The closed primary, its backup, and the stamp of a stream that continues that.
pub(crate) struct Start {
    pub(crate) disk: SimDisk,
    pub(crate) stamp: Vec<u8>,
}

pub(crate) static START: LazyLock<Start> =
    LazyLock::new(|| start().expect("the disk does not fail"));

pub(crate) fn options(disk: &SimDisk) -> Options {
    let options = Options::new().with_disk(disk.shared()).with_background_threads(false);
    options.with_cache_bytes(1 << 20).with_log_segment_bytes(16 << 10)
}

pub(crate) fn name(row: u64) -> String {
    format!("{row:03}").repeat(if row < 100 { 1 } else { 600 })
}

type Key = (u32, String);
type Rows = Table<Key, Vec<u8>>;
type ByLength = SecondaryIndex<u64, Key, Vec<u8>>;

pub(crate) fn table(db: &Database) -> Result<(Rows, ByLength)> {
    let rows: Rows = db.table(TABLE)?;
    let by_length = rows.index("length", |value| value.len() as u64)?;
    Ok((rows, by_length))
}

fn start() -> Result<Start> {
    let disk = SimDisk::new(1);
    let (db, plain) = (options(&disk).open(PRIMARY)?, IndexOptions::new("name:text"));
    let hash = HashOptions::new().with_seed(1).with_entries_per_bucket(6);
    let kinds = [
        plain.clone().unique(),
        plain.clone().with_layout(Layout::Postgres),
        plain.with_hash(hash),
    ];
    for (index, kind) in INDEXES.into_iter().zip(kinds) {
        let index = db.create_index(index, kind)?;
        (0..5).try_for_each(|row| index.insert(name(row).as_str(), row).map(drop))?;
    }
    // The last two values are large, and the last chunk of each is short.
    let (rows, _) = table(&db)?;
    for (id, len) in (0..).zip([0, 5, 40, 2700, 5350]) {
        rows.insert(&(id, "key"), &vec![7; len])?;
    }
    db.close()?;
    let (source, mut stamp) = (Source::on_disk(disk.shared(), PRIMARY), Vec::new());
    let end = source.backup_for_standby(STANDBY, STANDBY)?;
    source.ship(STANDBY, Some(end), &mut stamp)?;
    Ok(Start { disk, stamp })
}

/// Checks, reads, changes and closes a database. An error ends only the part that met it.
pub(crate) fn exercise(db: Database) -> Result<()> {
    let indexes = db.index_names().into_iter().map(|index| {
        let index = db.index(&index)?;
        index.check(CheckDepth::Entries)?;
        index.for_each(|_| Ok(()))?;
        index.vacuum().map(drop)
    });
    let outcomes: Vec<_> = indexes.chain([exercise_table(&db)]).collect();
    db.close().and(outcomes.into_iter().collect())
}

/// A table that passes its check must be readable whole.
pub(crate) fn exercise_table(db: &Database) -> Result<()> {
    let (rows, by_length) = table(db)?;
    // The table's own check leaves the links between pages to those of its trees.
    let has_sound_pages = |name: &String| {
        let report = db.index(name).and_then(|tree| tree.check(CheckDepth::Entries));
        report.is_ok_and(|report| report.is_sound())
    };
    let trees = ["", "#ledger", "#values", "/length"].map(|tree| format!("{TABLE}{tree}"));
    let is_sound = db.check_table(TABLE).is_ok_and(|report| report.is_sound())
        && trees.iter().all(has_sound_pages);
    let stream = |id| -> Result<()> {
        if let Some(reader) = rows.reader(&(id, "key"))? {
            let streamed = io::copy(&mut reader.take(1 << 20), &mut io::sink());
            assert!(streamed.is_ok() || !is_sound, "a checked value then failed: {streamed:?}");
        }
        Ok(())
    };
    let reads = [
        rows.len().map(drop),
        rows.iter().and_then(|mut rows| rows.try_for_each(|row| row.map(drop))),
        by_length.iter().and_then(|rows| rows.rev().try_for_each(|row| row.map(drop))),
        (0..5).try_for_each(stream),
    ];
    if let Some(error) = reads.iter().find_map(|read| read.as_ref().err()) {
        assert!(!is_sound, "the check passed a table that then failed: {error}");
    }
    let writes = [
        rows.insert(&(9, "key"), &[1; 2800]),
        rows.insert(&(3, "key"), b"small"),
        rows.remove(&(4, "key")).map(drop),
        rows.pop_first().map(drop),
        rows.clear(),
    ];
    reads.into_iter().chain(writes).collect()
}
