//! A row for each index that was surveyed.

use std::io::{self, Write};

use highkey_print::CsvWriter;

use crate::{Finding, Survey};

/// A column's heading, and how to get its field.
type Column = (&'static str, fn(&Finding) -> String);

const COLUMNS: [Column; 18] = [
    ("schema", |it| it.schema.clone()),
    ("name", |it| it.name.clone()),
    ("table", |it| it.table.clone()),
    ("pages", |it| it.pages.to_string()),
    ("rebuilt_pages", |it| it.rebuilt_pages.to_string()),
    ("exact", |it| it.exact.to_string()),
    ("dead_entries", |it| it.causes.dead_entries.to_string()),
    ("thinned_leaves", |it| it.causes.thinned_leaves.to_string()),
    ("deleted_pages", |it| it.causes.deleted_pages.to_string()),
    ("splits", |it| it.causes.splits.to_string()),
    ("pages_read", |it| it.pages_read.to_string()),
    ("rows", |it| it.rows.to_string()),
    ("fillfactor", |it| it.fillfactor.to_string()),
    ("leaf_density", |it| it.leaf_density.map_or(String::new(), |fill| format!("{fill:.2}"))),
    ("replayed_pages", |it| it.replay.as_ref().map_or(String::new(), |it| it.pages.to_string())),
    ("comes_back", |it| it.comes_back.to_string()),
    ("advice", Finding::actions),
    ("sql", |it| it.advice.iter().flat_map(|it| &it.sql).cloned().collect::<Vec<_>>().join(" ")),
];

impl Survey {
    /// Writes a row for each index that was surveyed.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let mut csv = CsvWriter::new(out);
        csv.row(COLUMNS.map(|(heading, _)| heading))?;
        self.indexes
            .iter()
            .try_for_each(|index| csv.row(COLUMNS.map(|(_, field)| field(index))))?;
        csv.finish()
    }
}
