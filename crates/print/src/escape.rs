//! Keeps users' text as text, wherever it is shown.

use std::borrow::Cow;

/// Whether a character could command a terminal, or reorder or break the line around it.
pub(crate) fn is_command(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with control characters written out, as `\n` or `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_command) {
        return text.into();
    }
    let spell = |c: char| if is_command(c) { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(spell).collect::<String>().into()
}

/// For an element or a quoted attribute of HTML or SVG.
pub fn markup(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    let text = printable(text).into_owned();
    entities.into_iter().fold(text, |text, (c, entity)| text.replace(c, entity))
}

/// For a CSV field. An apostrophe goes before what a spreadsheet would take for a formula.
pub fn spreadsheet(text: &str) -> Cow<'_, str> {
    let text = printable(text);
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    match text.trim_start().starts_with(['=', '+', '-', '@']) && !is_number {
        true => format!("'{text}").into(),
        false => text,
    }
}
