//! What the commands do differently for a hash index. Scripts depend on the fields' names in JSON.

use anyhow::Result;
use clap::{ValueEnum, value_parser};
use highkey::{CountRule, HashOptions, Index};
use highkey_core::PAGE_SIZE;
use highkey_print::{Table, thousands};
use indicatif::HumanBytes;
use serde::Serialize;

use super::columns;
use crate::options::first_given;
use crate::output;

#[derive(clap::Args, Debug)]
pub(super) struct HashSettings {
    /// Add a bucket when a hash index has more than this many entries for each [default: by their size]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    entries_per_bucket: Option<u32>,
    /// Store only hashes: keys of any length, and lookups that give candidates
    #[arg(long)]
    lossy: bool,
    /// When this load's threads count their entries in a hash index [default: deferred]
    #[arg(long, value_enum, value_name = "RULE")]
    count_rule: Option<Rule>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Rule {
    /// Wait for the metapage on every insert
    Locked,
    /// Count later if it is taken
    Deferred,
    /// Count up to 33 entries at a time
    Batched,
}

impl HashSettings {
    /// One of these options that was given.
    pub(super) fn given(&self) -> Option<&'static str> {
        first_given([
            (self.entries_per_bucket.is_some(), "--entries-per-bucket"),
            (self.lossy, "--lossy"),
            (self.count_rule.is_some(), "--count-rule"),
        ])
    }

    pub(super) fn options(&self) -> HashOptions {
        let mut options = HashOptions::new().with_lossy(self.lossy);
        options.entries_per_bucket = self.entries_per_bucket;
        options
    }

    /// One of these options that an index was not made with.
    pub(super) fn contradiction(&self, has: HashOptions) -> Option<String> {
        match self.entries_per_bucket.filter(|&given| Some(given) != has.entries_per_bucket) {
            Some(given) => Some(format!("--entries-per-bucket {given}")),
            None => (self.lossy && !has.lossy).then(|| "--lossy".into()),
        }
    }

    pub(super) fn set_count_rule(&self, index: &Index) -> highkey::Result<()> {
        self.count_rule.map_or(Ok(()), |rule| {
            index.set_count_rule(match rule {
                Rule::Locked => CountRule::Locked,
                Rule::Deferred => CountRule::Deferred,
                Rule::Batched => CountRule::Batched,
            })
        })
    }
}

/// An index counts these only while it is open, so the end of a load is the time to tell.
pub(super) fn report_load(index: &Index) -> Result<()> {
    let stats = index.hash_stats()?;
    let [splits, waits, deferred] =
        [stats.splits, stats.metapage_waits, stats.deferred].map(thousands);
    output::note(format_args!(
        "buckets added: {splits}; metapage waits: {waits}; counts deferred: {deferred}"
    ));
    if stats.splits_interrupted > 0 {
        output::warn(
            "an error interrupted a split; highkey vacuum finishes it, or says why it cannot",
        );
    }
    Ok(())
}

#[derive(Serialize)]
pub(super) struct HashReport {
    index: String,
    kind: &'static str,
    key: String,
    lossy: bool,
    entries_per_bucket: u32,
    rows: u64,
    counted_rows: i64,
    pages: u64,
    buckets: u64,
    overflow_pages: u64,
    free_pages: u64,
    longest_chain: u64,
    density: f64,
}

impl HashReport {
    pub(super) fn measure(index: &Index, options: HashOptions) -> Result<HashReport> {
        let shape = index.hash_shape()?;
        Ok(HashReport {
            index: index.name().to_owned(),
            kind: "hash",
            key: columns::list(index.schema().key_columns()),
            lossy: options.lossy,
            entries_per_bucket: shape.entries_per_bucket,
            rows: shape.rows,
            counted_rows: shape.counted_rows,
            pages: shape.pages,
            buckets: shape.buckets,
            overflow_pages: shape.overflow_pages,
            free_pages: shape.free_pages,
            longest_chain: shape.longest_chain,
            density: shape.density,
        })
    }

    pub(super) fn table(&self) -> Table {
        let size = HumanBytes(self.pages * PAGE_SIZE as u64);
        let sign = if self.counted_rows < 0 { "-" } else { "" };
        let mut table = Table::new(["index", &self.index]);
        for (name, value) in [
            ("kind", self.kind.to_owned()),
            ("key", self.key.clone()),
            ("lossy", if self.lossy { "yes" } else { "no" }.to_owned()),
            ("entries per bucket", thousands(self.entries_per_bucket)),
            ("rows", thousands(self.rows)),
            ("counted rows", format!("{sign}{}", thousands(self.counted_rows.unsigned_abs()))),
            ("pages", format!("{} ({size})", thousands(self.pages))),
            ("buckets", thousands(self.buckets)),
            ("overflow pages", thousands(self.overflow_pages)),
            ("free pages", thousands(self.free_pages)),
            ("longest chain", thousands(self.longest_chain)),
            ("density", format!("{:.1}%", self.density)),
        ] {
            table.push([name, &value]);
        }
        table
    }
}
