//! Appends, commits and checkpoints, alone and together.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use highkey_core::*;
use highkey_deadline::Deadline;

use super::*;
use crate::memory::largest_allocation;

/// Logs a patch to `page`, as its owner would.
fn patch(wal: &Wal, id: u32, page: &mut Page, bytes: &[u8]) -> Lsn {
    let changes = [PageChange { id: PageId(id), before: page, edit: Edit::Patch(bytes) }];
    let lsn = wal.append(&Record::new(Label::new(RecordKind(1), FileId(1)), &changes)).unwrap();
    page.set_lsn(lsn);
    lsn
}

fn has_image(payload: &[u8]) -> bool {
    LoggedRecord::decode(payload).unwrap().changes()[0].image.is_some()
}

#[test]
fn only_the_first_change_after_a_checkpoint_or_opening_carries_an_image() {
    let disk = SimDisk::new(test_seed());
    let (wal, mut page) = (create(&disk), Page::boxed());
    let mut twice = |wal: &Wal| {
        patch(wal, 1, &mut page, b"a");
        wal.flush(patch(wal, 1, &mut page, b"b")).unwrap();
    };
    twice(&wal);
    wal.begin_checkpoint().unwrap();
    twice(&wal);
    drop(wal);
    let wal = open(&disk).unwrap();
    twice(&wal);
    drop(wal);
    let _no_images = highkey_core::inject::fail("wal.page-images", |_| true);
    let wal = open(&disk).unwrap();
    wal.begin_checkpoint().unwrap();
    twice(&wal);
    let images: Vec<bool> = read(&wal, Lsn(0)).iter().map(|(_, bytes)| has_image(bytes)).collect();
    assert_eq!(images, [true, false, true, false, true, false, false, false]);
}

#[test]
fn a_small_append_allocates_nothing_and_costs_one_byte_of_framing() {
    let wal = Wal::create(SimDisk::new(test_seed()).shared(), DIR, Options::new()).unwrap();
    let mut page = Page::boxed();
    let start = patch(&wal, 1, &mut page, b"");
    let ((), largest) = largest_allocation(|| {
        (0..200).for_each(|len| _ = patch(&wal, 1, &mut page, &[9; 200][..len]))
    });
    assert_eq!(largest, 0);
    assert_eq!(wal.bytes_since(start), wal.flush_all().unwrap().0 - start.0);

    let history = read(&wal, start);
    assert_eq!(history[0].0.0 - start.0, history[0].1.len() as u64 + 1);
    let patch_len = |bytes| LoggedRecord::decode(bytes).unwrap().changes()[0].patch.len();
    assert!(history.iter().map(|(_, bytes)| patch_len(bytes)).eq(0..200));
}

#[test]
fn commits_that_arrive_during_a_sync_share_the_next() {
    const THREADS: usize = 32;
    let _deadline = Deadline::start();
    let disk = SimDisk::new(test_seed());
    let wal = create(&disk);
    let appended = Arc::new(AtomicUsize::new(0));
    let (seen, before) = (appended.clone(), disk.calls().syncs);
    let syncing = Arc::new(AtomicBool::new(false));
    let entered = syncing.clone();
    // Holds the first sync until all have appended, which they could not if it blocked appends.
    disk.skip_file_syncs(move |_| {
        entered.store(true, SeqCst);
        while seen.load(SeqCst) < THREADS {
            thread::yield_now();
        }
        false
    });
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                let lsn = wal.append_bytes(DATA, b"row").unwrap();
                appended.fetch_add(1, SeqCst);
                wal.flush(lsn).unwrap();
                assert!(wal.synced() >= lsn);
            });
            while !syncing.load(SeqCst) {
                thread::yield_now();
            }
        }
    });
    assert_eq!(disk.calls().syncs - before, 2);
    disk.power_cut();
    assert_eq!(read(&open(&disk).unwrap(), Lsn(0)).len(), THREADS);
}

#[test]
fn appends_that_nobody_flushes_do_not_pile_up_in_memory() {
    let disk = SimDisk::new(test_seed());
    let wal = create(&disk);
    let history: History = (0..3000).map(|_| append(&wal, 100).unwrap()).collect();
    drop(wal);
    let found = read(&open(&disk).unwrap(), Lsn(0));
    assert!(history.starts_with(&found) && found.len() >= 3000 - 15);
}

