//! A table of numbered accounts, as each engine keeps one.

use std::path::Path;

use anyhow::{Context, Result};
use highkey::{Database, Index, IndexOptions, Options, View};

/// What each account holds at first.
pub(super) const BALANCE: i64 = 1000;

pub(super) trait Store: Sync {
    /// Opens a snapshot, and reads one balance through it.
    fn balance(&self, account: u32) -> Result<i64>;

    /// Reads two different accounts and moves 1 between them, in one transaction.
    fn transfer(&self, from: u32, to: u32, durable: bool) -> Result<()>;

    /// The sum of all balances.
    fn total(&self) -> Result<i64>;
}

/// An engine's name, and how to make its store of this many accounts in an empty folder.
pub(super) type Maker = (&'static str, fn(&Path, u32) -> Result<Box<dyn Store>>);

pub(super) struct Highkey {
    pub(super) index: Index,
    pub(super) db: Database,
}

impl Highkey {
    pub(super) const MAKER: Maker = ("highkey", |folder, accounts| {
        Ok(Box::new(Highkey::new(&Options::new(), folder, accounts)?))
    });

    pub(super) fn new(options: &Options, folder: &Path, accounts: u32) -> Result<Highkey> {
        let db = options.open(folder)?;
        let index =
            db.create_index("accounts", IndexOptions::new("id:int8;balance:int8").unique())?;
        (0..accounts).try_for_each(|id| index.insert_with(id, 0, BALANCE).map(drop))?;
        db.checkpoint()?;
        Ok(Highkey { index, db })
    }

    pub(super) fn read(&self, view: &View, account: u32) -> Result<i64> {
        view.value(&self.index, account)?.context("an account is missing")
    }
}

impl Store for Highkey {
    fn balance(&self, account: u32) -> Result<i64> {
        self.read(&*self.db.snapshot()?, account)
    }

    fn transfer(&self, from: u32, to: u32, durable: bool) -> Result<()> {
        self.db.try_transact(|tx| {
            let balances = [self.read(tx, from)? - 1, self.read(tx, to)? + 1];
            tx.set_durable(durable);
            tx.put(&self.index, from, 0, balances[0])?;
            Ok(tx.put(&self.index, to, 0, balances[1])?)
        })
    }

    fn total(&self) -> Result<i64> {
        Ok(self.index.scan()?.map_rows(|row| row.included::<i64>()).sum::<Result<_, _>>()?)
    }
}
