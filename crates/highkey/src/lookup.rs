//! What an index and a view both need to start a read and to hand over what it found.

use std::cell::RefCell;
use std::ops::{Bound, RangeBounds};

use highkey_core::{Result, Tid};
use highkey_key::{FromValues, KeyBuf, Schema, ToValues};
use highkey_nbtree::KeyRange;
use highkey_page::Entries;

use crate::invalid;

#[inline]
pub(crate) fn encode_prefix(schema: &Schema, leading: impl ToValues) -> Result<KeyBuf> {
    let mut encoded = KeyBuf::new();
    schema.encode_prefix(leading, &mut encoded).map_err(invalid)?;
    Ok(encoded)
}

#[inline]
pub(crate) fn encode_range<K: ToValues>(
    schema: &Schema,
    bounds: &impl RangeBounds<K>,
) -> Result<KeyRange> {
    let mut keys = [KeyBuf::new(), KeyBuf::new()];
    let (start, end) = (bounds.start_bound(), bounds.end_bound());
    for (bound, key) in [start, end].into_iter().zip(&mut keys) {
        if let Bound::Included(values) | Bound::Excluded(values) = bound {
            schema.encode_prefix(values, key).map_err(invalid)?;
        }
    }
    Ok(KeyRange::new(start.map(|_| &keys[0][..]), end.map(|_| &keys[1][..])))
}

/// The included columns of the entry that `find` copies, if it finds one. It seldom allocates.
#[inline]
pub(crate) fn first_value<T: for<'a> FromValues<'a>>(
    schema: &Schema,
    find: impl FnOnce(&mut Entries) -> Result<Option<Tid>>,
) -> Result<Option<T>> {
    thread_local!(static SPARE: RefCell<Entries> = RefCell::default());
    let mut found = SPARE.try_with(RefCell::take).unwrap_or_default();
    found.clear();
    find(&mut found)?;
    let value =
        found.get(0).map(|entry| schema.decode_included_as(entry.included).map_err(invalid));
    let value = value.transpose();
    let _ = SPARE.try_with(|spare| spare.replace(found));
    value
}
