//! A small table of users with two indexes, which batches keep in step.
//!
//! Rows are never changed in place. A delete only marks its row dead, and the table's `Visibility`
//! tells the indexes: a dead row's entries hold no unique key, and go at the next vacuum.
//!
//! The rows live in memory, to keep this short. A durable table would sync a row before it commits
//! the batch that indexes it.

use std::path::Path;
use std::sync::{Arc, RwLock};

use highkey::{CheckDepth, Database, Error, Index, IndexOptions, Options, Result, Tid, Visibility};

#[derive(Clone, Debug, PartialEq)]
struct User {
    email: String,
    city: String,
}

/// A row's id is its place in the list, and a dead row is `None`. Ids are never reused.
#[derive(Clone, Default)]
struct Heap(Arc<RwLock<Vec<Option<User>>>>);

// No method holds the lock while it uses an index, since an index asks `is_dead` under a latch.
impl Heap {
    fn push(&self, user: User) -> Tid {
        let mut rows = self.0.write().expect("no holder panics");
        rows.push(Some(user));
        Tid(rows.len() as u64 - 1)
    }

    fn get(&self, row: Tid) -> Option<User> {
        self.0.read().expect("no holder panics").get(row.0 as usize)?.clone()
    }

    fn kill(&self, row: Tid) {
        self.0.write().expect("no holder panics")[row.0 as usize] = None;
    }
}

impl Visibility for Heap {
    fn is_dead(&self, row: Tid) -> bool {
        self.get(row).is_none()
    }
}

struct Users {
    heap: Heap,
    db: Database,
    by_email: Index,
    by_city: Index,
}

impl Users {
    fn create(folder: &Path) -> Result<Users> {
        let heap = Heap::default();
        let db = Options::new()
            .with_visibility("by_email", heap.clone())
            .with_visibility("by_city", heap.clone())
            .open(folder)?;
        let by_email = db.create_index("by_email", IndexOptions::new("email:text").unique())?;
        let by_city = db.create_index("by_city", "city:text")?;
        Ok(Users { heap, db, by_email, by_city })
    }

    /// Adds a row, in place of `old` if that is given. Both indexes change, or neither.
    fn save(&self, old: Option<Tid>, email: &str, city: &str) -> Result<Tid> {
        let row = self.heap.push(User { email: email.into(), city: city.into() });
        let index = || {
            let mut batch = self.db.batch();
            if let Some((old, user)) = old.and_then(|old| Some((old, self.heap.get(old)?))) {
                batch.delete(&self.by_email, user.email.as_str(), old)?;
                batch.delete(&self.by_city, user.city.as_str(), old)?;
            }
            batch.insert(&self.by_email, email, row)?.insert(&self.by_city, city, row)?;
            batch.commit()
        };
        index().inspect_err(|_| self.heap.kill(row))?;
        old.into_iter().for_each(|old| self.heap.kill(old));
        Ok(row)
    }

    /// An index may still hold entries of dead rows, so the table has the last word.
    fn find(&self, index: &Index, value: &str) -> Result<Vec<User>> {
        Ok(index.get_all(value)?.into_iter().filter_map(|row| self.heap.get(row)).collect())
    }

    fn emails_in(&self, city: &str) -> Result<Vec<String>> {
        Ok(self.find(&self.by_city, city)?.into_iter().map(|user| user.email).collect())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let users = Users::create(folder.path())?;
    let ada = users.save(None, "ada@example.com", "London")?;
    let bo = users.save(None, "bo@example.com", "Oslo")?;

    // The address is taken, so the other index does not get the row either.
    let refusal = users.save(None, "ada@example.com", "Lima").expect_err("the address is taken");
    println!("refused: {refusal}");
    assert!(matches!(refusal, Error::DuplicateKey { holder, .. } if holder == ada));
    assert_eq!(users.by_city.get("Lima")?, None);

    users.save(Some(ada), "ada@example.com", "Oslo")?;
    assert_eq!(users.emails_in("Oslo")?, ["bo@example.com", "ada@example.com"]);
    assert_eq!(users.by_city.get("London")?, None);

    // A delete touches no index, and yet frees the address at once.
    users.heap.kill(bo);
    users.save(None, "bo@example.com", "Lima")?;
    assert_eq!(users.find(&users.by_email, "bo@example.com")?[0].city, "Lima");
    assert_eq!(users.emails_in("Oslo")?, ["ada@example.com"]);

    for index in [&users.by_email, &users.by_city] {
        println!("{}: dead entries vacuumed: {}", index.name(), index.vacuum()?.entries_removed);
        assert_eq!(index.shape()?.rows, 2);
        assert!(index.check(CheckDepth::Entries)?.is_sound());
    }
    Ok(users.db.close()?)
}

#[test]
fn runs() {
    main().unwrap();
}
