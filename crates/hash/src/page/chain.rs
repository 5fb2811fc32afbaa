//! The pages that hold entries: a bucket page, and the overflow pages chained to it.
//!
//! ```text
//! common header | links | slots -> hole <- entries
//! slot  = the entry's offset, its tag (16 bits each)
//! entry = key length (varint), key, row id (varint)
//! ```
//!
//! Invariants: slots are ordered by tag and then row id, and the entries fill their area exactly.
//! Tags are uniform, so a tag's value tells where its slot is to within a few places.

use std::ops::Range;

use highkey_core::{Damage, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageId, Tid, varint};

use super::{BUCKET, blank};

/// The longest encoded key that an exact index takes, in bytes: three fit on a page.
pub const MAX_KEY_SIZE: usize = 2696;

/// No bucket is told apart by more bits than this.
pub(crate) const MAX_DEPTH: u32 = 31;

const LINKS_AT: usize = PAGE_HEADER_SIZE;
const SLOTS_AT: usize = LINKS_AT + Links::SIZE;
const SLOT_SIZE: usize = 4;
/// The bytes that a page has for slots and entries.
pub(crate) const CAPACITY: usize = PAGE_SIZE - SLOTS_AT;
/// How many slots around the expected place are compared at once.
const WINDOW: usize = 32;
/// How many bytes on each side of an entry's expected place are worth fetching ahead.
const ENTRY_SPREAD: usize = 128;

type Slot = [u8; SLOT_SIZE];

/// A page's place in the index. An overflow page uses only `bucket` and `next`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Links {
    pub(crate) bucket: u32,
    pub(crate) depth: u32,
    pub(crate) next: Option<PageId>,
    /// The last overflow page.
    pub(crate) tail: Option<PageId>,
    /// The page of the bucket that this one is splitting into.
    pub(crate) new_bucket: Option<PageId>,
}

impl Links {
    pub(crate) const SIZE: usize = 20;

    #[inline(always)]
    pub(crate) fn of(page: &Page) -> Links {
        Links::from_bytes(page.bytes()[LINKS_AT..].first_chunk().expect("a page is larger"))
    }

    #[inline(always)]
    pub(crate) fn from_bytes(bytes: &[u8; Links::SIZE]) -> Links {
        let word = |n: usize| u32::from_le_bytes(bytes.as_chunks().0[n]);
        let link = |n| PageId::from_link(word(n));
        Links { bucket: word(0), depth: word(1), next: link(2), tail: link(3), new_bucket: link(4) }
    }

    pub(crate) fn to_bytes(self) -> [u8; Links::SIZE] {
        let [next, tail, new_bucket] = [self.next, self.tail, self.new_bucket].map(PageId::to_link);
        let words = [self.bucket, self.depth, next, tail, new_bucket].map(u32::to_le_bytes);
        words.as_flattened().try_into().expect("there are five words")
    }

    /// Whether this bucket, together with its new bucket, holds the address.
    #[inline(always)]
    pub(crate) fn covers(self, address: u32) -> bool {
        address & ((1 << self.depth) - 1) == self.bucket
    }

    /// Whether a split takes an address that this bucket covers to the new bucket.
    #[inline(always)]
    pub(crate) fn gives_away(self, address: u32) -> bool {
        self.new_bucket.is_some() && address & (1 << self.depth) != 0
    }

    pub(crate) fn new_bucket_number(self) -> u32 {
        self.bucket | 1 << self.depth
    }

    fn validate(self, tag: u16) -> Result<(), Damage> {
        let sound = match tag {
            BUCKET => {
                self.depth <= MAX_DEPTH
                    && self.bucket < 1 << self.depth
                    && self.next.is_some() == self.tail.is_some()
            }
            _ => self == Links { bucket: self.bucket, next: self.next, ..Links::default() },
        };
        Damage::unless(sound, "has impossible links")
    }
}

/// An entry as a page holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Item<'a> {
    pub(crate) tag: u16,
    pub(crate) key: &'a [u8],
    pub(crate) tid: Tid,
}

/// What orders the entries of a page: the tag, and then the row id.
pub(crate) type Rank = (u16, Tid);

impl<'a> Item<'a> {
    #[inline]
    pub(crate) fn rank(self) -> Rank {
        (self.tag, self.tid)
    }

