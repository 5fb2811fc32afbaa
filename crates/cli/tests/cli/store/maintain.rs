//! Measuring, checking, exporting and giving space back.

use std::fs;

use highkey_deadline::Deadline;
use serde_json::json;

use super::{fail, loaded, rows, stat};
use crate::rig::Rig;

#[test]
fn stats_agree_with_compare() {
    let (rig, options) = (Rig::new(), "--key shop,id --layout postgres --policy postgres");
    let said = rig.succeed(&format!("load db i orders.csv {options}")).err;
    let expected = &rig.results(&format!("orders.csv {options}"))[0];
    let stats = rig.succeed("stats db i --format json").json();
    for field in "layout policy rows pages leaf_pages internal_pages levels leaf_density".split(' ')
    {
        assert!(!stats[field].is_null() && stats[field] == expected[field], "{field}");
    }
    assert!(said.contains(&format!("default {}", expected["splits"]["default"])), "{said}");
    assert!(stats["key"] == "shop:int4,id:int4" && stats["splits"].is_object());
    assert_eq!(rig.succeed("stats db --format json").json(), json!({ "results": [stats] }));
    assert!(rig.succeed("stats db").out.contains("20,000"));
}

#[test]
fn vacuum_frees_pages_and_reindex_returns_them() {
    let rig = Rig::new();
    rig.succeed("load db i orders.csv --key shop,id --layout postgres");
    rig.write("old.csv", rig.succeed("scan db i --to 7").out);
    rig.succeed("delete db i old.csv --tid tid");
    // Too few to make a delete merge its leaf, but enough for a vacuum.
    let rest = rig.succeed("scan db i").out;
    rig.write("some.csv", rest.lines().step_by(3).collect::<Vec<_>>().join("\n"));
    rig.succeed("delete db i some.csv --tid tid");
    let (left, pages) = (rig.succeed("scan db i").out, stat(&rig, "db i", "pages"));
    let by_deletes = stat(&rig, "db i", "free_pages");
    let said = rig.succeed("vacuum db").out;
    let free = stat(&rig, "db i", "free_pages");
    assert!(by_deletes > pages / 2 && free > by_deletes + 1, "{by_deletes}, then {free}");
    assert_eq!(said, format!("i: freed {} pages\n", free - by_deletes));

    rig.write("left.csv", &left);
    let check = "check --postgres out --key shop:int4,id:int4 --rows left.csv --tid tid";
    rig.succeed("export db i out");
    assert!(rig.succeed(check).out.contains(&format!("{free} deleted")));

    let said = rig.succeed("reindex db i --layout packed --fillfactor 100 --policy default").out;
    let stats = rig.succeed("stats db i --format json").json();
    assert_eq!(said, format!("i: rebuilt in {} pages, from {pages}\n", stats["pages"]));
    assert!(stats["pages"].as_u64().unwrap() < pages - free);
    assert!(
        stats["layout"] == "packed" && stats["fillfactor"] == 100 && stats["policy"] == "default"
    );
    assert!(rig.succeed("scan db i").out == left);
    rig.succeed("export db i out");
    assert!(!rig.succeed(check).out.contains("deleted"));

    rig.refuse("export db i db/control", 2, &["inside the database"]);
    rig.refuse("export db i nowhere/out", 1, &["folder that exists"]);
    rig.refuse("reindex db i --policy nonesuch", 2, &["nonesuch"]);
    rig.refuse("vacuum db j", 1, &["no index"]);
}

#[test]
fn compact_shrinks_the_thinned_file_and_keeps_the_other() {
    let rig = Rig::new();
    rig.succeed("load db thinned orders.csv --key shop,id --layout postgres");
    rig.succeed("load db whole orders.csv --key id,shop");
    rig.succeed("reindex db whole");
    rig.write("old.csv", rig.succeed("scan db thinned --to 7").out);
    rig.succeed("delete db thinned old.csv --tid tid");
    let pages = || ["db thinned", "db whole"].map(|index| stat(&rig, index, "pages"));
    let (left, [thinned, whole]) = (rig.succeed("scan db thinned").out, pages());

    let said = rig.succeed("compact db").out;
    let after = pages();
    assert!(after[0] < thinned / 2 && after[1] == whole, "{after:?}");
    let (before, after) = (thinned + whole, after[0] + whole);
    assert_eq!(said, format!("rebuilt 1 of 2 files: {after} pages, from {before}\n"));
    assert!(rig.succeed("scan db thinned").out == left);
    assert!(rig.succeed("compact db").out.starts_with("rebuilt 0 of 2 files"));
    rig.refuse("compact nowhere", 1, &["nowhere"]);
}

