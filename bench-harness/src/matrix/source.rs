//! Reads the user's table, and hands out a case's row ids in another order.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use highkey_core::Tid;
use highkey_input::{KeySpec, Options, Table};
use highkey_lab::{Admission, Layout, Rows, Step};
use highkey_page::Entry;
use serde::{Deserialize, Serialize};

use crate::workloads::RowIds;

/// A `[[table]]` of a plan. The fields mean what the options of `highkey compare` do.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct TableSource {
    file: PathBuf,
    key: String,
    name: Option<String>,
    tid: Option<String>,
    #[serde(default)]
    null: Vec<String>,
    delimiter: Option<String>,
    encoding: Option<String>,
    decimal: Option<String>,
    date_order: Option<String>,
    skip_lines: Option<u64>,
    #[serde(default)]
    no_header: bool,
    #[serde(default)]
    trim: bool,
    #[serde(default)]
    keep_blank_rows: bool,
}

impl TableSource {
    /// What results and filters call it.
    pub(super) fn name(&self) -> String {
        let file = self.file.file_name().unwrap_or_default().display();
        self.name.clone().unwrap_or_else(|| format!("{file}({})", self.key))
    }

    /// Finds the mistakes that can be found without reading the table.
    pub(super) fn check(&self, folder: &Path) -> Result<()> {
        let path = folder.join(&self.file);
        ensure!(path.is_file(), "table {}: {} is not a file", self.name(), path.display());
        self.settings().map(drop)
    }

    fn settings(&self) -> Result<(KeySpec, Options)> {
        let mut options = Options::default();
        (options.tid, options.null) = (self.tid.clone(), self.null.clone());
        (options.skip_lines, options.no_header) = (self.skip_lines, self.no_header);
        (options.trim, options.keep_blank_rows) = (self.trim, self.keep_blank_rows);
        options.delimiter = self.delimiter.as_ref().map(|text| self.parse(text)).transpose()?;
        options.encoding = self.encoding.as_ref().map(|text| self.parse(text)).transpose()?;
        options.decimal = self.decimal.as_ref().map(|text| self.parse(text)).transpose()?;
        options.date_order = self.date_order.as_ref().map(|text| self.parse(text)).transpose()?;
        Ok((self.parse(&self.key)?, options))
    }

    fn parse<T: FromStr<Err: Display>>(&self, text: &str) -> Result<T> {
        text.parse().map_err(|error| anyhow!("table {}: {error}", self.name()))
    }

    /// Its rows, which must suit each of `layouts`. The file's path starts from `folder`.
    pub(super) fn read(
        &self,
        folder: &Path,
        layouts: &[Layout],
        mut tell: impl FnMut(&str),
    ) -> Result<Rows> {
        let (key, options) = self.settings()?;
        let mut table = Table::open(folder.join(&self.file), &[key], &options)?;
        let (name, mut rows) = (table.name().to_owned(), Rows::new(table.schemas()[0].clone()));
        let admissions: Vec<_> =
            layouts.iter().map(|&layout| Admission::new(layout, rows.schema())).collect();
        while let Some(row) = table.next_row()? {
            let entry = Entry::new(row.key(0), Tid(row.tid()));
            let admitted = admissions.iter().try_for_each(|admission| admission.check(entry));
            admitted.with_context(|| format!("{name}, line {}", row.line()))?;
            rows.push(entry);
        }
        ensure!(!rows.is_empty(), "{name} has no rows");
        table.notes().iter().for_each(|note| tell(&format!("{name}: {note}")));
        Ok(rows)
    }
}

/// The same steps, with the same row ids handed out in another order.
pub(super) fn renumber(rows: &Rows, order: RowIds, seed: u64) -> Rows {
    let mut tids: Vec<_> = (0..rows.len()).map(|step| rows.entry(step).tid).collect();
    tids.sort_unstable();
    tids.dedup();
    let ranks = order.assign(tids.len(), seed);
    let mut renumbered = Rows::new(rows.schema().clone());
    for mut step in rows.steps() {
        let (Step::Insert(entry) | Step::Delete(entry)) = &mut step;
        entry.tid = tids[ranks[tids.partition_point(|&tid| tid < entry.tid)] as usize];
        renumbered.push_step(step);
    }
    renumbered
}
