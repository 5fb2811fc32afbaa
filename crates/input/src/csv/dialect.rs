//! Finds the table in the first lines of a file: its delimiter, its header and its width.
//!
//! Each likely delimiter is tried on the sample. The best evidence is a line that holds the column
//! names asked for; next, how many lines agree on a width. A tie is an error, not a guess.

use crate::error::{InputError, Result, quoted};
use crate::header::Header;
use crate::record::{Record, Syntax, line_endings, line_len};
use crate::window::SAMPLE_LINES;
use crate::{Delimiter, Options, rows};

pub(crate) struct Dialect {
    pub(crate) syntax: Syntax,
    pub(crate) header: Header,
    /// The fields in each row. It differs from the header's by any trailing delimiter.
    pub(crate) width: usize,
    pub(crate) title_lines: u64,
    /// The header's line, if nothing but its place shows that it is one.
    pub(crate) assumed_header: Option<u64>,
    /// A delimiter that is taken as part of the values, since the table has one column.
    pub(crate) unsplit: Option<Delimiter>,
    /// Where in the sample the rows begin.
    pub(crate) data_start: usize,
    /// The fields of the sample's rows.
    pub(crate) sample: Vec<Vec<String>>,
}

/// A record of the sample. One that cannot be split has no fields.
struct Line {
    start: usize,
    end: usize,
    fields: Vec<String>,
    blank: bool,
    comment: bool,
    error: Option<InputError>,
}

impl Line {
    fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.trim().is_empty()).count()
    }
}

/// The sample as one delimiter splits it.
struct Trial {
    syntax: Syntax,
    lines: Vec<Line>,
    /// The most common width.
    width: usize,
    /// The line that holds the names asked for.
    named: Option<usize>,
}

/// Splits the sample with each delimiter that it may have, and takes the one that scores best. A
/// tie is an error, since a guess could misread every row.
pub(crate) fn detect(
    sample: &str,
    ended: bool,
    columns: &[&str],
    options: &Options,
) -> Result<Dialect> {
    let names: Vec<_> = columns.iter().copied().filter(|it| rows::number(it).is_none()).collect();
    let (declared, start) = declared_delimiter(sample).unzip();
    let delimiters =
        options.delimiter.or(declared).map_or(b",\t;|".to_vec(), |given| vec![given.0]);
    let quote = options.quote.map_or(Some(b'"'), |given| given.0);
    let escape = options.escape.map(|given| given.0).filter(|&escape| Some(escape) != quote);
    let delimiters: Vec<_> =
        delimiters.into_iter().filter(|&it| ![quote, escape].contains(&Some(it))).collect();
    if delimiters.is_empty() {
        return Err(InputError::new("the delimiter cannot also be --quote or --escape"));
    }
    let attempt = |delimiter, spaced| {
        let syntax = Syntax { delimiter, quote, escape, spaced };
        Trial::new(split(sample, start.unwrap_or(0), syntax, ended), syntax, &names, options)
    };
    // Allowing spaces at first lets `a, "b, c"` be seen as the two fields that it is.
    let mut trials: Vec<_> = delimiters.iter().map(|&delimiter| attempt(delimiter, true)).collect();
    trials.sort_by_key(|trial| std::cmp::Reverse(trial.score()));
    let only_first = columns.iter().all(|column| rows::number(column) == Some(1));
    if let Some(whole) = trials.iter().find(|trial| trial.splits_nothing())
        && is_one_column(&trials[0], only_first, options)?
    {
        let dialect =
            attempt(whole.syntax.delimiter, options.trim).into_dialect(sample, options)?;
        return Ok(Dialect { unsplit: Some(Delimiter(trials[0].syntax.delimiter)), ..dialect });
    }
    if let [best, next, ..] = &trials[..]
        && best.score() == next.score()
        && best.score().1 > 0
    {
        let [a, b] = [best, next].map(|trial| Delimiter(trial.syntax.delimiter));
        return Err(InputError::new(format!(
            "fields could be separated by {a} or by {b}; choose with --delimiter {a} or --delimiter {b}"
        )));
    }
    let best = trials.swap_remove(0);
    let chosen =
        if best.is_spaced(sample, options) { best } else { attempt(best.syntax.delimiter, false) };
    chosen.into_dialect(sample, options)
}

/// The delimiter on a first line such as `sep=;`, which Excel obeys, and the length of that line.
fn declared_delimiter(sample: &str) -> Option<(Delimiter, usize)> {
    let len = line_len(sample)?;
    let declared =
        sample[..len].trim_end_matches(['\r', '\n']).trim_matches('"').strip_prefix("sep=")?;
    Some((declared.parse().ok()?, len))
}

