//! The `packed` layout, built for speed and size.
//!
//! Keys are compared as bytes. A pivot is the lowest key that its right page may hold, so an entry
//! equal to one goes right. Leaves and inner pages share one format, described in [`node`]: an inner
//! page is a leaf whose keys are pivots and whose included bytes are children.

mod builder;
mod decode;
mod encode;
mod grouped;
mod node;
mod patch;
mod probe;
mod redistribute;
mod row;
mod search;
mod split;
mod tally;
mod validate;

use std::ops::Range;

use bumpalo::Bump;
use highkey_core::{Damage, Error, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageId, Result, Tid};
use highkey_key::{ColumnType, Schema};

use self::encode::Frame;
use self::grouped::Leaf;
use self::node::{Encoding, Node, PREFIX_AT, Shape};
use self::probe::Probe;
use self::row::Row;
use self::tally::{Grouping, Purpose, Tally};
use crate::{
    BuildLevel, Cpu, Downlink, Entries, Entry, Found, NewItem, NodeLayout, PageBuilder, Patch,
    Payload, Pivot, Position, SplitPlan, Target,
};

/// The default layout: a prefix for each page, key heads searched with vector instructions, narrow
/// row ids, posting lists, front coding where it pays, and pivots cut inside a value.
#[derive(Clone, Debug)]
pub struct Packed {
    schema: Schema,
    postings: bool,
    grouping: Grouping,
}

impl Packed {
    /// The most bytes that an entry's encoded key and included columns may take together.
    ///
    /// An inner page holds a high key and two pivots of this size, so it always splits into halves
    /// of two children or more, and the tree stays shallow.
    pub const MAX_KEY_SIZE: usize = 2672;

    /// The layout for an index of these columns.
    pub fn new(schema: Schema) -> Packed {
        let grouping = if has_number_keys(&schema) { Grouping::Never } else { Grouping::IfWorthIt };
        Packed { postings: schema.included_columns().is_empty(), grouping, schema }
    }

    /// Turns posting lists on or off. An index with included columns never has them.
    pub fn with_deduplication(self, on: bool) -> Packed {
        Packed { postings: on && self.schema.included_columns().is_empty(), ..self }
    }

    /// What the rows of a leaf are measured for.
    fn leaves(&self) -> Purpose {
        Purpose { inner: false, postings: self.postings, grouping: self.grouping }
    }
}

/// Whether a key is one value of a fixed width, or integers alone. Most such keys fit in the heads,
/// and measuring them as groups would only slow their splits.
fn has_number_keys(schema: &Schema) -> bool {
    use ColumnType::{Bool, Bytea, Date, Int2, Int4, Int8, Numeric, Text};
    match schema.key_columns() {
        [only] => !matches!(only.column_type(), Text | Bytea | Numeric),
        all => all.iter().all(|it| matches!(it.column_type(), Bool | Int2 | Int4 | Int8 | Date)),
    }
}

impl NodeLayout for Packed {
    const LINKS_AT: usize = PAGE_HEADER_SIZE;
    const CAPACITY: usize = PAGE_SIZE - PREFIX_AT;

    type Probe<'a> = Probe<'a>;

    fn name(&self) -> &'static str {
        "packed"
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn deduplicates(&self) -> bool {
        self.postings
    }

    #[inline]
    fn accept(&self, entry: Entry<'_>) -> Result<()> {
        let size = entry.key.len() + entry.included.len();
        if size > Packed::MAX_KEY_SIZE {
            return Err(Error::KeyTooLarge { size, limit: Packed::MAX_KEY_SIZE });
        }
        if !entry.included.is_empty() && self.schema.included_columns().is_empty() {
            return Err(Error::InvalidInput("this index has no included columns".into()));
        }
        Ok(())
    }

