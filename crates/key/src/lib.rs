#![doc = include_str!("../README.md")]

mod bound;
mod buffer;
mod calendar;
mod column;
mod column_type;
mod direct;
mod display;
pub mod encoding;
mod error;
mod float;
mod form;
mod native;
mod numeric;
mod parse;
mod schema;
mod spec;
mod typed;
mod value;
mod varint;

pub use buffer::KeyBuf;
pub use column::Column;
pub use column_type::ColumnType;
pub use error::KeyError;
pub use native::{AsKey, Codec, CodecError, CustomKey, Key, Prefix};
pub use numeric::Numeric;
pub use schema::{Decoder, MAX_COLUMNS, Schema};
pub use spec::ColumnSpec;
pub use typed::{FromValue, FromValues, ToValues};
pub use value::{ToValue, Value};
