//! Every `highkey` command in the manual and in `--help` is one that the program takes.

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use highkey_manual::{Example, shell_examples};

use crate::Command;

/// Returns how many commands there were.
fn parse(examples: &[Example]) -> usize {
    let mut count = 0;
    for example in examples {
        for words in example.programs() {
            // Under `ssh HOST` it does not come first.
            let words = if words[0] == "ssh" { &words[2..] } else { &words };
            if words[0] == "highkey" {
                count += 1;
                let Err(error) = Command::try_parse_from(words) else { continue };
                let asked = [ErrorKind::DisplayHelp, ErrorKind::DisplayVersion];
                let Example { page, command, .. } = example;
                assert!(asked.contains(&error.kind()), "{page}: {command}\n{error}");
            }
        }
    }
    count
}

#[test]
fn the_manuals_commands_parse() {
    assert!(parse(&shell_examples()) > 20);
}

#[test]
fn every_commands_help_has_examples_that_parse() {
    let program = Command::command();
    for command in program.get_subcommands().chain([&program]) {
        let (name, help) = (command.get_name(), command.get_after_help().map(ToString::to_string));
        let help = help.unwrap_or_else(|| panic!("`{name}` has no examples"));
        let lines: Vec<_> = help.lines().filter(|line| line.starts_with("  ")).collect();
        assert!(parse(&Example::split(name, &lines.join("\n"), "")) > 0, "{name}");
    }
}
