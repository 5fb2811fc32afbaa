//! Opens, creates and drops tables.
//!
//! A table exists while its tree of rows does. That is made last and dropped first, and recovery drops
//! any other tree that it finds without it. So both are atomic.

use std::sync::Arc;

use highkey_core::{Error, Lsn, Result, Tid};
use highkey_key::{AsKey, KeyBuf, Schema};
use highkey_nbtree::{Cursor, KeyRange, Uniqueness};
use highkey_page::Entry;

use super::large;
use crate::engine::Engine;
use crate::open_index::Fill;
use crate::open_index::state::IndexState;
use crate::open_table::TableState;
use crate::table_format::{self, Part, Role};
use crate::{IndexOptions, invalid};

/// Leaves room for the names of its other trees.
const MAX_NAME_BYTES: usize = 200;

impl Engine {
    /// The table of this name, with whatever types.
    pub(super) fn table(&self, name: &str) -> Result<Arc<TableState>> {
        let (mut open, mut catalog) = (self.tables.by_name.lock(), self.catalog.lock());
        let role_of = |name| catalog.listings().part_named(name).map(|part| part.role);
        let ledger_name = table_format::ledger_name(name);
        match (role_of(name), role_of(&ledger_name)) {
            (Some(Role::Rows), Some(Role::Ledger)) => {}
            (None, _) if catalog.listings().find(name).is_some() => {
                return Err(invalid(format_args!("{name:?} is an index, not a table")));
            }
            _ => return Err(Error::NoSuchTable { name: name.to_owned() }),
        }
        let (rows, ledger) = (catalog.index(name)?, catalog.index(&ledger_name)?);
        let is_current = |it: &&Arc<TableState>| {
            Arc::ptr_eq(&it.rows, &rows) && Arc::ptr_eq(&it.ledger, &ledger)
        };
        if let Some(table) = open.get(name).filter(is_current) {
            return Ok(table.clone());
        }
        let table = Arc::new(TableState::new(&self.catalog, rows, ledger));
        open.insert(name.to_owned(), table.clone());
        Ok(table)
    }

    /// The same, which is created with `rows` and `schema` if there is none and that can be done.
    pub(super) fn ensure_table(&self, rows: Part, schema: &Schema) -> Result<Arc<TableState>> {
        let name = &rows.table.clone();
        let is_missing = |found: &Result<_>| {
            matches!(found, Err(Error::NoSuchTable { .. })) && self.files.journal().is_writable()
        };
        let found = self.table(name);
        if !is_missing(&found) {
            return found;
        }
        let _alone = self.tables.defining.lock();
        let found = self.table(name);
        if !is_missing(&found) {
            return found;
        }
        if self.catalog.lock().listings().part_named(name).is_some_and(|it| it.role == Role::Rows) {
            self.create_ledger(name, self.count_rows(name)?)?;
            return self.table(name);
        }
        if name.len() > MAX_NAME_BYTES || name.contains(Part::SEPARATORS) {
            return Err(invalid(format_args!(
                "{name:?} cannot name a table; use up to {MAX_NAME_BYTES} bytes, without # or /"
            )));
        }
        self.lifecycle.check_name_is_free(&self.catalog.lock(), name)?;
        self.drop_parts(name)?;
        self.create_ledger(name, 0)?;
        let options = IndexOptions::new(schema).with_uniqueness(Uniqueness::NullsNotDistinct);
        self.create_part(name, options, rows, None)?;
        self.table(name)
    }

    /// For a table whose ledger was damaged, and has been salvaged away.
    fn count_rows(&self, name: &str) -> Result<i64> {
        let (mut rows, mut count) =
            (Cursor::new(self.catalog.index(name)?.pin()?, KeyRange::all()), 0);
        while rows.next()?.is_some() {
            count += 1;
        }
        Ok(count)
    }

