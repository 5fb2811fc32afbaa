use std::path::Path;
use std::process::Command;

use highkey_deadline::Deadline;

/// The exit code of `bench` with these words, and all that it printed.
fn bench(folder: &Path, words: &str) -> (i32, String) {
    let _deadline = Deadline::start();
    let mut command = Command::new(env!("CARGO_BIN_EXE_highkey-bench"));
    let output = command.current_dir(folder).arg("bench").args(words.split(' ')).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn the_hash_benchmark_reports_each_rule_and_both_workloads() {
    let folder = tempfile::tempdir().unwrap();
    let (code, text) = bench(
        folder.path(),
        "hash --threads 1,8 --inserts 3000 --rows 3000 --lookups 50 --rounds 1",
    );
    let parts = [" cores", "1  locked", "8  deferred", "8  batched", "\nrandom ", "\nurls "];
    assert!(code == 0 && parts.iter().all(|part| text.contains(part)), "{text}");
    assert_eq!(bench(folder.path(), "hash --threads 0").0, 2);
}

#[test]
fn the_engine_benchmark_runs_and_checks_every_part() {
    let folder = tempfile::tempdir().unwrap();
    let (code, text) = bench(folder.path(), "engine --rows 2000 --rounds 1");
    let parts = [
        "Writers",
        "Readers",
        "Bulk build",
        "Batched",
        "Growth",
        "99.9%",
        "Recovery",
        "log's lock",
    ];
    assert!(code == 0 && parts.iter().all(|part| text.contains(part)), "{text}");
    assert_eq!(bench(folder.path(), "engine --rounds 0").0, 2);
}

#[test]
fn one_measure_of_one_engine_can_be_taken_alone() {
    let words = "--peers --engine highkey --measure scan --workload urls --rows 500";
    let (code, text) = bench(tempfile::tempdir().unwrap().path(), words);
    let rows: Vec<_> = text.lines().filter(|line| line.contains("| highkey |")).collect();
    assert!(code == 0 && rows.len() == 1 && rows[0].starts_with("| Full scan"), "{text}");
}

#[test]
fn shards_are_saved_merged_and_used_as_a_baseline() {
    let folder = tempfile::tempdir().unwrap();
    let small =
        "--binding linked --rows 2000 --rounds 1 --lookups 10 --workload stock --workload urls";
    for (words, expected) in [
        (&*format!("{small} --shard 1/2 --save 1.json"), "shard 1/2"),
        (&format!("{small} --shard 2/2 --save 2.json --format csv"), "\nurls,ascending,packed,"),
        ("--merge 1.json 2.json --save all.json --html all.html", "postgres against default"),
        (&format!("{small} --baseline all.json --max-growth 0"), "\n0 of "),
        ("--calibrate --rows 100 --lookups 10 --rounds 1", "different in 0 of 20 runs"),
    ] {
        let (code, text) = bench(folder.path(), words);
        assert!(code == 0 && text.contains(expected), "{words}: {text}");
    }
    let html = std::fs::read_to_string(folder.path().join("all.html")).unwrap();
    assert!(["urls", "too few rounds", "seed 1"].iter().all(|part| html.contains(part)));
}

#[test]
fn mistakes_get_a_message_and_an_exit_code() {
    let folder = tempfile::tempdir().unwrap();
    for (words, expected_code, expected) in [
        ("missing.toml", 1, "cannot read the plan missing.toml"),
        ("--merge missing.json", 1, "cannot read results from missing.json"),
        ("--save no/such/folder.json", 1, "cannot write no/such/folder.json"),
        ("--shard 0/2", 2, "bad shard"),
        ("--peers --policy default", 2, "cannot be used with"),
        ("--commit-every 10", 2, "--peers"),
    ] {
        let (code, text) = bench(folder.path(), words);
        assert!(code == expected_code && text.contains(expected), "{words}: {text}");
    }
}
