#![doc = include_str!("../README.md")]

mod chain;
mod history;
mod readers;
mod spill;

pub use history::{History, Limits, Usage};
