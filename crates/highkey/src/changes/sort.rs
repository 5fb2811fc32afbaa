//! Sorts changes by key, and keeps those of one key in their order.
//!
//! Comparing keys where they lie would miss the cache at each step. So seven bytes of each are sorted
//! as a number, and only those that tie go on to the next seven.

use super::Item;

/// Fewer than this are compared directly.
const FEW: usize = 16;
/// The entries whose cache misses overlap.
const GROUP: usize = 32;
const STRIDE: usize = 7;

/// Returns whether any key may be there twice. Few commits have one, and the others need not look.
pub(super) fn by_key(items: &mut Vec<Item>, bytes: &mut Vec<u8>) -> bool {
    let mut has_repeats = false;
    let is_sorted = items.is_sorted_by(|a, b| {
        let order = a.key(bytes).cmp(b.key(bytes));
        has_repeats |= order.is_eq();
        order.is_le()
    });
    if is_sorted {
        return has_repeats;
    }
    if items.len() < FEW {
        items.sort_by_key(|item| item.key(bytes));
        return true;
    }
    let mut order: Vec<u128> = (0..items.len() as u128).collect();
    let mut ties = vec![(0..order.len(), 0)];
    while let Some((span, depth)) = ties.pop() {
        let (mut start, part) = (span.start, &mut order[span]);
        for slot in part.iter_mut() {
            let place = *slot as u32;
            let word = word_of(&items[place as usize].key(bytes)[depth..]);
            *slot = u128::from(word) << 64 | u128::from(place);
        }
        part.sort_unstable();
        for tied in part.chunk_by(|a, b| a >> 64 == b >> 64) {
            if tied.len() > 1 && usize::from((tied[0] >> 64) as u8) > STRIDE {
                ties.push((start..start + tied.len(), depth + STRIDE));
            } else {
                has_repeats |= tied.len() > 1;
            }
            start += tied.len();
        }
    }
    // The bytes move too, so that every later pass reads them in order.
    let (mut moved, mut sorted) =
        (Vec::with_capacity(items.len()), Vec::with_capacity(bytes.len()));
    for group in order.chunks(GROUP) {
        let start = moved.len();
        moved.extend(group.iter().map(|&slot| items[slot as u32 as usize]));
        // Copying would wait for each entry in turn. Touching them first waits once for all.
        let entries = moved[start..].iter().map(|item| item.entry(bytes));
        let ends =
            entries.map(|it| it.key.first().unwrap_or(&0) ^ it.included.last().unwrap_or(&0));
        std::hint::black_box(ends.fold(0, |all, ends| all ^ ends));
        for item in &mut moved[start..] {
            *item = Item::store(item.op, item.entry(bytes), item.number, &mut sorted);
        }
    }
    (*items, *bytes) = (moved, sorted);
    has_repeats
}

/// The first seven bytes, padded with zeros, and then the length up to eight.
#[inline(always)]
fn word_of(rest: &[u8]) -> u64 {
    match rest.first_chunk() {
        Some(word) => u64::from_be_bytes(*word) & !0xFF | 8,
        None => {
            let packed = rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
            packed.unbounded_shl(64 - 8 * rest.len() as u32) | rest.len() as u64
        }
    }
}

#[cfg(test)]
mod tests {
    use highkey_core::{Tid, test_seed};
    use highkey_page::Entry;
    use rand::{RngExt, SeedableRng};

    use super::super::Op;
    use super::*;

    #[test]
    fn it_agrees_with_a_stable_sort_on_keys_that_share_long_starts_and_end_in_zeros() {
        let mut random = rand_pcg::Pcg64::seed_from_u64(test_seed());
        for (count, included) in [0, 5, 17, 40, 3000].into_iter().flat_map(|n| [(n, 0), (n, 200)]) {
            let mut bytes = Vec::new();
            let item = |number| {
                let len = random.random_range(0..24);
                let key: Vec<u8> = (0..len).map(|_| random.random_ratio(1, 9).into()).collect();
                let entry = Entry { key: &key, tid: Tid(0), included: &vec![7; included] };
                Item::store(Op::Insert, entry, number, &mut bytes)
            };
            let mut items: Vec<Item> = (0..count).map(item).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.key(&bytes));
            let keys: Vec<_> = expected.iter().map(|item| item.key(&bytes).to_vec()).collect();
            let may_repeat = by_key(&mut items, &mut bytes);
            assert!(may_repeat || keys.is_sorted_by(|a, b| a < b));
            assert!(items.iter().map(|item| item.key(&bytes)).eq(&keys));
            assert!(items.iter().map(|it| it.number).eq(expected.iter().map(|it| it.number)));
        }
    }
}
