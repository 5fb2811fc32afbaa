//! The encoding's invariants, on seeded random schemas, keys and garbage.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::Debug;

use highkey_key::{Column, ColumnType, FromValues, KeyBuf, Schema, Value};
use rand::seq::{IndexedMutRandom, IndexedRandom};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

fn cases(mut check: impl FnMut(&mut Pcg64, &Schema)) {
    let seed = std::env::var("HIGHKEY_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("HIGHKEY_SEED={seed}");
    let rng = &mut Pcg64::seed_from_u64(seed);
    for _ in 0..40_000 {
        let columns = (0..rng.random_range(1..4)).map(|_| {
            let column = Column::new("c", *ColumnType::EVERY.choose(rng).unwrap());
            let column = if rng.random() { column.descending() } else { column };
            column.with_nulls_first(rng.random())
        });
        let schema = Schema::new(columns).unwrap();
        check(rng, &schema);
    }
}

fn byte(rng: &mut Pcg64) -> u8 {
    *[0, 1, 2, b'a', 0x7F, 0x80, 0xFD, 0xFE, 0xFF, rng.random()].choose(rng).unwrap()
}

fn bytes(rng: &mut Pcg64) -> Vec<u8> {
    (0..rng.random_range(0..20) >> rng.random_range(0..4)).map(|_| byte(rng)).collect()
}

fn value(rng: &mut Pcg64, column: &Column) -> Value<'static> {
    let edge = *[0, -16, 128, -8464, 16512, 1 << rng.random_range(0..64)].choose(rng).unwrap();
    let choices = [edge, !edge, rng.random::<i64>() >> rng.random_range(0..64)];
    let number = choices.choose(rng).unwrap().wrapping_add(rng.random_range(-1..=1));
    match column.column_type() {
        _ if rng.random_ratio(1, 10) => Value::Null,
        ColumnType::Bool => Value::Bool(rng.random()),
        ColumnType::Int2 => Value::Int2(number as i16),
        ColumnType::Int4 => Value::Int4(number as i32),
        ColumnType::Int8 => Value::Int8(number),
        ColumnType::Float4 => Value::Float4(f32::from_bits(number as u32)),
        ColumnType::Float8 => Value::Float8(f64::from_bits(number as u64)),
        ColumnType::Date => Value::Date(number as i32),
        ColumnType::Timestamp => Value::Timestamp(number),
        ColumnType::TimestampTz => Value::TimestampTz(number),
        ColumnType::Uuid => Value::Uuid(std::array::from_fn(|_| byte(rng))),
        ColumnType::Text => Value::Text(bytes(rng).into_iter().map(char::from).collect()),
        ColumnType::Bytea => Value::Bytea(bytes(rng).into()),
        ColumnType::Numeric => {
            let exponent = rng.random_range(-140..140) >> rng.random_range(0..8);
            let finite = format!("{}e{exponent}", number % 1_000_000_000_000);
            let texts = [&*finite, &finite, &finite, &finite, "0.00", "NaN", "inf", "-inf"];
            Value::Numeric(texts.choose(rng).unwrap().parse().unwrap())
        }
        _ => unreachable!("every column type is listed above"),
    }
}

fn row(rng: &mut Pcg64, schema: &Schema) -> Vec<Value<'static>> {
    schema.key_columns().iter().map(|column| value(rng, column)).collect()
}

fn encode(schema: &Schema, values: &[Value<'_>]) -> KeyBuf {
    let mut key = KeyBuf::new();
    schema.encode_prefix(values, &mut key).unwrap();
    key
}

/// The order of floats, stated without the encoding that `Value`'s own order shares.
fn model_order(a: &Value<'_>, b: &Value<'_>) -> Ordering {
    let floats = |a: f64, b: f64| a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()));
    match (a, b) {
        (Value::Float4(a), Value::Float4(b)) => floats((*a).into(), (*b).into()),
        (Value::Float8(a), Value::Float8(b)) => floats(*a, *b),
        (Value::Numeric(a), Value::Numeric(b)) => {
            floats(a.to_string().parse().unwrap(), b.to_string().parse().unwrap())
        }
        _ => a.cmp(b),
    }
}

