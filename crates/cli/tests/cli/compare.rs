//! What `compare` prints and writes when all is well.

use std::fs::File;
use std::io::Write;

use flate2::write::GzEncoder;
use highkey_deadline::Deadline;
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
    let _deadline = Deadline::start();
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
    assert!(advice.is_sorted_by_key(|a| (a["stock_postgres"] != true, a["ratio"].as_f64())));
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
    let _deadline = Deadline::start();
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

#[test]
fn advice_on_random_keys_does_not_follow_the_waves_of_splits() {
    let rig = Rig::new();
    let key = |n: u64| format!("{}\n", n.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_pow(3) >> 1);
    let mut last_ratios = Vec::new();
    for rows in [45_000, 60_000] {
        rig.write("random.csv", format!("id\n{}", (0..rows).map(key).collect::<String>()));
        let line = "compare random.csv --key id:int8 --layout postgres --policy postgres --advise";
        let json = rig.succeed(&format!("{line} --format json")).json();
        let advice = json["advice"].as_array().unwrap();
        let loose = advice.iter().find(|a| a["fillfactor"] == 70).unwrap();
        assert!((loose["ratio"].as_f64().unwrap() - 1.0).abs() < 0.02, "{loose}");
        last_ratios.push(pages(loose) as f64 / pages(&json["results"][0]) as f64);
    }
    assert!(last_ratios.iter().any(|ratio| (ratio - 1.0).abs() > 0.03), "{last_ratios:?}");
}

#[test]
fn a_prediction_that_a_server_may_not_bear_out_gets_a_warning() {
    let rig = Rig::new();
    rig.write("t.csv", format!("n,body\n1,short\n2,{}\n", "long ".repeat(102)));
    let said = |rest| rig.succeed(&format!("compare t.csv --policy postgres {rest}")).err;
    assert!(said("--key body --layout postgres").contains("507 bytes or more: 1."));
    assert!(
        rig.succeed("compare t.csv --key n --layout postgres")
            .out
            .contains("only if its columns are n:int4")
    );
    assert!(
        rig.succeed("compare orders.csv --key shop --layout postgres")
            .err
            .contains("are not shop:int4")
    );
    assert!(!said("--key n:int4 --layout postgres").contains("warning"));
    assert!(!said("--key n,body").contains("warning"));
}

/// A queue of 10,000 rows. Each lap adds 100,000 and deletes as many, but for those that it spares.
fn queue(laps: u32, spares: fn(u32) -> bool, vacuum: &str) -> String {
    let mut history = String::from("op,id,row\n");
    for id in 1..=10_000 + laps * 100_000 {
        history += &format!("insert,{id},{id}\n");
        if let Some(old) = id.checked_sub(10_000).filter(|&old| old > 0) {
            history += &if spares(old) { String::new() } else { format!("DELETE,{old},{old}\n") };
            history += if old % 100_000 == 0 { vacuum } else { "" };
        }
    }
    history
}

#[test]
fn a_history_is_within_a_percent_of_postgresql_18() {
    let rig = Rig::new();
    let options = "h.csv --key id:int8 --op op --tid row --layout postgres --policy postgres";
    for (history, rows, sizes) in [
        (queue(2, |_| false, ""), 10_000, [578, 30]),
        (queue(3, |_| false, "vacuum,,\n"), 10_000, [576, 30]),
        (queue(3, |id| id % 100 == 0, "vacuum,,\n"), 13_000, [852, 38]),
    ] {
        rig.write("h.csv", history);
        let result = rig.results(options).remove(0);
        assert_eq!(result["rows"], rows);
        assert!(pages(&result).abs_diff(sizes[0]) <= sizes[0] / 100, "{} pages", pages(&result));
        assert_eq!(result["rebuilt_pages"], sizes[1]);
    }
}

#[test]
fn a_queue_stays_small_with_upkeep_and_grows_without() {
    let rig = Rig::new();
    rig.write("h.csv", queue(1, |_| false, ""));
    let line = "h.csv --key id:int8 --op op --tid row --policy auto";
    let results = rig.results(&format!("{line} --upkeep off --upkeep on"));
    assert!(results[0]["upkeep"] == false && results[1]["upkeep"] == true);
    assert!(pages(&results[1]) * 5 < pages(&results[0]), "{results:?}");
    assert_eq!(pages(&rig.results(line)[0]), pages(&results[1]));
    rig.refuse(&format!("compare {line} --upkeep maybe"), 2, &["on, off or usual"]);
}

#[test]
fn spreads_are_in_the_trace_the_csv_and_the_advice() {
    let rig = Rig::new();
    let key = |n: u64| format!("{}\n", n.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_pow(3) >> 1);
    rig.write("random.csv", format!("id\n{}", (0..30_000).map(key).collect::<String>()));
    let line = "compare random.csv --key id:int8 --layout packed";
    let csv = rig.succeed(&format!("{line} --policy dense --format csv --trace t.csv")).out;
    let traced = column(&rig.read("t.csv"), "kind").iter().filter(|it| *it == "spread").count();
    assert!(traced > 0 && column(&csv, "spreads") == [traced.to_string()], "{csv}");
    assert!(column(&csv, "spread_ns")[0].parse::<f64>().unwrap() > 0.0);

    let advice = rig.succeed(&format!("{line} --advise --format json")).json();
    let best = &advice["advice"][0];
    assert!(best["policy"] == "dense" && best["log_ratio"].as_f64() > Some(1.0), "{best}");
}

#[test]
fn a_history_that_cannot_be_followed_is_refused_by_line() {
    let (rig, line) = (Rig::new(), "compare h.csv --key id --op op");
    rig.write("h.csv", "op,id,row\ninsert,1,1\ndelete,1,2\nupdate,1,1\n");
    rig.refuse(line, 1, &["line 3", "add --tid"]);
    rig.refuse(&format!("{line} --tid row"), 1, &["line 4", "not (\"update\")"]);
    rig.refuse(&format!("{line} --tid row --threads 2"), 2, &["one thread"]);
    rig.write("h.csv", "op,id,row\ninsert,1,\n");
    rig.refuse(&format!("{line} --tid row"), 1, &["line 2", "row id"]);
    rig.write("h.csv", "op,id,row\nvacuum,,\ninsert,1,1\ndelete,1,2\n");
    assert!(
        rig.succeed(&format!("{line} --tid row"))
            .err
            .contains("match no entry by id and row id: 1")
    );
}
