use std::collections::BTreeSet;

use highkey_bench_harness::workloads::Workload;

fn csv(name: &str, rows: usize) -> String {
    let mut out = Vec::new();
    Workload::named(name).unwrap().with_rows(rows).write_csv(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn every_pattern_fits_its_schema_and_repeats_with_its_seed() {
    for workload in Workload::all().map(|workload| workload.with_rows(2000)) {
        assert_eq!(workload.keys().count(), 2000, "{}", workload.name());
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
    assert_eq!([0, 128, 129, 1025].map(|line| lines[line]), ["w,item", "1,128", "2,1", "1,129"]);
    assert!(csv("places", 100).contains(",\n"));
}
