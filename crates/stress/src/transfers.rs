//! A bank's transactions and snapshots on a failing disk, and beside other threads.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use anyhow::{Context, ensure};
use highkey::{Database, Layout, Snapshot, Standby};
use highkey_sim::Fault;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::bank::{Balances, Bank, Transfer};
use crate::crash::Tally;
use crate::rig::FOLDER;
use crate::world::{self, MARKER, RIG, STANDBY, Subject, Timeline, World, options};

#[derive(Clone, Copy)]
struct Transfers(Layout);

impl Subject for Transfers {
    type State = Balances;
    type Handles = Bank;

    fn create(self, db: &Database) -> anyhow::Result<Balances> {
        Ok(Bank::create(RIG, db, self.0)?.1)
    }

    fn open(self, db: &Database) -> anyhow::Result<Bank> {
        Ok(Bank::of(RIG, &*db.snapshot()?)?)
    }

    fn maintain(self, bank: &mut Bank, db: &Database, random: &mut Pcg64Mcg) -> anyhow::Result<()> {
        bank.maintain(db, random)
    }

    fn change(
        self,
        bank: &Bank,
        db: &Database,
        random: &mut Pcg64Mcg,
        timeline: &mut Timeline<Balances>,
    ) -> anyhow::Result<()> {
        let (transfer, is_durable) = (Transfer::random(random), random.random());
        let mut tx = db.begin()?;
        bank.transfer(&mut tx, &transfer)?;
        tx.set_durable(is_durable);
        let after = transfer.applied_to(timeline.last());
        if random.random_ratio(1, 4) {
            ensure!(bank.audit(&tx)? == after, "a transaction misreads its own writes");
        }
        timeline.states.push(after);
        tx.commit()?;
        if is_durable {
            timeline.all_is_durable();
        }
        Ok(())
    }

    fn read(self, _db: &Database, snapshot: &Snapshot) -> anyhow::Result<Balances> {
        Bank::of(RIG, snapshot)?.audit(snapshot)
    }

    fn check(self, db: &Database) -> anyhow::Result<()> {
        self.open(db)?.check()
    }

    fn destroy(self, db: &Database) -> anyhow::Result<()> {
        Ok(Bank::drop_indexes(db)?)
    }
}

fn in_turns(seed: u64) -> Transfers {
    Transfers(Layout::ALL[(seed % 2) as usize])
}

/// Makes transfers through this many faults, each of a random kind and at a random call.
pub fn transfer_through_faults(seed: u64, faults: u64) -> anyhow::Result<Tally> {
    world::through_faults(in_turns(seed), seed, faults)
}

/// Makes the same transfers again and again, with `fault` one call later each time.
pub fn transfer_with_fault_at_every_call(
    layout: Layout,
    fault: Fault,
    seed: u64,
    steps: usize,
) -> anyhow::Result<Tally> {
    world::with_fault_at_every_call(Transfers(layout), fault, seed, steps)
}

/// Has each of `writers` threads make `transfers`, beside vacuums, rebuilds and checks, and beside
/// readers of the primary and of a standby. Each reader keeps an old snapshot, and reads it again.
pub fn transfer_concurrently(seed: u64, writers: u64, transfers: usize) -> anyhow::Result<Tally> {
    let disk = World::new(in_turns(seed), seed)?.disk;
    let options = options(&disk).with_background_threads(true).with_cache_bytes(400 << 10);
    let (db, mut standby) = (options.open(FOLDER)?, options.open_standby(STANDBY)?);
    let (bank, copy) = (Bank::of(RIG, &*db.snapshot()?)?, standby.database());
    let (done, audits) = (AtomicBool::new(false), AtomicU64::new(0));
    let until_done = |mut work: Box<dyn FnMut() -> anyhow::Result<()> + '_>| loop {
        work()?;
        if done.load(Relaxed) {
            return anyhow::Ok(());
        }
    };
    let read = |db: &Database| {
        let mut old: Option<(Snapshot, Balances)> = None;
        until_done(Box::new(|| {
            let snapshot = db.snapshot()?;
            let bank = Bank::of(RIG, &snapshot)?;
            let seen = bank.audit(&snapshot)?;
            if audits.fetch_add(1, Relaxed).is_multiple_of(4)
                && let Some((old, then)) = old.replace((snapshot, seen))
            {
                ensure!(bank.audit(&old)? == then, "{old:?} has changed");
            }
            Ok(())
        }))
    };
    let write = |number: u64| {
        let mut random = Pcg64Mcg::seed_from_u64(seed ^ number << 32);
        (0..transfers).try_for_each(|_| {
            let transfer = Transfer::random(&mut random);
            db.transact(|tx| bank.transfer(tx, &transfer))
        })
    };
    let catch_up = |standby: &mut Standby| {
        let mut stream = Vec::new();
        db.source().ship(MARKER, Some(standby.position()), &mut stream)?.catch_up()?;
        anyhow::Ok(_ = standby.follow(&stream[..])?)
    };
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    thread::scope(|scope| {
        let others = [
            scope.spawn(|| read(&db).context("reading the primary")),
            scope.spawn(|| read(&copy).context("reading the standby")),
            scope.spawn(|| until_done(Box::new(|| bank.maintain(&db, &mut random)))),
            scope.spawn(|| until_done(Box::new(|| catch_up(&mut standby)))),
        ];
        let writers: Vec<_> = (1..=writers).map(|it| scope.spawn(move || write(it))).collect();
        let written: Vec<_> = writers.into_iter().map(|it| it.join()).collect();
        done.store(true, Relaxed);
        others.into_iter().try_for_each(|it| it.join().expect("the others do not panic"))?;
        anyhow::Ok(written.into_iter().try_for_each(|it| it.expect("writers do not panic"))?)
    })?;
    db.sync()?;
    catch_up(&mut standby)?;
    let (here, there) = (db.snapshot()?, standby.promote()?.snapshot()?);
    let promoted = Bank::of(RIG, &there)?;
    ensure!(bank.audit(&here)? == promoted.audit(&there)?, "the promoted standby differs");
    bank.check().and(promoted.check())?;
    Ok(Tally { scans: audits.into_inner(), ..Tally::default() })
}
