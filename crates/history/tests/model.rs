//! Readers at many positions, against copies of every page taken when each opened.

use std::sync::Arc;

use highkey_core::*;
use highkey_history::{History, Limits};
use highkey_sim::SimDisk;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// A patch stores one byte, at a place below 256. The value 0 stands for a change with no inverse.
struct Bytes;

impl PageFormat for Bytes {
    fn validate(&self, _: PageId, _: &Page) -> Result<(), Damage> {
        Ok(())
    }

    fn patch(&self, _: PageId, page: &mut Page, patch: &[u8]) -> Result<(), Damage> {
        page.put(100 + usize::from(patch[0]), &patch[1..]);
        Ok(())
    }

    fn invert(&self, _: PageId, page: &Page, patch: &[u8], undo: &mut Vec<u8>) -> bool {
        undo.extend([patch[0], page.bytes()[100 + usize::from(patch[0])]]);
        patch[1] != 0
    }
}

struct Rig {
    store: MemoryStore,
    log: CountingLog,
    history: History,
    random: Pcg64,
}

struct Reader {
    position: Lsn,
    pages: Vec<Page>,
}

impl Rig {
    fn new(pages: u32, limits: Limits) -> Rig {
        Rig::with_spill(pages, limits, "/old")
    }

    fn with_spill(pages: u32, limits: Limits, path: &str) -> Rig {
        let seed = test_seed();
        let history = History::new(limits, Arc::new(SimDisk::new(seed)), path.into());
        let random = Pcg64::seed_from_u64(seed);
        let mut rig = Rig { store: MemoryStore::new(), log: CountingLog::new(), history, random };
        (0..pages).for_each(|id| rig.replace(id));
        rig
    }

    fn change(&self, id: u32, edit: Edit<'_>) {
        let (id, label) = (PageId(id), Label::new(RecordKind(1), FileId(0)));
        let mut page = self.store.overwrite(id).unwrap();
        let before = page.clone();
        let lsn = change_pages(&self.log, label, &Bytes, &mut [(&mut page, edit)]).unwrap();
        self.history.record(FileId(0), &Bytes, PageChange { id, before: &before, edit }, lsn);
    }

    fn replace(&mut self, id: u32) {
        let mut image = Page::boxed();
        self.random.fill(&mut image.bytes_mut()[24..]);
        let hole = self.random.random_range(400..4000)..self.random.random_range(4000..8000);
        image.bytes_mut()[hole.clone()].fill(0);
        image.set_hole(hole);
        self.change(id, Edit::Replace(&image));
    }

    fn change_any(&mut self) {
        // Squared, so that some pages are hot.
        let id = (self.random.random::<f64>().powi(2) * f64::from(self.store.page_count())) as u32;
        let patch: [u8; 2] = self.random.random();
        if self.random.random_ratio(1, 100) {
            self.replace(id)
        } else {
            self.change(id, Edit::Patch(&patch))
        }
    }

    fn open(&self) -> Reader {
        let position = Lsn(self.log.bytes());
        self.history.open(position);
        let read = |id| self.store.read(PageId(id), Access::Normal).unwrap().clone();
        Reader { position, pages: (0..self.store.page_count()).map(read).collect() }
    }

    fn verify(&self, reader: &Reader, id: usize) -> Result<()> {
        let moment = AsOf::new(reader.position, &self.history);
        let page = moment.read(&self.store, &Bytes, PageId(id as u32), Access::Normal)?;
        assert!(*page == reader.pages[id], "page {id} at {}", reader.position);
        Ok(())
    }

    fn verify_all(&self, reader: &Reader) -> Result<()> {
        (0..reader.pages.len()).try_for_each(|id| self.verify(reader, id))
    }
}

/// Returns the most that was spilled, and how many readers were given up.
fn churn(limits: Limits) -> (u64, usize) {
    let (mut rig, mut readers) = (Rig::new(100, limits), Vec::<Reader>::new());
    let (mut spilled, mut expired) = (0, 0);
    for step in 0..40_000 {
        rig.change_any();
        let usage = rig.history.usage();
        assert!(
            usage.memory_bytes <= limits.memory_bytes && usage.spill_bytes <= limits.spill_bytes
        );
        spilled = spilled.max(usage.spill_bytes);
        if readers.len() < 8 && step % 50 == 0 {
            readers.push(rig.open());
        }
        if readers.is_empty() || step % 4 != 0 {
            continue;
        }
        let number = rig.random.random_range(0..readers.len());
        let id = rig.random.random_range(0..100);
        let outcome = rig.verify(&readers[number], id);
        if let Err(error) = &outcome {
            assert!(
                error.to_string().contains("is over the")
                    || error.to_string().contains("are over the"),
                "{error}"
            );
            expired += 1;
        }
        // The oldest readers last longest.
        if outcome.is_err() || rig.random.random_ratio(number.pow(2) as u32 + 1, 500) {
            rig.history.close(readers.remove(number).position);
        }
    }
    readers.iter().for_each(|reader| rig.history.close(reader.position));
    assert_eq!(rig.history.usage().spill_bytes, 0, "the file goes with its last reader");
    (spilled, expired)
}

