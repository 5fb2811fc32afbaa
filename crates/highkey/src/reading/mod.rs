//! Reads indexes as they are, or as they were at one moment. Scans, snapshots and transactions are
//! built on this.

pub(crate) mod check;
pub(crate) mod instant;
pub(crate) mod reader;
