//! Picks cells by their values.

use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::cell::name;
use super::{Axis, Cell};

/// Conditions that must all hold, such as `workload=tpcc-* layout=packed`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Filter(Vec<(Axis, String)>);

impl Filter {
    /// Whether the cell meets every condition.
    pub fn matches(&self, cell: &Cell) -> bool {
        self.0.iter().all(|(axis, pattern)| fits(pattern, &cell.value(*axis)))
    }
}

/// Whether `text` is `pattern`, in which `*` stands for anything.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((first, pattern)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    let rest = inner.and_then(|inner| {
        middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))
    });
    rest.is_some()
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let condition = |term: &str| {
            let (axis, pattern) = term.split_once('=')?;
            Some((Axis::from_str(axis, false).ok()?, pattern.to_owned()))
        };
        ensure!(!text.trim().is_empty(), "a filter cannot be empty");
        text.split_whitespace().map(condition).collect::<Option<_>>().map(Self).with_context(|| {
            let axes: Vec<_> = Axis::value_variants().iter().map(name).collect();
            format!("bad filter {text:?}; write AXIS=VALUE, with one of {}", axes.join(", "))
        })
    }
}

impl TryFrom<String> for Filter {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Filter> for String {
    fn from(filter: Filter) -> Self {
        let terms = filter.0.iter().map(|(axis, pattern)| format!("{}={pattern}", name(axis)));
        terms.collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn a_star_stands_for_anything() {
    for pattern in ["order-line", "*", "order*", "*line", "o*-*e", "*r*r*", "order-line*"] {
        assert!(fits(pattern, "order-line"), "{pattern}");
    }
    for pattern in ["order", "", "*order", "line*", "order-*-line", "*r*r*r*"] {
        assert!(!fits(pattern, "order-line"), "{pattern}");
    }
}
