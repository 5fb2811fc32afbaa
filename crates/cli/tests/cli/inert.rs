//! Users' text stays text: in a web page, in a spreadsheet and on a terminal.

use crate::rig::{Rig, column};

/// A table with `text` as its column's name, and at the start of every value.
fn table_of(text: &str) -> Rig {
    let rig = Rig::new();
    let rows: String = (0..3000).map(|n| format!("{text}{n},{n}\n")).collect();
    rig.write("t.csv", format!("{text},n\n{rows}"));
    rig
}

#[test]
fn markup_stays_text_in_a_page_and_an_image() {
    let rig = table_of("<script>alert(1)</script>");
    std::fs::rename(rig.path("t.csv"), rig.path("<img>.csv")).unwrap();
    let key = "n,<script>alert(1)</script>";
    rig.succeed(&format!("compare <img>.csv --key {key} --advise --html r.html --svg r.svg"));
    for written in ["r.html", "r.svg"].map(|name| rig.read(name)) {
        assert!(written.contains("&lt;script&gt;alert(1)&lt;/script&gt;"));
        assert!(!written.contains("<script") && !written.contains("<img"));
    }
}

#[test]
fn formulas_stay_text_in_csv() {
    for formula in ["=1+1", "+1+1", "-1+1", "@SUM(1)"] {
        let rig = table_of(formula);
        let line = format!("compare t.csv --key={formula} --policy default --format csv");
        let results = rig.succeed(&format!("{line} --trace splits.csv")).out;
        let advice = rig.succeed(&format!("{line} --advise")).out;
        for csv in [results, advice, rig.read("splits.csv")] {
            assert!(column(&csv, "key")[0].starts_with(&format!("'{formula}")), "{csv}");
            let mut reader = csv::Reader::from_reader(csv.as_bytes());
            for record in reader.records().map(Result::unwrap) {
                assert!(record.iter().all(|field| !field.starts_with(['=', '+', '-', '@'])));
            }
        }
    }
}

#[test]
fn control_characters_never_reach_a_terminal() {
    let name = "a\x1b[2J\x07\u{9b}\u{202e}z";
    let rig = table_of(name);
    let options =
        ["--explain --advise", "--format csv", "--format json", "--key 1:int4", "--key b"];
    for options in options {
        let ended = rig.run(&format!("compare t.csv --key n,{name} --policy default {options}"));
        let shown = ended.out + &ended.err;
        assert!(shown.contains("\\u{1b}[2J") || shown.contains("\\u001b[2J"), "{shown:?}");
        assert!(!shown.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{shown:?}");
    }
    assert_eq!(rig.results(&format!("t.csv --key {name}"))[0]["key"], name);
}
