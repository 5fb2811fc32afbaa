//! The packed layout, one page at a time.

mod choice;
mod findings;
mod model;
mod mutation;
mod support;
