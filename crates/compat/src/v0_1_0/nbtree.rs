//! `highkey-nbtree` as released.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::ops::{Bound, Deref};
use std::path::PathBuf;
use std::sync::Arc;
use highkey_core::{Disk, Log, LoggedRecord, Lsn, Page, PageFormat, PageId, PageStore, RecordKind, Result, Tid, Visibility};
use highkey_key::Schema;
use highkey_page::{Entries, Entry, NodeLayout, Pivot};
use highkey_policy::{Chain, Decision, SplitView};
use highkey_nbtree::*;

use highkey_nbtree::Fault as _;
fn call_record_name(kind: RecordKind) -> Option<&'static str> { record_name(kind) }

mod the_bulk_loader {
    use super::*;
    fn push<L: NodeLayout, S: PageStore, G: Log>(it: &mut BulkLoader<L, S, G>, entry: Entry<'_>) -> Result<bool> { it.push(entry) }
    fn finish<L: NodeLayout, S: PageStore, G: Log>(it: BulkLoader<L, S, G>) -> Result<Tree<L, S, G>> { it.finish() }
    fn traits<L, S, G>(it: BulkLoader<L, S, G>) -> impl Send where L: Send, S: Send, G: Send { it }
}

mod the_check_depth {
    use super::*;
    fn variants(it: &CheckDepth) {
        match it {
            CheckDepth::Siblings => {}
            CheckDepth::Parents => {}
            CheckDepth::Entries => {}
            _ => {}
        }
    }
    fn traits(it: CheckDepth) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord { it }
}

mod the_check_report {
    use super::*;
    fn fields_of(it: &CheckReport) {
        let CheckReport { depth, faults, pages, entries, unfinished, .. } = it;
        let _: &CheckDepth = depth;
        let _: &Vec<Fault> = faults;
        let _: &u64 = pages;
        let _: &u64 = entries;
        let _: &u64 = unfinished;
    }
    fn is_sound(it: &CheckReport) -> bool { it.is_sound() }
    fn traits(it: CheckReport) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + Display { it }
}

mod the_cursor {
    use super::*;
    fn new<T: Deref<Target: Leaves>>(tree: T, range: KeyRange) -> Cursor<T> { Cursor::<T>::new(tree, range) }
    fn next<T: Deref<Target: Leaves>>(it: &mut Cursor<T>) -> Result<Option<Entry<'_>>> { it.next() }
    fn next_chunk<T: Deref<Target: Leaves>>(it: &mut Cursor<T>, most: usize) -> Result<impl ExactSizeIterator<Item = Entry<'_>>> { it.next_chunk(most) }
    fn next_back<T: Deref<Target: Leaves>>(it: &mut Cursor<T>) -> Result<Option<Entry<'_>>> { it.next_back() }
    fn current<T: Deref<Target: Leaves>>(it: &Cursor<T>) -> Option<Entry<'_>> { it.current() }
    fn seek<T: Deref<Target: Leaves>>(it: &mut Cursor<T>, leading: &[u8]) -> Result<()> { it.seek(leading) }
    fn report_dead<T: Deref<Target: Leaves>>(it: &mut Cursor<T>) { it.report_dead() }
    fn remove_dead<T: Deref<Target: Leaves>>(it: &mut Cursor<T>) -> Result<usize> { it.remove_dead() }
    fn traits<T>(it: Cursor<T>) -> impl Send where T: Send, T: Deref<Target: Leaves> { it }
    fn traits_2<T>(it: Cursor<T>) -> impl Sync where T: Sync, T: Deref<Target: Leaves> { it }
    fn traits_3<T: Deref<Target: Leaves>>(it: Cursor<T>) -> impl Debug { it }
}

mod the_key_range {
    use super::*;
    fn all() -> KeyRange { KeyRange::all() }
    fn prefix(leading: &[u8]) -> KeyRange { KeyRange::prefix(leading) }
    fn new(start: Bound<&[u8]>, end: Bound<&[u8]>) -> KeyRange { KeyRange::new(start, end) }
    fn contains(it: &KeyRange, entry: Entry<'_>) -> bool { it.contains(entry) }
    fn traits(it: KeyRange) -> impl Send + Sync + Clone + Debug { it }
}

mod the_multi_cursor {
    use super::*;
    fn keys<T: Deref<Target: Leaves>>(tree: T, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> MultiCursor<T> { MultiCursor::<T>::keys(tree, keys) }
    fn skipping<T: Deref<Target: Leaves>>(tree: T, columns: usize, rest: KeyRange) -> Result<MultiCursor<T>> { MultiCursor::<T>::skipping(tree, columns, rest) }
    fn next<T: Deref<Target: Leaves>>(it: &mut MultiCursor<T>) -> Result<Option<Entry<'_>>> { it.next() }
    fn traits<T>(it: MultiCursor<T>) -> impl Send where T: Send, T: Deref<Target: Leaves> { it }
    fn traits_2<T>(it: MultiCursor<T>) -> impl Sync where T: Sync, T: Deref<Target: Leaves> { it }
    fn traits_3<T: Deref<Target: Leaves>>(it: MultiCursor<T>) -> impl Debug { it }
}

mod the_row_check {
    use super::*;
    fn expect<L: NodeLayout, S: PageStore, G: Log>(it: &mut RowCheck<'_, L, S, G>, row: Entry<'_>) -> Result<()> { it.expect(row) }
    fn finish<L: NodeLayout, S: PageStore, G: Log>(it: RowCheck<'_, L, S, G>) -> Result<Vec<Fault>> { it.finish() }
    fn traits<'a, L, S, G>(it: RowCheck<'a, L, S, G>) -> impl Send + Sync where S: Sync, G: Sync, L: Sync { it }
}

mod the_shape {
    use super::*;
    fn fields_of(it: &Shape) {
        let Shape { rows, pages, leaf_pages, internal_pages, free_pages, levels, leaf_density, .. } = it;
        let _: &u64 = rows;
        let _: &u32 = pages;
        let _: &u32 = leaf_pages;
        let _: &u32 = internal_pages;
        let _: &u32 = free_pages;
        let _: &u32 = levels;
        let _: &f64 = leaf_density;
    }
    fn traits(it: Shape) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq { it }
}

mod the_sorter {
    use super::*;
    fn new(memory: usize, disk: Arc<dyn Disk>, spill_path: impl Into<PathBuf>) -> Sorter { Sorter::new(memory, disk, spill_path) }
    fn push(it: &mut Sorter, entry: Entry<'_>) -> Result<()> { it.push(entry) }
    fn spilled_runs(it: &Sorter) -> usize { it.spilled_runs() }
    fn finish(it: Sorter, take: impl FnMut(Entry<'_>) -> Result<()>) -> Result<()> { it.finish(take) }
    fn traits(it: Sorter) -> impl Send + Sync + Debug { it }
}

mod the_split_event {
    use super::*;
    fn fields_of<'a>(it: &SplitEvent<'a>) {
        let SplitEvent { left, right, view, decision, pivot, .. } = it;
        let _: &PageId = left;
        let _: &PageId = right;
        let _: &&'a SplitView<'a> = view;
        let _: &&'a Decision = decision;
        let _: &&'a Pivot = pivot;
    }
}

mod the_tree {
    use super::*;
    fn bulk_load<L: NodeLayout, S: PageStore, G: Log>(layout: L, store: S, log: G, options: TreeOptions) -> Result<BulkLoader<L, S, G>> { Tree::<L, S, G>::bulk_load(layout, store, log, options) }
    fn check_rows<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>) -> RowCheck<'_, L, S, G> { it.check_rows() }
    fn check<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, depth: CheckDepth) -> Result<CheckReport> { it.check(depth) }
    fn scan<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, range: KeyRange) -> Cursor<&Tree<L, S, G>> { it.scan(range) }
    fn delete<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, key: &[u8], tid: Tid) -> Result<bool> { it.delete(key, tid) }
    fn delete_noted<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, key: &[u8], tid: Tid, note: &[u8]) -> Result<bool> { it.delete_noted(key, tid, note) }
    fn insert<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, entry: Entry<'_>) -> Result<bool> { it.insert(entry) }
    fn insert_noted<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, entry: Entry<'_>, note: &[u8]) -> Result<bool> { it.insert_noted(entry, note) }
    fn first<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, leading: &[u8]) -> Result<Option<Tid>> { it.first(leading) }
    fn first_of_each<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, keys: &[impl AsRef<[u8]>], out: &mut Vec<Option<Tid>>) -> Result<()> { it.first_of_each(keys, out) }
    fn first_entry<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, leading: &[u8], out: &mut Entries) -> Result<Option<Tid>> { it.first_entry(leading, out) }
    fn contains<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, key: &[u8], tid: Tid) -> Result<bool> { it.contains(key, tid) }
    fn levels<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>) -> u32 { it.levels() }
    fn shape<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>) -> Result<Shape> { it.shape() }
    fn walk_level<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, level: u32, visit: impl FnMut(PageId, &Page)) -> Result<()> { it.walk_level(level, visit) }
    fn create<L: NodeLayout, S: PageStore, G: Log>(layout: L, store: S, log: G, options: TreeOptions) -> Result<Tree<L, S, G>> { Tree::<L, S, G>::create(layout, store, log, options) }
    fn open<L: NodeLayout, S: PageStore, G: Log>(layout: L, store: S, log: G) -> Result<Tree<L, S, G>> { Tree::<L, S, G>::open(layout, store, log) }
    fn set_policy<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, chain: Chain) { it.set_policy(chain) }
    fn set_visibility<L: NodeLayout, S: PageStore, G: Log>(it: &mut Tree<L, S, G>, visibility: Arc<dyn Visibility>) { it.set_visibility(visibility) }
    fn set_observer<L: NodeLayout, S: PageStore, G: Log>(it: &mut Tree<L, S, G>, observer: impl Fn(&SplitEvent<'_>) + Send + Sync + 'static) { it.set_observer(observer) }
    fn layout<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>) -> &L { it.layout() }
    fn store<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>) -> &S { it.store() }
    fn log<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>) -> &G { it.log() }
    fn options<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>) -> TreeOptions { it.options() }
    fn stats<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>) -> TreeStats { it.stats() }
    fn pages_visited<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>) -> u64 { it.pages_visited() }
    fn replay<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, record: &LoggedRecord<'_>, lsn: Lsn) -> Result<()> { it.replay(record, lsn) }
    fn must_be_unique<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, key: &[u8]) -> bool { it.must_be_unique(key) }
    fn vacuum<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>) -> Result<VacuumReport> { it.vacuum() }
    fn delete_range<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, range: &KeyRange) -> Result<VacuumReport> { it.delete_range(range) }
    fn delete_where<L: NodeLayout, S: PageStore, G: Log>(it: &Tree<L, S, G>, range: &KeyRange, doomed: impl FnMut(Entry<'_>) -> bool) -> Result<VacuumReport> { it.delete_where(range, doomed) }
    fn traits<L, S, G>(it: Tree<L, S, G>) -> impl Send where S: Send, G: Send, L: Send { it }
    fn traits_2<L, S, G>(it: Tree<L, S, G>) -> impl Sync where S: Sync, G: Sync, L: Sync { it }
    fn traits_3<L: NodeLayout, S: PageStore, G: Log>(it: Tree<L, S, G>) -> impl Leaves { it }
    fn traits_4<L: NodeLayout, S: PageStore, G>(it: Tree<L, S, G>) -> impl Debug { it }
}

mod the_tree_format {
    use super::*;
    fn new<L: NodeLayout>(layout: L) -> TreeFormat<L> { TreeFormat::<L>::new(layout) }
    fn traits<L>(it: TreeFormat<L>) -> impl Send where L: Send { it }
    fn traits_2<L>(it: TreeFormat<L>) -> impl Sync where L: Sync { it }
    fn traits_3<L: Clone>(it: TreeFormat<L>) -> impl Clone { it }
    fn traits_4<L: Debug>(it: TreeFormat<L>) -> impl Debug { it }
    fn traits_5<L: NodeLayout>(it: TreeFormat<L>) -> impl PageFormat { it }
}

mod the_tree_options {
    use super::*;
    fn fields_of(it: &TreeOptions) {
        let TreeOptions { fill_factor, uniqueness, .. } = it;
        let _: &u8 = fill_factor;
        let _: &Uniqueness = uniqueness;
    }
    fn new() -> TreeOptions { TreeOptions::new() }
    fn with_fill_factor(it: TreeOptions, fill_factor: u8) -> TreeOptions { it.with_fill_factor(fill_factor) }
    fn with_uniqueness(it: TreeOptions, uniqueness: Uniqueness) -> TreeOptions { it.with_uniqueness(uniqueness) }
    fn traits(it: TreeOptions) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Default { it }
}

mod the_tree_stats {
    use super::*;
    fn fields_of(it: &TreeStats) {
        let TreeStats { pages_visited, splits, aims, splits_without_item, splits_left_incomplete, policy_faults, first_policy_faults, .. } = it;
        let _: &u64 = pages_visited;
        let _: &BTreeMap<String, u64> = splits;
        let _: &BTreeMap<String, u64> = aims;
        let _: &u64 = splits_without_item;
        let _: &u64 = splits_left_incomplete;
        let _: &u64 = policy_faults;
        let _: &Vec<highkey_policy::Fault> = first_policy_faults;
    }
    const fn undecided_constant() -> &'static str { TreeStats::UNDECIDED }
    fn traits(it: TreeStats) -> impl Send + Sync + Clone + Debug + Default + PartialEq { it }
}

mod the_uniqueness {
    use super::*;
    fn variants(it: &Uniqueness) {
        match it {
            Uniqueness::None => {}
            Uniqueness::NullsDistinct => {}
            Uniqueness::NullsNotDistinct => {}
        }
    }
    fn traits(it: Uniqueness) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq { it }
}

mod the_vacuum_report {
    use super::*;
    fn fields_of(it: &VacuumReport) {
        let VacuumReport { entries_removed, pages_freed, .. } = it;
        let _: &u64 = entries_removed;
        let _: &u64 = pages_freed;
    }
    fn traits(it: VacuumReport) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq { it }
}

mod the_leaves {
    use super::*;
    fn schema<X: Leaves>(it: &X) -> &Schema { it.schema() }
    fn as_object(_: &dyn Leaves) {}
}
