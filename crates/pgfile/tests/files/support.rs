//! The fixtures, the rows that they index, and ways to alter them.

use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use flate2::read::GzDecoder;
use highkey_core::{OsDisk, PAGE_SIZE, Page, PageId, Result, Tid};
use highkey_key::{KeyBuf, Schema};
use highkey_nbtree::{CheckDepth, Sorter};
use highkey_page::{Links, NodeLayout, Postgres};
use highkey_pgfile::{Checksums, IndexFile, set_checksum};
use tempfile::TempDir;

pub(crate) const KEY: &str = "a:int4,b:text:desc";
pub(crate) const ROWS: usize = 3600;

pub(crate) fn schema() -> Schema {
    KEY.parse().unwrap()
}

/// Column `a` of row `n`, and the row's key.
pub(crate) fn row(n: usize) -> (Option<i32>, Vec<u8>) {
    let (a, mut key) = (Some(n as i32 * 7 % 400).filter(|&a| a != 399), KeyBuf::new());
    schema().encode_key((a, ["a", "b", "c"][n % 3].repeat(400)), &mut key).unwrap();
    (a, key.to_vec())
}

/// An index file in a folder of its own.
pub(crate) struct Scratch {
    folder: TempDir,
    pub(crate) path: PathBuf,
}

impl Scratch {
    pub(crate) fn new() -> Scratch {
        let folder = tempfile::tempdir().unwrap();
        Scratch { path: folder.path().join("16384"), folder }
    }

    pub(crate) fn of(fixture: &str) -> Scratch {
        let source = format!("{}/tests/files/fixtures/{fixture}.gz", env!("CARGO_MANIFEST_DIR"));
        let (scratch, mut bytes) = (Scratch::new(), Vec::new());
        GzDecoder::new(fs::File::open(source).unwrap()).read_to_end(&mut bytes).unwrap();
        fs::write(&scratch.path, bytes).unwrap();
        scratch
    }

    pub(crate) fn open_as(&self, key: &str) -> Result<IndexFile> {
        IndexFile::open(&OsDisk, &self.path, key.parse().unwrap())
    }

    pub(crate) fn open_any(&self, key: Option<&str>) -> Result<IndexFile> {
        IndexFile::open_any(&OsDisk, &self.path, key.map(|key| key.parse().unwrap()), Checksums::On)
    }

    /// Opens the file, which must pass the deepest check.
    #[track_caller]
    pub(crate) fn open_sound(&self) -> IndexFile {
        let file = self.open_as(KEY).unwrap();
        assert_eq!(file.tree().check(CheckDepth::Entries).unwrap().faults, []);
        file
    }

    /// Small enough to spill.
    pub(crate) fn sorter(&self) -> Sorter {
        Sorter::new(100_000, Arc::new(OsDisk), self.folder.path().join("spill"))
    }

    pub(crate) fn entries(&self, file: &IndexFile) -> Result<Vec<(Tid, Vec<u8>)>> {
        let mut entries = Vec::new();
        file.entries_by_tid(self.sorter(), |entry| {
            entries.push((entry.tid, entry.key.to_vec()));
            Ok(())
        })?;
        Ok(entries)
    }

    pub(crate) fn pages(&self) -> Vec<Page> {
        let page = |bytes: &[u8]| {
            let mut page = Page::ZERO;
            page.put(0, bytes);
            page
        };
        fs::read(&self.path).unwrap().chunks(PAGE_SIZE).map(page).collect()
    }

    pub(crate) fn write(&self, pages: &[Page]) {
        fs::write(
            &self.path,
            pages.iter().map(|page| &page.bytes()[..]).collect::<Vec<_>>().concat(),
        )
        .unwrap();
    }

    /// Changes one page, and gives it a valid checksum.
    pub(crate) fn alter(&self, id: PageId, change: impl FnOnce(&mut Page)) {
        let mut pages = self.pages();
        change(&mut pages[id.0 as usize]);
        set_checksum(&mut pages[id.0 as usize], id);
        self.write(&pages);
    }
}

pub(crate) fn links(page: &Page) -> Links {
    Postgres::new(schema()).links(page)
}

pub(crate) fn pages_on_level(file: &IndexFile, level: u32) -> Vec<PageId> {
    let mut pages = Vec::new();
    file.tree().walk_level(level, |id, _| pages.push(id)).unwrap();
    pages
}
