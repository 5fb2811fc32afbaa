//! Times one contender on one index, and checks what it answers.
//!
//! Only calls to the engine are timed. Questions are prepared before, and answers checked after.

use std::fs::{self, Metadata};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::engine::{Contender, Digest, Engine, Setup};
use super::key::Key;
use super::measure::{Measure, RANGE, SMALL_COMMIT, Settings};
use super::model::{Model, Phase};

/// A contender's index, in a folder that goes when this is dropped.
pub(super) struct Runner<'a, K: ?Sized> {
    contender: &'a Contender<K>,
    model: &'a Model<'a, K>,
    settings: &'a Settings,
    /// Before the folder, so that it closes first.
    engine: Option<Box<dyn Engine<K>>>,
    folder: TempDir,
}

/// One round of reading, with its right answer.
pub(super) enum Reads<'a, K: ?Sized> {
    Lookups(Vec<&'a K>, Vec<Option<u64>>),
    Ranges(Vec<&'a K>, Digest),
    Scan(Digest),
}

impl<'a, K: Key + ?Sized> Runner<'a, K> {
    /// Makes an empty index.
    pub(super) fn new(
        contender: &'a Contender<K>,
        model: &'a Model<'a, K>,
        settings: &'a Settings,
    ) -> Result<Self> {
        let folder = TempDir::with_prefix_in("highkey-peers-", &settings.folder)?;
        let mut runner = Runner { contender, model, settings, engine: None, folder };
        runner.open(None).map(|()| runner)
    }

    /// Opens the index, after closing it if it is open.
    pub(super) fn open(&mut self, cache_bytes: Option<usize>) -> Result<()> {
        self.close()?;
        self.engine = Some((self.contender.open)(Setup {
            folder: self.folder.path(),
            schema: &self.model.schema,
            ascending: self.model.ascending,
            cache_bytes,
            chain: self.settings.chain.as_deref(),
        })?);
        Ok(())
    }

    /// Returns the bytes that the whole folder then takes.
    pub(super) fn close(&mut self) -> Result<u64> {
        self.engine.take().map(Engine::close).transpose()?;
        folder_bytes(self.folder.path())
    }

    pub(super) fn compact(&mut self) -> Result<()> {
        self.open(None)?;
        self.engine().compact()
    }

    fn engine(&mut self) -> &mut dyn Engine<K> {
        self.engine.as_deref_mut().expect("the index is open")
    }

    /// Returns the time of an insert, and whether every row was loaded. After a fifth of them, it
    /// stops as soon as inserts have taken more than `limit` on average.
    pub(super) fn load(&mut self, measure: Measure, limit: Option<f64>) -> Result<(f64, bool)> {
        let (model, mut done) = (self.model, 0);
        let batch = match measure {
            Measure::SmallCommits => SMALL_COMMIT,
            _ => self.settings.commit_every,
        };
        let (engine, start) = (self.engine(), Instant::now());
        for entries in model.entries.chunks(batch) {
            match measure {
                Measure::Transaction => engine.insert_atomically(entries)?,
                _ => engine.insert(entries)?,
            }
            done += entries.len();
            if done >= model.entries.len() / 5 && limit.is_some_and(|it| each(start, done) > it) {
                break;
            }
        }
        engine.finish_writes()?;
        let time = each(start, done);
        self.read(&Reads::Scan(model.scan(done, true)))?;
        Ok((time, done == model.entries.len()))
    }

    /// Returns the time of an operation.
    pub(super) fn change(&mut self, phase: &Phase<'_, K>) -> Result<f64> {
        let mut batches = phase.changes.chunks(self.settings.commit_every);
        let mut answers = room_for(&phase.answers);
        let (engine, start) = (self.engine(), Instant::now());
        batches.try_for_each(|changes| engine.change(changes, &mut answers))?;
        engine.finish_writes()?;
        let time = each(start, phase.changes.len());
        check_answers(&answers, &phase.answers)?;
        self.read(&Reads::Scan(phase.contents)).map(|_| time)
    }

    /// Returns the time of a lookup, of a range, or of a scan's entry.
    pub(super) fn read(&mut self, reads: &Reads<'_, K>) -> Result<f64> {
        let engine = self.engine();
        match reads {
            Reads::Lookups(keys, due) => {
                let (mut answers, start) = (room_for(due), Instant::now());
                engine.look_up(keys, &mut answers)?;
                let time = each(start, keys.len());
                check_answers(&answers, due).map(|()| time)
            }
            Reads::Ranges(starts, due) => {
                time_entries(starts.len(), due, |found| engine.ranges(starts, RANGE, found))
            }
            Reads::Scan(due) => time_entries(due.entries, due, |found| engine.scan(found)),
        }
    }
}

/// The nanoseconds that each of `count` operations has taken.
fn each(start: Instant, count: usize) -> f64 {
    start.elapsed().as_nanos() as f64 / count as f64
}

fn time_entries(
    count: usize,
    due: &Digest,
    read: impl FnOnce(&mut Digest) -> Result<()>,
) -> Result<f64> {
    let (mut found, start) = (Digest::new(due.whole_keys), Instant::now());
    read(&mut found)?;
    let time = each(start, count);
    let (read, expected) = (found.entries, due.entries);
    ensure!(found == *due, "it read wrong entries: {read} of them, where {expected} were due");
    Ok(time)
}

/// An empty list whose memory has been written once, so that no page fault is timed.
fn room_for(answers: &[Option<u64>]) -> Vec<Option<u64>> {
    let mut room = std::hint::black_box(answers.to_vec());
    room.clear();
    room
}

fn check_answers(found: &[Option<u64>], due: &[Option<u64>]) -> Result<()> {
    ensure!(found.len() == due.len(), "{} lookups got {} answers", due.len(), found.len());
    for (found, due) in found.iter().zip(due) {
        ensure!(found == due, "a lookup found {found:?} instead of {due:?}");
    }
    Ok(())
}

fn folder_bytes(folder: &Path) -> Result<u64> {
    let sizes = fs::read_dir(folder)?.map(|entry| {
        let entry = entry?;
        let metadata = entry.metadata()?;
        if metadata.is_dir() { folder_bytes(&entry.path()) } else { Ok(file_bytes(&metadata)) }
    });
    sizes.sum()
}

/// Holes do not count: several peers make their files longer than what they write.
fn file_bytes(file: &Metadata) -> u64 {
    #[cfg(unix)]
    return file.len().min(512 * std::os::unix::fs::MetadataExt::blocks(file));
    #[cfg(not(unix))]
    file.len()
}
