//! Split tests as data: a page is a line of text, and a new bug becomes a new line.
//!
//! ```
//! use highkey_policy::testing::check_chain;
//! use highkey_policy::Chain;
//!
//! // `*` marks the new item and `|` the expected cut. An empty chain cuts in the middle.
//! check_chain(&Chain::new(), "", "1 2 *3 | 4 5 6");
//! ```
//!
//! | Item | Meaning |
//! |---|---|
//! | `7`, `1,7` | a key of one column, of two |
//! | `1,5..8`, `7x20` | four items from `1,5` to `1,8`; twenty items with key 7 |
//! | `7@300` | its row id. Otherwise the item's index, and the highest on the page if it is new |
//! | `7#50` | a posting list of 50 consecutive rows |
//! | `7/64` | its size in bytes, otherwise 20 |
//!
//! The facts are words: `inner`, `leftmost`, `rightmost`, `fill=90`, `high=1,7` (the high key,
//! otherwise unlike every key) and `capacity=BYTES`. By default the old items fill the page
//! exactly. To keep cases easy to work out by hand, high keys take no room.
//!
//! For spreads and merges, a leaf and its right siblings are written as their fills in percent, and
//! so is what should become of them: see [`check_spread`] and [`check_merge`].
//!
//! Everything here panics on malformed text, as a test should.

mod leaves;

use std::str::FromStr;

pub use self::leaves::{Leaves, check_merge, check_spread};
use crate::{Answer, Chain, Definition, Item, PageFacts, Plugin, Point, SplitView};

/// Asserts that a chain cuts the page at its `|`, without a fault.
#[track_caller]
pub fn check_chain(chain: &Chain, facts: &str, items: &str) {
    let page = Page::parse(facts, items);
    let decision = chain.decide(&page.view());
    assert_eq!(decision.faults, [], "faults on [{facts}] {items}");
    assert_eq!(Some(decision.first_right), page.cut, "first right item of [{facts}] {items}");
}

/// Asserts that a policy with these settings itself cuts the page at its `|`, or passes if it
/// has none.
#[track_caller]
pub fn check<P: Plugin>(settings: &str, facts: &str, items: &str) {
    let page = Page::parse(facts, items);
    let expected = page.cut.map_or(Answer::Pass, Answer::Split);
    assert_eq!(page.ask::<P>(settings), expected, "answer to [{facts}] {items}");
}

/// Asserts that a policy with these settings answers the page with this aim.
#[track_caller]
pub fn check_aim<P: Plugin>(settings: &str, facts: &str, items: &str, aim: f64) {
    let answer = Page::parse(facts, items).ask::<P>(settings);
    assert_eq!(answer, Answer::Aim(aim), "answer to [{facts}] {items}");
}

/// A page written as text.
#[derive(Clone, Debug)]
pub struct Page {
    facts: PageFacts,
    items: Vec<Item>,
    points: Vec<Point>,
    keys: Vec<Vec<u8>>,
    cut: Option<usize>,
}

impl Page {
    /// Reads a page in the [module's](self) notation. Its `|`, if any, must be at a legal point.
    pub fn parse(facts: &str, items: &str) -> Self {
        let mut page = Self {
            facts: PageFacts { fill_factor: 0.9, ..PageFacts::default() },
            items: Vec::new(),
            points: Vec::new(),
            keys: Vec::new(),
            cut: None,
        };
        items.split_whitespace().for_each(|word| page.add_word(word));
        facts.split_whitespace().for_each(|word| page.add_fact(word));
        page.date_new_item();
        page.find_points();
        let view = page.view();
        assert!(page.cut.is_none_or(|cut| view.point(cut).is_some()), "illegal cut in {items}");
        page
    }

