//! Many entries at once against one at a time: bulk builds, and batched lookups.

use anyhow::{Context, Result};
use highkey::{Index, Options, Value};
use highkey_bench_harness::peers::WORKLOADS;
use highkey_lab::report::Table;
use highkey_lab::statistics::{Ratio, Summary};

use super::Args;
use super::rig::{COMMIT_EVERY, Scratch, Work, in_turns, median, timed};

pub(super) fn bulk(args: &Args) -> Result<String> {
    let table = on_each_workload(args, ["inserts, ns", "bulk build, ns"], |work| {
        in_turns(args.rounds, [insert, build], |arm| {
            let scratch = Scratch::new(work, &Options::new())?;
            let (index, time) = timed(work.rows, || arm(&scratch, work))?;
            work.check_index(&index).map(|()| time)
        })
    })?;
    Ok(format!("Bulk build against inserts with a commit every {COMMIT_EVERY}\n\n{table}"))
}

fn insert(scratch: &Scratch, work: &Work) -> Result<Index> {
    scratch.load(work, 0..work.rows, COMMIT_EVERY).map(|()| scratch.index.clone())
}

fn build(scratch: &Scratch, work: &Work) -> Result<Index> {
    let mut builder = scratch.db.build_index("built", work.workload.schema())?;
    (0..work.rows).try_for_each(|row| builder.push_encoded(work.entry(row)))?;
    Ok(builder.finish()?)
}

pub(super) fn batches(args: &Args) -> Result<String> {
    let table = on_each_workload(args, ["get, ns", "get_each, ns"], |work| {
        let scratch = Scratch::new(work, &Options::new())?;
        let (index, count, mut seed) = (insert(&scratch, work)?, work.rows / 5, args.seed);
        scratch.db.checkpoint()?;
        in_turns(args.rounds, [false, true], |batched| {
            seed = seed.wrapping_add(1);
            let (asked, schema) = (work.sample(count, seed), index.schema());
            let values = asked.iter().flat_map(|key| schema.decode_key(key));
            let values: Vec<Value<'_>> = values.collect::<Result<_, _>>()?;
            let keys = values.chunks(schema.key_columns().len());
            let (rows, time) = timed(count, || match batched {
                true => Ok(index.get_each(keys)?),
                false => keys.map(|key| Ok(index.get(key)?)).collect(),
            })?;
            work.check_answers(&asked, &rows).map(|()| time)
        })
    })?;
    Ok(format!("Batched lookups, with the keys' encoding\n\n{table}"))
}

/// A table of two arms' times, and of how much faster the second is.
fn on_each_workload(
    args: &Args,
    [first, second]: [&str; 2],
    measure: impl Fn(&Work) -> Result<[Vec<f64>; 2]>,
) -> Result<String> {
    let (mut table, mut ratios) =
        (Table::new(["workload", first, second, "times as fast"]), Vec::new());
    for name in WORKLOADS {
        let times = measure(&Work::new(name, args.rows, args)?)?;
        let ratio = Ratio::of(&times[0], &times[1]).context("an arm took no time")?;
        let [first, second] = times.map(|times| format!("{:.0}", median(&times)));
        table.push([name.to_owned(), first, second, ratio.to_string()]);
        ratios.push((name, ratio.estimate));
    }
    let Summary { mean, lowest: (case, worst), .. } = Summary::of(ratios).expect("there are some");
    Ok(format!("{table}\ngeometric mean {mean:.2}; worst {worst:.2}, on {case}\n"))
}
