//! Rust's types as keys: their bytes sort as they do, come back whole, and agree with their columns.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::fmt::Debug;

use highkey_key::{AsKey, CustomKey, Key, KeyBuf, Prefix, Schema, Value};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

fn runner() -> TestRunner {
    let seed: u64 = std::env::var("HIGHKEY_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("HIGHKEY_SEED={seed}");
    let random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    TestRunner::new_with_rng(Config { failure_persistence: None, ..Config::default() }, random)
}

fn bytes<K>(key: &impl AsKey<K>) -> KeyBuf {
    let mut out = KeyBuf::new();
    key.encode_key(&mut out);
    out
}

fn schema_of<K: Key>() -> Schema {
    Schema::parse_for_table(&Schema::new(K::columns("key")).unwrap().to_string()).unwrap()
}

fn check<K: Key + PartialOrd + Clone + Debug>(keys: impl Strategy<Value = K>) {
    let schema = schema_of::<K>();
    assert_eq!(schema.key_columns(), K::columns("key"));
    let pair = proptest::collection::vec(keys, 2);
    let outcome = runner().run(&pair, |pair| {
        let (a, b) = (bytes(&pair[0]), bytes(&pair[1]));
        prop_assert_eq!(Some(a.cmp(&b)), pair[0].partial_cmp(&pair[1]));
        prop_assert!(a == b || !a.starts_with(&b));
        let (mut rest, mut reused) = (&a[..], pair[1].clone());
        prop_assert_eq!(K::decode_key(&mut rest), Some(pair[0].clone()));
        prop_assert!(rest.is_empty());
        prop_assert_eq!(
            reused.decode_key_into(&mut &a[..]).map(|()| reused),
            Some(pair[0].clone())
        );
        prop_assert_eq!(K::decode_key(&mut &a[..a.len() - 1]), None);
        // A tool that has only the schema reads the key, and finds it again.
        let (shown, mut again) =
            (schema.decode_key_as::<Vec<Value<'_>>>(&a).unwrap(), KeyBuf::new());
        schema.encode_key(&shown, &mut again).unwrap();
        prop_assert_eq!(&again, &a);
        Ok(())
    });
    outcome.unwrap();
}

/// Numbers of every length, and the two ends of the type.
macro_rules! integers {
    ($type:ty) => {
        prop_oneof![
            8 => (any::<$type>(), 0..<$type>::BITS).prop_map(|(number, shift)| number >> shift),
            1 => Just(<$type>::MIN),
            1 => Just(<$type>::MAX),
        ]
    };
}

fn awkward_bytes() -> impl Strategy<Value = Vec<u8>> {
    proptest::collection::vec(proptest::sample::select(vec![0, 1, 2, 0xFD, 0xFE, 0xFF]), 0..4)
}

#[test]
fn every_integer_type_is_a_key_over_its_whole_range() {
    macro_rules! each {
        ($($type:ty)*) => {$(check(integers!($type));)*};
    }
    each!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
}

#[test]
fn so_are_the_other_types_and_their_combinations() {
    check(any::<bool>());
    check(any::<f32>().prop_filter("ordered", |it| !it.is_nan()));
    check(any::<f64>().prop_filter("ordered", |it| !it.is_nan()));
    check("[\\x00\\x01aé]{0,4}");
    check(awkward_bytes());
    check(any::<[u8; 3]>().prop_map(|bytes| bytes.map(|byte| byte | 0xFE)));
    check(proptest::option::of(integers!(u64)));
    check(proptest::option::of(proptest::option::of(any::<bool>())));
    check((proptest::option::of((awkward_bytes(), 0..2_u8)), any::<Option<[u8; 1]>>()));
    check(((awkward_bytes(), any::<bool>()), integers!(i128), "[ab]{0,2}"));
}

#[test]
fn floats_that_are_equal_are_one_key_but_keep_their_bits_as_values() {
    assert_eq!(bytes(&-0.0_f64), bytes(&0.0_f64));
    assert_eq!(bytes(&-f64::NAN), bytes(&f64::NAN));
    assert!(bytes(&f64::NAN) > bytes(&f64::INFINITY));
    for odd in [-0.0, f64::from_bits(0xFFF0_0000_0000_0001)] {
        let mut exact = KeyBuf::new();
        odd.encode_exactly(&mut exact);
        assert_eq!(f64::decode_key(&mut &exact[..]).unwrap().to_bits(), odd.to_bits());
    }
}

#[test]
fn the_new_codes_are_as_documented() {
    assert_eq!(*bytes(&u64::MAX), [0xFE, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF]);
    assert_eq!(*bytes(&7_u64), [0x3F]);
    assert_eq!(bytes(&-1_i128)[..2], [0x7F, 0xFF]);
    assert_eq!(*bytes::<[u8; 2]>(&[0xFF_u8, 0]), [0xFF, 0]);
    assert_eq!(*bytes::<Option<(bool, bool)>>(&Some((false, true))), [1, 1, 1, 1, 2, 0]);
    let schema = schema_of::<(u64, Option<[u8; 2]>)>();
    assert_eq!(schema.to_string(), "key_0:u64,key_1:bytes2:nulls first");
    assert!(schema.to_string().parse::<Schema>().is_err(), "an index has no such types");
}

struct Version(u32, String);

impl CustomKey for Version {
    const NAME: &str = "Version";
    type Stored = (u32, String);

    fn to_stored(&self) -> (u32, String) {
        (self.0, self.1.clone())
    }

    fn from_stored((number, tag): (u32, String)) -> Option<Version> {
        Some(Version(number, tag))
    }
}

fn starts<K: Key, How>(key: K, start: &(impl Prefix<K, How> + ?Sized)) -> bool {
    let mut prefix = KeyBuf::new();
    start.encode_prefix(&mut prefix) && bytes(&key).starts_with(&prefix)
}

#[test]
fn a_prefix_is_the_first_bytes_of_a_string_and_the_first_fields_of_a_tuple() {
    let pair = (awkward_bytes(), awkward_bytes());
    let outcome = runner().run(&pair, |(key, start)| {
        prop_assert_eq!(starts(key.clone(), &start), key.starts_with(&start));
        prop_assert_eq!(starts((key.clone(), 1_u8), &start), key == start);
        Ok(())
    });
    outcome.unwrap();
    assert!(starts("adam".to_owned(), "ada") && !starts(("adam".to_owned(), 1_u8), "ada"));
    assert!(starts((1_u8, "a".to_owned(), true), &(1, "a")) && starts((1_u8, 2_u8, true), &1));
    assert!(starts([1_u8, 2], &[1]) && !starts([1_u8, 2], &[1, 2, 3]));
    assert!(starts(Version(3, "beta".into()), &3));
    assert_eq!(Version::key_name(), "Version as (u32, String)");
}

#[test]
fn a_bound_beyond_its_column_lies_next_to_the_last_value() {
    let schema: Schema = "a:int2,b:int8:desc,c:text".parse().unwrap();
    let exact = |values: &[Value<'_>]| {
        let mut out = KeyBuf::new();
        schema.encode_prefix(values, &mut out).map(|()| out).unwrap()
    };
    let (mut out, [one, lowest]) = (KeyBuf::new(), [1, i16::MIN].map(Value::Int2));
    assert_eq!(schema.encode_bound(1, &mut out), Ok(Equal));
    assert_eq!(schema.encode_bound((-40_000, u64::MAX, "x"), &mut out), Ok(Less));
    assert_eq!(out, exact(&[lowest]));
    assert_eq!(schema.encode_bound((1, i128::MIN), &mut out), Ok(Greater));
    assert_eq!(out, exact(&[one, Value::Int8(i64::MIN)]));
    assert!(schema.encode_bound((40_000, "not a number"), &mut out).is_err());
}

#[test]
fn an_array_is_read_back_from_bytes_of_its_length() {
    let (schema, mut out) = ("a:bytea".parse::<Schema>().unwrap(), KeyBuf::new());
    schema.encode_key([0_u8, 1, 2], &mut out).unwrap();
    assert_eq!(schema.decode_key_as(&out), Ok([0_u8, 1, 2]));
    assert!(schema.decode_key_as::<[u8; 4]>(&out).is_err());
}

#[test]
fn a_stored_schema_with_no_key_column_is_refused() {
    let error = Schema::parse_for_table(";value:text").unwrap_err();
    assert!(error.to_string().contains("a key needs at least one column"), "{error}");
}
