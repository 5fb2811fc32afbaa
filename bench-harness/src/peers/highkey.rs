//! highkey's `Database`, through its public interface and with its default settings.

use std::ops::Bound::{Included, Unbounded};

use anyhow::Result;
use highkey::raw::{Entry, KeyRange};
use highkey::{Database, Index, Options, Scan, Tid};

use super::{Contender, Digest, Engine, KeyForm, Keys, Kind, Setup};

struct Highkey {
    db: Database,
    index: Index,
}

pub(super) fn contender() -> Contender {
    Contender::new("highkey", "defaults", KeyForm::Encoded, Kind::Cached, |setup: &Setup<'_>| {
        let options = setup.cache_bytes.into_iter().fold(Options::new(), Options::with_cache_bytes);
        let db = options.open(setup.folder)?;
        Ok(Highkey { index: db.create_index("index", setup.schema.clone())?, db })
    })
}

#[inline]
fn read(mut scan: Scan, limit: usize, digest: &mut Digest) -> Result<()> {
    for _ in 0..limit {
        let Some(row) = scan.next_row()? else { break };
        digest.add(row.encoded().key, row.tid().0);
    }
    Ok(())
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
            read(self.index.scan_encoded(KeyRange::new(Included(key), Unbounded))?, length, digest)
        })
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        read(self.index.scan()?, usize::MAX, digest)
    }
}
