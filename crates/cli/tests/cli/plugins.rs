//! Policies in libraries: good, faulty and broken.
#![cfg(unix)]

use std::fs;

use highkey_plugin_fixtures::build_c;

use crate::rig::Rig;

const EXAMPLE: &str = include_str!("../../../plugin/examples/after_new.c");

/// Builds a library in the folder `plugins`, and returns its path from the rig's.
fn build(rig: &Rig, source: &str) -> String {
    fs::create_dir(rig.path("plugins")).unwrap();
    let library = build_c(&rig.path("plugins"), "mine", source).unwrap();
    library.strip_prefix(rig.folder()).unwrap().display().to_string()
}

#[test]
fn a_library_is_used_by_its_path_or_loaded_and_named() {
    let rig = Rig::new();
    let library = build(&rig, EXAMPLE);
    let ways = [
        format!("--policy {library}"),
        format!("--plugin {library} --policy after-new"),
        "--plugin plugins --policy after-new".into(),
    ];
    for way in ways {
        let results = rig.results(&format!("orders.csv --key shop,id {way}"));
        assert!(results[0]["splits"]["after-new"].as_u64() > Some(0), "{way}");
    }
    let listing = rig.succeed("policies --plugin plugins").out;
    assert!(["after-new", &library, "single-value:fill=96"].iter().all(|s| listing.contains(s)));
}

#[test]
fn a_policys_faults_are_reported_and_the_chain_goes_on() {
    let rig = Rig::new();
    let library = build(&rig, &EXAMPLE.replace("HIGHKEY_SPLIT", "77"));
    let line = format!("compare orders.csv --key shop,id --policy {library} --policy default");
    let ended = rig.succeed(&format!("{line} --format json"));
    assert!(
        ended.err.contains("`after-new` gave an answer with the unknown tag 77"),
        "{}",
        ended.err
    );
    let results = &ended.json()["results"];
    assert!(results[0]["policy_faults"].as_u64() > Some(0));
    assert_eq!(results[0]["pages"], results[1]["pages"]);
}

#[test]
fn a_broken_library_is_refused_by_name() {
    let rig = Rig::new();
    let whole = fs::read(rig.path(&build(&rig, "int nothing;"))).unwrap();
    rig.write("cut.so", &whole[..whole.len() / 2]);
    rig.write("bare.so", whole);
    rig.write("text.so", "not a library");
    for library in ["cut.so", "bare.so", "text.so", "absent.so"] {
        for option in ["--policy", "--plugin"] {
            rig.refuse(&format!("compare orders.csv --key id {option} ./{library}"), 1, &[library]);
        }
    }
    fs::create_dir(rig.path("none")).unwrap();
    rig.refuse("policies --plugin none", 1, &["no library"]);
}
