//! The harness, tested without timing anything.

mod workloads;
