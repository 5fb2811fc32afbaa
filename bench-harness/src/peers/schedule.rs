//! Decides who is measured on what, and in which order.
//!
//! Every peer is measured on everything at full size. Time is saved only where the best peer's figure
//! is not at stake: on configurations that lose a trial, and on peers that are far behind another.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bumpalo::Bump;
use highkey_lab::statistics::turns;

use super::engine::Contender;
use super::key::Key;
use super::measure::{Figures, Measure, RANGE, Settings, best};
use super::model::{Model, Phase};
use super::report::Comparison;
use super::runner::{Reads, Runner};
use crate::workloads::Draw;

/// How many times smaller a trial is than the comparison.
const TRIAL_SCALE: usize = 10;
/// A peer writes in further rounds only if it took at most this many times as long as the best.
const CLOSE_BEHIND: f64 = 1.25;
/// A load with small commits is stopped once it is this many times as slow as the best peer's.
const FAR_BEHIND: f64 = 2.0;
/// highkey refuses a cache much smaller than this, which a quarter of a tiny index would be.
const LEAST_CACHE_BYTES: usize = 256 << 10;

/// A contender, the measures that it still takes part in, and its figures so far.
struct Entrant<'a, K: ?Sized> {
    contender: &'a Contender<K>,
    measures: Vec<Measure>,
    figures: Figures,
}

/// The work that all entrants are given.
struct Work<'a, K: ?Sized> {
    model: &'a Model<'a, K>,
    settings: &'a Settings,
    progress: &'a dyn Fn(&str),
}

/// Measures these contenders on a workload whose keys are of type `K`. A wrong answer is an error.
///
/// The configurations of one engine must be next to one another.
pub fn compare_with<K: Key + ?Sized>(
    contenders: &[Contender<K>],
    workload: &str,
    settings: &Settings,
    progress: &dyn Fn(&str),
) -> Result<Comparison> {
    let mut entrants: Vec<_> = contenders.iter().map(|it| Entrant::new(it, settings)).collect();
    for configurations in entrants.chunk_by_mut(|a, b| a.contender.engine == b.contender.engine) {
        if configurations.len() > 1 {
            hold_trial(configurations, workload, settings, &|step| {
                progress(&format!("trial, {step}"))
            })?;
        }
    }
    measure(&mut entrants, workload, settings, progress)?;
    let figures = entrants.into_iter().map(|entrant| entrant.figures).collect();
    Ok(Comparison { workload: workload.to_owned(), figures })
}

