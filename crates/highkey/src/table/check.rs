//! Compares the parts of a table with one another, as of one moment.

use std::collections::BTreeMap;
use std::fmt;

use highkey_core::{Error, Result};
use highkey_key::Schema;
use highkey_nbtree::KeyRange;
use highkey_page::Entry;

use super::entries::{IndexedValue, must_be_unique, out_of_step, split_key};
use super::scope::{Access, Handle};
use crate::open_table::{Attached, TableState};
use crate::reading::instant::Purpose;
use crate::table_format::{self, CHUNK_BYTES, LARGE, ValueId};
use crate::{Database, Index, View};

/// The most faults that are listed.
const MOST_FAULTS: usize = 100;

/// The outcome of [`Database::check_table`]. It prints as its faults, or as what was verified.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableReport {
    /// What is wrong, up to a hundred things.
    pub faults: Vec<String>,
    /// The rows that were read.
    pub rows: u64,
    /// Those of them whose values are large.
    pub large_values: u64,
    /// The large values that no row has: being written, still seen by a snapshot, or about to be freed.
    pub unused_values: u64,
    /// The secondary indexes that were compared with their functions.
    pub indexes_compared: u64,
    /// Those that are not attached. Their entries were only seen to name rows.
    pub indexes_unattached: u64,
}

impl TableReport {
    /// Whether no fault was found.
    pub fn is_sound(&self) -> bool {
        self.faults.is_empty()
    }
}

impl Database {
    /// Verifies that a table's parts agree, while its writers carry on: its count, that its rows have
    /// its types, that each large value is whole and none is leaked, and its secondary indexes. An attached one is compared with what
    /// its function makes of each row.
    ///
    /// [`Index::check`] verifies the pages of each [tree](crate::table#storage). Here, a page that
    /// cannot be read is an error.
    pub fn check_table(&self, name: &str) -> Result<TableReport> {
        let state = self.engine().table(name)?;
        // So that the snapshot has exactly these indexes.
        let no_new_index = state.defining.lock();
        let (view, attached) =
            (View::of_snapshot(self, Purpose::Check)?, state.indexes().attached.clone());
        let parts = self.engine().catalog.lock().listings().parts_of(name);
        drop(no_new_index);

        let table = Handle { rows: Index::new(self, state.rows.clone()), state };
        let table = Access { table: &table, view: Some(&view) };
        let mut checker = Checker { table, view: &view, report: TableReport::default() };
        let lengths = checker.check_rows()?;
        checker.check_values(lengths)?;
        for (name, _) in parts.iter().filter(|(_, role)| role.is_secondary()) {
            let index = match view.index(name) {
                Err(Error::NoSuchIndex { .. }) => continue,
                found => found?,
            };
            let entries = checker.check_entries(&index)?;
            match attached.iter().find(|it| std::sync::Arc::ptr_eq(&it.index, &index.state)) {
                Some(attached) => checker.compare(&index, attached, entries)?,
                None => checker.report.indexes_unattached += 1,
            }
        }
        Ok(checker.report)
    }
}

fn is_key(schema: &Schema, bytes: &[u8]) -> bool {
    schema.whole_columns(bytes) == schema.key_columns().len()
        && schema.decode_key(bytes).all(|value| value.is_ok())
}

/// Checks that a row's key, and its value if that is in the row, have the table's types.
fn check_columns(table: &TableState, row: Entry<'_>) -> Result<()> {
    let schema = &table.rows.schema;
    if !is_key(schema, row.key) {
        return Err(table.bad_key(row.key, "a key of its columns"));
    }
    table.check_key.get().map_or(Ok(()), |check| check(table, row.key))?;
    let mut values = schema.decode_included(row.included).take_while(|_| row.tid != LARGE);
    values
        .find_map(Result::err)
        .map_or(Ok(()), |it| Err(table.bad_value(row.key, "decoded", it.into())))
}

struct Checker<'a> {
    table: Access<'a>,
    view: &'a View,
    report: TableReport,
}

