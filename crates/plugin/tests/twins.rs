//! Each shipped library is indistinguishable from its linked-in twin.

use std::collections::BTreeSet;

use highkey_plugin::{Origin, Registry};
use highkey_plugin_fixtures::{Profile, shipped};
use highkey_policy::testing::{Leaves, Page};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// A page of two-column keys, from all distinct to all equal.
fn random_page(rng: &mut Pcg64) -> Page {
    let count = rng.random_range(4..120);
    let new = rng.random_bool(0.9).then(|| rng.random_range(0..count + 20).min(count - 1));
    let step = [0.0, 0.03, 0.5, 1.0][rng.random_range(0..4)];
    let (uniform, first_tid) = (rng.random_bool(0.7), rng.random_range(0..600));
    let (mut group, mut member, mut items) = (0, 0, String::new());
    let mut facts = format!("fill={} ", rng.random_range(50..=100));
    for index in 0..count {
        member += u64::from(rng.random_bool(step));
        group += u64::from(rng.random_bool(step / 20.0));
        let size = if uniform { 20 } else { rng.random_range(20..40) };
        let mark = if new == Some(index) { "*" } else { "" };
        items += &format!("{mark}{group},{member}@{}/{size} ", first_tid + index * 50);
    }
    let high = format!("high={group},{member} ");
    for fact in ["inner ", "leftmost ", "rightmost ", &high] {
        facts += if rng.random_bool(0.2) { fact } else { "" };
    }
    Page::parse(&facts, &items)
}

fn random_leaves(rng: &mut Pcg64) -> Leaves {
    let fills = (0..rng.random_range(1..7)).map(|_| format!("{} ", rng.random_range(1..=100)));
    let fills: String = fills.collect();
    Leaves::parse(if rng.random() { "vacuum fill=80" } else { "" }, &fills)
}

#[test]
fn shipped_libraries_describe_themselves_as_their_twins_do() {
    let (shipped, loaded) = (shipped(Profile::Dev).unwrap(), Registry::builtin());
    loaded.load_folder(&shipped.folder).unwrap();
    let (loaded, linked) = (loaded.policies(), Registry::builtin().policies());
    assert_eq!((loaded.len(), linked.len()), (shipped.libraries.len(), shipped.libraries.len()));
    for (loaded, linked) in loaded.iter().zip(&linked) {
        let (a, b) = (&loaded.definition, &linked.definition);
        assert_eq!(loaded.origin, Origin::Library(shipped.libraries[b.name()].clone()));
        assert_eq!((a.description(), a.settings()), (b.description(), b.settings()));
        assert_eq!((a.spreads(), a.merges()), (b.spreads(), b.merges()));
        assert_eq!(a.only_splits(), !["merge", "spread"].contains(&a.name()));
        for setting in b.settings() {
            let bad = format!("{}=nonsense", setting.name);
            assert_eq!(a.create(&bad).err().unwrap(), b.create(&bad).err().unwrap());
        }
    }
}

#[test]
fn shipped_libraries_answer_as_their_twins_do() {
    let mut rng = Pcg64::seed_from_u64(highkey_core::test_seed());
    let pages: Vec<_> =
        (0..2000).map(|_| (random_page(&mut rng), random_leaves(&mut rng))).collect();
    let (shipped, registry) = (shipped(Profile::Dev).unwrap(), Registry::builtin());
    let with_settings = [
        ("default", "leaf-interval=20:inner-interval=1"),
        ("many-duplicates", "interval=1"),
        ("merge", "below=90:siblings=4"),
        ("spread", "fill=60:siblings=4"),
        ("spread", "only-groups=true:pace=100"),
        ("single-value", "fill=70"),
        ("split-after-new-item", "always=true"),
    ];
    for (name, settings) in shipped.libraries.keys().map(|n| (&**n, "")).chain(with_settings) {
        let path = shipped.libraries[name].display();
        let loaded = registry.chain(&format!("{path}:{settings}")).unwrap();
        let linked = registry.chain(&format!("{name}:{settings}")).unwrap();
        let mut acted = BTreeSet::new();
        for (page, leaves) in &pages {
            let [ours, theirs] = [&loaded, &linked].map(|chain| {
                let (page, leaf) = (page.view(), leaves.view());
                (chain.decide_leaf(&page, &leaf, |_| true), chain.decide_merge(&leaf))
            });
            assert_eq!(ours, theirs, "{name}:{settings} on {page:?} and {leaves:?}");
            let (full, sparse) = ours;
            assert_eq!([full.faults, sparse.faults], [[], []]);
            acted.extend([full.aimed_by, full.decided_by, sparse.decided_by].into_iter().flatten());
        }
        assert!(acted.contains(name), "no page made {name} act");
    }
    assert!(registry.policies().iter().all(|entry| entry.origin == Origin::Builtin));
}
