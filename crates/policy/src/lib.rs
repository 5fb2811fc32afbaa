#![doc = include_str!("../README.md")]
//!
//! To make a policy loadable, also implement [`Plugin`] and call [`export_policy!`]. To test it,
//! write pages as text with [`testing`].

pub mod abi;
mod chain;
mod definition;
mod fault;
mod leaf;
mod moves;
mod policy;
mod rank;
mod settings;
pub mod testing;
mod view;

pub use chain::{Chain, Decision};
pub use definition::{Definition, Plugin};
pub use fault::{Fault, Problem};
pub use leaf::{Leaf, LeafFacts, LeafView, MOST_SIBLINGS, Siblings};
pub use moves::{Merge, MergeDecision, Spread};
pub use policy::SplitPolicy;
pub use rank::{Interval, Ranking};
pub use settings::{Setting, SettingError, Settings};
pub use view::{Answer, Item, Keys, PageFacts, Point, SplitView};
