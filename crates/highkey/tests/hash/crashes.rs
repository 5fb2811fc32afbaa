//! A power cut, a failed call or a full disk at every I/O call of a workload that splits buckets,
//! grows and frees chains, defers counts and applies batches, in a cache too small for it.

use highkey::{Database, Options, Result};
use highkey_core::inject;
use highkey_sim::{Fault, SimDisk};

use crate::{checked, hashed, options};

const ROUNDS: u64 = 6;
const ROWS: u64 = 12;

fn small(disk: &SimDisk) -> Options {
    options(disk).with_cache_bytes(17 * 8500).with_log_segment_bytes(1 << 17)
}

/// Four fit on a page, and every third row has the same.
fn key(row: u64) -> String {
    format!("{:1900}", if row.is_multiple_of(3) { 0 } else { row })
}

fn rows(round: u64) -> std::ops::Range<u64> {
    round * ROWS..(round + 1) * ROWS
}

/// A round inserts its rows, and then in one batch deletes the first half of them and enters its
/// own number in a tree.
fn work(disk: &SimDisk, committed: &mut u64) -> Result<()> {
    let db = small(disk).open("/db")?;
    let (hash, tree) = (db.index("hash")?, db.index("tree")?);
    let _taken = inject::fail("hash.count.try-metapage", |hit| hit % 4 != 0);
    for round in 0..ROUNDS {
        let mut session = db.session();
        rows(round).try_for_each(|row| session.insert(&hash, key(row), row).map(drop))?;
        let mut batch = db.batch();
        for row in rows(round).take(ROWS as usize / 2) {
            batch.delete(&hash, key(row), row)?;
        }
        batch.insert(&hash, "round", round)?.insert(&tree, round, round)?;
        batch.commit()?;
        *committed += 1;
        match round % 3 {
            0 => session.end()?,
            1 => db.checkpoint()?,
            _ => _ = hash.vacuum()?,
        }
    }
    db.close()
}

fn verify(db: &Database, committed: u64) {
    let (hash, tree) = (db.index("hash").unwrap(), db.index("tree").unwrap());
    let batches = checked(&tree);
    assert!(batches == committed || batches == committed + 1);
    assert!(hash.get_all("round").unwrap().iter().map(|tid| tid.0).eq(0..batches));
    let copies = |row| hash.get_all(key(row)).unwrap().iter().filter(|tid| tid.0 == row).count();
    for row in 0..batches * ROWS {
        assert_eq!(copies(row), usize::from(row % ROWS >= ROWS / 2), "row {row}");
    }
    let unfinished: Vec<_> = rows(batches).map(copies).collect();
    assert!(unfinished.is_sorted_by(|a, b| a >= b) && unfinished[0] <= 1, "{unfinished:?}");

    let entries = batches * (ROWS / 2 + 1) + unfinished.iter().sum::<usize>() as u64;
    assert_eq!(checked(&hash), entries);
    hash.vacuum().unwrap();
    let shape = hash.hash_shape().unwrap();
    assert_eq!((checked(&hash), shape.counted_rows), (entries, entries as i64));
    assert!(shape.buckets * 6 >= entries);
}

fn at_every_call(fault: Fault) {
    let (seed, prepared) = (highkey_core::test_seed(), SimDisk::new(0));
    let db = small(&prepared).open("/db").unwrap();
    db.create_index("hash", hashed("word:text", 6)).unwrap();
    db.create_index("tree", "round:int8").unwrap();
    db.close().unwrap();
    for call in 0.. {
        let (disk, mut committed) = (prepared.fork(seed + call), 0);
        disk.inject(fault, call);
        let outcome = work(&disk, &mut committed);
        if !disk.fault_fired() {
            outcome.unwrap();
            return assert!(call > 100, "only {call} calls");
        }
        println!("{fault:?} at call {call}");
        disk.restart();
        verify(&small(&disk).open("/db").unwrap(), committed);
    }
}

#[test]
fn a_power_cut_at_any_call_keeps_each_entry_once() {
    at_every_call(Fault::PowerCut);
}

#[test]
fn a_failure_of_any_call_keeps_each_entry_once() {
    at_every_call(Fault::FailOnce);
}

#[test]
fn a_disk_that_fills_at_any_call_keeps_each_entry_once() {
    at_every_call(Fault::DiskFull);
}