    fn create_ledger(&self, table: &str, rows: i64) -> Result<()> {
        let (key, mut count) = (table_format::count_key(0), KeyBuf::new());
        rows.encode_key(&mut count);
        let fill =
            Fill::Sorted(Box::new(|add| add(Entry { key: &key, tid: Tid(0), included: &count })));
        let (options, part) =
            (IndexOptions::new(table_format::LEDGER_SCHEMA), Part::new(table, Role::Ledger));
        self.create_part(&table_format::ledger_name(table), options, part, Some(fill)).map(drop)
    }

    pub(super) fn create_part(
        &self,
        name: &str,
        options: IndexOptions,
        part: Part,
        fill: Option<Fill<'_>>,
    ) -> Result<Arc<IndexState>> {
        let mut options = options.with_deduplication(false);
        options.part = Some(part);
        let policy = options.resolve_policy(&self.files.options().registry)?;
        self.lifecycle.create_index(name, &options, policy, fill)
    }

    pub(super) fn drop_table(&self, name: &str) -> Result<()> {
        self.checkpointer.admit_writer()?;
        self.catalog.index(name).iter().for_each(|rows| rows.reservation.wait());
        let _alone = self.tables.defining.lock();
        if self.catalog.lock().listings().part_named(name).is_none_or(|it| it.role != Role::Rows) {
            return self.table(name).map(drop);
        }
        // This waits for an index that is being built, and no other can be begun afterwards.
        self.lifecycle.drop_at_once(name)?;
        self.tables.by_name.lock().remove(name);
        self.drop_parts(name)
    }

    fn drop_parts(&self, table: &str) -> Result<()> {
        let parts = self.catalog.lock().listings().parts_of(table);
        parts.iter().try_for_each(|(name, _)| self.lifecycle.drop_at_once(name))
    }

    /// Fails unless every secondary index is attached.
    #[cold]
    pub(super) fn prepare_for_writes(&self, table: &TableState) -> Result<()> {
        if table.indexes().unattached.is_none() {
            let _alone = table.defining.lock();
            self.take_stock(table)?;
        }
        let indexes = table.indexes();
        indexes.unattached.iter().flatten().next().map_or(Ok(()), |name| {
            let (table, index) =
                (table.name().to_owned(), name[table.name().len() + 1..].to_owned());
            Err(Error::IndexNotAttached { table, index })
        })
    }

    /// Once, before a table is first written: learns its indexes, and the large values that were left
    /// unused. The caller holds the table's `defining`.
    pub(super) fn take_stock(&self, table: &TableState) -> Result<()> {
        if table.indexes().unattached.is_some() {
            return Ok(());
        }
        self.files.check_writable()?;
        let mut listed =
            Cursor::new(table.ledger.pin()?, KeyRange::prefix(&table_format::unused_values()));
        let mut unused = Vec::new();
        while let Some(entry) = listed.next()? {
            let id = table_format::id_in_unused_key(entry.key).ok_or_else(|| table.bad_ledger())?;
            // Only a standby's snapshots are older than this, and those do not need the value kept.
            unused.push((id, Lsn(0)..Lsn(0)));
        }
        table.unused.add(unused);
        let parts = self.catalog.lock().listings().parts_of(table.name());
        table.change_indexes(|indexes| {
            indexes.attached.retain(|it| it.index.pin().is_ok());
            let is_attached = |name| indexes.attached.iter().any(|it| it.index.name == name);
            let others =
                parts.iter().filter(|(name, role)| role.is_secondary() && !is_attached(&**name));
            indexes.unattached = Some(others.map(|(name, _)| name.clone()).collect());
        });
        Ok(())
    }

    /// Frees the large values of a table that nobody can read, without waiting for its next write.
    pub(crate) fn free_unused_values(&self, name: &str) -> Result<()> {
        let table = self.table(name)?;
        let alone = table.defining.lock();
        self.take_stock(&table)?;
        drop(alone);
        large::try_reclaim(self, &table)
    }
}
