//! Hands a finished cursor's buffer to the thread's next, since a short scan takes less time than
//! allocating and growing one.

use std::cell::Cell;

use highkey_page::Entries;

/// A larger buffer is not worth keeping for every thread.
const LARGEST_KEPT: usize = 128 << 10;

thread_local!(static SPARE: Cell<Option<Entries>> = const { Cell::new(None) });

/// Gives `chunk` the spare buffer, if it has none of its own. It must be cleared afterwards.
#[inline]
pub(super) fn borrow(chunk: &mut Entries) {
    if chunk.capacity_bytes() == 0
        && let Ok(Some(spare)) = SPARE.try_with(Cell::take)
    {
        *chunk = spare;
    }
}

#[inline]
pub(super) fn give_back(chunk: &mut Entries) {
    if (1..=LARGEST_KEPT).contains(&chunk.capacity_bytes()) {
        // While the thread ends there is nobody to keep it for.
        let _ = SPARE.try_with(|spare| spare.set(Some(std::mem::take(chunk))));
    }
}
