//! The steps that every operation is made of, each with the processor's caches warm.

#![allow(missing_docs, reason = "criterion's macros make public functions")]

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, criterion_group, criterion_main};
use highkey_bench_harness::peers::Keys;
use highkey_bench_harness::workloads::Workload;
use highkey_buffer::BufferPool;
use highkey_core::{
    Access, CountingLog, Disk, Edit, FileId, Label, Log, Lsn, OpenMode, OsDisk, Page, PageChange,
    PageId, PageStore, Record, RecordKind, Tid,
};
use highkey_key::{KeyBuf, Schema};
use highkey_nbtree::{Tree, TreeOptions};
use highkey_page::{
    BuildLevel, Entry, Links, NewItem, NodeLayout, Packed, PageBuilder, Portable, Postgres, Target,
    with_cpu,
};
use highkey_plugin::Registry;
use highkey_plugin_fixtures::{Profile, shipped};
use highkey_policy::testing;
use highkey_wal::Wal;

/// The first leaf of an index of the workload, and its keys in the order that they arrived.
fn first_leaf(layout: &impl NodeLayout, workload: &Workload) -> (Box<Page>, Keys) {
    let mut keys: Vec<_> = workload.keys().zip(0..).collect();
    keys.sort();
    let (mut builder, mut closed) = (layout.builder(BuildLevel::Leaves, 90), Vec::new());
    for (key, row) in &keys {
        builder.push(NewItem::Entry(Entry::new(key, Tid(*row))), &mut closed);
    }
    let mut leaf = closed.swap_remove(0);
    layout.set_links(&mut leaf, Links { right: Some(PageId(2)), ..Links::alone(0) });
    keys.truncate(layout.item_count(&leaf));
    keys.sort_by_key(|&(_, row)| row);
    (leaf, keys.into_iter().map(|(key, _)| key).collect())
}

fn search(c: &mut Criterion, name: &str, layout: &impl NodeLayout, workload: &Workload) {
    let (leaf, keys) = first_leaf(layout, workload);
    let probes: Vec<_> =
        keys.iter().map(|key| layout.probe(Target::Before(key)).unwrap()).collect();
    let is_found = |probe| layout.seek(Portable, &leaf, probe).unwrap().matched.is_some();
    assert!(probes.iter().all(is_found));
    let mut probes = probes.iter().cycle();
    c.bench_function(&format!("node search/{name}/{}", workload.name()), |b| {
        b.iter(|| with_cpu!(cpu => layout.seek(cpu, &leaf, probes.next().unwrap())));
    });
}

fn node_search(c: &mut Criterion) {
    for name in ["random", "order-line", "urls"] {
        let workload = Workload::named(name).unwrap().with_rows(100_000);
        search(c, "packed", &Packed::new(workload.schema()), &workload);
        search(c, "postgres", &Postgres::new(workload.schema()), &workload);
    }
}

fn key_encoding(c: &mut Criterion) {
    let schema = |text: &str| text.parse::<Schema>().unwrap();
    let (one, four) = (schema("a:int8"), schema("a:int4,b:int4,c:int4,d:int4"));
    let (text, url) = (schema("a:text"), "https://www.site.example/outer/inner/page.html");
    let mut out = KeyBuf::new();
    c.bench_function("key encoding/int8", |b| {
        b.iter(|| one.encode_key(black_box(1_i64 << 61), &mut out).unwrap());
    });
    c.bench_function("key encoding/four int4", |b| {
        b.iter(|| four.encode_key(black_box((3, 7, 4200, 11)), &mut out).unwrap());
    });
    c.bench_function("key encoding/url", |b| {
        b.iter(|| text.encode_key(black_box(url), &mut out).unwrap());
    });
}

fn pool_hit(c: &mut Criterion) {
    let (folder, log) = (tempfile::tempdir().unwrap(), Arc::new(CountingLog::new()));
    let disk = OsDisk.open(&folder.path().join("index"), OpenMode::Create).unwrap();
    let file = BufferPool::new(1 << 20, log.clone()).unwrap().open(FileId(1), disk).unwrap();
    let layout = Packed::new("a:int8".parse().unwrap());
    let tree = Tree::create(layout, file, log, TreeOptions::new()).unwrap();
    c.bench_function("pool hit", |b| {
        b.iter(|| tree.store().read(black_box(PageId(1)), Access::Normal).unwrap().lsn());
    });
}

fn log_append(c: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    let wal = Wal::create(Arc::new(OsDisk), folder.path(), highkey_wal::Options::new()).unwrap();
    let mut before = Page::boxed();
    // A page that has been logged whole since the last checkpoint.
    before.set_lsn(Lsn(u64::MAX));
    let changes = [PageChange { id: PageId(1000), before: &before, edit: Edit::Patch(&[7; 14]) }];
    let record = Record::new(Label::new(RecordKind(1), FileId(1)), &changes);
    c.bench_function("log append, with its share of writing", |b| {
        b.iter(|| wal.append(black_box(&record)).unwrap());
        wal.release_before(wal.end()).unwrap();
    });
}

fn split_decision(c: &mut Criterion) {
    let loaded = Registry::builtin();
    loaded.load_folder(shipped(Profile::Release).unwrap().folder).unwrap();
    let page = testing::Page::parse("", "1,1..250 *1,251 2,1..150");
    for (binding, registry) in [("linked in", Registry::builtin()), ("plugin", loaded)] {
        for name in ["default", "auto"] {
            let (chain, view) = (registry.chain(name).unwrap(), page.view());
            c.bench_function(&format!("split decision/{name}/{binding}"), |b| {
                b.iter(|| chain.decide(black_box(&view)));
            });
        }
    }
}

criterion_group!(benches, node_search, key_encoding, pool_hit, log_append, split_decision);
criterion_main!(benches);
