//! A scratch database with one index, and the work that the benchmarks of a database do on it.

use std::ops::Range;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use highkey::raw::Entry;
use highkey::{Database, Index, Options, Tid};
use highkey_bench_harness::Effort;
use highkey_bench_harness::peers::{Keys, WORKLOADS};
use highkey_bench_harness::workloads::Workload;
use highkey_lab::statistics::{self, Ratio, Summary, turns};
use highkey_print::Table;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use tempfile::TempDir;

pub(crate) const COMMIT_EVERY: usize = 100_000;
pub(crate) const INDEX: &str = "index";

/// A workload with its keys encoded.
pub(crate) struct Work {
    pub(crate) workload: Workload,
    pub(crate) keys: Keys,
    pub(crate) rows: usize,
}

impl Work {
    pub(crate) fn new(name: &str, rows: usize, seed: u64) -> Result<Work> {
        let workload = name.parse::<Workload>()?.with_rows(rows).with_seed(seed);
        Ok(Work { keys: workload.keys().collect(), workload, rows })
    }

    #[inline]
    pub(crate) fn entry(&self, row: usize) -> Entry<'_> {
        Entry::new(self.keys.get(row), Tid(row as u64))
    }

    /// The keys of `count` random rows.
    pub(crate) fn sample(&self, count: usize, seed: u64) -> Keys {
        let mut random = Pcg64::seed_from_u64(seed);
        (0..count).map(|_| self.keys.get(random.random_range(0..self.rows))).collect()
    }

    /// Fails unless each answer is a row with the key that was asked for.
    pub(crate) fn check_answers(&self, asked: &Keys, answers: &[Option<Tid>]) -> Result<()> {
        let key_of = |row: &Option<Tid>| Some(self.keys.get(row.as_ref()?.0 as usize));
        ensure!(answers.iter().map(key_of).eq(asked.iter().map(Some)), "a lookup gave a wrong row");
        Ok(())
    }

    /// Fails unless the index holds exactly these rows, in order.
    pub(crate) fn check_index(&self, index: &Index) -> Result<()> {
        let (mut scan, mut last, mut count) = (index.scan()?, None, 0);
        while let Some(row) = scan.next_row()? {
            let due = self.entry(row.tid().0 as usize);
            let place = Some((due.key, due.tid));
            ensure!(row.encoded() == due && last < place, "{row} is wrong or out of order");
            (last, count) = (place, count + 1);
        }
        ensure!(count == self.rows, "the index has {count} entries, not {}", self.rows);
        Ok(())
    }
}

/// The fields are dropped in this order, so the database closes before its folder goes.
pub(crate) struct Scratch {
    pub(crate) index: Index,
    pub(crate) db: Database,
    _folder: TempDir,
}

impl Scratch {
    pub(crate) fn new(work: &Work, options: &Options) -> Result<Scratch> {
        let folder = TempDir::new()?;
        let db = options.open(&folder)?;
        Ok(Scratch { index: db.create_index(INDEX, work.workload.schema())?, db, _folder: folder })
    }

    /// Inserts these rows, committing after each `commit_every` and at the end.
    pub(crate) fn load(&self, work: &Work, rows: Range<usize>, commit_every: usize) -> Result<()> {
        for first in rows.clone().step_by(commit_every) {
            for row in first..rows.end.min(first + commit_every) {
                self.index.insert_encoded(work.entry(row))?;
            }
            self.db.flush()?;
        }
        Ok(())
    }

    pub(crate) fn look_up(&self, keys: &Keys) -> Result<Vec<Option<Tid>>> {
        let mut answers = Vec::with_capacity(keys.iter().len());
        for key in keys.iter() {
            answers.push(self.index.get_encoded(key)?);
        }
        Ok(answers)
    }
}

/// The result of some work, and the nanoseconds that each of its `count` operations took.
pub(crate) fn timed<T>(count: usize, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    let result = work()?;
    Ok((result, start.elapsed().as_nanos() as f64 / count as f64))
}

/// Runs each arm once in every round, and returns each arm's figures.
pub(crate) fn in_turns<A: Copy, const N: usize>(
    rounds: usize,
    arms: [A; N],
    mut measure: impl FnMut(A) -> Result<f64>,
) -> Result<[Vec<f64>; N]> {
    let mut figures = [const { Vec::new() }; N];
    for turn in (0..rounds).flat_map(|round| turns(round, N)) {
        figures[turn].push(measure(arms[turn])?);
    }
    Ok(figures)
}

pub(crate) fn median(figures: &[f64]) -> f64 {
    statistics::median(figures).expect("there is a round")
}

/// Runs `work` on this many threads at once, each with its number.
pub(crate) fn together<T: Send>(
    threads: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..threads).map(|n| scope.spawn(move || work(n))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a thread panicked")).collect()
    })
}

/// A table of two arms' times, and of how much faster the second is.
pub(crate) fn on_each_workload(
    effort: Effort,
    seed: u64,
    [first, second]: [&str; 2],
    measure: impl Fn(&Work) -> Result<[Vec<f64>; 2]>,
) -> Result<String> {
    let (mut table, mut ratios) =
        (Table::new(["workload", first, second, "times as fast"]), Vec::new());
    for name in WORKLOADS {
        let times = measure(&Work::new(name, effort.rows, seed)?)?;
        let ratio = Ratio::of(&times[0], &times[1]).context("an arm took no time")?;
        let [first, second] = times.map(|times| format!("{:.0}", median(&times)));
        table.push([name.to_owned(), first, second, ratio.to_string()]);
        ratios.push((name, ratio.estimate));
    }
    let Summary { mean, lowest: (case, worst), .. } = Summary::of(ratios).expect("there are some");
    Ok(format!("{table}\ngeometric mean {mean:.2}; worst {worst:.2}, on {case}\n"))
}
