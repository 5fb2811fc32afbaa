//! What follows a page's prefix in a key that is searched for, compared a vector at a time.

use highkey_core::Page;

use super::window;
use crate::bytes::copy_short;
use crate::lanes::{LANES, Lanes};

/// Room for the last vector of a suffix, and for a vector to be loaded anywhere in that.
pub(super) type Padded = [u8; 2 * LANES];

/// The bytes, and a padded copy of the last of them.
#[derive(Clone, Copy)]
pub(super) struct Suffix<'a> {
    pub(super) bytes: &'a [u8],
    last_at: usize,
    last: &'a Padded,
}

impl<'a> Suffix<'a> {
    #[inline(always)]
    pub(super) fn new(bytes: &'a [u8], last: &'a mut Padded) -> Suffix<'a> {
        const HALF: usize = LANES / 2;
        let last_at = bytes.len().saturating_sub(LANES);
        match bytes[last_at..].first_chunk::<HALF>().zip(bytes.last_chunk::<HALF>()) {
            Some((first, second)) => {
                last[..HALF].copy_from_slice(first);
                last[bytes.len().min(LANES) - HALF..][..HALF].copy_from_slice(second);
            }
            None => copy_short(bytes, &mut last[..bytes.len()]),
        }
        Suffix { bytes, last_at, last }
    }

    /// How many bytes from `from` on are the same as those of the page from `at` on, up to `len`.
    #[inline(always)]
    pub(super) fn common_len(
        &self,
        cpu: impl Lanes,
        from: usize,
        page: &Page,
        at: usize,
        len: usize,
    ) -> usize {
        let (most, mut same) = (len.min(self.bytes.len() - from), 0);
        loop {
            let ours = match (from + same).checked_sub(self.last_at) {
                Some(within) => self.last[within.min(LANES)..].first_chunk(),
                None => self.bytes[from + same..].first_chunk(),
            };
            let more = cpu.common_len(ours.expect("a vector follows"), window(page, at + same));
            same += more;
            if more < LANES || same >= most {
                return same.min(most);
            }
        }
    }
}
