//! What a search of a packed page, of any shape, looks for.

use std::borrow::Cow;
use std::cmp::Ordering::{Equal, Greater};

use highkey_core::{PAGE_SIZE, Tid};

use super::node::Separator;
use crate::Target;

/// Longer than any key, and so above them all.
static END: [u8; PAGE_SIZE] = [0xFF; PAGE_SIZE];

/// A key and row id, and the side on which the target lies of anything equal to them.
#[derive(Debug)]
pub struct Probe<'a> {
    pub(super) key: Cow<'a, [u8]>,
    pub(super) tid: Tid,
    pub(super) past_equal_entry: bool,
    pub(super) past_equal_pivot: bool,
    /// Whether a longer key that starts with this one is a match.
    pub(super) leading: bool,
}

impl<'a> Probe<'a> {
    #[inline(always)]
    pub(super) fn new(target: Target<'a>) -> Probe<'a> {
        let at = |key, tid| Probe {
            key,
            tid,
            past_equal_entry: false,
            past_equal_pivot: true,
            leading: false,
        };
        match target {
            Target::Entry(key, tid) => at(key.into(), tid),
            Target::AfterEntry(key, tid) => Probe { past_equal_entry: true, ..at(key.into(), tid) },
            Target::Before(key) => Probe { leading: true, ..at(key.into(), Tid(0)) },
            Target::After(key) => Probe { past_equal_pivot: false, ..at(successor(key), Tid(0)) },
            Target::Pivot(pivot) => Probe {
                past_equal_pivot: false,
                ..at(pivot.key[..].into(), pivot.tid.unwrap_or_default())
            },
        }
    }

    pub(super) fn is_beyond(&self, pivot: Separator<'_>) -> bool {
        let order = Separator { key: &self.key, tid: self.tid.0 }.cmp(&pivot);
        order == Greater || order == Equal && self.past_equal_pivot
    }
}

/// The lowest byte string above all that start with `prefix`.
fn successor(prefix: &[u8]) -> Cow<'static, [u8]> {
    let Some(last) = prefix.iter().rposition(|&byte| byte != 0xFF) else {
        return Cow::Borrowed(&END);
    };
    let mut next = prefix[..=last].to_vec();
    next[last] += 1;
    Cow::Owned(next)
}

#[inline(always)]
pub(super) fn precedes(tid: Tid, target: Tid, past_equal: bool) -> bool {
    tid < target || past_equal && tid == target
}
