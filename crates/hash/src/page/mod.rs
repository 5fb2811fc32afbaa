//! The kinds of page in a hash index's file, told apart by the tag in the common header.

pub(crate) mod chain;
pub(crate) mod directory;
pub(crate) mod meta;

use highkey_core::{Damage, Error, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageId};

pub(crate) const META: u16 = 0x4800;
pub(crate) const DIRECTORY: u16 = 0x4801;
pub(crate) const BUCKET: u16 = 0x4802;
pub(crate) const OVERFLOW: u16 = 0x4803;
pub(crate) const FREE: u16 = 0x4804;

const NEXT_FREE_AT: usize = PAGE_HEADER_SIZE;

/// A page of this kind with nothing after its first `used` bytes.
fn blank(tag: u16, used: usize) -> Box<Page> {
    let mut page = Page::boxed();
    page.set_tag(tag);
    page.set_hole(used..PAGE_SIZE);
    page.set_special(PAGE_SIZE);
    page
}

#[inline(always)]
fn link_at(page: &Page, at: usize) -> Option<PageId> {
    PageId::from_link(page.u32_at(at))
}

pub(crate) fn too_many_pages() -> Error {
    Error::InvalidInput("the index has reached its limit of 2^32 pages".into())
}

pub(crate) fn free_page(next: Option<PageId>) -> Box<Page> {
    let mut page = blank(FREE, NEXT_FREE_AT + 4);
    page.set_u32(NEXT_FREE_AT, PageId::to_link(next));
    page
}

pub(crate) fn next_free(page: &Page) -> Result<Option<PageId>, Damage> {
    Damage::unless(page.tag() == FREE, "is on the free list, but is not a free page")?;
    Ok(link_at(page, NEXT_FREE_AT))
}

pub(crate) fn validate(id: PageId, page: &Page) -> Result<(), Damage> {
    if id == PageId::META {
        return meta::validate(page);
    }
    let sound =
        page.has_sound_hole() && page.bytes()[page.hole()].iter().fold(0, |a, b| a | b) == 0;
    Damage::unless(sound, "has impossible free space")?;
    match page.tag() {
        BUCKET | OVERFLOW => chain::validate(page),
        DIRECTORY => directory::validate(page),
        FREE => Ok(()),
        _ => Err("is not a page of a hash index".into()),
    }
}
