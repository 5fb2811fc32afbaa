//! The options of `cargo xtask bench transactions`.

use clap::ValueEnum;
use highkey_bench_harness::Effort;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to measure [default: everything]
    pub(super) parts: Vec<Part>,
    #[command(flatten)]
    pub(super) effort: Effort,
    /// The seed of every random choice
    #[arg(long, value_name = "S", default_value = "1")]
    pub(super) seed: u64,
    /// Add LMDB, redb and fjall to `requests` and `transfers`
    #[arg(long)]
    pub(super) peers: bool,
    /// Build in the dev profile: quick to compile, wrong about times
    #[arg(long)]
    pub(super) dev: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Part {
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
