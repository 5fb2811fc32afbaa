//! Guesses how many entries a scan will be asked for, so that it can copy just those, in one visit.
//!
//! Programs read pages of results of one length, but cannot say so to a scan that they read a row at a
//! time. So each thread remembers where its last scans of an index stopped. A wrong guess costs only time.

use std::cell::Cell;

use highkey_core::FileId;

/// So many scans in a row must stop at the same length before it is expected of the next.
const REPEATS: u8 = 3;

#[derive(Clone, Copy)]
struct Limit {
    file: FileId,
    entries: usize,
    repeats: u8,
}

thread_local! {
    /// Files share these by their ids.
    static LIMITS: [Cell<Limit>; 8] =
        const { [const { Cell::new(Limit { file: FileId(0), entries: 0, repeats: 0 }) }; _] };
}

#[inline(always)]
fn with_limit<T>(file: FileId, work: impl FnOnce(&Cell<Limit>) -> T) -> T {
    LIMITS.with(|limits| work(&limits[file.0 as usize % limits.len()]))
}

#[inline]
pub(super) fn expected(file: FileId) -> Option<usize> {
    let limit = with_limit(file, Cell::get);
    (limit.file == file && limit.repeats == REPEATS).then_some(limit.entries)
}

#[inline]
pub(super) fn note_stop(file: FileId, entries: usize) {
    with_limit(file, |limit| {
        let last = limit.get();
        let earlier = if (last.file, last.entries) == (file, entries) { last.repeats } else { 0 };
        limit.set(Limit { file, entries, repeats: REPEATS.min(earlier + 1) });
    });
}
