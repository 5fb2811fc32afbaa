//! The calls that change a table.

use std::borrow::Borrow;

use highkey_core::Result;
use highkey_key::{AsKey, Codec, Key};
use highkey_nbtree::{Direction, KeyRange};

use super::scope::Access;
use super::{KeyBounds, Table, ValueWriter, WriteScope, keys, rows};

impl<K: Key, V: Codec, S: WriteScope> Table<K, V, S> {
    /// Sets the value of a key. It does not read the old one, so two writers of a key do not conflict,
    /// unless the table has secondary indexes. To see the old value, use [`update`](Self::update).
    ///
    /// A key may take 2,640 bytes, and a value 4 GiB.
    #[inline]
    pub fn insert(&self, key: &(impl AsKey<K> + ?Sized), value: &V::Borrowed) -> Result<()> {
        set::<V>(self.scope.access(), &keys::encoded(key), Some(value))
    }

    /// Removes a key, and returns whether it was there.
    pub fn remove(&self, key: &(impl AsKey<K> + ?Sized)) -> Result<bool> {
        self.scope.access().remove(&keys::encoded(key))
    }

    /// Replaces the value of a key with what `change` makes of it, where `None` is no value. Returns
    /// the new one. Outside a transaction, `change` runs again if another writer gets in between.
    ///
    /// ```
    /// # let db = highkey::Database::in_memory()?;
    /// let hits: highkey::Table<String, u64> = db.table("hits")?;
    /// assert_eq!(hits.update("home", |count| Some(count.unwrap_or(0) + 1))?, Some(1));
    /// # Ok::<(), highkey::Error>(())
    /// ```
    pub fn update(
        &self,
        key: &(impl AsKey<K> + ?Sized),
        mut change: impl FnMut(Option<V::Item>) -> Option<V::Item>,
    ) -> Result<Option<V::Item>> {
        let (table, key) = (self.scope.access(), keys::encoded(key));
        table.atomically(|view| {
            let new = change(get::<V>(table.within(view), &key)?);
            set::<V>(table.within(view), &key, new.as_ref().map(Borrow::borrow)).map(|()| new)
        })
    }

    /// Gives a key the value `new` if it has the value `expected`, where `None` is no value. Otherwise
    /// it changes nothing, and returns the value that it found as the inner error.
    pub fn compare_and_swap(
        &self,
        key: &(impl AsKey<K> + ?Sized),
        expected: Option<&V::Borrowed>,
        new: Option<&V::Borrowed>,
    ) -> Result<Result<(), Option<V::Item>>>
    where
        V::Borrowed: PartialEq,
    {
        let (table, key) = (self.scope.access(), keys::encoded(key));
        table.atomically(|view| match get::<V>(table.within(view), &key)? {
            found if found.as_ref().map(Borrow::borrow) != expected => Ok(Err(found)),
            _ => set::<V>(table.within(view), &key, new).map(Ok),
        })
    }

    /// Removes and returns the row with the lowest key. No two callers get the same row.
    pub fn pop_first(&self) -> Result<Option<(K, V::Item)>> {
        self.scope.access().pop(Direction::Forwards, rows::decode_row::<K, V>)
    }

    /// Removes and returns the row with the highest key.
    pub fn pop_last(&self) -> Result<Option<(K, V::Item)>> {
        self.scope.access().pop(Direction::Backwards, rows::decode_row::<K, V>)
    }

    /// Removes the rows for which `keep` is false, and returns their number. Outside a transaction,
    /// the scan starts again if another writer gets in between.
    ///
    /// This and the next two are one transaction, so the keys of the rows that go must fit its
    /// [memory](crate::Options::with_transaction_bytes).
    pub fn retain(&self, mut keep: impl FnMut(&K, &V::Borrowed) -> bool) -> Result<u64> {
        self.scope.access().remove_where(&KeyRange::all(), |values, row| {
            let key = rows::decode_key(&values.table, row.key)?;
            rows::with_decoded::<V, _>(&values.table, row.key, values.load(row)?, |value| {
                !keep(&key, value)
            })
        })
    }

    /// Removes the rows that [`range`](Self::range) would give, and returns their number.
    pub fn remove_range(&self, bounds: impl KeyBounds<K>) -> Result<u64> {
        self.scope.access().remove_where(&bounds.encoded(), |_, _| Ok(true))
    }

    /// Removes every row. [`Database::drop_table`](crate::Database::drop_table) is faster, and has no
    /// limit.
    pub fn clear(&self) -> Result<()> {
        self.scope.access().remove_where(&KeyRange::all(), |_, _| Ok(true)).map(drop)
    }
}

impl<K: Key, S: WriteScope> Table<K, Vec<u8>, S> {
    /// Starts a value for a key, to be written a part at a time.
    ///
    /// ```
    /// # let db = highkey::Database::in_memory()?;
    /// use std::io::{self, Read};
    ///
    /// let files: highkey::Table<String, Vec<u8>> = db.table("files")?;
    /// let mut writer = files.writer("sevens")?;
    /// io::copy(&mut io::repeat(7).take(1 << 20), &mut writer)?;
    /// writer.finish()?;
    /// assert_eq!(files.reader("sevens")?.map(|reader| reader.len()), Some(1 << 20));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn writer(&self, key: &(impl AsKey<K> + ?Sized)) -> Result<ValueWriter<S>> {
        ValueWriter::new(self.scope.clone(), keys::encoded(key))
    }
}

fn get<V: Codec>(table: Access<'_>, key: &[u8]) -> Result<Option<V::Item>> {
    table.with_value(key, |bytes| rows::decode_value::<V>(table.state(), key, bytes))
}

#[inline]
fn set<V: Codec>(table: Access<'_>, key: &[u8], value: Option<&V::Borrowed>) -> Result<()> {
    let Some(value) = value else { return table.remove(key).map(drop) };
    let mut buffer = Vec::new();
    let bytes =
        V::encode(value, &mut buffer).map_err(|it| table.state().bad_value(key, "encoded", it))?;
    table.put(key, bytes)
}
