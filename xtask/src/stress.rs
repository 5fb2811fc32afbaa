//! `cargo xtask stress`: crashes and races a database on a simulated disk. The work is in
//! `crates/stress`, which the database's own tests share.

use std::process::ExitCode;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;

use crate::cargo::Run;

/// If no part is given an amount, all of them run.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The first seed; the others follow it [default: from the clock]
    #[arg(long)]
    seed: Option<u64>,
    /// Give the disk Windows' rules for names, locks and syncs
    #[arg(long)]
    windows: bool,
    /// Faults at random calls of random scripts, ten for each seed [default: 10000]
    #[arg(long, value_name = "FAULTS")]
    crashes: Option<u64>,
    /// Every kind of fault at every call of a script, of creation and of recovery [default: 1]
    #[arg(long, value_name = "SEEDS")]
    sweeps: Option<u64>,
    /// Writers, vacuums and scans at once: alone, with a crash, or with a standby [default: 60]
    #[arg(long, value_name = "SEEDS")]
    races: Option<u64>,
    /// Running out of descriptors, memory or disk space, ten times for each seed [default: 200]
    #[arg(long, value_name = "SEEDS")]
    shortages: Option<u64>,
    /// Putting back an older copy of each file of a primary and of a standby [default: 20]
    #[arg(long, value_name = "SEEDS")]
    restores: Option<u64>,
    /// Faults among transactions and snapshots, with a standby and promotion [default: 5000]
    #[arg(long, value_name = "FAULTS")]
    transfers: Option<u64>,
    /// Transactions, lone writes and readers at once, checked for a serial order [default: 30]
    #[arg(long, value_name = "SEEDS")]
    histories: Option<u64>,
    /// Faults and races in a table with large values and secondary indexes [default: 2000]
    #[arg(long, value_name = "FAULTS")]
    tables: Option<u64>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let clock = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    let seed = args.seed.unwrap_or(clock).to_string();
    let parts = [
        ("crashes", args.crashes, 10_000),
        ("sweeps", args.sweeps, 1),
        ("races", args.races, 60),
        ("shortages", args.shortages, 200),
        ("restores", args.restores, 20),
        ("transfers", args.transfers, 5000),
        ("histories", args.histories, 30),
        ("tables", args.tables, 2000),
    ];
    let all = parts.iter().all(|(_, given, _)| given.is_none());
    // The quicker build keeps the debug assertions.
    let program = Run { package: "highkey-stress", profile: "dev", features: &[] };
    for (part, given, default) in parts {
        let Some(amount) = given.or(all.then_some(default)) else { continue };
        let (amount, rules) = (amount.to_string(), args.windows.then_some("--windows"));
        let code = program.with([part, &seed, &amount].into_iter().chain(rules))?;
        if code != ExitCode::SUCCESS {
            return Ok(code);
        }
    }
    Ok(ExitCode::SUCCESS)
}
