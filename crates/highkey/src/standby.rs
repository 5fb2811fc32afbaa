//! A copy of a database that follows its log.
//!
//! Invariant: log is stored and synced before it is replayed, and all stored log is replayed before
//! anything is served. So readers only ever see a state that the primary had, and never an older
//! one after a restart.

use std::fmt;
use std::io::Read;

use highkey_core::{CommittedWork, Lsn, Result};
use highkey_wal::{Receiver, Records};

use crate::replay::Replay;
use crate::{Database, Options};

/// A read-only copy of a database, kept up to date from a [`Shipper`](crate::Shipper)'s stream.
///
/// ```
/// use highkey::{Database, Standby, Tid};
///
/// # let temp = tempfile::tempdir().unwrap();
/// # let (here, there) = (temp.path().join("primary"), temp.path().join("standby"));
/// let primary = Database::open(here)?;
/// primary.source().backup_for_standby(&there, "spare")?;
/// primary.create_index("words", "word:text")?.insert("hello", 7)?;
/// primary.commit()?;
///
/// let mut standby = Standby::open(&there)?;
/// let mut pipe = Vec::new();
/// primary.source().ship("spare", Some(standby.position()), &mut pipe)?.catch_up()?;
/// standby.follow(&pipe[..])?;
/// assert_eq!(standby.database().index("words")?.get("hello")?, Some(Tid(7)));
///
/// standby.promote()?.index("words")?.insert("world", 8)?;
/// # Ok::<(), highkey::Error>(())
/// ```
pub struct Standby {
    replay: Replay,
    db: Database,
}

impl Standby {
    /// [`Options::open_standby`] with the default options.
    pub fn open(folder: impl AsRef<std::path::Path>) -> Result<Standby> {
        Options::new().open_standby(folder)
    }

    pub(crate) fn new(db: Database, replay: Replay) -> Standby {
        Standby { replay, db }
    }

    /// The handle through which any thread may read, also during [`follow`](Self::follow). It
    /// refuses writes until the standby is promoted.
    pub fn database(&self) -> Database {
        self.db.clone()
    }

    /// How far the log has been stored and replayed: where to ship from next.
    pub fn position(&self) -> Lsn {
        self.replay.position()
    }

    /// Stores and replays a stream until it ends, and returns the position reached.
    ///
    /// The stream may start anywhere up to [`position`](Self::position), and be cut anywhere: follow
    /// another to go on. One that is damaged, of another database, or leaves a gap is refused, and
    /// does no harm.
    pub fn follow(&mut self, stream: impl Read) -> Result<Lsn> {
        self.follow_with(stream, |_| true)
    }

    /// As [`follow`](Self::follow), but tells `proceed` the position after each part of the stream,
    /// heartbeats included, and stops if it returns false.
    pub fn follow_with(
        &mut self,
        stream: impl Read,
        mut proceed: impl FnMut(Lsn) -> bool,
    ) -> Result<Lsn> {
        let db = self.db.clone();
        let journal = db.engine().files.journal();
        journal.check_open()?;
        journal.check_running()?;
        let wal = journal.wal().expect("a standby has a log");
        if let Some(mut receiver) = Receiver::start(stream)? {
            while let Some(records) = receiver.receive(wal)? {
                // The records are stored, and no stream will bring them again.
                journal.stop_on_error(self.replay_all(records))?;
                if !proceed(self.position()) {
                    break;
                }
            }
        }
        Ok(self.position())
    }

    fn replay_all(&mut self, mut records: Records<'_>) -> Result<()> {
        let engine = self.db.engine();
        let _replaying = engine.lifecycle.begin_replay()?;
        CommittedWork::begin();
        let replayed = records.try_for_each(|entry| self.replay.apply(engine, entry));
        CommittedWork::end();
        replayed?;
        self.replay.store_restart_point(engine)
    }

    /// Makes this a primary, for good. Batches whose intent arrived are finished, and builds that
    /// were not are discarded. The handles that were given out can write from now on.
    pub fn promote(self) -> Result<Database> {
        self.replay.become_primary(self.db.engine()).map(|()| self.db)
    }
}

impl fmt::Debug for Standby {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Standby").field("db", &self.db).field("position", &self.position()).finish()
    }
}
