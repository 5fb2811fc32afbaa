//! `highkey-hash` as released.

use std::fmt::{Debug, Display};
use std::sync::Arc;
use highkey_core::{Log, LoggedRecord, Lsn, PageFormat, PageStore, RecordKind, Result, Tid, Visibility};
use highkey_key::Schema;
use highkey_hash::*;

#[derive(Clone, Copy, Debug)]
struct Own<X>(X);

use highkey_hash::Fault as _;
const _: usize = MAX_KEY_SIZE;
const _: u32 = MAX_PENDING;
fn call_describe_record(record: &LoggedRecord<'_>) -> Option<String> { describe_record(record) }
fn call_record_name(kind: RecordKind) -> Option<&'static str> { record_name(kind) }

mod the_build_plan {
    use super::*;
    fn new(options: HashOptions) -> BuildPlan { BuildPlan::new(options) }
    fn add<'s>(it: &'s mut BuildPlan, key: &[u8], tid: Tid) -> Result<&'s [u8]> { it.add(key, tid) }
    fn add_all(it: &mut BuildPlan, from: &HashIndex<impl PageStore, impl Log>, keep: impl Fn(Tid) -> bool, take: impl FnMut(&[u8], Tid) -> Result<()>) -> Result<()> { it.add_all(from, keep, take) }
    fn traits(it: BuildPlan) -> impl Send + Sync + Clone + Debug { it }
}

mod the_bulk_loader {
    use super::*;
    fn push<S: PageStore, G: Log>(it: &mut BulkLoader<S, G>, planned: &[u8], tid: Tid) -> Result<()> { it.push(planned, tid) }
    fn finish<S: PageStore, G: Log>(it: BulkLoader<S, G>) -> Result<HashIndex<S, G>> { it.finish() }
    fn traits<S, G>(it: BulkLoader<S, G>) -> impl Send where S: Send, G: Send { it }
    fn traits_2<S, G>(it: BulkLoader<S, G>) -> impl Sync where S: Sync, G: Sync { it }
}

mod the_check_report {
    use super::*;
    fn fields_of(it: &CheckReport) {
        let CheckReport { faults, pages, entries, counted_rows, unfinished, .. } = it;
        let _: &Vec<Fault> = faults;
        let _: &u64 = pages;
        let _: &u64 = entries;
        let _: &i64 = counted_rows;
        let _: &u64 = unfinished;
    }
    fn is_sound(it: &CheckReport) -> bool { it.is_sound() }
    fn traits(it: CheckReport) -> impl Send + Sync + Clone + Debug + Default + PartialEq + Eq + Display { it }
}

mod the_count_rule {
    use super::*;
    fn variants(it: &CountRule) {
        match it {
            CountRule::Locked => {}
            CountRule::Deferred => {}
            _ => {}
        }
    }
    fn traits(it: CountRule) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq { it }
}

mod the_hash_format {
    use super::*;
    fn fields_of(it: &HashFormat) {
        let HashFormat = it;
    }
    fn traits(it: HashFormat) -> impl Send + Sync + Clone + Copy + Debug + Default + PageFormat { it }
}

