//! Pages as text. Unless a row id is written, rows arrived from left to right and the new one last.

use highkey_policy::testing::{self, Page, check_aim};
use highkey_policy::{Answer, SplitPolicy};

use super::Adaptive;

#[track_caller]
fn check(facts: &str, items: &str) {
    testing::check::<Adaptive>("", facts, items);
}

/// Items `{prefix}{key}`, whose row ids start at `first` and change by `step` from key to key.
fn dated(prefix: &str, keys: impl IntoIterator<Item = i64>, first: i64, step: i64) -> String {
    let items = keys.into_iter().zip(0..);
    items.map(|(key, n)| format!("{prefix}{key}@{} ", first + n * step)).collect()
}

/// As [`dated`], for keys that arrived from right to left, the first of them as row 998.
fn falling(prefix: &str, keys: impl IntoIterator<Item = i64>) -> String {
    dated(prefix, keys, 998, -1)
}

#[test]
fn an_ascending_run_leaves_pages_at_the_fill_factor() {
    check("", "1..90 | 91..100 *101");
    check("fill=70", "1..70 | 71..100 *101");
    check("fill=100", "1..100 | *101");
    check("fill=20", "1..50 | 51..100 *101");
    check("", "1..9/800 | 10/800 *11/800");
}

#[test]
fn a_descending_run_mirrors_it() {
    check("", &format!("*0 {}| {}", falling("", 1..=10), dated("", 11..=100, 988, -1)));
}

#[test]
fn row_ids_may_fall_or_have_gaps() {
    check("", &format!("{}| {}*101@899", dated("", 1..=90, 999, -1), dated("", 91..=100, 909, -1)));
    let block = |n: i64| dated("", n * 10 + 1..=n * 10 + 10, n * 291, 1);
    check("", &format!("{}| {}*101", (0..9).map(block).collect::<String>(), block(9)));
    // Falling ids put each duplicate before its equals.
    check("", "*7@0 7x10 | 7x90");
}

#[test]
fn rows_ahead_of_a_run_are_carried_if_few_and_shed_if_many() {
    check("", "1..90 | 91..95 *96 200x5@0");
    check("", "1..54 *55 | 200x46@0");
}

#[test]
fn a_run_that_has_lasted_longer_sheds_sooner() {
    let young = dated("", 1..=79, 1, 1);
    check("", &format!("{young}| *80 200x21@0"));
    let old = dated("", 1..=79, 100_000, 1);
    check("", &format!("{old}*80 | 200x21@0"));
}

#[test]
fn a_descending_run_keeps_its_next_keys_right_of_the_pivot() {
    check("", &format!("1,1x40@0 | *2,0 {}", falling("2,", 1..=60)));
    check("", &format!("1x39@0 | 2@0 *10 {}", falling("", 11..=70)));
}

#[test]
fn several_runs_are_parted_at_the_head_nearest_the_middle() {
    let (a, b) = (dated("", 1..=20, 0, 30), dated("", 101..=140, 0, 15));
    check("", &format!("{a}{b}| {}*300", dated("", 201..=240, 0, 15)));
}

#[test]
fn a_burst_only_leans_the_cut() {
    let old = |keys| dated("", keys, 0, 1);
    let items = format!("{}{}*90 {}", old(1..=44), dated("", 50..=64, 9000, 1), old(95..=98));
    check_aim::<Adaptive>("", "", &items, 0.625);
    check("rightmost", &items);
}

#[test]
fn late_rows_are_left_room() {
    // Every other key arrives this many places late.
    for delay in [24, 48, 64] {
        let tid = |key: usize| key + key % 2 * delay;
        let arrived: Vec<_> = (0..200).filter(|&key| tid(key) < 200).collect();
        let items: String = arrived.iter().map(|&key| format!("{key}@{} ", tid(key))).collect();
        let page = Page::parse("", &format!("{items}*200"));
        let Answer::Split(cut) = Adaptive.choose(&page.view(), 0.5) else { panic!("it passed") };
        // In the end the left page holds every key below the first right one.
        let fill = arrived[cut] as f64 / arrived.len() as f64;
        assert!((0.8..=1.0).contains(&fill), "{delay} places late: {fill}");
    }
}

