//! The format of a packed page, and reading its parts.
//!
//! ```text
//! header | links | encoding | hints | prefix | heads | offsets |  hole  | bodies | high key
//! 0        24      40         64      128                      lower  upper   special   8192
//! ```
//!
//! Every key starts with the **prefix**. Its next four bytes, padded with zeros, are its **head**,
//! kept as a `u32` in one array that a search can scan with vectors. The heads are divided into
//! seventeen runs, and a **hint** repeats the last head of each but the last.
//!
//! The rest of an item is its **body**. Bodies lie in key order from `special` downwards, with no
//! gaps, so free space is always exact and in one piece. Each reads, from its top down:
//!
//! | Shape | Body | Found by |
//! |---|---|---|
//! | dense | tail, row id, included | multiplying: all have one size |
//! | slotted | suffix length, tail, row id, included | its offset (`u16`) |
//! | posting | suffix length, tail, ascending row ids | its offset; one item for each key |
//!
//! A suffix length takes one byte below 128, otherwise two. A row id is kept as its distance from
//! the page's base, in the page's width. The high key is a varint row id and the key's bytes.
//!
//! A leaf may instead be [`grouped`](super::grouped), which keeps only the encoding and the high key
//! in these places.

use std::ops::Range;

use highkey_core::{PAGE_SIZE, Page, PageId, Tid, varint};

use crate::Patch;
use crate::bytes::HEAD;

/// "pk": in the header of every packed page.
pub(super) const TAG: u16 = u16::from_le_bytes(*b"pk");

pub(super) const COUNT_AT: usize = 40;
const PREFIX_LEN_AT: usize = 42;
const SUFFIX_LEN_AT: usize = 44;
const INCLUDED_LEN_AT: usize = 46;
const TID_BASE_AT: usize = 48;
pub(super) const FIRST_CHILD_AT: usize = 56;
pub(super) const SHAPE_AT: usize = 60;
const TID_WIDTH_AT: usize = 61;
pub(super) const HINTS_AT: usize = 64;
pub(super) const PREFIX_AT: usize = 128;

pub(super) const HINTS: usize = 16;
pub(super) const OFFSET: usize = size_of::<u16>();
pub(super) const CHILD: usize = size_of::<u32>();

/// How a page arranges its bodies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Dense = 0,
    Slotted = 1,
    Posting = 2,
    Grouped = 3,
}

/// The choices made when a page was last written afresh. An entry that does not suit them cannot be
/// patched in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Encoding {
    pub(super) shape: Shape,
    pub(super) prefix_len: usize,
    pub(super) tid_base: u64,
    pub(super) tid_width: usize,
    /// Of every key, on a dense page; otherwise 0.
    pub(super) suffix_len: usize,
    /// Of every entry, on a dense page; 1 on a grouped leaf that may have included bytes; else 0.
    pub(super) included_len: usize,
}

impl Encoding {
    pub(super) const EMPTY_LEAF: Encoding = Encoding {
        shape: Shape::Dense,
        prefix_len: 0,
        tid_base: 0,
        tid_width: 1,
        suffix_len: 0,
        included_len: 0,
    };

    #[inline(always)]
    fn of(page: &Page) -> Encoding {
        Encoding {
            shape: match page.bytes()[SHAPE_AT] % 4 {
                0 => Shape::Dense,
                1 => Shape::Slotted,
                2 => Shape::Posting,
                _ => Shape::Grouped,
            },
            prefix_len: page.u16_at(PREFIX_LEN_AT).into(),
            tid_base: page.u64_at(TID_BASE_AT),
            tid_width: page.bytes()[TID_WIDTH_AT].into(),
            suffix_len: page.u16_at(SUFFIX_LEN_AT).into(),
            included_len: page.u16_at(INCLUDED_LEN_AT).into(),
        }
    }

    pub(super) fn store(self, page: &mut Page) {
        page.put(SHAPE_AT, &[self.shape as u8, self.tid_width as u8]);
        page.set_u16(PREFIX_LEN_AT, self.prefix_len as u16);
        page.set_u64(TID_BASE_AT, self.tid_base);
        page.set_u16(SUFFIX_LEN_AT, self.suffix_len as u16);
        page.set_u16(INCLUDED_LEN_AT, self.included_len as u16);
    }

    pub(super) fn without_prefix(self) -> Encoding {
        Encoding { prefix_len: 0, ..self }
    }

    #[inline(always)]
    pub(super) fn is_dense(&self) -> bool {
        self.shape == Shape::Dense
    }

