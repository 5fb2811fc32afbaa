//! A plugin that was built against the first release's header runs in today's host.

use std::fs;

use highkey_plugin::Registry;
use highkey_plugin_fixtures::build_c;
use highkey_policy::{Decision, Definition, Item, PageFacts, Point, Problem, Setting, SplitView};

const PLUGIN: &str = include_str!("v0_1_0/plugin.c");

fn load(source: &str) -> (Registry, Definition) {
    let (folder, registry) = (tempfile::tempdir().unwrap(), Registry::builtin());
    // An include in quotes finds this one before today's.
    let header = include_str!("v0_1_0/highkey_policy.h");
    fs::write(folder.path().join("highkey_policy.h"), header).unwrap();
    let entry = registry.load_library(build_c(folder.path(), "frozen", source).unwrap()).unwrap();
    (registry, entry.definition)
}

/// Decides a page on which no two fields have the same value.
fn decide(registry: &Registry, chain: &str, new_item: Option<usize>) -> Decision {
    let mut page = PageFacts::default();
    (page.level, page.capacity, page.key_columns, page.fill_factor) = (6, 8000, 7, 0.75);
    (page.columns_shared_with_high_key, page.leftmost, page.new_item) = (5, true, new_item);
    let items =
        [Item { lowest_tid: 11, highest_tid: 1 << 40, size: 13, rows: 14, shared_columns: 15 }; 4];
    let points = [1, 2, 3].map(|first_right| Point {
        first_right,
        left_free: 21,
        right_free: 22,
        kept_columns: 23,
        pivot_size: 24,
    });
    let keys = ["ant", "bee", "cat", "dog"].map(Vec::from).to_vec();
    registry.chain(chain).unwrap().decide(&SplitView::new(page, &items, &points, &keys))
}

fn assert_works(registry: &Registry, definition: &Definition) {
    assert_eq!(definition.description(), "Built against version 1");
    let settings = [("answer", "pass", "What to answer"), ("spare", "1", "Unused")];
    assert_eq!(definition.settings(), settings.map(|(a, b, c)| Setting::new(a, b, c)));
    let refusal = registry.chain("frozen:answer=").unwrap_err().to_string();
    assert!(refusal.ends_with("`answer` is empty"), "{refusal}");

    let passed = decide(registry, "frozen", Some(2));
    assert_eq!((passed.decided_by.as_deref(), &*passed.faults), (Some("default"), &[][..]));
    let aimed = decide(registry, "frozen:answer=aim", Some(2));
    assert_eq!((aimed.aimed_by.as_deref(), aimed.aim), (Some("frozen"), 0.25));
    let cut = decide(registry, "frozen:answer=split", Some(2));
    assert_eq!((cut.decided_by.as_deref(), cut.first_right), (Some("frozen"), 1));
    for (new_item, new) in [(Some(2), 2), (None, -1)] {
        let shown = format!(
            "states 1, whole 1, aim 0.5, page 6 8000 7 5 0.75 1 0, new {new}, \
             item 4: 11 1099511627776 13 14 15, point 3: 3 21 22 23 24, key bee 1"
        );
        let echoed = decide(registry, "frozen:answer=echo", new_item);
        assert_eq!(echoed.faults[0].problem, Problem::Panicked(shown));
    }
}

#[test]
fn a_plugin_of_the_first_release_sees_and_answers_what_it_did() {
    let (registry, definition) = load(PLUGIN);
    assert_works(&registry, &definition);
    assert!(definition.only_splits(), "the host read past the descriptor's end");
}

#[test]
fn a_plugin_with_a_longer_descriptor_than_the_host_knows_still_splits() {
    let longer = PLUGIN.replace(".size = sizeof(highkey_descriptor)", ".size = sizeof exported");
    // A kilobyte of zeros stands for fields that the host may gain, and the last word for one more.
    let longer = longer.replace("beyond[4]", "beyond[129]");
    for (fields, only_splits) in [("{0}", true), ("{[128] = 1}", false)] {
        let (registry, definition) = load(&longer.replace("{-1, -1, -1, -1}", fields));
        assert_works(&registry, &definition);
        assert_eq!(definition.only_splits(), only_splits);
    }
}
