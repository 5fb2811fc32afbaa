//! Runs highkey and other engines on the same work, in turns, and checks every answer.
//!
//! To add an engine, implement [`Engine`] in a module of its own behind the `peers` feature, and
//! list each configuration worth trying in [`contenders`]. For each measure, an engine is
//! represented by whichever of its configurations does best.

mod engine;
#[cfg(feature = "peers")]
mod fjall;
mod highkey;
mod keys;
#[cfg(feature = "peers")]
mod lmdb;
mod model;
mod race;
#[cfg(feature = "peers")]
mod redb;
#[cfg(feature = "peers")]
mod sqlite;
mod standings;
mod yardsticks;

pub use engine::{Contender, Digest, Engine, Kind, Setup};
pub use keys::{KeyForm, Keys};
pub use race::{Measure, Settings, race};
pub use standings::{Entrant, Report, Standings};

/// The workloads of the headline figures.
pub const WORKLOADS: [&str; 5] =
    ["ascending", "random", "order-line", "low-cardinality:values=1000", "urls"];

/// highkey, and then every configuration of the other engines that were compiled in.
pub fn contenders() -> Vec<Contender> {
    let engines = [
        highkey::contenders(),
        #[cfg(feature = "peers")]
        lmdb::contenders(),
        #[cfg(feature = "peers")]
        redb::contenders(),
        #[cfg(feature = "peers")]
        sqlite::contenders(),
        #[cfg(feature = "peers")]
        vec![fjall::contender()],
        yardsticks::contenders(),
    ];
    engines.into_iter().flatten().collect()
}
