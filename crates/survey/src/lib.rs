#![doc = include_str!("../README.md")]

mod advice;
mod causes;
mod connect;
mod error;
mod finding;
mod measure;
mod model;
mod report;
mod run;
mod server;

/// For the fuzz targets.
#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub mod fuzz {
    pub use crate::connect::fuzz::connection;
    pub use crate::server::fuzz::pages;
}

pub use connect::Connection;
pub use error::Error;
pub use finding::{Advice, Alternative, Cause, Causes, Finding, Replay, Skipped, Survey};
pub use run::{Options, Progress, survey};
