//! Runs a plan's scripts, and measures what each leaves in the server.
//!
//! The chain is in force from the start, so it also splits the pages of the untimed setup.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use highkey_lab::statistics::{Ratio, median, turns};
use serde::{Deserialize, Serialize};

use super::chains::Libraries;
use super::cluster::output;
use super::{Plan, Script, Server};
use crate::Provenance;
use crate::matrix::Event;

/// The measurements of a plan. `Display` gives them as tables.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Results {
    /// What was asked for.
    pub plan: Plan,
    /// The server's version, such as `18.6`.
    pub server: String,
    /// Where it was run.
    pub provenance: Provenance,
    /// A measurement for each script and chain, script by script.
    pub results: Vec<Measurement>,
}

/// What one chain made of one script.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Measurement {
    /// The script's name.
    pub script: String,
    /// The chain.
    pub policy: String,
    /// Each B-tree index, as in the round that gave it its median size.
    pub indexes: Vec<IndexResult>,
    /// The median of the WAL that the timed part wrote.
    pub wal_bytes: u64,
    /// The median of the transactions in a second; zero if no round was timed.
    pub tps: f64,
    /// The same, round by round.
    pub tps_rounds: Vec<f64>,
    /// How it compares with the first chain, unless it is that chain.
    pub against: Option<Comparison>,
}

/// One index at the end of a script.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct IndexResult {
    /// Its name, with its schema unless that is `public`.
    pub name: String,
    /// The rows of its table, as the server estimates them.
    pub rows: u64,
    /// Its fill factor, in percent.
    pub fillfactor: u8,
    /// Pages in the whole file.
    pub pages: u32,
    /// Levels, the leaves included.
    pub levels: u32,
    /// The share of the leaves' capacity in use, in percent.
    pub leaf_density: f64,
    /// Pages after a `REINDEX`.
    pub rebuilt_pages: u32,
    /// Splits by the policy that decided them.
    pub splits: BTreeMap<String, u64>,
    /// The splits that the server decided because a policy's answer was bad.
    pub policy_faults: u64,
    /// The latest of those of each policy.
    pub last_faults: Vec<String>,
}

/// One chain as a multiple of another.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Comparison {
    /// The other chain.
    pub arm: String,
    /// The ratio of WAL bytes.
    pub wal_bytes: f64,
    /// The ratio of throughputs, if any were taken. Higher is better.
    pub tps: Option<Ratio>,
}

/// One script on one server.
struct Round {
    indexes: Vec<IndexResult>,
    wal_bytes: u64,
    tps: f64,
    server: String,
}

/// Runs a plan on the server under `prefix`. Mistakes in the plan are found before anything runs.
pub fn run(
    plan: &Plan,
    prefix: &Path,
    plugins: &[PathBuf],
    tell: &mut dyn FnMut(Event<'_>),
) -> Result<Results> {
    plan.check()?;
    let programs = prefix.join("bin");
    let folder = output(Command::new(programs.join("pg_config")).arg("--sharedir"));
    ensure!(
        folder.is_ok_and(|folder| Path::new(&folder).join("extension/highkey.control").is_file()),
        "{} holds no server with the extension; install one with `cargo xtask server`",
        prefix.display()
    );
    let rig = Rig { plan, programs, libraries: Libraries::for_plan(plan, plugins)? };
    let (rounds, arms) = (plan.rounds.max(1), plan.policies.len());
    let (total, mut done) = (plan.scripts.len() * rounds * arms, 0);
    let (mut results, mut server) = (Vec::new(), String::new());
    for script in &plan.scripts {
        let mut measured: Vec<_> = plan.policies.iter().map(|_| Vec::new()).collect();
        for arm in (0..rounds).flat_map(|round| turns(round, arms)) {
            let name = format!("{} under {}", script.name, plan.policies[arm]);
            tell(Event::Case { name: &name, done, total });
            let round = rig.round(script, &plan.policies[arm]).context(name.clone())?;
            let faults = round.indexes.iter().flat_map(|index| &index.last_faults);
            if let Some(fault) = faults.take(1).find(|_| measured[arm].is_empty()) {
                tell(Event::Note(&format!("{name}: {fault}")));
            }
            (server, done) = (round.server.clone(), done + 1);
            measured[arm].push(round);
        }
        results.extend(conclude(plan, script, &measured));
    }
    Ok(Results { plan: plan.clone(), server, provenance: Provenance::current(), results })
}

struct Rig<'a> {
    plan: &'a Plan,
    programs: PathBuf,
    libraries: Libraries,
}

