//! Whatever passes validation can be used without a panic, and stays valid.

use bumpalo::Bump;
use highkey_core::{PAGE_SIZE, Page, PageId, test_seed};
use highkey_page::*;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::level::*;

fn mutate(bytes: &mut [u8], rng: &mut Pcg64) {
    for _ in 0..rng.random_range(1..4) {
        let (len, near_start) = (bytes.len(), rng.random_ratio(1, 4));
        let at = rng.random_range(0..if near_start { len.min(64) } else { len });
        bytes[at] = match rng.random_range(0..3) {
            0 => rng.random(),
            1 => bytes[at] ^ 1 << rng.random_range(0..8),
            _ => 0,
        };
    }
}

/// The page that is left by `fill`, which must be valid.
fn check_filled(layout: &Postgres, fill: impl FnOnce(&mut Page)) {
    let mut out = Page::boxed();
    fill(&mut out);
    layout.validate(&out).unwrap();
}

fn check_patch(layout: &Postgres, page: &Page, mut patch: Patch, rng: &mut Pcg64) {
    check_filled(layout, |out| {
        out.clone_from(page);
        layout.patch(out, &patch).unwrap();
    });
    mutate(&mut patch, rng);
    let len = if rng.random_ratio(1, 8) { rng.random_range(0..patch.len()) } else { patch.len() };
    check_filled(layout, |out| {
        out.clone_from(page);
        assert!(layout.patch(out, &patch[..len]).is_ok() || out == page);
    });
}

fn add(layout: &Postgres, page: &Page, at: Position, item: NewItem<'_>, rng: &mut Pcg64) {
    let (mut patch, scratch, mut left) = (Patch::new(), Bump::new(), Page::boxed());
    if layout.insert_patch(page, at, item, &mut patch) {
        return check_patch(layout, page, patch, rng);
    }
    if let Some(plan) = layout.overflow(page, at, item, &scratch, &mut left) {
        let Some(point) = plan.points().choose(rng) else { return };
        highkey_policy::Keys::key(&plan, 0);
        plan.columns_shared_with_high_key();
        check_filled(layout, |right| {
            plan.cut(point.first_right as usize, &mut left, right);
            layout.set_links(right, layout.links(page));
        });
        layout.set_links(&mut left, Links { right: Some(PageId(9)), ..layout.links(page) });
    }
    layout.validate(&left).unwrap();
}

fn exercise(layout: &Postgres, page: &Page, row: &Row, rng: &mut Pcg64) {
    let (probe, count) = (layout.probe(Target::Entry(&row.key, row.tid)), layout.item_count(page));
    let probe = probe.unwrap();
    if let Some(high_key) = layout.high_key(page) {
        layout.probe(Target::Pivot(&high_key)).unwrap();
    }
    if layout.links(page).level > 0 {
        let slot = layout.route(Portable, page, &probe).map_or(0, |downlink| downlink.slot);
        if let Some(pivot) = layout.pivot(page, rng.random_range(0..count)) {
            add(
                layout,
                page,
                Position::before(slot + 1),
                NewItem::Downlink(&pivot, PageId(5)),
                rng,
            );
        }
        if slot + 1 < count {
            check_filled(layout, |out| layout.remove_downlink(page, slot, out));
        }
        return;
    }
    let rows = rows_of(layout, page);
    assert_eq!(layout.retreat(page, Position::before(count), rows.len()), Position::START);
    check_filled(layout, |out| layout.retain(page, |number| number % 2 == 0, out));
    let at = layout.seek(Portable, page, &probe).map_or(Position::START, |found| found.position);
    add(layout, page, at, NewItem::Entry(row.entry()), rng);
    if usize::from(at.slot) < count {
        let mut patch = Patch::new();
        layout.remove_patch(page, at, &mut patch);
        check_patch(layout, page, patch, rng);
    }
}

#[test]
fn damaged_pages_and_patches_are_refused_or_harmless() {
    let mut rng = Pcg64::seed_from_u64(test_seed());
    let (mut refused, mut used) = (0, 0);
    for (schema, new) in
        SCHEMAS.iter().flat_map(|s| [Postgres::new, Postgres::version3].map(|v| (s, v)))
    {
        let (level, rows) = random_level(new(schema.parse().unwrap()), 1500, &mut rng);
        let (layout, parents, mut full) = (&level.layout, level.parents(), Vec::new());
        let mut builder = layout.builder(BuildLevel::Leaves, 100);
        rows.iter().for_each(|row| builder.push(NewItem::Entry(row.entry()), &mut full));
        builder.finish(&mut full);
        link(layout, &mut full, 0);
        for _ in 0..2500 {
            let pages = *[&level.leaves, &parents, &full].choose(&mut rng).unwrap();
            let mut page = pages.choose(&mut rng).unwrap().clone();
            let hole = page.hole();
            let part = if rng.random() { 0..hole.start } else { hole.end..PAGE_SIZE };
            mutate(&mut page.bytes_mut()[part], &mut rng);
            if layout.validate(&page).is_err() {
                refused += 1;
                continue;
            }
            used += 1;
            exercise(layout, &page, &Row::random(layout.schema(), &mut rng), &mut rng);
        }
    }
    assert!(refused > 3000 && used > 3000, "{refused} refused, {used} used");
}
