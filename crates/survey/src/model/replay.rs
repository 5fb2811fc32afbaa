//! Inserts a sample's rows one by one, and has a real chain of policies split the leaves.
//!
//! Invariant: a new row is the last of its key so far. So an item is a run of places, and no row
//! ever falls inside a posting list. Inner pages are not replayed, but built over the final leaves.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use highkey_policy::{Chain, Item, Keys, PageFacts, Point, SplitView};

use super::build::InnerLevels;
use super::{Arrivals, CAPACITY, PIVOT_TID, POINTER, Settings, posting_len};

/// The points of a growth curve.
const ROUNDS: usize = 50;
/// An insert limits a posting list to half of the longest tuple.
const LONGEST_LIST: usize = 1352;
/// The part of a page of one key that its split will send right.
const SINGLE_VALUE_REST: f64 = 0.04;
/// A list with no more rows than this is full because its key is long, and is not counted as full.
const FEW_ROWS: u16 = 50;
/// A posting tuple no larger than this is charged whole as a high key, list and all.
const SMALL_POSTING: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Replayed {
    /// Rows so far, and the file's pages by then.
    pub(crate) growth: Vec<(u64, f64)>,
}

impl Replayed {
    pub(crate) fn pages(&self) -> f64 {
        self.growth.last().map_or(1.0, |&(_, pages)| pages)
    }
}

/// A plain tuple or a posting list.
#[derive(Clone, Copy, Debug)]
struct Tuple {
    first: u32,
    rows: u16,
    base: u16,
}

impl Tuple {
    fn size(self) -> usize {
        posting_len(self.base.into(), self.rows.into()) + POINTER
    }

    fn last(self) -> u32 {
        self.first + u32::from(self.rows) - 1
    }
}

#[derive(Clone, Copy, Debug)]
struct HighKey {
    first_right: u32,
    columns: usize,
    len: usize,
}

#[derive(Debug, Default)]
struct Leaf {
    tuples: Vec<Tuple>,
    high_key: Option<HighKey>,
    used: usize,
}

impl Leaf {
    fn new(tuples: Vec<Tuple>, high_key: Option<HighKey>) -> Leaf {
        let items: usize = tuples.iter().map(|tuple| tuple.size()).sum();
        Leaf { used: items + high_key.map_or(0, |key| key.len + POINTER), tuples, high_key }
    }
}

pub(crate) fn replay(rows: &Arrivals<'_>, settings: Settings, chain: &Chain) -> Replayed {
    // Each leaf is filed under the first place in its range.
    let mut leaves = BTreeMap::from([(0, Leaf::default())]);
    let (tree, mut growth, mut done) = (Tree { rows, settings, chain }, Vec::new(), 0);
    for round in rows.order.chunks(rows.order.len().div_ceil(ROUNDS).max(1)) {
        for &place in round {
            let (&start, leaf) = leaves.range_mut(..=place).next_back().expect("one starts at 0");
            if let Some((start, right)) = tree.insert(leaf, start == 0, place) {
                leaves.insert(start, right);
            }
        }
        done += round.len() as u64;
        growth.push((done, leaves.len() as f64));
    }
    let mut inner = InnerLevels::default();
    leaves.values().filter_map(|leaf| leaf.high_key).for_each(|key| inner.push(key.len));
    let with_inner = 1.0 + inner.pages() as f64 / leaves.len() as f64;
    growth.iter_mut().for_each(|(_, pages)| *pages = 1.0 + *pages * with_inner);
    Replayed { growth }
}

struct Tree<'a> {
    rows: &'a Arrivals<'a>,
    settings: Settings,
    chain: &'a Chain,
}

