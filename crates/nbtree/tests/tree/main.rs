//! The tree, tested through its public API on every layout that orders by row id.

mod apply;
mod bulk;
mod checker;
mod concurrency;
mod damage;
mod dead_entries;
mod model;
mod moves;
mod scans;
mod schedules;
mod splits;
mod support;
mod unique;
mod upkeep;
mod vacuum;
