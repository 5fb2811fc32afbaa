//! This checkout and the last release, within one process.
//!
//! `cargo xtask bench release` builds it with both. Run as a plain example it has this checkout on
//! both sides, which shows how large a difference the machine makes by itself.
//!
//! The two take turns every 100,000 operations, since a machine's speed wanders within seconds.

#![allow(unexpected_cfgs, reason = "the feature is in the manifest that xtask writes")]

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
#[cfg(not(feature = "released"))]
use highkey as released;
use highkey_bench_harness::peers::{Keys, WORKLOADS};
use highkey_bench_harness::workloads::Workload;
use highkey_bench_harness::{Effort, Provenance};
use highkey_lab::report::Table;
use highkey_lab::statistics::{Ratio, Summary, median, turns};
use tempfile::TempDir;

const TURN: usize = 100_000;
const INDEX: &str = "index";

/// Compare this checkout with the last release
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench release")]
struct Args {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    #[command(flatten)]
    effort: Effort,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Lone inserts and lookups
    Speed,
    /// The 99.9th percentile of inserts, and the time of recovery
    Stalls,
}

/// Two measures, in nanoseconds, each of the release and of this checkout.
type Figures = [[f64; 2]; 2];

trait Side {
    /// Inserts these rows, and flushes them. Each insert's nanoseconds go to `times`, if given.
    fn insert(&self, keys: &Keys, rows: Range<usize>, times: Option<&mut [f64]>) -> Result<()>;

    fn look_up(&self, keys: &Keys, found: &mut Vec<Option<u64>>) -> Result<()>;

    /// Opens a backup, which has as much to replay as the database would after a crash. Returns it,
    /// with the records that it replayed and the nanoseconds that opening took.
    fn recover_copy(&self, folder: &Path) -> Result<(Box<dyn Side>, u64, f64)>;
}

/// The same code for either version.
macro_rules! side {
    ($name:ident, $version:ident) => {
        struct $name($version::Index, $version::Database);

        impl $name {
            /// It takes no checkpoint, so that both sides have the whole load to recover.
            fn open(folder: &TempDir, schema: &str) -> Result<Box<dyn Side>> {
                let db = $version::Options::new().with_checkpoint_bytes(u64::MAX).open(folder)?;
                Ok(Box::new($name(db.create_index(INDEX, schema)?, db)))
            }
        }

        impl Side for $name {
            fn insert(
                &self,
                keys: &Keys,
                rows: Range<usize>,
                mut times: Option<&mut [f64]>,
            ) -> Result<()> {
                for row in rows {
                    let entry = $version::raw::Entry::new(keys.get(row), $version::Tid(row as u64));
                    let timer = times.as_mut().map(|times| (&mut times[row], Instant::now()));
                    self.0.insert_encoded(entry)?;
                    if let Some((time, start)) = timer {
                        *time = nanos_since(start);
                    }
                }
                Ok(self.1.commit()?)
            }

            fn look_up(&self, keys: &Keys, found: &mut Vec<Option<u64>>) -> Result<()> {
                for key in keys.iter() {
                    found.push(self.0.get_encoded(key)?.map(|row| row.0));
                }
                Ok(())
            }

            fn recover_copy(&self, folder: &Path) -> Result<(Box<dyn Side>, u64, f64)> {
                self.1.source().backup(folder)?;
                let start = Instant::now();
                let db = $version::Database::open(folder)?;
                let (time, replayed) = (nanos_since(start), db.stats().records_replayed);
                Ok((Box::new($name(db.index(INDEX)?, db)), replayed, time))
            }
        }
    };
}

side!(Released, released);
side!(Current, highkey);

fn nanos_since(start: Instant) -> f64 {
    start.elapsed().as_nanos() as f64
}

/// One round on one workload. The sides are dropped before their folders.
struct Round<'a> {
    keys: &'a Keys,
    rows: usize,
    number: usize,
    sides: [Box<dyn Side>; 2],
    _folders: [TempDir; 2],
}

