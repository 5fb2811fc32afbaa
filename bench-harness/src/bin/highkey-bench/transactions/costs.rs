//! What snapshots and transactions cost, against the same work without them.

use anyhow::{Result, ensure};
use highkey::{Options, Snapshot};
use highkey_print::Table;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use tempfile::TempDir;

use super::Args;
use super::races::beside;
use super::store::{BALANCE, Highkey, Store};
use crate::rig::{COMMIT_EVERY, Scratch, Work, in_turns, median, on_each_workload, timed};

/// Small enough that rewriting the index has to spill.
const HELD_BUDGET_BYTES: usize = 8 << 20;

pub(super) fn lookups(args: &Args) -> Result<String> {
    let table = on_each_workload(args.effort, args.seed, ["lone, ns", "snapshot, ns"], |work| {
        let (scratch, count, mut seed) =
            (Scratch::new(work, &Options::new())?, work.rows / 5, args.seed);
        scratch.load(work, 0..work.rows, COMMIT_EVERY)?;
        scratch.db.checkpoint()?;
        let snapshot = scratch.db.snapshot()?;
        in_turns(args.effort.rounds, [false, true], |through_snapshot| {
            seed = seed.wrapping_add(1);
            let (asked, mut rows) = (work.sample(count, seed), Vec::with_capacity(count));
            let ((), time) = timed(count, || {
                for key in asked.iter() {
                    rows.push(match through_snapshot {
                        true => snapshot.get_encoded(&scratch.index, key)?,
                        false => scratch.index.get_encoded(key)?,
                    });
                }
                Ok(())
            })?;
            work.check_answers(&asked, &rows).map(|()| time)
        })
    })?;
    Ok(format!("Lookups through a snapshot, while nobody writes\n\n{table}"))
}

pub(super) fn loads(args: &Args) -> Result<String> {
    let table =
        on_each_workload(args.effort, args.seed, ["lone, ns", "transactions, ns"], |work| {
            in_turns(args.effort.rounds, [false, true], |in_transactions| {
                let scratch = Scratch::new(work, &Options::new())?;
                let ((), time) = timed(work.rows, || match in_transactions {
                    true => load_in_transactions(&scratch, work),
                    false => scratch.load(work, 0..work.rows, COMMIT_EVERY),
                })?;
                work.check_index(&scratch.index).map(|()| time)
            })
        })?;
    Ok(format!(
        "Transactions of {COMMIT_EVERY} inserts, against lone inserts that are flushed as often\n\n{table}"
    ))
}

fn load_in_transactions(scratch: &Scratch, work: &Work) -> Result<()> {
    for first in (0..work.rows).step_by(COMMIT_EVERY) {
        let mut tx = scratch.db.begin()?;
        for row in first..work.rows.min(first + COMMIT_EVERY) {
            tx.insert_encoded(&scratch.index, work.entry(row))?;
        }
        tx.commit()?;
    }
    Ok(())
}

pub(super) fn hot(args: &Args) -> Result<String> {
    let (folder, count) = (TempDir::new()?, args.effort.rows / 20);
    let store = Highkey::new(&Options::new(), folder.path(), 100)?;
    let mut table = Table::new(["the reader uses", "lookup, ns", "put, ns"]);
    for (name, lookups_for_each) in [
        ("no snapshot", 0),
        ("a snapshot for each lookup", 1),
        ("one for 100", 100),
        ("one for all", count),
    ] {
        let read = || {
            let mut snapshot: Option<Snapshot> = None;
            for number in 0..count {
                if lookups_for_each > 0 && number % lookups_for_each == 0 {
                    snapshot = Some(store.db.snapshot()?);
                }
                let balance = match &snapshot {
                    Some(snapshot) => snapshot.value(&store.index, number as u32 % 100)?,
                    None => store.index.value(number as u32 % 100)?,
                };
                ensure!(balance == Some(BALANCE), "a lookup gave a wrong balance");
            }
            Ok(())
        };
        let (mut reads, mut writes, mut number) = (Vec::new(), Vec::new(), 0);
        for _ in 0..args.effort.rounds {
            let write = || {
                number = (number + 37) % 100;
                Ok(store.index.put(number, 0, BALANCE)?)
            };
            let (((), read), write) = beside(write, || timed(count, read))?;
            reads.push(read);
            writes.push(write);
        }
        table.push([
            name.to_owned(),
            format!("{:.0}", median(&reads)),
            format!("{:.0}", median(&writes)),
        ]);
    }
    Ok(format!(
        "A reader and a writer, both as fast as they can, on an index of one leaf\n\n{table}"
    ))
}

pub(super) fn held(args: &Args) -> Result<String> {
    let (folder, accounts) = (TempDir::new()?, args.effort.rows as u32);
    let store = Highkey::new(
        &Options::new().with_snapshot_bytes(HELD_BUDGET_BYTES),
        folder.path(),
        accounts,
    )?;
    let mut random = Pcg64::seed_from_u64(args.seed);
    let mut order: Vec<u32> = (0..accounts).collect();
    rand::seq::SliceRandom::shuffle(&mut order[..], &mut random);
    let (mut balance, mut memory, mut spilled, mut old_lookups) = (BALANCE, 0, 0, Vec::new());
    let [alone, held] = in_turns(args.effort.rounds.min(3), [false, true], |is_held| {
        let (snapshot, old) = (is_held.then(|| store.db.snapshot()).transpose()?, balance);
        balance += 1;
        let ((), time) = timed(order.len(), || {
            for part in order.chunks(1000) {
                part.iter().try_for_each(|&account| store.index.put(account, 0, balance))?;
                let stats = store.db.stats();
                (memory, spilled) =
                    (memory.max(stats.snapshot_bytes), spilled.max(stats.snapshot_spill_bytes));
            }
            Ok(store.db.flush()?)
        })?;
        if let Some(snapshot) = snapshot {
            let count = order.len() / 20;
            let mut found =
                (0..count).map(|_| store.read(&snapshot, random.random_range(0..accounts)));
            let (is_old, time) =
                timed(count, || found.try_fold(true, |all, it| Ok(all && it? == old)))?;
            ensure!(is_old, "the snapshot has changed");
            old_lookups.push(time);
        }
        Ok(time)
    })?;
    ensure!(store.total()? == balance * i64::from(accounts), "a put was lost");
    ensure!(memory <= HELD_BUDGET_BYTES as u64, "old pages took {memory} bytes, over their budget");
    let mebibytes = |bytes: u64| format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20));
    let mut table = Table::new(["measure", "result"]);
    for (name, result) in [
        ("a put, with no snapshot", format!("{:.0} ns", median(&alone))),
        ("a put, under the snapshot", format!("{:.0} ns", median(&held))),
        ("a lookup through it afterwards", format!("{:.0} ns", median(&old_lookups))),
        ("the index", mebibytes(store.index.path()?.metadata()?.len())),
        ("the budget of memory", mebibytes(HELD_BUDGET_BYTES as u64)),
        ("the most that was used", mebibytes(memory)),
        ("the spill file", mebibytes(spilled)),
    ] {
        table.push([name.to_owned(), result]);
    }
    Ok(format!(
        "A snapshot that is held while every entry is overwritten, in random order\n\n{table}"
    ))
}
