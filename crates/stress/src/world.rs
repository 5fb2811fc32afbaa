//! Puts one thread's transactions and snapshots through faults of the disk.
//!
//! Every snapshot must equal the model at its moment. After a fault, the primary's readers, a
//! standby's, a promoted standby and recovery must each show some state that the model had.

use anyhow::{Context, ensure};
use highkey::{Database, Error, Options, Snapshot, Source};
use highkey_core::Epoch;
use highkey_sim::{Fault, SimDisk};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::crash::Tally;
use crate::history::expect_fault;
use crate::rig::{FOLDER, Rig};

pub(crate) const STANDBY: &str = "/standby";
pub(crate) const MARKER: &str = "standby";
pub(crate) const RIG: Rig = Rig { padding: 1000, ..Rig::SMALL };

/// A few old pages fit in memory, so most snapshots spill.
pub(crate) fn options(disk: &SimDisk) -> Options {
    RIG.options(disk).with_snapshot_bytes(96 << 10)
}

/// What is kept in the database, and what is done to it.
pub(crate) trait Subject: Copy {
    /// Its contents, in the model.
    type State: Clone + PartialEq;
    /// What a writer needs.
    type Handles;

    fn create(self, db: &Database) -> anyhow::Result<Self::State>;

    fn open(self, db: &Database) -> anyhow::Result<Self::Handles>;

    /// Does something that changes no contents, such as a rebuild.
    fn maintain(
        self,
        handles: &mut Self::Handles,
        db: &Database,
        random: &mut Pcg64Mcg,
    ) -> anyhow::Result<()>;

    /// Makes one atomic change. It tells `timeline` before that may happen.
    fn change(
        self,
        handles: &Self::Handles,
        db: &Database,
        random: &mut Pcg64Mcg,
        timeline: &mut Timeline<Self::State>,
    ) -> anyhow::Result<()>;

    /// Reads everything, and fails if it does not agree with itself.
    fn read(self, db: &Database, snapshot: &Snapshot) -> anyhow::Result<Self::State>;

    /// Checks a primary that nobody else uses.
    fn check(self, db: &Database) -> anyhow::Result<()>;

    /// Takes away what older snapshots must still see.
    fn destroy(self, db: &Database) -> anyhow::Result<()>;
}

#[derive(Clone)]
pub(crate) struct Timeline<State> {
    /// Every state that the subject has had, or may have had, oldest first.
    pub(crate) states: Vec<State>,
    /// The place of the last that is known to be durable.
    durable: usize,
}

impl<State> Timeline<State> {
    pub(crate) fn last(&self) -> &State {
        self.states.last().expect("there is a first state")
    }

    pub(crate) fn all_is_durable(&mut self) {
        self.durable = self.states.len() - 1;
    }
}

pub(crate) struct World<S: Subject> {
    subject: S,
    pub(crate) disk: SimDisk,
    timeline: Timeline<S::State>,
    tally: Tally,
    /// As in the other crash runs, it makes evictions repeatable.
    _repeatable: Epoch,
}

impl<S: Subject> World<S> {
    pub(crate) fn new(subject: S, seed: u64) -> anyhow::Result<Self> {
        let disk = SimDisk::new(seed);
        let db = options(&disk).open(FOLDER)?;
        let first = subject.create(&db)?;
        db.source().backup_for_standby(STANDBY, MARKER)?;
        db.close()?;
        Ok(World::on(subject, disk, Timeline { states: vec![first], durable: 0 }))
    }

