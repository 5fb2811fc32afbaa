//! Tells running out of something from a failure.
//!
//! A call that meets a shortage has harmed nothing, and may be made again. A sync that fails for
//! lack of space or memory is no shortage, since the system may have dropped what it could not write.

use std::cell::Cell;
use std::io::ErrorKind;
use std::time::Duration;

use crate::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

impl Error {
    /// Whether the call ran out of disk space, file descriptors, cache frames or the system's
    /// memory. Nothing is damaged, and the same call may work later.
    pub fn is_shortage(&self) -> bool {
        self.is_out_of_space() || self.is_passing()
    }

    /// Whether the disk, a quota or the limit on a file's size is used up.
    pub fn is_out_of_space(&self) -> bool {
        use ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        matches!(self.kind_unless_sync(), Some(StorageFull | QuotaExceeded | FileTooLarge))
    }

    /// Whether the process or the system may open no more files.
    #[doc(hidden)]
    pub fn is_out_of_descriptors(&self) -> bool {
        matches!(self, Error::Io { cause, .. } if crate::os::is_out_of_descriptors(cause))
    }

    /// Whether it is a shortage that other threads end in the course of their work.
    fn is_passing(&self) -> bool {
        matches!(self, Error::PoolExhausted { .. })
            || self.is_out_of_descriptors()
            || self.kind_unless_sync() == Some(ErrorKind::OutOfMemory)
    }

    fn kind_unless_sync(&self) -> Option<ErrorKind> {
        match self {
            Error::Io { action, cause, .. } if !action.starts_with("sync") => Some(cause.kind()),
            _ => None,
        }
    }
}

/// Repeats `attempt` for as long as it lacks descriptors, frames or memory. It is for work that
/// cannot be given up halfway. A full disk is not waited for, since it seldom ends unaided.
#[inline]
pub fn wait_out_shortage<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let mut pause = FIRST_PAUSE;
    loop {
        match attempt() {
            Err(error) if error.is_passing() => std::thread::sleep(pause),
            outcome => return outcome,
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

thread_local!(static COMMITTED_WORK: Cell<usize> = const { Cell::new(0) });

/// Whether this thread is carrying out what the log holds already. Such a thread has first call on
/// whatever is short. The layers between the log and its caller need not know.
#[derive(Debug)]
pub struct CommittedWork;

impl CommittedWork {
    /// Marks this thread until it calls [`end`](Self::end).
    pub fn begin() {
        COMMITTED_WORK.set(COMMITTED_WORK.get() + 1);
    }

    /// Undoes one [`begin`](Self::begin).
    pub fn end() {
        COMMITTED_WORK.set(COMMITTED_WORK.get() - 1);
    }

    /// Whether this thread is marked.
    pub fn is_under_way() -> bool {
        COMMITTED_WORK.get() > 0
    }
}
