//! Numbers as people read them.

use highkey_core::PAGE_SIZE;

/// A count with commas between its thousands.
pub fn thousands(count: impl Into<u64>) -> String {
    let mut digits = count.into().to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// A count and its noun, which takes an `s` unless there is one.
pub fn counted(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{} {noun}{}", thousands(count), if count == 1 { "" } else { "s" })
}

/// A size in the largest binary unit that it reaches, such as `1.5 MiB`.
pub fn bytes(count: u64) -> String {
    let units = [("GiB", 30), ("MiB", 20), ("KiB", 10)];
    match units.into_iter().find(|&(_, shift)| count >> shift > 0) {
        Some((unit, shift)) => format!("{:.1} {unit}", count as f64 / f64::from(1_u32 << shift)),
        None => format!("{count} B"),
    }
}

/// The size of a file of this many pages.
pub fn file_size(pages: u64) -> String {
    bytes(pages * PAGE_SIZE as u64)
}

/// A ratio as a signed change: 0.8 is `-20.0%`.
pub fn change(ratio: f64) -> String {
    if ratio == 1.0 { "same".into() } else { format!("{:+.1}%", 100.0 * (ratio - 1.0)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_grouped_from_the_right() {
        let grouped = [0_u64, 999, 1000, 123_456, 1_234_567].map(thousands);
        assert_eq!(grouped, ["0", "999", "1,000", "123,456", "1,234,567"]);
    }
}
