//! `load` and `delete`.

use std::process::Stdio;

use super::{Running, fail, loaded, rows, stat};
use crate::rig::Rig;

#[test]
fn a_further_load_continues_the_row_ids_in_the_indexs_types() {
    let rig = Rig::new();
    rig.write("a.csv", "code,n,note\nA1,5000000000,x\n");
    rig.write("b.csv", "Note;N;Code\ny;2;17\n");
    rig.write("c.csv", "z,3,18\n");
    rig.succeed("load db i a.csv --key code,n:desc --include note");
    rig.succeed("load db i b.csv --key code,n:desc --kind btree --layout packed --bulk");
    rig.succeed("load db i c.csv --no-header --key 3,2:desc --include 1");
    rig.succeed("load db i b.csv");
    let all = "code,n,note,tid\n17,2,y,1\n17,2,y,3\n18,3,z,2\nA1,5000000000,x,0\n";
    assert_eq!(rig.succeed("scan db i").out, all);
}

#[test]
fn every_way_to_load_gives_the_same_entries() {
    let rig = loaded();
    let expected = rows(&rig, "scan db i");
    assert_eq!((expected.len(), &*expected[2001]), (20_000, "1,1,11"));
    let ways = ["--bulk", "--threads 3", "--threads 3 --unique", "--layout postgres --no-dedup"];
    for (n, way) in ways.iter().enumerate() {
        rig.succeed(&format!("load db w{n} orders.csv --key shop,id {way}"));
        assert!(rows(&rig, &format!("scan db w{n}")) == expected, "{way}");
    }
    rig.succeed("check db");
}

#[test]
fn commits_are_reported_at_each_step_and_at_the_end() {
    let rig = Rig::new();
    let out = |options| rig.succeed(&format!("load db {options} orders.csv --key id")).out;
    assert_eq!(out("a"), "");
    assert_eq!(out("b --commit-every 15000"), "committed 15000\ncommitted 20000\n");
    assert_eq!(out("c --commit-every 10000"), "committed 10000\ncommitted 20000\n");
    assert_eq!(out("d --commit-every 10000 --bulk"), "committed 20000\n");
}

#[test]
fn a_load_whose_listener_has_gone_still_finishes() {
    let rig = Rig::new();
    let mut load = Running::start(&rig, "load db i - --key id --commit-every 5000", Stdio::piped());
    drop(load.take_output());
    load.send(rig.read("orders.csv"));
    assert_eq!((load.finish().0, stat(&rig, "db i", "rows")), (Some(0), 20_000));
}

#[test]
fn a_bad_row_names_its_line_and_keeps_exactly_the_rows_before_it() {
    let rig = Rig::new();
    let long = format!("1,{}", "x".repeat(9000));
    let cases = [
        ("oops,a", "", "oops"),
        ("1,a,b", "", "3 field"),
        (&long, "", "over the limit"),
        ("2,a", " --unique", "already held by row 2,"),
    ];
    let table = |rows: std::ops::Range<u32>| rows.map(|n| format!("{n},a\n")).collect::<String>();
    for (n, (bad, option, cause)) in cases.into_iter().enumerate() {
        rig.write("t.csv", format!("k,t\n{}{bad}\n{}", table(0..1300), table(1300..3000)));
        let load = |name: &str| format!("load db {name} t.csv --key k:int4,t:text{option}");
        for threads in [1, 4] {
            let name = format!("i{n}-{threads}");
            let line = format!("{} --threads {threads} --commit-every 1000", load(&name));
            let ended = fail(&rig, &line, &["t.csv, line 1302", cause, "; 1300 rows were kept"]);
            assert_eq!(ended.out, "committed 1000\ncommitted 1300\n");
            let kept = rows(&rig, &format!("scan db {name}"));
            assert!(kept.into_iter().eq((0..1300).map(|n| format!("{n},a,{n}"))), "{line}");
        }
        rig.refuse(&(load("bulk") + " --bulk"), 1, &["line 1302", cause, "; 0 rows were kept"]);
        rig.refuse("scan db bulk", 1, &["no index"]);
    }
}

