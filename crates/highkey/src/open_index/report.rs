//! The outcome of checking an index of any kind.

use std::fmt;

use highkey_core::Fault;

/// The outcome of a check. It prints as its faults, or as what was verified.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckReport {
    /// Everything that is wrong.
    pub faults: Vec<Fault>,
    /// Pages that were read.
    pub pages: u64,
    /// Entries on them.
    pub entries: u64,
    /// Splits and page deletions that are still to be finished, which is no fault.
    pub unfinished: u64,
    text: String,
}

impl CheckReport {
    /// Whether no fault was found.
    pub fn is_sound(&self) -> bool {
        self.faults.is_empty()
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

macro_rules! report_from {
    ($($report:ty),*) => {$(
        impl From<$report> for CheckReport {
            fn from(report: $report) -> CheckReport {
                let text = report.to_string();
                CheckReport {
                    faults: report.faults,
                    pages: report.pages,
                    entries: report.entries,
                    unfinished: report.unfinished,
                    text,
                }
            }
        }
    )*};
}

report_from!(highkey_nbtree::CheckReport, highkey_hash::CheckReport);
