//! The results of races, and their tables.

use std::collections::BTreeMap;
use std::fmt;

use highkey_lab::report::Table;
use highkey_lab::statistics::{CONFIDENCE, Ratio, Summary, median};
use serde::Serialize;

use super::{Contender, Measure, Settings};
use crate::Provenance;

/// Every workload's race. `Display` gives a table for each measure.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// How much work was done.
    pub settings: Settings,
    /// Where it was done.
    pub provenance: Provenance,
    /// What it showed.
    pub results: Vec<Standings>,
}

/// One workload's race.
#[derive(Clone, Debug, Serialize)]
pub struct Standings {
    /// The workload.
    pub workload: String,
    /// Those who ran it. The first one's engine is compared with the others.
    pub entrants: Vec<Entrant>,
}

/// One contender's figures.
#[derive(Clone, Debug, Serialize)]
pub struct Entrant {
    engine: &'static str,
    configuration: String,
    durable: bool,
    rounds: BTreeMap<Measure, Vec<f64>>,
}

impl Entrant {
    pub(super) fn new(contender: &Contender) -> Self {
        let Contender { engine, durable, .. } = *contender;
        Self {
            engine,
            configuration: contender.configuration.clone(),
            durable,
            rounds: BTreeMap::new(),
        }
    }

    pub(super) fn record(&mut self, measure: Measure, value: f64) {
        self.rounds.entry(measure).or_default().push(value);
    }

    /// The figure of each round.
    pub fn rounds(&self, measure: Measure) -> &[f64] {
        &self.rounds[&measure]
    }

    fn typical(&self, measure: Measure) -> f64 {
        median(self.rounds(measure)).expect("a race has a round")
    }
}

impl Standings {
    fn best(&self, measure: Measure, among: impl Fn(&str) -> bool) -> Option<&Entrant> {
        let entrants = self.entrants.iter().filter(|entrant| among(entrant.engine));
        entrants.min_by(|a, b| a.typical(measure).total_cmp(&b.typical(measure)))
    }

    /// The best peer, and highkey's speed or size as a multiple of that peer's if they compare.
    fn contest(&self, measure: Measure) -> Option<(&Entrant, Option<Ratio>)> {
        let home = self.entrants.first()?.engine;
        let ours = self.best(measure, |engine| engine == home)?;
        let theirs = self.best(measure, |engine| engine != home)?;
        let ratio = match measure {
            Measure::Load if ours.durable != theirs.durable => None,
            Measure::Size => Ratio::of(ours.rounds(measure), theirs.rounds(measure)),
            _ => Ratio::of(theirs.rounds(measure), ours.rounds(measure)),
        };
        Some((theirs, ratio))
    }
}

impl Report {
    fn table(&self, measure: Measure) -> Table {
        let mut engines = Vec::new();
        for entrant in self.results.iter().flat_map(|standings| &standings.entrants) {
            if !engines.contains(&entrant.engine) {
                engines.push(entrant.engine);
            }
        }
        let ratio = if measure == Measure::Size { "size ratio" } else { "times as fast" };
        let mut table = Table::new([&["workload", "best peer"][..], &engines, &[ratio]].concat());
        for standings in &self.results {
            let contest = standings.contest(measure);
            let peer = contest.map(|(peer, _)| format!("{}: {}", peer.engine, peer.configuration));
            let mut line = vec![standings.workload.clone(), peer.unwrap_or_default()];
            line.extend(engines.iter().map(|&name| {
                let best = standings.best(measure, |engine| engine == name);
                best.map(|best| format!("{:.1}", best.typical(measure))).unwrap_or_default()
            }));
            line.extend(contest.map(|(_, ratio)| match ratio {
                Some(ratio) if measure == Measure::Size => format!("{:.2}", ratio.estimate),
                Some(ratio) => ratio.to_string(),
                None => "unequal durability".into(),
            }));
            table.push(line);
        }
        table
    }

    fn summary(&self, measure: Measure) -> Option<String> {
        let summary = Summary::of(self.results.iter().filter_map(|standings| {
            Some((&standings.workload, standings.contest(measure)?.1?.estimate))
        }))?;
        let (case, worst) = if measure == Measure::Size { summary.highest } else { summary.lowest };
        Some(format!("geometric mean {:.2}; worst {worst:.2}, on {case}", summary.mean))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { rows, seed, rounds, lookups, commit_every, .. } = self.settings;
        let titles = [
            (Measure::Load, &*format!("Insert with a commit every {commit_every}, ns")),
            (Measure::Size, "File size, bytes an entry"),
            (Measure::Scan, "Full scan with keys, ns an entry"),
            (Measure::Range, "100-entry range, ns"),
            (Measure::Lookup, "Warm lookup, ns"),
        ];
        for (measure, title) in titles {
            writeln!(f, "{title}\n\n{}", self.table(measure))?;
            if let Some(summary) = self.summary(measure) {
                writeln!(f, "{summary}\n")?;
            }
        }
        let percent = 100.0 * CONFIDENCE;
        writeln!(
            f,
            "{rows} entries, seed {seed}, {rounds} rounds of {lookups} lookups, {percent}% intervals"
        )?;
        writeln!(f, "{}", self.provenance)
    }
}
