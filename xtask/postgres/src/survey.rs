//! Surveys a database of our own making, and holds the result against a real `REINDEX`.

use std::collections::HashMap;
use std::io::Write;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use highkey_bench_harness::server::{ROLE, Server};
use highkey_core::OsDisk;
use highkey_nbtree::CheckDepth;
use highkey_pgfile::{Checksums, IndexFile};
use highkey_survey::{Cause, Connection, Error, Finding, Options, Survey, survey};

/// Each of these indexes is named after its largest cause.
const CAUSES: [(&str, Cause); 4] = [
    ("splits", Cause::Splits),
    ("dead_entries", Cause::DeadEntries),
    ("thinned_leaves", Cause::ThinnedLeaves),
    ("deleted_pages", Cause::DeletedPages),
];

/// Surveys indexes whose causes of bloat are known, and checks its predictions against `REINDEX`.
pub(crate) fn run(server: &Server, out: &mut impl Write) -> Result<()> {
    server.sql("drop table if exists t, gone")?;
    include_str!("survey.sql").split("\n\n").try_for_each(|group| server.sql(group).map(drop))?;
    // Before PostgreSQL 15, statistics are published twice a second.
    thread::sleep(Duration::from_millis(if server.version < 15 { 1100 } else { 100 }));
    let whole = survey(&login(server, ROLE)?, &Options::default(), |_| ())?;
    let limited = survey(&login(server, "reader")?, &Options::default(), |_| ())?;
    check_findings(&whole, &limited)?;

    check_files(server)?;
    server.sql("reindex schema s")?;
    let real = sizes(server)?;
    ensure!(whole.indexes.len() == real.len(), "{} of {} indexes", whole.indexes.len(), real.len());
    for (index, guess) in whole.indexes.iter().map(|it| (it, find(&limited, &it.name))) {
        let (name, pages, guess) = (&index.name, real[&index.name], guess?);
        let is_near = |it: &Finding, percent: u64| {
            it.rebuilt_pages.abs_diff(pages) <= (pages * percent / 100).max(1)
        };
        ensure!(index.exact && is_near(index, 1), "{name} rebuilds to {pages} pages: {index:?}");
        let is_estimate = ["compressed", "hidden"].contains(&&**name);
        ensure!(
            guess.exact != is_estimate && is_near(guess, if is_estimate { 10 } else { 1 }),
            "{name} rebuilds to {pages} pages, but with SELECT alone: {guess:?}"
        );
    }
    let count = real.len();
    writeln!(out, "  {count} indexes are within 1% or a page of REINDEX, with pages and without")?;
    check_mishaps(server)?;
    Ok(writeln!(out, "  bad logins, locks, drops and a lost connection each get their message")?)
}

/// Names the socket, port, user and database, and reads no variable, so no other server is reached.
fn login(server: &Server, user: &str) -> Result<Connection> {
    let folder = server.folder().display().to_string().replace('\\', "\\\\").replace('\'', "\\'");
    Ok(Connection::new(&format!("host='{folder}' port=5432 dbname=postgres user={user}"))?)
}

fn find<'a>(survey: &'a Survey, name: &str) -> Result<&'a Finding> {
    let found = survey.indexes.iter().find(|index| index.name == name);
    found.with_context(|| format!("{name} was not surveyed: {:?}", survey.skipped))
}

fn sizes(server: &Server) -> Result<HashMap<String, u64>> {
    let text = server.sql(
        "select pg_relation_size(c.oid) / 8192, relname from pg_class c join pg_am m on m.oid = relam
         where relnamespace = 's'::regnamespace and relkind = 'i' and amname = 'btree'",
    )?;
    let size = |line: &str| {
        line.split_once('|').and_then(|(n, name)| Some((name.into(), n.parse().ok()?)))
    };
    text.lines().map(|line| size(line).with_context(|| format!("odd row `{line}`"))).collect()
}

