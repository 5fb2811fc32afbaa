//! The starts of keys.

use super::{AsKey, CustomKey};
use crate::{KeyBuf, encoding};

/// The start of a key of type `K`.
///
/// | Key | Its start | `"ada"` finds |
/// |---|---|---|
/// | `String` | the first characters | `"ada"` and `"adam"` |
/// | `Vec<u8>`, `[u8; N]` | the first bytes | |
/// | a tuple | its first field, or a tuple of its first few, each whole | `("ada", 1)`, but not `("adam", 1)` |
///
/// A [`CustomKey`] starts as the key that it is stored as. The compiler infers `How`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not the start of a key of type `{K}`")]
pub trait Prefix<K, How> {
    /// Appends the bytes with which every such key starts, and no other. Returns false if no key
    /// can start so.
    fn encode_prefix(&self, out: &mut KeyBuf) -> bool;
}

/// The ways in which a key can start. No other crate can name them.
pub struct Text;
pub struct Bytes;
pub struct FixedBytes;
pub struct Fields<const N: usize>;

/// A key that can start in this way.
pub trait Starts<How> {
    /// Its first fields, if it has fields, or the whole of a key of fixed length.
    type With;
}

macro_rules! starts {
    ($([$($generics:tt)*] $key:ty, $how:ty, $with:ty;)*) => {$(
        impl<$($generics)*> Starts<$how> for $key {
            type With = $with;
        }
    )*};
}

starts! {
    [] String, Text, ();
    [] Vec<u8>, Bytes, ();
    [const N: usize] [u8; N], FixedBytes, [u8; N];
    [A, B] (A, B), Fields<1>, A;
    [A, B, C] (A, B, C), Fields<1>, A;
    [A, B, C] (A, B, C), Fields<2>, (A, B);
    [A, B, C, D] (A, B, C, D), Fields<1>, A;
    [A, B, C, D] (A, B, C, D), Fields<2>, (A, B);
    [A, B, C, D] (A, B, C, D), Fields<3>, (A, B, C);
    [A, B, C, D, E] (A, B, C, D, E), Fields<1>, A;
    [A, B, C, D, E] (A, B, C, D, E), Fields<2>, (A, B);
    [A, B, C, D, E] (A, B, C, D, E), Fields<3>, (A, B, C);
    [A, B, C, D, E] (A, B, C, D, E), Fields<4>, (A, B, C, D);
    [A, B, C, D, E, F] (A, B, C, D, E, F), Fields<1>, A;
    [A, B, C, D, E, F] (A, B, C, D, E, F), Fields<2>, (A, B);
    [A, B, C, D, E, F] (A, B, C, D, E, F), Fields<3>, (A, B, C);
    [A, B, C, D, E, F] (A, B, C, D, E, F), Fields<4>, (A, B, C, D);
    [A, B, C, D, E, F] (A, B, C, D, E, F), Fields<5>, (A, B, C, D, E);
}

impl<How, T: CustomKey<Stored: Starts<How>>> Starts<How> for T {
    type With = <T::Stored as Starts<How>>::With;
}

macro_rules! fields {
    ($($count:literal)*) => {$(
        impl<K: Starts<Fields<$count>>, Q: AsKey<K::With> + ?Sized> Prefix<K, Fields<$count>> for Q {
            #[inline]
            fn encode_prefix(&self, out: &mut KeyBuf) -> bool {
                self.encode_key(out);
 true
            }
        }
    )*};
}
fields!(1 2 3 4 5);

impl<K: Starts<Text>, Q: AsRef<str> + ?Sized> Prefix<K, Text> for Q {
    #[inline]
    fn encode_prefix(&self, out: &mut KeyBuf) -> bool {
        encoding::write_string_start(self.as_ref().as_bytes(), out);
        true
    }
}

impl<K: Starts<Bytes>, Q: AsRef<[u8]> + ?Sized> Prefix<K, Bytes> for Q {
    #[inline]
    fn encode_prefix(&self, out: &mut KeyBuf) -> bool {
        encoding::write_string_start(self.as_ref(), out);
        true
    }
}

impl<K: Starts<FixedBytes>, Q: AsRef<[u8]> + ?Sized> Prefix<K, FixedBytes> for Q {
    #[inline]
    fn encode_prefix(&self, out: &mut KeyBuf) -> bool {
        // One that is too long could otherwise match what follows the key, in a secondary index.
        out.extend_from_slice(self.as_ref());
        self.as_ref().len() <= size_of::<K::With>()
    }
}
