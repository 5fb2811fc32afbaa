//! What the handles on one index share: which file it is in now, and who may write to it.
//!
//! Writers find the file under the file lock, which they share, so it cannot be replaced under
//! them. Readers find it without waiting, and finish on the file that they started on. Neither
//! writes to memory that another thread uses.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Once};

use arc_swap::ArcSwapOption;
use highkey_core::{Error, Result, Tid, Visibility};
use highkey_key::Schema;
use highkey_nbtree::Uniqueness;
use parking_lot::Mutex;

use super::arrivals::Arrivals;
use super::file::{IndexFile, Pinned, Structure};
use super::reservation::Reservation;
use crate::counts::Counts;
use crate::definition::Policy;
use crate::locks::{KeyLocks, ShardedLock, ShardedWriteGuard};
use crate::storage::files::Files;
use crate::storage::journal::Journal;
use crate::table_format::Role;
use crate::{IndexOptions, invalid};

/// `None` once the index is dropped or its database closed.
pub(crate) type Current = Option<Arc<IndexFile>>;

pub(crate) struct IndexState {
    pub(crate) name: String,
    pub(crate) schema: Schema,
    pub(crate) uniqueness: Uniqueness,
    pub(crate) is_hash: bool,
    /// What it does for a table. Only that table may then write to it.
    pub(crate) role: Option<Role>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) file_lock: ShardedLock<Current>,
    for_readers: ArcSwapOption<IndexFile>,
    /// The last version of the catalog that created, rebuilt or dropped it since the database opened.
    pub(crate) changed_in: AtomicU64,
    pub(crate) key_locks: KeyLocks,
    /// Whether lone writes take their key's lock. Set for good, before its first commit.
    has_commits: AtomicBool,
    /// Done once the lone writes that did not know that have ended.
    ready_for_commits: Once,
    pub(crate) reservation: Reservation,
    pub(crate) arrivals: Arrivals,
    /// Held to remove entries in bulk, or to free pages.
    pub(crate) sweeping: Mutex<()>,
    /// Held to rebuild or drop it, or change its policy.
    pub(crate) redefining: Mutex<()>,
    counts: Arc<Counts>,
    visibility: Option<Arc<dyn Visibility>>,
    settings: Mutex<(IndexOptions, Policy)>,
}

impl IndexState {
    pub(crate) fn new(
        files: &Files,
        name: &str,
        structure: Structure,
        options: &IndexOptions,
        policy: Policy,
    ) -> Arc<IndexState> {
        structure.set_policy(policy.chain.clone());
        Arc::new_cyclic(|index| {
            let file = Arc::new(IndexFile::new(structure, index.clone()));
            IndexState {
                name: name.to_owned(),
                schema: file.structure.schema().clone(),
                uniqueness: options.uniqueness(),
                is_hash: options.hash.is_some(),
                role: options.role(),
                journal: files.journal().clone(),
                counts: files.counts().clone(),
                file_lock: ShardedLock::new(Some(file.clone())),
                changed_in: AtomicU64::new(0),
                key_locks: KeyLocks::new(),
                has_commits: AtomicBool::new(false),
                ready_for_commits: Once::new(),
                reservation: Reservation::default(),
                arrivals: Arrivals::default(),
                sweeping: Mutex::new(()),
                redefining: Mutex::new(()),
                visibility: files.options().visibility_of(name, options).cloned(),
                settings: Mutex::new((options.stored(), policy)),
                for_readers: ArcSwapOption::new(Some(file)),
            }
        })
    }

    /// The file, for reading.
    #[inline(always)]
    pub(crate) fn pin(&self) -> Result<Pinned> {
        let file = self.for_readers.load();
        if file.is_some() { Ok(Pinned(file)) } else { Err(self.gone()) }
    }

