//! The metapage: page 0 of a tree's file.
//!
//! | Bytes | Field |
//! |---|---|
//! | 24..40 | `highkey btree`, padded with zeros |
//! | 40..44 | format version |
//! | 44..68 | root, its level, page count, first free page, free pages, half-dead page (`u32` each) |
//! | 68, 69 | fill factor, uniqueness |
//! | 70..`lower` | the layout and column types, as text |

use std::path::Path;

use highkey_core::{Damage, Error, Format, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageId, Result};
use highkey_key::Column;
use highkey_page::NodeLayout;

use crate::{TreeOptions, Uniqueness};

const MAGIC: &[u8; 16] = b"highkey btree\0\0\0";

const VERSION_AT: usize = 40;
const STATE_AT: usize = 44;
const FILL_FACTOR_AT: usize = 68;
const UNIQUENESS_AT: usize = 69;
const DESCRIPTION_AT: usize = 70;

const UNIQUENESS: [Uniqueness; 3] =
    [Uniqueness::None, Uniqueness::NullsDistinct, Uniqueness::NullsNotDistinct];

/// No tree is this tall, so a higher level is damage, and loops over levels are bounded.
pub(crate) const MAX_LEVEL: u32 = 1 << 10;

/// A page from which descents start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Root {
    pub(crate) page: PageId,
    pub(crate) level: u32,
}

/// The part of the metapage that changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Meta {
    pub(crate) root: Root,
    /// Pages in use or on the free list. The next page to be added has this number.
    pub(crate) page_count: u32,
    /// The head of the list of deleted pages, which runs through their left links.
    pub(crate) first_free: Option<PageId>,
    pub(crate) free_pages: u32,
    /// The highest page of a branch that has lost its downlink and is still to be unlinked.
    pub(crate) half_dead: Option<PageId>,
}

impl Meta {
    pub(crate) const SIZE: usize = 24;

    pub(crate) fn new(root: Root, page_count: u32) -> Meta {
        Meta { root, page_count, first_free: None, free_pages: 0, half_dead: None }
    }

    pub(crate) fn read(page: &Page) -> Meta {
        Meta::from_bytes(page.bytes()[STATE_AT..].first_chunk().expect("within the page"))
    }

    pub(crate) fn write(self, page: &mut Page) {
        page.put(STATE_AT, &self.to_bytes());
    }

    pub(crate) fn from_bytes(bytes: &[u8; Meta::SIZE]) -> Meta {
        let word = |n: usize| u32::from_le_bytes(bytes.as_chunks().0[n]);
        Meta {
            root: Root { page: PageId(word(0)), level: word(1) },
            page_count: word(2),
            first_free: PageId::from_link(word(3)),
            free_pages: word(4),
            half_dead: PageId::from_link(word(5)),
        }
    }

    pub(crate) fn to_bytes(self) -> [u8; Meta::SIZE] {
        let [free, half_dead] = [self.first_free, self.half_dead].map(PageId::to_link);
        let Root { page, level } = self.root;
        let words = [page.0, level, self.page_count, free, self.free_pages, half_dead];
        words.map(u32::to_le_bytes).as_flattened().try_into().expect("six words")
    }

    pub(crate) fn validate(self) -> Result<(), Damage> {
        let exists = |page: PageId| (1..self.page_count).contains(&page.0);
        let sound = exists(self.root.page)
            && self.root.level < MAX_LEVEL
            && self.first_free.is_none_or(exists)
            && self.half_dead.is_none_or(exists)
            && self.free_pages < self.page_count
            && self.first_free.is_none() == (self.free_pages == 0);
        Damage::unless(sound, "names a root or free page that cannot exist")
    }
}

/// A whole metapage.
pub(crate) fn image(layout: &impl NodeLayout, options: TreeOptions, meta: Meta) -> Box<Page> {
    let (mut page, description) = (Page::boxed(), describe(layout));
    page.put(PAGE_HEADER_SIZE, MAGIC);
    page.set_u32(VERSION_AT, Format::TREE.current());
    meta.write(&mut page);
    page.put(FILL_FACTOR_AT, &[options.fill_factor, options.uniqueness as u8]);
    page.put(DESCRIPTION_AT, description.as_bytes());
    page.set_hole(DESCRIPTION_AT + description.len()..PAGE_SIZE);
    page.set_special(PAGE_SIZE);
    page
}

/// A page of another version passes, so that [`options`] can refuse it as what it is.
pub(crate) fn validate(page: &Page) -> Result<(), Damage> {
    let magic = page.bytes()[PAGE_HEADER_SIZE..].starts_with(MAGIC);
    Damage::unless(magic, "is not the metapage of a highkey B-tree")?;
    if !Format::TREE.reads(page.u32_at(VERSION_AT)) {
        return Ok(());
    }
    let sound = page.has_sound_hole()
        && page.hole().start >= DESCRIPTION_AT
        && usize::from(page.bytes()[UNIQUENESS_AT]) < UNIQUENESS.len()
        && (10..=100).contains(&page.bytes()[FILL_FACTOR_AT]);
    Damage::unless(sound, "holds impossible settings")?;
    Meta::read(page).validate()
}

/// How many pages the file must have, if `page` is a sound metapage that this release reads.
pub fn pages_claimed(page: &Page) -> Option<u32> {
    let is_ours = validate(page).is_ok() && Format::TREE.reads(page.u32_at(VERSION_AT));
    is_ours.then(|| Meta::read(page).page_count)
}

/// The settings on a metapage, if the tree is one that `layout` can read.
pub(crate) fn options(page: &Page, layout: &impl NodeLayout, file: &Path) -> Result<TreeOptions> {
    validate(page).map_err(|damage| Error::corrupt(file, PageId::META, damage))?;
    let unsupported = |what| Err(Error::Unsupported { file: file.to_owned(), what });
    Format::TREE.check(page.u32_at(VERSION_AT), file)?;
    let stored = String::from_utf8_lossy(&page.bytes()[DESCRIPTION_AT..page.hole().start]);
    let given = describe(layout);
    if stored != given {
        return unsupported(format!("it was made as `{stored}` and cannot be opened as `{given}`"));
    }
    let uniqueness = UNIQUENESS[usize::from(page.bytes()[UNIQUENESS_AT])];
    Ok(TreeOptions { fill_factor: page.bytes()[FILL_FACTOR_AT], uniqueness })
}

/// Everything that decides what a page's bytes mean. Column names do not.
fn describe(layout: &impl NodeLayout) -> String {
    let types = |columns: &[Column]| {
        let names = columns
            .iter()
            .map(|column| format!("{}{}", column.column_type(), column.order_suffix()));
        names.collect::<Vec<_>>().join(",")
    };
    let (key, included) = (layout.schema().key_columns(), layout.schema().included_columns());
    let postings = if layout.deduplicates() { " deduplicated" } else { "" };
    format!("{} ({}) ({}){postings}", layout.name(), types(key), types(included))
}
