//! No value is rounded or misread without a word.

use rand::RngExt;

use crate::rig::{assert_holds, read, refused, seeded};

/// A table whose column `a` has these values.
fn table(values: &str) -> String {
    format!("a\tb\n{}\t\n", values.replace('|', "\t\n"))
}

#[test]
fn what_a_type_would_round_stays_text_unless_the_type_is_given() {
    for (values, column_type, rounded) in [
        ("712345000000001234.25|712345000000001234.75", "float8", "7.123450000000013e+17"),
        ("0.12345678901234567891|0.12345678901234567892", "float8", "0.12345678901234568"),
        ("9007199254740993|0.5", "float8", "9.007199254740992e+15"),
        ("9007199254740993.0|1.0", "float8", "9.007199254740992e+15"),
        ("9.007.199.254.740.993,5|1,5", "float8", "9.007199254740994e+15"),
        ("1.2345e-321|1", "float8", "1.235e-321"),
        (
            "2024-03-01 09:30:00.123456701|2024-03-01 09:30:00.123456702",
            "timestamp",
            "2024-03-01 09:30:00.123457",
        ),
        ("2024-03-01T09:30:00.0000001Z|2024-03-01T09:30Z", "timestamptz", "2024-03-01 09:30:00+00"),
        ("1/31/2024 1:05:00.1234567 PM|1/1/2024", "timestamp", "2024-01-31 13:05:00.123457"),
        ("2016-12-31 23:59:60|2017-01-01 00:00:00", "timestamp", "2017-01-01 00:00:00"),
    ] {
        let (first, second) = values.split_once('|').unwrap();
        let inferred = read(table(values), "a");
        assert_eq!(inferred.rows, format!("0({first:?}) 1({second:?})"));
        assert_holds(&inferred.notes, &[&format!("{column_type} would round {first:?} on line 2")]);

        let given = read(table(values), &format!("a:{column_type}"));
        assert!(given.rows.starts_with(&format!("0({rounded})")), "{}", given.rows);
        assert_holds(&given.notes, &["rounds", first, "line 2", rounded]);
    }
    assert_holds(&read(table("1|16777217"), "a:float4").notes, &["rounds", "line 3"]);
    assert_eq!(read(table("5000000-01-01|2024-01-01 10:00"), "a").schema, "a:text");
}

#[test]
fn zeros_and_a_double_printed_in_full_lose_nothing() {
    for (values, column_type) in [
        ("1.50|2.500000000000000000000000|0.000000000000000000000", "float8"),
        ("0.30000000000000004|0.10000000000000001|1.000000000000000056e-01", "float8"),
        ("0.1000000000000000055511151231257827021181583404541015625", "float8"),
        ("5e-324|4.9406564584124654e-324|1.7976931348623157E308", "float8"),
        ("9007199254740992|0.5", "float8"),
        ("2024-03-01 09:30:00.123456000|2024-03-01 24:00:00", "timestamp"),
        ("2024-03-01 09:30+05:30|2024-03-01 09:30:00.5+05:30:15", "timestamptz"),
    ] {
        assert_eq!(read(table(values), "a").schema, format!("a:{column_type}"), "{values}");
        assert!(!read(table(values), &format!("a:{column_type}")).notes.contains("round"));
    }
    assert!(!read(table("0.1|3.4028235e38|0.100000001"), "a:float4").notes.contains("round"));

    let rng = &mut seeded();
    let doubles = (0..500).map(|_| f64::from_bits(rng.random()));
    let printed = doubles.map(|it| format!("{it:e}|{it:.16e}|{it:.18e}|{it:.14e}"));
    assert_eq!(read(table(&printed.collect::<Vec<_>>().join("|")), "a").schema, "a:float8");
}

#[test]
fn codes_that_look_like_numbers_or_dates_stay_text() {
    for (values, note) in [
        ("007|008", "alter \"007\""),
        ("+441234|+441235", "alter \"+441234\""),
        ("18446744073709551615|18446744073709551614", "alter \"18446744073709551615\""),
        ("1e400", "alter \"1e400\""),
        ("192.168.100.200|172.217.169.110", ""),
        ("12345-01-02|54321-11-12", ""),
        ("1 Marketing 2024", ""),
        ("f|m|f", ""),
    ] {
        let outcome = read(table(values), "a");
        assert_eq!(outcome.schema, "a:text", "{values}");
        assert_holds(&outcome.notes, &[note]);
    }
    assert_eq!(read(table("1.100.100.100|2.500.000"), "a").rows, "0(1100100100) 1(2500000)");
}

