//! Reads and writes the line pointers and tuples of one page.
//!
//! Line pointers grow up from the header, in key order, and tuples down from the links. A page with
//! a right sibling has its high key first. Invariant: the tuples fill their area without a gap.

use std::ops::Range;

use highkey_core::{PAGE_HEADER_SIZE, PAGE_SIZE, Page};

use super::tuple::{POINTER, Tuple};
use crate::{Links, Position};

pub(super) const LINKS_AT: usize = PAGE_SIZE - Links::SIZE;
pub(super) const CAPACITY: usize = LINKS_AT - PAGE_HEADER_SIZE;
/// PostgreSQL's page size and page layout version.
pub(super) const TAG: u16 = 0x2004;

/// A line pointer: offset (15 bits), state (2) and length (15).
#[derive(Clone, Copy, Debug)]
pub(super) struct Pointer(u32);

impl Pointer {
    const IN_USE: u32 = 1 << 15;
    const DEAD: u32 = 1 << 16;

    fn to(tuple: Range<usize>) -> Pointer {
        Pointer(tuple.start as u32 | Pointer::IN_USE | (tuple.len() as u32) << 17)
    }

    #[inline]
    pub(super) fn read(page: &Page, number: usize) -> Pointer {
        Pointer(page.u32_at(pointer_at(number)))
    }

    #[inline]
    pub(super) fn span(self) -> Range<usize> {
        let start = self.0 as usize & 0x7FFF;
        start..start + (self.0 >> 17) as usize
    }

    pub(super) fn is_in_use(self) -> bool {
        self.0 & Pointer::IN_USE != 0
    }

    /// A server's hint that no transaction can see the tuple's rows. The tuple keeps its place.
    fn is_dead(self) -> bool {
        self.0 & Pointer::DEAD != 0
    }
}

#[inline]
fn pointer_at(number: usize) -> usize {
    PAGE_HEADER_SIZE + number * POINTER
}

#[inline]
pub(super) fn pointer_count(page: &Page) -> usize {
    (page.hole().start - PAGE_HEADER_SIZE) / POINTER
}

/// A valid page.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node<'a> {
    page: &'a Page,
    /// The line pointer of slot 0.
    pub(super) first: usize,
    /// The items, without the high key.
    pub(super) count: usize,
    pub(super) is_leaf: bool,
}

impl<'a> Node<'a> {
    #[inline]
    pub(super) fn of(page: &'a Page) -> Node<'a> {
        let links = Links::read(page, LINKS_AT);
        let first = usize::from(links.right.is_some());
        Node { page, first, count: pointer_count(page) - first, is_leaf: links.level == 0 }
    }

    #[inline]
    fn tuple(self, number: usize) -> Tuple<'a> {
        Tuple(&self.page.bytes()[Pointer::read(self.page, number).span()])
    }

    #[inline]
    pub(super) fn high_key(self) -> Option<Tuple<'a>> {
        (self.first == 1).then(|| self.tuple(0))
    }

    #[inline]
    pub(super) fn item(self, slot: usize) -> Tuple<'a> {
        self.tuple(self.first + slot)
    }

    pub(super) fn items(self) -> impl ExactSizeIterator<Item = Tuple<'a>> + Clone {
        (0..self.count).map(move |slot| self.item(slot))
    }

    pub(super) fn is_dead(self, slot: usize) -> bool {
        Pointer::read(self.page, self.first + slot).is_dead()
    }

    pub(super) fn advance(self, from: Position, rows: usize) -> Position {
        let mut row = usize::from(from.row).saturating_add(rows);
        for slot in usize::from(from.slot)..self.count {
            match row.checked_sub(self.item(slot).rows().len()) {
                Some(beyond) => row = beyond,
                None => return Position { slot: slot as u16, row: row as u16 },
            }
        }
        Position::before(self.count)
    }

    pub(super) fn retreat(self, from: Position, mut rows: usize) -> Position {
        let (mut slot, mut row) = (usize::from(from.slot), usize::from(from.row));
        while rows > row {
            if slot == 0 {
                return Position::START;
            }
            (rows, slot) = (rows - row, slot - 1);
            row = self.item(slot).rows().len();
        }
        Position { slot: slot as u16, row: (row - rows) as u16 }
    }
}

/// Fills a page of zeros. The caller sets its links.
pub(super) fn write<'a>(
    page: &mut Page,
    high_key: Option<Tuple<'a>>,
    items: impl IntoIterator<Item = Tuple<'a>>,
) {
    page.set_hole(PAGE_HEADER_SIZE..LINKS_AT);
    page.set_special(LINKS_AT);
    page.set_tag(TAG);
    high_key.into_iter().chain(items).for_each(|tuple| append(page, tuple));
}

pub(super) fn append(page: &mut Page, tuple: Tuple<'_>) {
    insert(page, pointer_count(page), tuple);
}

/// Adds a tuple that fits, as line pointer `number`.
#[inline]
pub(super) fn insert(page: &mut Page, number: usize, tuple: Tuple<'_>) {
    let (hole, at) = (page.hole(), pointer_at(number));
    assert!(tuple.size() <= hole.len(), "a tuple is measured before it is added");
    let start = hole.end - tuple.0.len();
    page.put(start, tuple.0);
    page.bytes_mut().copy_within(at..hole.start, at + POINTER);
    page.set_u32(at, Pointer::to(start..hole.end).0);
    page.set_hole(hole.start + POINTER..start);
}

/// Removes line pointer `number`, and closes the gap that its tuple leaves.
pub(super) fn remove(page: &mut Page, number: usize) {
    let (hole, at, gone) = (page.hole(), pointer_at(number), Pointer::read(page, number).span());
    let widened = hole.start - POINTER..hole.end + gone.len();
    page.bytes_mut().copy_within(at + POINTER..hole.start, at);
    page.bytes_mut().copy_within(hole.end..gone.start, widened.end);
    page.bytes_mut()[widened.clone()].fill(0);
    page.set_hole(widened);
    for number in 0..pointer_count(page) {
        let pointer = Pointer::read(page, number);
        if pointer.span().start < gone.start {
            page.set_u32(pointer_at(number), pointer.0 + gone.len() as u32);
        }
    }
}