    #[inline(always)]
    pub(super) fn is_grouped(&self) -> bool {
        self.shape == Shape::Grouped
    }

    /// Whether the rows of a dense or grouped page may have included bytes.
    #[inline(always)]
    pub(super) fn includes(&self) -> bool {
        self.included_len != 0
    }

    /// The bytes that each item takes below the hole.
    #[inline(always)]
    pub(super) fn directory_size(&self) -> usize {
        if self.is_dense() { HEAD } else { HEAD + OFFSET }
    }

    /// The size of every body on a dense page.
    #[inline(always)]
    pub(super) fn dense_body_size(&self) -> usize {
        tail_len(self.suffix_len) + self.tid_width + self.included_len
    }

    /// The size of a body of one row.
    #[inline(always)]
    pub(super) fn body_size(&self, suffix_len: usize, included_len: usize) -> usize {
        let length = if self.is_dense() { 0 } else { length_size(suffix_len) };
        length + tail_len(suffix_len) + self.tid_width + included_len
    }

    /// The stored form of a row id, if the page's base and width reach it.
    #[inline(always)]
    pub(super) fn distance(&self, tid: Tid) -> Option<u64> {
        tid.0.checked_sub(self.tid_base).filter(|&distance| distance <= reach(self.tid_width))
    }
}

/// The largest number that `width` bytes hold.
#[inline(always)]
pub(super) fn reach(width: usize) -> u64 {
    u64::MAX.unbounded_shr(64 - 8 * width as u32)
}

#[inline(always)]
pub(super) fn tail_len(suffix_len: usize) -> usize {
    suffix_len.saturating_sub(HEAD)
}

/// The bytes in which a body states its suffix length.
#[inline(always)]
pub(super) fn length_size(suffix_len: usize) -> usize {
    if suffix_len < 0x80 { 1 } else { 2 }
}

/// The number of heads in a run: whole vectors, so it seldom changes as the page fills.
#[inline(always)]
pub(super) fn run_len(count: usize) -> usize {
    8 * (count / (8 * (HINTS + 1)) + 1)
}

/// A pivot in a page or in scratch space. A row id of 0 means none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Separator<'a> {
    pub(super) key: &'a [u8],
    pub(super) tid: u64,
}

impl Separator<'_> {
    /// The bytes that it takes as a high key.
    pub(super) fn size(&self) -> usize {
        varint::len(self.tid) + self.key.len()
    }
}

/// Where an item's key ends and its row ids begin.
#[derive(Clone, Copy, Debug)]
pub(super) struct Body<'a> {
    pub(super) suffix_len: usize,
    pub(super) tail: &'a [u8],
    /// The byte just above the first row id.
    pub(super) tids_top: usize,
}

/// Reads a page's row ids, in one load for any width.
#[derive(Clone, Copy)]
pub(super) struct Tids<'a> {
    page: &'a Page,
    base: u64,
    /// Drops what the load takes in below the row id.
    shift: u32,
    /// Does that where the width is 0, which no shift can.
    mask: u64,
}

impl Tids<'_> {
    /// The row id that ends just below byte `top`.
    #[inline(always)]
    pub(super) fn below(self, top: usize) -> Tid {
        let word = self.page.u64_at(top.wrapping_sub(size_of::<u64>()));
        Tid(self.base.wrapping_add(word.wrapping_shr(self.shift) & self.mask))
    }
}

/// A valid packed page, with its header read.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub(super) page: &'a Page,
    pub(super) encoding: Encoding,
    /// Items with a key: an inner page has one more downlink.
    pub(super) count: usize,
}

impl<'a> Node<'a> {
    #[inline(always)]
    pub(super) fn of(page: &'a Page) -> Node<'a> {
        Node { page, encoding: Encoding::of(page), count: page.u16_at(COUNT_AT).into() }
    }

    #[inline(always)]
    pub(super) fn prefix(&self) -> &'a [u8] {
        &self.page.bytes()[PREFIX_AT..self.head_at(0)]
    }

    #[inline(always)]
    pub(super) fn head_at(&self, slot: usize) -> usize {
        PREFIX_AT + self.encoding.prefix_len + HEAD * slot
    }

    #[inline(always)]
    pub(super) fn head(&self, slot: usize) -> u32 {
        self.page.u32_at(self.head_at(slot))
    }

    #[inline(always)]
    pub(super) fn offset_at(&self, slot: usize) -> usize {
        self.head_at(self.count) + OFFSET * slot
    }

    /// What the hint for `run` should be.
    #[inline(always)]
    pub(super) fn hint(&self, run: usize) -> u32 {
        let last = (run + 1) * run_len(self.count) - 1;
        if last < self.count { self.head(last) } else { u32::MAX }
    }

