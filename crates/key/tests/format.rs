//! Known bytes, spellings and messages.

use std::collections::HashSet;

use highkey_key::{Column, ColumnType, KeyBuf, Schema, ToValues, Value};

fn schema(text: &str) -> Schema {
    text.parse().unwrap()
}

fn key(columns: &str, values: impl ToValues) -> KeyBuf {
    let mut key = KeyBuf::new();
    schema(columns).encode_key(values, &mut key).unwrap();
    key
}

fn refusal(columns: &str, values: impl ToValues) -> String {
    schema(columns).encode_key(values, &mut KeyBuf::new()).unwrap_err().to_string()
}

#[test]
fn the_bytes_are_frozen() {
    for (column, text, expected) in [
        ("int8", "-9223372036854775808", "008000000000000000"),
        ("int8", "-8465", "06deef"),
        ("int8", "-8464", "0700"),
        ("int8", "-17", "27ff"),
        ("int8", "-16", "28"),
        ("int2", "0", "38"),
        ("int4", "127", "b7"),
        ("int4", "128", "b800"),
        ("int4", "16511", "f7ff"),
        ("int4", "16512", "f84080"),
        ("int4", "65536", "f9010000"),
        ("int8", "9223372036854775807", "fe7fffffffffffffff"),
        ("int4:desc", "0", "c7"),
        ("bool", "t", "01"),
        ("date", "2000-01-02", "39"),
        ("timestamp", "2000-01-01 00:00:01", "f90f4240"),
        ("float4", "1", "bf800000"),
        ("float4", "-1", "407fffff"),
        ("float8", "NaN", "fefff8000000000000"),
        ("text", "", "00"),
        ("text:desc", "a", "9eff"),
        ("bytea", "\\xff0001", "feff0101010200"),
        ("uuid", "fe000000-0000-0000-0000-000000000001", "fefe000000000000000000000000000001"),
    ] {
        let columns = format!("a:{column}");
        let value = Value::parse(schema(&columns).key_columns()[0].column_type(), text).unwrap();
        let hex: String = key(&columns, value).iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(hex, expected, "{column} {text}");
    }
    assert_eq!(*key("a:text,b:int4:desc", (Value::Null, None::<i32>)), [0xFF, 0x00]);
}

#[test]
fn zeros_and_nans_are_one_key_each_but_keep_their_bits_when_included() {
    let floats = [0.0, -0.0, f64::NAN, -f64::NAN, f64::from_bits(0x7FF0_0000_0000_0001)];
    assert_eq!(floats.map(Value::Float8).into_iter().collect::<HashSet<_>>().len(), 2);
    assert_eq!(floats.map(|float| key("a:float8", float)).iter().collect::<HashSet<_>>().len(), 2);
    assert!(key("a:float8", f64::INFINITY) < key("a:float8", -f64::NAN));

    let (schema, mut bytes) = (schema("a:int4;b:float8"), KeyBuf::new());
    for float in floats {
        schema.encode_included(float, &mut bytes).unwrap();
        assert_eq!(schema.decode_included_as::<f64>(&bytes).unwrap().to_bits(), float.to_bits());
    }
    assert!(schema.decode_included(&[]).next().unwrap().is_err());
}

