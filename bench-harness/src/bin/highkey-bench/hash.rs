//! `cargo xtask bench hash`: the hash index's count rules side by side, and its lookups beside
//! the tree's. Everything goes through a durable `Database`, and every result is checked.
//!
//! The arms of a comparison take turns, and swap places each round, so that drift in the machine
//! falls on both.

use std::fmt;
use std::io::{self, Write};
use std::sync::Barrier;
use std::time::Instant;

use anyhow::{Result, ensure};
use highkey::raw::Entry;
use highkey::{CountRule, Database, HashOptions, Index, IndexOptions, Options, Tid};
use highkey_bench_harness::Provenance;
use highkey_bench_harness::peers::Keys;
use highkey_bench_harness::workloads::Workload;
use highkey_lab::statistics::turns;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use tempfile::TempDir;

use crate::rig::{median, together};

/// Holds every index of the default run, so that no arm evicts.
const CACHE_BYTES: usize = 1 << 30;
const RULES: [(CountRule, &str); 3] = [
    (CountRule::Locked, "locked"),
    (CountRule::Deferred, "deferred"),
    (CountRule::Batched, "batched"),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Numbers of writers
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "1,2,8,32,64")]
    #[arg(value_parser = positive)]
    threads: Vec<usize>,
    /// Inserts in each run, shared among the writers
    #[arg(long, value_name = "N", default_value = "500000", value_parser = positive)]
    inserts: usize,
    /// Entries in the indexes that are looked up
    #[arg(long, value_name = "N", default_value = "2000000", value_parser = positive)]
    rows: usize,
    /// Lookups in each round; 0 measures only the writers
    #[arg(long, value_name = "N", default_value = "200000")]
    lookups: usize,
    /// Timed rounds
    #[arg(long, value_name = "N", default_value = "9", value_parser = positive)]
    rounds: usize,
    /// The seed of every random choice
    #[arg(long, value_name = "S", default_value = "1")]
    seed: u64,
    /// Build in the dev profile: quick to compile, wrong about times
    #[arg(long)]
    dev: bool,
}

fn positive(text: &str) -> Result<usize, std::num::ParseIntError> {
    text.parse().map(std::num::NonZeroUsize::get)
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let out = &mut io::stdout();
    writeln!(out, "{}", Provenance::current())?;
    writeln!(out, "Medians of {} rounds, with the lowest and highest.", args.rounds)?;
    compare_rules(args, out)?;
    if args.lookups > 0 { compare_lookups(args, out) } else { Ok(()) }
}

/// One figure from each round.
struct Samples(Vec<f64>);

impl Samples {
    fn of<T>(rounds: &[T], figure: impl Fn(&T) -> f64) -> Samples {
        let mut samples: Vec<f64> = rounds.iter().map(figure).collect();
        samples.sort_by(f64::total_cmp);
        Samples(samples)
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (digits, low, high) = (f.precision().unwrap_or(0), self.0[0], self.0[self.0.len() - 1]);
        let text = format!("{:.digits$} ({low:.digits$}-{high:.digits$})", median(&self.0));
        write!(f, "{text:>width$}", width = f.width().unwrap_or(0))
    }
}

/// Runs arms 0 and 1 in each round.
fn in_turns<T>(rounds: usize, mut arm: impl FnMut(usize) -> Result<T>) -> Result<Vec<[T; 2]>> {
    let round = |number: usize| {
        let mut pair = [arm(number % 2)?, arm(1 - number % 2)?];
        pair.rotate_left(number % 2);
        Ok(pair)
    };
    (0..rounds).map(round).collect()
}

fn database() -> Result<(Database, TempDir)> {
    let folder = TempDir::new()?;
    Ok((Options::new().with_cache_bytes(CACHE_BYTES).open(&folder)?, folder))
}

fn hashed(workload: &Workload, seed: u64) -> IndexOptions {
    IndexOptions::new(workload.schema()).with_hash(HashOptions::new().with_seed(seed))
}

struct Load {
    per_second: f64,
    waits: f64,
    log_bytes: f64,
}

