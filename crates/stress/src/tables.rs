//! A table with large values and secondary indexes, on a failing disk and beside other threads.
//!
//! A value's bytes follow from its stamp, so a reader can tell a whole one from any mixture.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use anyhow::{Context, ensure};
use highkey::table::WriteScope;
use highkey::{CheckDepth, Database, Error, Result, SecondaryIndex, Snapshot, Table, View};
use highkey_sim::Fault;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::crash::Tally;
use crate::rig::FOLDER;
use crate::world::{self, MARKER, STANDBY, Subject, Timeline, World, options};

const NAME: &str = "files";
const KEYS: u16 = 24;
/// Around the longest that is kept in its row, and one, two and many chunks.
const LENGTHS: [usize; 9] = [4, 60, 900, 2000, 2671, 2672, 5312, 9000, 80_000];

/// Each key's stamp.
type Stamps = BTreeMap<u16, u32>;

fn value(stamp: u32) -> Vec<u8> {
    let words = (0..)
        .flat_map(|place: u32| stamp.wrapping_add(place.wrapping_mul(0x9E37_79B9)).to_le_bytes());
    words.take(LENGTHS[stamp as usize % LENGTHS.len()]).collect()
}

fn stamp_of(value: &[u8]) -> u32 {
    value.first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes))
}

fn tags(stamp: u32) -> Vec<u8> {
    stamp.to_le_bytes()[..stamp as usize % 4].iter().map(|byte| byte % 8).collect()
}

struct Files {
    table: Table<u16, Vec<u8>>,
    by_stamp: Option<SecondaryIndex<u32, u16, Vec<u8>>>,
    by_tag: Option<SecondaryIndex<u8, u16, Vec<u8>>>,
}

impl Files {
    /// With whichever indexes it has. Without any, lone writes take another path.
    fn open(db: &Database) -> Result<Files> {
        let mut files = Files { table: db.table(NAME)?, by_stamp: None, by_tag: None };
        files.table.index_names().iter().try_for_each(|name| match files.attach(name) {
            Err(Error::NoSuchIndex { .. }) => Ok(()),
            outcome => outcome,
        })?;
        Ok(files)
    }

    fn attach(&mut self, name: &str) -> Result<()> {
        match name {
            "stamp" => self.by_stamp = Some(self.table.unique_index(name, stamp_of)?),
            _ => self.by_tag = Some(self.table.multi_index(name, |it| tags(stamp_of(it)))?),
        }
        Ok(())
    }

    fn maintain(&mut self, db: &Database, random: &mut Pcg64Mcg) -> anyhow::Result<()> {
        let tree = db.index(db.index_names().choose(random).expect("the table has trees"))?;
        let name = ["stamp", "tag"][random.random_range(0..2)];
        match random.random_range(0..6) {
            0 => tree.reindex(tree.options())?,
            1 => _ = tree.vacuum()?,
            2 => db.checkpoint()?,
            3 => check(db, &tree)?,
            _ if self.table.index_names().iter().any(|it| it == name) => {
                self.table.drop_index(name)?
            }
            _ => self.attach(name)?,
        }
        Ok(())
    }

    fn read(&self, view: &View) -> anyhow::Result<Stamps> {
        let (table, mut stamps) = (view.table(&self.table), Stamps::new());
        for row in table.iter()? {
            let (key, bytes) = row?;
            ensure!(bytes == value(stamp_of(&bytes)), "the value of {key} is torn");
            stamps.insert(key, stamp_of(&bytes));
        }
        ensure!(table.len()? == stamps.len() as u64, "the count is wrong");
        let by_stamp = stamps.iter().map(|(&key, &stamp)| (stamp, key));
        let by_tag = stamps
            .iter()
            .flat_map(|(&key, &stamp)| tags(stamp).into_iter().map(move |it| (it, key)));
        expect_entries(view, self.by_stamp.as_ref(), by_stamp.collect())?;
        expect_entries(view, self.by_tag.as_ref(), by_tag.collect())?;
        Ok(stamps)
    }
}

fn expect_entries<I: highkey::table::Key + Ord>(
    view: &View,
    index: Option<&SecondaryIndex<I, u16, Vec<u8>>>,
    expected: BTreeSet<(I, u16)>,
) -> anyhow::Result<()> {
    let entries = match index.map(|index| view.secondary(index).iter()) {
        None | Some(Err(Error::NoSuchIndex { .. })) => return Ok(()),
        Some(matches) => matches?.keys().collect::<Result<Vec<_>>>()?,
    };
    ensure!(entries.iter().eq(&expected), "{index:?} is out of step with its table");
    Ok(())
}