#[test]
fn values_print_as_in_postgresql() {
    const UUID: &str = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    for (column_type, text, printed) in [
        ("bool", "YES", "t"),
        ("float8", "1e15", "1e+15"),
        ("float8", "123456789012345", "123456789012345"),
        ("float8", "0.00001", "1e-05"),
        ("float8", "-inf", "-Infinity"),
        ("float4", "1000000", "1e+06"),
        ("date", "2024-2-29", "2024-02-29"),
        ("date", "0044-03-15 BC", "0044-03-15 BC"),
        ("timestamp", "1999-12-31T23:59:59.250", "1999-12-31 23:59:59.25"),
        ("timestamptz", "2013-01-01T00:00+05:30", "2012-12-31 18:30:00+00"),
        ("timestamptz", "2013-01-01 00:00 +5:30", "2012-12-31 18:30:00+00"),
        ("timestamptz", "2013-01-01 00:00+530", "2012-12-31 18:30:00+00"),
        ("timestamptz", "2013-01-01 00:00-8", "2013-01-01 08:00:00+00"),
        ("timestamptz", "9999-12-31 23:59:59.5-05", "10000-01-01 04:59:59.5+00"),
        ("timestamp", "2024-03-01 09:30:00.123456789012", "2024-03-01 09:30:00.123457"),
        ("timestamp", "-INFINITY", "-infinity"),
        ("timestamptz", "+Infinity", "infinity"),
        ("date", "Infinity", "infinity"),
        ("date", "0044-03-15 bc", "0044-03-15 BC"),
        ("date", "0044-03-15 AD", "0044-03-15"),
        ("date", "5881610-07-10", "5881610-07-10"),
        ("bytea", "\\x00Ff", "\\x00ff"),
        ("uuid", "A0EEBC999C0B4EF8BB6D6BB9BD380A11", UUID),
        ("uuid", "{a0eebc99-9c0b4ef8-bb6d6bb9-bd380a11}", UUID),
        ("uuid", "a0ee-bc99-9c0b-4ef8-bb6d-6bb9-bd38-0a11", UUID),
    ] {
        assert_eq!(Value::parse(column_type.parse().unwrap(), text).unwrap().to_string(), printed);
    }
    // Days count from 2000, which is 30 years and 7 leap days later.
    assert_eq!(Value::parse(ColumnType::Date, "1970-01-01"), Ok(Value::Date(-10_957)));
}

#[test]
fn impossible_values_are_refused() {
    for (column_type, text) in [
        ("int2", "32768"),
        ("int4", "1.5"),
        ("float4", "1e39"),
        ("float8", "1e-400"),
        ("date", "1900-02-29"),
        ("date", "2020-01-01 10:00"),
        ("timestamp", "2020-01-01 25:00"),
        ("timestamp", "2020-01-01 10:00Z"),
        ("uuid", "abc"),
        ("bytea", "\\x1"),
    ] {
        assert!(Value::parse(column_type.parse().unwrap(), text).is_err(), "{text}");
    }
}

#[test]
fn no_day_or_time_is_taken_for_an_infinity() {
    for (value, last, beyond) in [
        (Value::Date(i32::MAX - 1), "5881610-07-10", "5881610-07-11"),
        (Value::Date(i32::MIN + 1), "5877612-06-23 BC", "5877612-06-22 BC"),
        (
            Value::Timestamp(i64::MAX - 1),
            "294277-01-09 04:00:54.775806",
            "294277-01-09 04:00:54.775807",
        ),
        (
            Value::Timestamp(i64::MIN + 1),
            "290279-12-22 19:59:05.224193 BC",
            "290279-12-22 19:59:05.224192 BC",
        ),
    ] {
        let is_date = matches!(value, Value::Date(_));
        let column_type = if is_date { ColumnType::Date } else { ColumnType::Timestamp };
        assert_eq!(Value::parse(column_type, last), Ok(value));
        let refusal = Value::parse(column_type, beyond).unwrap_err().to_string();
        assert!(refusal.ends_with("out of range"), "{refusal}");
    }
}

#[test]
fn tuples_are_checked_against_the_schema() {
    let columns = "a:int2,b:text,c:int8";
    let bytes = key(columns, (7_u64, "x", None::<i32>));
    assert_eq!(bytes, key(columns, [Value::Int2(7), Value::Text("x".into()), Value::Null]));
    assert_eq!(schema(columns).decode_key_as(&bytes), Ok((7_u8, "x".to_owned(), None::<i64>)));
    assert!(schema(columns).decode_key_as::<(u8, String, i64)>(&bytes).is_err());
    assert!(schema(columns).decode_key_as::<(u8, String)>(&bytes).is_err());
    assert!(schema(columns).encode_prefix((1, "x", 2, 3), &mut KeyBuf::new()).is_err());

    assert_eq!(refusal("a:int2", 40_000), "column \"a\" is int2 and cannot hold the integer 40000");
    assert_eq!(refusal("a:int4", "7"), "column \"a\" is int4 and cannot hold the text \"7\"");
    assert!(refusal("a:int8", u64::MAX).contains("beyond the range of int8"));
    assert_eq!(
        refusal("a:int4", (1, 2)),
        "expected 1 value(s), one for each of (a:int4), but got 2"
    );
}

