//! The harness, tested without timing anything.

mod adaptive;
mod command;
mod matrix;
mod peers;
mod policies;
mod state;
mod visits;
mod workloads;
