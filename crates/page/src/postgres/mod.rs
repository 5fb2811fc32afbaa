//! The `postgres` and `postgres11` layouts: PostgreSQL's B-tree pages, versions 4 and 3.
//!
//! Tuples hold native values, compared column by column. A high key is the highest entry that its
//! page may hold, so an entry equal to a pivot goes left. All that is special about version 3 is in
//! [`version`].

mod builder;
mod convert;
mod datum;
mod dedup;
mod form;
mod node;
mod numeric;
mod opaque;
mod patch;
mod redistribute;
mod search;
mod split;
mod tuple;
mod validate;
mod version;

use std::ops::Range;

use bumpalo::Bump;
use highkey_core::{Damage, Error, Page, PageId, Result, Tid};
use highkey_key::{Column, ColumnType, Schema};

use self::datum::Attributes;
use self::form::TupleBuf;
use self::node::Node;
pub use self::opaque::RawTuple;
use self::search::{Place, Probe, Search};
use self::tuple::{ROWS_PER_BLOCK, Tuple};
pub use self::validate::PageProblem;
use self::version::Version;
use crate::{
    BuildLevel, Cpu, Downlink, Entries, Entry, Found, NewItem, NodeLayout, PageBuilder, Patch,
    Payload, Pivot, Position, SplitPlan, Target,
};

/// PostgreSQL's page format, as a 64-bit little-endian server writes it under the C collation.
///
/// Values are never compressed. A server tries to compress `text` and `bytea` of 507 bytes or more,
/// so its index of such values may be smaller, and may take a value that is refused here. It reads
/// the uncompressed form all the same.
#[derive(Clone, Debug)]
pub struct Postgres {
    schema: Schema,
    attributes: Attributes,
    version: Version,
    postings: bool,
    /// Whether the schema only stands in for columns that are not known.
    opaque: bool,
}

impl Postgres {
    /// The highest row id: the last row of the last block that a table can have.
    pub const MAX_TID: Tid = Tid(u32::MAX as u64 * ROWS_PER_BLOCK - 1);

    /// Version 4, as PostgreSQL 13 and later write it, for an index of these columns.
    pub fn new(schema: Schema) -> Postgres {
        Postgres::of_version(schema, Version::Four).with_deduplication(true)
    }

    /// Version 3, as PostgreSQL 11 writes it: duplicates in no order, and no truncation.
    pub fn version3(schema: Schema) -> Postgres {
        Postgres::of_version(schema, Version::Three)
    }

    fn of_version(schema: Schema, version: Version) -> Postgres {
        let attributes = Attributes::new(&schema);
        Postgres { attributes, schema, version, postings: false, opaque: false }
    }

    /// Turns deduplication on or off. It stays off unless the index [can](Self::can_deduplicate).
    pub fn with_deduplication(self, on: bool) -> Postgres {
        Postgres { postings: on && self.can_deduplicate(), ..self }
    }

    /// Whether posting lists are possible: in version 4, without included columns, and without
    /// floats or numerics, whose equal values can differ in their bits.
    pub fn can_deduplicate(&self) -> bool {
        let has_twins = |column: &Column| {
            matches!(
                column.column_type(),
                ColumnType::Float4 | ColumnType::Float8 | ColumnType::Numeric
            )
        };
        self.version.orders_by_tid()
            && !self.attributes.has_included()
            && !self.schema.key_columns().iter().any(has_twins)
    }

    /// Whether a server has marked an item of a valid leaf as visible to nobody. Such an item
    /// keeps its place in the order, and the other methods treat it as any other.
    pub fn is_marked_dead(&self, page: &Page, slot: usize) -> bool {
        Node::of(page).is_dead(slot)
    }

    /// For a valid leaf that a server has marked half dead: the highest of its ancestors that are
    /// to go with it, if any are left. The server notes that in the high key.
    pub fn top_parent(&self, leaf: &Page) -> Option<PageId> {
        Node::of(leaf).high_key().map(Tuple::child).filter(|page| page.0 != u32::MAX)
    }

    fn search<'a>(&'a self, probe: &'a Probe) -> Search<'a> {
        Search { key: self.attributes.key(), probe }
    }
}

#[cold]
fn unknown_columns() -> Error {
    Error::InvalidInput("an index whose columns are not known cannot be searched".into())
}

impl NodeLayout for Postgres {
    const LINKS_AT: usize = node::LINKS_AT;
    const CAPACITY: usize = node::CAPACITY;

    type Probe<'a> = Probe;

    fn name(&self) -> &'static str {
        self.version.name()
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn deduplicates(&self) -> bool {
        self.postings
    }

    fn orders_by_tid(&self) -> bool {
        self.version.orders_by_tid()
    }

    fn accept(&self, entry: Entry<'_>) -> Result<()> {
        if self.opaque {
            return Err(unknown_columns());
        }
        if entry.tid > Postgres::MAX_TID {
            let (tid, limit) = (entry.tid, Postgres::MAX_TID);
            return Err(Error::InvalidInput(format!(
                "row id {tid} is over PostgreSQL's limit of {limit}; use the packed layout"
            )));
        }
        let size = self.leaf_tuple(entry)?.tuple().0.len();
        let limit = self.version.longest_leaf_tuple();
        if size > limit { Err(Error::KeyTooLarge { size, limit }) } else { Ok(()) }
    }

