//! Carries a table's rows to a database: one thread reads ahead while another applies and commits.
//!
//! Invariant: chunks are applied one at a time, in the file's order. So between two of them the
//! index has exactly the file's first rows, and a commit there can report how many.

use std::num::NonZeroU64;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow};
use highkey::raw::Entry;
use highkey::{Database, Schema, Tid};
use highkey_input::{InputError, KeySpec, Note, Row, Table};
use indicatif::ProgressBar;

use crate::options::TableOptions;
use crate::{output, progress};

/// A chunk ends at either limit. At most three exist at once.
const CHUNK_ROWS: usize = 1 << 15;
const CHUNK_BYTES: usize = 2 << 20;

#[derive(clap::Args, Debug)]
pub(super) struct FeedArgs {
    /// A table: CSV, COPY text or JSON Lines, perhaps compressed, or Parquet; - for standard input
    file: PathBuf,
    /// Commit after this many rows, and print `committed N` once the file's first N are durable
    #[arg(long, value_name = "ROWS")]
    pub(super) commit_every: Option<NonZeroU64>,
    /// The row id of the file's first row
    #[arg(long, value_name = "N", conflicts_with = "tid")]
    first_tid: Option<u64>,
    #[command(flatten)]
    table: TableOptions,
}

impl FeedArgs {
    /// Opens the table. `first_tid` is asked only if no option gives the row ids.
    pub(super) fn open(
        &self,
        key: KeySpec,
        first_tid: impl FnOnce() -> Result<u64>,
    ) -> Result<Feed> {
        let mut options = self.table.to_options();
        let is_counted = options.tid.is_none();
        let first_tid =
            is_counted.then(|| self.first_tid.map_or_else(first_tid, Ok)).transpose()?;
        options.first_tid = first_tid.unwrap_or(0);
        let bar = progress::reading(&options.progress);
        let table = Table::open(&self.file, &[key], &options)?;
        let (name, schema) = (table.name().to_owned(), table.schemas()[0].clone());
        let told = table.notes();
        bar.suspend(|| told.iter().for_each(output::note));

        let ((sender, chunks), commit_every) = (sync_channel(1), self.commit_every);
        // Not scoped: after a failure, nobody should wait for a reader that waits for a pipe.
        let reader = std::thread::Builder::new().spawn(move || read(table, commit_every, &sender));
        let reader = Some(reader.context("cannot start a thread")?);
        Ok(Feed {
            name,
            schema,
            first_tid,
            highest_tid: None,
            commit_every,
            chunks,
            reader,
            told,
            bar,
        })
    }
}

/// Consecutive rows, encoded.
#[derive(Default)]
pub(super) struct Chunk {
    bytes: Vec<u8>,
    rows: Vec<Slot>,
}

struct Slot {
    line: u64,
    tid: Tid,
    key: Range<usize>,
    included: Range<usize>,
}

impl Chunk {
    fn push(&mut self, row: &Row) {
        let [key, included] = [row.key(0), row.included(0)].map(|part| {
            self.bytes.extend_from_slice(part);
            self.bytes.len() - part.len()..self.bytes.len()
        });
        self.rows.push(Slot { line: row.line(), tid: Tid(row.tid()), key, included });
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn line(&self, row: usize) -> u64 {
        self.rows[row].line
    }

    pub(super) fn entry(&self, row: usize) -> Entry<'_> {
        let Slot { tid, key, included, .. } = &self.rows[row];
        Entry { key: &self.bytes[key.clone()], tid: *tid, included: &self.bytes[included.clone()] }
    }
}

/// The reader's notes, and what stopped it short of the end.
type Ending = (Vec<Note>, Option<InputError>);

fn read(mut table: Table, commit_every: Option<NonZeroU64>, to: &SyncSender<Chunk>) -> Ending {
    let (mut chunk, mut rows) = (Chunk::default(), 0_u64);
    let failure = loop {
        match table.next_row() {
            Ok(Some(row)) => chunk.push(row),
            end => break end.err(),
        }
        rows += 1;
        let is_full = chunk.len() == CHUNK_ROWS || chunk.bytes.len() >= CHUNK_BYTES;
        let is_due = commit_every.is_some_and(|every| rows % every == 0);
        if (is_full || is_due) && to.send(std::mem::take(&mut chunk)).is_err() {
            break None;
        }
    };
    if chunk.len() > 0 {
        // If nobody is listening, the command has failed already.
        let _ = to.send(chunk);
    }
    (table.notes(), failure)
}

/// What became of a chunk.
#[derive(Default)]
pub(super) struct Applied {
    /// The rows, before any failure, that changed the index.
    pub(super) changed: u64,
    /// The first row that failed, and why.
    pub(super) failure: Option<(usize, anyhow::Error)>,
    /// Whether rows after that one may have changed the index too.
    pub(super) overran: bool,
}

