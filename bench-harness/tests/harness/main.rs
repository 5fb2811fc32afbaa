//! The harness, tested without timing anything.

mod command;
mod matrix;
mod peers;
mod policies;
mod visits;
mod workloads;
