//! A database that any release wrote keeps opening, whole.
//!
//! Each folder in `tests/stored` holds what [`write`] made under one format version, and never
//! changes. To add one, run these tests with `HIGHKEY_STORE_AS` set to its name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use highkey::{Error, HashOptions, Table, Tid, Value};
use highkey_core::inject;

use super::*;

const ROWS: u64 = 1500;
const EVERY_TYPE: &str = "a:bool,b:int2:desc,c:int4,d:int8,e:float4,f:float8:desc,g:date,\
                          h:timestamp,i:timestamptz,j:uuid,k:text:desc,l:bytea";

/// A row's key and included columns.
type Columns = (Vec<Value<'static>>, Vec<Value<'static>>);

struct Stored {
    name: &'static str,
    options: IndexOptions,
    /// Only every `stride`th row is indexed, which keeps the files small.
    stride: usize,
    entry: fn(u64) -> Columns,
}

fn indexes() -> [Stored; 8] {
    let index = |name, options, stride, entry| Stored { name, options, stride, entry };
    let (packed, postgres) =
        (IndexOptions::new, |it| IndexOptions::new(it).with_layout(Layout::Postgres));
    let hashed =
        |lossy| HashOptions::new().with_seed(7).with_entries_per_bucket(300).with_lossy(lossy);
    [
        index("dense", packed("n:int8"), 1, |n| (vec![Value::Int8(n as i64 * 100_003)], vec![])),
        index("lists", packed("word:text").with_policy("postgres"), 1, repeated),
        index("map", packed("n:int4;word:text").unique().with_fill_factor(70), 4, |n| {
            (vec![Value::Int4(-(n as i32))], repeated(n).0)
        }),
        index("types", packed(EVERY_TYPE), 20, every_type),
        index("postgres-lists", postgres("word:text"), 1, repeated),
        index("postgres-types", postgres(EVERY_TYPE), 20, every_type),
        index("hash", packed("word:text").with_hash(hashed(false)), 2, repeated),
        index("lossy", packed("word:text").with_hash(hashed(true)), 4, repeated),
    ]
}

fn repeated(n: u64) -> Columns {
    (vec![Value::Text(format!("the word numbered {}", n * n % 211).into())], vec![])
}

fn every_type(n: u64) -> Columns {
    let signed = n as i64 - 700;
    let mut key = vec![
        Value::Bool(n.is_multiple_of(3)),
        Value::Int2(signed as i16),
        Value::Int4(signed as i32 * 1000),
        Value::Int8(signed << 40),
        Value::Float4(signed as f32 / 8.0),
        Value::Float8(signed as f64 / 3.0),
        Value::Date(signed as i32),
        Value::Timestamp(signed * 1_000_003),
        Value::TimestampTz(signed * -999_983),
        Value::Uuid([n as u8; 16]),
        Value::Text(format!("é\u{1}{n}").into()),
        Value::Bytea(vec![0xFF, 0, n as u8].into()),
    ];
    key[n as usize / 20 % 12] = Value::Null;
    (key, vec![])
}

fn is_deleted(row: u64) -> bool {
    row.is_multiple_of(7) || (100..900).contains(&row)
}

/// Leaves pages on disk, log of every kind to replay over them, and a batch that is half done.
fn write(folder: &Path) {
    let live = tempfile::tempdir().unwrap();
    let options = Options::new().with_background_threads(false).with_log_segment_bytes(64 << 10);
    let db = options.open(&live).unwrap();
    let each = |rows: std::ops::Range<u64>, change: &mut dyn FnMut(&Index, u64, Columns)| {
        for stored in indexes() {
            let index = db.ensure_index(stored.name, stored.options).unwrap();
            let rows = rows.clone().step_by(stored.stride);
            rows.for_each(|row| change(&index, row, (stored.entry)(row)));
        }
    };
    let mut insert = |index: &Index, row, (key, included)| {
        assert!(index.insert_with(key, row, included).unwrap());
    };
    each(0..1000, &mut insert);
    db.checkpoint().unwrap();

    each(1000..ROWS - 20, &mut insert);
    each(0..ROWS - 20, &mut |index, row, (key, _)| {
        assert!(!is_deleted(row) || index.delete(key, row).unwrap());
    });
    db.index_names().iter().for_each(|name| _ = db.index(name).unwrap().vacuum().unwrap());
    db.index("lists").unwrap().set_policy("auto").unwrap();
    let rebuilt = db.index("map").unwrap();
    rebuilt.reindex(rebuilt.options()).unwrap();
    db.create_index("dropped", "n:int4").and_then(|_| db.drop_index("dropped")).unwrap();

    write_table(&db).unwrap();

    let mut batch = db.batch();
    each(ROWS - 20..ROWS, &mut |index, row, (key, included)| {
        if !is_deleted(row) {
            batch.insert_with(index, key, row, included).unwrap();
        }
    });
    let inner = db.clone();
    let _hook = inject::on("db.batch.before-step", move |record| match record {
        4 => inner.commit().and(Err(Error::InvalidInput("halted".into()))),
        _ => Ok(()),
    });
    expect_error(batch.apply(), "halted");
    copy(live.path(), folder);
}