#[test]
fn schemas_read_back_whatever_their_names() {
    let columns = ["a b", "", " x", "q\"r,s:t;"].map(|name| Column::new(name, ColumnType::Text));
    let original = Schema::new(columns.clone()).unwrap().with_included(columns).unwrap();
    assert_eq!(schema(&original.to_string()), original);
    assert_eq!(schema("a:INT, b:text:desc").to_string(), "a:int4,b:text:desc");
    assert_eq!(schema(&["a:int4"; 32].join(",")).key_columns().len(), 32);
    for wrong in ["", "a", "a:in", "a:int4,", "a:int4;b:int4:desc", &["a:int4"; 33].join(",")] {
        assert!(wrong.parse::<Schema>().is_err(), "{wrong}");
    }
}

#[test]
fn keys_are_shown_whole_cut_or_damaged() {
    let columns = "a:int4,b:text:desc,c:date";
    let bytes = key(columns, (1, "new york", Value::Null));
    let show = |bytes: &[u8]| schema(columns).display_key(bytes).to_string();
    assert_eq!(show(&bytes), "(1, \"new york\", NULL)");
    assert_eq!(show(&bytes[..6]), "(1, \"new y\"...)");
    assert_eq!(show(&[0xF9, 1]), "(<\\xf901>)");
    assert!(show(&key(columns, (1, "x".repeat(999), Value::Null))).len() < 70);
}

#[test]
fn numerics_and_low_nulls_have_their_codes() {
    let code = |schema: &str, text: Option<&str>| {
        let (schema, mut key) = (schema.parse::<Schema>().unwrap(), KeyBuf::new());
        let column_type = schema.key_columns()[0].column_type();
        schema
            .encode_key(text.map(|text| Value::parse(column_type, text).unwrap()), &mut key)
            .unwrap();
        key.to_vec()
    };
    assert_eq!(code("n:numeric", Some("120.50")), [0x40, 0x82, 5, 24, 54, 0]);
    assert_eq!(code("n:numeric", Some("-0.01")), [0x20, 0x7F, 0xFA, 0xFC, 0]);
    assert_eq!(code("n:numeric", Some("1e200")), [0x40, 0xFB, 54, 5, 5, 5, 0]);
    assert_eq!(code("n:int4:nulls first", None), [0]);
    assert_eq!(code("n:int4:nulls first", Some("0")), [1, 0x38]);
    assert_eq!(code("n:int4:desc:nulls last", Some("0")), [0xFE, 0xC7]);
}

#[test]
fn a_numeric_prints_as_postgresql_does_and_keeps_its_scale_if_included() {
    let (schema, mut bytes) = ("k:int4;n:numeric".parse::<Schema>().unwrap(), KeyBuf::new());
    for (text, printed) in [
        ("1.50", "1.50"),
        ("-.5e-3", "-0.0005"),
        ("+012e2", "1200"),
        ("-0.0", "0.0"),
        ("0.05", "0.05"),
        ("7.", "7"),
    ] {
        schema
            .encode_included(Value::parse(ColumnType::Numeric, text).unwrap(), &mut bytes)
            .unwrap();
        assert_eq!(schema.decode_included_as::<Value>(&bytes).unwrap().to_string(), printed);
    }
    for text in ["", ".", "1e", "1.2.3", "--1", "1e131072", "1e-16384", "0e-99999", "1e9999999999"]
    {
        assert!(Value::parse(ColumnType::Numeric, text).is_err(), "{text}");
    }
}

#[test]
fn the_place_of_nulls_and_a_numerics_limits_are_read() {
    for (text, printed) in [
        ("a:NUMERIC(12, 2):nulls-first,b (x:decimal(5)", "a:numeric:nulls first,b (x:numeric"),
        ("a:int4:desc nulls last,b:text NULLS FIRST", "a:int4:desc:nulls last,b:text:nulls first"),
        ("a:int4:nulls_last,b:int4:nulls first:desc", "a:int4,b:int4:desc"),
    ] {
        assert_eq!(text.parse::<Schema>().unwrap().to_string(), printed);
    }
    for text in ["a:int4:nulls first:nulls last", "a:int4;b:int4:nulls first", "a:numeric(1"] {
        assert!(text.parse::<Schema>().is_err(), "{text}");
    }
}
