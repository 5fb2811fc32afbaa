//! `highkey check`: verifies an index, and reports every fault with its page.

mod postgres;

use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use highkey_nbtree::CheckDepth;

const EXAMPLES: &str = "\
Examples:
  highkey check --postgres base/5/16397 --key id:int8
  highkey check --postgres base/5/16402 --key name:text,born:date:desc --depth parents
  highkey check --postgres base/5/16397 --key id:int8 --rows table.csv --tid ctid

The exit code is 1 if a fault is found.";

/// Verify an index
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// How much to verify; each depth includes those before it
    #[arg(long, value_enum, default_value_t = Depth::Entries)]
    depth: Depth,
    #[command(flatten)]
    postgres: postgres::PostgresArgs,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Depth {
    /// Order within pages and along siblings
    Siblings,
    /// Parents against children
    Parents,
    /// Every entry found again from the root
    Entries,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let depth = match args.depth {
        Depth::Siblings => CheckDepth::Siblings,
        Depth::Parents => CheckDepth::Parents,
        Depth::Entries => CheckDepth::Entries,
    };
    let is_sound = postgres::check(&args.postgres, depth)?;
    Ok(if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
