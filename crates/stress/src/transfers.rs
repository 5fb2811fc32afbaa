//! Transactions and snapshots on a failing disk, and beside other threads.
//!
//! With one thread, every snapshot must equal the model at its moment. After a fault, the primary's
//! readers, a standby's, a promoted standby and recovery must each show some state that the bank had.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use anyhow::{Context, ensure};
use highkey::{Database, Error, Layout, Options, Snapshot, Source, Standby};
use highkey_core::Epoch;
use highkey_sim::{Fault, SimDisk};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::bank::{Balances, Bank, Transfer};
use crate::crash::Tally;
use crate::history::expect_fault;
use crate::rig::{FOLDER, Rig};

const STANDBY: &str = "/standby";
const MARKER: &str = "standby";
const RIG: Rig = Rig { padding: 1000, ..Rig::SMALL };

/// A few old pages fit in memory, so most snapshots spill.
fn options(disk: &SimDisk) -> Options {
    RIG.options(disk).with_snapshot_bytes(96 << 10)
}

#[derive(Clone)]
struct Ledger {
    /// Every state that the bank has had, or may have had, oldest first.
    states: Vec<Balances>,
    /// The place of the last that is known to be durable.
    durable: usize,
}

struct World {
    disk: SimDisk,
    ledger: Ledger,
    tally: Tally,
    /// As in the other crash runs, it makes evictions repeatable.
    _repeatable: Epoch,
}

impl World {
    fn new(layout: Layout, seed: u64) -> anyhow::Result<World> {
        let disk = SimDisk::new(seed);
        let db = options(&disk).open(FOLDER)?;
        let (_, balances) = Bank::create(RIG, &db, layout)?;
        db.source().backup_for_standby(STANDBY, MARKER)?;
        db.close()?;
        Ok(World::on(disk, Ledger { states: vec![balances], durable: 0 }))
    }

    fn on(disk: SimDisk, ledger: Ledger) -> World {
        World { disk, ledger, tally: Tally::default(), _repeatable: Epoch::enter() }
    }

    /// Works until a fault at this call strikes, and says whether it did. The process then ends.
    fn run_with(
        &mut self,
        seed: u64,
        steps: usize,
        fault: Fault,
        call: u64,
    ) -> anyhow::Result<bool> {
        self.disk.inject(fault, call);
        let calls = self.disk.calls().total;
        let db = options(&self.disk).open(FOLDER);
        let outcome = match &db {
            Ok(db) => self.run(db, &mut Pcg64Mcg::seed_from_u64(seed), steps),
            Err(_) => Ok(()),
        };
        let struck = self.disk.calls().total > calls + call;
        self.excuse(outcome)?;
        match db {
            // Perhaps in the middle of a commit, which a reader must still see whole.
            Ok(db) => {
                let seen = db.snapshot().map_err(Into::into).and_then(|it| self.identify(&it));
                self.excuse(seen.map(drop))?;
                self.disk.inject(Fault::FailAlways, 0);
            }
            Err(error) => {
                self.tally.crashes_in_recovery += 1;
                expect_fault(&self.disk, error)?;
            }
        }
        if fault == Fault::PowerCut {
            self.disk.power_cut()
        } else {
            self.disk.kill()
        }
        self.tally.crashes += u64::from(struck);
        Ok(struck)
    }

    /// Passes over an error that the injected fault explains.
    fn excuse(&self, outcome: anyhow::Result<()>) -> anyhow::Result<()> {
        match outcome.map_err(anyhow::Error::downcast::<Error>) {
            Err(Ok(Error::SnapshotTooOld { cause }))
                if cause.contains(".spill") && self.disk.fault_fired() =>
            {
                Ok(())
            }
            Err(Ok(error)) => expect_fault(&self.disk, error),
            Err(Err(wrong)) => Err(wrong),
            Ok(()) => Ok(()),
        }
    }

    fn run(&mut self, db: &Database, random: &mut Pcg64Mcg, steps: usize) -> anyhow::Result<()> {
        let bank = Bank::of(RIG, &*db.snapshot()?)?;
        let mut held: Vec<(Snapshot, Balances)> = Vec::new();
        for _ in 0..steps {
            let now = self.ledger.states.last().expect("the bank has a state").clone();
            match random.random_range(0..10) {
                0 | 1 => bank.maintain(db, random)?,
                2 | 3 if held.len() < 3 => held.push((db.snapshot()?, now)),
                2 | 3 => {
                    let (snapshot, then) = held.swap_remove(random.random_range(0..held.len()));
                    self.expect(&bank, &snapshot, &then)?;
                }
                _ => {
                    let (transfer, is_durable) = (Transfer::random(random), random.random());
                    let mut tx = db.begin()?;
                    bank.transfer(&mut tx, &transfer)?;
                    tx.set_durable(is_durable);
                    let after = transfer.applied_to(&now);
                    if random.random_ratio(1, 4) {
                        ensure!(bank.audit(&tx)? == after, "a transaction misreads its own writes");
                    }
                    self.ledger.states.push(after);
                    tx.commit()?;
                    if is_durable {
                        self.ledger.durable = self.ledger.states.len() - 1;
                    }
                }
            }
        }
        held.iter().try_for_each(|(snapshot, then)| self.expect(&bank, snapshot, then))
    }

