//! Any entries in a table's trees: rows, references to large values, chunks, the ledger and a
//! secondary index. They arrive as a commit that recovery finishes, so the pages are sound.
//!
//! ```text
//! input  = changes
//! change = is a delete (1), file (1), row id (1), length (1), key, length (1), included bytes
//! ```

use highkey::{Database, Result};
use highkey_core::varint;

use crate::database::{PRIMARY, START, TABLE, exercise_table, options};
use crate::log_records::{INTENT, put_record, replay};

/// The table's four files follow those of the three indexes.
const FILES: std::ops::Range<u8> = 4..8;
const INSERT: u8 = 0;
const DELETE: u8 = 1;

/// Each entry is put in place of itself. The files' order is not public, so each is tried.
pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = || -> Result<Vec<Vec<u8>>> {
        let (db, mut seeds) = (options(&START.disk.fork(1)).open(PRIMARY)?, Vec::new());
        for tree in ["", "#ledger", "#values", "/length"] {
            db.index(&format!("{TABLE}{tree}"))?.for_each(|row| {
                let entry = row.encoded();
                let [key, included] = [entry.key, entry.included].map(|bytes| {
                    let len = bytes.len().min(255);
                    [&[len as u8][..], &bytes[..len]].concat()
                });
                let change =
                    |file| [&[INSERT, file, entry.tid.0 as u8][..], &key, &included].concat();
                seeds.extend(FILES.map(change));
                Ok(())
            })?;
        }
        Ok(seeds)
    };
    let seeds = seeds().expect("the database is sound");
    let is_damage = |seed: &&Vec<u8>| {
        open(seed).is_ok_and(|db| db.check_table(TABLE).is_ok_and(|report| !report.is_sound()))
    };
    assert!(seeds.iter().any(|seed| is_damage(&seed)), "the changes no longer reach the table");
    seeds
}

pub fn run(input: &[u8]) {
    if let Ok(db) = open(input) {
        let _ = exercise_table(&db);
    }
}

fn open(mut input: &[u8]) -> Result<Database> {
    let mut intent = vec![INTENT, 100];
    while let Some(&[action, file, tid]) = input.split_off(..3) {
        let (file, key) = (FILES.start + file % FILES.len() as u8, take_bytes(&mut input));
        let included = take_bytes(&mut input);
        for old in [0, 1] {
            put_step(&mut intent, [DELETE, file, old], key, &[]);
        }
        if action % 2 == INSERT {
            put_step(&mut intent, [INSERT, file, tid % 4], key, included);
        }
    }
    let mut records = Vec::new();
    put_record(&mut records, true, &intent);
    replay(true, &records)
}

fn take_bytes<'a>(input: &mut &'a [u8]) -> &'a [u8] {
    let len = input.split_off_first().map_or(0, |&len| usize::from(len));
    input.split_off(..len.min(input.len())).expect("that many are left")
}

fn put_step(out: &mut Vec<u8>, action_file_and_row: [u8; 3], key: &[u8], included: &[u8]) {
    out.extend(action_file_and_row);
    for bytes in [key, included] {
        varint::write(bytes.len() as u64, |byte| out.push(byte));
        out.extend(bytes);
    }
}
