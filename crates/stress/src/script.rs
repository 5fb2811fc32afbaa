//! Random lists of things to do to a database.

use std::ops::Range;

use highkey::Layout;
use rand::RngExt;
use rand::seq::IndexedRandom;

/// The indexes that scripts use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Name {
    /// Allows duplicates.
    Plain,
    /// Unique, with an included column.
    Map,
    /// A hash index, which keeps an entry as often as it is inserted.
    Hash,
    /// Like `Plain`, but is made and dropped.
    Passing,
}

impl Name {
    pub(crate) const ALL: [Name; 4] = [Name::Plain, Name::Map, Name::Hash, Name::Passing];
    const LASTING: [Name; 3] = [Name::Plain, Name::Map, Name::Hash];

    pub(crate) fn text(self) -> &'static str {
        ["plain", "map", "hash", "passing"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Insert,
    Delete,
    Put,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Write {
    pub(crate) verb: Verb,
    pub(crate) index: Name,
    pub(crate) key: u32,
    pub(crate) row: u64,
    /// Zero, except in the map.
    pub(crate) value: u32,
}

#[derive(Clone, Debug)]
pub(crate) enum Op {
    Write(Write),
    Batch(Vec<Write>),
    DeleteRange(Name, Range<u32>),
    Vacuum(Name),
    Reindex(Name, Layout),
    Create(Name, Layout),
    /// Makes the passing index from these keys.
    Build(Layout, Vec<u32>),
    Drop,
    Commit,
    Checkpoint,
}

/// The keys that one writer may touch: those below `keys` that leave `own` when divided by `of`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Share {
    pub(crate) keys: u32,
    pub(crate) own: u32,
    pub(crate) of: u32,
}

impl Share {
    pub(crate) fn all(keys: u32) -> Share {
        Share { keys, own: 0, of: 1 }
    }

    pub(crate) fn has(self, key: u32) -> bool {
        key < self.keys && key % self.of == self.own
    }

    fn key(self, rng: &mut impl RngExt) -> u32 {
        rng.random_range(0..self.keys / self.of) * self.of + self.own
    }

    pub(crate) fn write(self, verb: Verb, index: Name, rng: &mut impl RngExt) -> Write {
        let (key, map) = (self.key(rng), index == Name::Map);
        let verb = if verb == Verb::Put && !map { Verb::Insert } else { verb };
        let value = if map { rng.random_range(1..1000) } else { 0 };
        Write { verb, index, key, row: rng.random_range(0..2), value }
    }

    fn any_write(self, rng: &mut impl RngExt) -> Write {
        let verb = [Verb::Insert, Verb::Insert, Verb::Put, Verb::Delete][rng.random_range(0..4)];
        self.write(verb, Name::LASTING[rng.random_range(0..3)], rng)
    }

    fn batch(self, rng: &mut impl RngExt) -> Op {
        let mut writes: Vec<_> = (0..rng.random_range(1..8)).map(|_| self.any_write(rng)).collect();
        if rng.random_bool(0.3) {
            // The same key again, so that the order within the batch matters.
            let first = writes[0];
            writes.push(Write { verb: Verb::Delete, ..first });
            writes.push(Write { verb: Verb::Insert, row: rng.random_range(0..2), ..first });
        }
        Op::Batch(writes)
    }

    /// Indexes are made and dropped only by a writer that has the database to itself.
    pub(crate) fn op(self, layouts: &[Layout], rng: &mut impl RngExt) -> Op {
        let (index, alone) = (Name::LASTING[rng.random_range(0..3)], self.of == 1);
        let layout = *layouts.choose(rng).expect("there is a layout");
        match rng.random_range(0..200) {
            0..30 => self.batch(rng),
            30..50 => Op::Commit,
            50..56 => {
                let start = self.key(rng);
                Op::DeleteRange(index, start..start + rng.random_range(0..self.keys * 2 / 3))
            }
            56..61 => Op::Vacuum(index),
            61..64 => Op::Checkpoint,
            64 if alone || rng.random_bool(0.2) => Op::Reindex(index, layout),
            65..67 if alone => Op::Create(Name::Passing, layout),
            67..70 if alone => {
                Op::Build(layout, (0..rng.random_range(0..90)).map(|_| self.key(rng)).collect())
            }
            70..75 if alone => Op::Drop,
            75..85 if alone => Op::Write(self.write(Verb::Insert, Name::Passing, rng)),
            _ => Op::Write(self.any_write(rng)),
        }
    }
}

/// Makes the lasting indexes, and puts about `entries` in each.
pub(crate) fn setup(
    share: Share,
    layout: Layout,
    entries: usize,
    rng: &mut impl RngExt,
) -> Vec<Op> {
    let mut script = Name::LASTING.map(|name| Op::Create(name, layout)).to_vec();
    for index in Name::LASTING {
        script.extend((0..entries).map(|_| Op::Write(share.write(Verb::Put, index, rng))));
    }
    script.push(Op::Commit);
    script
}

/// A short script with every kind of step in it.
pub(crate) fn tour(share: Share, layout: Layout, rng: &mut impl RngExt) -> Vec<Op> {
    let mut writes = |verb, index, count| -> Vec<Write> {
        (0..count).map(|_| share.write(verb, index, rng)).collect()
    };
    let mut script: Vec<_> =
        writes(Verb::Insert, Name::Plain, 6).into_iter().map(Op::Write).collect();
    script.extend([
        Op::Commit,
        Op::Batch([writes(Verb::Put, Name::Map, 4), writes(Verb::Insert, Name::Plain, 4)].concat()),
        Op::Build(layout, (0..12).rev().collect()),
        Op::DeleteRange(Name::Plain, 0..share.keys / 3),
        Op::Batch(writes(Verb::Insert, Name::Hash, 4)),
        Op::DeleteRange(Name::Hash, 0..share.keys / 12),
        Op::Checkpoint,
        Op::Write(writes(Verb::Insert, Name::Passing, 1)[0]),
        Op::Reindex(Name::Passing, layout),
        Op::Batch(
            [writes(Verb::Insert, Name::Plain, 5), writes(Verb::Delete, Name::Map, 3)].concat(),
        ),
        Op::Commit,
        Op::Drop,
        Op::Write(writes(Verb::Put, Name::Map, 1)[0]),
    ]);
    script
}
