//! Reads records, and changes nothing in the log's folder.
//!
//! Invariant: a tailing reader looks only at bytes below a mark that it read before them. No writer
//! or recovery changes those, so it needs no lock.

use std::path::Path;
use std::sync::Arc;

use highkey_core::{Disk, Error, Lsn, Result};

use crate::cursor::{Batch, Cursor};
use crate::folder::Folder;
use crate::format::{LogId, Point, Stamp};
use crate::mark::Mark;
use crate::{Entry, Options, Records, Wal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// Reading to the last whole batch.
    Scanning,
    Tailing,
    Ended,
    Failed,
}

/// Reads a log's records in order.
///
/// It starts `from` the end of a record, or with `None` at the [oldest](Wal::oldest) that is kept.
/// Log that has been released gives an [`Error::Io`] of kind `NotFound`, and damage to synced log an
/// [`Error::CorruptFile`]. After any error, open a new reader.
#[derive(Debug)]
pub struct Reader {
    cursor: Cursor,
    batch: Batch,
    /// How much of the batch has been handed out.
    taken: usize,
    synced: Lsn,
    state: State,
}

impl Reader {
    /// Reads what recovery would find, synced or not, in a log that no writer has open. `synced` is
    /// as for [`Wal::open`].
    pub fn open(
        disk: Arc<dyn Disk>,
        dir: impl AsRef<Path>,
        from: Option<Lsn>,
        synced: Lsn,
    ) -> Result<Reader> {
        let mut reader = Reader::near(Folder::new(disk, dir), from, State::Scanning)?;
        reader.synced = synced.max(Mark::read_if_sound(&reader.cursor.folder, reader.id())?);
        reader.begin(from)
    }

    /// Follows the log that is known to be synced, beside its writer if it has one. A record is
    /// visible by the time its flush returns. Use a [`Retention`](crate::Retention) marker to keep
    /// the writer from recycling what has yet to be read.
    pub fn tail(disk: Arc<dyn Disk>, dir: impl AsRef<Path>, from: Option<Lsn>) -> Result<Reader> {
        Reader::near(Folder::new(disk, dir), from, State::Tailing)?.begin(from)
    }

    /// The point at a synced `position`, which need not be the end of a record.
    pub(crate) fn point_at(folder: Folder, position: Lsn) -> Result<Point> {
        let mut reader = Reader::near(folder, Some(position), State::Tailing)?;
        reader.seek(position)?;
        Ok(reader.stamp().point)
    }

    /// The same in a log that may be ahead of its mark, and is damaged if it ends before `position`.
    pub(crate) fn scan_to(folder: Folder, position: Lsn) -> Result<Stamp> {
        let mut reader = Reader::near(folder, Some(position), State::Scanning)?;
        reader.synced = position;
        reader.seek(position).map(|()| reader.stamp())
    }

    fn near(folder: Folder, from: Option<Lsn>, state: State) -> Result<Reader> {
        let start = folder.locate(&folder.segments()?, from)?;
        let cursor = Cursor::open(folder, start)?;
        let batch = Batch { start: cursor.point(), ..Batch::default() };
        Ok(Reader { cursor, batch, taken: 0, synced: Lsn(0), state })
    }

    fn begin(mut self, from: Option<Lsn>) -> Result<Reader> {
        match from {
            Some(from) => self.seek(from)?,
            None if self.fill()? && self.batch.headless => self.taken = self.batch.bytes.len(),
            None => {}
        }
        let skipped = Records::new(self.batch.start.lsn, &self.batch.bytes[..self.taken]);
        if !self.batch.headless && !skipped.are_whole() {
            return Err(self.no_record_ends_at(self.position()));
        }
        Ok(self)
    }

    fn seek(&mut self, position: Lsn) -> Result<()> {
        while self.batch.end() < position {
            self.taken = self.batch.bytes.len();
            if !self.fill()? {
                return Err(self.too_short_for(position));
            }
        }
        self.taken = (position.0 - self.batch.start.lsn.0) as usize;
        Ok(())
    }

    /// The log's identity.
    pub fn id(&self) -> LogId {
        self.cursor.id()
    }

    /// The end of the last record read, or where reading started.
    pub fn position(&self) -> Lsn {
        Lsn(self.batch.start.lsn.0 + self.taken as u64)
    }

    /// How far a tail could read now, so that it can stop there however fast the log grows. `None`
    /// for a reader that is no tail.
    pub fn known_synced(&mut self) -> Result<Option<Lsn>> {
        (self.state == State::Tailing).then(|| self.read_mark()).transpose()
    }

    /// Makes what has been read durable, so that a copy of it cannot come to lead this log. A tail
    /// has no need: this is for what a writer that was killed had written but not synced.
    pub fn sync(&self) -> Result<()> {
        // Every segment but the newest is synced already.
        if self.position() > self.synced { self.cursor.sync() } else { Ok(()) }
    }

    pub(crate) fn stamp(&self) -> Stamp {
        Stamp { id: self.id(), point: self.batch.start.after(&self.batch.bytes[..self.taken]) }
    }

