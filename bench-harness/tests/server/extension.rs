//! Settings, counts and faults, and that no policy can harm an index.

use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use highkey_bench_harness::server::Server;
use highkey_core::test_seed;

use crate::{c_plugin, pages, rust_plugin, rust_probe, server, verify_all};

/// Makes the table anew with these indexes, and fills it with descending keys under these settings.
fn descend(server: &Server, settings: &str, indexes: &[&str]) {
    let indexes: String = indexes.iter().map(|it| format!("create index {it} on t (n);")).collect();
    server.sql(&format!("drop table if exists t; create table t (n int8); {indexes}")).unwrap();
    server.sql(&format!("{settings}; insert into t select generate_series(20000, 1, -1)")).unwrap();
}

fn counts(server: &Server, index: &str) -> String {
    let rows = format!("highkey_splits() where index = '{index}'::regclass order by policy");
    server.sql(&format!("select policy, splits, aims, faults, last_fault from {rows}")).unwrap()
}

#[test]
#[ignore = "needs a patched server"]
fn two_policies_race_on_one_table_and_their_splits_are_counted() {
    let server = server();
    let settings = "set highkey.policy = auto; set highkey.index_policy = 'b=stock; c=default'";
    descend(&server, settings, &["a", "b", "c"]);
    // Leaves that are 90% full take 366 of the 20,000 keys each, and half-full ones 204. The
    // metapage and the root make two more.
    assert_eq!(["a", "b", "c"].map(|index| pages(&server, index)), [57, 100, 100]);
    // All pages but the metapage, the root and the first leaf came of a split.
    assert_eq!(counts(&server, "a"), "adaptive|53|1|0|\ndefault|1|0|0|");
    assert_eq!(counts(&server, "b"), "stock|97|0|0|");
    assert_eq!(counts(&server, "c"), "default|97|0|0|");
    server.sql("select highkey_reset()").unwrap();
    assert_eq!(counts(&server, "a"), "");

    let undone = "set highkey.policy = auto; commit; begin; set highkey.policy = stock; rollback";
    descend(&server, undone, &["a"]);
    assert_eq!(pages(&server, "a"), 57);
}

#[test]
#[ignore = "needs a patched server"]
fn only_a_superuser_sets_a_chain_and_only_a_sound_one() {
    let server = server();
    server.sql("create role plain; grant all on schema public to plain").unwrap();
    for (statement, message) in [
        ("set highkey.policy = adaptiv", "did you mean `adaptive`?"),
        ("set highkey.policy = 'single-value:fill=1'", "`fill` must be a number from 10"),
        ("set highkey.policy = '/no/such.so'", "cannot load a policy from /no/such.so"),
        ("set highkey.policy = dense", "`dense` also spreads or merges"),
        ("set highkey.index_policy = 'i=dense'", "`dense` also spreads or merges"),
        ("set highkey.index_policy = 'public.i=auto'", "without a schema"),
        ("set highkey.polcy = auto", "reserved prefix"),
        ("set role plain; set highkey.policy = '/no/such.so'", "permission denied"),
        ("set role plain; set highkey.index_policy = 'i=auto'", "permission denied"),
        ("set role plain; alter role plain set highkey.policy = auto", "permission denied"),
        ("set role plain; select highkey_splits()", "permission denied"),
        ("set role plain; select highkey_reset()", "permission denied"),
    ] {
        let error = server.sql(statement).unwrap_err().to_string();
        assert!(error.contains(message), "{statement}: {error}");
    }
}

