//! Reading, retaining and copying beside a writer.

use std::io::ErrorKind;
use std::thread;

use highkey_core::test_seed;
use highkey_deadline::Deadline;
use highkey_sim::Fault;
use highkey_wal::Retention;

use super::*;

#[test]
fn a_tail_sees_each_commit_at_once_and_nothing_unsynced() {
    let disk = SimDisk::new(test_seed());
    let wal = create(&disk);
    let mut tail = Reader::tail(disk.shared(), DIR, None).unwrap();
    for len in [10, 5000, 1600, 3] {
        let appended = [append(&wal, len).unwrap(), append(&wal, len).unwrap()];
        assert_eq!(drain(&mut tail).unwrap(), []);
        wal.flush(appended[0].0).unwrap();
        assert_eq!(drain(&mut tail).unwrap(), appended);
    }
}

#[test]
fn a_tail_outlives_a_writer_that_fails_at_any_call() {
    let seed = test_seed();
    for call in 0.. {
        let disk = SimDisk::new(seed ^ call);
        let wal = create(&disk);
        // The first record fills its segment exactly.
        let redo = commit(&wal, &[1981])[0].0;
        disk.inject(Fault::FailOnce, call);
        if append(&wal, 5000).and_then(|_| wal.flush_all()).is_ok() {
            break;
        }
        drop(wal);
        let mut tail = Reader::tail(disk.shared(), DIR, Some(redo)).unwrap();
        let mut followed = drain(&mut tail).unwrap();
        let wal = open(&disk).unwrap();
        commit(&wal, &[100, 3000]);
        followed.extend(drain(&mut tail).unwrap());
        assert_eq!(followed, read(&wal, redo));
    }
}

#[test]
fn readers_change_nothing_and_start_only_at_the_end_of_a_record() {
    let disk = SimDisk::new(test_seed());
    let wal = create(&disk);
    let history = commit(&wal, &[5000, 10, 20]);
    wal.release_before(history[0].0).unwrap();
    assert_says(wal.read_from(Lsn(wal.end().0 - 1)), "no record ends at");
    assert_says(wal.read_from(Lsn(wal.end().0 + 1)), "beyond the log");
    drop(wal);

    let (before, calls) = (contents(&disk), disk.calls());
    let mut reader = Reader::open(disk.shared(), DIR, None, Lsn(0)).unwrap();
    assert_eq!(drain(&mut reader).unwrap(), history[1..]);
    assert_eq!((contents(&disk), disk.calls().syncs), (before, calls.syncs));
}

#[test]
fn a_lost_segment_is_an_error() {
    let disk = SimDisk::new(test_seed());
    let wal = create(&disk);
    let mut tail = wal.read_from(Lsn(0)).unwrap();
    commit(&wal, &[3000, 3000]);
    wal.release_before(wal.end()).unwrap();
    commit(&wal, &[3000, 3000]);
    assert_says(drain(&mut tail), "has been recycled");
    assert_says(drain(&mut tail), "already failed");
    assert_says(wal.read_from(Lsn(0)), "position 0 has been recycled");
    assert_says(wal.retention().hold("late", Lsn(0)), "position 0 has been recycled");
}

#[test]
fn a_marker_keeps_the_log_across_a_power_cut_until_it_is_removed() {
    let disk = SimDisk::new(test_seed());
    let history = commit(&create(&disk), &[3000; 4]);
    let retention = Retention::new(disk.shared(), DIR);
    retention.hold_all("standby-1").unwrap();
    assert_says(retention.hold_all("a/b"), "cannot name a retention marker");
    disk.power_cut();

    let wal = open(&disk).unwrap();
    assert_eq!(wal.release_before(wal.end()).unwrap(), 0);
    retention.hold("standby-1", history[1].0).unwrap();
    assert_eq!(retention.list().unwrap(), [("standby-1".to_owned(), history[1].0)]);
    assert!(wal.release_before(wal.end()).unwrap() > 0);
    assert_eq!(read(&wal, history[1].0), history[2..]);
    assert!(retention.remove("standby-1").unwrap());
    assert!(wal.release_before(wal.end()).unwrap() > 0);
}

