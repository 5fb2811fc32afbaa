//! Reading all indexes as they were at one moment.
//!
//! A snapshot is a position in the log, and shows what recovery would make of the log cut there:
//! the pages as of that position, with the rest of each commit that was then under way laid over
//! them.

pub(crate) mod rows;
pub(crate) mod view;

use std::fmt;
use std::ops::Deref;

use highkey_core::Result;

use self::view::View;
use crate::Database;
use crate::reading::instant::Purpose;

/// All of a database's indexes as they were at one moment. Its lookups and scans are a [`View`]'s.
///
/// It shows each transaction and batch wholly or not at all, and keeps nobody waiting. It may be
/// kept, cloned and shared by threads, and keeps its database open. While it is open, writers keep
/// the old pages that it needs, within [limits](crate::Options::with_snapshot_bytes).
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let db = highkey::Database::open(&folder)?;
/// let stock = db.create_index("stock", highkey::IndexOptions::new("item:text;count:int4").unique())?;
/// stock.put("bolt", 0, 40)?;
/// let before = db.snapshot()?;
/// stock.put("bolt", 0, 39)?;
/// assert_eq!(before.value(&stock, "bolt")?, Some(40));
/// # Ok::<(), highkey::Error>(())
/// ```
pub struct Snapshot(View);

impl Database {
    /// Opens a snapshot of everything that has been written so far, whether or not it is durable
    /// yet. On a standby, that is everything that has been replayed.
    pub fn snapshot(&self) -> Result<Snapshot> {
        View::of_snapshot(self, Purpose::Snapshot).map(Snapshot)
    }
}

impl Snapshot {
    /// Returns once all that the snapshot shows would survive a power cut.
    pub fn wait_durable(&self) -> Result<()> {
        self.0.database().engine().files.journal().sync_through(self.position())
    }
}

impl Deref for Snapshot {
    type Target = View;

    #[inline]
    fn deref(&self) -> &View {
        &self.0
    }
}

impl Clone for Snapshot {
    fn clone(&self) -> Snapshot {
        Snapshot(self.0.without_pending())
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("position", &self.position()).finish_non_exhaustive()
    }
}
