//! Gives a row of a grouped leaf another id and other included bytes, where nothing has to move.

use highkey_core::{Page, varint};

use super::numbers::ones;
use super::suffix::Suffix;
use super::{Group, Leaf, REPLACE_ROW};
use crate::packed::node::{Node, begin};
use crate::{Cpu, Entry, Patch};

#[derive(Clone, Copy)]
pub(super) struct Rewrite<'a> {
    pub(super) row: usize,
    tid_distance: u64,
    included: &'a [u8],
}

impl<'a> Rewrite<'a> {
    /// The one that gives a row what it has now.
    pub(super) fn of(group: &Group<'a>, row: usize) -> Rewrite<'a> {
        let tid_distance = group.tid(row).0.wrapping_sub(group.tids().base);
        let included = group.bytes(group.included_at(row)..group.included_at(row + 1));
        Rewrite { row, tid_distance, included }
    }

    #[inline(always)]
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Rewrite<'a>> {
        let (&row, mut included) = bytes.split_first()?;
        let tid_distance = varint::read(&mut included)?;
        Some(Rewrite { row: row.into(), tid_distance, included })
    }

    #[inline(always)]
    pub(super) fn suits(&self, group: &Group<'_>) -> bool {
        self.row < group.rows
            && self.tid_distance <= ones(group.tids().bits)
            && self.included.len() == group.included_len(self.row)
    }

    #[inline(always)]
    pub(super) fn describe(&self, group: usize, out: &mut Patch) {
        let ([low, high], tid_len) = ((group as u16).to_le_bytes(), varint::len(self.tid_distance));
        let header = [REPLACE_ROW, low, high, self.row as u8];
        let (bytes, mut at) = (begin(out, header, tid_len + self.included.len()), 0);
        varint::write(self.tid_distance, |byte| (bytes[at], at) = (byte, at + 1));
        bytes[tid_len..].copy_from_slice(self.included);
    }

    /// It must [suit](Self::suits) the group.
    #[inline(always)]
    pub(super) fn apply(&self, page: &mut Page, group: usize) {
        let group = Leaf::of(Node::of(page)).group(group);
        let (tids, included_at) = (group.tids(), group.included_at(self.row));
        page.put(included_at, self.included);
        tids.set(page, self.row, self.tid_distance);
    }
}

impl Leaf<'_> {
    /// Returns false unless entry number `at`, whose key ends in `suffix`, is its key's only one, and
    /// `new` can take its very bytes.
    #[inline(always)]
    pub(in crate::packed) fn describe_replace(
        &self,
        cpu: impl Cpu,
        at: usize,
        suffix: &[u8],
        new: Entry<'_>,
        out: &mut Patch,
    ) -> bool {
        let number = self.group_of(cpu, at);
        let group = self.group(number);
        let tid_distance = new.tid.0.wrapping_sub(group.tids().base);
        let rewrite = Rewrite { row: at - group.first, tid_distance, included: new.included };
        // The rows of a key may go on in the group before, or in the one after.
        let has_key =
            |number| self.group(number).find(cpu, &Suffix::new(suffix, &mut [0; _])).is_equal;
        let fits = !suffix.is_empty()
            && rewrite.suits(&group)
            && group.is_alone(cpu, group.key_of(rewrite.row))
            && !(rewrite.row == 0 && number > 0 && has_key(number - 1))
            && !(rewrite.row + 1 == group.rows && number + 1 < self.groups && has_key(number + 1));
        if fits {
            rewrite.describe(number, out);
        }
        fits
    }
}
