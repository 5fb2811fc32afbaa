//! Random operations give the same answers as a sorted map, whatever the keys and the policy.

use std::collections::BTreeMap;
use std::ops::Bound;

use highkey_core::{CountingLog, Log, OpenMode, PageId, PageStore, Tid};
use highkey_key::{KeyBuf, Schema, Value};
use highkey_nbtree::{KeyRange, MultiCursor, Tree, TreeOptions, TreeStats};
use highkey_page::{Entries, Entry};
use highkey_plugin_fixtures::Erratic;
use highkey_policy::Chain;
use rand::prelude::*;
use rand_pcg::Pcg64;

use crate::support::*;

on_each_layout!(
    every_policy_matches_the_model,
    an_erratic_policy_matches_the_model,
    a_pool_far_smaller_than_the_index_matches_the_model,
);

type Row = ((Vec<u8>, Tid), Vec<u8>);

/// A schema, the operations to run, and the values of the row that arrives `n`th.
type Flavour = (&'static str, usize, fn(&mut Pcg64, i64) -> Vec<Value<'static>>);

const FLAVOURS: [Flavour; 7] = [
    ("id:int8", 9000, |rng, _| vec![Value::Int8(rng.random::<i64>() >> rng.random_range(0..64))]),
    ("id:int8:desc", 9000, |rng, n| vec![Value::Int8(n - rng.random_range(0..20))]),
    ("status:int4", 14000, |rng, _| vec![nullable(Value::Int4(rng.random_range(-1..3)), rng)]),
    ("a:int2,b:int4:desc,c:bool", 9000, |rng, n| {
        let second = nullable(Value::Int4((n / 40) as i32), rng);
        vec![Value::Int2(rng.random_range(0..3)), second, Value::Bool(rng.random())]
    }),
    ("a:text,b:bytea", 3000, |rng, _| {
        let bytes = (0..rng.random_range(0..6)).map(|_| *[0, 1, 254, 255].choose(rng).unwrap());
        let bytes = Value::Bytea(bytes.collect::<Vec<u8>>().into());
        vec![nullable(text(rng, 150), rng), bytes]
    }),
    ("long:text", 900, |rng, _| vec![text(rng, 2600)]),
    ("id:int4;note:text,weight:float8", 4000, |rng, _| {
        vec![
            Value::Int4(rng.random_range(0..2000)),
            nullable(text(rng, 40), rng),
            Value::Float8(rng.random()),
        ]
    }),
];

fn nullable(value: Value<'static>, rng: &mut Pcg64) -> Value<'static> {
    if rng.random_ratio(1, 12) { Value::Null } else { value }
}

/// Few stems of very different lengths, so that prefixes are long and then suddenly short.
fn text(rng: &mut Pcg64, longest: usize) -> Value<'static> {
    let stem = *[("a", 0), ("b", 3), ("c", longest / 2), ("d", longest)].choose(rng).unwrap();
    let ending: String = (0..rng.random_range(0..7)).map(|_| rng.random_range('a'..='c')).collect();
    Value::Text((stem.0.repeat(stem.1) + &ending).into())
}

struct Run<'a, L, S, G> {
    tree: &'a Tree<L, S, G>,
    model: BTreeMap<(Vec<u8>, Tid), Vec<u8>>,
    flavour: Flavour,
    rng: &'a mut Pcg64,
    /// Which way row ids arrive.
    arrival: u8,
    step: u64,
}

fn row_of(entry: Entry<'_>) -> Row {
    ((entry.key.to_vec(), entry.tid), entry.included.to_vec())
}

