//! A tree's pages and log records, as a store and a replay see them.

use highkey_core::{Damage, KeySpan, Page, PageFormat, PageId, RecordKind, varint};
use highkey_page::{Flags, Links, NodeLayout};
use smallvec::SmallVec;

use crate::TreeOptions;
use crate::meta::{self, MAX_LEVEL, Meta, Root};

/// The patches that are the same in every layout: an operation, then the new bytes.
const SET_LINKS: u8 = 0x80;
const SET_META: u8 = 0x81;
/// Several of the layout's patches, each after its length as a varint.
const SEQUENCE: u8 = 0x82;
/// Followed by a slot (`u16`). The next child of the inner page takes over that one's range.
const REMOVE_DOWNLINK: u8 = SEQUENCE + 1;

/// Inverting a longer sequence than this would take longer than copying the page.
const LONGEST_INVERTED: usize = 8;

/// What a record says to the tree's owner.
#[derive(Clone, Copy)]
pub(crate) struct Note<'a> {
    pub(crate) logged: &'a [u8],
    pub(crate) keys: Option<KeySpan<'a>>,
}

impl<'a> Note<'a> {
    /// For a record that neither adds nor removes an entry.
    pub(crate) const NONE: Note<'static> = Note { logged: &[], keys: None };

    #[inline(always)]
    pub(crate) fn new(logged: &'a [u8], keys: KeySpan<'a>) -> Note<'a> {
        Note { logged, keys: Some(keys) }
    }
}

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
    /// Several changes to one leaf, or one of a list.
    Apply,
    Spread,
    Merge,
}

const KINDS: [(Kind, &str); 14] = [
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
    (Kind::Apply, "btree/apply"),
    (Kind::Spread, "btree/spread"),
    (Kind::Merge, "btree/merge"),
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

    /// Applies the patches that are the tree's own and not the layout's. They may come from a
    /// damaged log, so each is checked against the page.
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
            [SEQUENCE, rest @ ..] if self.holds_items(id, page) => {
                let mut rest = rest;
                while !rest.is_empty() {
                    self.layout.patch(page, take_patch(&mut rest).ok_or(MISFIT)?)?;
                }
            }
            &[REMOVE_DOWNLINK, low, high] if self.holds_items(id, page) => {
                let (slot, mut image) = (usize::from(u16::from_le_bytes([low, high])), Page::ZERO);
                let is_inner = self.layout.links(page).level > 0;
                Damage::unless(is_inner && slot + 1 < self.layout.item_count(page), MISFIT)?;
                self.layout.remove_downlink(page, slot, &mut image);
                page.clone_from(&image);
            }
            _ => return Err(MISFIT.into()),
        }
        Ok(())
    }

    /// Whether the layout can read the page.
    #[inline(always)]
    fn holds_items(&self, id: PageId, page: &Page) -> bool {
        id != PageId::META && !self.layout.links(page).flags.has(Flags::DELETED)
    }

    /// The inverses of a sequence's patches, last first.
    fn invert_sequence(&self, page: &Page, mut rest: &[u8], undo: &mut Vec<u8>) -> Option<()> {
        let mut patches = SmallVec::<[&[u8]; LONGEST_INVERTED]>::new();
        while !rest.is_empty() {
            (patches.len() < LONGEST_INVERTED).then_some(())?;
            patches.push(take_patch(&mut rest)?);
        }
        let (mut page, mut inverses) = (page.clone(), Vec::new());
        let mut ends = SmallVec::<[usize; LONGEST_INVERTED + 1]>::from_slice(&[0]);
        for patch in patches {
            self.layout.invert(&page, patch, &mut inverses).then_some(())?;
            self.layout.patch(&mut page, patch).ok()?;
            ends.push(inverses.len());
        }
        undo.push(SEQUENCE);
        ends.windows(2).rev().for_each(|span| put_patch(undo, &inverses[span[0]..span[1]]));
        Some(())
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
            && self.holds_items(id, page);
        if for_layout {
            self.layout.patch(page, patch)
        } else {
            self.patch_structure(id, page, patch)
        }
    }

    fn invert(&self, id: PageId, page: &Page, patch: &[u8], undo: &mut Vec<u8>) -> bool {
        match patch {
            [SET_META, ..] if id == PageId::META => undo.extend(meta_patch(Meta::read(page))),
            [SET_LINKS, ..] if id != PageId::META => {
                undo.extend(links_patch(self.layout.links(page)));
            }
            [REMOVE_DOWNLINK, ..] => return false,
            _ if !self.holds_items(id, page) => return false,
            [SEQUENCE, rest @ ..] => return self.invert_sequence(page, rest, undo).is_some(),
            _ => return self.layout.invert(page, patch, undo),
        }
        true
    }
}

/// Adds one of the layout's patches to a sequence, which may be empty.
#[inline(always)]
pub(crate) fn extend_sequence(sequence: &mut Vec<u8>, patch: &[u8]) {
    if sequence.is_empty() {
        sequence.reserve(512);
        sequence.push(SEQUENCE);
    }
    put_patch(sequence, patch);
}

#[inline(always)]
fn put_patch(out: &mut Vec<u8>, patch: &[u8]) {
    varint::write(patch.len() as u64, |byte| out.push(byte));
    out.extend_from_slice(patch);
}

#[inline(always)]
fn take_patch<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = usize::try_from(varint::read(input)?).ok()?;
    input.split_off(..len)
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

/// The patch that removes a downlink, which is not its page's last.
pub(crate) fn remove_downlink_patch(slot: usize) -> [u8; 3] {
    let [low, high] = (slot as u16).to_le_bytes();
    [REMOVE_DOWNLINK, low, high]
}