#[test]
fn every_reader_sees_its_own_moment_from_memory() {
    assert_eq!(churn(Limits::new(64 << 20, 0)), (0, 0));
}

#[test]
fn every_reader_sees_its_own_moment_from_the_file_whose_space_is_reused() {
    let (spilled, expired) = churn(Limits::new(200 << 10, 1 << 30));
    // Eight readers need at most an image and a run of each of 100 pages, and freed extents are
    // kept by their size.
    assert!(spilled > 0 && spilled < 2 * 8 * 100 * 9216 && expired == 0, "{spilled} {expired}");
}

#[test]
fn past_the_limits_a_reader_gets_an_error_and_never_a_wrong_page() {
    assert!(churn(Limits::new(100 << 10, 200 << 10)).1 > 0);
    assert!(churn(Limits::new(100 << 10, 0)).1 > 0);
}

#[test]
fn one_reader_costs_at_most_an_image_and_a_run_for_each_page_and_none_costs_nothing() {
    let mut rig = Rig::new(50, Limits::new(64 << 20, 0));
    (0..5000).for_each(|_| rig.change_any());
    assert_eq!(rig.history.usage().memory_bytes, 0);
    let reader = rig.open();
    (0..100_000).for_each(|_| rig.change_any());
    assert!(rig.history.usage().memory_bytes < 50 * (8192 + 2048), "{:?}", rig.history.usage());
    rig.verify_all(&reader).unwrap();
}

#[test]
fn a_file_that_cannot_be_made_ends_the_reader_and_not_the_writer() {
    let mut rig = Rig::with_spill(50, Limits::new(64 << 10, 1 << 30), "/missing/old");
    let reader = rig.open();
    (0..50).for_each(|id| rig.replace(id));
    let error = rig.verify_all(&reader).unwrap_err();
    assert!(
        matches!(error, Error::SnapshotTooOld { .. }) && error.to_string().contains("/missing/old")
    );
    let later = rig.open();
    rig.change(0, Edit::Patch(&[1, 1]));
    rig.verify_all(&later).unwrap();
}

#[test]
fn a_change_that_was_not_recorded_is_an_error() {
    let rig = Rig::new(1, Limits::new(1 << 20, 0));
    let reader = rig.open();
    rig.change(0, Edit::Patch(&[1, 1]));
    let (mut page, label) =
        (rig.store.write(PageId(0)).unwrap(), Label::new(RecordKind(1), FileId(0)));
    change_pages(&rig.log, label, &Bytes, &mut [(&mut page, Edit::Patch(&[2, 2]))]).unwrap();
    drop(page);
    rig.change(0, Edit::Patch(&[3, 3]));
    assert!(rig.verify(&reader, 0).unwrap_err().to_string().contains("lacks a step"));
}

#[test]
fn no_reader_is_given_up_when_spilling_one_page_makes_room_wherever_that_page_is() {
    // More pages than there are shards. Each image is over the budget, and the list of them far under.
    for id in 0..70 {
        let mut rig = Rig::new(id + 1, Limits::new(2 << 10, 1 << 30));
        let mut readers = Vec::new();
        for _ in 0..3 {
            readers.push(rig.open());
            let mut full = Page::boxed();
            rig.random.fill(&mut full.bytes_mut()[24..]);
            rig.change(id, Edit::Replace(&full));
        }
        assert!(rig.history.usage().spill_bytes > 0);
        readers.iter().for_each(|reader| rig.verify_all(reader).unwrap());
    }
}

#[test]
fn a_reader_is_given_up_when_even_the_list_of_its_spilled_pages_does_not_fit() {
    // At about 300 bytes for each page, that list is near twice the budget.
    let mut rig = Rig::new(100, Limits::new(16 << 10, 1 << 30));
    let reader = rig.open();
    (0..100).for_each(|id| rig.replace(id));
    let error = rig.verify_all(&reader).unwrap_err().to_string();
    assert!(error.contains("the list of the old pages"), "{error}");
}
