//! `highkey-core` as released.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io::ErrorKind;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use highkey_core::*;

#[derive(Clone, Copy, Debug)]
struct Own<X>(X);

const _: usize = MAX_RECORD_PAGES;
const _: usize = PAGE_HEADER_SIZE;
const _: usize = PAGE_SIZE;
fn alias_result<T, E>(it: Result<T, E>) -> std::result::Result<T, E> { it }
fn call_change_pages<W: WriteGuard>(log: &(impl Log + ?Sized), label: Label<'_>, format: &(impl PageFormat + ?Sized), edits: &mut [(&mut W, Edit<'_>)]) -> Result<Lsn> { change_pages::<W>(log, label, format, edits) }
fn call_replay<S: PageStore>(store: &S, format: &(impl PageFormat + ?Sized), record: &LoggedRecord<'_>, lsn: Lsn) -> Result<()> { replay::<S>(store, format, record, lsn) }

mod the_access {
    use super::*;
    fn variants(it: &Access) {
        match it {
            Access::Normal => {}
            Access::Scan => {}
            Access::Snapshot => {}
            _ => {}
        }
    }
    fn traits(it: Access) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_counting_log {
    use super::*;
    fn new() -> CountingLog { CountingLog::new() }
    fn bytes(it: &CountingLog) -> u64 { it.bytes() }
    fn traits(it: CountingLog) -> impl Send + Sync + Debug + Default + Log { it }
}

mod the_damage {
    use super::*;
    fn unless(sound: bool, otherwise: &'static str) -> Result<(), Damage> { Damage::unless(sound, otherwise) }
    fn traits(it: Damage) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + Display + From<&'static str> { it }
    fn traits_2(it: Damage) -> impl From<String> { it }
}

mod the_edit {
    use super::*;
    fn variants<'a>(it: &Edit<'a>) {
        match it {
            Edit::Replace(f0) => { let _: &&'a Page = f0; }
            Edit::Patch(f0) => { let _: &&'a [u8] = f0; }
        }
    }
    fn traits<'a>(it: Edit<'a>) -> impl Send + Sync + Clone + Copy + Debug { it }
}

mod the_epoch {
    use super::*;
    fn enter() -> Epoch { Epoch::enter() }
    fn traits(it: Epoch) -> impl Debug { it }
}

mod the_error {
    use super::*;
    fn variants(it: &Error) {
        match it {
            Error::Io { action, path, cause } => { let _: &&'static str = action; let _: &PathBuf = path; let _: &std::io::Error = cause; }
            Error::Corrupt { file, page, damage } => { let _: &PathBuf = file; let _: &PageId = page; let _: &Damage = damage; }
            Error::CorruptFile { file, offset, damage } => { let _: &PathBuf = file; let _: &u64 = offset; let _: &Damage = damage; }
            Error::Unsupported { file, what } => { let _: &PathBuf = file; let _: &String = what; }
            Error::Locked { path } => { let _: &PathBuf = path; }
            Error::PoolExhausted { frames } => { let _: &usize = frames; }
            Error::KeyTooLarge { size, limit } => { let _: &usize = size; let _: &usize = limit; }
            Error::DuplicateKey { key, holder } => { let _: &String = key; let _: &Tid = holder; }
            Error::Stopped { cause } => { let _: &String = cause; }
            Error::NoSuchIndex { name } => { let _: &String = name; }
            Error::IndexExists { name } => { let _: &String = name; }
            Error::ReadOnly { path } => { let _: &PathBuf = path; }
            Error::Closed => {}
            Error::InvalidInput(f0) => { let _: &String = f0; }
            _ => {}
        }
    }
    fn io(action: &'static str, path: &Path, cause: std::io::Error) -> Error { Error::io(action, path, cause) }
    fn corrupt(file: &Path, page: PageId, damage: impl Into<Damage>) -> Error { Error::corrupt(file, page, damage) }
    fn io_kind(it: &Error) -> Option<ErrorKind> { it.io_kind() }
    fn traits(it: Error) -> impl Send + Sync + Debug + std::error::Error + Display { it }
}

mod the_fault {
    use super::*;
    fn fields_of(it: &Fault) {
        let Fault { page, problem, .. } = it;
        let _: &PageId = page;
        let _: &String = problem;
    }
    fn new(page: PageId, problem: impl Display) -> Fault { Fault::new(page, problem) }
    fn traits(it: Fault) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + Display { it }
}

mod the_file_id {
    use super::*;
    fn fields_of(it: &FileId) {
        let FileId(f0) = it;
        let _: &u32 = f0;
    }
    fn traits(it: FileId) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + Display { it }
}

mod the_label {
    use super::*;
    fn fields_of<'a>(it: &Label<'a>) {
        let Label { kind, file, note, .. } = it;
        let _: &RecordKind = kind;
        let _: &FileId = file;
        let _: &&'a [u8] = note;
    }
    fn new<'a>(kind: RecordKind, file: FileId) -> Label<'a> { Label::<'a>::new(kind, file) }
    fn with_note<'a>(it: Label<'a>, note: &'a [u8]) -> Label<'a> { it.with_note(note) }
    fn traits<'a>(it: Label<'a>) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_lock_mode {
    use super::*;
    fn variants(it: &LockMode) {
        match it {
            LockMode::Shared => {}
            LockMode::Exclusive => {}
        }
    }
    fn traits(it: LockMode) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_logged {
    use super::*;
    fn traits(it: Logged) -> impl Send + Sync + Debug { it }
}

mod the_logged_change {
    use super::*;
    fn fields_of<'a>(it: &LoggedChange<'a>) {
        let LoggedChange { id, image, patch, .. } = it;
        let _: &PageId = id;
        let _: &Option<PageImage<'a>> = image;
        let _: &&'a [u8] = patch;
    }
    fn traits<'a>(it: LoggedChange<'a>) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_logged_record {
    use super::*;
    fn decode<'a>(input: &'a [u8]) -> std::result::Result<LoggedRecord<'a>, Damage> { LoggedRecord::<'a>::decode(input) }
    fn label<'a>(it: &LoggedRecord<'a>) -> Label<'a> { it.label() }
    fn changes<'s, 'a>(it: &'s LoggedRecord<'a>) -> &'s [LoggedChange<'a>] { it.changes() }
    fn traits<'a>(it: LoggedRecord<'a>) -> impl Send + Sync + Clone + Debug + PartialEq + Eq { it }
}

