//! Everything that is asked of a server.
//!
//! Invariant: each statement runs in a short read-only transaction with its own timeouts, and the
//! session's state is never changed. So no snapshot or lock outlasts one step, and a connection
//! pooler may stand in between. Names reach a statement only quoted.

mod catalog;
mod definition;
#[cfg(feature = "fuzz")]
pub(crate) mod fuzz;
mod long_values;
mod pages;
mod rows;

use std::time::Duration;

use postgres::{Client, Transaction};

pub(crate) use self::catalog::{Facts, Listed, PageReader};
pub(crate) use self::definition::Definition;
pub(crate) use self::pages::Pages;
pub(crate) use self::rows::Read;
use crate::error::Failure;

pub(crate) struct Session {
    client: Client,
    settings: String,
}

impl Session {
    pub(crate) fn new(client: Client, lock_timeout: Duration, timeout: Duration) -> Session {
        let milliseconds = |time: Duration| time.as_millis().clamp(1, i32::MAX as u128);
        // The search path keeps other users' objects out of our statements, and makes the server
        // print definitions with their schemas. Sorting a table reads it in order, through a small
        // ring of buffers, where an index scan would fetch its pages at random.
        let settings = format!(
            "set transaction isolation level read committed, read only;
             set local search_path = pg_catalog, pg_temp;
             set local lock_timeout = {};
             set local statement_timeout = {};
             set local idle_in_transaction_session_timeout = '1min';
             set local max_parallel_workers_per_gather = 0;
             set local work_mem = '64MB';
             set local jit = off",
            milliseconds(lock_timeout),
            milliseconds(timeout)
        );
        Session { client, settings }
    }

    /// The transaction is rolled back when it is dropped.
    fn begin(&mut self) -> Result<Transaction<'_>, Failure> {
        let mut transaction = self.client.transaction()?;
        transaction.batch_execute(&self.settings)?;
        Ok(transaction)
    }
}

/// An identifier, always in quotes. Control characters are escaped, so it is safe to print.
pub(crate) fn quote(name: &str) -> String {
    let name = name.replace('"', "\"\"");
    if highkey_print::printable(&name) == name {
        return format!("\"{name}\"");
    }
    let escape = |c: char| match c {
        ' '..='~' if c != '\\' => c.to_string(),
        _ => format!("\\+{:06X}", u32::from(c)),
    };
    format!("U&\"{}\"", name.chars().map(escape).collect::<String>())
}

pub(crate) fn qualified(schema: &str, name: &str) -> String {
    format!("{}.{}", quote(schema), quote(name))
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_quoted_whatever_they_hold() {
        assert_eq!(super::qualified("a.b", "x\"; drop"), r#""a.b"."x""; drop""#);
        assert_eq!(super::quote("a\n\\"), r#"U&"a\+00000A\+00005C""#);
    }
}
