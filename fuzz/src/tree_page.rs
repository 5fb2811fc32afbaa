//! One page of a tree: whatever validates can be searched, read, changed and split, and whatever is
//! made from it validates too.
//!
//! ```text
//! input = variant (1), is the metapage (1), page, patch
//! ```

use bumpalo::Bump;
use highkey_core::{MemoryStore, Page, PageFormat, PageId};
use highkey_nbtree::{Tree, TreeFormat, TreeOptions};
use highkey_page::{
    Entries, Entry, Flags, Links, NewItem, NodeLayout, Patch, Pivot, Portable, Position, SplitPlan,
    Target, Vectorised,
};

use crate::rows::{Layout, Variant};
use crate::take_page;
use crate::tape::{Sample, Tape};

/// The page's number, and that of the sibling that a split gives it. No seed links to either.
const PAGE: PageId = PageId(900_000);
const SIBLING: PageId = PageId(900_001);

pub fn seeds<L: Layout>() -> Vec<Vec<u8>> {
    let seeds_of = |variant: Variant| {
        let (layout, tape) = (L::of(variant), Tape::default());
        let tree = Tree::create(layout.clone(), MemoryStore::new(), &tape, TreeOptions::new());
        let tree = tree.expect("memory does not fail");
        let rows: Vec<_> = (0..4000).map(|n| variant.row(layout.schema(), n)).collect();
        for row in &rows {
            tree.insert(row.entry()).expect("the row fits");
        }
        if layout.orders_by_tid() {
            for entry in rows[..3500].iter().map(|row| row.entry()) {
                tree.delete(entry.key, entry.tid).expect("the tree is sound");
            }
            tree.vacuum().expect("the tree is sound");
        }
        drop(tree);
        tape.into_samples().into_iter().map(move |Sample { id, page, patch }| {
            [&[variant.0, u8::from(id == PageId::META)][..], page.bytes(), &patch].concat()
        })
    };
    Variant::all().flat_map(seeds_of).collect()
}

pub fn run<L: Layout>(mut input: &[u8]) {
    let Some(&[variant, is_meta]) = input.split_off(..2) else { return };
    let (variant, id) = (Variant(variant), if is_meta == 1 { PageId::META } else { PAGE });
    let (layout, mut page) = (L::of(variant), take_page(&mut input));
    let format = TreeFormat::new(layout.clone());
    if format.validate(id, &page).is_err() {
        return;
    }
    let mut undo = Vec::new();
    let is_inverted = format.invert(id, &page, input, &mut undo);
    if format.patch(id, &mut page.clone(), input).is_ok() {
        format.patch(id, &mut page, input).expect("it applied to a copy");
        assert_eq!(format.validate(id, &page), Ok(()), "after the patch");
        let mut earlier = page.clone();
        if is_inverted && format.revert(id, &mut earlier, &undo).is_ok() {
            assert_eq!(format.validate(id, &earlier), Ok(()), "after taking the patch back");
        }
    }
    if id != PageId::META && !layout.links(&page).flags.has(Flags::DELETED) {
        Subject { layout: &layout, page: &page, variant }.exercise();
    }
}

/// A page that has validated.
struct Subject<'a, L> {
    layout: &'a L,
    page: &'a Page,
    variant: Variant,
}

