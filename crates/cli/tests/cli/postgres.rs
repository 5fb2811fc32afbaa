//! PostgreSQL's layouts, and its index files going out and coming in.

use std::fs;

use highkey_core::{PAGE_SIZE, Page, PageId};

use crate::rig::{Ended, Rig, pages};

const CHECK: &str = "check --postgres index --key shop:int4,id:int4";

#[test]
fn version_3_splits_by_its_own_rule_and_says_so() {
    let (rig, arguments) = (Rig::new(), "orders.csv --key shop,id --layout postgres11");
    for policy in ["", " --policy default", " --policy postgres"] {
        let [result] = &rig.results(&format!("{arguments}{policy}"))[..] else {
            panic!("{policy}")
        };
        assert!(result["splits"].as_object().unwrap().keys().eq(["postgres11"]));
    }
    let table =
        rig.succeed(&format!("compare {arguments} --layout postgres --policy postgres")).out;
    assert!(table.contains("PostgreSQL 11's own"), "{table}");
    assert!(table.contains("Between layouts: `postgres / postgres` is smallest"), "{table}");
}

#[test]
fn an_exported_index_is_sound_and_replays_to_the_same_tree() {
    for (layout, version) in [("postgres", "version 4"), ("postgres11", "version 3")] {
        let rig = Rig::new();
        let options = format!("--key shop:int4,id:int4 --layout {layout} --policy postgres");
        let built = rig.results(&format!("orders.csv {options} --export index")).remove(0);
        let size = fs::metadata(rig.path("index")).unwrap().len();
        assert_eq!(size, pages(&built) * PAGE_SIZE as u64);

        let verdict = rig.succeed(&format!("{CHECK} --rows orders.csv")).out;
        let expected = [version, "found again from the root", "exactly the table's 20,000 rows"];
        assert!(expected.iter().all(|words| verdict.contains(words)), "{verdict}");
        assert!(!rig.succeed(&format!("{CHECK} --depth siblings")).out.contains("parents"));

        let replayed = rig.results(&format!("index {options}")).remove(0);
        assert_eq!(replayed["explanation"], built["explanation"]);
    }
}

#[test]
fn a_row_that_the_index_lacks_is_a_fault() {
    let rig = Rig::new();
    rig.succeed("compare orders.csv --key shop,id --export index");
    rig.write("more.csv", rig.read("orders.csv") + "3,77777\n");
    let ended = rig.run(&format!("{CHECK} --rows more.csv"));
    assert_eq!(ended.code, Some(1));
    assert!(ended.out.contains("lacks (3, 77777)") && ended.out.ends_with("1 fault found\n"));
}

#[test]
fn a_damaged_page_is_named_by_check_and_refused_by_compare() {
    let rig = Rig::new();
    rig.succeed("compare orders.csv --key shop,id --export index");
    let mut bytes = fs::read(rig.path("index")).unwrap();
    // Two line pointers trade places, under a valid checksum.
    let mut page = Page::boxed();
    page.put(0, &bytes[5 * PAGE_SIZE..][..PAGE_SIZE]);
    page.bytes_mut()[40..48].rotate_left(4);
    highkey_pgfile::set_checksum(&mut page, PageId(5));
    bytes[5 * PAGE_SIZE..][..PAGE_SIZE].copy_from_slice(page.bytes());
    rig.write("index", bytes);

    let ended = rig.run(CHECK);
    assert_eq!(ended.code, Some(1));
    assert!(ended.out.contains("\npage 5 "), "{}", ended.out);
    rig.refuse("compare index --key shop:int4,id:int4", 1, &["page 5 "]);
}

#[test]
fn an_index_file_needs_its_own_columns_with_their_types() {
    let rig = Rig::new();
    rig.succeed("compare orders.csv --key shop --include id --export index");
    rig.succeed("check --postgres index --key shop:int4 --include id:int4 --rows orders.csv");
    rig.refuse("compare index --key shop", 2, &["needs a type"]);
    rig.refuse("compare index --key shop:int4 --key id:int4", 2, &["one --key"]);
    rig.refuse("check --postgres index --key name:uuid", 1, &["columns"]);
    rig.refuse("check --postgres orders.csv --key id:int4", 1, &["orders.csv"]);
}

