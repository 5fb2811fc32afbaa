//! `cargo xtask bench tables`: a table beside other engines' maps from bytes to bytes.
//!
//! In each round every engine starts afresh and goes through the same phases. Every answer is checked.

mod limits;
#[cfg(feature = "peers")]
mod peers;
mod phases;
mod store;

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use highkey_bench_harness::Provenance;
use highkey_lab::statistics::{MAX_ROUNDS, Summary, turns};
use highkey_print::Table;
use tempfile::TempDir;

use self::phases::{Phase, Times};
use self::store::Maker;
use crate::rig::median;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to measure [default: small and large]
    parts: Vec<Part>,
    /// Rows of the bulk load; each size of large value gets 256 bytes for each
    #[arg(long, value_name = "N", default_value = "1000000")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(10_000..=4_000_000))]
    rows: usize,
    /// Rounds, of which the median counts
    #[arg(long, value_name = "N", default_value = "3")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_ROUNDS as u64))]
    rounds: usize,
    /// The seed of every random choice
    #[arg(long, value_name = "S", default_value = "1")]
    seed: u64,
    /// Only this engine beside highkey; may be repeated [default: all]
    #[arg(long, value_name = "NAME")]
    engine: Vec<String>,
    /// Build in the dev profile: quick to compile, wrong about times
    #[arg(long)]
    dev: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Keys of 24 bytes and values of 150, loaded, written, read and removed
    Small,
    /// Values of 4 KB, 64 KB and 1 MB, written and read
    Large,
    /// The memory for values of 1 and 4 GiB, and the space after 10 GB of overwrites; highkey alone
    Limits,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let mut engines = vec![store::HIGHKEY];
    #[cfg(feature = "peers")]
    engines.extend(peers::ALL);
    let is_named = |(name, _): &Maker, given: &String| name.eq_ignore_ascii_case(given);
    for given in &args.engine {
        let names: Vec<_> = engines.iter().map(|(name, _)| *name).collect();
        ensure!(
            engines.iter().any(|it| is_named(it, given)),
            "the engines are {}",
            names.join(", ")
        );
    }
    let is_chosen = |engine: &Maker| {
        args.engine.is_empty() || args.engine.iter().any(|it| is_named(engine, it))
    };
    engines.retain(|engine| engine.0 == store::HIGHKEY.0 || is_chosen(engine));

    let (mut out, &Args { rows, rounds, seed, .. }) = (io::stdout(), args);
    writeln!(out, "{rows} rows, seed {seed}, {rounds} rounds\n{}", Provenance::current())?;
    for part in if args.parts.is_empty() { &[Part::Small, Part::Large] } else { &args.parts[..] } {
        let scripts = match part {
            Part::Limits => {
                write!(out, "\n{}\n{}", limits::streaming()?, limits::overwriting()?)?;
                continue;
            }
            Part::Small => vec![phases::small(rows, seed)],
            Part::Large => [4 << 10, 64 << 10, 1 << 20]
                .map(|len| phases::large(rows * 256 / len, len, seed))
                .into(),
        };
        let (mut each, mut settled) = (Vec::new(), Vec::new());
        for script in &scripts {
            let times = race(&engines, script, rounds)?;
            for (place, phase) in script.iter().enumerate() {
                each.push((
                    phase.name.clone(),
                    medians(&times, |round| round[place].until_durable),
                ));
            }
            let writes = || script.iter().enumerate().filter(|(_, phase)| phase.writes());
            let all_writes = |round: &[Times]| {
                let spent = writes().map(|(place, it)| {
                    (round[place].until_durable + round[place].settling) * it.count() as f64
                });
                spent.sum::<f64>() / writes().map(|(_, phase)| phase.count()).sum::<usize>() as f64
            };
            settled.push((format!("from {} on", script[0].name), medians(&times, all_writes)));
        }
        writeln!(out, "\nNanoseconds for each row or lookup\n{}", report(&engines, &each))?;
        writeln!(
            out,
            "All the writes, with the work that they put off\n{}",
            report(&engines, &settled)
        )?;
    }
    Ok(())
}

/// For each engine and each round, the times of each phase.
fn race(engines: &[Maker], script: &[Phase], rounds: usize) -> Result<Vec<Vec<Vec<Times>>>> {
    let mut times = vec![Vec::new(); engines.len()];
    for engine in (0..rounds).flat_map(|round| turns(round, engines.len())) {
        let (folder, (name, create)) = (TempDir::new()?, engines[engine]);
        let mut store = create(folder.path())?;
        let run = |(place, phase): (usize, &Phase)| {
            let settles = phase.writes() && !script.get(place + 1).is_some_and(Phase::writes);
            phase.run(&mut *store, settles).with_context(|| format!("{name}: {}", phase.name))
        };
        times[engine].push(script.iter().enumerate().map(run).collect::<Result<_>>()?);
    }
    Ok(times)
}

/// Each engine's median of a figure.
fn medians(times: &[Vec<Vec<Times>>], figure: impl Fn(&[Times]) -> f64) -> Vec<f64> {
    let of_engine =
        |rounds: &Vec<Vec<Times>>| median(&Vec::from_iter(rounds.iter().map(|it| figure(it))));
    times.iter().map(of_engine).collect()
}

fn report(engines: &[Maker], rows: &[(String, Vec<f64>)]) -> String {
    let names = engines.iter().map(|(name, _)| *name);
    let mut table = Table::new(["phase"].into_iter().chain(names).chain(["against the best"]));
    let mut ratios = Vec::new();
    for (name, times) in rows {
        let ratio = times[1..].iter().copied().reduce(f64::min).map(|best| best / times[0]);
        let cells = times.iter().map(|time| format!("{time:.0}"));
        let against = ratio.map_or(String::new(), |ratio| format!("{ratio:.2}"));
        table.push([name.clone()].into_iter().chain(cells).chain([against]));
        ratios.extend(ratio.map(|ratio| (name, ratio)));
    }
    match Summary::of(ratios) {
        Some(Summary { mean, lowest: (phase, worst), .. }) => {
            format!(
                "{table}\ngeometric mean {mean:.2} times as fast; worst {worst:.2}, in {phase}\n"
            )
        }
        None => table.to_string(),
    }
}
