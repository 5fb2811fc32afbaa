//! Values of any type that serde knows, as JSON.

use std::borrow::Cow;
use std::marker::PhantomData;

use highkey_key::{Codec, CodecError, Column};
use serde::de::{self, DeserializeOwned, Visitor};
use serde::{Deserializer, Serialize, forward_to_deserialize_any};

/// As a table's type of value, as in `Table<u64, Json<Mail>>`: it takes `&Mail` and gives `Mail`.
///
/// Fields may be added and removed as serde allows. The table remembers serde's name for the type, so
/// to rename `Mail`, give it `#[serde(rename = "Mail")]`. Of a type without a name, such as
/// `Vec<Mail>`, it remembers only the kind of JSON. `serde_json::Value` opens any table of JSON.
///
/// A value that could not be read back, such as a NaN in an `f64`, is refused when it is written.
///
/// ```
/// # let db = highkey::Database::in_memory()?;
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Mail { from: String }
///
/// let mail = db.table::<u64, highkey::Json<Mail>>("mail")?;
/// mail.insert(&7, &Mail { from: "ada".into() })?;
/// assert_eq!(mail.get(&7)?.unwrap().from, "ada");
/// # Ok::<(), highkey::Error>(())
/// ```
#[derive(Debug)]
pub struct Json<T>(PhantomData<fn() -> T>);

const ANY: &str = "Json<_>";
const MAP: &str = "Json<a map>";

impl<T: Serialize + DeserializeOwned + 'static> Codec for Json<T> {
    type Item = T;
    type Borrowed = T;

    fn value_name() -> String {
        let mut name = None;
        let _always_refused = T::deserialize(NameOf(&mut name));
        name.map_or(ANY.to_owned(), |name| format!("Json<{name}>"))
    }

    fn can_read(stored: &str) -> bool {
        let own = Self::value_name();
        // A struct that gains a flattened field loses its name, and asks for a map.
        let covers = |a: &str, b: &str| a == ANY || a == MAP && !b.starts_with("Json<a ");
        stored == own
            || stored.starts_with("Json<") && (covers(stored, &own) || covers(&own, stored))
    }

    fn encode<'a>(value: &'a T, buffer: &'a mut Vec<u8>) -> Result<&'a [u8], CodecError> {
        serde_json::to_writer(&mut *buffer, value)?;
        // serde_json writes what it will not read: `null` for a NaN, or nesting of any depth.
        let read_back = serde_json::from_slice::<T>(buffer);
        read_back.map_err(|cause| format!("its JSON could not be read back ({cause})"))?;
        Ok(buffer)
    }

    fn decode(bytes: Cow<'_, [u8]>) -> Result<T, CodecError> {
        Ok(serde_json::from_slice(&bytes)?)
    }

    fn value_columns() -> Vec<Column> {
        vec![Column::raw("value", true)]
    }
}

/// Learns the name that a type gives when it asks to be read. Unlike `std::any::type_name`, that does
/// not change with the compiler, or when the type moves to another module.
struct NameOf<'a>(&'a mut Option<&'static str>);

macro_rules! named {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(
            self,
            name: &'static str,
            $(_: $argument,)*
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = Some(name);
            self.deserialize_any(visitor)
        }
    )*};
}

macro_rules! kinds {
    ($($kind:literal: $($method:ident($($argument:ty)?))*;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, $(_: $argument,)? visitor: V) -> Result<V::Value, Self::Error> {
            self.deserialize_unit_struct($kind, visitor)
        }
    )*)*};
}

impl<'de> Deserializer<'de> for NameOf<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("only the name was wanted"))
    }

    named! {
        deserialize_struct(&'static [&'static str])
        deserialize_enum(&'static [&'static str])
        deserialize_tuple_struct(usize)
        deserialize_newtype_struct()
        deserialize_unit_struct()
    }

    kinds! {
        "a bool": deserialize_bool();
        "a number": deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
            deserialize_i128() deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
            deserialize_u128() deserialize_f32() deserialize_f64();
        "a string": deserialize_char() deserialize_str() deserialize_string();
        "a list": deserialize_seq() deserialize_tuple(usize) deserialize_bytes() deserialize_byte_buf();
        "a map": deserialize_map();
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_some(self)
    }

    forward_to_deserialize_any!(unit identifier ignored_any);
}
