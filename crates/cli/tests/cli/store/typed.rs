//! The commands on a table that a program has made.

use highkey::{Database, Table};

use super::{fail, rows};
use crate::rig::Rig;

fn with_table() -> Rig {
    let rig = Rig::new();
    let db = Database::open(rig.path("db")).unwrap();
    let notes: Table<(u64, Option<[u8; 2]>), String> = db.table("notes").unwrap();
    notes.index("length", str::len).unwrap();
    notes.insert(&(u64::MAX, Some([0xFF, 0])), "=1, 2").unwrap();
    notes.insert(&(7, None::<[u8; 2]>), &"é".repeat(4000)).unwrap();
    notes.insert(&(7, Some([0, 0])), "").unwrap();
    db.table::<i128, ()>("set").unwrap().insert(&i128::MIN, &()).unwrap();
    rig
}

#[test]
fn scan_and_get_show_keys_and_whole_values() {
    let rig = with_table();
    let all = format!(
        "key_0,key_1,value\n7,,{}\n7,\\x0000,\"\"\n{},\\xff00,\"=1, 2\"\n",
        "é".repeat(4000),
        u64::MAX
    );
    assert_eq!(rig.succeed("scan db notes").out, all);
    assert_eq!(rows(&rig, "get db notes 7 \\x0000"), ["7,\\x0000,\"\""]);
    assert_eq!(
        rows(&rig, "scan db notes --from 8 --spreadsheet"),
        [format!("{},\\xff00,\"'=1, 2\"", u64::MAX)]
    );
    assert_eq!(rows(&rig, "get db notes/length 8000"), ["8000,7,"]);
    assert_eq!(rows(&rig, "scan db set"), [i128::MIN.to_string()]);
    fail(&rig, "get db notes -1", &["key_0", "u64"]);
}

#[test]
fn the_other_commands_know_it_and_none_changes_its_rows() {
    let rig = with_table();
    let stats = rig.succeed("stats db notes --format json").json();
    assert_eq!(stats["holds"], "Table<(u64, Option<[u8; 2]>), String>");
    assert_eq!((&stats["table"], &stats["rows"]), (&"notes".into(), &3.into()));
    assert!(rig.succeed("inspect db notes --page 1").out.contains("of 8000 bytes"));
    fail(&rig, "load db notes orders.csv", &["part of table \"notes\""]);
    fail(&rig, "delete db notes/length orders.csv", &["part of table \"notes\""]);
    fail(&rig, "export db notes out", &["part of table \"notes\""]);
    for line in ["vacuum db", "reindex db notes", "compact db", "backup db copy"] {
        rig.succeed(line);
    }
    let checked = rig.succeed("check copy notes").out;
    assert_eq!(checked.lines().count(), 5, "four trees, and the table\n{checked}");
    assert!(checked.contains("rows: 3, large values: 1, secondary indexes: 1"), "{checked}");
}
