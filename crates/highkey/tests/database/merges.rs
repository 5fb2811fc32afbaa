//! Snapshots beside spreads and merges.

use super::*;

#[test]
fn a_snapshot_keeps_its_moment_through_spreads_merges_and_reuse() {
    on_both_layouts(|bench| {
        let db = bench.open();
        let index = bench.wide(&db, (0..200).step_by(2));
        index.set_policy("erratic").unwrap();
        let mut moments = Vec::new();
        for round in 0..6 {
            moments.push((db.snapshot().unwrap(), rows(&index)));
            for n in (0..200).map(|n| n * 77 % 200).filter(|n| (n + round) % 5 > 0) {
                match round % 2 {
                    0 => index.insert(key(n), u64::from(n)).unwrap(),
                    _ => index.delete(key(n), u64::from(n)).unwrap(),
                };
            }
        }
        let stats = index.stats().unwrap();
        assert!(!stats.spreads.is_empty() && !stats.merges.is_empty() && stats.inner_merges > 0);
        for (snapshot, expected) in moments {
            assert_eq!(ids(snapshot.scan(&index).unwrap().tids()), expected);
            let backwards = ids(snapshot.scan(&index).unwrap().tids().rev());
            assert!(backwards.iter().rev().eq(&expected));
        }
    });
}