    #[inline(always)]
    fn probe<'a>(&self, target: Target<'a>) -> Result<Probe<'a>> {
        Ok(Probe::new(target))
    }

    fn validate(&self, page: &Page) -> Result<(), Damage> {
        validate::validate(page, self.links(page), self.postings)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn route(&self, cpu: impl Cpu, page: &Page, probe: &Probe<'_>) -> Option<Downlink> {
        Node::of(page).route(cpu, probe)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn seek(&self, cpu: impl Cpu, page: &Page, probe: &Probe<'_>) -> Option<Found> {
        Node::of(page).seek(cpu, probe)
    }

    #[inline(always)]
    fn prefetch(&self, cpu: impl Cpu, page: &Page, probe: &Probe<'_>) {
        Node::of(page).prefetch_run(cpu, probe);
    }

    #[inline(always)]
    fn lies_past_last(&self, page: &Page, probe: &Probe<'_>) -> bool {
        Node::of(page).has_only_lower_heads(probe)
    }

    #[inline]
    fn surely_starts_key(&self, page: &Page, at: Position) -> bool {
        let (node, slot) = (Node::of(page), usize::from(at.slot));
        !node.encoding.is_grouped()
            && at.row == 0
            && (1..node.count).contains(&slot)
            && node.head(slot) != node.head(slot - 1)
    }

    #[inline]
    fn item_count(&self, page: &Page) -> usize {
        Node::of(page).count + usize::from(self.links(page).level > 0)
    }

    #[inline]
    fn advance(&self, page: &Page, from: Position, rows: usize) -> Position {
        Node::of(page).advance(from, rows)
    }

    #[inline]
    fn retreat(&self, page: &Page, from: Position, rows: usize) -> Position {
        Node::of(page).retreat(from, rows)
    }

    fn read(&self, page: &Page, range: Range<Position>, out: &mut Entries) {
        Node::of(page).read(range, usize::MAX, out);
    }

    #[inline]
    fn read_on(
        &self,
        cpu: impl Cpu,
        page: &Page,
        from: Position,
        rows: usize,
        out: &mut Entries,
    ) -> Position {
        let node = Node::of(page);
        node.prefetch_items(cpu, from.slot.into(), rows);
        node.read(from..Position::before(node.count), rows, out)
    }

    #[inline]
    fn read_match(&self, page: &Page, at: Position, leading: &[u8], out: &mut Entries) {
        match Node::of(page) {
            node if node.encoding.is_grouped() => {
                Leaf::of(node).read_match(at.slot.into(), leading, out);
            }
            node => self.read(page, at..node.advance(at, 1), out),
        }
    }

    #[inline]
    fn lend_included<'p>(&self, page: &'p Page, at: Position) -> Option<&'p [u8]> {
        let node = Node::of(page);
        matches!(node.encoding.shape, Shape::Dense | Shape::Slotted)
            .then(|| node.included(at.slot.into()))
    }

    fn child(&self, page: &Page, slot: usize) -> PageId {
        Node::of(page).child(slot)
    }

    fn pivot(&self, page: &Page, slot: usize) -> Option<Pivot> {
        let (slot, mut entries) = (slot.checked_sub(1)?, Entries::default());
        self.read(page, Position::before(slot)..Position::before(slot + 1), &mut entries);
        entries.get(0).map(|entry| pivot_of(entry.key, entry.tid.0))
    }

    fn high_key(&self, page: &Page) -> Option<Pivot> {
        Node::of(page).high_key().map(|high_key| pivot_of(high_key.key, high_key.tid))
    }

    #[inline]
    fn may_continue(&self, page: &Page, leading: &[u8]) -> bool {
        Node::of(page).high_key().is_some_and(|high_key| high_key.key.starts_with(leading))
    }

    fn admits(&self, low: Option<&Pivot>, high: Option<&Pivot>, entry: Entry<'_>) -> bool {
        let reaches = |pivot: &Pivot| (entry.key, Some(entry.tid)) >= (&pivot.key, pivot.tid);
        low.is_none_or(reaches) && !high.is_some_and(reaches)
    }

    fn free_space(&self, page: &Page) -> usize {
        page.hole().len()
    }

    fn payload(&self, page: &Page) -> Payload {
        let node = Node::of(page);
        let (keys, high_key) = (node.encoding.prefix_len, PAGE_SIZE - page.special());
        let mut payload = Payload { keys, row_ids: 0, high_key };
        if node.encoding.is_grouped() {
            Leaf::of(node).count_payload(&mut payload);
            return payload;
        }
        for slot in 0..node.count {
            let (body, row_ids) = (node.body(slot), node.rows(slot) * node.encoding.tid_width);
            let included = body.tids_top - row_ids - node.top(slot + 1);
            payload.keys += body.suffix_len + included;
            payload.row_ids += row_ids;
        }
        payload
    }

    fn init_leaf(&self, page: &mut Page) {
        encode::write(page, &[], Encoding::EMPTY_LEAF, Frame::default());
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn insert_patch(&self, page: &Page, at: Position, item: NewItem<'_>, out: &mut Patch) -> bool {
        let child = child_bytes(item);
        patch::describe_insert(Node::of(page), stored_place(at, item), stored(item, &child), out)
    }

    #[inline]
    fn replace_patch(&self, page: &Page, at: Position, entry: Entry<'_>, out: &mut Patch) -> bool {
        patch::describe_replace(Node::of(page), at.slot, entry, out)
    }

    #[inline]
    fn remove_patch(&self, page: &Page, at: Position, out: &mut Patch) {
        patch::describe_remove(Node::of(page), at, out);
    }

    #[inline]
    fn patch(&self, page: &mut Page, patch: &[u8]) -> Result<(), Damage> {
        patch::apply(page, patch)
    }

    fn invert(&self, page: &Page, patch: &[u8], undo: &mut Vec<u8>) -> bool {
        patch::invert(Node::of(page), patch, undo)
    }

    fn overflow<'a>(
        &'a self,
        page: &'a Page,
        at: Position,
        item: NewItem<'a>,
        scratch: &'a Bump,
        rewritten: &mut Page,
    ) -> Option<impl SplitPlan + use<'a>> {
        let entry = stored(item, scratch.alloc(child_bytes(item)));
        split::overflow(self, page, stored_place(at, item), entry, scratch, rewritten)
    }

    fn retain(&self, page: &Page, mut keep: impl FnMut(usize) -> bool, out: &mut Page) {
        if Node::of(page).encoding.is_grouped() {
            let kept: Vec<_> = (0..Node::of(page).count).map(keep).collect();
            return self.retain_in_groups(page, &kept, out);
        }
        // The encoding is kept, so the rest fit.
        let (node, scratch) = (Node::of(page), Bump::new());
        let all = node.entries();
        let kept =
            all.iter().enumerate().filter_map(|(number, entry)| keep(number).then_some(entry));
        let kept: Vec<_> = kept.collect();
        let rows = Row::list(kept.len(), &scratch, |row| kept[row]);
        let encoding = if rows.is_empty() { node.encoding.without_prefix() } else { node.encoding };
        encode::write(out, rows, encoding, Frame::of(node));
        self.set_links(out, self.links(page));
    }

    fn remove_downlink(&self, page: &Page, slot: usize, out: &mut Page) {
        copy_contents(page, out);
        patch::remove_downlink(out, slot);
    }

    fn remove_pivot_patch(&self, page: &Page, slot: usize, out: &mut Patch) {
        self.remove_patch(page, Position::before(slot - 1), out);
    }

    fn redistribute(&self, request: &crate::Redistribution<'_>) -> Option<Vec<Box<Page>>> {
        redistribute::redistribute(self, request)
    }

    fn join(&self, left: &Page, right: &Page, out: &mut Page) -> bool {
        redistribute::join(self, left, right, out)
    }

    fn builder(&self, level: BuildLevel, fill_factor: u8) -> impl PageBuilder + use<> {
        builder::Builder::new(level, fill_factor, self.leaves())
    }
}

