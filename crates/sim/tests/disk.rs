//! The simulator produces every outcome that it should, and no other.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use highkey_core::{Disk, DiskFile, Error, LockMode, OpenMode, test_seed};
use highkey_sim::{Fault, SECTOR_SIZE, SimDisk};

/// A disk whose file `a` durably holds two sectors of ones.
fn prepared() -> (SimDisk, Box<dyn DiskFile>) {
    let disk = SimDisk::new(test_seed());
    let file = disk.open(Path::new("a"), OpenMode::Create).unwrap();
    file.write_at(0, &[1; 2 * SECTOR_SIZE]).unwrap();
    file.sync().unwrap();
    disk.sync_dir(Path::new("/")).unwrap();
    (disk, file)
}

fn outcomes<T: Ord>(disk: &SimDisk, observe: impl Fn(&SimDisk) -> T) -> Vec<T> {
    let cut = |seed| {
        let fork = disk.fork(seed);
        fork.power_cut();
        observe(&fork)
    };
    (0..1000).map(cut).collect::<BTreeSet<T>>().into_iter().collect()
}

/// The first byte of each sector of `a`.
fn sectors(disk: &SimDisk) -> Vec<u8> {
    disk.read_file("a").unwrap().into_iter().step_by(SECTOR_SIZE).collect()
}

fn names(disk: &SimDisk) -> String {
    disk.list(Path::new("/")).unwrap().concat()
}

#[test]
fn each_sector_takes_any_of_its_versions() {
    let (disk, file) = prepared();
    file.write_at(0, &[2; 2 * SECTOR_SIZE]).unwrap();
    file.write_at(0, &[3]).unwrap();
    assert_eq!(outcomes(&disk, sectors), [[1, 1], [1, 2], [2, 1], [2, 2], [3, 1], [3, 2]]);
    file.sync().unwrap();
    assert_eq!(outcomes(&disk, sectors), [[3, 2]]);
}

#[test]
fn growth_may_survive_without_its_bytes() {
    let (disk, file) = prepared();
    file.write_at(2 * SECTOR_SIZE as u64, &[2]).unwrap();
    assert_eq!(outcomes(&disk, sectors), [&[1, 1][..], &[1, 1, 0], &[1, 1, 2]]);
}

#[test]
fn a_lost_truncation_leaves_the_bytes_and_a_synced_one_erases_them() {
    let (disk, file) = prepared();
    file.set_size(1).unwrap();
    assert_eq!(outcomes(&disk, |d| d.read_file("a").unwrap()), [vec![1], vec![1; 1024]]);
    file.set_size(1024).unwrap();
    file.sync().unwrap();
    assert_eq!(outcomes(&disk, sectors), [[1, 0]]);
}

#[test]
fn names_survive_independently_and_renames_are_atomic() {
    let (disk, _file) = prepared();
    disk.rename(Path::new("a"), Path::new("b")).unwrap();
    disk.create_dir(Path::new("c")).unwrap();
    assert_eq!(outcomes(&disk, names), ["a", "ac", "b", "bc"]);
    disk.sync_dir(Path::new("c")).unwrap();
    assert_eq!(outcomes(&disk, names).len(), 4);
    disk.sync_dir(Path::new("/")).unwrap();
    disk.remove(Path::new("b")).unwrap();
    assert_eq!(outcomes(&disk, names), ["bc", "c"]);
}

#[test]
fn a_failed_sync_can_lose_bytes_that_reads_still_see() {
    let (disk, _file) = prepared();
    let after_retry = |disk: &SimDisk, rewrite: bool| {
        let file = disk.open(Path::new("a"), OpenMode::Write).unwrap();
        file.write_at(0, &[2]).unwrap();
        disk.inject(Fault::FailOnce, 0);
        file.sync().unwrap_err();
        if rewrite {
            file.write_at(0, &[2]).unwrap();
        }
        file.sync().unwrap();
        assert_eq!(sectors(disk), [2, 1]);
        disk.power_cut();
        sectors(disk)
    };
    assert_eq!(outcomes(&disk, |disk| after_retry(disk, false)), [[1, 1], [2, 1]]);
    assert_eq!(outcomes(&disk, |disk| after_retry(disk, true)), [[2, 1]]);
}

#[test]
fn a_full_disk_takes_part_of_a_write_and_still_reads() {
    let written = outcomes(&prepared().0, |disk| {
        let file = disk.open(Path::new("a"), OpenMode::Write).unwrap();
        disk.inject(Fault::DiskFull, 0);
        assert_eq!(file.write_at(0, &[2, 2]).unwrap_err().io_kind(), Some(ErrorKind::StorageFull));
        let mut bytes = [0; 2];
        file.read_at(0, &mut bytes).unwrap();
        bytes
    });
    assert_eq!(written, [[1, 1], [2, 1], [2, 2]]);
}

#[test]
fn a_kill_keeps_the_cache_but_not_handles_or_locks() {
    let (disk, file) = prepared();
    let lock = || disk.lock(Path::new("lock"), LockMode::Exclusive);
    let old = lock().unwrap();
    assert!(matches!(lock(), Err(Error::Locked { .. })));
    file.write_at(0, &[2]).unwrap();
    disk.inject(Fault::Kill, 1);
    file.size().unwrap();
    file.sync().unwrap_err();
    disk.restart();

    file.size().unwrap_err();
    let _new = lock().unwrap();
    drop(old);
    assert!(matches!(lock(), Err(Error::Locked { .. })));
    assert_eq!(sectors(&disk), [2, 1]);
    assert_eq!(outcomes(&disk, sectors), [[1, 1], [2, 1]]);
}

