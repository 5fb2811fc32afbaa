//! PostgreSQL's page checksum: 32 interleaved FNV-style sums, folded with the page's number.
//!
//! It is never 0, so 0 means that the page was written without one.

use highkey_core::{Damage, Page, PageId};

const CHECKSUM_AT: usize = 8;
const LANES: usize = 32;
const FNV_PRIME: u32 = 16_777_619;

#[rustfmt::skip]
const SEEDS: [u32; LANES] = [
    0x5B1F36E9, 0xB8525960, 0x02AB50AA, 0x1DE66D2A, 0x79FF467A, 0x9BB9F8A3, 0x217E7CD2, 0x83E13D2C,
    0xF8D4474F, 0xE39EB970, 0x42C6AE16, 0x993216FA, 0x7B093B5D, 0x98DAFF3C, 0xF718902A, 0x0B1C9CDB,
    0xE58F764B, 0x187636BC, 0x5D7B3BB1, 0xE73DE7DE, 0x92BEC979, 0xCCA6C0B2, 0x304A0979, 0x85AA43D4,
    0x783125BB, 0x6CA8EAA2, 0xE407EAC6, 0x4B5CFC3E, 0x9FBF8C76, 0x15CA20BE, 0xF2CA9FD3, 0x959BD756,
];

/// Whether a cluster keeps page checksums, as `show data_checksums` tells.
///
/// One that does refuses a page without a checksum. One that does not never looks at the field, so
/// a checksum that it finds there goes stale with the page's first change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Checksums {
    /// They are written, and verified where a page has one.
    On,
    /// They are neither written nor verified.
    Off,
}

impl Checksums {
    /// Clears the page's checksum, and fails if it was to be verified and is wrong.
    pub(crate) fn take(self, page: &mut Page, id: PageId) -> Result<(), Damage> {
        let verified = take_checksum(page, id);
        if self == Checksums::On { verified } else { Ok(()) }
    }
}

/// Stores PostgreSQL's checksum in a page that is to be block `id` of a file.
pub fn set_checksum(page: &mut Page, id: PageId) {
    clear_checksum(page);
    page.set_u16(CHECKSUM_AT, checksum(page, id));
}

pub(crate) fn clear_checksum(page: &mut Page) {
    page.set_u16(CHECKSUM_AT, 0);
}

pub(crate) fn has_checksum(page: &Page) -> bool {
    page.u16_at(CHECKSUM_AT) != 0
}

/// Verifies the checksum, if the page has one, and clears it.
pub(crate) fn take_checksum(page: &mut Page, id: PageId) -> Result<(), Damage> {
    let stored = page.u16_at(CHECKSUM_AT);
    clear_checksum(page);
    Damage::unless(stored == 0 || stored == checksum(page, id), "fails its checksum")
}

/// The page's checksum field is zero.
fn checksum(page: &Page, id: PageId) -> u16 {
    let mut sums = SEEDS;
    let (rounds, _) = page.bytes().as_chunks::<{ LANES * 4 }>();
    // Two rounds of zeros spread the last words' bits.
    for round in rounds.iter().chain(&[[0; LANES * 4]; 2]) {
        for (sum, word) in sums.iter_mut().zip(round.as_chunks().0) {
            let mixed = *sum ^ u32::from_le_bytes(*word);
            *sum = mixed.wrapping_mul(FNV_PRIME) ^ (mixed >> 17);
        }
    }
    (sums.iter().fold(id.0, |all, sum| all ^ sum) % 65535 + 1) as u16
}