#[test]
#[ignore = "needs a patched server"]
fn a_bad_answer_or_a_panic_leaves_the_choice_to_the_server() {
    let server = server();
    let answer = |fields| c_plugin(&server, &format!("return (highkey_answer){{{fields}}};"));
    for (plugin, fault) in [
        (answer(".tag = HIGHKEY_SPLIT"), "split at item 0, which is no legal point"),
        (answer(".tag = HIGHKEY_AIM, .aim = 2"), "aimed at 2, which is not between 0 and 1"),
        (answer(".tag = 9"), "gave an answer with the unknown tag 9"),
        (rust_plugin(&server, &rust_probe(r#"panic!("caf\u{e9}\0 %s")"#)), "panicked: caf?? %s"),
    ] {
        descend(&server, &format!("set highkey.policy = '{plugin},auto'"), &["i"]);
        assert_eq!(counts(&server, "i"), format!("probe|0|0|97|{fault}\nstock|97|0|0|"));
    }
    verify_all(&server);
}

#[test]
#[ignore = "needs a patched server"]
fn the_manuals_policy_runs_unchanged() {
    let manual = include_str!("../../../docs/policies.md");
    let source = manual.split("```rust\n").nth(1).and_then(|rest| rest.split("```").next());
    let server = server();
    let plugin = rust_plugin(&server, source.unwrap());
    descend(&server, &format!("set highkey.policy = '{plugin}:fill=80,postgres'"), &["i"]);
    // Each split leaves a fifth of 407 rows behind. The first is of the rightmost leaf, at 90%.
    assert_eq!(counts(&server, "i"), "default|240|0|0|\nlean-left|0|239|0|");
}

#[test]
#[ignore = "needs a patched server"]
fn random_cuts_beside_other_writers_leave_sound_indexes_that_recover_without_the_extension() {
    let (mut server, seed) = (server(), test_seed());
    let plugin = c_plugin(
        &server,
        &format!(
            "static unsigned drawn = {};
            size_t point = rand_r(&drawn) % (view->point_count + view->point_count / 8 + 1);
            view->key(view->keys, point);
            size_t cut = point < view->point_count ? view->points[point].first_right : 0;
            return (highkey_answer){{.tag = HIGHKEY_SPLIT, .first_right = cut}};",
            seed as u32
        ),
    );
    server.sql(&format!("alter role all set highkey.policy = '{plugin}'")).unwrap();
    let schema =
        "create table t (id serial primary key, few int2, word text, long text, n numeric);
        create index on t (few); create index on t (few, word desc nulls last) include (id);
        create index on t (long); create index on t (lower(word), n); checkpoint";
    server.sql(schema).unwrap();
    let script = server.folder().join("writer.sql");
    let writer = r"\set n random(1, 20000)
        insert into t (few, word, long, n)
        select nullif(g % 5, 0), left(md5(random()::text), g), repeat(md5((:n + g)::text), g * g), g
        from generate_series(1, 20) g;
        update t set few = few + 1, word = null where id between :n and :n + 5;
        delete from t where id between :n + 100 and :n + 110;
        \if :n % 50 = 0
        vacuum t;
        create temp table if not exists scratch (like t including indexes);
        \endif";
    fs::write(&script, writer).unwrap();
    let mut writers = server.client("pgbench");
    writers.args(["-n", "-c4", "-T600", "--max-tries=100", "-f"]).arg(script);
    writers.arg(format!("--random-seed={seed}")).stdout(Stdio::null()).stderr(Stdio::null());
    let mut writers = writers.spawn().unwrap();

    let start = Instant::now();
    for rows in [10_000, 25_000] {
        while server.number("select coalesce(max(id), 0) from t").unwrap() < rows {
            assert!(writers.try_wait().unwrap().is_none(), "the writers stopped");
            assert!(start.elapsed() < Duration::from_secs(500), "the writers are stuck");
            thread::sleep(Duration::from_millis(100));
        }
        let check = "select bt_index_parent_check(indexrelid, true, true) from pg_index";
        server.sql(&format!("{check} where indrelid = 't'::regclass")).unwrap();
    }
    let own = "from highkey_splits() where policy = 'probe'";
    assert!(server.number(&format!("select sum(splits) {own}")).unwrap() > 500);
    assert!(server.number(&format!("select sum(faults) {own}")).unwrap() > 20);

    server.crash(Vec::new()).unwrap();
    writers.kill().unwrap();
    writers.wait().unwrap();
    assert!(server.number("select max(id) from t").unwrap() >= 25_000);
    verify_all(&server);
}
