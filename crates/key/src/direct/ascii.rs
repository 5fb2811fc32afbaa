//! Finds where a text's code ends and checks it for UTF-8 in one pass, if it is ASCII.

#![allow(unsafe_code)]

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// The bytes before the first that is 0, 1 or not ASCII.
#[inline(always)]
pub(super) fn leading(bytes: &[u8]) -> &str {
    let text = &bytes[..leading_len(bytes)];
    debug_assert!(text.is_ascii());
    // SAFETY: `leading_len` stops at or before the first byte with its top bit set, so these are ASCII.
    unsafe { str::from_utf8_unchecked(text) }
}

#[inline(always)]
fn leading_len(bytes: &[u8]) -> usize {
    // A byte below 2 borrows, which sets its top bit, and can mark falsely only the bytes after it.
    let first_stop = |word: &[u8; 8]| {
        let word = u64::from_le_bytes(*word);
        let stops = (word.wrapping_sub(2 * ONES) | word) & (ONES << 7);
        (stops != 0).then(|| stops.trailing_zeros() as usize / 8)
    };
    let Some(last) = bytes.last_chunk() else {
        return bytes.iter().take_while(|byte| (2..0x80).contains(*byte)).count();
    };
    for (index, word) in bytes.as_chunks().0.iter().enumerate() {
        if let Some(stop) = first_stop(word) {
            return 8 * index + stop;
        }
    }
    // The last word overlaps bytes that are known to pass.
    bytes.len() - 8 + first_stop(last).unwrap_or(8)
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_stops_at_every_such_byte_in_every_place() {
        for (len, filler) in (0..27).flat_map(|len| [(len, 2), (len, 0x7F)]) {
            assert_eq!(super::leading(&vec![filler; len]).len(), len);
            for (at, stop) in (0..len).flat_map(|at| [0, 1, 0x80, 0x81, 0xFF].map(|it| (at, it))) {
                let mut bytes = vec![filler; len];
                bytes[at] = stop;
                assert_eq!(super::leading(&bytes).len(), at, "{bytes:?}");
            }
        }
    }
}
