//! Time and memory with an index of ten times the usual size.

use anyhow::Result;
use highkey::Options;
use highkey_print::Table;

use super::Args;
use crate::memory::PeakMemory;
use crate::rig::{COMMIT_EVERY, Scratch, Work, timed};

const MIB: usize = 1 << 20;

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
    let (usual, large) = (args.effort.rows, 10 * args.effort.rows);
    for name in ["ascending", "random"] {
        for (rows, cache_mib) in [(usual, 256), (large, 1024), (large, 256), (large, 64)] {
            let work = Work::new(name, rows, args.seed)?;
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
