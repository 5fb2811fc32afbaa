//! The rows to try: a user's table, the standard workloads, and three that hold every type.

use anyhow::Result;
use highkey_bench_harness::workloads::Workload;
use highkey_input::{KeySpec, Options, Table};
use highkey_key::{Column, ColumnType, KeyBuf, Schema, Value};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::args::Args;
use crate::table::{Input, Row};

const SHORT: [&str; 7] = [
    "order-line",
    "single-value",
    "places",
    "urls",
    "mixed-types",
    "floats-and-included",
    "numerics-and-nulls",
];

const TYPE_MIXES: [(&str, &str); 3] = [
    ("mixed-types", "a:bool,b:int2:desc,c:text,d:uuid,e:date,f:bytea:desc,g:timestamptz"),
    ("floats-and-included", "a:float4:desc,b:timestamp,c:float8,d:int4;e:text,f:int8,g:float8"),
    ("numerics-and-nulls", "a:numeric:nulls first,b:text:desc:nulls last,c:numeric:desc;d:numeric"),
];

type Inputs = Box<dyn Iterator<Item = Result<Input>>>;

/// Generated inputs are made one at a time, as they are asked for.
pub(crate) fn chosen(args: &Args) -> Result<Inputs> {
    if let Some(file) = &args.file {
        return Ok(Box::new(read_table(file, args)?.into_iter().map(Ok)));
    }
    let names = match (&args.workload[..], args.short) {
        ([], true) => SHORT.map(String::from).into(),
        ([], false) => {
            let standard = Workload::all().map(|workload| workload.name());
            standard.chain(TYPE_MIXES.map(|(name, _)| name)).map(String::from).collect()
        }
        (named, _) => named.to_vec(),
    };
    let (rows, seed) = (args.rows.unwrap_or(if args.short { 30_000 } else { 200_000 }), args.seed);
    Ok(Box::new(names.into_iter().map(move |name| generate(name, rows, seed))))
}

fn read_table(file: &std::path::Path, args: &Args) -> Result<Vec<Input>> {
    let spec = |key: &String| {
        let spec: KeySpec = key.parse()?;
        args.include.iter().try_fold(spec, |spec, columns| spec.with_included(columns))
    };
    let mut options = Options::default();
    options.null.clone_from(&args.null);
    let specs = args.key.iter().map(spec).collect::<Result<Vec<_>, _>>()?;
    let mut table = Table::open(file, &specs, &options)?;
    let empty = |schema: &Schema| Input {
        name: table.name().to_owned(),
        schema: schema.clone(),
        rows: Vec::new(),
    };
    let mut inputs: Vec<_> = table.schemas().iter().map(empty).collect();
    while let Some(row) = table.next_row()? {
        for (index, input) in inputs.iter_mut().enumerate() {
            input
                .rows
                .push(Row { key: row.key(index).into(), included: row.included(index).into() });
        }
    }
    table.notes().iter().for_each(|note| eprintln!("note: {note}"));
    Ok(inputs)
}

fn generate(name: String, rows: usize, seed: u64) -> Result<Input> {
    if let Some((_, key)) = TYPE_MIXES.iter().find(|(mix, _)| *mix == name) {
        let (schema, mut rng) = (key.parse()?, Pcg64::seed_from_u64(seed));
        let rows = (0..rows).map(|_| mixed_row(&schema, &mut rng)).collect::<Result<_>>()?;
        return Ok(Input { name, schema, rows });
    }
    let workload = Workload::named(&name)?.with_rows(rows).with_seed(seed);
    let rows = workload.keys().map(|key| Row { key: key.to_vec(), included: Vec::new() }).collect();
    Ok(Input { name, schema: workload.schema(), rows })
}

fn mixed_row(schema: &Schema, rng: &mut Pcg64) -> Result<Row> {
    let (mut key, mut included) = (KeyBuf::new(), KeyBuf::new());
    for column in schema.key_columns() {
        column.encode(&edge_value(column, rng), &mut key)?;
    }
    for column in schema.included_columns() {
        column.encode_included(&edge_value(column, rng), &mut included)?;
    }
    Ok(Row { key: key.to_vec(), included: included.to_vec() })
}

/// NULL, or one of a few values at the edges of the type's order and stored form. The first are the
/// likeliest, so that whole keys repeat.
fn edge_value(column: &Column, rng: &mut Pcg64) -> Value<'static> {
    let pick = rng.random_range(0..6_usize).min(rng.random_range(0..6));
    let Some(&int) = [1, -1, 0, 32767, -32768].get(pick) else { return Value::Null };
    let float = [1.5, f64::NAN, 0.0, f64::INFINITY, f64::NEG_INFINITY][pick];
    let len = [1, 0, 6, 126, 127][pick];
    match column.column_type() {
        ColumnType::Bool => Value::Bool(int > 0),
        ColumnType::Int2 => Value::Int2(int as i16),
        ColumnType::Int4 => Value::Int4(int << 16),
        ColumnType::Int8 => Value::Int8(i64::from(int) << 48),
        ColumnType::Float4 => Value::Float4(float as f32),
        ColumnType::Float8 => Value::Float8(float),
        ColumnType::Date => Value::Date(int),
        ColumnType::Timestamp => Value::Timestamp(i64::from(int) << 40),
        ColumnType::TimestampTz => Value::TimestampTz(i64::from(int) << 40),
        ColumnType::Uuid => Value::Uuid(i128::from(int).to_be_bytes()),
        ColumnType::Text => Value::Text(("é".repeat(len / 2) + &"'".repeat(len % 2)).into()),
        ColumnType::Bytea => Value::Bytea(vec![int as u8; len].into()),
        ColumnType::Numeric => {
            let far =
                format!("{}e{}", 10 * rng.random_range(-99..99) + 1, rng.random_range(-300..300));
            let text = ["120.05", "-0.00001", &far, "0", "NaN"][pick];
            Value::Numeric(text.parse().expect("these are numbers"))
        }
        _ => unreachable!("every column type is listed above"),
    }
}