mod the_lsn {
    use super::*;
    fn fields_of(it: &Lsn) {
        let Lsn(f0) = it;
        let _: &u64 = f0;
    }
    fn traits(it: Lsn) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + Display { it }
}

mod the_memory_store {
    use super::*;
    fn new() -> MemoryStore { MemoryStore::new() }
    fn traits(it: MemoryStore) -> impl Send + Sync + Debug + Default + PageStore { it }
}

mod the_open_mode {
    use super::*;
    fn variants(it: &OpenMode) {
        match it {
            OpenMode::Read => {}
            OpenMode::Write => {}
            OpenMode::Create => {}
        }
    }
    fn traits(it: OpenMode) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_os_disk {
    use super::*;
    fn fields_of(it: &OsDisk) {
        let OsDisk = it;
    }
    fn traits(it: OsDisk) -> impl Send + Sync + Clone + Copy + Debug + Default + Disk { it }
}

mod the_page {
    use super::*;
    const fn zero_constant() -> Page { Page::ZERO }
    fn boxed() -> Box<Page> { Page::boxed() }
    fn bytes(it: &Page) -> &[u8; 8192] { it.bytes() }
    fn bytes_mut(it: &mut Page) -> &mut [u8; 8192] { it.bytes_mut() }
    fn put(it: &mut Page, at: usize, bytes: &[u8]) { it.put(at, bytes) }
    fn u16_at(it: &Page, at: usize) -> u16 { it.u16_at(at) }
    fn set_u16(it: &mut Page, at: usize, value: u16) { it.set_u16(at, value) }
    fn u32_at(it: &Page, at: usize) -> u32 { it.u32_at(at) }
    fn set_u32(it: &mut Page, at: usize, value: u32) { it.set_u32(at, value) }
    fn u64_at(it: &Page, at: usize) -> u64 { it.u64_at(at) }
    fn set_u64(it: &mut Page, at: usize, value: u64) { it.set_u64(at, value) }
    fn lsn(it: &Page) -> Lsn { it.lsn() }
    fn set_lsn(it: &mut Page, lsn: Lsn) { it.set_lsn(lsn) }
    fn hole(it: &Page) -> Range<usize> { it.hole() }
    fn set_hole(it: &mut Page, hole: Range<usize>) { it.set_hole(hole) }
    fn has_sound_hole(it: &Page) -> bool { it.has_sound_hole() }
    fn special(it: &Page) -> usize { it.special() }
    fn set_special(it: &mut Page, at: usize) { it.set_special(at) }
    fn tag(it: &Page) -> u16 { it.tag() }
    fn set_tag(it: &mut Page, tag: u16) { it.set_tag(tag) }
    fn seal(it: &mut Page, id: PageId) { it.seal(id) }
    fn unseal(it: &mut Page, id: PageId) -> std::result::Result<(), Damage> { it.unseal(id) }
    fn traits(it: Page) -> impl Send + Sync + Clone + PartialEq + Eq + Debug { it }
}

mod the_page_change {
    use super::*;
    fn fields_of<'a>(it: &PageChange<'a>) {
        let PageChange { id, before, edit } = it;
        let _: &PageId = id;
        let _: &&'a Page = before;
        let _: &Edit<'a> = edit;
    }
    fn traits<'a>(it: PageChange<'a>) -> impl Send + Sync + Clone + Copy + Debug { it }
}

