//! The options of `cargo xtask bench`.

use std::path::PathBuf;

use highkey_bench_harness::matrix::{Axis, Binding, Cache, Filter, Shard};
use highkey_bench_harness::peers;
use highkey_bench_harness::workloads::RowIds;
use highkey_lab::{Layout, Upkeep};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(super) topic: Option<Topic>,
    /// A generated workload; `cargo xtask workload` lists them [default: the sixteen patterns]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["merge", "calibrate"])]
    pub(super) workload: Vec<String>,
    /// Rows in each workload [default: 200000; with --peers, 1000000]
    #[arg(long, value_name = "N", conflicts_with = "merge")]
    pub(super) rows: Option<usize>,
    /// The seed of every random choice [default: 1]
    #[arg(long, value_name = "S", conflicts_with = "merge")]
    pub(super) seed: Option<u64>,
    /// Timed rounds; a verdict needs 8, and 0 measures only sizes [default: 12; with --peers, 7]
    #[arg(long, value_name = "N", conflicts_with = "merge")]
    pub(super) rounds: Option<usize>,
    /// Lookups in each round [default: 20000; with --peers, 100000]
    #[arg(long, value_name = "N", conflicts_with = "merge")]
    pub(super) lookups: Option<usize>,
    /// Build in the dev profile: quick to compile, right about sizes, wrong about times
    #[arg(long)]
    pub(super) dev: bool,
    /// Show how often this machine's timings raise a false alarm, or miss a change of 10%
    #[arg(long, conflicts_with_all = ["matrix", "review", "engines", "format", "save"])]
    pub(super) calibrate: bool,
    /// What to print
    #[arg(long, default_value = "table")]
    pub(super) format: Format,
    /// Also write the results as JSON
    #[arg(long, value_name = "FILE")]
    pub(super) save: Option<PathBuf>,
    #[command(flatten)]
    pub(super) matrix: MatrixArgs,
    #[command(flatten)]
    pub(super) review: ReviewArgs,
    #[command(flatten)]
    pub(super) engines: PeerArgs,
}

#[derive(clap::Subcommand)]
pub(super) enum Topic {
    /// Compare the hash index's count rules, and its lookups with the tree's
    Hash(crate::hash::Args),
    /// Measure highkey against itself: threads, bulk builds, growth, latency and recovery
    Engine(crate::engine::Args),
    /// Measure transactions and snapshots, with --peers beside LMDB, redb and fjall
    Transactions(crate::transactions::Args),
    /// Measure tables of small and large values beside LMDB, redb, fjall and SQLite
    Tables(crate::tables::Args),
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    Table,
    Json,
    Csv,
}

#[derive(clap::Args)]
#[group(id = "matrix")]
#[command(next_help_heading = "The matrix (repeat an option for several values)")]
pub(super) struct MatrixArgs {
    /// A TOML file, such as those in experiments/; options replace its values
    pub(super) plan: Option<PathBuf>,
    /// A chain of split policies
    #[arg(long, value_name = "CHAIN")]
    pub(super) policy: Vec<String>,
    /// Load a library, so that chains can name its policy
    #[arg(long, value_name = "FILE")]
    pub(super) plugin: Vec<PathBuf>,
    /// The prefix of `cargo xtask server`, for a plan of SQL or pgbench scripts
    #[arg(long, value_name = "FOLDER", requires = "plan", conflicts_with_all = [
        "rows", "lookups", "layout", "row_ids", "binding", "fillfactor", "dedup", "threads",
        "cache", "upkeep", "compare", "only", "skip", "shard", "baseline",
    ])]
    pub(super) server: Option<PathBuf>,
    /// packed, postgres or postgres11
    #[arg(long, value_name = "NAME")]
    pub(super) layout: Vec<Layout>,
    /// The order in which row ids arrive
    #[arg(long, value_name = "ORDER")]
    pub(super) row_ids: Vec<RowIds>,
    /// How the shipped policies reach the tree
    #[arg(long)]
    pub(super) binding: Vec<Binding>,
    /// From 10 to 100
    #[arg(long, value_name = "N")]
    pub(super) fillfactor: Vec<u8>,
    /// Whether to use posting lists
    #[arg(long, value_name = "BOOL")]
    pub(super) dedup: Vec<bool>,
    /// Threads that work at once
    #[arg(long, value_name = "N")]
    pub(super) threads: Vec<usize>,
    /// A size such as 64MiB, or a share of the index such as 50%
    #[arg(long, value_name = "SIZE")]
    pub(super) cache: Vec<Cache>,
    /// Whether deletes free and merge pages
    #[arg(long, value_name = "on|off|usual")]
    pub(super) upkeep: Vec<Upkeep>,
    /// An axis on which arms differ [default: policy]
    #[arg(long, value_name = "AXIS")]
    pub(super) compare: Vec<Axis>,
    /// Run only cells that match, such as 'workload=tpcc-* layout=packed'
    #[arg(long, value_name = "FILTER")]
    pub(super) only: Vec<Filter>,
    /// Leave out cells that match
    #[arg(long, value_name = "FILTER")]
    pub(super) skip: Vec<Filter>,
    /// Run the Ith of N parts, counting from 1
    #[arg(long, value_name = "I/N")]
    pub(super) shard: Option<Shard>,
}

#[derive(clap::Args)]
#[group(id = "review")]
#[command(next_help_heading = "The matrix's results")]
pub(super) struct ReviewArgs {
    /// Run nothing, and report the saved results of one run or of all its shards
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "matrix")]
    pub(super) merge: Vec<PathBuf>,
    /// Also write a report as one web page
    #[arg(long, value_name = "FILE")]
    pub(super) html: Option<PathBuf>,
    /// Compare with saved results
    #[arg(long, value_name = "FILE")]
    pub(super) baseline: Option<PathBuf>,
    /// Fail if any index has grown by more than this since the baseline
    #[arg(long, value_name = "PERCENT", requires = "baseline")]
    pub(super) max_growth: Option<f64>,
}

#[derive(clap::Args)]
#[group(id = "engines", conflicts_with_all = ["matrix", "review"], requires = "peers")]
#[command(next_help_heading = "Other engines")]
pub(super) struct PeerArgs {
    /// Compare highkey with other engines, instead of running the matrix
    #[arg(long)]
    pub(super) peers: bool,
    /// Run only this engine beside highkey, or `highkey` alone; repeat it for several [default: all]
    #[arg(long, value_name = "NAME")]
    pub(super) engine: Vec<String>,
    /// Take only this measure; repeat it for several [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub(super) measure: Vec<peers::Measure>,
    /// Every engine's small cache, as a share of highkey's index [default: 25]
    #[arg(long, value_name = "PERCENT")]
    pub(super) cache_percent: Option<usize>,
    /// The chain of highkey's index [default: that of a new index]
    #[arg(long, value_name = "CHAIN")]
    pub(super) chain: Option<String>,
    /// Writes between commits, and inserts in a transaction [default: 100000]
    #[arg(long, value_name = "N")]
    pub(super) commit_every: Option<usize>,
    /// Rounds of writing, each on a new index [default: 3]
    #[arg(long, value_name = "N")]
    pub(super) write_rounds: Option<usize>,
    /// Where to put the indexes' files [default: the folder for temporary files]
    #[arg(long, value_name = "FOLDER")]
    pub(super) folder: Option<PathBuf>,
}
