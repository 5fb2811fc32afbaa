//! Checks that bytes from outside form a grouped leaf that can be walked without a panic.

use highkey_core::Damage;

use super::{Group, Leaf, MARGIN, MOST_ROWS};
use crate::Portable;
use crate::packed::Packed;
use crate::packed::node::Encoding;

const MALFORMED: &str = "has a group of entries that does not match its size";

impl Leaf<'_> {
    /// Where the hole should start.
    pub(in crate::packed) fn directory_end(&self) -> usize {
        self.place_at(self.groups + 1)
    }

    /// Given a header whose bounds agree.
    pub(in crate::packed) fn validate(&self) -> Result<(), Damage> {
        const OVERLAP: &str = "has groups of entries that overlap or leave gaps";
        let (page, (top, first)) = (self.node.page, self.place(0));
        let ends = (top + MARGIN, first) == (page.special(), 0)
            && self.place(self.groups) == (page.hole().end, self.node.count);
        Damage::unless(ends, OVERLAP)?;
        for number in 0..self.groups {
            let (above, below) = (self.place(number), self.place(number + 1));
            Damage::unless(below.0 < above.0 && below.1 > above.1, OVERLAP)?;
            let group = self.group(number);
            group.validate(&self.node.encoding)?;
            let hinted = page.u32_at(self.head_at(number)) == group.head();
            Damage::unless(hinted, "has search hints that do not match its keys")?;
        }
        Ok(())
    }
}

impl Group<'_> {
    /// Checks the counts and lengths that readers of a group rely on to stay within it.
    pub(super) fn validate(&self, encoding: &Encoding) -> Result<(), Damage> {
        let (keys, [shared, _, lens]) = (self.keys, self.columns());
        let sound = self.rows <= MOST_ROWS
            && self.starts & 1 == 1
            && u64::from(self.starts) >> self.rows == 0
            && self.tids().are_sound(self.page, self.rows)
            && self.included_lens().is_none_or(|lens| {
                encoding.includes() && lens.bits <= 16 && lens.are_sound(self.page, self.rows)
            })
            && self.tails_at() <= self.included_end()
            && shared[0] == 0;
        Damage::unless(sound, MALFORMED)?;

        // With no early exit, these loops become vector code.
        let (shared, lens) = (&shared[..keys], &lens[..keys]);
        let whole = u8::from(self.ending_len > 0);
        let forked = shared.iter().zip(lens).fold(true, |all, (shared, len)| all & (shared < len));
        let pairs = shared[1..].iter().zip(lens);
        let held = pairs.fold(true, |all, (&next, &len)| all & (next <= len.wrapping_sub(whole)));
        Damage::unless(forked && held, "has a key that shares more bytes than there are")?;

        let stem_len = |row| usize::from(lens[self.key_of(row)]);
        let (mut longest, mut included) = (lens.iter().copied().max().map_or(0, usize::from), 0);
        if let Some(included_lens) = self.included_lens() {
            for row in 0..self.rows {
                let len = included_lens.get(self.page, row) as usize;
                (longest, included) = (longest.max(stem_len(row) + len), included + len);
            }
        }
        Damage::unless(self.tail_at(Portable, keys) + included == self.included_end(), MALFORMED)?;
        Damage::unless(self.allows(encoding, longest), "has an item of an impossible size")
    }

    /// Whether an entry may have this many bytes in its stem and included columns.
    pub(super) fn allows(&self, encoding: &Encoding, bytes: usize) -> bool {
        encoding.prefix_len + self.ending_len + bytes <= Packed::MAX_KEY_SIZE
    }
}
