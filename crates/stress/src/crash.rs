//! One writer, and a disk that fails: at every call of a script, or at random ones.
//!
//! Everything here follows from the seed.

use std::ops::AddAssign;

use anyhow::{Context, ensure};
use highkey::{Database, Layout};
use highkey_core::Epoch;
use highkey_sim::{Fault, SimDisk};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::history::{History, expect_fault};
use crate::model::Model;
use crate::rig::{self, FOLDER, Rig};
use crate::script::{self, Name, Op, Share};

const KEYS: u32 = 120;

/// What a run got to, which shows that it had something to find.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Faults that struck.
    pub crashes: u64,
    /// Those of them that struck while the database was opening.
    pub crashes_in_recovery: u64,
    /// Log records that recoveries replayed.
    pub records_replayed: u64,
    /// Replayed pages that were compared with the writer's.
    pub pages_compared: u64,
    /// Batches that recoveries finished.
    pub batches_finished: u64,
    /// Scans that were verified beside writers.
    pub scans: u64,
    /// Steps that a shortage failed, or folders that were refused after a file was put back.
    pub refusals: u64,
}

impl Tally {
    pub(crate) fn count_replay(&mut self, db: &Database) {
        let stats = db.stats();
        self.records_replayed += stats.records_replayed;
        self.pages_compared += stats.pages_compared;
        self.batches_finished += stats.batches_finished;
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.crashes += other.crashes;
        self.crashes_in_recovery += other.crashes_in_recovery;
        self.records_replayed += other.records_replayed;
        self.pages_compared += other.pages_compared;
        self.batches_finished += other.batches_finished;
        self.scans += other.scans;
        self.refusals += other.refusals;
    }
}

/// A disk, and what its database may hold.
struct World {
    rig: Rig,
    disk: SimDisk,
    history: History,
    tally: Tally,
    /// Keeps page snapshots from being freed. When they are depends on the whole process, and would
    /// change which pages the cache evicts.
    _repeatable: Epoch,
}

impl World {
    fn new(rig: Rig, seed: u64) -> World {
        let history = History::new(Share::all(KEYS), Model::default());
        let (disk, tally) = (SimDisk::new(seed), Tally::default());
        World { rig, disk, history, tally, _repeatable: Epoch::enter() }
    }

    fn fork(&self, seed: u64) -> World {
        World {
            disk: self.disk.fork(seed),
            history: self.history.clone(),
            ..World::new(self.rig, 0)
        }
    }

    /// Opens the database and runs a script, until it fails or else is closed. The process ends.
    fn run(&mut self, script: &[Op]) -> anyhow::Result<()> {
        let db = match self.rig.options(&self.disk).open(FOLDER) {
            Ok(db) => db,
            Err(error) => {
                self.tally.crashes_in_recovery += 1;
                return expect_fault(&self.disk, error).context("opening");
            }
        };
        for op in script {
            if !self.history.step(&self.rig, &self.disk, &db, op)? {
                self.disk.inject(Fault::FailAlways, 0);
                return Ok(());
            }
        }
        match db.close() {
            Ok(()) if !script.is_empty() => self.history.acknowledge(),
            Ok(()) => {}
            Err(error) => expect_fault(&self.disk, error).context("closing")?,
        }
        Ok(())
    }

    /// Runs a script with a fault at one of its calls, and says whether that struck.
    fn run_with(&mut self, script: &[Op], fault: Fault, call: u64) -> anyhow::Result<bool> {
        self.disk.inject(fault, call);
        let calls = self.disk.calls().total;
        self.run(script)?;
        let struck = self.disk.calls().total > calls + call;
        if fault == Fault::PowerCut {
            self.disk.power_cut()
        } else {
            self.disk.kill()
        }
        self.tally.crashes += u64::from(struck);
        Ok(struck)
    }

    /// Recovers and audits. What recovery shows must then survive a power cut, with no commit.
    fn verify(&mut self) -> anyhow::Result<()> {
        let options = self.rig.options(&self.disk);
        let db = options.open(FOLDER).context("recovering")?;
        self.tally.count_replay(&db);
        let found = rig::audit(&db)?;
        self.history.resume(&found)?;
        rig::expect_no_strays(&self.disk, &db)?;
        rig::cut_power(&self.disk, db);
        let again = rig::read(&options.open_read_only(FOLDER).context("after a second cut")?)?;
        ensure!(again == found, "recovery showed {:?}, then lost it", found.beyond(&again));
        Ok(())
    }

    /// As [`verify`](Self::verify), after reading what there is to recover without touching it.
    fn verify_read_only_first(&mut self) -> anyhow::Result<()> {
        let before = self.disk.calls();
        let db =
            self.rig.options(&self.disk).open_read_only(FOLDER).context("opening read-only")?;
        let shown = rig::audit(&db)?;
        drop(db);
        let after = self.disk.calls();
        let written = |calls: highkey_sim::Calls| (calls.writes, calls.syncs, calls.dir_syncs);
        ensure!(written(before) == written(after), "a read-only opening wrote to the disk");
        self.verify()?;
        ensure!(shown == *self.history.latest(), "a read-only opening differs from recovery");
        Ok(())
    }

