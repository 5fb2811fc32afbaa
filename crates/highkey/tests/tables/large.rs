//! Large values: who keeps them, and when their space comes back.

use std::io::{self, Read, Seek, SeekFrom, Write};

use super::*;

type Files = Table<u8, Vec<u8>>;

const MB: usize = 1 << 20;

fn pages_of_values(db: &Database) -> usize {
    db.index("files#values").unwrap().shape().unwrap().pages as usize
}

#[test]
fn overwriting_reuses_the_space_even_under_an_old_snapshot() -> Result<()> {
    let db = open();
    let files: Files = db.table("files")?;
    files.insert(&1, b"small")?;
    assert_eq!(db.index_names(), ["files", "files#ledger"]);
    files.insert(&1, &pattern(MB, 0))?;
    let (one, snapshot, mut reader) =
        (pages_of_values(&db), db.snapshot()?, files.reader(&1)?.unwrap());
    assert!(one * 8192 < MB * 106 / 100, "three chunks of 2,656 bytes fill a page: {one}");
    (1..30).try_for_each(|stamp| files.insert(&1, &pattern(MB, stamp)))?;
    assert!(
        pages_of_values(&db) < 3 * one + 10,
        "the snapshot's, the last, and the one before: {}",
        pages_of_values(&db)
    );
    assert!(db.stats().snapshot_bytes < 100_000, "no history is kept of chunks");

    assert_eq!(snapshot.table(&files).get(&1)?, Some(pattern(MB, 0)));
    drop(snapshot);
    files.remove(&1)?;
    let mut tail = Vec::new();
    reader.seek(SeekFrom::End(-5000)).and_then(|_| reader.read_to_end(&mut tail)).unwrap();
    assert_eq!(tail, pattern(MB, 0)[MB - 5000..]);
    assert!(reader.seek(SeekFrom::Current(-2 * MB as i64)).is_err());
    assert_eq!(expect_sound(&db, "files").unused_values, 1);
    drop(reader);
    files.remove(&1)?;
    assert_eq!(
        (expect_sound(&db, "files").unused_values, db.index("files#values")?.shape()?.rows),
        (0, 0)
    );
    Ok(())
}

#[test]
fn values_that_are_written_at_the_same_time_still_fill_their_pages() -> Result<()> {
    let db = open();
    let files: Files = db.table("files")?;
    let mut writers = [0, 1, 2].map(|key| files.writer(&key).unwrap());
    for piece in pattern(MB, 0).chunks(10_000) {
        writers.iter_mut().for_each(|writer| writer.write_all(piece).unwrap());
    }
    assert_eq!(files.len()?, 0);
    writers.into_iter().try_for_each(|writer| writer.finish())?;
    assert!(all(files.iter()).into_iter().all(|(_, value)| value == pattern(MB, 0)));
    assert!(pages_of_values(&db) * 8192 < 3 * MB * 110 / 100, "{}", pages_of_values(&db));
    Ok(())
}

#[test]
fn a_transactions_own_value_outlasts_it_for_as_long_as_it_is_read() -> Result<()> {
    let db = Options::new().with_transaction_bytes(10_000).open_in_memory()?;
    let files: Files = db.table("files")?;
    for commits in [false, true] {
        let tx = db.begin()?;
        tx.table(&files).insert(&1, &pattern(MB, 1))?;
        let (mut reader, mut bytes) = (tx.table(&files).reader(&1)?.unwrap(), Vec::new());
        if commits {
            tx.commit()?
        } else {
            tx.rollback()
        }
        files.insert(&1, &pattern(MB, 2)).and(files.insert(&1, &pattern(MB, 3)))?;
        reader.read_to_end(&mut bytes).unwrap();
        assert!(bytes == pattern(MB, 1));
    }
    Ok(())
}

