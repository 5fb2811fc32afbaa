//! `cargo xtask bench transactions`: what snapshots and transactions cost, and how they compare.
//!
//! The arms of a comparison take turns, and every answer is checked.

mod costs;
#[cfg(feature = "peers")]
mod peers;
mod races;
mod store;

use std::io::{self, Write};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use highkey_bench_harness::Provenance;
use highkey_lab::statistics::MAX_ROUNDS;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    /// Entries in each index
    #[arg(long, value_name = "N", default_value = "2000000")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1000..=u32::MAX.into()))]
    rows: usize,
    /// Timed rounds; a verdict needs 8
    #[arg(long, value_name = "N", default_value = "8")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_ROUNDS as u64))]
    rounds: usize,
    /// The seed of every random choice
    #[arg(long, value_name = "S", default_value = "1")]
    seed: u64,
    /// Add LMDB, redb and fjall to `requests` and `transfers`
    #[arg(long)]
    peers: bool,
    /// Build in the dev profile: quick to compile, wrong about times
    #[arg(long)]
    dev: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Lookups through one snapshot against lone lookups, while nobody writes
    Lookups,
    /// Transactions of 100,000 inserts against lone inserts
    Loads,
    /// A writer and a reader on the same leaf
    Hot,
    /// A snapshot that is held while the whole index is rewritten
    Held,
    /// A snapshot for each lookup, alone and beside a writer
    Requests,
    /// 32 threads that each read two rows, write them and commit durably
    Transfers,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    ensure!(
        cfg!(feature = "peers") || !args.peers,
        "this build has no peers; use `cargo xtask bench`"
    );
    let mut out = io::stdout();
    let Args { rows, rounds, seed, .. } = args;
    writeln!(out, "{rows} entries, seed {seed}, {rounds} rounds\n{}", Provenance::current())?;
    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts } {
        let section = match part {
            Part::Lookups => costs::lookups(args),
            Part::Loads => costs::loads(args),
            Part::Hot => costs::hot(args),
            Part::Held => costs::held(args),
            Part::Requests => races::requests(args),
            Part::Transfers => races::transfers(args),
        };
        write!(out, "\n{}", section?)?;
    }
    Ok(())
}