#[test]
fn bytes_sort_as_values_do_and_no_key_begins_another() {
    cases(|rng, schema| {
        let (a, mut b) = (row(rng, schema), row(rng, schema));
        let shared = rng.random_range(0..a.len());
        b[..shared].clone_from_slice(&a[..shared]);
        let mut expected = Ordering::Equal;
        for ((a, b), column) in a.iter().zip(&b).zip(schema.key_columns()) {
            let order = model_order(a, b);
            assert_eq!(a.cmp(b), order);
            let has_null = a.is_null() || b.is_null();
            let reversed = if has_null { column.has_nulls_first() } else { column.is_descending() };
            expected = expected.then(if reversed { order.reverse() } else { order });
        }
        let (left, right) = (encode(schema, &a), encode(schema, &b));
        assert_eq!(left.cmp(&right), expected, "{schema} {a:?} {b:?}");
        assert_eq!(left.starts_with(&right), expected.is_eq(), "{schema} {a:?} {b:?}");
    });
}

#[test]
fn values_come_back_from_bytes_and_from_text() {
    cases(|rng, schema| {
        let values = row(rng, schema);
        let key = encode(schema, &values);
        assert_eq!(schema.decode_key_as::<Vec<Value>>(&key).unwrap(), values);
        for (value, column) in values.iter().zip(schema.key_columns()).filter(|v| !v.0.is_null()) {
            assert_eq!(&Value::parse(column.column_type(), &value.to_string()).unwrap(), value);
        }
    });
}

#[test]
fn whole_columns_are_counted_at_every_cut() {
    cases(|rng, schema| {
        let values = row(rng, schema);
        let ends: Vec<_> = (1..=values.len()).map(|n| encode(schema, &values[..n]).len()).collect();
        let key = encode(schema, &values);
        for cut in 0..=key.len() {
            let expected = ends.iter().filter(|&&end| end <= cut).count();
            assert_eq!(schema.whole_columns(&key[..cut]), expected, "{schema} {values:?} {cut}");
        }
    });
}

#[test]
fn damaged_bytes_are_refused_unless_they_are_some_keys_only_code() {
    cases(|rng, schema| {
        let mut damaged = encode(schema, &row(rng, schema)).to_vec();
        let at = rng.random_range(0..damaged.len());
        damaged[at] = byte(rng);
        for garbage in [damaged, bytes(rng)] {
            assert!(schema.display_key(&garbage).to_string().ends_with(')'));
            let whole = schema.whole_columns(&garbage);
            if let Ok(values) = schema.decode_key_as::<Vec<Value>>(&garbage) {
                assert_eq!((&*encode(schema, &values), values.len()), (&garbage[..], whole));
            }
        }
    });
}

/// `decode_key_as` has a shortcut for plain Rust types, and `from_values` has none.
#[test]
fn the_shortcut_to_rust_values_agrees_with_the_general_decoder() {
    fn agrees<'a, T: FromValues<'a> + Debug>(schema: &Schema, key: &'a [u8]) {
        let (short, general) =
            (schema.decode_key_as::<T>(key), T::from_values(schema.decode_key(key)));
        assert_eq!(format!("{short:?}"), format!("{general:?}"), "{schema} {key:?}");
    }
    cases(|rng, schema| {
        // Most random columns have an order that the shortcut declines.
        let plain = schema.key_columns().iter().map(|it| Column::new("c", it.column_type()));
        let plain = Schema::new(plain.take(2)).unwrap();
        let schema = if rng.random_ratio(3, 4) { &plain } else { schema };
        let mut key = encode(schema, &row(rng, schema)).to_vec();
        match rng.random_range(0..6) {
            0 => *key.choose_mut(rng).unwrap() = byte(rng),
            1 => key.push(byte(rng)),
            2 => key.truncate(rng.random_range(0..key.len())),
            _ => {}
        }
        match schema.key_columns()[0].column_type() {
            ColumnType::Text => agrees::<Cow<str>>(schema, &key),
            ColumnType::Bytea => agrees::<Vec<u8>>(schema, &key),
            ColumnType::Float8 => agrees::<f64>(schema, &key),
            ColumnType::Uuid => agrees::<[u8; 16]>(schema, &key),
            _ => agrees::<Option<u16>>(schema, &key),
        }
        agrees::<i64>(schema, &key);
        agrees::<(String, i64)>(schema, &key);
        agrees::<(i32, Cow<[u8]>)>(schema, &key);
    });
}

#[test]
fn nulls_are_found_without_decoding() {
    cases(|rng, schema| {
        let key = encode(schema, &row(rng, schema));
        let has_null = schema.decode_key(&key).any(|value| value.unwrap().is_null());
        assert_eq!(schema.has_null(&key), has_null, "{schema} {key:?}");
        // Part of a key has no NULL that the whole lacks.
        assert!(has_null || !schema.has_null(&key[..rng.random_range(0..key.len())]));
    });
}
