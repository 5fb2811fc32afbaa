//! Changes a grouped leaf in place.
//!
//! A patch is an operation (1 byte) and a group (`u16`), then:
//!
//! | Operation | Rest |
//! |---|---|
//! | add a row | its number and its key's in the group (1 each), its id as stored (varint), the length of its fork and tail (1), and its included bytes at the end. That length is 0 if the key is there already. Otherwise there follow what the stem shares with the one before and with the one after (1 each), the fork and the tail |
//! | remove a row | its number in the group (1), which has others |
//! | replace a row | its number in the group (1), its id as stored (varint), and included bytes as long as the old |
//! | replace groups | how many (1); then for each new one its rows (1), its size (`u16`) and its bytes |
//!
//! The first three keep the group's ending, bases and widths, and so can be undone byte for byte.

use std::ops::Range;

use highkey_core::{Damage, Page, varint};

use super::body::Body;
use super::encode::place;
use super::numbers::ones;
use super::rewrite::Rewrite;
use super::{
    ADD_ROW, GROUP_HEADER, GROUPS_AT, Group, LENGTHS_HEADER, Leaf, MOST_ROWS, PLACE, REMOVE_ROW,
    REPLACE_GROUPS, REPLACE_ROW, word,
};
use crate::bytes::{HEAD, copy_short};
use crate::lanes::Lanes;
use crate::packed::node::{COUNT_AT, Encoding, MISFIT, Node, begin};
use crate::{Patch, Portable, with_cpu};

/// The bytes that a group takes below the hole.
pub(super) const DIRECTORY: usize = HEAD + PLACE;

/// A row for a group that keeps its form.
#[derive(Clone, Copy)]
pub(super) struct Addition<'a> {
    pub(super) row: usize,
    pub(super) key: usize,
    pub(super) tid_distance: u64,
    /// The fork and the tail, or nothing if the key is there already.
    pub(super) rest: &'a [u8],
    /// What a new stem shares with the one before, and with the one after.
    pub(super) shared: (u8, u8),
    pub(super) included: &'a [u8],
}

