//! Tables: typed maps from keys to values, with secondary indexes that keep themselves.
//!
//! Start at [`Table`]. The repository's `docs/library.md` is a guide.
//!
//! # Storage
//!
//! A table named `mail` is a few B-trees, which [`Database::index_names`] lists and
//! [`Database::index`] opens for reading, measuring, checking, rebuilding and choosing a split policy.
//!
//! | Tree | Holds |
//! |---|---|
//! | `mail` | the rows, each with its value if the two take at most 2,672 bytes |
//! | `mail#ledger` | the number of rows, and the large values that are to be freed |
//! | `mail#values` | the large values, in chunks; it is made with the first |
//! | `mail/sender` | the secondary index `sender` |

mod attach;
mod check;
mod define;
mod edit;
mod entries;
#[cfg(feature = "serde")]
mod json;
mod keys;
pub(crate) mod large;
mod matches;
mod read;
mod rows;
mod scope;
mod secondary;
mod values;
pub(crate) mod work;
mod write;
mod writer;

use std::fmt;
use std::marker::PhantomData;

use highkey_core::{Error, Result};
use highkey_key::Schema;
pub use highkey_key::{AsKey, Codec, CodecError, CustomKey, Key, Prefix};
use highkey_nbtree::KeyRange;

pub use self::check::TableReport;
#[cfg(feature = "serde")]
pub use self::json::Json;
pub use self::keys::KeyBounds;
pub use self::matches::Matches;
pub use self::rows::Rows;
use self::scope::Handle;
pub use self::scope::{Alone, InSnapshot, InTransaction, Scope, WriteScope};
pub use self::secondary::SecondaryIndex;
pub use self::values::ValueReader;
pub use self::writer::ValueWriter;
use crate::table_format::{Part, Role};
use crate::{Database, Index, Row, Transaction, View, invalid};

/// A map from [keys](Key) to [values](Codec), in the order of the keys. Clones are the same table, and
/// threads may share one.
///
/// It has the same calls in each [`Scope`]:
///
/// | From | Reads see | Writes are |
/// |---|---|---|
/// | [`Database::table`] | the present; a scan sees one moment | atomic each, and durable after the next [`Database::flush`] |
/// | [`View::table`], as in `snapshot.table(&t)` | the snapshot's moment | |
/// | [`Transaction::table`] | the transaction's moment, and its writes | committed together |
///
/// A call that fails has changed nothing, and a transaction can go on after it.
///
/// ```
/// # let db = highkey::Database::in_memory()?;
/// let hits: highkey::Table<String, u64> = db.table("hits")?;
/// hits.insert("home", &1)?;
/// let before = db.snapshot()?;
/// db.transact(|tx| {
///     let count = tx.table(&hits).get("home")?.unwrap_or(0);
///     tx.table(&hits).insert("home", &(count + 1))
/// })?;
/// assert_eq!(hits.get("home")?, Some(2));
/// assert_eq!(before.table(&hits).get("home")?, Some(1));
/// # Ok::<(), highkey::Error>(())
/// ```
pub struct Table<K, V, S = Alone> {
    scope: S,
    types: PhantomData<fn() -> (K, V)>,
}

impl Database {
    /// The table of this name. If there is none it is created, durably, unless the database is
    /// read-only. One that was made with other types is an [`Error::WrongType`].
    pub fn table<K: Key, V: Codec>(&self, name: &str) -> Result<Table<K, V>> {
        let schema = Schema::for_table(K::columns("key"), V::value_columns());
        let wanted = Part {
            key_type: K::key_name(),
            value_type: V::value_name(),
            ..Part::new(name, Role::Rows)
        };
        let state = self.engine().ensure_table(wanted.clone(), &schema.map_err(invalid)?)?;
        let stored = state.rows.settings().0.part.expect("it is a table's");
        if stored.key_type != wanted.key_type || !V::can_read(&stored.value_type) {
            let (stored, wanted) = (stored.to_string(), wanted.to_string());
            return Err(Error::WrongType { name: name.to_owned(), stored, wanted });
        }
        state.check_key.get_or_init(|| |table, key| rows::decode_key::<K>(table, key).map(drop));
        Ok(Table::new(Alone(Handle { rows: Index::new(self, state.rows.clone()), state })))
    }

    /// The names of the tables, sorted.
    pub fn table_names(&self) -> Vec<String> {
        let catalog = self.engine().catalog.lock();
        let is_table = |name: &&String| {
            catalog.listings().part_named(name).is_some_and(|it| it.role == Role::Rows)
        };
        catalog.listings().names().filter(is_table).cloned().collect()
    }

    /// Removes a table with its secondary indexes and its files, durably, in a time that does not depend
    /// on its size. Its handles fail from then on, and older snapshots still have it.
    pub fn drop_table(&self, name: &str) -> Result<()> {
        self.engine().drop_table(name)
    }
}