fn split(sample: &str, mut start: usize, syntax: Syntax, ended: bool) -> Vec<Line> {
    let (mut lines, mut record, mut scratch) = (Vec::new(), Record::default(), String::new());
    while start < sample.len() && lines.len() < SAMPLE_LINES as usize {
        let text = &sample[start..];
        let (len, fields, error) = match record.split(text, syntax, ended) {
            Ok(false) => break,
            Ok(true) => {
                let field = |index| record.field(index, text, syntax, &mut scratch).text.to_owned();
                (record.len, (0..record.width()).map(field).collect(), None)
            }
            Err(error) => (line_len(text).unwrap_or(text.len()), Vec::new(), Some(error)),
        };
        let (blank, comment) = (error.is_none() && record.is_blank(text), text.starts_with('#'));
        lines.push(Line { start, end: start + len, fields, blank, comment, error });
        start += len;
    }
    lines
}

impl Trial {
    fn new(lines: Vec<Line>, syntax: Syntax, names: &[&str], options: &Options) -> Self {
        let mut trial = Self { syntax, lines, width: 0, named: None };
        let widths = trial.lines.iter().map(|line| line.fields.len());
        trial.width = widths.max_by_key(|&width| (trial.rows_of(width), width)).unwrap_or(0);
        if !names.is_empty() && !options.no_header {
            trial.named = trial.line_naming(names, options);
        }
        trial
    }

    /// How many lines have `width` fields. Likely comments count only if there is nothing else.
    fn rows_of(&self, width: usize) -> usize {
        let all_comments = self.lines.iter().all(|line| line.blank || line.comment);
        let counts =
            |line: &&Line| !line.blank && line.error.is_none() && (all_comments || !line.comment);
        self.lines.iter().filter(counts).filter(|line| line.fields.len() == width).count()
    }

    fn line_naming(&self, names: &[&str], options: &Options) -> Option<usize> {
        let holds_names = |&index: &usize| {
            let header = Header::named(&self.lines[index].fields);
            names.iter().all(|name| header.has(name))
        };
        // Past the first full row, a match is a value that happens to equal the name, unless a
        // blank line shows that a new block begins.
        let is_full = |line: &Line| !line.comment && line.filled() >= self.width;
        let first = self.first_row(options)?;
        let last = match options.skip_lines {
            Some(_) => first,
            None => (first..self.lines.len()).find(|&at| is_full(&self.lines[at])).unwrap_or(first),
        };
        let set_off = |at: usize| options.skip_lines.is_none() && self.lines[at - 1].blank;
        let candidates = (0..self.lines.len()).filter(|&at| at <= last || set_off(at));
        let mut matches = candidates.filter(holds_names);
        matches.clone().find(|&at| self.lines[at].fields.len() == self.width).or(matches.next())
    }

    fn splits_nothing(&self) -> bool {
        self.lines.iter().all(|line| line.fields.len() == 1)
    }

    fn score(&self) -> (bool, usize) {
        let width = self.named.map_or(self.width, |header| self.lines[header].fields.len());
        (self.named.is_some(), if width > 1 { self.rows_of(width) } else { 0 })
    }

    /// The first line of the table, judged by shape alone.
    fn first_row(&self, options: &Options) -> Option<usize> {
        let several = self.width > 1 && self.lines.iter().any(|line| line.filled() > 1);
        let is_title = |at: usize| {
            let line = &self.lines[at];
            let fits = line.fields.len() == self.width;
            if options.no_header {
                return line.comment && !fits;
            }
            let lone = several && line.filled() == 1 && !line.fields[0].trim().is_empty();
            let hash_column =
                fits && line.fields.first().is_some_and(|name| !name.starts_with("# "));
            lone || (line.comment && !hash_column) || self.is_in_preamble(at)
        };
        let skipped = |at: usize| {
            let kept = options.no_header && options.keep_blank_rows;
            (self.lines[at].blank && !kept) || (options.skip_lines.is_none() && is_title(at))
        };
        (0..self.lines.len()).find(|&at| !skipped(at))
    }

    /// Whether the line is in a block of narrow lines, set off from the table by a blank one.
    fn is_in_preamble(&self, at: usize) -> bool {
        let rest = &self.lines[at..];
        let narrow = |line: &Line| line.filled() <= 2 && line.filled() < self.width;
        rest.iter().position(|line| line.blank).is_some_and(|blank| {
            rest[..blank].iter().all(narrow)
                && rest[blank..].iter().any(|line| line.filled() == self.width)
        })
    }

