//! `cargo xtask bench PLAN --server FOLDER`: a plan of SQL or pgbench scripts.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use highkey_bench_harness::server::{self, Plan};

use super::args::{Args, Format};
use super::output::{json, progress_bar, save, show, write};

/// The plan with the options applied, unless it is one for the lab.
pub(super) fn plan(args: &Args) -> Result<Option<Plan>> {
    let given = &args.matrix;
    let Some(mut plan) = given.plan.as_deref().map(Plan::read).transpose()?.flatten() else {
        ensure!(given.server.is_none(), "--server needs a plan with a [[script]]");
        return Ok(None);
    };
    plan.seed = args.seed.unwrap_or(plan.seed);
    plan.rounds = args.rounds.unwrap_or(plan.rounds);
    plan.trusted = !given.policy.is_empty();
    if plan.trusted {
        plan.policies.clone_from(&given.policy);
    }
    let names: Vec<_> = plan.scripts.iter().map(|script| script.name.clone()).collect();
    for name in &args.workload {
        ensure!(names.contains(name), "the plan has no script {name:?}, only {}", names.join(", "));
    }
    plan.scripts.retain(|script| args.workload.is_empty() || args.workload.contains(&script.name));
    Ok(Some(plan))
}

pub(super) fn run(args: &Args, plan: &Plan) -> Result<()> {
    let prefix = args.matrix.server.as_deref().context(
        "this plan runs on a server; install one with `cargo xtask server`, \
         and give its prefix with --server",
    )?;
    let results = {
        let bar = progress_bar();
        server::run(plan, prefix, &args.matrix.plugin, &mut |event| show(&bar, event))?
    };
    save(args, &results)?;
    args.review.html.iter().try_for_each(|path| write(path, results.html().as_bytes()))?;
    let mut out = io::stdout().lock();
    match args.format {
        Format::Table => write!(out, "{results}")?,
        Format::Json => out.write_all(&json(&results)?)?,
        Format::Csv => results.write_csv(&mut out)?,
    }
    Ok(())
}
