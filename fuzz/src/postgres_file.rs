//! A PostgreSQL index file: one that opens, with its columns or without, can be checked, and one that
//! passes can be read whole and rebuilt.
//!
//! ```text
//! input = variant (1), file
//! ```

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use flate2::read::GzDecoder;
use highkey_core::{CountingLog, Disk, MemoryStore, OpenMode, PAGE_SIZE, PageId, Result};
use highkey_nbtree::{CheckDepth, KeyRange, Sorter, Tree, TreeOptions};
use highkey_page::{NodeLayout, Postgres};
use highkey_pgfile::{Checksums, IndexFile, export, set_checksum};
use highkey_sim::SimDisk;

use crate::rows::{Layout, Variant};
use crate::take_page;

const PATH: &str = "16384";
/// Larger seeds would only slow the search.
const MAX_SEED_BYTES: usize = 12 * PAGE_SIZE;

pub fn seeds() -> Vec<Vec<u8>> {
    let sizes = |variant| [(variant, 20), (variant, 250), (variant, 900)];
    let ours = Variant::all().flat_map(sizes).map(|(variant, rows)| {
        [vec![variant.0], exported(variant, rows).expect("the disk does not fail")].concat()
    });
    ours.chain(written_by_servers()).filter(|seed| seed.len() <= 1 + MAX_SEED_BYTES).collect()
}

/// The file of a tree that has lost some leaves, if its version allows that.
fn exported(variant: Variant, rows: u32) -> Result<Vec<u8>> {
    let (layout, disk) = (Postgres::of(variant), SimDisk::new(1));
    let tree = Tree::create(layout, MemoryStore::new(), CountingLog::new(), TreeOptions::new())?;
    for n in 0..rows {
        tree.insert(variant.row(tree.layout().schema(), n).entry())?;
    }
    if tree.layout().orders_by_tid() {
        let mut seen = 0;
        tree.delete_where(&KeyRange::all(), |_| {
            seen += 1;
            seen < rows / 2
        })?;
    }
    export(&tree, &disk, PATH.as_ref())?;
    disk.read_file(PATH)
}

/// The files that the crate's own tests read, each as every schema.
fn written_by_servers() -> Vec<Vec<u8>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut seeds = Vec::new();
    for entry in fs::read_dir(root.join("crates/pgfile/tests/files/fixtures")).expect("fixtures") {
        let (path, mut file) = (entry.expect("a fixture").path(), Vec::new());
        if path.extension().is_some_and(|extension| extension == "gz") {
            let read = File::open(path).and_then(|it| GzDecoder::new(it).read_to_end(&mut file));
            read.expect("a fixture can be read");
            seeds.extend([0, 1, 2, 5].map(|variant| [&[variant][..], &file].concat()));
        }
    }
    seeds
}

pub fn run(mut input: &[u8]) {
    let Some(&variant) = input.split_off_first() else { return };
    let (schema, disk) = (Variant(variant).schema(), SimDisk::new(1));
    store(&disk, input).expect("the disk does not fail");
    for columns in [None, Some(schema.clone())] {
        if let Ok(file) = IndexFile::open_any(&disk, PATH.as_ref(), columns, Checksums::On) {
            survey(&file, &disk);
        }
    }
    let Ok(file) = IndexFile::open(&disk, PATH.as_ref(), schema.clone()) else { return };
    let sound = file.tree().check(CheckDepth::Entries).is_ok_and(|report| report.is_sound());

    let sorter = || Sorter::new(1 << 20, disk.shared(), "spill");
    let (store, log) = (MemoryStore::new(), CountingLog::new());
    let _ = file.rebuild(sorter(), Postgres::new(schema), store, log, TreeOptions::new());
    let outcomes =
        [file.tree().shape().map(drop), scan(&file), file.entries_by_tid(sorter(), |_| Ok(()))];
    if let Some(error) = outcomes.into_iter().find_map(Result::err) {
        assert!(!sound, "the check passed a file that then failed: {error}");
    }
}

/// What is done with a file whose columns or order may not be known.
fn survey(file: &IndexFile, disk: &SimDisk) {
    let is_sound = file.check(CheckDepth::Entries).is_ok_and(|report| report.is_sound());
    let shape = file.tree().shape();
    assert!(shape.is_ok() || !is_sound, "the check passed a file that has no shape: {shape:?}");
    if is_sound && file.require_columns().is_ok() {
        file.rebuilt_pages(90, true).expect("the check passed it");
        let comparison = file.compare_rows(Sorter::new(1 << 20, disk.shared(), "spill"), true);
        comparison.finish().expect("the check passed it");
    }
}

/// Writes the file, with a good checksum on each page that has one at all.
fn store(disk: &SimDisk, mut bytes: &[u8]) -> Result<()> {
    let (file, len) = (disk.open(PATH.as_ref(), OpenMode::Create)?, bytes.len());
    for block in 0..len.div_ceil(PAGE_SIZE) {
        let mut page = take_page(&mut bytes);
        if page.u16_at(8) != 0 {
            set_checksum(&mut page, PageId(block as u32));
        }
        file.write_at((block * PAGE_SIZE) as u64, page.bytes())?;
    }
    file.set_size(len as u64)
}

fn scan(file: &IndexFile) -> Result<()> {
    let mut cursor = file.tree().scan(KeyRange::all());
    while cursor.next()?.is_some() {}
    Ok(())
}
