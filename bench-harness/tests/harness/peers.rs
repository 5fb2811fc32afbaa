use std::collections::BTreeSet;

use anyhow::Result;
use highkey_bench_harness::Provenance;
use highkey_bench_harness::peers::{
    Contender, Digest, Engine, KeyForm, Keys, Kind, Measure, Report, Settings, Setup, WORKLOADS,
    contenders, race,
};

fn settings() -> Settings {
    let (seed, folder) = (highkey_core::test_seed(), std::env::temp_dir());
    Settings {
        rows: 3000,
        seed,
        rounds: 2,
        lookups: 200,
        load_rounds: 1,
        commit_every: 2000,
        cache_percent: None,
        chain: None,
        folder,
    }
}

/// A sorted set that answers one kind of question wrongly, or none.
struct Set(BTreeSet<(Vec<u8>, u64)>, Option<Measure>);

impl Set {
    fn from(&self, key: &[u8], asked: Measure) -> impl Iterator<Item = &(Vec<u8>, u64)> {
        self.0.range((key.to_vec(), 0)..).skip(usize::from(self.1 == Some(asked)))
    }
}

impl Engine for Set {
    fn load(&mut self, keys: &Keys, commit_every: usize) -> Result<()> {
        self.0.extend(keys.batches(commit_every).flatten().map(|(key, tid)| (key.to_vec(), tid)));
        Ok(())
    }

    fn first_matches(&self, keys: &Keys, answers: &mut Vec<Option<u64>>) -> Result<()> {
        answers.extend(keys.iter().map(|key| Some(self.from(key, Measure::Lookup).next()?.1)));
        Ok(())
    }

    fn ranges(&self, starts: &Keys, length: usize, digest: &mut Digest) -> Result<()> {
        let entries = starts.iter().flat_map(|key| self.from(key, Measure::Range).take(length));
        entries.for_each(|(key, tid)| digest.add(key, *tid));
        Ok(())
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        for (mut key, tid) in self.0.iter().cloned() {
            key[1] ^= u8::from(self.1 == Some(Measure::Scan) && tid == 7);
            digest.add(&key, tid);
        }
        Ok(())
    }
}

fn set(fault: Option<Measure>) -> Contender {
    let create = move |_: &Setup<'_>| Ok(Set(BTreeSet::new(), fault));
    Contender::new("set", "plain", KeyForm::FixedWidth, Kind::Unbounded, create)
}

#[test]
fn every_contender_answers_rightly_on_the_keys_that_it_takes() {
    let (settings, mut contenders) = (settings(), contenders());
    contenders.push(set(None));
    let results = WORKLOADS.map(|name| race(name, &contenders, &settings).unwrap()).to_vec();
    assert!(results[4].entrants.len() < results[0].entrants.len(), "urls have no fixed width");
    assert_eq!(results[0].entrants[0].rounds(Measure::Lookup).len(), 2);
    let report = Report { settings, provenance: Provenance::current(), results }.to_string();
    assert!(report.contains("set: plain") && report.contains("geometric mean"), "{report}");
}

#[test]
fn a_wrong_answer_ends_the_race() {
    for (fault, expected) in [
        (Measure::Lookup, "set (plain): a lookup found"),
        (Measure::Range, "set (plain): Range gave wrong entries"),
        (Measure::Scan, "set (plain): Scan gave wrong entries"),
    ] {
        let error = race("low-cardinality", &[set(Some(fault))], &settings()).unwrap_err();
        assert!(format!("{error:#}").contains(expected), "{error:#}");
    }
}

#[test]
fn only_engines_with_one_cache_run_with_a_small_one() {
    let settings = Settings { rows: 20_000, cache_percent: Some(25), ..settings() };
    let results = vec![race("urls", &contenders(), &settings).unwrap()];
    let report = Report { settings, provenance: Provenance::current(), results }.to_string();
    assert!(report.contains("Every cache is 25%") && !report.contains("BTreeSet"), "{report}");
}

#[test]
fn highkey_gets_the_chain_that_is_asked_for() {
    let highkey = &contenders()[..1];
    let settings = Settings { chain: Some("no-such-policy".into()), ..settings() };
    let error = race("random", highkey, &settings).map(drop).unwrap_err();
    assert!(format!("{error:#}").contains("no-such-policy"), "{error:#}");
}
