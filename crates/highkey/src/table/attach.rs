//! Builds, attaches and drops secondary indexes.

use std::sync::Arc;

use highkey_core::{Error, Result, Tid};
use highkey_key::Schema;
use highkey_nbtree::{Cursor, KeyRange};
use highkey_page::Entry;

use super::entries::{IndexedValue, must_be_unique, not_unique};
use super::scope::Access;
use crate::open_index::Fill;
use crate::open_index::file::IndexFile;
use crate::open_index::state::IndexState;
use crate::open_table::{Attached, KeysOf};
use crate::table_format::{self, LARGE, Part};
use crate::{IndexOptions, invalid};

impl Access<'_> {
    /// Has the index of this name kept by `keys_of` from now on, and builds it if it is new.
    pub(super) fn attach(
        self,
        name: &str,
        part: Part,
        schema: &Schema,
        keys_of: Arc<KeysOf>,
    ) -> Result<Arc<IndexState>> {
        let (table, engine) = (self.state(), self.engine());
        let name = table_format::secondary_name(table.name(), name);
        table.rows.reservation.wait();
        let _alone = table.defining.lock();
        table.rows.pin()?;
        let list = |index: &Arc<IndexState>, is_new: bool| {
            table.change_indexes(|indexes| {
                indexes.version += u64::from(is_new);
                indexes.unattached.iter_mut().for_each(|names| names.retain(|it| *it != name));
                indexes.attached.retain(|it| it.index.name != name);
                indexes.attached.push(Attached { index: index.clone(), keys_of: keys_of.clone() });
            })
        };
        match engine.catalog.index(&name) {
            Err(Error::NoSuchIndex { .. }) if engine.files.journal().is_writable() => {
                engine.take_stock(table)?;
                engine.lifecycle.check_name_is_free(&engine.catalog.lock(), &name)?;
                let no_writes = table.rows.file_lock.write();
                let rows = table.rows.locked_file(no_writes.get())?;
                self.build(&name, part, schema, rows, &*keys_of).inspect(|index| list(index, true))
            }
            found => expect_same(found?, &part).inspect(|index| list(index, false)),
        }
    }

    /// The caller keeps the table's writers out.
    fn build(
        self,
        name: &str,
        part: Part,
        schema: &Schema,
        rows: &IndexFile,
        keys_of: &KeysOf,
    ) -> Result<Arc<IndexState>> {
        let (mut sorter, mut rows) =
            (self.engine().files.sorter(), Cursor::new(rows, KeyRange::all()));
        while let Some(row) = rows.next()? {
            let entries =
                |bytes: &[u8]| IndexedValue::new(self.state(), row.key, bytes).entries(keys_of);
            let keys = match row.tid {
                LARGE => self.with_value(row.key, |bytes| entries(&bytes))?.unwrap_or_default(),
                _ => entries(row.included)?,
            };
            // Until it is sorted, an entry's row id says where the index's own key ends.
            keys.iter().try_for_each(|key| {
                sorter.push(Entry::new(key, Tid((key.len() - row.key.len()) as u64)))
            })?;
        }
        let (role, mut previous) = (Some(part.role), Vec::new());
        let fill = Fill::Sorted(Box::new(|add| {
            sorter.finish(|entry| {
                let own_key = &entry.key[..entry.tid.0 as usize];
                if own_key == previous && must_be_unique(role, schema, own_key) {
                    return Err(not_unique(name, schema, own_key));
                }
                own_key.clone_into(&mut previous);
                add(Entry::new(entry.key, Tid(0)))
            })
        }));
        self.engine().create_part(name, IndexOptions::new(schema), part, Some(fill))
    }

    /// The drop is durable before any writer leaves the index out.
    pub(super) fn drop_index(self, name: &str) -> Result<()> {
        let (table, engine) = (self.state(), self.engine());
        let name = table_format::secondary_name(table.name(), name);
        table.rows.pin()?;
        if !engine
            .catalog
            .lock()
            .listings()
            .part_named(&name)
            .is_some_and(|it| it.role.is_secondary())
        {
            return Err(Error::NoSuchIndex { name });
        }
        engine.lifecycle.drop_index(&name)?;
        let _alone = table.defining.lock();
        table.change_indexes(|indexes| {
            indexes.unattached.iter_mut().for_each(|names| names.retain(|it| *it != name));
            indexes.attached.retain(|it| it.index.pin().is_ok());
        });
        Ok(())
    }
}

fn expect_same(index: Arc<IndexState>, wanted: &Part) -> Result<Arc<IndexState>> {
    let name = index.name.clone();
    match index.settings().0.part {
        Some(stored) if stored == *wanted => Ok(index),
        Some(stored) => {
            Err(Error::WrongType { name, stored: stored.to_string(), wanted: wanted.to_string() })
        }
        None => Err(invalid(format_args!("{name:?} is the name of an index that is of no table"))),
    }
}
