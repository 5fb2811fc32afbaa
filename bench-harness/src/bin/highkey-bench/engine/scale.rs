//! Loading much at once: bulk builds, and an index ten times the usual size.

use std::fs;

use anyhow::{Context, Result};
use highkey::Options;
use highkey_bench_harness::peers::WORKLOADS;
use highkey_lab::report::Table;
use highkey_lab::statistics::{Ratio, Summary};

use super::Args;
use super::rig::{COMMIT_EVERY, Scratch, Work, in_turns, median, timed};

const MIB: usize = 1 << 20;

pub(super) fn bulk(args: &Args) -> Result<String> {
    let mut table = Table::new(["workload", "inserts, ns", "bulk build, ns", "times as fast"]);
    let mut ratios = Vec::new();
    for name in WORKLOADS {
        let work = Work::new(name, args.rows, args)?;
        let [inserts, builds] = in_turns(args.rounds, [insert, build], |arm| {
            let scratch = Scratch::new(&work, &Options::new())?;
            let (index, time) = timed(work.rows, || arm(&scratch, &work))?;
            work.check_index(&index).map(|()| time)
        })?;
        let ratio = Ratio::of(&inserts, &builds).context("an arm took no time")?;
        let [inserts, builds] = [inserts, builds].map(|times| format!("{:.0}", median(&times)));
        table.push([name.to_owned(), inserts, builds, ratio.to_string()]);
        ratios.push((name, ratio.estimate));
    }
    let Summary { mean, lowest: (case, worst), .. } = Summary::of(ratios).expect("there are some");
    Ok(format!(
        "Bulk build against inserts with a commit every {COMMIT_EVERY}\n\n{table}\n\
         geometric mean {mean:.2}; worst {worst:.2}, on {case}\n"
    ))
}

fn insert(scratch: &Scratch, work: &Work) -> Result<highkey::Index> {
    scratch.load(work, 0..work.rows, COMMIT_EVERY).map(|()| scratch.index.clone())
}

fn build(scratch: &Scratch, work: &Work) -> Result<highkey::Index> {
    let mut builder = scratch.db.build_index("built", work.workload.schema())?;
    (0..work.rows).try_for_each(|row| builder.push_encoded(work.entry(row)))?;
    Ok(builder.finish()?)
}

pub(super) fn growth(args: &Args) -> Result<String> {
    let mut table = Table::new([
        "workload",
        "entries",
        "cache, MiB",
        "index, MiB",
        "insert, ns",
        "lookup, ns",
        "peak memory, MiB",
    ]);
    let (usual, large) = (args.rows, 10 * args.rows);
    for name in ["ascending", "random"] {
        for (rows, cache_mib) in [(usual, 256), (large, 1024), (large, 256), (large, 64)] {
            let work = Work::new(name, rows, args)?;
            let (asked, memory) = (work.sample(usual / 4, args.seed), PeakMemory::start());
            let scratch = Scratch::new(&work, &Options::new().with_cache_bytes(cache_mib * MIB))?;
            let ((), insert) = timed(rows, || scratch.load(&work, 0..rows, COMMIT_EVERY))?;
            scratch.db.checkpoint()?;
            work.check_index(&scratch.index)?;
            let peak = memory.and_then(PeakMemory::rise_mib);
            let (answers, lookup) = timed(usual / 4, || scratch.look_up(&asked))?;
            work.check_answers(&asked, &answers)?;
            let index_mib = scratch.index.shape()?.pages as usize * highkey_core::PAGE_SIZE / MIB;
            let figures = [rows, cache_mib, index_mib, insert as usize, lookup as usize];
            let figures = figures.into_iter().chain(peak).map(|figure| figure.to_string());
            table.push([name.to_owned()].into_iter().chain(figures));
        }
    }
    Ok(format!("Growth, one run each\n\n{table}"))
}

/// The process's resident memory when its peak was last reset. Only Linux has the means.
struct PeakMemory {
    start_kib: usize,
}

impl PeakMemory {
    fn start() -> Option<PeakMemory> {
        fs::write("/proc/self/clear_refs", "5").ok()?;
        Some(PeakMemory { start_kib: peak_kib()? })
    }

    fn rise_mib(self) -> Option<usize> {
        Some(peak_kib()?.saturating_sub(self.start_kib) >> 10)
    }
}

fn peak_kib() -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    line.split_whitespace().next()?.parse().ok()
}
