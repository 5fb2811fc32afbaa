//! Accounts that are kept in three indexes, and transfers between them that keep the total.
//!
//! A reader that sees part of a transfer finds another total, or indexes that disagree. An account
//! with nothing in it has no entries, so transfers also split pages and empty them.

use std::collections::BTreeMap;

use anyhow::ensure;
use highkey::{
    CheckDepth, Database, HashOptions, Index, IndexOptions, Layout, Result, Transaction, View,
};
use rand::{Rng, RngExt};

use crate::rig::Rig;

const ACCOUNTS: u32 = 60;
const TOTAL: u64 = 1_000_000;
const NAMES: [&str; 3] = ["accounts", "by-balance", "hashed"];

/// Each account that has anything, with its balance.
pub(crate) type Balances = BTreeMap<u32, u64>;

#[derive(Clone)]
pub(crate) struct Bank {
    rig: Rig,
    /// The balance is both the included column and the row id.
    accounts: Index,
    /// The row id is the account.
    by_balance: Index,
    /// The row id is the balance.
    hashed: Index,
}

/// Shares out what some accounts hold among some of them.
pub(crate) struct Transfer {
    /// All the accounts in this range give up what they have.
    emptied: std::ops::Range<u32>,
    /// So do these, and then get it by these weights.
    weights: BTreeMap<u32, u64>,
}

impl Transfer {
    pub(crate) fn random(random: &mut impl Rng) -> Transfer {
        let start = random.random_range(0..ACCOUNTS);
        let (emptied, takers) = match random.random_range(0..10) {
            0 => (start..start + 25, 1),
            // Too much for one log record.
            1 => (0..0, 20),
            _ => (0..0, 3),
        };
        let taker = |_| (random.random_range(0..ACCOUNTS), random.random_range(1..100));
        Transfer { emptied, weights: (0..takers).map(taker).collect() }
    }

    fn shares(&self, sum: u64) -> Balances {
        let (mut left, whole) = (sum, self.weights.values().sum::<u64>());
        let mut shares = self.weights.clone();
        for share in shares.values_mut() {
            *share = *share * sum / whole;
            left -= *share;
        }
        *shares.values_mut().next().expect("someone takes it") += left;
        shares.retain(|_, share| *share > 0);
        shares
    }

    pub(crate) fn applied_to(&self, before: &Balances) -> Balances {
        let gives = |(account, _): &(u32, u64)| {
            self.emptied.contains(account) || self.weights.contains_key(account)
        };
        let (givers, mut after): (Balances, Balances) = before.clone().into_iter().partition(gives);
        after.extend(self.shares(givers.values().sum()));
        after
    }
}

impl Bank {
    pub(crate) fn create(rig: Rig, db: &Database, layout: Layout) -> Result<(Bank, Balances)> {
        let tree = |columns| IndexOptions::new(columns).with_layout(layout);
        let hash = HashOptions::new().with_seed(1).with_entries_per_bucket(4);
        db.create_index(NAMES[0], tree("key:text;balance:int8").unique())?;
        db.create_index(NAMES[1], tree("balance:int8,key:text").with_policy("dense"))?;
        db.create_index(NAMES[2], IndexOptions::new("key:text").with_hash(hash))?;
        let bank = Bank::of(rig, &*db.snapshot()?)?;
        let balances: Balances =
            (0..ACCOUNTS).step_by(3).map(|it| (it, TOTAL * 3 / u64::from(ACCOUNTS))).collect();
        db.transact(|tx| bank.write(tx, &Balances::new(), &balances))?;
        Ok((bank, balances))
    }

    pub(crate) fn of(rig: Rig, view: &View) -> Result<Bank> {
        let [accounts, by_balance, hashed] = NAMES.map(|name| view.index(name));
        Ok(Bank { rig, accounts: accounts?, by_balance: by_balance?, hashed: hashed? })
    }

