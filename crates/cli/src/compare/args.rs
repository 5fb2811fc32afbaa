//! The options of `compare`, and the arms that they multiply into.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use highkey_lab::{Arm, Layout, Upkeep};
use highkey_plugin::Registry;

use crate::caveats::ChecksumOption;
use crate::options::{Key, PluginOptions, ReportFormat, TableOptions, chain_error, parse_size};
use crate::output::usage;

const EXAMPLES: &str = "\
Examples:
  highkey compare flights.csv.gz --key origin,dest,time_hour
  highkey compare flights.csv.gz --key dest --key dest,time_hour --explain --html report.html
  highkey compare orders.csv --key shop,id --policy postgres --policy ./libmine.so,postgres
  highkey compare orders.csv --key shop,id --layout postgres11 --layout postgres
  highkey compare orders.csv --key shop,id --advise
  highkey compare base/5/16397 --key shop:int4,id:int8
  highkey compare history.csv --key id:int8 --op op --tid row --layout postgres
  psql -c '\\copy (select ctid, * from orders) to stdout csv header' |
      highkey compare - --key shop,id --tid ctid --export orders.index

Repeated options multiply into one result each.";

/// Index a table's rows under several split policies, and compare the sizes
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A table (CSV, COPY text, JSON Lines or Parquet; - for standard input), or a PostgreSQL index file
    pub(super) file: PathBuf,
    /// The columns to index: name[:type][:desc][:nulls-first|last],...; may be repeated
    #[arg(long = "key", value_name = "KEY", required = true)]
    pub(super) keys: Vec<Key>,
    /// Columns to store with each key: name[:type],...
    #[arg(long, value_name = "COLUMNS")]
    pub(super) include: Option<String>,
    /// A column of insert, delete or vacuum, which makes the table a history; deletes need --tid
    #[arg(long, value_name = "COLUMN")]
    pub(super) op: Option<String>,
    /// A chain of policies; may be repeated [default: default, postgres, auto, and in the packed
    /// layout dense]
    #[arg(long = "policy", value_name = "CHAIN")]
    pub(super) policies: Vec<String>,
    /// The page format: packed, postgres or postgres11; may be repeated [default: packed, or an
    /// index file's own]
    #[arg(long = "layout", value_name = "NAME", value_parser = layout_parser())]
    #[arg(hide_possible_values = true)]
    layouts: Vec<Layout>,
    /// How full appends leave a leaf, in percent; may be repeated
    #[arg(long = "fillfactor", value_name = "N", default_value = "90")]
    #[arg(value_parser = value_parser!(u8).range(10..=100))]
    pub(super) fill_factors: Vec<u8>,
    /// Store equal keys separately, without posting lists
    #[arg(long)]
    pub(super) no_dedup: bool,
    /// Whether deletes free and merge pages: on, as in highkey, or off, as in PostgreSQL; may be
    /// repeated. The usual is on in the packed layout and under a chain that merges
    #[arg(long, value_name = "on|off|usual", default_value = "usual")]
    upkeep: Vec<Upkeep>,
    /// How many threads insert and look up; may be repeated
    #[arg(long, value_name = "N", default_value = "1")]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    threads: Vec<u16>,
    /// The most memory for an index's pages; may be repeated
    #[arg(long = "cache", value_name = "SIZE", default_value = "1GB", value_parser = parse_size)]
    caches: Vec<usize>,
    /// Chooses the keys that are looked up
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(super) seed: u64,
    #[command(flatten)]
    pub(super) plugins: PluginOptions,

    /// How to print the results
    #[arg(long, value_enum, default_value_t = ReportFormat::Table, help_heading = "Output")]
    pub(super) format: ReportFormat,
    /// Show why each index has its size (JSON always does)
    #[arg(long, help_heading = "Output")]
    pub(super) explain: bool,
    /// Also try other column orders, fill factors and deduplication, and rank them
    #[arg(long, help_heading = "Output")]
    pub(super) advise: bool,
    /// Write a self-contained report with charts
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(super) html: Option<PathBuf>,
    /// Write the report's map of the leaves as an image
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(super) svg: Option<PathBuf>,
    /// Write every split, spread and merge as CSV
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(super) trace: Option<PathBuf>,
    /// Write the index as a PostgreSQL file; layout and policy then default to postgres
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(super) export: Option<PathBuf>,
    #[command(flatten)]
    pub(super) checksums: ChecksumOption,

    #[command(flatten)]
    pub(super) table: TableOptions,
}

fn layout_parser() -> impl TypedValueParser<Value = Layout> {
    PossibleValuesParser::new(Layout::ALL.map(Layout::name)).try_map(|name| name.parse::<Layout>())
}

impl Args {
    /// `own` is the layout of the input, if that is an index file.
    pub(super) fn layouts<'a>(&'a self, own: &'a Option<Layout>) -> &'a [Layout] {
        match &self.layouts[..] {
            [] if self.export.is_some() => &[Layout::Postgres],
            [] if own.is_some() => own.as_slice(),
            [] if self.advise => &[Layout::Packed, Layout::Postgres],
            [] => &[Layout::Packed],
            given => given,
        }
    }

    fn policies(&self, layout: Layout, registry: &Registry) -> Vec<&str> {
        match &self.policies[..] {
            [] if self.export.is_some() => vec!["postgres"],
            [] => layout.usual_policies(registry),
            given => given.iter().map(String::as_str).collect(),
        }
    }

    /// One arm for each combination of the repeated options, other than the key.
    pub(super) fn arms(&self, layouts: &[Layout], registry: &Registry) -> Result<Vec<Arm>> {
        let mut arms = Vec::new();
        for &layout in layouts {
            for policy in self.policies(layout, registry) {
                let mut arm = Arm::named(layout, policy, registry).map_err(chain_error)?;
                arm.deduplicate = !self.no_dedup;
                arms.push(arm);
            }
        }
        let arms = multiply(arms, &self.fill_factors, |arm, fill| arm.fill_factor = fill);
        let arms = multiply(arms, &self.threads, |arm, threads| arm.threads = threads.into());
        let arms = multiply(arms, &self.caches, |arm, bytes| arm.cache_bytes = bytes);
        let arms = multiply(arms, &self.upkeep, |arm, upkeep| arm.upkeep = upkeep);
        arms.iter().try_for_each(Arm::validate).map_err(usage)?;
        if self.op.is_some() && arms.iter().any(|arm| arm.threads > 1) {
            return Err(usage("--op replays its history in order, so it takes only one thread"));
        }
        self.check_export(&arms).map(|()| arms)
    }

    fn check_export(&self, arms: &[Arm]) -> Result<()> {
        let results = arms.len() * self.keys.len();
        match self.export {
            Some(_) if results > 1 => Err(usage(format_args!(
                "--export writes one index, but these options make {results}; repeat none of them"
            ))),
            Some(_) if arms[0].layout == Layout::Packed => Err(usage(
                "--export writes PostgreSQL's pages; use --layout postgres or postgres11",
            )),
            _ => Ok(()),
        }
    }
}

fn multiply<T: Copy>(arms: Vec<Arm>, values: &[T], set: impl Fn(&mut Arm, T)) -> Vec<Arm> {
    let with = |arm: &Arm, value| {
        let mut arm = arm.clone();
        set(&mut arm, value);
        arm
    };
    arms.iter().flat_map(|arm| values.iter().map(|&value| with(arm, value))).collect()
}
