//! Runs highkey and other engines on the same work, and checks every answer.
//!
//! To add an engine, implement [`Engine`] in a module of its own behind the `peers` feature, and
//! list each configuration worth trying in [`contenders`].

#[cfg(feature = "peers")]
mod canopydb;
#[cfg(feature = "peers")]
mod codec;
mod encoded;
mod engine;
#[cfg(feature = "peers")]
mod fjall;
mod highkey;
mod key;
#[cfg(feature = "peers")]
mod lmdb;
mod measure;
mod model;
#[cfg(feature = "peers")]
mod redb;
mod report;
mod runner;
mod schedule;
#[cfg(feature = "peers")]
mod sqlite;

use anyhow::{Context, Result, bail, ensure};
use highkey_key::ColumnType::{Int4, Int8, Text};

pub use self::encoded::Keys;
pub use self::engine::{Change, Contender, Digest, Engine, Entry, Setup, Writer};
pub use self::key::Key;
pub use self::measure::{Figures, Measure, Settings};
pub use self::report::{Comparison, Report};
pub use self::schedule::compare_with;

/// The workloads of the headline figures.
pub const WORKLOADS: [&str; 5] =
    ["ascending", "random", "order-line", "low-cardinality:values=1000", "urls"];

/// highkey, and then every configuration of the other engines that were compiled in.
pub fn contenders<K: Key + ?Sized>() -> Vec<Contender<K>> {
    let engines = [
        vec![highkey::contender()],
        #[cfg(feature = "peers")]
        lmdb::contenders(),
        #[cfg(feature = "peers")]
        redb::contenders(),
        #[cfg(feature = "peers")]
        sqlite::contenders(),
        #[cfg(feature = "peers")]
        vec![canopydb::contender()],
        #[cfg(feature = "peers")]
        fjall::contenders(),
    ];
    engines.into_iter().flatten().collect()
}

/// Compares the engines on each workload, and tells `progress` what is being measured.
pub fn run(workloads: &[String], settings: Settings, progress: &dyn Fn(&str)) -> Result<Report> {
    // Every name is checked before the first workload takes its minutes.
    let plan = workloads.iter().map(|name| Ok((name, comparer(name, &settings)?)));
    let results = plan.collect::<Result<Vec<_>>>()?.into_iter().map(|(name, compare)| {
        compare(name, &settings, &|step| progress(&format!("{name}: {step}"))).context(name.clone())
    });
    let results = results.collect::<Result<_>>()?;
    Ok(Report::new(settings, results))
}

type Comparer = fn(&str, &Settings, &dyn Fn(&str)) -> Result<Comparison>;

/// [`compare`], for the Rust type of a workload's keys.
fn comparer(name: &str, settings: &Settings) -> Result<Comparer> {
    let schema = settings.workload(name)?.schema();
    let types: Vec<_> = schema.key_columns().iter().map(|column| column.column_type()).collect();
    Ok(match types[..] {
        [Int4] => compare::<i32>,
        [Int8] => compare::<i64>,
        [Int4, Int4, Int4, Int4] => compare::<(i32, i32, i32, i32)>,
        [Text] => compare::<str>,
        _ => bail!("{name}: engines are compared on keys of one integer, four int4 or one text"),
    })
}

fn compare<K: Key + ?Sized>(
    workload: &str,
    settings: &Settings,
    progress: &dyn Fn(&str),
) -> Result<Comparison> {
    let mut contenders = contenders::<K>();
    let mut known: Vec<_> = contenders.iter().map(|contender| contender.engine).collect();
    known.dedup();
    let names = &settings.engines;
    for name in names {
        let is_known = known.iter().any(|engine| name.eq_ignore_ascii_case(engine));
        ensure!(is_known, "there is no engine {name:?}; choose from {}", known.join(", "));
    }
    let is_named = |engine| names.iter().any(|name| name.eq_ignore_ascii_case(engine));
    contenders.retain(|it| names.is_empty() || it.engine == engine::HIGHKEY || is_named(it.engine));
    compare_with(&contenders, workload, settings, progress)
}
