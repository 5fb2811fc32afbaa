//! Sets outcomes side by side: as a table, JSON, CSV, a web page or a chart.
//!
//! Invariant: text that came from a user is never markup, a formula or a terminal's command. Each
//! format passes all of it through `highkey-print`.
//!
//! ```
//! use highkey_lab::report::{Case, Report};
//! use highkey_lab::{Arm, Layout, Rows, RunOptions, run};
//!
//! let mut rows = Rows::new("id:int8".parse()?);
//! rows.push_values(1_i64)?;
//! let arm = Arm::named(Layout::Packed, "default", &highkey_plugin::Registry::builtin())?;
//! let outcome = run(&rows, &arm, &RunOptions::default(), |_| ())?.outcome;
//!
//! let mut report = Report::new("One row");
//! report.cases.push(Case::new("ids", vec![outcome]));
//! report.seed = Some(1);
//! assert!(report.html().starts_with("<!doctype html>"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod as_found;
mod csv;
mod figures;
mod html;
mod json;
mod labels;
mod tables;
mod text;
mod verdict;

pub use highkey_print::Table;

pub use self::csv::TraceWriter;
use crate::{Advice, AsFound, Outcome};

/// The charts of a report as SVG images, for the survey's web page.
#[doc(hidden)]
pub mod charts {
    pub use super::html::charts::{Bar, bars};
    pub use super::html::curves::curves;
    pub use super::html::leaf_map::map_of_leaves;
}

/// Some workloads, each under some arms. Make one, then set its fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// What was compared.
    pub title: String,
    /// The index file that the rows came from. The verdict is then about it first.
    pub as_found: Option<AsFound>,
    /// The workloads.
    pub cases: Vec<Case>,
    /// Sentences of the caller's that join a web page's verdict, such as one on repeated timings.
    pub findings: Vec<String>,
    /// Further tables for a web page, each with its heading.
    pub tables: Vec<(String, Table)>,
    /// The seed of whatever was random.
    pub seed: Option<u64>,
    /// The commit or release that was measured.
    pub commit: Option<String>,
    /// The machine that it ran on.
    pub machine: Option<String>,
}

impl Report {
    /// A report with nothing in it yet.
    pub fn new(title: impl Into<String>) -> Report {
        Report { title: title.into(), ..Report::default() }
    }

    fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.cases.iter().flat_map(|case| &case.outcomes)
    }

    fn advice(&self) -> impl Iterator<Item = &Advice> {
        self.cases.iter().flat_map(|case| &case.advice)
    }
}

/// One set of rows under several arms.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Case {
    /// The workload's name, or the key.
    pub name: String,
    /// An outcome for each arm. The first is the baseline.
    pub outcomes: Vec<Outcome>,
    /// What [`advise`](crate::advise) found, if it was asked.
    pub advice: Vec<Advice>,
}

impl Case {
    /// A case without advice.
    pub fn new(name: impl Into<String>, outcomes: Vec<Outcome>) -> Case {
        Case { name: name.into(), outcomes, advice: Vec::new() }
    }
}
