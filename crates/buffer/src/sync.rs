//! What `latch` and `protocol` are built from.
//!
//! `tests/schedules` compiles those two files against its own version of this one, whose primitives
//! belong to a schedule explorer and whose rules can be switched off.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

pub(crate) use parking_lot::RawRwLock as RawLatch;

use crate::rule::Rule;

#[inline(always)]
pub(crate) const fn enforced(_rule: Rule) -> bool {
    true
}