#[test]
fn checkpoints_beside_commits_skip_no_record_and_no_image() {
    let _deadline = Deadline::start();
    let disk = SimDisk::new(test_seed());
    let wal = create(&disk);
    let (mut redos, mut commits) = (Vec::new(), Vec::new());
    thread::scope(|scope| {
        let write = |id| {
            let (wal, mut page) = (&wal, Page::boxed());
            move || {
                let lsns: Vec<Lsn> = (0..1500).map(|_| patch(wal, id, &mut page, b"x")).collect();
                wal.flush(lsns[1499]).unwrap();
                lsns
            }
        };
        let writers: Vec<_> = (0..6).map(|id| scope.spawn(write(id))).collect();
        while redos.len() < 200 && !writers.iter().all(|writer| writer.is_finished()) {
            redos.push(wal.begin_checkpoint().unwrap());
            wal.flush(wal.end()).unwrap();
            wal.release_before(redos[redos.len() / 2]).unwrap();
        }
        commits = writers.into_iter().map(|writer| writer.join().unwrap()).collect();
    });
    disk.power_cut();

    let from = redos.get(redos.len() / 2).copied().unwrap_or_default();
    let found: std::collections::BTreeMap<_, _> =
        read(&open(&disk).unwrap(), from).into_iter().collect();
    assert_eq!(found.len(), commits.iter().flatten().filter(|&&lsn| lsn > from).count());
    for pair in commits.iter().flat_map(|lsns| lsns.windows(2)).filter(|pair| pair[1] > from) {
        let checkpoint_between = redos.iter().any(|redo| (pair[0]..pair[1]).contains(redo));
        assert_eq!(has_image(&found[&pair[1]]), checkpoint_between);
    }
}

#[test]
fn records_of_every_size_from_many_threads_are_whole_however_the_buffer_is_written() {
    let _deadline = Deadline::start();
    let disk = SimDisk::new(test_seed());
    let wal = &create(&disk);
    // Around the sizes at which framing widens and copying moves out of the lock, and beyond the buffer.
    let lengths = || (0..400).chain([8000, 8190, 70_000, 200_000]);
    let write = |thread: u8| {
        let mut page = Page::boxed();
        let both = |len| {
            let bytes = vec![thread; len];
            let lsns = [patch(wal, 1, &mut page, &bytes), wal.append_bytes(DATA, &bytes).unwrap()];
            (lsns, bytes)
        };
        lengths().map(both).collect::<Vec<_>>()
    };
    let written: Vec<_> = thread::scope(|scope| {
        let writers: Vec<_> = (1..=4).map(|thread| scope.spawn(move || write(thread))).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    wal.flush_all().unwrap();
    let found: std::collections::BTreeMap<_, _> = read(wal, Lsn(0)).into_iter().collect();
    assert_eq!(found.len(), 2 * written.len());
    for ([pages, own], bytes) in written {
        assert!(LoggedRecord::decode(&found[&pages]).unwrap().changes()[0].patch == bytes);
        assert!(found[&own] == bytes);
    }
}

#[test]
fn a_real_disk_takes_large_records_beside_a_tail() {
    let _deadline = Deadline::start();
    let temp = tempfile::tempdir().unwrap();
    let (disk, dir): (Arc<dyn Disk>, _) = (Arc::new(OsDisk), temp.path().join(DIR));
    let wal = Wal::create(disk.clone(), &dir, Options::new()).unwrap();
    let sizes =
        std::fs::read_dir(&dir).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
    assert!(sizes.sum::<u64>() < 70_000);

    let mut tail = Reader::tail(disk.clone(), &dir, None).unwrap();
    let lengths = [&[30; 100][..], &[5 << 20, 0, 70_000]].concat();
    let (history, followed) = thread::scope(|scope| {
        let writer = scope.spawn(|| commit(&wal, &lengths));
        let mut followed = History::new();
        while !writer.is_finished() {
            followed.extend(drain(&mut tail).unwrap());
        }
        followed.extend(drain(&mut tail).unwrap());
        (writer.join().unwrap(), followed)
    });
    assert!(followed == history);
    assert!(wal.release_before(history[100].0).unwrap() > 0);
    drop(wal);
    let wal = Wal::open(disk, &dir, Options::new(), history[102].0).unwrap();
    assert!(read(&wal, history[100].0) == history[101..]);
}