impl<L: Layout, S: PageStore, G: Log> Run<'_, L, S, G> {
    fn schema(&self) -> &Schema {
        self.tree.layout().schema()
    }

    fn fresh_row(&mut self) -> Row {
        let values = self.flavour.2(self.rng, self.step as i64);
        let (columns, others) = values.split_at(self.schema().key_columns().len());
        let mut included = KeyBuf::new();
        self.schema().encode_included(others, &mut included).unwrap();
        let tid = match self.arrival {
            _ if self.rng.random_ratio(1, 1500) => L::MAX_TID >> self.rng.random_range(0..64),
            0 => self.step,
            1 => 1_000_000 - self.step,
            _ => self.rng.random_range(0..70_000),
        };
        ((key(self.schema(), columns).to_vec(), Tid(tid)), included.to_vec())
    }

    /// Mostly one that is present.
    fn some_entry(&mut self) -> (Vec<u8>, Tid) {
        let fresh = self.fresh_row().0;
        let present = self.model.range(fresh.clone()..).take(self.rng.random_range(0..30)).last();
        present.or(self.model.first_key_value()).map_or(fresh, |(entry, _)| entry.clone())
    }

    fn some_prefix(&mut self) -> Vec<u8> {
        let whole = if self.rng.random() { self.some_entry().0 } else { self.fresh_row().0.0 };
        let columns = self.rng.random_range(1..=self.schema().key_columns().len());
        let values: Vec<_> =
            self.schema().decode_key(&whole).take(columns).map(Result::unwrap).collect();
        key(self.schema(), &values[..]).to_vec()
    }

    /// A range, and the model's rows in it, found without the tree's notion of a range.
    fn some_range(&mut self) -> (KeyRange, Vec<Row>) {
        let [start, end] = [(); 2].map(|()| match self.rng.random_range(0..5) {
            0 => Bound::Unbounded,
            1 | 2 => Bound::Included(self.some_prefix()),
            _ => Bound::Excluded(self.some_prefix()),
        });
        let order = |key: &[u8], bound: &[u8]| key[..key.len().min(bound.len())].cmp(bound);
        let within = |key: &[u8], bound: &Bound<Vec<u8>>, side| match bound {
            Bound::Unbounded => true,
            Bound::Included(bound) => order(key, bound).is_eq() || order(key, bound) == side,
            Bound::Excluded(bound) => order(key, bound) == side,
        };
        let rows = self.rows(|key| {
            within(key, &start, std::cmp::Ordering::Greater)
                && within(key, &end, std::cmp::Ordering::Less)
        });
        (KeyRange::new(start.as_ref().map(Vec::as_slice), end.as_ref().map(Vec::as_slice)), rows)
    }

    fn rows(&self, wanted: impl Fn(&[u8]) -> bool) -> Vec<Row> {
        let rows = self.model.iter().filter(|((key, _), _)| wanted(key));
        rows.map(|(entry, included)| (entry.clone(), included.clone())).collect()
    }

    fn insert(&mut self) {
        let (mut entry, included) = self.fresh_row();
        if self.rng.random_ratio(1, 30) {
            entry = self.some_entry();
        }
        let added = self.tree.insert(Entry { key: &entry.0, tid: entry.1, included: &included });
        assert_eq!(added.unwrap(), !self.model.contains_key(&entry));
        self.model.entry(entry).or_insert(included);
    }

    fn delete(&mut self) {
        let entry = self.some_entry();
        assert_eq!(self.tree.contains(&entry.0, entry.1).unwrap(), self.model.contains_key(&entry));
        assert_eq!(
            self.tree.delete(&entry.0, entry.1).unwrap(),
            self.model.remove(&entry).is_some()
        );
    }

    fn look_up(&mut self) {
        let (prefix, mut found) = (self.some_prefix(), Entries::default());
        let next = self.model.range((prefix.clone(), Tid(0))..).next();
        let first = next.filter(|(entry, _)| entry.0.starts_with(&prefix));
        assert_eq!(
            self.tree.first_entry(&prefix, &mut found).unwrap(),
            first.map(|(entry, _)| entry.1)
        );
        assert_eq!(
            found.get(0).map(row_of),
            first.map(|(entry, more)| (entry.clone(), more.clone()))
        );
    }

    /// Reads a range from both ends, with seeks in between.
    fn scan(&mut self) {
        let ((range, rows), backwards) = (self.some_range(), self.rng.random_range(0..=4));
        let (mut cursor, mut front, mut back) = (self.tree.scan(range), 0, rows.len());
        for _ in 0..2 * rows.len() + 4 {
            if self.rng.random_ratio(2, rows.len() as u32 + 4) {
                let target = self.some_prefix();
                cursor.seek(&target).unwrap();
                front = rows.partition_point(|((key, _), _)| *key < target);
            }
            if self.rng.random_ratio(4, rows.len() as u32 + 8) {
                let most = self.rng.random_range(0..200);
                let chunk: Vec<_> = cursor.next_chunk(most).unwrap().map(row_of).collect();
                let unread = rows.get(front..back).unwrap_or_default();
                assert!(chunk.len() <= most && unread.starts_with(&chunk));
                assert_eq!(chunk.is_empty(), most == 0 || unread.is_empty());
                assert_eq!(cursor.current().map(row_of).as_ref(), chunk.last());
                front += chunk.len();
            }
            let (found, expected) = if self.rng.random_ratio(backwards, 4) {
                (cursor.next_back(), (front < back).then(|| back - 1).inspect(|_| back -= 1))
            } else {
                (cursor.next(), (front < back).then_some(front).inspect(|_| front += 1))
            };
            assert_eq!(found.unwrap().map(row_of).as_ref(), expected.map(|index| &rows[index]));
        }
    }

    fn scan_many(&mut self) {
        let prefixes: Vec<_> =
            (0..self.rng.random_range(0..20)).map(|_| self.some_prefix()).collect();
        let listed = self.rows(|key| prefixes.iter().any(|prefix| key.starts_with(prefix)));
        assert_eq!(collect(MultiCursor::keys(self.tree, &prefixes)), listed);

        let (whole, columns) = (self.some_entry().0, self.schema().key_columns());
        if let [first, second, ..] = columns {
            let second_of = |key: &[u8]| {
                let rest = &key[first.encoded_len(key).unwrap()..];
                rest[..second.encoded_len(rest).unwrap()].to_vec()
            };
            let skipping =
                MultiCursor::skipping(self.tree, 1, KeyRange::prefix(&second_of(&whole)));
            assert_eq!(
                collect(skipping.unwrap()),
                self.rows(|key| second_of(key) == second_of(&whole))
            );
        }
    }

    fn sweep(&mut self) {
        let ((range, rows), spared) = (self.some_range(), self.rng.random_range(1..200));
        let doomed = |tid: Tid| !tid.0.is_multiple_of(spared);
        let report = self.tree.delete_where(&range, |entry| doomed(entry.tid)).unwrap();
        let gone =
            rows.iter().filter(|(entry, _)| doomed(entry.1) && self.model.remove(entry).is_some());
        assert_eq!(report.entries_removed, gone.count() as u64);
    }

    fn verify(&self) {
        assert_eq!(assert_sound(self.tree), 0);
        assert_eq!(collect(MultiCursor::keys(self.tree, [[]])), self.rows(|_| true));
    }
}

