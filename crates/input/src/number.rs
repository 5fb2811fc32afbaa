//! Numbers as people write them, respelled as Rust reads them.

use crate::Decimal;

/// `text` without thousands separators, and with a point as its decimal mark. Gives `None` if its
/// marks do not suit `decimal`; whether the result is a number is for the caller to find.
pub(crate) fn respell<'a>(text: &'a str, decimal: Decimal, out: &'a mut String) -> Option<&'a str> {
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'+';
    if text.bytes().all(|byte| plain(byte) || (byte == b'.' && mark == '.')) {
        return Some(text);
    }
    out.clear();
    let unsigned = text.strip_prefix(['-', '\u{2212}']).inspect(|_| out.push('-')).unwrap_or(text);
    let (whole, fraction) =
        unsigned.split_once(mark).map_or((unsigned, None), |(w, f)| (w, Some(f)));
    match whole.chars().find(|&c| c == other || " '\u{A0}\u{202F}\u{2019}".contains(c)) {
        Some(separator) => ungroup(whole, separator, out)?,
        None => out.push_str(whole),
    }
    if let Some(fraction) = fraction {
        out.extend([".", fraction]);
    }
    Some(out)
}

fn ungroup(whole: &str, separator: char, out: &mut String) -> Option<()> {
    for (index, group) in whole.split(separator).enumerate() {
        let leading = index == 0 && (1..=3).contains(&group.len()) && !group.starts_with('0');
        let sized = leading || (index > 0 && group.len() == 3);
        (sized && group.bytes().all(|byte| byte.is_ascii_digit())).then(|| out.push_str(group))?;
    }
    Some(())
}

/// `12.0` as `12`, since tools write whole numbers so in a column that has gaps.
pub(crate) fn without_zero_fraction(number: &str) -> &str {
    match number.split_once('.') {
        Some((whole, zeros)) if zeros.bytes().all(|byte| byte == b'0') => whole,
        _ => number,
    }
}
