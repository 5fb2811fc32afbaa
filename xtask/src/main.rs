//! The project's own commands, run as `cargo xtask`: one module a subcommand.
//!
//! This program compiles in seconds because it depends on no part of highkey. Heavy work belongs
//! in a package of its own, started through [`cargo::Run`].

mod bench;
mod cargo;
mod ci;
mod fuzz;
mod installs;
mod new_policy;
mod platforms;
mod postgres;
#[cfg(test)]
mod rules;
mod semver;
mod server;
mod stress;
mod workload;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Commands for working on highkey")]
enum Task {
    /// Compare split policies over workloads, or highkey with other engines
    Bench(cargo::Forwarded),
    /// Run every check: lints, tests, documentation, packaging and installs
    Ci(ci::Args),
    /// Run the fuzz targets, or some of them, for a given time each
    Fuzz(fuzz::Args),
    /// Start a split policy of your own
    NewPolicy(new_policy::Args),
    /// Run the same rows through highkey and a throw-away PostgreSQL server
    Postgres(cargo::Forwarded),
    /// Compare the published crates' interfaces with the release's
    Semver(semver::Args),
    /// Build a PostgreSQL server that runs split policies, from your source tree
    Server(server::Args),
    /// Crash and race a database on a simulated disk, against a model
    Stress(stress::Args),
    /// Write a generated workload as CSV, or list the workloads
    Workload(cargo::Forwarded),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Bench(args) => bench::run(args),
        Task::Ci(args) => ci::run(&args),
        Task::Fuzz(args) => fuzz::run(&args),
        Task::NewPolicy(args) => new_policy::run(&args),
        Task::Postgres(args) => postgres::run(args),
        Task::Semver(args) => semver::run(&args),
        Task::Server(args) => server::run(&args),
        Task::Stress(args) => stress::run(args),
        Task::Workload(args) => workload::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