/// `whole` was made by a role that may read pages, and `limited` by one that may only select.
fn check_findings(whole: &Survey, limited: &Survey) -> Result<()> {
    let skipped: Vec<_> = whole.skipped.iter().map(|it| (&*it.name, it.failed)).collect();
    ensure!(skipped == [("hashed", false), ("parted_all", false)], "{:?}", whole.skipped);
    for (name, cause) in CAUSES {
        let (seen, guessed) = (find(whole, name)?, find(limited, name)?);
        ensure!(seen.pages_read && seen.causes.largest() == Some(cause), "{seen:?}");
        let guess = if cause == Cause::DeletedPages { Cause::ThinnedLeaves } else { cause };
        ensure!(!guessed.pages_read && guessed.causes.largest() == Some(guess), "{guessed:?}");
    }
    for (name, expected) in [
        ("splits", &["leave it alone", "another policy"][..]),
        ("dead_entries", &["vacuum", "reindex"]),
        ("thinned_leaves", &["reindex"]),
        ("scattered", &["reindex"]),
        ("unmerged", &["set deduplicate_items"]),
        ("hidden", &["leave it alone"]),
    ] {
        let advice = &find(whole, name)?.advice;
        ensure!(
            advice.iter().map(|it| it.action).eq(expected.iter().copied()),
            "{name}: {advice:?}"
        );
    }
    // These were only inserted into, so a replay must give their size now.
    for name in ["splits", "collated", "covering", "enumerated", "kinds_token_key", "listed"] {
        let index = find(whole, name)?;
        let replayed = index.replay.as_ref().map_or(0, |replay| replay.pages);
        ensure!(replayed.abs_diff(index.pages) <= 1 + index.pages / 50, "{index:?}");
    }
    let html = whole.html();
    ensure!(html.contains("&lt;b&gt;odd") && !html.contains("<b>"), "a name became markup");
    Ok(())
}

/// The structure of each index's file must be sound, whatever its columns.
fn check_files(server: &Server) -> Result<()> {
    let indexes = "select indexrelid from pg_index join pg_class c on c.oid = indexrelid
                   where relnamespace = 's'::regnamespace and relkind = 'i' and relname <> 'hashed'
                     and relpersistence = 'p'";
    for oid in server.sql(indexes)?.lines() {
        let file = IndexFile::open_any(&OsDisk, &server.file(oid)?, None, Checksums::On)?;
        let report = file.check(CheckDepth::Parents)?;
        ensure!(report.is_sound(), "our checker rejects index {oid}:\n{report}");
    }
    Ok(())
}

/// Checks that bad logins, locks, drops and a lost connection each get their message, and that no
/// message shows a password or a row's value.
fn check_mishaps(server: &Server) -> Result<()> {
    let rules = server.folder().join("data/pg_hba.conf");
    fs::write(&rules, format!("local all guest md5\n{}", fs::read_to_string(&rules)?))?;
    server.sql("select pg_reload_conf(), pg_sleep(0.1)")?;
    let mut options = Options::default();
    options.indexes = ["splits", "s.hidden", "\"s\".\"vacant\""].map(String::from).into();
    options.lock_timeout = Duration::from_millis(50);
    let attempt = |user| Ok::<_, anyhow::Error>(survey(&login(server, user)?, &options, |_| ()));
    for (user, words) in [
        ("guest", "it wants a password"),
        ("guest password=sesame", "password authentication failed"),
        ("guest port=1", "cannot connect"),
    ] {
        let message = attempt(user)?.err().as_ref().map(Error::to_string).unwrap_or_default();
        ensure!(message.contains(words) && !message.contains("sesame"), "as {user}: {message}");
    }
    let denied = attempt("guest password=right")??;
    ensure!(reasons(&denied, "permission denied") == 3, "{denied:?}");

    // Runs SQL just before the second of the three indexes is surveyed.
    let disturbed = |sql: &str| {
        let mut ran = None;
        let found = survey(&login(server, ROLE)?, &options, |progress| {
            if progress.done == 1 {
                ran.get_or_insert_with(|| server.sql(sql));
            }
        })?;
        ran.transpose().map(|_| found)
    };
    let locked = disturbed("begin; lock s.private; prepare transaction 'lock'")?;
    ensure!(locked.indexes.len() == 2 && reasons(&locked, "exclusive lock") == 1, "{locked:?}");
    server.sql("rollback prepared 'lock'")?;
    let lost = disturbed(
        "select pg_terminate_backend(pid), pg_sleep(0.1) from pg_stat_activity
         where application_name = 'highkey survey'",
    )?;
    ensure!(lost.indexes.len() == 1 && lost.interrupted.is_some(), "{lost:?}");
    let failed = disturbed(
        "create function s.f(n int4) returns int4 immutable language sql as 'select n';
         drop index s.hidden",
    )?;
    ensure!(failed.indexes.len() == 2 && reasons(&failed, "dropped") == 1, "{failed:?}");

    server.sql(
        "create index leaky on s.private (s.f(n));
         create or replace function s.f(n int4) returns int4 immutable language plpgsql
         as $$ begin raise 'secret %', n using errcode = '42000'; end $$",
    )?;
    options.indexes = vec!["leaky".into()];
    let leaky = survey(&login(server, ROLE)?, &options, |_| ())?;
    ensure!(reasons(&leaky, "SQLSTATE") == 1 && reasons(&leaky, "secret") == 0, "{leaky:?}");
    Ok(())
}

fn reasons(survey: &Survey, words: &str) -> usize {
    survey.skipped.iter().filter(|index| index.failed && index.reason.contains(words)).count()
}
