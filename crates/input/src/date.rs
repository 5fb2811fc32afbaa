//! Dates and times as people write them, respelled in ISO 8601.
//!
//! `jiff` reads the date and the hour of a 12-hour clock. Seconds, zones and eras pass through, for
//! the key's own parser: it has PostgreSQL's range, which no calendar crate reaches.

use std::fmt::Write;

use jiff::fmt::strtime::{self, BrokenDownTime};

use crate::DateOrder;

const SEPARATORS: [char; 5] = ['/', '-', '.', ',', ' '];

/// `text` with its date as year-month-day and a 24-hour clock, or `None` if it has no known shape.
/// A year needs four digits: nothing says which century `31/01/24` means, or which end it is at.
pub(crate) fn respell<'a>(text: &'a str, order: DateOrder, out: &'a mut String) -> Option<&'a str> {
    if is_infinity(text) || (is_iso(text) && memchr::memchr2(b'M', b'm', text.as_bytes()).is_none())
    {
        return Some(text);
    }
    let mut rest = without_weekday(text);
    let words = [word(&mut rest)?, word(&mut rest)?, word(&mut rest)?];
    let date = read_date(words, order)?;
    out.clear();
    write!(out, "{:04}-{}-{}", date.year()?, date.month()?, date.day()?).ok()?;
    if !rest.is_empty() {
        write_time(rest.trim_start_matches([',', ' ', 'T']), out)?;
    }
    Some(out)
}

pub(crate) fn is_infinity(text: &str) -> bool {
    text.len() <= "-infinity".len()
        && text.trim_start_matches(['-', '+']).eq_ignore_ascii_case("infinity")
}

fn is_iso(text: &str) -> bool {
    let year = text.bytes().take_while(u8::is_ascii_digit).count();
    year >= 4 && matches!(text.as_bytes()[year..], [b'-', b'0'..=b'9', ..])
}

fn without_weekday(text: &str) -> &str {
    let mut rest = text;
    let is_weekday = |word: &&str| {
        !word.starts_with(|c: char| c.is_ascii_digit())
            && ["%a", "%A"].iter().any(|pattern| strtime::parse(pattern, word).is_ok())
    };
    word(&mut rest).filter(is_weekday).map_or(text, |_| rest)
}

/// Takes the next run of digits, or of letters.
fn word<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let text = rest.trim_start_matches(SEPARATORS);
    let digits = text.bytes().next()?.is_ascii_digit();
    let same = |byte: &u8| if digits { byte.is_ascii_digit() } else { byte.is_ascii_alphabetic() };
    let word;
    (word, *rest) = text.split_at(text.bytes().take_while(same).count());
    Some(word).filter(|word| !word.is_empty())
}

/// The year must have four digits. `order` matters only if the year is last and the month is a
/// number.
fn read_date(words: [&str; 3], order: DateOrder) -> Option<BrokenDownTime> {
    let is_name = |word: &str| word.starts_with(|c: char| c.is_ascii_alphabetic());
    let is_year = |word: &str| word.len() == 4 && !is_name(word);
    let pattern = match words {
        [year, month, _] if is_year(year) && is_name(month) => "%Y/%b/%d",
        [year, ..] if is_year(year) => "%Y/%m/%d",
        [.., year] if !is_year(year) => return None,
        [month, ..] if is_name(month) => "%b/%d/%Y",
        [_, month, _] if is_name(month) => "%d/%b/%Y",
        _ if order == DateOrder::DayFirst => "%d/%m/%Y",
        _ => "%m/%d/%Y",
    };
    let short = words.map(|word| if is_name(word) { word.get(..3).unwrap_or(word) } else { word });
    let date = strtime::parse(pattern, short.join("/")).ok()?;
    // A month's name may be cut anywhere after its third letter, as `Sept` is.
    if let Some(name) = words.into_iter().find(|word| is_name(word) && word.len() > 3) {
        let mut whole = String::new();
        date.format("%B", &mut whole).ok()?;
        whole.get(..name.len()).filter(|start| start.eq_ignore_ascii_case(name))?;
    }
    Some(date)
}

fn write_time(time: &str, out: &mut String) -> Option<()> {
    let (clock, rest) =
        time.split_at(time.find(|c| !matches!(c, '0'..='9' | ':' | '.')).unwrap_or(0));
    let (meridiem, zone) = rest.trim_start().split_at_checked(2).unwrap_or_default();
    if !meridiem.ends_with(['M', 'm']) || meridiem.starts_with(['G', 'g']) {
        return write!(out, " {time}").ok();
    }
    let (hour, rest) = clock.split_once(':').unwrap_or((clock, "00"));
    let hour = strtime::parse("%I%p", [hour, meridiem].concat()).ok()?.to_time().ok()?.hour();
    write!(out, " {hour}:{rest}{zone}").ok()
}