#[test]
fn damage_is_named_and_never_passes_for_the_end_of_a_scan() {
    let rig = loaded();
    rig.succeed("load db j orders.csv --key id");
    let mut bytes = fs::read(rig.path("db/1.index")).unwrap();
    bytes[5 * 8192 + 4000] ^= 1;
    rig.write("db/1.index", &bytes);
    let place = format!("i: {}: page 5", rig.path("db/1.index").canonicalize().unwrap().display());
    fail(&rig, "check db", &[&place, "j: ", "are sound"]);
    for line in ["scan db i", "stats db i", "backup db copy", "export db i out"] {
        fail(&rig, line, &["1.index: page 5"]);
    }
    rig.succeed("check db j");
    fs::remove_file(rig.path("db/1.index")).unwrap();
    fail(&rig, "check db", &["i: ", "1.index", "are sound", "1 fault found"]);
    rig.refuse("check db --key id:int4", 2, &["--key"]);
}

#[test]
fn inspect_shows_the_outline_and_a_pages_keys() {
    let rig = loaded();
    let leaves = stat(&rig, "db i", "leaf_pages");
    let outline = rig.succeed("inspect db i").out;
    assert!(outline.contains(&format!("level 0: {leaves} pages")) && outline.contains("more"));
    assert_eq!(rig.succeed("inspect db i --all").out.matches(", leaf").count() as u64, leaves);
    assert_eq!(rows(&rig, "inspect db i --page 1")[..2], ["  (0, 0) row 0", "  (0, 1) row 10"]);
    rig.refuse("inspect db i --page 9999", 1, &["pages 1 to"]);
}

#[test]
fn waldump_lists_records_and_adds_them_up() {
    let rig = Rig::new();
    rig.write("t.csv", "k\n1\n2\n3\n");
    rig.succeed("load db i t.csv --key k");
    let dump = rig.succeed("waldump db").out;
    let (records, totals) = dump.split_once("\n\n").unwrap();
    assert_eq!(rig.succeed("waldump db --summary").out, totals);
    let fields = |line: &str| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    let inserts = |text: &str| {
        text.lines().filter(|line| line.contains("btree/insert")).map(fields).collect::<Vec<_>>()
    };
    let records = inserts(records);
    let bytes: u64 = records.iter().map(|record| record[1].parse::<u64>().unwrap()).sum();
    assert_eq!(inserts(totals)[0][1..3], ["3".to_owned(), bytes.to_string()]);
    let next = rig.succeed(&format!("waldump db --from {} --limit 1", records[0][0])).out;
    assert_eq!(fields(next.lines().next().unwrap()), records[1]);
}

#[test]
fn every_command_has_examples_and_completions() {
    let rig = Rig::new();
    let (help, script) = (rig.succeed("--help").out, rig.succeed("completions fish").out);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"standby"));
    for command in commands.into_iter().filter(|&command| command != "help") {
        let help = rig.succeed(&format!("{command} --help")).out;
        let examples = help.split_once("Examples:").expect(command).1;
        assert!(examples.contains(&format!("highkey {command}")), "{command}");
        assert!(script.contains(&format!("-a \"{command}\"")), "{command}");
    }
}

#[test]
fn salvage_drops_only_an_index_that_recovery_cannot_do_without() {
    let rig = Rig::new();
    rig.succeed("load db lost orders.csv --key id");
    rig.succeed("load db kept orders.csv --key shop");
    assert_eq!(rig.succeed("salvage db").out, "the database opens, with 2 of its indexes\n");

    // A backup of an open database has log to replay.
    let db = highkey::Database::open(rig.path("db")).unwrap();
    let lost = db.index("lost").unwrap();
    lost.insert(-1, 20_000).unwrap();
    db.commit().unwrap();
    db.source().backup(rig.path("copy")).unwrap();
    fs::remove_file(rig.path("copy").join(lost.path().unwrap().file_name().unwrap())).unwrap();
    rig.refuse("stats copy kept", 1, &[".index"]);
    let said = rig.succeed("salvage copy").out;
    assert_eq!(said, "lost: dropped\nthe database opens, with 1 of its indexes\n");
    assert_eq!(stat(&rig, "copy kept", "rows"), 20_000);
}

#[test]
fn more_indexes_than_descriptors_are_vacuumed_checked_and_backed_up() {
    let _deadline = Deadline::start();
    let rig = Rig::new();
    let db = highkey::Database::open(rig.path("db")).unwrap();
    (0..60).for_each(|n| {
        assert!(db.create_index(&format!("i{n}"), "n:int4").unwrap().insert(n, 0).unwrap())
    });
    db.close().unwrap();
    for (line, reports) in [("vacuum db", 60), ("backup db copy", 0), ("check copy", 60)] {
        let mut shell = std::process::Command::new("sh");
        shell.current_dir(rig.folder()).args(["-c", r#"ulimit -n 24 && exec "$@""#, "sh"]);
        let run = shell.arg(env!("CARGO_BIN_EXE_highkey")).args(line.split(' ')).output().unwrap();
        let ended = crate::rig::Ended::from(run);
        assert_eq!((ended.code, ended.out.lines().count()), (Some(0), reports), "{}", ended.err);
    }
}
