//! One writer on a machine that runs out of descriptors, memory or disk space, again and again.
//!
//! A step may fail for the shortage, and then has not happened. Nothing else may fail, the database
//! may not stop, and it must open on the full disk. Everything here follows from the seed.

use anyhow::{Context, ensure};
use highkey::{Database, Layout};
use highkey_core::Epoch;
use highkey_sim::{Fault, SimDisk};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::crash::Tally;
use crate::model::Model;
use crate::rig::{self, FOLDER, Rig};
use crate::script::{self, Op, Share};

const KEYS: u32 = 120;
const STEPS_IN_A_SHORTAGE: usize = 60;

/// Runs random scripts on one database, with random sizes, through this many shortages.
pub fn run_short(seed: u64, shortages: u64) -> anyhow::Result<Tally> {
    let (rng, _repeatable) = (&mut Pcg64Mcg::seed_from_u64(seed), Epoch::enter());
    let rig = Rig {
        padding: [300, 1500, 2500][rng.random_range(0..3)],
        cache_pages: [17, 24, 200][rng.random_range(0..3)],
        checkpoint_bytes: 64 << rng.random_range(10..17),
        segment_bytes: 1 << rng.random_range(13..21),
        compares_pages: seed % 4 < 2,
    };
    let (disk, share) = (SimDisk::new(seed), Share::all(KEYS));
    let options = rig.options(&disk).with_open_files(rng.random_range(1..6));
    let mut run = Run { rig, disk: &disk, model: Model::default(), tally: Tally::default() };
    let mut db = options.open(FOLDER)?;
    run.steps(&db, script::setup(share, Layout::ALL[(seed % 2) as usize], 20, rng))?;

    for round in 0..shortages {
        let (kind, met) = (rng.random_range(0..5), disk.limits_met());
        match kind {
            0 => disk.inject(Fault::PASSING[rng.random_range(0..2)], rng.random_range(0..200)),
            1 => disk.limit_descriptors(Some(disk.descriptors() + rng.random_range(0..2))),
            _ => {
                if kind == 2 {
                    // Then there is no spare log to fall back on.
                    db.close()?;
                    db = options.open(FOLDER)?;
                }
                disk.set_capacity(Some(disk.used_bytes() + (rng.random_range(0..8) << 13)));
            }
        }
        let place = || format!("shortage {round}, of kind {kind}, with {rig:?}");
        let script = (0..STEPS_IN_A_SHORTAGE).map(|_| share.op(Layout::ALL, rng));
        run.steps(&db, script.collect()).with_context(place)?;
        run.tally.crashes += u64::from(disk.limits_met() > met || kind == 0 && disk.fault_fired());
        run.end_passing_shortages();

        db.commit().with_context(place)?;
        if rng.random_bool(0.5) {
            rig::kill(&disk, db);
            db = options.open(FOLDER).context("opening again").with_context(place)?;
            run.tally.count_replay(&db);
        }
        ensure!(rig::audit(&db).with_context(place)? == run.model, "{} changed entries", place());
        disk.set_capacity(None);
        if rng.random_bool(0.3) {
            rig::cut_power(&disk, db);
            db = options.open(FOLDER).context("after a power cut").with_context(place)?;
            ensure!(rig::audit(&db)? == run.model, "a power cut after {} lost entries", place());
        }
        rig::expect_no_strays(&disk, &db).with_context(place)?;
    }
    db.close()?;
    Ok(run.tally)
}

struct Run<'a> {
    rig: Rig,
    disk: &'a SimDisk,
    model: Model,
    tally: Tally,
}

impl Run<'_> {
    fn steps(&mut self, db: &Database, script: Vec<Op>) -> anyhow::Result<()> {
        script.iter().try_for_each(|op| self.step(db, op).with_context(|| format!("{op:?}")))
    }

    /// An operation must agree with the model, or be refused for a shortage. Only a refused range
    /// delete may have done part of its work.
    fn step(&mut self, db: &Database, op: &Op) -> anyhow::Result<()> {
        let mut model = self.model.clone();
        let expected = model.apply(op);
        match self.rig.perform(db, Share::all(KEYS), op) {
            Ok(answer) => {
                ensure!(answer == expected, "it gave {answer:?}, not {expected:?}");
                self.model = model;
            }
            Err(error) => {
                ensure!(error.is_shortage(), "{error}");
                self.tally.refusals += 1;
                db.commit().context("committing afterwards")?;
                if let Op::DeleteRange(..) = op {
                    self.end_passing_shortages();
                    let found = rig::read(db)?;
                    ensure!(
                        model.is_within(&found) && found.is_within(&self.model),
                        "it went astray"
                    );
                    self.model = found;
                }
            }
        }
        Ok(())
    }

    fn end_passing_shortages(&self) {
        self.disk.heal();
        self.disk.limit_descriptors(None);
    }
}
