use highkey_bench_harness::matrix::{Binding, Plan, Policies};
use highkey_bench_harness::workloads::Workload;
use highkey_core::{Access, CountingLog, MemoryStore, PageId, PageStore, Tid, test_seed};
use highkey_nbtree::{Tree, TreeOptions};
use highkey_page::{Entry, NodeLayout, Packed, Postgres};
use highkey_plugin::{Origin, Registry};

/// The bytes of every page of the workload's index.
fn pages(
    layout: impl NodeLayout,
    workload: &Workload,
    registry: &Registry,
    chain: &str,
) -> Vec<Vec<u8>> {
    let tree =
        Tree::create(layout, MemoryStore::new(), CountingLog::new(), TreeOptions::new()).unwrap();
    tree.set_policy(registry.chain(chain).unwrap());
    for (tid, key) in (0..).zip(workload.keys()) {
        tree.insert(Entry::new(&key, Tid(tid))).unwrap();
    }
    assert_eq!(tree.stats().policy_faults, 0);
    let page = |id| tree.store().read(PageId(id), Access::Normal).unwrap().bytes().to_vec();
    (0..tree.store().page_count()).map(page).collect()
}

#[test]
fn the_postgres_chain_saves_thirty_percent_on_order_line_and_stock() {
    for name in ["order-line", "stock"] {
        let workload = Workload::named(name).unwrap();
        let [default, postgres] = ["default", "postgres"].map(|chain| {
            pages(Packed::new(workload.schema()), &workload, &Registry::builtin(), chain).len()
        });
        assert!(postgres * 100 <= default * 70, "{name}: {postgres} pages against {default}");
    }
}

#[test]
fn a_loaded_plugin_and_its_linked_twin_build_the_same_pages() {
    let policies = Policies::for_plan(&Plan::default(), &[]).unwrap();
    let twins = [Binding::Loaded, Binding::Linked].map(|binding| policies.registry(binding));
    assert!(twins[0].policies().iter().all(|entry| matches!(entry.origin, Origin::Library(_))));
    let names = twins[1].policies().into_iter().map(|entry| entry.definition.name());
    let seed = test_seed();
    for chain in names.chain(twins[1].aliases().iter().map(|alias| alias.name)) {
        for name in ["stock", "low-cardinality:values=3", "places"] {
            let workload = name.parse::<Workload>().unwrap().with_rows(15_000).with_seed(seed);
            let schema = || workload.schema();
            let packed = twins.map(|twin| pages(Packed::new(schema()), &workload, twin, chain));
            let postgres = twins.map(|twin| pages(Postgres::new(schema()), &workload, twin, chain));
            for [loaded, linked] in [packed, postgres] {
                assert!(linked.len() > 4, "{name} hardly split");
                assert!(loaded == linked, "{chain} on {name}");
            }
        }
    }
}
