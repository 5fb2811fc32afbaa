//! Keys, bounds and prefixes as bytes.

use std::ops::Bound::Excluded;
use std::ops::RangeBounds;

use highkey_key::{AsKey, KeyBuf, Prefix};
use highkey_nbtree::KeyRange;

#[inline(always)]
pub(super) fn encoded<K>(key: &(impl AsKey<K> + ?Sized)) -> KeyBuf {
    let mut out = KeyBuf::new();
    key.encode_key(&mut out);
    out
}

#[inline]
pub(super) fn range_of<K, Q: AsKey<K>>(bounds: &impl RangeBounds<Q>) -> KeyRange {
    let [start, end] = [bounds.start_bound(), bounds.end_bound()].map(|it| it.map(encoded));
    KeyRange::new(start.as_ref().map(|key| &key[..]), end.as_ref().map(|key| &key[..]))
}

pub(super) fn starting_with<K, How>(start: &(impl Prefix<K, How> + ?Sized)) -> KeyRange {
    let mut out = KeyBuf::new();
    match start.encode_prefix(&mut out) {
        true => KeyRange::prefix(&out),
        false => KeyRange::new(Excluded(&out), Excluded(&out)),
    }
}
