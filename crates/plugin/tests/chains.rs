//! Chains written as text, over the linked-in policies.

use highkey_plugin::{Error, Origin, Registry};
use highkey_policy::Definition;
use highkey_policy::testing::{Leaves, Page, check_chain};
use highkey_policy_single_value::SingleValue;

#[track_caller]
fn check(chain: &str, facts: &str, items: &str) {
    check_chain(&Registry::builtin().chain(chain).unwrap(), facts, items);
}

#[test]
fn policies_work_together() {
    check("default", "", "7x51 | 7x49 *7");
    check("postgres", "", "7x96 | 7x4 *7");
    check("single-value:fill=99", "", "7x99 | 7 *7");
    check("postgres", "", "1 2x15 *2 | 3 4 5");
    check("postgres", "", "1,1..14 *1,15 | 2,1..5");
    check("postgres", "", "1,1..90 | 1,91..100 *1,101");
    check("postgres", "", "1,1..50 | 1,51..100");
}

#[test]
fn default_closes_every_chain_once() {
    for (text, names) in [
        ("default:leaf-interval=9", "default"),
        (" single-value , many-duplicates", "single-value,many-duplicates,default"),
        ("auto", "adaptive,split-after-new-item,many-duplicates,single-value,default"),
        ("postgres", "split-after-new-item,many-duplicates,single-value,default"),
    ] {
        let chain = Registry::builtin().chain_without_loading(text).unwrap();
        assert_eq!(chain.names().collect::<Vec<_>>().join(","), names);
    }
}

#[test]
fn bad_text_gets_a_remedy() {
    for (text, message) in [
        ("", "lacks a name"),
        ("postgres,,default", "`postgres,,default` lacks a name"),
        (":fill=9", "lacks a name"),
        ("PostgreSQL", "unknown policy `PostgreSQL`; did you mean `postgres`?"),
        ("single_value", "did you mean `single-value`?"),
        ("zebra", "`zebra`; known policies: "),
        ("zebra", "single-value, split-after-new-item, "),
        ("single-value:fill=101", "policy `single-value`: `fill` must be a number from 10 to 100"),
        ("single-value:full=9", "no setting `full`; the policy takes fill=96"),
        ("postgres:fill=99", "an alias takes no settings; write out split-after-new-item,"),
        ("./missing.so", "cannot load a policy from ./missing.so: "),
    ] {
        let error = Registry::builtin().chain(text).unwrap_err().to_string();
        assert!(error.contains(message), "{text}: {error}");
    }
}

#[test]
fn a_program_registers_policies_under_names_that_chains_can_spell() {
    let named = |name| {
        Definition::new(name, "", &[], |_| Definition::of::<SingleValue>().create("fill=75"))
    };
    let registry = Registry::builtin();
    for name in ["", "a,b", "a:b", "a/b", "a.so", "postgres"] {
        assert!(matches!(registry.register(named(name)), Err(Error::BadName(_))), "{name}");
    }
    registry.register(named("a")).unwrap();
    check_chain(&registry.chain("a").unwrap(), "", "7x75 | 7x25 *7");
    let listed = registry.policies();
    assert_eq!((listed[0].definition.name(), &listed[0].origin), ("a", &Origin::Registered));
    assert!(listed[1..].iter().all(|entry| entry.origin == Origin::Builtin));
}

#[test]
fn dense_spreads_only_what_auto_would_cut_in_half() {
    let [auto, dense] = ["auto", "dense"].map(|text| Registry::builtin().chain(text).unwrap());
    let leaves = Leaves::parse("", "100 50");
    for (items, spreads) in [
        ("1@7 2@3 3@9 4@1 *5 6@8 7@2 8@6 9@4 10@5", true),
        ("1..11 *12 90x8@0", false),
        ("1..99 *100", false),
        ("7x100 *7", false),
    ] {
        let page = Page::parse("", items);
        let decision = dense.decide_leaf(&page.view(), &leaves.view(), |_| true);
        assert_eq!(decision.spread.is_some(), spreads, "{items}");
        // Where it does not spread, or the spread does not fit, it cuts as `auto` does.
        let cut = dense.decide_leaf(&page.view(), &leaves.view(), |_| !spreads);
        assert_eq!(cut, auto.decide_leaf(&page.view(), &leaves.view(), |_| true), "{items}");
    }
}
