//! Surveys a database's indexes, one at a time. One that fails does not stop the others.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use highkey_core::PAGE_SIZE;
use highkey_plugin::Registry;
use highkey_policy::Chain;
use highkey_print::file_size;

use crate::advice::{Context, advise};
use crate::error::Failure;
use crate::measure::Surveyor;
use crate::server::{Facts, Listed, Session};
use crate::{Connection, Error, Finding, Skipped, Survey};

const OLDEST_SERVER: i32 = 13;

/// What to survey, and within what limits. Start from `default()` and assign the fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Only the indexes of these names, each with or without its schema. A partitioned index stands
    /// for its parts. If empty, all but the system's.
    pub indexes: Vec<String>,
    /// Chains to try besides the server's own, each with its name. At first `auto`. They may only split
    /// pages, since a server can do nothing else.
    pub policies: Vec<(String, Chain)>,
    /// Whether to read pages where pageinspect allows it. At first true.
    pub read_pages: bool,
    /// Larger indexes are skipped. At first 4 GiB.
    pub max_bytes: u64,
    /// How long to wait for a lock. At first two seconds.
    pub lock_timeout: Duration,
    /// How long a statement, and so a snapshot, may last. At first ten minutes.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            indexes: Vec::new(),
            policies: vec![("auto".into(), shipped("auto"))],
            read_pages: true,
            max_bytes: 4 << 30,
            lock_timeout: Duration::from_secs(2),
            timeout: Duration::from_secs(600),
        }
    }
}

fn shipped(chain: &str) -> Chain {
    Registry::builtin().chain(chain).expect("the chain is shipped")
}

/// How far a survey has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The indexes that are finished.
    pub done: usize,
    /// All that are to be surveyed.
    pub total: usize,
    /// The name of the one in hand.
    pub index: &'a str,
    /// What is being counted for it, such as `rows read`.
    pub task: &'static str,
    /// That count.
    pub count: u64,
}

