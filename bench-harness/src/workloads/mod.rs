//! Seeded insertion patterns: the keys of one index, in the order that they arrive.
//!
//! Invariant: a workload's rows depend on nothing but its name, settings, length and seed.

mod draw;
mod patterns;

use std::io::{self, Write};

use anyhow::{Context, Result};
use highkey_key::{KeyBuf, Schema, Value};

use draw::Draw;
use patterns::{PATTERNS, Pattern};

/// A value for each key column.
pub type Row = Vec<Value<'static>>;

/// A pattern with its length and seed: 200,000 rows and seed 1 unless changed.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pattern: &'static Pattern,
    rows: usize,
    seed: u64,
    cardinality: u32,
}

impl Workload {
    /// The sixteen standard patterns.
    pub fn all() -> impl Iterator<Item = Self> {
        PATTERNS.iter().map(|pattern| Self { pattern, rows: 200_000, seed: 1, cardinality: 50 })
    }

    /// The pattern of this name.
    pub fn named(name: &str) -> Result<Self> {
        Self::all().find(|workload| workload.name() == name).with_context(|| {
            let names: Vec<_> = Self::all().map(|workload| workload.name()).collect();
            format!("unknown workload {name:?}; the workloads are {}", names.join(", "))
        })
    }

    /// The same pattern with this many rows.
    #[must_use]
    pub fn with_rows(self, rows: usize) -> Self {
        Self { rows, ..self }
    }

    /// The same pattern with other random choices.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets how many values `low-cardinality` draws from, at least 1; normally 50.
    #[must_use]
    pub fn with_cardinality(self, values: u32) -> Self {
        Self { cardinality: values.max(1), ..self }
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

    /// The rows in arrival order. A row's id is its position, from 0.
    pub fn rows(&self) -> impl Iterator<Item = Row> + use<> {
        (self.pattern.generate)(Draw::new(self.seed), self).take(self.rows)
    }

    /// The rows as encoded keys.
    pub fn keys(&self) -> impl Iterator<Item = KeyBuf> + use<> {
        let schema = self.schema();
        self.rows().map(move |row| encode(&schema, &row))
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

fn encode(schema: &Schema, row: &Row) -> KeyBuf {
    let mut key = KeyBuf::new();
    schema.encode_key(row, &mut key).expect("a pattern's rows fit its schema");
    key
}
