//! The hash index alone, over plain memory: no pool, no file and no real log.
//!
//! Two threads index page views by visitor, each through its own session. A vacuum then drops the
//! rows that the table calls dead.

use std::sync::Arc;
use std::thread;

use highkey_core::{CountingLog, MemoryStore, Tid};
use highkey_hash::{HashIndex, HashOptions, Session};
use highkey_key::{KeyBuf, Schema};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const VISITORS: u64 = 5000;
const ROWS: u64 = 4 * VISITORS;

fn key(schema: &Schema, visitor: u64) -> Result<KeyBuf> {
    let mut key = KeyBuf::new();
    schema.encode_key(format!("visitor {visitor}").as_str(), &mut key)?;
    Ok(key)
}

fn main() -> Result<()> {
    let schema: &Schema = &"visitor:text".parse()?;
    let (store, log) = (MemoryStore::new(), CountingLog::new());
    let mut index = HashIndex::create(schema.clone(), store, log, HashOptions::new())?;
    // The older half of the table has expired.
    index.set_visibility(Arc::new(|row: Tid| row.0 < ROWS / 2));
    let index = &index;

    let record = |first: u64| -> Result<()> {
        let mut session = Session::new();
        for row in (first..ROWS).step_by(2) {
            session.insert(&index, &key(schema, row % VISITORS)?, Tid(row))?;
        }
        Ok(session.hand_in()?)
    };
    thread::scope(|scope| {
        let writers = [0, 1].map(|first| scope.spawn(move || record(first)));
        writers.into_iter().try_for_each(|writer| writer.join().expect("no writer panics"))
    })?;
    let shape = index.shape()?;
    println!("{} entries in {} buckets", shape.rows, shape.buckets);

    let visitor = key(schema, 42)?;
    assert_eq!(index.get(&visitor)?, [42, 5042, 10_042, 15_042].map(Tid));
    println!("a vacuum removed {} entries", index.vacuum()?.entries_removed);
    assert_eq!(index.get(&visitor)?, [10_042, 15_042].map(Tid));
    assert!(index.check()?.is_sound());
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