    /// Whether a space follows every delimiter of the first row.
    fn is_spaced(&self, sample: &str, options: &Options) -> bool {
        let Some(first) = self.named.or(self.first_row(options)) else { return false };
        let line = &self.lines[first];
        let mut later =
            sample[line.start..line.end].split(char::from(self.syntax.delimiter)).skip(1);
        options.trim || (line.fields.len() > 1 && later.all(|field| field.starts_with(' ')))
    }

    /// Settles where the header and the rows begin. A header that neither a name nor an option
    /// confirms is refused if it looks like data, since a row would otherwise be lost in silence.
    fn into_dialect(mut self, sample: &str, options: &Options) -> Result<Dialect> {
        let Some(first) = self.named.or(self.first_row(options)) else {
            if options.no_header && sample.trim().is_empty() {
                return Err(InputError::new("the file is empty"));
            }
            return Err(InputError::new(match sample.trim() {
                "" => "the file is empty; it needs at least a header".to_owned(),
                _ => format!(
                    "no table begins in the first {SAMPLE_LINES} lines; say where it does with --skip-lines"
                ),
            }));
        };
        let title_lines = line_endings(&sample.as_bytes()[..self.lines[first].start]);
        let line_number = options.skip_lines.unwrap_or(0) + title_lines + 1;
        if let Some(error) = self.lines[first].error.take() {
            return Err(error.at_line(line_number));
        }
        let line = &self.lines[first];
        let (header, data_start) = match options.no_header {
            true => (Header::numbered(line.fields.len()), line.start),
            false => (Header::named(&line.fields), line.end),
        };
        let is_assumed = !options.no_header && self.named.is_none() && options.skip_lines.is_none();
        if is_assumed {
            header.refuse_data().map_err(|error| error.at_line(line_number))?;
        }
        let rows = self.lines.into_iter().filter(|line| line.start >= data_start && !line.blank);
        let sample: Vec<_> = rows.map(|line| line.fields).collect();
        let width = row_width(&header, &sample);
        Ok(Dialect {
            syntax: self.syntax,
            header,
            width,
            title_lines,
            assumed_header: is_assumed.then_some(line_number),
            unsplit: None,
            data_start,
            sample,
        })
    }
}

/// The header's width, unless only it, or only the rows, end in a spare delimiter.
fn row_width(header: &Header, rows: &[Vec<String>]) -> usize {
    let width = header.len();
    let spare = |row: &Vec<String>| row.len() == width + 1 && row[width].is_empty();
    if !rows.is_empty() && rows.iter().all(spare) {
        width + 1
    } else if header.ends_unnamed() && rows.first().is_some_and(|row| row.len() + 1 == width) {
        width - 1
    } else {
        width
    }
}

/// Tells a table of one column, some of whose lines `trial` splits, from a wider one under a title.
/// `only_first` is whether the first column, by its number, is all that is asked for.
fn is_one_column(trial: &Trial, only_first: bool, options: &Options) -> Result<bool> {
    let Some(first) = trial.named.or(trial.first_row(options)) else { return Ok(false) };
    let (above, table) = trial.lines.split_at(first);
    if table[0].fields.len() == 1 {
        return Ok(table.iter().any(|line| !line.comment && line.fields.len() > 1));
    }
    let is_lone = |line: &Line| line.fields.len() == 1 && !line.blank && !line.comment;
    let mut above = above.iter().skip_while(|line| line.blank || line.comment).peekable();
    let Some(top) = above.peek().copied().filter(|_| only_first) else { return Ok(false) };
    if !above.all(is_lone) || looks_like_header(table) {
        return Ok(false);
    }
    // A column's name is mostly one word, and a title mostly more than two.
    match top.fields[0].split_whitespace().count() {
        1 => Ok(true),
        2 => Err(InputError::new(format!(
            "{} may be the header of one column, or a title above columns that a {} separates; say \
             with --skip-lines how many lines come before the header",
            quoted(&top.fields[0]),
            Delimiter(trial.syntax.delimiter)
        ))),
        _ => Ok(false),
    }
}

/// Whether the first line has a word above a column of numbers or dates.
fn looks_like_header(table: &[Line]) -> bool {
    let has_digit = |text: &String| text.contains(|c: char| c.is_ascii_digit());
    table[0].fields.iter().enumerate().any(|(field, name)| {
        let below = table[1..].iter().filter_map(|line| line.fields.get(field));
        let mut below = below.filter(|text| !text.trim().is_empty()).peekable();
        !has_digit(name) && below.peek().is_some() && below.all(has_digit)
    })
}
