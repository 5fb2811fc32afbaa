//! Seeded workloads: the changes to one index, in the order that they arrive.
//!
//! Invariant: a workload's rows depend on nothing but its name, settings, length and seed.

mod churn;
mod draw;
mod history;
mod patterns;
mod reuse;
mod row_ids;
mod scale;
mod tpcc;

use std::io::{self, Write};
use std::num::NonZeroU32;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use highkey_core::Tid;
use highkey_key::{KeyBuf, Schema};
use highkey_lab::Step::{Delete, Insert};
use highkey_page::Entry;

pub(crate) use draw::Draw;
pub use history::{Row, Step};
use patterns::{Generator, MORE_PATTERNS, PATTERNS, Pattern};
pub use row_ids::RowIds;
use scale::Scale;

/// The patterns that take the setting `values`.
const WITH_VALUES: [&str; 5] = ["low-cardinality", "churn", "retention", "queues", "scores"];

/// A pattern with its length and seed: 200,000 rows and seed 1 unless changed.
///
/// As text it is a name with any settings: `low-cardinality:values=1000`, `tpcc-stock:churn=0`.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pattern: &'static Pattern,
    scale: Scale,
    seed: u64,
}

impl Workload {
    /// The sixteen standard patterns.
    pub fn all() -> impl Iterator<Item = Self> {
        PATTERNS.iter().map(Self::new)
    }

    /// The standard patterns and then the others, most of which also delete.
    pub fn catalogue() -> impl Iterator<Item = Self> {
        Self::all().chain(MORE_PATTERNS.iter().chain(&tpcc::PATTERNS).map(Self::new))
    }

    fn new(pattern: &'static Pattern) -> Self {
        Self { pattern, scale: Scale { rows: 200_000, cardinality: 50, churn: 100 }, seed: 1 }
    }

    /// The pattern of this name.
    pub fn named(name: &str) -> Result<Self> {
        Self::catalogue().find(|workload| workload.name() == name).with_context(|| {
            let names: Vec<_> = Self::catalogue().map(|workload| workload.name()).collect();
            format!("unknown workload {name:?}; the workloads are {}", names.join(", "))
        })
    }

    /// The same pattern with this many rows.
    #[must_use]
    pub fn with_rows(self, rows: usize) -> Self {
        Self { scale: Scale { rows, ..self.scale }, ..self }
    }

    /// The same pattern with other random choices.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets how many values or groups there are, in the patterns that take `values`: at least 1; normally 50.
    #[must_use]
    pub fn with_cardinality(self, values: u32) -> Self {
        Self { scale: Scale { cardinality: values.max(1), ..self.scale }, ..self }
    }

    /// The pattern's name.
    pub fn name(&self) -> &'static str {
        self.pattern.name
    }

    /// One line on what the pattern is.
    pub fn about(&self) -> &'static str {
        self.pattern.about
    }

    /// The key as `--key` spells it, such as `w:int4,item:int4`.
    pub fn key(&self) -> &'static str {
        self.pattern.key
    }

    /// The key's columns.
    pub fn schema(&self) -> Schema {
        self.key().parse().expect("every pattern has a valid key")
    }

    /// Whether the pattern can delete rows as well as insert them.
    pub fn deletes(&self) -> bool {
        matches!(self.pattern.generate, Generator::History(_))
    }

    /// Every insert and delete, in order. Inserts have the row ids 0, 1, 2 and so on, unless the
    /// pattern reuses them.
    pub fn steps(&self) -> Box<dyn Iterator<Item = Step>> {
        let draw = Draw::new(self.seed);
        match self.pattern.generate {
            Generator::Rows(rows) => {
                let rows = rows(draw, &self.scale).take(self.scale.rows).zip(0..);
                Box::new(rows.map(|(row, tid)| Step { row, tid, deletes: false }))
            }
            Generator::History(history) => Box::new(history(draw, &self.scale).into_steps()),
        }
    }

    /// The inserted rows in arrival order. Unless ids are reused, a row's id is its position.
    pub fn rows(&self) -> impl Iterator<Item = Row> + use<> {
        self.steps().filter(|step| !step.deletes).map(|step| step.row)
    }

    /// The rows as encoded keys.
    pub fn keys(&self) -> impl Iterator<Item = KeyBuf> + use<> {
        let schema = self.schema();
        self.rows().map(move |row| encode(&schema, &row))
    }

    /// The steps as the lab runs them.
    pub fn lab_rows(&self) -> highkey_lab::Rows {
        let schema = self.schema();
        let mut rows = highkey_lab::Rows::new(schema.clone());
        for step in self.steps() {
            let key = encode(&schema, &step.row);
            let entry = Entry::new(&key, Tid(step.tid));
            rows.push_step(if step.deletes { Delete(entry) } else { Insert(entry) });
        }
        rows
    }

    /// Writes a header and the rows. NULL is an empty field, and no value needs quoting.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let mut out = io::BufWriter::new(out);
        let schema = self.schema();
        let names: Vec<_> = schema.key_columns().iter().map(|column| column.name()).collect();
        writeln!(out, "{}", names.join(","))?;
        for row in self.rows() {
            for (index, value) in row.iter().enumerate() {
                if !value.is_null() {
                    write!(out, "{value}")?;
                }
                out.write_all(if index + 1 == row.len() { b"\n" } else { b"," })?;
            }
        }
        out.flush()
    }
}

impl FromStr for Workload {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split(':');
        let mut workload = Self::named(parts.next().unwrap_or_default())?;
        let has_cardinality = WITH_VALUES.contains(&workload.name());
        for setting in parts {
            let bad_number = || format!("workload {text}: bad number in {setting:?}");
            match setting.split_once('=') {
                Some(("values", count)) if has_cardinality => {
                    let count: NonZeroU32 = count.parse().with_context(bad_number)?;
                    workload.scale.cardinality = count.get();
                }
                Some(("churn", percent)) if workload.deletes() => {
                    workload.scale.churn = percent.parse().with_context(bad_number)?;
                }
                _ => bail!(
                    "workload {text}: no setting {setting:?}; {} take values=N, and workloads that \
                     delete take churn=PERCENT",
                    WITH_VALUES.join(", ")
                ),
            }
        }
        Ok(workload)
    }
}

fn encode(schema: &Schema, row: &Row) -> KeyBuf {
    let mut key = KeyBuf::new();
    schema.encode_key(row, &mut key).expect("a pattern's rows fit its schema");
    key
}
