//! Appends to lists from many threads, and looks for a history that no serial order explains. The
//! method is that of Kingsbury and Alvaro's Elle.
//!
//! A list only grows and each element names its writer, so what an operation read tells which others
//! came before it and which after. Those orders, with the order in real time, must have no cycle.
//!
//! An element is an entry whose key is its list and place. A lone insert can so append one too.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;

use anyhow::ensure;
use highkey::{Database, Error, Index, IndexOptions, Options, Result, View};
use highkey_sim::SimDisk;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::rig::FOLDER;

/// The lists in use at a time, and the clock's ticks until one of them makes way for a new one.
const OPEN_LISTS: u64 = 6;
const TICKS_FOR_EACH_LIST: u64 = 60;

/// An operation that succeeded. It is known by its start, which is also the row id of its appends.
#[derive(Debug)]
struct Operation {
    start: u64,
    end: u64,
    /// Lists, with the elements of others that it saw in them.
    reads: Vec<(u64, Vec<u64>)>,
    appends: usize,
}

/// What a run of [`append_to_lists`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Appends {
    /// Transactions, snapshots and lone writes that succeeded.
    pub operations: usize,
    /// Those that were lone writes.
    pub lone_writes: usize,
    /// Commits that conflicted.
    pub conflicts: u64,
}

struct Lists {
    db: Database,
    /// Even lists and odd lists, so that transactions span indexes.
    indexes: [Index; 2],
    clock: AtomicU64,
}

impl Lists {
    fn index(&self, list: u64) -> &Index {
        &self.indexes[(list % 2) as usize]
    }

    fn read(&self, view: &View, list: u64) -> Result<Vec<u64>> {
        view.prefix(self.index(list), list)?.tids().map(|row| Ok(row?.0)).collect()
    }

    /// Makes one random lone append, snapshot read or transaction. It returns what that read,
    /// between two readings of the clock.
    fn attempt(&self, random: &mut Pcg64Mcg) -> Result<Operation> {
        let start = self.clock.fetch_add(1, SeqCst);
        let (kind, mut reads, mut appends) = (random.random_range(0..10), Vec::new(), 0);
        let mut lists = [0; 3]
            .map(|_| start / TICKS_FOR_EACH_LIST + random.random_range(0..OPEN_LISTS))
            .to_vec();
        lists.sort_unstable();
        lists.dedup();
        match kind {
            0 | 1 => {
                // Counting is no part of the operation: the insert fails unless its place is free.
                let (index, list) = (self.index(lists[0]), lists[0]);
                index.insert((list, index.get_all(list)?.len() as u64), start)?;
                appends = 1;
            }
            2 | 3 => {
                let snapshot = self.db.snapshot()?;
                for list in lists {
                    reads.push((list, self.read(&snapshot, list)?));
                    thread::yield_now();
                }
            }
            _ => {
                let mut tx = self.db.begin()?;
                tx.set_durable(false);
                for list in lists {
                    let seen = self.read(&tx, list)?;
                    if random.random() {
                        tx.insert(self.index(list), (list, seen.len() as u64), start)?;
                        appends += 1;
                    }
                    reads.push((list, seen));
                }
                if random.random() {
                    thread::yield_now();
                }
                tx.commit()?;
            }
        }
        Ok(Operation { start, end: self.clock.fetch_add(1, SeqCst), reads, appends })
    }
}

/// Has each of `threads` try this many operations, and checks the history. Each thread keeps what
/// `prepare` returns while it runs.
pub fn append_to_lists<T>(
    seed: u64,
    threads: u64,
    operations: usize,
    prepare: impl Fn() -> T + Sync,
) -> anyhow::Result<Appends> {
    let db = Options::new().with_disk(SimDisk::new(seed).shared()).open(FOLDER)?;
    let create = |name| db.create_index(name, IndexOptions::new("list:int8,place:int8").unique());
    let lists = Lists { indexes: [create("even")?, create("odd")?], db, clock: AtomicU64::new(0) };
    let work = |number: u64| {
        let (_prepared, mut random) = (prepare(), Pcg64Mcg::seed_from_u64(seed ^ number << 32));
        let attempts = (0..operations).map(|_| lists.attempt(&mut random));
        let is_refused =
            |it: &Result<_>| matches!(it, Err(Error::Conflict { .. } | Error::DuplicateKey { .. }));
        attempts.filter(|it| !is_refused(it)).collect::<Result<Vec<_>>>()
    };
    let history = thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|it| scope.spawn(move || work(it))).collect();
        threads
            .into_iter()
            .map(|it| it.join().expect("it does not panic"))
            .collect::<Result<Vec<_>>>()
    })?;
    let history: Vec<Operation> = history.into_iter().flatten().collect();

    let (ticks, snapshot) = (lists.clock.load(SeqCst), lists.db.snapshot()?);
    let last = (0..ticks / TICKS_FOR_EACH_LIST + OPEN_LISTS).map(|it| lists.read(&snapshot, it));
    check(&history, &last.collect::<Result<Vec<_>>>()?, ticks as usize)?;
    let lone_writes = history.iter().filter(|it| it.reads.is_empty()).count();
    Ok(Appends { operations: history.len(), lone_writes, conflicts: lists.db.stats().conflicts })
}

/// The graph has a node for each tick of the clock, and after those one for each operation.
fn check(history: &[Operation], lists: &[Vec<u64>], ticks: usize) -> anyhow::Result<()> {
    let node: BTreeMap<u64, usize> = history.iter().map(|it| it.start).zip(ticks..).collect();
    let mut appends = vec![0; ticks + history.len()];
    for element in lists.iter().flatten() {
        ensure!(node.contains_key(element), "operation {element} failed, but has appended");
        appends[node[element]] += 1;
    }
    let mut edges: Vec<(usize, usize)> = (1..ticks).map(|tick| (tick - 1, tick)).collect();
    edges.extend(lists.iter().flat_map(|it| it.windows(2)).map(|it| (node[&it[0]], node[&it[1]])));
    for operation in history {
        let own = node[&operation.start];
        ensure!(appends[own] == operation.appends, "{operation:?} has lost an append");
        edges.extend([(operation.start as usize, own), (own, operation.end as usize)]);
        for (list, seen) in &operation.reads {
            let list = &lists[*list as usize];
            ensure!(list.starts_with(seen), "{operation:?} saw no earlier state of {list:?}");
            edges.extend(seen.last().map(|writer| (node[writer], own)));
            edges.extend(
                list.get(seen.len()).map(|next| (own, node[next])).filter(|it| it.1 != own),
            );
        }
    }
    let stuck = unordered(appends.len(), &edges);
    ensure!(stuck == 0, "the history has a cycle, which {stuck} nodes are in or follow");
    Ok(())
}

/// How many nodes are left when those that follow no other are taken away, again and again.
fn unordered(nodes: usize, edges: &[(usize, usize)]) -> usize {
    let (mut later, mut earlier) = (vec![Vec::new(); nodes], vec![0; nodes]);
    for &(from, to) in edges {
        later[from].push(to);
        earlier[to] += 1;
    }
    let (mut free, mut left): (Vec<_>, _) =
        ((0..nodes).filter(|&it| earlier[it] == 0).collect(), nodes);
    while let Some(node) = free.pop() {
        left -= 1;
        for &next in &later[node] {
            earlier[next] -= 1;
            free.extend((earlier[next] == 0).then_some(next));
        }
    }
    left
}
