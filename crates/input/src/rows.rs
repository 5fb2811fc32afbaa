//! One pass over the rows of a table, as fields of text.
//!
//! Invariant: every line is a row of the table's width, an error, or counted in a note.

use crate::dialect::{self, Dialect, SAMPLE_LINES};
use crate::error::{InputError, Result};
use crate::record::{Field, MAX_ROW_BYTES, Record, line_endings, line_len};
use crate::source::Source;
use crate::text::Text;
use crate::{Delimiter, Encoding, Note, Options};

/// The text that has been read and not yet used.
struct Window {
    source: Text,
    text: String,
    start: usize,
    /// The number of the line at `start`.
    line: u64,
}

impl Window {
    #[inline]
    fn rest(&self) -> &str {
        &self.text[self.start..]
    }

    /// Reads more. A long row's text is doubled, so that splitting it again stays linear.
    fn fill(&mut self) -> Result<()> {
        self.text.drain(..self.start);
        self.start = 0;
        let target = if self.text.len() < 4096 { 0 } else { 2 * self.text.len() };
        loop {
            let appended = self.source.append_to(&mut self.text);
            appended
                .map_err(|error| error.at_line(self.line + line_endings(self.text.as_bytes())))?;
            if self.text.len() >= target || self.source.ended() {
                return Ok(());
            }
        }
    }

    fn skip(&mut self, len: usize) {
        self.line += line_endings(&self.rest().as_bytes()[..len]);
        self.start += len;
    }

    fn skip_lines(&mut self, count: u64) -> Result<()> {
        while self.line <= count {
            match line_len(self.rest()) {
                Some(len) => self.skip(len),
                None if self.source.ended() => {
                    return Err(InputError::new(format!(
                        "nothing is left after --skip-lines {count}"
                    )));
                }
                None => {
                    // Only the last character can matter: it may be the first half of a CRLF.
                    self.start = self.text.len() - usize::from(self.rest().ends_with('\r'));
                    self.fill()?;
                }
            }
        }
        Ok(())
    }

    fn fill_sample(&mut self) -> Result<()> {
        while !self.source.ended()
            && self.rest().len() < MAX_ROW_BYTES + 2
            && line_endings(self.rest().as_bytes()) < SAMPLE_LINES
        {
            self.fill()?;
        }
        Ok(())
    }
}

/// How many lines of a kind were skipped, and the first of them.
#[derive(Default)]
struct Skipped(Option<(u64, u64)>);

impl Skipped {
    fn add(&mut self, line: u64) {
        self.0.get_or_insert((0, line)).0 += 1;
    }
}

pub(crate) struct Rows {
    pub(crate) dialect: Dialect,
    window: Window,
    /// The current row, which begins the window.
    record: Record,
    unescaped: String,
    options: Options,
    blank: Skipped,
    comments: Skipped,
    /// The line of the latest row, if it is labelled as a total.
    total: Option<u64>,
}

impl Rows {
    /// `names` are the columns asked for by name, which help to find the header.
    pub(crate) fn open(source: Source, names: &[&str], options: &Options) -> Result<Self> {
        let source = Text::open(source, options)?;
        let mut window = Window { source, text: String::new(), start: 0, line: 1 };
        window.skip_lines(options.skip_lines.unwrap_or(0))?;
        window.fill_sample()?;
        let dialect = dialect::detect(window.rest(), window.source.ended(), names, options)?;
        window.skip(dialect.data_start);
        Ok(Self {
            dialect,
            window,
            record: Record::default(),
            unescaped: String::new(),
            options: options.clone(),
            blank: Skipped::default(),
            comments: Skipped::default(),
            total: None,
        })
    }

    /// The line on which the current row begins.
    pub(crate) fn line(&self) -> u64 {
        self.window.line
    }

    #[inline]
    pub(crate) fn field(&mut self, index: usize) -> Field<'_> {
        let field = self.record.field(index, self.window.rest(), &mut self.unescaped);
        if self.options.trim && !field.quoted {
            Field { text: field.text.trim(), ..field }
        } else {
            field
        }
    }

    /// Moves to the next row, and says whether there is one.
    pub(crate) fn advance(&mut self) -> Result<bool> {
        while self.next_record()? {
            let (text, line) = (self.window.rest(), self.line());
            let fits = self.fits(text);
            if self.record.is_blank(text) && !(fits && self.options.keep_blank_rows) {
                self.blank.add(line);
            } else if fits {
                self.total = self.record.raw(0, text).eq_ignore_ascii_case("total").then_some(line);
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

    fn fits(&self, text: &str) -> bool {
        let (width, named) = (self.record.width(), self.dialect.header.len());
        width == self.dialect.width && (width <= named || self.record.raw(named, text).is_empty())
    }

    fn next_record(&mut self) -> Result<bool> {
        let window = &mut self.window;
        window.start += std::mem::take(&mut self.record.len);
        window.line += std::mem::take(&mut self.record.lines);
        loop {
            let ended = window.source.ended();
            if ended && window.rest().is_empty() {
                return Ok(false);
            }
            match self.record.split(window.rest(), self.dialect.syntax, ended) {
                Ok(true) => return Ok(true),
                Ok(false) => window.fill()?,
                Err(error) => return Err(error.at_line(window.line)),
            }
        }
    }

    fn wrong_width(&self) -> InputError {
        let (found, delimiter) = (self.record.width(), Delimiter(self.dialect.syntax.delimiter));
        let expected = if found == self.dialect.width {
            self.dialect.header.len()
        } else {
            self.dialect.width
        };
        let remedy = if found > expected {
            format!("put a value that holds a {delimiter} in double quotes")
        } else {
            "complete or remove the line".to_owned()
        };
        InputError::new(format!(
            "the row has {found} field(s) but the table has {expected}; {remedy}, \
             or say how the table is laid out with --delimiter and --skip-lines"
        ))
    }

    pub(crate) fn notes(&self) -> impl Iterator<Item = Note> {
        let (options, dialect) = (&self.options, &self.dialect);
        let (encoding, delimiter) =
            (Encoding(self.window.source.encoding()), dialect.syntax.delimiter);
        let detected = encoding.0 != encoding_rs::UTF_8 && options.encoding != Some(encoding);
        let finished = self.window.source.ended() && self.window.rest().is_empty();
        [
            detected.then_some(Note::Encoding(encoding)),
            (delimiter != b',' && options.delimiter.is_none())
                .then_some(Note::Delimiter(Delimiter(delimiter))),
            (dialect.syntax.spaced && !options.trim).then_some(Note::SpacedFields),
            (dialect.title_lines > 0).then_some(Note::TitleLines(dialect.title_lines)),
            self.blank.0.map(|(count, line)| Note::BlankRows { count, line }),
            self.comments.0.map(|(count, line)| Note::Comments { count, line }),
            self.total.filter(|_| finished).map(|line| Note::TotalRow { line }),
        ]
        .into_iter()
        .flatten()
    }
}
