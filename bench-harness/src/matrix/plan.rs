//! What to run, as a TOML file gives it.
//!
//! Invariant: a plan always expands to the same cases in the same order. Sharding relies on that.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use highkey_lab::statistics::MAX_ROUNDS;
use highkey_lab::{Layout, Upkeep};
use highkey_plugin::Registry;
use serde::{Deserialize, Serialize};

use super::cell::name;
use super::{Axis, Binding, Cache, Cell, Filter, TableSource};
use crate::workloads::{RowIds, Workload};

/// Limits that catch a slip of the finger before it exhausts memory.
const MAX_CELLS: usize = 1_000_000;
const MAX_ROWS: usize = 1_000_000_000;
const MAX_THREADS: usize = 1024;

/// An experiment. `docs/experiments.md` describes each field.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the manual is the reference for the file's fields")]
pub struct Plan {
    pub title: String,
    pub rows: usize,
    pub seed: u64,
    pub rounds: usize,
    pub lookups: usize,
    pub workloads: Vec<String>,
    #[serde(rename = "table")]
    pub tables: Vec<TableSource>,
    pub row_ids: Vec<RowIds>,
    pub layouts: Vec<Layout>,
    pub policies: Vec<String>,
    pub bindings: Vec<Binding>,
    pub fillfactors: Vec<u8>,
    pub dedup: Vec<bool>,
    pub threads: Vec<usize>,
    pub caches: Vec<Cache>,
    pub upkeep: Vec<Upkeep>,
    pub compare: Vec<Axis>,
    pub only: Vec<Filter>,
    pub skip: Vec<Filter>,
    /// What the paths of tables are relative to.
    #[serde(skip)]
    pub folder: PathBuf,
    /// Whether `policies` came from the command line, and so may name libraries.
    #[serde(skip)]
    pub trusted: bool,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            title: "Split policies".into(),
            rows: 200_000,
            seed: 1,
            rounds: 12,
            lookups: 20_000,
            workloads: Vec::new(),
            tables: Vec::new(),
            row_ids: vec![RowIds::Ascending],
            layouts: vec![Layout::Packed],
            policies: Vec::new(),
            bindings: vec![Binding::Loaded],
            fillfactors: vec![90],
            dedup: vec![true],
            threads: vec![1],
            caches: vec![Cache::Bytes(1 << 30)],
            upkeep: vec![Upkeep::Usual],
            compare: vec![Axis::Policy],
            only: Vec::new(),
            skip: Vec::new(),
            folder: PathBuf::new(),
            trusted: false,
        }
    }
}

/// Cells that differ only on the `compare` axes, each with its name as an arm.
pub(super) struct Case {
    pub(super) name: String,
    pub(super) arms: Vec<(String, Cell)>,
}

