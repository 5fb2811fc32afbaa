//! Keys made of other keys.

use super::{AsKey, Key};
use crate::encoding::{self, LOW_NULL, PRESENT};
use crate::float::Floats;
use crate::{Column, ColumnType, KeyBuf};

/// One column whose NULL is `None`. A key of several columns, or one that may itself be NULL, is
/// wrapped in a `bytea` for that, which keeps its order.
impl<T: Key> Key for Option<T> {
    const IS_ONE_VALUE: bool = false;

    fn key_name() -> String {
        format!("Option<{}>", T::key_name())
    }

    fn columns(name: &str) -> Vec<Column> {
        let wrapped = || Column::new(name, ColumnType::Bytea);
        let own = T::columns(name).pop().filter(|_| T::IS_ONE_VALUE);
        vec![own.unwrap_or_else(wrapped).with_nulls_first(true)]
    }

    #[inline]
    fn decode_key(bytes: &mut &[u8]) -> Option<Option<T>> {
        match *bytes.split_off_first()? {
            LOW_NULL => Some(None),
            PRESENT if T::IS_ONE_VALUE => T::decode_key(bytes).map(Some),
            PRESENT => {
                let inner = &mut &Vec::decode_key(bytes)?[..];
                T::decode_key(inner).filter(|_| inner.is_empty()).map(Some)
            }
            _ => None,
        }
    }
}

impl<T: Key, Q: AsKey<T>> AsKey<Option<T>> for Option<Q> {
    #[inline]
    fn write_key(&self, out: &mut KeyBuf, floats: Floats) {
        out.push(if self.is_some() { PRESENT } else { LOW_NULL });
        match self {
            None => {}
            Some(key) if T::IS_ONE_VALUE => key.write_key(out, floats),
            Some(key) => {
                let mut inner = KeyBuf::new();
                key.write_key(&mut inner, floats);
                encoding::write_string(&inner, out);
            }
        }
    }
}

impl<T: Key, Q: AsKey<T>> AsKey<Option<T>> for &Option<Q> {
    #[inline]
    fn write_key(&self, out: &mut KeyBuf, floats: Floats) {
        <Option<Q> as AsKey<Option<T>>>::write_key(self, out, floats);
    }
}

macro_rules! tuples {
    ($([$($place:tt $key:ident $given:ident)*])*) => {$(
        impl<$($key: Key),*> Key for ($($key,)*) {
            const IS_ONE_VALUE: bool = false;

            fn key_name() -> String {
                format!("({})", [$($key::key_name()),*].join(", "))
            }

            fn columns(name: &str) -> Vec<Column> {
                [$($key::columns(&format!("{name}_{}", $place))),*].concat()
            }

            #[inline]
            fn decode_key(bytes: &mut &[u8]) -> Option<Self> {
                Some(($($key::decode_key(bytes)?,)*))
            }

            #[inline]
            fn decode_key_into(&mut self, bytes: &mut &[u8]) -> Option<()> {
                $(self.$place.decode_key_into(bytes)?;)*
                Some(())
            }
        }

        impl<$($key, $given: AsKey<$key>),*> AsKey<($($key,)*)> for ($($given,)*) {
            #[inline]
            fn write_key(&self, out: &mut KeyBuf, floats: Floats) {
                $(self.$place.write_key(out, floats);)*
            }
        }

        impl<$($key, $given: AsKey<$key>),*> AsKey<($($key,)*)> for &($($given,)*) {
            #[inline]
            fn write_key(&self, out: &mut KeyBuf, floats: Floats) {
                $(self.$place.write_key(out, floats);)*
            }
        }
    )*};
}

tuples! {
    [0 A P 1 B Q]
    [0 A P 1 B Q 2 C R]
    [0 A P 1 B Q 2 C R 3 D S]
    [0 A P 1 B Q 2 C R 3 D S 4 E T]
    [0 A P 1 B Q 2 C R 3 D S 4 E T 5 F U]
}
