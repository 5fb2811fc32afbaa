//! Which leaves are grouped, and what that saves.

use highkey_core::{Tid, test_seed};
use highkey_page::*;
use rand::prelude::*;
use rand_pcg::Pcg64;

use crate::support::*;

/// Builds full leaves of 5,000 rows. Returns the share that are grouped, and the bytes for each row.
fn built(schema: &str, mut key: impl FnMut(u32) -> Vec<u8>, included: usize) -> (f64, f64) {
    let row = |n| Row { key: key(n), tid: Tid(n.into()), included: vec![7; included] };
    let mut rows: Vec<_> = (0..5000).map(row).collect();
    rows.sort();
    let layout = Packed::new(schema.parse().unwrap());
    let pages = build(&layout, &rows, 100);
    let used: usize = pages.iter().map(|page| Packed::CAPACITY - layout.free_space(page)).sum();
    let grouped = pages.iter().filter(|page| is_grouped(page)).count();
    (grouped as f64 / pages.len() as f64, used as f64 / rows.len() as f64)
}

fn address(n: u32) -> Vec<u8> {
    format!("district {:03}/long street {:02}/house {}.example\0", n % 97, n % 13, n).into()
}

#[test]
fn text_is_stored_as_its_differences() {
    let (grouped, bytes) = built("a:text", address, 0);
    assert!(grouped == 1.0 && bytes < 13.0, "{grouped} grouped, {bytes} bytes a row");
}

#[test]
fn a_few_very_long_keys_cost_only_their_own_bytes() {
    let key = |n| if n % 100 == 0 { [address(n), vec![b'x'; 400]].concat() } else { address(n) };
    let (grouped, bytes) = built("a:text", key, 0);
    assert!(grouped == 1.0 && bytes < 13.0 + 6.0, "{grouped} grouped, {bytes} bytes a row");
}

#[test]
fn small_values_are_grouped_with_their_keys_and_large_ones_are_not() {
    assert_eq!(built("a:text;v:bytea", address, 8).0, 1.0);
    assert_eq!(built("a:text;v:bytea", address, 300).0, 0.0);
}

#[test]
fn keys_that_would_gain_little_are_not_grouped() {
    let mut rng = Pcg64::seed_from_u64(test_seed());
    assert_eq!(built("a:bytea", |_| rng.random::<[u8; 24]>().into(), 0).0, 0.0);
    // They fit in the heads.
    assert_eq!(built("a:bytea", |n| u64::from(n).to_be_bytes().into(), 0).0, 0.0);
    // A posting list is as small, and quicker to read.
    assert_eq!(built("a:text", |n| address(n % 5), 0).0, 0.0);
}

#[test]
fn keys_of_integers_are_never_grouped() {
    let key = |n: u32| [n % 50, 7, n].map(u32::to_be_bytes).concat();
    assert_eq!(built("a:int4,b:int4,c:int4", key, 0).0, 0.0);
    assert_eq!(built("a:int4,b:int4,c:timestamp", key, 0).0, 1.0);
}
