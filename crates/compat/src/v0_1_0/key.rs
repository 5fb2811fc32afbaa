//! `highkey-key` as released.

use std::borrow::Cow;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Deref;
use std::str::FromStr;
use highkey_key::*;

#[derive(Clone, Copy, Debug)]
struct Own<X>(X);

const _: usize = MAX_COLUMNS;

mod the_column {
    use super::*;
    fn new(name: impl Into<String>, column_type: ColumnType) -> Column { Column::new(name, column_type) }
    fn descending(it: Column) -> Column { it.descending() }
    fn name(it: &Column) -> &str { it.name() }
    fn column_type(it: &Column) -> ColumnType { it.column_type() }
    fn is_descending(it: &Column) -> bool { it.is_descending() }
    fn encode(it: &Column, value: &Value<'_>, out: &mut KeyBuf) -> Result<(), KeyError> { it.encode(value, out) }
    fn encode_included(it: &Column, value: &Value<'_>, out: &mut KeyBuf) -> Result<(), KeyError> { it.encode_included(value, out) }
    fn decode<'a>(it: &Column, bytes: &mut &'a [u8]) -> Result<Value<'a>, KeyError> { it.decode(bytes) }
    fn encoded_len(it: &Column, bytes: &[u8]) -> Option<usize> { it.encoded_len(bytes) }
    fn traits(it: Column) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + Hash + Display { it }
    fn traits_2(it: ColumnSpec) -> impl From<&'static Column> { it }
}

mod the_column_spec {
    use super::*;
    fn fields_of(it: &ColumnSpec) {
        let ColumnSpec { name, column_type, descending, .. } = it;
        let _: &String = name;
        let _: &Option<ColumnType> = column_type;
        let _: &bool = descending;
    }
    fn parse_list(text: &str) -> Result<Vec<ColumnSpec>, KeyError> { ColumnSpec::parse_list(text) }
    fn to_column(it: &ColumnSpec, column_type: ColumnType) -> Column { it.to_column(column_type) }
    fn traits(it: ColumnSpec) -> impl Send + Sync + Clone + Debug + PartialEq + Eq { it }
}

mod the_column_type {
    use super::*;
    fn variants(it: &ColumnType) {
        match it {
            ColumnType::Bool => {}
            ColumnType::Int2 => {}
            ColumnType::Int4 => {}
            ColumnType::Int8 => {}
            ColumnType::Float4 => {}
            ColumnType::Float8 => {}
            ColumnType::Date => {}
            ColumnType::Timestamp => {}
            ColumnType::TimestampTz => {}
            ColumnType::Uuid => {}
            ColumnType::Text => {}
            ColumnType::Bytea => {}
            _ => {}
        }
    }
    const fn all_constant() -> [ColumnType; 12] { ColumnType::ALL }
    fn name(it: ColumnType) -> &'static str { it.name() }
    fn traits(it: ColumnType) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + Display + FromStr<Err = KeyError> { it }
}

mod the_decoder {
    use super::*;
    fn traits<'s, 'a>(it: Decoder<'s, 'a>) -> impl Send + Sync + Clone + Debug { it }
    fn traits_2<'a>(it: Decoder<'_, 'a>) -> impl Iterator<Item = Result<Value<'a>, KeyError>> { it }
}

mod the_key_buf {
    use super::*;
    const fn new() -> KeyBuf { KeyBuf::new() }
    fn clear(it: &mut KeyBuf) { it.clear() }
    fn extend_from_slice(it: &mut KeyBuf, bytes: &[u8]) { it.extend_from_slice(bytes) }
    fn traits(it: KeyBuf) -> impl Send + Sync + Clone + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + Deref<Target = [u8]> + AsRef<[u8]> + From<&'static [u8]> { it }
}

mod the_key_error {
    use super::*;
    fn variants(it: &KeyError) {
        match it {
            KeyError::Schema(f0) => { let _: &String = f0; }
            KeyError::Count { columns, expected, found } => { let _: &String = columns; let _: &usize = expected; let _: &usize = found; }
            KeyError::Mismatch { column, expected, found } => { let _: &String = column; let _: &ColumnType = expected; let _: &String = found; }
            KeyError::Convert { column, found, target } => { let _: &String = column; let _: &String = found; let _: &&'static str = target; }
            KeyError::Parse { text, column_type, reason } => { let _: &String = text; let _: &ColumnType = column_type; let _: &&'static str = reason; }
            KeyError::Malformed { column, reason } => { let _: &String = column; let _: &&'static str = reason; }
            _ => {}
        }
    }
    fn traits(it: KeyError) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + Display { it }
}

mod the_schema {
    use super::*;
    fn new(key_columns: impl IntoIterator<Item = Column>) -> Result<Schema, KeyError> { Schema::new(key_columns) }
    fn with_included(it: Schema, columns: impl IntoIterator<Item = Column>) -> Result<Schema, KeyError> { it.with_included(columns) }
    fn key_columns(it: &Schema) -> &[Column] { it.key_columns() }
    fn included_columns(it: &Schema) -> &[Column] { it.included_columns() }
    fn encode_key(it: &Schema, values: impl ToValues, out: &mut KeyBuf) -> Result<(), KeyError> { it.encode_key(values, out) }
    fn encode_prefix(it: &Schema, values: impl ToValues, out: &mut KeyBuf) -> Result<(), KeyError> { it.encode_prefix(values, out) }
    fn encode_included(it: &Schema, values: impl ToValues, out: &mut KeyBuf) -> Result<(), KeyError> { it.encode_included(values, out) }
    fn decode_key<'s, 'a>(it: &'s Schema, bytes: &'a [u8]) -> Decoder<'s, 'a> { it.decode_key(bytes) }
    fn decode_included<'s, 'a>(it: &'s Schema, bytes: &'a [u8]) -> Decoder<'s, 'a> { it.decode_included(bytes) }
    fn decode_key_as<'a, T: FromValues<'a>>(it: &Schema, bytes: &'a [u8]) -> Result<T, KeyError> { it.decode_key_as::<T>(bytes) }
    fn decode_included_as<'a, T: FromValues<'a>>(it: &Schema, bytes: &'a [u8]) -> Result<T, KeyError> { it.decode_included_as::<T>(bytes) }
    fn whole_columns(it: &Schema, bytes: &[u8]) -> usize { it.whole_columns(bytes) }
    fn display_key<'a>(it: &'a Schema, bytes: &'a [u8]) -> impl Display + 'a { it.display_key(bytes) }
    fn traits(it: Schema) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + Hash + FromStr<Err = KeyError> + Display { it }
}

mod the_value {
    use super::*;
    fn variants<'a>(it: &Value<'a>) {
        match it {
            Value::Null => {}
            Value::Bool(f0) => { let _: &bool = f0; }
            Value::Int2(f0) => { let _: &i16 = f0; }
            Value::Int4(f0) => { let _: &i32 = f0; }
            Value::Int8(f0) => { let _: &i64 = f0; }
            Value::Float4(f0) => { let _: &f32 = f0; }
            Value::Float8(f0) => { let _: &f64 = f0; }
            Value::Date(f0) => { let _: &i32 = f0; }
            Value::Timestamp(f0) => { let _: &i64 = f0; }
            Value::TimestampTz(f0) => { let _: &i64 = f0; }
            Value::Uuid(f0) => { let _: &[u8; 16] = f0; }
            Value::Text(f0) => { let _: &Cow<'a, str> = f0; }
            Value::Bytea(f0) => { let _: &Cow<'a, [u8]> = f0; }
            _ => {}
        }
    }
    fn parse<'a>(column_type: ColumnType, text: &'a str) -> Result<Value<'a>, KeyError> { Value::<'a>::parse(column_type, text) }
    fn try_parse<'a>(column_type: ColumnType, text: &'a str) -> Option<Value<'a>> { Value::<'a>::try_parse(column_type, text) }
    fn is_null(it: &Value<'_>) -> bool { it.is_null() }
    fn into_owned(it: Value<'_>) -> Value<'static> { it.into_owned() }
    fn traits<'a>(it: Value<'a>) -> impl Send + Sync + FromValue<'a> + FromValues<'a> + Clone + Debug { it }
    fn traits_2(it: Value<'_>) -> impl Display + ToValue + ToValues + PartialEq + Eq + PartialOrd + Ord + Hash { it }
}

mod the_from_value {
    use super::*;
    fn from_value<'a, X: FromValue<'a>>(value: Value<'a>) -> Result<X, Value<'a>> { X::from_value(value) }
    fn traits<'a>(it: bool) -> impl FromValue<'a> { it }
    fn traits_2<'a>(it: f32) -> impl FromValue<'a> { it }
    fn traits_3<'a>(it: f64) -> impl FromValue<'a> { it }
    fn traits_4<'a>(it: [u8; 16]) -> impl FromValue<'a> { it }
    fn traits_5<'a>(it: Cow<'a, str>) -> impl FromValue<'a> { it }
    fn traits_6<'a>(it: Cow<'a, [u8]>) -> impl FromValue<'a> { it }
    fn traits_7<'a>(it: String) -> impl FromValue<'a> { it }
    fn traits_8<'a>(it: Vec<u8>) -> impl FromValue<'a> { it }
    fn traits_9<'a, T: FromValue<'a>>(it: Option<T>) -> impl FromValue<'a> { it }
    fn traits_10<'a>(it: i8) -> impl FromValue<'a> { it }
    fn traits_11<'a>(it: i16) -> impl FromValue<'a> { it }
    fn traits_12<'a>(it: i32) -> impl FromValue<'a> { it }
    fn traits_13<'a>(it: i64) -> impl FromValue<'a> { it }
    fn traits_14<'a>(it: i128) -> impl FromValue<'a> { it }
    fn traits_15<'a>(it: isize) -> impl FromValue<'a> { it }
    fn traits_16<'a>(it: u8) -> impl FromValue<'a> { it }
    fn traits_17<'a>(it: u16) -> impl FromValue<'a> { it }
    fn traits_18<'a>(it: u32) -> impl FromValue<'a> { it }
    fn traits_19<'a>(it: u64) -> impl FromValue<'a> { it }
    fn traits_20<'a>(it: u128) -> impl FromValue<'a> { it }
    fn traits_21<'a>(it: usize) -> impl FromValue<'a> { it }
    impl<'a, X: FromValue<'a>> FromValue<'a> for Own<X> {
        fn from_value(value: Value<'a>) -> Result<Self, Value<'a>> { X::from_value(value).map(Own) }
    }
}

mod the_from_values {
    use super::*;
    fn from_values<'a, X: FromValues<'a>>(values: Decoder<'_, 'a>) -> Result<X, KeyError> { X::from_values(values) }
    fn traits<'a>(it: bool) -> impl FromValues<'a> { it }
    fn traits_2<'a>(it: f32) -> impl FromValues<'a> { it }
    fn traits_3<'a>(it: f64) -> impl FromValues<'a> { it }
    fn traits_4<'a>(it: [u8; 16]) -> impl FromValues<'a> { it }
    fn traits_5<'a>(it: Cow<'a, str>) -> impl FromValues<'a> { it }
    fn traits_6<'a>(it: Cow<'a, [u8]>) -> impl FromValues<'a> { it }
    fn traits_7<'a>(it: String) -> impl FromValues<'a> { it }
    fn traits_8<'a>(it: Vec<u8>) -> impl FromValues<'a> { it }
    fn traits_9<'a, T: FromValue<'a>>(it: Option<T>) -> impl FromValues<'a> { it }
    fn traits_10<'a>(it: i8) -> impl FromValues<'a> { it }
    fn traits_11<'a>(it: i16) -> impl FromValues<'a> { it }
    fn traits_12<'a>(it: i32) -> impl FromValues<'a> { it }
    fn traits_13<'a>(it: i64) -> impl FromValues<'a> { it }
    fn traits_14<'a>(it: i128) -> impl FromValues<'a> { it }
    fn traits_15<'a>(it: isize) -> impl FromValues<'a> { it }
    fn traits_16<'a>(it: u8) -> impl FromValues<'a> { it }
    fn traits_17<'a>(it: u16) -> impl FromValues<'a> { it }
    fn traits_18<'a>(it: u32) -> impl FromValues<'a> { it }
    fn traits_19<'a>(it: u64) -> impl FromValues<'a> { it }
    fn traits_20<'a>(it: u128) -> impl FromValues<'a> { it }
    fn traits_21<'a>(it: usize) -> impl FromValues<'a> { it }
    fn traits_22<'a>(it: Vec<Value<'a>>) -> impl FromValues<'a> { it }
    fn traits_23<'a>(it: ()) -> impl FromValues<'a> { it }
    fn traits_24<'a, A: FromValue<'a>>(it: (A,)) -> impl FromValues<'a> { it }
    fn traits_25<'a, A: FromValue<'a>, B: FromValue<'a>>(it: (A, B)) -> impl FromValues<'a> { it }
    fn traits_26<'a, A: FromValue<'a>, B: FromValue<'a>, C: FromValue<'a>>(it: (A, B, C)) -> impl FromValues<'a> { it }
    fn traits_27<'a, A: FromValue<'a>, B: FromValue<'a>, C: FromValue<'a>, D: FromValue<'a>>(it: (A, B, C, D)) -> impl FromValues<'a> { it }
    fn traits_28<'a, A: FromValue<'a>, B: FromValue<'a>, C: FromValue<'a>, D: FromValue<'a>, E: FromValue<'a>>(it: (A, B, C, D, E)) -> impl FromValues<'a> { it }
    fn traits_29<'a, A: FromValue<'a>, B: FromValue<'a>, C: FromValue<'a>, D: FromValue<'a>, E: FromValue<'a>, F: FromValue<'a>>(it: (A, B, C, D, E, F)) -> impl FromValues<'a> { it }
    fn traits_30<'a, A: FromValue<'a>, B: FromValue<'a>, C: FromValue<'a>, D: FromValue<'a>, E: FromValue<'a>, F: FromValue<'a>, G: FromValue<'a>>(it: (A, B, C, D, E, F, G)) -> impl FromValues<'a> { it }
    fn traits_31<'a, A: FromValue<'a>, B: FromValue<'a>, C: FromValue<'a>, D: FromValue<'a>, E: FromValue<'a>, F: FromValue<'a>, G: FromValue<'a>, H: FromValue<'a>>(it: (A, B, C, D, E, F, G, H)) -> impl FromValues<'a> { it }
    fn traits_32<'a, A: FromValue<'a>, B: FromValue<'a>, C: FromValue<'a>, D: FromValue<'a>, E: FromValue<'a>, F: FromValue<'a>, G: FromValue<'a>, H: FromValue<'a>, I: FromValue<'a>>(it: (A, B, C, D, E, F, G, H, I)) -> impl FromValues<'a> { it }
    fn traits_33<'a, A: FromValue<'a>, B: FromValue<'a>, C: FromValue<'a>, D: FromValue<'a>, E: FromValue<'a>, F: FromValue<'a>, G: FromValue<'a>, H: FromValue<'a>, I: FromValue<'a>, J: FromValue<'a>>(it: (A, B, C, D, E, F, G, H, I, J)) -> impl FromValues<'a> { it }
    fn traits_34<'a, A: FromValue<'a>, B: FromValue<'a>, C: FromValue<'a>, D: FromValue<'a>, E: FromValue<'a>, F: FromValue<'a>, G: FromValue<'a>, H: FromValue<'a>, I: FromValue<'a>, J: FromValue<'a>, K: FromValue<'a>>(it: (A, B, C, D, E, F, G, H, I, J, K)) -> impl FromValues<'a> { it }
    fn traits_35<'a, A: FromValue<'a>, B: FromValue<'a>, C: FromValue<'a>, D: FromValue<'a>, E: FromValue<'a>, F: FromValue<'a>, G: FromValue<'a>, H: FromValue<'a>, I: FromValue<'a>, J: FromValue<'a>, K: FromValue<'a>, L: FromValue<'a>>(it: (A, B, C, D, E, F, G, H, I, J, K, L)) -> impl FromValues<'a> { it }
    impl<'a, X: FromValues<'a>> FromValues<'a> for Own<X> {
        fn from_values(values: Decoder<'_, 'a>) -> Result<Self, KeyError> { X::from_values(values).map(Own) }
    }
}

