//! `highkey` as released.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io::Read;
use std::ops::RangeBounds;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use highkey::*;

use highkey::raw::Disk as _;
use highkey::raw::FileId as _;
use highkey::raw::PageId as _;
use highkey::raw::KeyBuf as _;
use highkey::raw::KeyRange as _;
use highkey::raw::Entry as _;
use highkey::Error as _;
use highkey::Fault as _;
use highkey::Lsn as _;
use highkey::Result as _;
use highkey::Tid as _;
use highkey::Visibility as _;
use highkey::CountRule as _;
use highkey::HashOptions as _;
use highkey::HashStats as _;
use highkey::HashShape as _;
use highkey::Column as _;
use highkey::ColumnType as _;
use highkey::FromValue as _;
use highkey::FromValues as _;
use highkey::KeyError as _;
use highkey::Schema as _;
use highkey::ToValue as _;
use highkey::ToValues as _;
use highkey::Value as _;
use highkey::CheckDepth as _;
use highkey::Shape as _;
use highkey::TreeStats as _;
use highkey::Uniqueness as _;
use highkey::VacuumReport as _;
use highkey::Registry as _;

mod the_batch {
    use super::*;
    fn insert<'s, 'a>(it: &'s mut Batch<'a>, index: &Index, key: impl ToValues, row: impl Into<Tid>) -> Result<&'s mut Batch<'a>> { it.insert(index, key, row) }
    fn insert_with<'s, 'a>(it: &'s mut Batch<'a>, index: &Index, key: impl ToValues, row: impl Into<Tid>, included: impl ToValues) -> Result<&'s mut Batch<'a>> { it.insert_with(index, key, row, included) }
    fn put<'s, 'a>(it: &'s mut Batch<'a>, index: &Index, key: impl ToValues, row: impl Into<Tid>, included: impl ToValues) -> Result<&'s mut Batch<'a>> { it.put(index, key, row, included) }
    fn delete<'s, 'a>(it: &'s mut Batch<'a>, index: &Index, key: impl ToValues, row: impl Into<Tid>) -> Result<&'s mut Batch<'a>> { it.delete(index, key, row) }
    fn insert_encoded<'s, 'a>(it: &'s mut Batch<'a>, index: &Index, entry: raw::Entry<'_>) -> Result<&'s mut Batch<'a>> { it.insert_encoded(index, entry) }
    fn delete_encoded<'s, 'a>(it: &'s mut Batch<'a>, index: &Index, key: &[u8], row: Tid) -> Result<&'s mut Batch<'a>> { it.delete_encoded(index, key, row) }
    fn len<'a>(it: &Batch<'a>) -> usize { it.len() }
    fn is_empty<'a>(it: &Batch<'a>) -> bool { it.is_empty() }
    fn apply<'a>(it: Batch<'a>) -> Result<()> { it.apply() }
    fn commit<'a>(it: Batch<'a>) -> Result<()> { it.commit() }
    fn traits<'a>(it: Batch<'a>) -> impl Send + Sync { it }
    fn traits_2(it: Batch<'_>) -> impl Debug { it }
}

mod the_check_report {
    use super::*;
    fn fields_of(it: &CheckReport) {
        let CheckReport { faults, pages, entries, unfinished, .. } = it;
        let _: &Vec<Fault> = faults;
        let _: &u64 = pages;
        let _: &u64 = entries;
        let _: &u64 = unfinished;
    }
    fn is_sound(it: &CheckReport) -> bool { it.is_sound() }
    fn traits(it: CheckReport) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + Display + From<highkey_nbtree::CheckReport> { it }
    fn traits_2(it: CheckReport) -> impl From<highkey_hash::CheckReport> { it }
}

