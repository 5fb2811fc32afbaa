//! A chain passes the aim along, stops at the first cut, and survives any answer.

use highkey_policy::testing::{Page, check_chain};
use highkey_policy::{Answer, Chain, Decision, Problem, SplitPolicy, SplitView};

struct Says(fn(f64) -> Answer);

impl SplitPolicy for Says {
    fn choose(&self, _: &SplitView<'_>, aim: f64) -> Answer {
        self.0(aim)
    }
}

/// Decides on a page whose legal points are 2, 3 and 4.
fn decide(chain: &Chain, facts: &str) -> Decision {
    chain.decide(&Page::parse(&format!("capacity=80 {facts}"), "1 2 *3 4 5 6").view())
}

#[test]
fn the_starting_aim_depends_on_the_page() {
    for (facts, aim) in
        [("", 0.5), ("inner", 0.5), ("rightmost fill=80", 0.8), ("inner rightmost", 0.7)]
    {
        assert_eq!(decide(&Chain::new(), facts).aim, aim, "{facts}");
    }
}

#[test]
fn the_last_aim_and_the_first_cut_are_recorded() {
    let chain = Chain::new()
        .then("aims", Says(|_| Answer::Aim(0.8)))
        .then("halves", Says(|aim| Answer::Aim(aim / 2.0)))
        .then("passes", Says(|_| Answer::Pass))
        .then("cuts", Says(|_| Answer::Split(4)))
        .then("unreached", Says(|_| Answer::Split(2)));
    let decision = decide(&chain, "");
    assert_eq!((decision.first_right, decision.decided_by.as_deref()), (4, Some("cuts")));
    assert_eq!((decision.aim, decision.aimed_by.as_deref()), (0.4, Some("halves")));
    assert_eq!(decision.faults, []);
}

#[test]
fn bad_answers_are_reported_and_the_middle_point_is_taken() {
    let chain = Chain::new()
        .then("a", Says(|_| Answer::Split(1)))
        .then("b", Says(|_| Answer::Split((1 << 31) + 3)))
        .then("c", Says(|_| Answer::Aim(1.5)))
        .then("d", Says(|_| Answer::Aim(f64::NAN)))
        .then("e", Says(|aim| panic!("at {aim}")))
        .then("f", Says(|_| panic!("plainly")));
    let decision = decide(&chain, "");
    assert_eq!((decision.first_right, decision.aim), (3, 0.5));
    assert_eq!((decision.decided_by, decision.aimed_by), (None, None));
    assert_eq!(
        decision.faults.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "policy `a` split at item 1, which is no legal point",
            "policy `b` split at item 2147483651, which is no legal point",
            "policy `c` aimed at 1.5, which is not between 0 and 1",
            "policy `d` aimed at NaN, which is not between 0 and 1",
            "policy `e` panicked: at 0.5",
            "policy `f` panicked: plainly",
        ]
    );
}

#[test]
fn a_panic_whose_payload_panics_when_dropped_is_still_a_fault() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("again");
        }
    }
    let chain = Chain::new().then("bomb", Says(|_| std::panic::panic_any(Bomb)));
    assert_eq!(decide(&chain, "").faults[0].problem, Problem::Panicked("no message".into()));
}

#[test]
fn the_notation_describes_items() {
    let page = Page::parse("high=2,9", "1,5..6 2,1x2 2,2@70#3/40 *2,3");
    let view = page.view();
    let items =
        view.items().iter().map(|i| (i.lowest_tid, i.highest_tid, i.size, i.shared_columns));
    assert_eq!(
        items.collect::<Vec<_>>(),
        [
            (0, 0, 20, 0),
            (1, 1, 20, 1),
            (2, 2, 20, 0),
            (3, 3, 20, 2),
            (70, 72, 40, 1),
            (73, 73, 20, 1)
        ]
    );
    assert_eq!((view.page().new_item, view.page().columns_shared_with_high_key), (Some(5), 1));
}

#[test]
#[should_panic(expected = "first right item of [] 1 2 | *3 4 5 6")]
fn a_wrong_cut_fails_the_check() {
    check_chain(&Chain::new(), "", "1 2 | *3 4 5 6");
}
