//! The grouped shape of a leaf, whose keys are front-coded: its format, and reading its parts.
//!
//! ```text
//! header | links | encoding | prefix | heads | places |  hole  | groups | margin | high key
//! 0        24      40         64                    lower    upper             special   8192
//! ```
//!
//! Every entry is an item of its own, and every key is longer than the prefix. Up to 32 neighbouring
//! entries, its **rows**, form a **group**. Groups lie in key order downwards, with no gaps. Each has
//! the head of its first key, and a **place**: the byte above it (`u16`) and the number of its first
//! entry (`u16`). One more place ends the last group. The **margin** is the 64 bytes that other shapes
//! give to hints; it lets a vector be loaded at any byte of a group.
//!
//! A key is the page's prefix, a **stem** of 1 to 255 bytes, and its group's **ending**. A stem is the
//! bytes that it shares with the stem before, the **fork** at which it differs, and a **tail**. Rows
//! with one key share its stem. A group reads, upwards:
//!
//! | Part | Size |
//! |---|---|
//! | A bit for each row, set if it starts a new key | `u32` |
//! | The ending's length | `u16` |
//! | The bits of a row id, plus 128 if rows have included bytes | 1 |
//! | Each stem's shared length, then each fork, then each stem's length | 3 for each key |
//! | The ending, the tails, and the included bytes | |
//! | If there are any, their lengths: [`numbers`], a base (`u16`) and their bits (1) | |
//! | Row ids: numbers, and a base as other shapes store a row id | |
//!
//! Invariant: a stem never shares the whole of the one before, unless the ending is empty. So the
//! shared length is that of the whole keys, which the search relies on, and removing a row never
//! needs room. A key of more than 255 bytes has a group to itself, and is nearly all ending.

mod body;
mod decode;
mod encode;
mod insert;
mod numbers;
mod patch;
mod rewrite;
mod search;
mod suffix;
mod validate;

use std::ops::Range;

use highkey_core::{PAGE_SIZE, Page, Tid};

pub(super) use self::encode::{Sizes, write};
pub(super) use self::insert::describe_insert;
use self::numbers::Numbers;
pub(super) use self::patch::{apply, retain};
use super::node::{Encoding, HINTS_AT, Node, reach};
use crate::bytes::HEAD;
use crate::lanes::{LANES, Lanes};
use crate::{Cpu, Payload};

const GROUPS_AT: usize = 62;
const PREFIX_AT: usize = HINTS_AT;
const MARGIN: usize = super::node::PREFIX_AT - PREFIX_AT;
const PLACE: usize = size_of::<u32>();

/// The most rows in a group.
pub(super) const MOST_ROWS: usize = LANES;

// The first byte of each kind of patch.
const ADD_ROW: u8 = 5;
const REMOVE_ROW: u8 = 6;
const REPLACE_GROUPS: u8 = 7;
const REPLACE_ROW: u8 = 8;

const GROUP_HEADER: usize = 7;
const INCLUDES: u8 = 0x80;
const LENGTHS_HEADER: usize = 3;

/// A valid grouped leaf, with its header read.
#[derive(Clone, Copy)]
pub(super) struct Leaf<'a> {
    node: Node<'a>,
    groups: usize,
}

impl<'a> Leaf<'a> {
    #[inline(always)]
    pub(super) fn of(node: Node<'a>) -> Leaf<'a> {
        Leaf { node, groups: node.page.u16_at(GROUPS_AT).into() }
    }

    #[inline(always)]
    fn prefix(&self) -> &'a [u8] {
        &self.node.page.bytes()[PREFIX_AT..self.head_at(0)]
    }

    #[inline(always)]
    fn head_at(&self, group: usize) -> usize {
        PREFIX_AT + self.node.encoding.prefix_len + HEAD * group
    }

    #[inline(always)]
    fn place_at(&self, group: usize) -> usize {
        self.head_at(self.groups) + PLACE * group
    }

    /// The byte above a group, and the number of its first entry. `group` may be their count.
    #[inline(always)]
    fn place(&self, group: usize) -> (usize, usize) {
        let place = self.node.page.u32_at(self.place_at(group));
        (usize::from(place as u16), (place >> 16) as usize)
    }

    #[inline(always)]
    fn group(&self, group: usize) -> Group<'a> {
        let ((top, first), (bottom, end)) = (self.place(group), self.place(group + 1));
        Group::at(self.node.page, &self.node.encoding, bottom..top, first..end)
    }

    /// The group of an entry.
    #[inline(always)]
    fn group_of(&self, cpu: impl Cpu, entry: usize) -> usize {
        cpu.count_below(self.node.page, self.place_at(1), self.groups, (entry as u32 + 1) << 16)
    }

    /// The numbers of each group's entries.
    pub(super) fn spans(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.groups).map(move |group| self.place(group).1..self.place(group + 1).1)
    }

    pub(super) fn count_payload(&self, payload: &mut Payload) {
        for group in (0..self.groups).map(|group| self.group(group)) {
            payload.keys += group.keys + group.included_end() - group.ending_at();
            payload.row_ids += group.top - group.tids().at;
        }
    }
}

/// Where the parts of a group are.
#[derive(Clone, Copy)]
struct Group<'a> {
    page: &'a Page,
    bottom: usize,
    top: usize,
    /// The number of its first entry on the page.
    first: usize,
    rows: usize,
    keys: usize,
    /// A bit for each row that starts a key.
    starts: u32,
    /// The bits of a row id, and [`INCLUDES`].
    form: u8,
    /// The page's, for the group's base.
    tid_base: u64,
    tid_width: usize,
    ending_len: usize,
}

