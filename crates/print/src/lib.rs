#![doc = include_str!("../README.md")]

mod csv;
mod escape;
mod figures;
#[doc(hidden)]
pub mod html;
mod json;
mod prose;
mod table;

pub use self::table::Table;
// Only highkey's own reports print with these and with `html`, and their wording may change.
#[doc(hidden)]
pub use self::{
    csv::CsvWriter,
    escape::{printable, spreadsheet},
    figures::{bytes, change, counted, file_size, thousands},
    json::write_json,
    prose::prose,
};
