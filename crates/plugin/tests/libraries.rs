//! Real libraries, built here, that misbehave or are mishandled.
#![cfg(unix)]

use std::path::{Path, PathBuf};
use std::sync::{Barrier, RwLock};
use std::{fs, thread};

use highkey_deadline::Deadline;
use highkey_plugin::{Error, Registry};
use highkey_plugin_fixtures::{build_c, build_rust};
use highkey_policy::testing::{Page, check_chain};
use highkey_policy::{Chain, Decision, Problem};
use tempfile::tempdir;

const C_EXAMPLE: &str = include_str!("../examples/after_new.c");

/// Builds the policy `probe`, whose `choose` has this body and sees its setting as `self.0`.
fn probe(folder: &Path, choose: &str, extra: &str) -> PathBuf {
    let source = format!(
        r#"use highkey_policy::*;
        struct Probe(String);
        impl SplitPolicy for Probe {{
            fn choose(&self, view: &SplitView<'_>, aim: f64) -> Answer {{ {choose} }}
        }}
        impl Plugin for Probe {{
            const NAME: &str = "probe";
            const DESCRIPTION: &str = "";
            const SETTINGS: &[Setting] = &[Setting::new("mode", "", "")];
            fn new(settings: &Settings<'_>) -> Result<Self, SettingError> {{
                assert!(settings.text("mode")? != "stillborn", "not today");
                Ok(Self(settings.text("mode")?.to_owned()))
            }}
        }}
        export_policy!(Probe);
        {extra}"#
    );
    build_rust(folder, "probe", &source).unwrap()
}

/// Builds the C example with one piece of its text replaced.
fn altered_example(folder: &Path, name: &str, from: &str, to: &str) -> PathBuf {
    assert!(C_EXAMPLE.contains(from));
    build_c(folder, name, &C_EXAMPLE.replace(from, to)).unwrap()
}

fn chain(path: &Path, settings: &str) -> Result<Chain, Error> {
    Registry::builtin().chain(&format!("{}:{settings}", path.display()))
}

/// `default` cuts this page at 3.
fn decide(chain: &Chain) -> Decision {
    chain.decide(&Page::parse("", "*1 2 3 4 5 6").view())
}

#[track_caller]
fn assert_refused(path: &Path, message: &str) {
    let error = Registry::builtin().load_library(path).unwrap_err().to_string();
    assert!(error.contains(message) && error.contains(path.to_str().unwrap()), "{error}");
}

#[test]
fn threads_run_a_swapped_out_plugins_thread_local_destructors() {
    let _deadline = Deadline::start();
    let folder = tempdir().unwrap();
    let path = probe(
        folder.path(),
        r#"if self.0 == "count" { return Answer::Split(DROPPED.load(SeqCst)) }
        LOCAL.with(|_| Answer::Split(1))"#,
        "use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
        static DROPPED: AtomicUsize = AtomicUsize::new(0);
        struct Local;
        impl Drop for Local { fn drop(&mut self) { DROPPED.fetch_add(1, SeqCst); } }
        thread_local!(static LOCAL: Local = Local);",
    );
    let (live, step) = (RwLock::new(chain(&path, "").unwrap()), Barrier::new(5));
    thread::scope(|scope| {
        let work = || {
            let before = decide(&live.read().unwrap()).first_right;
            step.wait();
            step.wait();
            (before, decide(&live.read().unwrap()).first_right)
        };
        let threads = [(); 4].map(|()| scope.spawn(work));
        step.wait();
        *live.write().unwrap() = Registry::builtin().chain("default").unwrap();
        step.wait();
        assert_eq!(threads.map(|thread| thread.join().unwrap()), [(1, 3); 4]);
    });
    assert_eq!(decide(&chain(&path, "mode=count").unwrap()).first_right, 4);
}

#[test]
fn a_library_rebuilt_at_the_same_path_runs_its_new_code() {
    let (folder, registry) = (tempdir().unwrap(), Registry::builtin());
    let chains = ["Answer::Split(1)", "Answer::Split(2)"].map(|body| {
        registry.load_library(probe(folder.path(), body, "")).unwrap();
        registry.chain_without_loading("probe").unwrap()
    });
    assert_eq!(chains.map(|chain| decide(&chain).first_right), [1, 2]);
}

#[test]
fn a_plugins_panics_and_impossible_answers_are_faults_and_default_decides() {
    let folder = tempdir().unwrap();
    let rust = probe(
        folder.path(),
        r#"match &*self.0 {
            "panic" => panic!("on purpose"),
            "key" => Answer::Split(view.key(6).len()),
            "aim" => Answer::Aim(-1.0),
            _ => Answer::Split(usize::MAX),
        }"#,
        r#"impl Drop for Probe { fn drop(&mut self) { assert!(self.0 != "aim") } }"#,
    );
    let c = altered_example(folder.path(), "tag", ".tag = HIGHKEY_SPLIT", ".tag = 77");
    for (path, settings, problem) in [
        (&rust, "mode=panic", Problem::Panicked("on purpose".into())),
        (&rust, "mode=key", Problem::Panicked("no item 6 among 6".into())),
        (&rust, "mode=aim", Problem::BadAim(-1.0)),
        (&rust, "", Problem::IllegalPoint(usize::MAX)),
        (&c, "", Problem::UnknownTag(77)),
    ] {
        let decision = decide(&chain(path, settings).unwrap());
        assert_eq!((decision.first_right, decision.decided_by.as_deref()), (3, Some("default")));
        assert_eq!(decision.faults.iter().map(|f| &f.problem).collect::<Vec<_>>(), [&problem]);
    }
    let error = chain(&rust, "mode=stillborn").unwrap_err().to_string();
    assert!(error.ends_with("panicked on creation: not today"), "{error}");
}

