//! One page of a small hash index, replaced: whatever validates can be checked, searched and changed
//! along with the rest, and an index that passes its check gives no error.
//!
//! ```text
//! input = page number (1), page, patch
//! ```

use std::sync::LazyLock;

use highkey_core::{
    Access, CountingLog, Edit, Label, Log, MemoryStore, Page, PageFormat, PageId, PageStore,
    RecordKind, Result, Tid, WholePages, change_pages,
};
use highkey_hash::{BucketCopy, HashFormat, HashIndex, HashOptions};
use highkey_key::{KeyBuf, Schema};

use crate::take_page;
use crate::tape::{Sample, Tape};

const ROWS: u64 = 64;

static SCHEMA: LazyLock<Schema> =
    LazyLock::new(|| "id:int4,padding:text".parse().expect("the schema is valid"));
static PAGES: LazyLock<Vec<Page>> = LazyLock::new(|| pages(specimen(CountingLog::new()).store()));

/// A quarter of the rows share one long key, which takes a chain of overflow pages.
fn key(row: u64) -> KeyBuf {
    let (id, width) = if row.is_multiple_of(4) { (0, 2000) } else { (row as i32, row % 5 * 100) };
    let (padding, mut key) = ("x".repeat(width as usize), KeyBuf::new());
    SCHEMA.encode_key((id, padding.as_str()), &mut key).expect("the values suit the schema");
    key
}

/// An index with several buckets, a chain and free pages.
fn specimen<G: Log>(log: G) -> HashIndex<MemoryStore, G> {
    let make = || -> Result<_> {
        let options = HashOptions::new().with_seed(1).with_entries_per_bucket(20);
        let index = HashIndex::create(SCHEMA.clone(), MemoryStore::new(), log, options)?;
        (0..ROWS).try_for_each(|row| index.insert(&key(row), Tid(row)))?;
        (0..ROWS).step_by(8).try_for_each(|row| index.delete(&key(row), Tid(row)).map(drop))?;
        index.vacuum().map(|_| index)
    };
    make().expect("memory does not fail")
}

fn pages(store: &MemoryStore) -> Vec<Page> {
    let read = |id| store.read(PageId(id), Access::Normal).expect("the page exists").clone();
    (0..store.page_count()).map(read).collect()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let tape = Tape::default();
    let last = (0..).zip(pages(specimen(&tape).store()));
    let last = last.map(|(id, page)| Sample { id: PageId(id), page, patch: Vec::new() });
    let seed = |Sample { id, page, patch }| [&[id.0 as u8][..], page.bytes(), &patch].concat();
    last.chain(tape.into_samples()).map(seed).collect()
}

pub fn run(mut input: &[u8]) {
    let Some(&number) = input.split_off_first() else { return };
    let (id, mut page) = (PageId(u32::from(number) % PAGES.len() as u32), take_page(&mut input));
    if HashFormat.validate(id, &page).is_err() {
        return;
    }
    let mut undo = Vec::new();
    let is_inverted = HashFormat.invert(id, &page, input, &mut undo);
    // A patch is a list of changes, and those before a refused one stay.
    let is_applied = HashFormat.patch(id, &mut page, input).is_ok();
    assert_eq!(HashFormat.validate(id, &page), Ok(()), "after the patch");
    let mut earlier = page.clone();
    if HashFormat
        .revert(id, &mut earlier, if is_inverted && is_applied { &undo } else { input })
        .is_ok()
    {
        assert_eq!(HashFormat.validate(id, &earlier), Ok(()), "after taking a patch back");
    }

    let Ok(index) = open_with(id, &page) else { return };
    let sound = index.check().is_ok_and(|report| report.is_sound());
    let mut outcomes = vec![index.shape().map(drop), index.for_each_entry(|_, _| Ok(()))];
    outcomes.extend([index.rebuilt_pages(|_| true).map(drop), copy_buckets(&index)]);
    for row in (0..ROWS).step_by(3) {
        let key = key(row);
        outcomes.push(index.get(&key).map(drop));
        outcomes.push(index.contains(&key, Tid(row)).map(drop));
        outcomes.push(index.insert(&key, Tid(ROWS + row)));
        if row.is_multiple_of(2) {
            outcomes.push(index.delete(&key, Tid(row)).map(drop));
        }
    }
    outcomes.push(index.delete_where(|_, tid| tid.0 % 3 == 1).map(drop));
    // An index that is nearly empty merges its buckets.
    outcomes.push(index.delete_where(|_, tid| tid.0 > 4).map(drop));
    if let Some(error) = outcomes.into_iter().find_map(Result::err) {
        assert!(!sound, "the check passed an index that then failed: {error}");
    }
}

fn copy_buckets(index: &HashIndex<MemoryStore, CountingLog>) -> Result<()> {
    let mut copy = BucketCopy::new();
    while index.copy_next_bucket(&mut copy)? {}
    Ok(())
}

fn open_with(replaced: PageId, page: &Page) -> Result<HashIndex<MemoryStore, CountingLog>> {
    let (store, log) = (MemoryStore::new(), CountingLog::new());
    for (id, original) in (0..).map(PageId).zip(&*PAGES) {
        let edit = Edit::Replace(if id == replaced { page } else { original });
        let label = Label::new(RecordKind(0), store.file());
        change_pages(&log, label, &WholePages, &mut [(&mut store.overwrite(id)?, edit)])?;
    }
    HashIndex::open(SCHEMA.clone(), store, log)
}