impl Checker<'_> {
    fn fault(&mut self, problem: impl fmt::Display) {
        if self.report.faults.len() < MOST_FAULTS {
            self.report.faults.push(problem.to_string());
        }
    }

    /// Makes a fault of an error that is one.
    fn survive(&mut self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(
                error @ (Error::Inconsistent { .. }
                | Error::BadValue { .. }
                | Error::KeyTooLarge { .. }),
            ) => {
                self.fault(error);
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn visit(
        &mut self,
        index: &Index,
        range: KeyRange,
        mut check: impl FnMut(&mut Self, Entry<'_>) -> Result<()>,
    ) -> Result<u64> {
        let (mut scan, mut count) = (self.view.scan_encoded(index, range)?, 0);
        while let Some(row) = scan.next_row()? {
            let outcome = check(self, row.encoded());
            self.survive(outcome)?;
            count += 1;
        }
        Ok(count)
    }

    /// Returns the length of each large value.
    fn check_rows(&mut self) -> Result<BTreeMap<ValueId, u64>> {
        let (table, mut lengths) = (self.table, BTreeMap::new());
        self.report.rows = self.visit(&table.table.rows, KeyRange::all(), |checker, row| {
            checker.survive(check_columns(table.state(), row))?;
            if row.tid != LARGE {
                return Ok(());
            }
            let value = table.state().reference_in(row)?;
            lengths.insert(value.id, value.len).map_or(Ok(()), |_| {
                Err(table
                    .state()
                    .damaged(format_args!("has two rows with the large value {}", value.id.0)))
            })
        })?;
        self.report.large_values = lengths.len() as u64;
        let rows = self.report.rows;
        let counted = table.len().and_then(|len| match len == rows {
            true => Ok(()),
            false => Err(table.state().damaged(format_args!("has {rows} rows, and counts {len}"))),
        });
        self.survive(counted).map(|()| lengths)
    }

    /// `missing` are the bytes of each row's value that have not been found yet.
    fn check_values(&mut self, mut missing: BTreeMap<ValueId, u64>) -> Result<()> {
        let (state, mut unused) = (self.table.state(), Vec::new());
        let ledger = Index::new(self.view.database(), state.ledger.clone());
        let listed = KeyRange::prefix(&table_format::unused_values());
        self.report.unused_values = self.visit(&ledger, listed, |_, entry| {
            let id = table_format::id_in_unused_key(entry.key).ok_or_else(|| state.bad_ledger())?;
            unused.push(id);
            match missing.contains_key(&id) {
                true => {
                    Err(state.damaged(format_args!("would free the large value {} of a row", id.0)))
                }
                false => Ok(()),
            }
        })?;
        match self.view.index(&table_format::values_name(state.name())) {
            Err(Error::NoSuchIndex { .. }) => {}
            values => {
                let mut previous = None;
                self.visit(&values?, KeyRange::all(), |_, chunk| {
                    let bad = |what| state.damaged(format_args!("has a chunk {what}"));
                    let (id, number) = table_format::place_in_chunk_key(chunk.key)
                        .ok_or_else(|| bad("with no place".into()))?;
                    let next =
                        previous.replace((id, number)).filter(|it| it.0 == id).map(|it| it.1 + 1);
                    match missing.get_mut(&id) {
                        Some(left)
                            if number == next.unwrap_or(0)
                                && chunk.included.len() as u64
                                    == (*left).min(CHUNK_BYTES as u64) =>
                        {
                            *left -= chunk.included.len() as u64;
                            Ok(())
                        }
                        Some(_) => {
                            Err(bad(format!("{number} that does not fit the large value {}", id.0)))
                        }
                        None if next.is_some() || unused.binary_search(&id).is_ok() => Ok(()),
                        None => {
                            Err(bad(format!("of the large value {}, which nothing names", id.0)))
                        }
                    }
                })?;
            }
        }
        for (id, bytes) in missing.into_iter().filter(|(_, bytes)| *bytes > 0) {
            self.fault(
                state.damaged(format_args!("lacks {bytes} bytes of its large value {}", id.0)),
            );
        }
        Ok(())
    }

    /// Returns their number.
    fn check_entries(&mut self, index: &Index) -> Result<u64> {
        let (table, state, mut previous) = (self.table, &index.state, Vec::new());
        self.visit(index, KeyRange::all(), |_, entry| {
            let bad = |problem| out_of_step(state, entry.key, problem);
            let (own_key, row_key) = split_key(table.state(), state, entry.key)
                .filter(|_| is_key(&state.schema, entry.key))
                .ok_or_else(|| bad("cannot read its entry"))?;
            if std::mem::replace(&mut previous, own_key.to_vec()) == own_key
                && must_be_unique(state.role, &state.schema, own_key)
            {
                return Err(bad("is unique, and has a second row in"));
            }
            if table.contains(row_key)? { Ok(()) } else { Err(bad("has no row for its entry")) }
        })
    }

    /// If the index has every entry that it should, and no more than that, it has no other.
    fn compare(&mut self, index: &Index, attached: &Attached, entries: u64) -> Result<()> {
        let (table, view, mut found) = (self.table, self.view, 0);
        let values = table.values(view);
        self.visit(&table.table.rows, KeyRange::all(), |checker, row| {
            let bytes = values.load(row)?;
            for key in
                IndexedValue::new(table.state(), row.key, &bytes).entries(&*attached.keys_of)?
            {
                match view.get_encoded(index, &key)? {
                    Some(_) => found += 1,
                    None => checker.fault(out_of_step(&index.state, &key, "lacks the entry")),
                }
            }
            Ok(())
        })?;
        if found < entries {
            let (name, extra) = (index.name(), entries - found);
            self.fault(format_args!(
                "{name:?} has {extra} entries that its function does not give"
            ));
        }
        self.report.indexes_compared += 1;
        Ok(())
    }
}

impl fmt::Display for TableReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_sound() {
            return f.write_str(&self.faults.join("\n"));
        }
        let TableReport { rows, large_values, indexes_compared, indexes_unattached, .. } = self;
        let indexes = indexes_compared + indexes_unattached;
        write!(
            f,
            "the table's parts agree (rows: {rows}, large values: {large_values}, secondary indexes: {indexes})"
        )?;
        match indexes_unattached {
            0 => Ok(()),
            count => write!(
                f,
                "; only the program that has their functions can compare {count} of those in full"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::keys::encoded;
    use super::super::scope::Scope;
    use super::*;
    use crate::Table;

    #[test]
    fn a_row_that_cannot_be_read_is_a_fault() {
        let (key, too_high) = (encoded::<u8>(&1_u8), encoded::<u16>(&300_u16));
        for (key, value, fault) in [
            (&[][..], &b"text"[..], "has the key (), which cannot be read"),
            (&too_high, b"text", "has the key (300), which cannot be read as u8"),
            (&key, b"\xFF", "cannot be decoded"),
        ] {
            let db = Database::in_memory().unwrap();
            let table: Table<u8, String> = db.table("t").unwrap();
            table.scope.access().put(key, value).unwrap();
            assert!(table.iter().unwrap().next().unwrap().is_err());
            let report = db.check_table("t").unwrap();
            assert!(report.faults.len() == 1 && report.faults[0].contains(fault), "{report}");
        }
    }
}