impl Tree<'_> {
    /// Returns the right half of a split, with the start of its range.
    fn insert(&self, leaf: &mut Leaf, leftmost: bool, place: u32) -> Option<(u32, Leaf)> {
        let new = Tuple { first: place, rows: 1, base: self.rows.len(place) };
        if leaf.used + new.size() > CAPACITY && self.settings.deduplicate {
            *leaf = Leaf::new(self.deduplicate(&leaf.tuples, new), leaf.high_key);
        }
        let slot = leaf.tuples.partition_point(|tuple| tuple.first < place);
        leaf.tuples.insert(slot, new);
        leaf.used += new.size();
        (leaf.used > CAPACITY).then(|| self.split(leaf, leftmost, slot))
    }

    /// Merges a full leaf's equal keys into posting lists, as a server does before it splits the
    /// leaf.
    fn deduplicate(&self, tuples: &[Tuple], new: Tuple) -> Vec<Tuple> {
        let equal = |a: Tuple, b: Tuple| self.rows.ranks(a.first) == self.rows.ranks(b.first);
        let single_value = equal(tuples[0], new) && equal(tuples[tuples.len() - 1], new);
        let (mut merged, mut limit, mut full_lists) = (Vec::new(), LONGEST_LIST, 0);
        let mut rest = tuples.iter().copied().peekable();
        while let Some(mut list) = rest.next() {
            while let Some(next) = rest.peek().filter(|&&next| equal(list, next)) {
                if posting_len(list.base.into(), usize::from(list.rows + next.rows)) > limit {
                    full_lists += usize::from(list.rows > FEW_ROWS);
                    break;
                }
                list.rows += next.rows;
                rest.next();
            }
            merged.push(list);
            // A page of one key will be cut after five full lists and a shorter sixth.
            match full_lists {
                5 if single_value => {
                    let saving = (CAPACITY - PIVOT_TID - new.size()) as f64 * SINGLE_VALUE_REST;
                    limit = limit.saturating_sub(saving as usize);
                }
                6 if single_value => merged.extend(&mut rest),
                _ => {}
            }
        }
        merged
    }

    /// Cuts a leaf where the chain says. Returns the first row of the right half's range, and that
    /// half.
    fn split(&self, leaf: &mut Leaf, leftmost: bool, new_item: usize) -> (u32, Leaf) {
        let (rows, key_columns) = (self.rows, self.rows.sample.key_columns);
        let items = self.items(&leaf.tuples);
        let points = self.points(leaf, &items);
        let mut facts = PageFacts::default();
        facts.leftmost = leftmost;
        facts.rightmost = leaf.high_key.is_none();
        facts.key_columns = key_columns as u16;
        facts.fill_factor = f64::from(self.settings.fill_factor) / 100.0;
        facts.capacity = CAPACITY as u32;
        facts.new_item = Some(new_item);
        facts.columns_shared_with_high_key = leaf.high_key.map_or(0, |key| {
            rows.shared_columns(leaf.tuples[new_item].first, key.first_right).min(key.columns)
                as u16
        });
        let keys = RankKeys { rows, tuples: &leaf.tuples, keys: OnceCell::new() };
        let cut = self.chain.decide(&SplitView::new(facts, &items, &points, &keys)).first_right;

        let (first_right, shared) =
            (leaf.tuples[cut].first, usize::from(items[cut].shared_columns));
        let columns = key_columns.min(shared + 1);
        let high_key = HighKey { first_right, columns, len: rows.pivot_len(first_right, shared) };
        let start = self.first_with_prefix(leaf.tuples[cut - 1].last() + 1, first_right, columns);
        let right = Leaf::new(leaf.tuples.split_off(cut), leaf.high_key);
        *leaf = Leaf::new(std::mem::take(&mut leaf.tuples), Some(high_key));
        (start, right)
    }

    /// A truncated pivot sends right every row that has its columns, even one still to come.
    fn first_with_prefix(&self, mut low: u32, place: u32, columns: usize) -> u32 {
        let mut high = place;
        while low < high {
            let middle = low.midpoint(high);
            match self.rows.shared_columns(middle, place) >= columns {
                true => high = middle,
                false => low = middle + 1,
            }
        }
        low
    }

    fn items(&self, tuples: &[Tuple]) -> Vec<Item> {
        let item = |(at, &tuple): (usize, &Tuple)| {
            let (first, last) = (self.rows.tid(tuple.first), self.rows.tid(tuple.last()));
            let before = tuples[..at].last();
            let shared = before.map_or(0, |it| self.rows.shared_columns(it.first, tuple.first));
            Item {
                lowest_tid: first.min(last),
                highest_tid: first.max(last),
                size: tuple.size() as u32,
                rows: tuple.rows,
                shared_columns: shared as u16,
            }
        };
        tuples.iter().enumerate().map(item).collect()
    }

    /// As a server reckons them: the left page is charged for a high key that is not truncated.
    fn points(&self, leaf: &Leaf, items: &[Item]) -> Vec<Point> {
        let mut left = 0;
        let point = |first_right: usize| {
            let (tuple, shared) = (leaf.tuples[first_right], items[first_right].shared_columns);
            left += items[first_right - 1].size as usize;
            let without_list = usize::from(tuple.base) + POINTER;
            let charged = if tuple.size() > SMALL_POSTING { without_list } else { tuple.size() };
            Some(Point {
                first_right: first_right as u32,
                left_free: CAPACITY.checked_sub(left + charged + PIVOT_TID)? as u32,
                right_free: CAPACITY.checked_sub(leaf.used - left)? as u32,
                kept_columns: shared + 1,
                pivot_size: (self.rows.pivot_len(tuple.first, shared.into()) + POINTER) as u16,
            })
        };
        (1..items.len()).filter_map(point).collect()
    }
}

/// For a policy that asks for keys: their ranks, which sort as they do.
struct RankKeys<'a> {
    rows: &'a Arrivals<'a>,
    tuples: &'a [Tuple],
    keys: OnceCell<Vec<Vec<u8>>>,
}

impl Keys for RankKeys<'_> {
    fn key(&self, item: usize) -> &[u8] {
        let key = |tuple: &Tuple| {
            self.rows.ranks(tuple.first).iter().flat_map(|rank| rank.to_be_bytes()).collect()
        };
        &self.keys.get_or_init(|| self.tuples.iter().map(key).collect())[item]
    }
}
