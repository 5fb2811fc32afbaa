//! `cargo xtask bench`: its options, and the things that it can run.

#[cfg(unix)]
mod server;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use highkey_bench_harness::matrix::{
    self, Axis, Binding, Cache, Drift, Event, Filter, Plan, Policies, Results, Shard,
};
use highkey_bench_harness::workloads::RowIds;
use highkey_bench_harness::{calibration, peers};
use highkey_lab::{Layout, Upkeep};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    topic: Option<Topic>,
    /// A generated workload; `cargo xtask workload` lists them [default: the sixteen patterns]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["merge", "calibrate"])]
    workload: Vec<String>,
    /// Rows in each workload [default: 200000; with --peers, 1000000]
    #[arg(long, value_name = "N", conflicts_with = "merge")]
    rows: Option<usize>,
    /// The seed of every random choice [default: 1]
    #[arg(long, value_name = "S", conflicts_with = "merge")]
    seed: Option<u64>,
    /// Timed rounds; a verdict needs 8, and 0 measures only sizes [default: 12; with --peers, 7]
    #[arg(long, value_name = "N", conflicts_with = "merge")]
    rounds: Option<usize>,
    /// Lookups in each round [default: 20000; with --peers, 100000]
    #[arg(long, value_name = "N", conflicts_with = "merge")]
    lookups: Option<usize>,
    /// Build in the dev profile: quick to compile, right about sizes, wrong about times
    #[arg(long)]
    dev: bool,
    /// Show how often this machine's timings raise a false alarm, or miss a change of 10%
    #[arg(long, conflicts_with_all = ["matrix", "review", "engines", "format", "save"])]
    calibrate: bool,
    /// What to print
    #[arg(long, default_value = "table")]
    format: Format,
    /// Also write the results as JSON
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    matrix: MatrixArgs,
    #[command(flatten)]
    review: ReviewArgs,
    #[command(flatten)]
    engines: PeerArgs,
}

#[derive(clap::Subcommand)]
enum Topic {
    /// Compare the hash index's count rules, and its lookups with the tree's
    Hash(crate::hash::Args),
    /// Measure highkey against itself: threads, bulk builds, growth, latency and recovery
    Engine(crate::engine::Args),
    /// Measure transactions and snapshots, with --peers beside LMDB, redb and fjall
    Transactions(crate::transactions::Args),
    /// Measure tables of small and large values beside LMDB, redb, fjall and SQLite
    Tables(crate::tables::Args),
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

#[derive(clap::Args)]
#[group(id = "matrix")]
#[command(next_help_heading = "The matrix (repeat an option for several values)")]
struct MatrixArgs {
    /// A TOML file, such as those in experiments/; options replace its values
    plan: Option<PathBuf>,
    /// A chain of split policies
    #[arg(long, value_name = "CHAIN")]
    policy: Vec<String>,
    /// Load a library, so that chains can name its policy
    #[arg(long, value_name = "FILE")]
    plugin: Vec<PathBuf>,
    /// The prefix of `cargo xtask server`, for a plan of SQL or pgbench scripts
    #[arg(long, value_name = "FOLDER", requires = "plan", conflicts_with_all = [
        "rows", "lookups", "layout", "row_ids", "binding", "fillfactor", "dedup", "threads",
        "cache", "upkeep", "compare", "only", "skip", "shard", "baseline",
    ])]
    server: Option<PathBuf>,
    /// packed, postgres or postgres11
    #[arg(long, value_name = "NAME")]
    layout: Vec<Layout>,
    /// The order in which row ids arrive
    #[arg(long, value_name = "ORDER")]
    row_ids: Vec<RowIds>,
    /// How the shipped policies reach the tree
    #[arg(long)]
    binding: Vec<Binding>,
    /// From 10 to 100
    #[arg(long, value_name = "N")]
    fillfactor: Vec<u8>,
    /// Whether to use posting lists
    #[arg(long, value_name = "BOOL")]
    dedup: Vec<bool>,
    /// Threads that work at once
    #[arg(long, value_name = "N")]
    threads: Vec<usize>,
    /// A size such as 64MiB, or a share of the index such as 50%
    #[arg(long, value_name = "SIZE")]
    cache: Vec<Cache>,
    /// Whether deletes free and merge pages
    #[arg(long, value_name = "on|off|usual")]
    upkeep: Vec<Upkeep>,
    /// An axis on which arms differ [default: policy]
    #[arg(long, value_name = "AXIS")]
    compare: Vec<Axis>,
    /// Run only cells that match, such as 'workload=tpcc-* layout=packed'
    #[arg(long, value_name = "FILTER")]
    only: Vec<Filter>,
    /// Leave out cells that match
    #[arg(long, value_name = "FILTER")]
    skip: Vec<Filter>,
    /// Run the Ith of N parts, counting from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

#[derive(clap::Args)]
#[group(id = "review")]
#[command(next_help_heading = "The matrix's results")]
struct ReviewArgs {
    /// Run nothing, and report the saved results of one run or of all its shards
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "matrix")]
    merge: Vec<PathBuf>,
    /// Also write a report as one web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Compare with saved results
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Fail if any index has grown by more than this since the baseline
    #[arg(long, value_name = "PERCENT", requires = "baseline")]
    max_growth: Option<f64>,
}

#[derive(clap::Args)]
#[group(id = "engines", conflicts_with_all = ["matrix", "review"], requires = "peers")]
#[command(next_help_heading = "Other engines")]
struct PeerArgs {
    /// Compare highkey with other engines, instead of running the matrix
    #[arg(long)]
    peers: bool,
    /// Run only this engine beside highkey, or `highkey` alone; repeat it for several [default: all]
    #[arg(long, value_name = "NAME")]
    engine: Vec<String>,
    /// Take only this measure; repeat it for several [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    measure: Vec<peers::Measure>,
    /// Every engine's small cache, as a share of highkey's index [default: 25]
    #[arg(long, value_name = "PERCENT")]
    cache_percent: Option<usize>,
    /// The chain of highkey's index [default: that of a new index]
    #[arg(long, value_name = "CHAIN")]
    chain: Option<String>,
    /// Writes between commits, and inserts in a transaction [default: 100000]
    #[arg(long, value_name = "N")]
    commit_every: Option<usize>,
    /// Rounds of writing, each on a new index [default: 3]
    #[arg(long, value_name = "N")]
    write_rounds: Option<usize>,
    /// Where to put the indexes' files [default: the folder for temporary files]
    #[arg(long, value_name = "FOLDER")]
    folder: Option<PathBuf>,
}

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

fn show(bar: &ProgressBar, event: Event<'_>) {
    match event {
        Event::Note(note) => bar.suspend(|| eprintln!("note: {note}")),
        Event::Case { name, done, total } => {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
            bar.set_message(name.to_owned());
        }
    }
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

fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}");
    let bar = ProgressBar::new(1).with_finish(ProgressFinish::AndClear);
    bar.with_style(style.expect("the template is valid"))
}

/// Catches a mistyped path before the run, rather than after it.
fn check_folder(path: &Path) -> Result<()> {
    let has_folder = std::path::absolute(path)?.parent().is_some_and(Path::is_dir);
    ensure!(
        has_folder && !path.is_dir(),
        "cannot write {}: name a file in a folder that exists",
        path.display()
    );
    Ok(())
}

fn json(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok((serde_json::to_string(value)? + "\n").into())
}

fn save(args: &Args, value: &impl Serialize) -> Result<()> {
    args.save.as_deref().map_or(Ok(()), |path| write(path, &json(value)?))
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}
