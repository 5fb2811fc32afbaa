//! The rows that are kept for replaying, and the orders in which they may have arrived.
//!
//! Invariant: it holds every row below some row id, in key order. So a sample of a large table is
//! the table as it was when smaller, and keeps the pattern of its keys.

use super::tuple::{pivot_len, shared_columns};
use super::{Build, Row, Settings};

/// The most rows that are kept, and the most key values.
const MOST_ROWS: usize = 1_000_000;
const MOST_VALUES: usize = 4 * MOST_ROWS;

/// What a table tells of when a row arrived.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Arrival {
    pub(crate) tid: u64,
    /// How many transactions have begun since the one that wrote this version of it.
    pub(crate) age: i32,
    /// Its primary key, if that is one integer.
    pub(crate) serial: i64,
}

/// An order in which rows may have arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ArrivalOrder {
    /// Right until `VACUUM` makes holes for new rows to land in.
    RowId,
    /// Right until rows are updated.
    Transaction,
    /// Right if a sequence gives the keys out.
    PrimaryKey,
    /// Right if the index's own keys rise with time.
    Key,
}

#[derive(Debug)]
pub(crate) struct Sample {
    pub(super) key_columns: usize,
    most_rows: usize,
    /// Rows from this row id up are left out.
    end_tid: u64,
    /// Each row's arrival and whole length.
    rows: Vec<(Arrival, u16)>,
    /// These have `key_columns` elements for each row.
    ranks: Vec<u32>,
    lens: Vec<u16>,
}

impl Sample {
    pub(crate) fn new(key_columns: usize) -> Sample {
        Sample::of_at_most(MOST_ROWS.min(MOST_VALUES / key_columns), key_columns)
    }

    pub(super) fn of_at_most(most_rows: usize, key_columns: usize) -> Sample {
        let (rows, ranks, lens) = Default::default();
        Sample { key_columns, most_rows, end_tid: u64::MAX, rows, ranks, lens }
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    /// Offers the next row in key order.
    pub(crate) fn push(&mut self, row: &Row, arrival: Arrival) {
        if self.len() == self.most_rows && arrival.tid < self.end_tid {
            self.drop_last_quarter();
        }
        if arrival.tid < self.end_tid {
            self.rows.push((arrival, row.len() as u16));
            self.ranks.extend(&row.ranks);
            self.lens.extend(&row.lens[..self.key_columns]);
        }
    }

    fn drop_last_quarter(&mut self) {
        let mut tids: Vec<_> = self.rows.iter().map(|(arrival, _)| arrival.tid).collect();
        self.end_tid = *tids.select_nth_unstable(self.most_rows * 3 / 4).1;
        let (width, mut kept) = (self.key_columns, 0);
        for row in 0..self.len() {
            if self.rows[row].0.tid < self.end_tid {
                self.rows[kept] = self.rows[row];
                self.ranks.copy_within(row * width..(row + 1) * width, kept * width);
                self.lens.copy_within(row * width..(row + 1) * width, kept * width);
                kept += 1;
            }
        }
        self.rows.truncate(kept);
        self.ranks.truncate(kept * width);
        self.lens.truncate(kept * width);
    }

    /// The pages of a bulk build of these rows.
    pub(crate) fn rebuilt_pages(&self, settings: Settings) -> u64 {
        let mut build = Build::new(settings);
        for (row, &(_, len)) in self.rows.iter().enumerate() {
            build.push(self.ranks(row), self.lens(row), len.into());
        }
        build.finish()
    }

    pub(crate) fn has_duplicates(&self) -> bool {
        (1..self.len()).any(|row| self.ranks(row - 1) == self.ranks(row))
    }

    /// Whether half of the rows or more lie in the table in key order, wherever updates have put
    /// the others. That is the longest rising subsequence of their row ids.
    pub(crate) fn mostly_ascends(&self) -> bool {
        // The lowest row id at which a rising subsequence of each length ends.
        let mut ends: Vec<u64> = Vec::new();
        for &(Arrival { tid, .. }, _) in &self.rows {
            match ends.partition_point(|&end| end < tid) {
                len if len == ends.len() => ends.push(tid),
                len => ends[len] = tid,
            }
        }
        2 * ends.len() >= self.len()
    }

    /// The sample's rows in the order in which they are taken to have been inserted.
    pub(crate) fn arrivals(&self, arrival_order: ArrivalOrder) -> Arrivals<'_> {
        let mut order: Vec<u32> = (0..self.len() as u32).collect();
        order.sort_by_cached_key(|&row| {
            let Arrival { tid, age, serial } = self.rows[row as usize].0;
            match arrival_order {
                ArrivalOrder::RowId => (0, tid),
                ArrivalOrder::Transaction => (-i64::from(age), tid),
                ArrivalOrder::PrimaryKey => (serial, tid),
                ArrivalOrder::Key => (row.into(), tid),
            }
        });
        // Equal keys take the places of their group in the order of their arrival.
        let mut groups: Vec<u32> = Vec::with_capacity(self.len());
        for row in 0..self.len() {
            let continues = row > 0 && self.ranks(row - 1) == self.ranks(row);
            groups.push(if continues { groups[row - 1] } else { row as u32 });
        }
        let (mut next_place, mut rows) = (groups.clone(), vec![(0, 0); self.len()]);
        for slot in &mut order {
            let (arrival, len) = self.rows[*slot as usize];
            let place = &mut next_place[groups[*slot as usize] as usize];
            (rows[*place as usize], *slot) = ((arrival.tid, len), *place);
            *place += 1;
        }
        Arrivals { sample: self, order, rows }
    }

    fn ranks(&self, row: usize) -> &[u32] {
        &self.ranks[row * self.key_columns..][..self.key_columns]
    }

    fn lens(&self, row: usize) -> &[u16] {
        &self.lens[row * self.key_columns..][..self.key_columns]
    }
}

/// A sample's rows in one order of arrival. A row is known by its place in the finished index.
#[derive(Debug)]
pub(crate) struct Arrivals<'a> {
    pub(super) sample: &'a Sample,
    /// The places, in the order in which they are filled.
    pub(crate) order: Vec<u32>,
    /// For each place, the row id and the tuple's length.
    rows: Vec<(u64, u16)>,
}

impl Arrivals<'_> {
    pub(super) fn tid(&self, place: u32) -> u64 {
        self.rows[place as usize].0
    }

    pub(super) fn len(&self, place: u32) -> u16 {
        self.rows[place as usize].1
    }

    pub(super) fn ranks(&self, place: u32) -> &[u32] {
        self.sample.ranks(place as usize)
    }

    pub(super) fn shared_columns(&self, a: u32, b: u32) -> usize {
        shared_columns(self.ranks(a), self.ranks(b))
    }

    pub(super) fn pivot_len(&self, first_right: u32, shared: usize) -> usize {
        pivot_len(self.sample.lens(first_right as usize), shared)
    }
}