impl<'a> Group<'a> {
    /// Any bytes will do, so that they can then be validated.
    #[inline(always)]
    fn at(
        page: &'a Page,
        encoding: &Encoding,
        body: Range<usize>,
        entries: Range<usize>,
    ) -> Group<'a> {
        let (header, rows) = (word(page, body.start), entries.end - entries.start);
        let (starts, form) = (header as u32, (header >> 48) as u8);
        let keys = starts.count_ones() as usize;
        let (bottom, top, first) = (body.start, body.end, entries.start);
        let (&Encoding { tid_base, tid_width, .. }, ending_len) =
            (encoding, usize::from((header >> 32) as u16));
        Group {
            page,
            bottom,
            top,
            first,
            rows,
            keys,
            starts,
            form,
            tid_base,
            tid_width,
            ending_len,
        }
    }

    #[inline(always)]
    fn tids(&self) -> Numbers {
        let at = self.top.wrapping_sub(self.tid_width);
        let base = self.tid_base.wrapping_add(word(self.page, at) & reach(self.tid_width));
        Numbers::below(at, self.rows, base, self.form & !INCLUDES)
    }

    #[inline(always)]
    fn includes(&self) -> bool {
        self.form & INCLUDES != 0
    }

    #[inline(always)]
    fn included_lens(&self) -> Option<Numbers> {
        let at = self.includes().then(|| self.tids().at.saturating_sub(LENGTHS_HEADER))?;
        let header = word(self.page, at);
        Some(Numbers::below(at, self.rows, header & 0xFFFF, (header >> 16) as u8))
    }

    #[inline(always)]
    fn included_end(&self) -> usize {
        self.included_lens().unwrap_or(self.tids()).at
    }

    #[inline(always)]
    fn ending_at(&self) -> usize {
        self.bottom + GROUP_HEADER + 3 * self.keys
    }

    #[inline(always)]
    fn bytes(&self, range: Range<usize>) -> &'a [u8] {
        &self.page.bytes()[range]
    }

    /// Each stem's shared length, fork and length. What follows the last is arbitrary.
    #[inline(always)]
    fn columns(&self) -> [&'a [u8; LANES]; 3] {
        let column = |n| window(self.page, self.bottom + GROUP_HEADER + n * self.keys);
        [column(0), column(1), column(2)]
    }

    #[inline(always)]
    fn tails_at(&self) -> usize {
        self.ending_at() + self.ending_len
    }

    #[inline(always)]
    fn ending(&self) -> &'a [u8] {
        self.bytes(self.ending_at()..self.tails_at())
    }

    /// Where a key's tail starts. After the last come the included bytes.
    #[inline(always)]
    fn tail_at(&self, cpu: impl Lanes, key: usize) -> usize {
        let [shared, _, lens] = self.columns();
        self.tails_at() + cpu.distance(lens, shared, key) - key
    }

    /// The first row of a key. `key` may be their count.
    #[inline(always)]
    fn first_row(&self, cpu: impl Lanes, key: usize) -> usize {
        match self.keys == self.rows {
            true => key,
            false => cpu.nth_one(u64::from(self.starts) | 1 << self.rows, key),
        }
    }

    #[inline(always)]
    fn key_of(&self, row: usize) -> usize {
        (self.starts << (MOST_ROWS - 1 - row)).count_ones() as usize - 1
    }

    #[inline(always)]
    fn tid(&self, row: usize) -> Tid {
        Tid(self.tids().get(self.page, row))
    }

    #[inline(always)]
    fn included_len(&self, row: usize) -> usize {
        self.included_lens().map_or(0, |lens| lens.get(self.page, row) as usize)
    }

    /// Where a row's included bytes start. `row` may be their count.
    #[inline(always)]
    fn included_at(&self, row: usize) -> usize {
        let Some(lens) = self.included_lens() else { return self.tids().at };
        let later = match lens.bits {
            0 => lens.base * (self.rows - row) as u64,
            _ => (row..self.rows).map(|row| lens.get(self.page, row)).sum(),
        };
        lens.at - later as usize
    }

    /// The most that a stem may share with the one before, which has this length.
    #[inline(always)]
    fn most_shared(&self, len_before: usize) -> usize {
        len_before - usize::from(self.ending_len > 0)
    }

    /// The head of the first key.
    fn head(&self) -> u32 {
        let [_, forks, lens] = self.columns();
        let tail = self.bytes(self.tails_at()..self.tails_at() + usize::from(lens[0]) - 1);
        let mut bytes = forks[..1].iter().chain(tail).chain(self.ending());
        u32::from_be_bytes([(); HEAD].map(|()| bytes.next().copied().unwrap_or(0)))
    }
}

/// The eight bytes at `at`. Beyond the margin they are arbitrary.
#[inline(always)]
fn word(page: &Page, at: usize) -> u64 {
    page.u64_at(at.min(PAGE_SIZE - size_of::<u64>()))
}

/// The vector at `at`. Beyond the margin it is arbitrary.
#[inline(always)]
fn window(page: &Page, at: usize) -> &[u8; LANES] {
    page.bytes()[at.min(PAGE_SIZE - LANES)..].first_chunk().expect("within the page")
}
