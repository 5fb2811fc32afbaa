//! The pages that say where each bucket is. They are read when the index is opened, and only
//! ever appended to. The metapage links to the newest, and each to the one before.

use std::ops::Range;

use highkey_core::{Damage, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageId};

use super::{DIRECTORY, blank, link_at};

const PREVIOUS_AT: usize = PAGE_HEADER_SIZE;
const FIRST_BUCKET_AT: usize = PREVIOUS_AT + 4;
const ENTRIES_AT: usize = FIRST_BUCKET_AT + 4;

/// The buckets that one page lists.
pub(crate) const CAPACITY: u32 = ((PAGE_SIZE - ENTRIES_AT) / 4) as u32;

pub(crate) fn new(previous: Option<PageId>, first_bucket: u32, pages: &[PageId]) -> Box<Page> {
    let mut page = blank(DIRECTORY, ENTRIES_AT + 4 * pages.len());
    page.set_u32(PREVIOUS_AT, PageId::to_link(previous));
    page.set_u32(FIRST_BUCKET_AT, first_bucket);
    for (number, id) in pages.iter().enumerate() {
        page.set_u32(ENTRIES_AT + 4 * number, id.0);
    }
    page
}

pub(crate) fn previous(page: &Page) -> Option<PageId> {
    link_at(page, PREVIOUS_AT)
}

/// The buckets on a page that should list those just below `end`.
pub(crate) fn buckets_before(page: &Page, end: u32) -> Result<Range<u32>, Damage> {
    let first = (end - 1) / CAPACITY * CAPACITY;
    let expected = page.tag() == DIRECTORY
        && page.u32_at(FIRST_BUCKET_AT) == first
        && page.hole().start == ENTRIES_AT + 4 * (end - first) as usize;
    match expected {
        true => Ok(first..end),
        false => Err(format!("should list buckets {first} to {}, but does not", end - 1).into()),
    }
}

pub(crate) fn page_of(page: &Page, bucket: u32) -> PageId {
    PageId(page.u32_at(ENTRIES_AT + 4 * (bucket % CAPACITY) as usize))
}

pub(crate) fn append(page: &mut Page, id: PageId) -> Result<(), Damage> {
    let hole = page.hole();
    Damage::unless(!hole.is_empty() && id != PageId::META, "cannot list a bucket meant for it")?;
    page.set_u32(hole.start, id.0);
    page.set_hole(hole.start + 4..hole.end);
    Ok(())
}

pub(super) fn validate(page: &Page) -> Result<(), Damage> {
    let hole = page.hole();
    let sound = hole.start > ENTRIES_AT
        && hole.start.is_multiple_of(4)
        && hole.end == PAGE_SIZE
        && (ENTRIES_AT..hole.start).step_by(4).all(|at| link_at(page, at).is_some());
    Damage::unless(sound, "has a malformed list of buckets")
}
