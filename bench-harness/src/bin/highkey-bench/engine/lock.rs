//! The share of an insert's time that is under the log's append lock, which bounds what any number
//! of cores can do.
//!
//! One thread inserts and does nothing else. Another sleeps, looks whether the lock is held, and
//! sleeps again. So the code that is measured has no timer in it, and is seldom disturbed.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use highkey::{Database, IndexOptions};
use highkey_bench_harness::peers::WORKLOADS;
use highkey_print::Table;
use tempfile::TempDir;

use super::Args;
use crate::rig::{INDEX, Work, median, timed};

const PAUSE: Duration = Duration::from_micros(20);

#[derive(Default)]
struct Samples {
    all: u32,
    locked: u32,
}

pub(super) fn share(args: &Args) -> Result<String> {
    let mut table =
        Table::new(["index", "workload", "ns an insert", "samples", "under the lock, %"]);
    let trees = WORKLOADS.map(|name| ("tree", name));
    for (kind, name) in trees.into_iter().chain([("hash", "random")]) {
        let work = Work::new(name, args.effort.rows, args.seed)?;
        let options = IndexOptions::new(work.workload.schema());
        let options = if kind == "hash" { options.hashed() } else { options };
        let mut samples = Samples::default();
        let times = (0..args.effort.rounds).map(|_| sample(&work, &options, &mut samples));
        let time = median(&times.collect::<Result<Vec<_>>>()?);
        let (count, share) =
            (f64::from(samples.all), f64::from(samples.locked) / f64::from(samples.all));
        let margin = 1.96 * (share * (1.0 - share) / count).sqrt();
        let share = format!("{:.1} +- {:.1}", 100.0 * share, 100.0 * margin);
        table.push([kind.into(), name.into(), format!("{time:.0}"), count.to_string(), share]);
    }
    Ok(format!(
        "Time under the log's lock, sampled beside one writer, with a 95% margin\n\n{table}"
    ))
}

/// Returns the nanoseconds of an insert.
fn sample(work: &Work, options: &IndexOptions, samples: &mut Samples) -> Result<f64> {
    let folder = TempDir::new()?;
    let db = Database::open(&folder)?;
    let index = db.create_index(INDEX, options.clone())?;
    let insert_all = || {
        let mut session = db.session();
        for row in 0..work.rows {
            ensure!(session.insert_encoded(&index, work.entry(row))?, "row {row} was refused");
        }
        Ok(())
    };
    thread::scope(|scope| {
        let writer = scope.spawn(|| timed(work.rows, insert_all));
        loop {
            thread::sleep(PAUSE);
            samples.all += 1;
            samples.locked += u32::from(db.is_log_locked());
            if writer.is_finished() {
                return writer.join().expect("the writer panicked").map(|((), time)| time);
            }
        }
    })
}