mod the_hash_index {
    use super::*;
    fn bulk_load<S: PageStore, G: Log>(schema: Schema, store: S, log: G, plan: BuildPlan) -> Result<BulkLoader<S, G>> { HashIndex::<S, G>::bulk_load(schema, store, log, plan) }
    fn build<S: PageStore, G: Log, K: AsRef<[u8]>>(schema: Schema, store: S, log: G, options: HashOptions, entries: impl IntoIterator<Item = (K, Tid)>) -> Result<HashIndex<S, G>> { HashIndex::<S, G>::build::<K>(schema, store, log, options, entries) }
    fn check<S: PageStore, G: Log>(it: &HashIndex<S, G>) -> Result<CheckReport> { it.check() }
    fn set_count_rule<S: PageStore, G: Log>(it: &HashIndex<S, G>, rule: CountRule) { it.set_count_rule(rule) }
    fn count_rule<S: PageStore, G: Log>(it: &HashIndex<S, G>) -> CountRule { it.count_rule() }
    fn create<S: PageStore, G: Log>(schema: Schema, store: S, log: G, options: HashOptions) -> Result<HashIndex<S, G>> { HashIndex::<S, G>::create(schema, store, log, options) }
    fn open<S: PageStore, G: Log>(schema: Schema, store: S, log: G) -> Result<HashIndex<S, G>> { HashIndex::<S, G>::open(schema, store, log) }
    fn set_visibility<S: PageStore, G: Log>(it: &mut HashIndex<S, G>, visibility: Arc<dyn Visibility>) { it.set_visibility(visibility) }
    fn schema<S: PageStore, G: Log>(it: &HashIndex<S, G>) -> &Schema { it.schema() }
    fn store<S: PageStore, G: Log>(it: &HashIndex<S, G>) -> &S { it.store() }
    fn log<S: PageStore, G: Log>(it: &HashIndex<S, G>) -> &G { it.log() }
    fn options<S: PageStore, G: Log>(it: &HashIndex<S, G>) -> HashOptions { it.options() }
    fn replay<S: PageStore, G: Log>(it: &HashIndex<S, G>, record: &LoggedRecord<'_>, lsn: Lsn) -> Result<()> { it.replay(record, lsn) }
    fn first<S: PageStore, G: Log>(it: &HashIndex<S, G>, key: &[u8]) -> Result<Option<Tid>> { it.first(key) }
    fn get<S: PageStore, G: Log>(it: &HashIndex<S, G>, key: &[u8]) -> Result<Vec<Tid>> { it.get(key) }
    fn for_each_match<S: PageStore, G: Log>(it: &HashIndex<S, G>, key: &[u8], visit: impl FnMut(Tid)) -> Result<()> { it.for_each_match(key, visit) }
    fn contains<S: PageStore, G: Log>(it: &HashIndex<S, G>, key: &[u8], tid: Tid) -> Result<bool> { it.contains(key, tid) }
    fn for_each_entry<S: PageStore, G: Log>(it: &HashIndex<S, G>, visit: impl FnMut(&[u8], Tid) -> Result<()>) -> Result<()> { it.for_each_entry(visit) }
    fn stats<S: PageStore, G: Log>(it: &HashIndex<S, G>) -> HashStats { it.stats() }
    fn counted_rows<S: PageStore, G: Log>(it: &HashIndex<S, G>) -> Result<i64> { it.counted_rows() }
    fn shape<S: PageStore, G: Log>(it: &HashIndex<S, G>) -> Result<Shape> { it.shape() }
    fn vacuum<S: PageStore, G: Log>(it: &HashIndex<S, G>) -> Result<VacuumReport> { it.vacuum() }
    fn delete_where<S: PageStore, G: Log>(it: &HashIndex<S, G>, doomed: impl FnMut(&[u8], Tid) -> bool) -> Result<VacuumReport> { it.delete_where(doomed) }
    fn insert<S: PageStore, G: Log>(it: &HashIndex<S, G>, key: &[u8], tid: Tid) -> Result<()> { it.insert(key, tid) }
    fn insert_noted<S: PageStore, G: Log>(it: &HashIndex<S, G>, key: &[u8], tid: Tid, note: &[u8]) -> Result<()> { it.insert_noted(key, tid, note) }
    fn delete<S: PageStore, G: Log>(it: &HashIndex<S, G>, key: &[u8], tid: Tid) -> Result<bool> { it.delete(key, tid) }
    fn delete_noted<S: PageStore, G: Log>(it: &HashIndex<S, G>, key: &[u8], tid: Tid, note: &[u8]) -> Result<bool> { it.delete_noted(key, tid, note) }
    fn accept<S: PageStore, G: Log>(it: &HashIndex<S, G>, key: &[u8]) -> Result<()> { it.accept(key) }
    fn traits<S, G>(it: HashIndex<S, G>) -> impl Send where S: Send, G: Send { it }
    fn traits_2<S, G>(it: HashIndex<S, G>) -> impl Sync where S: Sync, G: Sync { it }
    fn traits_3<S: PageStore, G>(it: HashIndex<S, G>) -> impl Debug { it }
    fn traits_4<S: PageStore, G: Log>(it: HashIndex<S, G>) -> impl IndexHandle<Store = S, Log = G> { it }
}

mod the_hash_options {
    use super::*;
    fn fields_of(it: &HashOptions) {
        let HashOptions { entries_per_bucket, lossy, seed, .. } = it;
        let _: &Option<u32> = entries_per_bucket;
        let _: &bool = lossy;
        let _: &u64 = seed;
    }
    fn new() -> HashOptions { HashOptions::new() }
    fn with_entries_per_bucket(it: HashOptions, entries: u32) -> HashOptions { it.with_entries_per_bucket(entries) }
    fn with_lossy(it: HashOptions, lossy: bool) -> HashOptions { it.with_lossy(lossy) }
    fn with_seed(it: HashOptions, seed: u64) -> HashOptions { it.with_seed(seed) }
    fn validate(it: HashOptions, schema: &Schema) -> Result<()> { it.validate(schema) }
    fn traits(it: HashOptions) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Default { it }
}

mod the_hash_stats {
    use super::*;
    fn fields_of(it: &HashStats) {
        let HashStats { metapage_waits, deferred, splits, splits_interrupted, .. } = it;
        let _: &u64 = metapage_waits;
        let _: &u64 = deferred;
        let _: &u64 = splits;
        let _: &u64 = splits_interrupted;
    }
    fn traits(it: HashStats) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq { it }
}

mod the_session {
    use super::*;
    fn new<H: IndexHandle + Clone>() -> Session<H> { Session::<H>::new() }
    fn insert<H: IndexHandle + Clone>(it: &mut Session<H>, index: &H, key: &[u8], tid: Tid) -> Result<()> { it.insert(index, key, tid) }
    fn insert_noted<H: IndexHandle + Clone>(it: &mut Session<H>, index: &H, key: &[u8], tid: Tid, note: &[u8]) -> Result<()> { it.insert_noted(index, key, tid, note) }
    fn delete<H: IndexHandle + Clone>(it: &mut Session<H>, index: &H, key: &[u8], tid: Tid) -> Result<bool> { it.delete(index, key, tid) }
    fn delete_noted<H: IndexHandle + Clone>(it: &mut Session<H>, index: &H, key: &[u8], tid: Tid, note: &[u8]) -> Result<bool> { it.delete_noted(index, key, tid, note) }
    fn pending<H: IndexHandle + Clone>(it: &Session<H>, index: &H) -> i64 { it.pending(index) }
    fn hand_in<H: IndexHandle + Clone>(it: &mut Session<H>) -> Result<()> { it.hand_in() }
    fn traits<H>(it: Session<H>) -> impl Send where H: Send, H: IndexHandle + Clone { it }
    fn traits_2<H>(it: Session<H>) -> impl Sync where H: Sync, H: IndexHandle + Clone { it }
    fn traits_3<H: IndexHandle + Clone>(it: Session<H>) -> impl Default + Debug { it }
}

mod the_shape {
    use super::*;
    fn fields_of(it: &Shape) {
        let Shape { rows, counted_rows, pages, buckets, overflow_pages, free_pages, longest_chain, entries_per_bucket, density, .. } = it;
        let _: &u64 = rows;
        let _: &i64 = counted_rows;
        let _: &u64 = pages;
        let _: &u64 = buckets;
        let _: &u64 = overflow_pages;
        let _: &u64 = free_pages;
        let _: &u64 = longest_chain;
        let _: &u32 = entries_per_bucket;
        let _: &f64 = density;
    }
    fn traits(it: Shape) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq { it }
}

mod the_vacuum_report {
    use super::*;
    fn fields_of(it: &VacuumReport) {
        let VacuumReport { entries_removed, pages_freed, rows, .. } = it;
        let _: &u64 = entries_removed;
        let _: &u64 = pages_freed;
        let _: &u64 = rows;
    }
    fn traits(it: VacuumReport) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq { it }
}

mod the_index_handle {
    use super::*;
    fn index<X: IndexHandle>(it: &X) -> &HashIndex<X::Store, X::Log> { it.index() }
    fn admit<X: IndexHandle>(it: &X, hand_in: impl FnOnce() -> Result<()>) -> Result<()> { it.admit(hand_in) }
    fn traits<T: IndexHandle>(it: &T) -> impl IndexHandle<Store = T::Store, Log = T::Log> { it }
    fn traits_2<T: IndexHandle>(it: Arc<T>) -> impl IndexHandle<Store = T::Store, Log = T::Log> { it }
    impl<X: IndexHandle> IndexHandle for Own<X> {
        type Store = X::Store;
        type Log = X::Log;
        fn index(&self) -> &HashIndex<Self::Store, Self::Log> { X::index(&self.0) }
    }
}
