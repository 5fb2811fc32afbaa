//! Writers, deleters, vacuums, rebuilds and scans at once, with a crash or a standby.
//!
//! Each writer has keys of its own, between the others', and so knows exactly what it should find.
//! A few keys belong to nobody, and every scan must return each of them once, in order.
//!
//! The seed fixes what each thread does, but not how their steps interleave.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, ScopedJoinHandle};

use anyhow::{Context, anyhow, ensure};
use highkey::{Database, Index, Layout, Options, Standby};
use highkey_plugin_fixtures::Erratic;
use highkey_sim::{Fault, SimDisk};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::crash::Tally;
use crate::history::{History, expect_fault};
use crate::model::Model;
use crate::rig::{self, FOLDER, Rig};
use crate::script::{self, Name, Share};

const STANDBY: &str = "/standby";
const KEYS_EACH: u32 = 60;
/// Far enough apart that whole leaves between them can empty.
const UNTOUCHED_EVERY: usize = 7;
const RIG: Rig = Rig {
    padding: 1500,
    cache_pages: 96,
    checkpoint_bytes: 1 << 20,
    segment_bytes: 256 << 10,
    ..Rig::SMALL
};

/// What to run.
#[derive(Clone, Copy, Debug)]
pub struct Race {
    /// The layout of the indexes.
    pub layout: Layout,
    /// How many threads write.
    pub writers: u32,
    /// How many steps each takes.
    pub steps: usize,
    /// Whether the power is cut at a random call.
    pub crash: bool,
    /// Whether the scans run on a standby, which must end with the primary's pages. Not with a crash.
    pub standby: bool,
    /// Whether pages are cut, spread and merged by a policy that answers at random.
    pub erratic: bool,
}

impl Race {
    fn share(&self, own: u32) -> Share {
        let of = self.writers + 1;
        Share { keys: KEYS_EACH * of, own, of }
    }

    fn untouched(&self) -> impl DoubleEndedIterator<Item = u32> + use<> {
        let Share { own, of, .. } = self.share(self.writers);
        (0..KEYS_EACH).step_by(UNTOUCHED_EVERY).map(move |number| number * of + own)
    }
}

/// Runs a race, and verifies what it leaves.
pub fn race(race: Race, seed: u64) -> anyhow::Result<Tally> {
    ensure!(!(race.crash && race.standby), "a race has a crash or a standby, not both");
    let (disk, rng) = (SimDisk::new(seed), &mut Pcg64Mcg::seed_from_u64(seed));
    let options = RIG.options(&disk).with_background_threads(true);
    let db = options.open(FOLDER)?;
    for op in script::setup(race.share(0), race.layout, 0, rng) {
        RIG.perform(&db, race.share(0), &op)?;
    }
    for name in [Name::Plain, Name::Map].into_iter().filter(|_| race.erratic) {
        db.index(name.text())?.set_policy(Erratic::NAME)?;
    }
    let empty = rig::read(&db)?;
    let plain = db.index(Name::Plain.text())?;
    race.untouched().try_for_each(|key| plain.insert(RIG.key(key), 0).map(drop))?;
    drop(plain);
    db.commit()?;

    let mut standby = None;
    if race.standby {
        db.source().backup_for_standby(STANDBY, "race")?;
        standby = Some(options.open_standby(STANDBY)?);
    }
    if race.crash {
        let calls = race.steps as u64 * u64::from(race.writers);
        disk.inject(Fault::PowerCut, rng.random_range(0..calls));
    }
    let (mut histories, mut tally) = contend(race, seed, &disk, &db, standby.as_mut(), &empty)?;

    tally.crashes = disk.fault_fired().into();
    let db = if race.crash {
        rig::cut_power(&disk, db);
        options.open(FOLDER).context("recovering")?
    } else {
        histories.iter_mut().for_each(History::acknowledge);
        db
    };
    tally.count_replay(&db);
    let found = rig::audit(&db)?;
    histories.iter_mut().try_for_each(|history| history.resume(&found))?;
    watch(race, &db.index(Name::Plain.text())?, 0)?.map_err(|problem| anyhow!(problem))?;
    if let Some(standby) = standby {
        tally.count_replay(&standby.database());
        compare(&disk, db, standby, &found, &options)?;
    }
    Ok(tally)
}

