//! Writes pages afresh from the tuples of several: leaves that are spread or merged, and inner pages
//! that are joined. Tuples are copied as they are, so no posting list is divided.

use std::ops::Range;

use bumpalo::Bump;
use bumpalo::collections::Vec as ScratchVec;
use highkey_core::Page;
use smallvec::SmallVec;

use super::Postgres;
use super::dedup::keep;
use super::form::TupleBuf;
use super::node::{self, CAPACITY, Node};
use super::split::{size_of_all, with_new_row};
use super::tuple::Tuple;
use crate::redistribute::Items;
use crate::{NewItem, PageSize, Redistribution};

pub(super) fn redistribute(
    layout: &Postgres,
    request: &Redistribution<'_>,
) -> Option<Vec<Box<Page>>> {
    let (scratch, (first, others)) = (Bump::new(), request.leaves.split_first()?);
    let mut tuples = match request.new {
        Some((at, entry)) => {
            let new = keep(&layout.tuple_of(NewItem::Entry(entry)), &scratch);
            with_new_row(layout, Node::of(first), at, new, &scratch).0
        }
        None => ScratchVec::from_iter_in(Node::of(first).items(), &scratch),
    };
    let mut ends = SmallVec::<[usize; 8]>::from_slice(&[tuples.len()]);
    for leaf in others {
        tuples.extend(Node::of(leaf).items());
        ends.push(tuples.len());
    }
    let last_high_key = Node::of(request.leaves.last()?).high_key();
    request.carry_out(&Tuples { layout, tuples: &tuples, last_high_key }, &ends)
}

pub(super) fn join(layout: &Postgres, left: &Page, right: &Page, out: &mut Page) -> bool {
    let (left, right) = (Node::of(left), Node::of(right));
    let Some(between) = left.high_key() else { return false };
    let between = TupleBuf::copy(between).leading_to(right.item(0).child());
    let tuples: Vec<_> =
        left.items().chain([between.tuple()]).chain(right.items().skip(1)).collect();
    Tuples { layout, tuples: &tuples, last_high_key: right.high_key() }.write(0..tuples.len(), out)
}

struct Tuples<'a> {
    layout: &'a Postgres,
    tuples: &'a [Tuple<'a>],
    last_high_key: Option<Tuple<'a>>,
}

impl Items for Tuples<'_> {
    fn write_some(&self, items: Range<usize>, size: PageSize, page: &mut Page) -> usize {
        let tuples = &self.tuples[items.start..=items.end];
        let (mut count, mut used) = (1, tuples[0].size());
        while count < items.len() {
            let with_next = used + tuples[count].size();
            if with_next > size.bytes() && !size.takes(used, with_next) {
                break;
            }
            (count, used) = (count + 1, with_next);
        }
        loop {
            let high_key = self.layout.separator(tuples[count - 1], tuples[count]);
            // One tuple and any high key always fit.
            if count == 1 || used + high_key.tuple().size() <= size.limit(CAPACITY) {
                node::write(page, Some(high_key.tuple()), tuples[..count].iter().copied());
                return items.start + count;
            }
            (count, used) = (count - 1, used - tuples[count - 1].size());
        }
    }

    fn write(&self, items: Range<usize>, page: &mut Page) -> bool {
        let separator = |&next| self.layout.separator(self.tuples[items.end - 1], next);
        let new = self.tuples.get(items.end).map(separator);
        let high_key = new.as_ref().map(TupleBuf::tuple).or(self.last_high_key);
        let tuples = &self.tuples[items];
        let fits = size_of_all(high_key.iter().chain(tuples)) <= CAPACITY;
        if fits {
            node::write(page, high_key, tuples.iter().copied());
        }
        fits
    }

    fn shared_columns(&self, item: usize) -> usize {
        self.tuples[item].shared_columns(self.tuples[item - 1], self.layout.attributes.key())
    }
}
