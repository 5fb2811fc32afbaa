//! Bad bytes end the log only where it was not known to be synced.

use highkey_core::{Error, test_seed};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::*;
use crate::memory::largest_allocation;

fn closed(lengths: &[usize]) -> (SimDisk, History) {
    let disk = SimDisk::new(test_seed());
    let wal = create(&disk);
    let history = commit(&wal, lengths);
    wal.flush_all().unwrap();
    (disk, history)
}

fn scan(disk: &SimDisk, synced: Lsn) -> Result<History> {
    drain(&mut Reader::open(disk.shared(), DIR, Some(Lsn(0)), synced)?)
}

fn forget_mark(disk: &SimDisk) {
    disk.damage("log/synced", Vec::clear).unwrap();
}

#[test]
fn any_flipped_byte_gives_an_error_naming_the_file_or_the_right_answer() {
    let (sound, history) = closed(&[10, 700, 2500, 30, 5]);
    let mut errors = 0;
    for (bytes, path) in contents(&sound) {
        for at in 0..bytes.len() {
            let disk = sound.fork(0);
            disk.damage(&path, |bytes| bytes[at] ^= 1 << (at % 8)).unwrap();
            for outcome in [scan(&disk, Lsn(0)), open(&disk).map(|wal| read(&wal, Lsn(0)))] {
                match outcome {
                    Ok(found) => assert_eq!(found, history),
                    Err(Error::CorruptFile { file, offset, .. }) => {
                        assert!(file == path && offset <= at as u64);
                        errors += 1;
                    }
                    Err(Error::Unsupported { file, .. }) => assert_eq!(file, path),
                    Err(error) => panic!("{error}"),
                }
            }
        }
    }
    // Both readers notice a flip in any byte of the five records.
    assert!(errors > 2 * (10 + 700 + 2500 + 30 + 5));
}

#[test]
fn a_later_block_proves_that_damaged_log_was_synced() {
    let (disk, _) = closed(&[100, 100]);
    forget_mark(&disk);
    disk.damage(&files(&disk, ".log")[0], |bytes| bytes[44..100].fill(0)).unwrap();
    let before = contents(&disk);
    assert_says(open(&disk), "0000000000000000.log: at byte 44, the log breaks off at position 0");
    assert_eq!(contents(&disk), before);
}

#[test]
fn the_caller_can_prove_that_the_last_block_was_synced() {
    let (disk, history) = closed(&[100, 100]);
    forget_mark(&disk);
    disk.damage(&files(&disk, ".log")[0], |bytes| bytes[200] ^= 1).unwrap();
    assert_says(Wal::open(disk.shared(), DIR, small(), history[1].0), "at byte 167");
    assert_says(scan(&disk, history[1].0), "at byte 167");
    assert_eq!(scan(&disk, history[0].0).unwrap(), history[..1]);
}

#[test]
fn a_missing_or_foreign_segment_is_an_error() {
    let (sound, _) = closed(&[5000]);
    let (other, _) = closed(&[5000]);
    for path in &files(&sound, ".log")[1..] {
        let disk = sound.fork(0);
        disk.damage(path, |bytes| *bytes = other.read_file(path).unwrap()).unwrap();
        assert_says(open(&disk), "another log");
        disk.remove(path).unwrap();
        assert_says(open(&disk), "the next segment is missing");
    }
}

#[test]
fn a_newer_format_is_refused() {
    let (disk, _) = closed(&[10]);
    disk.damage(&files(&disk, ".log")[0], |bytes| bytes[8] = 2).unwrap();
    assert_says(open(&disk), "log segment has format version 2, and this release reads up to 1");
}

#[test]
fn a_huge_length_in_the_tail_ends_the_log() {
    let (disk, history) = closed(&[100]);
    disk.damage(&files(&disk, ".log")[0], |bytes| bytes[167..].fill(0xFF)).unwrap();
    let (found, largest) = largest_allocation(|| scan(&disk, Lsn(0)));
    assert_eq!(found.unwrap(), history);
    assert!(largest <= 4096, "{largest}");
    assert_eq!(open(&disk).unwrap().end(), history[0].0);
}

#[test]
fn old_records_in_a_recycled_segment_end_the_log() {
    let disk = SimDisk::new(test_seed());
    let wal = create(&disk);
    // Each segment takes exactly six of these, so old blocks line up with new ones.
    commit(&wal, &[311; 18]);
    let redo = wal.end();
    assert_eq!(wal.release_before(redo).unwrap(), 2);
    let history = commit(&wal, &[311]);
    let newest = disk.read_file(files(&disk, ".log").pop().unwrap()).unwrap();
    assert!(newest[1000..].iter().any(|&byte| byte != 0));
    drop(wal);
    assert_eq!(read(&open(&disk).unwrap(), redo), history);
}

#[test]
fn mangled_files_never_panic_or_allocate_hugely_or_yield_wrong_records() {
    let mut rng = Pcg64Mcg::seed_from_u64(test_seed());
    let (sound, history) = closed(&[10, 700, 5000, 30, 0, 900, 5]);
    let paths = [files(&sound, ".log"), files(&sound, "synced")].concat();
    for _ in 0..3000 {
        let disk = sound.fork(0);
        for _ in 0..rng.random_range(1..4) {
            let path = &paths[rng.random_range(0..paths.len())];
            disk.damage(path, |bytes| mangle(bytes, &mut rng)).unwrap();
        }
        let (outcomes, largest) = largest_allocation(|| {
            let tail = Reader::tail(disk.shared(), DIR, None).and_then(|mut r| drain(&mut r));
            let scanned = scan(&disk, Lsn(0));
            let reopened = open(&disk).map(|wal| {
                let mut found = read(&wal, Lsn(0));
                let added = commit(&wal, &[3000]);
                assert_eq!(read(&wal, Lsn(0)).split_off(found.len()), added);
                found.shrink_to_fit();
                found
            });
            [tail, scanned, reopened]
        });
        assert!(outcomes.iter().flatten().all(|found| history.starts_with(found)));
        assert!(largest < 256 << 10, "{largest}");
    }
}

fn mangle(bytes: &mut Vec<u8>, rng: &mut Pcg64Mcg) {
    let from = rng.random_range(0..=bytes.len());
    let range = from..bytes.len().min(from + rng.random_range(1..200));
    match rng.random_range(0..5) {
        0 => bytes.truncate(from),
        1 => bytes.extend_from_within(range),
        2 => bytes[range].fill(0xFF),
        3 => bytes.copy_within(range, 0),
        _ => rng.fill(&mut bytes[range]),
    }
}
