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
    configuration: &'static str,
    durable: bool,
    rounds: BTreeMap<Measure, Vec<f64>>,
}

impl Entrant {
    pub(super) fn new(&Contender { engine, configuration, kind, .. }: &Contender) -> Self {
        Self { engine, configuration, durable: kind.is_durable(), rounds: BTreeMap::new() }
    }

    pub(super) fn record(&mut self, measure: Measure, value: f64) {
        self.rounds.entry(measure).or_default().push(value);
    }

    /// The figure of each round; none if it sat this measure out.
    pub fn rounds(&self, measure: Measure) -> &[f64] {
        self.rounds.get(&measure).map_or(&[], Vec::as_slice)
    }
}

/// Whom highkey is compared with.
#[derive(Clone, Copy)]
enum Rival<'a> {
    /// Whichever durable engine does best on each workload.
    BestPeer,
    Engine(&'a str),
}

impl Standings {
    /// The rival's best configuration, and its median.
    fn best(&self, measure: Measure, rival: Rival<'_>) -> Option<(&Entrant, f64)> {
        let entrants = self.entrants.iter().filter(|entrant| match rival {
            Rival::BestPeer => entrant.durable && entrant.engine != self.entrants[0].engine,
            Rival::Engine(engine) => entrant.engine == engine,
        });
        let medians = entrants.filter_map(|it| Some((it, median(it.rounds(measure))?)));
        medians.min_by(|(_, a), (_, b)| a.total_cmp(b))
    }

    /// highkey's speed or size as a multiple of the rival's.
    fn ratio(&self, measure: Measure, rival: Rival<'_>) -> Option<Ratio> {
        let ours = self.best(measure, Rival::Engine(self.entrants.first()?.engine))?.0;
        let theirs = self.best(measure, rival)?.0;
        match measure {
            Measure::Size => Ratio::of(ours.rounds(measure), theirs.rounds(measure)),
            _ => Ratio::of(theirs.rounds(measure), ours.rounds(measure)),
        }
    }
}

impl Report {
    /// The engines that took part in a measure, highkey first.
    fn engines(&self, measure: Measure) -> Vec<&'static str> {
        let mut engines = Vec::new();
        for entrant in self.results.iter().flat_map(|standings| &standings.entrants) {
            if !entrant.rounds(measure).is_empty() && !engines.contains(&entrant.engine) {
                engines.push(entrant.engine);
            }
        }
        engines
    }

    fn table(&self, measure: Measure, engines: &[&str]) -> Table {
        let heading = if measure == Measure::Size { "size ratio" } else { "times as fast" };
        let mut table = Table::new([&["workload", "best peer"], engines, &[heading]].concat());
        for standings in &self.results {
            let peer = standings.best(measure, Rival::BestPeer);
            let peer = peer.map(|(peer, _)| format!("{}: {}", peer.engine, peer.configuration));
            let mut line = vec![standings.workload.clone(), peer.unwrap_or_default()];
            line.extend(engines.iter().map(|engine| {
                let best = standings.best(measure, Rival::Engine(engine));
                best.map(|(_, median)| format!("{median:.1}")).unwrap_or_default()
            }));
            line.extend(standings.ratio(measure, Rival::BestPeer).map(|ratio| match measure {
                Measure::Size => format!("{:.2}", ratio.estimate),
                _ => ratio.to_string(),
            }));
            table.push(line);
        }
        table
    }

    fn summary(&self, measure: Measure, rival: Rival<'_>) -> Option<String> {
        let summary = Summary::of(self.results.iter().filter_map(|standings| {
            Some((&standings.workload, standings.ratio(measure, rival)?.estimate))
        }))?;
        let (case, worst) = if measure == Measure::Size { summary.highest } else { summary.lowest };
        let rival = match rival {
            Rival::BestPeer => "the best peer",
            Rival::Engine(engine) => engine,
        };
        let mean = summary.mean;
        Some(format!("against {rival}: geometric mean {mean:.2}; worst {worst:.2}, on {case}"))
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
            (Measure::Lookup, "Lookup, ns"),
        ];
        for (measure, title) in titles {
            let engines = self.engines(measure);
            let Some((_, others)) = engines.split_first() else { continue };
            writeln!(f, "{title}\n\n{}", self.table(measure, &engines))?;
            let rivals =
                [Rival::BestPeer].into_iter().chain(others.iter().map(|it| Rival::Engine(it)));
            for summary in rivals.filter_map(|rival| self.summary(measure, rival)) {
                writeln!(f, "{summary}")?;
            }
            writeln!(f)?;
        }
        if let Some(share) = self.settings.cache_percent {
            writeln!(f, "Every cache is {share}% of highkey's index.")?;
        }
        let percent = 100.0 * CONFIDENCE;
        writeln!(
            f,
            "{rows} entries, seed {seed}, {rounds} rounds of {lookups} lookups, {percent}% intervals"
        )?;
        writeln!(f, "{}", self.provenance)
    }
}
