//! JSON that people can read too.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::escape::is_command;

/// Values nested deeper than this stay on one line: a leaf map would otherwise take a thousand.
const INDENTED_DEPTH: usize = 3;

/// Writes any value as JSON: indented to three levels, and with no raw control character.
pub fn write_json(mut out: impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut Serializer::with_formatter(&mut out, Indenter::default()))?;
    writeln!(out)
}

#[derive(Default)]
struct Indenter {
    depth: usize,
}

impl Indenter {
    fn open(&mut self, out: &mut (impl Write + ?Sized), bracket: char) -> io::Result<()> {
        self.depth += 1;
        write!(out, "{bracket}")
    }

    fn separate(&self, out: &mut (impl Write + ?Sized), first: bool) -> io::Result<()> {
        out.write_all(if first { b"" } else { b"," })?;
        self.break_line(out, self.depth)
    }

    fn close(&mut self, out: &mut (impl Write + ?Sized), bracket: char) -> io::Result<()> {
        self.break_line(out, self.depth - 1)?;
        self.depth -= 1;
        write!(out, "{bracket}")
    }

    fn break_line(&self, out: &mut (impl Write + ?Sized), indent: usize) -> io::Result<()> {
        if self.depth > INDENTED_DEPTH { Ok(()) } else { write!(out, "\n{}", "  ".repeat(indent)) }
    }
}

impl Formatter for Indenter {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, '[')
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.separate(out, first)
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, ']')
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, '{')
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.separate(out, first)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(if self.depth > INDENTED_DEPTH { b":" } else { b": " })
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, '}')
    }

    /// JSON requires escapes only below U+0020, but terminals obey some characters above.
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        text.chars().try_for_each(|c| match is_command(c) {
            true => write!(out, "\\u{:04x}", u32::from(c)),
            false => write!(out, "{c}"),
        })
    }
}
