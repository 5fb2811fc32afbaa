//! Times the contenders on one workload.
//!
//! Only calls to an engine are timed. Questions are prepared before, and answers checked after.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use highkey_lab::statistics::{MAX_ROUNDS, turns};
use serde::Serialize;
use tempfile::TempDir;

use super::model::Model;
use super::{Contender, Digest, Engine, Entrant, KeyForm, Keys, Kind, Setup, Standings};
use crate::workloads::{Draw, Workload};

/// The entries in a range.
const RANGE: usize = 100;

/// What is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    /// Nanoseconds for each insert, commits included.
    Load,
    /// Bytes on disk for each entry.
    Size,
    /// Nanoseconds for each range of 100 entries.
    Range,
    /// Nanoseconds for each entry of a full scan.
    Scan,
    /// Nanoseconds to find the first match of a random key that is present.
    Lookup,
}

/// How much work a race does.
#[derive(Clone, Debug, Serialize)]
pub struct Settings {
    /// Entries in each index.
    pub rows: usize,
    /// Chooses the rows and the questions.
    pub seed: u64,
    /// Timed rounds of reading. With none, the indexes are only loaded.
    pub rounds: usize,
    /// Lookups in a round. There are a tenth as many ranges.
    pub lookups: usize,
    /// How many times each index is built.
    pub load_rounds: usize,
    /// Inserts between commits.
    pub commit_every: usize,
    /// Limits every cache to this share of the first contender's index. Engines whose memory cannot
    /// be limited sit out.
    pub cache_percent: Option<usize>,
    /// The chain of policies of highkey's index, if not that of a new index.
    pub chain: Option<String>,
    /// Where the indexes' files go, for as long as the race lasts.
    #[serde(skip)]
    pub folder: PathBuf,
}

/// A contender with its latest index.
struct Lane<'a> {
    contender: &'a Contender,
    keys: &'a Keys,
    /// In this order, so that the engine closes before its folder goes.
    index: Option<(Box<dyn Engine>, TempDir)>,
    entrant: Entrant,
}

/// Runs every contender that can take the workload. A wrong answer is an error.
pub fn race(workload: &str, contenders: &[Contender], settings: &Settings) -> Result<Standings> {
    let (name, workload) = (workload, settings.workload(workload)?);
    let mut keys = HashMap::new();
    for form in contenders.iter().map(|contender| contender.form).chain([KeyForm::Encoded]) {
        keys.entry(form).or_insert_with(|| Keys::of(&workload, form));
    }
    let model = Model::new(keys[&KeyForm::Encoded].as_ref().expect("any key can be encoded"));
    keys.values_mut().flatten().for_each(|keys| keys.ascending = model.ascends());
    let admitted = |it: &&Contender| settings.cache_percent.is_none() || it.kind == Kind::Cached;
    let lanes = contenders.iter().filter(admitted).filter_map(|contender| {
        let (keys, entrant) = (keys[&contender.form].as_ref()?, Entrant::new(contender));
        Some(Lane { contender, keys, index: None, entrant })
    });
    let mut lanes: Vec<_> = lanes.collect();

    let mut cache_bytes = None;
    if let (Some(percent), Some(first)) = (settings.cache_percent, lanes.first_mut()) {
        let (_, bytes) = first.build(&workload, None, settings)?;
        cache_bytes = bytes.map(|bytes| bytes as usize * percent / 100);
    }
    for round in 0..settings.load_rounds {
        take_turns(&mut lanes, round, |lane| lane.load(&workload, cache_bytes, settings))
            .context(name.to_owned())?;
    }
    let mut draw = Draw::new(!settings.seed);
    for measure in [Measure::Scan, Measure::Range, Measure::Lookup] {
        // The first round warms the caches and checks whole keys, and its time is not kept.
        for round in (0..=settings.rounds).filter(|_| settings.rounds > 0) {
            let starts = match measure {
                Measure::Scan => vec![0],
                Measure::Range => model.sample(settings.lookups.div_ceil(10), &mut draw),
                _ => model.sample(settings.lookups, &mut draw),
            };
            let read = |lane: &mut Lane<'_>| lane.read(measure, &model, &starts, round > 0);
            take_turns(&mut lanes, round, read).context(name.to_owned())?;
        }
    }
    Ok(Standings {
        workload: name.to_owned(),
        entrants: lanes.into_iter().map(|lane| lane.entrant).collect(),
    })
}

