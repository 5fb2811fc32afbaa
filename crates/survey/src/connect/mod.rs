//! Connects as libpq would. The client crate speaks the protocol, but reads no variable or file.

mod files;
#[cfg(feature = "fuzz")]
pub(crate) mod fuzz;
mod settings;

use std::{env, fmt, fs};

use native_tls::{Certificate, Identity, TlsConnector};
use postgres::{Client, Config};
use postgres_native_tls::MakeTlsConnector;

use self::settings::Settings;
use crate::Error;
use crate::error::describe;

/// Where builds of libpq look for a socket: distributions' builds, then PostgreSQL's own.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
const DEFAULT_HOSTS: &[&str] = if cfg!(windows) { &["localhost"] } else { &SOCKET_FOLDERS };

/// The settings that the client crate takes as they are, with ours where libpq would wait for ever.
const PASSED_ON: [(&str, Option<&str>); 12] = [
    ("application_name", Some("highkey survey")),
    ("channel_binding", None),
    ("connect_timeout", Some("10")),
    ("dbname", None),
    ("keepalives", None),
    ("keepalives_idle", Some("30")),
    ("keepalives_interval", Some("10")),
    ("options", None),
    ("sslnegotiation", None),
    ("target_session_attrs", None),
    ("tcp_user_timeout", None),
    ("user", None),
];

/// How to reach a database. It prints without its settings, since one may be a password.
#[derive(Clone)]
pub struct Connection(Settings);

/// One of the servers to try.
#[derive(Debug, PartialEq, Eq)]
struct Host<'a> {
    /// Its address, if it was given no name.
    name: &'a str,
    address: &'a str,
    port: &'a str,
}

impl Host<'_> {
    fn is_socket(&self) -> bool {
        self.name.starts_with('/') && self.address.is_empty()
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}

impl Connection {
    /// From a URL, `key=value` pairs or a database's name. What `text` leaves out comes from a
    /// service file, the `PG*` variables and the password file, as with libpq. It may be empty.
    pub fn from_environment(text: &str) -> Result<Connection, Error> {
        Settings::resolve(text, &|name| env::var(name).ok()).map(Connection)
    }

    /// From `text` alone, whatever the environment says.
    pub fn new(text: &str) -> Result<Connection, Error> {
        Settings::resolve(text, &|_| None).map(Connection)
    }

    /// Tries each host in turn, until one answers.
    pub(crate) fn open(&self) -> Result<Client, Error> {
        let (mut tried, mut reasons) = (Vec::new(), Vec::new());
        for host in self.hosts()? {
            let (config, warning) = self.config(&host)?;
            let error = match config.connect(self.tls(&host)?) {
                Ok(client) => return Ok(client),
                Err(error) => error,
            };
            tried.push(format!("{}, port {}", host.name, host.port));
            reasons.push(match describe(&error) {
                reason if reason == "password missing" => format!(
                    "it wants a password; give one in PGPASSWORD or the password file{}",
                    warning.map_or(String::new(), |warning| format!(" ({warning})"))
                ),
                reason => reason,
            });
            // A server that refuses the login has been reached, and libpq stops there too.
            if error.code().is_some_and(|code| code.code().starts_with("28")) {
                break;
            }
        }
        reasons.dedup();
        Err(Error::Connect { server: tried.join(" or "), reason: reasons.join("; ") })
    }

    /// Pairs the lists of hosts, addresses and ports by position. A single port serves every host.
    fn hosts(&self) -> Result<Vec<Host<'_>>, Error> {
        let list = |key| self.0.get(key).map_or(Vec::new(), |text| text.split(',').collect());
        let (mut names, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
        if names.is_empty() && addresses.is_empty() {
            names.extend(DEFAULT_HOSTS);
        }
        let count = names.len().max(addresses.len());
        if ports.len() > 1 && ports.len() != count {
            return Err(Error::Settings(format!(
                "{} ports do not match {count} hosts",
                ports.len()
            )));
        }
        let host = |at: usize| {
            let address = addresses.get(at).copied().unwrap_or_default();
            let name = match names.get(at).copied().unwrap_or_default() {
                "" if address.is_empty() => DEFAULT_HOSTS[0],
                "" => address,
                name => name,
            };
            let port = ports.get(at).or(ports.first()).copied().filter(|port| !port.is_empty());
            Host { name, address, port: port.unwrap_or("5432") }
        };
        let hosts: Vec<_> = (0..count).map(host).collect();
        // In a URL, what stands here is part of the password if that holds an unescaped `/` or `@`.
        if hosts.iter().any(|host| host.port.parse::<u16>().is_err()) {
            let remedy = "in a URL, a password's punctuation must be percent-encoded";
            return Err(Error::Settings(format!("the port is not a number; {remedy}")));
        }
        Ok(hosts)
    }

