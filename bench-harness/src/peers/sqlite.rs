//! SQLite, as a `WITHOUT ROWID` table whose primary key is the key's columns and the row id.
//!
//! Statements are prepared once, a batch of reads shares one transaction, and the connection keeps
//! its lock. The journal is a write-ahead log that is synced at each commit. Unless its cache is
//! limited, it has room for the whole file and maps it too.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use highkey::ColumnType;
use rusqlite::{Connection, Statement};

use super::{Contender, Digest, Engine, KeyForm, Keys, Kind, Setup};

const AMPLE_BYTES: usize = 1 << 30;

struct Sqlite {
    connection: Connection,
    path: PathBuf,
    /// The bytes that each integer column takes of a key. With none, the key is one blob.
    widths: Vec<usize>,
    /// The key's columns, and as many parameters.
    columns: String,
    parameters: String,
}

pub(super) fn contenders() -> Vec<Contender> {
    let configurations = [
        ("integer columns", KeyForm::FixedWidth),
        ("bare text", KeyForm::Text),
        ("one blob", KeyForm::Encoded),
    ];
    let contender = |(name, form)| {
        Contender::new("SQLite", name, form, Kind::Cached, move |it: &Setup<'_>| create(it, form))
    };
    configurations.map(contender).into()
}

fn create(setup: &Setup<'_>, form: KeyForm) -> Result<Sqlite> {
    let integers = setup.schema.key_columns().iter().filter(|_| form == KeyForm::FixedWidth);
    let widths: Vec<_> =
        integers.map(|it| if it.column_type() == ColumnType::Int4 { 4 } else { 8 }).collect();
    let list = |item: fn(usize) -> String| {
        (1..=widths.len().max(1)).map(item).collect::<Vec<_>>().join(", ")
    };
    let (columns, parameters) = (list(|n| format!("c{n}")), list(|n| format!("?{n}")));
    let path = setup.folder.join("index");
    let connection = Connection::open(&path)?;
    let cache_kib = setup.cache_bytes.unwrap_or(AMPLE_BYTES) >> 10;
    let mapped = if setup.cache_bytes.is_some() { 0 } else { AMPLE_BYTES };
    connection.execute_batch(&format!(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA cache_size = -{cache_kib}; PRAGMA mmap_size = {mapped};
         CREATE TABLE entries ({columns}, tid, PRIMARY KEY ({columns}, tid)) WITHOUT ROWID"
    ))?;
    Ok(Sqlite { connection, path, widths, columns, parameters })
}

impl Sqlite {
    fn key_columns(&self) -> usize {
        self.widths.len().max(1)
    }

    #[inline]
    fn bind(&self, statement: &mut Statement<'_>, mut key: &[u8]) -> Result<()> {
        if self.widths.is_empty() {
            statement.raw_bind_parameter(1, key)?;
        }
        for (parameter, &width) in (1..).zip(&self.widths) {
            let bytes;
            (bytes, key) = key.split_at(width);
            let value = bytes.iter().fold(0, |value, &byte| value << 8 | i64::from(byte));
            statement.raw_bind_parameter(parameter, value)?;
        }
        Ok(())
    }

    /// Prepares a query whose rows come in the index's order.
    fn select(&self, what: &str, filter: &str, limit: &str) -> Result<Statement<'_>> {
        let order = &self.columns;
        let query = format!("SELECT {what} FROM entries {filter} ORDER BY {order}, tid {limit}");
        Ok(self.connection.prepare(&query)?)
    }

    #[inline]
    fn read(&self, query: &mut Statement<'_>, key: &mut Vec<u8>, to: &mut Digest) -> Result<()> {
        let mut rows = query.raw_query();
        while let Some(row) = rows.next()? {
            let tid = row.get_ref(self.key_columns())?.as_i64()? as u64;
            if self.widths.is_empty() {
                to.add(row.get_ref(0)?.as_blob()?, tid);
                continue;
            }
            key.clear();
            for (column, width) in self.widths.iter().enumerate() {
                key.extend_from_slice(&row.get_ref(column)?.as_i64()?.to_be_bytes()[8 - width..]);
            }
            to.add(key, tid);
        }
        Ok(())
    }
}

impl Engine for Sqlite {
    fn load(&mut self, keys: &Keys, commit_every: usize) -> Result<()> {
        let insert = format!("INSERT INTO entries VALUES ({}, ?)", self.parameters);
        let mut insert = self.connection.prepare(&insert)?;
        for batch in keys.batches(commit_every) {
            let txn = self.connection.unchecked_transaction()?;
            for (key, tid) in batch {
                self.bind(&mut insert, key)?;
                insert.raw_bind_parameter(self.key_columns() + 1, tid as i64)?;
                insert.raw_execute()?;
            }
            txn.commit()?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<Option<u64>> {
        let blocked: bool =
            self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        ensure!(!blocked, "the checkpoint did not finish");
        Ok(Some(self.path.metadata()?.len()))
    }

    fn first_matches(&self, keys: &Keys, answers: &mut Vec<Option<u64>>) -> Result<()> {
        let _txn = self.connection.unchecked_transaction()?;
        let filter = format!("WHERE ({}) = ({})", self.columns, self.parameters);
        let mut query = self.select("tid", &filter, "LIMIT 1")?;
        for key in keys.iter() {
            self.bind(&mut query, key)?;
            let tid = query.raw_query().next()?.map(|row| row.get::<_, i64>(0)).transpose()?;
            answers.push(tid.map(|tid| tid as u64));
        }
        Ok(())
    }

    fn ranges(&self, starts: &Keys, length: usize, digest: &mut Digest) -> Result<()> {
        let (_txn, mut buffer) = (self.connection.unchecked_transaction()?, Vec::new());
        let filter = format!("WHERE ({}) >= ({})", self.columns, self.parameters);
        let mut query = self.select("*", &filter, &format!("LIMIT {length}"))?;
        starts.iter().try_for_each(|key| {
            self.bind(&mut query, key)?;
            self.read(&mut query, &mut buffer, digest)
        })
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        self.read(&mut self.select("*", "", "")?, &mut Vec::new(), digest)
    }
}
