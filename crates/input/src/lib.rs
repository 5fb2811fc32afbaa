#![doc = include_str!("../README.md")]

mod cell;
mod date;
mod dialect;
mod error;
mod header;
mod infer;
mod note;
mod number;
mod options;
mod record;
mod rows;
mod source;
mod table;
mod text;

pub use error::InputError;
pub use note::Note;
pub use options::{DateOrder, Decimal, Delimiter, Encoding, KeySpec, Options};
pub use record::{MAX_FIELDS, MAX_ROW_BYTES};
pub use source::Progress;
pub use table::{Row, Table};