impl Settings {
    /// The workload of this name, if it and the settings make a race.
    pub fn workload(&self, name: &str) -> Result<Workload> {
        let sizes = [self.rows, self.lookups, self.commit_every];
        ensure!(!sizes.contains(&0), "--rows, --lookups and --commit-every must be at least 1");
        ensure!(
            self.rounds <= MAX_ROUNDS && (1..=MAX_ROUNDS).contains(&self.load_rounds),
            "--rounds must be from 0, and --load-rounds from 1, to {MAX_ROUNDS}"
        );
        let is_share = |percent| (1..=1000).contains(&percent);
        ensure!(self.cache_percent.is_none_or(is_share), "--cache-percent must be from 1 to 1000");
        let workload: Workload = name.parse()?;
        ensure!(
            !workload.deletes(),
            "{name} deletes rows, and engines are compared without deletes"
        );
        Ok(workload.with_rows(self.rows).with_seed(self.seed))
    }
}

fn take_turns(
    lanes: &mut [Lane<'_>],
    round: usize,
    work: impl Fn(&mut Lane<'_>) -> Result<()>,
) -> Result<()> {
    turns(round, lanes.len()).try_for_each(|turn| {
        let Contender { engine, configuration, .. } = lanes[turn].contender;
        work(&mut lanes[turn]).with_context(|| format!("{engine} ({configuration})"))
    })
}

impl Lane<'_> {
    /// Makes a new index, and returns the time for each insert and the size of its files.
    fn build(
        &mut self,
        workload: &Workload,
        cache_bytes: Option<usize>,
        settings: &Settings,
    ) -> Result<(f64, Option<u64>)> {
        self.index = None;
        let folder =
            tempfile::Builder::new().prefix("highkey-peers-").tempdir_in(&settings.folder)?;
        let (schema, chain) = (&workload.schema(), settings.chain.as_deref());
        let setup = Setup { folder: folder.path(), schema, cache_bytes, chain };
        let mut engine = (self.contender.create)(&setup)?;
        let time = timed(settings.rows, || engine.load(self.keys, settings.commit_every))?;
        let bytes = engine.settle()?;
        self.index = Some((engine, folder));
        Ok((time, bytes))
    }

    fn load(
        &mut self,
        workload: &Workload,
        cache_bytes: Option<usize>,
        settings: &Settings,
    ) -> Result<()> {
        let (time, bytes) = self.build(workload, cache_bytes, settings)?;
        self.entrant.record(Measure::Load, time);
        if let Some(bytes) = bytes {
            self.entrant.record(Measure::Size, bytes as f64 / settings.rows as f64);
        }
        Ok(())
    }

    fn read(
        &mut self,
        measure: Measure,
        model: &Model,
        starts: &[usize],
        counts: bool,
    ) -> Result<()> {
        if self.contender.kind == Kind::Hashed && measure != Measure::Lookup {
            return Ok(());
        }
        let (engine, _) = self.index.as_ref().expect("indexes are loaded before they are read");
        let asked = model.keys_at(self.keys, starts);
        let (mut found, mut due) = (Digest::new(!counts), Digest::new(!counts));
        let time = match measure {
            Measure::Scan => {
                let time = timed(model.len(), || engine.scan(&mut found))?;
                model.read(self.keys, starts, model.len(), &mut due);
                time
            }
            Measure::Range => {
                let time = timed(starts.len(), || engine.ranges(&asked, RANGE, &mut found))?;
                model.read(self.keys, starts, RANGE, &mut due);
                time
            }
            _ => look_up(&**engine, &asked, starts.iter().map(|&rank| model.tid(rank)))?,
        };
        let (read, expected) = (found.entries, due.entries);
        ensure!(
            found == due,
            "{measure:?} gave wrong entries: {read} of them, where {expected} were due"
        );
        if counts {
            self.entrant.record(measure, time);
        }
        Ok(())
    }
}

fn look_up(
    engine: &dyn Engine,
    keys: &Keys,
    due: impl ExactSizeIterator<Item = u64>,
) -> Result<f64> {
    // Filled once, so that no page fault is timed.
    let mut answers = vec![Some(1); due.len()];
    answers.clear();
    let time = timed(due.len(), || engine.first_matches(keys, &mut answers))?;
    for (nth, due) in due.enumerate() {
        let found = answers.get(nth).copied().flatten();
        ensure!(found == Some(due), "a lookup found {found:?} instead of row {due}");
    }
    Ok(time)
}

/// Nanoseconds for each of `count` operations.
fn timed(count: usize, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_nanos() as f64 / count as f64)
}
