//! Checks that bytes from outside form a packed page that can be walked without a panic.
//!
//! Order is not checked here, since that would cost a comparison for each key at every read from
//! disk. It is the tree checker's job.

use highkey_core::{Damage, PAGE_SIZE, Page};

use super::Packed;
use super::grouped::Leaf;
use super::node::{CHILD, HINTS, HINTS_AT, Node, SHAPE_AT, Shape, TAG, length_size, tail_len};
use crate::Links;
use crate::bytes::HEAD;

pub(super) fn validate(page: &Page, links: Links, postings: bool) -> Result<(), Damage> {
    Damage::unless(page.tag() == TAG, "is not a packed page")?;
    let node = Node::of(page);
    check_header(node, links, postings)?;
    check_high_key(node, links)?;
    if node.encoding.is_grouped() {
        return Leaf::of(node).validate();
    }
    let hinted = (0..HINTS).all(|run| page.u32_at(HINTS_AT + HEAD * run) == node.hint(run));
    Damage::unless(hinted, "has search hints that do not match its keys")?;
    if node.encoding.is_dense() { check_dense(node) } else { check_slotted(node) }
}

fn check_header(node: Node<'_>, links: Links, postings: bool) -> Result<(), Damage> {
    let (page, encoding, leaf) = (node.page, node.encoding, links.level == 0);
    // A leaf that may be written afresh with posting lists must hold no included bytes, which would
    // then be read as row ids.
    let shape_allowed = match encoding.shape {
        Shape::Dense => !(leaf && postings) || encoding.included_len == 0,
        Shape::Slotted => !(leaf && postings),
        Shape::Posting => leaf && postings,
        Shape::Grouped => leaf && !(postings && encoding.includes()),
    };
    let known = page.bytes()[SHAPE_AT] == encoding.shape as u8 && shape_allowed;
    Damage::unless(known, "has a shape that this index does not use")?;
    let widths = usize::from(leaf)..=size_of::<u64>();
    Damage::unless(widths.contains(&encoding.tid_width), "has an impossible row id width")?;
    Damage::unless(
        node.first_child().is_none() == leaf,
        "has a child that does not suit its level",
    )?;

    let hole = page.hole();
    let directory_end = match encoding.shape {
        Shape::Grouped => Leaf::of(node).directory_end(),
        _ => node.head_at(0) + node.count * encoding.directory_size(),
    };
    let sound = page.has_sound_hole()
        && hole.start == directory_end
        && (hole.end..=PAGE_SIZE).contains(&page.special());
    Damage::unless(sound, "has a header whose counts and bounds disagree")
}

fn check_high_key(node: Node<'_>, links: Links) -> Result<(), Damage> {
    let sound = match node.high_key() {
        Some(high_key) => links.right.is_some() && high_key.key.len() <= Packed::MAX_KEY_SIZE,
        None => links.right.is_none() && node.page.special() == PAGE_SIZE,
    };
    Damage::unless(sound, "has a high key and a right link that disagree")
}

fn check_dense(node: Node<'_>) -> Result<(), Damage> {
    let encoding = node.encoding;
    let bodies = node.page.special() - node.page.hole().end;
    let sound = bodies == node.count * encoding.dense_body_size();
    Damage::unless(sound, "has items that do not fill their space")?;
    check_lengths(node, encoding.suffix_len, encoding.included_len)?;
    let downlinks = if node.first_child().is_some() { node.count } else { 0 };
    (1..=downlinks).try_for_each(|slot| check_child(node, &node.page.bytes()[node.top(slot)..]))
}

fn check_slotted(node: Node<'_>) -> Result<(), Damage> {
    const OVERLAP: &str = "has items that overlap or leave gaps";
    Damage::unless(node.top(0) == node.page.special(), OVERLAP)?;
    (0..node.count).try_for_each(|slot| {
        let body = node.page.bytes().get(node.top(slot + 1)..node.top(slot));
        check_body(node, body.ok_or(OVERLAP)?)
    })
}

/// Checks bytes that are, or are about to be, a body on this page.
#[inline]
pub(super) fn check_body(node: Node<'_>, body: &[u8]) -> Result<(), Damage> {
    const MALFORMED: &str = "has an item that does not match its size";
    let encoding = node.encoding;
    check_child(node, body)?;
    if encoding.is_dense() {
        return Damage::unless(body.len() == encoding.dense_body_size(), MALFORMED);
    }
    let (suffix_len, stated_in) = match *body {
        [.., short @ ..0x80] => (usize::from(short), 1),
        [.., low, high] => (usize::from(u16::from_le_bytes([low, high & 0x7F])), 2),
        _ => return Err(MALFORMED.into()),
    };
    let fixed = stated_in + tail_len(suffix_len) + encoding.tid_width;
    let rest = body.len().checked_sub(fixed).filter(|_| stated_in == length_size(suffix_len));
    match (rest.ok_or(MALFORMED)?, encoding.shape) {
        (0, Shape::Posting) => check_lengths(node, suffix_len, 0),
        (more_tids, Shape::Posting) => {
            Damage::unless(more_tids.is_multiple_of(encoding.tid_width), MALFORMED)?;
            check_lengths(node, suffix_len, 0)
        }
        (included_len, _) => check_lengths(node, suffix_len, included_len),
    }
}

/// Any child may become a page's first, and there page 0 would make the page pass for a leaf.
#[inline]
fn check_child(node: Node<'_>, body: &[u8]) -> Result<(), Damage> {
    let sound = node.first_child().is_none() || !body.starts_with(&[0; CHILD]);
    Damage::unless(sound, "has a downlink to the metapage")
}

#[inline]
fn check_lengths(node: Node<'_>, suffix_len: usize, included_len: usize) -> Result<(), Damage> {
    let key_len = node.encoding.prefix_len + suffix_len;
    let sound = match node.first_child() {
        Some(_) => included_len == CHILD && key_len <= Packed::MAX_KEY_SIZE,
        None => key_len + included_len <= Packed::MAX_KEY_SIZE,
    };
    Damage::unless(sound, "has an item of an impossible size")
}
