//! PostgreSQL's metapage, block 0 of a B-tree index.
//!
//! | Bytes | Field |
//! |---|---|
//! | 24, 28 | magic number, version |
//! | 32, 36 | root (0 in an empty index) and its level |
//! | 40, 44 | fast root, the lowest page that is alone on its level, and that level |
//! | 48 | from PostgreSQL 14: deleted pages that the free space map does not list yet |
//! | 56 | the rows that the last `VACUUM` saw |
//! | 64 | version 4: whether the columns allow deduplication |

use std::path::Path;

use highkey_core::{Error, Page, PageId, Result};
use highkey_page::{Flags, Links, NodeLayout, Postgres};

use crate::checksum::{Checksums, has_checksum, take_checksum};

const MAGIC: u32 = 0x05_3162;
const META: Flags = Flags(8);

const MAGIC_AT: usize = 24;
const VERSION_AT: usize = 28;
const ROOT_AT: usize = 32;
const FAST_ROOT_AT: usize = 40;
const UNLISTED_PAGES_AT: usize = 48;
const VACUUMED_ROWS_AT: usize = 56;
const CAN_DEDUPLICATE_AT: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Root {
    pub(crate) page: PageId,
    pub(crate) level: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Meta {
    pub(crate) version: u32,
    pub(crate) root: Option<Root>,
    pub(crate) fast_root: Option<Root>,
    pub(crate) can_deduplicate: bool,
}

/// Whether these first bytes of a file are those of a PostgreSQL B-tree index. It needs 28.
pub fn is_postgres_index(start: &[u8]) -> bool {
    start.get(MAGIC_AT..MAGIC_AT + 4) == Some(&MAGIC.to_le_bytes())
}

impl Meta {
    /// Reads a metapage, and tells a file of another kind, which is unsupported, from a damaged
    /// one.
    pub(crate) fn read(path: &Path, mut page: Box<Page>, checksums: Checksums) -> Result<Meta> {
        let unsupported = |what: String| Err(Error::Unsupported { file: path.to_owned(), what });
        let damaged = |damage| Error::corrupt(path, PageId::META, damage);
        let is_meta = page.special() == Postgres::LINKS_AT
            && Links::from_bytes(page.bytes().last_chunk().expect("a page has room")).flags == META;
        match (is_postgres_index(page.bytes()), is_meta) {
            (true, true) => {}
            (false, false) => return unsupported(not_an_index(&page).into()),
            (true, false)
                if page.tag() & 0xFF00 != 0x2000 && page.special() != Postgres::LINKS_AT =>
            {
                return unsupported(
                    "this index's pages are not of 8 kB, which is unsupported".into(),
                );
            }
            // Other kinds of index have trailers of this size too.
            (false, true)
                if !has_checksum(&page) || take_checksum(&mut page, PageId::META).is_ok() =>
            {
                return unsupported(not_an_index(&page).into());
            }
            _ => return Err(damaged("is not a whole metapage".into())),
        }
        checksums.take(&mut page, PageId::META).map_err(damaged)?;
        let version = page.u32_at(VERSION_AT);
        if !matches!(version, 3 | 4) {
            return unsupported(format!(
                "B-tree version {version} is unsupported; only 3 and 4 are"
            ));
        }
        let root = |at| {
            PageId::from_link(page.u32_at(at))
                .map(|id| Root { page: id, level: page.u32_at(at + 4) })
        };
        let can_deduplicate = version == 4 && page.bytes()[CAN_DEDUPLICATE_AT] == 1;
        Ok(Meta { version, root: root(ROOT_AT), fast_root: root(FAST_ROOT_AT), can_deduplicate })
    }

    /// A `VACUUM` that removes no rows reads the index only if it is told of `deleted_pages`.
    /// PostgreSQL 13 takes the count for an old transaction to wait for, to the same end.
    pub(crate) fn to_page(self, layout: &Postgres, deleted_pages: u32) -> Box<Page> {
        let mut page = blank_page(layout, META);
        page.set_u32(MAGIC_AT, MAGIC);
        page.set_u32(VERSION_AT, self.version);
        for (at, root) in [(ROOT_AT, self.root), (FAST_ROOT_AT, self.fast_root)] {
            page.set_u32(at, PageId::to_link(root.map(|root| root.page)));
            page.set_u32(at + 4, root.map_or(0, |root| root.level));
        }
        page.set_u32(UNLISTED_PAGES_AT, deleted_pages);
        page.set_u64(VACUUMED_ROWS_AT, (-1_f64).to_bits());
        page.bytes_mut()[CAN_DEDUPLICATE_AT] = self.can_deduplicate.into();
        let end = CAN_DEDUPLICATE_AT + if self.version == 4 { 8 } else { 0 };
        page.set_hole(end..Postgres::LINKS_AT);
        page
    }
}

/// A page with a header and these flags, and nothing else.
pub(crate) fn blank_page(layout: &Postgres, flags: Flags) -> Box<Page> {
    let mut page = Page::boxed();
    layout.init_leaf(&mut page);
    layout.set_links(&mut page, Links { flags, ..Links::alone(0) });
    page
}

fn not_an_index(page: &Page) -> &'static str {
    if page.u32_at(MAGIC_AT) == MAGIC.swap_bytes() {
        "this index is from a big-endian server, which is unsupported"
    } else {
        NOT_AN_INDEX
    }
}

pub(crate) const NOT_AN_INDEX: &str =
    "this is not a PostgreSQL B-tree index; pg_relation_filepath('INDEX') names an index's file";
