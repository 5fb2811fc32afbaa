//! Splits text into the fields of one record, as RFC 4180 does, with any line ending.
//!
//! The `csv` crate will not do here: it does not say whether a field was quoted, which is what
//! tells NULL from empty text, and it accepts a quote that is never closed.

use std::ops::Range;

use crate::error::{InputError, Result};
use crate::rows::{Field, Form};

/// The longest row, in bytes of UTF-8.
pub const MAX_ROW_BYTES: usize = 4 << 20;
/// The most fields in a row.
pub const MAX_FIELDS: usize = 16_384;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Syntax {
    pub(crate) delimiter: u8,
    pub(crate) quote: Option<u8>,
    /// Takes the meaning from a quote, a delimiter, a line ending or itself. Where there are quotes,
    /// it does so only between them, or before one. It is never the quote.
    pub(crate) escape: Option<u8>,
    /// Spaces after a delimiter are not part of the field.
    pub(crate) spaced: bool,
}

impl Syntax {
    fn is_special(self, byte: u8) -> bool {
        [self.quote, self.escape].contains(&Some(byte)) || self.ends_field(byte)
    }

    #[inline]
    fn ends_field(self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n' || byte == b'\r'
    }

    /// The position of the first delimiter or line ending from `at` on, or else of the end.
    #[inline]
    fn field_end(self, bytes: &[u8], mut at: usize) -> usize {
        while at < bytes.len() && !self.ends_field(bytes[at]) {
            at += 1;
        }
        at
    }

    /// Whether `text`, which did not split as it should, has a backslash before a quote.
    pub(crate) fn suggests_escape(self, text: &[u8]) -> bool {
        let quote = self.quote.filter(|_| self.escape.is_none());
        quote.is_some_and(|quote| memchr::memmem::find(text, &[b'\\', quote]).is_some())
    }
}

#[derive(Clone, Debug)]
struct Span {
    range: Range<usize>,
    quoted: bool,
    /// It has escapes or doubled quotes.
    escaped: bool,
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
            _ if syntax.quote.is_none() => Err(too_long("")),
            _ => Err(too_long("; look for a quote that is never closed, or pass --quote none")),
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
            if let Some(quote) = syntax.quote
                && bytes.get(at) == Some(&quote)
            {
                match self.quoted_field(bytes, at + 1, quote, syntax.escape) {
                    Some(end) => at = skip_spaces(bytes, end, syntax),
                    None if ended => return Err(self.bad_quote("is never closed", bytes, syntax)),
                    None => return Ok(None),
                }
            } else {
                at = self.bare_field(bytes, at, syntax);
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
                    return Err(self.bad_quote(
                        "is not closed at the field's end",
                        &bytes[..at],
                        syntax,
                    ));
                }
            };
            return Ok(Some(at));
        }
    }

    /// Takes the field that begins at `start`, and gives the position of its end.
    #[inline]
    fn bare_field(&mut self, bytes: &[u8], start: usize, syntax: Syntax) -> usize {
        let mut at = syntax.field_end(bytes, start);
        let escaped = match (syntax.escape, syntax.quote) {
            (None, _) => false,
            (Some(escape), Some(quote)) => {
                bytes[start..at].windows(2).any(|it| it == [escape, quote])
            }
            (Some(escape), None) => {
                let escapes =
                    |text: &[u8]| text.iter().rev().take_while(|&&it| it == escape).count();
                while at < bytes.len() && escapes(&bytes[start..at]) % 2 == 1 {
                    self.lines += u64::from(bytes[at] == b'\n');
                    at = syntax.field_end(bytes, at + 1);
                }
                bytes[start..at].contains(&escape)
            }
        };
        self.spans.push(Span { range: start..at, quoted: false, escaped });
        at
    }

    /// Takes the field whose text begins at `start`, and gives the position after its closing quote.
    fn quoted_field(
        &mut self,
        bytes: &[u8],
        start: usize,
        quote: u8,
        escape: Option<u8>,
    ) -> Option<usize> {
        let (mut at, mut escaped) = (start, false);
        loop {
            at += memchr::memchr2(quote, escape.unwrap_or(quote), bytes.get(at..)?)?;
            if bytes[at] == quote && bytes.get(at + 1) != Some(&quote) {
                self.lines += line_endings(&bytes[start..at]);
                self.spans.push(Span { range: start..at, quoted: true, escaped });
                return Some(at + 1);
            }
            (at, escaped) = (at + 2, true);
        }
    }

    fn bad_quote(&self, what: &str, text: &[u8], syntax: Syntax) -> InputError {
        let remedy = match syntax.suggests_escape(text) {
            true => r"pass --escape '\' if a backslash escapes quotes, or",
            false => "close it and double each quote inside it, or pass",
        };
        InputError::new(format!(
            "the quote that opens field {} {what}; {remedy} --quote none if quotes are part of the \
             text",
            self.width() + 1
        ))
    }

    pub(crate) fn width(&self) -> usize {
        self.spans.len()
    }

    /// The field at `index`, given the `text` that was split. Only escapes need `scratch`.
    #[inline]
    pub(crate) fn field<'a>(
        &self,
        index: usize,
        text: &'a str,
        syntax: Syntax,
        scratch: &'a mut String,
    ) -> Field<'a> {
        let (span, raw) = (&self.spans[index], self.raw(index, text));
        let form = if span.quoted { Form::Quoted } else { Form::Bare };
        if !span.escaped {
            return Field { text: raw, form };
        }
        scratch.clear();
        let marks = [syntax.escape, syntax.quote.filter(|_| span.quoted)];
        let is_special = |c: &char| c.is_ascii() && syntax.is_special(*c as u8);
        let mut chars = raw.chars().peekable();
        while let Some(c) = chars.next() {
            let is_mark = c.is_ascii() && marks.contains(&Some(c as u8));
            scratch.push(chars.next_if(|next| is_mark && is_special(next)).unwrap_or(c));
        }
        Field { text: scratch, form }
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

pub(crate) fn too_long(remedy: &str) -> InputError {
    let limit = MAX_ROW_BYTES >> 20;
    InputError::new(format!("the row is longer than the limit of {limit} MiB{remedy}"))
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
