//! Lets a fuzzer stand in for a server that sends an index's pages.

use highkey_core::{Page, PageId};
use highkey_page::Postgres;

use super::Pages;
use crate::model::{Storage, compressed_len};

/// Takes in `file` as an index with a column for each of `columns`, which chooses its storage.
pub fn pages(columns: &[u8], file: &[Box<Page>]) {
    let storage = |&choice: &u8| match choice % 4 {
        0 => Storage::Varying { alignment: 4, packed: true, compressible: true },
        1 => Storage::Terminated,
        2 => Storage::Fixed { width: 4, alignment: 4 },
        _ => Storage::Fixed { width: choice.into(), alignment: 8 },
    };
    let columns: Vec<_> = columns.iter().map(storage).collect();
    let (mut pages, mut layout) = (Pages::default(), Postgres::opaque(true));
    for (id, page) in (0..).map(PageId).zip(file) {
        pages.add(&mut layout, id, page, &columns);
    }
    pages.long_values.sort();
    pages.long_values.typical_len(1000);
    assert_eq!(pages.fills().len() as u64, pages.leaf_pages());
    assert!((0.0..=100.0).contains(&pages.leaf_density()));
    if let Some(page) = file.last() {
        compressed_len(&page.bytes()[..1000]);
    }
}
