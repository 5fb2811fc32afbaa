//! A tree's pages and log records, as a store and a replay see them.

use highkey_core::{Damage, Page, PageFormat, PageId, RecordKind};
use highkey_page::{Flags, Links, NodeLayout};

use crate::TreeOptions;
use crate::meta::{self, MAX_LEVEL, Meta, Root};

/// The patches that are the same in every layout: an operation, then the new bytes.
const SET_LINKS: u8 = 0x80;
const SET_META: u8 = 0x81;

/// What a tree's log record does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Create = 1,
    Insert,
    /// An insert for which the page was written afresh.
    Rewrite,
    Split,
    Downlink,
    NewRoot,
    Delete,
    /// Several entries of one leaf removed.
    Prune,
    HalfDead,
    Unlink,
    Build,
}

const KINDS: [(Kind, &str); 11] = [
    (Kind::Create, "btree/create"),
    (Kind::Insert, "btree/insert"),
    (Kind::Rewrite, "btree/rewrite"),
    (Kind::Split, "btree/split"),
    (Kind::Downlink, "btree/downlink"),
    (Kind::NewRoot, "btree/new-root"),
    (Kind::Delete, "btree/delete"),
    (Kind::Prune, "btree/prune"),
    (Kind::HalfDead, "btree/half-dead"),
    (Kind::Unlink, "btree/unlink"),
    (Kind::Build, "btree/build"),
];

impl Kind {
    pub(crate) fn of(kind: RecordKind) -> Option<(Kind, &'static str)> {
        KINDS.into_iter().find(|(known, _)| *known as u8 == kind.0)
    }
}

/// The name of a kind of record that trees write. They use the numbers from 1 to 31.
pub fn record_name(kind: RecordKind) -> Option<&'static str> {
    Kind::of(kind).map(|(_, name)| name)
}

/// The [`PageFormat`] of a tree's file. Recovery needs it before the tree can be opened.
#[derive(Clone, Debug)]
pub struct TreeFormat<L> {
    pub(crate) layout: L,
}

impl<L: NodeLayout> TreeFormat<L> {
    /// The format of trees in this layout.
    pub fn new(layout: L) -> TreeFormat<L> {
        TreeFormat { layout }
    }

    /// A metapage for a store that shows another program's file as a tree. `free` lists the deleted
    /// pages in the order in which their left links chain them.
    #[doc(hidden)]
    pub fn metapage(&self, root: PageId, level: u32, pages: u32, free: &[PageId]) -> Box<Page> {
        let (first_free, free_pages) = (free.first().copied(), free.len() as u32);
        let meta = Meta { first_free, free_pages, ..Meta::new(Root { page: root, level }, pages) };
        meta::image(&self.layout, TreeOptions::new(), meta)
    }

    #[cold]
    fn patch_structure(&self, id: PageId, page: &mut Page, patch: &[u8]) -> Result<(), Damage> {
        const MISFIT: &str = "does not match a change meant for it";
        match patch {
            [SET_META, bytes @ ..] if id == PageId::META => {
                let meta = Meta::from_bytes(bytes.try_into().map_err(|_| MISFIT)?);
                meta.validate()?;
                meta.write(page);
            }
            [SET_LINKS, bytes @ ..] if id != PageId::META => {
                let old = self.layout.links(page);
                let new = Links::from_bytes(bytes.try_into().map_err(|_| MISFIT)?);
                // These decide how a layout reads the rest of the page.
                let form = |of: Links| (of.level, of.right.is_some(), of.flags.has(Flags::DELETED));
                Damage::unless(form(old) == form(new), MISFIT)?;
                validate_links(id, new)?;
                self.layout.set_links(page, new);
            }
            _ => return Err(MISFIT.into()),
        }
        Ok(())
    }
}

impl<L: NodeLayout> PageFormat for TreeFormat<L> {
    fn validate(&self, id: PageId, page: &Page) -> Result<(), Damage> {
        if id == PageId::META {
            return meta::validate(page);
        }
        let links = self.layout.links(page);
        validate_links(id, links)?;
        if links.flags.has(Flags::DELETED) { Ok(()) } else { self.layout.validate(page) }
    }

    #[inline]
    fn patch(&self, id: PageId, page: &mut Page, patch: &[u8]) -> Result<(), Damage> {
        let for_layout = patch.first().is_some_and(|&operation| operation < L::PATCH_OPS)
            && id != PageId::META
            && !self.layout.links(page).flags.has(Flags::DELETED);
        if for_layout {
            self.layout.patch(page, patch)
        } else {
            self.patch_structure(id, page, patch)
        }
    }
}

fn validate_links(id: PageId, links: Links) -> Result<(), Damage> {
    Damage::unless(links.left != Some(id) && links.right != Some(id), "links to itself")?;
    let leaf = links.flags.has(Flags::LEAF);
    let level_sound = links.level < MAX_LEVEL && leaf == (links.level == 0);
    Damage::unless(level_sound, "has an impossible level")?;
    let needs_right = links.is_dead() || links.flags.has(Flags::INCOMPLETE_SPLIT);
    Damage::unless(!needs_right || links.right.is_some(), "has lost its right link")
}

/// The patch that gives a page these links.
pub(crate) fn links_patch(links: Links) -> [u8; 1 + Links::SIZE] {
    let mut patch = [SET_LINKS; 1 + Links::SIZE];
    patch[1..].copy_from_slice(&links.to_bytes());
    patch
}

/// The patch that gives the metapage this state.
pub(crate) fn meta_patch(meta: Meta) -> [u8; 1 + Meta::SIZE] {
    let mut patch = [SET_META; 1 + Meta::SIZE];
    patch[1..].copy_from_slice(&meta.to_bytes());
    patch
}