/// Runs the writers, each on its own share of the keys, beside three scanners and any standby.
fn contend(
    race: Race,
    seed: u64,
    disk: &SimDisk,
    db: &Database,
    standby: Option<&mut Standby>,
    empty: &Model,
) -> anyhow::Result<(Vec<History>, Tally)> {
    let read = standby.as_ref().map_or_else(|| db.clone(), |standby| standby.database());
    let (watched, done) = (&read.index(Name::Plain.text())?, &AtomicBool::new(false));
    let write = |own| -> anyhow::Result<History> {
        let rng = &mut Pcg64Mcg::seed_from_u64(seed << 8 | u64::from(own));
        let (share, layouts) = (race.share(own), [race.layout]);
        let mut history = History::new(share, empty.clone());
        for _ in 0..race.steps {
            if !history.step(&RIG, disk, db, &share.op(&layouts, rng))? {
                break;
            }
        }
        Ok(history)
    };
    let scan = |direction| -> anyhow::Result<u64> {
        for scans in 0.. {
            match watch(race, watched, direction) {
                Ok(verdict) => verdict.map_err(|problem| anyhow!(problem))?,
                Err(error) => return expect_fault(disk, error).map(|()| scans),
            }
            if done.load(Relaxed) {
                return Ok(scans + 1);
            }
            thread::yield_now();
        }
        unreachable!("the writers end")
    };
    thread::scope(|scope| {
        let scanners = [0, 1, 2].map(|direction| scope.spawn(move || scan(direction)));
        let follower = standby.map(|standby| scope.spawn(|| replicate(db, standby, done)));
        let writers: Vec<_> =
            (0..race.writers).map(|own| scope.spawn(move || write(own))).collect();
        let histories: Vec<_> = writers.into_iter().map(join).collect();
        let committed = if race.crash { Ok(()) } else { db.commit() };
        done.store(true, Relaxed);
        let scans = scanners.into_iter().map(join).sum::<anyhow::Result<u64>>()?;
        follower.map(join).transpose()?;
        let histories = histories.into_iter().collect::<anyhow::Result<_>>()?;
        committed?;
        Ok((histories, Tally { scans, ..Tally::default() }))
    })
}

fn join<T>(thread: ScopedJoinHandle<'_, anyhow::Result<T>>) -> anyhow::Result<T> {
    thread.join().unwrap_or_else(|_| Err(anyhow!("a thread panicked")))
}

/// Scans forwards (0), backwards (1) or from both ends in turn, and says what was wrong.
fn watch(race: Race, index: &Index, direction: u8) -> highkey::Result<Result<(), String>> {
    let mut scan = index.scan()?.map_rows(|row| Ok((Rig::number(row)?, row.tid())));
    let (mut seen, mut from_back) = (Vec::new(), Vec::new());
    for turn in 0.. {
        let backwards = direction == 1 || direction == 2 && turn % 2 == 1;
        let Some(entry) = (if backwards { scan.next_back() } else { scan.next() }) else { break };
        if backwards { &mut from_back } else { &mut seen }.push(entry?);
    }
    seen.extend(from_back.into_iter().rev());
    let nobodys = race.share(race.writers);
    let untouched = seen.iter().map(|&(key, _)| key).filter(|&key| nobodys.has(key));
    Ok(match seen.is_sorted_by(|a, b| a < b) && untouched.eq(race.untouched()) {
        true => Ok(()),
        false => Err(format!("a scan in direction {direction} returned {seen:?}")),
    })
}

/// Ships through a real pipe until the writers are done.
fn replicate(db: &Database, standby: &mut Standby, done: &AtomicBool) -> anyhow::Result<()> {
    let (from, to) = std::io::pipe()?;
    let ship = move || -> anyhow::Result<()> {
        let mut shipper = db.source().ship("race", None, to)?;
        loop {
            let last = done.load(Relaxed);
            shipper.catch_up()?;
            if last && shipper.position() == db.position() {
                return Ok(());
            }
            // A checkpoint in the background may have added a record since the last commit.
            if last { db.commit()? } else { thread::yield_now() }
        }
    };
    thread::scope(|scope| {
        let shipper = scope.spawn(ship);
        standby.follow(from)?;
        join(shipper)
    })
}

fn compare(
    disk: &SimDisk,
    primary: Database,
    standby: Standby,
    entries: &Model,
    options: &Options,
) -> anyhow::Result<()> {
    ensure!(rig::audit(&standby.database())? == *entries, "the standby has other entries");
    primary.close()?;
    standby.promote()?.close()?;
    let [primary, standby] = [FOLDER, STANDBY].map(|folder| -> anyhow::Result<Vec<Vec<u8>>> {
        let db = options.open(folder)?;
        rig::expect_no_strays(disk, &db)?;
        db.index_names().iter().map(|name| Ok(disk.read_file(db.index(name)?.path()?)?)).collect()
    });
    ensure!(primary? == standby?, "the standby's files differ from the primary's");
    Ok(())
}
