//! Rust values and tuples as the columns of a key, in both directions.

use std::any::type_name;
use std::borrow::Cow;

use crate::direct::{Kind, Kinds};
use crate::schema::encoder::Encoder;
use crate::schema::wrong_count;
use crate::value::{Datum, ToValue};
use crate::{Decoder, KeyError, Numeric, Value};

/// Values for consecutive columns: one [`ToValue`], a tuple of up to twelve, `()`, or a slice,
/// array or vector of [`Value`].
pub trait ToValues {
    /// How many columns these values fill.
    fn value_count(&self) -> usize;

    #[doc(hidden)]
    fn write(&self, encoder: Encoder<'_>) -> Result<(), KeyError>;
}

/// A Rust type that one column can be read as: those of [`ToValue`], owned or borrowed. Text and
/// bytes are read as `Cow` to borrow, since descending and escaped values must be copied.
pub trait FromValue<'a>: Sized {
    /// Converts `value`, or hands it back if this type cannot hold it.
    fn from_value(value: Value<'a>) -> Result<Self, Value<'a>>;

    /// Its argument cannot be named outside the crate, so only this crate's types have a shortcut.
    #[doc(hidden)]
    #[inline(always)]
    fn take_directly(_kind: Kind, _bytes: &mut &'a [u8]) -> Option<Self> {
        None
    }
}

/// A Rust type that all the columns of a key can be read as: one [`FromValue`], a tuple of up to
/// twelve, or `Vec<Value>`.
pub trait FromValues<'a>: Sized {
    /// Reads every value of `values`.
    fn from_values(values: Decoder<'_, 'a>) -> Result<Self, KeyError>;

    #[doc(hidden)]
    #[inline(always)]
    fn read_directly(_kinds: Kinds, _bytes: &'a [u8]) -> Option<Self> {
        None
    }
}

macro_rules! to_value {
    ($([$($generics:tt)*] $type:ty, |$this:ident| $datum:expr;)*) => {$(
        impl<$($generics)*> ToValue for $type {
            #[inline]
            fn datum(&self) -> Datum<'_> {
                let $this = self;
                $datum
            }
        }

        impl<$($generics)*> ToValues for $type {
            #[inline]
            fn value_count(&self) -> usize {
                1
            }

            #[inline]
            fn write(&self, mut encoder: Encoder<'_>) -> Result<(), KeyError> {
                encoder.put(0, self)
            }
        }
    )*};
}

to_value! {
    [] bool, |value| Datum::Bool(*value);
    [] f32, |value| Datum::Float4(*value);
    [] f64, |value| Datum::Float8(*value);
    [] Numeric, |number| Datum::Numeric(number);
    [] str, |text| Datum::Text(text);
    [] String, |text| Datum::Text(text);
    [] Cow<'_, str>, |text| Datum::Text(text);
    [] [u8], |bytes| Datum::Bytes(bytes);
    [] Vec<u8>, |bytes| Datum::Bytes(bytes);
    [] Cow<'_, [u8]>, |bytes| Datum::Bytes(bytes);
    [const N: usize] [u8; N], |bytes| Datum::Bytes(bytes);
    [T: ToValue] Option<T>, |value| value.as_ref().map_or(Datum::Null, T::datum);
    [] Value<'_>, |value| match value {
        Value::Null => Datum::Null,
        Value::Bool(value) => Datum::Bool(*value),
        Value::Int2(value) => Datum::Int((*value).into()),
        Value::Int4(value) => Datum::Int((*value).into()),
        Value::Int8(value) => Datum::Int(*value),
        Value::Float4(value) => Datum::Float4(*value),
        Value::Float8(value) => Datum::Float8(*value),
        Value::Date(days) => Datum::Date(*days),
        Value::Timestamp(micros) => Datum::Timestamp(*micros),
        Value::TimestampTz(micros) => Datum::TimestampTz(*micros),
        Value::Uuid(bytes) => Datum::Uuid(bytes),
        Value::Text(text) => Datum::Text(text),
        Value::Bytea(bytes) => Datum::Bytes(bytes),
        Value::Numeric(number) => Datum::Numeric(number),
    };
}

impl<T: ToValue + ?Sized> ToValue for &T {
    #[inline]
    fn datum(&self) -> Datum<'_> {
        T::datum(self)
    }
}

impl<T: ToValues + ?Sized> ToValues for &T {
    #[inline]
    fn value_count(&self) -> usize {
        T::value_count(self)
    }

    #[inline]
    fn write(&self, encoder: Encoder<'_>) -> Result<(), KeyError> {
        T::write(self, encoder)
    }
}

macro_rules! value_lists {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<$($generics)*> ToValues for $type {
            #[inline]
            fn value_count(&self) -> usize {
                self.len()
            }

            #[inline]
            fn write(&self, mut encoder: Encoder<'_>) -> Result<(), KeyError> {
                self.iter().enumerate().try_for_each(|(index, value)| encoder.put(index, value))
            }
        }
    )*};
}

