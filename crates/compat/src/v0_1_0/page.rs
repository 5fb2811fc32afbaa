//! `highkey-page` as released.

use std::fmt::{Debug, Display};
use std::ops::{BitOr, Range, Sub};
use bumpalo::Bump;
use highkey_core::{Damage, Page, PageId, Result, Tid};
use highkey_key::Schema;
use highkey_policy::{Item, Keys, Point};
use smallvec::SmallVec;
use highkey_page::*;

#[derive(Clone, Copy, Debug)]
struct Own<X>(X);

fn alias_patch(it: Patch) -> SmallVec<[u8; 256]> { it }
use highkey_page::with_cpu as _;

mod the_build_level {
    use super::*;
    fn variants(it: &BuildLevel) {
        match it {
            BuildLevel::Leaves => {}
            BuildLevel::Inner { first_child } => { let _: &PageId = first_child; }
        }
    }
    fn traits(it: BuildLevel) -> impl Send + Sync + Clone + Copy + Debug { it }
}

mod the_downlink {
    use super::*;
    fn fields_of(it: &Downlink) {
        let Downlink { slot, child } = it;
        let _: &usize = slot;
        let _: &PageId = child;
    }
    fn traits(it: Downlink) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_entries {
    use super::*;
    fn len(it: &Entries) -> usize { it.len() }
    fn is_empty(it: &Entries) -> bool { it.is_empty() }
    fn clear(it: &mut Entries) { it.clear() }
    fn get(it: &Entries, index: usize) -> Option<Entry<'_>> { it.get(index) }
    fn iter(it: &Entries) -> impl DoubleEndedIterator<Item = Entry<'_>> + ExactSizeIterator { it.iter() }
    fn range(it: &Entries, indexes: Range<usize>) -> impl DoubleEndedIterator<Item = Entry<'_>> + ExactSizeIterator { it.range(indexes) }
    fn push(it: &mut Entries, entry: Entry<'_>) { it.push(entry) }
    fn traits(it: Entries) -> impl Send + Sync + Clone + Debug + Default { it }
}

mod the_entry {
    use super::*;
    fn fields_of<'a>(it: &Entry<'a>) {
        let Entry { key, tid, included } = it;
        let _: &&'a [u8] = key;
        let _: &Tid = tid;
        let _: &&'a [u8] = included;
    }
    fn new<'a>(key: &'a [u8], tid: Tid) -> Entry<'a> { Entry::<'a>::new(key, tid) }
    fn traits<'a>(it: Entry<'a>) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_flags {
    use super::*;
    fn fields_of(it: &Flags) {
        let Flags(f0) = it;
        let _: &u16 = f0;
    }
    const fn none_constant() -> Flags { Flags::NONE }
    const fn leaf_constant() -> Flags { Flags::LEAF }
    const fn root_constant() -> Flags { Flags::ROOT }
    const fn deleted_constant() -> Flags { Flags::DELETED }
    const fn half_dead_constant() -> Flags { Flags::HALF_DEAD }
    const fn incomplete_split_constant() -> Flags { Flags::INCOMPLETE_SPLIT }
    fn has(it: Flags, flags: Flags) -> bool { it.has(flags) }
    fn traits(it: Flags) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + BitOr<Output = Flags> + Sub<Output = Flags> { it }
}

