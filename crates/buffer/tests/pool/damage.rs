//! Bad bytes, bad numbers and failing calls.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use highkey_core::*;

use crate::rig::{Call, FRAMES, Rig, failure, value};

/// Every way of reading the page fails alike, and none leaves it cached for the next.
#[track_caller]
fn check_refused(rig: &Rig, n: u32, damage: &str) {
    let (file, id) = (&rig.file, PageId(n));
    let errors = [rig.get(n).err(), file.write(id).err(), file.try_write(id).err()];
    for error in errors.map(Option::unwrap) {
        assert!(matches!(error, Error::Corrupt { page, .. } if page == id), "{error}");
        assert!(
            error.to_string().starts_with(&format!("orders.idx: page {n} {damage}")),
            "{error}"
        );
    }
    assert_eq!(rig.pool.stats().frames_in_use, 0);
}

#[test]
fn damaged_pages_are_refused_by_file_and_number() {
    let rig = Rig::new(6);
    {
        let bytes = &mut rig.disk.contents.lock().unwrap().bytes;
        bytes[PAGE_SIZE + 4000] ^= 1;
        bytes[2 * PAGE_SIZE..3 * PAGE_SIZE].fill(0);
        bytes.copy_within(..PAGE_SIZE, 3 * PAGE_SIZE);
        bytes.truncate(4 * PAGE_SIZE + 100);
    }
    check_refused(&rig, 1, "fails its checksum");
    check_refused(&rig, 2, "is all zeros");
    check_refused(&rig, 3, "fails its checksum");
    check_refused(&rig, 4, "is cut short at 100 of its 8192 bytes");
    check_refused(&rig, 5, "is cut short at 0 of its 8192 bytes");
    assert_eq!(rig.get(0).unwrap(), 0);
    assert_eq!(rig.reopen().file.page_count(), 4, "the partial page is not counted");
}

#[test]
fn a_wild_page_number_is_refused_without_touching_the_disk() {
    let rig = Rig::new(3);
    for n in [3, 1 << 30, u32::MAX] {
        check_refused(&rig, n, "does not exist in a file of 3 pages");
        assert_eq!(rig.snapshot(n), None);
    }
    for n in [3 + MAX_RECORD_PAGES as u32, u32::MAX] {
        assert!(matches!(rig.file.overwrite(PageId(n)), Err(Error::Corrupt { .. })));
    }
    assert_eq!(rig.disk.take_calls(), []);
}

#[test]
fn a_page_is_verified_again_when_it_returns_from_disk() {
    let rig = Rig::new(4 * FRAMES);
    rig.sweep(0..4 * FRAMES, Access::Normal);
    rig.disk.contents.lock().unwrap().bytes[100] ^= 1;
    check_refused(&rig, 0, "fails its checksum");
}

struct Picky;

impl PageFormat for Picky {
    fn validate(&self, _id: PageId, page: &Page) -> Result<(), Damage> {
        assert_ne!(value(page), 2, "a bug in the format");
        Damage::unless(value(page) != 1, "is odd")
    }

    fn patch(&self, id: PageId, page: &mut Page, patch: &[u8]) -> Result<(), Damage> {
        WholePages.patch(id, page, patch)
    }
}

#[test]
fn a_page_that_its_format_refuses_or_panics_on_is_not_cached() {
    let mut rig = Rig::new(3);
    rig.file.set_format(Arc::new(Picky));
    assert_eq!(rig.get(0).unwrap(), 0);
    check_refused(&rig, 1, "is odd");
    for _ in 0..2 {
        assert!(catch_unwind(AssertUnwindSafe(|| rig.get(2))).is_err());
    }
    assert_eq!(rig.pool.stats().frames_in_use, 0);
}

#[test]
fn failed_reads_lose_no_frames() {
    let rig = Rig::new(FRAMES);
    rig.disk.before(|_| Err(failure("orders.idx")));
    (0..10 * FRAMES).for_each(|n| assert!(matches!(rig.get(n % FRAMES), Err(Error::Io { .. }))));
    rig.disk.heal();
    rig.sweep(0..FRAMES, Access::Normal);
    assert_eq!(rig.pool.stats().evictions, 0);
}