mod the_database {
    use super::*;
    fn open(folder: impl AsRef<Path>) -> Result<Database> { Database::open(folder) }
    fn path(it: &Database) -> &Path { it.path() }
    fn create_index(it: &Database, name: &str, options: impl Into<IndexOptions>) -> Result<Index> { it.create_index(name, options) }
    fn ensure_index(it: &Database, name: &str, options: impl Into<IndexOptions>) -> Result<Index> { it.ensure_index(name, options) }
    fn build_index(it: &Database, name: &str, options: impl Into<IndexOptions>) -> Result<IndexBuilder> { it.build_index(name, options) }
    fn index(it: &Database, name: &str) -> Result<Index> { it.index(name) }
    fn index_names(it: &Database) -> Vec<String> { it.index_names() }
    fn drop_index(it: &Database, name: &str) -> Result<()> { it.drop_index(name) }
    fn batch(it: &Database) -> Batch<'_> { it.batch() }
    fn commit(it: &Database) -> Result<()> { it.commit() }
    fn sync(it: &Database) -> Result<()> { it.sync() }
    fn checkpoint(it: &Database) -> Result<()> { it.checkpoint() }
    fn position(it: &Database) -> Lsn { it.position() }
    fn source(it: &Database) -> Source { it.source() }
    fn stats(it: &Database) -> Stats { it.stats() }
    fn close(it: Database) -> Result<()> { it.close() }
    fn session(it: &Database) -> Session { it.session() }
    fn traits(it: Database) -> impl Send + Sync + Clone + Debug { it }
}

