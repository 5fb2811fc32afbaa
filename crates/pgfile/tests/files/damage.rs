//! Damage is found and placed, and no bytes cause a panic or a hang.

use std::fs;

use highkey_core::{Error, PAGE_SIZE, Page, PageId, Result, test_seed};
use highkey_nbtree::CheckDepth;
use highkey_page::{NodeLayout, Postgres};
use highkey_pgfile::set_checksum;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::support::*;

/// The highest level, whichever that is.
const ROOT: u32 = u32::MAX;

/// Where the tuple of a line pointer starts.
fn tuple_at(page: &Page, pointer: usize) -> usize {
    page.u32_at(24 + 4 * pointer) as usize & 0x7FFF
}

/// Alters the first page of a level in both versions' files, and expects a fault that says `what`.
#[track_caller]
fn check(level: u32, what: &str, change: impl Fn(&Postgres, &mut Page)) {
    for name in ["version3", "version4"] {
        let scratch = Scratch::of(name);
        let sound = scratch.open_sound();
        let id = pages_on_level(&sound, level.min(sound.tree().levels() - 1))[0];
        scratch.alter(id, |page| change(sound.tree().layout(), page));

        let file = scratch.open_as(KEY).unwrap();
        let report = file.tree().check(CheckDepth::Entries).unwrap();
        assert!(report.to_string().contains(what), "{name}: {report}");
        assert!(matches!(scratch.entries(&file), Err(Error::Corrupt { .. })));
        // Only the order of keys needs their columns.
        let blind = scratch.open_any(None).unwrap().check(CheckDepth::Entries).unwrap();
        assert!(what == " after (" || blind.to_string().contains(what), "{name}: {blind}");
    }
}

#[test]
fn a_root_key_that_is_one_off_is_found() {
    check(ROOT, "but its left sibling ends at", |_, root| {
        let a = tuple_at(root, 1) + 8;
        root.set_u32(a, root.u32_at(a) - 1);
    });
}

#[test]
fn swapped_items_are_found() {
    check(0, " after (", |layout, leaf| {
        let last = 24 + 4 * layout.item_count(leaf);
        let (a, b) = (leaf.u32_at(28), leaf.u32_at(last));
        leaf.set_u32(28, b);
        leaf.set_u32(last, a);
    });
}

#[test]
fn a_wrong_sibling_link_is_found() {
    check(0, "has a left link to page 9", |_, leaf| leaf.set_u32(Postgres::LINKS_AT, 9));
    check(0, "links to page 99999", |_, leaf| leaf.set_u32(Postgres::LINKS_AT + 4, 99999));
}

#[test]
fn a_lost_downlink_is_found() {
    check(1, "has no downlink", |layout, parent| {
        let mut shorter = Page::ZERO;
        layout.remove_downlink(parent, 1, &mut shorter);
        *parent = shorter;
    });
}

#[test]
fn a_flipped_bit_a_zeroed_page_and_a_short_file_are_found() {
    let scratch = Scratch::of("version4");
    let (sound, leaf) = (scratch.pages(), pages_on_level(&scratch.open_sound(), 0)[1]);
    let report = |change: &dyn Fn(&mut Page)| {
        let mut pages = sound.clone();
        change(&mut pages[leaf.0 as usize]);
        scratch.write(&pages);
        scratch.open_as(KEY).unwrap().tree().check(CheckDepth::Parents).unwrap().to_string()
    };
    let flipped = report(&|page| page.bytes_mut()[8000] ^= 1);
    assert!(flipped.contains(&format!("page {leaf} fails its checksum")), "{flipped}");
    assert!(report(&|page| *page = Page::ZERO).contains(&format!("links to page {leaf}")));

    let file = fs::File::options().write(true).open(&scratch.path).unwrap();
    for len in [3 * PAGE_SIZE as u64 + 1, 100] {
        file.set_len(len).unwrap();
        assert!(
            matches!(scratch.open_as(KEY), Err(Error::CorruptFile { offset, .. }) if offset == len)
        );
    }
}

#[test]
fn a_fast_root_that_hides_entries_is_found() {
    let scratch = Scratch::of("version4");
    let second = pages_on_level(&scratch.open_sound(), 1)[1];
    scratch.alter(PageId::META, |meta| meta.set_u64(40, 1 << 32 | u64::from(second.0)));
    assert!(scratch.open_as(KEY).unwrap_err().to_string().contains("page 0 names a fast root"));
}

fn mutate(pages: &mut [Page], live: &[PageId], rng: &mut Pcg64) {
    let id = live[rng.random_range(0..live.len())];
    let (other, count) = (pages[rng.random_range(0..pages.len())].clone(), pages.len() as u32);
    let page = &mut pages[id.0 as usize];
    let number = if rng.random_ratio(1, 5) { rng.random() } else { rng.random_range(0..count + 2) };
    match rng.random_range(0..8) {
        0 => rng.fill(&mut page.bytes_mut()[rng.clone().random_range(0..PAGE_SIZE)..]),
        1 => *page = other,
        2 => page.set_u32(Postgres::LINKS_AT + 4 * rng.random_range(0..3), number),
        3 => page.bytes_mut()[Postgres::LINKS_AT + 12] ^= 1 << rng.random_range(0..8),
        4 => page.set_u32(4 * rng.random_range(2..14), number),
        5 => {
            let header = tuple_at(page, rng.random_range(0..3)).min(PAGE_SIZE - 8);
            page.set_u16(header + 2 * rng.random_range(0..4), number as u16);
        }
        _ => page.bytes_mut()[rng.random_range(0..PAGE_SIZE)] = rng.random(),
    }
    set_checksum(page, id);
}

#[test]
fn mutated_files_get_an_answer() {
    let (mut rng, mut outcomes) = (Pcg64::seed_from_u64(test_seed()), [0; 3]);
    for (name, rounds) in [("fast-root", 300), ("version3", 100), ("version4", 200), ("empty", 50)]
    {
        let scratch = Scratch::of(name);
        let (sound, file) = (scratch.pages(), scratch.open_sound());
        let levels = (0..file.tree().levels()).map(|level| pages_on_level(&file, level));
        let mut live: Vec<_> = levels.flat_map(|pages| pages.into_iter().take(3)).collect();
        live.retain(|id| (id.0 as usize) < sound.len());
        live.push(PageId::META);
        let use_fully = || -> Result<bool> {
            let blind = scratch.open_any(None)?.check(CheckDepth::Entries)?.is_sound();
            let file = scratch.open_as(KEY)?;
            let sound = file.tree().check(CheckDepth::Entries)?.is_sound();
            assert!(blind || !sound, "a sound file has a sound structure");
            let read = [file.tree().shape().is_ok(), scratch.entries(&file).is_ok()];
            assert!(!sound || read == [true; 2], "a sound file can be read");
            Ok(sound)
        };
        for _ in 0..rounds {
            let mut pages = sound.clone();
            (0..rng.random_range(1..4)).for_each(|_| mutate(&mut pages, &live, &mut rng));
            scratch.write(&pages);
            outcomes[use_fully().map_or(2, usize::from)] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 20), "faulty, sound, refused: {outcomes:?}");
}
