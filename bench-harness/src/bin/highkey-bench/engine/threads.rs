//! What more threads do to throughput, on one index of random keys.

use anyhow::Result;
use highkey::Options;
use highkey_lab::statistics::Ratio;
use highkey_print::Table;

use super::Args;
use crate::rig::{COMMIT_EVERY, Scratch, Work, in_turns, median, timed, together};

const THREADS: [usize; 3] = [1, 2, 64];
const COMMITTERS: [usize; 2] = [1, 32];

pub(super) fn writers(args: &Args) -> Result<String> {
    let work = Work::new("random", args.effort.rows, args.seed)?;
    let times =
        in_turns(args.effort.rounds, THREADS, |threads| load(&work, threads, COMMIT_EVERY))?;
    Ok(section(&format!("Writers that each commit every {COMMIT_EVERY}"), &THREADS, &times))
}

pub(super) fn commits(args: &Args) -> Result<String> {
    let work = Work::new("random", (args.effort.rows / 500).max(32), args.seed)?;
    let times = in_turns(args.effort.rounds, COMMITTERS, |threads| load(&work, threads, 1))?;
    Ok(section(&format!("Writers that commit each of {} inserts", work.rows), &COMMITTERS, &times))
}

pub(super) fn readers(args: &Args) -> Result<String> {
    let work = Work::new("random", args.effort.rows, args.seed)?;
    let scratch = Scratch::new(&work, &Options::new())?;
    scratch.load(&work, 0..work.rows, COMMIT_EVERY)?;
    scratch.db.checkpoint()?;
    let mut seeds = (0..).map(|nth| args.seed.wrapping_add(nth));
    let times = in_turns(args.effort.rounds, THREADS, |threads| {
        let each = work.rows / threads;
        let asked: Vec<_> = seeds.by_ref().take(threads).map(|it| work.sample(each, it)).collect();
        let (answers, time) =
            timed(each * threads, || together(threads, |reader| scratch.look_up(&asked[reader])))?;
        asked.iter().zip(answers).try_for_each(|(keys, rows)| work.check_answers(keys, &rows))?;
        Ok(time)
    })?;
    Ok(section("Readers", &THREADS, &times))
}

fn load(work: &Work, threads: usize, commit_every: usize) -> Result<f64> {
    let scratch = Scratch::new(work, &Options::new())?;
    let first_row = |writer: usize| work.rows * writer / threads;
    let write = |writer| scratch.load(work, first_row(writer)..first_row(writer + 1), commit_every);
    let (_, time) = timed(work.rows, || together(threads, write))?;
    work.check_index(&scratch.index).map(|()| time)
}

fn section(title: &str, threads: &[usize], times: &[Vec<f64>]) -> String {
    let mut table = Table::new(["threads", "thousands a second", "times one thread"]);
    for (threads, own) in threads.iter().zip(times) {
        let ratio = Ratio::of(&times[0], own).filter(|_| *threads > 1);
        let ratio = ratio.map(|ratio| ratio.to_string()).unwrap_or_default();
        table.push([threads.to_string(), format!("{:.1}", 1e6 / median(own)), ratio]);
    }
    format!("{title}\n\n{table}")
}