    fn probe<'a>(&self, target: Target<'a>) -> Result<Probe> {
        if self.opaque && !matches!(target, Target::Before([]) | Target::After([])) {
            return Err(unknown_columns());
        }
        let (datums, place) = match target {
            Target::Entry(key, tid) => (self.key_datums(key)?, Place::Before(tid)),
            Target::AfterEntry(key, tid) => (self.key_datums(key)?, Place::After(tid)),
            Target::Before(prefix) => (self.prefix_datums(prefix)?, Place::First),
            Target::After(prefix) => (self.prefix_datums(prefix)?, Place::Last),
            Target::Pivot(Pivot { key, tid }) => {
                (self.prefix_datums(key)?, tid.map_or(Place::BelowPivot, Place::After))
            }
        };
        Ok(Probe { datums, place: self.version.reachable(place) })
    }

    fn validate(&self, page: &Page) -> Result<(), Damage> {
        Ok(self.examine(page)?)
    }

    fn route(&self, _cpu: impl Cpu, page: &Page, probe: &Probe) -> Option<Downlink> {
        self.search(probe).route(Node::of(page))
    }

    fn seek(&self, _cpu: impl Cpu, page: &Page, probe: &Probe) -> Option<Found> {
        self.search(probe).seek(Node::of(page))
    }

    fn item_count(&self, page: &Page) -> usize {
        Node::of(page).count
    }

    fn advance(&self, page: &Page, from: Position, rows: usize) -> Position {
        Node::of(page).advance(from, rows)
    }

    fn retreat(&self, page: &Page, from: Position, rows: usize) -> Position {
        Node::of(page).retreat(from, rows)
    }

    fn read(&self, page: &Page, range: Range<Position>, out: &mut Entries) {
        self.read_rows(Node::of(page), range, out);
    }

    fn child(&self, page: &Page, slot: usize) -> PageId {
        Node::of(page).item(slot).child()
    }

    fn pivot(&self, page: &Page, slot: usize) -> Option<Pivot> {
        let node = Node::of(page);
        (1..node.count).contains(&slot).then(|| self.pivot_of(node.item(slot)))
    }

    fn high_key(&self, page: &Page) -> Option<Pivot> {
        Node::of(page).high_key().map(|high_key| self.pivot_of(high_key))
    }

    fn admits(&self, low: Option<&Pivot>, high: Option<&Pivot>, entry: Entry<'_>) -> bool {
        self.version.admits(low, high, entry)
    }

    fn free_space(&self, page: &Page) -> usize {
        page.hole().len()
    }

    fn payload(&self, page: &Page) -> Payload {
        let node = Node::of(page);
        let attributes = if self.opaque { &[] } else { self.attributes.all() };
        let values = node.items().flat_map(|tuple| tuple.datums(attributes));
        Payload {
            keys: values.flatten().map(<[u8]>::len).sum(),
            row_ids: node.items().map(|tuple| size_of_val(tuple.rows())).sum(),
            high_key: node.high_key().map_or(0, Tuple::size),
        }
    }

    fn init_leaf(&self, page: &mut Page) {
        node::write(page, None, []);
    }

    fn insert_patch(&self, page: &Page, at: Position, item: NewItem<'_>, out: &mut Patch) -> bool {
        patch::describe_insert(page, at, self.tuple_of(item).tuple(), out)
    }

    fn remove_patch(&self, page: &Page, at: Position, out: &mut Patch) {
        patch::describe_remove(page, at, out);
    }

    fn patch(&self, page: &mut Page, patch: &[u8]) -> Result<(), Damage> {
        patch::apply(self, page, patch)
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
        let new = dedup::keep(&self.tuple_of(item), scratch);
        split::overflow(self, page, at, new, scratch, rewritten)
    }

    fn retain(&self, page: &Page, mut keep: impl FnMut(usize) -> bool, out: &mut Page) {
        let node = Node::of(page);
        node::write(out, node.high_key(), []);
        let (mut numbers, mut rows) = (0.., Vec::new());
        for item in node.items() {
            rows.clear();
            rows.extend(item.rows().iter().filter(|_| numbers.next().is_some_and(&mut keep)));
            if !rows.is_empty() {
                node::append(out, TupleBuf::with_rows(item, &rows).tuple());
            }
        }
        self.set_links(out, self.links(page));
    }

    fn remove_downlink(&self, page: &Page, slot: usize, out: &mut Page) {
        let node = Node::of(page);
        let heir = TupleBuf::copy(node.item(slot)).leading_to(node.item(slot + 1).child());
        let mut items: Vec<Tuple<'_>> = node.items().collect();
        items.splice(slot..slot + 2, [heir.tuple()]);
        node::write(out, node.high_key(), items);
        self.set_links(out, self.links(page));
    }

    fn remove_pivot_patch(&self, page: &Page, slot: usize, out: &mut Patch) {
        patch::describe_remove(page, Position::before(slot), out);
    }

    fn redistribute(&self, request: &crate::Redistribution<'_>) -> Option<Vec<Box<Page>>> {
        redistribute::redistribute(self, request)
    }

    fn join(&self, left: &Page, right: &Page, out: &mut Page) -> bool {
        redistribute::join(self, left, right, out)
    }

    fn builder(&self, level: BuildLevel, fill_factor: u8) -> impl PageBuilder + use<> {
        builder::Builder::new(self.clone(), level, fill_factor)
    }
}
