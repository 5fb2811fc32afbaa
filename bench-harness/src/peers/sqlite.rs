//! SQLite, as one table whose primary key is the key, and the row id too where keys repeat.
//!
//! Statements are prepared once, a batch of reads shares one transaction, and the connection keeps
//! its lock. The journal is a write-ahead log that is synced at each commit, and checkpointed as
//! often as highkey's. Unless its cache is limited, it has room for the whole file and maps it too.

use anyhow::{Result, ensure};
use rusqlite::{CachedStatement, Connection, Statement};

use super::codec::{AMPLE_BYTES, CHECKPOINT_BYTES, Codec};
use super::engine::{Change, Contender, Digest, Engine, Entry, Setup, Writer};
use super::key::Key;

const PAGE_BYTES: usize = 4096;

struct Sqlite {
    connection: Connection,
    form: Form,
    /// The key's columns, and as many parameters.
    columns: String,
    parameters: String,
    /// The primary key's columns.
    order: String,
}

/// The columns that a key takes.
#[derive(Clone, Copy)]
enum Form {
    Integers,
    Blob,
}

pub(super) fn contenders<K: Key + ?Sized>() -> Vec<Contender<K>> {
    let integers = K::WIDTH.map(|_| ("integer columns", Form::Integers));
    let blob = (K::WIDTH.is_none() || K::COLUMNS > 1).then_some(("one blob", Form::Blob));
    let contender = |(name, form)| Contender::new("SQLite", name, move |it| open::<K>(it, form));
    integers.into_iter().chain(blob).map(contender).collect()
}

fn open<K: Key + ?Sized>(setup: Setup<'_>, form: Form) -> Result<Sqlite> {
    let list = |item: fn(usize) -> String| {
        (1..=form.columns::<K>()).map(item).collect::<Vec<_>>().join(", ")
    };
    let (columns, parameters) = (list(|n| format!("c{n}")), list(|n| format!("?{n}")));
    let order = if K::UNIQUE { columns.clone() } else { format!("{columns}, tid") };
    let table = match form {
        // Its fastest table, whose key is its own row id.
        Form::Integers if K::UNIQUE && K::COLUMNS == 1 => "(c1 INTEGER PRIMARY KEY, tid)".into(),
        _ => format!("({columns}, tid, PRIMARY KEY ({order})) WITHOUT ROWID"),
    };
    let cache_kib = setup.cache_bytes.unwrap_or(AMPLE_BYTES) >> 10;
    let mapped = if setup.cache_bytes.is_some() { 0 } else { AMPLE_BYTES };
    let checkpoint_pages = CHECKPOINT_BYTES / PAGE_BYTES;
    let connection = Connection::open(setup.folder.join("index"))?;
    connection.execute_batch(&format!(
        "PRAGMA page_size = {PAGE_BYTES}; PRAGMA locking_mode = EXCLUSIVE;
         PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA wal_autocheckpoint = {checkpoint_pages};
         PRAGMA cache_size = -{cache_kib}; PRAGMA mmap_size = {mapped};
         CREATE TABLE IF NOT EXISTS entries {table}"
    ))?;
    Ok(Sqlite { connection, form, columns, parameters, order })
}

impl Form {
    #[inline]
    fn columns<K: Key + ?Sized>(self) -> usize {
        match self {
            Form::Integers => K::COLUMNS,
            Form::Blob => 1,
        }
    }

    /// Sets the first parameters to a key, given its bytes.
    #[inline]
    fn bind<K: Key + ?Sized>(self, statement: &mut Statement<'_>, key: &[u8]) -> Result<()> {
        let (Form::Integers, Some(width)) = (self, K::WIDTH) else {
            return Ok(statement.raw_bind_parameter(1, key)?);
        };
        for (parameter, column) in (1..).zip(key.chunks_exact(width / K::COLUMNS)) {
            let number = match column.len() {
                4 => i32::decode(column, |&number| number.into())?,
                _ => i64::decode(column, |&number| number)?,
            };
            statement.raw_bind_parameter(parameter, number)?;
        }
        Ok(())
    }

    /// Runs a query for whole entries.
    #[inline]
    fn read<K: Key + ?Sized>(self, query: &mut Statement<'_>, digest: &mut Digest) -> Result<()> {
        let (mut rows, mut bytes) = (query.raw_query(), Vec::new());
        while let Some(row) = rows.next()? {
            let tid = row.get_ref(self.columns::<K>())?.as_i64()? as u64;
            let (Form::Integers, Some(width)) = (self, K::WIDTH) else {
                K::decode(row.get_ref(0)?.as_blob()?, |key| digest.add(key, tid))?;
                continue;
            };
            bytes.clear();
            for column in 0..K::COLUMNS {
                let number = row.get_ref(column)?.as_i64()?;
                match width / K::COLUMNS {
                    4 => i32::try_from(number)?.encode(&mut bytes),
                    _ => number.encode(&mut bytes),
                }
            }
            K::decode(&bytes, |key| digest.add(key, tid))?;
        }
        Ok(())
    }
}

