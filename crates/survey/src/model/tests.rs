//! The model of sizes against the real tree in the `postgres` layout, on the same rows.

use highkey_core::test_seed;
use highkey_key::Schema;
use highkey_lab::{Arm, Layout, Rows, RunOptions};
use highkey_plugin::Registry;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::*;

const ROWS: usize = 20_000;
const TEXT: Storage = Storage::Varying { alignment: 4, packed: true, compressible: true };
const INT8: Storage = Storage::Fixed { width: 8, alignment: 8 };

type Key = (Option<String>, i64);

fn sample_of(keys: &[Key], most_rows: usize) -> Sample {
    let mut sorted: Vec<_> = keys.iter().zip(0..).collect();
    sorted.sort_by_key(|((text, number), _)| (text.is_none(), text, *number));
    let (mut sample, mut last) = (Sample::of_at_most(most_rows, 2), None::<&Key>);
    let mut row = Row { ranks: vec![0, 0], lens: Vec::new() };
    for (key, tid) in sorted {
        row.ranks[0] += u32::from(last.is_none_or(|last| last.0 != key.0));
        row.ranks[1] += u32::from(last != Some(key));
        let len = |text: &String| text.len() + if text.len() < 127 { 1 } else { 4 };
        row.set_values(&[key.0.as_ref().map(|text| TEXT.plain(len(text))), Some(INT8.plain(8))]);
        sample.push(&row, Arrival { tid, ..Arrival::default() });
        last = Some(key);
    }
    sample
}

#[track_caller]
fn check(mut key: impl FnMut(i64, &mut Pcg64) -> Key) {
    let mut rng = Pcg64::seed_from_u64(test_seed());
    let keys: Vec<Key> = (0..ROWS as i64).map(|n| key(n, &mut rng)).collect();
    let mut rows = Rows::new("a:text,b:int8".parse::<Schema>().unwrap());
    keys.iter().for_each(|(text, number)| rows.push_values((text.as_deref(), *number)).unwrap());
    let (sample, mut options) = (sample_of(&keys, ROWS), RunOptions::default());
    options.lookups = 0;
    for (policy, fill_factor, deduplicate) in [("postgres", 90, true), ("auto", 70, false)] {
        let mut arm = Arm::named(Layout::Postgres, policy, &Registry::builtin()).unwrap();
        (arm.fill_factor, arm.deduplicate) = (fill_factor, deduplicate);
        let real = highkey_lab::run(&rows, &arm, &options, |_| ()).unwrap().outcome;
        let settings = Settings { fill_factor, deduplicate, unique: false };
        assert_eq!(Some(sample.rebuilt_pages(settings)), real.rebuilt_pages.map(u64::from));
        // The leaves are the same. Only the inner pages are estimated.
        let pages = replay(&sample.arrivals(ArrivalOrder::RowId), settings, &arm.chain).pages();
        let allowed = (f64::from(real.internal_pages) / 2.0).floor() + 0.01;
        assert!((pages - f64::from(real.pages)).abs() <= allowed, "{pages}, not {}", real.pages);
    }
}

#[test]
fn the_model_gives_the_real_trees_pages() {
    check(|n, _| (Some("up".into()), n));
    check(|n, _| (None, -n));
    check(|_, _| (Some(String::new()), 7));
    check(|n, _| (Some(format!("sensor {}", n % 20)), n));
    check(|_, rng| (rng.random_bool(0.8).then(|| "x".into()), rng.random_range(0..40)));
    check(|_, rng| (Some("long".repeat(rng.random_range(0..100))), rng.random_range(0..9)));
}

#[test]
fn a_sample_is_the_tables_first_rows() {
    let keys: Vec<Key> = (0..ROWS as i64).map(|n| (None, n * 7919 % 10_007)).collect();
    let sample = sample_of(&keys, 4000);
    assert!((3000..=4000).contains(&sample.len()));
    let whole = sample_of(&keys[..sample.len()], ROWS);
    assert_eq!(
        sample.arrivals(ArrivalOrder::RowId).order,
        whole.arrivals(ArrivalOrder::RowId).order
    );
}

#[test]
fn compression_is_estimated_or_refused() {
    // One literal, then three references of 273 bytes and one of 180, with five flag bits.
    assert_eq!(compressed_len(&[b'a'; 1000]), Some(14));
    let mut noise = [0; 1000];
    Pcg64::seed_from_u64(test_seed()).fill(&mut noise[..]);
    assert_eq!(compressed_len(&noise), None);
}
