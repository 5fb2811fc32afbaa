//! The wording of ratios, times and switches.

use highkey_print::thousands;

pub(super) fn ratio(pages: u32, baseline: u32) -> f64 {
    f64::from(pages) / f64::from(baseline)
}

/// A ratio of counts in words: 0.8 is `20.0% fewer`.
pub(super) fn fewer_or_more(ratio: f64) -> String {
    format!("{:.1}% {}", 100.0 * (ratio - 1.0).abs(), if ratio > 1.0 { "more" } else { "fewer" })
}

/// A time, or a dash if there was nothing to time.
pub(super) fn nanoseconds(time: f64) -> String {
    if time > 0.0 { format!("{} ns", thousands(time.round() as u64)) } else { "-".into() }
}

pub(super) fn on_or_off(on: bool) -> &'static str {
    if on { "on" } else { "off" }
}
