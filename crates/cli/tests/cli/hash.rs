//! The database commands on a hash index.

use crate::rig::{Rig, column};

fn figures(rig: &Rig, index: &str) -> [u64; 3] {
    let stats = rig.succeed(&format!("stats db {index} --format json")).json();
    assert!(
        stats["pages"].as_u64()
            > stats["overflow_pages"].as_u64().filter(|_| stats["kind"] == "hash")
    );
    ["rows", "counted_rows", "buckets"].map(|field| stats[field].as_u64().unwrap())
}

#[test]
fn a_hash_index_is_loaded_read_trimmed_and_checked() {
    let rig = Rig::new();
    let load = "orders.csv --key shop,id --kind hash --entries-per-bucket 307";
    for (index, how) in
        [("a", "--count-rule locked"), ("b", "--threads 4"), ("c", "--bulk --lossy")]
    {
        rig.succeed(&format!("load db {index} {load} {how}"));
        assert_eq!(figures(&rig, index)[..2], [20_000, 20_000]);
        assert_eq!(rig.succeed(&format!("get db {index} 7 42")).out, "shop,id,tid\n7,42,427\n");
    }
    // 20,000 rows at 307 for each bucket, rounded up.
    assert_eq!((figures(&rig, "a")[2], figures(&rig, "c")[2]), (66, 66));

    rig.write("few.csv", "shop,id\n0,0\n1,0\n");
    rig.succeed("load db a few.csv");
    assert_eq!(column(&rig.succeed("get db a 1 0").out, "tid"), ["1", "20001"]);
    rig.succeed("delete db a few.csv");
    assert_eq!(column(&rig.succeed("get db a 1 0").out, "tid"), ["20001"]);
    rig.succeed("vacuum db");
    rig.succeed("reindex db c");
    assert_eq!(figures(&rig, "a"), [20_000, 20_000, 66]);
    assert_eq!(rig.succeed("check db").out.matches("20000 entries are sound").count(), 3);
    assert!(rig.succeed("stats db").out.contains("counted rows"));
}

#[test]
fn a_stopped_load_is_finished_by_deleting_its_rows_first() {
    let rig = Rig::new();
    rig.write("start.csv", "id\n5\n6\n");
    rig.write("whole.csv", "id\n5\n6\n7\n");
    rig.succeed("load db a start.csv --key id --kind hash");
    rig.succeed("delete db a whole.csv --first-tid 0");
    rig.succeed("load db a whole.csv --first-tid 0");
    assert_eq!(figures(&rig, "a"), [3, 3, 1]);
    assert_eq!(column(&rig.succeed("get db a 6").out, "tid"), ["1"]);
}

#[test]
fn the_dump_shows_what_each_record_counts() {
    let rig = Rig::new();
    rig.succeed("load db a orders.csv --key id --kind hash --bulk");
    // Its marker keeps the log that closing would give up.
    rig.succeed("backup db spare --standby spare");
    rig.succeed("load db a orders.csv");
    rig.succeed("vacuum db");
    let dump = rig.succeed("waldump db").out;
    for (kind, count) in [("hash/insert", "ntuples +1"), ("hash/recount", "ntuples =40000")] {
        assert!(dump.lines().any(|line| line.contains(kind) && line.ends_with(count)), "{kind}");
    }
}

#[test]
fn options_of_the_other_kind_are_refused() {
    let rig = Rig::new();
    let load = "load db h orders.csv --key shop,id";
    rig.refuse(&format!("{load} --kind hash --unique"), 2, &["--unique", "hash index"]);
    rig.refuse(&format!("{load} --kind hash --fillfactor 90"), 2, &["--fillfactor"]);
    rig.refuse(&format!("{load} --count-rule locked"), 2, &["--count-rule", "--kind hash"]);
    assert!(!rig.path("db").exists());

    rig.succeed(&format!("{load} --kind hash"));
    rig.refuse(&format!("{load} --kind btree"), 2, &["without --kind btree"]);
    rig.refuse(&format!("{load} --entries-per-bucket 9"), 2, &["without --entries-per-bucket 9"]);
    rig.refuse("get db h 7", 1, &["all 2 columns"]);
    for command in ["inspect db h", "inspect db h --page 1", "export db h h.index"] {
        rig.refuse(command, 1, &["hash index"]);
    }
    rig.refuse("scan db h", 1, &["no order"]);
}
