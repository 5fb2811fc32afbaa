//! `highkey get` and `highkey scan`: print entries as CSV.

mod csv;
mod values;

use std::io::Read;
use std::ops::Bound;

use anyhow::Result;
use highkey::raw::{Entry, KeyBuf};
use highkey::{Database, Index, Scan};

use self::csv::{CsvOptions, CsvWriter};
use self::values::ValueOptions;
use super::open::{DatabaseArgs, find_index};
use crate::output;

const GET_EXAMPLES: &str = r"Examples:
  highkey get shop.db by_shop 7 1042
  highkey get shop.db by_shop 7              every entry of shop 7
  highkey get bank.db by_balance -250
  highkey get people.db by_email '\N'        NULL; '' is empty text
  highkey get people.db by_name -- -dash     anything else that looks like an option

If nothing matches, only the header is printed, and the exit code is 0.";

const SCAN_EXAMPLES: &str = r#"Examples:
  highkey scan shop.db by_shop > all.csv
  highkey scan shop.db by_shop --from 3 --to 5,100
  highkey scan shop.db by_shop --to 7 --reverse --limit 1
  highkey scan people.db by_name --from '"Smith, J"' --spreadsheet

Bounds are inclusive and in the index's order, with or without --reverse. Each is a line of CSV that
may give only leading columns."#;

/// Print the entries with a key, or with its leading columns
#[derive(clap::Args, Debug)]
#[command(after_help = GET_EXAMPLES)]
pub(crate) struct GetArgs {
    #[command(flatten)]
    db: DatabaseArgs,
    /// The name of the index or table
    index: String,
    /// One value for each leading column
    #[arg(value_name = "VALUE", required = true, allow_negative_numbers = true)]
    values: Vec<String>,
    #[command(flatten)]
    syntax: ValueOptions,
    #[command(flatten)]
    csv: CsvOptions,
}

/// Print an index's entries in order, or a range of them
#[derive(clap::Args, Debug)]
#[command(after_help = SCAN_EXAMPLES)]
pub(crate) struct ScanArgs {
    #[command(flatten)]
    db: DatabaseArgs,
    /// The name of the index or table
    index: String,
    /// The lower bound
    #[arg(long, value_name = "VALUES", allow_hyphen_values = true)]
    from: Option<String>,
    /// The upper bound
    #[arg(long, value_name = "VALUES", allow_hyphen_values = true)]
    to: Option<String>,
    /// Start at the upper end
    #[arg(long)]
    reverse: bool,
    /// Print at most this many entries
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    #[command(flatten)]
    syntax: ValueOptions,
    #[command(flatten)]
    csv: CsvOptions,
}

pub(super) fn get(args: &GetArgs) -> Result<()> {
    let db = args.db.read()?;
    let index = find_index(&db, &args.index)?;
    let leading = args.syntax.words(&index, &args.values)?;
    if let Some(hash) = index.options().hash() {
        return get_hashed(&index, &leading, hash.lossy, &args.csv);
    }
    print(&db, &index, index.prefix(&leading[..])?, &args.csv, false, None)
}

fn get_hashed(
    index: &Index,
    values: &[highkey::Value<'_>],
    lossy: bool,
    options: &CsvOptions,
) -> Result<()> {
    let (tids, mut key) = (index.get_all(values)?, KeyBuf::new());
    index.schema().encode_key(values, &mut key)?;
    if lossy {
        output::note("the index is lossy, so these rows are only candidates for the key");
    }
    output::stream(|out| {
        let mut csv = CsvWriter::start(out, index.schema(), options)?;
        tids.iter().try_for_each(|&tid| csv.write(Entry::new(&key, tid)))
    })
}

pub(super) fn scan(args: &ScanArgs) -> Result<()> {
    let db = args.db.read()?;
    let index = find_index(&db, &args.index)?;
    let parse = |option, text: &Option<String>| {
        text.as_ref().map(|text| args.syntax.line(&index, option, text)).transpose()
    };
    let (from, to) = (parse("--from", &args.from)?, parse("--to", &args.to)?);
    let [from, to] = [&from, &to].map(|it| it.as_deref().map_or(Bound::Unbounded, Bound::Included));
    let scan = index.range::<&[highkey::Value<'_>]>((from, to))?;
    print(&db, &index, scan, &args.csv, args.reverse, args.limit)
}

/// Writes a scan as CSV. A table's values are read through a snapshot, since a large one is not in
/// its row.
fn print(
    db: &Database,
    index: &Index,
    mut scan: Scan,
    options: &CsvOptions,
    reverse: bool,
    limit: Option<u64>,
) -> Result<()> {
    // Nothing changes a database that is open for reading, so the scan is of this moment too.
    let of_rows =
        (index.options().table() == Some(index.name())).then(|| db.snapshot()).transpose()?;
    let mut value = Vec::new();
    output::stream(|out| {
        let mut csv = CsvWriter::start(out, index.schema(), options)?;
        for _ in 0..limit.unwrap_or(u64::MAX) {
            let row = if reverse { scan.next_row_back()? } else { scan.next_row()? };
            match (row, &of_rows) {
                (None, _) => break,
                (Some(row), None) => csv.write(row.encoded())?,
                (Some(row), Some(snapshot)) => {
                    value.clear();
                    snapshot.value_of(index, row)?.read_to_end(&mut value)?;
                    csv.write(Entry { included: &value, ..row.encoded() })?;
                }
            }
        }
        Ok(())
    })
}
