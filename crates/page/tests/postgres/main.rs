//! The PostgreSQL layouts, one page at a time.

mod bytes;
mod level;
mod model;
mod mutation;
