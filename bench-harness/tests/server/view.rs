//! A policy is shown the same pages in a server as in the lab.

use std::fs;

use highkey_bench_harness::server::Server;
use highkey_core::Tid;
use highkey_key::{KeyBuf, Schema, Value};
use highkey_lab::{Arm, Index, Layout};
use highkey_page::Entry;
use highkey_plugin::Registry;

use crate::{c_plugin, pages, rust_plugin, rust_probe, server};

/// Appends a line for each view to the file in `LOG`: its facts, and a hash of all the rest.
const RECORD: &str = r#"
    use std::hash::{DefaultHasher, Hash, Hasher};
    use std::io::Write;
    let keys: Vec<_> = (0..view.items().len()).map(|item| view.key(item)).collect();
    let parts = [format!("{:?}", view.items()), format!("{:?}", view.points()), format!("{keys:?}")];
    let hashes = parts.map(|part| {
        let mut hasher = DefaultHasher::new();
        part.hash(&mut hasher);
        hasher.finish()
    });
    let mut log = std::fs::File::options().append(true).create(true).open(LOG).unwrap();
    writeln!(log, "{:?} {aim} {hashes:?}", view.page()).unwrap();
    Answer::Pass"#;

/// The index that the lab builds of the table `t`, from the server's own rows and row ids.
fn lab_pages(server: &Server, schema: &Schema, chain: &str) -> u64 {
    let columns = schema.key_columns();
    let names: Vec<_> = columns.iter().map(|column| column.name()).collect();
    let tid = "(ctid::text::point)[0]::int8 * 291 + (ctid::text::point)[1]::int8 - 1";
    let rows = server.sql(&format!("select {}, {tid} from t order by g", names.join(",")));
    let arm = Arm::named(Layout::Postgres, chain, &Registry::builtin()).unwrap();
    let index = Index::create(schema, &arm).unwrap();
    for row in rows.unwrap().lines() {
        let ((values, tid), mut key) = (row.rsplit_once('|').unwrap(), KeyBuf::new());
        for (column, text) in columns.iter().zip(values.split('|')) {
            let value = match text {
                "" => Value::Null,
                text => Value::parse(column.column_type(), text).unwrap(),
            };
            column.encode(&value, &mut key).unwrap();
        }
        index.insert(Entry::new(&key, Tid(tid.parse().unwrap()))).unwrap();
    }
    index.shape().unwrap().pages.into()
}

#[test]
#[ignore = "needs a patched server"]
fn every_view_is_the_one_that_the_lab_shows() {
    let server = server();
    let log = server.folder().join("views");
    let plugin = rust_plugin(&server, &rust_probe(&RECORD.replace("LOG", &format!("{log:?}"))));
    let chain = format!("{plugin},auto");
    let take_log = || (fs::read_to_string(&log).unwrap(), fs::remove_file(&log).unwrap()).0;
    for (key, order, values) in [
        ("a:int8", "a", "-g::int8 a"),
        ("a:text,b:int4:desc", "a, b desc", "repeat(md5((g % 37)::text), 1 + g % 37 / 6) a, g b"),
        ("a:int2,b:bool", "a, b", "nullif(g * 7 % 23, 3)::int2 a, nullif(g % 3, 0) = 1 b"),
        ("a:float8,b:uuid", "a, b", "(g % 50 - 25)::float8 / 4 a, md5(g::text)::uuid b"),
        ("a:date,b:timestamptz", "a, b", "date '2000-01-01' + g % 9 a, to_timestamp(g) b"),
    ] {
        let rows = format!("select g, {values} from generate_series(1, 20000) g");
        let table = format!("drop table if exists t; create table t as {rows} limit 0");
        server.sql(&format!("{table}; create index i on t ({order})")).unwrap();
        server
            .sql(&format!("set highkey.index_policy = 'i={chain}'; insert into t {rows}"))
            .unwrap();
        let theirs = take_log();
        assert_eq!(pages(&server, "i"), lab_pages(&server, &key.parse().unwrap(), &chain), "{key}");
        let ours = take_log();
        assert!(ours.lines().count() > 10 && ours.len() == theirs.len(), "{key}");
        theirs
            .lines()
            .zip(ours.lines())
            .for_each(|(theirs, ours)| assert_eq!(theirs, ours, "{key}"));
    }
}

#[test]
#[ignore = "needs a patched server"]
fn there_are_keys_only_where_their_bytes_are_in_the_indexs_order() {
    let server = server();
    // It aims if it has keys, and answers wrongly if they are out of order.
    let plugin = c_plugin(
        &server,
        "highkey_bytes before = view->key(view->keys, 0);
        if (!before.start) return (highkey_answer){.tag = HIGHKEY_PASS};
        for (size_t item = 1; item < view->item_count; item++) {
            highkey_bytes key = view->key(view->keys, item);
            size_t len = key.len < before.len ? key.len : before.len;
            if (__builtin_memcmp(before.start, key.start, len) > 0) return (highkey_answer){9};
            before = key;
        }
        return (highkey_answer){.tag = HIGHKEY_AIM, .aim = 0.5};",
    );
    let cases = [
        ("(n desc)", true),
        ("(word varchar_pattern_ops, n)", true),
        ("((word collate \"C\"))", true),
        ("(repeat(word, 40))", true),
        ("((n::float4 / 7))", true),
        ("(n nulls first)", false),
        ("(n desc nulls last)", false),
        ("(n, (n::numeric))", false),
        ("((word collate mine))", false),
        ("((word::char(40)))", false),
        ("((array[n]))", false),
    ];
    let table = "create collation mine (locale = 'C'); create table t (n int, word varchar)";
    server.sql(table).unwrap();
    for (number, (columns, _)) in cases.iter().enumerate() {
        server.sql(&format!("create index i{number} on t {columns}")).unwrap();
    }
    let rows = "select nullif(hashint4(g) % 999, 0), md5(g::text) from generate_series(1, 3000) g";
    server.sql(&format!("set highkey.policy = '{plugin}'; insert into t {rows}")).unwrap();
    for (number, (columns, has_keys)) in cases.into_iter().enumerate() {
        let counts = format!("highkey_splits() where index = 'i{number}'::regclass");
        let found = server
            .sql(&format!("select sum(splits) > 0, sum(aims) > 0, sum(faults) from {counts}"));
        assert_eq!(found.unwrap(), if has_keys { "t|t|0" } else { "t|f|0" }, "{columns}");
    }
}