type NoteKey = (u64, Option<String>, [u8; 2], i128);
type Notes = Table<NoteKey, Vec<u8>>;

/// Every hundredth value is large.
fn note(n: u64) -> (NoteKey, Vec<u8>) {
    let key = (
        n << 55,
        (!n.is_multiple_of(3)).then(|| format!("é\0{n}")),
        [0xFF, n as u8],
        -i128::from(n) << 99,
    );
    (
        key,
        (0..if n.is_multiple_of(100) { 6000 + n } else { n % 9 })
            .map(|it| (it * n) as u8)
            .collect(),
    )
}

fn open_table(db: &Database) -> highkey::Result<Notes> {
    let notes: Notes = db.table("notes")?;
    notes.multi_index("first", |value| value.get(1).copied()).map(|_| notes)
}

/// From version 2. One large value is left for the next writer to free.
fn write_table(db: &Database) -> highkey::Result<()> {
    let notes = open_table(db)?;
    db.transact(|tx| {
        (0..500).map(note).try_for_each(|(key, value)| tx.table(&notes).insert(&key, &value))
    })?;
    // A value of the same length is replaced in its place.
    let (key, value) = note(1);
    notes.insert(&key, &vec![0xFF; value.len()]).and_then(|()| notes.insert(&key, &value))?;
    let _keeps_the_value = db.snapshot()?;
    notes.remove_range(note(100).0..note(200).0).map(drop)
}

fn expect_table(db: &Database) {
    let rows = open_table(db).unwrap().iter().unwrap().map(Result::unwrap);
    assert!(rows.eq((0..100).chain(200..500).map(note)));
    let report = db.check_table("notes").unwrap();
    assert!(
        report.is_sound() && (report.large_values, report.indexes_compared) == (4, 1),
        "{report:?}"
    );
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for path in from.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let target = to.join(path.file_name().unwrap());
        if path.is_dir() {
            copy(&path, &target);
        } else if path.extension().is_none_or(|extension| extension != "spare") {
            fs::copy(&path, target).unwrap();
        }
    }
}

/// Opens a copy of the folder, reads all of it, writes to it and reads it again.
fn read_whole(folder: &Path) {
    let scratch = tempfile::tempdir().unwrap();
    copy(folder, scratch.path());
    let has_table = version(folder) >= 2;
    let expect_all = |db: &Database| {
        expect_contents(db);
        assert_eq!(db.table_names().len(), usize::from(has_table));
        has_table.then(|| expect_table(db));
    };
    expect_all(&Options::new().open_read_only(&scratch).unwrap());
    let db = Database::open(&scratch).unwrap();
    let stats = db.stats();
    assert!(stats.records_replayed > 1000 && stats.batches_finished == 1, "{stats:?}");
    for Stored { name, entry, .. } in indexes() {
        let (index, (key, included)) = (db.index(name).unwrap(), entry(ROWS));
        assert!(
            index.insert_with(&key, ROWS, included).unwrap() && index.delete(key, ROWS).unwrap()
        );
    }
    if has_table {
        let (notes, (key, value)) = (open_table(&db).unwrap(), note(100));
        assert!(notes.insert(&key, &value).and(notes.remove(&key)).unwrap());
        assert_eq!(db.check_table("notes").unwrap().unused_values, 0);
    }
    db.close().unwrap();
    expect_all(&Database::open(&scratch).unwrap());
}

