//! What `compare` prints and writes when all is well.

use std::fs::File;
use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::Value;

use crate::rig::{Ended, Rig, column, pages};

#[test]
fn the_table_leads_to_a_verdict_and_notes_go_elsewhere() {
    let (rig, arguments) = (Rig::new(), "orders.csv --key shop,id --layout postgres");
    let arguments = format!("{arguments} --policy default --policy postgres");
    let Ended { out, err, .. } = rig.succeed(&format!("compare {arguments}"));
    let results = rig.results(&arguments);
    let (default, postgres) = (pages(&results[0]), pages(&results[1]));
    let gain = 100.0 * (1.0 - postgres as f64 / default as f64);
    assert!(gain > 30.0, "{out}");
    assert!(out.starts_with("shop,id: 20,000 rows, postgres layout, fill factor 90\n"), "{out}");
    let verdict = format!("`postgres` is smallest, at {postgres} pages: {gain:.1}% fewer than");
    assert!(out.contains(&verdict), "{out}");
    // Nothing but notes: a progress bar is for terminals.
    let notes = ["shop", "id"].map(|c| format!("note: column \"{c}\" is inferred to be int4\n"));
    assert_eq!(err, notes.concat());
}

#[test]
fn without_a_policy_default_is_compared_with_the_aliases() {
    let rig = Rig::new();
    let listing = rig.succeed("policies --format json").json();
    let aliases = listing["aliases"].as_array().unwrap().iter().map(|alias| &alias["name"]);
    let results = rig.results("orders.csv --key id");
    assert_eq!([&results[0]["policy"], &results[1]["policy"]], ["default", "postgres"]);
    assert_eq!(results.len(), 1 + aliases.clone().count());
    assert!(aliases.into_iter().all(|alias| results.iter().any(|r| r["policy"] == *alias)));
}

#[test]
fn repeated_options_multiply_into_results_with_the_contracts_fields() {
    let results = Rig::new().results(
        "orders.csv --key id --key 1,2:desc --layout packed --layout postgres \
         --policy default --policy single-value:fill=99 --fillfactor 50 --fillfactor 100",
    );
    let arm = |r: &Value| ["key", "layout", "policy", "fillfactor"].map(|f| r[f].to_string());
    let arms: std::collections::BTreeSet<_> = results.iter().map(arm).collect();
    assert_eq!((results.len(), arms.len()), (16, 16));
    assert_eq!(
        arm(&results[15]),
        ["\"1,2:desc\"", "\"postgres\"", "\"single-value:fill=99\"", "100"]
    );
    assert!(pages(&results[0]) > pages(&results[1]));
    for result in &results {
        let count = |field: &str| result[field].as_u64().unwrap();
        assert_eq!((count("rows"), count("levels")), (20_000, 2));
        assert_eq!(count("pages"), 1 + count("leaf_pages") + count("internal_pages"));
        assert_eq!(result["splits"]["default"], count("leaf_pages") - 1);
        assert!((30.0..=100.0).contains(&result["leaf_density"].as_f64().unwrap()));
        assert!(count("rebuilt_pages") > 0 && result["explanation"]["bytes"]["free"].is_u64());
    }
}

#[test]
fn without_deduplication_equal_keys_take_more_pages() {
    let (rig, arguments) =
        (Rig::new(), "orders.csv --key shop --policy postgres --layout postgres");
    let (with, without) = (rig.results(arguments), rig.results(&format!("{arguments} --no-dedup")));
    assert!(2 * pages(&with[0]) < pages(&without[0]));
}

#[test]
fn gzipped_standard_input_gives_the_files_result() {
    let rig = Rig::new();
    let mut zipped = GzEncoder::new(Vec::new(), Default::default());
    zipped.write_all(rig.read("orders.csv").as_bytes()).unwrap();
    rig.write("zipped", zipped.finish().unwrap());
    let mut command = rig.command("compare - --key shop,id --policy postgres --format csv");
    let piped: Ended =
        command.stdin(File::open(rig.path("zipped")).unwrap()).output().unwrap().into();
    let plain = rig.results("orders.csv --key shop,id --policy postgres");
    assert_eq!(column(&piped.out, "pages"), [pages(&plain[0]).to_string()]);
}

