//! Where a table is used: alone, in a snapshot or in a transaction.

use std::sync::Arc;

use crate::engine::Engine;
use crate::open_table::TableState;
use crate::{Index, View};

/// Where a [`Table`](super::Table) is used. A function that takes `&Table<K, V, impl Scope>` can read
/// in any of the three.
pub trait Scope: Clone {
    /// Its result cannot be named outside the crate, which seals this trait.
    #[doc(hidden)]
    fn access(&self) -> Access<'_>;
}

/// A [`Scope`] in which a table can be written.
#[diagnostic::on_unimplemented(message = "a table cannot be written through a snapshot")]
pub trait WriteScope: Scope {}

/// Each call is atomic by itself. The table is owned, and keeps its database open.
#[derive(Clone)]
pub struct Alone(pub(super) Handle);

/// Calls read what a [`Snapshot`](crate::Snapshot), or any other [`View`], sees.
#[derive(Clone, Copy)]
pub struct InSnapshot<'a>(pub(super) Access<'a>);

/// Calls are part of a [`Transaction`](crate::Transaction).
#[derive(Clone, Copy)]
pub struct InTransaction<'a>(pub(super) Access<'a>);

impl Scope for Alone {
    #[inline(always)]
    fn access(&self) -> Access<'_> {
        Access { table: &self.0, view: None }
    }
}

impl Scope for InSnapshot<'_> {
    #[inline(always)]
    fn access(&self) -> Access<'_> {
        self.0
    }
}

impl Scope for InTransaction<'_> {
    #[inline(always)]
    fn access(&self) -> Access<'_> {
        self.0
    }
}

impl WriteScope for Alone {}
impl WriteScope for InTransaction<'_> {}

#[derive(Clone)]
pub(super) struct Handle {
    pub(super) rows: Index,
    pub(super) state: Arc<TableState>,
}

/// A table of bytes in one scope. All that does not depend on the types is done through this.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub(super) table: &'a Handle,
    pub(super) view: Option<&'a View>,
}

impl<'a> Access<'a> {
    #[inline(always)]
    pub(super) fn state(self) -> &'a Arc<TableState> {
        &self.table.state
    }

    #[inline(always)]
    pub(super) fn engine(self) -> &'a Engine {
        self.table.rows.db.engine()
    }

    #[inline(always)]
    pub(super) fn within<'v>(self, view: &'v View) -> Access<'v>
    where
        'a: 'v,
    {
        Access { table: self.table, view: Some(view) }
    }
}
