//! Tells a table of one column, whose values hold a delimiter, from a wider one under a title.

use super::dialect::{Line, Trial};
use crate::error::{InputError, Result, quoted};
use crate::{Delimiter, Options};

/// Whether the table has one column, though `trial` splits some of its lines. `only_first` is
/// whether the first column, by its number, is all that is asked for.
pub(super) fn is_one_column(trial: &Trial, only_first: bool, options: &Options) -> Result<bool> {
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
