//! What a plan showed, as it is saved and merged.

use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs};

use anyhow::{Context, Error, Result, bail, ensure};
use highkey_lab::Outcome;
use highkey_lab::statistics::Ratio;
use serde::{Deserialize, Serialize};

use super::{Cell, Plan};
use crate::Provenance;

/// One of several equal parts of a plan, written `2/8`. Cases are dealt out in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Shard {
    number: usize,
    of: usize,
}

impl Shard {
    /// The whole plan.
    pub const ALL: Self = Self { number: 1, of: 1 };

    pub(super) fn holds(self, case: usize) -> bool {
        case % self.of + 1 == self.number
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split_once('/');
        let shard = parts.and_then(|(number, of)| {
            Some(Self { number: number.parse().ok()?, of: of.parse().ok()? })
        });
        shard
            .filter(|shard| (1..=shard.of).contains(&shard.number))
            .with_context(|| format!("bad shard {text:?}; write I/N, with I from 1 to N"))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.of)
    }
}

/// The measurements of a plan, or of one shard of it. `Display` gives them as tables.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Results {
    /// What was asked for, the seed included.
    pub plan: Plan,
    /// The part of it that was run.
    pub shard: Shard,
    /// Where it was run: several places, after a merge.
    pub provenance: Vec<Provenance>,
    /// A measurement for each cell, case by case.
    pub results: Vec<Measurement>,
}

/// What one cell showed.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Measurement {
    /// The name of its case.
    pub case: String,
    /// The case's place in the plan.
    pub case_number: usize,
    /// Its name within the case.
    pub arm: String,
    /// Its value on every axis.
    pub cell: Cell,
    /// Its sizes and explanation, with the median times of the rounds; zero if there were none.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Nanoseconds for each insert or delete, round by round.
    pub insert_rounds: Vec<f64>,
    /// Nanoseconds for each lookup, round by round.
    pub lookup_rounds: Vec<f64>,
    /// How it compares with the first arm of its case, unless it is that arm.
    pub against: Option<Comparison>,
}

/// One arm as a multiple of another. Lower is better.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Comparison {
    /// The other arm.
    pub arm: String,
    /// The ratio of pages.
    pub pages: f64,
    /// The ratio of leaves.
    #[serde(default)]
    pub leaves: f64,
    /// The ratio of bytes logged.
    #[serde(default)]
    pub log_bytes: f64,
    /// The ratio of insert times, if any were taken.
    pub insert: Option<Ratio>,
    /// The ratio of lookup times, if any were taken.
    pub lookup: Option<Ratio>,
}

impl Comparison {
    pub(super) fn of(arm: &Measurement, other: &Measurement) -> Self {
        Self {
            arm: other.arm.clone(),
            pages: f64::from(arm.outcome.pages) / f64::from(other.outcome.pages),
            leaves: f64::from(arm.outcome.leaf_pages) / f64::from(other.outcome.leaf_pages),
            log_bytes: arm.outcome.log_bytes as f64 / other.outcome.log_bytes as f64,
            insert: Ratio::of(&arm.insert_rounds, &other.insert_rounds),
            lookup: Ratio::of(&arm.lookup_rounds, &other.lookup_rounds),
        }
    }
}

impl Results {
    /// Reads the JSON of an earlier run.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Ok::<_, Error>(serde_json::from_slice(&fs::read(path)?)?);
        read().with_context(|| format!("cannot read results from {}", path.display()))
    }

    /// Joins the shards of one plan, run on one commit. Each must be there exactly once.
    pub fn merge(mut shards: Vec<Self>) -> Result<Self> {
        shards.sort_by_key(|part| part.shard.number);
        let first = shards.first().context("there is nothing to merge")?;
        let code = |part: &Self| {
            part.provenance.first().map(|run| (run.commit.clone(), run.profile.clone()))
        };
        for part in &shards {
            let (a, b) = (first.shard, part.shard);
            ensure!(
                part.plan == first.plan && a.of == b.of,
                "shards {a} and {b} are of different plans"
            );
            ensure!(
                code(part) == code(first),
                "shards {a} and {b} ran different commits or builds"
            );
        }
        if let Some([_, twin]) = shards.array_windows().find(|[a, b]| a.shard == b.shard) {
            bail!("shard {} is given twice", twin.shard);
        }
        let is_missing = |number: &usize| shards.iter().all(|part| part.shard.number != *number);
        if let Some(number) = (1..=first.shard.of).find(is_missing) {
            bail!("shard {} is missing", Shard { number, ..first.shard });
        }
        let mut merged = shards.remove(0);
        merged.shard = Shard::ALL;
        for mut part in shards {
            part.provenance.retain(|run| !merged.provenance.contains(run));
            merged.provenance.extend(part.provenance);
            merged.results.extend(part.results);
        }
        merged.results.sort_by_key(|measurement| measurement.case_number);
        Ok(merged)
    }

    pub(super) fn machines(&self) -> String {
        self.provenance.iter().map(|run| &*run.machine).collect::<Vec<_>>().join("; ")
    }

    /// The measurements of each case.
    pub fn cases(&self) -> impl Iterator<Item = &[Measurement]> {
        self.results.chunk_by(|a, b| a.case_number == b.case_number)
    }
}
