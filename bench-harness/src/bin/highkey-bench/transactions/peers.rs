//! The accounts in LMDB, redb and fjall, with integer keys where the engine has them.

#![allow(unsafe_code)]

use std::path::Path;

use anyhow::{Context, Result};
use fjall::{
    KeyspaceCreateOptions, OptimisticTxDatabase, OptimisticTxKeyspace, PersistMode, Readable,
};
use heed::byteorder::{BE, NativeEndian};
use heed::types::{I64, U32};
use heed::{CommitOrAbort, Env, EnvOpenOptions, PutFlags};
use redb::{Durability, ReadableDatabase, ReadableTable, TableDefinition};

use super::store::{BALANCE, Maker, Store};

pub(super) const LMDB: Maker = ("LMDB", Lmdb::create);
pub(super) const REDB: Maker = ("redb", Redb::create);
pub(super) const FJALL: Maker = ("fjall", Fjall::create);

const MISSING: &str = "an account is missing";

struct Lmdb {
    env: Env,
    accounts: heed::Database<'static, U32<BE>, I64<NativeEndian>>,
}

impl Lmdb {
    fn create(folder: &Path, count: u32) -> Result<Box<dyn Store>> {
        // SAFETY: the folder is new and private to this engine, so nothing else changes the mapped file.
        let env = unsafe { EnvOpenOptions::new().map_size(64 << 30).max_dbs(1).open(folder)? };
        let created = env.create_databases_and_commit(env.write_txn()?, |opener, txn| {
            let mut options = opener.database_options().types::<U32<BE>, I64<NativeEndian>>();
            options.name("accounts").create(txn).map(CommitOrAbort::<_, ()>::Commit)
        });
        let (accounts, mut txn) = (created?.unwrap_commit(), env.write_txn()?);
        (0..count).try_for_each(|id| {
            accounts.put_with_flags(&mut txn, PutFlags::APPEND, &id, &BALANCE)
        })?;
        txn.commit()?;
        Ok(Box::new(Lmdb { env, accounts }))
    }
}

impl Store for Lmdb {
    fn balance(&self, account: u32) -> Result<i64> {
        self.accounts.get(&*self.env.read_txn()?, &account)?.context(MISSING)
    }

    /// LMDB chooses durability for a whole environment, and here it is on.
    fn transfer(&self, from: u32, to: u32, _durable: bool) -> Result<()> {
        let mut txn = self.env.write_txn()?;
        for (account, change) in [(from, -1), (to, 1)] {
            let balance = self.accounts.get(&txn, &account)?.context(MISSING)?;
            self.accounts.put(&mut txn, &account, &(balance + change))?;
        }
        Ok(txn.commit()?)
    }

    fn total(&self) -> Result<i64> {
        self.accounts.iter(&*self.env.read_txn()?)?.map(|pair| Ok(pair?.1)).sum()
    }
}

struct Redb(redb::Database);

const ACCOUNTS: TableDefinition<u32, i64> = TableDefinition::new("accounts");

impl Redb {
    fn create(folder: &Path, count: u32) -> Result<Box<dyn Store>> {
        let db = redb::Database::create(folder.join("accounts"))?;
        let txn = db.begin_write()?;
        let mut table = txn.open_table(ACCOUNTS)?;
        (0..count).try_for_each(|id| table.insert(id, BALANCE).map(drop))?;
        drop(table);
        txn.commit()?;
        Ok(Box::new(Redb(db)))
    }
}

impl Store for Redb {
    fn balance(&self, account: u32) -> Result<i64> {
        Ok(self.0.begin_read()?.open_table(ACCOUNTS)?.get(account)?.context(MISSING)?.value())
    }

    fn transfer(&self, from: u32, to: u32, durable: bool) -> Result<()> {
        let mut txn = self.0.begin_write()?;
        txn.set_durability(if durable { Durability::Immediate } else { Durability::None })?;
        let mut table = txn.open_table(ACCOUNTS)?;
        for (account, change) in [(from, -1), (to, 1)] {
            let balance = table.get(account)?.context(MISSING)?.value();
            table.insert(account, balance + change)?;
        }
        drop(table);
        Ok(txn.commit()?)
    }

    fn total(&self) -> Result<i64> {
        self.0.begin_read()?.open_table(ACCOUNTS)?.iter()?.map(|pair| Ok(pair?.1.value())).sum()
    }
}

struct Fjall {
    accounts: OptimisticTxKeyspace,
    db: OptimisticTxDatabase,
}

impl Fjall {
    fn create(folder: &Path, count: u32) -> Result<Box<dyn Store>> {
        let db = OptimisticTxDatabase::builder(folder).cache_size(1 << 30).open()?;
        let accounts = db.keyspace("accounts", KeyspaceCreateOptions::default)?;
        // Straight into one sorted run, which is its best state.
        let mut run = accounts.inner().start_ingestion()?;
        (0..count).try_for_each(|id| run.write(id.to_be_bytes(), BALANCE.to_ne_bytes()))?;
        run.finish()?;
        Ok(Box::new(Fjall { accounts, db }))
    }

    fn read(&self, view: &impl Readable, account: u32) -> Result<i64> {
        number(&view.get(&self.accounts, account.to_be_bytes())?.context(MISSING)?)
    }
}

fn number(bytes: &[u8]) -> Result<i64> {
    Ok(i64::from_ne_bytes(bytes.try_into()?))
}

impl Store for Fjall {
    fn balance(&self, account: u32) -> Result<i64> {
        self.read(&self.db.read_tx(), account)
    }

    fn transfer(&self, from: u32, to: u32, durable: bool) -> Result<()> {
        loop {
            let mut tx = self.db.write_tx()?.durability(durable.then_some(PersistMode::SyncData));
            for (account, change) in [(from, -1), (to, 1)] {
                let balance = self.read(&tx, account)? + change;
                tx.insert(&self.accounts, account.to_be_bytes(), balance.to_ne_bytes());
            }
            if tx.commit()?.is_ok() {
                return Ok(());
            }
        }
    }

    fn total(&self) -> Result<i64> {
        self.db.read_tx().iter(&self.accounts).map(|item| number(&item.value()?)).sum()
    }
}
