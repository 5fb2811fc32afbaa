//! Splits shell examples into commands and words. It knows only as much of the shell as they use.

use std::mem::take;

use crate::blocks;

/// One line for the shell, with any lines that continue it.
#[derive(Clone, Debug, Default)]
pub struct Example {
    /// Where it stands.
    pub page: String,
    /// The text to give the shell.
    pub command: String,
    /// What it is shown to print.
    pub output: Vec<String>,
}

/// The examples of every `sh` and `console` block, in the order of each page.
pub fn shell_examples() -> Vec<Example> {
    let prompt = |language: &str| match language {
        "sh" => Some(""),
        "console" => Some("$ "),
        _ => None,
    };
    let examples = blocks().into_iter().filter_map(|block| {
        Some(Example::split(&block.page, &block.code, prompt(&block.language)?))
    });
    examples.flatten().collect()
}

impl Example {
    /// The examples in `text`. A line without the prompt is output.
    pub fn split(page: &str, text: &str, prompt: &str) -> Vec<Example> {
        let mut examples = Vec::<Example>::new();
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            match (examples.last_mut(), line.trim_start().strip_prefix(prompt)) {
                (Some(last), _) if last.command.ends_with(['\\', '|', '&']) => {
                    last.command.extend(["\n", line]);
                }
                (_, Some(command)) => {
                    let (page, command) = (page.to_owned(), command.to_owned());
                    examples.push(Example { page, command, output: Vec::new() });
                }
                (Some(last), None) => last.output.push(line.to_owned()),
                (None, None) => panic!("{page}: {line:?} follows no command"),
            }
        }
        examples
    }

    /// The words of each program that the example starts, without redirections. A program inside
    /// `$(...)` or `<(...)` comes first. It stands as `0` in the other's words, as does a variable.
    pub fn programs(&self) -> Vec<Vec<String>> {
        let mut programs = Vec::new();
        read_programs(&mut self.command.chars(), &mut programs);
        for words in &mut programs {
            while let Some(at) = words.iter().position(|word| word == ">" || word == "<") {
                words.drain(at..words.len().min(at + 2));
            }
        }
        programs.retain(|words| !words.is_empty());
        programs
    }
}

/// Reads to the end of the text, or of the parentheses that it is in.
fn read_programs(text: &mut std::str::Chars<'_>, programs: &mut Vec<Vec<String>>) {
    let (mut words, mut word) = (Vec::new(), None::<String>);
    loop {
        match text.next().unwrap_or(')') {
            quote @ ('\'' | '"') => {
                word.get_or_insert_default().extend(text.take_while(|&c| c != quote));
            }
            '\\' => match text.next() {
                Some('\n') | None => {}
                Some(escaped) => word.get_or_insert_default().push(escaped),
            },
            '#' if word.is_none() => text.take_while(|&c| c != '\n').for_each(drop),
            '$' if text.as_str().starts_with(char::is_alphabetic) => {
                let name = |c: char| c.is_alphanumeric() || c == '_';
                *text = text.as_str().trim_start_matches(name).chars();
                word.get_or_insert_default().push('0');
            }
            '(' => {
                read_programs(text, programs);
                word = Some("0".into());
            }
            ' ' | '\n' => words.extend(word.take()),
            end @ ('|' | '&' | ';' | ')') => {
                words.extend(word.take());
                programs.push(take(&mut words));
                if end == ')' {
                    return;
                }
            }
            other => word.get_or_insert_default().push(other),
        }
    }
}

#[test]
fn examples_are_split_as_the_shell_would() {
    let text = "$ a 'b | c' '' \\\n  $(d e) > f |\n  g $x_1 && h # i\nprinted\n$ j\n";
    let [first, second] = &Example::split("page", text, "$ ")[..] else { panic!("two examples") };
    assert_eq!(first.programs(), [&["d", "e"][..], &["a", "b | c", "", "0"], &["g", "0"], &["h"]]);
    assert_eq!((&first.output[..], &*second.command), (&["printed".to_owned()][..], "j"));
}