mod the_page_id {
    use super::*;
    fn fields_of(it: &PageId) {
        let PageId(f0) = it;
        let _: &u32 = f0;
    }
    const fn meta_constant() -> PageId { PageId::META }
    fn from_link(link: u32) -> Option<PageId> { PageId::from_link(link) }
    fn to_link(page: Option<PageId>) -> u32 { PageId::to_link(page) }
    fn traits(it: PageId) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + Display { it }
}

mod the_page_image {
    use super::*;
    fn size<'a>(it: &PageImage<'a>) -> usize { it.size() }
    fn restore<'a>(it: &PageImage<'a>, page: &mut Page) { it.restore(page) }
    fn traits<'a>(it: PageImage<'a>) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_record {
    use super::*;
    fn new<'a>(label: Label<'a>, changes: &'a [PageChange<'a>]) -> Record<'a> { Record::<'a>::new(label, changes) }
    fn label<'a>(it: &Record<'a>) -> Label<'a> { it.label() }
    fn changes<'a>(it: &Record<'a>) -> &'a [PageChange<'a>] { it.changes() }
    fn encoded_len<'a>(it: &Record<'a>, checkpoint: Option<Lsn>) -> usize { it.encoded_len(checkpoint) }
    fn encode<'a>(it: &Record<'a>, checkpoint: Option<Lsn>, out: &mut Vec<u8>) { it.encode(checkpoint, out) }
    fn traits<'a>(it: Record<'a>) -> impl Send + Sync + Clone + Copy + Debug { it }
}

mod the_record_kind {
    use super::*;
    fn fields_of(it: &RecordKind) {
        let RecordKind(f0) = it;
        let _: &u8 = f0;
    }
    fn traits(it: RecordKind) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash { it }
}

mod the_tid {
    use super::*;
    fn fields_of(it: &Tid) {
        let Tid(f0) = it;
        let _: &u64 = f0;
    }
    fn traits(it: Tid) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + Display + From<u64> { it }
}

mod the_whole_pages {
    use super::*;
    fn fields_of(it: &WholePages) {
        let WholePages = it;
    }
    fn traits(it: WholePages) -> impl Send + Sync + Clone + Copy + Debug + Default + PageFormat { it }
}