impl Applied {
    /// Applies rows in order, up to the first that fails. `change` says whether it changed anything.
    pub(super) fn in_order(
        rows: impl IntoIterator<Item = usize>,
        mut change: impl FnMut(usize) -> highkey::Result<bool>,
    ) -> Applied {
        let mut applied = Applied::default();
        for row in rows {
            match change(row) {
                Ok(changed) => applied.changed += u64::from(changed),
                Err(error) => return Applied { failure: Some((row, error.into())), ..applied },
            }
        }
        applied
    }
}

/// How far a table has got.
#[derive(Default)]
pub(super) struct Tally {
    /// The rows applied.
    pub(super) rows: u64,
    /// Those of them that changed the index.
    pub(super) changed: u64,
    /// The highest of their row ids, once all are applied.
    pub(super) highest_tid: Option<Tid>,
    durable: Option<u64>,
    overran: bool,
}

/// A table that is being read.
pub(super) struct Feed {
    pub(super) name: String,
    pub(super) schema: Schema,
    /// The first row's id, unless a column gives them.
    pub(super) first_tid: Option<u64>,
    /// Of the rows that have been given out.
    pub(super) highest_tid: Option<Tid>,
    commit_every: Option<NonZeroU64>,
    chunks: Receiver<Chunk>,
    reader: Option<JoinHandle<Ending>>,
    told: Vec<Note>,
    bar: ProgressBar,
}

impl Feed {
    /// The next rows. A bad row is an error only once all those before it have been given out.
    pub(super) fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        if let Ok(chunk) = self.chunks.recv() {
            self.highest_tid = self.highest_tid.max(chunk.rows.iter().map(|row| row.tid).max());
            return Ok(Some(chunk));
        }
        let Some(reader) = self.reader.take() else { return Ok(None) };
        let (notes, failure) = reader.join().unwrap_or_else(|bug| std::panic::resume_unwind(bug));
        self.bar.finish_and_clear();
        notes.iter().filter(|note| !self.told.contains(note)).for_each(output::note);
        failure.map_or(Ok(None), |error| Err(error.into()))
    }

    /// Says where in the table a line is.
    pub(super) fn place(&self, line: u64) -> String {
        format!("{}, line {line}", self.name)
    }

    /// Applies and commits every row. After a failure the rows before it are committed, and the
    /// error goes on with what `outcome` says of their number.
    pub(super) fn apply(
        mut self,
        db: &Database,
        apply: impl FnMut(&Chunk) -> Applied,
        outcome: impl FnOnce(u64) -> String,
    ) -> Result<Tally> {
        let mut tally = Tally::default();
        let applied = self.apply_chunks(db, apply, &mut tally);
        tally.highest_tid = self.highest_tid;
        let committed = self.commit(db, &mut tally);
        let is_exact = committed.is_ok() && !tally.overran;
        let Err(error) = applied.and(committed) else { return Ok(tally) };
        let bound = if is_exact { "" } else { "at least " };
        Err(anyhow!("{error:#}; {bound}{}", outcome(tally.durable.unwrap_or(0))))
    }

    fn apply_chunks(
        &mut self,
        db: &Database,
        mut apply: impl FnMut(&Chunk) -> Applied,
        tally: &mut Tally,
    ) -> Result<()> {
        while let Some(chunk) = self.next_chunk()? {
            let applied = apply(&chunk);
            tally.changed += applied.changed;
            if let Some((row, error)) = applied.failure {
                tally.rows += row as u64;
                tally.overran = applied.overran;
                return Err(error.context(self.place(chunk.line(row))));
            }
            tally.rows += chunk.len() as u64;
            if self.commit_every.is_some_and(|every| tally.rows % every == 0) {
                self.commit(db, tally)?;
            }
        }
        Ok(())
    }

    fn commit(&self, db: &Database, tally: &mut Tally) -> Result<()> {
        if tally.durable == Some(tally.rows) {
            return Ok(());
        }
        db.commit()?;
        tally.durable = Some(tally.rows);
        self.report_durable(tally.rows)
    }

    /// Tells a caller who asked for commits that the file's first `rows` rows are durable.
    pub(super) fn report_durable(&self, rows: u64) -> Result<()> {
        if self.commit_every.is_none() {
            return Ok(());
        }
        self.bar.suspend(|| output::results(|out| writeln!(out, "committed {rows}")))
    }
}

/// The start of a sentence about a file's first rows, with their number as `committed` prints it.
pub(super) fn first_rows_were(rows: u64) -> String {
    if rows == 1 { "1 row was".into() } else { format!("{rows} rows were") }
}
