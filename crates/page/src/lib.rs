//! The node layouts of highkey's B-tree: what the bytes of a tree page mean.
//!
//! A [`NodeLayout`] searches one page, describes a change to it, and works out where it could be
//! split. It knows nothing of latches, logs or any other page, and never chooses a split point.
//!
//! ```
//! use highkey_core::{Page, Tid};
//! use highkey_page::*;
//!
//! let layout = Packed::new("name:text".parse()?);
//! let mut builder = layout.builder(BuildLevel::Leaves, 90);
//! let mut pages = Vec::new();
//! for (key, tid) in [(b"ant\0", 7), (b"bee\0", 3)] {
//!     builder.push(NewItem::Entry(Entry::new(key, Tid(tid))), &mut pages);
//! }
//! builder.finish(&mut pages);
//!
//! let probe = layout.probe(Target::Before(b"bee\0"))?;
//! let found = layout.seek(Portable, &pages[0], &probe).expect("the page is the rightmost");
//! assert_eq!(found.matched, Some(Tid(3)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cpu;
mod entries;
mod layout;
mod links;
mod packed;
mod postgres;
mod terms;

pub use cpu::{Cpu, Portable, Vectorised};
pub use entries::Entries;
pub use layout::{BuildLevel, NodeLayout, PageBuilder, Payload, SplitPlan};
pub use links::{Flags, Links};
pub use packed::Packed;
pub use postgres::{PageProblem, Postgres};
pub use terms::{Downlink, Entry, Found, NewItem, Patch, Pivot, Position, Target};
