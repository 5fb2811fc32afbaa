//! The pool alone, for pages of your own: an array of balances, far larger than its cache.
//!
//! A `PageFormat` says what the pages mean. The log here keeps nothing; with any durable `Log` in its
//! place, `highkey_core::replay` would repair the file after a crash.

use std::path::Path;
use std::sync::Arc;

use highkey_buffer::{BufferPool, PoolFile};
use highkey_core::{
    Access, CountingLog, Damage, Disk, Edit, FileId, Label, OpenMode, OsDisk, PAGE_HEADER_SIZE,
    PAGE_SIZE, Page, PageFormat, PageId, PageStore, RecordKind, Result, change_pages,
};

const TAG: u16 = 0xACC7;
const PER_PAGE: usize = (PAGE_SIZE - PAGE_HEADER_SIZE) / size_of::<u64>();
const GROW: RecordKind = RecordKind(1);
const DEPOSIT: RecordKind = RecordKind(2);

/// A page is the common header, then balances. A patch is a slot (2 bytes) and its new balance (8).
struct Balances;

impl PageFormat for Balances {
    fn validate(&self, _id: PageId, page: &Page) -> Result<(), Damage> {
        Damage::unless(page.tag() == TAG, "is not a page of balances")
    }

    fn patch(&self, _id: PageId, page: &mut Page, patch: &[u8]) -> Result<(), Damage> {
        let (slot, balance) = patch.split_first_chunk().ok_or("is given a short patch")?;
        let slot = usize::from(u16::from_le_bytes(*slot));
        Damage::unless(slot < PER_PAGE && balance.len() == 8, "is given a malformed patch")?;
        page.put(offset(slot), balance);
        Ok(())
    }
}

fn offset(slot: usize) -> usize {
    PAGE_HEADER_SIZE + slot * size_of::<u64>()
}

struct Accounts {
    log: Arc<CountingLog>,
    pool: BufferPool,
    file: PoolFile,
}

impl Accounts {
    fn open(path: &Path, mode: OpenMode) -> Result<Accounts> {
        let log = Arc::new(CountingLog::new());
        let pool = BufferPool::new(BufferPool::MIN_BYTES, log.clone())?;
        let mut file = pool.open(FileId(1), OsDisk.open(path, mode)?)?;
        file.set_format(Arc::new(Balances));
        Ok(Accounts { log, pool, file })
    }

    fn add_page(&self) -> Result<()> {
        let mut image = Page::boxed();
        image.set_tag(TAG);
        let mut page = self.file.overwrite(PageId(self.file.page_count()))?;
        let label = Label::new(GROW, self.file.file());
        change_pages(&self.log, label, &Balances, &mut [(&mut page, Edit::Replace(&image))])?;
        Ok(())
    }

    fn deposit(&self, account: usize, amount: u64) -> Result<()> {
        let (id, slot) = (PageId((account / PER_PAGE) as u32), account % PER_PAGE);
        // The guard keeps other threads off the page, and the page in memory.
        let mut page = self.file.write(id)?;
        let balance = page.u64_at(offset(slot)) + amount;
        let patch = [&(slot as u16).to_le_bytes()[..], &balance.to_le_bytes()].concat();
        let label = Label::new(DEPOSIT, self.file.file());
        change_pages(&self.log, label, &Balances, &mut [(&mut page, Edit::Patch(&patch))])?;
        Ok(())
    }

    fn total(&self) -> Result<u64> {
        let total_of = |id| {
            // A scan does not push out the pages that are in regular use.
            let page = self.file.read(PageId(id), Access::Scan)?;
            Ok((0..PER_PAGE).map(|slot| page.u64_at(offset(slot))).sum::<u64>())
        };
        (0..self.file.page_count()).map(total_of).sum()
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("accounts");

    let accounts = Accounts::open(&path, OpenMode::Create)?;
    (0..100).try_for_each(|_| accounts.add_page())?;
    for n in 0..2000 {
        accounts.deposit(n * 7919 % (100 * PER_PAGE), 5)?;
    }
    accounts.pool.flush()?;
    println!("{:?}", accounts.pool.stats());
    assert!(accounts.pool.stats().evictions > 0);
    drop(accounts);
    assert_eq!(Accounts::open(&path, OpenMode::Write)?.total()?, 10_000);

    // Every page is verified as it is read.
    OsDisk.open(&path, OpenMode::Write)?.write_at(7 * PAGE_SIZE as u64 + 100, b"decay")?;
    let error = Accounts::open(&path, OpenMode::Write)?.total().expect_err("page 7 is damaged");
    println!("{error}");
    assert!(error.to_string().contains("page 7 fails its checksum"));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
