//! Lone inserts and lookups, in this checkout and in the last release, within one process.
//!
//! `cargo xtask bench release` builds it with both. Run as a plain example it has this checkout on
//! both sides, which shows how large a difference the machine makes by itself.
//!
//! The two take turns every 100,000 operations, since a machine's speed wanders within seconds.

#![allow(unexpected_cfgs, reason = "the feature is in the manifest that xtask writes")]

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
#[cfg(not(feature = "released"))]
use highkey as released;
use highkey_bench_harness::Provenance;
use highkey_bench_harness::peers::{Keys, WORKLOADS};
use highkey_bench_harness::workloads::Workload;
use highkey_lab::report::Table;
use highkey_lab::statistics::{Ratio, Summary, median, turns};
use tempfile::TempDir;

const ROWS: usize = 2_000_000;
const TURN: usize = 100_000;
const ROUNDS: usize = 8;

trait Side {
    /// Inserts these rows, and flushes them.
    fn insert(&self, keys: &Keys, rows: std::ops::Range<usize>) -> Result<()>;

    fn look_up(&self, keys: &Keys, found: &mut Vec<Option<u64>>) -> Result<()>;
}

/// The same code for either version.
macro_rules! side {
    ($name:ident, $version:ident) => {
        struct $name($version::Index, $version::Database);

        impl $name {
            fn open(folder: &TempDir, schema: &str) -> Result<Box<dyn Side>> {
                let db = $version::Database::open(folder)?;
                Ok(Box::new($name(db.create_index("index", schema)?, db)))
            }
        }

        impl Side for $name {
            fn insert(&self, keys: &Keys, rows: std::ops::Range<usize>) -> Result<()> {
                for row in rows {
                    let entry = $version::raw::Entry::new(keys.get(row), $version::Tid(row as u64));
                    self.0.insert_encoded(entry)?;
                }
                Ok(self.1.commit()?)
            }

            fn look_up(&self, keys: &Keys, found: &mut Vec<Option<u64>>) -> Result<()> {
                for key in keys.iter() {
                    found.push(self.0.get_encoded(key)?.map(|row| row.0));
                }
                Ok(())
            }
        }
    };
}

side!(Released, released);
side!(Current, highkey);

/// The nanoseconds of an insert and of a lookup, on each side.
fn round(keys: &Keys, schema: &str, number: usize) -> Result<[[f64; 2]; 2]> {
    let folders = [TempDir::new()?, TempDir::new()?];
    let sides = [Released::open(&folders[0], schema)?, Current::open(&folders[1], schema)?];
    let mut times = [[0.0; 2]; 2];
    let scatter = |count| BuildHasherDefault::<DefaultHasher>::new().hash_one((number, count));
    let mut rows = (0_u64..).map(|count| scatter(count) as usize % ROWS);
    for (step, first) in (0..ROWS).step_by(TURN).enumerate() {
        for side in turns(number + step, 2) {
            let start = Instant::now();
            sides[side].insert(keys, first..first + TURN)?;
            times[0][side] += start.elapsed().as_nanos() as f64 / ROWS as f64;
        }
    }
    let steps = ROWS / TURN / 2;
    for side in (0..steps).flat_map(|step| turns(number + step, 2)) {
        let asked: Keys = rows.by_ref().take(TURN).map(|row| keys.get(row)).collect();
        let (mut found, start) = (Vec::with_capacity(TURN), Instant::now());
        sides[side].look_up(&asked, &mut found)?;
        times[1][side] += start.elapsed().as_nanos() as f64 / (steps * TURN) as f64;
        let found = found.iter().map(|row| row.map(|row| keys.get(row as usize)));
        ensure!(found.eq(asked.iter().map(Some)), "a lookup gave a wrong row");
    }
    Ok(times)
}

fn main() -> Result<()> {
    println!("{ROWS} entries, {ROUNDS} rounds\n{}", Provenance::current());
    let mut measures = ["Lone inserts, flushed every 100,000", "Lookups"].map(|title| {
        (
            title,
            Table::new(["workload", "released, ns", "now, ns", "time now, against then"]),
            Vec::new(),
        )
    });
    for name in WORKLOADS {
        let workload = name.parse::<Workload>()?.with_rows(ROWS);
        let (keys, schema): (Keys, _) = (workload.keys().collect(), workload.schema().to_string());
        let rounds = (0..ROUNDS).map(|it| round(&keys, &schema, it)).collect::<Result<Vec<_>>>()?;
        for (measure, (_, table, ratios)) in measures.iter_mut().enumerate() {
            let [then, now] =
                [0, 1].map(|side| rounds.iter().map(|it| it[measure][side]).collect::<Vec<_>>());
            let ratio = Ratio::of(&now, &then).context("a side took no time")?;
            let [then, now] =
                [then, now].map(|it| format!("{:.0}", median(&it).unwrap_or_default()));
            table.push([name.to_owned(), then, now, ratio.to_string()]);
            ratios.push((name, ratio.estimate));
        }
    }
    for (title, table, ratios) in measures {
        let Summary { mean, highest: (case, worst), .. } =
            Summary::of(ratios).context("none ran")?;
        println!("\n{title}\n\n{table}\ngeometric mean {mean:.3}; worst {worst:.3}, on {case}");
    }
    Ok(())
}
