//! How long a caller can be kept waiting: by a checkpoint, and by recovery.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use highkey::{Database, Options};
use highkey_bench_harness::peers::WORKLOADS;
use highkey_print::Table;
use tempfile::TempDir;

use super::Args;
use crate::rig::{COMMIT_EVERY, INDEX, Scratch, Work, in_turns, median, timed};

fn without_checkpoints() -> Options {
    Options::new().with_checkpoint_bytes(u64::MAX)
}

pub(super) fn latency(args: &Args) -> Result<String> {
    let work = Work::new("random", args.effort.rows, args.seed)?;
    let mut table = Table::new(["checkpoints", "median", "99%", "99.9%", "99.99%", "slowest"]);
    for checkpointing in [false, true] {
        let (scratch, done) =
            (Scratch::new(&work, &without_checkpoints())?, AtomicBool::new(false));
        let before = scratch.db.stats().checkpoints;
        let mut times = thread::scope(|scope| {
            let checkpoints = scope.spawn(|| {
                while checkpointing && !done.load(Relaxed) {
                    scratch.db.checkpoint()?;
                }
                anyhow::Ok(())
            });
            let times = time_each_insert(&scratch, &work);
            done.store(true, Relaxed);
            checkpoints.join().expect("a checkpoint panicked").and(times)
        })?;
        work.check_index(&scratch.index)?;
        times.sort_unstable();
        let micros = [0.5, 0.99, 0.999, 0.9999, 1.0].map(|share| {
            let time = times[((times.len() - 1) as f64 * share) as usize];
            format!("{:.1}", time.as_secs_f64() * 1e6)
        });
        let count = scratch.db.stats().checkpoints - before;
        table.push([count.to_string()].into_iter().chain(micros));
    }
    Ok(format!("Time of one random insert, us: alone, and beside endless checkpoints\n\n{table}"))
}

fn time_each_insert(scratch: &Scratch, work: &Work) -> Result<Vec<Duration>> {
    // Filled once, so that no page fault is timed.
    let mut times = vec![Duration::MAX; work.rows];
    for (row, time) in times.iter_mut().enumerate() {
        let start = Instant::now();
        scratch.index.insert_encoded(work.entry(row))?;
        *time = start.elapsed();
        if (row + 1) % COMMIT_EVERY == 0 {
            scratch.db.commit()?;
        }
    }
    Ok(times)
}

pub(super) fn recovery(args: &Args) -> Result<String> {
    let mut table = Table::new(["workload", "log, MB", "seconds", "MB a second", "ns an entry"]);
    for name in WORKLOADS {
        let work = Work::new(name, args.effort.rows, args.seed)?;
        let scratch = Scratch::new(&work, &without_checkpoints())?;
        scratch.load(&work, 0..work.rows, COMMIT_EVERY)?;
        let [times] = in_turns(args.effort.rounds.min(3), [()], |()| recover(&scratch, &work))?;
        let (nanos, megabytes) = (median(&times), scratch.db.stats().log_bytes as f64 / 1e6);
        let seconds = nanos * work.rows as f64 / 1e9;
        let figures = [(megabytes, 0), (seconds, 2), (megabytes / seconds, 0), (nanos, 0)];
        let figures = figures.map(|(figure, digits)| format!("{figure:.digits$}"));
        table.push([name.to_owned()].into_iter().chain(figures));
    }
    Ok(format!("Recovery of a whole load from the log, with its closing checkpoint\n\n{table}"))
}

/// A backup of an open database has as much to replay as the database would after a crash.
fn recover(scratch: &Scratch, work: &Work) -> Result<f64> {
    let folder = TempDir::new()?;
    let copy = folder.path().join("copy");
    scratch.db.source().backup(&copy)?;
    let (db, time) = timed(work.rows, || Ok(Database::open(&copy)?))?;
    ensure!(db.stats().records_replayed >= work.rows as u64, "not all of the load was replayed");
    work.check_index(&db.index(INDEX)?).map(|()| time)
}