#[test]
fn a_marker_that_races_with_recycling_either_fails_or_protects() {
    let _deadline = Deadline::start();
    let disk = SimDisk::new(test_seed());
    let wal = create(&disk);
    for _ in 0..300 {
        let from = wal.end();
        let history = commit(&wal, &[9000]);
        let held = thread::scope(|scope| {
            scope.spawn(|| wal.release_before(wal.end()).unwrap());
            let holder = scope.spawn(|| wal.retention().hold("backup", from));
            holder.join().unwrap()
        });
        match held {
            Ok(()) => assert_eq!(read(&wal, from), history),
            Err(error) => assert_eq!(error.io_kind(), Some(ErrorKind::NotFound)),
        }
        wal.retention().remove("backup").unwrap();
    }
}

#[test]
fn a_copy_holds_exactly_its_range_and_is_durable() {
    let (disk, backup) = (SimDisk::new(test_seed()), SimDisk::new(test_seed()));
    let wal = create(&disk);
    let history: History = [10, 20, 5000, 30, 40].map(|len| append(&wal, len).unwrap()).into();
    wal.flush_all().unwrap();
    let (from, through) = (history[0].0, history[3].0);
    let copy = |dir, through| wal.read_from(from)?.copy_to(backup.shared(), dir, through);
    assert_eq!(copy("all", None).unwrap(), wal.end());
    assert_says(copy("inside", Some(Lsn(through.0 + 1))), "no record ends at");
    assert_says(copy("beyond", Some(Lsn(u64::MAX))), "beyond the log");
    assert_eq!(copy(DIR, Some(through)).unwrap(), through);

    backup.power_cut();
    let restored = Wal::open(backup.shared(), DIR, small(), through).unwrap();
    assert_eq!((restored.id(), read(&restored, from)), (wal.id(), history[1..4].to_vec()));
}

#[test]
fn a_tail_reads_a_mark_whose_update_stopped_at_any_byte() {
    let disk = SimDisk::new(test_seed());
    let wal = create(&disk);
    let first = commit(&wal, &[10]);
    let old = disk.read_file("log/synced").unwrap();
    commit(&wal, &[10]);
    for stop in 0..old.len() {
        let disk = disk.fork(0);
        disk.damage("log/synced", |bytes| bytes[stop..].copy_from_slice(&old[stop..])).unwrap();
        let mut tail = Reader::tail(disk.shared(), DIR, None).unwrap();
        assert!(drain(&mut tail).unwrap().starts_with(&first));
    }
}

#[test]
fn a_reader_with_no_start_gives_every_record_that_is_kept() {
    let disk = SimDisk::new(test_seed());
    // Each write of the buffer spans many segments.
    let wal = Wal::create(disk.shared(), DIR, small().with_buffer_bytes(50_000)).unwrap();
    let length = |n: usize| if n % 500 == 499 { 5000 } else { n % 37 };
    let history: History = (0..6000).map(|n| append(&wal, length(n)).unwrap()).collect();
    wal.flush_all().unwrap();
    assert_eq!(wal.oldest().unwrap(), Lsn(0));
    for released in (0..history.len()).step_by(166) {
        wal.release_before(history[released].0).unwrap();
        let kept = drain(&mut Reader::tail(disk.shared(), DIR, None).unwrap()).unwrap();
        assert!(history.ends_with(&kept) && kept.ends_with(&history[released + 1..]));
        assert_eq!(read(&wal, wal.oldest().unwrap()), kept);

        // Only a record that starts in a released segment is missing.
        let name = files(&disk, ".log")[0].file_stem().unwrap().to_str().unwrap().to_owned();
        let start = Lsn(u64::from_str_radix(&name, 16).unwrap());
        let ends = [Lsn(0)].into_iter().chain(history.iter().map(|record| record.0));
        assert_eq!(Some(wal.oldest().unwrap()), ends.into_iter().find(|&end| end >= start));
    }
}
