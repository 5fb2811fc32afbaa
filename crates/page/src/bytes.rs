//! Short byte strings, for which a call to `memcmp` or `memcpy` costs more than the work.

use std::cmp::Ordering;

/// The bytes of a key, after the page's prefix, that its head holds.
pub(crate) const HEAD: usize = 4;

/// The first four bytes, padded with zeros, as a number that orders as they do.
#[inline(always)]
pub(crate) fn head_of(suffix: &[u8]) -> u32 {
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
pub(crate) fn tail_of(suffix: &[u8]) -> &[u8] {
    &suffix[suffix.len().min(HEAD)..]
}

/// How many leading bytes the two share.
#[inline(always)]
pub(crate) fn common_len(a: &[u8], b: &[u8]) -> usize {
    let len = a.len().min(b.len());
    let (a, b) = (&a[..len], &b[..len]);
    // The last word of each size overlaps the one before, so that no bytes are left over.
    macro_rules! compare {
        ($word:ty, $at:expr) => {
            let word =
                |bytes: &[u8]| bytes[$at..].first_chunk().copied().map(<$word>::from_le_bytes);
            let difference = word(a).zip(word(b)).map_or(0, |(a, b)| a ^ b);
            if difference != 0 {
                return $at + difference.trailing_zeros() as usize / 8;
            }
        };
    }
    match len {
        8.. => {
            let mut at = 0;
            while at < len - 8 {
                compare!(u64, at);
                at += 8;
            }
            compare!(u64, len - 8);
        }
        4.. => {
            compare!(u32, 0);
            compare!(u32, len - 4);
        }
        2.. => {
            compare!(u16, 0);
            compare!(u16, len - 2);
        }
        1 => return usize::from(a[0] == b[0]),
        0 => {}
    }
    len
}

/// How many last bytes the two share, up to `most`, which both have.
#[inline(always)]
pub(crate) fn common_ending_len(a: &[u8], b: &[u8], most: usize) -> usize {
    let mut same = 0;
    while same < most && a[a.len() - 1 - same] == b[b.len() - 1 - same] {
        same += 1;
    }
    same
}

/// Copies `from` over `to`, which is as long.
#[inline(always)]
pub(crate) fn copy_short(from: &[u8], to: &mut [u8]) {
    #[inline(always)]
    fn both_ends<const N: usize>(from: &[u8], to: &mut [u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..].copy_from_slice(&from[last..]);
    }
    assert_eq!(from.len(), to.len());
    match from.len() {
        0 => {}
        1 => to[0] = from[0],
        2..=4 => both_ends::<2>(from, to),
        5..=8 => both_ends::<4>(from, to),
        9..=16 => both_ends::<8>(from, to),
        _ => to.copy_from_slice(from),
    }
}

/// Orders the two by as many bytes as the shorter has.
#[inline(always)]
pub(crate) fn compare_overlap(a: &[u8], b: &[u8]) -> Ordering {
    let same = common_len(a, b);
    match (a.get(same), b.get(same)) {
        (Some(a), Some(b)) => a.cmp(b),
        _ => Ordering::Equal,
    }
}

/// Whether `bytes` begins with `start`.
#[inline(always)]
pub(crate) fn starts_with(bytes: &[u8], start: &[u8]) -> bool {
    common_len(bytes, start) == start.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_and_first_difference() {
        let bytes: Vec<u8> = (1..=40).collect();
        for len in 0..bytes.len() {
            let mut copy = vec![0; len];
            copy_short(&bytes[..len], &mut copy);
            assert_eq!((&copy[..], common_len(&copy, &bytes)), (&bytes[..len], len));
            for first in (0..len).rev() {
                copy[first] ^= 0x80;
                assert_eq!(common_len(&bytes, &copy), first, "of {len}");
            }
        }
    }
}
