//! Splits text into the fields of one record, as RFC 4180 does, with any line ending.
//!
//! The `csv` crate will not do here: it does not say whether a field was quoted, which is what
//! tells NULL from empty text, and it accepts a quote that is never closed.

use std::ops::Range;

use crate::error::{InputError, Result};

/// The longest row, in bytes of UTF-8.
pub const MAX_ROW_BYTES: usize = 4 << 20;
/// The most fields in a row.
pub const MAX_FIELDS: usize = 16_384;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Syntax {
    pub(crate) delimiter: u8,
    /// Spaces after a delimiter are not part of the field.
    pub(crate) spaced: bool,
}

#[derive(Clone, Debug)]
struct Span {
    range: Range<usize>,
    quoted: bool,
    doubled_quotes: bool,
}

/// One field's text, without its quotes.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub(crate) text: &'a str,
    pub(crate) quoted: bool,
}

/// Where a record's fields lie in the text that it was split from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    spans: Vec<Span>,
    /// Its length in bytes, with the line ending.
    pub(crate) len: usize,
    pub(crate) lines: u64,
}

impl Record {
    /// Splits the record that `text` begins with. Gives false if that needs more text, which cannot
    /// happen once the text has `ended`.
    pub(crate) fn split(&mut self, text: &str, syntax: Syntax, ended: bool) -> Result<bool> {
        // Looking no further than the limit bounds the work, and makes the limit exact.
        let visible = &text.as_bytes()[..text.len().min(MAX_ROW_BYTES + 2)];
        match self.split_fields(visible, syntax, ended && visible.len() == text.len())? {
            Some(end) if end <= MAX_ROW_BYTES => Ok(true),
            None if visible.len() < MAX_ROW_BYTES + 2 => Ok(false),
            _ => Err(InputError::new(format!(
                "the row is longer than the limit of {} MiB; look for a quote that is never closed",
                MAX_ROW_BYTES >> 20
            ))),
        }
    }

    /// Gives the position of the line ending.
    fn split_fields(&mut self, bytes: &[u8], syntax: Syntax, ended: bool) -> Result<Option<usize>> {
        self.spans.clear();
        self.lines = 1;
        let mut at = 0;
        loop {
            if self.spans.len() == MAX_FIELDS {
                return Err(InputError::new(format!(
                    "the row is over the limit of {MAX_FIELDS} columns"
                )));
            }
            if syntax.spaced {
                at = skip_spaces(bytes, at, syntax);
            }
            if bytes.get(at) == Some(&b'"') {
                match self.quoted_field(bytes, at + 1) {
                    Some(end) => at = skip_spaces(bytes, end, syntax),
                    None if ended => return Err(self.bad_quote("is never closed")),
                    None => return Ok(None),
                }
            } else {
                let start = at;
                while bytes
                    .get(at)
                    .is_some_and(|&b| b != syntax.delimiter && b != b'\n' && b != b'\r')
                {
                    at += 1;
                }
                self.spans.push(Span { range: start..at, quoted: false, doubled_quotes: false });
            }
            if bytes.get(at) == Some(&syntax.delimiter) {
                at += 1;
                continue;
            }
            self.len = match bytes[at..] {
                [] | [b'\r'] if !ended => return Ok(None),
                [] => at,
                [b'\r', b'\n', ..] => at + 2,
                [b'\r' | b'\n', ..] => at + 1,
                _ => {
                    self.spans.pop();
                    return Err(self.bad_quote("is not closed at the field's end"));
                }
            };
            return Ok(Some(at));
        }
    }

    /// Takes the field whose text begins at `start`, and gives the position after its closing quote.
    fn quoted_field(&mut self, bytes: &[u8], start: usize) -> Option<usize> {
        let (mut at, mut doubled_quotes) = (start, false);
        loop {
            at += memchr::memchr(b'"', &bytes[at..])?;
            if bytes.get(at + 1) != Some(&b'"') {
                self.lines += line_endings(&bytes[start..at]);
                self.spans.push(Span { range: start..at, quoted: true, doubled_quotes });
                return Some(at + 1);
            }
            (at, doubled_quotes) = (at + 2, true);
        }
    }

    fn bad_quote(&self, what: &str) -> InputError {
        InputError::new(format!(
            "the quote that opens field {} {what}; close it, and write a quote inside quotes as \"\"",
            self.width() + 1
        ))
    }

    pub(crate) fn width(&self) -> usize {
        self.spans.len()
    }

    /// The field at `index`, given the `text` that was split. Only doubled quotes need `scratch`.
    #[inline]
    pub(crate) fn field<'a>(
        &self,
        index: usize,
        text: &'a str,
        scratch: &'a mut String,
    ) -> Field<'a> {
        let (span, raw) = (&self.spans[index], self.raw(index, text));
        if !span.doubled_quotes {
            return Field { text: raw, quoted: span.quoted };
        }
        scratch.clear();
        scratch
            .extend(raw.split_inclusive("\"\"").map(|part| part.strip_suffix('"').unwrap_or(part)));
        Field { text: scratch, quoted: true }
    }

    /// The field as it is written between any quotes.
    #[inline]
    pub(crate) fn raw<'a>(&self, index: usize, text: &'a str) -> &'a str {
        &text[self.spans[index].range.clone()]
    }

    /// Whether there is nothing but delimiters and spaces.
    pub(crate) fn is_blank(&self, text: &str) -> bool {
        self.spans
            .iter()
            .all(|span| !span.quoted && text[span.range.clone()].trim_ascii().is_empty())
    }
}

fn skip_spaces(bytes: &[u8], at: usize, syntax: Syntax) -> usize {
    at + bytes[at..].iter().take_while(|&&byte| byte == b' ' && byte != syntax.delimiter).count()
}

/// Counts LF, CRLF and CR alike.
pub(crate) fn line_endings(bytes: &[u8]) -> u64 {
    let ends_line = |&at: &usize| bytes[at] == b'\n' || bytes.get(at + 1) != Some(&b'\n');
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter(ends_line).count() as u64
}

/// The length of the first line with its ending, or `None` if that ending may be yet to come.
pub(crate) fn line_len(text: &str) -> Option<usize> {
    let at = memchr::memchr2(b'\n', b'\r', text.as_bytes())?;
    match text.as_bytes()[at..] {
        [b'\r'] => None,
        [b'\r', b'\n', ..] => Some(at + 2),
        _ => Some(at + 1),
    }
}
