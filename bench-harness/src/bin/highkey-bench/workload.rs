//! `cargo xtask workload`.

use std::io::{self, Write};

use anyhow::Result;
use highkey_bench_harness::workloads::Workload;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The workload to write, such as `urls` or `low-cardinality:values=1000`; with none, they are listed
    name: Option<String>,
    /// How many rows
    #[arg(long, value_name = "N", default_value_t = 200_000)]
    rows: usize,
    /// The seed of the random choices
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let mut out = io::stdout().lock();
    let Some(name) = &args.name else {
        for workload in Workload::catalogue() {
            writeln!(out, "{:26}{:42}{}", workload.name(), workload.key(), workload.about())?;
        }
        return Ok(());
    };
    let workload = name.parse::<Workload>()?.with_rows(args.rows).with_seed(args.seed);
    if workload.deletes() {
        eprintln!("note: a table has no deletes, so these are only the inserts of {name}");
    }
    Ok(workload.write_csv(out)?)
}
