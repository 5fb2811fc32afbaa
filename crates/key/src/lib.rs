//! Schemas, column types, and keys as bytes that sort as their values do.
//!
//! This crate knows nothing of pages, trees or files, and sets no limit on a key's length: the
//! page layouts do. The byte format is specified in [`encoding`].
//!
//! ```
//! use highkey_key::{KeyBuf, Schema};
//!
//! let schema: Schema = "state:int4,city:text:desc".parse()?;
//! let (mut york, mut albany) = (KeyBuf::new(), KeyBuf::new());
//! schema.encode_key((36, "new york"), &mut york)?;
//! schema.encode_key((36, "albany"), &mut albany)?;
//!
//! assert!(york < albany);
//! assert_eq!(schema.display_key(&york).to_string(), r#"(36, "new york")"#);
//! let (state, city): (i32, String) = schema.decode_key_as(&york)?;
//! assert_eq!((state, city.as_str()), (36, "new york"));
//! # Ok::<(), highkey_key::KeyError>(())
//! ```

mod buffer;
mod calendar;
mod column;
mod display;
pub mod encoding;
mod error;
mod parse;
mod schema;
mod spec;
mod typed;
mod value;
mod varint;

pub use buffer::KeyBuf;
pub use column::{Column, ColumnType};
pub use error::KeyError;
pub use schema::{Decoder, MAX_COLUMNS, Schema};
pub use spec::ColumnSpec;
pub use typed::{FromValue, FromValues, ToValue, ToValues};
pub use value::Value;