#[test]
fn the_whole_view_crosses_the_interface() {
    let folder = tempdir().unwrap();
    let echo = probe(folder.path(), r#"panic!("{view:?} {:?} {aim}", view.key(1))"#, "");
    for page in [
        Page::parse("inner leftmost fill=55 high=2,9", "1,1@9#3 *2,2/30 2,3 4,4"),
        Page::parse("rightmost", "1 2 3"),
    ] {
        let view = page.view();
        let seen = format!("{view:?} {:?} {}", view.key(1), view.page().starting_aim());
        let decision = chain(&echo, "").unwrap().decide(&view);
        assert_eq!(decision.faults[0].problem, Problem::Panicked(seen));
    }
}

#[test]
fn the_c_example_works_through_the_header() {
    let folder = tempdir().unwrap();
    let path = build_c(folder.path(), "after", C_EXAMPLE).unwrap();
    check_chain(&chain(&path, "").unwrap(), "", "*1 | 2 3 4 5 6");
    check_chain(&chain(&path, "gap=4").unwrap(), "", "*1 2 3 4 5 | 6");
    check_chain(&chain(&path, "").unwrap(), "", "1 2 3 | 4 5 6");
    assert!(chain(&path, "gap=x").unwrap_err().to_string().ends_with("`gap` must be a digit"));
    assert!(chain(&path, "gip=1").unwrap_err().to_string().ends_with("the policy takes gap=0"));
}

#[test]
fn libraries_that_break_the_interface_are_refused() {
    let folder = tempdir().unwrap();
    for (from, to, message) in [
        (".version = HIGHKEY_VERSION", ".version = 2", "uses version 2 of the plugin interface"),
        ("*highkey_entry(", "*other(", "neither `bad_highkey_entry` nor `highkey_entry`"),
        ("return &descriptor", "return NULL", "is a null pointer"),
        (".size = sizeof(highkey_descriptor)", ".size = 8", "is too short"),
        (".choose = choose,", "", "has no `choose` function"),
        ("after-new", "\\xff", "not UTF-8"),
        ("after-new", "a,b", "cannot be called `a,b`"),
        #[cfg(target_os = "linux")]
        ("(void)aim,", "void absent(void); absent();", "absent"),
    ] {
        assert_refused(&altered_example(folder.path(), "bad", from, to), message);
    }
}

#[test]
fn overwriting_a_loaded_library_leaves_running_code_alone() {
    let folder = tempdir().unwrap();
    let path = altered_example(folder.path(), "after", "after-new", "overwritten");
    let (running, whole) = (chain(&path, "").unwrap(), fs::read(&path).unwrap());
    let truncations = (0..whole.len()).step_by(97).map(|length| &whole[..length]);
    for bytes in truncations.chain([&b"not a library at all"[..]]) {
        fs::write(&path, bytes).unwrap();
        assert_refused(&path, "not a whole shared library");
        assert_eq!(decide(&running).first_right, 1);
    }
    assert_refused(folder.path(), "not a plain file");
}

#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn a_truncated_library_is_refused_even_without_a_section_table() {
    let folder = tempdir().unwrap();
    let path = build_c(folder.path(), "after", C_EXAMPLE).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    // The table is at the file's end, where its absence alone gives a truncation away.
    const SECTION_TABLE_OFFSET: std::ops::Range<usize> = 40..48;
    bytes[SECTION_TABLE_OFFSET].fill(0);
    fs::write(&path, &bytes[..2000]).unwrap();
    assert_refused(&path, "it has 2000 bytes, and its headers describe");
}

#[test]
fn a_folder_loads_whole_or_not_at_all() {
    let (folder, registry) = (tempdir().unwrap(), Registry::builtin());
    let paths = ["a", "b"].map(|name| build_c(folder.path(), name, C_EXAMPLE).unwrap());
    assert!(registry.load_folder(folder.path()).unwrap_err().to_string().contains("same name"));
    assert!(matches!(registry.chain("after-new"), Err(Error::UnknownPolicy { .. })));
    fs::remove_file(&paths[1]).unwrap();
    assert_eq!(registry.load_folder(folder.path()).unwrap().len(), 1);
    assert_eq!(decide(&registry.chain("after-new").unwrap()).first_right, 1);
}

#[test]
fn a_chain_from_a_data_file_loads_nothing() {
    let folder = tempdir().unwrap();
    let path = build_c(folder.path(), "after", C_EXAMPLE).unwrap();
    let made = Registry::builtin().chain_without_loading(&format!("{},postgres", path.display()));
    assert!(matches!(made, Err(Error::LoadingForbidden(named)) if named == path));
}

#[test]
fn the_manuals_plugin_builds_and_loads_under_any_file_name() {
    let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/policies.md");
    let manual = fs::read_to_string(manual).unwrap();
    let source = manual.split("```rust\n").nth(1).and_then(|rest| rest.split("```").next());
    let folder = tempdir().unwrap();
    let built = build_rust(folder.path(), "lean-left", source.unwrap()).unwrap();
    let renamed = built.with_file_name("second-try");
    fs::rename(built, &renamed).unwrap();
    check_chain(&chain(&renamed, "fill=80").unwrap(), "", "*1 2..16 | 17..21");
}
