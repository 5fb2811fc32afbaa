//! `get` and `scan`, and what all reading commands promise.

use std::process::Stdio;

use highkey_deadline::Deadline;

use super::{Running, files, loaded, rows};
use crate::rig::Rig;

const READERS: [&str; 8] = [
    "get db i 1",
    "scan db i",
    "stats db i",
    "check db",
    "inspect db i",
    "waldump db",
    "markers db",
    "export db i out",
];

#[test]
fn bounds_are_inclusive_and_may_be_leading_columns() {
    let rig = loaded();
    assert_eq!(rig.succeed("get db i 7 1042").out, "shop,id,tid\n7,1042,10427\n");
    assert_eq!(rig.succeed("get db i 70").out, "shop,id,tid\n");
    assert_eq!(rows(&rig, "get db i 7").len(), 2000);
    assert_eq!(rows(&rig, "scan db i --from 3,1999 --to 4,0"), ["3,1999,19993", "4,0,4"]);
    assert_eq!(rows(&rig, "scan db i --from 3 --to 4").len(), 4000);
    assert_eq!(rows(&rig, "scan db i --to 7 --reverse --limit 1"), ["7,1999,19997"]);
    assert!(rows(&rig, "scan db i --from 4 --to 3").is_empty());
    assert!(rows(&rig, "scan db i --limit 0").is_empty());

    rig.refuse("get db i 1 2 3", 2, &["too many", "shop:int4,id:int4"]);
    rig.refuse("get db i seven", 2, &["shop", "seven"]);
    rig.refuse("scan db i --to 1,\"2", 2, &["--to", "quotes"]);
    rig.refuse("scan db j", 1, &["no index named \"j\"", "has \"i\""]);
}

#[test]
fn negative_numbers_nulls_and_empty_text_can_be_asked_for() {
    let rig = Rig::new();
    rig.write("t.csv", "n,t\n-5,\n-5,\"\"\n-5,\\N\n-5,\"a,\"\"b\"\n-5,-x\n,z\n");
    rig.succeed("load db i t.csv --key n,t");
    for (line, row) in [
        (r"get db i -5 \N", "-5,,0"),
        ("get db i -5 ", "-5,\"\",1"),
        (r"get db i -5 \N --null nil", r"-5,\N,2"),
        (r#"get db i -5 a,"b"#, r#"-5,"a,""b",3"#),
        ("get db i -- -5 -x", "-5,-x,4"),
        ("get db i NULL", ",z,5"),
        ("scan db i --from -5, --to -5", "-5,,0"),
        (r#"scan db i --to -5,"""#, "-5,\"\",1"),
        (r#"scan db i --from -5,"a,""b" --limit 1"#, r#"-5,"a,""b",3"#),
        (r"scan db i --from \N", ",z,5"),
    ] {
        assert_eq!(rows(&rig, line), [row], "{line}");
    }
}

#[test]
fn a_scan_loads_back_as_the_same_entries() {
    let rig = Rig::new();
    let key = "t:text,b:bool,n:int8:desc,f:float8,d:date,z:timestamptz,u:uuid,y:bytea";
    let table = "t,b,n,f,d,z,u,y,tid\n\
        \"\",t,-9223372036854775808,1.234,0001-01-01,2024-01-31 13:05:09.25+00,\
        00000000-0000-0000-0000-0000000000ff,\\x,7\n\
        \" a \",f,1,-Infinity,infinity,-infinity,,\\x00ff,18446744073709551615\n\
        \"# no comment\",,,NaN,,,,,0\n\
        =1+1\u{1b}[2J\0é,,,1e-300,,,,,1\n\
        \"two\r\n\nlines, \"\"quoted\"\"\",,,,,,,,2\n\
        ,,,,,,,,3\n";
    rig.write("t.csv", table);
    rig.succeed(&format!("load db i t.csv --key {key} --tid tid"));
    assert_eq!(rig.succeed("scan db i").out, table);
    rig.refuse("load db i t.csv", 1, &["row ids have run out"]);
}

#[test]
fn the_spreadsheet_form_holds_no_formula_or_control_character() {
    let rig = Rig::new();
    rig.write("t.csv", "=t,n\n@SUM(1),-3\n\u{1b}[2J,4\n");
    rig.succeed("load db i t.csv --key 1,n");
    let safe = "'=t,n,tid\n\\u{1b}[2J,4,1\n'@SUM(1),-3,0\n";
    assert_eq!(rig.succeed("scan db i --spreadsheet").out, safe);
    assert!(!rig.succeed("inspect db i --page 1").out.contains('\u{1b}'));
}

#[test]
fn only_load_creates_a_database() {
    let rig = Rig::new();
    let others = ["delete db i orders.csv", "vacuum db", "reindex db i", "backup db to"];
    let folder = rig.folder().canonicalize().unwrap().join("db");
    let refusal = format!("no database in {}:", folder.display());
    for line in READERS.iter().chain(&others).chain(&["ship db s", "standby db --promote"]) {
        rig.refuse(line, 1, &[&refusal]);
    }
    assert_eq!(std::fs::read_dir(rig.folder()).unwrap().count(), 1);
}

#[test]
fn reading_changes_nothing_and_ends_quietly_at_a_closed_pipe() {
    let _deadline = Deadline::start();
    let rig = loaded();
    let before = files(&rig.path("db"));
    for line in READERS.iter().chain(&["completions bash"]) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = rig.command(line).stdout(writer).output().unwrap();
        let said = String::from_utf8(ended.stderr).unwrap();
        assert!(ended.status.success() && said.lines().all(|it| it.starts_with("note")), "{said}");
    }
    assert!(files(&rig.path("db")) == before);
}

#[test]
fn readers_share_a_database() {
    let rig = loaded();
    // Its output is more than a pipe holds, so it stays at work until that is closed.
    let mut scan = Running::start(&rig, "scan db i", Stdio::null());
    let mut out = scan.take_output();
    std::io::Read::read_exact(&mut out, &mut [0]).unwrap();
    assert_eq!(rows(&rig, "get db i 0 0"), ["0,0,0"]);
    drop(out);
    assert_eq!(scan.finish(), (Some(0), String::new()));
}
