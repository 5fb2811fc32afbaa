//! The options of `cargo xtask postgres`.

use std::path::PathBuf;

use clap::Parser;

/// Runs the same rows through highkey and a throw-away PostgreSQL server
#[derive(Parser)]
#[command(bin_name = "cargo xtask postgres")]
pub(crate) struct Args {
    /// A table of your own, as CSV or TSV; without one, the generated workloads
    #[arg(requires = "key")]
    pub(crate) file: Option<PathBuf>,
    /// An index on FILE, as `name[:type][:desc],...`; may be repeated
    #[arg(long, requires = "file")]
    pub(crate) key: Vec<String>,
    /// Columns of FILE to include in each index
    #[arg(long, requires = "file", value_name = "COLUMNS")]
    pub(crate) include: Option<String>,
    /// What means NULL in FILE, besides an unquoted empty field
    #[arg(long, requires = "file", value_name = "TEXT")]
    pub(crate) null: Vec<String>,
    /// Only this workload; may be repeated
    #[arg(long, conflicts_with = "file", value_name = "NAME")]
    pub(crate) workload: Vec<String>,
    /// Rows in each workload [default: 200000]
    #[arg(long, conflicts_with = "file")]
    pub(crate) rows: Option<usize>,
    /// The workloads' seed
    #[arg(long, conflicts_with = "file", default_value_t = 1)]
    pub(crate) seed: u64,
    /// A few workloads of 30000 rows
    #[arg(long, conflicts_with = "file")]
    pub(crate) short: bool,
    /// The indexes' fill factor, in percent
    #[arg(long, default_value_t = 90, value_parser = clap::value_parser!(u8).range(10..=100))]
    pub(crate) fillfactor: u8,
    /// Export under this chain; may be repeated [default: every shipped policy and alias, and `erratic`]
    #[arg(long, value_name = "CHAIN")]
    pub(crate) policy: Vec<String>,
    /// Compare sizes and check the server's fresh files, but export and delete nothing
    #[arg(long, conflicts_with = "policy")]
    pub(crate) sizes_only: bool,
    /// Only survey a database of many kinds of index, which otherwise comes after the workloads
    #[arg(long, conflicts_with_all = ["file", "workload", "sizes_only"])]
    pub(crate) survey_only: bool,
    /// The folder of the server's programs [default: $PG_BIN, or what pg_config names]
    #[arg(long, value_name = "FOLDER")]
    pub(crate) bin: Option<PathBuf>,
}
