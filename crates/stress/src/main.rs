//! The program behind `cargo xtask stress`, which gives it `PART FIRST_SEED AMOUNT [--windows]`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use anyhow::{Context, anyhow, bail};
use highkey::Layout;
use highkey_sim::{Fault, as_on_windows};
use highkey_stress::{
    Race, Tally, append_to_lists, change_table_concurrently, change_table_through_faults,
    change_table_with_fault_at_every_call, crash_repeatedly, put_back_each_file, race, run_short,
    sweep, sweep_creation, sweep_recovery, transfer_concurrently, transfer_through_faults,
    transfer_with_fault_at_every_call,
};

const CRASHES_FOR_EACH_SEED: u64 = 10;

fn main() -> anyhow::Result<()> {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let windows = arguments.pop_if(|last| last == "--windows").is_some();
    let flag = if windows { " --windows" } else { "" };
    let [part, seed, amount] = &arguments[..] else { bail!("run `cargo xtask stress`") };
    let (first, amount): (u64, u64) = (seed.parse()?, amount.parse()?);
    let (seeds, trial): (_, fn(u64) -> anyhow::Result<Tally>) = match &part[..] {
        "crashes" => (amount.div_ceil(CRASHES_FOR_EACH_SEED), crashes),
        "sweeps" => (amount, sweeps),
        "races" => (amount, races),
        "shortages" => (amount, |seed| run_short(seed, CRASHES_FOR_EACH_SEED)),
        "restores" => (amount, put_back_each_file),
        "transfers" => (amount.div_ceil(CRASHES_FOR_EACH_SEED), transfers),
        "tables" => (amount.div_ceil(CRASHES_FOR_EACH_SEED), tables),
        "histories" => (amount, histories),
        _ => bail!("there is no part named {part}"),
    };
    let tally = for_each_seed(seeds, |number| {
        let seed = first.wrapping_add(number);
        let trial = || if windows { as_on_windows(|| trial(seed)) } else { trial(seed) };
        let outcome = catch_unwind(AssertUnwindSafe(trial));
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("it panicked")));
        outcome.with_context(|| {
            format!("replay with `cargo xtask stress --seed {seed} --{part} 1{flag}`")
        })
    })?;
    println!(
        "{part}: {seeds} seeds from {first} passed: {} faults ({} while opening), {} records \
         replayed, {} pages compared, {} batches finished, {} scans beside writers, {} refusals",
        tally.crashes,
        tally.crashes_in_recovery,
        tally.records_replayed,
        tally.pages_compared,
        tally.batches_finished,
        tally.scans,
        tally.refusals
    );
    Ok(())
}

fn for_each_seed(
    seeds: u64,
    trial: impl Fn(u64) -> anyhow::Result<Tally> + Sync,
) -> anyhow::Result<Tally> {
    let (next, total) = (AtomicU64::new(0), Mutex::new(Tally::default()));
    let work = || loop {
        let number = next.fetch_add(1, Relaxed);
        if number >= seeds {
            return anyhow::Ok(());
        }
        let tally = trial(number).inspect_err(|_| next.store(seeds, Relaxed))?;
        *total.lock().expect("trials do not panic") += tally;
    };
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("trials do not panic"))
    })?;
    Ok(total.into_inner().expect("trials do not panic"))
}

fn crashes(seed: u64) -> anyhow::Result<Tally> {
    crash_repeatedly(seed, CRASHES_FOR_EACH_SEED)
}

fn sweeps(seed: u64) -> anyhow::Result<Tally> {
    let mut tally = Tally::default();
    for (&layout, fault) in Layout::ALL.iter().flat_map(|it| Fault::ALL.map(|fault| (it, fault))) {
        tally += sweep(layout, fault, seed, |_| ())?;
        tally += sweep_creation(layout, fault, seed)?;
        tally += sweep_recovery(layout, fault, seed)?;
    }
    Ok(tally)
}

/// One seed in a thousand also tries a fault at every call.
fn transfers(seed: u64) -> anyhow::Result<Tally> {
    let mut tally = transfer_through_faults(seed, CRASHES_FOR_EACH_SEED)?;
    if seed.is_multiple_of(1000) {
        let turn = (seed / 1000) as usize;
        let (layout, fault) = (Layout::ALL[turn % 2], Fault::ALL[turn % Fault::ALL.len()]);
        tally += transfer_with_fault_at_every_call(layout, fault, seed, 25)?;
    }
    Ok(tally)
}

/// One seed in twenty also runs threads, and one in two hundred tries a fault at every call.
fn tables(seed: u64) -> anyhow::Result<Tally> {
    let mut tally = change_table_through_faults(seed, CRASHES_FOR_EACH_SEED)?;
    if seed.is_multiple_of(20) {
        tally += change_table_concurrently(seed, [2, 4, 8][(seed / 20 % 3) as usize], 80)?;
    }
    if seed.is_multiple_of(200) {
        let fault = Fault::ALL[(seed / 200) as usize % Fault::ALL.len()];
        tally += change_table_with_fault_at_every_call(fault, seed, 25)?;
    }
    Ok(tally)
}

fn histories(seed: u64) -> anyhow::Result<Tally> {
    append_to_lists(seed, 8, 5000, || ())?;
    transfer_concurrently(seed, [2, 4, 8][(seed / 2 % 3) as usize], 60)
}

/// Any six consecutive seeds cover both layouts plainly, with a crash, and with a standby. In two
/// sixes of three, the policy answers at random.
fn races(seed: u64) -> anyhow::Result<Tally> {
    let (layout, ending) = (Layout::ALL[(seed % 2) as usize], seed % 3);
    let (writers, erratic) =
        ([2, 4, 8][(seed / 6 % 3) as usize], !(seed / 6 + seed / 18).is_multiple_of(3));
    race(
        Race { layout, writers, steps: 600, crash: ending == 1, standby: ending == 2, erratic },
        seed,
    )
}