    /// The room that it takes, slot included.
    #[inline]
    pub(crate) fn size(self) -> usize {
        SLOT_SIZE + varint::len(self.key.len() as u64) + self.key.len() + varint::len(self.tid.0)
    }

    /// Hands the bytes of the entry, which leave out the tag, to `out`.
    #[inline]
    pub(crate) fn write(self, mut out: impl FnMut(&[u8])) {
        varint::write(self.key.len() as u64, |byte| out(&[byte]));
        out(self.key);
        varint::write(self.tid.0, |byte| out(&[byte]));
    }

    #[inline(always)]
    pub(crate) fn take(tag: u16, input: &mut &'a [u8]) -> Option<Item<'a>> {
        let len = usize::try_from(varint::read(input)?).ok().filter(|&len| len <= MAX_KEY_SIZE)?;
        Some(Item { tag, key: input.split_off(..len)?, tid: Tid(varint::read(input)?) })
    }
}

pub(crate) fn new(tag: u16, links: Links) -> Box<Page> {
    let mut page = blank(tag, SLOTS_AT);
    page.put(LINKS_AT, &links.to_bytes());
    page
}

#[inline(always)]
fn slots(page: &Page) -> &[Slot] {
    page.bytes()[SLOTS_AT..page.hole().start].as_chunks().0
}

#[inline(always)]
fn tag_of(slot: &Slot) -> u16 {
    (u32::from_le_bytes(*slot) >> 16) as u16
}

#[inline(always)]
fn offset_of(slot: &Slot) -> usize {
    usize::from(u32::from_le_bytes(*slot) as u16)
}

fn make_slot(tag: u16, offset: usize) -> Slot {
    (u32::from(tag) << 16 | offset as u32).to_le_bytes()
}

#[inline(always)]
fn item<'a>(page: &'a Page, slot: &Slot) -> Item<'a> {
    Item::take(tag_of(slot), &mut &page.bytes()[offset_of(slot)..]).expect("the page is valid")
}

/// The bytes of the entry that starts at `offset`.
fn extent(page: &Page, offset: usize) -> Option<Range<usize>> {
    let mut rest = page.bytes().get(offset..)?;
    Item::take(0, &mut rest).map(|_| offset..PAGE_SIZE - rest.len())
}

#[inline]
pub(crate) fn len(page: &Page) -> usize {
    slots(page).len()
}

#[inline]
pub(crate) fn free_bytes(page: &Page) -> usize {
    page.hole().len()
}

pub(crate) fn used_bytes(page: &Page) -> usize {
    CAPACITY - free_bytes(page)
}

pub(crate) fn items(page: &Page) -> impl DoubleEndedIterator<Item = Item<'_>> {
    slots(page).iter().map(|slot| item(page, slot))
}

/// How many of `items`, from the first on, fit in `room` bytes.
pub(crate) fn count_fitting<'a>(items: impl Iterator<Item = Item<'a>>, room: usize) -> usize {
    let take = |left: &mut usize, item: Item<'_>| left.checked_sub(item.size()).map(|n| *left = n);
    items.scan(room, take).count()
}

#[inline(always)]
pub(crate) fn item_at(page: &Page, slot: usize) -> Item<'_> {
    item(page, &slots(page)[slot])
}

fn window_start(slots: usize, tag: u16) -> usize {
    let expected = (usize::from(tag) * slots) >> 16;
    expected.saturating_sub(WINDOW / 2).min(slots.saturating_sub(WINDOW))
}

/// The bytes that a search for `tag` reads first, on a page of this many slots.
#[inline(always)]
pub(crate) fn window_bytes(slots: usize, tag: u16) -> Range<usize> {
    let start = SLOTS_AT + SLOT_SIZE * window_start(slots, tag);
    start..start + SLOT_SIZE * WINDOW
}

/// About how many bytes at the page's end hold entries in the order of their tags. A split
/// writes them so, downwards, and later entries go below them. So among the last slots, the highest
/// offset is near the last of those.
pub(crate) fn ordered_bytes(page: &Page) -> usize {
    let last = slots(page).iter().rev().take(8);
    PAGE_SIZE - last.map(offset_of).max().unwrap_or(PAGE_SIZE)
}

