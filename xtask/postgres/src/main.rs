//! `cargo xtask postgres`: runs the same rows through highkey and a real server.
//!
//! It compares their sizes, has the server judge the files that highkey exports, and has highkey
//! judge the server's. It fails if a size is off by more than the stated tolerance, or a judge objects.

mod args;
mod inputs;
mod sizes;
mod survey;
mod table;
mod trial;
mod verify;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use highkey_bench_harness::server::Server;
use highkey_plugin::Registry;
use highkey_plugin_fixtures::Erratic;
use highkey_policy::Chain;

use crate::args::Args;
use crate::trial::Trial;

fn main() -> ExitCode {
    match run(&Args::parse()) {
        Err(error) if !is_closed_pipe(&error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn run(args: &Args) -> Result<()> {
    let (chains, inputs) = (chains(args)?, inputs::chosen(args)?);
    let (mut server, out) = (Server::create(args.bin.as_deref())?, &mut io::stdout().lock());
    writeln!(out, "PostgreSQL {}, fill factor {}", server.version, args.fillfactor)?;
    let mut misses = 0;
    for input in inputs.take(if args.survey_only { 0 } else { usize::MAX }) {
        let input = input?;
        writeln!(out, "\n{} ({}), {} rows", input.name, input.schema, input.rows.len())?;
        let trial = Trial::load(&mut server, &input, args.fillfactor);
        let outcome = trial.and_then(|mut trial| {
            misses += trial.compare_sizes(out)?;
            if args.sizes_only { Ok(()) } else { trial.verify(&chains, out) }
        });
        outcome.with_context(|| format!("on {} ({})", input.name, input.schema))?;
    }
    ensure!(misses == 0, "{misses} of the sizes above are outside their tolerance");
    if args.file.is_none() && args.workload.is_empty() && !args.sizes_only && server.version >= 13 {
        writeln!(out, "\nsurvey")?;
        survey::run(&server, out).context("in the survey")?;
    }
    Ok(())
}

fn chains(args: &Args) -> Result<Vec<(String, Chain)>> {
    let (registry, mut names) = (Registry::builtin(), args.policy.clone());
    if names.is_empty() {
        names.extend(registry.aliases().iter().map(|alias| alias.name.to_owned()));
        names.extend(registry.policies().iter().map(|entry| entry.definition.name().to_owned()));
    }
    registry.register(Erratic::definition(args.seed))?;
    names.extend(args.policy.is_empty().then(|| Erratic::NAME.to_owned()));
    names.into_iter().map(|name| Ok((name.clone(), registry.chain(&name)?))).collect()
}