    /// The byte just above a body, which is the lowest of the one before. `slot` may be the count.
    #[inline(always)]
    pub(super) fn top(&self, slot: usize) -> usize {
        if self.encoding.is_dense() {
            self.page.special() - slot * self.encoding.dense_body_size()
        } else if slot < self.count {
            self.page.u16_at(self.offset_at(slot)).into()
        } else {
            self.page.hole().end
        }
    }

    #[inline(always)]
    pub(super) fn body(&self, slot: usize) -> Body<'a> {
        self.body_below(self.top(slot))
    }

    #[inline(always)]
    pub(super) fn body_below(&self, top: usize) -> Body<'a> {
        let bytes = self.page.bytes();
        let (suffix_len, tail_top) = if self.encoding.is_dense() {
            (self.encoding.suffix_len, top)
        } else if bytes[top - 1] < 0x80 {
            (bytes[top - 1].into(), top - 1)
        } else {
            (usize::from(self.page.u16_at(top - 2) & 0x7FFF), top - 2)
        };
        let tids_top = tail_top - tail_len(suffix_len);
        Body { suffix_len, tail: &bytes[tids_top..tail_top], tids_top }
    }

    /// The row id `row` places below `tids_top`.
    #[inline(always)]
    pub(super) fn tid(&self, tids_top: usize, row: usize) -> Tid {
        self.tids().below(tids_top - row * self.encoding.tid_width)
    }

    #[inline(always)]
    pub(super) fn tids(&self) -> Tids<'a> {
        let Encoding { tid_base: base, tid_width, .. } = self.encoding;
        let mask = if tid_width == 0 { 0 } else { u64::MAX };
        Tids { page: self.page, base, shift: 64_u32.wrapping_sub(8 * tid_width as u32), mask }
    }

    /// The number of entries in an item.
    #[inline(always)]
    pub(super) fn rows(&self, slot: usize) -> usize {
        if self.encoding.shape != Shape::Posting {
            return 1;
        }
        let bytes = self.body(slot).tids_top - self.top(slot + 1);
        (bytes as u32 / self.encoding.tid_width as u32) as usize
    }

    #[inline(always)]
    pub(super) fn first_child(&self) -> Option<PageId> {
        PageId::from_link(self.page.u32_at(FIRST_CHILD_AT))
    }

    /// The child of downlink `slot`, which ends the body of the item before that slot.
    #[inline(always)]
    pub(super) fn child(&self, slot: usize) -> PageId {
        PageId(self.page.u32_at(self.child_at(slot)))
    }

    #[inline(always)]
    pub(super) fn child_at(&self, slot: usize) -> usize {
        if slot == 0 { FIRST_CHILD_AT } else { self.top(slot) }
    }

    /// The included columns of the item at `slot`, on a page that is not grouped and has no lists.
    #[inline(always)]
    pub(super) fn included(&self, slot: usize) -> &'a [u8] {
        &self.page.bytes()[self.top(slot + 1)..self.body(slot).tids_top - self.encoding.tid_width]
    }

    #[inline]
    pub(super) fn high_key(&self) -> Option<Separator<'a>> {
        let mut key = &self.page.bytes()[self.page.special()..PAGE_SIZE];
        varint::read(&mut key).map(|tid| Separator { key, tid })
    }
}

/// Brings the hints of these runs up to date.
#[inline(always)]
pub(super) fn refresh_hints(page: &mut Page, runs: Range<usize>) {
    let node = Node::of(page);
    let (count, heads_at) = (node.count, node.head_at(0));
    for run in runs.start..runs.end.min(HINTS) {
        let last = (run + 1) * run_len(count) - 1;
        let hint = if last < count { page.u32_at(heads_at + HEAD * last) } else { u32::MAX };
        page.set_u32(HINTS_AT + HEAD * run, hint);
    }
}

pub(super) const MISFIT: &str = "does not match a change meant for it";

/// Makes `out` a patch of `header` and `len` more bytes, and lends those.
#[inline(always)]
pub(super) fn begin<const N: usize>(out: &mut Patch, header: [u8; N], len: usize) -> &mut [u8] {
    // Growing a small vector takes several times as long as making one.
    *out = match N + len <= out.inline_size() {
        true => Patch::from_buf_and_len([0; _], N + len),
        false => vec![0; N + len].into(),
    };
    let (start, rest) = out.split_first_chunk_mut().expect("there is room for the header");
    *start = header;
    rest
}