impl<'a> Round<'a> {
    fn new(keys: &'a Keys, schema: &str, number: usize) -> Result<Round<'a>> {
        let folders = [TempDir::new()?, TempDir::new()?];
        let sides = [Released::open(&folders[0], schema)?, Current::open(&folders[1], schema)?];
        Ok(Round { keys, rows: keys.iter().len(), number, sides, _folders: folders })
    }

    /// The sides and the rows that they insert, in turn.
    fn steps(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        (0..self.rows.div_ceil(TURN)).flat_map(move |step| {
            let rows = step * TURN..self.rows.min((step + 1) * TURN);
            turns(self.number + step, 2).map(move |side| (side, rows.clone()))
        })
    }

    /// Looks up a turn's worth of random rows, checks the answers and returns the time of each.
    fn look_up(&self, side: &dyn Side, seed: usize) -> Result<f64> {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let row = |nth| hasher.hash_one((self.number, seed, nth)) as usize % self.rows;
        let asked: Keys = (0..TURN).map(|nth| self.keys.get(row(nth))).collect();
        let (mut found, start) = (Vec::with_capacity(TURN), Instant::now());
        side.look_up(&asked, &mut found)?;
        let time = nanos_since(start) / TURN as f64;
        let found = found.iter().map(|row| row.map(|row| self.keys.get(row as usize)));
        ensure!(found.eq(asked.iter().map(Some)), "a lookup gave a wrong row");
        Ok(time)
    }

    fn speed(&self) -> Result<Figures> {
        let (mut inserts, mut lookups) = ([0.0; 2], [0.0; 2]);
        for (side, rows) in self.steps() {
            let start = Instant::now();
            self.sides[side].insert(self.keys, rows, None)?;
            inserts[side] += nanos_since(start) / self.rows as f64;
        }
        let steps = self.rows.div_ceil(2 * TURN);
        let order = (0..steps).flat_map(|step| turns(self.number + step, 2));
        for (seed, side) in order.enumerate() {
            lookups[side] += self.look_up(&*self.sides[side], seed)? / steps as f64;
        }
        Ok([inserts, lookups])
    }

    fn stalls(&self) -> Result<Figures> {
        // Filled once, so that no page fault is timed.
        let mut times = [(); 2].map(|()| vec![f64::NAN; self.rows]);
        for (side, rows) in self.steps() {
            self.sides[side].insert(self.keys, rows, Some(&mut times[side]))?;
        }
        let rank = (self.rows - 1) * 999 / 1000;
        let slow = times.map(|mut times| *times.select_nth_unstable_by(rank, f64::total_cmp).1);
        let mut recovery = [0.0; 2];
        for side in turns(self.number, 2) {
            let folder = TempDir::new()?;
            let (copy, replayed, time) =
                self.sides[side].recover_copy(&folder.path().join("db"))?;
            ensure!(replayed >= self.rows as u64, "not all of the load was replayed");
            self.look_up(&*copy, 0)?;
            recovery[side] = time / self.rows as f64;
        }
        Ok([slow, recovery])
    }
}

fn compare(
    effort: Effort,
    titles: [&str; 2],
    measure: fn(&Round<'_>) -> Result<Figures>,
) -> Result<()> {
    let columns = ["workload", "released, ns", "now, ns", "time now, against then"];
    let mut measures = titles.map(|title| (title, Table::new(columns), Vec::new()));
    for name in WORKLOADS {
        let workload = name.parse::<Workload>()?.with_rows(effort.rows);
        let (keys, schema): (Keys, _) = (workload.keys().collect(), workload.schema().to_string());
        let rounds = (0..effort.rounds).map(|number| measure(&Round::new(&keys, &schema, number)?));
        let rounds = rounds.collect::<Result<Vec<_>>>()?;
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

fn main() -> Result<()> {
    let Args { parts, effort } = Args::parse();
    println!("{} entries, {} rounds\n{}", effort.rows, effort.rounds, Provenance::current());
    for part in if parts.is_empty() { Part::value_variants() } else { &parts } {
        match part {
            Part::Speed => {
                let titles = ["Lone inserts, flushed every 100,000", "Lookups"];
                compare(effort, titles, |round| round.speed())?;
            }
            Part::Stalls => {
                let titles = [
                    "The 99.9th percentile of a lone insert",
                    "Recovery of the whole load with its closing checkpoint, for each entry",
                ];
                compare(effort, titles, |round| round.stalls())?;
            }
        }
    }
    Ok(())
}
