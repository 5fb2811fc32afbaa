//! Pages and records whose checksums are right and whose contents are wrong.

use highkey_core::*;
use highkey_hash::{HashFormat, HashIndex};
use rand::RngExt;
use rand_pcg::Pcg64;

use crate::rig::*;

const ROWS: u64 = 160;
const WIDTH: usize = 600;
/// Where a chain page keeps its links.
const DEPTH_AT: usize = 28;
const NEXT_AT: usize = 32;
const TAIL_AT: usize = 36;
const NEW_BUCKET_AT: usize = 40;
/// Where the metapage keeps its totals.
const PAGE_COUNT_AT: usize = 60;
const FIRST_FREE_AT: usize = 68;
const FREE_PAGES_AT: usize = 72;

/// An index with chains, free pages and an open split.
fn specimen() -> Index {
    let index = with_buckets_of(50);
    (0..ROWS + 30).for_each(|row| index.insert(&key(row, WIDTH), Tid(row)).unwrap());
    let _stuck = inject::fail("hash.split.moved", |_| true);
    (1000..1011).for_each(|row| index.insert(&key(7, 2600), Tid(row)).unwrap());
    index
}

fn open(pages: &[Page]) -> Result<HashIndex<MemoryStore, CountingLog>> {
    let (store, log) = (MemoryStore::new(), CountingLog::new());
    for (id, image) in (0..).zip(pages) {
        let edits = &mut [(&mut store.overwrite(PageId(id))?, Edit::Replace(image))];
        change_pages(&log, Label::new(RecordKind(0), store.file()), &WholePages, edits)?;
    }
    HashIndex::open(schema(), store, log)
}

fn mutate(page: &mut Page, pages: usize, random: &mut Pcg64) {
    match random.random_range(0..4) {
        0 => page.set_u32(4 * random.random_range(6..20), random.random_range(0..=pages as u32)),
        1 => page.bytes_mut()[random.random_range(12..80)] ^= 1 << random.random_range(0..8),
        2 => page.set_tag(0x4800 + random.random_range(0..5)),
        _ => page.bytes_mut()[random.random_range(12..PAGE_SIZE)] = random.random(),
    }
}

#[test]
fn no_mutated_page_causes_a_panic_or_a_hang_or_a_miss_that_the_check_passes() {
    let (random, sound) = (&mut random(), pages(specimen().store()));
    let (mut refused, mut reported) = (0, 0);
    for _ in 0..2500 {
        let (mut pages, id) = (sound.clone(), random.random_range(0..sound.len()));
        mutate(&mut pages[id], sound.len(), random);
        let valid = HashFormat.validate(PageId(id as u32), &pages[id]).ok();
        let Some(index) = valid.and_then(|()| open(&pages).ok()) else {
            refused += 1;
            continue;
        };
        let is_sound = index.check().unwrap().is_sound();
        reported += u32::from(!is_sound);
        for row in (0..ROWS).step_by(5) {
            let found = index.first(&key(row, WIDTH));
            assert!(!is_sound || matches!(found, Ok(Some(_))), "page {id}: {found:?}");
            let _ = index.delete(&key(row, WIDTH), Tid(row));
            let _ = index.insert(&key(row, 2600), Tid(row));
        }
        let outcome = index.shape().and(index.vacuum());
        assert!(!is_sound || outcome.is_ok(), "page {id}: {outcome:?}");
    }
    assert!(refused > 200 && reported > 200, "{refused} refused, {reported} reported");
}

#[test]
fn no_mutated_patch_causes_a_panic_or_leaves_a_page_invalid() {
    let (random, index) = (&mut random(), specimen());
    (0..20).for_each(|row| assert!(index.delete(&key(row, WIDTH), Tid(row)).unwrap()));
    index.delete_where(|_, tid| tid.0 % 2 == 0).unwrap();
    let (store, mut refused) = (MemoryStore::new(), 0);
    for (lsn, bytes) in (1..).zip(index.log().records()) {
        let record = LoggedRecord::decode(&bytes).unwrap();
        for change in record.changes().iter().filter(|change| !change.patch.is_empty()) {
            for _ in 0..30 {
                let mut page = store.read(change.id, Access::Normal).unwrap().clone();
                let mut patch = change.patch.to_vec();
                let at = random.random_range(0..patch.len().min(30));
                patch[at] =
                    if random.random() { random.random() } else { random.random_range(0..12) };
                refused += u32::from(HashFormat.patch(change.id, &mut page, &patch).is_err());
                assert_eq!(HashFormat.validate(change.id, &page), Ok(()));
            }
        }
        replay(&store, &HashFormat, &record, Lsn(lsn)).unwrap();
    }
    assert!(refused > 1000);
}

/// Damages one bucket (page 1) with a chain of pages 3, 4 and 5, and returns the check's report
/// and what a lookup says.
fn damage(change: impl FnOnce(&mut Vec<Page>)) -> (String, String) {
    let index = with_buckets_of(1000);
    (0..12).for_each(|row| index.insert(&key(5, 2600), Tid(row)).unwrap());
    let mut pages = pages(index.store());
    change(&mut pages);
    let index = open(&pages).unwrap();
    let lookup = index.get(&key(5, 2600)).map_or_else(|e| e.to_string(), |t| t.len().to_string());
    (index.check().unwrap().to_string(), lookup)
}

