//! The keys of one column.

use super::{AsKey, Key};
use crate::encoding::{self};
use crate::float;
use crate::float::Floats;
use crate::form::{Form, SIGN_128};
use crate::{Column, ColumnType, KeyBuf, varint};

macro_rules! scalars {
    ($($type:ty, |$name:ident| $column:expr,
        |$key:ident, $out:ident, $floats:pat_param| $write:expr, |$bytes:ident| $read:expr;)*) => {$(
        impl Key for $type {
            fn key_name() -> String {
                stringify!($type).to_owned()
            }

            fn columns($name: &str) -> Vec<Column> {
                vec![$column]
            }

            #[inline]
            fn decode_key($bytes: &mut &[u8]) -> Option<$type> {
                $read
            }
        }

        impl AsKey<$type> for $type {
            #[inline]
            fn write_key(&self, $out: &mut KeyBuf, $floats: Floats) {
                let $key = *self;
                $write
            }
        }

        impl AsKey<$type> for &$type {
            #[inline]
            fn write_key(&self, out: &mut KeyBuf, floats: Floats) {
                <$type>::write_key(self, out, floats);
            }
        }
    )*};
}

macro_rules! signed {
    ($($type:ty: $column_type:ident),*) => {$(scalars! {
        $type, |name| Column::new(name, ColumnType::$column_type),
        |key, out, _| varint::write(key as i64, out),
        |bytes| varint::read(take_integer(bytes)?, 0)?.try_into().ok();
    })*};
}
signed!(i8: Int2, u8: Int2, i16: Int2, u16: Int4, i32: Int4, u32: Int8, i64: Int8, isize: Int8);

scalars! {
    u64, |name| Form::U64.column(name),
    |key, out, _| varint::write_unsigned(key, out),
    |bytes| varint::read_unsigned(take_integer(bytes)?);

    usize, |name| Form::U64.column(name),
    |key, out, _| varint::write_unsigned(key as u64, out),
    |bytes| u64::decode_key(bytes)?.try_into().ok();

    u128, |name| Form::U128.column(name),
    |key, out, _| out.extend_from_slice(&key.to_be_bytes()),
    |bytes| take_array(bytes).map(u128::from_be_bytes);

    i128, |name| Form::I128.column(name),
    |key, out, _| out.extend_from_slice(&(key.cast_unsigned() ^ SIGN_128).to_be_bytes()),
    |bytes| u128::decode_key(bytes).map(|bits| (bits ^ SIGN_128).cast_signed());

    bool, |name| Column::new(name, ColumnType::Bool),
    |key, out, _| out.push(key.into()),
    |bytes| take_array(bytes).and_then(|[byte]| (byte <= 1).then_some(byte == 1));

    f32, |name| Column::new(name, ColumnType::Float4),
    |key, out, floats| encoding::write_fixed(&float::float4_body(key, floats).to_be_bytes(), out),
    |bytes| float::float4_of(u32::from_be_bytes(encoding::take_fixed(bytes)?), Floats::Exact);

    f64, |name| Column::new(name, ColumnType::Float8),
    |key, out, floats| encoding::write_fixed(&float::float8_body(key, floats).to_be_bytes(), out),
    |bytes| float::float8_of(u64::from_be_bytes(encoding::take_fixed(bytes)?), Floats::Exact);
}

#[inline(always)]
fn take_integer<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let first = *bytes.first().filter(|&&first| first != encoding::NULL)?;
    bytes.split_off(..varint::width(first))
}

#[inline(always)]
fn take_array<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

impl<const N: usize> Key for [u8; N] {
    fn key_name() -> String {
        format!("[u8; {N}]")
    }

    fn columns(name: &str) -> Vec<Column> {
        const { assert!(N > 0, "a key needs at least one byte") };
        vec![Form::Bytes(N as u32).column(name)]
    }

    #[inline]
    fn decode_key(bytes: &mut &[u8]) -> Option<[u8; N]> {
        take_array(bytes)
    }
}

impl Key for String {
    fn key_name() -> String {
        "String".to_owned()
    }

    fn columns(name: &str) -> Vec<Column> {
        vec![Column::new(name, ColumnType::Text)]
    }

    #[inline]
    fn decode_key(bytes: &mut &[u8]) -> Option<String> {
        String::from_utf8(Vec::decode_key(bytes)?).ok()
    }

    #[inline]
    fn decode_key_into(&mut self, bytes: &mut &[u8]) -> Option<()> {
        let mut plain = std::mem::take(self).into_bytes();
        plain.decode_key_into(bytes)?;
        String::from_utf8(plain).ok().map(|text| *self = text)
    }
}

impl Key for Vec<u8> {
    fn key_name() -> String {
        "Vec<u8>".to_owned()
    }

    fn columns(name: &str) -> Vec<Column> {
        vec![Column::new(name, ColumnType::Bytea)]
    }

    #[inline]
    fn decode_key(bytes: &mut &[u8]) -> Option<Vec<u8>> {
        let mut plain = Vec::new();
        plain.decode_key_into(bytes).map(|()| plain)
    }

    #[inline]
    fn decode_key_into(&mut self, bytes: &mut &[u8]) -> Option<()> {
        self.clear();
        encoding::take_string(bytes, self)
    }
}

macro_rules! byte_keys {
    ($([$($generics:tt)*] $type:ty => $key:ty, $write:path;)*) => {$(
        impl<$($generics)*> AsKey<$key> for $type {
            #[inline]
            fn write_key(&self, out: &mut KeyBuf, _: Floats) {
                $write(AsRef::<[u8]>::as_ref(self), out);
            }
        }
    )*};
}

byte_keys! {
    [] String => String, encoding::write_string;
    [] &String => String, encoding::write_string;
    [] str => String, encoding::write_string;
    [] &str => String, encoding::write_string;
    [] Vec<u8> => Vec<u8>, encoding::write_string;
    [] &Vec<u8> => Vec<u8>, encoding::write_string;
    [] [u8] => Vec<u8>, encoding::write_string;
    [] &[u8] => Vec<u8>, encoding::write_string;
    [const N: usize] [u8; N] => Vec<u8>, encoding::write_string;
    [const N: usize] &[u8; N] => Vec<u8>, encoding::write_string;
    [const N: usize] [u8; N] => [u8; N], write_as_it_is;
    [const N: usize] &[u8; N] => [u8; N], write_as_it_is;
}

#[inline(always)]
fn write_as_it_is(bytes: &[u8], out: &mut KeyBuf) {
    out.extend_from_slice(bytes);
}
