//! Sorts changes by key, and keeps those of one key in their order.
//!
//! Comparing keys where they lie would miss the cache at each step. So seven bytes of each are sorted
//! as a number, and only those that tie go on to the next seven.

use super::Item;

/// Fewer than this are compared directly.
const FEW: usize = 16;
const STRIDE: usize = 7;

pub(super) fn by_key(items: &mut Vec<Item>, bytes: &mut Vec<u8>) {
    if items.is_sorted_by(|a, b| a.key(bytes) <= b.key(bytes)) {
        return;
    }
    if items.len() < FEW {
        return items.sort_by_key(|item| item.key(bytes));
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
            }
            start += tied.len();
        }
    }
    // The bytes move too, so that every later pass reads them in order.
    let mut sorted = Vec::with_capacity(bytes.len());
    let moved = order.iter().map(|&slot| &items[slot as u32 as usize]);
    *items = moved.map(|it| Item::store(it.op, it.entry(bytes), it.number, &mut sorted)).collect();
    *bytes = sorted;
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
        for count in [0, 5, 40, 3000] {
            let mut bytes = Vec::new();
            let item = |number| {
                let len = random.random_range(0..24);
                let key: Vec<u8> = (0..len).map(|_| random.random_ratio(1, 9).into()).collect();
                Item::store(Op::Insert, Entry::new(&key, Tid(0)), number, &mut bytes)
            };
            let mut items: Vec<Item> = (0..count).map(item).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.key(&bytes));
            let keys: Vec<_> = expected.iter().map(|item| item.key(&bytes).to_vec()).collect();
            by_key(&mut items, &mut bytes);
            assert!(items.iter().map(|item| item.key(&bytes)).eq(&keys));
            assert!(items.iter().map(|it| it.number).eq(expected.iter().map(|it| it.number)));
        }
    }
}
