//! The text format of PostgreSQL's `COPY`: tabs, `\N` for NULL, backslash escapes and no quotes.
//!
//! The format has no header unless one was asked for, and does not say which. So the first line is
//! one exactly if some column is given by name.

use crate::error::{InputError, Result};
use crate::header::Header;
use crate::record::{Record, Syntax};
use crate::rows::{self, Field, Form, Rows, Tally};
use crate::window::{SAMPLE_LINES, Window};
use crate::{MAX_FIELDS, Note, Options};

const NULL: &str = r"\N";
const END_OF_DATA: &str = r"\.";

pub(crate) struct Reader {
    window: Window,
    syntax: Syntax,
    header: Header,
    sample: Vec<Vec<String>>,
    /// The current row, which begins the window.
    record: Record,
    /// The fields that will be asked for.
    wanted: Vec<usize>,
    /// For each field, its text in the current row, if it is wanted and has escapes.
    unescaped: Vec<Option<String>>,
    options: Options,
    blank: Tally,
    is_empty: bool,
}

impl Reader {
    /// `COPY` writes no header unless it is asked to, so the first line is taken for one only if a
    /// column is wanted by its name.
    pub(crate) fn open(mut window: Window, columns: &[&str], options: &Options) -> Result<Self> {
        let delimiter = options.delimiter.map_or(b'\t', |given| given.0);
        if delimiter == b'\\' {
            return Err(InputError::new("the delimiter of COPY text cannot be a backslash"));
        }
        let syntax = Syntax { delimiter, quote: None, escape: Some(b'\\'), spaced: false };
        let mut record = Record::default();
        let has_rows = window.next_record(&mut record, syntax)?
            && !(record.width() == 1 && record.raw(0, window.rest()) == END_OF_DATA);
        let highest =
            columns.iter().map(|column| rows::number(column)).try_fold(0, |a, b| Some(b?.max(a)));
        let header = match highest {
            Some(highest) if !has_rows => Header::numbered(highest.min(MAX_FIELDS)),
            None if !has_rows => {
                return Err(InputError::new("the file is empty; it needs a header"));
            }
            None if !options.no_header => {
                let names = fields(&record, window.rest());
                window.skip(record.len);
                Header::named(&names).with_advice("if that is not a header, number the columns")
            }
            _ => Header::numbered(record.width()),
        };
        let wanted = columns.iter().map(|column| header.find(column, header.len()));
        Ok(Self {
            sample: sample(&window, syntax),
            window,
            syntax,
            record: Record::default(),
            wanted: wanted.collect::<Result<_>>()?,
            unescaped: vec![None; header.len()],
            header,
            options: options.clone(),
            blank: Tally::default(),
            is_empty: !has_rows,
        })
    }

    fn unescape_wanted(&mut self) -> Result<()> {
        for &index in &self.wanted {
            let raw = self.record.raw(index, self.window.rest());
            let text = raw.contains('\\').then(|| String::from_utf8(unescape(raw))).transpose();
            self.unescaped[index] = text.map_err(|_| {
                InputError::new(r"its escapes spell bytes that are not UTF-8; a bytea is \\x00ff")
                    .in_column(&self.header.name(index))
            })?;
        }
        Ok(())
    }

    /// The server would ignore what follows the end, but that may be another table's rows.
    fn expect_end(&mut self) -> Result<bool> {
        while self.window.next_record(&mut self.record, self.syntax)? {
            if !self.window.rest()[..self.record.len].trim_ascii().is_empty() {
                let cause = format!("more follows {END_OF_DATA}, which ends the table; remove it");
                return Err(InputError::new(cause).at_line(self.line()));
            }
        }
        Ok(false)
    }
}

impl Rows for Reader {
    fn header(&self) -> &Header {
        &self.header
    }

    fn advance(&mut self) -> Result<bool> {
        while self.window.next_record(&mut self.record, self.syntax)? {
            let (found, width, line) = (self.record.width(), self.header.len(), self.line());
            match (found, self.record.raw(0, self.window.rest())) {
                (1, END_OF_DATA) => return self.expect_end(),
                _ if found == width => {
                    return self.unescape_wanted().map(|()| true).map_err(|it| it.at_line(line));
                }
                (1, "") => self.blank.add(line),
                _ => {
                    let cause = format!(
                        "the row has {found} field(s) but the table has {width}; complete or \
                         remove the line, or check --input and --delimiter"
                    );
                    return Err(InputError::new(cause).at_line(line));
                }
            }
        }
        Ok(false)
    }

    fn line(&self) -> u64 {
        self.window.line()
    }

    fn field(&mut self, index: usize) -> Field<'_> {
        let raw = self.record.raw(index, self.window.rest());
        if raw == NULL || self.options.null.iter().any(|marker| marker == raw) {
            return Field::NULL;
        }
        Field { text: self.unescaped[index].as_deref().unwrap_or(raw), form: Form::Quoted }
    }

    fn notes(&self) -> Vec<Note> {
        let blank = self.blank.0.map(|(count, line)| Note::BlankRows { count, line });
        let empty = self.is_empty.then_some(Note::Empty);
        [self.window.note(&self.options), empty, blank].into_iter().flatten().collect()
    }

    fn sample(&self) -> &[Vec<String>] {
        &self.sample
    }
}

/// A record's fields, with NULL as empty text.
fn fields(record: &Record, text: &str) -> Vec<String> {
    let field = |index| match record.raw(index, text) {
        NULL => String::new(),
        raw => String::from_utf8_lossy(&unescape(raw)).into_owned(),
    };
    (0..record.width()).map(field).collect()
}

fn sample(window: &Window, syntax: Syntax) -> Vec<Vec<String>> {
    let (mut text, mut record, mut rows) = (window.rest(), Record::default(), Vec::new());
    while !text.is_empty()
        && rows.len() < SAMPLE_LINES as usize
        && matches!(record.split(text, syntax, window.ended()), Ok(true))
    {
        rows.push(fields(&record, text));
        text = &text[record.len..];
    }
    rows
}

/// Whether `text` holds something that `COPY` writes for NULL or in place of a character.
pub(crate) fn has_escape(text: &str) -> bool {
    let mut escaped = memchr::memchr_iter(b'\\', text.as_bytes()).map(|at| &text[at + 1..]);
    text == NULL || escaped.any(|rest| rest.starts_with(['\\', 'b', 'f', 'n', 'r', 't', 'v']))
}

fn unescape(raw: &str) -> Vec<u8> {
    let (mut rest, mut out) = (raw.as_bytes(), Vec::with_capacity(raw.len()));
    while let Some(&byte) = rest.split_off_first() {
        out.push(match (byte, rest) {
            (b'\\', [b'0'..=b'7', ..]) => take_number(&mut rest, 8, 3),
            (b'\\', [b'x', digit, ..]) if digit.is_ascii_hexdigit() => {
                rest = &rest[1..];
                take_number(&mut rest, 16, 2)
            }
            (b'\\', [letter, after @ ..]) => {
                rest = after;
                let control = b"btnvfr".iter().position(|it| it == letter);
                control.map_or(*letter, |index| b"\x08\t\n\x0B\x0C\r"[index])
            }
            _ => byte,
        });
    }
    out
}

/// Takes up to `most` digits, and keeps the low byte of their number, as the server does.
fn take_number(rest: &mut &[u8], radix: u32, most: usize) -> u8 {
    let digits = rest.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (len, number) = digits.fold((0, 0), |(len, sum), digit| (len + 1, sum * radix + digit));
    *rest = &rest[len..];
    number as u8
}
