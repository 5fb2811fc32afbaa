#![doc = include_str!("../README.md")]

mod arena;
mod backing;
mod evict;
mod file;
mod guard;
mod latch;
mod pool;
mod protocol;
mod replacement;
mod rule;
mod sync;

pub use file::PoolFile;
pub use guard::{PoolReadGuard, PoolWriteGuard};
pub use pool::{BufferPool, PoolStats};
