//! Spans, read sets and recent writes, against sets of every short key.

use std::collections::BTreeSet;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::sync::Arc;

use highkey_conflict::{Keys, ReadSet, RecentWrites, SortedKeys, Span};
use highkey_core::test_seed;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// Few enough that spans often meet, and with the bytes at which a prefix's end carries.
const BYTES: [u8; 4] = [0, 1, 0xFE, 0xFF];

fn every_key() -> Vec<Vec<u8>> {
    let triples = BYTES.into_iter().flat_map(|a| BYTES.map(|b| BYTES.map(|c| vec![a, b, c])));
    triples.flatten().collect()
}

fn bytes(random: &mut Pcg64, len: usize) -> Vec<u8> {
    (0..len).map(|_| BYTES[random.random_range(0..4)]).collect()
}

fn bound<'a>(random: &mut Pcg64, prefix: &'a [u8]) -> Bound<&'a [u8]> {
    match random.random_range(0..21) {
        0 => Unbounded,
        1..10 => Excluded(prefix),
        _ => Included(prefix),
    }
}

fn is_between(key: &[u8], start: Bound<&[u8]>, end: Bound<&[u8]>) -> bool {
    let passes = |bound: Bound<&[u8]>, side| match bound {
        Unbounded => true,
        Included(prefix) => key[..prefix.len()].cmp(prefix) != side,
        Excluded(prefix) => key[..prefix.len()].cmp(prefix) == std::cmp::Ordering::reverse(side),
    };
    passes(start, std::cmp::Ordering::Less) && passes(end, std::cmp::Ordering::Greater)
}

#[derive(Debug)]
struct Listed(BTreeSet<Vec<u8>>);

impl SortedKeys for Listed {
    fn first_from(&self, start: &[u8]) -> Option<&[u8]> {
        self.0.range(start.to_vec()..).next().map(Vec::as_slice)
    }

    fn bytes(&self) -> usize {
        3 * self.0.len()
    }
}

#[test]
fn a_write_conflicts_exactly_if_one_of_its_keys_was_read() {
    let (mut random, keys) = (Pcg64::seed_from_u64(test_seed()), every_key());
    let mut outcomes = [0; 2];
    for _ in 0..2000 {
        let (mut reads, mut read) = (ReadSet::new(), BTreeSet::new());
        for _ in 0..random.random_range(1..6) {
            let lens = [0; 2].map(|_| random.random_range(1..=3));
            let [low, mut high] = lens.map(|len| bytes(&mut random, len));
            high[0] = if random.random() { low[0] } else { high[0] };
            let (start, end) = (bound(&mut random, &low), bound(&mut random, &high));
            reads.add(1, Span::new(start, end));
            read.extend(keys.iter().filter(|key| is_between(key, start, end)).cloned());
        }
        let mut recent = RecentWrites::new(usize::MAX);
        let began = recent.watch();
        keys.iter().for_each(|key| recent.push(1, Keys::one(key)));
        keys.iter().for_each(|key| recent.push(2, Keys::one(key)));
        let found = recent.since(began).filter_map(|write| reads.conflict(write)?.key);
        assert_eq!(found.collect::<Vec<_>>(), Vec::from_iter(read.iter().cloned()));

        let (mark, written): (_, BTreeSet<_>) =
            (recent.end(), (0..3).map(|_| bytes(&mut random, 3)).collect());
        let expected = written.intersection(&read).next().cloned();
        let (first, last) = (written.first().unwrap().clone(), written.last().unwrap().clone());
        let listed = Keys::sorted(Arc::new(Listed(written.clone())));
        assert!(listed.each().eq(&written) && listed.as_range().is_none());
        recent.push(1, listed);
        recent.push(1, Keys::range(&first, &last));
        let found: Vec<_> = recent.since(mark).map(|write| reads.conflict(write)).collect();
        outcomes[usize::from(expected.is_some())] += 1;
        assert_eq!(found[0].clone().map(|it| it.key), expected.map(Some));
        // A span may hold only longer or shorter keys than the model's, so it may conflict alone.
        assert!(found[1].is_some() || read.range(first..=last).next().is_none());
    }
    assert!(outcomes.iter().all(|&count| count > 200), "{outcomes:?}");
}

#[test]
fn reading_the_same_or_adjoining_keys_takes_no_more_memory() {
    let mut reads = ReadSet::new();
    reads.add(1, Span::prefix(&[0]));
    let one_span = reads.bytes();
    (0..200).chain(0..200).for_each(|byte| reads.add(1, Span::prefix(&[byte])));
    assert_eq!(reads.bytes(), one_span);
    reads.add(1, Span::prefix(&[202]));
    assert_eq!(reads.bytes(), 2 * one_span);
}

#[test]
fn writes_are_kept_only_for_watchers_and_a_loss_is_admitted_for_its_space_alone() {
    let mut recent = RecentWrites::new(10_000);
    recent.push(1, Keys::one(b"unwatched"));
    let old = recent.watch();
    assert_eq!(recent.since(old).len(), 0);
    (0..1000).for_each(|_| recent.push(1, Keys::one(b"busy")));
    let new = recent.watch();
    recent.push(2, Keys::one(b"quiet"));
    assert!(recent.since(old).map(|write| write.bytes()).sum::<usize>() <= 10_000);
    assert!(
        !recent.is_complete(1, old) && recent.is_complete(2, old) && recent.is_complete(1, new)
    );

    recent.unwatch(old);
    assert_eq!((recent.start(), recent.since(new).len()), (new, 1));
    recent.unwatch(new);
    assert!(!recent.is_watched() && recent.start() == recent.end());
}

#[test]
fn writes_are_listed_under_former_names_only_while_someone_may_know_them() {
    let mut recent = RecentWrites::new(usize::MAX);
    let write_to = |recent: &mut RecentWrites<u32>, space| {
        let before = recent.end();
        recent.push(space, Keys::one(b"key"));
        recent.since(before).map(|write| write.space).collect::<Vec<_>>()
    };
    recent.rename(0, 1);
    let old = recent.watch();
    recent.rename(1, 2);
    assert_eq!([2, 9].map(|space| write_to(&mut recent, space)), [vec![1, 2], vec![9]]);
    let new = recent.watch();
    recent.rename(2, 3);
    assert_eq!(write_to(&mut recent, 3), [1, 2, 3]);
    recent.unwatch(old);
    assert_eq!(write_to(&mut recent, 3), [2, 3]);
    recent.unwatch(new);
    recent.watch();
    assert_eq!(write_to(&mut recent, 3), [3]);
}

#[test]
fn keys_are_known_either_one_by_one_or_as_a_range() {
    let (one, range) = (Keys::range(b"a", b"a"), Keys::range(b"a", b"b"));
    assert_eq!((one.each().collect(), one.as_range()), (vec![&b"a"[..]], None));
    assert_eq!((range.each().count(), range.as_range()), (0, Some((&b"a"[..], &b"b"[..]))));
}