#[test]
fn without_a_clock_a_new_lowest_key_counts() {
    let items = format!("*0@50 {}", dated("", 1..=100, 1, 1));
    check_aim::<Adaptive>("", "leftmost fill=75", &items, 0.25);
    check("", &items);
}

/// Items `{prefix}{key}`, whose row ids are in no order and on both sides of 50.
fn scattered(prefix: &str, keys: impl IntoIterator<Item = i64>) -> String {
    keys.into_iter().map(|key| format!("{prefix}{key}@{} ", key * 37 % 101)).collect()
}

#[test]
fn without_a_clock_a_key_that_extends_its_group_shows_a_run() {
    let of = |group, keys| scattered(&format!("{group},"), keys);
    check("high=2,1", &format!("{}| {}*1,101@50", of(1, 1..=90), of(1, 91..=100)));
    check("", &format!("*1,0@50 {}| {}", of(1, 1..=10), of(1, 11..=100)));
    // Rows ahead of it are carried if few and shed if many.
    check("", &format!("{}| *1,81@50 {}", of(1, 1..=80), of(2, 1..=20)));
    check("", &format!("{}*1,61@50 | {}", of(1, 1..=60), of(2, 1..=40)));
    check("", &format!("{}| *2,0@50 {}", of(1, 1..=40), of(2, 1..=60)));
    // Groups behind it are parted where two meet.
    check("", &format!("{}{}| {}*3,41@50", of(1, 1..=20), of(2, 1..=40), of(3, 1..=40)));
}

#[test]
fn a_place_that_chance_or_updates_explain_shows_no_run() {
    let of = |group, keys| scattered(&format!("{group},"), keys);
    // The group is small, goes on past the page, has few keys, or only gains another version.
    check("", &format!("{}*1,21@50 {}", of(1, 1..=20), of(2, 1..=80)));
    check("high=1,200", &format!("{}*1,101@50", of(1, 1..=100)));
    check("high=2,1", "1,1x50@0 1,2x50@60 *1,3@55");
    check("high=2,1", &format!("{}*1,99@50", of(1, 1..=99)));
    check("", &format!("{}*1,51@50 {}", of(1, 1..=50), of(1, 52..=100)));
}

#[test]
fn a_reused_row_id_does_not_turn_an_old_run_round() {
    let old = |prefix, keys| dated(prefix, keys, 10, 1);
    check("", &format!("{}*101@5", old("", 1..=100)));
    let rest = dated("1,", 91..=100, 100, 1);
    check("high=2,1", &format!("{}| {rest}*1,101@5", old("1,", 1..=90)));
}

#[test]
fn passes_where_the_rest_of_the_chain_knows_better() {
    check("rightmost", "1..100 *101");
    check("inner", "1..100 *101");
    check("", "1..100");
    check("", "7x100 *7");
    check("", &format!("7@0 *7@5 {}", dated("", [7; 99], 10, 10)));
    check("", "7@0#200/1200 7@200#200/1200 *7");
    check("", "1 2 3 *4");
}

#[test]
fn passes_on_keys_in_no_order() {
    for stride in [23, 37, 44, 59, 73] {
        let items: String = (1..=100).map(|key| format!("{key}@{} ", key * stride % 101)).collect();
        check("", &format!("{items}*101"));
    }
}

#[test]
fn the_whole_range_of_row_ids_is_safe() {
    let last = u64::MAX - 1;
    check("", &format!("1x50@0 2x50@{} *3@{last}", last - 1));
    check("", &format!("*0@0 1x50@{last} 2x50@{last}"));
}