fn collect<L: Layout, S: PageStore, G: Log>(mut cursor: MultiCursor<&Tree<L, S, G>>) -> Vec<Row> {
    std::iter::from_fn(|| cursor.next().unwrap().map(row_of)).collect()
}

fn exercise<L: Layout, S: PageStore, G: Log>(
    tree: &Tree<L, S, G>,
    flavour: Flavour,
    rng: &mut Pcg64,
) {
    let (arrival, steps) = (rng.random_range(0..3), flavour.1);
    let mut run = Run { tree, model: BTreeMap::new(), flavour, rng, arrival, step: 0 };
    for step in 1..=steps {
        run.step = step as u64;
        match run.rng.random_range(0..100) {
            0..82 => run.insert(),
            82..90 => run.delete(),
            _ => run.look_up(),
        }
        if step % (steps / 6) == 0 {
            run.scan();
            run.scan_many();
        }
        if step == steps * 2 / 3 {
            run.verify();
            run.sweep();
        }
    }
    run.verify();
    assert!(tree.levels() > 1, "{} made too small a tree to show anything", flavour.0);
}

/// Runs in memory, then replays the log and expects the same pages.
fn exercise_and_replay<L: Layout>(flavour: Flavour, chain: Chain, rng: &mut Pcg64) -> TreeStats {
    println!("{} under {chain:?}", flavour.0);
    let layout = L::of(flavour.0.parse().unwrap(), rng.random_ratio(3, 4));
    let options = TreeOptions::new().with_fill_factor(*[10, 70, 90, 100].choose(rng).unwrap());
    let tree = Tree::create(layout, Default::default(), Tape::default(), options).unwrap();
    let tree: MemoryTree<L, Tape> = tree;
    tree.set_policy(chain);
    exercise(&tree, flavour, rng);

    let replica = tree.log().recover(tree.layout(), tree.log().len());
    assert_eq!(replica.page_count(), tree.store().page_count());
    for id in (0..replica.page_count()).map(PageId) {
        let page = page_of(tree.store(), id);
        assert!(page_of(&replica, id) == page, "page {id} replays differently");
        assert!(
            page.bytes()[page.hole()].iter().all(|&byte| byte == 0),
            "page {id} has a dirty hole"
        );
    }
    assert_eq!(tree.stats().upkeep_errors, 0);
    tree.stats()
}

fn every_policy_matches_the_model<L: Layout>() {
    let rng = &mut rng();
    let registry = highkey_plugin::Registry::builtin();
    // Those that do more than split are in `dense`.
    let alone = registry.policies().into_iter().filter(|policy| policy.definition.only_splits());
    let alone = alone.map(|policy| policy.definition.name().to_owned());
    for name in alone.chain(["postgres", "dense"].map(String::from)) {
        for flavour in FLAVOURS {
            assert_eq!(
                exercise_and_replay::<L>(flavour, chain(&name), rng).policy_faults,
                0,
                "{name} faulted"
            );
        }
    }
}

fn an_erratic_policy_matches_the_model<L: Layout>() {
    let rng = &mut rng();
    let run = |flavour| exercise_and_replay::<L>(flavour, Erratic::chain(rng.random()), rng);
    let stats: Vec<_> = [FLAVOURS; 3].into_iter().flatten().map(run).collect();
    assert!(stats.iter().any(|it| it.policy_faults > 0));
    assert!(
        stats.iter().any(|it| it.spreads_with_new_page > 0 && it.merges.contains_key("erratic"))
    );
}

fn a_pool_far_smaller_than_the_index_matches_the_model<L: Layout>() {
    let (rng, folder) = (&mut rng(), tempfile::tempdir().unwrap());
    let padded: Flavour = ("id:int4,padding:text", 6000, |rng, _| {
        vec![Value::Int4(rng.random_range(0..3000)), text(rng, 900)]
    });
    for flavour @ (schema, ..) in [padded, (FLAVOURS[6].0, 60_000, FLAVOURS[6].2)] {
        let (pool, file) = pooled(&folder.path().join("index"), OpenMode::Create, 0);
        let tree =
            Tree::create(L::parse(schema), file, CountingLog::new(), TreeOptions::new()).unwrap();
        tree.set_policy(chain("postgres"));
        exercise(&tree, flavour, rng);
        let (pages, stats) = (tree.shape().unwrap().pages as usize, pool.stats());
        assert!(pages > 4 * stats.frames, "{pages} pages");
        assert_eq!(stats.frames_in_use, 0);
    }
}
