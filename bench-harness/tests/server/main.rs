//! The extension, in a patched server. `cargo xtask server --check` runs the tests that need one,
//! and names its prefix in `HIGHKEY_SERVER`.
#![cfg(unix)]

mod extension;
mod plans;
mod view;

use std::env;
use std::path::PathBuf;

use highkey_bench_harness::server::Server;
use highkey_plugin_fixtures::{build_c, build_rust};

fn prefix() -> PathBuf {
    env::var_os("HIGHKEY_SERVER").expect("HIGHKEY_SERVER names a patched server's prefix").into()
}

fn server() -> Server {
    let settings = vec!["shared_preload_libraries=highkey".into()];
    let server = Server::create_with(Some(&prefix().join("bin")), settings).unwrap();
    server.sql("create extension highkey").unwrap();
    server
}

/// Builds the C plugin `probe`, whose `choose` has this body, and gives its path for the server.
fn c_plugin(server: &Server, body: &str) -> String {
    let source = format!(
        r#"#include <highkey_policy.h>
        #include <stdlib.h>
        static highkey_answer choose(const void *state, const highkey_view *view, double aim,
                                     const highkey_reporter *reporter) {{ {body} }}
        static const highkey_descriptor descriptor = {{
            sizeof descriptor, HIGHKEY_VERSION, HIGHKEY_TEXT("probe"), .choose = choose}};
        const highkey_descriptor *highkey_entry(void) {{ return &descriptor; }}"#
    );
    let folder = tempfile::tempdir().unwrap();
    let library = build_c(folder.path(), "probe", &source).unwrap();
    server.provide(&library).unwrap().display().to_string()
}

/// Builds a Rust plugin, and gives its path for the server.
fn rust_plugin(server: &Server, source: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let library = build_rust(folder.path(), "probe", source).unwrap();
    server.provide(&library).unwrap().display().to_string()
}

/// The source of the Rust plugin `probe`, whose `choose` has this body.
fn rust_probe(body: &str) -> String {
    format!(
        r#"use highkey_policy::*;
        struct Probe;
        impl SplitPolicy for Probe {{
            fn choose(&self, view: &SplitView<'_>, aim: f64) -> Answer {{ {body} }}
        }}
        impl Plugin for Probe {{
            const NAME: &str = "probe";
            const DESCRIPTION: &str = "";
            fn new(_: &Settings<'_>) -> Result<Self, SettingError> {{ Ok(Self) }}
        }}
        export_policy!(Probe);"#
    )
}

fn pages(server: &Server, index: &str) -> u64 {
    server.number(&format!("select pg_relation_size('{index}') / 8192")).unwrap()
}

/// Has amcheck verify every B-tree, those of the catalogs included.
fn verify_all(server: &Server) {
    let checked = server.number(
        "select count(bt_index_parent_check(c.oid, true, true)::text) from pg_class c \
         join pg_am a on a.oid = c.relam \
         where c.relkind = 'i' and c.relpersistence = 'p' and a.amname = 'btree'",
    );
    assert!(checked.unwrap() > 100);
}
