//! The exact bytes and limits of the format.

use highkey_core::{Error, Tid};
use highkey_key::{KeyBuf, ToValues};
use highkey_page::*;
use rand::SeedableRng;
use rand_pcg::Pcg64;

use crate::level::{Level, Row};

fn row(layout: &Postgres, values: impl ToValues, tid: u64) -> Row {
    let mut key = KeyBuf::new();
    layout.schema().encode_key(values, &mut key).unwrap();
    Row { key: key.to_vec(), tid: Tid(tid), included: Vec::new() }
}

#[track_caller]
fn check(schema: &str, values: impl ToValues + Copy, tids: &[u64], expected: &str) {
    let (layout, mut pages) = (Postgres::new(schema.parse().unwrap()), Vec::new());
    let mut builder = layout.builder(BuildLevel::Leaves, 90);
    for &tid in tids {
        builder.push(NewItem::Entry(row(&layout, values, tid).entry()), &mut pages);
    }
    builder.finish(&mut pages);
    let tuple = &pages[0].bytes()[pages[0].hole().end..Postgres::LINKS_AT];
    let hex: String = tuple.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(hex, expected.replace(' ', ""));
}

#[test]
fn tuples_are_aligned_and_flagged_as_a_server_does() {
    check("a:int4", 7, &[292], "0000 0100 0200 1000 07000000 00000000");
    check("a:int2,b:int8", (1, -1), &[0], "000000000100 1800 0100000000000000 ffffffffffffffff");
    check("a:text,b:int4", ("hi", 2), &[0], "000000000100 1040 07686900 02000000");
    let null = (None::<i32>, "a");
    check("a:int4,b:text", null, &[0], "000000000100 18c0 0200000000000000 0561000000000000");
    let list = "0000 1000 0220 2020 0700000000000000 000000000100 000001000100 00000000";
    check("a:int4", 7, &[0, 291], list);
}

#[test]
fn one_byte_or_one_row_id_too_many_is_refused() {
    let schema = || "a:text".parse().unwrap();
    for (layout, limit) in [(Postgres::new(schema()), 2704), (Postgres::version3(schema()), 2712)] {
        let accept = |len: usize, tid| layout.accept(row(&layout, "x".repeat(len), tid).entry());
        accept(limit - 12, Postgres::MAX_TID.0).unwrap();
        for len in [limit - 11, 100_000] {
            assert!(
                matches!(accept(len, 0), Err(Error::KeyTooLarge { limit: l, .. }) if l == limit)
            );
        }
        let refusal = accept(1, Postgres::MAX_TID.0 + 1).unwrap_err().to_string();
        assert!(refusal.contains("limit of 1249835482844"), "{refusal}");
        assert!(layout.accept(Entry::new(b"", Tid(0))).is_err());
        assert!(layout.probe(Target::Before(b"no end")).is_err());
    }
}

#[test]
fn the_longest_tuples_split_among_the_shortest() {
    let mut rng = Pcg64::seed_from_u64(highkey_core::test_seed());
    let mut level = Level::new(Postgres::new("a:text".parse().unwrap()));
    for tid in 0..600 {
        let text = (tid * 7 % 10).to_string().repeat(if tid % 3 == 0 { 2692 } else { 1 });
        level.insert(&row(&level.layout, text, tid), &mut rng);
    }
    assert_eq!(level.rows().len(), 600);
    for page in level.leaves.iter().chain(&level.parents()) {
        level.layout.validate(page).unwrap();
    }
}

#[test]
fn floats_and_included_columns_rule_out_posting_lists() {
    let deduplicates = |schema: &str| Postgres::new(schema.parse().unwrap()).deduplicates();
    assert!(deduplicates("a:text,b:uuid"));
    assert!(!deduplicates("a:int4,b:float8") && !deduplicates("a:int4;b:int4"));
}

#[test]
fn a_page_of_another_index_is_not_called_damaged() {
    let mut level = Level::new(Postgres::new("a:text".parse().unwrap()));
    level.insert(&row(&level.layout, "x".repeat(600), 0), &mut Pcg64::seed_from_u64(0));
    let page = &mut level.leaves[0];
    for schema in ["a:int8", "a:text,b:int8"] {
        let other = Postgres::new(schema.parse().unwrap());
        assert_eq!(other.examine(page), Err(PageProblem::OtherColumns));
    }
    let length_word = page.hole().end + 8;
    page.bytes_mut()[length_word] |= 2;
    assert_eq!(level.layout.examine(page), Err(PageProblem::Compressed));
}
