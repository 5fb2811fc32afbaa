//! Sentences for a terminal.

use crate::escape::printable;

/// Sentences are wrapped to this many characters.
const LINE: usize = 96;

/// Each sentence on a line of its own, and indented where it runs over. Names stay whole.
pub fn prose(sentences: Vec<String>) -> String {
    let mut lines: Vec<String> = Vec::new();
    for sentence in sentences {
        let mut in_name = false;
        let is_break = |c| {
            in_name ^= c == '`';
            c == ' ' && !in_name
        };
        for (at, word) in printable(&sentence).split(is_break).enumerate() {
            match lines.last_mut().filter(|_| at > 0) {
                Some(line) if line.chars().count() + word.chars().count() < LINE => {
                    line.extend([" ", word]);
                }
                Some(_) => lines.push(format!("  {word}")),
                None => lines.push(word.to_owned()),
            }
        }
    }
    lines.join("\n") + "\n"
}
