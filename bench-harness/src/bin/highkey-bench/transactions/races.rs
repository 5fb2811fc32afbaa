//! The same small transactions in highkey and in its peers.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use highkey_lab::statistics::{Ratio, turns};
use highkey_print::Table;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use tempfile::TempDir;

use super::Args;
use super::store::{BALANCE, Highkey, Maker, Store};
use crate::rig::{median, timed, together};

const THREADS: usize = 32;

pub(super) fn requests(args: &Args) -> Result<String> {
    let (stores, count) = (Stores::new(args)?, args.effort.rows / 10);
    let read = |store: &dyn Store, seed| {
        let mut random = Pcg64::seed_from_u64(seed);
        let mut balances =
            (0..count).map(|_| store.balance(random.random_range(0..stores.accounts)));
        let is_plausible = |balance: Result<i64>| anyhow::Ok(balance?.abs_diff(BALANCE) < 1000);
        let (all, time) =
            timed(count, || balances.try_fold(true, |all, it| Ok(all & is_plausible(it)?)))?;
        ensure!(all, "a lookup gave a wrong balance");
        Ok(time)
    };
    let alone = stores.compare(args, "ns", read)?;
    let beside = stores.compare(args, "ns", |store, seed| {
        let mut random = Pcg64::seed_from_u64(!seed);
        beside(|| stores.transfer(store, &mut random, false), || read(store, seed)).map(|it| it.0)
    })?;
    Ok(format!(
        "A snapshot and one lookup\n\n{alone}\nThe same, beside a thread that commits small transactions without syncing\n\n{beside}"
    ))
}

pub(super) fn transfers(args: &Args) -> Result<String> {
    let stores = Stores::new(args)?;
    let length = Duration::from_millis((args.effort.rows as u64 / 2000).clamp(20, 1000));
    let table = stores.compare(args, "ns for each", |store, seed| {
        let start = Instant::now();
        let counts = together(THREADS, |thread| {
            let (mut random, mut count) = (Pcg64::seed_from_u64(seed ^ (thread as u64) << 32), 0);
            while count == 0 || start.elapsed() < length {
                stores.transfer(store, &mut random, true)?;
                count += 1;
            }
            Ok(count)
        })?;
        Ok(start.elapsed().as_nanos() as f64 / f64::from(counts.iter().sum::<u32>()))
    })?;
    Ok(format!(
        "{THREADS} threads that each read two rows, write them and commit durably\n\n{table}"
    ))
}

/// Runs `work` while another thread repeats `step`. Also returns the nanoseconds of each step.
pub(super) fn beside<T>(
    mut step: impl FnMut() -> Result<()> + Send,
    work: impl FnOnce() -> Result<T>,
) -> Result<(T, f64)> {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let other = scope.spawn(|| {
            let (start, mut steps) = (Instant::now(), 0_u32);
            while steps == 0 || !done.load(Relaxed) {
                step()?;
                steps += 1;
            }
            anyhow::Ok(start.elapsed().as_nanos() as f64 / f64::from(steps))
        });
        let outcome = work();
        done.store(true, Relaxed);
        Ok((outcome?, other.join().expect("the other thread panicked")?))
    })
}

struct Stores {
    all: Vec<(&'static str, Box<dyn Store>, TempDir)>,
    accounts: u32,
}

impl Stores {
    fn new(args: &Args) -> Result<Stores> {
        let makers: &[Maker] = &[
            Highkey::MAKER,
            #[cfg(feature = "peers")]
            super::peers::LMDB,
            #[cfg(feature = "peers")]
            super::peers::REDB,
            #[cfg(feature = "peers")]
            super::peers::FJALL,
        ];
        let accounts = args.effort.rows as u32;
        let make = |&(name, make): &Maker| {
            let folder = TempDir::new()?;
            Ok((name, make(folder.path(), accounts)?, folder))
        };
        let wanted = if args.peers { makers } else { &makers[..1] };
        Ok(Stores { all: wanted.iter().map(make).collect::<Result<_>>()?, accounts })
    }

    fn transfer(&self, store: &dyn Store, random: &mut Pcg64, durable: bool) -> Result<()> {
        let from = random.random_range(0..self.accounts);
        store.transfer(
            from,
            (from + random.random_range(1..self.accounts)) % self.accounts,
            durable,
        )
    }

    /// Times each store in turn, with the same seeds, after a round that warms its cache.
    fn compare(
        &self,
        args: &Args,
        unit: &str,
        measure: impl Fn(&dyn Store, u64) -> Result<f64>,
    ) -> Result<Table> {
        let mut times = vec![Vec::new(); self.all.len()];
        for round in 0..=args.effort.rounds {
            for turn in turns(round, self.all.len()) {
                let time = measure(&*self.all[turn].1, args.seed.wrapping_add(round as u64))?;
                times[turn].extend((round > 0).then_some(time));
            }
        }
        let mut table =
            Table::new(["engine", unit, "thousands a second", "highkey is times as fast"]);
        for ((name, store, _), own) in self.all.iter().zip(&times) {
            ensure!(store.total()? == BALANCE * i64::from(self.accounts), "{name} has lost money");
            let ratio = Ratio::of(own, &times[0]).context("an engine took no time")?;
            let ratio = if *name == Highkey::MAKER.0 { String::new() } else { ratio.to_string() };
            table.push([
                name.to_string(),
                format!("{:.0}", median(own)),
                format!("{:.1}", 1e6 / median(own)),
                ratio,
            ]);
        }
        Ok(table)
    }
}
