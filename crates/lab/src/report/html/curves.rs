//! Growth curves: pages against rows.
//!
//! Each line has its own colour and dashes, and its name at its end. Curves that would hide one
//! another are drawn once, under all their names.

use highkey_print::thousands;

use super::svg::{Anchor, FAINT, GRID, INK, Svg, WIDTH, fitted};
use crate::Growth;

/// Colours that differ under colour blindness too, each with its dashes.
const STROKES: [(&str, &str); 7] = [
    ("#1f2933", "none"),
    ("#d55e00", "10 4"),
    ("#0072b2", "2.5 3"),
    ("#009e73", "12 3 2.5 3"),
    ("#b5559c", "5 5"),
    ("#b58900", "18 5"),
    ("#56b4e9", "8 3 2.5 3 2.5 3"),
];

const LEFT: f64 = 64.0;
const TOP: f64 = 26.0;
const RIGHT: f64 = WIDTH - 290.0;
const LINE_HEIGHT: f64 = 16.0;
/// Curves that are never further apart than this share of the chart's height are one line.
const SAME: f64 = 0.012;

/// A line for each named curve.
pub fn curves(curves: &[(&str, &[Growth])]) -> String {
    let bottom = TOP + (LINE_HEIGHT * curves.len() as f64).max(230.0);
    let points = || curves.iter().flat_map(|(_, curve)| *curve);
    let most_steps = points().map(|point| point.0).max().unwrap_or(0).max(1);
    let most_pages = points().map(|point| u64::from(point.1)).max().unwrap_or(0).max(1);
    let page_step = tick_step(most_pages);
    let top_pages = most_pages.next_multiple_of(page_step);
    let x = |steps: u64| LEFT + (RIGHT - LEFT) * steps as f64 / most_steps as f64;
    let y = |pages: u64| bottom - (bottom - TOP) * pages as f64 / top_pages as f64;

    let mut svg = Svg::default();
    for pages in (0..=top_pages).step_by(page_step as usize) {
        svg.path(&format!("M{LEFT} {:.1}H{RIGHT}", y(pages)), 1.0, GRID);
        svg.text((LEFT - 8.0, y(pages) + 4.0), Anchor::End, FAINT, &thousands(pages));
    }
    for steps in (0..=most_steps).step_by(tick_step(most_steps) as usize) {
        svg.text((x(steps), bottom + 18.0), Anchor::Middle, FAINT, &thousands(steps));
    }
    svg.text((LEFT - 8.0, 12.0), Anchor::End, FAINT, "pages");
    svg.text((RIGHT, bottom + 36.0), Anchor::End, FAINT, "rows applied");

    let mut lines: Vec<_> =
        merged(curves, SAME * top_pages as f64).into_iter().zip(STROKES.iter().cycle()).collect();
    let end = |curve: &[Growth]| curve.last().map_or(0, |point| u64::from(point.1));
    lines.sort_by_key(|((curve, _), _)| std::cmp::Reverse(end(curve)));
    let mut label = 0.0_f64;
    for ((curve, names), (colour, dashes)) in lines {
        let line = |&Growth(steps, pages)| format!("L{:.1} {:.1}", x(steps), y(pages.into()));
        let path: String = curve.iter().map(line).collect();
        svg.dashed(&format!("M{LEFT} {bottom}{path}"), colour, dashes);
        label = label.max(y(end(curve)));
        svg.path(
            &format!("M{} {:.1}L{} {label:.1}", RIGHT + 3.0, y(end(curve)), RIGHT + 16.0),
            1.0,
            GRID,
        );
        for name in names {
            svg.dashed(&format!("M{} {label:.1}h30", RIGHT + 18.0), colour, dashes);
            svg.text(
                (RIGHT + 54.0, label + 4.0),
                Anchor::Start,
                INK,
                &fitted(name, WIDTH - RIGHT - 60.0),
            );
            label += LINE_HEIGHT;
        }
    }
    svg.finish(label.max(bottom + 42.0), "Pages in the index as the rows arrive")
}

/// The curves that differ by more than `pages` somewhere, each with the names that it stands for.
fn merged<'a>(curves: &[(&'a str, &'a [Growth])], pages: f64) -> Vec<(&'a [Growth], Vec<&'a str>)> {
    let mut lines: Vec<(&[Growth], Vec<&str>)> = Vec::new();
    for &(name, curve) in curves {
        let is_near = |(a, b): (&Growth, &Growth)| f64::from(a.1.abs_diff(b.1)) <= pages;
        match lines.iter_mut().find(|(other, _)| other.iter().zip(curve).all(is_near)) {
            Some((_, names)) => names.push(name),
            None => lines.push((curve, vec![name])),
        }
    }
    lines
}

/// A round step that reaches `most` in five or fewer.
fn tick_step(most: u64) -> u64 {
    let steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    steps.into_iter().find(|&step| most.div_ceil(step) <= 5).unwrap_or(most)
}
