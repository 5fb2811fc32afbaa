//! `cargo xtask bench`: runs what its options ask for.

mod args;
mod output;
#[cfg(unix)]
mod server;

use std::io::{self, Write};

use anyhow::{Result, ensure};
use highkey_bench_harness::matrix::{self, Drift, Plan, Policies, Results, Shard};
use highkey_bench_harness::{calibration, peers};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub(crate) use self::args::Args;
use self::args::{Format, MatrixArgs, Topic};
use self::output::{check_folder, json, progress_bar, save, show, write};

pub(crate) fn run(args: &Args) -> Result<()> {
    match &args.topic {
        Some(Topic::Hash(args)) => return crate::hash::run(args),
        Some(Topic::Transactions(args)) => return crate::transactions::run(args),
        Some(Topic::Tables(args)) => return crate::tables::run(args),
        Some(Topic::Engine(args)) => return crate::engine::run(args),
        None => {}
    }
    ensure!(!args.dev || cfg!(debug_assertions), "--dev is an option of `cargo xtask bench`");
    args.save.iter().chain(&args.review.html).try_for_each(|path| check_folder(path))?;
    #[cfg(unix)]
    if let Some(plan) = server::plan(args)? {
        return server::run(args, &plan);
    }
    if args.engines.peers {
        run_peers(args)
    } else if args.calibrate {
        calibration::run(&plan(args)?, io::stdout().lock())
    } else {
        run_matrix(args)
    }
}

/// The plan's file, or the default plan, with what the command line gives laid over it.
fn plan(args: &Args) -> Result<Plan> {
    fn replace<T: Clone>(values: &mut Vec<T>, given: &[T]) {
        if !given.is_empty() {
            *values = given.to_vec();
        }
    }
    let given = &args.matrix;
    let mut plan = given.plan.as_deref().map(Plan::read).transpose()?.unwrap_or_default();
    plan.rows = args.rows.unwrap_or(plan.rows);
    plan.seed = args.seed.unwrap_or(plan.seed);
    plan.rounds = args.rounds.unwrap_or(plan.rounds);
    plan.lookups = args.lookups.unwrap_or(plan.lookups);
    plan.trusted = !given.policy.is_empty();
    replace(&mut plan.workloads, &args.workload);
    replace(&mut plan.policies, &given.policy);
    replace(&mut plan.layouts, &given.layout);
    replace(&mut plan.row_ids, &given.row_ids);
    replace(&mut plan.bindings, &given.binding);
    replace(&mut plan.fillfactors, &given.fillfactor);
    replace(&mut plan.dedup, &given.dedup);
    replace(&mut plan.threads, &given.threads);
    replace(&mut plan.caches, &given.cache);
    replace(&mut plan.upkeep, &given.upkeep);
    replace(&mut plan.compare, &given.compare);
    replace(&mut plan.only, &given.only);
    plan.skip.extend_from_slice(&given.skip);
    Ok(plan)
}

fn run_matrix(args: &Args) -> Result<()> {
    let review = &args.review;
    let baseline = review.baseline.as_deref().map(Results::read).transpose()?;
    let results = if review.merge.is_empty() {
        let plan = plan(args)?;
        baseline.iter().try_for_each(|baseline| baseline.check_same_rows(&plan))?;
        measure(&plan, &args.matrix)?
    } else {
        Results::merge(review.merge.iter().map(|path| Results::read(path)).collect::<Result<_>>()?)?
    };
    save(args, &results)?;
    review.html.iter().try_for_each(|path| write(path, results.html().as_bytes()))?;
    let mut out = io::stdout().lock();
    match args.format {
        Format::Table => write!(out, "{results}")?,
        Format::Json => out.write_all(&json(&results)?)?,
        Format::Csv => results.write_csv(&mut out)?,
    }
    let Some(baseline) = baseline else { return Ok(()) };
    let drift = Drift::new(&baseline, &results)?;
    match args.format {
        Format::Table => write!(out, "\n{drift}")?,
        Format::Json | Format::Csv => eprint!("{drift}"),
    }
    review.max_growth.map_or(Ok(()), |percent| drift.check_growth(percent))
}

fn measure(plan: &Plan, args: &MatrixArgs) -> Result<Results> {
    let bar = progress_bar();
    bar.set_message("building the plugins");
    let policies = Policies::for_plan(plan, &args.plugin)?;
    matrix::run(plan, &policies, args.shard.unwrap_or(Shard::ALL), &mut |event| show(&bar, event))
}

fn run_peers(args: &Args) -> Result<()> {
    let (given, usual) = (&args.engines, peers::Settings::default());
    ensure!(
        cfg!(feature = "peers") || !given.engine.is_empty(),
        "this build has no peers; use `cargo xtask bench --peers`"
    );
    ensure!(args.format != Format::Csv, "--peers prints a table or JSON, not CSV");
    plan(args)?.check_sizes()?;
    let mut measures = usual.measures;
    measures.retain(|measure| given.measure.is_empty() || given.measure.contains(measure));
    let settings = peers::Settings {
        engines: given.engine.clone(),
        measures,
        rows: args.rows.unwrap_or(usual.rows),
        seed: args.seed.unwrap_or(usual.seed),
        rounds: args.rounds.unwrap_or(usual.rounds),
        lookups: args.lookups.unwrap_or(usual.lookups),
        write_rounds: given.write_rounds.unwrap_or(usual.write_rounds),
        commit_every: given.commit_every.unwrap_or(usual.commit_every),
        cache_percent: given.cache_percent.unwrap_or(usual.cache_percent),
        chain: given.chain.clone(),
        folder: given.folder.clone().unwrap_or(usual.folder),
    };
    let mut workloads = args.workload.clone();
    if workloads.is_empty() {
        workloads.extend(peers::WORKLOADS.map(String::from));
    }
    let style = ProgressStyle::with_template("{elapsed} {wide_msg}")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let report = peers::run(&workloads, settings, &move |step| bar.set_message(step.to_owned()))?;
    save(args, &report)?;
    let text = if args.format == Format::Json { json(&report)? } else { report.to_string().into() };
    Ok(io::stdout().write_all(&text)?)
}