#[test]
fn truth_values_and_bytes_are_inferred_as_postgresql_writes_them() {
    let outcome = read("a,b,c\nt,\\x00ff,1\nf,\\x,2\n,,3\n", "a,b");
    assert_eq!(outcome.schema, "a:bool,b:bytea");
    assert_eq!(outcome.rows, r"0(t, \x00ff) 1(f, \x) 2(NULL, NULL)");
    assert_holds(&read(table("f|f"), "a").notes, &["is text", ":bool"]);
}

#[test]
fn times_are_read_as_postgresql_reads_them() {
    for (text, column_type, expected) in [
        ("10000-01-01 04:59:59.5+00", "timestamptz", "10000-01-01 04:59:59.5+00"),
        ("0044-03-15 12:00:00.5+00 BC", "timestamptz", "0044-03-15 12:00:00.5+00 BC"),
        ("1/31/2024 1:05 PM +05:30", "timestamptz", "2024-01-31 07:35:00+00"),
        ("1/31/2024 12:05:09.5am UTC", "timestamptz", "2024-01-31 00:05:09.5+00"),
        ("2024-01-31 1:05 PM -8", "timestamptz", "2024-01-31 21:05:00+00"),
        ("2024-01-31 13:05 +5:30", "timestamptz", "2024-01-31 07:35:00+00"),
        ("2024-01-31 13:05:09.5 GMT", "timestamptz", "2024-01-31 13:05:09.5+00"),
        ("Wed, 31 Jan 2024 13:05:09 +0100", "timestamptz", "2024-01-31 12:05:09+00"),
        ("Jan 31, 2024, 1:05\u{202F}PM", "timestamp", "2024-01-31 13:05:00"),
        ("Monday, Sept. 30, 2024", "date", "2024-09-30"),
        ("31Jan2024", "date", "2024-01-31"),
        ("2024-Jan-31", "date", "2024-01-31"),
        ("31/01/0024", "date", "0024-01-31"),
    ] {
        for key in ["a".to_owned(), format!("a:{column_type}")] {
            let outcome = read(table(&format!("Infinity|{text}|-INFINITY")), &key);
            assert_eq!(outcome.schema, format!("a:{column_type}"), "{text}");
            assert_eq!(outcome.rows, format!("0(infinity) 1({expected}) 2(-infinity)"));
        }
    }
    assert_eq!(read(table("2024-01-31 00:00:00"), "a:date").rows, "0(2024-01-31)");
    refused(table("5881610-07-11"), "a:date", &["line 2", "out of range"]);
    for wrong in ["2024-01-31 00:00:01", "30 Feb 2024", "1/31/24", "31 Janx 2024"] {
        refused(table(wrong), "a:date", &["line 2", "not a valid date"]);
    }
    refused(table("1/31/2024 13:05 PM"), "a:timestamp", &["line 2", "not a valid"]);
}

#[test]
fn other_columns_settle_what_a_columns_own_values_leave_open() {
    for (file, rows, note) in [
        ("a,b\n\"1,418\",42.53176\n", "0(1418)", "decimal point"),
        ("a;b\n1.418;42,5\n", "0(1418)", "decimal comma"),
        ("a\tb\n1.418\t42,5\n", "0(1418)", "decimal comma"),
        ("a;b\n1,418;42.5\n", "0(1418)", "decimal point"),
    ] {
        for key in ["a", "a:int4"] {
            let outcome = read(file, key);
            assert_eq!((&*outcome.schema, &*outcome.rows), ("a:int4", rows), "{file}");
            assert_holds(&outcome.notes, &[note]);
        }
    }
    assert_eq!(read("a,b\n01/02/2024,01/31/2024\n", "a").rows, "0(2024-01-02)");
    let late = format!("a;b\n{}1,418;0,5\n", "1;1\n".repeat(200));
    assert!(read(late, "a,b").rows.ends_with("200(1.418, 0.5)"));

    assert_eq!(read("a,b\n1.418,\"1,2\"\n", "a").rows, "0(1.418)");
    refused("a;b;c\n1,418;42,5;1.5\n", "a", &["ambiguous"]);
    refused("a;b\n1,418;192.168.100.200\n", "a", &["ambiguous"]);
}
