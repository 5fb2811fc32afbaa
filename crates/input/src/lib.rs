#![doc = include_str!("../README.md")]

mod cell;
mod compression;
mod csv;
mod date;
mod error;
mod exact;
mod format;
mod header;
mod infer;
mod jsonl;
mod note;
mod number;
mod options;
mod parquet;
mod pg_text;
mod plan;
mod progress;
mod reader;
mod record;
mod refusal;
mod rows;
mod source;
mod style;
mod table;
mod text;
mod window;

pub use error::InputError;
pub use format::Format;
pub use note::Note;
pub use options::{DateOrder, Decimal, Delimiter, Encoding, Escape, KeySpec, Options, Quote};
pub use progress::Progress;
pub use record::{MAX_FIELDS, MAX_ROW_BYTES};
pub use table::{Row, Table};
