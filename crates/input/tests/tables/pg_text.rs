//! What PostgreSQL's `COPY` writes by default.

use crate::rig::{assert_holds, input, options, read, read_with, refused_with};

const COPIED: &str = "\
    1\ttab\\there\\nC:\\\\new\tt\t\\\\x00ff\n\
    2\t\\N\t\\N\t\\N\n\
    3\t\tf\t\\\\x\n\
    4\t\\\\N\tf\t\\N\n\
    5\t\"# quoted\tf\t\\N\n";
const ROWS: &str = r##"0(1, "tab\there\nC:\\new", t, \x00ff) 1(2, NULL, NULL, NULL) 2(3, "", f, \x) 3(4, "\\N", f, NULL) 4(5, "\"# quoted", f, NULL)"##;

#[test]
fn values_are_what_the_server_meant() {
    let copy = input("pg-text");
    for file in [COPIED.to_owned(), COPIED.replace('\n', "\r\n"), format!("{COPIED}\\.\n\n\n")] {
        assert_eq!(read_with(&file, "1,2,3,4", &copy).rows, ROWS);
        let named = read_with(format!("a\tb\tc\td\n{file}"), "a,b,c,4", &copy);
        assert_eq!((&*named.schema, &*named.rows), ("a:int4,b:text,c:bool,d:bytea", ROWS));
    }
    let escapes = read_with("\\b\\f\\r\\v\\101\\x42\\303\\251\\xg\\q\\\tz\\\ny\n", "1", &copy);
    assert_eq!(escapes.rows, format!("0({:?})", "\x08\x0C\r\x0BABéxgq\tz\ny"));
    assert_eq!(read_with("a\n\n\\N\n", "1", &copy).rows, r#"0("a") 1("") 2(NULL)"#);
    assert_eq!(read_with("", "2:int4", &copy).rows, "");
    assert_eq!(read_with("\\.\n", "2:int4", &copy).rows, "");
}

#[test]
fn the_delimiter_and_null_may_be_others() {
    let mut copy = input("pg-text");
    (copy.delimiter, copy.null) = ("|".parse().ok(), vec![String::new()]);
    assert_eq!(read_with("a\\|b|\n", "1,2", &copy).rows, r#"0("a|b", NULL)"#);
}

#[test]
fn what_is_not_one_table_is_refused() {
    let copy = input("pg-text");
    refused_with("1\ta\\\nb\n2\n", "1", &copy, &["line 3", "1 field(s) but the table has 2"]);
    refused_with("1\n\\.\n2\n", "1", &copy, &["line 3", "more follows"]);
    refused_with("a\n\\377\n", "1", &copy, &["line 2", "not UTF-8"]);
    refused_with(COPIED, "id", &copy, &["no column \"id\"", "number the columns"]);
}

#[test]
fn read_as_csv_its_escapes_are_pointed_out() {
    let headless = options(|o| o.no_header = true);
    for file in ["1\tx\n2\ta\\tb\n", "1\tx\n2\t\\N\n", "1\tx\n2\t\\\\x00\n"] {
        assert_holds(&read_with(file, "2", &headless).notes, &["line 2", "--input pg-text"]);
    }
    let path = read("a\tb\n1\tC:\\new\n", "b");
    assert_eq!(path.rows, r#"0("C:\\new")"#);
}