fn compare_rules(args: &Args, out: &mut impl Write) -> Result<()> {
    let workload = Workload::named("random")?.with_rows(args.inserts).with_seed(args.seed);
    let keys: Keys = workload.keys().collect();
    let keys: Vec<&[u8]> = keys.iter().collect();
    writeln!(out, "\n{} inserts of `random`, with one commit at the end", keys.len())?;
    let (gain, waits) = (format!("times {} thread", args.threads[0]), "metapage waits");
    let speed = "thousands a second";
    writeln!(out, "threads  rule      {speed:>20} {gain:>18} {waits:>28}  log bytes each")?;
    let arms: Vec<_> = args.threads.iter().flat_map(|&it| RULES.map(|rule| (it, rule))).collect();
    let round = |number| {
        let mut loads = Vec::new();
        for arm in turns(number, arms.len()) {
            let (threads, (rule, _)) = arms[arm];
            loads.push((arm, load(hashed(&workload, args.seed), rule, &keys, threads)?));
        }
        loads.sort_by_key(|&(arm, _)| arm);
        Ok(loads.into_iter().map(|(_, load)| load).collect())
    };
    let rounds: Vec<Vec<Load>> = (0..args.rounds).map(round).collect::<Result<_>>()?;
    for (arm, (threads, (_, name))) in arms.into_iter().enumerate() {
        let speed = Samples::of(&rounds, |it| it[arm].per_second / 1000.0);
        let gain = Samples::of(&rounds, |it| it[arm].per_second / it[arm % RULES.len()].per_second);
        let waits = Samples::of(&rounds, |it| it[arm].waits);
        let bytes = median(&Samples::of(&rounds, |it| it[arm].log_bytes).0);
        writeln!(
            out,
            "{threads:>7}  {name:<9} {speed:>20} {gain:>18.2} {waits:>28}  {bytes:>14.1}"
        )?;
    }
    Ok(())
}

/// Times inserts from the first writer's start to the end of the commit, and checks the count.
fn load(options: IndexOptions, rule: CountRule, keys: &[&[u8]], threads: usize) -> Result<Load> {
    let (db, _folder) = database()?;
    let index = db.create_index("hash", options)?;
    index.set_count_rule(rule)?;
    let (ready, logged) = (Barrier::new(threads), db.stats().log_bytes);
    let write = |writer: usize| {
        let mut session = db.session();
        ready.wait();
        let start = Instant::now();
        for row in (writer..keys.len()).step_by(threads) {
            session.insert_encoded(&index, Entry::new(keys[row], Tid(row as u64)))?;
        }
        session.end()?;
        Ok(start)
    };
    let starts = together(threads, write)?;
    db.commit()?;
    let seconds = starts.iter().min().expect("there is a writer").elapsed().as_secs_f64();

    let (shape, rows) = (index.hash_shape()?, keys.len());
    ensure!(
        (shape.rows, shape.counted_rows) == (rows as u64, rows as i64),
        "{rows} inserts made {shape:?}"
    );
    let waits = index.hash_stats()?.metapage_waits as f64;
    let log_bytes = (db.stats().log_bytes - logged) as f64 / rows as f64;
    db.close()?;
    Ok(Load { per_second: rows as f64 / seconds, waits, log_bytes })
}

fn compare_lookups(args: &Args, out: &mut impl Write) -> Result<()> {
    writeln!(out, "\nWarm lookups of present keys among {}, on one thread", args.rows)?;
    writeln!(
        out,
        "workload {:>18} {:>18} {:>18}  tree pages  hash pages",
        "tree, ns", "hash, ns", "tree / hash"
    )?;
    for name in ["random", "urls"] {
        let workload = Workload::named(name)?.with_rows(args.rows).with_seed(args.seed);
        let keys: Keys = workload.keys().collect();
        let (keys, (db, _folder)) = (keys.iter().collect::<Vec<_>>(), database()?);
        let tree = db.create_index("tree", workload.schema())?;
        let hash = db.create_index("hash", hashed(&workload, args.seed))?;
        for index in [&tree, &hash] {
            for (row, key) in (0..).zip(&keys) {
                index.insert_encoded(Entry::new(key, Tid(row)))?;
            }
        }
        db.checkpoint()?;

        let mut random = Pcg64::seed_from_u64(args.seed);
        let rounds = in_turns(args.rounds, |arm| {
            let mut draw =
                || (0..args.lookups).map(|_| keys[random.random_range(0..keys.len())]).collect();
            // The other arm has just had the processor's caches.
            look_up([&tree, &hash][arm], &draw(), &keys)?;
            look_up([&tree, &hash][arm], &draw(), &keys)
        })?;
        let [tree_ns, hash_ns] = [0, 1].map(|arm| Samples::of(&rounds, |pair| pair[arm]));
        let ratio = Samples::of(&rounds, |[tree, hash]| tree / hash);
        let pages = (tree.shape()?.pages, hash.hash_shape()?.pages);
        writeln!(
            out,
            "{name:<8} {tree_ns:>18} {hash_ns:>18} {ratio:>18.2}  {:>10}  {:>10}",
            pages.0, pages.1
        )?;
        db.close()?;
    }
    Ok(())
}

/// Returns nanoseconds for each lookup.
fn look_up(index: &Index, probes: &Keys, keys: &[&[u8]]) -> Result<f64> {
    let mut found = vec![Some(Tid(u64::MAX)); probes.iter().len()];
    let start = Instant::now();
    for (probe, found) in probes.iter().zip(&mut found) {
        *found = index.get_encoded(probe)?;
    }
    let elapsed = start.elapsed();
    let key_of = |row: &Option<Tid>| keys.get(row.as_ref()?.0 as usize).copied();
    ensure!(found.iter().map(key_of).eq(probes.iter().map(Some)), "{index:?} gave a wrong row");
    Ok(elapsed.as_nanos() as f64 / found.len() as f64)
}