impl Rig<'_> {
    /// Runs the script once on a new server. Its setup is left out of the time and the WAL bytes.
    fn round(&self, script: &Script, chain: &str) -> Result<Round> {
        let server = self.start(chain)?;
        script.setup.iter().try_for_each(|file| self.psql(&server, script, file))?;
        server.sql("checkpoint")?;
        let wal = || server.number("select pg_current_wal_insert_lsn() - '0/0'");
        let next_xid = || server.number("select pg_snapshot_xmax(pg_current_snapshot())");
        let (first_byte, first_xid, start) = (wal()?, next_xid()?, Instant::now());
        match &script.sql {
            Some(file) => self.psql(&server, script, file)?,
            None => self.pgbench(&server, script)?,
        }
        let seconds = start.elapsed().as_secs_f64();
        let transactions = match script.sql {
            // Only a transaction that writes is given an id.
            Some(_) => next_xid()? - first_xid,
            None => u64::from(script.clients()) * u64::from(script.transactions()),
        };
        let (wal_bytes, tps) = (wal()? - first_byte, transactions as f64 / seconds);
        let indexes: Vec<_> = serde_json::from_str(&server.sql(include_str!("indexes.sql"))?)?;
        ensure!(!indexes.is_empty(), "it leaves no B-tree index in the database `postgres`");
        Ok(Round { indexes, wal_bytes, tps, server: server.sql("show server_version")? })
    }

    fn start(&self, chain: &str) -> Result<Server> {
        let settings = self.plan.settings.iter().map(|(name, value)| format!("{name}={value}"));
        let settings = settings.chain(["shared_preload_libraries=highkey".into()]).collect();
        let server = Server::create_with(Some(&self.programs), settings)?;
        // A server starts in spite of a bad chain, but it refuses to be told to use one.
        let chain = format!("--variable=chain={}", self.libraries.provide(chain, &server)?);
        let file = server.folder().join("chain.sql");
        std::fs::write(&file, "alter role all set highkey.policy = :'chain'")?;
        output(server.client("psql").args(["-XqvON_ERROR_STOP=1", &chain, "-f"]).arg(file))?;
        Ok(server)
    }

    fn psql(&self, server: &Server, script: &Script, file: &Path) -> Result<()> {
        let mut psql = server.client("psql");
        psql.current_dir(&self.plan.folder).arg("-XqvON_ERROR_STOP=1");
        psql.args(
            script.variables.iter().map(|(name, value)| format!("--variable={name}={value}")),
        );
        // `setseed` takes a fraction.
        let seed = format!("select setseed({} / 2^64)", self.plan.seed.wrapping_mul(SPREAD));
        psql.args(["-c", &seed, "-f"]).arg(self.plan.folder.join(file));
        output(psql.stdout(Stdio::null())).map(drop)
    }

    fn pgbench(&self, server: &Server, script: &Script) -> Result<()> {
        let mut pgbench = server.client("pgbench");
        pgbench.current_dir(&self.plan.folder).args(["--no-vacuum", "--protocol=prepared"]);
        pgbench.arg(format!("--client={}", script.clients()));
        pgbench.arg(format!("--transactions={}", script.transactions()));
        pgbench.arg(format!("--random-seed={}", self.plan.seed));
        // Without retries, pgbench would count a deadlock and go on, having done less work.
        pgbench.arg("--max-tries=1000");
        for (name, value) in &script.variables {
            pgbench.arg(format!("--define={name}={value}"));
        }
        for (file, weight) in &script.pgbench {
            pgbench.arg(format!("--file={}@{weight}", self.plan.folder.join(file).display()));
        }
        output(&mut pgbench).map(drop)
    }
}

/// An odd number with mixed bits, so that seeds which are near each other give distant fractions.
const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;

/// Takes each arm's medians over its rounds, and compares it with the first arm.
fn conclude(plan: &Plan, script: &Script, arms: &[Vec<Round>]) -> Vec<Measurement> {
    let measure = |(policy, rounds): (&String, &Vec<Round>)| {
        let tps_rounds: Vec<_> = rounds.iter().map(|round| round.tps).take(plan.rounds).collect();
        let wal: Vec<_> = rounds.iter().map(|round| round.wal_bytes as f64).collect();
        Measurement {
            script: script.name.clone(),
            policy: policy.clone(),
            indexes: rounds[0].indexes.iter().map(|index| of_median_size(index, rounds)).collect(),
            wal_bytes: median(&wal).unwrap_or(0.0) as u64,
            tps: median(&tps_rounds).unwrap_or(0.0),
            tps_rounds,
            against: None,
        }
    };
    let mut measured: Vec<_> = plan.policies.iter().zip(arms).map(measure).collect();
    if let [first, others @ ..] = &mut measured[..] {
        for arm in others {
            arm.against = Some(Comparison {
                arm: first.policy.clone(),
                wal_bytes: arm.wal_bytes.max(1) as f64 / first.wal_bytes.max(1) as f64,
                tps: Ratio::of(&arm.tps_rounds, &first.tps_rounds),
            });
        }
    }
    measured
}

/// Clients that race make an index differ from round to round.
fn of_median_size(index: &IndexResult, rounds: &[Round]) -> IndexResult {
    let all = rounds.iter().flat_map(|round| &round.indexes);
    let mut same: Vec<_> = all.filter(|other| other.name == index.name).collect();
    same.sort_by_key(|index| index.pages);
    same[same.len() / 2].clone()
}
