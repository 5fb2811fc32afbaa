//! The small files of a database's folder, behind good checksums: the control file with its catalog
//! and fingerprints, both marks of how far the log is synced, and a retention marker.
//!
//! ```text
//! input = which file (1), its bytes
//! ```

use crc32c::crc32c;
use highkey::{Result, Source};
use highkey_sim::SimDisk;

use crate::database::{PRIMARY, START, exercise, options};
use crate::seal::{self, STAMP_SIZE};

/// The control file has the most to find, so it is chosen most often.
const FILES: [&str; 6] =
    ["control", "control", "control", "synced", "log/synced", "log/standby.keep"];

pub fn seeds() -> Vec<Vec<u8>> {
    let seed = |(choice, name): (u8, &str)| {
        let bytes = START.disk.read_file(format!("{PRIMARY}/{name}")).expect("the file is there");
        assert!(sealed(name, &bytes) == bytes, "the repair of checksums no longer suits {name}");
        [&[choice][..], &bytes].concat()
    };
    open(&START.disk.fork(1)).expect("the database is sound");
    (0..).zip(FILES).map(seed).collect()
}

pub fn run(input: &[u8]) {
    let Some((&choice, bytes)) = input.split_first() else { return };
    let (name, disk) = (FILES[usize::from(choice) % FILES.len()], START.disk.fork(1));
    let replaced = disk.damage(format!("{PRIMARY}/{name}"), |file| *file = sealed(name, bytes));
    replaced.expect("the file is there");
    let _ = open(&disk);
}

fn sealed(name: &str, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    if name != "control" {
        bytes.chunks_exact_mut(STAMP_SIZE).for_each(seal::stamp);
    } else if let Some((covered, checksum)) = bytes.split_last_chunk_mut() {
        *checksum = crc32c(covered).to_le_bytes();
    }
    bytes
}

fn open(disk: &SimDisk) -> Result<()> {
    let source = Source::on_disk(disk.shared(), PRIMARY);
    let read_only = options(disk).open_read_only(PRIMARY).and_then(|db| {
        db.index_names().iter().try_for_each(|name| db.index(name)?.for_each(|_| Ok(())))
    });
    let outcomes = [
        source.markers().map(drop),
        source.backup("backup").map(drop),
        read_only,
        options(disk).with_create(false).open(PRIMARY).and_then(exercise),
    ];
    outcomes.into_iter().collect()
}
