//! Records survive the wire, and replaying them rebuilds the writer's pages.

use highkey_core::*;
use parking_lot::Mutex;

/// A patch adds its bytes to the front of the hole, so applying one twice shows.
struct Appending;

impl PageFormat for Appending {
    fn validate(&self, _id: PageId, page: &Page) -> Result<(), Damage> {
        Damage::unless(page.has_sound_hole(), "has no hole")
    }

    fn patch(&self, _id: PageId, page: &mut Page, patch: &[u8]) -> Result<(), Damage> {
        let hole = page.hole();
        Damage::unless(patch.len() <= hole.len(), "is full")?;
        page.put(hole.start, patch);
        page.set_hole(hole.start + patch.len()..hole.end);
        Ok(())
    }
}

/// Numbers its records from 1.
#[derive(Default)]
struct Tape {
    records: Mutex<Vec<Vec<u8>>>,
    checkpoint: Option<Lsn>,
}

impl Log for Tape {
    fn append(&self, record: &Record<'_>) -> Result<Lsn> {
        let mut bytes = Vec::new();
        record.encode(self.checkpoint, &mut bytes);
        assert_eq!(bytes.len(), record.encoded_len(self.checkpoint));
        let mut records = self.records.lock();
        records.push(bytes);
        Ok(Lsn(records.len() as u64))
    }

    fn flush(&self, _through: Lsn) -> Result<()> {
        Ok(())
    }
}

/// Creates two pages in one record, then patches the second three times.
fn write_history(checkpoint: Option<Lsn>) -> (MemoryStore, Vec<Vec<u8>>) {
    let (store, log) = (MemoryStore::new(), Tape { checkpoint, ..Tape::default() });
    let label = Label::new(RecordKind(9), FileId(300)).with_note(b"note");
    let mut blank = Page::boxed();
    blank.set_hole(PAGE_HEADER_SIZE..8000);
    blank.put(8000, b"trailer");
    let [mut first, mut second] = [0, 1].map(|n| store.overwrite(PageId(n)).unwrap());
    let edits = &mut [(&mut first, Edit::Replace(&blank)), (&mut second, Edit::Replace(&blank))];
    change_pages(&log, label, &Appending, edits).unwrap();
    for patch in ["one", "two", "three"] {
        let edits = &mut [(&mut second, Edit::Patch(patch.as_bytes()))];
        change_pages(&log, label, &Appending, edits).unwrap();
    }
    drop((first, second));
    (store, log.records.into_inner())
}

fn replay_from(store: &MemoryStore, records: &[Vec<u8>], first: usize) -> Result<()> {
    records.iter().zip(1..).skip(first).try_for_each(|(bytes, lsn)| {
        replay(store, &Appending, &LoggedRecord::decode(bytes).unwrap(), Lsn(lsn))
    })
}

fn second_page(store: &MemoryStore) -> Page {
    store.read(PageId(1), Access::Normal).unwrap().clone()
}

#[test]
fn replay_rebuilds_pages_and_skips_what_they_have() {
    let (writer, records) = write_history(None);
    let replica = MemoryStore::new();
    replay_from(&replica, &records, 0).unwrap();
    replay_from(&replica, &records, 1).unwrap();
    assert_eq!(second_page(&replica), second_page(&writer));
    assert_eq!(&second_page(&replica).bytes()[24..36], b"onetwothree\0");
    assert_eq!(LoggedRecord::decode(&records[2]).unwrap().label().note, b"note");
}

#[test]
fn only_the_first_change_after_a_checkpoint_carries_the_page() {
    let (writer, records) = write_history(Some(Lsn(2)));
    let has_image =
        |n: usize| LoggedRecord::decode(&records[n]).unwrap().changes()[0].image.is_some();
    assert_eq!([1, 2, 3].map(has_image), [true, true, false]);

    let replica = MemoryStore::new();
    replay_from(&replica, &records, 2).unwrap();
    assert_eq!(second_page(&replica), second_page(&writer));
}

#[test]
fn a_patch_for_a_missing_page_names_it() {
    let (_, records) = write_history(None);
    let error = replay_from(&MemoryStore::new(), &records, 1).unwrap_err();
    assert!(matches!(error, Error::Corrupt { page: PageId(1), .. }), "{error}");
}

#[test]
fn cut_records_are_refused_and_changed_ones_never_panic() {
    let (_, records) = write_history(Some(Lsn(2)));
    for record in &records {
        for at in 0..record.len() {
            assert!(LoggedRecord::decode(&record[..at]).is_err());
            for flip in [0x01, 0x10, 0x80] {
                let mut changed = record.clone();
                changed[at] ^= flip;
                if let Ok(record) = LoggedRecord::decode(&changed) {
                    let _ = replay(&MemoryStore::new(), &Appending, &record, Lsn(9));
                }
            }
        }
    }
}

#[test]
fn a_change_withdraws_the_snapshot() {
    let (store, _) = write_history(None);
    let snapshot = || store.snapshot(PageId(1), &Epoch::enter()).cloned();
    assert_eq!(snapshot(), None);
    drop(store.read(PageId(1), Access::Snapshot).unwrap());
    assert_eq!(snapshot(), Some(second_page(&store)));

    let mut page = store.write(PageId(1)).unwrap();
    let label = Label::new(RecordKind(9), store.file());
    change_pages(&CountingLog::new(), label, &Appending, &mut [(&mut page, Edit::Patch(b"x"))])
        .unwrap();
    assert_eq!(snapshot(), None);
}