fn check(db: &Database, tree: &highkey::Index) -> anyhow::Result<()> {
    let (pages, parts) = (tree.check(CheckDepth::Entries)?, db.check_table(NAME)?);
    ensure!(pages.is_sound() && parts.is_sound(), "{}: {pages}\n{parts}", tree.name());
    Ok(())
}

#[derive(Clone, Copy)]
enum Change {
    Insert(u16, u32),
    Stream(u16, u32),
    /// Writes a value, and never finishes it.
    Abandon(u32),
    Remove(u16),
    PopFirst,
    RemoveFrom(u16),
}

impl Change {
    fn random(random: &mut Pcg64Mcg) -> Change {
        let (key, stamp) = (random.random_range(0..KEYS), random.random());
        match random.random_range(0..16) {
            0..8 => Change::Insert(key, stamp),
            8..11 => Change::Stream(key, stamp),
            11 => Change::Abandon(stamp),
            12 | 13 => Change::Remove(key),
            14 => Change::PopFirst,
            _ => Change::RemoveFrom(key),
        }
    }

    fn model(self, stamps: &mut Stamps) {
        match self {
            Change::Insert(key, stamp) | Change::Stream(key, stamp) => {
                _ = stamps.insert(key, stamp)
            }
            Change::Abandon(_) => {}
            Change::Remove(key) => _ = stamps.remove(&key),
            Change::PopFirst => _ = stamps.pop_first(),
            Change::RemoveFrom(first) => stamps.retain(|key, _| !(first..first + 3).contains(key)),
        }
    }

    fn make(self, table: &Table<u16, Vec<u8>, impl WriteScope>) -> Result<()> {
        let stream = |key, stamp| {
            let mut writer = table.writer(&key)?;
            writer.write_all(&value(stamp)).map(|()| writer).map_err(unwrapped)
        };
        match self {
            Change::Insert(key, stamp) => table.insert(&key, &value(stamp)),
            Change::Stream(key, stamp) => stream(key, stamp)?.finish(),
            Change::Abandon(stamp) => stream(0, stamp).map(drop),
            Change::Remove(key) => table.remove(&key).map(drop),
            Change::PopFirst => table.pop_first().map(drop),
            Change::RemoveFrom(first) => table.remove_range(first..first + 3).map(drop),
        }
    }
}

fn unwrapped(error: std::io::Error) -> Error {
    error.downcast().expect("a table's streams give its errors")
}

#[derive(Clone, Copy)]
struct Filing;

impl Subject for Filing {
    type State = Stamps;
    type Handles = Files;

    fn create(self, db: &Database) -> anyhow::Result<Stamps> {
        Files::open(db)?.attach("stamp")?;
        Ok(Stamps::new())
    }

    fn open(self, db: &Database) -> anyhow::Result<Files> {
        Ok(Files::open(db)?)
    }

    fn maintain(
        self,
        files: &mut Files,
        db: &Database,
        random: &mut Pcg64Mcg,
    ) -> anyhow::Result<()> {
        files.maintain(db, random)
    }

    fn change(
        self,
        files: &Files,
        db: &Database,
        random: &mut Pcg64Mcg,
        timeline: &mut Timeline<Stamps>,
    ) -> anyhow::Result<()> {
        let changes: Vec<_> =
            (0..random.random_range(1..4)).map(|_| Change::random(random)).collect();
        let mut after = timeline.last().clone();
        changes.iter().for_each(|change| change.model(&mut after));
        if let [lone] = changes[..] {
            timeline.states.push(after);
            return Ok(lone.make(&files.table)?);
        }
        let tx = db.begin()?;
        changes.iter().try_for_each(|change| change.make(&tx.table(&files.table)))?;
        match random.random_range(0..8) {
            0 => return Ok(()),
            1 => ensure!(files.read(&tx)? == after, "a transaction misreads its own writes"),
            _ => {}
        }
        timeline.states.push(after);
        tx.commit()?;
        timeline.all_is_durable();
        Ok(())
    }

    fn read(self, db: &Database, snapshot: &Snapshot) -> anyhow::Result<Stamps> {
        Files::open(db)?.read(snapshot)
    }

