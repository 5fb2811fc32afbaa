//! A leaf that is searched and changed at random answers as a sorted list does.

use highkey_core::{PAGE_SIZE, Page, Tid, test_seed};
use highkey_page::*;
use rand::prelude::*;
use rand_pcg::Pcg64;

use crate::support::*;

struct Run<'a> {
    layout: Packed,
    page: Page,
    model: Vec<Row>,
    rng: &'a mut Pcg64,
}

impl Run<'_> {
    fn number_of(&self, at: Position) -> usize {
        if is_grouped(&self.page) {
            return at.slot.into();
        }
        let mut before = Entries::default();
        self.layout.read(&self.page, Position::START..at, &mut before);
        before.len()
    }

    /// Searches, and checks the place against the entries that `is_before` the target.
    fn seek(&self, target: Target<'_>, is_before: impl Fn(&Row) -> bool) -> Option<(Found, usize)> {
        let number = self.model.partition_point(is_before);
        let Some(found) = seek(&self.layout, &self.page, target) else {
            assert!(number == self.model.len() && self.layout.high_key(&self.page).is_some());
            return None;
        };
        assert_eq!(self.number_of(found.position), number, "{target:?}");
        Some((found, number))
    }

    fn find(&self, Row { key, tid, .. }: &Row) -> Option<(Found, usize)> {
        let (found, number) =
            self.seek(Target::Entry(key, *tid), |it| (&it.key, it.tid) < (key, *tid))?;
        let next = self.model.get(number).filter(|next| next.key == *key);
        assert_eq!(found.matched, next.map(|next| next.tid));
        Some((found, number))
    }

    fn search(&mut self, Row { key, tid, .. }: &Row) {
        self.seek(Target::AfterEntry(key, *tid), |it| (&it.key, it.tid) <= (key, *tid));
        let start = &key[..key.len().min(self.rng.random_range(0..=2 * key.len()))];
        self.seek(Target::After(start), |it| &it.key[..] < start || it.key.starts_with(start));
        let Some((found, number)) = self.seek(Target::Before(start), |it| &it.key[..] < start)
        else {
            return;
        };
        let next = self.model.get(number).filter(|next| next.key.starts_with(start));
        assert_eq!(found.matched, next.map(|next| next.tid));
        if let Some(next) = next {
            let mut read = Entries::default();
            self.layout.read_match(&self.page, found.position, start, &mut read);
            assert!(read.iter().eq([next.entry()]));
        }

        let (most, mut read) = (self.rng.random_range(1..70), Entries::default());
        let end = self.layout.read_on(Portable, &self.page, found.position, most, &mut read);
        assert!(read.iter().eq(self.model[number..].iter().take(most).map(Row::entry)));
        assert_eq!(self.number_of(end), number + read.len());
        if self.layout.surely_starts_key(&self.page, end) {
            assert_ne!(
                self.model[self.number_of(end) - 1].key,
                self.model[self.number_of(end)].key
            );
        }
        assert_eq!(self.number_of(self.layout.retreat(&self.page, end, read.len())), number);
    }

    /// Deletes the row if it is there, and otherwise inserts it.
    fn write(&mut self, row: Row) {
        let Some((Found { position, matched }, number)) = self.find(&row) else { return };
        let (layout, mut patch) = (&self.layout, Patch::new());
        if matched == Some(row.tid) {
            layout.remove_patch(&self.page, position, &mut patch);
            self.model.remove(number);
        } else if layout.insert_patch(&self.page, position, NewItem::Entry(row.entry()), &mut patch)
        {
            self.model.insert(number, row);
        } else {
            return self.overflow(position, number, row);
        }
        self.page = patched(layout, &self.page, &patch);
        assert!(self.page.bytes()[self.page.hole()] == [0; PAGE_SIZE][self.page.hole()]);
    }

    /// Gives a row another id and other included bytes, if that can be done in place, and says so.
    fn replace(&mut self, old: &Row) -> bool {
        let Some((Found { position, matched: Some(_) }, number)) = self.find(old) else {
            return false;
        };
        let tid = Tid(old.tid.0 ^ self.rng.random_range(0..8) << self.rng.random_range(0..20));
        let mut new = Row { tid, ..old.clone() };
        self.rng.fill(&mut new.included[..]);
        let mut patch = Patch::new();
        if !self.layout.replace_patch(&self.page, position, new.entry(), &mut patch) {
            return false;
        }
        assert_eq!(self.model.iter().filter(|row| row.key == old.key).count(), 1);
        (self.page, self.model[number]) = (patched(&self.layout, &self.page, &patch), new);
        self.check();
        true
    }

    /// Goes on with one half of a split.
    fn overflow(&mut self, at: Position, number: usize, row: Row) {
        match overflow(&self.layout, &self.page, at, &row, self.rng) {
            Overflow::NoCut => panic!("a sound page has no cut"),
            Overflow::Rewritten(page) => {
                self.page = *page;
                self.model.insert(number, row);
            }
            Overflow::Split { halves, placed } => {
                if placed {
                    self.model.insert(number, row);
                }
                let rows = halves.each_ref().map(|half| rows_of(&self.layout, half));
                assert!(rows.concat() == self.model);
                let larger = usize::from(rows[1].len() > rows[0].len());
                (self.page, self.model) = (halves[larger].clone(), rows[larger].clone());
            }
        }
    }

    fn retain(&mut self) {
        let share = *[0.0, 0.2, 0.6, 0.8, 0.97].choose(self.rng).unwrap();
        let kept: Vec<_> = self.model.iter().map(|_| self.rng.random_bool(share)).collect();
        let (layout, mut page, mut numbers) = (&self.layout, Page::ZERO, 0..);
        layout.retain(&self.page, |number| kept[number], &mut page);
        self.model.retain(|_| kept[numbers.next().unwrap()]);
        assert_eq!(layout.validate(&page), Ok(()));
        assert!(layout.free_space(&page) >= layout.free_space(&self.page));
        assert_eq!(layout.high_key(&page), layout.high_key(&self.page));
        self.page = page;
    }

    fn check(&self) {
        assert!(rows_of(&self.layout, &self.page) == self.model);
        let Payload { keys, row_ids, high_key, .. } = self.layout.payload(&self.page);
        assert!(keys + row_ids + high_key + self.layout.free_space(&self.page) <= Packed::CAPACITY);
    }
}

