//! A leaf and its right siblings, written as their fills.

use super::{Page, number};
use crate::{Chain, Definition, Leaf, LeafFacts, LeafView, Merge, Plugin, Spread};

/// Asserts what a policy with these settings makes of a full leaf with these [items](super). `leaves`
/// has its fill and its siblings', such as `100 90`.
///
/// `after` has the fills, to the nearest percent, of the pages that the spread changes. A `+` marks
/// a new one, as in `63 63 +63`. It is empty if the policy should not spread.
#[track_caller]
pub fn check_spread<P: Plugin>(settings: &str, items: &str, leaves: &str, after: &str) {
    let (page, parsed) = (Page::parse("", items), Leaves::parse("", leaves));
    let decision = alone::<P>(settings).decide_leaf(&page.view(), &parsed.view(), |_| true);
    assert_eq!(decision.faults, [], "faults on {leaves}");
    let found = decision.spread.map(|spread| parsed.after_spread(&spread));
    assert_eq!(found.unwrap_or_default(), after, "spread of {items} over {leaves}");
}

/// Asserts what a policy with these settings makes of a sparse leaf and its siblings, such as
/// `20 30 90`. The facts are as for [`Leaves::parse`].
///
/// `after` has the fills, to the nearest percent, of the siblings that take its entries. It is
/// `keep` if the policy should keep the leaf, and empty if it should pass.
#[track_caller]
pub fn check_merge<P: Plugin>(settings: &str, facts: &str, leaves: &str, after: &str) {
    let parsed = Leaves::parse(facts, leaves);
    let decision = alone::<P>(settings).decide_merge(&parsed.view());
    assert_eq!(decision.faults, [], "faults on [{facts}] {leaves}");
    let found = decision.decided_by.map(|_| parsed.after_merge(decision.merge));
    assert_eq!(found.unwrap_or_default(), after, "merge of [{facts}] {leaves}");
}

#[track_caller]
fn alone<P: Plugin>(settings: &str) -> Chain {
    Chain::new().then_create(Definition::of::<P>(), settings).expect("the settings are valid")
}

/// A leaf and its right siblings, written as text. Their pages are numbered from 1.
#[derive(Clone, Debug)]
pub struct Leaves {
    facts: LeafFacts,
    siblings: Vec<Leaf>,
}

impl Leaves {
    /// Reads fills in percent, the leaf's first. The facts are the words `vacuum` and `fill=90`.
    pub fn parse(facts: &str, fills: &str) -> Self {
        let leaf = |(fill, id)| Leaf { id, used: 100 * number::<u32>(fill) };
        let mut leaves = fills.split_whitespace().zip(1..).map(leaf);
        let leaf = leaves.next().expect("there is a leaf");
        let mut known = LeafFacts { leaf, capacity: 10_000, fill_factor: 0.9, in_vacuum: false };
        for word in facts.split_whitespace() {
            match word.split_once('=').unwrap_or((word, "")) {
                ("vacuum", "") => known.in_vacuum = true,
                ("fill", percent) => known.fill_factor = number::<f64>(percent) / 100.0,
                _ => panic!("`{word}` is not a fact about a leaf"),
            }
        }
        Self { facts: known, siblings: leaves.collect() }
    }

    /// What a policy would be shown.
    pub fn view(&self) -> LeafView<'_> {
        LeafView::new(self.facts, b"high key", &self.siblings)
    }

    fn total(&self, siblings: usize) -> f64 {
        self.view().totals().nth(siblings - 1).expect("the chain has checked the answer").1
    }

    fn after_spread(&self, spread: &Spread) -> String {
        let rest = self.total(spread.siblings) - spread.boundaries().iter().sum::<f64>();
        let mut fills: Vec<_> = spread.boundaries().iter().copied().map(percent).collect();
        fills.push(format!("{}{}", if spread.new_page { "+" } else { "" }, percent(rest)));
        fills.join(" ")
    }

    fn after_merge(&self, merge: Merge) -> String {
        let Merge::Into { siblings, fullest } = merge else { return "keep".to_owned() };
        let mut fills = vec![percent(fullest); siblings - 1];
        fills.push(percent(self.total(siblings) - (siblings - 1) as f64 * fullest));
        fills.join(" ")
    }
}

fn percent(fill: f64) -> String {
    format!("{:.0}", 100.0 * fill)
}
