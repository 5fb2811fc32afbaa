//! What is measured, how much work it takes, and the figures that come out.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use highkey_lab::statistics::median;
use serde::Serialize;

use super::engine::HIGHKEY;
use crate::workloads::Workload;

/// The entries in a range.
pub(super) const RANGE: usize = 100;

/// The inserts between commits in [`Measure::SmallCommits`].
pub(super) const SMALL_COMMIT: usize = 1000;

/// A row of the results. A time is in nanoseconds an operation, and a size in bytes an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    /// Finding the first match of a random key that is present
    Lookup,
    /// Reading 100 entries from a random key
    Range,
    /// Reading every entry
    Scan,
    /// Loading an empty index with lone inserts
    Insert,
    /// The same with a commit every 1,000
    SmallCommits,
    /// Loading an empty index with transactions
    Transaction,
    /// Removing random entries
    Delete,
    /// Giving random entries a new row id
    Overwrite,
    /// Lookups and overwrites in turn
    Mixed,
    /// Lookups with a cache that holds only a part of the index
    SmallCache,
    /// The folder after the load and a close
    Size,
    /// The same once the peers are compacted
    CompactedSize,
}

impl Measure {
    /// Those that change a loaded index, in the order that they do.
    pub(super) const CHANGES: [Measure; 3] = [Measure::Overwrite, Measure::Mixed, Measure::Delete];

    /// Those that are taken of one loaded index, which they leave as it is.
    pub(super) const AT_REST: [Measure; 6] = [
        Measure::Size,
        Measure::CompactedSize,
        Measure::Scan,
        Measure::Range,
        Measure::Lookup,
        Measure::SmallCache,
    ];

    pub(super) fn is_size(self) -> bool {
        matches!(self, Measure::Size | Measure::CompactedSize)
    }
}

/// How much work a comparison does.
#[derive(Clone, Debug, Serialize)]
pub struct Settings {
    /// The peers to run beside highkey. With no names, all of them.
    pub engines: Vec<String>,
    /// What to measure.
    pub measures: Vec<Measure>,
    /// Entries in each index.
    pub rows: usize,
    /// Chooses the rows and the questions.
    pub seed: u64,
    /// Timed rounds of reading.
    pub rounds: usize,
    /// Lookups in a round. There are a tenth as many ranges, and half as many with a small cache.
    pub lookups: usize,
    /// Rounds of writing, each on a new index.
    pub write_rounds: usize,
    /// Operations between commits, and inserts in a transaction.
    pub commit_every: usize,
    /// Every engine's small cache, as a share of highkey's folder.
    pub cache_percent: usize,
    /// The chain of policies of highkey's index, if not that of a new index.
    pub chain: Option<String>,
    /// Where the indexes' files go, for as long as the comparison lasts.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl Default for Settings {
    /// Those of the published figures.
    fn default() -> Settings {
        Settings {
            engines: Vec::new(),
            measures: clap::ValueEnum::value_variants().to_vec(),
            rows: 1_000_000,
            seed: 1,
            rounds: 7,
            lookups: 100_000,
            write_rounds: 3,
            commit_every: 100_000,
            cache_percent: 25,
            chain: None,
            folder: std::env::temp_dir(),
        }
    }
}

impl Settings {
    /// The workload of this name, if it and the settings can be run.
    pub(super) fn workload(&self, name: &str) -> Result<Workload> {
        let sizes = [self.rows, self.lookups, self.commit_every, self.rounds, self.write_rounds];
        ensure!(
            !sizes.contains(&0),
            "--rows, --lookups, --commit-every, --rounds and --write-rounds must be at least 1"
        );
        ensure!((1..=1000).contains(&self.cache_percent), "--cache-percent must be from 1 to 1000");
        let workload: Workload = name.parse()?;
        ensure!(!workload.deletes(), "{name} has deletes of its own; choose one that only inserts");
        Ok(workload.with_rows(self.rows).with_seed(self.seed))
    }

    /// The operations in each of [`Measure::CHANGES`].
    pub(super) fn changes(&self) -> usize {
        (self.rows * 3).div_ceil(10)
    }
}

/// What one configuration of one engine did on one workload.
#[derive(Clone, Debug, Serialize)]
pub struct Figures {
    /// The engine's name.
    pub engine: &'static str,
    /// The configuration's.
    pub configuration: String,
    /// The figure of each round, for each measure that it took part in.
    pub rounds: BTreeMap<Measure, Vec<f64>>,
    /// Whether it was so far behind in [`Measure::SmallCommits`] that it was not let finish.
    pub stopped_early: bool,
}

impl Figures {
    pub(super) fn is_peer(&self) -> bool {
        self.engine != HIGHKEY
    }

    pub(super) fn record(&mut self, measure: Measure, figure: f64) {
        self.rounds.entry(measure).or_default().push(figure);
    }

    pub(super) fn median(&self, measure: Measure) -> Option<f64> {
        median(self.rounds.get(&measure)?)
    }
}

/// Whichever has the lowest median, and that median.
pub(super) fn best<'a>(
    figures: impl Iterator<Item = &'a Figures>,
    measure: Measure,
) -> Option<(&'a Figures, f64)> {
    figures.filter_map(|it| Some((it, it.median(measure)?))).min_by(|a, b| a.1.total_cmp(&b.1))
}
