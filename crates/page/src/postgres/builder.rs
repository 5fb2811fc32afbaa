//! Fills pages from sorted items, closing each where a server's `CREATE INDEX` does.
//!
//! A page is closed when the next tuple arrives. Its last tuple then moves on to the next page, and
//! the room that this frees takes the high key.

use highkey_core::{PAGE_SIZE, Page};

use super::Postgres;
use super::form::{TupleBuf, posting_tuple_len};
use super::node::{self, CAPACITY};
use super::tuple::{Address, POINTER};
use crate::{BuildLevel, NewItem, PageBuilder};

const INNER_FILL_FACTOR: u8 = 70;

/// A tenth of a page, so that a page can be filled close to its fill factor.
const LONGEST_LIST: usize = 812;

pub(super) struct Builder {
    layout: Postgres,
    is_leaf: bool,
    /// The free bytes below which a page counts as full.
    reserve: usize,
    tuples: Vec<TupleBuf>,
    used: usize,
    /// A tuple that may yet gain rows, which are in `rows`.
    pending: Option<TupleBuf>,
    rows: Vec<Address>,
}

impl Builder {
    pub(super) fn new(layout: Postgres, level: BuildLevel, fill_factor: u8) -> Builder {
        let is_leaf = matches!(level, BuildLevel::Leaves);
        let fill_factor = if is_leaf { fill_factor.min(100) } else { INNER_FILL_FACTOR };
        let reserve = PAGE_SIZE * usize::from(100 - fill_factor) / 100;
        let (tuples, rows) = (Vec::new(), Vec::new());
        let mut builder =
            Builder { layout, is_leaf, reserve, tuples, used: 0, pending: None, rows };
        if let BuildLevel::Inner { first_child } = level {
            builder.place(TupleBuf::minus_infinity(first_child));
        }
        builder
    }

    fn merge(&mut self, next: TupleBuf, closed: &mut Vec<Box<Page>>) {
        let (key, address) = (self.layout.attributes.key(), *next.tuple().address_field());
        let joins = self.pending.as_ref().map(TupleBuf::tuple).is_some_and(|first| {
            first.shared_columns(next.tuple(), key) == key.len()
                && posting_tuple_len(first.0.len(), self.rows.len() + 1) <= LONGEST_LIST
        });
        if !joins {
            self.flush(closed);
            self.pending = Some(next);
        }
        self.rows.push(address);
    }

    fn flush(&mut self, closed: &mut Vec<Box<Page>>) {
        if let Some(first) = self.pending.take() {
            self.add(TupleBuf::with_rows(first.tuple(), &self.rows), closed);
            self.rows.clear();
        }
    }

    fn add(&mut self, tuple: TupleBuf, closed: &mut Vec<Box<Page>>) {
        if self.is_full(tuple.tuple().0.len()) {
            closed.push(self.close());
        }
        self.place(tuple);
    }

    fn place(&mut self, tuple: TupleBuf) {
        self.used += tuple.tuple().size();
        self.tuples.push(tuple);
    }

    fn is_full(&self, next_len: usize) -> bool {
        // Any two tuples fit on a page.
        let [.., _, last] = &self.tuples[..] else { return false };
        // One line pointer is for the high key, and one for the next tuple.
        let free = (CAPACITY - 2 * POINTER).saturating_sub(self.used);
        let growth = if self.is_leaf { self.layout.version.pivot_growth() } else { 0 };
        let list = last.tuple().0.len() - last.tuple().base_len();
        free < next_len + growth || free + list < self.reserve
    }

    fn close(&mut self) -> Box<Page> {
        let first_right = self.tuples.pop().expect("a full page has two tuples");
        let high_key = match self.tuples.last().filter(|_| self.is_leaf) {
            Some(last_left) => self.layout.separator(last_left.tuple(), first_right.tuple()),
            None => first_right.clone(),
        };
        let page = self.take_page(Some(&high_key));
        self.place(self.layout.first_item(first_right.tuple(), self.is_leaf));
        page
    }

    fn take_page(&mut self, high_key: Option<&TupleBuf>) -> Box<Page> {
        let mut page = Page::boxed();
        let items = self.tuples.iter().map(TupleBuf::tuple);
        node::write(&mut page, high_key.map(TupleBuf::tuple), items);
        self.tuples.clear();
        self.used = 0;
        page
    }
}

impl PageBuilder for Builder {
    fn push(&mut self, item: NewItem<'_>, closed: &mut Vec<Box<Page>>) {
        let tuple = self.layout.tuple_of(item);
        if self.is_leaf && self.layout.postings {
            self.merge(tuple, closed);
        } else {
            self.add(tuple, closed);
        }
    }

    fn finish(mut self, closed: &mut Vec<Box<Page>>) {
        self.flush(closed);
        closed.push(self.take_page(None));
    }
}
