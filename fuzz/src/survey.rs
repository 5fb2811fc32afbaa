//! What the survey reads: a connection string with a password file and a service file, or the pages
//! that a server sends. Nothing here connects to anything.
//!
//! ```text
//! connection = string, 0, password file, 0, service file
//! pages      = how four columns are stored (4), pages
//! ```

use std::fs;
use std::sync::LazyLock;

use highkey_core::PAGE_SIZE;
use tempfile::NamedTempFile;

use crate::{postgres_file, take_page};

/// The password file and the service file, which only their owner may read.
static FILES: LazyLock<[NamedTempFile; 2]> =
    LazyLock::new(|| [(); 2].map(|()| NamedTempFile::new().expect("a file can be made")));

pub fn connection_seeds() -> Vec<Vec<u8>> {
    const FILES: &str =
        "\0# a\nh:1:*:u:a\\:b\n*:*:*:*:c\0[a]\nuser=u\n[b]\n# c\nhost=h,i\nport=2\n";
    let strings = [
        "shop",
        "postgres://u:p%40%2F@h:1/d?sslmode=require&ssl=true",
        "postgresql://[::1]:7,b/?host=%2Frun&connect_timeout=3&options=-c%20a%3Db",
        r"user = u password='it\'s x' port=1,2 host=h,i hostaddr=127.0.0.1,::1 keepalives=1",
        "service=b user=u sslmode=verify-ca target_session_attrs=any",
    ];
    strings.map(|string| [string, FILES].concat().into()).into()
}

pub fn run_connection(input: &[u8]) {
    let mut parts = input.splitn(3, |&byte| byte == 0);
    let Some(Ok(string)) = parts.next().map(str::from_utf8) else { return };
    for file in &*FILES {
        fs::write(file, parts.next().unwrap_or_default()).expect("the file can be written");
    }
    highkey_survey::fuzz::connection(string, FILES[0].path(), FILES[1].path());
}

/// A file's metapage, with each of its first pages in turn.
pub fn page_seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for seed in postgres_file::seeds() {
        let mut pages = seed[1..].chunks(PAGE_SIZE);
        let Some(meta) = pages.next() else { continue };
        for (page, columns) in pages.take(2).flat_map(|it| [(it, [0; 4]), (it, [2, 0, 1, 3])]) {
            seeds.push([&columns[..], meta, page].concat());
        }
    }
    seeds
}

pub fn run_pages(mut input: &[u8]) {
    let Some(columns) = input.split_off(..4) else { return };
    let pages = std::iter::from_fn(|| (!input.is_empty()).then(|| take_page(&mut input)));
    highkey_survey::fuzz::pages(columns, &pages.collect::<Vec<_>>());
}
