//! Tables of every format, read through the crate's interface.

mod csv;
mod formats;
mod jsonl;
mod parquet;
mod pg_text;
mod rig;
mod values;
