//! The log, on a simulated disk and on a real one.

mod crash;
mod damage;
mod memory;
mod ship;
mod tail;
mod threads;

use std::path::PathBuf;

use highkey_core::{Disk, Log, Lsn, Result};
use highkey_sim::SimDisk;
use highkey_wal::{Options, Reader, RecordType, Wal};

const DIR: &str = "log";
const DATA: RecordType = RecordType(7);

/// Records, each with its end.
type History = Vec<(Lsn, Vec<u8>)>;

fn small() -> Options {
    Options::new().with_segment_bytes(2048).with_spare_bytes(4096).with_buffer_bytes(1500)
}

fn create(disk: &SimDisk) -> Wal {
    Wal::create(disk.shared(), DIR, small()).unwrap()
}

fn open(disk: &SimDisk) -> Result<Wal> {
    Wal::open(disk.shared(), DIR, small(), Lsn(0))
}

/// Appends bytes that depend on their position.
fn append(wal: &Wal, len: usize) -> Result<(Lsn, Vec<u8>)> {
    let start = wal.end().0 as usize;
    let payload: Vec<u8> = (start..start + len).map(|at| (at % 251) as u8 + 1).collect();
    Ok((wal.append_bytes(DATA, &payload)?, payload))
}

/// Commits one record of each length.
fn commit(wal: &Wal, lengths: &[usize]) -> History {
    let one = |&len| append(wal, len).and_then(|record| wal.flush(record.0).map(|()| record));
    lengths.iter().map(one).collect::<Result<_>>().unwrap()
}

fn drain(reader: &mut Reader) -> Result<History> {
    let mut history = History::new();
    while let Some(entry) = reader.next_record()? {
        history.push((entry.end, entry.payload.to_vec()));
    }
    Ok(history)
}

fn read(wal: &Wal, from: Lsn) -> History {
    drain(&mut wal.read_from(from).unwrap()).unwrap()
}

fn files(disk: &SimDisk, suffix: &str) -> Vec<PathBuf> {
    let names = disk.list(DIR.as_ref()).unwrap().into_iter().filter(|name| name.ends_with(suffix));
    names.map(|name| PathBuf::from(DIR).join(name)).collect()
}

fn contents(disk: &SimDisk) -> Vec<(Vec<u8>, PathBuf)> {
    files(disk, "").into_iter().map(|path| (disk.read_file(&path).unwrap(), path)).collect()
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(outcome: Result<T>, words: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}
