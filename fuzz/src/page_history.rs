//! Earlier versions of a tree's pages, in so little memory that they go to the spill file. A reader
//! sees the rows that there were when it opened, or is told that it is too old. That may happen only if
//! the file was damaged, or the tree is so large that the list of its old pages may not fit.
//!
//! ```text
//! input = variant (1), steps
//! step  = what to do (1), a number (2)
//! ```

use std::collections::BTreeSet;
use std::sync::Arc;

use highkey_core::{
    AsOf, CountingLog, Disk, Error, FileId, Log, Lsn, MemoryStore, OpenMode, PageStore, Record,
    Result,
};
use highkey_history::{History, Limits};
use highkey_nbtree::{Tree, TreeFormat, TreeOptions};
use highkey_page::{Packed, Postgres};
use highkey_sim::SimDisk;

use crate::rows::{Layout, Variant};

const SPILL: &str = "spill";
const ROWS: u32 = 1024;
const MOST_STEPS: usize = 64;
const MEMORY_BYTES: usize = 16 << 10;
/// The most that a spilled page keeps in memory for one reader, where it has a shard's table to itself.
const LISTED_BYTES: usize = 512;

pub fn seeds() -> Vec<Vec<u8>> {
    const STEPS: [u8; 33] = [
        1, 0, 0, 1, 60, 0, 4, 0, 0, 1, 30, 1, 3, 10, 0, 4, 0, 0, 2, 70, 0, 3, 30, 1, 6, 0, 0, 5, 0,
        0, 7, 90, 0,
    ];
    let variants = Variant::all().flat_map(|variant| [variant.0, variant.0 | 0x80]);
    variants.map(|variant| [&[variant][..], &STEPS].concat()).collect()
}

pub fn run(input: &[u8]) {
    let Some((&choice, steps)) = input.split_first() else { return };
    let (variant, steps) = (Variant(choice & 0x7F), steps.as_chunks().0);
    let steps = &steps[..steps.len().min(MOST_STEPS)];
    match choice & 0x80 {
        0 => follow::<Packed>(variant, steps),
        _ => follow::<Postgres>(variant, steps),
    }
    .expect("only old pages are damaged");
}

/// Tells a history of each change, as the database's log does.
struct Recorder<L> {
    log: CountingLog,
    format: TreeFormat<L>,
    history: History,
}

impl<L: Layout> Log for Recorder<L> {
    fn append(&self, record: &Record<'_>) -> Result<Lsn> {
        let lsn = self.log.append(record)?;
        for &change in record.changes() {
            self.history.record(FileId(0), &self.format, change, lsn);
        }
        Ok(lsn)
    }

    fn flush(&self, through: Lsn) -> Result<()> {
        self.log.flush(through)
    }
}

fn follow<L: Layout>(variant: Variant, steps: &[[u8; 3]]) -> Result<()> {
    let (layout, disk) = (L::of(variant), SimDisk::new(1));
    if !layout.orders_by_tid() {
        return Ok(());
    }
    // The history empties this same file and removes its name, so only this handle can reach it.
    let spill = disk.open(SPILL.as_ref(), OpenMode::Create)?;
    let history = History::new(Limits::new(MEMORY_BYTES, 1 << 30), Arc::new(disk), SPILL.into());
    let log =
        Recorder { log: CountingLog::new(), format: TreeFormat::new(layout.clone()), history };
    let tree = Tree::create(layout.clone(), MemoryStore::new(), &log, TreeOptions::new())?;
    let (mut present, mut readers, mut is_damaged) = (BTreeSet::new(), Vec::new(), false);
    let mut most_readers = 0;

    for &[action, low, high] in steps {
        let number = u32::from(u16::from_le_bytes([low, high]));
        let count = if action % 2 == 0 { 1 } else { 60 };
        let rows =
            (number..number + count).map(|n| (n % ROWS, variant.row(layout.schema(), n % ROWS)));
        match action % 8 {
            0 | 1 => {
                for (n, row) in rows.filter(|(n, _)| present.insert(*n)) {
                    assert!(tree.insert(row.entry())?, "row {n} was there already");
                }
            }
            2 | 3 => {
                for (n, row) in rows {
                    assert_eq!(tree.delete(row.entry().key, row.entry().tid)?, present.remove(&n));
                }
            }
            4 if readers.len() < 4 => {
                readers.push((Lsn(log.log.bytes()), present.clone()));
                log.history.open(Lsn(log.log.bytes()));
                most_readers = most_readers.max(readers.len());
            }
            4 | 5 if !readers.is_empty() => {
                log.history.close(readers.remove(number as usize % readers.len()).0);
            }
            6 => drop(tree.vacuum()?),
            7 if spill.size()? > 0 => {
                spill.write_at(u64::from(number) % spill.size()?, &[action])?;
                is_damaged = true;
            }
            _ => {}
        }
    }

    let may_overflow =
        tree.store().page_count() as usize * most_readers * LISTED_BYTES > MEMORY_BYTES;
    // Each row that a step named, since any of them may have come or gone.
    let named = steps.iter().map(|&[_, low, high]| u32::from(u16::from_le_bytes([low, high])));
    for n in named.flat_map(|number| [number % ROWS, (number + 59) % ROWS]) {
        let row = variant.row(layout.schema(), n);
        for (position, then) in &readers {
            let past = tree.as_of(AsOf::new(*position, &log.history));
            match past.contains(row.entry().key, row.entry().tid) {
                Err(Error::SnapshotTooOld { .. }) if is_damaged => {}
                Err(Error::SnapshotTooOld { cause })
                    if may_overflow && cause.contains("budget") => {}
                found => assert_eq!(found?, then.contains(&n), "row {n} at {position}"),
            }
        }
    }
    Ok(())
}
