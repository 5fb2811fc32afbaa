use std::collections::BTreeSet;

use anyhow::Result;
use highkey_bench_harness::peers::{
    self, Change, Comparison, Contender, Digest, Engine, Entry, Figures, Measure, Report, Settings,
    WORKLOADS, Writer, compare_with,
};

fn settings() -> Settings {
    Settings {
        rows: 3000,
        seed: highkey_core::test_seed(),
        rounds: 2,
        lookups: 200,
        write_rounds: 1,
        commit_every: 700,
        ..Settings::default()
    }
}

/// With `--features peers` this tries every configuration of every peer, in its trial at least.
#[test]
fn every_engine_answers_rightly_in_every_measure() {
    let report = peers::run(&WORKLOADS.map(String::from), settings(), &|_| ()).unwrap();
    for Comparison { workload, figures } in &report.results {
        let engines: BTreeSet<_> = figures.iter().map(|it| it.engine).collect();
        assert_eq!(engines.len(), if cfg!(feature = "peers") { 6 } else { 1 });
        for (engine, &measure) in
            engines.iter().flat_map(|it| report.settings.measures.iter().map(move |m| (*it, m)))
        {
            let ran =
                figures.iter().any(|it| it.engine == engine && it.rounds.contains_key(&measure));
            let has_no_cache = engine == "LMDB" && measure == Measure::SmallCache;
            assert_eq!(ran, !has_no_cache, "{workload}, {engine}, {measure:?}");
        }
        assert_eq!(figures[0].rounds[&Measure::Lookup].len(), 2);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Lookup,
    Range,
    ScannedKey,
    LostInsert,
    LostDelete,
    LookupAmongWrites,
}

/// A sorted set with one fault. It outlives its closing in a file of its entries.
struct Set {
    entries: BTreeSet<(i32, u64)>,
    fault: Fault,
    file: std::path::PathBuf,
}

impl Set {
    fn from(&self, key: i32, skips_if: Fault) -> impl Iterator<Item = &(i32, u64)> {
        self.entries.range((key, 0)..).skip(usize::from(self.fault == skips_if))
    }
}

impl Writer<i32> for Set {
    fn get(&mut self, &key: &i32) -> Result<Option<u64>> {
        Ok(self.from(key, Fault::LookupAmongWrites).next().map(|entry| entry.1))
    }

    fn put(&mut self, &key: &i32, row: u64) -> Result<()> {
        self.entries.extend((self.fault != Fault::LostInsert || row != 7).then_some((key, row)));
        Ok(())
    }

    fn delete(&mut self, &key: &i32, row: u64) -> Result<()> {
        if self.fault != Fault::LostDelete {
            self.entries.remove(&(key, row));
        }
        Ok(())
    }
}

impl Engine<i32> for Set {
    fn insert(&mut self, entries: &[Entry<'_, i32>]) -> Result<()> {
        entries.iter().try_for_each(|&(key, row)| self.put(key, row))
    }

    fn change(&mut self, changes: &[Change<'_, i32>], rows: &mut Vec<Option<u64>>) -> Result<()> {
        self.apply(changes, rows)
    }

    fn look_up(&self, keys: &[&i32], answers: &mut Vec<Option<u64>>) -> Result<()> {
        answers.extend(keys.iter().map(|&&key| Some(self.from(key, Fault::Lookup).next()?.1)));
        Ok(())
    }

    fn ranges(&self, starts: &[&i32], length: usize, digest: &mut Digest) -> Result<()> {
        let entries = starts.iter().flat_map(|&&key| self.from(key, Fault::Range).take(length));
        entries.for_each(|(key, row)| digest.add(key, *row));
        Ok(())
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        for &(key, row) in &self.entries {
            digest.add(&(key ^ i32::from(self.fault == Fault::ScannedKey && row == 7) << 12), row);
        }
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(std::fs::write(&self.file, serde_json::to_vec(&self.entries)?)?)
    }
}

#[test]
fn a_wrong_answer_ends_the_comparison() {
    for (fault, expected) in [
        (Fault::Lookup, "Lookup: a lookup found"),
        (Fault::Range, "Range: it read wrong entries"),
        (Fault::ScannedKey, "Insert: it read wrong entries: 3000 of them"),
        (Fault::LostInsert, "Insert: it read wrong entries: 2999 of them"),
        // Three tenths of the rows are overwritten, and each leaves its old entry behind.
        (Fault::LostDelete, "Overwrite: it read wrong entries: 3900 of them"),
        (Fault::LookupAmongWrites, "Mixed: a lookup found"),
    ] {
        let set = Contender::new("set", "plain", move |setup| {
            let file = setup.folder.join("entries");
            let saved = std::fs::read(&file).unwrap_or("[]".into());
            Ok(Set { entries: serde_json::from_slice(&saved)?, fault, file })
        });
        let error = compare_with(&[set], "low-cardinality", &settings(), &|_| ()).unwrap_err();
        assert!(format!("{error:#}").contains(&format!("set (plain), {expected}")), "{error:#}");
    }
}

#[test]
fn the_report_takes_each_workloads_best_peer_and_marks_losses() {
    let comparison = |workload: &str, figures: [(_, f64); 3]| Comparison {
        workload: workload.into(),
        figures: Vec::from(figures.map(|(engine, figure)| Figures {
            engine,
            configuration: "plain".into(),
            rounds: [Measure::SmallCommits, Measure::Size].map(|it| (it, vec![figure])).into(),
            stopped_early: figure > 1000.0,
        })),
    };
    let results = vec![
        comparison("a", [("highkey", 10.0), ("one", 80.0), ("two", 2000.0)]),
        comparison("b:values=3", [("highkey", 10.0), ("one", 30.0), ("two", 5.0)]),
    ];
    let report = Report::new(Settings::default(), results).to_string();
    // The ratios are 8 and a half, whose geometric mean is 2.
    for line in [
        "| Lone inserts, a commit every 1,000 | 2.00 | **0.50** | `b` |",
        "| Size of the folder | 0.50 | **2.00** | `b` |",
        "| | two | >2,000 | 5.0 |",
        "| | Against the best | 8.00 | **0.50** |",
        "| Size of the folder | one (plain) | two (plain) |",
    ] {
        assert!(report.lines().any(|it| it == line), "{line}\n{report}");
    }
}

#[test]
fn what_cannot_be_run_is_refused_by_name() {
    for (workload, settings, expected) in [
        (
            "random",
            Settings { chain: Some("no-such-policy".into()), ..settings() },
            "no-such-policy",
        ),
        ("random", Settings { engines: vec!["paper".into()], ..settings() }, "no engine \"paper\""),
        ("random", Settings { write_rounds: 0, ..settings() }, "at least 1"),
        ("uuid", settings(), "keys of one integer"),
        ("bursts", settings(), "repeats"),
        ("churn", settings(), "deletes of its own"),
    ] {
        let error = peers::run(&[workload.into()], settings, &|_| ()).unwrap_err();
        assert!(format!("{error:#}").contains(expected), "{error:#}");
    }
}
