//! A hash table whose scan costs what is live, not what was once allocated.
//!
//! A table that grew large and then emptied is slow to scan if the scan visits its buckets. In a
//! [`DynaHash`] the live entries are on one list, which a scan follows. It suits a table that is
//! swept often and is usually almost empty, such as the locks that a transaction holds.
//!
//! The crate knows nothing of pages, files or threads.
//!
//! ```
//! use highkey_dynahash::DynaHash;
//!
//! let mut locks: DynaHash<u32, u32> = (0..8192).map(|table| (table, 1)).collect();
//! locks.clear();
//!
//! *locks.entry(7).or_default() += 1;
//! *locks.entry(9).or_default() += 2;
//! // Two steps, although the table still has room for 8,192.
//! let mut scan = locks.scan();
//! while let Some(lock) = scan.advance() {
//!     if *lock.get() == 1 {
//!         lock.remove();
//!     }
//! }
//! assert_eq!(locks.iter().collect::<Vec<_>>(), [(&9, &2)]);
//! ```

mod entry;
mod iter;
mod map;
mod table;

pub use entry::{Entry, OccupiedEntry, VacantEntry};
pub use iter::{Drain, IntoIter, Iter, IterMut, Scan};
pub use map::DynaHash;