#[test]
fn skipped_syncs_protect_nothing() {
    let (disk, file) = prepared();
    disk.skip_file_syncs(|path| path.ends_with("a"));
    disk.skip_dir_syncs(true);
    file.write_at(0, &[2]).unwrap();
    file.sync().unwrap();
    disk.create_dir(Path::new("b")).unwrap();
    disk.sync_dir(Path::new("/")).unwrap();
    assert_eq!(outcomes(&disk, sectors), [[1, 1], [2, 1]]);
    assert_eq!(outcomes(&disk, names), ["a", "ab"]);
}

#[test]
fn a_recording_holds_the_disk_before_each_call() {
    let (disk, file) = prepared();
    let before = disk.calls().writes;
    let ((), copies) = disk.record(|| (2..5).for_each(|byte| file.write_at(0, &[byte]).unwrap()));
    assert_eq!(copies.iter().map(sectors).collect::<Vec<_>>(), [[1, 1], [2, 1], [3, 1]]);
    assert_eq!(disk.calls().writes - before, 3);
}

mod windows {
    use highkey_sim::as_on_windows;

    use super::*;

    fn kind<T: std::fmt::Debug>(outcome: highkey_core::Result<T>) -> Option<ErrorKind> {
        outcome.unwrap_err().io_kind()
    }

    #[test]
    fn a_removed_file_frees_its_name_at_once_and_its_folder_when_it_is_closed() {
        let disk = as_on_windows(|| SimDisk::new(test_seed()));
        let (folder, path) = (Path::new("folder"), Path::new("folder/a"));
        disk.create_dir(folder).unwrap();
        let old = disk.open(path, OpenMode::Create).unwrap();
        old.write_at(0, &[1]).unwrap();
        disk.remove(path).unwrap();
        assert!(disk.list(folder).unwrap().is_empty());
        assert_eq!(kind(disk.remove(path)), Some(ErrorKind::NotFound));

        let scratch = folder.join(&disk.all_names(folder).unwrap()[0]);
        assert_eq!(kind(disk.open(&scratch, OpenMode::Create)), Some(ErrorKind::PermissionDenied));
        assert_eq!(disk.open(path, OpenMode::Create).unwrap().size().unwrap(), 0);
        assert_eq!(old.size().unwrap(), 1);
        disk.remove(path).unwrap();
        assert_eq!(kind(disk.remove_dir(folder)), Some(ErrorKind::DirectoryNotEmpty));
        drop(old);
        assert_eq!(kind(disk.remove(folder)), Some(ErrorKind::IsADirectory));
        disk.remove_dir(folder).unwrap();
    }

    #[test]
    fn a_rename_waits_for_its_target_to_be_closed() {
        let _deadline = highkey_deadline::Deadline::start();
        let (disk, file) = as_on_windows(prepared);
        disk.open(Path::new("b"), OpenMode::Create).unwrap();
        let before = disk.calls().total;
        std::thread::scope(|scope| {
            let rename = scope.spawn(|| disk.rename(Path::new("b"), Path::new("a")));
            while disk.calls().total < before + 2 && !rename.is_finished() {
                std::thread::yield_now();
            }
            assert_eq!(names(&disk), "ab");
            drop(file);
            rename.join().unwrap().unwrap();
        });
        assert_eq!(names(&disk), "a");
    }

    #[test]
    fn names_become_durable_with_no_sync_of_a_folder_and_scratch_files_go() {
        let (disk, _file) = as_on_windows(prepared);
        disk.rename(Path::new("a"), Path::new("b")).unwrap();
        assert_eq!(outcomes(&disk, names), ["a", "b"]);
        disk.sync_dir(Path::new("/")).unwrap();
        assert_eq!(outcomes(&disk, names), ["b"]);
        assert_eq!(disk.calls().dir_syncs, 0);

        let count = |disk: &SimDisk| disk.all_names("/").unwrap().len();
        assert_eq!(outcomes(&disk, count), [1, 2]);
        let after_lock = |disk: &SimDisk| {
            disk.lock(Path::new("b"), LockMode::Exclusive).unwrap();
            count(disk)
        };
        assert_eq!(outcomes(&disk, after_lock), [1]);
    }

    #[test]
    fn the_lock_that_a_shipper_keeps_taking_leaves_the_file_of_a_folder_sync_alone() {
        let disk = as_on_windows(|| SimDisk::new(test_seed()));
        let name = format!("{}1-1", highkey_core::windows_names::SCRATCH);
        drop(disk.open(name.as_ref(), OpenMode::Create).unwrap());
        for (lock, stays) in [("retention.lock", true), ("writer.lock", false)] {
            disk.lock(Path::new(lock), LockMode::Exclusive).unwrap();
            assert_eq!(disk.all_names("/").unwrap().contains(&name), stays, "{lock}");
        }
    }

    #[test]
    fn locks_are_enforced() {
        let (disk, file) = as_on_windows(prepared);
        let shared = disk.lock(Path::new("a"), LockMode::Shared).unwrap();
        assert!(file.read_at(0, &mut [0]).is_ok() && file.write_at(0, &[2]).is_err());
        drop(shared);
        let _exclusive = disk.lock(Path::new("a"), LockMode::Exclusive).unwrap();
        file.read_at(0, &mut [0]).unwrap_err();
    }
}