mod the_disk {
    use super::*;
    fn anchor<X: Disk>(it: &X, path: &Path) -> PathBuf { it.anchor(path) }
    fn open<X: Disk>(it: &X, path: &Path, mode: OpenMode) -> Result<Box<dyn DiskFile>> { it.open(path, mode) }
    fn create_dir<X: Disk>(it: &X, path: &Path) -> Result<()> { it.create_dir(path) }
    fn list<X: Disk>(it: &X, dir: &Path) -> Result<Vec<String>> { it.list(dir) }
    fn rename<X: Disk>(it: &X, from: &Path, to: &Path) -> Result<()> { it.rename(from, to) }
    fn remove<X: Disk>(it: &X, path: &Path) -> Result<()> { it.remove(path) }
    fn sync_dir<X: Disk>(it: &X, dir: &Path) -> Result<()> { it.sync_dir(dir) }
    fn lock<X: Disk>(it: &X, path: &Path, mode: LockMode) -> Result<Box<dyn FileLock>> { it.lock(path, mode) }
    fn as_object(_: &dyn Disk) {}
    impl<X: Disk> Disk for Own<X> {
        fn open(&self, path: &Path, mode: OpenMode) -> Result<Box<dyn DiskFile>> { X::open(&self.0, path, mode) }
        fn create_dir(&self, path: &Path) -> Result<()> { X::create_dir(&self.0, path) }
        fn list(&self, dir: &Path) -> Result<Vec<String>> { X::list(&self.0, dir) }
        fn rename(&self, from: &Path, to: &Path) -> Result<()> { X::rename(&self.0, from, to) }
        fn remove(&self, path: &Path) -> Result<()> { X::remove(&self.0, path) }
        fn sync_dir(&self, dir: &Path) -> Result<()> { X::sync_dir(&self.0, dir) }
        fn lock(&self, path: &Path, mode: LockMode) -> Result<Box<dyn FileLock>> { X::lock(&self.0, path, mode) }
    }
}

mod the_disk_file {
    use super::*;
    fn path<X: DiskFile>(it: &X) -> &Path { it.path() }
    fn read_at<X: DiskFile>(it: &X, offset: u64, buffer: &mut [u8]) -> Result<usize> { it.read_at(offset, buffer) }
    fn write_at<X: DiskFile>(it: &X, offset: u64, bytes: &[u8]) -> Result<()> { it.write_at(offset, bytes) }
    fn size<X: DiskFile>(it: &X) -> Result<u64> { it.size() }
    fn set_size<X: DiskFile>(it: &X, bytes: u64) -> Result<()> { it.set_size(bytes) }
    fn sync<X: DiskFile>(it: &X) -> Result<()> { it.sync() }
    fn as_object(_: &dyn DiskFile) {}
    impl<X: DiskFile> DiskFile for Own<X> {
        fn path(&self) -> &Path { X::path(&self.0) }
        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> { X::read_at(&self.0, offset, buffer) }
        fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> { X::write_at(&self.0, offset, bytes) }
        fn size(&self) -> Result<u64> { X::size(&self.0) }
        fn set_size(&self, bytes: u64) -> Result<()> { X::set_size(&self.0, bytes) }
        fn sync(&self) -> Result<()> { X::sync(&self.0) }
    }
}

mod the_file_lock {
    use super::*;
    fn as_object(_: &dyn FileLock) {}
    impl<X: FileLock> FileLock for Own<X> {
    }
}

