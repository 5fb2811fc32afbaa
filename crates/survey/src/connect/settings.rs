//! libpq's settings, from a connection string, then a service file, then the environment.
//!
//! Invariant: no error quotes the string, since a slip can put a password anywhere in it.

use std::collections::BTreeMap;
use std::path::Path;

use percent_encoding::percent_decode_str;

use super::files;
use crate::Error;

/// Each setting that is understood, with its variable.
const KNOWN: [(&str, &str); 23] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("service", "PGSERVICE"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("tcp_user_timeout", ""),
    ("user", "PGUSER"),
];

/// Settings of libpq's that change nothing for a survey.
const IGNORED: [&str; 6] = [
    "client_encoding",
    "fallback_application_name",
    "keepalives_count",
    "load_balance_hosts",
    "sslcompression",
    "sslsni",
];

/// The variables that name the user's home folder and the user.
const HOME: &str = if cfg!(windows) { "APPDATA" } else { "HOME" };
const USER: &str = if cfg!(windows) { "USERNAME" } else { "USER" };

/// Files in the home folder that count if they exist: on Unix, and on Windows.
const HOME_FILES: [(&str, [&str; 2]); 4] = [
    ("passfile", [".pgpass", "postgresql/pgpass.conf"]),
    ("sslcert", [".postgresql/postgresql.crt", "postgresql/postgresql.crt"]),
    ("sslkey", [".postgresql/postgresql.key", "postgresql/postgresql.key"]),
    ("sslrootcert", [".postgresql/root.crt", "postgresql/root.crt"]),
];
const SERVICE_FILE: [&str; 2] = [".pg_service.conf", "postgresql/.pg_service.conf"];

type Pairs = Vec<(String, String)>;

#[derive(Clone, Default)]
pub(super) struct Settings(BTreeMap<String, String>);

impl Settings {
    /// Takes each setting from the first place that has it, as libpq does: the text, the service
    /// file, the environment, and then the defaults.
    pub(super) fn resolve(
        text: &str,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Settings, Error> {
        let (mut settings, home) = (Settings::default(), variable(HOME));
        let in_home = |[unix, windows]: [&str; 2]| {
            Some(format!("{}/{}", home.as_ref()?, if cfg!(windows) { windows } else { unix }))
        };
        settings.fill(parse(text)?)?;
        if let Some(name) = settings.get("service").map(String::from).or(variable("PGSERVICE")) {
            let own = variable("PGSERVICEFILE").or(in_home(SERVICE_FILE));
            let shared = variable("PGSYSCONFDIR").map(|folder| folder + "/pg_service.conf");
            settings.fill(files::service(own.iter().chain(&shared), &name)?)?;
        }
        let named = KNOWN.iter().filter(|(_, name)| !name.is_empty());
        let variables = named.filter_map(|&(key, name)| Some((key.into(), variable(name)?)));
        settings.fill(variables.collect())?;

        let files = HOME_FILES.iter().filter_map(|&(key, file)| Some((key.into(), in_home(file)?)));
        let mut defaults: Pairs = files.filter(|(_, path)| Path::new(path).exists()).collect();
        defaults.extend(variable(USER).map(|user| ("user".into(), user)));
        if settings.get("sslrootcert") == Some("system") {
            defaults.push(("sslmode".into(), "verify-full".into()));
        }
        settings.fill(defaults)?;
        // Anyone can get a certificate that the system trusts, so only its host name means anything.
        if settings.get("sslrootcert") == Some("system")
            && settings.get("sslmode") != Some("verify-full")
        {
            return Err(Error::Settings("sslrootcert=system needs sslmode=verify-full".into()));
        }
        if settings.get("gssencmode") == Some("require") {
            return Err(Error::Settings("GSSAPI encryption is unsupported; use TLS".into()));
        }
        Ok(settings)
    }

    /// An empty value stands for the default.
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Takes what is not set yet. Of two values for one key, the later counts.
    fn fill(&mut self, pairs: Pairs) -> Result<(), Error> {
        for (key, value) in pairs.into_iter().rev() {
            if KNOWN.iter().any(|(known, _)| *known == key) {
                self.0.entry(key).or_insert(value);
            } else if !IGNORED.contains(&&*key) {
                let known = KNOWN.map(|(key, _)| key).join(", ");
                return Err(malformed(&format!("a setting is none of these: {known}")));
            }
        }
        Ok(())
    }
}

fn malformed(problem: &str) -> Error {
    Error::Settings(format!("cannot read the connection's settings: {problem}"))
}

fn parse(text: &str) -> Result<Pairs, Error> {
    match ["postgresql://", "postgres://"].iter().find_map(|scheme| text.strip_prefix(scheme)) {
        Some(rest) => parse_url(rest),
        None if text.contains(":/") && !text.split(":/").next().unwrap_or("").contains('=') => {
            Err(malformed("a URL begins with postgresql://"))
        }
        None if text.contains('=') || text.trim().is_empty() => parse_pairs(text),
        None => Ok(vec![("dbname".into(), text.into())]),
    }
}

/// `[user[:password]@][host[:port],...][/dbname][?key=value&...]`
fn parse_url(rest: &str) -> Result<Pairs, Error> {
    let authority = &rest[..rest.find('/').unwrap_or(rest.len())];
    let (login, rest) =
        authority.rfind('@').map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (hosts, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    if dbname.contains('@') {
        return Err(malformed("in a URL, a password's punctuation must be percent-encoded"));
    }
    let hosts = hosts.split(',').map(|host| match host.rsplit_once(':') {
        Some((name, port)) if !port.contains(']') => (name.trim_matches(['[', ']']), port),
        _ => (host.trim_matches(['[', ']']), ""),
    });
    let (names, ports): (Vec<_>, Vec<_>) = hosts.unzip();
    let (names, ports) = (names.join(","), ports.join(","));

    let mut pairs = vec![("user", user), ("password", password), ("dbname", dbname)];
    pairs.extend([("host", &*names), ("port", &*ports)]);
    pairs.retain(|(_, value)| !value.trim_matches(',').is_empty());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let pair = pair.split_once('=').ok_or_else(|| malformed("a parameter has no `=`"))?;
        pairs.push(if pair == ("ssl", "true") { ("sslmode", "require") } else { pair });
    }
    let decode = |text| match percent_decode_str(text).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err(malformed("a percent-encoded part is not UTF-8")),
    };
    pairs.into_iter().map(|(key, value)| Ok((decode(key)?, decode(value)?))).collect()
}

