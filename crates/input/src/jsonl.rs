//! JSON Lines: an object on each line, whose members are the columns.
//!
//! Numbers keep their digits, so that nothing is rounded before a type is chosen. Exporters leave
//! out members that are null, so an absent member is NULL; but a name that no line has is an error.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::error::{InputError, Result};
use crate::header::Header;
use crate::rows::{self, Field, Form, Rows, Tally};
use crate::source::Source;
use crate::window::Window;
use crate::{MAX_FIELDS, MAX_ROW_BYTES, Note, Options};

pub(crate) struct Reader {
    window: Window,
    header: Header,
    /// The length of the current row, which begins the window.
    len: usize,
    members: Vec<Member>,
    is_empty: bool,
    options: Options,
}

/// A member that will be asked for, and its value in the current row.
struct Member {
    field: usize,
    name: String,
    text: String,
    form: Option<Form>,
    absent: Tally,
}

impl Reader {
    /// Given the file `again`, all of it may be searched for the columns. Otherwise only as much
    /// is as a row may take up.
    pub(crate) fn open(
        mut window: Window,
        again: Option<Source>,
        columns: &[&str],
        options: &Options,
    ) -> Result<Self> {
        let mut names = Names::default();
        let mut advice = "names are matched in all lines";
        if !names.search(&mut window, columns, false)? {
            match again {
                Some(source) => {
                    names.search(&mut window, columns, true)?;
                    window = Window::open(source, options)?;
                }
                None => advice = "of a stream, only the first 4 MiB are searched for names",
            }
        }
        if !names.has_rows {
            columns.iter().try_for_each(|column| names.add(column))?;
        }
        let header = Header::named(&names.in_order).with_advice(advice);
        let mut members: Vec<Member> = Vec::new();
        for column in columns {
            let field = header.find(column, header.len())?;
            if members.iter().all(|member| member.field != field) {
                let (name, text) = (names.in_order[field].clone(), String::new());
                members.push(Member { field, name, text, form: None, absent: Tally::default() });
            }
        }
        Ok(Self {
            window,
            header,
            len: 0,
            members,
            is_empty: !names.has_rows,
            options: options.clone(),
        })
    }
}

impl Member {
    fn set(&mut self, json: &str) -> Result<()> {
        if self.form.is_some() {
            return Err(InputError::new("the object has two members of this name; remove one"));
        }
        self.text.clear();
        self.form = Some(match json.as_bytes() {
            b"null" => Form::Null,
            [b'"', ..] => {
                let string = serde_json::from_str::<Text<'_>>(json).map_err(|error| {
                    InputError::new(format!("the string is not valid Unicode: {}", cause(&error)))
                });
                self.text.push_str(&string?.0);
                Form::String
            }
            _ => {
                self.text.push_str(json);
                Form::Literal
            }
        });
        Ok(())
    }
}

impl Rows for Reader {
    fn header(&self) -> &Header {
        &self.header
    }

    fn advance(&mut self) -> Result<bool> {
        loop {
            self.window.skip(self.len);
            self.len = self.window.line_at(0)?;
            if self.len == 0 {
                return Ok(false);
            }
            if !self.window.rest()[..self.len].trim_ascii().is_empty() {
                break;
            }
        }
        let (line, members) = (self.window.line(), &mut self.members);
        members.iter_mut().for_each(|member| member.form = None);
        let read = each_member(&self.window.rest()[..self.len], |name, json| {
            let wanted = members.iter_mut().find(|member| member.name == name);
            wanted.map_or(Ok(()), |member| member.set(json).map_err(|it| it.in_column(name)))
        });
        read.map_err(|error| error.at_line(line))?;
        members.iter_mut().filter(|it| it.form.is_none()).for_each(|it| it.absent.add(line));
        Ok(true)
    }

    fn line(&self) -> u64 {
        self.window.line()
    }

    fn field(&mut self, index: usize) -> Field<'_> {
        let member = self.members.iter().find(|member| member.field == index);
        let member = member.expect("the reader was opened for this column");
        member.form.map_or(Field::NULL, |form| Field { text: &member.text, form })
    }

    fn notes(&self) -> Vec<Note> {
        let absent = self.members.iter().filter_map(|member| {
            let (count, line) = member.absent.0?;
            Some(Note::Absent { column: self.header.name(member.field), count, line })
        });
        let empty = self.is_empty.then_some(Note::Empty);
        self.window.note(&self.options).into_iter().chain(empty).chain(absent).collect()
    }
}

