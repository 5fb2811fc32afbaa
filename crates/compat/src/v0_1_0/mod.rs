//! Every documented item of release 0.1.0, as its documentation listed it. This only has to compile.
//!
//! Each function is called with its released types, each field is read, each exhaustive type is
//! matched without a wildcard, and each trait is implemented with only its required items. There is
//! one item to a line, so a compiler error shows the released signature.
#![allow(dead_code, deprecated, unused_imports, unsafe_code)]
#![allow(clippy::all, clippy::undocumented_unsafe_blocks)]

mod buffer;
mod core;
mod dynahash;
mod hash;
mod highkey;
mod input;
mod key;
mod lab;
mod nbtree;
mod page;
mod pgfile;
mod plugin;
mod policy;
mod policy_adaptive;
mod policy_default;
mod policy_many_duplicates;
mod policy_postgres11;
mod policy_single_value;
mod policy_split_after_new_item;
mod wal;