#[test]
fn an_export_warns_of_hot_updates_and_of_floats_with_two_forms() {
    let rig = Rig::new();
    rig.write("plain.csv", "x,y\n1.5,0\n2.5,NaN\n3.5,2.5\n");
    rig.succeed("load db i plain.csv --key x:float8,y:float4");
    for line in ["export db i index", "compare plain.csv --key x:float8,y:float4 --export index"] {
        let err = rig.succeed(line).err;
        assert!(err.contains("(HOT)") && err.contains("\"y\" is 0 or NaN in 2 entries"), "{err}");
        assert!(!err.contains("\"x\" is 0"), "{err}");
    }
    rig.write("signed.csv", "x,y\n1.5,1\n-0.0,2\n");
    for key in ["y,x", "x:float4:desc"] {
        let line = format!("compare signed.csv --key {key} --export other");
        rig.refuse(&line, 1, &["line 3", "\"x\" holds -0"]);
    }
    assert!(!rig.path("other").exists());
    rig.succeed("compare signed.csv --key y --include x --export other");
}

#[test]
fn checksums_that_a_cluster_does_not_keep_are_no_fault() {
    let rig = Rig::new();
    rig.succeed("load db i orders.csv --key shop:int4,id:int4");
    for line in ["export db i index", "compare orders.csv --key shop,id --export index"] {
        rig.succeed(&format!("{line} --no-checksums"));
        let bytes = fs::read(rig.path("index")).unwrap();
        assert!(bytes.chunks(PAGE_SIZE).all(|page| page[8..10] == [0, 0]));
    }
    rig.succeed("compare orders.csv --key shop,id --export index");
    // Such a server changes a page's log position and keeps the checksum.
    let mut bytes = fs::read(rig.path("index")).unwrap();
    bytes[5 * PAGE_SIZE] = 1;
    rig.write("index", &bytes);
    let ended = rig.run(CHECK);
    assert!(ended.code == Some(1) && ended.err.contains("add --no-checksums"), "{}", ended.err);
    rig.succeed(&format!("{CHECK} --no-checksums"));
    // The pages that it splits have none, which gives it away.
    bytes[6 * PAGE_SIZE + 8..][..2].fill(0);
    rig.write("index", &bytes);
    assert!(rig.succeed(CHECK).err.contains("1 pages have stale checksums"));
}

#[test]
fn an_empty_or_unlogged_index_gets_a_note() {
    let rig = Rig::new();
    rig.write("none.csv", "shop,id\n");
    rig.succeed("compare none.csv --key shop:int4,id:int4 --export index");
    for line in [CHECK, "compare index --key shop:int4,id:int4"] {
        assert!(rig.succeed(line).err.contains("holds no entries. If its table has rows: CHECK"));
    }
    rig.succeed("compare orders.csv --key shop,id --export index");
    assert_eq!(rig.succeed(CHECK).err, "");
    rig.write("index_init", "");
    assert!(rig.succeed(CHECK).err.contains("this index is unlogged"));
}

#[test]
fn compare_starts_with_the_file_as_found() {
    let rig = Rig::new();
    let inserts = (0..40_000).map(|id| format!("insert,{id},{id}\n"));
    let doomed = (0..40_000).filter(|id| *id < 10_000 || id % 10 > 0);
    let steps: String = inserts.chain(doomed.map(|id| format!("delete,{id},{id}\n"))).collect();
    rig.write("h.csv", format!("op,id,row\n{steps}vacuum,,\n"));
    rig.succeed("compare h.csv --key id:int8 --op op --tid row --export index");

    let json = rig.succeed("compare index --key id:int8 --format json").json();
    let sizes =
        ["pages", "deleted_pages", "rebuilt_pages"].map(|name| json["as_found"][name].clone());
    // A leaf takes 366 rows, so 40,000 fill 110, of which the first 10,000 empty 27. The 3,000 that
    // remain need 9. The metapage and the root make two more.
    assert_eq!(sizes, [112, 27, 11]);
    assert!(json["as_found"]["leaf_density"].as_f64().unwrap() < 10.0);
    assert_eq!(json["results"][0]["layout"], "postgres");
    let text = rig.succeed("compare index --key id:int8").out;
    assert!(text.starts_with("As found, the file has 112 pages"), "{text}");
    assert!(text.contains("would take 11 pages") && text.contains("dead rows cannot be seen"));
    assert!(!text.contains("gain nothing"), "{text}");
}

