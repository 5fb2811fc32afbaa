//! Many entries at once against one at a time: bulk builds, and batched lookups.

use anyhow::Result;
use highkey::{Index, Options, Value};

use super::Args;
use crate::rig::{COMMIT_EVERY, Scratch, Work, in_turns, on_each_workload, timed};

pub(super) fn bulk(args: &Args) -> Result<String> {
    let table =
        on_each_workload(args.effort, args.seed, ["inserts, ns", "bulk build, ns"], |work| {
            in_turns(args.effort.rounds, [insert, build], |arm| {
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
    let table = on_each_workload(args.effort, args.seed, ["get, ns", "get_each, ns"], |work| {
        let scratch = Scratch::new(work, &Options::new())?;
        let (index, count, mut seed) = (insert(&scratch, work)?, work.rows / 5, args.seed);
        scratch.db.checkpoint()?;
        in_turns(args.effort.rounds, [false, true], |batched| {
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
