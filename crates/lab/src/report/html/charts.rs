//! Charts of one case: fill and bytes. The arms of a chart share its scales.

use highkey_print::{bytes, file_size};

use super::svg::{Anchor, FAINT, FILL_COLOURS, INK, Svg, WIDTH, fitted};
use crate::report::figures::ratio;
use crate::report::labels::{Named, explained};
use crate::{ByteUse, Explanation, Outcome};

/// For [`ByteUse::parts`].
const BYTE_COLOURS: [&str; 5] = ["#1b5c94", "#62b5a0", "#9aa5b1", "#f2bb57", "#3e4c59"];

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
    let bar = |(name, outcome, explanation): (&str, &Outcome, &Explanation)| Bar {
        name: name.to_owned(),
        detail: file_size(outcome.pages.into()),
        parts: explanation.bytes.parts().map(|(_, bytes)| bytes).into(),
    };
    let names = ByteUse::default().parts().map(|(name, _)| name);
    let legend: Vec<_> = names.into_iter().zip(BYTE_COLOURS).collect();
    let all: Vec<_> = explained(arms).map(bar).collect();
    bars(&all, &legend, "The bytes of each index, by what they hold")
}

/// A bar for each arm, as long as its log.
pub(super) fn log_use(arms: &[Named<'_>]) -> String {
    let bar = |(name, outcome): &Named<'_>| {
        let (spreads, merges) = (outcome.spread_log_bytes, outcome.merge_log_bytes);
        let parts = vec![outcome.log_bytes.saturating_sub(spreads + merges), spreads, merges];
        Bar { name: name.clone(), detail: bytes(outcome.log_bytes), parts }
    };
    let names = ["inserts, deletes and splits", "spreads", "merges"];
    let legend: Vec<_> = names.into_iter().zip([0, 3, 1].map(|at| BYTE_COLOURS[at])).collect();
    let all: Vec<_> = arms.iter().map(bar).collect();
    bars(&all, &legend, "The log of each index, by what wrote it")
}

/// A whole and its parts.
#[derive(Debug)]
pub struct Bar {
    /// What it stands for.
    pub name: String,
    /// What is written after the name.
    pub detail: String,
    /// A length for each entry of the legend.
    pub parts: Vec<u64>,
}

/// Stacked bars on one scale. The legend gives each part's name and colour.
pub fn bars(bars: &[Bar], legend: &[(&str, &str)], description: &str) -> String {
    let longest = bars.iter().map(|bar| bar.parts.iter().sum::<u64>()).max().unwrap_or(0).max(1);
    let (mut svg, mut y) = (Svg::default(), 0.0);
    for bar in bars {
        svg.caption((0.0, y + 14.0), &bar.name, &bar.detail);
        let mut x = 0.0;
        for (&part, (_, colour)) in bar.parts.iter().zip(legend) {
            let width = WIDTH * part as f64 / longest as f64;
            svg.rect((x, y + 20.0), (width, 18.0), colour);
            x += width;
        }
        y += 46.0;
    }
    let height = svg.legend(y, legend.iter().copied());
    svg.finish(height, description)
}
