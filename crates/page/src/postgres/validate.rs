//! Decides whether some bytes are a page that the rest of the layout can walk.
//!
//! The frame of a page (header, line pointers, tuple headers, row addresses) is the same for every
//! index, and is checked first. Only a page whose frame is sound can be merely foreign.

use highkey_core::{Damage, PAGE_HEADER_SIZE, Page};

use super::Postgres;
use super::node::{self, LINKS_AT, Node, Pointer, TAG};
use super::tuple::*;
use super::version::LONGEST_PIVOT;
use crate::NodeLayout;

/// Why a [`Postgres`] layout cannot read a page.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PageProblem {
    /// No index has such a page.
    Damaged(Damage),
    /// The page holds a value that a server has compressed.
    Compressed,
    /// The page is well formed, but a tuple does not hold the schema's columns.
    OtherColumns,
}

impl From<Damage> for PageProblem {
    fn from(damage: Damage) -> PageProblem {
        PageProblem::Damaged(damage)
    }
}

impl From<PageProblem> for Damage {
    fn from(problem: PageProblem) -> Damage {
        match problem {
            PageProblem::Damaged(damage) => damage,
            PageProblem::Compressed => "has a compressed value".into(),
            PageProblem::OtherColumns => {
                "has a tuple that does not hold the index's columns".into()
            }
        }
    }
}

/// What a tuple is for, which its place on the page decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Rows,
    HighKey,
    FirstDownlink,
    Downlink,
}

impl Role {
    pub(super) fn of_slot(node: Node<'_>, slot: usize) -> Role {
        match (node.is_leaf, slot) {
            (true, _) => Role::Rows,
            (false, 0) => Role::FirstDownlink,
            (false, _) => Role::Downlink,
        }
    }
}

impl Postgres {
    /// Like [`NodeLayout::validate`], but tells damage from a sound page of another kind of index.
    pub fn examine(&self, page: &Page) -> Result<(), PageProblem> {
        check_header(page)?;
        let links = self.links(page);
        let fewest = usize::from(links.right.is_some()) + usize::from(links.level > 0);
        Damage::unless(
            node::pointer_count(page) >= fewest,
            "lacks its high key or first downlink",
        )?;
        check_pointers(page)?;

        let node = Node::of(page);
        let items = node.items().enumerate().map(|(slot, item)| (item, Role::of_slot(node, slot)));
        let mut tuples = node.high_key().map(|key| (key, Role::HighKey)).into_iter().chain(items);
        tuples.clone().try_for_each(|(tuple, role)| self.check_frame(tuple, role))?;
        tuples.try_for_each(|(tuple, role)| self.check_values(tuple, role))
    }

    /// Checks a tuple that is on no page yet.
    pub(super) fn check_tuple(&self, tuple: Tuple<'_>, role: Role) -> Result<(), Damage> {
        self.check_frame(tuple, role)?;
        Ok(self.check_values(tuple, role)?)
    }

    fn check_frame(&self, tuple: Tuple<'_>, role: Role) -> Result<(), Damage> {
        let len = tuple.0.len();
        let longest =
            if role == Role::Rows { self.version.longest_leaf_tuple() } else { LONGEST_PIVOT };
        let sound = (HEADER..=longest).contains(&len)
            && len.is_multiple_of(8)
            && usize::from(tuple.info() & LENGTH_MASK) == len;
        Damage::unless(sound, "has a tuple of an impossible length")?;
        let linked = matches!(role, Role::Rows | Role::HighKey) || tuple.child().0 != 0;
        Damage::unless(linked, "has a downlink to the metapage")?;
        match role {
            Role::Rows => self.check_rows(tuple),
            Role::FirstDownlink => Damage::unless(len == HEADER, "has a key in its first downlink"),
            Role::HighKey | Role::Downlink => {
                let sound = self.version.has_pivot(tuple)
                    && (!tuple.has_pivot_tid() || len > HEADER + PIVOT_TID)
                    && tuple.pivot_address().is_none_or(is_row);
                Damage::unless(sound, "has a malformed pivot")
            }
        }
    }

