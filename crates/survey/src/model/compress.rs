//! Estimates what a server's default compression, pglz, makes of a value.
//!
//! Its output is literal bytes and back references, with a flag bit for each. A reference reaches
//! 4,095 bytes back, and takes two bytes for up to 17 and three for up to 273. A server searches for
//! matches in its own way, so the result is near its size but not always equal.

const WINDOW: usize = 4095;
const LONGEST_SHORT_MATCH: usize = 17;
const LONGEST_MATCH: usize = 273;
/// The bytes by which earlier places are looked up.
const SEED: usize = 4;
const BUCKET_BITS: u32 = 11;
/// How many earlier places are tried for each match.
const TRIES: usize = 16;

/// The compressed size, without any header, or `None` if that saves under a quarter, in which case
/// a server keeps the value as it is.
pub(crate) fn compressed_len(bytes: &[u8]) -> Option<usize> {
    // Each place links to the last one before it in its bucket. Places count from 1.
    let (mut latest, mut earlier) = ([0_u32; 1 << BUCKET_BITS], vec![0_u32; bytes.len()]);
    let (mut at, mut linked, mut bits) = (0, 0, 0);
    while at < bytes.len() {
        for place in linked..=at {
            if let Some(seed) = bytes[place..].first_chunk::<SEED>() {
                let bucket =
                    u32::from_le_bytes(*seed).wrapping_mul(0x9E37_79B1) >> (32 - BUCKET_BITS);
                earlier[place] = std::mem::replace(&mut latest[bucket as usize], place as u32 + 1);
            }
        }
        linked = at + 1;
        let before = |&place: &usize| (earlier[place] as usize).checked_sub(1);
        let places = std::iter::successors(before(&at), before).take(TRIES);
        let common = |from: usize| {
            let pairs = bytes[from..].iter().zip(&bytes[at..]).take(LONGEST_MATCH);
            pairs.take_while(|(a, b)| a == b).count()
        };
        let longest = places.take_while(|from| at - from <= WINDOW).map(common).max();
        let (taken, written) = match longest.unwrap_or(0) {
            ..SEED => (1, 1),
            len @ ..=LONGEST_SHORT_MATCH => (len, 2),
            len => (len, 3),
        };
        (at, bits) = (at + taken, bits + 8 * written + 1);
    }
    Some(usize::div_ceil(bits, 8)).filter(|&len| 4 * len < 3 * bytes.len())
}
