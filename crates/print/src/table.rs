//! A table of text, aligned for a terminal.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::escape::printable;

/// Rows of cells under headings. A column whose cells all look like figures is set flush right.
///
/// It prints with control characters written out, and is markup only through [`html::table`](crate::html::table).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table {
    /// The headings come first.
    pub(crate) rows: Vec<Vec<String>>,
}

impl Table {
    /// A table with these headings and no rows.
    pub fn new(headings: impl IntoIterator<Item = impl Into<String>>) -> Table {
        let mut table = Table::default();
        table.push(headings);
        table
    }

    /// Adds a row.
    pub fn push(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        self.rows
            .push(cells.into_iter().map(|cell| printable(&cell.into()).into_owned()).collect());
    }

    fn column(&self, column: usize) -> impl Iterator<Item = &String> {
        self.rows.iter().filter_map(move |row| row.get(column))
    }

    /// For each column, whether it holds figures. The first names its rows.
    pub(crate) fn figure_columns(&self) -> Vec<bool> {
        let is_figure = |cell: &String| {
            let digits = cell.trim_start_matches(['+', '-', '~']);
            digits.chars().next().is_none_or(|c| c.is_ascii_digit()) || cell == "same"
        };
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        (0..columns).map(|at| at > 0 && self.column(at).skip(1).all(is_figure)).collect()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let figures = self.figure_columns();
        let width = |at| self.column(at).map(|cell| cell.width()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..figures.len()).map(width).collect();
        for row in &self.rows {
            let cells = row.iter().zip(&widths).zip(&figures).map(|((cell, width), &is_figure)| {
                let padding = " ".repeat(width - cell.width());
                if is_figure { padding + cell } else { format!("{cell}{padding}") }
            });
            writeln!(f, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}