    fn on(subject: S, disk: SimDisk, timeline: Timeline<S::State>) -> Self {
        World { subject, disk, timeline, tally: Tally::default(), _repeatable: Epoch::enter() }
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
                let seen = db
                    .snapshot()
                    .map_err(Into::into)
                    .and_then(|it| self.identify(&db, &it, self.timeline.durable));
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
                if [".spill", "the disk filled up"].iter().any(|it| cause.contains(it))
                    && self.disk.fault_fired() =>
            {
                Ok(())
            }
            Err(Ok(error)) => expect_fault(&self.disk, error),
            Err(Err(wrong)) => Err(wrong),
            Ok(()) => Ok(()),
        }
    }

    fn run(&mut self, db: &Database, random: &mut Pcg64Mcg, steps: usize) -> anyhow::Result<()> {
        let mut handles = self.subject.open(db)?;
        let mut held: Vec<(Snapshot, S::State)> = Vec::new();
        for _ in 0..steps {
            match random.random_range(0..10) {
                0 | 1 => self.subject.maintain(&mut handles, db, random)?,
                2 | 3 if held.len() < 3 => {
                    held.push((db.snapshot()?, self.timeline.last().clone()))
                }
                2 | 3 => {
                    let (snapshot, then) = held.swap_remove(random.random_range(0..held.len()));
                    self.expect(db, &snapshot, &then)?;
                }
                _ => self.subject.change(&handles, db, random, &mut self.timeline)?,
            }
        }
        held.iter().try_for_each(|(snapshot, then)| self.expect(db, snapshot, then))
    }

    fn expect(
        &mut self,
        db: &Database,
        snapshot: &Snapshot,
        then: &S::State,
    ) -> anyhow::Result<()> {
        ensure!(
            self.subject.read(db, snapshot)? == *then,
            "{snapshot:?} does not show its own moment"
        );
        self.tally.scans += 1;
        Ok(())
    }

    /// The place of the first state from `earliest` on that equals what the snapshot shows. States can
    /// recur, so a later place would ask too much of what follows.
    fn identify(
        &mut self,
        db: &Database,
        snapshot: &Snapshot,
        earliest: usize,
    ) -> anyhow::Result<usize> {
        let seen = self.subject.read(db, snapshot)?;
        self.tally.scans += 1;
        ensure!(
            self.timeline.states.contains(&seen),
            "the database is in a state that it never had"
        );
        let later = self.timeline.states[earliest..].iter().position(|state| *state == seen);
        Ok(earliest + later.context("it has gone back in time, or lost a durable change")?)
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
        ensure!(
            self.identify(&promoted, &after, shown)? == shown,
            "promotion changes what the standby showed"
        );
        if self.tally.crashes.is_multiple_of(4) {
            self.subject.destroy(&promoted)?;
        }
        ensure!(
            self.identify(&promoted, &before, shown)? == shown,
            "a snapshot does not outlast promotion"
        );

        let db = options(&self.disk).open(FOLDER)?;
        self.tally.count_replay(&db);
        let snapshot = db.snapshot()?;
        let recovered = self
            .identify(&db, &snapshot, self.timeline.durable.max(shown))
            .context("after recovery")?;
        drop(snapshot);
        self.subject.check(&db)?;
        self.timeline.states.truncate(recovered + 1);
        self.timeline.durable = recovered;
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
            shown = self.identify(&db, &snapshot?, shown)?;
        }
        Ok(shown)
    }
}

/// Works through this many faults, each of a random kind and at a random call.
pub(crate) fn through_faults(
    subject: impl Subject,
    seed: u64,
    faults: u64,
) -> anyhow::Result<Tally> {
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    let mut world = World::new(subject, seed)?;
    while world.tally.crashes < faults {
        let (fault, call) =
            (*Fault::ALL.choose(&mut random).expect("there are some"), random.random_range(0..400));
        let context = || format!("seed {seed}: {fault:?} at call {call}");
        world.run_with(random.random(), 60, fault, call).with_context(context)?;
        world.verify().with_context(context)?;
    }
    Ok(world.tally)
}

/// Does the same work again and again, with `fault` one call later each time.
pub(crate) fn with_fault_at_every_call(
    subject: impl Subject,
    fault: Fault,
    seed: u64,
    steps: usize,
) -> anyhow::Result<Tally> {
    let (start, mut tally) = (World::new(subject, seed)?, Tally::default());
    for call in 0.. {
        let mut world = World::on(subject, start.disk.fork(seed ^ call), start.timeline.clone());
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
