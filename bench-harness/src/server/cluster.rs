//! A throw-away PostgreSQL server.
//!
//! Invariant: it lives in a private temporary folder, listens only on a socket there, and is the
//! only server that is ever spoken to, whatever `PGHOST` and its kin say.

use std::fs::{self, File, Permissions};
use std::io::{Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

/// The superuser.
pub const ROLE: &str = "highkey";
/// It only names the socket.
const PORT: &str = "5432";
const START_LIMIT: Duration = Duration::from_secs(120);
const SETTINGS: [&str; 5] = [
    "max_prepared_transactions=1",
    "fsync=off",
    "autovacuum=off",
    "full_page_writes=off",
    "work_mem=64MB",
];

/// A running server, which goes with all its data when this is dropped.
#[derive(Debug)]
pub struct Server {
    programs: PathBuf,
    home: TempDir,
    /// The user and group to run as. A server refuses to run as root.
    account: Option<(u32, u32)>,
    process: Option<Child>,
    /// `name=value`, each of which overrides [`SETTINGS`] and those before it.
    settings: Vec<String>,
    /// The major version, such as 15.
    pub version: u32,
}

impl Server {
    /// Creates a cluster, with checksums and the C collation, and starts it.
    pub fn create(programs: Option<&Path>) -> Result<Server> {
        Server::create_with(programs, Vec::new())
    }

    /// As [`Server::create`], with more settings, each written `name=value`.
    pub fn create_with(programs: Option<&Path>, settings: Vec<String>) -> Result<Server> {
        let programs = find_programs(programs)?;
        let home = tempfile::Builder::new()
            .prefix("highkey-postgres-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let account = (home.path().metadata()?.uid() == 0).then(nobody).transpose()?;
        if let Some((user, group)) = account {
            chown(home.path(), Some(user), Some(group))?;
        }
        let mut server = Server { programs, home, account, process: None, settings, version: 0 };
        let options = ["-N", "-k", "-A", "trust", "-U", ROLE, "-E", "UTF8", "--locale=C", "data"];
        output(server.program("initdb").args(options))?;
        server.start()?;
        server.version = server.number("show server_version_num")? as u32 / 10_000;
        ensure!(server.version >= 11, "PostgreSQL {} is too old; use 11 or later", server.version);
        server.sql("create extension amcheck")?;
        Ok(server)
    }

    /// Whether its indexes can have posting lists.
    pub fn deduplicates(&self) -> bool {
        self.version >= 13
    }

    /// A private folder that goes when the server does.
    pub fn folder(&self) -> &Path {
        self.home.path()
    }

    /// Runs SQL, which must hold no text of the user's, and returns the rows that it prints.
    pub fn sql(&self, text: &str) -> Result<String> {
        output(self.psql().args(["-c", text]))
    }

    /// Runs SQL that prints one whole number.
    pub fn number(&self, text: &str) -> Result<u64> {
        let answer = self.sql(text)?;
        answer.parse().with_context(|| format!("`{text}` answered `{answer}`"))
    }

    /// Runs a `copy ... from stdin`.
    pub fn copy(&self, text: &str, data: &[u8]) -> Result<()> {
        let mut input = tempfile::tempfile()?;
        input.write_all(data)?;
        input.rewind()?;
        output(self.psql().args(["-c", text]).stdin(input)).map(drop)
    }

    /// The first segment of a relation, with every change written to it.
    pub fn file(&self, relation: &str) -> Result<PathBuf> {
        self.sql("checkpoint")?;
        let path = self.sql(&format!("select pg_relation_filepath('{relation}')"))?;
        Ok(self.home.path().join("data").join(path))
    }

    /// Has `write` replace a relation's file while the server is down.
    pub fn replace_file(
        &mut self,
        relation: &str,
        write: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let path = self.file(relation)?;
        self.stop("fast")?;
        write(&path)?;
        // The old free space map may name pages that the new file lacks.
        let mut map = path.clone().into_os_string();
        map.push("_fsm");
        if Path::new(&map).exists() {
            fs::remove_file(map)?;
        }
        if let (Some((user, group)), Some(folder)) = (self.account, path.parent()) {
            for file in fs::read_dir(folder)? {
                chown(file?.path(), Some(user), Some(group))?;
            }
        }
        self.start()
    }

    /// Stops the server with no checkpoint, so that it must recover, and starts it with these
    /// settings in place of those that it had.
    pub fn crash(&mut self, settings: Vec<String>) -> Result<()> {
        self.stop("immediate")?;
        self.settings = settings;
        self.start()
    }

    /// Copies a file to where the server can read it, whichever user that runs as.
    pub fn provide(&self, file: &Path) -> Result<PathBuf> {
        let folder = tempfile::tempdir_in(self.folder())?.keep();
        let copy = folder.join(file.file_name().context("a file has a name")?);
        fs::copy(file, &copy).with_context(|| format!("cannot copy {}", file.display()))?;
        for path in [&folder, &copy] {
            fs::set_permissions(path, Permissions::from_mode(0o755))?;
        }
        Ok(copy)
    }

    /// `psql` or `pgbench`, set to connect to this server. It runs as the caller, so that it can
    /// read the caller's scripts.
    pub fn client(&self, name: &str) -> Command {
        let mut client = self.command(name);
        client.env("PGHOST", self.folder()).env("PGUSER", ROLE).env("PGDATABASE", "postgres");
        client
    }

    /// Starts the server as our child, so that an interrupt from the terminal ends it too.
    fn start(&mut self) -> Result<()> {
        let log = self.home.path().join("log");
        let mut postgres = self.program("postgres");
        let settings = SETTINGS.into_iter().chain(self.settings.iter().map(String::as_str));
        postgres.args(settings.flat_map(|setting| ["-c", setting]));
        // These come last, so that no setting can move the server or open it to the network.
        postgres.args(["-c", "listen_addresses=", "-p", PORT, "-D", "data", "-k"]);
        postgres.arg(self.home.path());
        postgres.stdout(Stdio::null()).stderr(File::create(&log)?);
        self.process = Some(postgres.spawn().context("cannot run postgres")?);
        let started = Instant::now();
        while self.sql("select").is_err() {
            let ended = self.process.as_mut().map(Child::try_wait).transpose()?.flatten();
            if ended.is_some() || started.elapsed() > START_LIMIT {
                bail!("the server did not start:\n{}", fs::read_to_string(&log)?);
            }
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    fn stop(&mut self, mode: &str) -> Result<()> {
        let Some(mut process) = self.process.take() else { return Ok(()) };
        let asked = output(self.program("pg_ctl").args(["stop", "-W", "-D", "data", "-m", mode]));
        if asked.is_err() {
            process.kill()?;
        }
        process.wait()?;
        asked.map(drop)
    }

    fn psql(&self) -> Command {
        let mut psql = self.client("psql");
        psql.arg("-XqAt");
        psql
    }

    /// One of the server's own programs, as the user that owns its data.
    fn program(&self, name: &str) -> Command {
        let mut command = self.command(name);
        if let Some((user, group)) = self.account {
            command.uid(user).gid(group);
        }
        command
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(self.programs.join(name));
        for (name, _) in
            env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG"))
        {
            command.env_remove(name);
        }
        command.current_dir(self.home.path()).env("HOME", self.home.path()).env("LC_ALL", "C");
        command.env("PGPORT", PORT).stdin(Stdio::null());
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // If it cannot be asked to stop it is killed, and nothing in it is worth an error.
        let _ = self.stop("immediate");
    }
}

fn find_programs(chosen: Option<&Path>) -> Result<PathBuf> {
    const REMEDY: &str = "install the server, or name its programs' folder with --bin or PG_BIN";
    let folder = match chosen.map(PathBuf::from).or_else(|| env::var_os("PG_BIN").map(Into::into)) {
        Some(folder) => folder,
        None => output(Command::new("pg_config").arg("--bindir")).context(REMEDY)?.into(),
    };
    ensure!(folder.join("initdb").is_file(), "{} holds no initdb; {REMEDY}", folder.display());
    Ok(std::path::absolute(folder)?)
}

fn nobody() -> Result<(u32, u32)> {
    let id = |which| anyhow::Ok(output(Command::new("id").args([which, "nobody"]))?.parse()?);
    Ok((id("-u")?, id("-g")?))
}

/// What a program prints, or an error with what it complained of.
pub(super) fn output(command: &mut Command) -> Result<String> {
    let program = Path::new(command.get_program()).display().to_string();
    let done = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(done.status.success(), "{program}: {}", String::from_utf8_lossy(&done.stderr).trim());
    Ok(String::from_utf8_lossy(&done.stdout).trim_end().to_owned())
}