/// The bytes that probably hold the entry for `tag`, if it is among the [`ordered_bytes`].
#[inline(always)]
pub(crate) fn likely_entry_bytes(ordered_bytes: usize, tag: u16) -> Range<usize> {
    let expected = PAGE_SIZE - ((usize::from(tag) * ordered_bytes) >> 16);
    let start = expected.saturating_sub(ENTRY_SPREAD).min(PAGE_SIZE - 2 * ENTRY_SPREAD);
    start..start + 2 * ENTRY_SPREAD
}

/// The first slot whose tag is not below `tag`.
#[inline(always)]
fn seek_tag(slots: &[Slot], tag: u16) -> usize {
    let is_below = |slot: &Slot| u32::from_le_bytes(*slot) < u32::from(tag) << 16;
    let start = window_start(slots.len(), tag);
    if let Some(window) = slots[start..].first_chunk::<WINDOW>() {
        let below = window.iter().map(|slot| u32::from(is_below(slot))).sum::<u32>() as usize;
        if (below > 0 || start == 0) && (below < WINDOW || start + WINDOW == slots.len()) {
            return start + below;
        }
    }
    slots.partition_point(is_below)
}

/// The first slot that is not below this tag and row id.
#[inline]
fn seek(page: &Page, tag: u16, tid: Tid) -> usize {
    let slots = slots(page);
    let start = seek_tag(slots, tag);
    let is_below = |slot: &Slot| tag_of(slot) == tag && item(page, slot).tid < tid;
    match slots.get(start).is_some_and(is_below) {
        true => start + slots[start..].partition_point(is_below),
        false => start,
    }
}

/// The row ids that the page has for a key, ascending.
#[inline(always)]
pub(crate) fn matches(page: &Page, tag: u16, key: &[u8]) -> impl Iterator<Item = Tid> {
    let slots = slots(page);
    let tagged = slots[seek_tag(slots, tag)..].iter().take_while(move |slot| tag_of(slot) == tag);
    tagged.map(|slot| item(page, slot)).filter(move |item| item.key == key).map(|item| item.tid)
}

/// The slot of one entry.
pub(crate) fn position(page: &Page, wanted: Item<'_>) -> Option<usize> {
    let start = seek(page, wanted.tag, wanted.tid);
    let same_tag = slots(page)[start..].iter().take_while(|slot| tag_of(slot) == wanted.tag);
    let mut same_row = same_tag.map(|slot| item(page, slot)).take_while(|at| at.tid == wanted.tid);
    same_row.position(|item| item.key == wanted.key).map(|skipped| start + skipped)
}

#[inline]
pub(crate) fn add(page: &mut Page, item: Item<'_>) -> Result<(), Damage> {
    Damage::unless(item.size() <= free_bytes(page), "has no room for an entry meant for it")?;
    put(page, seek(page, item.tag, item.tid), item);
    Ok(())
}

#[inline]
fn put(page: &mut Page, number: usize, item: Item<'_>) {
    let hole = page.hole();
    let (slot_at, offset) = (SLOTS_AT + number * SLOT_SIZE, hole.end + SLOT_SIZE - item.size());
    page.bytes_mut().copy_within(slot_at..hole.start, slot_at + SLOT_SIZE);
    page.put(slot_at, &make_slot(item.tag, offset));
    let mut at = offset;
    item.write(|bytes| {
        page.put(at, bytes);
        at += bytes.len();
    });
    page.set_hole(hole.start + SLOT_SIZE..offset);
}

/// Removes one entry, and closes the gap.
pub(crate) fn remove(page: &mut Page, number: usize) -> Result<(), Damage> {
    let gone = slots(page).get(number).and_then(|slot| extent(page, offset_of(slot)));
    let gone = gone.ok_or("lacks an entry that is to be removed from it")?;
    let (old, slot_at) = (page.hole(), SLOTS_AT + number * SLOT_SIZE);
    let new = old.start - SLOT_SIZE..old.end + gone.len();
    let bytes = page.bytes_mut();
    bytes.copy_within(slot_at + SLOT_SIZE..old.start, slot_at);
    bytes.copy_within(old.end..gone.start, new.end);
    bytes[new.start..old.start].fill(0);
    bytes[old.end..new.end].fill(0);
    for slot in bytes[SLOTS_AT..new.start].as_chunks_mut::<SLOT_SIZE>().0 {
        let shift = if offset_of(slot) < gone.start { gone.len() as u32 } else { 0 };
        *slot = (u32::from_le_bytes(*slot) + shift).to_le_bytes();
    }
    page.set_hole(new);
    Ok(())
}

