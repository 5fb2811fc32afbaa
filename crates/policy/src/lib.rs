//! Decides where a full B-tree page is cut.
//!
//! The tree describes the page in a [`SplitView`] and hands it to a [`Chain`] of
//! [`SplitPolicy`]s. A policy only picks among cuts already known to fit, so it can waste space
//! but never corrupt. This crate knows nothing of page bytes, layouts or files, and has no
//! dependencies, because every plugin compiles it.
//!
//! ```
//! use highkey_policy::{Answer, Chain, Item, PageFacts, Point, SplitPolicy, SplitView};
//!
//! struct LastPoint;
//!
//! impl SplitPolicy for LastPoint {
//!     fn choose(&self, view: &SplitView<'_>, _aim: f64) -> Answer {
//!         view.points().last().map_or(Answer::Pass, Point::split)
//!     }
//! }
//!
//! let items = [Item::default(); 3];
//! let points = [1, 2].map(|first_right| Point { first_right, ..Point::default() });
//! let keys = vec![b"a".to_vec(), b"b".to_vec(), b"c".to_vec()];
//! let view = SplitView::new(PageFacts::default(), &items, &points, &keys);
//!
//! let decision = Chain::new().then("last-point", LastPoint).decide(&view);
//! assert_eq!(decision.first_right, 2);
//! assert_eq!(decision.decided_by.as_deref(), Some("last-point"));
//! ```
//!
//! To make a policy loadable, also implement [`Plugin`] and call [`export_policy!`]. To test it,
//! write pages as text with [`testing`].

pub mod abi;
mod chain;
mod definition;
mod fault;
mod rank;
mod settings;
pub mod testing;
mod view;

pub use chain::{Answer, Chain, Decision, SplitPolicy};
pub use definition::{Definition, Plugin};
pub use fault::{Fault, Problem};
pub use rank::{Interval, Ranking};
pub use settings::{Setting, SettingError, Settings};
pub use view::{Item, Keys, PageFacts, Point, SplitView};
