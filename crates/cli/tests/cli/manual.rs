//! The shell examples of each page of the manual, run in order in one folder.
//!
//! An example is left to the test of the argument parser if it starts any other program than those
//! below, or needs a server or a file that its page does not make.

use std::env;
use std::path::Path;
use std::process::Command;

use highkey_deadline::Deadline;
use highkey_manual::{Example, shell_examples};

use crate::rig::{Ended, Rig};

const PROGRAMS: [&str; 7] = ["awk", "cat", "grep", "head", "highkey", "seq", "sort"];

/// Files that the reader brings, downloads or makes with another program.
const NOT_AT_HAND: [&str; 4] = ["flights.csv", "flights.csv.gz", "order-line.csv", "table.csv"];

fn is_self_contained(example: &Example) -> bool {
    example.programs().iter().all(|words| {
        // It would connect to whichever server the example or this machine names.
        if words.iter().any(|word| word == "survey") {
            return false;
        }
        PROGRAMS.contains(&&*words[0]) && !words.iter().any(|word| NOT_AT_HAND.contains(&&**word))
    })
}

/// Runs an example, with standard error among its output as on a terminal.
fn run(rig: &Rig, example: &Example) -> Ended {
    let _deadline = Deadline::start();
    let ours = Path::new(env!("CARGO_BIN_EXE_highkey")).parent().unwrap().to_owned();
    let theirs = env::var_os("PATH").unwrap();
    let path = env::join_paths([ours].into_iter().chain(env::split_paths(&theirs))).unwrap();
    let mut bash = Command::new("bash");
    bash.current_dir(rig.folder()).env("PATH", path).env("HOME", rig.folder());
    bash.args(["-o", "pipefail", "-c", &format!("exec 2>&1\n{}", example.command)]);
    bash.output().unwrap().into()
}

/// The lines that are shown must be printed, in that order. One that ends in `...` is cut short.
fn check(rig: &Rig, example: &Example) {
    let (Example { page, command, output }, Ended { code, out, .. }) = (example, run(rig, example));
    let fails = output.iter().any(|line| line.starts_with("error: "));
    assert_eq!(code, Some(i32::from(fails)), "{page}: {command}\n{out}");
    let mut printed = out.lines();
    for shown in output {
        let found = printed.any(|line| match shown.strip_suffix("...") {
            Some(start) => line.starts_with(start.trim_end()),
            None => line.trim_end() == shown.trim_end(),
        });
        assert!(found, "{page}: {command}\ndoes not print {shown:?}, but:\n{out}");
    }
}

#[test]
fn the_manuals_examples_run_and_print_what_it_shows() {
    let examples: Vec<_> = shell_examples().into_iter().filter(is_self_contained).collect();
    assert!(examples.len() > 20, "only {} examples can be run", examples.len());
    for page in examples.chunk_by(|a, b| a.page == b.page) {
        let rig = Rig::new();
        page.iter().for_each(|example| check(&rig, example));
    }
}