#[test]
fn nulls_are_distinct_unless_the_index_says_otherwise() {
    let rig = Rig::new();
    rig.write("t.csv", "k,v\n,1\nNA,2\n");
    rig.succeed("load db a t.csv --key k:int4 --null NA --unique");
    let strict = "load db b t.csv --key k:int4 --null NA --unique --nulls-not-distinct";
    rig.refuse(strict, 1, &["line 3", "(NULL)", "1 row was kept"]);
}

#[test]
fn options_that_contradict_the_index_are_refused() {
    let rig = loaded();
    for (options, has) in [
        ("--key shop", "shop:int4,id:int4"),
        ("--key id,shop", "shop:int4,id:int4"),
        ("--key 2,1", "shop:int4,id:int4"),
        ("--key shop,id:int8", "id:int4"),
        ("--key shop,id:desc", "id:int4"),
        ("--include id", "no --include"),
        ("--unique", "without --unique"),
        ("--layout postgres", "--layout packed"),
        ("--fillfactor 50", "--fillfactor 90"),
        ("--policy default", "not default"),
        ("--no-dedup", "posting lists"),
    ] {
        rig.refuse(&format!("load db i orders.csv {options}"), 2, &[has]);
    }
    assert_eq!(stat(&rig, "db i", "rows"), 20_000);
}

#[test]
fn a_load_that_cannot_start_creates_nothing() {
    let rig = Rig::new();
    rig.refuse("load db i orders.csv", 2, &["--key"]);
    rig.refuse("load db i orders.csv --key id --policy nonesuch", 2, &["nonesuch"]);
    rig.refuse("load db i orders.csv --key id --cache 1KB", 2, &["256KB"]);
    rig.refuse("load db i orders.csv --key id --commit-every 0", 2, &["--commit-every"]);
    rig.refuse("load db i orders.csv --key price", 1, &["price"]);
    rig.refuse("load db i missing.csv --key id", 1, &["missing.csv"]);
    assert!(!rig.path("db").exists());
}

#[test]
fn delete_needs_both_key_and_row_id() {
    let rig = loaded();
    rig.write("t.csv", "id,shop,row\n0,0,0\n5,3,53\n5,4,99\n");
    let ended = rig.succeed("delete db i t.csv --tid row");
    assert!(ended.err.contains("deleted 2 rows") && ended.err.contains("not in the index: 1"));
    assert!(rows(&rig, "get db i 3 5").is_empty());
    assert_eq!(rows(&rig, "get db i 4 5"), ["4,5,54"]);

    rig.write("t.csv", "shop,id\n7,0\n8,0\nnine,0\n");
    rig.refuse("delete db i t.csv --first-tid 7", 1, &["line 4", "2 rows were applied"]);
    // Each of the two files deleted two of the 20,000.
    assert_eq!(stat(&rig, "db i", "rows"), 19_996);
    rig.succeed("delete db i orders.csv");
    assert_eq!(stat(&rig, "db i", "rows"), 0);
}

#[test]
fn a_load_knows_where_row_ids_go_on_without_reading_the_index() {
    let rig = Rig::new();
    rig.write("one.csv", "shop,id\n3,5000\n");
    rig.write("gone.csv", "shop,id,row\n0,0,0\n");
    rig.write("last.csv", "shop,id,row\n3,5000,20001\n");
    for (name, way) in [("a", ""), ("b", " --bulk"), ("c", " --kind hash")] {
        let known = || {
            let db = highkey::Database::open(rig.path("db")).unwrap();
            db.index(name).unwrap().known_highest_tid().unwrap().map(|tid| tid.0)
        };
        let load_one = || rig.succeed(&format!("load db {name} one.csv")).err;
        rig.succeed(&format!("load db {name} orders.csv --key shop,id{way}"));
        assert_eq!(known(), Some(19_999));
        assert!(load_one().contains("continue from 20000"));
        rig.succeed(&format!("delete db {name} gone.csv --tid row"));
        assert_eq!(known(), Some(20_000));
        assert!(load_one().contains("continue from 20001"));

        rig.succeed(&format!("delete db {name} last.csv --tid row"));
        assert_eq!(known(), None);
        assert!(load_one().contains("continue from 20001"));
        assert_eq!(known(), Some(20_001));
    }
}
