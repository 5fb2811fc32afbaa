//! Rust's own types as the keys and values of a table, encoded and decoded with no schema in between.
//!
//! Invariant: a key's bytes are the codes of its [columns](Key::columns). So they sort as the keys do,
//! none starts with another, and tools that know only the schema can show them.

mod codec;
mod prefix;
mod scalars;
mod tuples;

pub use self::codec::{Codec, CodecError};
pub use self::prefix::Prefix;
use crate::float::Floats;
use crate::{Column, KeyBuf};

/// A type that can be the key of a table or of a secondary index.
///
/// | Type | Order |
/// |---|---|
/// | every integer type, `bool` | as [`Ord`] has it |
/// | `f32`, `f64` | by value; the two zeros are one key, and so are all NaNs, above infinity |
/// | `String`, `Vec<u8>`, `[u8; N]` | by bytes, as `Ord` has it |
/// | `Option<T>`, and tuples of two to six | as `Ord` has it |
/// | your own | that of the key which [`CustomKey`] makes of it |
#[diagnostic::on_unimplemented(note = "for a type of your own, implement `CustomKey`")]
pub trait Key: AsKey<Self> + Sized + 'static {
    /// Whether it is one column that is never NULL, so that `None` can be that column's NULL.
    #[doc(hidden)]
    const IS_ONE_VALUE: bool = true;

    /// The name that is stored with a table, to refuse any other type.
    fn key_name() -> String;

    /// The columns in which tools show it. Several are numbered after `name`.
    fn columns(name: &str) -> Vec<Column>;

    /// Reads a key from the front of `bytes`, and moves them past it. `None` if they hold none.
    fn decode_key(bytes: &mut &[u8]) -> Option<Self>;

    /// As [`decode_key`](Self::decode_key), into a key whose memory is used again.
    #[inline]
    fn decode_key_into(&mut self, bytes: &mut &[u8]) -> Option<()> {
        Self::decode_key(bytes).map(|key| *self = key)
    }
}

/// What can stand for the key `K` in a call: `K` itself or a reference to it, `str` for `String`, `[u8]` for `Vec<u8>`,
/// and tuples and options of those, such as `(&str, u64)` for `(String, u64)`.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot stand for a key of type `{K}`")]
pub trait AsKey<K> {
    /// Its second argument cannot be named outside the crate, which seals this trait and [`Key`].
    #[doc(hidden)]
    fn write_key(&self, out: &mut KeyBuf, floats: Floats);

    /// Appends the key's bytes.
    #[inline]
    fn encode_key(&self, out: &mut KeyBuf) {
        self.write_key(out, Floats::Canonical);
    }

    /// Appends bytes that are never compared, and so keep every bit of a float.
    #[inline]
    fn encode_exactly(&self, out: &mut KeyBuf) {
        self.write_key(out, Floats::Exact);
    }
}

/// Makes a type of yours a [`Key`], by saying which other key it is stored as. It sorts as that does.
///
/// ```
/// use highkey_key::CustomKey;
///
/// struct Version { major: u32, minor: u32 }
///
/// impl CustomKey for Version {
///     const NAME: &str = "Version";
///     type Stored = (u32, u32);
///
///     fn to_stored(&self) -> (u32, u32) {
///         (self.major, self.minor)
///     }
///
///     fn from_stored((major, minor): (u32, u32)) -> Option<Version> {
///         Some(Version { major, minor })
///     }
/// }
/// ```
pub trait CustomKey: Sized + 'static {
    /// Stored with the table, so keep it when you rename the type.
    const NAME: &str;

    /// The key that it is stored as.
    type Stored: Key;

    /// What is stored for this key.
    fn to_stored(&self) -> Self::Stored;

    /// The key for what was stored, or `None` if there is none.
    fn from_stored(stored: Self::Stored) -> Option<Self>;
}

impl<T: CustomKey> Key for T {
    const IS_ONE_VALUE: bool = T::Stored::IS_ONE_VALUE;

    fn key_name() -> String {
        format!("{} as {}", T::NAME, T::Stored::key_name())
    }

    fn columns(name: &str) -> Vec<Column> {
        T::Stored::columns(name)
    }

    #[inline]
    fn decode_key(bytes: &mut &[u8]) -> Option<T> {
        T::from_stored(T::Stored::decode_key(bytes)?)
    }
}

impl<T: CustomKey> AsKey<T> for T {
    #[inline]
    fn write_key(&self, out: &mut KeyBuf, floats: Floats) {
        self.to_stored().write_key(out, floats);
    }
}

impl<T: CustomKey> AsKey<T> for &T {
    #[inline]
    fn write_key(&self, out: &mut KeyBuf, floats: Floats) {
        T::write_key(self, out, floats);
    }
}