/// Leaves each measure to whichever of an engine's configurations does best on a smaller index.
fn hold_trial<K: Key + ?Sized>(
    configurations: &mut [Entrant<'_, K>],
    workload: &str,
    settings: &Settings,
    progress: &dyn Fn(&str),
) -> Result<()> {
    let trial = Settings {
        rows: settings.rows.div_ceil(TRIAL_SCALE),
        lookups: settings.lookups.div_ceil(TRIAL_SCALE),
        commit_every: settings.commit_every.div_ceil(TRIAL_SCALE),
        write_rounds: 1,
        ..settings.clone()
    };
    let mut tried: Vec<_> =
        configurations.iter().map(|it| Entrant::new(it.contender, &trial)).collect();
    measure(&mut tried, workload, &trial, progress)?;
    for entrant in configurations {
        entrant.measures.retain(|&measure| {
            let winner = best(tried.iter().map(|it| &it.figures), measure);
            winner.is_some_and(|(it, _)| it.configuration == entrant.figures.configuration)
        });
    }
    Ok(())
}

/// Measures the engines in turns. A peer that is well behind the best at a measure is left out of
/// its later rounds.
fn measure<K: Key + ?Sized>(
    entrants: &mut [Entrant<'_, K>],
    workload: &str,
    settings: &Settings,
    progress: &dyn Fn(&str),
) -> Result<()> {
    let (arena, mut draw) = (Bump::new(), Draw::new(!settings.seed));
    let model = Model::new(&settings.workload(workload)?, &arena)?;
    let work = Work { model: &model, settings, progress };
    work.measure_at_rest(entrants, &mut draw)?;
    let phases = model.phases(settings, &mut draw);
    for round in 0..settings.write_rounds {
        // The first round goes backwards. The peers at the end of the list are made for small
        // commits, so they set the time by which the others are stopped.
        for turn in turns(round + 1, entrants.len()) {
            let limit = best_peer(entrants, Measure::SmallCommits).map(|best| FAR_BEHIND * best);
            work.measure_writes(&mut entrants[turn], &phases, limit.filter(|_| round == 0))?;
        }
        for &measure in &settings.measures {
            let Some(best) = best_peer(entrants, measure) else { continue };
            for Entrant { measures, figures, .. } in &mut *entrants {
                if figures.is_peer() && figures.median(measure) > Some(CLOSE_BEHIND * best) {
                    measures.retain(|&it| it != measure);
                }
            }
        }
    }
    Ok(())
}

fn best_peer<K: ?Sized>(entrants: &[Entrant<'_, K>], measure: Measure) -> Option<f64> {
    let peers = entrants.iter().map(|entrant| &entrant.figures).filter(|it| it.is_peer());
    best(peers, measure).map(|(_, median)| median)
}

impl<'a, K: Key + ?Sized> Entrant<'a, K> {
    fn new(contender: &'a Contender<K>, settings: &Settings) -> Self {
        let mut measures = settings.measures.clone();
        measures.retain(|&measure| contender.has_cache || measure != Measure::SmallCache);
        let figures = Figures {
            engine: contender.engine,
            configuration: contender.configuration.clone(),
            rounds: BTreeMap::new(),
            stopped_early: false,
        };
        Entrant { contender, measures, figures }
    }

    fn wants(&self, measures: &[Measure]) -> bool {
        measures.iter().any(|measure| self.measures.contains(measure))
    }
}

impl<'a, K: Key + ?Sized> Work<'a, K> {
    /// Does one step of an entrant's work. Its progress and its errors say whose and which.
    fn step<T>(
        &self,
        entrant: &Entrant<'_, K>,
        measure: Measure,
        step: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Contender { engine, configuration, .. } = entrant.contender;
        let name = format!("{engine} ({configuration}), {measure:?}");
        (self.progress)(&name);
        step().context(name)
    }

    /// Loads a new index, and records how long that took.
    fn load<'e: 'a>(
        &self,
        entrant: &mut Entrant<'e, K>,
        measure: Measure,
        limit: Option<f64>,
    ) -> Result<Runner<'a, K>> {
        let (runner, (time, is_whole)) = self.step(entrant, measure, || {
            let mut runner = Runner::new(entrant.contender, self.model, self.settings)?;
            runner.load(measure, limit).map(|outcome| (runner, outcome))
        })?;
        let figures = &mut entrant.figures;
        figures.record(measure, time);
        figures.stopped_early |= !is_whole;
        // A peer's inserts are in transactions already.
        if figures.is_peer() && measure == Measure::Insert {
            figures.record(Measure::Transaction, time);
        }
        Ok(runner)
    }

    /// One round of every measure that writes. Each runs to its end before another engine's turn,
    /// so that no background thread does its work on another's clock.
    fn measure_writes<'e: 'a>(
        &self,
        entrant: &mut Entrant<'e, K>,
        phases: &[Phase<'_, K>],
        limit: Option<f64>,
    ) -> Result<()> {
        let (is_peer, changes) = (entrant.figures.is_peer(), entrant.wants(&Measure::CHANGES));
        let transactions = entrant.wants(&[Measure::Transaction]);
        if changes || entrant.wants(&[Measure::Insert]) || transactions && is_peer {
            let mut runner = self.load(entrant, Measure::Insert, None)?;
            for phase in phases.iter().filter(|_| changes) {
                let time = self.step(entrant, phase.measure, || runner.change(phase))?;
                entrant.figures.record(phase.measure, time);
            }
        }
        if transactions && !is_peer {
            self.load(entrant, Measure::Transaction, None)?;
        }
        if entrant.wants(&[Measure::SmallCommits]) {
            self.load(entrant, Measure::SmallCommits, limit.filter(|_| is_peer))?;
        }
        Ok(())
    }

    /// Sizes and reads, on one index for each entrant.
    fn measure_at_rest<'e: 'a>(
        &self,
        entrants: &mut [Entrant<'e, K>],
        draw: &mut Draw,
    ) -> Result<()> {
        let (mut loaded, rows) = (Vec::new(), self.settings.rows as f64);
        let (mut cache_bytes, contents) = (None, self.reads(Measure::Scan, true, draw));
        for entrant in entrants.iter_mut().filter(|it| it.wants(&Measure::AT_REST)) {
            let mut runner = self.load(entrant, Measure::Insert, None)?;
            let [bytes, compacted] = self.step(entrant, Measure::Size, || {
                let bytes = runner.close()?;
                runner.compact()?;
                let compacted = runner.close()?;
                runner.open(None)?;
                // It fills the cache, and shows that nothing was lost.
                runner.read(&contents).map(|_| [bytes, compacted])
            })?;
            // highkey comes first, unless this is a trial.
            let share = bytes as usize * self.settings.cache_percent / 100;
            cache_bytes.get_or_insert(share.max(LEAST_CACHE_BYTES));
            entrant.figures.record(Measure::Size, bytes as f64 / rows);
            entrant.figures.record(Measure::CompactedSize, compacted as f64 / rows);
            loaded.push((entrant, runner));
        }
        for measure in [Measure::Scan, Measure::Range, Measure::Lookup] {
            self.measure_reads(&mut loaded, measure, draw)?;
        }
        loaded.retain(|(entrant, _)| entrant.wants(&[Measure::SmallCache]));
        for (entrant, runner) in &mut loaded {
            self.step(entrant, Measure::SmallCache, || runner.open(cache_bytes))?;
        }
        self.measure_reads(&mut loaded, Measure::SmallCache, draw)
    }

    /// Engines take turns at the same questions, so that the machine's drift falls on all alike.
    fn measure_reads(
        &self,
        loaded: &mut [(&mut Entrant<'_, K>, Runner<'a, K>)],
        measure: Measure,
        draw: &mut Draw,
    ) -> Result<()> {
        let mut readers: Vec<_> = loaded.iter_mut().filter(|it| it.0.wants(&[measure])).collect();
        if readers.is_empty() {
            return Ok(());
        }
        // The first round warms the caches and checks whole keys, and its time is not kept.
        for round in 0..=self.settings.rounds {
            let reads = self.reads(measure, round == 0, draw);
            for turn in turns(round, readers.len()) {
                let (entrant, runner) = &mut readers[turn];
                let time = self.step(entrant, measure, || runner.read(&reads))?;
                if round > 0 {
                    entrant.figures.record(measure, time);
                }
            }
        }
        Ok(())
    }

    fn reads(&self, measure: Measure, whole_keys: bool, draw: &mut Draw) -> Reads<'a, K> {
        let (model, lookups) = (self.model, self.settings.lookups);
        if measure == Measure::Scan {
            return Reads::Scan(model.scan(self.settings.rows, whole_keys));
        }
        if measure == Measure::Range {
            let starts = model.sample(lookups.div_ceil(10), draw);
            let due = model.ranges(&starts, RANGE, whole_keys);
            return Reads::Ranges(starts, due);
        }
        let count = if measure == Measure::SmallCache { lookups.div_ceil(2) } else { lookups };
        let keys = model.sample(count, draw);
        let due = model.look_up(&keys);
        Reads::Lookups(keys, due)
    }
}
