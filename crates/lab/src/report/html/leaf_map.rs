//! Draws an index's leaves in key order, as squares coloured by fill.
//!
//! A square stands for as many leaves in every arm of a case, so a map's area is its index's size.

use highkey_print::counted;

use super::svg::{Anchor, FAINT, FILL_COLOURS, INK, Svg, WIDTH};
use crate::Explanation;
use crate::report::labels::{Named, explained};

const MARGIN: f64 = 10.0;
const PITCH: f64 = 11.0;
const SQUARE: f64 = PITCH - 1.0;
const COLUMNS: usize = ((WIDTH - 2.0 * MARGIN) / PITCH) as usize;

/// Draws each case's arms, under its title if it has one.
pub(super) fn draw(cases: &[(Option<String>, Vec<Named<'_>>)]) -> String {
    let (mut svg, mut y) = (Svg::default(), 0.0);
    for (title, arms) in cases {
        if let Some(title) = title {
            svg.text((MARGIN, y + 22.0), Anchor::Start, INK, title);
            y += 30.0;
        }
        let per_square = explained(arms).map(|(.., e)| e.leaves_per_cell).fold(1, u32::max);
        for (name, outcome, explanation) in explained(arms) {
            let (pages, fill) = (counted(outcome.pages, "page"), outcome.leaf_density);
            svg.caption((MARGIN, y + 18.0), name, &format!("{pages}, leaves {fill:.0}% full"));
            let fills = resample(explanation, outcome.leaf_pages, per_square);
            y = squares(&mut svg, y + 26.0, &fills) + 6.0;
        }
        y = scale(&mut svg, y + 6.0, per_square);
    }
    svg.finish(y, "The leaves of each index in key order, coloured by how full they are")
}

/// Draws one index, from its leaves' fill in percent.
pub fn map_of_leaves(fills: &[u8], leaves_per_square: u32) -> String {
    let mut svg = Svg::default();
    let bottom = squares(&mut svg, 2.0, fills);
    let bottom = scale(&mut svg, bottom + 8.0, leaves_per_square);
    svg.finish(bottom, "The index's leaves in key order, coloured by how full they are")
}

/// The fill of the cell in which each square's first leaf lies.
fn resample(explanation: &Explanation, leaves: u32, per_square: u32) -> Vec<u8> {
    let cell =
        |leaf| explanation.leaf_map.get((leaf / explanation.leaves_per_cell.max(1)) as usize);
    (0..leaves).step_by(per_square as usize).map_while(cell).copied().collect()
}

/// One path for each colour keeps the file small. Returns the bottom of the map.
fn squares(svg: &mut Svg, top: f64, fills: &[u8]) -> f64 {
    let mut paths = FILL_COLOURS.map(|_| String::new());
    for (at, fill) in fills.iter().enumerate() {
        let x = MARGIN + PITCH * (at % COLUMNS) as f64;
        let y = top + PITCH * (at / COLUMNS) as f64 + SQUARE / 2.0;
        paths[usize::from(fill / 10).min(9)] += &format!("M{x} {y}h{SQUARE}");
    }
    for (path, colour) in paths.iter().zip(FILL_COLOURS).filter(|(path, _)| !path.is_empty()) {
        svg.path(path, SQUARE, colour);
    }
    top + PITCH * fills.len().div_ceil(COLUMNS) as f64
}

/// Returns its bottom.
fn scale(svg: &mut Svg, top: f64, per_square: u32) -> f64 {
    const SWATCH: f64 = 20.0;
    let (left, baseline) = (MARGIN + 46.0, top + 10.0);
    svg.text((MARGIN, baseline), Anchor::Start, FAINT, "empty");
    for (tenth, colour) in FILL_COLOURS.into_iter().enumerate() {
        svg.rect((left + SWATCH * tenth as f64, top), (SWATCH, SQUARE), colour);
    }
    svg.text((left + 10.0 * SWATCH + 6.0, baseline), Anchor::Start, FAINT, "full");
    let unit = if per_square == 1 { "one leaf".into() } else { format!("{per_square} leaves") };
    let note = format!("Each square is {unit}, in key order.");
    svg.text((WIDTH - MARGIN, baseline), Anchor::End, FAINT, &note);
    baseline + 12.0
}