    pub(crate) fn transfer(&self, tx: &mut Transaction, transfer: &Transfer) -> Result<()> {
        let range = self.rig.key(transfer.emptied.start)..self.rig.key(transfer.emptied.end);
        let scan = tx.range(&self.accounts, range)?;
        let mut before: Balances =
            scan.map_rows(|row| Ok((Rig::number(row)?, row.included()?))).collect::<Result<_>>()?;
        for &account in transfer.weights.keys() {
            let balance = tx.value(&self.accounts, self.rig.key(account))?;
            before.extend(balance.map(|balance: u64| (account, balance)));
        }
        self.write(tx, &before, &transfer.shares(before.values().sum()))
    }

    fn write(&self, tx: &mut Transaction, before: &Balances, after: &Balances) -> Result<()> {
        for (&account, &balance) in before {
            let key = self.rig.key(account);
            tx.delete(&self.by_balance, (balance, &key), u64::from(account))?;
            tx.delete(&self.hashed, &key, balance)?;
            if !after.contains_key(&account) {
                tx.delete(&self.accounts, &key, balance)?;
            }
        }
        for (&account, &balance) in after {
            let key = self.rig.key(account);
            tx.put(&self.accounts, &key, balance, balance)?;
            tx.insert(&self.by_balance, (balance, &key), u64::from(account))?;
            tx.insert(&self.hashed, &key, balance)?;
        }
        Ok(())
    }

    /// The balances, if they add up and every way of reading them agrees. An error of the database
    /// keeps its type.
    pub(crate) fn audit(&self, view: &View) -> anyhow::Result<Balances> {
        let rows =
            view.scan(&self.accounts)?.map_rows(|row| Ok((Rig::number(row)?, row.included()?)));
        let listed: Vec<(u32, u64)> = rows.collect::<Result<_>>()?;
        let total: u64 = listed.iter().map(|(_, balance)| balance).sum();
        ensure!(total == TOTAL, "the accounts hold {total}, not {TOTAL}");

        let rows = view.scan(&self.by_balance)?.keys::<(u64, String)>().rev();
        let rows = rows.map(|row| row.map(|((balance, _), account)| (account.0 as u32, balance)));
        let (mut by_balance, mut hashed) = (rows.collect::<Result<Vec<_>>>()?, Vec::new());
        view.for_each(&self.hashed, |row| {
            Rig::number(row).map(|it| hashed.push((it, row.tid().0)))
        })?;
        by_balance.sort_unstable();
        hashed.sort_unstable();
        ensure!(
            by_balance == listed && hashed == listed,
            "{listed:?}, {by_balance:?} and {hashed:?} differ"
        );

        let balances = Balances::from_iter(listed);
        for account in (view.position().0 as u32 % 7..ACCOUNTS).step_by(7) {
            let key = self.rig.key(account);
            let found = [view.get(&self.accounts, &key)?, view.get(&self.hashed, &key)?];
            let is_right =
                found.iter().all(|row| row.map(|row| row.0) == balances.get(&account).copied());
            ensure!(is_right, "account {account} is looked up as {found:?} in {balances:?}");
        }
        Ok(balances)
    }

    /// Work that changes no balance.
    pub(crate) fn maintain(&self, db: &Database, random: &mut impl Rng) -> anyhow::Result<()> {
        let index = self.indexes()[random.random_range(0..NAMES.len())];
        match random.random_range(0..7) {
            0 | 1 => _ = index.vacuum()?,
            2 if index.options().hash().is_some() => index.reindex(index.options())?,
            2 => index
                .reindex(index.options().with_layout(Layout::ALL[random.random_range(0..2)]))?,
            3 => db.checkpoint()?,
            4 => _ = index.delete_where(|_| false)?,
            5 => _ = db.compact()?,
            _ => check(index)?,
        }
        Ok(())
    }

    pub(crate) fn check(&self) -> anyhow::Result<()> {
        self.indexes().into_iter().try_for_each(check)
    }

    pub(crate) fn drop_indexes(db: &Database) -> Result<()> {
        NAMES.into_iter().try_for_each(|name| db.drop_index(name))
    }

    fn indexes(&self) -> [&Index; 3] {
        [&self.accounts, &self.by_balance, &self.hashed]
    }
}

fn check(index: &Index) -> anyhow::Result<()> {
    let report = index.check(CheckDepth::Entries)?;
    ensure!(report.is_sound(), "index {} fails its check: {report}", index.name());
    Ok(())
}
