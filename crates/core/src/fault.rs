//! What a checker reports, for an index of any kind.

use std::fmt;

use crate::PageId;

/// One thing that is wrong with an index.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The page on which it shows.
    pub page: PageId,
    /// What it is, continuing "page 7 ...", with keys decoded.
    pub problem: String,
}

impl Fault {
    /// A fault of this page.
    pub fn new(page: PageId, problem: impl fmt::Display) -> Fault {
        Fault { page, problem: problem.to_string() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "page {} {}", self.page, self.problem)
    }
}
