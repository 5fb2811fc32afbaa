//! The table of locks that a connection holds, which every commit sweeps.
//!
//! One huge transaction makes the table large for good. The sweeps after it still take one step for
//! each lock that is held.

use highkey_dynahash::DynaHash;

#[derive(Default)]
struct Lock {
    count: u32,
    /// Whether it outlasts the transaction that took it.
    for_session: bool,
}

#[derive(Default)]
struct Connection {
    locks: DynaHash<u32, Lock>,
}

impl Connection {
    fn lock(&mut self, table: u32) -> &mut Lock {
        let lock = self.locks.entry(table).or_default();
        lock.count += 1;
        lock
    }

    /// Releases the transaction's locks, and returns the steps that it took.
    fn commit(&mut self) -> usize {
        let (mut scan, mut steps) = (self.locks.scan(), 0);
        while let Some(lock) = scan.advance() {
            steps += 1;
            if !lock.get().for_session {
                lock.remove();
            }
        }
        steps
    }
}

fn main() {
    let mut connection = Connection::default();
    connection.lock(0).for_session = true;
    for partition in 1..=10_000 {
        connection.lock(partition);
    }
    println!("a query of every partition: {} steps to commit", connection.commit());

    connection.lock(7);
    assert_eq!(connection.lock(7).count, 2);
    let (steps, room) = (connection.commit(), connection.locks.capacity());
    println!("a query of one: {steps} steps, in a table with room for {room}");
    assert!(steps == 2 && room > 10_000);
    assert!(connection.locks.keys().eq([&0]));
}

#[test]
fn runs() {
    main();
}