    /// Also says why a password file was ignored, if one was.
    fn config(&self, host: &Host<'_>) -> Result<(Config, Option<String>), Error> {
        let sslmode = match self.0.get("sslmode").unwrap_or("prefer") {
            _ if host.is_socket() => "disable",
            "allow" => "prefer",
            "verify-ca" | "verify-full" => "require",
            mode => mode,
        };
        let own = [("host", host.name), ("hostaddr", host.address), ("port", host.port)];
        let passed =
            PASSED_ON.iter().filter_map(|&(key, ours)| Some((key, self.0.get(key).or(ours)?)));
        let pairs = own.into_iter().chain([("sslmode", sslmode)]).chain(passed);
        let pairs = pairs.filter(|(_, value)| !value.is_empty()).map(|(key, value)| {
            format!("{key}='{}' ", value.replace('\\', "\\\\").replace('\'', "\\'"))
        });
        let parsed = pairs.collect::<String>().parse::<Config>();
        let mut config = parsed.map_err(|error| Error::Settings(describe(&error)))?;

        let user = self.0.get("user").unwrap_or_default();
        let is_local = host.is_socket() && SOCKET_FOLDERS.contains(&host.name);
        let database = self.0.get("dbname").unwrap_or(user);
        let wanted = [if is_local { "localhost" } else { host.name }, host.port, database, user];
        let password = match (self.0.get("password"), self.0.get("passfile")) {
            (None, Some(file)) => files::password(file.as_ref(), wanted),
            (given, _) => Ok(given.map(String::from)),
        };
        if let Ok(Some(password)) = &password {
            config.password(password);
        }
        Ok((config, password.err()))
    }

    /// As in libpq, the server's certificate is checked whenever there are roots to check it by, and
    /// its host name only under `verify-full`.
    fn tls(&self, host: &Host<'_>) -> Result<MakeTlsConnector, Error> {
        let mode = self.0.get("sslmode").filter(|_| !host.is_socket()).unwrap_or("prefer");
        let unusable = |what: &str, cause: &dyn fmt::Display| {
            Error::Settings(format!("cannot use {what} for TLS: {cause}"))
        };
        let read = |path: &str| fs::read(path).map_err(|cause| unusable(path, &cause));
        let mut builder = TlsConnector::builder();
        let file = |key| self.0.get(key).filter(|_| mode != "disable" && !host.is_socket());
        match file("sslrootcert") {
            Some("system") => {}
            Some(path) => {
                let roots = Certificate::stack_from_pem(&read(path)?);
                for root in roots.map_err(|cause| unusable(path, &cause))? {
                    builder.add_root_certificate(root);
                }
                builder.disable_built_in_roots(true);
            }
            None if mode.starts_with("verify") => {
                return Err(Error::Settings(format!(
                    "sslmode={mode} needs sslrootcert: a file of certificates, or `system`"
                )));
            }
            None => drop(builder.danger_accept_invalid_certs(true)),
        }
        builder.danger_accept_invalid_hostnames(mode != "verify-full");
        if let Some((certificate, key)) = file("sslcert").zip(file("sslkey")) {
            let identity = Identity::from_pkcs8(&read(certificate)?, &read(key)?);
            builder.identity(identity.map_err(|cause| unusable(key, &cause))?);
        }
        postgres_native_tls::set_postgresql_alpn(&mut builder);
        builder.build().map(MakeTlsConnector::new).map_err(|cause| unusable("the settings", &cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_host_gets_its_own_port_and_password() {
        let folder = tempfile::tempdir().unwrap();
        let file = files::tests::private(folder.path(), "a:1:*:u:first\nb:*:db:u:second\n");
        let text = format!("postgresql://u@a:1,b/db?passfile={}", file.display());
        let connection = Connection::new(&text).unwrap();
        let describe = |host| {
            let config = connection.config(host).unwrap().0;
            (config.get_ports()[0], config.get_password().unwrap().to_vec())
        };
        let hosts = connection.hosts().unwrap();
        let found: Vec<_> = hosts.iter().map(describe).collect();
        assert_eq!(found, [(1, b"first".to_vec()), (5432, b"second".to_vec())]);
    }

    #[test]
    fn the_files_for_tls_are_read_only_where_tls_may_be_used() {
        let folder = tempfile::tempdir().unwrap();
        let file = files::tests::private(folder.path(), "neither a key nor a certificate");
        for (server, uses_tls) in
            [("host=/run", false), ("host=h sslmode=disable", false), ("host=h", true)]
        {
            let text = format!("{server} sslcert={0} sslkey={0}", file.display());
            let connection = Connection::new(&text).unwrap();
            let connector = connection.tls(&connection.hosts().unwrap()[0]);
            assert_eq!(connector.is_err(), uses_tls, "{server}");
        }
    }

    #[test]
    fn a_malformed_string_is_refused_without_being_quoted() {
        for text in [
            "postgresql://u:sesame/x@h/db",
            "postgresql://u:x/y?sesame@h/db",
            "host=h password=open sesame",
            "host=h password=open sesame=1",
            "host=h password='sesame",
            "postgres:/u:sesame@h/db",
        ] {
            let error = Connection::new(text).and_then(|it| it.hosts().map(drop)).unwrap_err();
            assert!(!error.to_string().contains("sesame"), "{text}: {error}");
        }
    }
}