impl Plan {
    /// Reads a TOML file.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Ok::<Self, anyhow::Error>(toml::from_str(&fs::read_to_string(path)?)?);
        let plan = read().with_context(|| format!("cannot read the plan {}", path.display()))?;
        Ok(Self { folder: path.parent().unwrap_or(path).to_owned(), ..plan })
    }

    /// Fails if the rows, lookups or rounds are out of range.
    pub fn check_sizes(&self) -> Result<()> {
        ensure!((1..=MAX_ROWS).contains(&self.rows), "rows must be from 1 to {MAX_ROWS}");
        ensure!((1..=MAX_ROWS).contains(&self.lookups), "lookups must be from 1 to {MAX_ROWS}");
        ensure!(self.rounds <= MAX_ROUNDS, "rounds must be at most {MAX_ROUNDS}");
        Ok(())
    }

    pub(super) fn table(&self, name: &str) -> Option<&TableSource> {
        self.tables.iter().find(|table| table.name() == name)
    }

    /// The cases, or the first reason why one of them could not run.
    pub(super) fn cases(&self) -> Result<Vec<Case>> {
        self.check_sizes()?;
        ensure!(!self.compare.contains(&Axis::Workload), "arms cannot differ in their workload");
        let cells = self.cells()?;
        let varies =
            |axis: &Axis| cells.iter().any(|cell| cell.value(*axis) != cells[0].value(*axis));
        let case_axes = Axis::value_variants()
            .iter()
            .copied()
            .filter(|axis| *axis == Axis::Workload || !self.compare.contains(axis) && varies(axis));
        let case_axes: Vec<_> = case_axes.collect();
        let (mut cases, mut places) = (Vec::<Case>::new(), HashMap::new());
        for cell in cells {
            let (name, arm) = (cell.label(&case_axes), cell.label(&self.compare));
            self.check(&cell)?;
            let place = *places.entry(name.clone()).or_insert_with(|| {
                cases.push(Case { name, arms: Vec::new() });
                cases.len() - 1
            });
            let case = &mut cases[place];
            let is_new = case.arms.iter().all(|(_, other)| *other != cell);
            ensure!(is_new, "{} {arm} is in the plan twice; list each value once", case.name);
            case.arms.push((arm, cell));
        }
        Ok(cases)
    }

    /// Every combination of the axes that the filters leave. Each axis overwrites its field of the
    /// first cell, whose values therefore mean nothing.
    fn cells(&self) -> Result<Vec<Cell>> {
        let mut workloads = self.workloads.clone();
        workloads.extend(self.tables.iter().map(TableSource::name));
        if workloads.is_empty() {
            workloads.extend(Workload::all().map(|workload| workload.name().to_owned()));
        }
        let mut policies = self.policies.clone();
        if policies.is_empty() {
            let usual = Layout::Packed.usual_policies(&Registry::builtin());
            policies.extend(usual.into_iter().map(String::from));
        }
        let mut cells = vec![Cell {
            workload: String::new(),
            row_ids: RowIds::Ascending,
            layout: Layout::Packed,
            policy: String::new(),
            binding: Binding::Loaded,
            fillfactor: 0,
            dedup: true,
            threads: 0,
            cache: Cache::Bytes(0),
            upkeep: Upkeep::Usual,
        }];
        multiply(&mut cells, Axis::Workload, &workloads, |cell| &mut cell.workload)?;
        multiply(&mut cells, Axis::RowIds, &self.row_ids, |cell| &mut cell.row_ids)?;
        multiply(&mut cells, Axis::Layout, &self.layouts, |cell| &mut cell.layout)?;
        multiply(&mut cells, Axis::Policy, &policies, |cell| &mut cell.policy)?;
        multiply(&mut cells, Axis::Binding, &self.bindings, |cell| &mut cell.binding)?;
        multiply(&mut cells, Axis::Fillfactor, &self.fillfactors, |cell| &mut cell.fillfactor)?;
        multiply(&mut cells, Axis::Dedup, &self.dedup, |cell| &mut cell.dedup)?;
        multiply(&mut cells, Axis::Threads, &self.threads, |cell| &mut cell.threads)?;
        multiply(&mut cells, Axis::Cache, &self.caches, |cell| &mut cell.cache)?;
        multiply(&mut cells, Axis::Upkeep, &self.upkeep, |cell| &mut cell.upkeep)?;
        cells.retain(|cell| {
            let any = |filters: &[Filter]| filters.iter().any(|filter| filter.matches(cell));
            (self.only.is_empty() || any(&self.only)) && !any(&self.skip)
        });
        ensure!(!cells.is_empty(), "the filters leave nothing to run");
        Ok(cells)
    }

    fn check(&self, cell: &Cell) -> Result<()> {
        ensure!((10..=100).contains(&cell.fillfactor), "a fill factor is from 10 to 100");
        ensure!((1..=MAX_THREADS).contains(&cell.threads), "threads are from 1 to {MAX_THREADS}");
        let deletes = match self.table(&cell.workload) {
            Some(table) => table.check(&self.folder).map(|()| false)?,
            None => cell.workload.parse::<Workload>()?.deletes(),
        };
        if cell.layout == Layout::Postgres11 && (deletes || cell.threads > 1) {
            let axis = if deletes { Axis::Workload } else { Axis::Threads };
            bail!(
                "the postgres11 layout only inserts, from one thread; leave the rest out with \
                 --skip 'layout=postgres11 {}={}'",
                name(&axis),
                cell.value(axis)
            );
        }
        Ok(())
    }
}

/// Replaces each cell with a copy for each of `values`.
fn multiply<T: Clone>(
    cells: &mut Vec<Cell>,
    axis: Axis,
    values: &[T],
    field: impl Fn(&mut Cell) -> &mut T,
) -> Result<()> {
    ensure!(!values.is_empty(), "the {} axis has no values", name(&axis));
    ensure!(cells.len() * values.len() <= MAX_CELLS, "a plan has at most {MAX_CELLS} cells");
    for cell in std::mem::take(cells) {
        for value in values {
            let mut cell = cell.clone();
            *field(&mut cell) = value.clone();
            cells.push(cell);
        }
    }
    Ok(())
}