#[test]
fn whichever_read_or_write_fails_it_is_reported_once_and_nothing_is_lost() {
    const PAGES: u32 = 2 * FRAMES + 3;
    for failing in 0.. {
        let rig = Rig::new(PAGES);
        let calls = Arc::new(AtomicUsize::new(0));
        let counted = calls.clone();
        rig.disk.before(move |call| {
            match call != Call::Sync && counted.fetch_add(1, SeqCst) == failing {
                true => Err(failure("orders.idx")),
                false => Ok(()),
            }
        });

        let mut errors = 0;
        let mut retry = |step: &dyn Fn() -> Result<()>| {
            if let Err(error) = step() {
                assert_eq!(error.to_string(), "cannot use orders.idx: injected");
                errors += 1;
                step().unwrap();
            }
        };
        for n in (0..PAGES).chain(0..PAGES) {
            retry(&|| rig.set(n, rig.get(n)? + 100));
        }
        retry(&|| rig.file.flush());

        (0..PAGES).for_each(|n| assert_eq!(rig.disk.durable_value(n), u64::from(n) + 200));
        assert_eq!(rig.pool.stats().frames_in_use, 0);
        if calls.load(SeqCst) <= failing {
            assert!(failing >= 2 * PAGES as usize && errors == 0);
            break;
        }
        assert_eq!(errors, 1, "call {failing}");
    }
}

#[test]
fn a_failed_sync_is_never_retried() {
    let rig = Rig::new(2);
    let other = rig.sibling(FileId(2), 1);
    rig.set(0, 7).unwrap();
    rig.disk.before(|call| if call == Call::Sync { Err(failure("orders.idx")) } else { Ok(()) });
    assert!(matches!(rig.file.flush(), Err(Error::Io { .. })));
    rig.disk.heal();
    rig.disk.take_calls();

    let stopped = |result: Result<()>| {
        assert!(matches!(result, Err(Error::Stopped { cause }) if cause.contains("orders.idx")));
    };
    stopped(rig.file.flush());
    stopped(rig.pool.flush());
    stopped(other.file.flush());
    assert_eq!(rig.disk.take_calls(), []);

    assert_eq!((rig.get(0).unwrap(), other.get(0).unwrap()), (7, 0));
    stopped(rig.get(1).map(drop));
    let pool = rig.pool.clone();
    drop((rig, other));
    stopped(pool.flush());
}

#[test]
fn a_write_that_the_disk_has_dropped_is_noticed_before_any_sync() {
    for by_a_flush in [false, true] {
        let rig = Rig::new(4 * FRAMES);
        let before = rig.disk.contents.lock().unwrap().bytes.clone();
        rig.set(0, 7).unwrap();
        if by_a_flush {
            rig.file.flush().unwrap();
        }
        rig.sweep(1..4 * FRAMES, Access::Normal);
        assert!(rig.disk.take_calls().contains(&Call::Write(0)));
        rig.disk.contents.lock().unwrap().bytes = before;

        // Neither a failed read nor an overwrite that is given up makes the pool forget.
        drop(rig.file.overwrite(PageId(0)).unwrap());
        let (file, id) = (&rig.file, PageId(0));
        let reads = [rig.get(0).err(), file.write(id).err(), file.try_write(id).err()];
        for error in reads.into_iter().chain([rig.pool.flush().err()]) {
            let expected = "orders.idx: the disk has lost a write of page 0";
            assert!(
                matches!(&error, Some(Error::Stopped { cause }) if cause == expected),
                "{error:?}"
            );
        }
        assert_eq!(rig.get(1).unwrap(), 1);
    }
}

#[test]
fn no_page_is_written_while_the_log_cannot_be_flushed() {
    let rig = Rig::new(FRAMES + 1);
    (0..FRAMES).for_each(|n| rig.set(n, 77).unwrap());
    rig.disk.take_calls();
    rig.log.broken.store(true, SeqCst);
    assert_eq!(rig.file.flush().unwrap_err().to_string(), "cannot use log: injected");
    assert_eq!(rig.get(FRAMES).unwrap_err().to_string(), "cannot use log: injected");
    assert_eq!(rig.disk.take_calls(), []);

    rig.log.broken.store(false, SeqCst);
    rig.file.flush().unwrap();
    assert_eq!(rig.log.durable.load(SeqCst), u64::from(FRAMES));
    (0..FRAMES).for_each(|n| assert_eq!(rig.disk.durable_value(n), 77));
}
