//! The memory and the disk space that large values take.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use highkey::{Error, Options};
use highkey_print::Table;
use tempfile::TempDir;

use crate::memory::PeakMemory;

const MIB: usize = 1 << 20;

type Files = highkey::Table<u8, Vec<u8>>;

/// A mebibyte in which every word holds its own place in the value.
fn fill(piece: &mut [u8], number: usize) {
    let places = (number * MIB..).step_by(8);
    piece
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(places)
        .for_each(|(word, at)| *word = (at as u64).to_le_bytes());
}

pub(super) fn streaming() -> Result<String> {
    let mut table = Table::new(["value, GiB", "write, MiB/s", "read, MiB/s", "peak memory, MiB"]);
    for pieces in [1024, 4096] {
        let (folder, memory) = (TempDir::new()?, PeakMemory::start());
        let db = Options::new().with_cache_bytes(64 * MIB).open(&folder)?;
        let files: Files = db.table("files")?;
        let (mut piece, mut due, start) = (vec![0; MIB], vec![0; MIB], Instant::now());
        let mut writer = files.writer(&1)?;
        for number in 0..pieces {
            fill(&mut piece, number);
            writer.write_all(&piece)?;
        }
        writer.finish()?;
        db.flush()?;
        let (writing, start) = (start.elapsed(), Instant::now());
        let mut reader = files.reader(&1)?.context("the value is missing")?;
        for number in 0..pieces {
            fill(&mut due, number);
            reader.read_exact(&mut piece)?;
            ensure!(piece == due, "mebibyte {number} is wrong");
        }
        let speeds =
            [writing, start.elapsed()].map(|time| (pieces as f64 / time.as_secs_f64()) as usize);
        let figures =
            [pieces / 1024].into_iter().chain(speeds).chain(memory.and_then(PeakMemory::rise_mib));
        table.push(figures.map(|figure| figure.to_string()));
        if pieces == 4096 {
            reader.seek(SeekFrom::Start(0))?;
            let mut longer = files.writer(&1)?;
            io::copy(&mut reader.chain(&[0][..]), &mut longer)?;
            ensure!(
                matches!(longer.finish(), Err(Error::ValueTooLarge { .. })),
                "there is no limit"
            );
        }
    }
    Ok(format!("One value through a writer and a reader, with a cache of 64 MiB\n\n{table}"))
}

pub(super) fn overwriting() -> Result<String> {
    let folder = TempDir::new()?;
    let db = Options::new().open(&folder)?;
    let (files, mut value, mut most): (Files, _, _) = (db.table("files")?, vec![0; 10_000_000], 0);
    for number in 0..1000 {
        fill(&mut value[..MIB], number);
        files.insert(&1, &value)?;
        most = most.max(bytes_in(folder.path()));
    }
    ensure!(files.get(&1)? == Some(value), "the last value is wrong");
    db.close()?;
    let [most, closed] = [most, bytes_in(folder.path())].map(|bytes| bytes as f64 / 1e6);
    Ok(format!(
        "A value of 10 MB, overwritten 1,000 times, leaves a folder of {closed:.1} MB. While it was open, the \
         log brought that to {most:.0} MB at most.\n"
    ))
}

/// Files that go meanwhile count for nothing.
fn bytes_in(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}