impl<'a> Addition<'a> {
    #[inline(always)]
    fn parse(bytes: &'a [u8]) -> Option<Addition<'a>> {
        let (&[row, key], mut bytes) = bytes.split_first_chunk()?;
        let tid_distance = varint::read(&mut bytes)?;
        let (shared, (rest, included)) = match *bytes {
            [0, ref included @ ..] => ((0, 0), (&[][..], included)),
            [len, before, after, ref bytes @ ..] => {
                ((before, after), bytes.split_at_checked(len.into())?)
            }
            _ => return None,
        };
        Some(Addition { row: row.into(), key: key.into(), tid_distance, rest, shared, included })
    }

    #[inline(always)]
    pub(super) fn describe(&self, group: usize, out: &mut Patch) {
        let ([low, high], &Addition { rest, included, .. }) = ((group as u16).to_le_bytes(), self);
        let header = [ADD_ROW, low, high, self.row as u8, self.key as u8];
        let stem = if rest.is_empty() { 1 } else { 3 + rest.len() };
        let (tid_len, mut at) = (varint::len(self.tid_distance), 0);
        let bytes = begin(out, header, tid_len + stem + included.len());
        varint::write(self.tid_distance, |byte| (bytes[at], at) = (byte, at + 1));
        let (for_stem, for_included) = bytes[tid_len..].split_at_mut(stem);
        if let [len, before, after, for_rest @ ..] = for_stem {
            (*len, (*before, *after)) = (rest.len() as u8, self.shared);
            copy_short(rest, for_rest);
        }
        copy_short(included, for_included);
    }
}

/// Starts a patch that replaces `count` groups from `group` on.
pub(super) fn begin_replacement(group: usize, count: usize, out: &mut Patch) {
    let [low, high] = (group as u16).to_le_bytes();
    out.extend_from_slice(&[REPLACE_GROUPS, low, high, count as u8]);
}

/// Adds a new group to such a patch.
pub(super) fn put_group(rows: usize, body: &[u8], out: &mut Patch) {
    let [low, high] = (body.len() as u16).to_le_bytes();
    out.extend_from_slice(&[rows as u8, low, high]);
    out.extend_from_slice(body);
}

/// The rows and bytes of each group that [`put_group`] added, if that is all there is.
fn parse_groups(mut bytes: &[u8]) -> Option<Vec<(usize, &[u8])>> {
    let mut groups = Vec::new();
    while let Some((&[rows, low, high], rest)) = bytes.split_first_chunk() {
        let body;
        (body, bytes) = rest.split_at_checked(u16::from_le_bytes([low, high]).into())?;
        groups.push((rows.into(), body));
    }
    (bytes.is_empty() && groups.len() <= u8::MAX.into()).then_some(groups)
}

impl<'a> Group<'a> {
    /// How many bytes the row adds, if the group stays valid with it.
    #[inline(always)]
    pub(super) fn growth(
        &self,
        cpu: impl Lanes,
        encoding: &Encoding,
        new: &Addition<'_>,
    ) -> Option<usize> {
        let (&Addition { row, key, rest, included, .. }, [shared, _, lens]) = (new, self.columns());
        (self.rows < MOST_ROWS && new.tid_distance <= ones(self.tids().bits)).then_some(())?;
        let mut growth =
            self.tids().size(self.rows + 1) - self.tids().size(self.rows) + included.len();
        match self.included_lens() {
            Some(lens) => {
                lens.distance(included.len() as u64)?;
                growth += lens.size(self.rows + 1) - lens.size(self.rows);
            }
            None => included.is_empty().then_some(())?,
        }
        let first_row = |key| self.first_row(cpu, key);
        if rest.is_empty() {
            let suits = key < self.keys
                && (first_row(key)..=first_row(key + 1)).contains(&row)
                && self.allows(encoding, usize::from(lens[key]) + included.len());
            return suits.then_some(growth);
        }
        let (before, after) = (usize::from(new.shared.0), usize::from(new.shared.1));
        let len = before + rest.len();
        let suits = key <= self.keys
            && row == first_row(key)
            && len <= u8::MAX.into()
            && before <= key.checked_sub(1).map_or(0, |key| self.most_shared(lens[key].into()))
            && self.allows(encoding, len + included.len());
        if !suits || key == self.keys {
            return suits.then(|| growth + 2 + rest.len());
        }
        // The next stem gives up what it now shares with the new one.
        let suits = before.min(after) == shared[key].into()
            && after < lens[key].into()
            && after <= self.most_shared(len);
        suits.then(|| growth + 2 + rest.len() - (after - usize::from(shared[key])))
    }

    /// Appends the group with a row whose [`growth`](Self::growth) is known.
    #[inline(always)]
    fn copy_with(&self, cpu: impl Lanes, new: &Addition<'_>, out: &mut Body<'_>) {
        let (&Addition { row, key, rest, .. }, page) = (new, self.page);
        let (bit, start) =
            if rest.is_empty() { (self.first_row(cpu, key) + 1, 0) } else { (row, 1) };
        let lower = ones(bit) as u32;
        self.copy_header(self.starts & lower | start << bit | (self.starts & !lower) << 1, out);
        let mut from = self.bottom + GROUP_HEADER;
        if let Some((&fork, tail)) = rest.split_first() {
            let ((before, after), tail_at) = (new.shared, self.tail_at(cpu, key));
            for (column, value) in [before, fork, before + rest.len() as u8].into_iter().enumerate()
            {
                let at = self.bottom + GROUP_HEADER + column * self.keys + key;
                out.copy(page, std::mem::replace(&mut from, at)..at);
                out.push(value);
            }
            out.copy(page, std::mem::replace(&mut from, tail_at)..tail_at);
            out.extend(tail);
            if key < self.keys && after > before {
                from += usize::from(after - before);
                out.bytes()[GROUP_HEADER + key + 1] = after;
                out.bytes()[GROUP_HEADER + self.keys + key + 2] = page.bytes()[from - 1];
            }
        }
        if self.includes() {
            let included_at = self.included_at(row);
            out.copy(page, std::mem::replace(&mut from, included_at)..included_at);
            out.extend(new.included);
        }
        self.copy_rest(from, row, Some((new.tid_distance, new.included.len())), out);
    }

