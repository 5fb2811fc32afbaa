//! `cargo xtask workload`.

use std::io::{self, Write};

use anyhow::Result;
use highkey_bench_harness::workloads::Workload;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The workload to write; with none, they are listed
    name: Option<String>,
    /// How many rows
    #[arg(long, value_name = "N", default_value_t = 200_000)]
    rows: usize,
    /// The seed of the random choices
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
    /// How many values `low-cardinality` has
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    cardinality: u32,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let mut out = io::stdout().lock();
    let Some(name) = &args.name else {
        for workload in Workload::all() {
            writeln!(out, "{:26}{:42}{}", workload.name(), workload.key(), workload.about())?;
        }
        return Ok(());
    };
    let workload = Workload::named(name)?.with_rows(args.rows).with_seed(args.seed);
    Ok(workload.with_cardinality(args.cardinality).write_csv(out)?)
}
