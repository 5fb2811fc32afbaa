//! Dates and times as people write them, respelled in ISO 8601.

use std::fmt::Write;

use crate::DateOrder;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// `text` with its date as year-month-day and a 24-hour clock, or `None` if it has no known shape.
/// A year needs four digits: nothing says which century `31/01/24` means, or which end it is at.
pub(crate) fn respell<'a>(text: &'a str, order: DateOrder, out: &'a mut String) -> Option<&'a str> {
    let is_iso = matches!(text.as_bytes(), [_, _, _, _, b'-', b'0'..=b'9', ..]);
    if (is_iso && !text.ends_with(['M', 'm'])) || text.ends_with("infinity") {
        return Some(text);
    }
    let mut rest = text;
    let (a, b, c) = (word(&mut rest)?, word(&mut rest)?, word(&mut rest)?);
    let (year, month, day) = match (month_named(a), month_named(b)) {
        (None, named) if a.len() == 4 => (a, named.or(b.parse().ok())?, c),
        (Some(month), _) => (c, month, b),
        (_, Some(month)) => (c, month, a),
        _ if order == DateOrder::DayFirst => (c, b.parse().ok()?, a),
        _ => (c, a.parse().ok()?, b),
    };
    out.clear();
    write!(out, "{year}-{month}-{day}").ok().filter(|()| year.len() == 4)?;
    if !rest.is_empty() {
        write_time(rest.trim_start_matches([',', ' ', 'T']), out)?;
    }
    Some(out)
}

/// Takes the next run of digits, or of letters.
fn word<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let text = rest.trim_start_matches(['/', '-', '.', ',', ' ']);
    let digits = text.bytes().next()?.is_ascii_digit();
    let same = |byte: &u8| if digits { byte.is_ascii_digit() } else { byte.is_ascii_alphabetic() };
    let word;
    (word, *rest) = text.split_at(text.bytes().take_while(same).count());
    Some(word).filter(|word| !word.is_empty())
}

fn month_named(word: &str) -> Option<usize> {
    let begins =
        |name: &&str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    MONTHS.iter().position(begins).filter(|_| word.len() >= 3).map(|index| index + 1)
}

fn write_time(time: &str, out: &mut String) -> Option<()> {
    let before = |suffixes: [&str; 2]| suffixes.iter().find_map(|suffix| time.strip_suffix(suffix));
    let (clock, extra_hours) = match (before(["AM", "am"]), before(["PM", "pm"])) {
        (Some(clock), _) => (clock, 0),
        (_, Some(clock)) => (clock, 12),
        _ => return write!(out, " {time}").ok(),
    };
    let (hour, rest) = clock.trim_end().split_once(':')?;
    let hour = hour.parse::<u8>().ok().filter(|hour| (1..=12).contains(hour))?;
    write!(out, " {}:{rest}", hour % 12 + extra_hours).ok()
}
