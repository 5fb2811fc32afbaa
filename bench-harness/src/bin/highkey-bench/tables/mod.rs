//! `cargo xtask bench tables`: a table beside other engines' maps from bytes to bytes.
//!
//! In each round every engine starts afresh and goes through the same phases. Every answer is checked.

#[cfg(feature = "peers")]
mod peers;
mod phases;
mod store;

use std::io::{self, Write};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use highkey_bench_harness::Provenance;
use highkey_lab::report::Table;
use highkey_lab::statistics::{MAX_ROUNDS, Summary, turns};
use tempfile::TempDir;

use self::phases::{Phase, Times};
use self::store::Maker;
use crate::rig::median;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to measure [default: both]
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
    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts } {
        let scripts = match part {
            Part::Small => vec![phases::small(rows, seed)],
            Part::Large => [4 << 10, 64 << 10, 1 << 20]
                .map(|len| phases::large(rows * 256 / len, len, seed))
                .into(),
        };
        let mut results = Vec::new();
        for script in &scripts {
            results.extend(script.iter().zip(race(&engines, script, rounds)?));
        }
        let until_durable = |times: &Times| times.until_durable;
        writeln!(
            out,
            "\nNanoseconds for each row or lookup\n{}",
            report(&engines, &results, until_durable)
        )?;
        results.retain(|(phase, _)| phase.writes());
        let settled = |times: &Times| times.until_durable + times.settling;
        writeln!(
            out,
            "Writes, with the work that they put off\n{}",
            report(&engines, &results, settled)
        )?;
    }
    Ok(())
}

/// For each phase and each engine, the times of each round.
fn race(engines: &[Maker], script: &[Phase], rounds: usize) -> Result<Vec<Vec<Vec<Times>>>> {
    let mut times = vec![vec![Vec::new(); engines.len()]; script.len()];
    for engine in (0..rounds).flat_map(|round| turns(round, engines.len())) {
        let (folder, (name, create)) = (TempDir::new()?, engines[engine]);
        let mut store = create(folder.path())?;
        for (phase, times) in script.iter().zip(&mut times) {
            times[engine].push(
                phase
                    .run(&mut *store)
                    .map_err(|it| it.context(format!("{name}: {}", phase.name)))?,
            );
        }
    }
    Ok(times)
}

fn report(
    engines: &[Maker],
    results: &[(&Phase, Vec<Vec<Times>>)],
    figure: impl Fn(&Times) -> f64,
) -> String {
    let names = engines.iter().map(|(name, _)| *name);
    let mut table = Table::new(["phase"].into_iter().chain(names).chain(["against the best"]));
    let mut ratios = Vec::new();
    for (phase, times) in results {
        let medians: Vec<_> =
            times.iter().map(|it| median(&it.iter().map(&figure).collect::<Vec<_>>())).collect();
        let ratio = medians[1..].iter().copied().reduce(f64::min).map(|best| best / medians[0]);
        let cells = medians.iter().map(|time| format!("{time:.0}"));
        let against = ratio.map_or(String::new(), |ratio| format!("{ratio:.2}"));
        table.push([phase.name.clone()].into_iter().chain(cells).chain([against]));
        ratios.extend(ratio.map(|ratio| (&phase.name, ratio)));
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
