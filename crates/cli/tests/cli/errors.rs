//! Each mistake gets one message that names its cause, and the right exit code.

use highkey_deadline::Deadline;

use crate::rig::{Ended, Rig};

#[test]
fn a_missing_file_or_column_is_named() {
    let rig = Rig::new();
    rig.refuse("compare absent.csv --key id", 1, &["absent.csv"]);
    rig.refuse("compare orders.csv --key price", 1, &["price", "shop"]);
    rig.refuse("compare orders.csv --key id --tid ctid", 1, &["ctid"]);
    rig.refuse("check --postgres absent --key id:int4", 1, &["absent"]);
}

#[test]
fn a_bad_row_is_refused_with_its_line() {
    let rig = Rig::new();
    let long = format!("3,{}", "x".repeat(3000));
    let cases = [
        ("three,c", "", "three"),
        ("3", "", "field"),
        ("3,\"c", "", "quote"),
        (&long, "", "2672"),
        (&long, " --layout postgres", "2704"),
        ("9000000000000000,c", " --layout postgres --tid n", "row id 9000000000000000"),
    ];
    for (row, options, cause) in cases {
        rig.write("bad.csv", format!("n,name\n1,a\n2,b\n{row}\n4,d\n"));
        let line = format!("compare bad.csv --key name,n:int8{options}");
        rig.refuse(&line, 1, &["bad.csv", "line 4", cause]);
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    let rig = Rig::new();
    let cases: [(&str, &[&str]); 12] = [
        ("--policy postgers", &["postgers", "did you mean `postgres`"]),
        ("--policy single-value:fill=500", &["single-value", "500"]),
        ("--key id:integer128", &["integer128"]),
        ("--layout heap", &["heap"]),
        ("--fillfactor 5", &["10..=100"]),
        ("--cache 1KB", &["too small"]),
        ("--layout postgres11 --threads 2", &["one thread"]),
        ("--export out --layout packed", &["--layout postgres"]),
        ("--export out --policy default --policy postgres", &["one index"]),
        ("--html ./orders.csv", &["--html and the input"]),
        ("--html out --trace out", &["--trace and --html"]),
        ("--colour", &["--colour"]),
    ];
    for (options, words) in cases {
        rig.refuse(&format!("compare orders.csv --key id {options}"), 2, words);
    }
    rig.refuse("check --postgres orders.csv --key id", 2, &["needs a type"]);
    assert!(rig.read("orders.csv").starts_with("shop,id\n") && !rig.path("out").exists());
}

#[test]
fn a_file_that_cannot_be_written_is_refused_before_the_work() {
    let rig = Rig::new();
    rig.refuse("compare orders.csv --key id --html absent/r.html", 1, &["absent/r.html", "folder"]);
    rig.refuse("compare orders.csv --key id --trace .", 1, &["--trace"]);
}

#[test]
fn a_table_without_rows_is_compared_with_a_warning() {
    let rig = Rig::new();
    rig.write("empty.csv", "a,b\n");
    let ended = rig.succeed("compare empty.csv --key a,b --explain --advise --html report.html");
    assert!(ended.err.contains("warning: empty.csv has no rows"), "{}", ended.err);
    assert!(!ended.out.contains("NaN") && !rig.read("report.html").contains("NaN"));
}

#[test]
fn threads_that_cannot_start_are_an_error_only_where_they_were_asked_for() {
    let _deadline = Deadline::start();
    let rig = Rig::new();
    // No machine has room for such a stack.
    let run = |line| {
        let output = rig.command(line).env("RUST_MIN_STACK", (1_u64 << 60).to_string()).output();
        Ended::from(output.unwrap())
    };
    let refused = run("compare orders.csv --key id --threads 1024");
    assert_eq!(refused.code, Some(1), "{}", refused.err);
    assert!(refused.err.contains("error: cannot start thread 2 of 1024"), "{}", refused.err);

    rig.write("t.csv", "id\n1\n");
    let advised = run("compare t.csv --key id --advise");
    assert_eq!(advised.code, Some(0), "{}", advised.err);
}

#[test]
fn a_survey_that_reaches_no_server_says_so_once_and_shows_no_password() {
    let _deadline = Deadline::start();
    let rig = Rig::new();
    // The rig's own folder, which holds no socket.
    let survey = |rest: &str| {
        let mut command = rig.command("survey");
        command.env_clear().arg(format!("host='{}' user=u", rig.folder().display()));
        crate::rig::Ended::from(command.args(rest.split(' ')).output().unwrap())
    };
    for (rest, code, words) in [
        ("password=sesame", 1, "cannot connect to /"),
        ("password=open sesame", 2, "single quotes"),
        ("password=sesame port=x", 2, "not a number"),
        ("password=sesame --policy nothing", 2, "nothing"),
        ("password=sesame --html no/folder.html", 1, "--html"),
    ] {
        let ended = survey(rest);
        assert_eq!((ended.code, &*ended.out, ended.err.lines().count()), (Some(code), "", 1));
        assert!(ended.err.contains(words) && !ended.err.contains("sesame"), "{}", ended.err);
    }
}
