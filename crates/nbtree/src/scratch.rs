//! Memory for planning a split. Each thread keeps some, since asking the allocator for so much takes
//! longer than splitting a leaf of wide entries.

use std::cell::Cell;

use bumpalo::Bump;

/// Enough for most pages.
const USUAL_BYTES: usize = 136 << 10;
/// More than this is not worth keeping for every thread.
const LARGEST_KEPT: usize = 320 << 10;

thread_local!(static SPARE: Cell<Option<Bump>> = const { Cell::new(None) });

pub(crate) fn with_scratch<T>(work: impl FnOnce(&Bump) -> T) -> T {
    let spare = SPARE.try_with(Cell::take).ok().flatten();
    let mut scratch = spare.unwrap_or_else(|| Bump::with_capacity(USUAL_BYTES));
    let outcome = work(&scratch);
    scratch.reset();
    if scratch.allocated_bytes() <= LARGEST_KEPT {
        // While the thread ends there is nobody to keep it for.
        let _ = SPARE.try_with(|spare| spare.set(Some(scratch)));
    }
    outcome
}
