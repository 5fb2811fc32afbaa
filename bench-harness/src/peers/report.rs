//! The results, and their tables in Markdown.

use std::fmt;

use highkey_lab::statistics::Summary;
use highkey_print::thousands;
use serde::Serialize;

use super::measure::{Figures, Measure, RANGE, SMALL_COMMIT, Settings, best};
use crate::Provenance;

/// Every workload's comparison. `Display` gives the ratios, the figures behind them, and who the
/// best peers were.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// How much work was done.
    pub settings: Settings,
    /// Where it was done.
    pub provenance: Provenance,
    /// What it showed.
    pub results: Vec<Comparison>,
}

/// One workload's comparison.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The workload.
    pub workload: String,
    /// Those of each configuration of each engine.
    pub figures: Vec<Figures>,
}

impl Comparison {
    fn best_peer(&self, measure: Measure) -> Option<(&Figures, f64)> {
        best(self.figures.iter().filter(|it| it.is_peer()), measure)
    }

    /// highkey's speed or size as a multiple of the best peer's.
    fn ratio(&self, measure: Measure) -> Option<f64> {
        let (_, ours) = best(self.figures.iter().filter(|it| !it.is_peer()), measure)?;
        let (_, theirs) = self.best_peer(measure)?;
        Some(if measure.is_size() { ours / theirs } else { theirs / ours })
    }

    /// The median of an engine's best configuration.
    fn cell(&self, measure: Measure, engine: &str) -> Option<String> {
        let (figures, median) =
            best(self.figures.iter().filter(|it| it.engine == engine), measure)?;
        let bound =
            if figures.stopped_early && measure == Measure::SmallCommits { ">" } else { "" };
        Some(match median < 100.0 {
            true => format!("{bound}{median:.1}"),
            false => format!("{bound}{}", thousands(median.round() as u64)),
        })
    }

    /// The workload without its settings, as code.
    fn name(&self) -> String {
        format!("`{}`", self.workload.split(':').next().unwrap_or_default())
    }
}

/// A loss is set in bold.
fn show_ratio(measure: Measure, ratio: f64) -> String {
    let is_loss = if measure.is_size() { ratio > 1.0 } else { ratio < 1.0 };
    if is_loss { format!("**{ratio:.2}**") } else { format!("{ratio:.2}") }
}

fn row(f: &mut fmt::Formatter<'_>, start: &[&str], rest: &[String]) -> fmt::Result {
    let cells = start.iter().copied().chain(rest.iter().map(String::as_str));
    cells.into_iter().try_for_each(|cell| match cell {
        "" => write!(f, "| "),
        _ => write!(f, "| {cell} "),
    })?;
    writeln!(f, "|")
}

impl Report {
    /// The results of a run on this machine.
    pub fn new(settings: Settings, results: Vec<Comparison>) -> Report {
        Report { settings, provenance: Provenance::current(), results }
    }

    fn title(&self, measure: Measure) -> String {
        let batch = thousands(self.settings.commit_every as u64);
        match measure {
            Measure::Lookup => "Lookup".into(),
            Measure::Range => format!("{RANGE}-entry range"),
            Measure::Scan => "Full scan, each entry".into(),
            Measure::Insert => format!("Lone inserts, a commit every {batch}"),
            Measure::SmallCommits => {
                format!("Lone inserts, a commit every {}", thousands(SMALL_COMMIT as u64))
            }
            Measure::Transaction => format!("Transactions of {batch} inserts"),
            Measure::Delete => "Deletes".into(),
            Measure::Overwrite => "Overwrites".into(),
            Measure::Mixed => "Half lookups, half overwrites".into(),
            Measure::SmallCache => {
                format!("Lookup, a cache of {}% of the index", self.settings.cache_percent)
            }
            Measure::Size => "Size of the folder".into(),
            Measure::CompactedSize => "Size, with the peers compacted".into(),
        }
    }

    /// A cell for each workload, unless all of them are empty.
    fn across(&self, cell: impl Fn(&Comparison) -> Option<String>) -> Option<Vec<String>> {
        let cells: Vec<_> = self.results.iter().map(|it| cell(it).unwrap_or_default()).collect();
        cells.iter().any(|cell| !cell.is_empty()).then_some(cells)
    }

    fn workloads(&self) -> Vec<String> {
        self.results.iter().map(Comparison::name).collect()
    }

    fn write_ratios(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Times as fast as the best peer; for a size, times as large.\n")?;
        writeln!(f, "| Measure | Geometric mean | Worst | On |\n|---|--:|--:|---|")?;
        for &measure in &self.settings.measures {
            let ratios = self.results.iter().filter_map(|it| Some((it.name(), it.ratio(measure)?)));
            let Some(summary) = Summary::of(ratios) else { continue };
            let (case, worst) = if measure.is_size() { summary.highest } else { summary.lowest };
            let [mean, worst] = [summary.mean, worst].map(|ratio| show_ratio(measure, ratio));
            row(f, &[&self.title(measure)], &[mean, worst, case])?;
        }
        writeln!(f)
    }

    fn write_figures(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let figures = self.results.iter().take(1).flat_map(|it| &it.figures);
        let mut engines: Vec<_> = figures.map(|it| it.engine).collect();
        engines.dedup();
        writeln!(f, "Medians, in nanoseconds or in bytes an entry.\n")?;
        row(f, &["Measure", "Engine"], &self.workloads())?;
        writeln!(f, "|---|---|{}", "--:|".repeat(self.results.len()))?;
        for &measure in &self.settings.measures {
            let mut title = self.title(measure);
            for engine in &engines {
                if let Some(cells) = self.across(|it| it.cell(measure, engine)) {
                    row(f, &[&std::mem::take(&mut title), engine], &cells)?;
                }
            }
            if let Some(cells) = self.across(|it| Some(show_ratio(measure, it.ratio(measure)?))) {
                row(f, &["", "Against the best"], &cells)?;
            }
        }
        writeln!(f)
    }

    fn write_best_peers(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        row(f, &["The best peer"], &self.workloads())?;
        writeln!(f, "|---|{}", "---|".repeat(self.results.len()))?;
        for &measure in &self.settings.measures {
            let name = |(it, _): (&Figures, _)| format!("{} ({})", it.engine, it.configuration);
            if let Some(cells) = self.across(|it| it.best_peer(measure).map(name)) {
                row(f, &[&self.title(measure)], &cells)?;
            }
        }
        writeln!(f)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_peers = self.results.iter().flat_map(|it| &it.figures).any(Figures::is_peer);
        if has_peers {
            self.write_ratios(f)?;
        }
        self.write_figures(f)?;
        if has_peers {
            self.write_best_peers(f)?;
        }
        let Settings { rows, seed, rounds, lookups, write_rounds, .. } = self.settings;
        writeln!(
            f,
            "{rows} entries, seed {seed}, {rounds} rounds of {lookups} lookups, \
             {write_rounds} of writes with {} changes of each kind",
            self.settings.changes()
        )?;
        writeln!(f, "{}", self.provenance)
    }
}
