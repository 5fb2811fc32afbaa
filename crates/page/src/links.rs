//! A tree page's place in the tree: the same sixteen bytes as in PostgreSQL, in every layout.
//!
//! Left sibling (u32), right sibling (u32), level (u32), flags (u16), then two bytes of zero.

use std::ops::{BitOr, Sub};

use highkey_core::{Page, PageId};

/// The state of a tree page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(pub u16);

impl Flags {
    /// No flag.
    pub const NONE: Flags = Flags(0);
    /// The page is on level 0.
    pub const LEAF: Flags = Flags(1);
    /// The page has no parent.
    pub const ROOT: Flags = Flags(2);
    /// The page is in no tree any more; only its right link still means something.
    pub const DELETED: Flags = Flags(4);
    /// The page has given its keys' range to its right sibling, but is still linked to siblings.
    pub const HALF_DEAD: Flags = Flags(16);
    /// The page has split, and its right sibling has no downlink yet.
    pub const INCOMPLETE_SPLIT: Flags = Flags(128);

    /// Whether any of `flags` is set.
    #[inline]
    pub fn has(self, flags: Flags) -> bool {
        self.0 & flags.0 != 0
    }
}

impl BitOr for Flags {
    type Output = Flags;

    #[inline]
    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

impl Sub for Flags {
    type Output = Flags;

    #[inline]
    fn sub(self, other: Flags) -> Flags {
        Flags(self.0 & !other.0)
    }
}

/// A tree page's siblings, level and state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Links {
    /// The page before this one on its level.
    pub left: Option<PageId>,
    /// The page after it. A page has a high key exactly when it has this.
    pub right: Option<PageId>,
    /// The height above the leaves.
    pub level: u32,
    /// Its state.
    pub flags: Flags,
}

impl Links {
    /// The bytes that links take on a page.
    pub const SIZE: usize = 16;

    /// The links of an ordinary page without siblings.
    pub fn alone(level: u32) -> Links {
        let flags = if level == 0 { Flags::LEAF } else { Flags::NONE };
        Links { left: None, right: None, level, flags }
    }

    /// Whether searches must pass this page by, to the right.
    #[inline]
    pub fn is_dead(&self) -> bool {
        self.flags.has(Flags::DELETED | Flags::HALF_DEAD)
    }

    /// Reads the stored form.
    #[inline(always)]
    pub fn from_bytes(bytes: &[u8; Links::SIZE]) -> Links {
        let word = |n: usize| u32::from_le_bytes(bytes.as_chunks().0[n]);
        Links {
            left: PageId::from_link(word(0)),
            right: PageId::from_link(word(1)),
            level: word(2),
            flags: Flags(word(3) as u16),
        }
    }

    /// The stored form.
    pub fn to_bytes(self) -> [u8; Links::SIZE] {
        let (left, right) = (PageId::to_link(self.left), PageId::to_link(self.right));
        let words = [left, right, self.level, self.flags.0.into()].map(u32::to_le_bytes);
        words.as_flattened().try_into().expect("four words are sixteen bytes")
    }

    #[inline(always)]
    pub(crate) fn read(page: &Page, at: usize) -> Links {
        Links::from_bytes(page.bytes()[at..].first_chunk().expect("links lie within the page"))
    }
}