/// The members' names, in the order in which they first appear.
#[derive(Default)]
struct Names {
    in_order: Vec<String>,
    seen: HashSet<String>,
    bytes: usize,
    has_rows: bool,
}

impl Names {
    fn add(&mut self, name: &str) -> Result<()> {
        if self.seen.contains(name) {
            return Ok(());
        }
        self.bytes += name.len();
        if self.seen.len() == MAX_FIELDS || self.bytes > MAX_ROW_BYTES {
            return Err(InputError::new(format!(
                "the objects are over the limit of {MAX_FIELDS} different names, or {} MiB of them",
                MAX_ROW_BYTES >> 20
            )));
        }
        self.in_order.push(name.to_owned());
        self.seen.insert(name.to_owned());
        Ok(())
    }

    /// Gathers names until every column has one, or the file ends. Unless it may `consume` the
    /// window, it gives up, with false, once that holds as much as a row may.
    fn search(&mut self, window: &mut Window, columns: &[&str], consume: bool) -> Result<bool> {
        let (mut at, mut missing) = (0, columns.to_vec());
        missing.retain(|column| !Header::named(&self.in_order).has(column));
        while !missing.is_empty() {
            if at > MAX_ROW_BYTES {
                return Ok(false);
            }
            let len = window.line_at(at)?;
            let (text, known) = (&window.rest()[at..at + len], self.in_order.len());
            if len == 0 {
                break;
            } else if !text.trim_ascii().is_empty() {
                self.has_rows = true;
                let read = each_member(text, |name, _| self.add(name));
                read.map_err(|error| error.at_line(window.line_of(at)))?;
            }
            if self.in_order.len() > known {
                let (new, count) = (Header::named(&self.in_order[known..]), self.in_order.len());
                missing.retain(|it| !new.has(it) && rows::number(it).is_none_or(|it| it > count));
            }
            if consume { window.skip(len) } else { at += len }
        }
        Ok(true)
    }
}

/// Whether a file that begins with `text` is meant as JSON: objects, or an array of them.
pub(crate) fn is_json(text: &str) -> bool {
    let text = text.trim_ascii_start();
    let objects = text.strip_prefix('[').unwrap_or(text).trim_ascii_start();
    let Some(members) = objects.strip_prefix('{') else { return false };
    let mut values = serde_json::Deserializer::from_str(members).into_iter::<Text<'_>>();
    let is_named = matches!(values.next(), Some(Ok(_)));
    (is_named && members[values.byte_offset()..].trim_ascii_start().starts_with(':'))
        || members.starts_with('}')
}

/// Calls `take` with the name and the JSON text of each member of the object on a line.
fn each_member(line: &str, take: impl FnMut(&str, &str) -> Result<()>) -> Result<()> {
    let mut json = serde_json::Deserializer::from_str(line);
    let taken = json.deserialize_map(Members(take)).and_then(|taken| json.end().map(|()| taken));
    taken.map_err(|error| {
        let remedy = match line.trim_ascii() {
            array if array.starts_with('[') => "turn an array into lines with jq -c '.[]'",
            "{" => "put each object on one line with jq -c .",
            _ if line.contains("NaN") || line.contains("Infinity") => {
                "JSON has no NaN or Infinity, so write them in quotes or as null"
            }
            _ => "correct or remove it",
        };
        let (cause, byte) = (cause(&error), error.column());
        let place = if error.is_syntax() { format!(" at byte {byte}") } else { String::new() };
        InputError::new(format!("the line is not one JSON object ({cause}{place}); {remedy}"))
    })?
}

/// The parser's message without its position, which is not the file's, and not too long.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message
        .rsplit_once(" at line ")
        .map_or(&*message, |(cause, _)| cause)
        .chars()
        .take(100)
        .collect()
}

/// A JSON string, which is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<F>(F);

impl<'de, F: FnMut(&str, &str) -> Result<()>> Visitor<'de> for Members<F> {
    type Value = Result<()>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A>(mut self, mut map: A) -> std::result::Result<Self::Value, A::Error>
    where
        A: MapAccess<'de>,
    {
        while let Some((Text(name), value)) = map.next_entry::<Text<'de>, &RawValue>()? {
            if let Err(error) = self.0(&name, value.get()) {
                while map.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {}
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }
}