    fn sweep(&self, script: &[Op], fault: Fault, seed: u64) -> anyhow::Result<Tally> {
        let mut tally = Tally::default();
        for call in 0.. {
            let mut world = self.fork(seed.wrapping_mul(1 << 20).wrapping_add(call));
            let struck =
                world.run_with(script, fault, call).and_then(|it| world.verify().map(|()| it));
            let struck =
                struck.with_context(|| format!("{fault:?} at call {call}, seed {seed}"))?;
            tally += world.tally;
            if !struck {
                break;
            }
        }
        Ok(tally)
    }
}

/// A closed database that is larger than its cache, and a script of every kind of step.
fn prepare(rig: Rig, layout: Layout, seed: u64) -> anyhow::Result<(World, Vec<Op>)> {
    let (mut world, rng) = (World::new(rig, seed), &mut Pcg64Mcg::seed_from_u64(seed));
    world.run(&script::setup(Share::all(KEYS), layout, 40, rng))?;
    Ok((world, script::tour(Share::all(KEYS), layout, rng)))
}

/// Puts `fault` at each call, in turn, of a script that inserts, splits, batches, frees pages,
/// builds, reindexes, drops, checkpoints and closes. `sabotage` may first weaken the disk.
pub fn sweep(
    layout: Layout,
    fault: Fault,
    seed: u64,
    sabotage: impl FnOnce(&SimDisk),
) -> anyhow::Result<Tally> {
    let (world, script) = prepare(Rig::SMALL, layout, seed)?;
    sabotage(&world.disk);
    world.sweep(&script, fault, seed)
}

/// Puts `fault` at each call of creating a database and its first index.
pub fn sweep_creation(layout: Layout, fault: Fault, seed: u64) -> anyhow::Result<Tally> {
    World::new(Rig::SMALL, seed).sweep(&[Op::Create(Name::Plain, layout)], fault, seed)
}

/// Cuts the power within a batch, then puts `fault` at each call of the recovery, in the log's order
/// and by page.
pub fn sweep_recovery(layout: Layout, fault: Fault, seed: u64) -> anyhow::Result<Tally> {
    let mut tally = sweep_recovery_on(Rig::SMALL, layout, fault, seed)?;
    tally += sweep_recovery_on(Rig { compares_pages: false, ..Rig::SMALL }, layout, fault, seed)?;
    Ok(tally)
}

fn sweep_recovery_on(rig: Rig, layout: Layout, fault: Fault, seed: u64) -> anyhow::Result<Tally> {
    let (prepared, script) = prepare(rig, layout, seed)?;
    for call in 0.. {
        let mut world = prepared.fork(seed);
        ensure!(world.run_with(&script, Fault::PowerCut, call)?, "no cut split a batch");
        let mut probe = world.fork(seed);
        probe.verify()?;
        if probe.tally.batches_finished > 0 {
            // Whichever recovery completes, it must find what this one did.
            world.history = probe.history;
            return world.sweep(&[], fault, seed);
        }
    }
    unreachable!("a script has an end")
}

/// Runs random scripts on one database, with random sizes, until `crashes` faults have struck.
pub fn crash_repeatedly(seed: u64, crashes: u64) -> anyhow::Result<Tally> {
    let rng = &mut Pcg64Mcg::seed_from_u64(seed);
    let rig = Rig {
        padding: [0, 300, 1500, 1500, 2500][rng.random_range(0..5)],
        cache_pages: [17, 17, 24, 200][rng.random_range(0..4)],
        checkpoint_bytes: 16 << rng.random_range(10..17),
        segment_bytes: 1 << rng.random_range(13..18),
        compares_pages: seed.is_multiple_of(2),
    };
    let (mut world, share) = (World::new(rig, seed), Share::all(KEYS));
    world.run(&script::setup(share, *Layout::ALL.choose(rng).expect("there are two"), 40, rng))?;
    while world.tally.crashes < crashes {
        let script: Vec<_> = (0..120).map(|_| share.op(Layout::ALL, rng)).collect();
        let fault = |rng: &mut Pcg64Mcg| {
            *Fault::ALL.get(rng.random_range(0..9)).unwrap_or(&Fault::PowerCut)
        };
        let horizon = [150, 400, 900][rng.random_range(0..3)];
        world.run_with(&script, fault(rng), rng.random_range(20..horizon))?;
        while rng.random_bool(0.25) {
            world.run_with(&[], fault(rng), rng.random_range(0..80))?;
        }
        if rng.random_bool(0.25) { world.verify_read_only_first()? } else { world.verify()? }
    }
    Ok(world.tally)
}
