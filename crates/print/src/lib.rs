#![doc = include_str!("../README.md")]

mod csv;
mod escape;
mod figures;
pub mod html;
mod json;
mod prose;
mod table;

pub use self::csv::CsvWriter;
pub use self::escape::{printable, spreadsheet};
pub use self::figures::{bytes, change, counted, file_size, thousands};
pub use self::json::write_json;
pub use self::prose::prose;
pub use self::table::Table;
