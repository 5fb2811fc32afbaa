//! A grouped leaf or a patch with changed bytes is refused, or else is as usable as any other.

use highkey_core::{PAGE_SIZE, Page, test_seed};
use highkey_page::*;
use rand::prelude::*;
use rand_pcg::Pcg64;

use crate::support::*;

fn mutate(byte: &mut u8, rng: &mut Pcg64) {
    let choices = [byte.wrapping_add(1), byte.wrapping_sub(1), *byte ^ 1 << rng.random_range(0..8)];
    *byte = *[*choices.choose(rng).unwrap(), rng.random(), 0, 0xFF].choose(rng).unwrap();
}

/// A grouped leaf, and where its rows came from.
fn sample(rng: &mut Pcg64) -> (Source, Page) {
    loop {
        let mut source = Source::random(rng);
        let rows = source.sorted(*[40, 100, 900].choose(rng).unwrap(), rng);
        let pages = build(&source.layout, &rows, *[70, 100].choose(rng).unwrap());
        if let Some(page) = pages.into_iter().find(is_grouped) {
            return (source, page);
        }
    }
}

/// The patch that deletes or replaces the row if a search finds it, and otherwise inserts it. If there is none,
/// the page is written afresh or split.
fn write(layout: &Packed, page: &Page, row: &Row, rng: &mut Pcg64) -> Option<Patch> {
    seek(layout, page, Target::Before(&row.key[..row.key.len() / 2]));
    let (found, mut patch) = (seek(layout, page, Target::Entry(&row.key, row.tid))?, Patch::new());
    if found.matched == Some(row.tid) {
        if rng.random() || !layout.replace_patch(page, found.position, row.entry(), &mut patch) {
            layout.remove_patch(page, found.position, &mut patch);
        }
    } else if !layout.insert_patch(page, found.position, NewItem::Entry(row.entry()), &mut patch) {
        overflow(layout, page, found.position, row, rng);
        return None;
    }
    Some(patch)
}

fn exercise(source: &mut Source, page: &Page, rng: &mut Pcg64) {
    let (layout, stranger) = (source.layout.clone(), source.row(rng));
    let rows = rows_of(&layout, page);
    assert!(rows.iter().all(|row| layout.accept(row.entry()).is_ok()));
    layout.payload(page);
    for row in rows.sample(rng, 2).chain([&stranger]) {
        if let Some(patch) = write(&layout, page, row, rng) {
            patched(&layout, page, &patch);
        }
    }
    let (mut kept, every) = (Page::ZERO, *[3, 20].choose(rng).unwrap());
    layout.retain(page, |number| number % every != 0, &mut kept);
    assert_eq!(layout.validate(&kept), Ok(()));
    let left = rows.into_iter().enumerate().filter(|(number, _)| number % every != 0);
    assert!(left.map(|(_, row)| row).eq(rows_of(&layout, &kept)));
}

#[test]
fn a_mutated_leaf_is_refused_or_usable() {
    let (mut rng, mut outcomes) = (Pcg64::seed_from_u64(test_seed()), [0; 2]);
    for _ in 0..30 {
        let (mut source, sound) = sample(&mut rng);
        for _ in 0..150 {
            let mut page = sound.clone();
            for _ in 0..rng.random_range(1..3) {
                let parts = [40..sound.hole().start, sound.hole().end..PAGE_SIZE];
                let part = parts[usize::from(rng.random_ratio(3, 4))].clone();
                mutate(&mut page.bytes_mut()[rng.random_range(part)], &mut rng);
            }
            let valid = source.layout.validate(&page).is_ok();
            if valid && is_grouped(&page) {
                exercise(&mut source, &page, &mut rng);
            }
            outcomes[usize::from(valid)] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 500), "refused and accepted: {outcomes:?}");
}

#[test]
fn a_mutated_patch_is_refused_or_leaves_a_valid_page() {
    let (mut rng, mut outcomes) = (Pcg64::seed_from_u64(test_seed()), [0; 2]);
    for _ in 0..30 {
        let (mut source, sound) = sample(&mut rng);
        let (layout, rows) = (source.layout.clone(), rows_of(&source.layout, &sound));
        for _ in 0..60 {
            let row = [source.row(&mut rng), rows.choose(&mut rng).unwrap().clone()];
            let row = row.choose(&mut rng).unwrap();
            let Some(patch) = write(&layout, &sound, row, &mut rng) else { continue };
            for _ in 0..20 {
                let (mut patch, mut page) = (patch.to_vec(), sound.clone());
                let reach = if rng.random() { patch.len().min(10) } else { patch.len() };
                let at = rng.random_range(0..reach);
                match rng.random_range(0..8) {
                    0 => patch.truncate(at),
                    1 => patch.insert(at, 1),
                    _ => mutate(&mut patch[at], &mut rng),
                }
                layout.invert(&page, &patch, &mut Vec::new());
                let applied = layout.patch(&mut page, &patch).is_ok();
                assert!(applied || page == sound, "{patch:?} was refused, but changed the page");
                assert_eq!(layout.validate(&page), Ok(()), "{patch:?}");
                outcomes[usize::from(applied)] += 1;
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 500), "refused and applied: {outcomes:?}");
}