    /// The next record, or `None` at the end. It never waits: ask a tail again later.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Entry<'_>>> {
        if self.taken == self.batch.bytes.len() && !self.fill()? {
            return Ok(None);
        }
        let start = self.position();
        let entry = Records::new(start, &self.batch.bytes[self.taken..]).next();
        let entry = entry.ok_or_else(|| self.cursor.malformed(start))?;
        self.taken += (entry.end.0 - start.0) as usize;
        Ok(Some(entry))
    }

    /// The rest of the current batch, or else the next; empty at the end.
    pub(crate) fn next_bytes(&mut self) -> Result<&[u8]> {
        self.fill()?;
        let from = std::mem::replace(&mut self.taken, self.batch.bytes.len());
        Ok(&self.batch.bytes[from..])
    }

    /// Loads a batch if the last is used up, and says whether there is anything to take.
    fn fill(&mut self) -> Result<bool> {
        if self.taken < self.batch.bytes.len() {
            return Ok(true);
        }
        let found = match self.state {
            State::Scanning => self.scan(),
            State::Tailing => self.follow(),
            State::Ended => Ok(false),
            State::Failed => Err(Error::InvalidInput(format!(
                "reading the log in {} has already failed; open a new reader",
                self.cursor.folder.dir.display()
            ))),
        };
        found.inspect_err(|_| self.state = State::Failed)
    }

    fn scan(&mut self) -> Result<bool> {
        self.taken = 0;
        let found = self.cursor.next_batch(&mut self.batch)?;
        if !found {
            self.cursor.confirm_end(self.position(), self.synced)?;
            self.state = State::Ended;
        }
        Ok(found)
    }

    fn follow(&mut self) -> Result<bool> {
        if self.position() >= self.synced && self.position() >= self.read_mark()? {
            return Ok(false);
        }
        self.taken = 0;
        if self.cursor.next_batch(&mut self.batch)? {
            return Ok(true);
        }
        let folder = &self.cursor.folder;
        if folder.segments()?.contains(&self.cursor.place().segment) {
            Err(self.cursor.damage(self.synced))
        } else {
            Err(folder.lost(self.cursor.point().lsn))
        }
    }

    fn read_mark(&mut self) -> Result<Lsn> {
        self.synced = self.synced.max(Mark::read(&self.cursor.folder, self.id())?);
        self.cursor.refresh();
        Ok(self.synced)
    }

    /// Copies the log from this reader's position `through` the end of a record into a new log in
    /// `dir`, with the same identity and positions, and no wider permissions. `None` copies all
    /// that there is now. Returns where the copy ends; it is durable.
    pub fn copy_to(
        mut self,
        disk: Arc<dyn Disk>,
        dir: impl AsRef<Path>,
        through: Option<Lsn>,
    ) -> Result<Lsn> {
        let through = match through {
            None if self.state == State::Tailing => Some(self.read_mark()?),
            through => through,
        };
        let (from, to) = (&self.cursor.folder, Folder::new(disk, dir));
        to.disk.create_dir_like(&to.dir, &from.dir)?;
        let model = from.segment_path(self.cursor.place().segment);
        let copy = Wal::create_at(to, Options::new(), self.stamp(), Some(&model))?;
        while through.is_none_or(|through| copy.end() < through) && self.fill()? {
            let start = copy.end();
            let bytes = self.next_bytes()?;
            let wanted = through.map_or(u64::MAX, |through| through.0 - start.0);
            let bytes = &bytes[..wanted.min(bytes.len() as u64) as usize];
            if !Records::new(start, bytes).are_whole() {
                let end = Lsn(start.0 + bytes.len() as u64);
                return Err(self.no_record_ends_at(end));
            }
            copy.extend(start, bytes)?;
        }
        match through {
            Some(through) if copy.end() < through => Err(self.too_short_for(through)),
            _ => copy.flush_all(),
        }
    }

    fn too_short_for(&self, position: Lsn) -> Error {
        let (dir, end) = (self.cursor.folder.dir.display(), self.position());
        Error::InvalidInput(format!(
            "position {position} is beyond the log in {dir}, which can be read through {end}"
        ))
    }

    fn no_record_ends_at(&self, position: Lsn) -> Error {
        Error::InvalidInput(format!(
            "no record ends at position {position} of the log in {}; if that position came from a \
             copy, their histories have diverged",
            self.cursor.folder.dir.display()
        ))
    }
}

impl Wal {
    /// A [tail](Reader::tail) of this log.
    pub fn read_from(&self, from: Lsn) -> Result<Reader> {
        Reader::tail(self.folder.disk.clone(), &self.folder.dir, Some(from))
    }

    /// The position from which the log is kept: where a [`Reader`] starts that is given none. It is
    /// no later than any end of a record that was given to [`Wal::release_before`].
    pub fn oldest(&self) -> Result<Lsn> {
        Ok(Reader::tail(self.folder.disk.clone(), &self.folder.dir, None)?.position())
    }
}
