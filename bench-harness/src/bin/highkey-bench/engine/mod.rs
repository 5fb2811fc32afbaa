//! `cargo xtask bench engine`: a durable `Database` against itself.
//!
//! The arms of a comparison take turns, and every index that is loaded or read is checked.

mod batches;
mod growth;
mod lines;
mod lock;
mod stalls;
mod threads;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use highkey_bench_harness::{Effort, Provenance};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to measure [default: everything but lines]
    parts: Vec<Part>,
    #[command(flatten)]
    effort: Effort,
    /// The seed of every random choice
    #[arg(long, value_name = "S", default_value = "1")]
    seed: u64,
    /// Build in the dev profile: quick to compile, wrong about times
    #[arg(long)]
    dev: bool,
    /// Be the program that `lines` traces, on its database
    #[arg(long, hide = true, value_name = "FOLDER")]
    traced: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// 1, 2 and 64 threads that insert into one index
    Writers,
    /// 1, 2 and 64 threads that look keys up
    Readers,
    /// 1 and 32 threads that commit every insert
    Commits,
    /// A bulk build against inserts
    Bulk,
    /// Lookups in batches against lookups one by one
    Batches,
    /// Time and memory at ten times the rows
    Growth,
    /// The slowest inserts, with and without checkpoints
    Latency,
    /// Opening a database that was not closed
    Recovery,
    /// The share of an insert that is under the log's lock
    Lock,
    /// The shared cache lines that each operation writes; needs valgrind
    Lines,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    if let Some(folder) = &args.traced {
        return lines::run_traced(folder);
    }
    let mut out = io::stdout();
    let Args { effort: Effort { rows, rounds }, seed, .. } = args;
    writeln!(out, "{rows} entries, seed {seed}, {rounds} rounds\n{}", Provenance::current())?;
    let usual =
        Vec::from_iter(Part::value_variants().iter().copied().filter(|&it| it != Part::Lines));
    for part in if args.parts.is_empty() { &usual } else { &args.parts } {
        let section = match part {
            Part::Writers => threads::writers(args),
            Part::Readers => threads::readers(args),
            Part::Commits => threads::commits(args),
            Part::Bulk => batches::bulk(args),
            Part::Batches => batches::batches(args),
            Part::Growth => growth::growth(args),
            Part::Latency => stalls::latency(args),
            Part::Recovery => stalls::recovery(args),
            Part::Lock => lock::share(args),
            Part::Lines => lines::count(args),
        };
        write!(out, "\n{}", section?)?;
    }
    Ok(())
}