/// Removes the entries whose bits are set.
pub(crate) fn remove_marked(page: &mut Page, marks: &[u8]) -> Result<(), Damage> {
    Damage::unless(marks.len() == len(page).div_ceil(8), "does not match a removal meant for it")?;
    let old = page.clone();
    page.bytes_mut()[SLOTS_AT..].fill(0);
    page.set_hole(SLOTS_AT..PAGE_SIZE);
    let kept = slots(&old).iter().enumerate().filter(|&(number, _)| !is_marked(marks, number));
    for (number, (_, slot)) in kept.enumerate() {
        put(page, number, item(&old, slot));
    }
    Ok(())
}

/// A bit for each entry, set if `pick` says so; `None` if it picks nothing.
pub(crate) fn mark(page: &Page, mut pick: impl FnMut(Item<'_>) -> bool) -> Option<Vec<u8>> {
    let mut marks = vec![0; len(page).div_ceil(8)];
    for (number, item) in items(page).enumerate() {
        marks[number / 8] |= u8::from(pick(item)) << (number % 8);
    }
    marks.iter().any(|&byte| byte != 0).then_some(marks)
}

pub(crate) fn marked<'a>(page: &'a Page, marks: &[u8]) -> impl Iterator<Item = Item<'a>> {
    let picked = slots(page).iter().enumerate().filter(|&(number, _)| is_marked(marks, number));
    picked.map(|(_, slot)| item(page, slot))
}

fn is_marked(marks: &[u8], number: usize) -> bool {
    marks[number / 8] >> (number % 8) & 1 != 0
}

pub(crate) fn set_links(page: &mut Page, links: Links) -> Result<(), Damage> {
    links.validate(page.tag())?;
    page.put(LINKS_AT, &links.to_bytes());
    Ok(())
}

pub(super) fn validate(page: &Page) -> Result<(), Damage> {
    let hole = page.hole();
    let whole_slots = hole.start >= SLOTS_AT && (hole.start - SLOTS_AT).is_multiple_of(SLOT_SIZE);
    Damage::unless(whole_slots, "has a broken slot")?;
    Links::of(page).validate(page.tag())?;
    let (mut unclaimed, mut entries, mut at) = ([false; PAGE_SIZE], 0, hole.end);
    while at < PAGE_SIZE {
        (unclaimed[at], entries) = (true, entries + 1);
        at = extent(page, at).ok_or("has a malformed entry")?.end;
    }
    let claim = |slot| unclaimed.get_mut(offset_of(slot)).is_some_and(std::mem::take);
    let paired = entries == len(page) && slots(page).iter().all(claim);
    Damage::unless(paired, "has slots that do not match its entries")?;
    let ordered = items(page).is_sorted_by_key(Item::rank);
    Damage::unless(ordered, "has entries out of order")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::address::Hashing;

    #[test]
    fn most_entries_that_a_split_left_are_where_a_lookup_guesses() {
        let hashing = Hashing { seed: highkey_core::test_seed(), lossy: false };
        let (mut guessed, mut kept) = (0, 0);
        for first in (0..).step_by(1000).take(50) {
            let mut page = new(BUCKET, Links::default());
            let fill = |page: &mut Page, rows: Range<u64>| {
                for row in rows {
                    add(page, hashing.probe(&row.to_be_bytes()).item(Tid(row))).unwrap();
                }
            };
            fill(&mut page, first..first + 400);
            let leaving = mark(&page, |item| item.tid.0 >= first + 200).unwrap();
            remove_marked(&mut page, &leaving).unwrap();
            fill(&mut page, first + 400..first + 500);
            for slot in slots(&page).iter().filter(|slot| item(&page, slot).tid.0 < first + 200) {
                let guess = likely_entry_bytes(ordered_bytes(&page), tag_of(slot));
                guessed += u32::from(guess.contains(&offset_of(slot)));
                kept += 1;
            }
        }
        assert!(guessed * 10 > kept * 8, "{guessed} of {kept}");
    }
}
