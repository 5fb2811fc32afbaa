//! The seam through which an index asks about the caller's own table.

use crate::Tid;

/// Tells an index which rows are gone for good. Without one, every row is live.
pub trait Visibility: Send + Sync {
    /// Whether no reader, now or later, wants entries that point to this row. The index may then
    /// drop them, and they do not hold a unique key.
    ///
    /// This is called under a page latch: it must not use the index, or wait for a thread that does.
    fn is_dead(&self, tid: Tid) -> bool;
}

impl<F: Fn(Tid) -> bool + Send + Sync> Visibility for F {
    fn is_dead(&self, tid: Tid) -> bool {
        self(tid)
    }
}
