//! The options that the benchmarks of a whole database share.

use clap::builder::RangedU64ValueParser;
use highkey_lab::statistics::MAX_ROUNDS;

/// How much work a benchmark does.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Effort {
    /// Entries in each index
    #[arg(long, value_name = "N", default_value = "2000000")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1000..=u32::MAX.into()))]
    pub rows: usize,
    /// Timed rounds; a verdict needs 8
    #[arg(long, value_name = "N", default_value = "8")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_ROUNDS as u64))]
    pub rounds: usize,
}