#[test]
fn broken_links_are_reported_by_page_and_never_end_a_lookup_early() {
    let cases = [
        (5, NEXT_AT, 3, "page 5 links to page 3, as another page does", "cycle"),
        (
            4,
            NEXT_AT,
            1,
            "page 4 links to page 1, as another page does",
            "page 1 is part of a cycle",
        ),
        (4, NEXT_AT, 99, "page 4 links to page 99, which does not exist", "page 99 does not exist"),
        (4, NEXT_AT, 0, "page 1 points to a tail at which its chain does not end", "page 1 points"),
        (1, TAIL_AT, 4, "page 1 points to a tail at which its chain does not end", "page 1 points"),
        (3, NEXT_AT, 5, "page 4 is neither in a chain nor on the free list", "9"),
    ];
    for (page, at, link, fault, lookup) in cases {
        let outcome = damage(|pages| pages[page].set_u32(at, link));
        assert_eq!(outcome.0, fault);
        assert!(outcome.1.contains(lookup), "{outcome:?}");
    }
}

#[test]
fn a_new_bucket_that_links_back_to_the_old_bucket_is_an_error_and_no_deadlock() {
    let mut pages = pages(specimen().store());
    let is_splitting = |page: &Page| page.tag() == 0x4802 && page.u32_at(NEW_BUCKET_AT) != 0;
    let old = pages.iter().position(is_splitting).unwrap();
    let new_bucket = pages[old].u32_at(NEW_BUCKET_AT) as usize;
    [NEXT_AT, TAIL_AT].into_iter().for_each(|at| pages[new_bucket].set_u32(at, old as u32));
    let index = open(&pages).unwrap();
    let error = (0..ROWS).find_map(|n| index.delete(&key(n, 0), Tid(n)).err()).unwrap();
    assert!(error.to_string().contains(&format!("page {old} is part of a cycle")), "{error}");
}

#[test]
fn a_free_list_that_leads_to_a_bucket_does_not_wait_for_its_writer() {
    let index = with_buckets_of(20);
    (0..21).for_each(|row| index.insert(&key(5, 2600), Tid(row)).unwrap());
    let mut pages = pages(index.store());
    let is_empty = |page: &Page| page.tag() == 0x4802 && page.hole().end == PAGE_SIZE;
    let other = PageId(pages.iter().position(is_empty).unwrap() as u32);
    pages[0].set_u32(FIRST_FREE_AT, other.0);
    pages[0].set_u32(FREE_PAGES_AT, 1);
    let index = open(&pages).unwrap();
    let add_page = || (0..3).try_for_each(|row| index.insert(&key(5, 2600), Tid(row)));

    // As a writer holds it, while it waits for the metapage.
    let held = index.store().write(other).unwrap();
    add_page().unwrap();
    drop(held);
    assert!(add_page().unwrap_err().to_string().contains("is not a free page"));
}

#[test]
fn a_page_count_that_is_too_low_gets_no_live_page_overwritten() {
    let index = with_buckets_of(1000);
    (0..12).for_each(|row| index.insert(&key(5, 2600), Tid(row)).unwrap());
    let mut pages = pages(index.store());
    pages[0].set_u32(PAGE_COUNT_AT, 4);
    let index = open(&pages).unwrap();
    let error = index.insert(&key(5, 2600), Tid(12)).unwrap_err().to_string();
    assert!(error.contains("page 0 counts 4 pages, but the file has 6"), "{error}");
    assert_eq!(index.get(&key(5, 2600)).unwrap().len(), 12);
    assert_eq!(index.check().unwrap().to_string(), "page 0 counts 4 pages, but the file has 6");
}

#[test]
fn a_bucket_that_is_too_shallow_does_not_hide_others_from_a_scan() {
    let index = with_buckets_of(10);
    (0..80).for_each(|row| index.insert(&key(row, 0), Tid(row)).unwrap());
    let mut pages = pages(index.store());
    pages[1].set_u32(DEPTH_AT, 1);
    let error = open(&pages).unwrap().for_each_entry(|_, _| Ok(())).unwrap_err().to_string();
    assert!(error.contains("page 1 has the wrong depth"), "{error}");
}

#[test]
fn a_misplaced_entry_is_reported_with_its_key() {
    let (report, _) = damage(|pages| {
        let entry = pages[4].hole().end;
        // Past two bytes of length: the integer 5 becomes 6.
        pages[4].bytes_mut()[entry + 2] += 1;
    });
    assert!(report.starts_with("page 4 has (6, \"xxx"), "{report}");
    assert!(report.ends_with("of row 8, where no lookup finds it"), "{report}");
}

#[test]
fn a_newer_version_and_a_short_file_are_refused() {
    let mut pages = pages(specimen().store());
    let error = open(&pages[..pages.len() - 1]).unwrap_err().to_string();
    assert!(error.contains("the file has been cut short"), "{error}");
    pages[0].set_u32(28, 2);
    assert_eq!(HashFormat.validate(PageId::META, &pages[0]), Ok(()));
    let error = open(&pages).unwrap_err();
    assert!(matches!(&error, Error::Unsupported { what, .. } if what.contains("version is 2")));
}