mod the_to_value {
    use super::*;
    fn as_object(_: &dyn ToValue) {}
    fn traits(it: bool) -> impl ToValue { it }
    fn traits_2(it: f32) -> impl ToValue { it }
    fn traits_3(it: f64) -> impl ToValue { it }
    fn traits_4(it: &str) -> &(impl ToValue + ?Sized) { it }
    fn traits_5(it: String) -> impl ToValue { it }
    fn traits_6(it: Cow<'_, str>) -> impl ToValue { it }
    fn traits_7(it: &[u8]) -> &(impl ToValue + ?Sized) { it }
    fn traits_8(it: Vec<u8>) -> impl ToValue { it }
    fn traits_9(it: Cow<'_, [u8]>) -> impl ToValue { it }
    fn traits_10<const N: usize>(it: [u8; N]) -> impl ToValue { it }
    fn traits_11<T: ToValue>(it: Option<T>) -> impl ToValue { it }
    fn traits_12<T: ToValue + ?Sized>(it: &T) -> impl ToValue { it }
    fn traits_13(it: i8) -> impl ToValue { it }
    fn traits_14(it: i16) -> impl ToValue { it }
    fn traits_15(it: i32) -> impl ToValue { it }
    fn traits_16(it: i64) -> impl ToValue { it }
    fn traits_17(it: i128) -> impl ToValue { it }
    fn traits_18(it: isize) -> impl ToValue { it }
    fn traits_19(it: u8) -> impl ToValue { it }
    fn traits_20(it: u16) -> impl ToValue { it }
    fn traits_21(it: u32) -> impl ToValue { it }
    fn traits_22(it: u64) -> impl ToValue { it }
    fn traits_23(it: u128) -> impl ToValue { it }
    fn traits_24(it: usize) -> impl ToValue { it }
}

mod the_to_values {
    use super::*;
    fn value_count<X: ToValues>(it: &X) -> usize { it.value_count() }
    fn as_object(_: &dyn ToValues) {}
    fn traits(it: bool) -> impl ToValues { it }
    fn traits_2(it: f32) -> impl ToValues { it }
    fn traits_3(it: f64) -> impl ToValues { it }
    fn traits_4(it: &str) -> &(impl ToValues + ?Sized) { it }
    fn traits_5(it: String) -> impl ToValues { it }
    fn traits_6(it: Cow<'_, str>) -> impl ToValues { it }
    fn traits_7(it: &[u8]) -> &(impl ToValues + ?Sized) { it }
    fn traits_8(it: Vec<u8>) -> impl ToValues { it }
    fn traits_9(it: Cow<'_, [u8]>) -> impl ToValues { it }
    fn traits_10<const N: usize>(it: [u8; N]) -> impl ToValues { it }
    fn traits_11<T: ToValue>(it: Option<T>) -> impl ToValues { it }
    fn traits_12<T: ToValues + ?Sized>(it: &T) -> impl ToValues { it }
    fn traits_13<'a>(it: &'a [Value<'a>]) -> &'a (impl ToValues + ?Sized) { it }
    fn traits_14(it: Vec<Value<'_>>) -> impl ToValues { it }
    fn traits_15<const N: usize>(it: [Value<'_>; N]) -> impl ToValues { it }
    fn traits_16(it: i8) -> impl ToValues { it }
    fn traits_17(it: i16) -> impl ToValues { it }
    fn traits_18(it: i32) -> impl ToValues { it }
    fn traits_19(it: i64) -> impl ToValues { it }
    fn traits_20(it: i128) -> impl ToValues { it }
    fn traits_21(it: isize) -> impl ToValues { it }
    fn traits_22(it: u8) -> impl ToValues { it }
    fn traits_23(it: u16) -> impl ToValues { it }
    fn traits_24(it: u32) -> impl ToValues { it }
    fn traits_25(it: u64) -> impl ToValues { it }
    fn traits_26(it: u128) -> impl ToValues { it }
    fn traits_27(it: usize) -> impl ToValues { it }
    fn traits_28(it: ()) -> impl ToValues { it }
    fn traits_29<A: ToValue>(it: (A,)) -> impl ToValues { it }
    fn traits_30<A: ToValue, B: ToValue>(it: (A, B)) -> impl ToValues { it }
    fn traits_31<A: ToValue, B: ToValue, C: ToValue>(it: (A, B, C)) -> impl ToValues { it }
    fn traits_32<A: ToValue, B: ToValue, C: ToValue, D: ToValue>(it: (A, B, C, D)) -> impl ToValues { it }
    fn traits_33<A: ToValue, B: ToValue, C: ToValue, D: ToValue, E: ToValue>(it: (A, B, C, D, E)) -> impl ToValues { it }
    fn traits_34<A: ToValue, B: ToValue, C: ToValue, D: ToValue, E: ToValue, F: ToValue>(it: (A, B, C, D, E, F)) -> impl ToValues { it }
    fn traits_35<A: ToValue, B: ToValue, C: ToValue, D: ToValue, E: ToValue, F: ToValue, G: ToValue>(it: (A, B, C, D, E, F, G)) -> impl ToValues { it }
    fn traits_36<A: ToValue, B: ToValue, C: ToValue, D: ToValue, E: ToValue, F: ToValue, G: ToValue, H: ToValue>(it: (A, B, C, D, E, F, G, H)) -> impl ToValues { it }
    fn traits_37<A: ToValue, B: ToValue, C: ToValue, D: ToValue, E: ToValue, F: ToValue, G: ToValue, H: ToValue, I: ToValue>(it: (A, B, C, D, E, F, G, H, I)) -> impl ToValues { it }
    fn traits_38<A: ToValue, B: ToValue, C: ToValue, D: ToValue, E: ToValue, F: ToValue, G: ToValue, H: ToValue, I: ToValue, J: ToValue>(it: (A, B, C, D, E, F, G, H, I, J)) -> impl ToValues { it }
    fn traits_39<A: ToValue, B: ToValue, C: ToValue, D: ToValue, E: ToValue, F: ToValue, G: ToValue, H: ToValue, I: ToValue, J: ToValue, K: ToValue>(it: (A, B, C, D, E, F, G, H, I, J, K)) -> impl ToValues { it }
    fn traits_40<A: ToValue, B: ToValue, C: ToValue, D: ToValue, E: ToValue, F: ToValue, G: ToValue, H: ToValue, I: ToValue, J: ToValue, K: ToValue, L: ToValue>(it: (A, B, C, D, E, F, G, H, I, J, K, L)) -> impl ToValues { it }
}