/// Surveys the B-tree indexes of a database. It only reads, with the locks of a `SELECT`.
///
/// If the connection is lost after the indexes were listed, the result has those that were
/// finished, and says so in [`Survey::interrupted`].
pub fn survey(
    connection: &Connection,
    options: &Options,
    mut progress: impl FnMut(Progress<'_>),
) -> Result<Survey, Error> {
    check_policies(&options.policies)?;
    let mut session = Session::new(connection.open()?, options.lock_timeout, options.timeout);
    let facts = session.facts()?;
    check_server(&facts)?;
    let listed = choose(session.indexes()?, &options.indexes, &facts.database)?;
    let reader =
        if options.read_pages { session.page_reader()? } else { Err("that was not asked for") };
    let notes = reader.as_ref().err().map(|why| {
        format!(
            "No pages were read, since {why}. So causes are estimated from each table's \
             statistics, and deleted pages count as thinned leaves."
        )
    });
    let surveyor = Surveyor {
        major_version: facts.major,
        reader: reader.ok(),
        holder: session.snapshot_holder()?,
        stock: shipped("postgres"),
        policies: &options.policies,
    };
    let mut survey = Survey {
        database: facts.database,
        server_version: facts.version,
        notes: notes.into_iter().collect(),
        ..Survey::default()
    };

    // Each index of a locked table would wait as long again.
    let (total, mut locked) = (listed.len(), HashSet::new());
    for (done, index) in listed.iter().enumerate() {
        let mut report =
            |task, count| progress(Progress { done, total, index: &index.name, task, count });
        let outcome = match &index.unfit {
            Some(reason) => Ok(Err(reason.clone())),
            None if locked.contains(&(&index.schema, &index.table)) => Err(Failure::Locked),
            None => examine(&mut session, &surveyor, index, options, &mut report),
        };
        match outcome {
            Ok(Ok(finding)) => survey.indexes.push(finding),
            Ok(Err(reason)) => survey.skipped.push(skipped(index, reason, false)),
            Err(Failure::Lost(reason)) => {
                survey.interrupted = Some(reason);
                break;
            }
            Err(failure) => {
                if failure == Failure::Locked {
                    locked.insert((&index.schema, &index.table));
                }
                survey.skipped.push(skipped(index, explain(&failure), true));
            }
        }
    }
    survey.indexes.sort_by_key(|finding| -finding.reclaimable_pages());
    Ok(survey)
}

/// The inner error says why the index is left out.
fn examine(
    session: &mut Session,
    surveyor: &Surveyor<'_>,
    listed: &Listed,
    options: &Options,
    progress: &mut dyn FnMut(&'static str, u64),
) -> Result<Result<Finding, String>, Failure> {
    progress("pages read", 0);
    let index = session.definition(listed.oid)?;
    if index.pages * PAGE_SIZE as u64 > options.max_bytes {
        return Ok(Err(format!("it takes {}, which is over --max-size", file_size(index.pages))));
    }
    let Listed { schema, name, table, .. } = listed.clone();
    let mut finding =
        Finding { schema, name, table, ..surveyor.measure(session, &index, progress)? };
    let activity = index.activity;
    let context = Context {
        holder: surveyor.holder.as_deref(),
        only_inserted: activity.is_whole_history(finding.rows)
            && activity.updated + activity.deleted == 0,
        rebuild_blocks: index.is_exclusion || listed.schema == "pg_catalog",
    };
    finding.advice = advise(&finding, context);
    Ok(Ok(finding))
}

/// Refuses a chain that no server could run, so that none is recommended.
fn check_policies(policies: &[(String, Chain)]) -> Result<(), Error> {
    match policies.iter().find(|(_, chain)| chain.definitions().any(|it| !it.only_splits())) {
        None => Ok(()),
        Some((name, _)) => Err(Error::Settings(format!(
            "`{name}` also spreads or merges pages, and a server can only split them; use a chain \
             that only splits, such as `auto`"
        ))),
    }
}

fn check_server(facts: &Facts) -> Result<(), Error> {
    let Facts { version, block_size, .. } = facts;
    let problem = if facts.major < OLDEST_SERVER {
        format!("this is PostgreSQL {version}, and a survey needs {OLDEST_SERVER} or later")
    } else if *block_size != PAGE_SIZE as i32 {
        format!("this server's pages are of {block_size} bytes, and only {PAGE_SIZE} is supported")
    } else {
        return Ok(());
    };
    Err(Error::Refused(problem))
}

fn choose(all: Vec<Listed>, names: &[String], database: &str) -> Result<Vec<Listed>, Error> {
    if let Some(name) = names.iter().find(|name| !all.iter().any(|index| index.is_called(name))) {
        return Err(Error::UnknownIndex { database: database.into(), name: name.clone() });
    }
    let by_oid: HashMap<_, _> = all.iter().map(|index| (index.oid, index)).collect();
    let is_chosen = |index: &&Listed| {
        let mut lineage =
            std::iter::successors(Some(*index), |it| by_oid.get(&it.parent?).copied());
        match names {
            [] => !index.is_system,
            _ => lineage.any(|index| names.iter().any(|name| index.is_called(name))),
        }
    };
    Ok(all.iter().filter(is_chosen).cloned().collect())
}

fn skipped(index: &Listed, reason: String, failed: bool) -> Skipped {
    let Listed { schema, name, table, .. } = index.clone();
    Skipped { schema, name, table, reason, failed }
}

fn explain(failure: &Failure) -> String {
    match failure {
        Failure::Denied(reason) => {
            format!("{reason}; a survey needs SELECT on the whole table, and USAGE on its schema")
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_that_no_server_could_run_is_refused_before_connecting() {
        let folder = tempfile::tempdir().unwrap();
        let nowhere = Connection::new(&format!("user=u host={}", folder.path().display())).unwrap();
        let failure = |chain: &str| {
            let policies = vec![(chain.to_owned(), shipped(chain))];
            survey(&nowhere, &Options { policies, ..Options::default() }, |_| ()).unwrap_err()
        };
        assert!(failure("dense").to_string().starts_with("`dense` also spreads or merges"));
        assert!(matches!(failure("auto"), Error::Connect { .. }));
    }
}
