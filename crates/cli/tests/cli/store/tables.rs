//! Tables of each format through the commands that read one, and `scan`'s own table read back.

use highkey::{Column, ColumnType, Database, IndexOptions, Schema, Tid, Value};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::{fail, rows, stat};
use crate::rig::Rig;

#[test]
fn compare_load_and_delete_read_every_format() {
    let rig = Rig::new();
    rig.write("t.csv", "id,item\n1,\"6\"\" nail\"\n2,\n");
    rig.write("t.jsonl", "{\"id\":1,\"item\":\"6\\\" nail\"}\n{\"id\":2}\n");
    rig.write("copied", "id\titem\n1\t6\" nail\n2\t\\N\n");
    rig.write("escaped", "id,item\n1,\"6\\\" nail\"\n2,\n");
    rig.write("quoted", "id,item\n1,'6\" nail'\n2,\n");
    let tables =
        ["t.csv", "t.jsonl", "copied --input pg-text", r"escaped --escape \", "quoted --quote '"];
    for table in tables {
        assert_eq!(rig.results(&format!("{table} --key id,item"))[0]["rows"], 2);
        rig.succeed(&format!("load db i {table} --key id,item --first-tid 0"));
        assert_eq!(rows(&rig, "scan db i"), ["1,\"6\"\" nail\",0", "2,,1"], "{table}");
        rig.succeed(&format!("delete db i {table}"));
        assert_eq!(stat(&rig, "db i", "rows"), 0);
    }
    for wrong in ["--input xml", "--quote ab", "--escape n"] {
        rig.refuse(&format!("load db i t.csv {wrong}"), 2, &[]);
    }
}

#[test]
fn a_load_that_runs_out_of_row_ids_is_not_told_to_try_them_again() {
    let rig = Rig::new();
    for (layout, last) in [("packed", u64::MAX), ("postgres", highkey_page::Postgres::MAX_TID.0)] {
        let line =
            format!("load db {layout} orders.csv --key id --layout {layout} --first-tid {last}");
        let ended = fail(&rig, &line, &["line 3", "row id", "1 row was kept"]);
        assert!(!ended.err.contains("adds the rest"), "{}", ended.err);
    }
}

/// Any bits, with every magnitude and both extremes well represented.
fn bits(rng: &mut Pcg64, width: u32) -> i64 {
    let any = rng.random::<i64>() >> (64 - width);
    let highest = i64::MAX >> (64 - width);
    let near = highest - rng.random_range(0..3);
    *[any, any, any >> rng.random_range(0..width), near, !near].choose(rng).unwrap()
}

fn text(rng: &mut Pcg64) -> String {
    const PIECES: &str = ",~;~\t~|~\"~\"\"~\n~\r~\r\n~ ~#~# ~\\~\\N~\\x00~NA~total~sep=;~1,5~1.234~\
        \0~\x1A~\u{FEFF}~\u{A0}~\u{2028}~é~=1~{\"a\":1}";
    let pieces: Vec<_> = PIECES.split('~').collect();
    let count = rng.random_range(0..5);
    let piece = |_| match rng.random_ratio(1, 5) {
        true => rng.random::<char>().to_string(),
        false => pieces.choose(rng).unwrap().to_string(),
    };
    (0..count).map(piece).collect()
}

fn value(rng: &mut Pcg64, column_type: ColumnType) -> Value<'static> {
    // Short decimals are the floats that another decimal mark could misread.
    let decimal = rng.random_range(-999_999..1_000_000) as f64 / 1000.0;
    let special = *[decimal, decimal, -0.0, f64::INFINITY, f64::NEG_INFINITY].choose(rng).unwrap();
    match column_type {
        _ if rng.random_ratio(1, 20) => Value::Null,
        ColumnType::Bool => Value::Bool(rng.random()),
        ColumnType::Int2 => Value::Int2(bits(rng, 16) as i16),
        ColumnType::Int4 => Value::Int4(bits(rng, 32) as i32),
        ColumnType::Int8 => Value::Int8(bits(rng, 64)),
        ColumnType::Float4 if rng.random() => Value::Float4(special as f32),
        ColumnType::Float4 => Value::Float4(f32::from_bits(bits(rng, 32) as u32)),
        ColumnType::Float8 if rng.random() => Value::Float8(special),
        ColumnType::Float8 => Value::Float8(f64::from_bits(bits(rng, 64) as u64)),
        ColumnType::Date => Value::Date(bits(rng, 32) as i32),
        ColumnType::Timestamp => Value::Timestamp(bits(rng, 64)),
        ColumnType::TimestampTz => Value::TimestampTz(bits(rng, 64)),
        ColumnType::Uuid => Value::Uuid(rng.random()),
        ColumnType::Text => Value::Text(text(rng).into()),
        ColumnType::Bytea => {
            Value::Bytea((0..rng.random_range(0..9)).map(|_| rng.random()).collect())
        }
        ColumnType::Numeric => {
            let text = format!("{}e{}", rng.random::<i128>(), rng.random_range(-99..99));
            Value::Numeric(text.parse().unwrap())
        }
        _ => unreachable!("every column type is listed above"),
    }
}

/// Each entry as it is stored.
fn entries(db: &Database, name: &str) -> Vec<(Vec<u8>, Tid, Vec<u8>)> {
    let (mut scan, mut entries) = (db.index(name).unwrap().prefix(()).unwrap(), Vec::new());
    while let Some(row) = scan.next_row().unwrap() {
        let entry = row.encoded();
        entries.push((entry.key.to_vec(), entry.tid, entry.included.to_vec()));
    }
    entries
}

#[test]
fn whatever_scan_prints_load_reads_back() {
    let seed = std::env::var("HIGHKEY_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("HIGHKEY_SEED={seed}");
    let (rig, rng) = (Rig::new(), &mut Pcg64::seed_from_u64(seed));
    let db = Database::open(rig.path("from")).unwrap();
    let mut keys = Vec::new();
    for &column_type in ColumnType::EVERY {
        let key = Column::new("k", column_type);
        let key = if rng.random() { key.descending() } else { key };
        let included = [Column::new("v", column_type), Column::new("t", ColumnType::Text)];
        let schema = Schema::new([key.clone()]).unwrap().with_included(included).unwrap();
        let index = db.create_index(column_type.name(), IndexOptions::new(&schema)).unwrap();
        for _ in 0..3000 {
            let [key, stored, text] =
                [column_type, column_type, ColumnType::Text].map(|it| value(rng, it));
            // Of a NaN, only that it is one is printed.
            let stored = if stored.to_string() == "NaN" {
                Value::parse(column_type, "NaN").unwrap()
            } else {
                stored
            };
            index.insert_with([key], Tid(bits(rng, 64) as u64), [stored, text]).unwrap();
        }
        keys.push((column_type, key));
    }
    db.close().unwrap();

    for (name, key) in &keys {
        rig.write("t.csv", rig.succeed(&format!("scan from {name}")).out);
        let load = format!("load to {name} t.csv --key {key} --include v:{name},t:text --tid tid");
        let said = rig.succeed(&load).err;
        assert!(!said.contains("round"), "{said}");
    }
    let [from, to] = ["from", "to"].map(|name| Database::open(rig.path(name)).unwrap());
    for (name, _) in &keys {
        let expected = entries(&from, name.name());
        assert!(expected.len() > 1000 && entries(&to, name.name()) == expected, "{name}");
    }
}
