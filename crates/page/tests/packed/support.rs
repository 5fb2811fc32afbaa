//! Rows that suit front coding in awkward ways, and the tree's steps on one leaf.

use bumpalo::Bump;
use highkey_core::{Page, PageId, Tid};
use highkey_page::*;
use rand::prelude::*;
use rand_pcg::Pcg64;

/// An owned entry, which sorts as the tree does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Row {
    pub(crate) key: Vec<u8>,
    pub(crate) tid: Tid,
    pub(crate) included: Vec<u8>,
}

impl Row {
    pub(crate) fn of(entry: Entry<'_>) -> Row {
        Row { key: entry.key.to_vec(), tid: entry.tid, included: entry.included.to_vec() }
    }

    pub(crate) fn entry(&self) -> Entry<'_> {
        Entry { key: &self.key, tid: self.tid, included: &self.included }
    }
}

pub(crate) fn is_grouped(page: &Page) -> bool {
    page.bytes()[60] == 3
}

pub(crate) fn rows_of(layout: &Packed, page: &Page) -> Vec<Row> {
    let mut entries = Entries::default();
    layout.read(page, Position::START..Position::before(layout.item_count(page)), &mut entries);
    entries.iter().map(Row::of).collect()
}

/// The leaves that a bulk build makes of sorted rows.
pub(crate) fn build(layout: &Packed, rows: &[Row], fill_factor: u8) -> Vec<Page> {
    let (mut builder, mut pages) = (layout.builder(BuildLevel::Leaves, fill_factor), Vec::new());
    rows.iter().for_each(|row| builder.push(NewItem::Entry(row.entry()), &mut pages));
    builder.finish(&mut pages);
    let last = pages.len() - 1;
    let linked = |(n, mut page): (usize, Box<Page>)| {
        let right = (n < last).then_some(PageId(9));
        layout.set_links(&mut page, Links { right, ..Links::alone(0) });
        *page
    };
    pages.into_iter().enumerate().map(linked).collect()
}

/// A search, on which both kinds of processor must agree.
pub(crate) fn seek(layout: &Packed, page: &Page, target: Target<'_>) -> Option<Found> {
    let probe = layout.probe(target).unwrap();
    let found = layout.seek(Portable, page, &probe);
    assert_eq!(found, with_cpu!(cpu => layout.seek(cpu, page, &probe)));
    found
}

/// The page after a patch of the layout's own making, which its inverse must take back exactly.
pub(crate) fn patched(layout: &Packed, page: &Page, patch: &[u8]) -> Page {
    let (mut after, mut undo) = (page.clone(), Vec::new());
    assert!(layout.invert(page, patch, &mut undo));
    assert_eq!((layout.patch(&mut after, patch), layout.validate(&after)), (Ok(()), Ok(())));
    let mut back = after.clone();
    assert_eq!(layout.patch(&mut back, &undo), Ok(()), "{undo:?} after {patch:?}");
    assert!(back == *page, "{undo:?} does not take back {patch:?}");
    after
}

/// What an entry that cannot be patched in makes of a page.
pub(crate) enum Overflow {
    Rewritten(Box<Page>),
    Split { halves: Box<[Page; 2]>, placed: bool },
    NoCut,
}

/// Splits at the first, the last or a random cut. The halves have the room that was promised.
pub(crate) fn overflow(
    layout: &Packed,
    page: &Page,
    at: Position,
    row: &Row,
    rng: &mut Pcg64,
) -> Overflow {
    let (scratch, mut rewritten) = (Bump::new(), Page::boxed());
    let Some(plan) =
        layout.overflow(page, at, NewItem::Entry(row.entry()), &scratch, &mut rewritten)
    else {
        assert_eq!(layout.validate(&rewritten), Ok(()));
        return Overflow::Rewritten(rewritten);
    };
    let points = plan.points();
    let choices = [points.first(), points.last(), points.choose(rng), points.choose(rng)];
    let Some(point) = choices.choose(rng).unwrap() else { return Overflow::NoCut };
    let (mut left, mut right, links) = (Page::ZERO, Page::ZERO, layout.links(page));
    plan.cut(point.first_right as usize, &mut left, &mut right);
    layout.set_links(&mut left, Links { right: Some(PageId(9)), ..links });
    layout.set_links(&mut right, links);
    for (half, free) in [(&left, point.left_free), (&right, point.right_free)] {
        assert_eq!((layout.validate(half), layout.free_space(half)), (Ok(()), free as usize));
    }
    Overflow::Split { halves: Box::new([left, right]), placed: plan.new_item().is_some() }
}