mod the_index {
    use super::*;
    fn get_all(it: &Index, key: impl ToValues) -> Result<Vec<Tid>> { it.get_all(key) }
    fn for_each(it: &Index, visit: impl FnMut(Row<'_>) -> Result<()>) -> Result<()> { it.for_each(visit) }
    fn hash_shape(it: &Index) -> Result<HashShape> { it.hash_shape() }
    fn hash_stats(it: &Index) -> Result<HashStats> { it.hash_stats() }
    fn set_count_rule(it: &Index, rule: CountRule) -> Result<()> { it.set_count_rule(rule) }
    fn outline(it: &Index) -> Result<Vec<raw::PageSummary>> { it.outline() }
    fn inspect(it: &Index, id: raw::PageId) -> Result<raw::PageContents> { it.inspect(id) }
    fn vacuum(it: &Index) -> Result<VacuumReport> { it.vacuum() }
    fn delete_range<K: ToValues>(it: &Index, bounds: impl RangeBounds<K>) -> Result<VacuumReport> { it.delete_range::<K>(bounds) }
    fn delete_where(it: &Index, doomed: impl FnMut(Row<'_>) -> bool) -> Result<VacuumReport> { it.delete_where(doomed) }
    fn reindex(it: &Index, options: IndexOptions) -> Result<()> { it.reindex(options) }
    fn set_policy(it: &Index, chain: &str) -> Result<()> { it.set_policy(chain) }
    fn policy(it: &Index) -> String { it.policy() }
    fn policy_warning(it: &Index) -> Option<String> { it.policy_warning() }
    fn stats(it: &Index) -> Result<TreeStats> { it.stats() }
    fn shape(it: &Index) -> Result<Shape> { it.shape() }
    fn check(it: &Index, depth: CheckDepth) -> Result<CheckReport> { it.check(depth) }
    fn path(it: &Index) -> Result<PathBuf> { it.path() }
    fn get(it: &Index, key: impl ToValues) -> Result<Option<Tid>> { it.get(key) }
    fn get_encoded(it: &Index, key: &[u8]) -> Result<Option<Tid>> { it.get_encoded(key) }
    fn get_each(it: &Index, keys: impl IntoIterator<Item: ToValues>) -> Result<Vec<Option<Tid>>> { it.get_each(keys) }
    fn value<T: for<'a> FromValues<'a>>(it: &Index, key: impl ToValues) -> Result<Option<T>> { it.value::<T>(key) }
    fn contains(it: &Index, key: impl ToValues, row: impl Into<Tid>) -> Result<bool> { it.contains(key, row) }
    fn first<K: for<'a> FromValues<'a>>(it: &Index) -> Result<Option<(K, Tid)>> { it.first::<K>() }
    fn last<K: for<'a> FromValues<'a>>(it: &Index) -> Result<Option<(K, Tid)>> { it.last::<K>() }
    fn scan(it: &Index) -> Result<Scan> { it.scan() }
    fn prefix(it: &Index, leading: impl ToValues) -> Result<Scan> { it.prefix(leading) }
    fn range<K: ToValues>(it: &Index, bounds: impl RangeBounds<K>) -> Result<Scan> { it.range::<K>(bounds) }
    fn scan_encoded(it: &Index, range: raw::KeyRange) -> Result<Scan> { it.scan_encoded(range) }
    fn any_of(it: &Index, keys: impl IntoIterator<Item: ToValues>) -> Result<MultiScan> { it.any_of(keys) }
    fn skip_scan<K: ToValues>(it: &Index, skipped: usize, bounds: impl RangeBounds<K>) -> Result<MultiScan> { it.skip_scan::<K>(skipped, bounds) }
    fn highest_tid(it: &Index) -> Result<Option<Tid>> { it.highest_tid() }
    fn name(it: &Index) -> &str { it.name() }
    fn schema(it: &Index) -> &Schema { it.schema() }
    fn options(it: &Index) -> IndexOptions { it.options() }
    fn insert(it: &Index, key: impl ToValues, row: impl Into<Tid>) -> Result<bool> { it.insert(key, row) }
    fn insert_with(it: &Index, key: impl ToValues, row: impl Into<Tid>, included: impl ToValues) -> Result<bool> { it.insert_with(key, row, included) }
    fn insert_encoded(it: &Index, entry: raw::Entry<'_>) -> Result<bool> { it.insert_encoded(entry) }
    fn put(it: &Index, key: impl ToValues, row: impl Into<Tid>, included: impl ToValues) -> Result<()> { it.put(key, row, included) }
    fn delete(it: &Index, key: impl ToValues, row: impl Into<Tid>) -> Result<bool> { it.delete(key, row) }
    fn delete_encoded(it: &Index, key: &[u8], row: Tid) -> Result<bool> { it.delete_encoded(key, row) }
    fn traits(it: Index) -> impl Send + Sync + Clone + Debug { it }
}

mod the_index_builder {
    use super::*;
    fn push(it: &mut IndexBuilder, key: impl ToValues, row: impl Into<Tid>) -> Result<()> { it.push(key, row) }
    fn push_with(it: &mut IndexBuilder, key: impl ToValues, row: impl Into<Tid>, included: impl ToValues) -> Result<()> { it.push_with(key, row, included) }
    fn push_encoded(it: &mut IndexBuilder, entry: raw::Entry<'_>) -> Result<()> { it.push_encoded(entry) }
    fn finish(it: IndexBuilder) -> Result<Index> { it.finish() }
    fn traits(it: IndexBuilder) -> impl Send + Sync + Debug { it }
}

mod the_index_options {
    use super::*;
    fn new(schema: impl Display) -> IndexOptions { IndexOptions::new(schema) }
    fn unique(it: IndexOptions) -> IndexOptions { it.unique() }
    fn with_uniqueness(it: IndexOptions, uniqueness: Uniqueness) -> IndexOptions { it.with_uniqueness(uniqueness) }
    fn with_layout(it: IndexOptions, layout: Layout) -> IndexOptions { it.with_layout(layout) }
    fn with_fill_factor(it: IndexOptions, percent: u8) -> IndexOptions { it.with_fill_factor(percent) }
    fn with_deduplication(it: IndexOptions, deduplication: bool) -> IndexOptions { it.with_deduplication(deduplication) }
    fn with_policy(it: IndexOptions, chain: impl Into<String>) -> IndexOptions { it.with_policy(chain) }
    fn uniqueness(it: &IndexOptions) -> Uniqueness { it.uniqueness() }
    fn layout(it: &IndexOptions) -> Layout { it.layout() }
    fn fill_factor(it: &IndexOptions) -> u8 { it.fill_factor() }
    fn deduplication(it: &IndexOptions) -> bool { it.deduplication() }
    fn policy(it: &IndexOptions) -> Option<&str> { it.policy() }
    fn hashed(it: IndexOptions) -> IndexOptions { it.hashed() }
    fn with_hash(it: IndexOptions, options: HashOptions) -> IndexOptions { it.with_hash(options) }
    fn hash(it: &IndexOptions) -> Option<HashOptions> { it.hash() }
    fn traits(it: IndexOptions) -> impl Send + Sync + Clone + Debug + From<&'static str> { it }
    fn traits_2(it: IndexOptions) -> impl From<String> { it }
    fn traits_3(it: IndexOptions) -> impl From<Schema> { it }
    fn traits_4(it: IndexOptions) -> impl From<&'static Schema> { it }
}

mod the_layout {
    use super::*;
    fn variants(it: &Layout) {
        match it {
            Layout::Packed => {}
            Layout::Postgres => {}
            _ => {}
        }
    }
    const fn all_constant() -> &'static [Layout] { Layout::ALL }
    fn name(it: Layout) -> &'static str { it.name() }
    fn traits(it: Layout) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + Display + FromStr<Err = Error> { it }
}

mod the_multi_scan {
    use super::*;
    fn next_row(it: &mut MultiScan) -> Result<Option<Row<'_>>> { it.next_row() }
    fn map_rows<T>(it: MultiScan, read: impl FnMut(Row<'_>) -> Result<T>) -> impl Iterator<Item = Result<T>> { it.map_rows::<T>(read) }
    fn tids(it: MultiScan) -> impl Iterator<Item = Result<Tid>> { it.tids() }
    fn keys<K: for<'a> FromValues<'a>>(it: MultiScan) -> impl Iterator<Item = Result<(K, Tid)>> { it.keys::<K>() }
    fn traits(it: MultiScan) -> impl Send + Sync + Debug { it }
}

mod the_options {
    use super::*;
    fn new() -> Options { Options::new() }
    fn with_cache_bytes(it: Options, cache_bytes: usize) -> Options { it.with_cache_bytes(cache_bytes) }
    fn with_checkpoint_bytes(it: Options, checkpoint_bytes: u64) -> Options { it.with_checkpoint_bytes(checkpoint_bytes) }
    fn with_commit_delay(it: Options, delay: Duration) -> Options { it.with_commit_delay(delay) }
    fn with_background_threads(it: Options, background: bool) -> Options { it.with_background_threads(background) }
    fn with_create(it: Options, create: bool) -> Options { it.with_create(create) }
    fn with_consistency_checks(it: Options, consistency_checks: bool) -> Options { it.with_consistency_checks(consistency_checks) }
    fn with_log_segment_bytes(it: Options, bytes: u64) -> Options { it.with_log_segment_bytes(bytes) }
    fn with_registry(it: Options, registry: Registry) -> Options { it.with_registry(registry) }
    fn with_visibility(it: Options, index: &str, rows: impl Visibility + 'static) -> Options { it.with_visibility(index, rows) }
    fn with_disk(it: Options, disk: Arc<dyn raw::Disk>) -> Options { it.with_disk(disk) }
    fn open(it: &Options, folder: impl AsRef<Path>) -> Result<Database> { it.open(folder) }
    fn open_read_only(it: &Options, folder: impl AsRef<Path>) -> Result<Database> { it.open_read_only(folder) }
    fn open_standby(it: &Options, folder: impl AsRef<Path>) -> Result<Standby> { it.open_standby(folder) }
    fn salvage(it: &Options, folder: impl AsRef<Path>) -> Result<(Database, Vec<String>)> { it.salvage(folder) }
    fn traits(it: Options) -> impl Send + Sync + Clone + Default + Debug { it }
}

mod the_row {
    use super::*;
    fn tid<'a>(it: &Row<'a>) -> Tid { it.tid() }
    fn key<'a, T: FromValues<'a>>(it: &Row<'a>) -> Result<T> { it.key::<T>() }
    fn included<'a, T: FromValues<'a>>(it: &Row<'a>) -> Result<T> { it.included::<T>() }
    fn encoded<'a>(it: &Row<'a>) -> raw::Entry<'a> { it.encoded() }
    fn traits<'a>(it: Row<'a>) -> impl Send + Sync + Clone + Copy + Debug { it }
    fn traits_2(it: Row<'_>) -> impl Display { it }
}

mod the_scan {
    use super::*;
    fn next_row(it: &mut Scan) -> Result<Option<Row<'_>>> { it.next_row() }
    fn next_rows(it: &mut Scan, most: usize) -> Result<impl ExactSizeIterator<Item = Row<'_>>> { it.next_rows(most) }
    fn next_row_back(it: &mut Scan) -> Result<Option<Row<'_>>> { it.next_row_back() }
    fn seek(it: &mut Scan, leading: impl ToValues) -> Result<()> { it.seek(leading) }
    fn report_dead(it: &mut Scan) { it.report_dead() }
    fn map_rows<T>(it: Scan, read: impl FnMut(Row<'_>) -> Result<T>) -> impl DoubleEndedIterator<Item = Result<T>> { it.map_rows::<T>(read) }
    fn tids(it: Scan) -> impl DoubleEndedIterator<Item = Result<Tid>> { it.tids() }
    fn keys<K: for<'a> FromValues<'a>>(it: Scan) -> impl DoubleEndedIterator<Item = Result<(K, Tid)>> { it.keys::<K>() }
    fn traits(it: Scan) -> impl Send + Sync + Debug { it }
}

mod the_session {
    use super::*;
    fn insert(it: &mut Session, index: &Index, key: impl ToValues, row: impl Into<Tid>) -> Result<bool> { it.insert(index, key, row) }
    fn insert_encoded(it: &mut Session, index: &Index, entry: raw::Entry<'_>) -> Result<bool> { it.insert_encoded(index, entry) }
    fn delete(it: &mut Session, index: &Index, key: impl ToValues, row: impl Into<Tid>) -> Result<bool> { it.delete(index, key, row) }
    fn delete_encoded(it: &mut Session, index: &Index, key: &[u8], row: Tid) -> Result<bool> { it.delete_encoded(index, key, row) }
    fn end(it: Session) -> Result<()> { it.end() }
    fn traits(it: Session) -> impl Send + Sync + Debug { it }
}

mod the_shipper {
    use super::*;
    fn catch_up<W: std::io::Write>(it: &mut Shipper<W>) -> Result<u64> { it.catch_up() }
    fn send<W: std::io::Write>(it: &mut Shipper<W>) -> Result<usize> { it.send() }
    fn heartbeat<W: std::io::Write>(it: &mut Shipper<W>) -> Result<()> { it.heartbeat() }
    fn position<W: std::io::Write>(it: &Shipper<W>) -> Lsn { it.position() }
    fn acknowledge<W: std::io::Write>(it: &Shipper<W>, stored: Lsn) -> Result<()> { it.acknowledge(stored) }
    fn traits<W>(it: Shipper<W>) -> impl Send where W: Send { it }
    fn traits_2<W>(it: Shipper<W>) -> impl Sync where W: Sync { it }
    fn traits_3<W>(it: Shipper<W>) -> impl Debug { it }
}

mod the_source {
    use super::*;
    fn new(folder: impl AsRef<Path>) -> Source { Source::new(folder) }
    fn on_disk(disk: Arc<dyn raw::Disk>, folder: impl AsRef<Path>) -> Source { Source::on_disk(disk, folder) }
    fn backup(it: &Source, to: impl AsRef<Path>) -> Result<Lsn> { it.backup(to) }
    fn backup_for_standby(it: &Source, to: impl AsRef<Path>, standby: &str) -> Result<Lsn> { it.backup_for_standby(to, standby) }
    fn ship<W: std::io::Write>(it: &Source, standby: &str, from: Option<Lsn>, to: W) -> Result<Shipper<W>> { it.ship::<W>(standby, from, to) }
    fn markers(it: &Source) -> Result<Vec<(String, Lsn)>> { it.markers() }
    fn release(it: &Source, marker: &str) -> Result<bool> { it.release(marker) }
    fn records(it: &Source, from: Option<Lsn>) -> Result<raw::LogRecords> { it.records(from) }
    fn traits(it: Source) -> impl Send + Sync + Clone + Debug { it }
}

mod the_standby {
    use super::*;
    fn open(folder: impl AsRef<Path>) -> Result<Standby> { Standby::open(folder) }
    fn database(it: &Standby) -> Database { it.database() }
    fn position(it: &Standby) -> Lsn { it.position() }
    fn follow(it: &mut Standby, stream: impl Read) -> Result<Lsn> { it.follow(stream) }
    fn follow_with(it: &mut Standby, stream: impl Read, proceed: impl FnMut(Lsn) -> bool) -> Result<Lsn> { it.follow_with(stream, proceed) }
    fn promote(it: Standby) -> Result<Database> { it.promote() }
    fn traits(it: Standby) -> impl Send + Sync + Debug { it }
}

mod the_stats {
    use super::*;
    fn fields_of(it: &Stats) {
        let Stats { pages_visited, cache_hits, cache_misses, evictions, pages_written, latch_waits, log_bytes, checkpoints, records_replayed, pages_compared, batches_finished, .. } = it;
        let _: &u64 = pages_visited;
        let _: &u64 = cache_hits;
        let _: &u64 = cache_misses;
        let _: &u64 = evictions;
        let _: &u64 = pages_written;
        let _: &u64 = latch_waits;
        let _: &u64 = log_bytes;
        let _: &u64 = checkpoints;
        let _: &u64 = records_replayed;
        let _: &u64 = pages_compared;
        let _: &u64 = batches_finished;
    }
    fn traits(it: Stats) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq { it }
}

mod the_raw_log_record {
    use super::*;
    fn fields_of(it: &raw::LogRecord) {
        let raw::LogRecord { lsn, bytes, image_bytes, name, file, detail, .. } = it;
        let _: &Lsn = lsn;
        let _: &u64 = bytes;
        let _: &u64 = image_bytes;
        let _: &&'static str = name;
        let _: &Option<raw::FileId> = file;
        let _: &String = detail;
    }
    fn traits(it: raw::LogRecord) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + Display { it }
}

mod the_raw_log_records {
    use super::*;
    fn totals(it: &raw::LogRecords) -> &BTreeMap<&'static str, raw::RecordTotals> { it.totals() }
    fn traits(it: raw::LogRecords) -> impl Send + Sync + Debug + Iterator<Item = std::result::Result<raw::LogRecord, Error>> { it }
}

mod the_raw_page_contents {
    use super::*;
    fn fields_of(it: &raw::PageContents) {
        let raw::PageContents { summary, lines, .. } = it;
        let _: &raw::PageSummary = summary;
        let _: &Vec<String> = lines;
    }
    fn traits(it: raw::PageContents) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + Display { it }
}

mod the_raw_page_summary {
    use super::*;
    fn fields_of(it: &raw::PageSummary) {
        let raw::PageSummary { page, level, left, right, flags, items, free_bytes, high_key, lsn, .. } = it;
        let _: &raw::PageId = page;
        let _: &u32 = level;
        let _: &Option<raw::PageId> = left;
        let _: &Option<raw::PageId> = right;
        let _: &Vec<&'static str> = flags;
        let _: &usize = items;
        let _: &usize = free_bytes;
        let _: &Option<String> = high_key;
        let _: &Lsn = lsn;
    }
    fn traits(it: raw::PageSummary) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + Display { it }
}

mod the_raw_record_totals {
    use super::*;
    fn fields_of(it: &raw::RecordTotals) {
        let raw::RecordTotals { records, bytes, image_bytes, .. } = it;
        let _: &u64 = records;
        let _: &u64 = bytes;
        let _: &u64 = image_bytes;
    }
    fn traits(it: raw::RecordTotals) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq { it }
}
