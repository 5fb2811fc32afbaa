//! Keys and values: bytes as Rust's types and as columns, and text as values and as schemas. Whatever
//! is read can be written, and then reads as the same again.
//!
//! ```text
//! input = which reader (1), bytes
//! ```

use std::borrow::Cow;

use highkey::Json;
use highkey_key::{AsKey, Codec, Column, ColumnType, Key, KeyBuf, Schema, Value};

const READERS: [fn(&[u8]); 17] = [
    native::<(bool, i8, i16, i32, i64, i128)>,
    native::<(u8, u16, u32, u64, u128, usize)>,
    native::<(f32, f64, isize)>,
    native::<(String, Vec<u8>, [u8; 3])>,
    native::<(Option<String>, Option<u64>, Option<f32>)>,
    native::<Option<Option<(u8, Option<[u8; 2]>)>>>,
    native::<String>,
    native::<Vec<u8>>,
    native::<u64>,
    native::<i64>,
    value::<[u8; 4]>,
    value::<()>,
    value::<Json<serde_json::Value>>,
    column,
    text_of_value,
    text_of_schema,
    text_of_schema,
];

const TEXTS: [&str; 16] = [
    "true",
    "-12",
    "18446744073709551616",
    "-1.50e-3",
    "NaN",
    "-infinity",
    "2024-02-29",
    "0044-03-15 12:00:00.5 BC",
    "2024-03-01T09:30:00+05:30",
    "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    "\\x00ff",
    r#"{"a":[1,2.5,null,"b"]}"#,
    "a:numeric:desc,\"b c\":text:nulls first;c:float8\n",
    "a:u64,b:i128:nulls first,c:bytes3;value:raw\n",
    "key:u128,b:bytea;value:rawtext\n",
    "a:numeric\n",
];

pub fn seeds() -> Vec<Vec<u8>> {
    fn encoded<K: Key>(key: K) -> Vec<u8> {
        let mut out = KeyBuf::new();
        key.encode_key(&mut out);
        out.to_vec()
    }
    let mut bodies = vec![
        encoded((true, -1_i8, 300_i16, -70_000_i32, i64::MIN, 5_i128)),
        encoded((1_u8, 300_u16, u32::MAX, u64::MAX, 5_u128, 0_usize)),
        encoded((1.5_f32, f64::NAN, -1_isize)),
        encoded(("a\0\u{1}é".to_owned(), vec![0_u8, 1, 255], [1_u8, 2, 3])),
        encoded((Some("a".to_owned()), None::<u64>, Some(0.5_f32))),
        encoded(Some(Some((7_u8, Some([1_u8, 2]))))),
    ];
    for text in TEXTS {
        bodies.push(text.into());
        for (choice, &column_type) in (0..).zip(ColumnType::EVERY) {
            let Ok(value) = Value::parse(column_type, text) else { continue };
            let mut out = KeyBuf::new();
            Column::new("a", column_type).encode(&value, &mut out).expect("it is of that type");
            bodies.push([&[choice, 0][..], &out].concat());
        }
    }
    let with_each = |body: &Vec<u8>| -> Vec<Vec<u8>> {
        (0..READERS.len() as u8).map(|choice| [&[choice][..], body].concat()).collect()
    };
    bodies.iter().flat_map(with_each).collect()
}

pub fn run(input: &[u8]) {
    if let Some((&choice, bytes)) = input.split_first() {
        READERS[usize::from(choice) % READERS.len()](bytes);
    }
}

/// Keys are compared as their bytes, since a NaN does not equal itself.
fn native<K: Key + Codec>(bytes: &[u8]) {
    value::<K>(bytes);
    let exactly = |key: &K| {
        let mut out = KeyBuf::new();
        AsKey::<K>::encode_exactly(key, &mut out);
        out.to_vec()
    };
    let Some(mut key) = K::decode_key(&mut &bytes[..]) else { return };
    let written = exactly(&key);
    let mut rest = &written[..];
    key.decode_key_into(&mut rest).expect("a key that was written can be read");
    assert!(rest.is_empty() && exactly(&key) == written);
    if let Ok(schema) = Schema::for_table(K::columns("key"), Vec::new()) {
        columns(&schema, bytes);
    }
}

fn value<V: Codec>(bytes: &[u8]) {
    let Ok(value) = V::decode(Cow::Borrowed(bytes)) else {
        return assert!(V::lend(bytes).is_none(), "what is no value was lent as one");
    };
    let (mut buffer, value) = (Vec::new(), std::borrow::Borrow::borrow(&value));
    if let Ok(written) = V::encode(value, &mut buffer) {
        assert!(
            V::decode(Cow::Borrowed(written)).is_ok(),
            "a value that was written is unreadable"
        );
    }
}

/// One column, of the type and order that the first two bytes choose.
fn column(bytes: &[u8]) {
    let [choice, order, bytes @ ..] = bytes else { return };
    let column =
        Column::new("a", ColumnType::EVERY[usize::from(*choice) % ColumnType::EVERY.len()]);
    let column = if order & 1 == 0 { column } else { column.descending() };
    let column = if order & 2 == 0 { column } else { column.with_nulls_first(order & 4 == 0) };
    let mut rest = bytes;
    let Ok(value) = column.decode(&mut rest) else { return };
    assert_eq!(column.encoded_len(bytes), Some(bytes.len() - rest.len()));
    expect_round_trip(&column, &value);
}

fn text_of_value(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    for &column_type in ColumnType::EVERY {
        if let Ok(value) = Value::parse(column_type, text) {
            expect_round_trip(&Column::new("a", column_type), &value);
        }
    }
}

/// Through its code, and through what it prints as.
fn expect_round_trip(column: &Column, value: &Value<'_>) {
    let code = |value: &Value<'_>| {
        let mut out = KeyBuf::new();
        column.encode(value, &mut out).expect("a value that was read can be written");
        out.to_vec()
    };
    let (written, printed) = (code(value), value.to_string());
    assert_eq!(code(&column.decode(&mut &written[..]).expect("its code can be read")), written);
    if !value.is_null() {
        let parsed = Value::parse(column.column_type(), &printed).expect("what prints can be read");
        assert_eq!(code(&parsed), written, "it printed as {printed}");
    }
}

/// A line that is a schema, then the bytes of a key.
fn text_of_schema(bytes: &[u8]) {
    let (line, key) = bytes.split_at(bytes.iter().position(|&it| it == b'\n').unwrap_or(0));
    let Ok(text) = str::from_utf8(line) else { return };
    for schema in [text.parse(), Schema::parse_for_table(text)].into_iter().flatten() {
        schema.to_string();
        columns(&schema, key.get(1..).unwrap_or_default());
    }
}

fn columns(schema: &Schema, bytes: &[u8]) {
    assert!(schema.whole_columns(bytes) <= schema.key_columns().len());
    schema.display_key(bytes).to_string();
    for value in schema.decode_key(bytes).chain(schema.decode_included(bytes)).flatten() {
        value.to_string();
    }
}
