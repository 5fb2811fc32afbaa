//! How a file's format is recognised, and how little of a bad stream is read.

use std::io::{self, Cursor, Read};

use highkey_input::{MAX_ROW_BYTES, Options, Table};

use crate::parquet::TYPES;
use crate::rig::{Outcome, assert_holds, drain, finish, gzip, input, options, read, refused};

fn read_named(name: &str, file: impl Into<Vec<u8>>, key: &str, options: &Options) -> Outcome {
    let keys = [key.parse().unwrap()];
    finish(Table::from_reader(name, Cursor::new(file.into()), &keys, options).unwrap()).unwrap()
}

#[test]
fn the_option_comes_first_then_the_magic_bytes_the_name_and_the_text() {
    let (defaults, json) = (Options::default(), "{\"a\": 1}\n{\"a\": 2}\n");
    for name in ["t.jsonl", "T.NDJSON.gz", "t.json", "t.csv.jsonl", "standard input"] {
        let outcome = read_named(name, gzip(json), "a", &defaults);
        assert_eq!(outcome.rows, "0(1) 1(2)");
        assert_holds(&outcome.notes, &["the format is jsonl"]);
    }
    for name in ["t.copy", "t.pgtext.gz"] {
        assert_eq!(read_named(name, "a\\tb\n", "1", &defaults).rows, r#"0("a\tb")"#);
    }
    for name in ["t.csv.copy", "copy", "parquet", "t"] {
        assert_eq!(read_named(name, "{a}\nx\\ty\n", "1", &defaults).rows, r#"0("x\\ty")"#);
    }
    assert_eq!(read_named("t.csv", TYPES, "bool", &defaults).rows, "0(t) 1(f) 2(NULL)");
    assert_eq!(read_named("t.parquet", "a\n1\n", "a", &input("csv")).rows, "0(1)");
    let lines = read_named("t.jsonl", json, "1", &options(|o| o.no_header = true));
    assert_eq!(lines.rows, r#"0("{\"a\": 1}") 1("{\"a\": 2}")"#);

    let quoted = read_named("t", json, "a", &options(|o| o.quote = "none".parse().ok()));
    assert_holds(&quoted.notes, &["--quote does not apply to jsonl"]);
}

#[test]
fn a_dump_is_told_what_to_run_instead() {
    let plain = "--\n-- PostgreSQL database dump\n--\n\nCOPY t (a) FROM stdin;\n1\n\\.\n";
    let cluster = plain.replace("database", "database cluster").replace('\n', "\r\n");
    let archives = [&b"PGDMP\x01\x0E\0"[..], b"toc.dat\0\0\0"];
    for dump in [plain.as_bytes(), cluster.as_bytes(), &gzip(plain)].iter().chain(&archives) {
        refused(dump, "1", &["pg_dump", r"psql -c '\copy TABLE to"]);
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("toc.dat"), archives[0]).unwrap();
    let opened = Table::open(folder.path(), &["1".parse().unwrap()], &Options::default());
    assert_holds(&opened.err().unwrap().to_string(), &["pg_dump"]);
    refused(b"PGCOPY\n\xFF\r\n\0", "1", &["binary format of COPY", r"\copy"]);
}

/// Repeats some text for ever, and counts what is taken.
struct Endless(Vec<u8>, usize);

impl Read for Endless {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let taken = self.1;
        self.1 += buffer.len();
        assert!(taken < 3 * MAX_ROW_BYTES, "the stream is still being read");
        let text = self.0.iter().cycle().skip(taken % self.0.len());
        buffer.iter_mut().zip(text).for_each(|(out, byte)| *out = *byte);
        Ok(buffer.len())
    }
}

#[test]
fn a_stream_is_refused_before_it_is_stored() {
    let (csv, copy, json) = (Options::default(), input("pg-text"), input("jsonl"));
    let skipping = options(|o| o.skip_lines = Some(1));
    let by_column = options(|o| o.tid = Some("t".into()));
    for (start, repeated, key, options, expected) in [
        ("a\n", "1\n", "b", &csv, "no column \"b\""),
        ("a\n", "1\n", "a,b:int4", &csv, "no column \"b\""),
        ("a\n", "1\n", "a", &by_column, "no column \"t\""),
        ("a\n", "1", "a", &csv, "limit"),
        ("", "1", "a", &skipping, "limit"),
        ("a,b\n", "1\n", "a", &csv, "1 field(s)"),
        ("", "1\n", "2", &copy, "no column 2"),
        ("", "1", "1", &copy, "limit"),
        ("", "{\"a\": \"some text, to fill the line\"}\n", "b", &json, "no column \"b\""),
        ("{\"a\": \"", "x", "a", &json, "limit"),
        ("", "a\n", "a", &input("parquet"), "does not begin as"),
    ] {
        let stream = start.as_bytes().chain(Endless(repeated.into(), 0));
        assert_holds(&drain(stream, key, options).unwrap_err().to_string(), &[expected]);
    }
}

#[test]
fn a_stream_goes_on_from_where_inference_left_it() {
    let file: String = (0..30_000).map(|n| format!("x{n}\n")).collect();
    let expected: Vec<_> = (0..30_000).map(|n| format!("{n}(\"x{n}\")")).collect();
    assert!(read(format!("a\n{file}"), "a").rows == expected.join(" "));
}
