//! A report for programs.

use std::io::{self, Write};

use highkey_print::write_json;
use serde::Serialize;

use super::Report;
use crate::{Advice, AsFound, Outcome};

#[derive(Serialize)]
struct Document<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    as_found: Option<&'a AsFound>,
    results: Vec<&'a Outcome>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    advice: Vec<&'a Advice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    machine: Option<&'a str>,
}

impl Report {
    /// Writes `{"results": [...]}`, with `as_found`, `advice`, `seed`, `commit` and `machine` if there are any.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        let document = Document {
            as_found: self.as_found.as_ref(),
            results: self.outcomes().collect(),
            advice: self.advice().collect(),
            seed: self.seed,
            commit: self.commit.as_deref(),
            machine: self.machine.as_deref(),
        };
        write_json(out, &document)
    }
}