    fn check_rows(&self, tuple: Tuple<'_>) -> Result<(), Damage> {
        Damage::unless(tuple.kept_columns().is_none(), "has a pivot among its entries")?;
        if let Some(rows) = tuple.posting_len() {
            let base = tuple.base_len();
            let sound = self.version.orders_by_tid()
                && rows >= 2
                && (HEADER..tuple.0.len()).contains(&base)
                && base.is_multiple_of(8)
                && super::form::posting_tuple_len(base, rows) == tuple.0.len();
            Damage::unless(sound, "has a malformed posting list")?;
        }
        Damage::unless(tuple.rows().iter().all(is_row), "has an impossible row address")
    }

    /// Demands the very bytes that the values would be written as, padding and flags included,
    /// since little else in a file tells which columns it has.
    fn check_values(&self, tuple: Tuple<'_>, role: Role) -> Result<(), PageProblem> {
        if role == Role::FirstDownlink || self.opaque {
            return Ok(());
        }
        let (all, key_columns) = (self.attributes.all(), self.attributes.key().len());
        let columns = tuple.kept_columns().unwrap_or(all.len());
        let plausible = match role {
            Role::Rows => tuple.posting_len().is_none() || self.can_deduplicate(),
            _ if tuple.has_pivot_tid() => columns == key_columns,
            _ => columns <= key_columns,
        };
        require(plausible)?;

        let end = tuple.base_len() - if tuple.has_pivot_tid() { PIVOT_TID } else { 0 };
        let (mut reader, mut flags) = (tuple.reader(), 0);
        for attribute in &all[..columns] {
            let datum = reader.next(attribute).map_err(|unreadable| match unreadable {
                Unreadable::Compressed => PageProblem::Compressed,
                Unreadable::Overrun => PageProblem::OtherColumns,
            })?;
            require(attribute.holds(datum))?;
            flags |= match (datum, attribute.width) {
                (None, _) => HAS_NULL,
                (Some(_), None) => HAS_VARYING,
                (Some(_), Some(_)) => 0,
            };
        }
        require(
            align(reader.at, 8) == end
                && tuple.0[reader.at..end].iter().all(|&byte| byte == 0)
                && tuple.info() & (HAS_NULL | HAS_VARYING) == flags
                && tuple.bitmap().is_none_or(|present| u64::from(present) >> columns == 0),
        )
    }
}

fn require(matches_schema: bool) -> Result<(), PageProblem> {
    if matches_schema { Ok(()) } else { Err(PageProblem::OtherColumns) }
}

fn is_row(address: &Address) -> bool {
    let (block, offset) = block_and_offset(address);
    block != u32::MAX && (1..=ROWS_PER_BLOCK).contains(&offset.into())
}

fn check_header(page: &Page) -> Result<(), Damage> {
    let is_ours = page.tag() == TAG && page.special() == LINKS_AT;
    Damage::unless(is_ours, "is not a PostgreSQL B-tree page")?;
    let hole = page.hole();
    let sound = page.has_sound_hole()
        && hole.end <= LINKS_AT
        && (hole.start - PAGE_HEADER_SIZE).is_multiple_of(POINTER);
    Damage::unless(sound, "has impossible bounds for its free space")
}

/// The tuples must cover their area exactly once, or moving one would tear another.
fn check_pointers(page: &Page) -> Result<(), Damage> {
    let (upper, count) = (page.hole().end, node::pointer_count(page));
    let mut ends = [0_u16; LINKS_AT / 8];
    for pointer in (0..count).map(|number| Pointer::read(page, number)) {
        let span = pointer.span();
        let inside = upper <= span.start && span.len() >= HEADER && span.end <= LINKS_AT;
        let aligned = (span.start | span.end).is_multiple_of(8);
        Damage::unless(pointer.is_in_use() && inside && aligned, "has a wild line pointer")?;
        ends[span.start / 8] = span.end as u16;
    }
    let (mut at, mut walked) = (upper, 0);
    while let Some(&end) = ends.get(at / 8).filter(|&&end| end != 0 && at.is_multiple_of(8)) {
        (at, walked) = (end.into(), walked + 1);
    }
    Damage::unless(at == LINKS_AT && walked == count, "has tuples that overlap or leave a gap")
}
