//! What the handles on one table share.

pub(crate) mod unused;

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use arc_swap::{ArcSwap, Guard};
use highkey_core::{Error, Result};
use highkey_key::{CodecError, KeyBuf};
use highkey_page::Entry;
use parking_lot::Mutex;

use self::unused::Unused;
use crate::catalog::Catalog;
use crate::open_index::state::IndexState;
use crate::table_format::Reference;

/// The tables that have been opened. There is one state for each, since it knows their indexes.
#[derive(Default)]
pub(crate) struct OpenTables {
    /// Held to create or drop a table. Its holder waits for no reservation, whose own may need it.
    pub(crate) defining: Mutex<()>,
    /// Held briefly, and taken before the catalog's lock.
    pub(crate) by_name: Mutex<BTreeMap<String, Arc<TableState>>>,
}

pub(crate) struct TableState {
    pub(crate) rows: Arc<IndexState>,
    pub(crate) ledger: Arc<IndexState>,
    /// Found, or made, when the first large value needs it.
    pub(crate) values: OnceLock<Arc<IndexState>>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) unused: Unused,
    /// Refuses bytes that are no key. It is known once the table has been opened with its types.
    pub(crate) check_key: OnceLock<CheckKey>,
    /// Held to change `indexes`.
    pub(crate) defining: Mutex<()>,
    indexes: ArcSwap<Indexes>,
}

pub(crate) type CheckKey = fn(&TableState, &[u8]) -> Result<()>;

/// A table's secondary indexes.
#[derive(Clone, Default)]
pub(crate) struct Indexes {
    /// Raised, while the rows' file lock is held exclusively, when one is built. A commit whose
    /// writes were made under an earlier version lacks that index's, and so conflicts.
    pub(crate) version: u64,
    pub(crate) attached: Vec<Attached>,
    /// The names of the others. `None` until the table is first written, since a standby may gain
    /// more until it is promoted.
    pub(crate) unattached: Option<Vec<String>>,
}

#[derive(Clone)]
pub(crate) struct Attached {
    pub(crate) index: Arc<IndexState>,
    pub(crate) keys_of: Arc<KeysOf>,
}

/// Appends the encoded keys that an index has for the value of these bytes. The decoded value is left
/// for the next index.
pub(crate) type KeysOf = dyn Fn(&[u8], &mut Option<Box<dyn Any>>, &mut Vec<KeyBuf>) -> Result<(), CodecError>
    + Send
    + Sync;

impl TableState {
    pub(crate) fn new(
        catalog: &Arc<Catalog>,
        rows: Arc<IndexState>,
        ledger: Arc<IndexState>,
    ) -> Self {
        let (values, unused, check_key, defining, indexes) = Default::default();
        TableState {
            rows,
            ledger,
            values,
            catalog: catalog.clone(),
            unused,
            check_key,
            defining,
            indexes,
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.rows.name
    }

    #[inline]
    pub(crate) fn indexes(&self) -> Guard<Arc<Indexes>> {
        self.indexes.load()
    }

    /// The caller holds `defining`.
    pub(crate) fn change_indexes(&self, change: impl FnOnce(&mut Indexes)) {
        let mut indexes = Indexes::clone(&self.indexes());
        change(&mut indexes);
        self.indexes.store(Arc::new(indexes));
    }

    pub(crate) fn reference_in(&self, row: Entry<'_>) -> Result<Reference> {
        Reference::decode(row.included).ok_or_else(|| {
            let key = self.rows.schema.display_key(row.key);
            self.damaged(format_args!("has a row {key} that names no large value"))
        })
    }

    #[cold]
    pub(crate) fn bad_value(&self, key: &[u8], action: &'static str, cause: CodecError) -> Error {
        let (table, key) = (self.name().to_owned(), self.rows.schema.display_key(key).to_string());
        Error::BadValue { table, key, action, cause: cause.to_string() }
    }

    #[cold]
    pub(crate) fn bad_key(&self, key: &[u8], key_type: &str) -> Error {
        let key = self.rows.schema.display_key(key);
        let problem = format!("has the key {key}, which cannot be read as {key_type}");
        Error::Inconsistent { name: self.name().to_owned(), problem }
    }

    #[cold]
    pub(crate) fn bad_ledger(&self) -> Error {
        self.damaged("has an entry in its ledger that cannot be read")
    }

    #[cold]
    pub(crate) fn damaged(&self, problem: impl Display) -> Error {
        let problem = format!("{problem}; restore from a backup");
        Error::Inconsistent { name: self.name().to_owned(), problem }
    }
}