impl View {
    /// The table as this view sees it.
    #[inline]
    pub fn table<'a, K, V>(&'a self, table: &'a Table<K, V>) -> Table<K, V, InSnapshot<'a>> {
        Table::new(InSnapshot(table.scope.access().within(self)))
    }

    /// For tools, which know no types: the value of a row that this view's scan of a table's
    /// [tree](crate::table#storage) has lent, be it small or large.
    pub fn value_of(&self, rows: &Index, row: Row<'_>) -> Result<ValueReader> {
        let table = self.database().engine().table(rows.name())?;
        let table = Handle { rows: rows.clone(), state: table };
        scope::Access { table: &table, view: Some(self) }.values(self).into_reader(row.encoded())
    }
}

impl Transaction {
    /// The table within this transaction. It costs nothing, and any number may be in use at once.
    #[inline]
    pub fn table<'a, K, V>(&'a self, table: &'a Table<K, V>) -> Table<K, V, InTransaction<'a>> {
        Table::new(InTransaction(table.scope.access().within(self)))
    }
}

impl<K, V, S> Table<K, V, S> {
    #[inline(always)]
    fn new(scope: S) -> Self {
        Table { scope, types: PhantomData }
    }
}

impl<K: Key, V: Codec, S: Scope> Table<K, V, S> {
    /// The table's name.
    pub fn name(&self) -> &str {
        self.scope.access().state().name()
    }

    /// The value of a key.
    #[inline]
    pub fn get(&self, key: &(impl AsKey<K> + ?Sized)) -> Result<Option<V::Item>> {
        let (table, key) = (self.scope.access(), keys::encoded(key));
        table.with_value(&key, |bytes| rows::decode_value::<V>(table.state(), &key, bytes))
    }

    /// What `read` makes of the value of a key. For bytes or text that are kept in their row, this
    /// allocates nothing. `read` is lent a copy in a buffer that is used again, and so holds nobody
    /// up and may use the database.
    #[inline]
    pub fn get_with<T>(
        &self,
        key: &(impl AsKey<K> + ?Sized),
        read: impl FnOnce(&V::Borrowed) -> T,
    ) -> Result<Option<T>> {
        let (table, key) = (self.scope.access(), keys::encoded(key));
        table.with_value(&key, |bytes| rows::with_decoded::<V, T>(table.state(), &key, bytes, read))
    }

    /// The bytes of a key's value, to be read a part at a time.
    pub fn reader(&self, key: &(impl AsKey<K> + ?Sized)) -> Result<Option<ValueReader>> {
        self.scope.access().reader(&keys::encoded(key))
    }

    /// Whether the key has a value.
    pub fn contains_key(&self, key: &(impl AsKey<K> + ?Sized)) -> Result<bool> {
        self.scope.access().contains(&keys::encoded(key))
    }

    /// The number of rows, which is stored. A transaction that asks conflicts if another adds or
    /// removes a row before it commits. Those that do not ask never conflict over it.
    pub fn len(&self) -> Result<u64> {
        self.scope.access().len()
    }

    /// Whether there are no rows. A transaction has then read only as far as the first.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.iter()?.keys().next().transpose()?.is_none())
    }

    /// The row with the lowest key.
    pub fn first(&self) -> Result<Option<(K, V::Item)>> {
        self.iter()?.next().transpose()
    }

    /// The row with the highest key.
    pub fn last(&self) -> Result<Option<(K, V::Item)>> {
        self.iter()?.next_back().transpose()
    }

    /// All the rows.
    pub fn iter(&self) -> Result<Rows<K, V>> {
        Rows::new(self.scope.access(), KeyRange::all())
    }

    /// The rows whose keys are within bounds, as in `5..9` or `("ada", 0)..`. Reversed bounds have none.
    #[inline]
    pub fn range(&self, bounds: impl KeyBounds<K>) -> Result<Rows<K, V>> {
        Rows::new(self.scope.access(), bounds.encoded())
    }

    /// The rows whose keys [start](Prefix) with this text, these bytes, or these fields of a tuple.
    pub fn prefix<How>(&self, start: &(impl Prefix<K, How> + ?Sized)) -> Result<Rows<K, V>> {
        Rows::new(self.scope.access(), keys::starting_with(start))
    }
}

impl<K, V, S: Clone> Clone for Table<K, V, S> {
    fn clone(&self) -> Self {
        Table::new(self.scope.clone())
    }
}

impl<K, V, S: Copy> Copy for Table<K, V, S> {}

impl<K, V, S: Scope> fmt::Debug for Table<K, V, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table")
            .field("name", &self.scope.access().state().name())
            .finish_non_exhaustive()
    }
}
