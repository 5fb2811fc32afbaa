#![doc = include_str!("../README.md")]

mod element;
mod error;
mod image;
mod load;
mod registry;

pub use error::{Error, LoadError};
pub use registry::{Alias, Entry, Origin, Registry};