/// Keys made of a prefix, one of some words, a few letters and an ending.
pub(crate) struct Source {
    pub(crate) layout: Packed,
    prefix: Vec<u8>,
    words: Vec<Vec<u8>>,
    ending: Vec<u8>,
    most_letters: usize,
    included: std::ops::RangeInclusive<usize>,
    /// How row ids arrive.
    arrival: u8,
    /// One row in this many breaks a habit of the others.
    rarity: u32,
    count: u64,
}

fn letters(len: usize, rng: &mut Pcg64) -> Vec<u8> {
    (0..len).map(|_| *[0, 1, 0x7F, 0x80, 0xFF].choose(rng).unwrap()).collect()
}

impl Source {
    pub(crate) fn random(rng: &mut Pcg64) -> Source {
        let included = [0..=0, 0..=0, 0..=0, 4..=4, 0..=9, 28..=36].choose(rng).unwrap().clone();
        let schema = if *included.end() == 0 { "key:bytea" } else { "key:bytea;value:bytea" };
        let mut text = |lens: &[usize]| letters(*lens.choose(rng).unwrap(), rng);
        let (prefix, ending) = (text(&[0, 0, 5, 33, 70]), text(&[0, 1, 1, 6, 40]));
        let longest = *[10, 30, 60, 130, 250].choose(rng).unwrap();
        let words =
            (0..rng.random_range(2..30)).map(|_| letters(rng.random_range(0..longest), rng));
        let words = words.collect();
        Source {
            layout: Packed::new(schema.parse().unwrap()).with_deduplication(rng.random()),
            prefix,
            words,
            ending,
            most_letters: rng.random_range(1..9),
            included,
            arrival: rng.random_range(0..4),
            rarity: *[60, 1000, 100_000].choose(rng).unwrap(),
            count: 0,
        }
    }

    pub(crate) fn row(&mut self, rng: &mut Pcg64) -> Row {
        self.count += 1;
        let some = letters(rng.random_range(0..=self.most_letters), rng);
        let word = self.words.choose(rng).unwrap();
        let mut key = [&self.prefix[..], word, &some, &self.ending].concat();
        let mut included = letters(rng.random_range(self.included.clone()), rng);
        let mut tid = match self.arrival {
            0 => self.count,
            1 => 1_000_000 - self.count,
            2 => rng.random_range(0..70_000),
            _ => 0,
        };
        if rng.random_ratio(1, self.rarity) {
            let room = Packed::MAX_KEY_SIZE - key.len() - included.len();
            let long = letters(*[room, rng.random_range(0..400)].choose(rng).unwrap(), rng);
            match rng.random_range(0..5) {
                0 => key.truncate(rng.random_range(0..=key.len())),
                1 => key.extend(long),
                2 if *self.included.end() > 0 => included.extend(long),
                3 => key.extend_from_slice(&self.ending),
                _ => tid = u64::MAX >> rng.random_range(0..30),
            }
        }
        Row { key, tid: Tid(tid), included }
    }

    /// Distinct entries, in order.
    pub(crate) fn sorted(&mut self, count: usize, rng: &mut Pcg64) -> Vec<Row> {
        let mut rows: Vec<_> = (0..count).map(|_| self.row(rng)).collect();
        rows.sort();
        rows.dedup_by(|a, b| (&a.key, a.tid) == (&b.key, b.tid));
        rows
    }
}
