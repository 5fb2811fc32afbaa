//! A pool with one file in memory. Its disk refuses any page that is ahead of the durable log, so
//! every test also checks that the log goes first.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use highkey_buffer::{BufferPool, PoolFile, PoolWriteGuard};
use highkey_core::*;

pub(crate) const FRAMES: u32 = 16;
const VALUE_AT: [usize; 2] = [PAGE_HEADER_SIZE, PAGE_SIZE - 8];

#[derive(Debug, Default)]
pub(crate) struct TestLog {
    end: AtomicU64,
    pub(crate) durable: AtomicU64,
    pub(crate) broken: AtomicBool,
}

pub(crate) fn failure(path: &str) -> Error {
    Error::io("use", Path::new(path), io::Error::other("injected"))
}

impl Log for TestLog {
    fn append(&self, _record: &Record<'_>) -> Result<Lsn> {
        Ok(Lsn(self.end.fetch_add(1, SeqCst) + 1))
    }

    fn flush(&self, through: Lsn) -> Result<()> {
        if self.broken.load(SeqCst) {
            return Err(failure("log"));
        }
        self.durable.fetch_max(through.0, SeqCst);
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    Read(u32),
    Write(u32),
    Sync,
}

type Hook = Arc<dyn Fn(Call) -> Result<()> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) bytes: Vec<u8>,
    pub(crate) synced: Vec<u8>,
    calls: Vec<Call>,
    hook: Option<Hook>,
}

#[derive(Clone, Default)]
pub(crate) struct TestFile {
    pub(crate) contents: Arc<Mutex<Contents>>,
    log: Arc<TestLog>,
}

impl TestFile {
    /// Runs `hook` before each call, which fails if it does.
    pub(crate) fn before(&self, hook: impl Fn(Call) -> Result<()> + Send + Sync + 'static) {
        self.contents.lock().unwrap().hook = Some(Arc::new(hook));
    }

    pub(crate) fn heal(&self) {
        self.before(|_| Ok(()));
    }

    pub(crate) fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.contents.lock().unwrap().calls)
    }

    /// What a power cut would leave in a page.
    pub(crate) fn durable_value(&self, n: u32) -> u64 {
        let mut page = Page::boxed();
        let synced = &self.contents.lock().unwrap().synced;
        page.put(0, &synced[n as usize * PAGE_SIZE..][..PAGE_SIZE]);
        page.unseal(PageId(n)).unwrap();
        value(&page)
    }

    fn enter(&self, call: Call) -> Result<()> {
        let mut contents = self.contents.lock().unwrap();
        contents.calls.push(call);
        let hook = contents.hook.clone();
        drop(contents);
        hook.map_or(Ok(()), |hook| hook(call))
    }
}

impl std::fmt::Debug for TestFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("TestFile")
    }
}

impl DiskFile for TestFile {
    fn path(&self) -> &Path {
        Path::new("orders.idx")
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.enter(Call::Read((offset / PAGE_SIZE as u64) as u32))?;
        let contents = self.contents.lock().unwrap();
        let rest = contents.bytes.get(offset as usize..).unwrap_or_default();
        let count = rest.len().min(buffer.len());
        buffer[..count].copy_from_slice(&rest[..count]);
        Ok(count)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let lsn = u64::from_le_bytes(bytes[..8].try_into().unwrap());
        let logged = lsn <= self.log.durable.load(SeqCst);
        let outcome = self.enter(Call::Write((offset / PAGE_SIZE as u64) as u32));
        // After the hook, or a test that waits for it would hang instead of failing.
        assert!(logged, "a page was written before its log");
        // A failed write tears the page.
        let bytes = if outcome.is_ok() { bytes } else { &bytes[..PAGE_SIZE / 2] };
        let file = &mut self.contents.lock().unwrap().bytes;
        let end = offset as usize + bytes.len();
        file.resize(file.len().max(end), 0);
        file[offset as usize..end].copy_from_slice(bytes);
        outcome
    }

