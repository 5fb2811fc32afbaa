use std::collections::{BTreeMap, BTreeSet};

use highkey_bench_harness::workloads::{RowIds, Workload};
use highkey_core::test_seed;
use highkey_key::Value;

fn csv(name: &str, rows: usize) -> String {
    let mut out = Vec::new();
    Workload::named(name).unwrap().with_rows(rows).write_csv(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn every_pattern_fits_its_schema_and_repeats_with_its_seed() {
    for workload in Workload::catalogue().map(|workload| workload.with_rows(2000)) {
        assert!(workload.deletes() || workload.keys().count() == 2000, "{}", workload.name());
        assert!(workload.keys().eq(workload.keys()), "{}", workload.name());
    }
    let random = Workload::named("random").unwrap().with_rows(10);
    assert!(random.keys().ne(random.with_seed(2).keys()));
}

#[test]
fn low_cardinality_has_as_many_values_as_asked() {
    let workload = Workload::named("low-cardinality").unwrap().with_rows(30_000);
    assert_eq!(workload.keys().collect::<BTreeSet<_>>().len(), 50);
    assert_eq!(workload.with_cardinality(1000).keys().collect::<BTreeSet<_>>().len(), 1000);
}

#[test]
fn csv_has_a_header_and_empty_fields_for_null() {
    assert_eq!(csv("descending", 3), "id\n3\n2\n1\n");
    let stock = csv("stock", 1025);
    let lines: Vec<_> = stock.lines().collect();
    // Eight warehouses take turns of 128 items, so the first has its second turn at row 1,025.
    assert_eq!([0, 128, 129, 1025].map(|line| lines[line]), ["w,item", "1,128", "2,1", "1,129"]);
    assert!(csv("places", 100).contains(",\n"));
}

fn inserts_and_deletes(name: &str) -> (usize, usize) {
    let workload = name.parse::<Workload>().unwrap().with_rows(40_000);
    let deletes = workload.steps().filter(|step| step.deletes).count();
    (workload.steps().count() - deletes, deletes)
}

#[test]
fn only_present_rows_are_deleted() {
    let seed = test_seed();
    for workload in Workload::catalogue().filter(Workload::deletes) {
        let mut table = BTreeMap::new();
        for step in workload.with_rows(5000).with_seed(seed).steps() {
            if step.deletes {
                assert_eq!(table.remove(&step.tid), Some(step.row), "{}", workload.name());
            } else {
                assert_eq!(table.insert(step.tid, step.row), None, "{}", workload.name());
            }
        }
    }
}

#[test]
fn tpcc_tables_keep_their_proportions_and_the_mix_deletes() {
    // 40,000 order lines make 40 districts of 100 customers, each with an order. 30% of those are
    // undelivered, and the mix adds 4,000 more.
    for (index, rows) in
        [("district", 40), ("customer", 4000), ("order", 4000), ("new-order", 1200)]
    {
        assert_eq!(inserts_and_deletes(&format!("tpcc-{index}:churn=0")), (rows, 0), "{index}");
    }
    let (queued, delivered) = inserts_and_deletes("tpcc-new-order");
    assert_eq!(queued, 1200 + 4000);
    assert!((3000..4200).contains(&delivered), "{delivered}");
    assert_eq!(inserts_and_deletes("tpcc-order-carrier"), (8000 + delivered, delivered));
    assert_eq!(inserts_and_deletes("churn:churn=50"), (60_000, 20_000));
}

#[test]
fn pgbench_updates_two_thirds_of_the_time_within_one_deviation() {
    let steps = Workload::named("pgbench").unwrap().with_rows(8000).steps();
    let central =
        steps.filter(|step| step.deletes && matches!(step.row[0], Value::Int4(3001..=5000)));
    // A normal draw is within one deviation 68.3% of the time, which is about 5,460 of 8,000.
    assert!((5300..5620).contains(&central.count()));
}

#[test]
fn every_order_of_row_ids_is_a_permutation() {
    let seed = test_seed();
    let furthest = |order: RowIds| {
        let ids = order.assign(10_000, seed);
        assert!(ids.iter().copied().collect::<BTreeSet<_>>().into_iter().eq(0..10_000));
        (0..).zip(ids).map(|(place, id)| id.abs_diff(place)).max().unwrap()
    };
    assert_eq!([RowIds::Ascending, RowIds::Reversed].map(furthest), [0, 9999]);
    // A jittered id is late by less than 2,000 places.
    assert!((1..2000).contains(&furthest(RowIds::Jittered)));
    assert!(furthest(RowIds::Shuffled) > 5000);
}

#[test]
fn a_vacuumed_table_fills_its_holes_before_it_grows() {
    for name in ["retention", "queues", "scores"] {
        let workload = format!("{name}:churn=300").parse::<Workload>().unwrap().with_rows(3000);
        let ids: Vec<_> =
            workload.steps().filter(|step| !step.deletes).map(|step| step.tid).collect();
        assert!(ids.len() == 12_000 && ids.iter().all(|&id| id < 4000), "{name}");
        // Between two vacuums the ids rise, and each vacuum can send them back only once.
        let falls = ids.array_windows().filter(|[a, b]| b < a).count();
        assert!((10..=45).contains(&falls), "{name}: {falls}");
    }
}
