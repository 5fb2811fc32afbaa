//! Spreads and merges that come from a plugin in C, sound or not.
#![cfg(unix)]

use highkey_plugin::Registry;
use highkey_plugin_fixtures::build_c;
use highkey_policy::testing::{Leaves, Page};
use highkey_policy::{Chain, Decision, Merge, Problem};

const NEIGHBOUR: &str = include_str!("../examples/neighbour.c");

fn load(source: &str) -> Chain {
    let folder = tempfile::tempdir().unwrap();
    let library = build_c(folder.path(), "neighbour", source).unwrap();
    Registry::builtin().chain(&library.display().to_string()).unwrap()
}

fn when_full(chain: &Chain, leaves: &str) -> Decision {
    let (page, leaves) = (Page::parse("", "1 2 *3 4 5 6"), Leaves::parse("", leaves));
    chain.decide_leaf(&page.view(), &leaves.view(), |_| true)
}

#[test]
fn a_plugin_in_c_spreads_and_merges() {
    let chain = load(NEIGHBOUR);
    assert!(!chain.definitions().next().unwrap().only_splits());
    let spread = when_full(&chain, "100 50").spread.unwrap();
    assert_eq!((spread.siblings, spread.new_page, spread.boundaries()), (1, false, &[0.75][..]));
    for leaves in ["100 90", "100"] {
        assert_eq!(when_full(&chain, leaves).decided_by.as_deref(), Some("default"));
    }
    for (facts, leaves, merge) in [
        ("", "20 40", Merge::Into { siblings: 1, fullest: 0.7 }),
        ("", "20 55", Merge::Keep),
        ("vacuum fill=80", "20 55", Merge::Into { siblings: 1, fullest: 0.8 }),
    ] {
        assert_eq!(chain.decide_merge(&Leaves::parse(facts, leaves).view()).merge, merge);
    }
}

#[test]
fn an_illegal_move_is_a_fault_and_the_chain_goes_on() {
    for (edits, problem) in [
        ([(".siblings = 1", ".siblings = 0"); 2], Problem::IllegalSiblings(0)),
        ([(".siblings = 1", ".siblings = 2"); 2], Problem::IllegalSiblings(2)),
        ([(".siblings = 1", ".siblings = -1"); 2], Problem::IllegalSiblings(usize::MAX)),
        ([("{each}", "{-1}"), (".fullest = fullest", ".fullest = -1")], Problem::BadAim(-1.0)),
        ([("HIGHKEY_SPREAD", "HIGHKEY_SPLIT"), ("HIGHKEY_MERGE", "2")], Problem::UnknownTag(2)),
    ] {
        let edit = |source: String, &(old, new): &(&str, &str)| source.replace(old, new);
        let chain = load(&edits.iter().fold(NEIGHBOUR.to_owned(), edit));
        let full = when_full(&chain, "100 50");
        assert_eq!((full.spread, full.first_right, &full.faults[0].problem), (None, 3, &problem));
        let sparse = chain.decide_merge(&Leaves::parse("", "20 40").view());
        assert_eq!((sparse.decided_by, &sparse.faults[0].problem), (None, &problem));
    }
}
