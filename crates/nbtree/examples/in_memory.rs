//! The tree alone, over plain memory: no pool, no file and no real log.
//!
//! Two threads fill it with readings, under a split policy of its own. It is then read from both
//! ends, trimmed and checked.

use std::thread;

use highkey_core::{CountingLog, MemoryStore, Tid};
use highkey_key::{KeyBuf, Schema, ToValues};
use highkey_nbtree::{CheckDepth, KeyRange, Tree, TreeOptions};
use highkey_page::{Entry, Packed};
use highkey_policy::{Answer, Chain, Point, SplitPolicy, SplitView};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const TICKS: i32 = 20_000;

/// Each sensor's ticks ascend, so the room left of a new reading would never be used.
struct AfterNewItem;

impl SplitPolicy for AfterNewItem {
    fn choose(&self, view: &SplitView<'_>, _aim: f64) -> Answer {
        let Some(new) = view.page().new_item else { return Answer::Pass };
        // Just after it, or as near to that as leaves room for the high key.
        let cut = view.points().iter().rfind(|point| point.first_right as usize <= new + 1);
        cut.map_or(Answer::Pass, Point::split)
    }
}

/// A whole key, or its leading columns.
fn encode(schema: &Schema, values: impl ToValues) -> Result<KeyBuf> {
    let mut key = KeyBuf::new();
    schema.encode_prefix(values, &mut key)?;
    Ok(key)
}

fn main() -> Result<()> {
    let schema: &Schema = &"sensor:text,tick:int4".parse()?;
    let layout = Packed::new(schema.clone());
    let tree = &Tree::create(layout, MemoryStore::new(), CountingLog::new(), TreeOptions::new())?;
    tree.set_policy(Chain::new().then("after-new-item", AfterNewItem));

    let record = |sensor: &str| -> Result<()> {
        for tick in 0..TICKS {
            tree.insert(Entry::new(&encode(schema, (sensor, tick))?, Tid(tick as u64)))?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let writers = ["attic", "cellar"].map(|sensor| scope.spawn(move || record(sensor)));
        writers.into_iter().try_for_each(|writer| writer.join().expect("no writer panics"))
    })?;
    let shape = tree.shape()?;
    println!("{} entries, in leaves that are {:.0}% full", shape.rows, shape.leaf_density);
    println!("splits were decided by {:?}", tree.stats().splits);
    assert!(shape.leaf_density > 80.0);

    assert_eq!(tree.first(&encode(schema, ("cellar", 42))?)?, Some(Tid(42)));
    let attic = KeyRange::prefix(&encode(schema, "attic")?);
    let mut cursor = tree.scan(attic.clone());
    let latest = cursor.next_back()?.ok_or("the attic has readings")?;
    println!("the attic's latest is {}", schema.display_key(latest.key));
    assert_eq!(schema.decode_key_as::<(String, i32)>(latest.key)?.1, TICKS - 1);

    let trimmed = tree.delete_range(&attic)?;
    println!("removing the attic freed {} pages", trimmed.pages_freed);
    let report = tree.check(CheckDepth::Entries)?;
    assert!(report.is_sound() && report.entries == TICKS as u64);
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
