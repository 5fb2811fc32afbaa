//! A level of leaves without a tree, and random entries to fill it with.

use bumpalo::Bump;
use highkey_core::{Page, PageId, Tid};
use highkey_key::{Column, ColumnType, KeyBuf, Schema, Value};
use highkey_page::*;
use rand::RngExt;
use rand_pcg::Pcg64;

pub(crate) const SCHEMAS: [&str; 6] = [
    "a:int4",
    "a:bool,b:int8:desc,c:text",
    "a:text:desc,b:int2,c:uuid",
    "a:float4,b:bytea,c:float8:desc",
    "a:date,b:timestamp;c:text,d:float8",
    "a:bytea:desc,b:timestamptz",
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Row {
    pub(crate) key: Vec<u8>,
    pub(crate) tid: Tid,
    pub(crate) included: Vec<u8>,
}

impl Row {
    pub(crate) fn random(schema: &Schema, rng: &mut Pcg64) -> Row {
        let (mut key, mut included) = (KeyBuf::new(), KeyBuf::new());
        for column in schema.key_columns() {
            column.encode(&value(column, rng), &mut key).unwrap();
        }
        for column in schema.included_columns() {
            column.encode_included(&value(column, rng), &mut included).unwrap();
        }
        let tid = Tid(rng.random_range(0..=Postgres::MAX_TID.0));
        Row { key: key.to_vec(), tid, included: included.to_vec() }
    }

    pub(crate) fn entry(&self) -> Entry<'_> {
        Entry { key: &self.key, tid: self.tid, included: &self.included }
    }
}

/// One of a few values, so that keys share columns and repeat.
fn value(column: &Column, rng: &mut Pcg64) -> Value<'static> {
    let pick = rng.random_range(0..7);
    let Some(&int) = [i64::MIN, -300, -1, 0, 256, i64::MAX].get(pick) else { return Value::Null };
    let float = [f64::NEG_INFINITY, -1.5, -0.0, 0.0, 2.0, f64::NAN][pick];
    let len = [0, 1, 2, 126, 127, if rng.random_ratio(1, 20) { 1200 } else { 9 }][pick];
    let narrow = |bits: u32| int.clamp(-1 << (bits - 1), (1 << (bits - 1)) - 1);
    match column.column_type() {
        ColumnType::Bool => Value::Bool(int > 0),
        ColumnType::Int2 => Value::Int2(narrow(16) as i16),
        ColumnType::Int4 => Value::Int4(narrow(32) as i32),
        ColumnType::Int8 => Value::Int8(int),
        ColumnType::Float4 => Value::Float4(float as f32),
        ColumnType::Float8 => Value::Float8(float),
        ColumnType::Date => Value::Date(narrow(32) as i32),
        ColumnType::Timestamp => Value::Timestamp(int),
        ColumnType::TimestampTz => Value::TimestampTz(int),
        ColumnType::Uuid => Value::Uuid(i128::from(int).to_be_bytes()),
        ColumnType::Text => Value::Text("x".repeat(len).into()),
        ColumnType::Bytea => Value::Bytea(vec![[0, 0xFF, 1][pick % 3]; len].into()),
        _ => unreachable!("every column type is listed above"),
    }
}

pub(crate) fn link(layout: &Postgres, pages: &mut [Box<Page>], level: u32) {
    let count = pages.len();
    for (number, page) in (1..).zip(pages) {
        let right = (number < count).then_some(PageId(number as u32 + 1));
        layout.set_links(page, Links { right, ..Links::alone(level) });
    }
}

pub(crate) fn rows_between(
    layout: &Postgres,
    page: &Page,
    from: Position,
    to: Position,
) -> Vec<Row> {
    let mut entries = Entries::default();
    layout.read(page, from..to, &mut entries);
    let row = |e: Entry<'_>| Row { key: e.key.into(), tid: e.tid, included: e.included.into() };
    entries.iter().map(row).collect()
}

pub(crate) fn rows_of(layout: &Postgres, page: &Page) -> Vec<Row> {
    rows_between(layout, page, Position::START, Position::before(layout.item_count(page)))
}

/// Leaves from left to right. Leaf `n` is page `n + 1`.
pub(crate) struct Level {
    pub(crate) layout: Postgres,
    pub(crate) leaves: Vec<Box<Page>>,
}

impl Level {
    pub(crate) fn new(layout: Postgres) -> Level {
        let mut leaves = vec![Page::boxed()];
        layout.init_leaf(&mut leaves[0]);
        link(&layout, &mut leaves, 0);
        Level { layout, leaves }
    }

    pub(crate) fn seek(&self, target: Target<'_>) -> (usize, Found) {
        let probe = self.layout.probe(target).unwrap();
        let mut found = self.leaves.iter().map(|leaf| self.layout.seek(Portable, leaf, &probe));
        (0..).find_map(|leaf| Some((leaf, found.next().unwrap()?))).unwrap()
    }

    /// Splits at a random point, and checks that the point promised no more room than there is.
    pub(crate) fn insert(&mut self, row: &Row, rng: &mut Pcg64) {
        let (leaf, Found { position, .. }) = self.seek(Target::Entry(&row.key, row.tid));
        let (layout, item, mut patch) = (&self.layout, NewItem::Entry(row.entry()), Patch::new());
        layout.accept(row.entry()).unwrap();
        if layout.insert_patch(&self.leaves[leaf], position, item, &mut patch) {
            return layout.patch(&mut self.leaves[leaf], &patch).unwrap();
        }
        let (old, scratch) = (self.leaves[leaf].clone(), Bump::new());
        let (mut left, mut right) = (Page::boxed(), Page::boxed());
        if let Some(plan) = layout.overflow(&old, position, item, &scratch, &mut left) {
            let point = plan.points()[rng.random_range(0..plan.points().len())];
            plan.cut(point.first_right as usize, &mut left, &mut right);
            assert!(layout.free_space(&left) >= point.left_free as usize);
            assert_eq!(layout.free_space(&right), point.right_free as usize);
            self.leaves.insert(leaf + 1, right);
        }
        self.leaves[leaf] = left;
        link(layout, &mut self.leaves, 0);
    }

    pub(crate) fn rows(&self) -> Vec<Row> {
        self.leaves.iter().flat_map(|leaf| rows_of(&self.layout, leaf)).collect()
    }

    /// The level above, built from the leaves' high keys.
    pub(crate) fn parents(&self) -> Vec<Box<Page>> {
        let mut builder = self.layout.builder(BuildLevel::Inner { first_child: PageId(1) }, 90);
        let mut pages = Vec::new();
        for (child, pivot) in (2..).zip(self.leaves.iter().filter_map(|l| self.layout.high_key(l)))
        {
            builder.push(NewItem::Downlink(&pivot, PageId(child)), &mut pages);
        }
        builder.finish(&mut pages);
        link(&self.layout, &mut pages, 1);
        pages
    }
}

/// A level of `count` random rows, and those rows in order.
pub(crate) fn random_level(layout: Postgres, count: usize, rng: &mut Pcg64) -> (Level, Vec<Row>) {
    let mut rows: Vec<Row> = (0..count).map(|_| Row::random(layout.schema(), rng)).collect();
    let mut level = Level::new(layout);
    rows.iter().for_each(|row| level.insert(row, rng));
    rows.sort();
    (level, rows)
}
