//! Delimited text with quotes: CSV and its kin.
//!
//! Invariant: every line is a row of the table's width, an error, or counted in a note.

mod dialect;

use self::dialect::Dialect;
use crate::error::{InputError, Result};
use crate::header::Header;
use crate::record::Record;
use crate::rows::{Field, Form, Rows, Tally};
use crate::window::Window;
use crate::{Delimiter, Note, Options, pg_text};

const DOS_END_OF_FILE: &str = "\x1A";

pub(crate) struct Reader {
    dialect: Dialect,
    window: Window,
    /// The current row, which begins the window.
    record: Record,
    unescaped: String,
    options: Options,
    blank: Tally,
    comments: Tally,
    /// The line of the latest row, if it is labelled as a total.
    total: Option<u64>,
    /// The first row that may be several, joined by stray quotes.
    joined: Option<u64>,
    /// Whether the file could be `COPY` text, and the first line with a sign that it is.
    may_be_copy: bool,
    copy_escape: Option<u64>,
}

impl Reader {
    /// The `columns` that are given by name help to find the header.
    pub(crate) fn open(mut window: Window, columns: &[&str], options: &Options) -> Result<Self> {
        let dialect = dialect::detect(window.rest(), window.ended(), columns, options)?;
        window.skip(dialect.data_start);
        let could_be_tabs = dialect.syntax.delimiter != b',' || dialect.width == 1;
        Ok(Self {
            may_be_copy: could_be_tabs && options.format.is_none(),
            dialect,
            window,
            record: Record::default(),
            unescaped: String::new(),
            options: options.clone(),
            blank: Tally::default(),
            comments: Tally::default(),
            total: None,
            joined: None,
            copy_escape: None,
        })
    }

    fn fits(&self, text: &str) -> bool {
        let (width, named) = (self.record.width(), self.dialect.header.len());
        width == self.dialect.width && (width <= named || self.record.raw(named, text).is_empty())
    }

    /// Deals with a row of several lines, if each of them would be a row too if quotes were text.
    /// Commas and semicolons come with quoting as a rule; other delimiters as often do not.
    fn check_joined(&mut self) -> Result<()> {
        let (delimiter, width) = (self.dialect.syntax.delimiter, self.dialect.width);
        let text = &self.window.rest()[..self.record.len];
        let mut lines = text.split(['\r', '\n']).filter(|line| !line.is_empty());
        let is_row = |line: &str| line.split(char::from(delimiter)).count() == width;
        if self.options.quote.is_some() || !lines.all(is_row) {
            return Ok(());
        }
        if width == 1 || matches!(delimiter, b',' | b';') {
            self.joined.get_or_insert(self.window.line());
            return Ok(());
        }
        Err(InputError::new(format!(
            "quotes join {} lines into one row, but each of them could be a row; pass --quote none \
             if quotes are part of the text, or --quote '\"' if they enclose it",
            self.record.lines
        )))
    }

    /// The error for a row with too many or too few fields, with the likeliest remedy.
    fn wrong_width(&self) -> InputError {
        let (found, delimiter) = (self.record.width(), Delimiter(self.dialect.syntax.delimiter));
        let expected = if found == self.dialect.width {
            self.dialect.header.len()
        } else {
            self.dialect.width
        };
        let text = &self.window.rest()[..self.record.len];
        let remedy = if self.dialect.syntax.suggests_escape(text.as_bytes()) {
            r"pass --escape '\' if a backslash escapes quotes".to_owned()
        } else if self.record.lines > 1 {
            format!("pass --quote none if quotes should not join {} lines", self.record.lines)
        } else if found > expected {
            format!("put a value that holds a {delimiter} in quotes")
        } else {
            "complete or remove the line".to_owned()
        };
        InputError::new(format!(
            "the row has {found} field(s) but the table has {expected}; {remedy}, \
             or say how the table is laid out with --delimiter and --skip-lines"
        ))
    }
}

impl Rows for Reader {
    fn header(&self) -> &Header {
        &self.dialect.header
    }

    fn find(&self, column: &str) -> Result<usize> {
        self.dialect.header.find(column, self.dialect.width)
    }

    fn advance(&mut self) -> Result<bool> {
        while self.window.next_record(&mut self.record, self.dialect.syntax)? {
            let (text, line) = (self.window.rest(), self.line());
            let fits = self.fits(text);
            let is_blank = self.record.is_blank(text) && !(fits && self.options.keep_blank_rows);
            if is_blank || (text == DOS_END_OF_FILE && self.window.ended()) {
                self.blank.add(line);
            } else if fits {
                self.total = self.record.raw(0, text).eq_ignore_ascii_case("total").then_some(line);
                if self.record.lines > 1 {
                    self.check_joined().map_err(|error| error.at_line(line))?;
                }
                return Ok(true);
            } else if text.starts_with("# ") || (text.starts_with('#') && self.record.width() == 1)
            {
                self.comments.add(line);
            } else {
                return Err(self.wrong_width().at_line(line));
            }
        }
        Ok(false)
    }

    fn line(&self) -> u64 {
        self.window.line()
    }

    fn field(&mut self, index: usize) -> Field<'_> {
        let (text, syntax) = (self.window.rest(), self.dialect.syntax);
        let field = self.record.field(index, text, syntax, &mut self.unescaped);
        if field.form != Form::Bare {
            return field;
        }
        if self.may_be_copy
            && self.copy_escape.is_none()
            && pg_text::has_escape(field.text)
            && !self.options.null.iter().any(|marker| marker == field.text)
        {
            self.copy_escape = Some(self.window.line());
        }
        if self.options.trim { Field { text: field.text.trim(), ..field } } else { field }
    }

    fn notes(&self) -> Vec<Note> {
        let (options, dialect) = (&self.options, &self.dialect);
        let finished = self.window.ended() && self.window.rest().is_empty();
        let delimiter = Delimiter(dialect.syntax.delimiter);
        let detected = delimiter.0 != b',' && options.delimiter.is_none();
        [
            self.window.note(options),
            dialect.unsplit.map(Note::OneColumn).or(detected.then_some(Note::Delimiter(delimiter))),
            (dialect.syntax.spaced && !options.trim).then_some(Note::SpacedFields),
            (dialect.title_lines > 0).then_some(Note::TitleLines(dialect.title_lines)),
            dialect.assumed_header.map(|line| Note::Header { line }),
            self.blank.0.map(|(count, line)| Note::BlankRows { count, line }),
            self.comments.0.map(|(count, line)| Note::Comments { count, line }),
            self.total.filter(|_| finished).map(|line| Note::TotalRow { line }),
            self.joined.map(|line| Note::JoinedLines { line }),
            self.copy_escape.map(|line| Note::CopyEscapes { line }),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn sample(&self) -> &[Vec<String>] {
        &self.dialect.sample
    }

    fn delimiter(&self) -> u8 {
        self.dialect.syntax.delimiter
    }
}