    fn size(&self) -> Result<u64> {
        Ok(self.contents.lock().unwrap().bytes.len() as u64)
    }

    fn set_size(&self, bytes: u64) -> Result<()> {
        self.contents.lock().unwrap().bytes.resize(bytes as usize, 0);
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        self.enter(Call::Sync)?;
        let mut contents = self.contents.lock().unwrap();
        contents.synced = contents.bytes.clone();
        Ok(())
    }
}

pub(crate) struct Rig {
    pub(crate) log: Arc<TestLog>,
    pub(crate) disk: TestFile,
    pub(crate) pool: BufferPool,
    pub(crate) file: PoolFile,
}

impl Rig {
    /// The smallest pool, empty, over a file in which page `n` holds the value `n`.
    pub(crate) fn new(pages: u32) -> Rig {
        Rig::with_budget(BufferPool::MIN_BYTES, pages)
    }

    pub(crate) fn with_budget(bytes: usize, pages: u32) -> Rig {
        let log = Arc::new(TestLog::default());
        Rig::in_pool(BufferPool::new(bytes, log.clone()).unwrap(), log, FileId(1), pages)
    }

    /// Another file in the same pool.
    pub(crate) fn sibling(&self, id: FileId, pages: u32) -> Rig {
        Rig::in_pool(self.pool.clone(), self.log.clone(), id, pages)
    }

    fn in_pool(pool: BufferPool, log: Arc<TestLog>, id: FileId, pages: u32) -> Rig {
        let mut bytes = Vec::new();
        for n in 0..pages {
            let mut page = image(n.into());
            page.seal(PageId(n));
            bytes.extend_from_slice(page.bytes());
        }
        let contents = Contents { synced: bytes.clone(), bytes, ..Contents::default() };
        let disk = TestFile { contents: Arc::new(Mutex::new(contents)), log: log.clone() };
        let file = pool.open(id, Box::new(disk.clone())).unwrap();
        Rig { log, disk, pool, file }
    }

    pub(crate) fn reopen(self) -> Rig {
        let Rig { log, disk, pool, file } = self;
        let id = file.file();
        drop(file);
        Rig { file: pool.open(id, Box::new(disk.clone())).unwrap(), log, disk, pool }
    }

    pub(crate) fn get(&self, n: u32) -> Result<u64> {
        self.visit(n, Access::Normal)
    }

    pub(crate) fn visit(&self, n: u32, access: Access) -> Result<u64> {
        Ok(value(&*self.file.read(PageId(n), access)?))
    }

    /// Reads pages that must still hold their own numbers.
    pub(crate) fn sweep(&self, pages: std::ops::Range<u32>, access: Access) {
        pages.for_each(|n| assert_eq!(self.visit(n, access).unwrap(), u64::from(n)));
    }

    pub(crate) fn set(&self, n: u32, value: u64) -> Result<()> {
        self.change(&mut self.file.write(PageId(n))?, value);
        Ok(())
    }

    pub(crate) fn change(&self, page: &mut PoolWriteGuard<'_>, value: u64) {
        let label = Label::new(RecordKind(1), self.file.file());
        let image = image(value);
        change_pages(&self.log, label, &WholePages, &mut [(page, Edit::Replace(&image))]).unwrap();
    }

    pub(crate) fn snapshot(&self, n: u32) -> Option<u64> {
        self.file.snapshot(PageId(n), &Epoch::enter()).map(value)
    }
}

fn image(value: u64) -> Box<Page> {
    let mut page = Page::boxed();
    VALUE_AT.iter().for_each(|&at| page.set_u64(at, value));
    page
}

pub(crate) fn value(page: &Page) -> u64 {
    let [front, back] = VALUE_AT.map(|at| page.u64_at(at));
    assert_eq!(front, back, "the page is half changed");
    front
}
