//! The log alone, for records of your own: a ledger that lives in memory and survives a restart.
//!
//! Every deposit is a record. A checkpoint is one more record that holds all the balances, after
//! which the log before it can be reused.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use highkey_core::{Log, Lsn, OsDisk};
use highkey_wal::{Options, Reader, RecordType, Wal};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// An account (1 byte) and an amount (8).
const DEPOSIT: RecordType = RecordType(1);
/// Every account's balance (8 bytes each).
const BALANCES: RecordType = RecordType(2);

struct Ledger {
    wal: Wal,
    balances: [i64; 4],
}

impl Ledger {
    fn open(folder: &Path) -> Result<Ledger> {
        // Small segments, so that this short run fills some.
        let options = Options::new().with_segment_bytes(4096);
        let wal = Wal::open_or_create(Arc::new(OsDisk), folder, options)?;
        let mut ledger = Ledger { wal, balances: [0; 4] };
        // What is left of the log may start before the last checkpoint, which then overrides it.
        let mut reader = Reader::tail(Arc::new(OsDisk), folder, None)?;
        while let Some(entry) = reader.next_record()? {
            ledger.apply(entry.record_type, entry.payload)?;
        }
        Ok(ledger)
    }

    /// The writer and recovery both end here, so they cannot disagree.
    fn apply(&mut self, record_type: RecordType, payload: &[u8]) -> Result<()> {
        match (record_type, payload) {
            (DEPOSIT, [account, amount @ ..]) => {
                let balance = self.balances.get_mut(usize::from(*account));
                *balance.ok_or("no such account")? += i64::from_le_bytes(amount.try_into()?);
            }
            (BALANCES, balances) => {
                let balances: [[u8; 8]; 4] = balances.as_chunks().0.try_into()?;
                self.balances = balances.map(i64::from_le_bytes);
            }
            _ => return Err("the log holds a record that is not the ledger's".into()),
        }
        Ok(())
    }

    /// The deposit is durable once the log is flushed through the position that this returns.
    fn deposit(&mut self, account: u8, amount: i64) -> Result<Lsn> {
        if usize::from(account) >= self.balances.len() {
            return Err("no such account".into());
        }
        let payload = [&[account][..], &amount.to_le_bytes()].concat();
        let end = self.wal.append_bytes(DEPOSIT, &payload)?;
        self.apply(DEPOSIT, &payload).map(|()| end)
    }

    /// Returns how many segments are no longer needed.
    fn checkpoint(&self) -> Result<usize> {
        // A reader that is given no position skips records that were written together with released
        // ones. Flushing first keeps this one apart.
        let (start, balances) = (self.wal.flush_all()?, self.balances.map(i64::to_le_bytes));
        self.wal.flush(self.wal.append_bytes(BALANCES, balances.as_flattened())?)?;
        Ok(self.wal.release_before(start)?)
    }
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut ledger = Ledger::open(folder.path())?;
    for n in 0..1000 {
        ledger.deposit((n % 4) as u8, 1)?;
    }
    let released = ledger.checkpoint()?;
    println!("a checkpoint released {released} segments");
    assert!(released > 0);

    let committed = ledger.deposit(2, 50)?;
    ledger.wal.flush(committed)?;
    // Dropping a log writes nothing, so this is lost as it might be in a crash.
    ledger.deposit(3, 1_000_000)?;
    drop(ledger);

    let ledger = Ledger::open(folder.path())?;
    println!("after a restart the balances are {:?}", ledger.balances);
    assert_eq!(ledger.balances, [250, 250, 300, 250]);
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
