//! The Rust half of the PostgreSQL extension. The C half, in `../extension`, describes a page, and
//! this half puts it to a chain with the same registry, loader and policies as the lab.
//!
//! It knows nothing of the server, so it builds and is tested without one. `cargo xtask server`
//! builds it as a static library.

mod chains;
mod ffi;
mod index_policy;
mod keys;
