//! Comparisons of short byte strings, for which a call to `memcmp` costs more than the work.

use std::cmp::Ordering;

/// The bytes of a key, after the page's prefix, that its head holds.
pub(super) const HEAD: usize = 4;

/// The first four bytes, padded with zeros, as a number that orders as they do.
#[inline(always)]
pub(super) fn head_of(suffix: &[u8]) -> u32 {
    u32::from_be_bytes(match *suffix {
        [a, b, c, d, ..] => [a, b, c, d],
        [a, b, c] => [a, b, c, 0],
        [a, b] => [a, b, 0, 0],
        [a] => [a, 0, 0, 0],
        [] => [0; 4],
    })
}

/// What follows the head.
#[inline(always)]
pub(super) fn tail_of(suffix: &[u8]) -> &[u8] {
    &suffix[suffix.len().min(HEAD)..]
}

/// How many leading bytes the two share.
#[inline(always)]
pub(super) fn common_len(a: &[u8], b: &[u8]) -> usize {
    let len = a.len().min(b.len());
    let (a, b) = (&a[..len], &b[..len]);
    let mut same = 0;
    for (a, b) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        let difference = u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b);
        if difference != 0 {
            return same + difference.trailing_zeros() as usize / 8;
        }
        same += 8;
    }
    while same < len && a[same] == b[same] {
        same += 1;
    }
    same
}

/// Orders the two by as many bytes as the shorter has.
#[inline(always)]
pub(super) fn compare_overlap(a: &[u8], b: &[u8]) -> Ordering {
    let same = common_len(a, b);
    match (a.get(same), b.get(same)) {
        (Some(a), Some(b)) => a.cmp(b),
        _ => Ordering::Equal,
    }
}

/// Whether `bytes` begins with `start`.
#[inline(always)]
pub(super) fn starts_with(bytes: &[u8], start: &[u8]) -> bool {
    common_len(bytes, start) == start.len()
}
