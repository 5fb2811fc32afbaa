//! Reads tables as people save them (CSV, TSV, gzipped or not) into encoded rows.
//!
//! Rows stream in bounded memory. Whatever is detected, skipped or inferred is reported as a
//! [`Note`]; what is ambiguous is an [`InputError`] that names the option that settles it, as the
//! command line spells it. This crate prints nothing, and knows nothing of pages or indexes.
//!
//! ```
//! use highkey_input::{Options, Table};
//!
//! let csv = "City;Price\nYork;12,5\nBath;7\n".as_bytes();
//! let keys = ["city,price:desc".parse()?];
//! let mut table = Table::from_reader("prices", csv, &keys, &Options::default())?;
//!
//! let schema = table.schemas()[0].clone();
//! assert_eq!(schema.to_string(), "City:text,Price:float8:desc");
//! let row = table.next_row()?.unwrap();
//! assert_eq!((row.line(), row.tid()), (2, 0));
//! assert_eq!(schema.display_key(row.key(0)).to_string(), r#"("York", 12.5)"#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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
