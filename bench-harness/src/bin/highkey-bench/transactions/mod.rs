//! `cargo xtask bench transactions`: what snapshots and transactions cost, and how they compare.
//!
//! The arms of a comparison take turns, and every answer is checked.

mod args;
mod costs;
#[cfg(feature = "peers")]
mod peers;
mod races;
mod store;

use std::io::{self, Write};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use highkey_bench_harness::{Effort, Provenance};

pub(crate) use self::args::Args;
use self::args::Part;

pub(crate) fn run(args: &Args) -> Result<()> {
    ensure!(
        cfg!(feature = "peers") || !args.peers,
        "this build has no peers; use `cargo xtask bench`"
    );
    let mut out = io::stdout();
    let Args { effort: Effort { rows, rounds }, seed, .. } = args;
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
