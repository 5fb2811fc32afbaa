//! Inserts one chunk of rows, on several threads.
//!
//! Invariant: the entries end up as one thread would have left them. Rows that could affect each
//! other go to the same thread, in order, and whatever was added beyond the first failure is
//! taken out again.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::thread;

use highkey::{Database, Index, Uniqueness};

use crate::store::feed::{Applied, Chunk};

/// Inserts a chunk on several threads. After a failure it deletes the later rows that other threads
/// had added, so that what stays is the start of the input.
pub(super) fn chunk(db: &Database, index: &Index, chunk: &Chunk, threads: usize) -> Applied {
    if threads == 1 {
        return Applied::in_order(0..chunk.len(), |row| index.insert_encoded(chunk.entry(row)));
    }
    let shares = share_out(index, chunk, threads);
    let (mut added, mut failures) = (Vec::new(), Vec::new());
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for rows in shares.iter().filter(|rows| !rows.is_empty()) {
            match thread::Builder::new().spawn_scoped(scope, || insert(db, index, chunk, rows)) {
                Ok(worker) => workers.push(worker),
                Err(cause) => failures.push((
                    rows[0],
                    anyhow::anyhow!("cannot start a thread: {cause}; use fewer --threads"),
                )),
            }
        }
        for worker in workers {
            let (rows, applied) =
                worker.join().unwrap_or_else(|bug| std::panic::resume_unwind(bug));
            added.extend(rows);
            failures.extend(applied.failure);
        }
    });
    let failure = failures.into_iter().min_by_key(|(row, _)| *row);
    let end = failure.as_ref().map_or(chunk.len(), |(row, _)| *row);
    let beyond = added.extract_if(.., |row| *row > end).map(|row| chunk.entry(row));
    let stuck = beyond.filter(|entry| index.delete_encoded(entry.key, entry.tid).is_err()).count();
    Applied { changed: added.len() as u64, failure, overran: stuck > 0 }
}

/// One thread's work. It also gives the rows that it added.
fn insert(db: &Database, index: &Index, chunk: &Chunk, rows: &[usize]) -> (Vec<usize>, Applied) {
    let (mut session, mut added) = (db.session(), Vec::with_capacity(rows.len()));
    let applied = Applied::in_order(rows.iter().copied(), |row| {
        let is_new = session.insert_encoded(index, chunk.entry(row))?;
        added.extend(is_new.then_some(row));
        Ok(is_new)
    });
    (added, applied)
}

/// Each thread's rows. Runs of neighbours keep threads off one another's leaves, so rows are
/// scattered only if they could affect each other: by a unique key, or as one entry given twice.
fn share_out(index: &Index, chunk: &Chunk, threads: usize) -> Vec<Vec<usize>> {
    let (rows, hasher) = (chunk.len(), BuildHasherDefault::<DefaultHasher>::default());
    let is_unique = index.options().uniqueness() != Uniqueness::None;
    let tids_rise = (0..rows).map(|row| chunk.entry(row).tid).is_sorted_by(|a, b| a < b);
    let mut shares = vec![Vec::new(); threads];
    for row in 0..rows {
        let entry = chunk.entry(row);
        let thread = match (is_unique, tids_rise) {
            (true, _) => hasher.hash_one(entry.key) as usize % threads,
            (false, false) => hasher.hash_one((entry.key, entry.tid)) as usize % threads,
            (false, true) => row * threads / rows,
        };
        shares[thread].push(row);
    }
    shares
}