#[test]
fn every_reading_option_reaches_the_reader() {
    let rig = Rig::new();
    // Windows-1251 for two Cyrillic letters, which are one key only if trimmed.
    rig.write(
        "odd",
        b"a!b!c!d!e\n \xe4\xe0 !1.234!01/02/2024!NA!(0,1)\n\xe4\xe0!1.234!01/02/2024!-!(0,1)\n",
    );
    let options = "--skip-lines 1 --no-header --delimiter ! --encoding windows-1251 --trim \
                   --decimal comma --date-order dmy --null NA --null - --tid 5";
    let ended = rig.succeed(&format!("compare odd --key 1,2,3,4:int4 {options} --format json"));
    let result = &ended.json()["results"][0];
    assert_eq!(result["schema"], "1:text,2:int4,3:date,4:int4");
    assert_eq!(result["rows"], 1);
    assert!(ended.err.contains("and a row id: 1"), "{}", ended.err);

    rig.write("gaps", "n\n1\n\n2\n");
    assert_eq!(rig.results("gaps --key n")[0]["rows"], 2);
    assert_eq!(rig.results("gaps --key n --keep-blank-rows")[0]["rows"], 3);
}

#[test]
fn the_explanation_is_in_the_table_only_on_request() {
    let (rig, line) = (Rig::new(), "compare orders.csv --key shop,id --policy postgres");
    let (plain, explained) = (rig.succeed(line).out, rig.succeed(&format!("{line} --explain")).out);
    let rows = ["decided by", "% full  ", "bytes: row ids", "pivot", "spread", "visited", "log"];
    assert!(rows.iter().all(|row| explained.contains(row) && !plain.contains(row)), "{explained}");
}

#[test]
fn a_trace_has_every_split_with_its_keys_and_ratio() {
    let rig = Rig::new();
    let results = rig.results("orders.csv --key id,shop --layout postgres --trace splits.csv");
    let trace = rig.read("splits.csv");
    let splits = results.iter().map(|result| result["leaf_pages"].as_u64().unwrap() - 1);
    assert_eq!(column(&trace, "level").len() as u64, splits.sum::<u64>());
    // The first leaf overflows at 408 entries. The cut nearest 90% between two ids follows 370.
    let first = ["left_key", "right_key", "pivot", "ratio"].map(|c| column(&trace, c).remove(0));
    assert_eq!(first, ["(36, 9)", "(37, 0)", "(37)", "0.907"]);
}

#[test]
fn advice_is_ranked_and_says_what_stock_postgresql_can_do() {
    let rig = Rig::new();
    let line = "compare orders.csv --key shop,id --layout postgres --advise";
    let json = rig.succeed(&format!("{line} --format json")).json();
    let advice = json["advice"].as_array().unwrap();
    assert!(advice.is_sorted_by_key(pages));
    assert!(advice.iter().all(|a| a["stock_postgres"] == (a["policy"] == "postgres")));
    assert!(advice.iter().any(|a| a["key"] == "id:int4,shop:int4" && a["reordered"] == true));
    assert!(advice.iter().any(|a| a["dedup"] == false));
    assert_eq!(advice[0]["fillfactor"], 100);
    let start = advice.iter().find(|a| a["starting_point"] == true).unwrap();
    assert_eq!(pages(start), pages(&json["results"][1]));
    assert!(rig.succeed(line).out.contains("fill factor 100, for "));
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let rig = Rig::new();
    let formats = ["table", "json", "csv"];
    let compare =
        formats.map(|format| format!("compare orders.csv --key id:int4 --format {format}"));
    for line in compare.iter().map(String::as_str).chain(["policies", "--help"]) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended: Ended = rig.command(line).stdout(writer).output().unwrap().into();
        assert_eq!((ended.code, &*ended.err), (Some(0), ""), "{line}");
    }
}