impl<L: NodeLayout> Subject<'_, L> {
    fn exercise(&self) {
        let Subject { layout, page, variant } = *self;
        assert!(layout.free_space(page) <= L::CAPACITY);
        let high_key = layout.high_key(page);
        if let Some(pivot) = &high_key {
            pivot.display(layout.schema()).to_string();
        }
        // Row 448 has the longest key, and the last widens every row id.
        let rows = [0, 2, 448, 4_000_000_001].map(|n| variant.row(layout.schema(), n));
        let strangers = rows.iter().map(|row| row.entry());
        if layout.links(page).level == 0 {
            self.exercise_leaf(high_key.as_ref(), strangers);
        } else {
            self.exercise_inner_page(strangers);
        }
    }

    fn exercise_leaf<'e>(&self, high: Option<&Pivot>, strangers: impl Iterator<Item = Entry<'e>>) {
        let Subject { layout, page, .. } = *self;
        let (mut entries, end) = (Entries::default(), Position::before(layout.item_count(page)));
        layout.read(page, Position::START..end, &mut entries);
        layout.payload(page);
        let middle = layout.advance(page, Position::START, entries.len() / 2);
        layout.read(page, layout.retreat(page, middle, 3)..middle, &mut Entries::default());

        let mut kept = Page::boxed();
        layout.retain(page, |number| number % 3 != 0, &mut kept);
        self.expect_valid(&kept, "retaining");

        for entry in spread(entries.len()).filter_map(|number| entries.get(number)) {
            layout.schema().display_key(entry.key).to_string();
            layout.admits(None, high, entry);
            layout.may_continue(page, entry.key);
            self.write(entry);
            self.write(Entry { tid: highkey_core::Tid(entry.tid.0 ^ 1), ..entry });
        }
        strangers.for_each(|entry| self.write(entry));
    }

    /// Deletes the entry if a search finds it, and otherwise inserts it.
    fn write(&self, entry: Entry<'_>) {
        let Subject { layout, page, .. } = *self;
        let seek = |target| {
            let probe = layout.probe(target).ok()?;
            let portable = layout.seek(Portable, page, &probe);
            Vectorised::detect().map_or(portable, |cpu| cpu.run(|| layout.seek(cpu, page, &probe)))
        };
        let Entry { key, tid, .. } = entry;
        let before = seek(Target::Before(key));
        if let Some(found) = before.filter(|found| found.matched.is_some()) {
            layout.read_match(page, found.position, key, &mut Entries::default());
        }
        for (start, end) in [Target::After(key), Target::AfterEntry(key, tid)]
            .into_iter()
            .filter_map(|target| before.zip(seek(target)))
        {
            layout.read(page, start.position..end.position, &mut Entries::default());
        }
        let found = if layout.orders_by_tid() { seek(Target::Entry(key, tid)) } else { before };
        let Some(found) = found else { return };
        if layout.orders_by_tid() && found.matched == Some(tid) {
            let mut patch = Patch::new();
            layout.remove_patch(page, found.position, &mut patch);
            self.expect_applies(&patch);
            if layout.accept(entry).is_ok()
                && layout.replace_patch(page, found.position, entry, &mut patch)
            {
                self.expect_applies(&patch);
            }
        } else if layout.accept(entry).is_ok() {
            self.insert(found.position, NewItem::Entry(entry));
        }
    }

    fn exercise_inner_page<'e>(&self, strangers: impl Iterator<Item = Entry<'e>>) {
        let Subject { layout, page, .. } = *self;
        let count = layout.item_count(page);
        let mut pivots: Vec<_> =
            strangers.map(|entry| Pivot { key: entry.key.to_vec(), tid: None }).collect();
        for slot in spread(count) {
            layout.child(page, slot);
            pivots.extend(layout.pivot(page, slot));
            if slot + 1 < count {
                let mut without = Page::boxed();
                layout.remove_downlink(page, slot, &mut without);
                self.expect_valid(&without, "removing a downlink");
            }
        }
        for pivot in &pivots {
            pivot.display(layout.schema()).to_string();
            let Ok(probe) = layout.probe(Target::Pivot(pivot)) else { continue };
            if let Some(cpu) = Vectorised::detect() {
                cpu.run(|| layout.route(cpu, page, &probe));
            }
            if let Some(downlink) = layout.route(Portable, page, &probe) {
                assert_eq!(downlink.child, layout.child(page, downlink.slot));
                self.insert(Position::before(downlink.slot + 1), NewItem::Downlink(pivot, SIBLING));
            }
        }
    }

    /// Adds an item as the tree does: by a patch, by writing the page afresh, or by a split.
    fn insert(&self, at: Position, item: NewItem<'_>) {
        let Subject { layout, page, .. } = *self;
        let mut patch = Patch::new();
        if layout.insert_patch(page, at, item, &mut patch) {
            return self.expect_applies(&patch);
        }
        let (scratch, mut rewritten) = (Bump::new(), Page::boxed());
        let Some(plan) = layout.overflow(page, at, item, &scratch, &mut rewritten) else {
            return self.expect_valid(&rewritten, "rewriting");
        };
        let links = layout.links(page);
        for point in spread(plan.points().len()).map(|number| plan.points()[number]) {
            let (mut left, mut right) = (Page::boxed(), Page::boxed());
            plan.cut(point.first_right as usize, &mut left, &mut right);
            layout.set_links(&mut left, Links { right: Some(SIBLING), ..links });
            layout.set_links(&mut right, links);
            self.expect_valid(&left, "splitting, on the left");
            self.expect_valid(&right, "splitting, on the right");
        }
    }

    /// A patch of the layout's own making is logged before it is applied, so it must apply.
    fn expect_applies(&self, patch: &[u8]) {
        let mut page = self.page.clone();
        assert_eq!(self.layout.patch(&mut page, patch), Ok(()), "the layout's own patch");
        self.expect_valid(&page, "the layout's own patch");
    }

    #[track_caller]
    fn expect_valid(&self, page: &Page, change: &str) {
        assert_eq!(self.layout.validate(page), Ok(()), "after {change}");
    }
}

/// The first, middle and last of `count` numbers.
fn spread(count: usize) -> impl Iterator<Item = usize> {
    [0, count / 2, count.saturating_sub(1)].into_iter().take(count)
}