    /// Any write frees what a crash has left unused.
    fn check(self, db: &Database) -> anyhow::Result<()> {
        ensure!(!Files::open(db)?.table.remove(&KEYS)?);
        db.index_names().iter().try_for_each(|name| check(db, &db.index(name)?))?;
        let unused = db.check_table(NAME)?.unused_values;
        ensure!(unused == 0, "{unused} values are never freed");
        Ok(())
    }

    fn destroy(self, db: &Database) -> anyhow::Result<()> {
        Ok(Files::open(db)?.table.clear()?)
    }
}

/// Changes a table through this many faults, each of a random kind and at a random call.
pub fn change_table_through_faults(seed: u64, faults: u64) -> anyhow::Result<Tally> {
    world::through_faults(Filing, seed, faults)
}

/// Makes the same changes to a table again and again, with `fault` one call later each time.
pub fn change_table_with_fault_at_every_call(
    fault: Fault,
    seed: u64,
    steps: usize,
) -> anyhow::Result<Tally> {
    world::with_fault_at_every_call(Filing, fault, seed, steps)
}

/// Has each of `writers` threads make `changes`, alone and in transactions, while indexes come and go,
/// trees are rebuilt and checked, and the primary and a standby are read.
pub fn change_table_concurrently(seed: u64, writers: u64, changes: usize) -> anyhow::Result<Tally> {
    let disk = World::new(Filing, seed)?.disk;
    let options = options(&disk)
        .with_background_threads(true)
        .with_cache_bytes(1 << 20)
        .with_snapshot_bytes(16 << 20);
    let (db, mut standby) = (options.open(FOLDER)?, options.open_standby(STANDBY)?);
    let (mut files, copy) = (Files::open(&db)?, standby.database());
    let (table, done, reads) = (files.table.clone(), AtomicBool::new(false), AtomicU64::new(0));
    let until_done = |work: &mut dyn FnMut() -> anyhow::Result<()>| {
        while !done.load(Relaxed) {
            work()?;
        }
        work()
    };
    let read = |db: &Database, files: Files| {
        let mut streamed = Vec::new();
        until_done(&mut || {
            let key = (reads.fetch_add(1, Relaxed) % u64::from(KEYS)) as u16;
            let (reader, whole) = (files.table.reader(&key)?, files.table.get(&key)?);
            files.read(&*db.snapshot()?)?;
            streamed.clear();
            let streamed =
                reader.map(|mut it| it.read_to_end(&mut streamed)).transpose()?.map(|_| &streamed);
            ensure!(
                whole.iter().chain(streamed).all(|it| *it == value(stamp_of(it))),
                "a lone read is torn"
            );
            Ok(())
        })
    };
    let write = |number: u64| {
        let mut random = Pcg64Mcg::seed_from_u64(seed ^ number << 32);
        (0..changes).try_for_each(|_| match [(); 2].map(|()| Change::random(&mut random)) {
            [lone, _] if random.random() => lone.make(&table),
            both => db.transact(|tx| both.iter().try_for_each(|it| it.make(&tx.table(&table)))),
        })
    };
    let mut catch_up = || {
        let mut stream = Vec::new();
        db.source().ship(MARKER, Some(standby.position()), &mut stream)?.catch_up()?;
        anyhow::Ok(_ = standby.follow(&stream[..])?)
    };
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    let (of_primary, of_standby) = (Files::open(&db)?, Files::open(&copy)?);
    thread::scope(|scope| {
        let others = [
            scope.spawn(|| read(&db, of_primary).context("reading the primary")),
            scope.spawn(|| read(&copy, of_standby).context("reading the standby")),
            scope.spawn(|| until_done(&mut || files.maintain(&db, &mut random))),
            scope.spawn(|| until_done(&mut catch_up)),
        ];
        let writers: Vec<_> = (1..=writers).map(|it| scope.spawn(move || write(it))).collect();
        let written: Vec<_> = writers.into_iter().map(|it| it.join()).collect();
        done.store(true, Relaxed);
        others.into_iter().try_for_each(|it| it.join().expect("the others do not panic"))?;
        anyhow::Ok(written.into_iter().try_for_each(|it| it.expect("writers do not panic"))?)
    })?;
    db.sync()?;
    catch_up()?;
    let promoted = standby.promote()?;
    let [here, there] = [&db, &promoted].map(|db| Filing.read(db, &db.snapshot()?));
    ensure!(here? == there?, "the promoted standby differs");
    Filing.check(&db).and(Filing.check(&promoted))?;
    Ok(Tally { scans: reads.into_inner(), ..Tally::default() })
}