impl Packed {
    /// Writes the kept entries afresh if many go and that frees room, and otherwise removes the
    /// others from a copy. New groups may need more room than the old ones did.
    fn retain_in_groups(&self, page: &Page, kept: &[bool], out: &mut Page) {
        let node = Node::of(page);
        if kept.iter().filter(|&&kept| !kept).count() > kept.len() / 8 {
            let (all, scratch, frame) = (node.entries(), Bump::new(), Frame::of(node));
            let entries = all.iter().zip(kept).filter_map(|(entry, kept)| kept.then_some(entry));
            let entries: Vec<_> = entries.collect();
            let rows = Row::list(entries.len(), &scratch, |row| entries[row]);
            let tally = Tally::of(self.leaves(), rows);
            if tally.size() + frame.size() + page.hole().len() < Packed::CAPACITY {
                encode::write(out, rows, tally.encoding(false), frame);
                return self.set_links(out, self.links(page));
            }
        }
        copy_contents(page, out);
        grouped::retain(out, kept);
    }
}

/// Copies all but the log position.
fn copy_contents(page: &Page, out: &mut Page) {
    let lsn = out.lsn();
    out.clone_from(page);
    out.set_lsn(lsn);
}

/// A stored row id of 0 means none: a real one is above its left neighbour's.
fn pivot_of(key: &[u8], tid: u64) -> Pivot {
    Pivot { key: key.to_vec(), tid: (tid != 0).then_some(Tid(tid)) }
}

#[inline(always)]
fn child_bytes(item: NewItem<'_>) -> [u8; 4] {
    match item {
        NewItem::Entry(_) => [0; 4],
        NewItem::Downlink(_, child) => child.0.to_le_bytes(),
    }
}

fn child_of(included: &[u8]) -> PageId {
    PageId(u32::from_le_bytes(included.try_into().expect("an inner item includes its child")))
}

/// An item as a page stores it.
#[inline(always)]
fn stored<'a>(item: NewItem<'a>, child: &'a [u8; 4]) -> Entry<'a> {
    match item {
        NewItem::Entry(entry) => entry,
        NewItem::Downlink(pivot, _) => {
            Entry { key: &pivot.key, tid: pivot.tid.unwrap_or_default(), included: child }
        }
    }
}

/// An inner page's first downlink is in its header, and has no slot.
#[inline(always)]
fn stored_place(at: Position, item: NewItem<'_>) -> Position {
    match item {
        NewItem::Entry(_) => at,
        NewItem::Downlink(..) => Position { slot: at.slot - 1, row: 0 },
    }
}
