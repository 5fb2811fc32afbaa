//! Tables as people save them: each gives the clean file's rows, or an error that says why not.

use std::io::{self, Cursor, Read, Write};

use highkey_input::{KeySpec, MAX_FIELDS, MAX_ROW_BYTES, Options, Table};
use highkey_key::Schema;
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::rig::{
    Trickle, assert_holds, drain, gzip, options, read, read_with, refused, refused_with, seeded,
};

fn zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

const CLEAN: &str = "id,name,price\n1,Zoë,12.5\n2,\"b, \"\"c\"\"\",1234.5\n";
const ROWS: &str = r#"0(1, "Zoë", 12.5) 1(2, "b, \"c\"", 1234.5)"#;

#[test]
fn every_way_of_saving_gives_the_clean_rows() {
    let body = CLEAN.split_once('\n').unwrap().1;
    let texts = [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        format!("{CLEAN}\x1A"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n  \n,,\n"),
        CLEAN.replace('\n', "\n# a remark\n"),
        format!("\u{FEFF}\"id\",\"name\",\"price\"\n{body}"),
        format!("ID ,Name ,PRICE\n{body}"),
        format!("id,name,price,\n{body}"),
        format!("Prices, as of today\n\n{CLEAN}"),
        format!("Prices,,\n,,\n{CLEAN}"),
        format!("# made by, oh, someone\n#\n{CLEAN}"),
        format!("Exported,today\nBy,us\n\n{CLEAN}"),
        "id, name, price\n1, Zoë, 12.5\n2, \"b, \"\"c\"\"\", 1234.5\n".to_owned(),
        "id\tname\tprice\n1\tZoë\t12.5\n2\tb, \"c\"\t1,234.5\n".to_owned(),
        "id;name;price\n1;Zoë;12,5\n2;b, \"c\";1.234,5\n".to_owned(),
        "sep=:\nid:name:price\n1:Zoë:12,5\n2:b, \"c\":1\u{A0}234,5\n".to_owned(),
    ];
    let marked = format!("\u{FEFF}{CLEAN}");
    let binaries = [
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        CLEAN.chars().map(|c| c as u8).collect(),
        [gzip(&CLEAN[..9]), gzip(&CLEAN[9..])].concat(),
        [gzip(&CLEAN[..9]), vec![0; 3], gzip(&CLEAN[9..]), vec![0; 10_000]].concat(),
        [zstd(&CLEAN[..9]), zstd(&CLEAN[9..])].concat(),
        [b"\x50\x2A\x4D\x18\x01\0\0\0x".to_vec(), zstd(CLEAN)].concat(),
    ];
    for file in texts.map(String::into_bytes).into_iter().chain(binaries) {
        println!("{}", file.escape_ascii());
        for key in ["id,name,price", "1,2,3", "id:int4,name:text,price:float8"] {
            assert_eq!(read(&file, key).rows, ROWS);
        }
    }
    assert_eq!(read_with(body, "1,2,3", &options(|o| o.no_header = true)).rows, ROWS);
}

#[test]
fn what_is_detected_or_skipped_is_noted() {
    let notes = read(b"Title\n\na;b\n\xE9;1,5\n\n# note\n x;2\nTotal;3,5\n", "a,b").notes;
    for part in [
        "windows-1252",
        "semicolon",
        "2 line(s) above",
        "blank row(s), the first on line 5",
        "comment line(s), the first on line 6",
        "line 7; --trim",
        "line 8 looks like a total",
        "decimal comma",
    ] {
        assert!(notes.contains(part), "{part} in {notes}");
    }
}

#[test]
fn data_that_resembles_clutter_is_kept() {
    assert_eq!(read("a,b\n#f00,1\n", "a").rows, r##"0("#f00")"##);
    assert_eq!(read("#,b\n1,2\n", "1").rows, "0(1)");
    assert_eq!(read("a\nx;y\nz;w\n", "a").rows, r#"0("x;y") 1("z;w")"#);
    assert_eq!(read("a,\n1,\n2,\n", "a").rows, "0(1) 1(2)");
    assert_eq!(read("a,b\n x ,5\" nail\n", "a,b").rows, r#"0(" x ", "5\" nail")"#);
    assert_eq!(read("By,us\n\na,b\n1,2\n", "a").rows, "0(1)");
    let kept = read_with("a\n1\n\n2\n", "a", &options(|o| o.keep_blank_rows = true));
    assert_eq!(kept.rows, "0(1) 1(NULL) 2(2)");
    refused("a,b\nx,y\nz,w\n", "x", &["no column \"x\"", "\"a\", \"b\""]);
}

#[test]
fn an_empty_field_is_null_unless_it_is_quoted_text() {
    let file = "a,b\n,1\n\"\",\"\"\nNA,\n\"NA\",NA\n";
    let outcome = read_with(file, "a,b", &options(|o| o.null.push("NA".into())));
    assert_eq!(outcome.rows, r#"0(NULL, 1) 1("", NULL) 2(NULL, NULL) 3("NA", NULL)"#);
    let outcome = read(file, "a,b");
    assert_eq!(outcome.schema, "a:text,b:text");
    assert_eq!(outcome.notes.matches("--null NA").count(), 1, "{}", outcome.notes);
}

#[test]
fn a_broken_row_is_reported_with_its_line() {
    // Past the sample, and after a field of two lines.
    let start = format!("a,b\r\n1,\"x\r\ny\"\r\n{}", "1,x\r\n".repeat(200));
    for (row, expected) in [
        ("2,\"open\n3,z\n", "field 2 is never closed"),
        ("2,\"open\n3,\"z\"\n", "field 2 is not closed"),
        ("2\n3,z\n", "1 field(s) but the table has 2"),
        ("2,y,z\n", "3 field(s)"),
        ("2,y,\n", "3 field(s)"),
        ("2x,y\n", "column \"a\": \"2x\" is not a valid int4"),
        ("1.234,y\n", "needs --decimal comma"),
        ("3000000000,y\n", "out of range"),
        ("NA,y\n", "--null NA"),
    ] {
        let file = format!("{start}{row}");
        refused(&file, "a:int4", &["t.csv, line 204", expected]);
        let error = drain(Trickle(Cursor::new(file.into())), "a:int4", &Options::default());
        assert_eq!(error.unwrap_err().line(), Some(204));
    }
    refused("a,b\n1,\"x\n", "a", &["line 2", "never closed"]);
    refused("\"a,b\n1,2\n", "a", &["line 1", "never closed"]);
    refused("a,b,c\n1,2\n1,2\n", "1", &["line 2", "2 field(s)"]);
}

#[test]
fn whole_numbers_written_as_floats_are_pointed_out() {
    assert!(read("a\n1.0\n2\n", "a").notes.contains(":int8"));
    assert_eq!(read("a\n1.0\n2\n", "a:int8").rows, "0(1) 1(2)");
    assert!(!read("a\n1.0\n2.5\n", "a").notes.contains(":int8"));
}

#[test]
fn no_row_follows_an_error() {
    let keys = ["a:int4".parse().unwrap()];
    let mut table = Table::from_reader("t", &b"a\nx\n1\n"[..], &keys, &Options::default()).unwrap();
    assert_eq!(table.next_row().unwrap_err().column(), Some("a"));
    assert!(table.next_row().is_err());
}

#[test]
fn types_are_inferred_from_every_value_and_lose_nothing() {
    for (values, expected) in [
        ("1|-2", "int4"),
        ("1|3000000000", "int8"),
        ("1|2.5|NaN|1e3", "float8"),
        ("1|007", "text"),
        ("555 123 456", "text"),
        ("+441234|+441235", "text"),
        ("1|99999999999999999999", "text"),
        ("9007199254740993|0.5", "text"),
        ("Nan|inf", "text"),
        ("TRUE|false", "bool"),
        ("T|F", "text"),
        ("2024-01-31|infinity", "date"),
        ("2024-01-31|2024-01-31 10:00", "timestamp"),
        ("2024-01-31T10:00Z|2024-01-31 10:00+01", "timestamptz"),
        ("2024-01-31T10:00Z|2024-01-31 10:00", "text"),
        ("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "uuid"),
    ] {
        let file = format!("a\n{}\n", values.replace('|', "\n"));
        assert_eq!(read(file, "a").schema, format!("a:{expected}"), "{values}");
    }
    let late = read(format!("a\n{}x\n", "1\n".repeat(50_000)), "a");
    assert!(late.notes.contains("not int4, the first \"x\" on line 50002"), "{}", late.notes);
    assert!(read("a\n(5)\n6-\n7\n", "a").notes.contains("2 value(s) are not int4"));
    assert!(read("a\n5 kg\n7.5 kg\n", "a").notes.contains("units"));
    assert!(read("a\n31/01/24\n", "a").notes.contains("four digits"));
}

#[test]
fn common_date_spellings_are_read() {
    for dates in [
        "03/02/2024|31/01/2024",
        "2/3/2024|1/31/2024",
        "03.02.2024|31.01.2024",
        "2024/02/03|2024/1/31",
        "3 Feb 2024|31-JAN-2024",
        "\"Feb 3, 2024\"|January 31 2024",
    ] {
        for key in ["a", "a:date"] {
            let file = format!("a\n{}\n", dates.replace('|', "\n"));
            assert_eq!(read(file, key).rows, "0(2024-02-03) 1(2024-01-31)", "{dates}");
        }
    }
    let times = read("a\n1/31/2024 12:05 AM\n1/31/2024 1:05:09 PM\n", "a");
    assert_eq!(times.rows, "0(2024-01-31 00:05:00) 1(2024-01-31 13:05:09)");
}

#[test]
fn an_ambiguity_names_the_option_that_settles_it() {
    let rows = |file: &[u8], key, set: fn(&mut Options)| read_with(file, key, &options(set)).rows;

    refused("a\n01/02/2024\n", "a", &["line 2", "2024-02-01 with --date-order dmy"]);
    assert_eq!(
        rows(b"a\n01/02/2024\n", "a", |o| o.date_order = "mdy".parse().ok()),
        "0(2024-01-02)"
    );
    refused("a\n13/02/2024\n02/13/2024\n", "a:date", &["line 3", "--date-order mdy"]);

    refused("a;b\n1,234;x\n", "a", &["line 2", "1234 with --decimal point"]);
    refused("a;b\n1.418;x\n", "a,b", &["line 2", "1418 with --decimal comma"]);
    assert_eq!(rows(b"a;b\n1.418;x\n", "a", |o| o.decimal = "comma".parse().ok()), "0(1418)");
    assert_eq!(rows(b"a;b\n1,234;x\n", "a", |o| o.decimal = "comma".parse().ok()), "0(1.234)");

    refused("a,b;c\nx,y;z\n", "1", &["--delimiter"]);
    assert_eq!(rows(b"a,b;c\nx,y;z\n", "2", |o| o.delimiter = ";".parse().ok()), "0(\"z\")");

    refused("1,x\n2,y\n", "1", &["line 1", "--no-header"]);
    assert_eq!(rows(b"t\n1999,x\n2,y\n", "1", |o| o.skip_lines = Some(1)), "0(2)");

    let cyrillic = b"a\n\xCE\xEC\xF1\xEA\n";
    refused(cyrillic, "a", &["line 2", "--encoding"]);
    assert_eq!(rows(cyrillic, "a", |o| o.encoding = "windows-1251".parse().ok()), "0(\"Омск\")");
    refused(b"a\n\xC3\xA9\n\xE9\n", "a", &["line 3", "not valid UTF-8"]);

    refused("a,A\n1,2\n", "\"a \"", &["columns 1 and 2"]);
}

#[test]
fn what_is_not_a_whole_table_is_refused() {
    refused("", "a", &["empty"]);
    refused("PK\x03\x04....", "a", &["spreadsheet"]);
    let zipped = gzip(CLEAN);
    refused(&zipped[..zipped.len() - 3], "id:int4", &["cut short"]);
    refused([&zipped[..], b"\0\0not another member"].concat(), "id:int4", &["damaged"]);
    let zipped = zstd(CLEAN);
    refused(&zipped[..zipped.len() - 3], "id:int4", &["cut short"]);
}

#[test]
fn limits_are_exact_and_stop_an_endless_row() {
    let defaults = Options::default();
    let long = |len| Cursor::new(format!("a,b\r\n1,{}\r\n", "x".repeat(len - 2)));
    assert_eq!(drain(long(MAX_ROW_BYTES), "a", &defaults).unwrap().rows, "0(1)");
    assert_eq!(drain(long(MAX_ROW_BYTES + 1), "a", &defaults).unwrap_err().line(), Some(2));

    let wide = |fields| format!("a{0}\n1{0}\n", ",x".repeat(fields - 1));
    assert_eq!(drain(Cursor::new(wide(MAX_FIELDS)), "a", &defaults).unwrap().rows, "0(1)");
    refused(wide(MAX_FIELDS + 1), "a", &["line 1", "16384 columns"]);

    for (start, filler) in [("", b'x'), ("a\n\"", b'\n'), ("a\n", b',')] {
        let endless = start.as_bytes().chain(io::repeat(filler));
        let error = drain(endless, "a:text", &defaults).unwrap_err();
        assert!(error.to_string().contains("limit"), "{error}");
    }
}

#[test]
fn row_ids_are_counted_or_read() {
    assert_eq!(read_with("a\n5\n6\n", "a", &options(|o| o.first_tid = 10)).rows, "10(5) 11(6)");
    let by_column = options(|o| o.tid = Some("t".into()));
    assert_eq!(read_with("a,t\n5,\"(2,3)\"\n6,7\n", "a", &by_column).rows, "584(5) 7(6)");
    for bad in ["-1", "", "\"(0,0)\"", "\"(0,292)\""] {
        let error = drain(Cursor::new(format!("a,t\n5,{bad}\n")), "a", &by_column).unwrap_err();
        assert_eq!((error.line(), error.column()), (Some(2), Some("t")));
    }
}

#[test]
fn one_pass_over_a_file_serves_several_keys() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(CLEAN.as_bytes()).unwrap();
    let existing: Schema = "ID:int8".parse().unwrap();
    let covering = "2:desc".parse::<KeySpec>().unwrap().with_included("price").unwrap();
    let options = Options::default();
    let mut table =
        Table::open(file.path(), &[covering, existing.clone().into()], &options).unwrap();

    let schemas = table.schemas().to_vec();
    assert_eq!(
        (schemas[0].to_string().as_str(), &schemas[1]),
        ("name:text:desc;price:float8", &existing)
    );
    let row = table.next_row().unwrap().unwrap();
    assert_eq!(schemas[0].decode_key_as(row.key(0)), Ok("Zoë".to_owned()));
    assert_eq!(schemas[0].decode_included_as(row.included(0)), Ok(12.5));
    assert_eq!(schemas[1].decode_key_as(row.key(1)), Ok(1));
    let size = CLEAN.len() as u64;
    assert_eq!((options.progress.bytes_read(), options.progress.total_bytes()), (size, Some(size)));
}

#[test]
fn typed_keys_stream_without_reading_ahead() {
    let endless = b"a\n".chain(Cursor::new("1\n".repeat(1000))).chain(io::repeat(b'\n'));
    let keys = ["a:int4".parse().unwrap()];
    let mut table = Table::from_reader("t", endless, &keys, &Options::default()).unwrap();
    assert_eq!(table.next_row().unwrap().unwrap().line(), 2);
}

#[test]
fn random_files_give_rows_or_an_error_however_they_arrive() {
    let rng = &mut seeded();
    let pieces: Vec<_> =
        "a|b|,|,|;|\t|\n|\n|\r|\"|\"\"| |#|é|1|234|.|-|/|2024|Jan|:|PM|NA|sep=|\\|\\N"
            .split('|')
            .collect();
    let mut accepted = 0;
    for _ in 0..5000 {
        let mut file = ["", "a,b\n", "a;b\n", "a\n"].choose(rng).unwrap().to_string();
        file.extend((0..rng.random_range(0..14)).map(|_| *pieces.choose(rng).unwrap()));
        let key = ["a", "1", "a:timestamp", "1:float8,2"].choose(rng).unwrap();
        let options = options(|o| {
            (o.no_header, o.keep_blank_rows, o.trim) = rng.random();
            o.format = ["", "", "", "pg-text"].choose(rng).unwrap().parse().ok();
            o.quote = ["", "", "none"].choose(rng).unwrap().parse().ok();
            o.escape = ["", "", "\\"].choose(rng).unwrap().parse().ok();
        });
        let bytes = Cursor::new(file.clone().into_bytes());
        let whole = drain(bytes.clone(), key, &options).map_err(|error| error.to_string());
        let trickled = drain(Trickle(bytes), key, &options).map_err(|error| error.to_string());
        assert_eq!(whole, trickled, "{file:?} {key}");
        accepted += usize::from(whole.is_ok());
    }
    assert!(accepted > 500, "only {accepted} files had a table");
}

#[test]
fn an_encoding_is_found_wherever_ascii_ends() {
    let start = format!("a\n{}", "x\n".repeat(40_000));
    for (end, text) in [(&b"Zo\xEB"[..], "Zoë"), (b"\xA35\n", "£5"), ("£5\n".as_bytes(), "£5")]
    {
        let rows = read([start.as_bytes(), end].concat(), "a:text").rows;
        assert!(rows.ends_with(&format!("40000({text:?})")), "{text}");
    }
    assert_eq!(read("a\n\u{FEFF}x\n", "a").rows, r#"0("\u{feff}x")"#);
    let (japanese, ..) = encoding_rs::SHIFT_JIS.encode("a\n東京\nさいたま市\n横浜市の港\n");
    refused(japanese, "a", &["line 2", "--encoding", "Shift_JIS"]);
}

#[test]
fn stray_quotes_never_join_rows_unseen() {
    let [none, double] = ["none", "\""].map(|quote| options(|o| o.quote = quote.parse().ok()));
    for delimiter in ["\t", "|", ",", ";"] {
        let file = "id,item\n1,\"nut\n2,pipe 6\"\n".replace(',', delimiter);
        match drain(Cursor::new(file.clone()), "id,item", &Options::default()) {
            Ok(outcome) => {
                assert!([",", ";"].contains(&delimiter));
                assert_holds(&outcome.notes, &["line 2", "--quote none"]);
            }
            Err(error) => assert_holds(&error.to_string(), &["line 2", "--quote none"]),
        }
        assert_eq!(read_with(&file, "id,item", &none).rows, r#"0(1, "\"nut") 1(2, "pipe 6\"")"#);
        let joined = read_with(&file, "id", &double);
        assert_eq!((&*joined.rows, joined.notes.contains("--quote")), ("0(1)", false));
    }
    assert_eq!(read("a\tb\n1\t\"two\nlines\"\n", "b").rows, r#"0("two\nlines")"#);
    refused("a\tb\n1\t\"nut\" case\n", "b", &["line 2", "--quote none"]);
    refused("a\tb\n1\t\"nut\n", "b", &["line 2", "--quote none"]);
    refused("a\tb\n1\t\"nut\n6\"\tpipe\n", "b", &["line 2", "--quote none"]);
}

#[test]
fn other_quotes_and_escapes_are_read_once_they_are_named() {
    let rows = |file, quote: &str, escape: &str| {
        let options = options(|o| (o.quote, o.escape) = (quote.parse().ok(), escape.parse().ok()));
        read_with(format!("a,b\n{file}\n"), "b", &options).rows
    };
    refused("a,b\n1,\"say \\\"hi\\\"\"\n", "b", &["line 2", r"--escape '\'"]);
    refused("a,b\n1,\"6\\\", bent\"\n", "b", &["line 2", r"--escape '\'"]);
    for (file, quote, escape, text) in [
        (r#"1,"say \"hi\"""#, "", r"\", r#"say "hi""#),
        (r#"1,say \"hi\""#, "", r"\", r#"say "hi""#),
        (r#"1,"C:\\temp\\""#, "", r"\", r"C:\temp\"),
        (r#"1,"C:\é""#, "", r"\", r"C:\é"),
        (r"C:\,D:\", "", r"\", r"D:\"),
        (r#"1,"a ""b""""#, "", "\"", r#"a "b""#),
        (r#"1,"C:\""#, "", "", r"C:\"),
        (r#"1,'it''s, "so"'"#, "'", "", r#"it's, "so""#),
        ("1,\"a\\,b\\\nc\\\\", "none", r"\", "\"a,b\nc\\"),
    ] {
        assert_eq!(rows(file, quote, escape), format!("0({text:?})"), "{file}");
    }
    let clash = options(|o| (o.delimiter, o.quote) = ("|".parse().ok(), "|".parse().ok()));
    refused_with("a|b\n", "a", &clash, &["delimiter cannot also be"]);
}

#[test]
fn one_column_keeps_the_delimiters_in_its_values() {
    for (file, rows) in [
        ("word\nx;y\nz;w\n", r#"0("x;y") 1("z;w")"#),
        ("word\nx,y\nz,w\n", r#"0("x,y") 1("z,w")"#),
        ("word\nx\ny|z\nv|w\nt|u\n", r#"0("x") 1("y|z") 2("v|w") 3("t|u")"#),
        ("word\nx;y,z\n", r#"0("x;y,z")"#),
        ("word\n1,5\n2,25\n", "0(1.5) 1(2.25)"),
    ] {
        assert_eq!(read(file, "1").rows, rows);
        assert_eq!(read(file, "word").rows, rows);
    }
    assert_holds(&read("word\nx;y\nz;w\n", "1").notes, &["one column", "--skip-lines"]);

    assert_eq!(read("Sales\nid;name\n7;x\n", "1").rows, "0(7)");
    assert_eq!(read("Staff\nname;city\nAnn;York\n", "2").rows, r#"0("York")"#);
    assert_eq!(read("Staff of the shop\nname;city\nAnn;York\n", "1").rows, r#"0("Ann")"#);
    let doubtful = "Full name\nLee;Ann\nKim;Bo\n";
    refused(doubtful, "1", &["may be the header of one column", "--skip-lines"]);
    let below = |lines| read_with(doubtful, "1", &options(|o| o.skip_lines = Some(lines))).rows;
    assert_eq!([below(0), below(1)], [r#"0("Lee;Ann") 1("Kim;Bo")"#, r#"0("Kim")"#]);
}

#[test]
fn a_header_that_only_its_place_shows_is_noted() {
    assert_holds(
        &read("x,y\nz,w\n", "1").notes,
        &["line 1 is taken for the header", "--no-header"],
    );
    assert!(!read("x,y\nz,w\n", "x").notes.contains("header"));
}
