//! The buffer that keys are encoded into.

use std::ops::Deref;

use smallvec::SmallVec;

/// Encoded columns. Up to 120 bytes are held inline, so most keys never allocate.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyBuf(pub(crate) SmallVec<[u8; 120]>);

impl KeyBuf {
    /// An empty buffer.
    #[inline]
    pub const fn new() -> Self {
        Self(SmallVec::new_const())
    }

    /// Empties the buffer and keeps its capacity.
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Appends bytes that are already encoded.
    #[inline]
    pub fn extend_from_slice(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    #[inline]
    pub(crate) fn push(&mut self, byte: u8) {
        self.0.push(byte);
    }
}

impl Deref for KeyBuf {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for KeyBuf {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<&[u8]> for KeyBuf {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }
}