    fn expect(&mut self, bank: &Bank, snapshot: &Snapshot, then: &Balances) -> anyhow::Result<()> {
        ensure!(bank.audit(snapshot)? == *then, "{snapshot:?} does not show its own moment");
        self.tally.scans += 1;
        Ok(())
    }

    /// The place of the latest state that equals what the snapshot shows.
    fn identify(&mut self, snapshot: &Snapshot) -> anyhow::Result<usize> {
        let seen = Bank::of(RIG, snapshot)?.audit(snapshot)?;
        self.tally.scans += 1;
        let place = self.ledger.states.iter().rposition(|state| *state == seen);
        place.context("the bank is in a state that it never had")
    }

    /// Brings the standby up to what the crashed primary had synced, and promotes a copy of it. Then
    /// recovers the primary.
    fn verify(&mut self) -> anyhow::Result<()> {
        let shown = self.follow().context("on the standby")?;
        let copy = self.disk.fork(0);
        let standby = options(&copy).open_standby(STANDBY)?;
        let before = standby.database().snapshot()?;
        let promoted = standby.promote()?;
        let after = promoted.snapshot()?;
        ensure!(self.identify(&after)? == shown, "promotion changes what the standby showed");
        if self.tally.crashes.is_multiple_of(4) {
            Bank::drop_indexes(&promoted)?;
        }
        ensure!(self.identify(&before)? == shown, "a snapshot does not outlast promotion");

        let db = options(&self.disk).open(FOLDER)?;
        self.tally.count_replay(&db);
        let snapshot = db.snapshot()?;
        let recovered = self.identify(&snapshot)?;
        ensure!(
            recovered >= self.ledger.durable.max(shown),
            "recovery has lost a durable transfer"
        );
        Bank::of(RIG, &snapshot)?.check()?;
        self.ledger.states.truncate(recovered + 1);
        self.ledger.durable = recovered;
        Ok(db.close()?)
    }

    /// Takes a snapshot after each part of the stream, and reads them all only at the end.
    fn follow(&mut self) -> anyhow::Result<usize> {
        let mut standby = options(&self.disk).open_standby(STANDBY)?;
        let (db, mut stream) = (standby.database(), Vec::new());
        let source = Source::on_disk(self.disk.shared(), FOLDER);
        source.ship(MARKER, Some(standby.position()), &mut stream)?.catch_up()?;
        let mut snapshots = vec![db.snapshot()];
        standby.follow_with(&stream[..], |_| {
            snapshots.push(db.snapshot());
            true
        })?;
        let mut shown = 0;
        for snapshot in snapshots {
            let place = self.identify(&snapshot?)?;
            ensure!(std::mem::replace(&mut shown, place) <= place, "it went back in time");
        }
        Ok(shown)
    }
}

/// Makes transfers through this many faults, each of a random kind and at a random call.
pub fn transfer_through_faults(seed: u64, faults: u64) -> anyhow::Result<Tally> {
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    let mut world = World::new(Layout::ALL[(seed % 2) as usize], seed)?;
    while world.tally.crashes < faults {
        let (fault, call) =
            (*Fault::ALL.choose(&mut random).expect("there are some"), random.random_range(0..400));
        let context = || format!("seed {seed}: {fault:?} at call {call}");
        world.run_with(random.random(), 60, fault, call).with_context(context)?;
        world.verify().with_context(context)?;
    }
    Ok(world.tally)
}

/// Makes the same transfers again and again, with `fault` one call later each time.
pub fn transfer_with_fault_at_every_call(
    layout: Layout,
    fault: Fault,
    seed: u64,
    steps: usize,
) -> anyhow::Result<Tally> {
    let (start, mut tally) = (World::new(layout, seed)?, Tally::default());
    for call in 0.. {
        let mut world = World::on(start.disk.fork(seed ^ call), start.ledger.clone());
        world.tally.crashes = call;
        let context = || format!("{fault:?} at call {call}");
        let struck = world.run_with(seed, steps, fault, call).with_context(context)?;
        world.verify().with_context(context)?;
        world.tally.crashes -= call;
        tally += world.tally;
        if !struck {
            break;
        }
    }
    Ok(tally)
}

/// Has each of `writers` threads make `transfers`, beside vacuums, rebuilds and checks, and beside
/// readers of the primary and of a standby. Each reader keeps an old snapshot, and reads it again.
pub fn transfer_concurrently(seed: u64, writers: u64, transfers: usize) -> anyhow::Result<Tally> {
    let disk = World::new(Layout::ALL[(seed % 2) as usize], seed)?.disk;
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
