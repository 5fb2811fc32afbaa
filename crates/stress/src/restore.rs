//! A careless restore: one file of a folder, or its whole log, is put back as it was earlier.
//!
//! The database may refuse to open, or refuse an index. Whatever it does answer must be right, and
//! stay so after it has been written to. Everything here follows from the seed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use highkey::raw::Disk;
use highkey::{Database, Error, Layout, Options};
use highkey_core::Epoch;
use highkey_sim::SimDisk;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::crash::Tally;
use crate::model::Model;
use crate::rig::{self, FOLDER, Rig};
use crate::script::{self, Name, Share};

const KEYS: u32 = 120;
const STANDBY: &str = "/standby";
const COPIES_IN_A_RUN: usize = 3;

/// Writes a primary and its standby through two openings, and copies the disk now and then. Then it
/// puts back each file of each copy in turn.
pub fn put_back_each_file(seed: u64) -> anyhow::Result<Tally> {
    let (rng, _repeatable) = (&mut Pcg64Mcg::seed_from_u64(seed), Epoch::enter());
    let rig = Rig {
        cache_pages: [17, 24, 200][rng.random_range(0..3)],
        checkpoint_bytes: 64 << rng.random_range(11..18),
        segment_bytes: 1 << rng.random_range(17..20),
        compares_pages: seed.is_multiple_of(2),
        ..Rig::SMALL
    };
    let (disk, share) = (SimDisk::new(seed), Share::all(KEYS));
    let (options, mut copies) = (rig.options(&disk), Vec::new());
    let db = options.open(FOLDER)?;
    for op in script::setup(share, Layout::ALL[(seed % 2) as usize], 40, rng) {
        rig.perform(&db, share, &op)?;
    }
    db.source().backup_for_standby(STANDBY, "standby")?;
    db.close()?;

    let mut model = Model::default();
    for is_last in [false, true] {
        copies.push(disk.fork(0));
        let (db, mut standby) = (options.open(FOLDER)?, options.open_standby(STANDBY)?);
        let is_killed = rng.random_bool(0.6);
        for _ in 0..COPIES_IN_A_RUN {
            // The manual says that one from an open database may pass after a crash and a recovery.
            if !is_killed || is_last {
                copies.push(disk.fork(0));
            }
            for _ in 0..rng.random_range(1..40) {
                rig.perform(&db, share, &share.op(Layout::ALL, rng))?;
            }
            db.commit()?;
            let mut stream = Vec::new();
            db.source().ship("standby", Some(standby.position()), &mut stream)?.catch_up()?;
            standby.follow(&stream[..])?;
        }
        model = rig::read(&db)?;
        if is_killed { rig::kill(&disk, (db, standby)) } else { db.close()? }
    }

    let mut tally = Tally::default();
    for (number, older) in copies.iter().enumerate() {
        for folder in [FOLDER, STANDBY] {
            for path in differing(&disk, older, Path::new(folder))? {
                let disk = disk.fork(0);
                disk.put_back(older, &path)?;
                let is_refused = judge(&rig.options(&disk).with_create(false), folder, &model);
                let place = || format!("{} as in copy {number}, with {rig:?}", path.display());
                tally.refusals += u64::from(is_refused.with_context(place)?);
                tally.crashes += 1;
            }
        }
    }
    Ok(tally)
}

/// The log's folder, and each file that one disk lacks or that is not the same on both.
fn differing(disk: &SimDisk, older: &SimDisk, folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let (log, mut paths) = (folder.join("log"), BTreeSet::new());
    for (disk, folder) in [(disk, folder), (disk, &log), (older, folder), (older, &log)] {
        paths.extend(disk.list(folder)?.iter().map(|name| folder.join(name)));
    }
    paths.retain(|path| *path == log || disk.read_file(path).ok() != older.read_file(path).ok());
    Ok(paths.into_iter().collect())
}

/// Reads the folder, a backup of it, and what a writer makes of it. Says whether any was refused.
fn judge(options: &Options, folder: &str, model: &Model) -> anyhow::Result<bool> {
    let reader = options.open_read_only(folder);
    let backup = reader.as_ref().ok().map(|db| db.source().backup("/backup"));
    let mut is_refused = is_right_or_refused(reader, model).context("reading")?;
    if let Some(Ok(_)) = backup {
        is_refused |= is_right_or_refused(options.open("/backup"), model).context("its backup")?;
    }
    let writer = match folder {
        STANDBY => options.open_standby(folder).and_then(|standby| standby.promote()),
        _ => options.open(folder),
    };
    let is_open = writer.is_ok();
    is_refused |= is_right_or_refused(writer, model).context("opening for writing")?;
    if is_open {
        is_refused |= is_right_or_refused(options.open(folder), model).context("opening again")?;
    }
    Ok(is_refused)
}

fn is_right_or_refused(opened: Result<Database, Error>, model: &Model) -> anyhow::Result<bool> {
    let Ok(db) = opened else { return Ok(true) };
    let names = db.index_names();
    ensure!(names.len() == model.0.len(), "it has the indexes {names:?}");
    let mut is_refused = false;
    for name in Name::ALL.into_iter().filter(|name| model.0.contains_key(name)) {
        match rig::read_index(&db, name) {
            Ok(entries) => ensure!(entries == model.0[&name], "{} has other entries", name.text()),
            Err(Error::Corrupt { .. } | Error::Io { .. }) => is_refused = true,
            Err(error) => return Err(error.into()),
        }
    }
    Ok(is_refused)
}
