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

pub use connect::Connection;
pub use error::Error;
pub use finding::{Advice, Alternative, Cause, Causes, Finding, Replay, Skipped, Survey};
pub use run::{Options, Progress, survey};
