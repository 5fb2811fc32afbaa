//! Keys, bounds and prefixes as bytes.

use std::ops::Bound::{self, Excluded};
use std::ops::{
    Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

use highkey_key::{AsKey, KeyBuf, Prefix};
use highkey_nbtree::KeyRange;

#[inline(always)]
pub(super) fn encoded<K>(key: &(impl AsKey<K> + ?Sized)) -> KeyBuf {
    let mut out = KeyBuf::new();
    key.encode_key(&mut out);
    out
}

/// Bounds on keys of type `K`: any of Rust's ranges, or a pair of [`Bound`]s, of what can [stand
/// for](AsKey) such a key. With [`RangeBounds`] in its place, a borrowed bound would be ambiguous.
#[diagnostic::on_unimplemented(message = "`{Self}` is no range of keys of type `{K}`")]
pub trait KeyBounds<K> {
    /// The bounds, encoded.
    #[doc(hidden)]
    fn encoded(&self) -> KeyRange;
}

macro_rules! key_bounds {
    ($($range:ty),*) => {$(
        impl<K, Q: AsKey<K>> KeyBounds<K> for $range {
            #[inline]
            fn encoded(&self) -> KeyRange {
                let bounds: [Bound<&Q>; 2] = [self.start_bound(), self.end_bound()];
                let [start, end] = bounds.map(|bound| bound.map(encoded));
                KeyRange::new(start.as_ref().map(|key| &key[..]), end.as_ref().map(|key| &key[..]))
            }
        }
    )*};
}
key_bounds!(
    Range<Q>,
    RangeInclusive<Q>,
    RangeFrom<Q>,
    RangeTo<Q>,
    RangeToInclusive<Q>,
    (Bound<Q>, Bound<Q>)
);

impl<K> KeyBounds<K> for RangeFull {
    fn encoded(&self) -> KeyRange {
        KeyRange::all()
    }
}

pub(super) fn starting_with<K, How>(start: &(impl Prefix<K, How> + ?Sized)) -> KeyRange {
    let mut out = KeyBuf::new();
    match start.encode_prefix(&mut out) {
        true => KeyRange::prefix(&out),
        false => KeyRange::new(Excluded(&out), Excluded(&out)),
    }
}