mod the_log {
    use super::*;
    fn append<X: Log>(it: &X, record: &Record<'_>) -> Result<Lsn> { it.append(record) }
    fn flush<X: Log>(it: &X, through: Lsn) -> Result<()> { it.flush(through) }
    fn as_object(_: &dyn Log) {}
    fn traits<L: Log + ?Sized>(it: &L) -> impl Log { it }
    fn traits_2<L: Log + ?Sized>(it: Arc<L>) -> impl Log { it }
    impl<X: Log> Log for Own<X> {
        fn append(&self, record: &Record<'_>) -> Result<Lsn> { X::append(&self.0, record) }
        fn flush(&self, through: Lsn) -> Result<()> { X::flush(&self.0, through) }
    }
}

mod the_page_format {
    use super::*;
    fn validate<X: PageFormat>(it: &X, id: PageId, page: &Page) -> Result<(), Damage> { it.validate(id, page) }
    fn patch<X: PageFormat>(it: &X, id: PageId, page: &mut Page, patch: &[u8]) -> Result<(), Damage> { it.patch(id, page, patch) }
    fn as_object(_: &dyn PageFormat) {}
    impl<X: PageFormat> PageFormat for Own<X> {
        fn validate(&self, id: PageId, page: &Page) -> Result<(), Damage> { X::validate(&self.0, id, page) }
        fn patch(&self, id: PageId, page: &mut Page, patch: &[u8]) -> Result<(), Damage> { X::patch(&self.0, id, page, patch) }
    }
}

mod the_page_store {
    use super::*;
    fn file<X: PageStore>(it: &X) -> FileId { it.file() }
    fn path<X: PageStore>(it: &X) -> &Path { it.path() }
    fn page_count<X: PageStore>(it: &X) -> u32 { it.page_count() }
    fn set_format<X: PageStore>(it: &mut X, format: Arc<dyn PageFormat>) { it.set_format(format) }
    fn read<X: PageStore>(it: &X, id: PageId, access: Access) -> Result<X::Read<'_>> { it.read(id, access) }
    fn write<X: PageStore>(it: &X, id: PageId) -> Result<X::Write<'_>> { it.write(id) }
    fn try_write<X: PageStore>(it: &X, id: PageId) -> Result<Option<X::Write<'_>>> { it.try_write(id) }
    fn overwrite<X: PageStore>(it: &X, id: PageId) -> Result<X::Write<'_>> { it.overwrite(id) }
    fn prefetch<X: PageStore>(it: &X, id: PageId, bytes: Range<usize>) { it.prefetch(id, bytes) }
    fn snapshot<'a, X: PageStore>(it: &'a X, id: PageId, epoch: &'a Epoch) -> Option<&'a Page> { it.snapshot(id, epoch) }
    impl<X: PageStore> PageStore for Own<X> {
        type Read<'a> = X::Read<'a> where Self: 'a;
        type Write<'a> = X::Write<'a> where Self: 'a;
        fn file(&self) -> FileId { X::file(&self.0) }
        fn path(&self) -> &Path { X::path(&self.0) }
        fn page_count(&self) -> u32 { X::page_count(&self.0) }
        fn set_format(&mut self, format: Arc<dyn PageFormat>) { X::set_format(&mut self.0, format) }
        fn read(&self, id: PageId, access: Access) -> Result<Self::Read<'_>> { X::read(&self.0, id, access) }
        fn write(&self, id: PageId) -> Result<Self::Write<'_>> { X::write(&self.0, id) }
        fn try_write(&self, id: PageId) -> Result<Option<Self::Write<'_>>> { X::try_write(&self.0, id) }
        fn overwrite(&self, id: PageId) -> Result<Self::Write<'_>> { X::overwrite(&self.0, id) }
        fn snapshot<'a>(&'a self, id: PageId, epoch: &'a Epoch) -> Option<&'a Page> { X::snapshot(&self.0, id, epoch) }
    }
}

mod the_visibility {
    use super::*;
    fn is_dead<X: Visibility>(it: &X, tid: Tid) -> bool { it.is_dead(tid) }
    fn as_object(_: &dyn Visibility) {}
    fn traits<F: Fn(Tid) -> bool + Send + Sync>(it: F) -> impl Visibility { it }
    impl<X: Visibility> Visibility for Own<X> {
        fn is_dead(&self, tid: Tid) -> bool { X::is_dead(&self.0, tid) }
    }
}

mod the_write_guard {
    use super::*;
    fn id<X: WriteGuard>(it: &X) -> PageId { it.id() }
    fn mark_dirty<X: WriteGuard>(it: &mut X) { it.mark_dirty() }
    fn page_mut<'s, X: WriteGuard>(it: &'s mut X, proof: &Logged) -> &'s mut Page { it.page_mut(proof) }
    fn as_object(_: &dyn WriteGuard) {}
    impl<X: WriteGuard> WriteGuard for Own<X> {
        fn id(&self) -> PageId { X::id(&self.0) }
        fn mark_dirty(&mut self) { X::mark_dirty(&mut self.0) }
        fn page_mut(&mut self, proof: &Logged) -> &mut Page { X::page_mut(&mut self.0, proof) }
    }
    impl<X: WriteGuard> std::ops::Deref for Own<X> {
        type Target = Page;
        fn deref(&self) -> &Page { &self.0 }
    }
}