struct Session<'a, K: ?Sized> {
    form: Form,
    codec: Codec<K>,
    get: CachedStatement<'a>,
    put: CachedStatement<'a>,
    delete: CachedStatement<'a>,
}

impl Sqlite {
    /// Runs `work` in one transaction. `put` is the statement that adds an entry.
    fn session<K: Key + ?Sized>(
        &self,
        put: &str,
        work: impl FnOnce(&mut Session<'_, K>) -> Result<()>,
    ) -> Result<()> {
        let Sqlite { connection, form, columns, parameters, .. } = self;
        let found = format!("FROM entries WHERE ({columns}) = ({parameters})");
        let first = if K::UNIQUE { "" } else { "ORDER BY tid LIMIT 1" };
        let transaction = connection.unchecked_transaction()?;
        work(&mut Session {
            form: *form,
            codec: Codec::new(),
            get: connection.prepare_cached(&format!("SELECT tid {found} {first}"))?,
            put: connection.prepare_cached(put)?,
            delete: connection.prepare_cached(&format!("DELETE {found} AND tid = ?"))?,
        })?;
        Ok(transaction.commit()?)
    }

    fn insert_statement(&self) -> String {
        format!("INSERT INTO entries VALUES ({}, ?)", self.parameters)
    }

    /// Prepares a query whose rows come in the index's order.
    fn select(&self, filter: &str, limit: &str) -> Result<Statement<'_>> {
        let query = format!("SELECT * FROM entries {filter} ORDER BY {} {limit}", self.order);
        Ok(self.connection.prepare(&query)?)
    }
}

#[inline]
fn execute<K: Key + ?Sized>(
    statement: &mut Statement<'_>,
    form: Form,
    key: &[u8],
    row: u64,
) -> Result<()> {
    form.bind::<K>(statement, key)?;
    statement.raw_bind_parameter(form.columns::<K>() + 1, row as i64)?;
    Ok(statement.raw_execute().map(drop)?)
}

impl<K: Key + ?Sized> Writer<K> for Session<'_, K> {
    #[inline]
    fn get(&mut self, key: &K) -> Result<Option<u64>> {
        self.form.bind::<K>(&mut self.get, self.codec.bare(key))?;
        let found = self.get.raw_query().next()?.map(|row| row.get::<_, i64>(0)).transpose()?;
        Ok(found.map(|row| row as u64))
    }

    #[inline]
    fn put(&mut self, key: &K, row: u64) -> Result<()> {
        execute::<K>(&mut self.put, self.form, self.codec.bare(key), row)
    }

    #[inline]
    fn delete(&mut self, key: &K, row: u64) -> Result<()> {
        execute::<K>(&mut self.delete, self.form, self.codec.bare(key), row)
    }
}

impl<K: Key + ?Sized> Engine<K> for Sqlite {
    fn insert(&mut self, entries: &[Entry<'_, K>]) -> Result<()> {
        self.session(&self.insert_statement(), |session| {
            entries.iter().try_for_each(|&(key, row)| session.put(key, row))
        })
    }

    fn change(&mut self, changes: &[Change<'_, K>], answers: &mut Vec<Option<u64>>) -> Result<()> {
        let Sqlite { columns, parameters, form, .. } = self;
        let row = form.columns::<K>() + 1;
        let put = match K::UNIQUE {
            true => format!("UPDATE entries SET tid = ?{row} WHERE ({columns}) = ({parameters})"),
            false => self.insert_statement(),
        };
        self.session(&put, |session| session.apply(changes, answers))
    }

    fn finish_writes(&mut self) -> Result<()> {
        let checkpoint = "PRAGMA wal_checkpoint(RESTART)";
        let blocked: bool = self.connection.query_row(checkpoint, [], |row| row.get(0))?;
        ensure!(!blocked, "the checkpoint did not finish");
        Ok(())
    }

    fn compact(&mut self) -> Result<()> {
        Ok(self.connection.execute_batch("VACUUM")?)
    }

    fn look_up(&self, keys: &[&K], answers: &mut Vec<Option<u64>>) -> Result<()> {
        self.session(&self.insert_statement(), |session| {
            keys.iter().try_for_each(|&key| session.get(key).map(|row| answers.push(row)))
        })
    }

    fn ranges(&self, starts: &[&K], length: usize, digest: &mut Digest) -> Result<()> {
        let (_transaction, mut codec) = (self.connection.unchecked_transaction()?, Codec::new());
        let filter = format!("WHERE ({}) >= ({})", self.columns, self.parameters);
        let mut query = self.select(&filter, &format!("LIMIT {length}"))?;
        starts.iter().try_for_each(|&key| {
            self.form.bind::<K>(&mut query, codec.bare(key))?;
            self.form.read::<K>(&mut query, digest)
        })
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        self.form.read::<K>(&mut self.select("", "")?, digest)
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(self.connection.close().map_err(|(_, error)| error)?)
    }
}