    /// Appends the group without a row, which is not its only one.
    #[inline(always)]
    fn copy_without(&self, cpu: impl Lanes, row: usize, out: &mut Body<'_>) {
        let (key, [shared, forks, _], page) = (self.key_of(row), self.columns(), self.page);
        let alone = self.is_alone(cpu, key);
        let lower = ones(self.first_row(cpu, key) + usize::from(!alone)) as u32;
        self.copy_header(self.starts & lower | self.starts >> 1 & !lower, out);
        let mut from = self.bottom + GROUP_HEADER;
        if alone {
            for column in 0..3 {
                let at = self.bottom + GROUP_HEADER + column * self.keys + key;
                out.copy(page, std::mem::replace(&mut from, at + 1)..at);
            }
            let tail_at = self.tail_at(cpu, key);
            out.copy(page, std::mem::replace(&mut from, self.tail_at(cpu, key + 1))..tail_at);
            // The next stem takes over what it shared with this one alone.
            if key + 1 < self.keys && shared[key + 1] > shared[key] {
                out.copy(page, tail_at..tail_at + usize::from(shared[key + 1] - shared[key]) - 1);
                out.push(forks[key + 1]);
                out.bytes()[GROUP_HEADER + key] = shared[key];
                out.bytes()[GROUP_HEADER + self.keys - 1 + key] = forks[key];
            }
        }
        if self.includes() {
            let at = self.included_at(row);
            out.copy(page, std::mem::replace(&mut from, at + self.included_len(row))..at);
        }
        self.copy_rest(from, row, None, out);
    }

    #[inline(always)]
    pub(super) fn is_alone(&self, cpu: impl Lanes, key: usize) -> bool {
        self.first_row(cpu, key) + 1 == self.first_row(cpu, key + 1)
    }

    #[inline(always)]
    fn copy_header(&self, starts: u32, out: &mut Body<'_>) {
        out.put(word(self.page, self.bottom) >> 32 << 32 | u64::from(starts), GROUP_HEADER);
    }

    /// Appends all from byte `from` on, with a new row's id and included length at `row`, or else
    /// without those of that row.
    #[inline(always)]
    fn copy_rest(&self, from: usize, row: usize, new: Option<(u64, usize)>, out: &mut Body<'_>) {
        let (page, tids) = (self.page, self.tids());
        out.copy(page, from..self.included_end());
        if let Some(lens) = self.included_lens() {
            lens.copy_changed(
                page,
                self.rows,
                row,
                new.map(|(_, len)| len as u64 - lens.base),
                out,
            );
            out.copy(page, tids.at - LENGTHS_HEADER..tids.at);
        }
        tids.copy_changed(page, self.rows, row, new.map(|(tid, _)| tid), out);
        out.copy(page, tids.at + tids.size(self.rows)..self.top);
    }

