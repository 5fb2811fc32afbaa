//! Searches one packed page.
//!
//! The cost of a search is its chain of cache misses, each waiting for the last: header and hints,
//! then one run of heads, then a body. So the bodies of the run are fetched beside its heads, and
//! the high key is read only when nothing on the page lies at or beyond the target.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use highkey_core::Tid;

use super::grouped::Leaf;
use super::node::{Body, HINTS, HINTS_AT, Node, Shape, run_len};
use super::probe::{Probe, precedes};
use crate::bytes::{HEAD, compare_overlap, head_of, starts_with, tail_of};
use crate::cpu::CACHE_LINE;
use crate::{Cpu, Downlink, Found, Position};

/// A run of bodies that are wider than this is too much to fetch on the chance.
const WIDE: usize = CACHE_LINE;

/// Orders a key against `suffix`, given that their heads are equal.
#[inline(always)]
fn compare_tail(body: Body<'_>, suffix: &[u8]) -> Ordering {
    compare_overlap(body.tail, tail_of(suffix)).then(body.suffix_len.cmp(&suffix.len()))
}

impl Node<'_> {
    #[inline(always)]
    pub(super) fn route(&self, cpu: impl Cpu, probe: &Probe<'_>) -> Option<Downlink> {
        let (slot, _) = self.find_slot(cpu, probe, probe.past_equal_pivot);
        if slot == self.count && self.ends_before(probe) {
            return None;
        }
        Some(Downlink { slot, child: self.child(slot) })
    }

    /// Gives `None` if the probe lies beyond this page, so that the caller must move right.
    #[inline(always)]
    pub(super) fn seek(&self, cpu: impl Cpu, probe: &Probe<'_>) -> Option<Found> {
        if self.encoding.is_grouped() {
            let page = self.page;
            return cpu.apart(
                #[inline(always)]
                move || Node::of(page).seek_in_groups(cpu, probe),
            );
        }
        let (slot, same_key) = self.find_slot(cpu, probe, probe.past_equal_entry);
        let position = Position::before(slot);
        let found = match same_key {
            Some(tids_top) if self.encoding.shape == Shape::Posting => {
                self.seek_in_list(slot, tids_top, probe)
            }
            Some(tids_top) => Found { position, matched: Some(self.tid(tids_top, 0)) },
            None if probe.leading && slot < self.count => {
                Found { position, matched: self.first_tid_if_starts_with(slot, &probe.key) }
            }
            None => Found { position, matched: None },
        };
        let maybe_last = slot + usize::from(found.position.row > 0) == self.count;
        (!(maybe_last && found.matched.is_none() && self.ends_before(probe))).then_some(found)
    }

    #[inline(always)]
    fn seek_in_groups(&self, cpu: impl Cpu, probe: &Probe<'_>) -> Option<Found> {
        let found = Leaf::of(*self).seek(cpu, probe);
        (usize::from(found.position.slot) < self.count || !self.ends_before(probe)).then_some(found)
    }

    #[inline(always)]
    pub(super) fn has_only_lower_heads(&self, probe: &Probe<'_>) -> bool {
        self.count > 0
            && !self.encoding.is_grouped()
            && starts_with(&probe.key, self.prefix())
            && self.head(self.count - 1) < head_of(&probe.key[self.encoding.prefix_len..])
    }

    #[inline]
    fn ends_before(&self, probe: &Probe<'_>) -> bool {
        self.high_key().is_some_and(|high_key| probe.is_beyond(high_key))
    }

    /// The first item that is not wholly before the target, and the top of its row ids if it has
    /// the target's key. A posting list is judged by its key alone.
    #[inline(always)]
    fn find_slot(
        &self,
        cpu: impl Cpu,
        probe: &Probe<'_>,
        past_equal: bool,
    ) -> (usize, Option<usize>) {
        let prefix = self.prefix();
        let suffix = match (compare_overlap(&probe.key, prefix), probe.key.get(prefix.len()..)) {
            (Equal, Some(suffix)) => suffix,
            (Greater, _) => return (self.count, None),
            _ => return (0, None),
        };
        let head = head_of(suffix);
        let mut low = self.heads_below(cpu, head);
        if low == self.count || self.head(low) != head {
            return (low, None);
        }
        self.prefetch_wide_body(cpu, low);
        let mut high = self.end_of_ties(cpu, low, head);
        let mut same_key = None;
        while low < high {
            let middle = low.midpoint(high);
            let body = self.body(middle);
            let order = compare_tail(body, suffix);
            let before = match order {
                Equal if self.encoding.shape == Shape::Posting => {
                    return (middle, Some(body.tids_top));
                }
                Equal => precedes(self.tid(body.tids_top, 0), probe.tid, past_equal),
                order => order == Less,
            };
            if before {
                low = middle + 1;
            } else {
                (high, same_key) = (middle, (order == Equal).then_some(body.tids_top));
            }
        }
        (low, same_key)
    }

    #[inline(always)]
    fn heads_below(&self, cpu: impl Cpu, head: u32) -> usize {
        let (start, len) = self.open_run(cpu, head);
        start + cpu.count_below(self.page, self.head_at(start), len, head)
    }

    #[inline(always)]
    pub(super) fn prefetch_run(&self, cpu: impl Cpu, probe: &Probe<'_>) {
        if self.encoding.is_grouped() {
            return Leaf::of(*self).prefetch(cpu, &probe.key);
        }
        let suffix = probe.key.get(self.encoding.prefix_len..).unwrap_or_default();
        let (start, len) = self.open_run(cpu, head_of(suffix));
        let heads = self.head_at(start)..self.head_at(start + len) + CACHE_LINE;
        heads.step_by(CACHE_LINE).for_each(|at| cpu.prefetch(self.page, at));
    }

    /// The first slot and the length of the run in which `head` belongs. Its bodies are on their way.
    #[inline(always)]
    fn open_run(&self, cpu: impl Cpu, head: u32) -> (usize, usize) {
        let run_len = run_len(self.count);
        let start = cpu.count_below(self.page, HINTS_AT, HINTS, head) * run_len;
        let len = run_len.min(self.count - start);
        self.prefetch_bodies(cpu, start, len);
        (start, len)
    }

    /// The slot after the last whose head is `head`, given the first.
    #[inline(always)]
    fn end_of_ties(&self, cpu: impl Cpu, first: usize, head: u32) -> usize {
        if first + 1 == self.count || self.head(first + 1) != head {
            return first + 1;
        }
        match head.checked_add(1) {
            Some(next) => self.heads_below(cpu, next),
            None => self.count,
        }
    }

    #[inline(always)]
    fn prefetch_bodies(&self, cpu: impl Cpu, start: usize, len: usize) {
        let size = match self.encoding.shape {
            Shape::Dense => self.encoding.dense_body_size(),
            // A guess from the mean size: reading the offsets would be one more miss in the chain.
            _ => {
                cpu.prefetch(self.page, self.offset_at(start));
                let bodies = self.page.special() - self.page.hole().end;
                (bodies as u32 / self.count.max(1) as u32) as usize
            }
        };
        let top = self.page.special() - start * size - 1;
        // Of wide bodies only one is wanted. A line is still worth fetching, for its address translation.
        let lines = if size > WIDE { 1 } else { ((len * size).div_ceil(CACHE_LINE) + 1).min(8) };
        for line in 0..lines {
            cpu.prefetch(self.page, top.wrapping_sub(line * CACHE_LINE));
        }
    }

    /// The included columns lie below the key's tail, and can come while that is compared.
    #[inline(always)]
    fn prefetch_wide_body(&self, cpu: impl Cpu, slot: usize) {
        if self.encoding.shape != Shape::Posting {
            let (top, bottom) = (self.top(slot), self.top(slot + 1));
            if top > bottom + WIDE {
                (0..4).for_each(|line| {
                    cpu.prefetch(self.page, bottom.max((top - 1).saturating_sub(line * CACHE_LINE)))
                });
            }
        }
    }

    #[inline(always)]
    fn seek_in_list(&self, slot: usize, tids_top: usize, probe: &Probe<'_>) -> Found {
        let tid = |row| self.tid(tids_top, row);
        let before = |row| precedes(tid(row), probe.tid, probe.past_equal_entry);
        let found = |row: usize, matched| Found {
            position: Position { slot: slot as u16, row: row as u16 },
            matched,
        };
        // Lookups want the first row and most inserts follow the last, so try the ends first.
        if !before(0) {
            return found(0, Some(tid(0)));
        }
        let (mut low, mut high) = (1, self.rows(slot) - 1);
        if before(high) {
            return found(high + 1, None);
        }
        while low < high {
            let middle = low.midpoint(high);
            if before(middle) { low = middle + 1 } else { high = middle }
        }
        found(high, Some(tid(high)))
    }

    #[inline]
    fn first_tid_if_starts_with(&self, slot: usize, start: &[u8]) -> Option<Tid> {
        let (prefix, body) = (self.prefix(), self.body(slot));
        let rest = start.get(prefix.len()..).unwrap_or_default();
        let in_head = rest.len().min(HEAD);
        let matches = compare_overlap(start, prefix) == Equal
            && rest.len() <= body.suffix_len
            && self.head(slot).to_be_bytes()[..in_head] == rest[..in_head]
            && starts_with(body.tail, tail_of(rest));
        matches.then(|| self.tid(body.tids_top, 0))
    }

    /// Whether the item at `slot` has the key that continues the prefix with `suffix`.
    #[inline(always)]
    pub(super) fn has_suffix(&self, slot: usize, suffix: &[u8]) -> bool {
        slot < self.count
            && self.head(slot) == head_of(suffix)
            && compare_tail(self.body(slot), suffix) == Equal
    }
}
