//! `highkey survey`: ranks a live PostgreSQL database's indexes by what a rebuild would win.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::value_parser;
use highkey_print::{printable, thousands};
use highkey_survey::{Connection, Error, Options, Survey};

use crate::options::{PluginOptions, ReportFormat, chain_error, parse_size};
use crate::output::{self, usage};
use crate::{destination, progress};

const EXAMPLES: &str = "\
Examples:
  highkey survey postgresql://admin@localhost/shop
  highkey survey dbname=shop --index orders_pkey --format json
  highkey survey service=production --html survey.html

It only reads, and takes the locks of a SELECT. Pages are read if the pageinspect extension is
installed and the user may use it; otherwise SELECT on the tables is enough.";

/// Find which indexes of a live PostgreSQL database are bloated, why, and what would help
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A URL or key=value string, as for psql [default: the PG* variables]
    // It takes several words, or the parser would quote an unquoted password in its refusal.
    connection: Vec<String>,
    /// Only this index, with or without its schema; may be repeated
    #[arg(long = "index", value_name = "NAME")]
    indexes: Vec<String>,
    /// A chain of policies to try besides the server's own; may be repeated [default: auto]
    #[arg(long = "policy", value_name = "CHAIN")]
    policies: Vec<String>,
    #[command(flatten)]
    plugins: PluginOptions,
    /// How to print the results
    #[arg(long, value_enum, default_value_t = ReportFormat::Table)]
    format: ReportFormat,
    /// Write a self-contained report with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Skip larger indexes
    #[arg(long, value_name = "SIZE", default_value = "4GB", value_parser = parse_size)]
    #[arg(help_heading = "Load on the server")]
    max_size: usize,
    /// Do not read pages, even if pageinspect allows it
    #[arg(long, help_heading = "Load on the server")]
    no_pages: bool,
    /// Skip an index that takes one statement longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = value_parser!(u64).range(1..))]
    #[arg(help_heading = "Load on the server")]
    timeout: u64,
    /// Skip a table that stays locked for longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 2, value_parser = value_parser!(u64).range(1..))]
    #[arg(help_heading = "Load on the server")]
    lock_timeout: u64,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let options = options(args)?;
    if let Some(path) = &args.html {
        destination::check("--html", path)?;
    }
    let connection = Connection::from_environment(&args.connection.join(" ")).map_err(usage)?;
    let bar = progress::bar(1);
    let survey = highkey_survey::survey(&connection, &options, |progress| {
        bar.set_length(progress.total as u64);
        bar.set_position(progress.done as u64);
        let (index, count) = (printable(progress.index), thousands(progress.count));
        bar.set_message(format!("{index}: {}: {count}", progress.task));
    });
    drop(bar);
    let survey = survey.map_err(|error| match error {
        Error::Settings(_) => usage(error),
        other => other.into(),
    })?;

    if let Some(failures) = failures(&survey) {
        match survey.indexes.is_empty() && survey.interrupted.is_none() {
            true => bail!("no index could be surveyed. {failures}"),
            false => output::warn(failures),
        }
    }
    if survey.interrupted.is_none() || !survey.indexes.is_empty() {
        write(args, &survey)?;
    }
    survey.interrupted.map_or(Ok(ExitCode::SUCCESS), |reason| Err(Error::Lost(reason).into()))
}

fn options(args: &Args) -> Result<Options> {
    let (mut options, registry) = (Options::default(), args.plugins.registry()?);
    if !args.policies.is_empty() {
        let named = |name: &String| Ok((name.clone(), registry.chain(name).map_err(chain_error)?));
        options.policies = args.policies.iter().map(named).collect::<Result<_>>()?;
    }
    options.indexes.clone_from(&args.indexes);
    options.read_pages = !args.no_pages;
    options.max_bytes = args.max_size as u64;
    options.timeout = Duration::from_secs(args.timeout);
    options.lock_timeout = Duration::from_secs(args.lock_timeout);
    Ok(options)
}

/// One message for all the indexes that failed. The results list each.
fn failures(survey: &Survey) -> Option<String> {
    let failed: Vec<_> = survey.skipped.iter().filter(|index| index.failed).collect();
    let first = failed.first()?;
    let others = match failed.len() - 1 {
        0 => String::new(),
        count if failed.iter().all(|index| index.reason == first.reason) => {
            format!(". {count} more failed likewise")
        }
        count => format!(". {count} more failed too"),
    };
    Some(format!("{}.{} was skipped: {}{others}", first.schema, first.name, first.reason))
}

fn write(args: &Args, survey: &Survey) -> Result<()> {
    output::results(|out| match args.format {
        ReportFormat::Table => write!(out, "{}", survey.text()),
        ReportFormat::Json => survey.write_json(out),
        ReportFormat::Csv => survey.write_csv(out),
    })?;
    if matches!(args.format, ReportFormat::Csv) {
        survey.notes.iter().for_each(output::note);
        for index in &survey.skipped {
            output::note(format_args!("skipped {}.{}: {}", index.schema, index.name, index.reason));
        }
    }
    let Some(path) = &args.html else { return Ok(()) };
    destination::write(path, &survey.html())
}
