//! What an index and a view both need to start a read and to hand over what it found.

use std::cell::RefCell;
use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::ops::{Bound, RangeBounds};

use highkey_core::{Result, Tid};
use highkey_key::{FromValues, KeyBuf, Schema, ToValues};
use highkey_nbtree::KeyRange;
use highkey_page::{Entries, Entry};

use crate::invalid;
use crate::table_format::LARGE;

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
    let [start, end] = &mut keys;
    let start = encode_bound(schema, bounds.start_bound(), Less, start)?;
    Ok(KeyRange::new(start, encode_bound(schema, bounds.end_bound(), Greater, end)?))
}

/// A bound that lies beyond its column includes the column's last value if it lies `outwards` of it.
#[inline(always)]
fn encode_bound<'k>(
    schema: &Schema,
    bound: Bound<impl ToValues>,
    outwards: Ordering,
    key: &'k mut KeyBuf,
) -> Result<Bound<&'k [u8]>> {
    let (Bound::Included(values) | Bound::Excluded(values)) = &bound else {
        return Ok(Bound::Unbounded);
    };
    Ok(match schema.encode_bound(values, key).map_err(invalid)? {
        Equal => bound.map(|_| &key[..]),
        side if side == outwards => Bound::Included(key),
        _ => Bound::Excluded(key),
    })
}

/// Lends an empty list for a lookup to copy its entry to. It seldom allocates.
#[inline(always)]
pub(crate) fn with_spare<T>(work: impl FnOnce(&mut Entries) -> T) -> T {
    thread_local!(static SPARE: RefCell<Entries> = RefCell::default());
    let mut found = SPARE.try_with(RefCell::take).unwrap_or_default();
    found.clear();
    let outcome = work(&mut found);
    let _ = SPARE.try_with(|spare| spare.replace(found));
    outcome
}

/// The included columns of the entry that `find` copies, if it finds one.
#[inline]
pub(crate) fn first_value<T: for<'a> FromValues<'a>>(
    schema: &Schema,
    find: impl FnOnce(&mut Entries) -> Result<Option<Tid>>,
) -> Result<Option<T>> {
    with_spare(|found| {
        find(found)?;
        found.get(0).map(|entry| decode_included(schema, entry)).transpose()
    })
}

/// A table's entry may hold only the place of its value.
#[inline]
pub(crate) fn decode_included<'a, T: FromValues<'a>>(
    schema: &Schema,
    entry: Entry<'a>,
) -> Result<T> {
    if schema.is_of_table() && entry.tid == LARGE {
        let key = schema.display_key(entry.key);
        return Err(invalid(format_args!(
            "the value of {key} is large; read it through its table"
        )));
    }
    schema.decode_included_as(entry.included).map_err(invalid)
}
