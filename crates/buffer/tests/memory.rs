//! What the pool asks of the allocator and of the system. Alone in its process, which it measures.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use highkey_buffer::BufferPool;
use highkey_core::*;

thread_local!(static ALLOCATED: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's promises are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocated_by(work: impl FnOnce()) -> usize {
    let before = ALLOCATED.get();
    work();
    ALLOCATED.get() - before
}

#[cfg(target_os = "linux")]
fn resident_megabytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmRSS:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() / 1024
}

#[test]
fn memory_is_taken_only_for_pages_in_use_and_within_the_budget() {
    const PAGES: u32 = 5000;
    // Under an emulator, much of the process is the emulator's.
    #[cfg(target_os = "linux")]
    let at_start = resident_megabytes();
    let (folder, log) = (tempfile::tempdir().unwrap(), Arc::new(CountingLog::new()));
    let unused = BufferPool::new(256 << 20, log.clone()).unwrap();
    let pool = BufferPool::new(4 << 20, log.clone()).unwrap();
    let disk = OsDisk.open(&folder.path().join("pages"), OpenMode::Create).unwrap();
    let file = pool.open(FileId(1), disk).unwrap();

    let label = Label::new(RecordKind(1), file.file());
    let filling = allocated_by(|| {
        for n in 0..PAGES {
            let edit = (&mut file.overwrite(PageId(n)).unwrap(), Edit::Replace(&Page::ZERO));
            change_pages(&log, label, &WholePages, &mut [edit]).unwrap();
        }
    });
    assert!(filling <= 32 * PAGES as usize, "{filling} bytes for the page table and queues");

    let last = PageId(PAGES - 1);
    let hits = allocated_by(|| {
        file.read(last, Access::Normal).unwrap();
        file.write(last).unwrap();
    });
    assert_eq!(hits, 0);

    let wild = PageId(1 << 24);
    let refusals = allocated_by(|| {
        assert!(file.read(wild, Access::Normal).is_err() && file.write(wild).is_err());
        assert!(file.try_write(wild).is_err() && file.overwrite(wild).is_err());
    });
    assert!(refusals < PAGE_SIZE, "{refusals} bytes for four messages");

    assert_eq!(unused.stats().frames_in_use, 0);
    #[cfg(target_os = "linux")]
    {
        let grown = resident_megabytes().saturating_sub(at_start);
        assert!(grown < 16, "40 MB of pages took {grown} MB");
    }
}