fn version(folder: &Path) -> u8 {
    fs::read(folder.join("control")).unwrap()[16]
}

fn expect_contents(db: &Database) {
    let names = db.index_names().into_iter().filter(|name| !name.starts_with("notes"));
    assert!(names.eq(BTreeSet::from(indexes().map(|stored| stored.name))));
    assert_eq!(db.index("lists").unwrap().options().policy(), Some("auto"));
    for Stored { name, options, stride, entry } in indexes() {
        let index = db.ensure_index(name, options.clone()).unwrap();
        let settings = |it: IndexOptions| (it.layout(), it.fill_factor(), it.hash());
        assert_eq!(settings(index.options()), settings(options), "{name}");
        let report = index.check(CheckDepth::Entries).unwrap();
        assert!(report.is_sound(), "{name}: {report}");

        let mut found = Vec::new();
        let visit = |row: highkey::Row<'_>| {
            let (key, included) = entry(row.tid().0);
            assert!(name == "lossy" || row.key::<Vec<Value<'_>>>()? == key, "{name}: {row}");
            assert_eq!(row.included::<Vec<Value<'_>>>()?, included);
            found.push(row.tid());
            Ok(())
        };
        index.for_each(visit).unwrap();
        found.sort();
        let rows = (0..ROWS).step_by(stride).filter(|&row| !is_deleted(row));
        assert_eq!(found, Vec::from_iter(rows.map(Tid)), "{name}");
        assert!(found.iter().all(|row| index.contains(entry(row.0).0, *row).unwrap()), "{name}");
    }
}

fn stored_folders() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored")
}

#[test]
fn what_each_format_version_stored_reads_whole() {
    let folders = stored_folders().read_dir().unwrap().map(|entry| entry.unwrap().path());
    assert!(folders.inspect(|folder| read_whole(folder)).count() > 0);
}

#[test]
fn what_this_release_stores_reads_whole() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path());
    read_whole(folder.path());
    if let Some(name) = env::var_os("HIGHKEY_STORE_AS") {
        let kept = stored_folders().join(name);
        assert!(!kept.exists(), "{} must never change", kept.display());
        copy(folder.path(), &kept);
    }
}

#[test]
fn a_version_1_folder_is_upgraded_by_a_writer_and_left_alone_by_readers() {
    let scratch = tempfile::tempdir().unwrap();
    let [folder, backup, standby] = ["db", "backup", "standby"].map(|it| scratch.path().join(it));
    copy(&stored_folders().join("version-1"), &folder);
    drop(Options::new().open_read_only(&folder).unwrap());
    highkey::Source::new(&folder).backup(&backup).unwrap();
    copy(&backup, &standby);
    assert_eq!([version(&folder), version(&backup)], [1, 1]);

    expect_contents(&Database::open(&folder).unwrap());
    expect_contents(&Database::open(&backup).unwrap());
    drop(highkey::Standby::open(&standby).unwrap());
    assert_eq!([version(&folder), version(&backup), version(&standby)], [2, 2, 2]);
}

#[test]
fn version_1_leaves_are_front_coded_once_they_fill() {
    let folder = tempfile::tempdir().unwrap();
    copy(&stored_folders().join("version-1"), folder.path());
    let key = |row: u64| format!("the word numbered {} and then {}", row % 211, row * 7 % 9973);
    let rows = 10_000..20_000;
    let db = Database::open(&folder).unwrap();
    let (index, before) = (db.index("lists").unwrap(), db.snapshot().unwrap());
    rows.clone().for_each(|row| assert!(index.insert(key(row).as_str(), row).unwrap()));
    db.commit().unwrap();
    // With only a prefix for each page, these rows would take more than 25 pages.
    assert!(index.outline().unwrap().len() < 20);
    assert!(!before.contains(&index, key(rows.start).as_str(), rows.start).unwrap());

    let crashed = tempfile::tempdir().unwrap();
    copy(folder.path(), crashed.path());
    let db = Database::open(&crashed).unwrap();
    let index = db.index("lists").unwrap();
    rows.for_each(|row| assert!(index.delete(key(row).as_str(), row).unwrap()));
    expect_contents(&db);
}