    /// What a policy would be shown.
    pub fn view(&self) -> SplitView<'_> {
        SplitView::new(self.facts, &self.items, &self.points, &self.keys)
    }

    #[track_caller]
    fn ask<P: Plugin>(&self, settings: &str) -> Answer {
        let policy = Definition::of::<P>().create(settings).expect("the settings are valid");
        policy.choose(&self.view(), self.facts.starting_aim())
    }

    fn add_word(&mut self, word: &str) {
        if word == "|" {
            assert!(self.cut.replace(self.items.len()).is_none(), "a page has one cut");
            return;
        }
        let is_new = word.starts_with('*');
        let word = word.trim_start_matches('*');
        let key = word.split(['x', '@', '#', '/']).next().unwrap_or(word);
        let (first, last) = key.split_once("..").map_or((key, None), |(a, b)| (a, Some(number(b))));
        let mut columns = parse_key(first);
        let start = columns.pop().expect("splitting text gives at least one part");
        for value in start..=last.unwrap_or(start) {
            let key = encode(columns.iter().copied().chain([value]));
            for _ in 0..suffix(word, 'x').unwrap_or(1_usize) {
                self.add_item(word, key.clone(), is_new);
            }
        }
    }

    fn add_item(&mut self, word: &str, key: Vec<u8>, is_new: bool) {
        let index = self.items.len();
        let size = suffix(word, '/').unwrap_or(20);
        let rows = suffix(word, '#').unwrap_or(1);
        let lowest_tid = suffix(word, '@').unwrap_or(if is_new { UNSET } else { index as u64 });
        let highest_tid = lowest_tid.saturating_add(u64::from(rows) - 1);
        if is_new {
            assert!(self.facts.new_item.replace(index).is_none(), "a page has one new item");
        } else {
            self.facts.capacity += size;
        }
        let before = self.keys.last();
        assert!(before.is_none_or(|b| b.len() == key.len() && *b <= key), "`{word}` is misplaced");
        let shared_columns = before.map_or(0, |before| shared(before, &key));
        self.facts.key_columns = (key.len() / COLUMN_BYTES) as u16;
        self.items.push(Item { lowest_tid, highest_tid, size, rows, shared_columns });
        self.keys.push(key);
    }

    fn add_fact(&mut self, word: &str) {
        match word.split_once('=').unwrap_or((word, "")) {
            ("inner", "") => self.facts.level = 1,
            ("leftmost", "") => self.facts.leftmost = true,
            ("rightmost", "") => self.facts.rightmost = true,
            ("fill", percent) => self.facts.fill_factor = number::<f64>(percent) / 100.0,
            ("capacity", bytes) => self.facts.capacity = number(bytes),
            ("high", key) => {
                let new = self.facts.new_item.map_or(&[][..], |new| &self.keys[new]);
                self.facts.columns_shared_with_high_key = shared(new, &encode(parse_key(key)));
            }
            _ => panic!("`{word}` is not a fact about a page"),
        }
    }

    /// Makes the new item the newest row, unless its row id was written.
    fn date_new_item(&mut self) {
        let tids = self.items.iter().map(|item| item.highest_tid);
        let newest = tids.filter(|&tid| tid != UNSET).max().map_or(0, |tid| tid + 1);
        if let Some(item) = self.items.iter_mut().find(|item| item.lowest_tid == UNSET) {
            (item.lowest_tid, item.highest_tid) = (newest, newest);
        }
    }

    fn find_points(&mut self) {
        let mut before = 0;
        let mut after: u32 = self.items.iter().map(|item| item.size).sum();
        for (index, item) in self.items.iter().enumerate() {
            if index > 0 && before.max(after) <= self.facts.capacity {
                self.points.push(Point {
                    first_right: index as u32,
                    left_free: self.facts.capacity - before,
                    right_free: self.facts.capacity - after,
                    kept_columns: item.shared_columns + 1,
                    pivot_size: item.size as u16,
                });
            }
            before += item.size;
            after -= item.size;
        }
    }
}

const COLUMN_BYTES: usize = size_of::<u64>();
const UNSET: u64 = u64::MAX;

fn number<T: FromStr>(text: &str) -> T {
    text.parse().unwrap_or_else(|_| panic!("`{text}` is not a number that fits there"))
}

/// The number after `mark` in an item.
fn suffix<T: FromStr>(word: &str, mark: char) -> Option<T> {
    let (_, rest) = word.split_once(mark)?;
    rest.split(['x', '@', '#', '/']).next().map(number)
}

fn parse_key(text: &str) -> Vec<u64> {
    text.split(',').map(number).collect()
}

fn encode(columns: impl IntoIterator<Item = u64>) -> Vec<u8> {
    columns.into_iter().flat_map(u64::to_be_bytes).collect()
}

fn shared(a: &[u8], b: &[u8]) -> u16 {
    a.chunks(COLUMN_BYTES).zip(b.chunks(COLUMN_BYTES)).take_while(|(a, b)| a == b).count() as u16
}