    /// Describes adding `row` again, once it has been removed from group `number`.
    fn describe_return(&self, number: usize, row: usize, out: &mut Patch) {
        let (key, [shared, forks, _], mut rest) = (self.key_of(row), self.columns(), Patch::new());
        if self.is_alone(Portable, key) {
            rest.push(forks[key]);
            let tail = self.tail_at(Portable, key)..self.tail_at(Portable, key + 1);
            rest.extend_from_slice(self.bytes(tail));
        }
        let addition = Addition {
            row,
            key,
            tid_distance: self.tid(row).0.wrapping_sub(self.tids().base),
            rest: &rest,
            shared: (shared[key], if key + 1 < self.keys { shared[key + 1] } else { 0 }),
            included: self.bytes(self.included_at(row)..self.included_at(row + 1)),
        };
        addition.describe(number, out);
    }
}

/// A patch that suits its page, as far as that can be told without the new groups in place.
enum Change<'a> {
    Add(Addition<'a>),
    Remove(usize),
    Rewrite(Rewrite<'a>),
    Replace(usize, Vec<(usize, &'a [u8])>),
}

impl Leaf<'_> {
    #[inline(always)]
    fn parse<'p>(&self, patch: &'p [u8]) -> Option<(usize, Change<'p>)> {
        let (&[operation, low, high], rest) = patch.split_first_chunk()?;
        let number = usize::from(u16::from_le_bytes([low, high]));
        let change = match (operation, rest) {
            (ADD_ROW, _) if number < self.groups => Change::Add(Addition::parse(rest)?),
            (REMOVE_ROW, &[row]) if number < self.groups => (self.group(number).rows
                > row.max(1).into())
            .then_some(Change::Remove(row.into()))?,
            (REPLACE_ROW, _) if number < self.groups => {
                Change::Rewrite(Rewrite::parse(rest).filter(|it| it.suits(&self.group(number)))?)
            }
            (REPLACE_GROUPS, &[count, ref groups @ ..])
                if number + usize::from(count) <= self.groups =>
            {
                Change::Replace(count.into(), parse_groups(groups)?)
            }
            _ => return None,
        };
        Some((number, change))
    }

    pub(in crate::packed) fn describe_remove(&self, entry: usize, out: &mut Patch) {
        let number = self.group_of(Portable, entry);
        let (group, [low, high]) = (self.group(number), (number as u16).to_le_bytes());
        match group.rows {
            1 => begin_replacement(number, 1, out),
            _ => out.extend_from_slice(&[REMOVE_ROW, low, high, (entry - group.first) as u8]),
        }
    }

    pub(in crate::packed) fn invert(&self, patch: &[u8], undo: &mut Vec<u8>) -> bool {
        let (Some((number, change)), mut inverse) = (self.parse(patch), Patch::new()) else {
            return false;
        };
        match change {
            Change::Add(new) => {
                inverse.extend_from_slice(&[REMOVE_ROW, patch[1], patch[2], new.row as u8]);
            }
            Change::Remove(row) => self.group(number).describe_return(number, row, &mut inverse),
            Change::Rewrite(new) => {
                Rewrite::of(&self.group(number), new.row).describe(number, &mut inverse)
            }
            Change::Replace(count, new) => {
                begin_replacement(number, new.len(), &mut inverse);
                for group in (number..number + count).map(|number| self.group(number)) {
                    put_group(group.rows, group.bytes(group.bottom..group.top), &mut inverse);
                }
            }
        }
        undo.extend_from_slice(&inverse);
        true
    }
}

#[inline(never)]
pub(in crate::packed) fn apply(page: &mut Page, patch: &[u8]) -> Result<(), Damage> {
    with_cpu!(cpu => apply_with(cpu, page, patch))
}

/// Adds or removes an entry by copying its group, or replaces whole groups. A patch that does not
/// fit is an error.
#[inline(always)]
fn apply_with(cpu: impl Lanes, page: &mut Page, patch: &[u8]) -> Result<(), Damage> {
    let leaf = Leaf::of(Node::of(page));
    let (number, row, new) = match leaf.parse(patch).ok_or(MISFIT)? {
        (number, Change::Add(new)) => (number, new.row, Some(new)),
        (number, Change::Remove(row)) => (number, row, None),
        (number, Change::Rewrite(new)) => {
            new.apply(page, number);
            return Ok(());
        }
        (number, Change::Replace(count, new)) => {
            return replace_checked(page, number..number + count, &new);
        }
    };
    let group = leaf.group(number);
    let mut most = group.top - group.bottom;
    if let Some(new) = &new {
        let growth = group.growth(cpu, &leaf.node.encoding, new);
        most += growth.filter(|&growth| growth <= page.hole().len()).ok_or(MISFIT)?;
    }
    Body::with_room(
        most,
        #[inline(always)]
        |body| {
            let group = Leaf::of(Node::of(page)).group(number);
            match &new {
                Some(new) => group.copy_with(cpu, new, body),
                None => group.copy_without(cpu, row, body),
            }
            let rows = if new.is_some() { group.rows + 1 } else { group.rows - 1 };
            replace(page, number..number + 1, &[(rows, body.bytes())]);
        },
    );
    if row == 0 {
        refresh_heads(page, number..number + 1);
    }
    Ok(())
}

/// Groups from outside can be checked only on a page, so a copy is kept to go back to.
#[cold]
fn replace_checked(
    page: &mut Page,
    old: Range<usize>,
    new: &[(usize, &[u8])],
) -> Result<(), Damage> {
    let leaf = Leaf::of(Node::of(page));
    let room = page.hole().len() + leaf.place(old.start).0 - leaf.place(old.end).0;
    let size: usize = new.iter().map(|(_, body)| DIRECTORY + body.len()).sum();
    // That also keeps the number of entries within its field.
    let plausible = |&(rows, body): &(usize, &[u8])| {
        (1..=MOST_ROWS).contains(&rows) && body.len() > GROUP_HEADER
    };
    Damage::unless(size <= room + DIRECTORY * old.len() && new.iter().all(plausible), MISFIT)?;
    let (before, added) = (page.clone(), old.start..old.start + new.len());
    replace(page, old, new);
    let leaf = Leaf::of(Node::of(page));
    let checked = added.clone().try_for_each(|at| leaf.group(at).validate(&leaf.node.encoding));
    match checked {
        Ok(()) => refresh_heads(page, added),
        Err(_) => *page = before,
    }
    checked
}

/// Puts groups, which fit, in the place of others. Their heads are left to the caller.
#[inline(always)]
fn replace(page: &mut Page, old: Range<usize>, new: &[(usize, &[u8])]) {
    let (leaf, hole) = (Leaf::of(Node::of(page)), page.hole());
    let ((mut top, mut first), (old_bottom, old_end)) =
        (leaf.place(old.start), leaf.place(old.end));
    let bottom = top - new.iter().map(|(_, body)| body.len()).sum::<usize>();
    let end = first + new.iter().map(|(rows, _)| rows).sum::<usize>();
    let (groups, upper) = (leaf.groups + new.len() - old.len(), hole.end + bottom - old_bottom);
    let (count, later) = (leaf.node.count + end - old_end, old.start + new.len());
    let places_at = leaf.head_at(groups);
    let lower = places_at + PLACE * (groups + 1);

    // The directory and the groups share the hole, so whichever shrinks moves first.
    let heads = (leaf.head_at(old.end)..leaf.place_at(old.start), leaf.head_at(later));
    let places = (leaf.place_at(old.end)..hole.start, places_at + PLACE * later);
    let bytes = page.bytes_mut();
    if new.len() < old.len() {
        bytes.copy_within(heads.0.clone(), heads.1);
        bytes.copy_within(places.0.clone(), places.1);
    }
    bytes.copy_within(hole.end..old_bottom, upper);
    if new.len() > old.len() {
        bytes.copy_within(places.0, places.1);
        bytes.copy_within(heads.0, heads.1);
    }
    if lower < hole.start || upper > hole.end {
        bytes[lower..hole.start.clamp(lower, upper)].fill(0);
        bytes[hole.end.clamp(lower, upper)..upper].fill(0);
    }
    let shift = place(bottom, end).wrapping_sub(place(old_bottom, old_end));
    for place in bytes[places_at + PLACE * later..lower].as_chunks_mut().0 {
        *place = u32::from_le_bytes(*place).wrapping_add(shift).to_le_bytes();
    }
    for (number, (rows, body)) in (old.start..).zip(new) {
        page.set_u32(places_at + PLACE * number, place(top, first));
        (top, first) = (top - body.len(), first + rows);
        page.put(top, body);
    }
    page.set_u16(COUNT_AT, count as u16);
    page.set_u16(GROUPS_AT, groups as u16);
    page.set_hole(lower..upper);
}

fn refresh_heads(page: &mut Page, groups: Range<usize>) {
    for number in groups {
        let leaf = Leaf::of(Node::of(page));
        page.set_u32(leaf.head_at(number), leaf.group(number).head());
    }
}

/// Removes the entries that are not `kept`, one at a time, which never needs room.
pub(in crate::packed) fn retain(page: &mut Page, kept: &[bool]) {
    for entry in (0..kept.len()).rev().filter(|&entry| !kept[entry]) {
        let mut patch = Patch::new();
        Leaf::of(Node::of(page)).describe_remove(entry, &mut patch);
        apply(page, &patch).expect("the patch was made for this page");
    }
}