#[test]
fn a_changing_leaf_matches_the_model() {
    let (mut rng, mut grouped, mut steps) = (Pcg64::seed_from_u64(test_seed()), 0, 0);
    // On other leaves, and on grouped ones.
    let mut replaced = [0; 2];
    for _ in 0..40 {
        let mut source = Source::random(&mut rng);
        let (layout, rows) = (source.layout.clone(), source.sorted(700, &mut rng));
        let pages = build(&layout, &rows, rng.random_range(40..=100));
        assert!(pages.iter().flat_map(|page| rows_of(&layout, page)).eq(rows));
        let page = pages.choose(&mut rng).unwrap().clone();
        assert_eq!(layout.validate(&page), Ok(()));
        let mut run = Run { model: rows_of(&layout, &page), layout, page, rng: &mut rng };
        for _ in 0..1200 {
            let fresh = source.row(run.rng);
            let present = run.model.choose(run.rng).unwrap_or(&fresh).clone();
            match run.rng.random_range(0..400) {
                0 => run.retain(),
                1..10 => run.check(),
                10..35 => run.search(&fresh),
                35..60 => run.search(&present),
                60..130 => run.write(present),
                130..160 => run.write(Row { tid: Tid(present.tid.0 ^ 1), ..present }),
                160..190 if !run.model.is_empty() => {
                    replaced[usize::from(is_grouped(&run.page))] +=
                        usize::from(run.replace(&present));
                }
                _ => run.write(fresh),
            }
            (grouped, steps) = (grouped + usize::from(is_grouped(&run.page)), steps + 1);
        }
        run.check();
    }
    assert!(replaced.iter().all(|&count| count > 0), "{replaced:?}");
    assert!(grouped > steps / 4, "only {grouped} of {steps} steps were on grouped leaves");
}
