//! What the server is, and which indexes it has. Nothing here locks a user's table.

use std::thread;
use std::time::Duration;

use postgres::error::SqlState;

use super::{Session, qualified};
use crate::error::Failure;

/// A snapshot that is still the oldest after this long is taken to be held.
const HELD_FOR: Duration = Duration::from_millis(500);

const FACTS: &str = "
    select current_database()::text, current_setting('server_version'),
           current_setting('server_version_num')::int4, current_setting('block_size')::int4";

/// pageinspect's own function, whose second argument's type depends on its version.
const PAGE_READER: &str = "
    select n.nspname::text, format_type(p.proargtypes[1], null)
    from pg_extension e
    join pg_depend d on d.refobjid = e.oid and d.refclassid = 'pg_extension'::regclass
    join pg_proc p on p.oid = d.objid and d.classid = 'pg_proc'::regclass
    join pg_namespace n on n.oid = p.pronamespace
    where e.extname = 'pageinspect' and p.proname = 'get_raw_page' and p.pronargs = 2";

/// The oldest transaction that `VACUUM` must wait for, if any other has run since.
const HORIZON: &str = "
    select holder, xid::text from (
        select 'process ' || pid, unnest(array[backend_xmin, backend_xid]) from pg_stat_activity
        where pid <> pg_backend_pid() and (datname = current_database() or datname is null)
          and backend_type is distinct from 'autovacuum worker'
        union all select 'replication slot ' || quote_ident(slot_name), xmin from pg_replication_slots
        union all select 'a prepared transaction', transaction from pg_prepared_xacts
        where database = current_database()
    ) holders (holder, xid) where xid is not null and age(xid) > 0 order by age(xid) desc limit 1";

const INDEXES: &str = "
    select i.indexrelid, n.nspname::text, c.relname::text, t.relname::text, h.inhparent,
           n.nspname ~ '^pg_' or n.nspname = 'information_schema',
           case when m.amname <> 'btree' then 'it is a ' || m.amname || ' index, not a B-tree'
                when c.relkind = 'I' then 'it is partitioned, and each partition''s index counts on its own'
                when not i.indisvalid then 'it is invalid: a concurrent build failed, or is running'
                when c.relpersistence = 't' then 'it is temporary'
                when c.relpersistence = 'u' and pg_is_in_recovery()
                then 'it is unlogged, so a standby has no copy'
           end
    from pg_index i
    join pg_class c on c.oid = i.indexrelid
    join pg_class t on t.oid = i.indrelid
    join pg_namespace n on n.oid = c.relnamespace
    join pg_am m on m.oid = c.relam
    left join pg_inherits h on h.inhrelid = i.indexrelid
    order by 2, 4, 3";

#[derive(Debug)]
pub(crate) struct Facts {
    pub(crate) database: String,
    pub(crate) version: String,
    pub(crate) major: i32,
    pub(crate) block_size: i32,
}

/// An index as the catalog lists it.
#[derive(Clone, Debug)]
pub(crate) struct Listed {
    pub(crate) oid: u32,
    pub(crate) schema: String,
    pub(crate) name: String,
    pub(crate) table: String,
    /// The partitioned index that it is a part of.
    pub(crate) parent: Option<u32>,
    pub(crate) is_system: bool,
    /// Why it cannot be surveyed.
    pub(crate) unfit: Option<String>,
}

impl Listed {
    /// Whether a user means this index: by its name, with or without its schema, bare or quoted.
    pub(crate) fn is_called(&self, given: &str) -> bool {
        let forms = |name: &str| [name.to_owned(), super::quote(name)];
        let in_schema = |name: &String| {
            forms(&self.schema).iter().any(|schema| given == format!("{schema}.{name}"))
        };
        forms(&self.name).iter().any(|name| given == name || in_schema(name))
    }
}

/// How to call pageinspect.
#[derive(Debug)]
pub(crate) struct PageReader {
    function: String,
    block_type: String,
}

impl PageReader {
    pub(super) fn call(&self, relation: &str, block: &str) -> String {
        format!("{}({relation}::regclass::text, {block}::{})", self.function, self.block_type)
    }
}

impl Session {
    pub(crate) fn facts(&mut self) -> Result<Facts, Failure> {
        let row = self.begin()?.query_one(FACTS, &[])?;
        let (database, version, block_size) = (row.get(0), row.get(1), row.get(3));
        Ok(Facts { database, version, major: row.get::<_, i32>(2) / 10_000, block_size })
    }

    /// The way to read pages, or why there is none.
    pub(crate) fn page_reader(&mut self) -> Result<Result<PageReader, &'static str>, Failure> {
        let mut transaction = self.begin()?;
        let Some(row) = transaction.query_opt(PAGE_READER, &[])? else {
            return Ok(Err("the pageinspect extension is not installed in this database"));
        };
        let function = qualified(row.get(0), "get_raw_page");
        let reader = PageReader { function, block_type: row.get(1) };
        // Managed servers have their own rules for who may, so only trying tells.
        let trial = format!("select {}", reader.call("'pg_class_oid_index'", "0"));
        match transaction.batch_execute(&trial) {
            Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
                Ok(Err("only a superuser may use pageinspect"))
            }
            other => Ok(other.map(|()| Ok(reader))?),
        }
    }

    /// Who keeps dead rows from being removed, if anyone does for more than a moment.
    pub(crate) fn snapshot_holder(&mut self) -> Result<Option<String>, Failure> {
        let Some(first) = self.horizon()? else { return Ok(None) };
        thread::sleep(HELD_FOR);
        Ok(self.horizon()?.filter(|second| second.1 == first.1).map(|(holder, _)| holder))
    }

    fn horizon(&mut self) -> Result<Option<(String, String)>, Failure> {
        match self.begin()?.query_opt(HORIZON, &[]).map_err(Failure::from) {
            Err(Failure::Denied(_)) => Ok(None),
            row => Ok(row?.map(|row| (row.get(0), row.get(1)))),
        }
    }

    pub(crate) fn indexes(&mut self) -> Result<Vec<Listed>, Failure> {
        let listed = |row: &postgres::Row| Listed {
            oid: row.get(0),
            schema: row.get(1),
            name: row.get(2),
            table: row.get(3),
            parent: row.get(4),
            is_system: row.get(5),
            unfit: row.get(6),
        };
        Ok(self.begin()?.query(INDEXES, &[])?.iter().map(listed).collect())
    }
}
