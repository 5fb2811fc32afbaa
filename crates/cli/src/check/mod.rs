//! `highkey check`: verifies an index, and reports every fault with its page.

mod database;
mod postgres;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use highkey_nbtree::CheckDepth;

use crate::store::open::CacheOption;

const EXAMPLES: &str = "\
Examples:
  highkey check shop.db
  highkey check --postgres base/5/16390 --format json
  highkey check --postgres base/5/16397 --key id:int8
  highkey check --postgres base/5/16402 --key name:text,born:date:desc --depth parents
  highkey check --postgres base/5/16397 --key id:int8 --rows table.csv --tid ctid

The exit code is 1 if a fault is found.";

/// Verify the indexes of a database, or a PostgreSQL index file
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A database's folder
    #[arg(required_unless_present = "postgres")]
    #[arg(conflicts_with_all = ["postgres", "key", "include", "rows", "TableOptions"])]
    db: Option<PathBuf>,
    /// One of its indexes [default: every index]
    index: Option<String>,
    #[command(flatten)]
    cache: CacheOption,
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
    let is_sound = match &args.db {
        Some(db) => database::check(db, args.index.as_deref(), &args.cache, depth)?,
        None => postgres::check(&args.postgres, depth)?,
    };
    Ok(if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
