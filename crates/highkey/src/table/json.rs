//! Values of any type that serde knows, as JSON.

use std::borrow::Cow;
use std::marker::PhantomData;

use highkey_key::{Codec, CodecError, Column};
use serde::de::{self, DeserializeOwned, Visitor};
use serde::{Deserializer, Serialize, forward_to_deserialize_any};

/// As a table's type of value, as in `Table<u64, Json<Mail>>`: it takes `&Mail` and gives `Mail`.
///
/// Fields may be added and removed as serde allows. The table remembers serde's name for the type, so
/// to rename `Mail`, give it `#[serde(rename = "Mail")]`. A type without a name, such as `Vec<Mail>` or
/// `serde_json::Value`, opens any table of JSON.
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

const UNNAMED: &str = "Json<_>";

impl<T: Serialize + DeserializeOwned + 'static> Codec for Json<T> {
    type Item = T;
    type Borrowed = T;

    fn value_name() -> String {
        let mut name = None;
        let _always_refused = T::deserialize(NameOf(&mut name));
        name.map_or(UNNAMED.to_owned(), |name| format!("Json<{name}>"))
    }

    fn can_read(stored: &str) -> bool {
        let own = Self::value_name();
        stored == own || stored == UNNAMED || own == UNNAMED && stored.starts_with("Json<")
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

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        seq tuple map identifier ignored_any
    }
}
