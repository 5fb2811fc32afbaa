//! Merges a full leaf's duplicates into posting lists, to put off its split.
//!
//! Invariant: the rows and their order are unchanged, and no existing list is divided.

use bumpalo::Bump;
use bumpalo::collections::Vec as ScratchVec;

use super::datum::Attribute;
use super::form::{TupleBuf, posting_tuple_len};
use super::node::{CAPACITY, Node};
use super::tuple::{Address, PIVOT_TID, Tuple};

/// Half the longest tuple, so that a page of lists still has several places to be cut.
const LONGEST_LIST: usize = 1352;

/// The part of a page of one key that its split will send right.
const SINGLE_VALUE_REST: f64 = 0.04;

/// A list with no more rows than this is full because its key is long, and is not counted as full.
const FEW_ROWS: usize = 50;

/// The leaf's items after one pass. `new` is the tuple that did not fit, and is not among them.
pub(super) fn deduplicate<'a>(
    key: &[Attribute],
    node: Node<'a>,
    new: Tuple<'_>,
    scratch: &'a Bump,
) -> ScratchVec<'a, Tuple<'a>> {
    let equal = |a: Tuple<'_>, b: Tuple<'_>| a.shared_columns(b, key) == key.len();
    let mut merged = ScratchVec::with_capacity_in(node.count + 1, scratch);
    let mut items = node.items().peekable();
    let single_value = items.peek().is_some_and(|&first| equal(first, new))
        && equal(node.item(node.count - 1), new);
    let (mut limit, mut full_lists) = (LONGEST_LIST, 0);
    let mut rows = Vec::<Address>::new();

    while let Some(first) = items.next() {
        rows.clear();
        rows.extend_from_slice(first.rows());
        while let Some(next) = items.peek().filter(|&&next| equal(first, next)) {
            if posting_tuple_len(first.base_len(), rows.len() + next.rows().len()) > limit {
                full_lists += usize::from(rows.len() > FEW_ROWS);
                break;
            }
            rows.extend_from_slice(next.rows());
            items.next();
        }
        merged.push(match rows.len() == first.rows().len() {
            true => first,
            false => keep(&TupleBuf::with_rows(first, &rows), scratch),
        });
        // A page of one key will be cut near its end. Five full lists and a shorter sixth are what
        // stays on the left, so the rest is left unmerged.
        match full_lists {
            5 if single_value => limit = limit.saturating_sub(sixth_list_saving(new)),
            6 if single_value => merged.extend(&mut items),
            _ => {}
        }
    }
    merged
}

fn sixth_list_saving(new: Tuple<'_>) -> usize {
    ((CAPACITY - PIVOT_TID - new.size()) as f64 * SINGLE_VALUE_REST) as usize
}

/// A copy of a tuple that lives as long as the scratch space.
pub(super) fn keep<'a>(tuple: &TupleBuf, scratch: &'a Bump) -> Tuple<'a> {
    Tuple(scratch.alloc_slice_copy(tuple.tuple().0))
}
