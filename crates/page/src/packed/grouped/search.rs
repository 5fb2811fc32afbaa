//! Searches a grouped leaf without putting any key together.
//!
//! The heads give the group. In it, say that the last key below the target shares `depth` bytes with
//! the target. A later key that shares more than that with the one before is below the target too, and
//! so is one that shares as much and has a lower fork. One vector step passes over all such keys, so
//! only a tail that continues the target is ever compared.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::ops::Range;

use highkey_core::{PAGE_SIZE, Tid};

use super::numbers::ones;
use super::suffix::Suffix;
use super::{Group, Leaf, window};
use crate::bytes::{HEAD, common_len, head_of};
use crate::cpu::CACHE_LINE;
use crate::lanes::{LANES, Lanes};
use crate::packed::probe::{Probe, precedes};
use crate::{Cpu, Found, Position};

/// The most lines of a group that are fetched ahead.
const LINES_AHEAD: usize = 12;

/// Where a key belongs among those of a group.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    /// The first key that is not below it.
    pub(super) key: usize,
    /// What it shares, after the prefix, with the key before that one, and with that one.
    pub(super) shared: (usize, usize),
    pub(super) is_equal: bool,
}

impl Leaf<'_> {
    /// The target's place, whatever the high key.
    #[inline(always)]
    pub(in crate::packed) fn seek(&self, cpu: impl Cpu, probe: &Probe<'_>) -> Found {
        let found = |entry, matched| Found { position: Position::before(entry), matched };
        let (key, prefix, count) = (&*probe.key, self.prefix(), self.node.count);
        cpu.prefetch(self.node.page, self.place_at(0));
        cpu.prefetch(self.node.page, self.place_at(self.groups));
        let same = common_len(key, prefix);
        match (key.get(same), prefix.get(same)) {
            (Some(_), None) if count > 0 => {}
            (None, _) if count > 0 && probe.leading => return found(0, Some(self.group(0).tid(0))),
            (ours, theirs) => return found(if ours > theirs { count } else { 0 }, None),
        }
        let mut padded = [0; _];
        let suffix = &Suffix::new(&key[same..], &mut padded);
        let mut number = self.groups_before(cpu, suffix, probe).saturating_sub(1);
        // At the end of a group, the next one's first entry may be a match.
        loop {
            self.prefetch_group(cpu, number);
            let group = self.group(number);
            let (row, matched) = group.seek(cpu, suffix, probe);
            number += 1;
            if row < group.rows || number == self.groups {
                return found(group.first + row, matched);
            }
        }
    }

    /// The number of groups whose first entry is before the target.
    #[inline(always)]
    fn groups_before(&self, cpu: impl Cpu, suffix: &Suffix<'_>, probe: &Probe<'_>) -> usize {
        let Range { start: mut low, end: mut high } = self.with_head(cpu, head_of(suffix.bytes));
        for group in low..high.min(low + LINES_AHEAD) {
            let (bottom, _) = self.place(group + 1);
            (0..2).for_each(|line| cpu.prefetch(self.node.page, bottom + line * CACHE_LINE));
        }
        while low < high {
            let middle = low.midpoint(high);
            let group = self.group(middle);
            let [_, _, lens] = group.columns();
            let before = match group.compare(cpu, group.tails_at(), lens[0] - 1, suffix, 1).1 {
                Equal => precedes(group.tid(0), probe.tid, probe.past_equal_entry),
                order => order == Less,
            };
            if before { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// The groups that have this head, which come after all that have a lower one.
    #[inline(always)]
    fn with_head(&self, cpu: impl Cpu, head: u32) -> Range<usize> {
        const WORDS: usize = LANES / HEAD;
        let (mut start, mut len, mut first) = (0, 0, 0);
        while first < self.groups {
            let (below, equal) = cpu.rank(window(self.node.page, self.head_at(first)), head);
            let wanted = (1 << WORDS.min(self.groups - first)) - 1;
            start += (below & wanted).count_ones() as usize;
            len += (equal & wanted).count_ones() as usize;
            first += WORDS;
        }
        start..start + len
    }

    #[inline(always)]
    fn prefetch_group(&self, cpu: impl Cpu, group: usize) {
        let ((top, _), (bottom, _)) = (self.place(group), self.place(group + 1));
        // Always as many, since a loop that follows the size would be mispredicted.
        (1..6).for_each(|line| cpu.prefetch(self.node.page, bottom + line * CACHE_LINE));
        if top - bottom > 5 * CACHE_LINE {
            let lines = 6..LINES_AHEAD;
            lines
                .for_each(|line| cpu.prefetch(self.node.page, top.min(bottom + line * CACHE_LINE)));
        }
    }

    /// Starts to fetch the group in which a key probably is.
    #[inline(always)]
    pub(in crate::packed) fn prefetch(&self, cpu: impl Cpu, key: &[u8]) {
        if let (Some(suffix), 1..) = (key.get(self.node.encoding.prefix_len..), self.groups) {
            let group = self.with_head(cpu, head_of(suffix)).start.saturating_sub(1);
            cpu.prefetch(self.node.page, self.place(group + 1).0);
            self.prefetch_group(cpu, group);
        }
    }
}

impl Group<'_> {
    /// The first row that is not before the target, and its row id if it is a match.
    #[inline(always)]
    fn seek(&self, cpu: impl Cpu, suffix: &Suffix<'_>, probe: &Probe<'_>) -> (usize, Option<Tid>) {
        let gap = self.find(cpu, suffix);
        let mut row = self.first_row(cpu, gap.key);
        if !gap.is_equal {
            return (
                row,
                (probe.leading && gap.shared.1 == suffix.bytes.len()).then(|| self.tid(row)),
            );
        }
        while precedes(self.tid(row), probe.tid, probe.past_equal_entry) {
            row += 1;
            if row == self.rows || self.starts >> row & 1 == 1 {
                return (row, None);
            }
        }
        (row, Some(self.tid(row)))
    }

    /// Finds the key that continues the prefix with `suffix`, which is not empty.
    #[inline(always)]
    pub(super) fn find(&self, cpu: impl Lanes, suffix: &Suffix<'_>) -> Gap {
        let [shared, forks, lens] = self.columns();
        let (mut depth, mut left) = (0, ones(self.keys) as u32);
        loop {
            // No stem shares 255 bytes, so that stands for any more.
            let (level, byte) = (depth.min(255) as u8, suffix.bytes[depth]);
            let deeper = cpu.at_least(shared, level.saturating_add(1));
            let below = deeper | cpu.at_least(shared, level) & !cpu.at_least(forks, byte);
            if left & !below == 0 {
                return Gap { key: self.keys, shared: (depth, 0), is_equal: false };
            }
            let key = (left & !below).trailing_zeros() as usize;
            if (shared[key], forks[key]) != (level, byte) {
                return Gap { key, shared: (depth, shared[key].into()), is_equal: false };
            }
            let (tail_at, tail_len) = (self.tail_at(cpu, key), lens[key] - level - 1);
            let (same, order) = self.compare(cpu, tail_at, tail_len, suffix, depth + 1);
            if order != Less {
                return Gap { key, shared: (depth, depth + 1 + same), is_equal: order == Equal };
            }
            (depth, left) = (depth + 1 + same, left & !1 << key);
        }
    }

    /// Orders a tail and the ending against the suffix from `from` on, and counts what they share.
    #[inline(always)]
    fn compare(
        &self,
        cpu: impl Lanes,
        tail_at: usize,
        tail_len: u8,
        suffix: &Suffix<'_>,
        from: usize,
    ) -> (usize, Ordering) {
        let byte = |at: usize| self.page.bytes()[at % PAGE_SIZE];
        let same = suffix.common_len(cpu, from, self.page, tail_at, tail_len.into());
        if same < tail_len.into() {
            let is_less =
                suffix.bytes.get(from + same).is_some_and(|&it| byte(tail_at + same) < it);
            return (same, if is_less { Less } else { Greater });
        }
        let more =
            suffix.common_len(cpu, from + same, self.page, self.ending_at(), self.ending_len);
        let ours = (more < self.ending_len).then(|| byte(self.ending_at() + more));
        (same + more, ours.cmp(&suffix.bytes.get(from + same + more).copied()))
    }
}
