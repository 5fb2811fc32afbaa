//! Chooses how a new entry gets onto a grouped leaf: into a group as that is, or by writing the group
//! afresh, as several if need be.

use highkey_core::{Page, Tid};

use super::body::Body;
use super::encode::{Draft, groups};
use super::patch::{Addition, DIRECTORY, begin_replacement, put_group};
use super::search::Gap;
use super::suffix::Suffix;
use super::{Group, Leaf, MOST_ROWS};
use crate::bytes::starts_with;
use crate::packed::node::Node;
use crate::packed::row::{LONGEST_KEY, Overlap, Row};
use crate::{Cpu, Entries, Entry, Patch, with_cpu};

/// Describes making an entry number `at`. Returns false if it does not suit the page's encoding, or
/// there is no room. The entry comes in parts, or the inserts of other shapes would store it first.
#[inline(never)]
pub(in crate::packed) fn describe_insert(
    page: &Page,
    at: usize,
    key: &[u8],
    tid: Tid,
    included: &[u8],
    out: &mut Patch,
) -> bool {
    let (leaf, entry) = (Leaf::of(Node::of(page)), Entry { key, tid, included });
    let encoding = &leaf.node.encoding;
    let suits = leaf.groups > 0
        && entry.key.len() > encoding.prefix_len
        && starts_with(entry.key, leaf.prefix())
        && encoding.distance(entry.tid).is_some()
        && (encoding.includes() || entry.included.is_empty());
    suits && with_cpu!(cpu => leaf.describe_with(cpu, at, entry, out))
}

impl Leaf<'_> {
    #[inline(always)]
    fn describe_with(&self, cpu: impl Cpu, at: usize, entry: Entry<'_>, out: &mut Patch) -> bool {
        let encoding = &self.node.encoding;
        let suffix = &entry.key[encoding.prefix_len..];
        let (number, gap) = self.choose_group(cpu, at, &Suffix::new(suffix, &mut [0; _]));
        let group = self.group(number);
        let row = at - group.first;
        if let Some(new) = group.addition(gap, row, suffix, entry)
            && let Some(growth) = group.growth(cpu, encoding, &new)
        {
            new.describe(number, out);
            return growth <= self.node.page.hole().len();
        }
        out.clear();
        // Beside a full group, it starts the next.
        if group.rows == MOST_ROWS && matches!(row, 0 | MOST_ROWS) {
            begin_replacement(number + row / MOST_ROWS, 0, out);
            let rows = [Row { entry, overlap: Overlap::default() }];
            return self.put_groups(&rows, entry.tid, self.node.page.hole().len(), out);
        }
        self.describe_regrouping(number, row, entry, out)
    }

    /// Between two groups, an entry joins the one with whose key it shares more.
    #[inline(always)]
    fn choose_group(&self, cpu: impl Cpu, at: usize, suffix: &Suffix<'_>) -> (usize, Gap) {
        let number = self.group_of(cpu, at.saturating_sub(1));
        let gap = self.group(number).find(cpu, suffix);
        if gap.is_equal || number + 1 == self.groups || at < self.place(number + 1).1 {
            return (number, gap);
        }
        let next = self.group(number + 1).find(cpu, suffix);
        if next.shared.1 > gap.shared.0 { (number + 1, next) } else { (number, gap) }
    }

    /// Writes a patch that replaces a group with its entries and `new`, cut in two if they are too
    /// many. Returns false if that does not suit the page.
    #[cold]
    fn describe_regrouping(
        &self,
        number: usize,
        at: usize,
        new: Entry<'_>,
        out: &mut Patch,
    ) -> bool {
        let (group, encoding, mut old) =
            (self.group(number), &self.node.encoding, Entries::default());
        self.read(group.first..group.first + group.rows, &mut old);
        if old.iter().any(|entry| encoding.distance(entry.tid).is_none()) {
            return false;
        }
        let (mut rows, mut last) = (Vec::with_capacity(MOST_ROWS + 1), None);
        for entry in old.range(0..at).chain([new]).chain(old.range(at..old.len())) {
            let overlap = last.replace(entry.key).map(|last| Overlap::of(last, entry.key));
            rows.push(Row { entry, overlap: overlap.unwrap_or_default() });
        }
        if groups(&rows).any(|rows| rows.len() > MOST_ROWS) {
            let cut = cut(&rows, at);
            rows[cut].overlap.parts = true;
        }
        begin_replacement(number, 1, out);
        let room = self.node.page.hole().len() + DIRECTORY + group.top - group.bottom;
        self.put_groups(&rows, new.tid, room, out)
    }

    /// Adds the groups of `rows` to a replacement, if they fit in `room`.
    #[inline(never)]
    fn put_groups(&self, rows: &[Row<'_>], new: Tid, mut room: usize, out: &mut Patch) -> bool {
        for rows in groups(rows) {
            let mut draft = Draft::new(rows, &self.node.encoding);
            draft.expect_more_like(new);
            let Some(left) = room.checked_sub(DIRECTORY + draft.size()) else { return false };
            room = left;
            Body::with_room(draft.size(), |body| {
                draft.write(body);
                put_group(rows.len(), body.bytes(), out);
            });
        }
        true
    }
}

/// The first row of the second half of an overfull group, whose last row is not the new one.
fn cut(rows: &[Row<'_>], new: usize) -> usize {
    let tid = |row: usize| rows[row].entry.tid;
    let newest = (0..rows.len()).filter(|&row| row != new).map(tid).max().unwrap_or(Tid(0));
    // A run is being appended to, and the rows behind it stay as few as a cut leaves them.
    if new >= MOST_ROWS / 2 && tid(new - 1) == newest && tid(new) > newest {
        return new + 1;
    }
    // A group's first key is stored whole, which costs least where little is shared.
    (13..=20).min_by_key(|&row| rows[row].overlap.bytes).expect("the range has rows")
}

impl Group<'_> {
    /// The entry as a row of this group, if it has the group's ending and an id within its reach.
    #[inline(always)]
    fn addition<'e>(
        &self,
        gap: Gap,
        row: usize,
        suffix: &'e [u8],
        entry: Entry<'e>,
    ) -> Option<Addition<'e>> {
        let (key, tid_distance, included) =
            (gap.key, self.tids().distance(entry.tid.0)?, entry.included);
        let repeat = Addition { row, key, tid_distance, rest: &[], shared: (0, 0), included };
        if gap.is_equal {
            return Some(repeat);
        }
        // A lone key is nearly all ending, which says nothing of what a second would allow.
        (self.keys > 1 && entry.key.len() <= LONGEST_KEY).then_some(())?;
        let stem = suffix.strip_suffix(self.ending())?;
        let rest = stem.get(gap.shared.0..).filter(|rest| !rest.is_empty())?;
        Some(Addition { rest, shared: (gap.shared.0 as u8, gap.shared.1 as u8), ..repeat })
    }
}
