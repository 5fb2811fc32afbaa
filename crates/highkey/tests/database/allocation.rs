//! The hot paths allocate nothing.

#![allow(unsafe_code)]

use std::alloc::{self, GlobalAlloc, System};
use std::cell::Cell;

use super::*;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call is passed on unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: alloc::Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the ones that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: alloc::Layout) {
        // SAFETY: the pointer came from `alloc` above, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static COUNTING: Counting = Counting;

#[test]
fn lookups_and_writes_that_fit_their_page_allocate_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let db = Database::open(&folder).unwrap();
    let options = IndexOptions::new("n:int8,word:text;v:int4").with_fill_factor(50);
    let mut builder = db.build_index("x", options).unwrap();
    (0..5000_u64).for_each(|n| builder.push_with((n, "word"), n, 7).unwrap());
    let index = builder.finish().unwrap();
    let round = || {
        for n in (0..5000_u64).step_by(50) {
            assert!(index.delete((n, "word"), n).unwrap());
            assert!(index.insert_with((n, "word"), n, 8).unwrap());
            assert!(index.get(n).unwrap().is_some() && index.value(n).unwrap() == Some(8));
        }
    };
    round();
    let before = ALLOCATIONS.get();
    round();
    assert_eq!(ALLOCATIONS.get(), before);
}

#[test]
fn reading_a_tables_rows_allocates_nothing_for_each() {
    let db = Database::in_memory().unwrap();
    let table: highkey::Table<String, String> = db.table("t").unwrap();
    let keys: Vec<_> = (0..5000).map(|n| format!("key {n}")).collect();
    keys.iter().for_each(|key| table.insert(key, key).unwrap());
    let snapshot = db.snapshot().unwrap();
    let look_up = || {
        for key in &keys {
            assert_eq!(table.get_with(key, str::len).unwrap(), Some(key.len()));
            assert_eq!(snapshot.table(&table).get_with(key, str::len).unwrap(), Some(key.len()));
        }
    };
    look_up();
    let before = ALLOCATIONS.get();
    look_up();
    assert_eq!(ALLOCATIONS.get(), before);
    let mut rows = table.iter().unwrap();
    while let Some((key, value)) = rows.next_ref().unwrap() {
        assert_eq!(key, value);
    }
    assert!(ALLOCATIONS.get() - before < 30, "a scan's buffers only grow a few times");
}
