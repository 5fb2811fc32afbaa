//! `highkey-wal` as released.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use highkey_core::{Disk, Log, Lsn, Result};
use highkey_wal::*;

const _: usize = MAX_RECORD_BYTES;

mod the_entry {
    use super::*;
    fn fields_of<'a>(it: &Entry<'a>) {
        let Entry { start, end, record_type, payload, .. } = it;
        let _: &Lsn = start;
        let _: &Lsn = end;
        let _: &RecordType = record_type;
        let _: &&'a [u8] = payload;
    }
    fn traits<'a>(it: Entry<'a>) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_log_id {
    use super::*;
    fn fields_of(it: &LogId) {
        let LogId(f0) = it;
        let _: &u128 = f0;
    }
    fn traits(it: LogId) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash + Display { it }
}

mod the_options {
    use super::*;
    fn fields_of(it: &Options) {
        let Options { segment_bytes, spare_bytes, buffer_bytes, .. } = it;
        let _: &u64 = segment_bytes;
        let _: &u64 = spare_bytes;
        let _: &usize = buffer_bytes;
    }
    fn new() -> Options { Options::new() }
    fn with_segment_bytes(it: Options, segment_bytes: u64) -> Options { it.with_segment_bytes(segment_bytes) }
    fn with_spare_bytes(it: Options, spare_bytes: u64) -> Options { it.with_spare_bytes(spare_bytes) }
    fn with_buffer_bytes(it: Options, buffer_bytes: usize) -> Options { it.with_buffer_bytes(buffer_bytes) }
    fn traits(it: Options) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Default { it }
}

mod the_reader {
    use super::*;
    fn open(disk: Arc<dyn Disk>, dir: impl AsRef<Path>, from: Option<Lsn>, synced: Lsn) -> Result<Reader> { Reader::open(disk, dir, from, synced) }
    fn tail(disk: Arc<dyn Disk>, dir: impl AsRef<Path>, from: Option<Lsn>) -> Result<Reader> { Reader::tail(disk, dir, from) }
    fn id(it: &Reader) -> LogId { it.id() }
    fn position(it: &Reader) -> Lsn { it.position() }
    fn known_synced(it: &mut Reader) -> Result<Option<Lsn>> { it.known_synced() }
    fn sync(it: &Reader) -> Result<()> { it.sync() }
    fn next_record(it: &mut Reader) -> Result<Option<Entry<'_>>> { it.next_record() }
    fn copy_to(it: Reader, disk: Arc<dyn Disk>, dir: impl AsRef<Path>, through: Option<Lsn>) -> Result<Lsn> { it.copy_to(disk, dir, through) }
    fn traits(it: Reader) -> impl Send + Sync + Debug { it }
}

mod the_receiver {
    use super::*;
    fn start<R: Read>(input: R) -> Result<Option<Receiver<R>>> { Receiver::<R>::start(input) }
    fn id<R: Read>(it: &Receiver<R>) -> LogId { it.id() }
    fn position<R: Read>(it: &Receiver<R>) -> Lsn { it.position() }
    fn was_cut<R: Read>(it: &Receiver<R>) -> bool { it.was_cut() }
    fn create_log<R: Read>(it: &Receiver<R>, disk: Arc<dyn Disk>, dir: impl AsRef<Path>, options: Options) -> Result<Wal> { it.create_log(disk, dir, options) }
    fn receive<'s, R: Read>(it: &'s mut Receiver<R>, wal: &Wal) -> Result<Option<Records<'s>>> { it.receive(wal) }
    fn traits<R>(it: Receiver<R>) -> impl Send where R: Send { it }
    fn traits_2<R>(it: Receiver<R>) -> impl Sync where R: Sync { it }
    fn traits_3<R: Debug>(it: Receiver<R>) -> impl Debug { it }
}

mod the_record_type {
    use super::*;
    fn fields_of(it: &RecordType) {
        let RecordType(f0) = it;
        let _: &u8 = f0;
    }
    const fn pages_constant() -> RecordType { RecordType::PAGES }
    fn traits(it: RecordType) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash { it }
}

mod the_records {
    use super::*;
    fn traits<'a>(it: Records<'a>) -> impl Send + Sync + Clone + Debug + Iterator<Item = Entry<'a>> { it }
}

mod the_retention {
    use super::*;
    fn new(disk: Arc<dyn Disk>, dir: impl AsRef<Path>) -> Retention { Retention::new(disk, dir) }
    fn hold(it: &Retention, name: &str, from: Lsn) -> Result<()> { it.hold(name, from) }
    fn hold_all(it: &Retention, name: &str) -> Result<()> { it.hold_all(name) }
    fn remove(it: &Retention, name: &str) -> Result<bool> { it.remove(name) }
    fn list(it: &Retention) -> Result<Vec<(String, Lsn)>> { it.list() }
    fn traits(it: Retention) -> impl Send + Sync + Clone + Debug { it }
}

mod the_sender {
    use super::*;
    fn start<W: std::io::Write>(reader: Reader, output: W) -> Result<Sender<W>> { Sender::<W>::start(reader, output) }
    fn position<W: std::io::Write>(it: &Sender<W>) -> Lsn { it.position() }
    fn send<W: std::io::Write>(it: &mut Sender<W>) -> Result<usize> { it.send() }
    fn heartbeat<W: std::io::Write>(it: &mut Sender<W>) -> Result<()> { it.heartbeat() }
    fn traits<W>(it: Sender<W>) -> impl Send where W: Send { it }
    fn traits_2<W>(it: Sender<W>) -> impl Sync where W: Sync { it }
    fn traits_3<W: Debug>(it: Sender<W>) -> impl Debug { it }
}

mod the_wal {
    use super::*;
    fn create(disk: Arc<dyn Disk>, dir: impl AsRef<Path>, options: Options) -> Result<Wal> { Wal::create(disk, dir, options) }
    fn open(disk: Arc<dyn Disk>, dir: impl AsRef<Path>, options: Options, synced: Lsn) -> Result<Wal> { Wal::open(disk, dir, options, synced) }
    fn open_or_create(disk: Arc<dyn Disk>, dir: impl AsRef<Path>, options: Options) -> Result<Wal> { Wal::open_or_create(disk, dir, options) }
    fn id(it: &Wal) -> LogId { it.id() }
    fn end(it: &Wal) -> Lsn { it.end() }
    fn synced(it: &Wal) -> Lsn { it.synced() }
    fn bytes_since(it: &Wal, position: Lsn) -> u64 { it.bytes_since(position) }
    fn check_running(it: &Wal) -> Result<()> { it.check_running() }
    fn stop(it: &Wal, cause: &dyn Display) { it.stop(cause) }
    fn close(it: &Wal) { it.close() }
    fn append_bytes(it: &Wal, record_type: RecordType, payload: &[u8]) -> Result<Lsn> { it.append_bytes(record_type, payload) }
    fn flush_all(it: &Wal) -> Result<Lsn> { it.flush_all() }
    fn read_from(it: &Wal, from: Lsn) -> Result<Reader> { it.read_from(from) }
    fn begin_checkpoint(it: &Wal) -> Result<Lsn> { it.begin_checkpoint() }
    fn release_before(it: &Wal, position: Lsn) -> Result<usize> { it.release_before(position) }
    fn retention(it: &Wal) -> Retention { it.retention() }
    fn work_ahead(it: &Wal) -> Result<()> { it.work_ahead() }
    fn traits(it: Wal) -> impl Send + Sync + Log + Debug { it }
}