#[test]
fn a_reader_whose_snapshot_is_given_up_is_told_so() -> Result<()> {
    let options = Options::new().with_snapshot_bytes(64 << 10).with_snapshot_spill_bytes(0);
    let db = options.open_in_memory()?;
    let (files, other) = (db.table::<u8, Vec<u8>>("files")?, db.table::<u32, Vec<u8>>("other")?);
    let fill = |stamp| {
        db.transact(|tx| (0..2000).try_for_each(|key| tx.table(&other).insert(&key, &[stamp; 500])))
    };
    files.insert(&1, &pattern(MB, 1)).and(fill(0))?;
    let mut reader = files.reader(&1)?.unwrap();
    fill(1).and(files.insert(&1, &pattern(MB, 2)))?;
    let error = io::copy(&mut reader, &mut io::sink()).unwrap_err();
    assert!(matches!(error.downcast(), Ok(Error::SnapshotTooOld { .. })));
    Ok(())
}

#[test]
fn a_value_that_fills_the_disk_fails_alone_and_its_space_is_used_again() -> Result<()> {
    let disk = SimDisk::new(test_seed());
    let db = options(&disk).with_checkpoint_bytes(MB as u64).open(FOLDER)?;
    let files: Files = db.table("files")?;
    files.insert(&1, &pattern(MB, 1))?;
    disk.set_capacity(Some(12 * MB as u64));
    let mut writer = files.writer(&2)?;
    let error = io::copy(&mut io::repeat(2).take(50 * MB as u64), &mut writer).unwrap_err();
    assert!(error.downcast::<Error>().unwrap().is_out_of_space());
    expect_error(writer.finish(), "an earlier write of this value failed");
    files.insert(&3, &pattern(MB, 3))?;
    assert_eq!(all(files.iter()), [(1, pattern(MB, 1)), (3, pattern(MB, 3))]);
    assert_eq!(expect_sound(&db, "files").unused_values, 0);
    Ok(())
}

#[test]
fn compacting_gives_back_the_space_of_values_that_a_snapshot_had_kept() -> Result<()> {
    let db = open();
    let files: Files = db.table("files")?;
    files.insert(&1, &pattern(2 * MB, 1)).and(files.insert(&2, &pattern(MB / 8, 2)))?;
    let snapshot = db.snapshot()?;
    files.remove(&1)?;
    drop(snapshot);
    let mut reader = files.reader(&2)?.unwrap();
    db.compact()?;
    assert!(pages_of_values(&db) * 8192 < MB / 5);
    assert_eq!(io::copy(&mut reader, &mut io::sink()).unwrap(), MB as u64 / 8);
    assert_eq!(files.get(&2)?, Some(pattern(MB / 8, 2)));
    Ok(())
}

#[test]
fn a_transaction_does_not_conflict_with_its_own_chunks() -> Result<()> {
    let db = Options::new().with_transaction_bytes(4 << 10).open_in_memory()?;
    let (files, tx) = (db.table::<u8, Vec<u8>>("files")?, db.begin()?);
    assert_eq!(tx.table(&files).len()?, 0);
    let mut writer = tx.table(&files).writer(&1)?;
    writer.write_all(&pattern(MB, 1)).unwrap();
    writer.finish()?;
    tx.commit()?;
    expect_error(db.snapshot()?.scan(&db.index("files#values")?), "only through their table");
    Ok(())
}

#[test]
fn freeing_a_value_logs_little_of_it() -> Result<()> {
    let db = open();
    let files: Files = db.table("files")?;
    files.insert(&1, &pattern(4 * MB, 1)).and(db.checkpoint())?;
    let before = db.stats().log_bytes;
    files.remove(&1)?;
    assert_eq!(expect_sound(&db, "files").unused_values, 0);
    let logged = (db.stats().log_bytes - before) as usize;
    assert!(logged < 4 * MB / 10, "a few headers for each page of 8 KB: {logged}");
    Ok(())
}

#[test]
fn a_large_value_is_logged_about_once() -> Result<()> {
    let db = options(&SimDisk::new(test_seed())).open(FOLDER)?;
    let blobs: Table<u8, Vec<u8>> = db.table("blobs")?;
    let (value, before) = (vec![7; 4 << 20], db.stats().log_bytes);
    blobs.insert(&1, &value)?;
    // Each leaf also takes its header, an empty sibling and a downlink.
    let logged = db.stats().log_bytes - before;
    assert!(logged < value.len() as u64 * 11 / 10, "{logged}");
    assert!(blobs.get(&1)? == Some(value));
    Ok(())
}
