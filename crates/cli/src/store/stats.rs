//! `highkey stats`: an index's settings and size. Scripts depend on the fields' names in JSON.

use std::collections::BTreeMap;

use anyhow::Result;
use highkey::{Index, Uniqueness};
use highkey_core::PAGE_SIZE;
use highkey_print::{Table, thousands, write_json};
use indicatif::HumanBytes;
use serde::Serialize;

use super::columns;
use super::hash::HashReport;
use super::open::{DatabaseArgs, chosen_names, find_index};
use crate::options::Format;
use crate::{output, progress};

const EXAMPLES: &str = "\
Examples:
  highkey stats shop.db
  highkey stats shop.db by_shop --format json

It reads the whole index. With no INDEX, JSON is {\"results\": [...]}.";

/// Show the settings and size of an index, or of each
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    db: DatabaseArgs,
    /// The index's name [default: every index]
    index: Option<String>,
    /// How to print them
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Report {
    Tree(TreeReport),
    Hash(HashReport),
}

impl Report {
    fn measure(index: &Index) -> Result<Report> {
        match index.options().hash() {
            Some(options) => HashReport::measure(index, options).map(Report::Hash),
            None => TreeReport::measure(index).map(Report::Tree),
        }
    }

    fn table(&self) -> Table {
        match self {
            Report::Tree(report) => report.table(),
            Report::Hash(report) => report.table(),
        }
    }
}

#[derive(Serialize)]
struct TreeReport {
    index: String,
    kind: &'static str,
    /// For one of a table's trees: the table, and what this tree holds of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holds: Option<String>,
    key: String,
    include: String,
    unique: bool,
    nulls_not_distinct: bool,
    layout: &'static str,
    policy: String,
    fillfactor: u8,
    dedup: bool,
    rows: u64,
    pages: u32,
    leaf_pages: u32,
    internal_pages: u32,
    free_pages: u32,
    levels: u32,
    leaf_density: f64,
    /// Those since the index was opened: its file keeps no count.
    splits: BTreeMap<String, u64>,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let db = args.db.read()?;
    let spinner = progress::spinner("measuring");
    let names = chosen_names(&db, args.index.as_deref());
    let reports = names.iter().map(|name| Report::measure(&find_index(&db, name)?));
    let reports = reports.collect::<Result<Vec<_>>>()?;
    drop(spinner);
    if reports.is_empty() {
        output::note("the database has no index");
    }
    output::results(|out| match args.format {
        Format::Json if args.index.is_some() => write_json(out, &reports[0]),
        Format::Json => write_json(out, &BTreeMap::from([("results", &reports)])),
        Format::Table => {
            let tables: Vec<_> = reports.iter().map(|it| it.table().to_string()).collect();
            out.write_all(tables.join("\n").as_bytes())
        }
    })
}

impl TreeReport {
    fn measure(index: &Index) -> Result<TreeReport> {
        let (options, shape) = (index.options(), index.shape()?);
        Ok(TreeReport {
            index: index.name().to_owned(),
            kind: "btree",
            table: options.table().map(str::to_owned),
            holds: options.table_contents(),
            key: columns::list(index.schema().key_columns()),
            include: columns::list(index.schema().included_columns()),
            unique: options.uniqueness() != Uniqueness::None,
            nulls_not_distinct: options.uniqueness() == Uniqueness::NullsNotDistinct,
            layout: options.layout().name(),
            policy: options.policy().map_or_else(|| index.policy(), str::to_owned),
            fillfactor: options.fill_factor(),
            dedup: options.deduplication(),
            rows: shape.rows,
            pages: shape.pages,
            leaf_pages: shape.leaf_pages,
            internal_pages: shape.internal_pages,
            free_pages: shape.free_pages,
            levels: shape.levels,
            leaf_density: shape.leaf_density,
            splits: index.stats()?.splits,
        })
    }

    fn table(&self) -> Table {
        let yes_or_no = |flag| if flag { "yes" } else { "no" };
        let nulls = if self.nulls_not_distinct { ", NULLs not distinct" } else { "" };
        let size = HumanBytes(u64::from(self.pages) * PAGE_SIZE as u64);
        let rows = [
            ("kind", self.kind.to_owned()),
            ("table", self.table.clone().unwrap_or_default()),
            ("holds", self.holds.clone().unwrap_or_default()),
            ("key", self.key.clone()),
            ("include", self.include.clone()),
            ("unique", format!("{}{nulls}", yes_or_no(self.unique))),
            ("layout", self.layout.to_owned()),
            ("policy", self.policy.clone()),
            ("fill factor", self.fillfactor.to_string()),
            ("dedup", yes_or_no(self.dedup).to_owned()),
            ("rows", thousands(self.rows)),
            ("pages", format!("{} ({size})", thousands(self.pages))),
            ("leaf pages", thousands(self.leaf_pages)),
            ("internal pages", thousands(self.internal_pages)),
            ("free pages", thousands(self.free_pages)),
            ("levels", self.levels.to_string()),
            ("leaf density", format!("{:.1}%", self.leaf_density)),
        ];
        let mut table = Table::new(["index", &self.index]);
        for (name, value) in rows.iter().filter(|(_, value)| !value.is_empty()) {
            table.push([*name, value]);
        }
        table
    }
}
