//! Fuzz targets for everything that highkey parses.
//!
//! Each module has `seeds`, which makes inputs from what the real writer wrote, and `run`, which
//! panics if an input gets anything but an answer or an error.

pub mod codecs;
pub mod control_files;
mod database;
pub mod hash_page;
pub mod input;
pub mod log_files;
pub mod log_records;
pub mod page_history;
pub mod postgres_file;
mod rows;
mod seal;
pub mod survey;
pub mod table_rows;
mod tape;
pub mod tree_page;

use std::fs;
use std::path::Path;

use highkey_core::{PAGE_SIZE, Page};

/// Writes a target's seeds into its corpus, which the fuzzer reads next.
pub fn sow(target: &str, seeds: Vec<Vec<u8>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).expect("the corpus can be made");
    for (number, seed) in seeds.iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).expect("a seed can be written");
    }
}

/// Takes a page from the front of `input`, and fills what is missing with zeros.
fn take_page(input: &mut &[u8]) -> Box<Page> {
    let (bytes, rest) = input.split_at(input.len().min(PAGE_SIZE));
    let mut page = Page::boxed();
    page.put(0, bytes);
    *input = rest;
    page
}
