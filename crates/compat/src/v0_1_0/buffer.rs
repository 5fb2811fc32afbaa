//! `highkey-buffer` as released.

use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;
use highkey_core::{DiskFile, FileId, Log, Page, PageStore, Result, WriteGuard};
use highkey_buffer::*;

mod the_buffer_pool {
    use super::*;
    const fn min_bytes_constant() -> usize { BufferPool::MIN_BYTES }
    fn new(bytes: usize, log: Arc<dyn Log>) -> Result<BufferPool> { BufferPool::new(bytes, log) }
    fn open(it: &BufferPool, id: FileId, disk: Box<dyn DiskFile>) -> Result<PoolFile> { it.open(id, disk) }
    fn flush(it: &BufferPool) -> Result<()> { it.flush() }
    fn stats(it: &BufferPool) -> PoolStats { it.stats() }
    fn traits(it: BufferPool) -> impl Send + Sync + Clone + Debug { it }
}

mod the_pool_file {
    use super::*;
    fn flush(it: &PoolFile) -> Result<()> { it.flush() }
    fn traits(it: PoolFile) -> impl Send + Sync + PageStore + Debug { it }
}

mod the_pool_read_guard {
    use super::*;
    fn traits<'a>(it: PoolReadGuard<'a>) -> impl Sync { it }
    fn traits_2(it: PoolReadGuard<'_>) -> impl Deref<Target = Page> + Debug { it }
}

mod the_pool_stats {
    use super::*;
    fn fields_of(it: &PoolStats) {
        let PoolStats { misses, evictions, writes, latch_waits, frames, frames_in_use, .. } = it;
        let _: &u64 = misses;
        let _: &u64 = evictions;
        let _: &u64 = writes;
        let _: &u64 = latch_waits;
        let _: &usize = frames;
        let _: &usize = frames_in_use;
    }
    fn traits(it: PoolStats) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq { it }
}

mod the_pool_write_guard {
    use super::*;
    fn traits<'a>(it: PoolWriteGuard<'a>) -> impl Sync { it }
    fn traits_2(it: PoolWriteGuard<'_>) -> impl WriteGuard + Deref<Target = Page> + Debug { it }
}
