//! Charts of one case: growth, fill and bytes. The arms of a chart share its scales.

use super::svg::{Anchor, FAINT, FILL_COLOURS, GRID, INK, Svg, WIDTH, fitted};
use crate::report::figures::{file_size, ratio, thousands};
use crate::report::labels::Named;
use crate::{ByteUse, Explanation, Growth, Outcome};

const ARM_COLOURS: [&str; 8] =
    ["#7b8794", "#e0672a", "#1b5c94", "#2f9e77", "#b5559c", "#d9a514", "#56b4e9", "#1f2933"];
/// For [`ByteUse::parts`].
const BYTE_COLOURS: [&str; 5] = ["#1b5c94", "#62b5a0", "#9aa5b1", "#f2bb57", "#3e4c59"];

pub(super) fn explained<'a>(
    arms: &'a [Named<'a>],
) -> impl Iterator<Item = (&'a str, &'a Outcome, &'a Explanation)> + Clone {
    arms.iter()
        .filter_map(|(name, outcome)| Some((&**name, *outcome, outcome.explanation.as_ref()?)))
}

/// Pages against rows, a curve for each arm.
pub(super) fn growth(arms: &[Named<'_>]) -> String {
    const LEFT: f64 = 64.0;
    const TOP: f64 = 26.0;
    const BOTTOM: f64 = 236.0;
    const RIGHT: f64 = WIDTH - 40.0;
    let points = || arms.iter().flat_map(|(_, outcome)| &outcome.growth);
    let most_steps = points().map(|point| point.0).max().unwrap_or(0).max(1);
    let most_pages = points().map(|point| u64::from(point.1)).max().unwrap_or(0).max(1);
    let page_step = tick_step(most_pages);
    let top_pages = most_pages.next_multiple_of(page_step);
    let x = |steps: u64| LEFT + (RIGHT - LEFT) * steps as f64 / most_steps as f64;
    let y = |pages: u64| BOTTOM - (BOTTOM - TOP) * pages as f64 / top_pages as f64;

    let mut svg = Svg::default();
    for pages in (0..=top_pages).step_by(page_step as usize) {
        svg.path(&format!("M{LEFT} {:.1}H{RIGHT}", y(pages)), 1.0, GRID);
        svg.text((LEFT - 8.0, y(pages) + 4.0), Anchor::End, FAINT, &thousands(pages));
    }
    for steps in (0..=most_steps).step_by(tick_step(most_steps) as usize) {
        svg.text((x(steps), BOTTOM + 18.0), Anchor::Middle, FAINT, &thousands(steps));
    }
    svg.text((LEFT - 8.0, 12.0), Anchor::End, FAINT, "pages");
    svg.text((RIGHT, BOTTOM + 36.0), Anchor::End, FAINT, "rows applied");
    let coloured = || arms.iter().zip(ARM_COLOURS.into_iter().cycle());
    for (at, ((_, outcome), colour)) in coloured().enumerate() {
        let line = |&Growth(steps, pages)| format!("L{:.1} {:.1}", x(steps), y(pages.into()));
        let lines: String = outcome.growth.iter().map(line).collect();
        // Each is thinner than the one before, so that curves that coincide all show.
        let width = 1.5 + 2.5 * (arms.len() - 1 - at) as f64 / arms.len() as f64;
        svg.path(&format!("M{LEFT} {BOTTOM}{lines}"), width, colour);
    }
    let height = svg.legend(BOTTOM + 40.0, coloured().map(|((name, _), colour)| (&**name, colour)));
    svg.finish(height, "Pages in the index as the rows arrive")
}

/// A round step that reaches `most` in five or fewer.
fn tick_step(most: u64) -> u64 {
    let steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    steps.into_iter().find(|&step| most.div_ceil(step) <= 5).unwrap_or(most)
}

/// The share of the leaves in each tenth of fill, a panel for each arm.
pub(super) fn histograms(arms: &[Named<'_>]) -> String {
    const PANELS: usize = 3;
    const PANEL: (f64, f64) = (WIDTH / PANELS as f64, 165.0);
    const BAR: (f64, f64) = (26.0, 95.0);
    let shares = |outcome: &Outcome, explanation: &Explanation| {
        explanation.fill_histogram.map(|leaves| ratio(leaves, outcome.leaf_pages.max(1)))
    };
    let tallest = explained(arms).flat_map(|(_, o, e)| shares(o, e)).fold(0.01, f64::max);
    let mut svg = Svg::default();
    for (at, (name, outcome, explanation)) in explained(arms).enumerate() {
        let (left, top) = ((at % PANELS) as f64 * PANEL.0, (at / PANELS) as f64 * PANEL.1);
        let (x, floor) = (|tenth: usize| left + 10.0 + BAR.0 * tenth as f64, top + 135.0);
        svg.caption((left, top + 14.0), &fitted(name, PANEL.0 - 30.0), "");
        svg.path(&format!("M{} {floor}H{}", x(0), x(10)), 1.0, FAINT);
        for (tenth, share) in shares(outcome, explanation).into_iter().enumerate() {
            let height = BAR.1 * share / tallest;
            svg.rect((x(tenth) + 1.0, floor - height), (BAR.0 - 2.0, height), FILL_COLOURS[tenth]);
            if share >= 0.005 {
                let above = (x(tenth) + BAR.0 / 2.0, floor - height - 4.0);
                svg.text(above, Anchor::Middle, INK, &format!("{:.0}", 100.0 * share));
            }
        }
        for (tenth, label) in [(0, "0"), (5, "50% full"), (10, "100")] {
            svg.text((x(tenth), floor + 16.0), Anchor::Middle, FAINT, label);
        }
    }
    let bottom = explained(arms).count().div_ceil(PANELS) as f64 * PANEL.1;
    let description = "Bars give the percentage of an index's leaves.";
    svg.text((0.0, bottom + 8.0), Anchor::Start, FAINT, description);
    svg.finish(bottom + 14.0, description)
}

/// A bar for each arm, as long as its file.
pub(super) fn byte_use(arms: &[Named<'_>]) -> String {
    let largest = explained(arms).map(|(.., e)| e.bytes.total()).max().unwrap_or(0).max(1);
    let (mut svg, mut y) = (Svg::default(), 0.0);
    for (name, outcome, explanation) in explained(arms) {
        svg.caption((0.0, y + 14.0), name, &file_size(outcome.pages));
        let mut x = 0.0;
        for ((_, bytes), colour) in explanation.bytes.parts().into_iter().zip(BYTE_COLOURS) {
            let width = WIDTH * bytes as f64 / largest as f64;
            svg.rect((x, y + 20.0), (width, 18.0), colour);
            x += width;
        }
        y += 46.0;
    }
    let names = ByteUse::default().parts().map(|(name, _)| name);
    let height = svg.legend(y, names.into_iter().zip(BYTE_COLOURS));
    svg.finish(height, "The bytes of each index, by what they hold")
}
