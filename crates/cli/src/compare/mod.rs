//! `highkey compare`: builds an index for each key under each arm, and sets them side by side.
//!
//! Whatever can be refused without the rows is refused before they are read.

mod args;
mod files;
mod gathered;
mod index_file;
mod ops;
mod source;
mod warnings;

use std::process::ExitCode;

use anyhow::Result;
use highkey_lab::report::{Case, Report};
use highkey_lab::{Arm, Outcome, Progress, Rows, Run, RunOptions};
use highkey_print::{printable, thousands};

pub(crate) use self::args::Args;
use self::files::Files;
pub(crate) use self::index_file::with_sorter;
use crate::options::ReportFormat;
use crate::{output, progress};

/// The most lookups to time. A small table needs fewer.
const LOOKUPS: usize = 100_000;

const ROUGH_TIMES: &str = "Times come from one run, so they are rough.";

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let own_layout = index_file::layout_of(&args.file);
    let layouts = args.layouts(&own_layout);
    let arms = args.arms(layouts, &args.plugins.registry()?)?;
    files::check_paths(args)?;
    if args.policies.is_empty() && !args.plugins.paths.is_empty() {
        output::note("a loaded policy is compared only if --policy names it");
    }
    let (tables, as_found) = source::read(args, layouts, own_layout.is_some())?;

    let mut files = Files::open(args)?;
    let mut report = Report::new(format!("Split policies on {}", source::name(args)));
    report.as_found = as_found;
    report.seed = Some(args.seed);
    for (key, rows) in args.keys.iter().zip(tables) {
        if own_layout.is_none() {
            report.findings.extend(warnings::warn(args, key, &rows, layouts));
        }
        let mut case = Case::new(&key.text, Vec::new());
        for arm in &arms {
            let mut run = run_arm(args, &rows, arm, &key.text)?;
            run.outcome.key.clone_from(&key.text);
            report_faults(&run.outcome);
            files.add(&run, &rows)?;
            case.outcomes.push(run.outcome);
        }
        if args.advise {
            let counter = progress::counter("variations tried");
            case.advice = highkey_lab::advise(&rows, &arms, || counter.inc(1))?;
        }
        report.cases.push(case);
    }

    let caveats: String = report.findings.iter().map(|it| format!("{}\n", printable(it))).collect();
    report.findings.push(ROUGH_TIMES.into());
    output::results(|out| match args.format {
        ReportFormat::Table => {
            writeln!(out, "{}\n{caveats}{}", report.text(args.explain), footer(args))
        }
        ReportFormat::Json => report.write_json(out),
        ReportFormat::Csv => report.write_csv(out),
    })?;
    files.finish(&report)?;
    Ok(ExitCode::SUCCESS)
}

fn footer(args: &Args) -> String {
    match args.explain || args.advise {
        true => ROUGH_TIMES.into(),
        false => format!("{ROUGH_TIMES} For more, add --explain or --advise."),
    }
}

fn run_arm(args: &Args, rows: &Rows, arm: &Arm, key: &str) -> Result<Run> {
    let mut options = RunOptions::default();
    options.lookups = rows.len().clamp(LOOKUPS / 100, LOOKUPS);
    options.seed = args.seed;
    options.trace = args.trace.is_some();
    options.pauses =
        args.explain || args.html.is_some() || !matches!(args.format, ReportFormat::Table);
    let bar = progress::bar(rows.len() as u64);
    let announce = |task: &str| {
        let message = format!("{task}: {} / {} on {key}", arm.layout, arm.policy);
        bar.set_message(printable(&message).into_owned());
    };
    announce("inserting");
    let run = highkey_lab::run(rows, arm, &options, |progress| match progress {
        Progress::Applied(steps) => bar.set_position(steps as u64),
        Progress::LookingUp => announce("looking up"),
        _ => announce("rebuilding"),
    });
    Ok(run?)
}

fn report_faults(outcome: &Outcome) {
    if let Some(first) = outcome.first_policy_faults.first() {
        let (chain, count) = (&outcome.policy, thousands(outcome.policy_faults));
        output::warn(format_args!(
            "policy faults in `{chain}`: {count}, and the next policy was asked each time; \
             the first: {first}"
        ));
    }
}
