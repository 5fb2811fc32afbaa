//! A JSON object on each line.

use std::io::Write;

use highkey_input::{MAX_ROW_BYTES, Options, Table};

use crate::rig::{assert_holds, drain, finish, input, read_with, refused_with};

#[test]
fn members_are_columns_in_any_order_and_null_if_absent() {
    let file = "\u{FEFF}{\"id\": 1, \"Name\": \"Zo\\u00eb \\\"\\n\", \"at\": \"2024-01-31T13:05Z\"}\r\n\
        \n\
        {\"at\": null, \"Name\": \"\", \"\\u0069d\": 2, \"more\": {\"id\": 9}}\n\
        {\"id\": 3}";
    let outcome = read_with(file, "id,name,at", &input("jsonl"));
    assert_eq!(outcome.schema, "id:int4,Name:text,at:timestamptz");
    let rows = r#"0(1, "Zoë \"\n", 2024-01-31 13:05:00+00) 1(2, "", NULL) 2(3, NULL, NULL)"#;
    assert_eq!(outcome.rows, rows);
    assert_holds(&outcome.notes, &["\"at\" is NULL in 1 object(s)", "line 4"]);
    let empty = read_with("", "id:int4", &input("jsonl"));
    assert_eq!((&*empty.rows, empty.notes.contains("the file is empty")), ("", true));
}

#[test]
fn values_keep_their_kind_and_their_digits() {
    let mut options = input("jsonl");
    (options.decimal, options.null) = ("comma".parse().ok(), vec!["NA".into()]);
    for (values, key, schema, rows) in [
        ("9007199254740993|1", "a", "int8", "0(9007199254740993) 1(1)"),
        ("1.234|\"NaN\"", "a", "float8", "0(1.234) 1(NaN)"),
        ("712345000000001234.25", "a", "text", r#"0("712345000000001234.25")"#),
        ("true|\"NA\"", "a", "bool", "0(t) 1(NULL)"),
        ("\"10\"|9", "a", "text", r#"0("10") 1("9")"#),
        ("\"10\"|9.0", "a:int2", "int2", "0(10) 1(9)"),
        ("\"true\"", "a", "text", r#"0("true")"#),
        ("[1, 2]|\"NA\"", "a", "text", r#"0("[1, 2]") 1(NULL)"#),
    ] {
        let file: String = values.split('|').map(|it| format!("{{\"a\":{it}}}\n")).collect();
        let outcome = read_with(file, key, &options);
        assert_eq!((outcome.schema, &*outcome.rows), (format!("a:{schema}"), rows));
    }
    assert_holds(&read_with("{\"a\":\"10\"}", "a", &options).notes, &[":int4"]);
}

#[test]
fn a_line_that_is_not_one_object_is_named() {
    for (line, expected) in [
        (r#"{"a": 2"#, "EOF"),
        (r#"{"a": NaN}"#, "at byte 7); JSON has no NaN"),
        (r#"{"a": 2} {"a": 3}"#, "trailing"),
        (r#"[{"a": 2}]"#, "jq -c '.[]'"),
        ("{", "jq -c ."),
        ("2", "expected an object"),
        (r#"{"a": 2, "a": 3, "b": 4}"#, "two members"),
        (r#"{"a": "\ud800"}"#, "not valid Unicode"),
        (r#"{"a": 2.5}"#, "not a valid int4"),
    ] {
        let file = format!("{{\"a\": 1}}\n{line}\n");
        refused_with(file, "a:int4", &input("jsonl"), &["line 2", expected]);
    }
    refused_with("{\"a\": 1}\n{\"b\": 2}", "c", &input("jsonl"), &["no column", "\"a\", \"b\""]);
}

#[test]
fn a_member_may_first_appear_anywhere_in_a_file() {
    let padded = format!("{{\"a\": \"{}\"}}\n", "x".repeat(MAX_ROW_BYTES / 4));
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write!(file, "{}{{\"b\": 7}}", padded.repeat(5)).unwrap();
    for key in ["b", "b:int4"] {
        let table = Table::open(file.path(), &[key.parse().unwrap()], &Options::default());
        assert!(finish(table.unwrap()).unwrap().rows.ends_with("4(NULL) 5(7)"));
    }
    let stream = drain(file.reopen().unwrap(), "b", &input("jsonl")).unwrap_err();
    assert_holds(&stream.to_string(), &["no column \"b\"", "first 4 MiB"]);
}
