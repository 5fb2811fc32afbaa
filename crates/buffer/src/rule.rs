//! Names the steps of `protocol` that `tests/schedules` shows to be needed.

/// The steps that the explorer leaves out, one at a time. Outside it they always hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    VerifyAfterTrying,
    VerifyBeforeWaiting,
    VerifyAfterWaiting,
    ClaimOnlyUnpinned,
    ReuseOnlyUnpinned,
    DirtyUntilWritten,
}
