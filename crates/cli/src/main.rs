//! The `highkey` program: one module for each command, each with its `Args` and its `run`.
//!
//! Results go to standard output, and everything else to standard error, both through [`output`].
//! The exit code is 0 on success, 1 on failure or when corruption is found, and 2 on wrong usage.

mod caveats;
mod check;
mod compare;
mod completions;
mod destination;
#[cfg(test)]
mod examples;
mod options;
mod output;
mod policies;
mod progress;
mod store;
mod survey;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

const EXAMPLES: &str = "\
Examples:
  highkey compare flights.csv.gz --key origin,dest,time_hour
  highkey survey postgresql://admin@localhost/shop
  highkey load shop.db by_shop orders.csv --key shop,id
  highkey get shop.db by_shop 7 1042
  highkey check --postgres base/5/16397 --key id:int8

`highkey COMMAND --help` has more.";

/// Indexes for Rust, and a lab that compares B-tree split policies on your own data
#[derive(Parser)]
#[command(name = "highkey", bin_name = "highkey", version, after_help = EXAMPLES)]
enum Command {
    Compare(Box<compare::Args>),
    Survey(Box<survey::Args>),
    Policies(policies::Args),
    Check(Box<check::Args>),
    #[command(flatten)]
    Store(store::Command),
    Completions(completions::Args),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Compare(args) => compare::run(&args),
        Command::Survey(args) => survey::run(&args),
        Command::Policies(args) => policies::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Store(command) => store::run(&command),
        Command::Completions(args) => completions::run(&args, Command::command()),
    };
    result.unwrap_or_else(|error| output::fail(&error))
}