#[test]
fn json_tells_sound_unsupported_and_damaged_apart() {
    let rig = Rig::new();
    rig.succeed("compare orders.csv --key shop,id --export index");
    let verdict = |rest: &str| {
        let ended = rig.run(&format!("check --format json --postgres {rest}"));
        let json = ended.json();
        (
            ended.code.unwrap(),
            json["status"].as_str().unwrap().to_owned(),
            json["order_checked"] == true,
        )
    };
    assert_eq!(verdict("index --key shop:int4,id:int4"), (0, "sound".into(), true));
    assert_eq!(verdict("index"), (0, "sound".into(), false));
    assert_eq!(verdict("index --key at:time"), (0, "sound".into(), false));
    assert_eq!(verdict("index --key id:uuid"), (1, "unsupported".into(), false));
    assert_eq!(verdict("orders.csv"), (1, "unsupported".into(), false));
    assert!(rig.succeed("check --postgres index").out.contains("\norder not checked: "));

    let mut bytes = fs::read(rig.path("index")).unwrap();
    bytes[5 * PAGE_SIZE + 5000] ^= 1;
    rig.write("index", &bytes);
    assert_eq!(verdict("index --key shop:int4,id:int4"), (1, "damaged".into(), true));
    assert_eq!(verdict("index --key id:uuid"), (1, "damaged".into(), false));
    rig.write("index", &bytes[..PAGE_SIZE + 9]);
    assert_eq!(verdict("index"), (1, "damaged".into(), false));
}

#[test]
fn hot_updates_and_deleted_rows_are_no_faults() {
    let rig = Rig::new();
    let check = |rows: &str, rest: &str| {
        rig.write("now.csv", format!("ctid;id\n{rows}"));
        rig.run(&format!("check --postgres index --key id:int4 --rows now.csv --tid ctid{rest}"))
    };
    rig.write("then.csv", "ctid;id\n(0,1);7\n(0,2);7\n(1,1);8\n");
    rig.succeed("compare then.csv --key id:int4 --tid ctid --export index");
    let moved = check("(0,2);7\n(0,9);7\n(1,2);8\n", "");
    assert!(moved.code == Some(0) && moved.out.contains("HOT updates do: 2"), "{}", moved.out);
    for (rest, code) in [("", 1), (" --allow-dead-rows", 0)] {
        let Ended { code: found, out, .. } = check("(0,2);7\n", rest);
        assert!(found == Some(code) && out.contains("without a row: 2.") && !out.contains("fault"));
    }
    assert_eq!(check("(0,2);7\n", " --format json").json()["status"], "differs");
    for wrong in ["(2,1);8\n", "(1,1);9\n", "(1,1);8\n(1,2);8\n"] {
        assert!(check(wrong, "").out.ends_with("1 fault found\n"), "{wrong}");
    }
}

#[test]
fn numerics_and_the_place_of_nulls_reach_a_database_and_a_file() {
    let rig = Rig::new();
    rig.write("t.csv", "n;id\n12345678901234567890,01;1\n;2\n-1,50;3\n12345678901234567890,02;4\n");
    rig.succeed("load db i t.csv --key n:numeric(22,2):nulls-first");
    let sorted = ["", "-1.5", "12345678901234567890.01", "12345678901234567890.02"];
    assert_eq!(crate::rig::column(&rig.succeed("scan db i").out, "n"), sorted);
    rig.refuse("load db i t.csv --key n", 2, &["nulls first"]);
    assert!(rig.succeed("export db i index").err.contains("1.50 as 1.5"));
    let verdict =
        rig.succeed("check --postgres index --key n:numeric:nulls-first --rows t.csv").out;
    assert!(
        verdict.contains("found again from the root") && verdict.contains("exactly"),
        "{verdict}"
    );
    rig.refuse("compare t.csv --key n:numeric --export other", 1, &["line 4", "ends in zeros"]);
}
