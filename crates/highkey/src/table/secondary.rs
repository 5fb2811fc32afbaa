//! Secondary indexes, as their users see them.

use std::any::Any;
use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use highkey_core::Result;
use highkey_key::{AsKey, Codec, Key, KeyBuf, Prefix, Schema};
use highkey_nbtree::KeyRange;

use super::{Alone, InSnapshot, KeyBounds, Matches, Scope, Table, keys};
use crate::open_index::state::IndexState;
use crate::table_format::{Part, Role};
use crate::{View, invalid};

/// Finds the rows of a `Table<K, V>` by a key `I` that is worked out from their values. It changes in
/// the same commit as they do. Rows that share a key are in the order of their own.
///
/// ```
/// # let db = highkey::Database::in_memory()?;
/// let people: highkey::Table<u32, (String, u8)> = db.table("people")?;
/// let by_age = people.index("age", |(_, age)| *age)?;
/// people.insert(&1, &("Ada".into(), 36))?;
/// people.insert(&2, &("Bo".into(), 9))?;
/// let adults: Vec<_> = by_age.range(18..)?.collect::<Result<_, _>>()?;
/// assert_eq!(adults, [(1, ("Ada".into(), 36))]);
/// # Ok::<(), highkey::Error>(())
/// ```
pub struct SecondaryIndex<I, K, V, S = Alone> {
    table: Table<K, V, S>,
    index: Arc<IndexState>,
    key: PhantomData<fn() -> I>,
}

impl<K: Key, V: Codec> Table<K, V> {
    /// The secondary index of this name, whose key for a row is what `key_of` makes of its value.
    ///
    /// A new index is built from the rows, durably, while the table's writers wait. The function is not
    /// stored, so make this call each time that the database is opened: until every index is attached
    /// again or [dropped](Self::drop_index), writes fail with
    /// [`Error::IndexNotAttached`](crate::Error::IndexNotAttached). It must always give the same key
    /// for the same value. It must hold no handle on the database, which keeps the function and so would
    /// never close unasked. To change it, drop the index first;
    /// [`Database::check_table`](crate::Database::check_table) finds one that was changed without.
    pub fn index<I: Key>(
        &self,
        name: &str,
        key_of: impl Fn(&V::Borrowed) -> I + Send + Sync + 'static,
    ) -> Result<SecondaryIndex<I, K, V>> {
        self.attach(name, Role::Secondary, move |value| [key_of(value)])
    }

    /// As [`index`](Self::index), but a write that would give a second row the same key fails with
    /// [`Error::NotUnique`](crate::Error::NotUnique). As in SQL, a key is exempt if it is `None`, or is a
    /// tuple with a field that is.
    pub fn unique_index<I: Key>(
        &self,
        name: &str,
        key_of: impl Fn(&V::Borrowed) -> I + Send + Sync + 'static,
    ) -> Result<SecondaryIndex<I, K, V>> {
        self.attach(name, Role::UniqueSecondary, move |value| [key_of(value)])
    }

    /// As [`index`](Self::index), with any number of keys for a row: its tags, or an `Option` to index
    /// only some rows. A scan gives the row once for each of its different keys.
    pub fn multi_index<I: Key, Keys: IntoIterator<Item = I>>(
        &self,
        name: &str,
        keys_of: impl Fn(&V::Borrowed) -> Keys + Send + Sync + 'static,
    ) -> Result<SecondaryIndex<I, K, V>> {
        self.attach(name, Role::Secondary, keys_of)
    }

    /// Removes a secondary index, attached or not, durably.
    pub fn drop_index(&self, name: &str) -> Result<()> {
        self.scope.access().drop_index(name)
    }

    /// The names of the secondary indexes, attached or not, sorted.
    pub fn index_names(&self) -> Vec<String> {
        let parts = self.scope.access().engine().catalog.lock().listings().parts_of(self.name());
        let secondary = parts.iter().filter(|(_, role)| role.is_secondary());
        secondary.map(|(name, _)| name[self.name().len() + 1..].to_owned()).collect()
    }

    fn attach<I: Key, Keys: IntoIterator<Item = I>>(
        &self,
        name: &str,
        role: Role,
        keys_of: impl Fn(&V::Borrowed) -> Keys + Send + Sync + 'static,
    ) -> Result<SecondaryIndex<I, K, V>> {
        let of_bytes =
            move |bytes: &[u8], decoded: &mut Option<Box<dyn Any>>, out: &mut Vec<KeyBuf>| {
                let value = match V::lend(bytes) {
                    Some(value) => value,
                    None => {
                        if !decoded.as_ref().is_some_and(|it| it.is::<V::Item>()) {
                            *decoded = Some(Box::new(V::decode(bytes.into())?));
                        }
                        decoded
                            .as_ref()
                            .and_then(|it| it.downcast_ref::<V::Item>())
                            .expect("just decoded")
                            .borrow()
                    }
                };
                out.extend(keys_of(value).into_iter().map(|key| keys::encoded::<I>(&key)));
                Ok(())
            };
        let schema =
            Schema::new([I::columns("index_key"), K::columns("key")].concat()).map_err(invalid)?;
        let part = Part { key_type: I::key_name(), ..Part::new(self.name(), role) };
        let index = self.scope.access().attach(name, part, &schema, Arc::new(of_bytes))?;
        Ok(SecondaryIndex { table: self.clone(), index, key: PhantomData })
    }
}

impl View {
    /// A secondary index as this view sees it. In a transaction, it follows the transaction's writes.
    pub fn secondary<'a, I, K, V>(
        &'a self,
        index: &'a SecondaryIndex<I, K, V>,
    ) -> SecondaryIndex<I, K, V, InSnapshot<'a>> {
        SecondaryIndex {
            table: self.table(&index.table),
            index: index.index.clone(),
            key: PhantomData,
        }
    }
}

impl<I: Key, K: Key, V: Codec, S: Scope> SecondaryIndex<I, K, V, S> {
    /// The first row with this key, which in a unique index is the only one.
    pub fn get(&self, key: &(impl AsKey<I> + ?Sized)) -> Result<Option<(K, V::Item)>> {
        self.get_all(key)?.next().transpose()
    }

    /// The rows with this key.
    pub fn get_all(&self, key: &(impl AsKey<I> + ?Sized)) -> Result<Matches<I, K, V>> {
        self.scan(KeyRange::prefix(&keys::encoded(key)))
    }

    /// The rows, in the index's order.
    pub fn iter(&self) -> Result<Matches<I, K, V>> {
        self.scan(KeyRange::all())
    }

    /// The rows whose keys in this index are within bounds.
    pub fn range(&self, bounds: impl KeyBounds<I>) -> Result<Matches<I, K, V>> {
        self.scan(bounds.encoded())
    }

    /// The rows whose keys in this index [start](Prefix) with this text, these bytes, or these fields.
    pub fn prefix<How>(&self, start: &(impl Prefix<I, How> + ?Sized)) -> Result<Matches<I, K, V>> {
        self.scan(keys::starting_with(start))
    }

    fn scan(&self, range: KeyRange) -> Result<Matches<I, K, V>> {
        Matches::new(self.table.scope.access(), &self.index, range)
    }
}

impl<I, K, V, S: Clone> Clone for SecondaryIndex<I, K, V, S> {
    fn clone(&self) -> Self {
        SecondaryIndex { table: self.table.clone(), index: self.index.clone(), key: PhantomData }
    }
}

impl<I, K, V, S> fmt::Debug for SecondaryIndex<I, K, V, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecondaryIndex").field("name", &self.index.name).finish_non_exhaustive()
    }
}
