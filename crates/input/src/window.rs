//! The text of a table that has been read and not yet used, and the number of its first line.

use crate::error::{InputError, Result};
use crate::record::{MAX_ROW_BYTES, Record, Syntax, line_endings, line_len, too_long};
use crate::refusal::refuse_binary;
use crate::source::Source;
use crate::text::Text;
use crate::{Encoding, Note, Options, compression};

/// How many lines are looked at to find how a table is laid out. The header must be among them.
pub(crate) const SAMPLE_LINES: u64 = 100;

pub(crate) struct Window {
    source: Text,
    text: String,
    start: usize,
    line: u64,
}

impl Window {
    /// Opens on the first [`SAMPLE_LINES`] lines after those that the options skip.
    pub(crate) fn open(source: Source, options: &Options) -> Result<Self> {
        let (start, bytes) = compression::contents(source.read(&options.progress)?)?;
        refuse_binary(&start)?;
        let source = Text::new(&start, bytes, options);
        let mut window = Self { source, text: String::new(), start: 0, line: 1 };
        window.skip_lines(options.skip_lines.unwrap_or(0))?;
        window.fill_sample()?;
        Ok(window)
    }

    #[inline]
    pub(crate) fn rest(&self) -> &str {
        &self.text[self.start..]
    }

    /// The number of the line with which the rest begins.
    pub(crate) fn line(&self) -> u64 {
        self.line
    }

    /// Whether the rest is all that is left of the file.
    pub(crate) fn ended(&self) -> bool {
        self.source.ended()
    }

    pub(crate) fn skip(&mut self, len: usize) {
        self.line += line_endings(&self.rest().as_bytes()[..len]);
        self.start += len;
    }

    /// The length, with its ending, of the line that begins `at` a position in the rest. It is 0
    /// at the end of the file.
    pub(crate) fn line_at(&mut self, at: usize) -> Result<usize> {
        loop {
            let text = &self.rest()[at..];
            let len = line_len(text).or(self.ended().then_some(text.len()));
            if text[..len.unwrap_or(text.len())].trim_end_matches(['\r', '\n']).len()
                > MAX_ROW_BYTES
            {
                return Err(too_long("").at_line(self.line_of(at)));
            }
            match len {
                Some(len) => return Ok(len),
                None => self.fill()?,
            }
        }
    }

    /// The number of the line `at` a position in the rest.
    pub(crate) fn line_of(&self, at: usize) -> u64 {
        self.line + line_endings(&self.rest().as_bytes()[..at])
    }

    /// Moves past `record`, which begins the rest, and splits the next. Says whether there is one.
    #[inline]
    pub(crate) fn next_record(&mut self, record: &mut Record, syntax: Syntax) -> Result<bool> {
        self.start += std::mem::take(&mut record.len);
        self.line += std::mem::take(&mut record.lines);
        loop {
            if self.ended() && self.rest().is_empty() {
                return Ok(false);
            }
            match record.split(self.rest(), syntax, self.ended()) {
                Ok(true) => return Ok(true),
                Ok(false) => self.fill()?,
                Err(error) => return Err(error.at_line(self.line)),
            }
        }
    }

    /// Tells of an encoding that is neither UTF-8 nor the one asked for.
    pub(crate) fn note(&self, options: &Options) -> Option<Note> {
        let encoding = Encoding(self.source.encoding());
        let detected = encoding.0 != encoding_rs::UTF_8 && options.encoding != Some(encoding);
        detected.then_some(Note::Encoding(encoding))
    }

    /// Reads more. A long row's text is doubled, so that splitting it again stays linear.
    fn fill(&mut self) -> Result<()> {
        self.text.drain(..self.start);
        self.start = 0;
        let target = if self.text.len() < 4096 { 0 } else { 2 * self.text.len() };
        loop {
            let appended = self.source.append_to(&mut self.text);
            appended.map_err(|error| error.at_line(self.line_of(self.text.len())))?;
            if self.text.len() >= target || self.ended() {
                return Ok(());
            }
        }
    }

    fn skip_lines(&mut self, count: u64) -> Result<()> {
        while self.line <= count {
            let (line, len) = (self.line, self.line_at(0)?);
            self.skip(len);
            if self.line == line {
                return Err(InputError::new(format!("nothing is left after --skip-lines {count}")));
            }
        }
        Ok(())
    }

    fn fill_sample(&mut self) -> Result<()> {
        while !self.ended()
            && self.rest().len() < MAX_ROW_BYTES + 2
            && line_endings(self.rest().as_bytes()) < SAMPLE_LINES
        {
            self.fill()?;
        }
        Ok(())
    }
}
