//! Options that several commands share.

mod plugins;
mod table;

use clap::ValueEnum;
use highkey_input::KeySpec;
use highkey_key::{KeyError, Schema};

pub(crate) use self::plugins::{PluginOptions, chain_error};
pub(crate) use self::table::{OpenTable, TableOptions};
use crate::output::usage;

/// The `--format` of results that are not rows.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Format {
    Table,
    Json,
}

/// The `--format` of a comparison or a survey.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum ReportFormat {
    Table,
    Json,
    Csv,
}

/// The value of a `--key`, known to be well formed, as the user wrote it.
#[derive(Clone, Debug)]
pub(crate) struct Key {
    pub(crate) text: String,
    spec: KeySpec,
}

impl std::str::FromStr for Key {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Key, KeyError> {
        Ok(Key { text: text.to_owned(), spec: text.parse()? })
    }
}

impl Key {
    /// The columns to read from a table, with those of an `--include`.
    pub(crate) fn spec(&self, included: Option<&str>) -> anyhow::Result<KeySpec> {
        let spec = self.spec.clone();
        let Some(columns) = included else { return Ok(spec) };
        spec.with_included(columns).map_err(|error| usage(format_args!("--include: {error}")))
    }

    /// The columns of a PostgreSQL index file, from which no type can be inferred.
    pub(crate) fn schema(&self, included: Option<&str>) -> anyhow::Result<Schema> {
        let text = included.map_or(self.text.clone(), |columns| format!("{};{columns}", self.text));
        text.parse().map_err(|error| usage(format_args!("an index file names no types: {error}")))
    }
}

/// The name of the first of these options that was given.
pub(crate) fn first_given<const N: usize>(
    options: [(bool, &'static str); N],
) -> Option<&'static str> {
    options.into_iter().find_map(|(given, option)| given.then_some(option))
}

/// Parses a number of bytes such as `65536`, `512K`, `64MB` or `1.5GiB`. Units are powers of 1024.
pub(crate) fn parse_size(text: &str) -> Result<usize, String> {
    let size = text.trim().trim_start_matches('+');
    // The parser wants a digit before the point.
    let size = if size.starts_with('.') { &format!("0{size}") } else { size };
    let bytes = parse_size::Config::new().with_binary().parse_size(size).ok();
    bytes.and_then(|it| it.try_into().ok()).ok_or("write a size as 512KB, 64MB or 2GB".into())
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn sizes_take_the_usual_units() {
        let sizes = ["8192", "8k", "+8 KB", "64MB", "1.5GiB", ".5g", "1e3"].map(parse_size);
        assert_eq!(sizes, [8192, 8192, 8192, 64 << 20, 3 << 29, 1 << 29, 1000].map(Ok));
        assert!(["", "MB", "-1M", "3 pages", "1,5G"].iter().all(|text| parse_size(text).is_err()));
    }
}