/// `key=value` or `key='a value'`, where a backslash escapes the next character.
fn parse_pairs(mut text: &str) -> Result<Pairs, Error> {
    let mut pairs = Vec::new();
    while !text.trim().is_empty() {
        let no_value = || malformed("a word has no `=`; put a value with spaces in single quotes");
        let (key, rest) = text.split_once('=').ok_or_else(no_value)?;
        let quoted = rest.trim_start().strip_prefix('\'');
        let (mut chars, mut value) = (quoted.unwrap_or(rest.trim_start()).chars(), String::new());
        loop {
            match (chars.next(), quoted.is_some()) {
                (Some('\\'), _) => value.extend(chars.next()),
                (Some('\''), true) | (None, false) => break,
                (Some(c), false) if c.is_whitespace() => break,
                (Some(c), _) => value.push(c),
                (None, true) => return Err(malformed("a quote is not closed")),
            }
        }
        pairs.push((key.trim().to_owned(), value));
        text = chars.as_str();
    }
    Ok(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, variables: &[(&str, &str)], expected: &str) {
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.into());
        let settings = Settings::resolve(text, &variable).unwrap().0;
        let found: Vec<_> = settings.iter().map(|(key, value)| format!("{key}={value}")).collect();
        assert_eq!(found.join("|"), expected);
    }

    #[test]
    fn urls_pairs_and_names_are_read_as_libpq_reads_them() {
        check("shop", &[], "dbname=shop");
        check("postgres://u:p%40%2F@h:1/d", &[], "dbname=d|host=h|password=p@/|port=1|user=u");
        check("postgresql://[::1]:7,b/?sslmode=require", &[], "host=::1,b|port=7,|sslmode=require");
        check("postgresql://%2Frun/d?host=/other", &[], "dbname=d|host=/other");
        check(r"user = a password='it\'s x' port=1 port=2", &[], "password=it's x|port=2|user=a");
    }

    #[test]
    fn the_roots_of_the_system_are_trusted_only_together_with_the_host_name() {
        check("sslrootcert=system", &[], "sslmode=verify-full|sslrootcert=system");
        for mode in ["disable", "allow", "prefer", "require", "verify-ca", "''"] {
            let refused =
                Settings::resolve(&format!("sslrootcert=system sslmode={mode}"), &|_| None);
            assert!(refused.is_err_and(|it| it.to_string().contains("verify-full")), "{mode}");
        }
    }

    #[test]
    fn the_string_beats_the_service_which_beats_the_variables() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("services");
        std::fs::write(&file, "[a]\nuser=no\n[b]\n# note\nhost=h\nport=2\n[c]\nuser=no").unwrap();
        let variables = [
            ("PGSERVICEFILE", file.to_str().unwrap()),
            ("PGPORT", "3"),
            ("PGDATABASE", "d"),
            (USER, "me"),
        ];
        check("service=b host=x", &variables, "dbname=d|host=x|port=2|service=b|user=me");
    }
}
