//! Scripts that were written against a release still work: its flags, exit codes and output fields.
//!
//! `0.1.0.txt` is what that release did, and is never edited. Its commands run in order in one
//! folder, and each is followed by what must still hold:
//!
//! | Line | Meaning |
//! |---|---|
//! | `$ COMMAND` | A line for the shell |
//! | `exit CODE` | Its exit code |
//! | `out LINE` | The next line that it prints |
//! | `csv HEADINGS` | The columns that its CSV begins with |
//! | `json PATH NAME:TYPE...` | Fields of every object at a path, in which `*` is each element of an array |
#![cfg(unix)]

use std::env;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

fn run(folder: &Path, command: &str) -> Output {
    let ours = Path::new(env!("CARGO_BIN_EXE_highkey")).parent().unwrap().to_owned();
    let theirs = env::var_os("PATH").unwrap();
    let path = env::join_paths([ours].into_iter().chain(env::split_paths(&theirs))).unwrap();
    let mut bash = Command::new("bash");
    bash.current_dir(folder).env("PATH", path).args(["-o", "pipefail", "-c", command]);
    bash.output().unwrap()
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "bool",
        Value::Number(number) if number.is_f64() => "float",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// The values at a path such as `/results/*/splits`.
fn values_at<'a>(json: &'a Value, path: &str) -> Vec<&'a Value> {
    path.split('/').filter(|step| !step.is_empty()).fold(vec![json], |values, step| match step {
        "*" => values.into_iter().filter_map(Value::as_array).flatten().collect(),
        name => values.into_iter().filter_map(|value| value.get(name)).collect(),
    })
}

fn check_json(out: &str, expected: &str) -> Result<(), String> {
    let json: Value = serde_json::from_str(out).map_err(|error| format!("no JSON: {error}"))?;
    let (path, fields) = expected.split_once(' ').expect("a path, then fields");
    let objects = values_at(&json, path);
    if objects.is_empty() {
        return Err(format!("nothing is at {path}"));
    }
    for (name, types) in fields.split(' ').map(|field| field.split_once(':').expect("NAME:TYPE")) {
        for found in objects.iter().map(|object| object.get(name).map_or("missing", type_of)) {
            if !types.split('|').any(|it| it == found) {
                return Err(format!("`{name}` at {path} is {found}, and was {types}"));
            }
        }
    }
    Ok(())
}

fn check<'a>(ended: &Output, expectations: impl Iterator<Item = &'a str>) -> Result<(), String> {
    let out = String::from_utf8_lossy(&ended.stdout);
    let mut lines = out.lines();
    for expectation in expectations {
        let (kind, expected) = expectation.split_once(' ').expect("a kind, then a value");
        let found = match kind {
            "exit" => ended.status.code().map(|code| code.to_string()),
            "out" => lines.next().map(String::from),
            "csv" => lines.next().map(|header| {
                let released = header.split(',').take(expected.split(',').count());
                released.collect::<Vec<_>>().join(",")
            }),
            "json" => {
                check_json(&out, expected)?;
                continue;
            }
            _ => panic!("{expectation:?} is of no known kind"),
        };
        if found.as_deref() != Some(expected) {
            return Err(format!("expected `{expectation}`, and found {found:?}"));
        }
    }
    Ok(())
}

#[test]
fn a_script_for_the_first_release_still_works() {
    let folder = tempfile::tempdir().unwrap();
    let plugin = include_str!("../../../plugin/examples/after_new.c");
    highkey_plugin_fixtures::build_c(folder.path(), "after", plugin).unwrap();
    let mut broken = Vec::new();
    let steps: Vec<_> = include_str!("0.1.0.txt").split("\n$ ").skip(1).collect();
    assert!(steps.len() > 80, "only {} commands were read", steps.len());
    for step in steps {
        let mut lines = step.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let command = lines.next().unwrap();
        let ended = run(folder.path(), command);
        if let Err(problem) = check(&ended, lines) {
            let err = String::from_utf8_lossy(&ended.stderr);
            broken.push(format!("$ {command}\n{problem}\n{err}"));
        }
    }
    assert!(broken.is_empty(), "released behaviour has changed:\n\n{}", broken.join("\n"));
}
