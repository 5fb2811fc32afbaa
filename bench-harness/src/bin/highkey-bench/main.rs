//! The program behind `cargo xtask bench` and `cargo xtask workload`.

mod bench;
mod engine;
mod hash;
mod memory;
mod rig;
mod tables;
mod transactions;
mod workload;

use std::io;
use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compare split policies over workloads, or highkey with other engines
    #[command(after_help = "`cargo xtask bench release` compares this checkout with the release.")]
    Bench(Box<bench::Args>),
    /// Write a generated workload as CSV, or list the workloads
    Workload(workload::Args),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Bench(args) => bench::run(&args),
        Task::Workload(args) => workload::run(&args),
    };
    match outcome {
        Err(error) if !is_closed_pipe(&error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
}
