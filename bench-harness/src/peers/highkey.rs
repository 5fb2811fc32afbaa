//! highkey's `Database`, through its public interface and with its default settings.

use std::ops::Bound::{Included, Unbounded};

use anyhow::Result;
use highkey::raw::{Entry, KeyRange};
use highkey::{Database, Index, Options, Row, Scan, Tid};

use super::{Contender, Digest, Engine, KeyForm, Keys, Kind, Setup};

struct Highkey {
    db: Database,
    index: Index,
    /// Whether scans ask for many rows at a time.
    chunked: bool,
}

pub(super) fn contenders() -> Vec<Contender> {
    let contender = |(name, chunked)| {
        Contender::new("highkey", name, KeyForm::Encoded, Kind::Cached, move |setup: &Setup<'_>| {
            let options =
                setup.cache_bytes.into_iter().fold(Options::new(), Options::with_cache_bytes);
            let db = options.open(setup.folder)?;
            let index = db.create_index("index", setup.schema.clone())?;
            setup.chain.map(|chain| index.set_policy(chain)).transpose()?;
            Ok(Highkey { index, db, chunked })
        })
    };
    [("next_rows", true), ("next_row", false)].map(contender).into()
}

impl Highkey {
    #[inline]
    fn read(&self, mut scan: Scan, mut left: usize, digest: &mut Digest) -> Result<()> {
        let mut take = |row: Row<'_>| digest.add(row.encoded().key, row.tid().0);
        while left > 0 && self.chunked {
            let rows = scan.next_rows(left)?;
            left = if rows.len() == 0 { 0 } else { left - rows.len() };
            rows.for_each(&mut take);
        }
        for _ in 0..left {
            let Some(row) = scan.next_row()? else { break };
            take(row);
        }
        Ok(())
    }
}

impl Engine for Highkey {
    fn load(&mut self, keys: &Keys, commit_every: usize) -> Result<()> {
        for batch in keys.batches(commit_every) {
            for (key, tid) in batch {
                self.index.insert_encoded(Entry::new(key, Tid(tid)))?;
            }
            self.db.commit()?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<Option<u64>> {
        self.db.checkpoint()?;
        let mut bytes = 0;
        for file in self.db.path().read_dir()? {
            // The log is in a folder of its own.
            bytes += Some(file?.metadata()?).filter(|it| it.is_file()).map_or(0, |it| it.len());
        }
        Ok(Some(bytes))
    }

    fn first_matches(&self, keys: &Keys, answers: &mut Vec<Option<u64>>) -> Result<()> {
        for key in keys.iter() {
            answers.push(self.index.get_encoded(key)?.map(|tid| tid.0));
        }
        Ok(())
    }

    fn ranges(&self, starts: &Keys, length: usize, digest: &mut Digest) -> Result<()> {
        starts.iter().try_for_each(|key| {
            self.read(
                self.index.scan_encoded(KeyRange::new(Included(key), Unbounded))?,
                length,
                digest,
            )
        })
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        self.read(self.index.scan()?, usize::MAX, digest)
    }
}