    /// The file, for one who holds the file lock.
    #[inline(always)]
    pub(crate) fn locked_file<'a>(&self, current: &'a Current) -> Result<&'a Arc<IndexFile>> {
        // Closing waits for the file lock once, and must then be the last to have written.
        self.journal.check_open()?;
        current.as_ref().ok_or_else(|| self.gone())
    }

    #[cold]
    fn gone(&self) -> Error {
        self.journal.check_open().err().unwrap_or_else(|| self.missing())
    }

    pub(crate) fn missing(&self) -> Error {
        match self.settings().0.part {
            Some(part) if !part.role.is_secondary() => Error::NoSuchTable { name: part.table },
            _ => Error::NoSuchIndex { name: self.name.clone() },
        }
    }

    /// Refuses a write through an [`Index`](crate::Index), which would leave a table's parts at odds.
    #[inline(always)]
    pub(crate) fn expect_no_table(&self) -> Result<()> {
        if self.role.is_none() { Ok(()) } else { Err(self.belongs_to_table()) }
    }

    #[cold]
    fn belongs_to_table(&self) -> Error {
        let (name, part) = (&self.name, self.settings().0.part.expect("it has a role"));
        invalid(format_args!(
            "{name:?} is part of table {:?}, and changes only through it",
            part.table
        ))
    }

    pub(crate) fn replace(
        &self,
        exclusive: &mut ShardedWriteGuard<'_, Current>,
        structure: Structure,
        options: &IndexOptions,
        policy: Policy,
    ) {
        self.redefine(&structure, options, policy);
        let file = exclusive.get().as_ref().map(|old| IndexFile::new(structure, old.index.clone()));
        self.swap(exclusive, file.map(Arc::new));
    }

    pub(crate) fn retire(&self, exclusive: &mut ShardedWriteGuard<'_, Current>) {
        self.swap(exclusive, None);
    }

    fn swap(&self, exclusive: &mut ShardedWriteGuard<'_, Current>, file: Current) {
        exclusive.set(file.clone());
        if let Some(old) = self.for_readers.swap(file) {
            self.counts.past_visits.fetch_add(old.structure.visits(), Relaxed);
        }
    }

    pub(crate) fn settings(&self) -> (IndexOptions, Policy) {
        self.settings.lock().clone()
    }

    pub(crate) fn redefine(&self, structure: &Structure, options: &IndexOptions, policy: Policy) {
        structure.set_policy(policy.chain.clone());
        *self.settings.lock() = (options.stored(), policy);
    }

    /// Refuses options under which the index would hold other entries.
    pub(crate) fn expect_same_entries(&self, options: &IndexOptions) -> Result<()> {
        let (name, wanted) = (&self.name, (&options.schema()?, options.uniqueness()));
        let (kind, other) = (self.settings().0.kind_name(), options.kind_name());
        if kind != other {
            return Err(invalid(format_args!(
                "index {name:?} is {kind}, not {other}; make another index"
            )));
        }
        if wanted == (&self.schema, self.uniqueness) && options.part == self.settings().0.part {
            return Ok(());
        }
        let describe = |(schema, uniqueness): (&Schema, _)| match uniqueness {
            Uniqueness::None => format!("`{schema}`"),
            Uniqueness::NullsDistinct => format!("unique `{schema}`"),
            Uniqueness::NullsNotDistinct => format!("unique `{schema}` with NULLs not distinct"),
        };
        let (actual, wanted) = (describe((&self.schema, self.uniqueness)), describe(wanted));
        Err(invalid(format_args!("index {name:?} is {actual}, not {wanted}; make another index")))
    }

    pub(crate) fn may_have_dead_rows(&self) -> bool {
        self.visibility.is_some()
    }

    pub(crate) fn is_dead(&self, row: Tid) -> bool {
        self.visibility.as_ref().is_some_and(|rows| rows.is_dead(row))
    }

    /// For one who holds the file lock.
    #[inline(always)]
    pub(crate) fn has_commits(&self) -> bool {
        self.has_commits.load(Relaxed)
    }

    /// Makes lone writes lock their keys from now on. Without that, one that is logged after a commit
    /// could reach its page before the commit's step does. The caller holds no file lock.
    pub(crate) fn expect_commits(&self) {
        self.ready_for_commits.call_once(|| {
            self.has_commits.store(true, Relaxed);
            self.file_lock.wait_for_readers();
        });
    }
}
