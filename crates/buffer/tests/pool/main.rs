//! The pool through its public interface, over a disk and a log that tests can watch and fail.

mod damage;
mod eviction;
mod flush;
mod guards;
mod model;
mod rig;