mod the_found {
    use super::*;
    fn fields_of(it: &Found) {
        let Found { position, matched } = it;
        let _: &Position = position;
        let _: &Option<Tid> = matched;
    }
    fn traits(it: Found) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_links {
    use super::*;
    fn fields_of(it: &Links) {
        let Links { left, right, level, flags } = it;
        let _: &Option<PageId> = left;
        let _: &Option<PageId> = right;
        let _: &u32 = level;
        let _: &Flags = flags;
    }
    const fn size_constant() -> usize { Links::SIZE }
    fn alone(level: u32) -> Links { Links::alone(level) }
    fn is_dead(it: &Links) -> bool { it.is_dead() }
    fn from_bytes(bytes: &[u8; 16]) -> Links { Links::from_bytes(bytes) }
    fn to_bytes(it: Links) -> [u8; 16] { it.to_bytes() }
    fn traits(it: Links) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_new_item {
    use super::*;
    fn variants<'a>(it: &NewItem<'a>) {
        match it {
            NewItem::Entry(f0) => { let _: &Entry<'a> = f0; }
            NewItem::Downlink(f0, f1) => { let _: &&'a Pivot = f0; let _: &PageId = f1; }
        }
    }
    fn traits<'a>(it: NewItem<'a>) -> impl Send + Sync + Clone + Copy + Debug { it }
}

mod the_packed {
    use super::*;
    const fn max_key_size_constant() -> usize { Packed::MAX_KEY_SIZE }
    fn new(schema: Schema) -> Packed { Packed::new(schema) }
    fn with_deduplication(it: Packed, on: bool) -> Packed { it.with_deduplication(on) }
    fn traits(it: Packed) -> impl Send + Sync + Clone + Debug + NodeLayout { it }
}

mod the_page_problem {
    use super::*;
    fn variants(it: &PageProblem) {
        match it {
            PageProblem::Damaged(f0) => { let _: &Damage = f0; }
            PageProblem::Compressed => {}
            PageProblem::OtherColumns => {}
            _ => {}
        }
    }
    fn traits(it: PageProblem) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + From<Damage> { it }
    fn traits_2(it: Damage) -> impl From<PageProblem> { it }
}

mod the_payload {
    use super::*;
    fn fields_of(it: &Payload) {
        let Payload { keys, row_ids, high_key, .. } = it;
        let _: &usize = keys;
        let _: &usize = row_ids;
        let _: &usize = high_key;
    }
    fn traits(it: Payload) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq { it }
}

mod the_pivot {
    use super::*;
    fn fields_of(it: &Pivot) {
        let Pivot { key, tid } = it;
        let _: &Vec<u8> = key;
        let _: &Option<Tid> = tid;
    }
    fn display<'a>(it: &'a Pivot, schema: &'a Schema) -> impl Display + 'a { it.display(schema) }
    fn traits(it: Pivot) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + PartialOrd + Ord { it }
}

mod the_portable {
    use super::*;
    fn fields_of(it: &Portable) {
        let Portable = it;
    }
    fn traits(it: Portable) -> impl Send + Sync + Clone + Copy + Debug + Cpu { it }
}

mod the_position {
    use super::*;
    fn fields_of(it: &Position) {
        let Position { slot, row } = it;
        let _: &u16 = slot;
        let _: &u16 = row;
    }
    const fn start_constant() -> Position { Position::START }
    fn before(slot: usize) -> Position { Position::before(slot) }
    fn traits(it: Position) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord { it }
}

mod the_postgres {
    use super::*;
    fn examine(it: &Postgres, page: &Page) -> Result<(), PageProblem> { it.examine(page) }
    const fn max_tid_constant() -> Tid { Postgres::MAX_TID }
    fn new(schema: Schema) -> Postgres { Postgres::new(schema) }
    fn version3(schema: Schema) -> Postgres { Postgres::version3(schema) }
    fn with_deduplication(it: Postgres, on: bool) -> Postgres { it.with_deduplication(on) }
    fn can_deduplicate(it: &Postgres) -> bool { it.can_deduplicate() }
    fn is_marked_dead(it: &Postgres, page: &Page, slot: usize) -> bool { it.is_marked_dead(page, slot) }
    fn top_parent(it: &Postgres, leaf: &Page) -> Option<PageId> { it.top_parent(leaf) }
    fn traits(it: Postgres) -> impl Send + Sync + Clone + Debug + NodeLayout { it }
}

mod the_target {
    use super::*;
    fn variants<'a>(it: &Target<'a>) {
        match it {
            Target::Entry(f0, f1) => { let _: &&'a [u8] = f0; let _: &Tid = f1; }
            Target::AfterEntry(f0, f1) => { let _: &&'a [u8] = f0; let _: &Tid = f1; }
            Target::Before(f0) => { let _: &&'a [u8] = f0; }
            Target::After(f0) => { let _: &&'a [u8] = f0; }
            Target::Pivot(f0) => { let _: &&'a Pivot = f0; }
        }
    }
    fn traits<'a>(it: Target<'a>) -> impl Send + Sync + Clone + Copy + Debug { it }
}

mod the_vectorised {
    use super::*;
    fn detect() -> Option<Vectorised> { Vectorised::detect() }
    fn run<T>(it: Vectorised, operation: impl FnOnce() -> T) -> T { it.run::<T>(operation) }
    fn traits(it: Vectorised) -> impl Send + Sync + Clone + Copy + Debug + Cpu { it }
}

mod the_cpu {
    use super::*;
    fn count_below<X: Cpu>(it: X, page: &Page, at: usize, count: usize, limit: u32) -> usize { it.count_below(page, at, count, limit) }
    fn prefetch<X: Cpu>(it: X, page: &Page, at: usize) { it.prefetch(page, at) }
}

mod the_node_layout {
    use super::*;
    const fn links_at_constant<X: NodeLayout>() -> usize { X::LINKS_AT }
    const fn capacity_constant<X: NodeLayout>() -> usize { X::CAPACITY }
    const fn patch_ops_constant<X: NodeLayout>() -> u8 { X::PATCH_OPS }
    fn name<X: NodeLayout>(it: &X) -> &'static str { it.name() }
    fn schema<X: NodeLayout>(it: &X) -> &Schema { it.schema() }
    fn deduplicates<X: NodeLayout>(it: &X) -> bool { it.deduplicates() }
    fn orders_by_tid<X: NodeLayout>(it: &X) -> bool { it.orders_by_tid() }
    fn accept<X: NodeLayout>(it: &X, entry: Entry<'_>) -> Result<()> { it.accept(entry) }
    fn probe<'a, X: NodeLayout>(it: &X, target: Target<'a>) -> Result<X::Probe<'a>> { it.probe(target) }
    fn validate<X: NodeLayout>(it: &X, page: &Page) -> Result<(), Damage> { it.validate(page) }
    fn links<X: NodeLayout>(it: &X, page: &Page) -> Links { it.links(page) }
    fn route<X: NodeLayout>(it: &X, cpu: impl Cpu, page: &Page, probe: &X::Probe<'_>) -> Option<Downlink> { it.route(cpu, page, probe) }
    fn seek<X: NodeLayout>(it: &X, cpu: impl Cpu, page: &Page, probe: &X::Probe<'_>) -> Option<Found> { it.seek(cpu, page, probe) }
    fn prefetch<X: NodeLayout>(it: &X, cpu: impl Cpu, page: &Page, probe: &X::Probe<'_>) { it.prefetch(cpu, page, probe) }
    fn lies_past_last<X: NodeLayout>(it: &X, page: &Page, probe: &X::Probe<'_>) -> bool { it.lies_past_last(page, probe) }
    fn item_count<X: NodeLayout>(it: &X, page: &Page) -> usize { it.item_count(page) }
    fn advance<X: NodeLayout>(it: &X, page: &Page, from: Position, rows: usize) -> Position { it.advance(page, from, rows) }
    fn retreat<X: NodeLayout>(it: &X, page: &Page, from: Position, rows: usize) -> Position { it.retreat(page, from, rows) }
    fn read<X: NodeLayout>(it: &X, page: &Page, range: Range<Position>, out: &mut Entries) { it.read(page, range, out) }
    fn read_on<X: NodeLayout>(it: &X, cpu: impl Cpu, page: &Page, from: Position, rows: usize, out: &mut Entries) -> Position { it.read_on(cpu, page, from, rows, out) }
    fn child<X: NodeLayout>(it: &X, page: &Page, slot: usize) -> PageId { it.child(page, slot) }
    fn pivot<X: NodeLayout>(it: &X, page: &Page, slot: usize) -> Option<Pivot> { it.pivot(page, slot) }
    fn high_key<X: NodeLayout>(it: &X, page: &Page) -> Option<Pivot> { it.high_key(page) }
    fn may_continue<X: NodeLayout>(it: &X, page: &Page, leading: &[u8]) -> bool { it.may_continue(page, leading) }
    fn admits<X: NodeLayout>(it: &X, low: Option<&Pivot>, high: Option<&Pivot>, entry: Entry<'_>) -> bool { it.admits(low, high, entry) }
    fn free_space<X: NodeLayout>(it: &X, page: &Page) -> usize { it.free_space(page) }
    fn payload<X: NodeLayout>(it: &X, page: &Page) -> Payload { it.payload(page) }
    fn init_leaf<X: NodeLayout>(it: &X, page: &mut Page) { it.init_leaf(page) }
    fn set_links<X: NodeLayout>(it: &X, page: &mut Page, links: Links) { it.set_links(page, links) }
    fn insert_patch<X: NodeLayout>(it: &X, page: &Page, at: Position, item: NewItem<'_>, out: &mut Patch) -> bool { it.insert_patch(page, at, item, out) }
    fn remove_patch<X: NodeLayout>(it: &X, page: &Page, at: Position, out: &mut Patch) { it.remove_patch(page, at, out) }
    fn patch<X: NodeLayout>(it: &X, page: &mut Page, patch: &[u8]) -> Result<(), Damage> { it.patch(page, patch) }
    fn overflow<'a, X: NodeLayout>(it: &'a X, page: &'a Page, at: Position, item: NewItem<'a>, scratch: &'a Bump, rewritten: &mut Page) -> Option<impl SplitPlan + use<'a, X>> { it.overflow(page, at, item, scratch, rewritten) }
    fn retain<X: NodeLayout>(it: &X, page: &Page, keep: impl FnMut(usize) -> bool, out: &mut Page) { it.retain(page, keep, out) }
    fn remove_downlink<X: NodeLayout>(it: &X, page: &Page, slot: usize, out: &mut Page) { it.remove_downlink(page, slot, out) }
    fn builder<X: NodeLayout>(it: &X, level: BuildLevel, fill_factor: u8) -> impl PageBuilder + use<X> { it.builder(level, fill_factor) }
}

mod the_page_builder {
    use super::*;
    fn push<X: PageBuilder>(it: &mut X, item: NewItem<'_>, closed: &mut Vec<Box<Page>>) { it.push(item, closed) }
    fn finish<X: PageBuilder>(it: X, closed: &mut Vec<Box<Page>>) { it.finish(closed) }
    fn as_object(_: &dyn PageBuilder) {}
    impl<X: PageBuilder> PageBuilder for Own<X> {
        fn push(&mut self, item: NewItem<'_>, closed: &mut Vec<Box<Page>>) { X::push(&mut self.0, item, closed) }
        fn finish(self, closed: &mut Vec<Box<Page>>) { X::finish(self.0, closed) }
    }
}

mod the_split_plan {
    use super::*;
    fn items<X: SplitPlan>(it: &X) -> &[Item] { it.items() }
    fn points<X: SplitPlan>(it: &X) -> &[Point] { it.points() }
    fn new_item<X: SplitPlan>(it: &X) -> Option<usize> { it.new_item() }
    fn columns_shared_with_high_key<X: SplitPlan>(it: &X) -> u16 { it.columns_shared_with_high_key() }
    fn cut<X: SplitPlan>(it: &X, first_right: usize, left: &mut Page, right: &mut Page) { it.cut(first_right, left, right) }
    fn as_object(_: &dyn SplitPlan) {}
    impl<X: SplitPlan> SplitPlan for Own<X> {
        fn items(&self) -> &[Item] { X::items(&self.0) }
        fn points(&self) -> &[Point] { X::points(&self.0) }
        fn new_item(&self) -> Option<usize> { X::new_item(&self.0) }
        fn columns_shared_with_high_key(&self) -> u16 { X::columns_shared_with_high_key(&self.0) }
        fn cut(&self, first_right: usize, left: &mut Page, right: &mut Page) { X::cut(&self.0, first_right, left, right) }
    }
    impl<X: SplitPlan> highkey_policy::Keys for Own<X> {
        fn key(&self, item: usize) -> &[u8] { self.0.key(item) }
    }
}