value_lists! {
    [] [Value<'_>];
    [] Vec<Value<'_>>;
    [const N: usize] [Value<'_>; N];
}

macro_rules! from_value {
    ($([$($generics:tt)*] $type:ty, |$value:ident| $convert:expr $(, |$kind:ident, $bytes:ident| $take:expr)?;)*) => {$(
        impl<'a, $($generics)*> FromValue<'a> for $type {
            #[inline]
            fn from_value($value: Value<'a>) -> Result<Self, Value<'a>> {
                $convert
            }

            $(#[inline(always)]
            fn take_directly($kind: Kind, $bytes: &mut &'a [u8]) -> Option<Self> {
                $take
            })?
        }

        impl<'a, $($generics)*> FromValues<'a> for $type {
            fn from_values(values: Decoder<'_, 'a>) -> Result<Self, KeyError> {
                <(Self,)>::from_values(values).map(|(value,)| value)
            }

            #[inline(always)]
            fn read_directly(kinds: Kinds, bytes: &'a [u8]) -> Option<Self> {
                <(Self,)>::read_directly(kinds, bytes).map(|(value,)| value)
            }
        }
    )*};
}

from_value! {
    [] Value<'a>, |value| Ok(value);
    [] bool, |value| if let Value::Bool(value) = value { Ok(value) } else { Err(value) };
    [] f32, |value| if let Value::Float4(value) = value { Ok(value) } else { Err(value) };
    [] f64, |value| if let Value::Float8(value) = value { Ok(value) } else { Err(value) },
        |kind, bytes| kind.float(bytes);
    [const N: usize] [u8; N], |value| match &value {
        Value::Uuid(bytes) => bytes[..].try_into().map_err(|_| value),
        Value::Bytea(bytes) => bytes[..].try_into().map_err(|_| value),
        _ => Err(value),
    }, |kind, bytes| kind.array(bytes);
    [] Cow<'a, str>, |value| if let Value::Text(text) = value { Ok(text) } else { Err(value) },
        |kind, bytes| kind.text(bytes).map(Cow::Borrowed);
    [] Cow<'a, [u8]>, |value| if let Value::Bytea(bytes) = value { Ok(bytes) } else { Err(value) },
        |kind, bytes| kind.bytes(bytes).map(Cow::Borrowed);
    [] Numeric, |value| if let Value::Numeric(number) = value { Ok(number) } else { Err(value) };
    [] String, |value| Cow::<str>::from_value(value).map(Cow::into_owned),
        |kind, bytes| kind.text(bytes).map(str::to_owned);
    [] Vec<u8>, |value| Cow::<[u8]>::from_value(value).map(Cow::into_owned),
        |kind, bytes| kind.bytes(bytes).map(<[u8]>::to_vec);
    [T: FromValue<'a>] Option<T>, |value| {
        if value.is_null() { Ok(None) } else { T::from_value(value).map(Some) }
    }, |kind, bytes| T::take_directly(kind, bytes).map(Some);
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        to_value! { [] $type, |value| i64::try_from(*value).map_or(Datum::HugeInt { is_negative: *value < 1 }, Datum::Int); }
        from_value! { [] $type, |value| match value.datum() {
            Datum::Int(number) => Self::try_from(number).map_err(|_| value),
            _ => Err(value),
        }, |kind, bytes| kind.integer(bytes)?.try_into().ok(); }
    )*};
}
integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

impl<'a> FromValues<'a> for Vec<Value<'a>> {
    fn from_values(values: Decoder<'_, 'a>) -> Result<Self, KeyError> {
        values.collect()
    }
}

/// Reads the next column, which the caller knows the schema to have.
fn take<'a, T: FromValue<'a>>(values: &mut Decoder<'_, 'a>) -> Result<T, KeyError> {
    let column = &values.columns[0];
    let value = values.next().ok_or_else(|| column.malformed("it ends before the value"))??;
    T::from_value(value).map_err(|value| KeyError::Convert {
        column: column.name().to_owned(),
        found: value.datum().describe(),
        target: type_name::<T>(),
    })
}

macro_rules! tuples {
    ($($count:literal: [$($index:tt $name:ident)*])*) => {$(
        impl<$($name: ToValue),*> ToValues for ($($name,)*) {
            #[inline]
            fn value_count(&self) -> usize {
                $count
            }

            #[inline]
            #[allow(unused_mut, unused_variables, reason = "the empty tuple writes nothing")]
            fn write(&self, mut encoder: Encoder<'_>) -> Result<(), KeyError> {
                $(encoder.put($index, &self.$index)?;)*
                Ok(())
            }
        }

        impl<'a, $($name: FromValue<'a>),*> FromValues<'a> for ($($name,)*) {
            fn from_values(mut values: Decoder<'_, 'a>) -> Result<Self, KeyError> {
                if values.columns.len() != $count {
                    return Err(wrong_count(values.columns, $count));
                }
                let tuple = ($(take::<$name>(&mut values)?,)*);
                values.next().transpose().map(|_| tuple)
            }

            #[inline(always)]
            #[allow(unused_mut, reason = "the empty tuple reads nothing")]
            fn read_directly(kinds: Kinds, mut bytes: &'a [u8]) -> Option<Self> {
                let tuple = ($($name::take_directly(kinds.get($index), &mut bytes)?,)*);
                (bytes.is_empty() && kinds.has_at_most($count)).then_some(tuple)
            }
        }
    )*};
}

tuples! {
    0: []
    1: [0 A]
    2: [0 A 1 B]
    3: [0 A 1 B 2 C]
    4: [0 A 1 B 2 C 3 D]
    5: [0 A 1 B 2 C 3 D 4 E]
    6: [0 A 1 B 2 C 3 D 4 E 5 F]
    7: [0 A 1 B 2 C 3 D 4 E 5 F 6 G]
    8: [0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H]
    9: [0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I]
    10: [0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J]
    11: [0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K]
    12: [0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L]
}
