//! Lets a fuzzer reach all that is parsed before a connection is made.

use std::path::Path;

use super::{Connection, Settings};

/// Works out each host's settings from a connection string and these two files, and reads no other.
pub fn connection(text: &str, passwords: &Path, services: &Path) {
    let variable = |name: &str| match name {
        "PGPASSFILE" => passwords.to_str().map(String::from),
        "PGSERVICEFILE" => services.to_str().map(String::from),
        _ => None,
    };
    let Ok(connection) = Settings::resolve(text, &variable).map(Connection) else { return };
    if connection.0.get("passfile") == passwords.to_str() {
        connection.hosts().iter().flatten().for_each(|host| drop(connection.config(host)));
    }
}
