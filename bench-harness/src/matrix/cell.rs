//! One point of the matrix, and the axes that locate it.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result};
use clap::ValueEnum;
use highkey_buffer::BufferPool;
use highkey_core::PAGE_SIZE;
use highkey_lab::{Layout, Upkeep};
use serde::{Deserialize, Serialize};

use crate::workloads::RowIds;

/// A variable of an experiment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "each is a field of `Cell`")]
pub enum Axis {
    Workload,
    RowIds,
    Layout,
    Policy,
    Binding,
    Fillfactor,
    Dedup,
    Threads,
    Cache,
    Upkeep,
}

/// How the shipped policies reach the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Binding {
    /// Built as libraries, and called through the C interface
    Loaded,
    /// Compiled into the program
    Linked,
}

/// A value on every axis.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Cell {
    /// A workload with its settings, or the name of a table.
    pub workload: String,
    /// The order of its row ids.
    pub row_ids: RowIds,
    /// The format of the pages.
    pub layout: Layout,
    /// The chain of split policies.
    pub policy: String,
    /// Where the policies' code comes from.
    pub binding: Binding,
    /// The fill factor, in percent.
    pub fillfactor: u8,
    /// Whether posting lists are allowed.
    pub dedup: bool,
    /// How many threads work at once.
    pub threads: usize,
    /// The size of the buffer pool.
    pub cache: Cache,
    /// Whether deletes free and merge pages.
    #[serde(default)]
    pub upkeep: Upkeep,
}

impl Cell {
    /// The value on one axis, as a plan spells it.
    pub fn value(&self, axis: Axis) -> String {
        match axis {
            Axis::Workload => self.workload.clone(),
            Axis::RowIds => name(&self.row_ids),
            Axis::Layout => self.layout.to_string(),
            Axis::Policy => self.policy.clone(),
            Axis::Binding => name(&self.binding),
            Axis::Fillfactor => self.fillfactor.to_string(),
            Axis::Dedup => self.dedup.to_string(),
            Axis::Threads => self.threads.to_string(),
            Axis::Cache => self.cache.to_string(),
            Axis::Upkeep => self.upkeep.to_string(),
        }
    }

    /// The values on some axes, each named unless it speaks for itself.
    pub(super) fn label(&self, axes: &[Axis]) -> String {
        let parts = axes.iter().map(|&axis| match axis {
            Axis::Workload | Axis::Policy | Axis::Binding => self.value(axis),
            _ => format!("{}={}", name(&axis), self.value(axis)),
        });
        parts.collect::<Vec<_>>().join(" ")
    }
}

pub(super) fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().expect("no variant is skipped").get_name().to_owned()
}

const UNITS: [(&str, usize); 3] = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];

/// The size of a buffer pool, written as `64MiB` or `50%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub enum Cache {
    /// A fixed size.
    Bytes(usize),
    /// A share of the final size of the case's first arm, so that all arms get the same memory.
    Percent(u16),
}

impl Cache {
    /// The size in bytes, asking for the index's pages if it depends on them.
    pub(super) fn bytes(self, pages: impl FnOnce() -> Result<u32>) -> Result<usize> {
        Ok(match self {
            Self::Bytes(bytes) => bytes,
            Self::Percent(percent) => {
                let bytes = pages()? as usize * PAGE_SIZE * usize::from(percent) / 100;
                bytes.max(BufferPool::MIN_BYTES)
            }
        })
    }
}

impl FromStr for Cache {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let size = parse_size::Config::new().with_binary().parse_size(text).ok();
        let bytes =
            size.and_then(|it| it.try_into().ok()).filter(|&it| it >= BufferPool::MIN_BYTES);
        let percent = || text.strip_suffix('%')?.parse().ok().filter(|&share| share > 0);
        bytes.map(Self::Bytes).or_else(|| percent().map(Self::Percent)).with_context(|| {
            let least = BufferPool::MIN_BYTES.div_ceil(1024);
            format!("bad cache size {text:?}; write it as 64MiB or 50%, and at least {least}KiB")
        })
    }
}

impl fmt::Display for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::Bytes(bytes) => {
                let whole = UNITS.into_iter().find(|(_, size)| bytes.is_multiple_of(*size));
                let (unit, size) = whole.unwrap_or(("B", 1));
                write!(f, "{}{unit}", bytes / size)
            }
        }
    }
}

impl TryFrom<String> for Cache {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Cache> for String {
    fn from(cache: Cache) -> Self {
        cache.to_string()
    }
}
