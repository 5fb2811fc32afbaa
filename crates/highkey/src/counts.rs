//! What an open database has done, for its statistics. Nothing else depends on these.

use std::sync::atomic::AtomicU64;

#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) checkpoints: AtomicU64,
    pub(crate) records_replayed: AtomicU64,
    pub(crate) pages_compared: AtomicU64,
    pub(crate) batches_finished: AtomicU64,
    pub(crate) conflicts: AtomicU64,
    /// By files that have since been dropped or replaced.
    pub(crate) past_visits: AtomicU64,
}
