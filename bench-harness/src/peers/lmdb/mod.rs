//! LMDB, with and without `WRITEMAP`, as a plain map of bytes and with its flags for integers and
//! duplicates. It appends where it can, and its commits are synced.

mod calls;

use std::ffi::c_uint;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use lmdb_master_sys::{
    MDB_APPEND, MDB_APPENDDUP, MDB_DUPFIXED, MDB_DUPSORT, MDB_GET_MULTIPLE, MDB_INTEGERDUP,
    MDB_INTEGERKEY, MDB_NEXT, MDB_NEXT_MULTIPLE, MDB_NEXT_NODUP, MDB_RDONLY, MDB_WRITEMAP,
};

use self::calls::{Env, Transaction};
use super::codec::{Codec, row_if_same, row_of};
use super::engine::{Change, Contender, Digest, Engine, Entry, Setup, Writer};
use super::key::Key;

/// With `NATIVE`, a key of one integer and its row ids are in the machine's own byte order, and
/// the row ids of a key that repeats are its sorted values.
struct Lmdb<const NATIVE: bool> {
    env: Env,
    folder: PathBuf,
    ascending: bool,
}

pub(super) fn contenders<K: Key + ?Sized>() -> Vec<Contender<K>> {
    let mut contenders = Vec::new();
    for (suffix, flags) in [("", 0), (", WRITEMAP", MDB_WRITEMAP)] {
        let name = format!("bytes{suffix}");
        contenders.push(Contender::new("LMDB", name, move |it| open::<K, false>(it, flags)));
        if const { K::WIDTH.is_some() && K::COLUMNS == 1 } {
            let name = format!("{}{suffix}", if K::UNIQUE { "INTEGERKEY" } else { "DUPFIXED" });
            contenders.push(Contender::new("LMDB", name, move |it| open::<K, true>(it, flags)));
        }
    }
    contenders.into_iter().map(|contender| Contender { has_cache: false, ..contender }).collect()
}

fn open<K: Key + ?Sized, const NATIVE: bool>(
    setup: Setup<'_>,
    env_flags: c_uint,
) -> Result<Lmdb<NATIVE>> {
    let database_flags = match (NATIVE, K::UNIQUE) {
        (false, _) => 0,
        (true, true) => MDB_INTEGERKEY,
        (true, false) => MDB_INTEGERKEY | MDB_DUPSORT | MDB_DUPFIXED | MDB_INTEGERDUP,
    };
    let env = Env::open(setup.folder, env_flags, database_flags)?;
    Ok(Lmdb { env, folder: setup.folder.into(), ascending: setup.ascending })
}

/// Turns an integer's bytes from big-endian to the machine's order, or back.
#[inline]
fn swapped(bytes: &mut [u8]) -> &[u8] {
    if cfg!(target_endian = "little") {
        bytes.reverse();
    }
    bytes
}

/// Adds the entries of a native key with one or more row ids.
#[inline]
fn read_native<K: Key + ?Sized>(key: &[u8], rows: &[[u8; 8]], digest: &mut Digest) -> Result<()> {
    let bytes = &mut [0; 8][..K::WIDTH.unwrap_or_default()];
    bytes.copy_from_slice(key);
    K::decode(swapped(bytes), |key| {
        rows.iter().for_each(|&row| digest.add(key, u64::from_ne_bytes(row)));
    })
}

struct Session<'a, K: ?Sized, const NATIVE: bool> {
    transaction: Transaction<'a>,
    codec: Codec<K>,
    put_flags: c_uint,
}

impl<const NATIVE: bool> Lmdb<NATIVE> {
    fn begin<K: Key + ?Sized>(&self, flags: c_uint) -> Result<Session<'_, K, NATIVE>> {
        Ok(Session { transaction: self.env.begin(flags)?, codec: Codec::new(), put_flags: 0 })
    }
}

impl<K: Key + ?Sized, const NATIVE: bool> Session<'_, K, NATIVE> {
    #[inline]
    fn read(&mut self, start: Option<&K>, mut left: usize, digest: &mut Digest) -> Result<()> {
        let Session { transaction, codec, .. } = self;
        let start = start.map(|key| match NATIVE {
            true => swapped(codec.bare(key)),
            false => codec.start(key),
        });
        let mut found = transaction.seek(start)?;
        if NATIVE && !K::UNIQUE {
            return if found.is_some() { self.read_duplicates(left, digest) } else { Ok(()) };
        }
        while let Some((key, value)) = found {
            match NATIVE {
                true => read_native::<K>(key, &[value.try_into()?], digest)?,
                false => Codec::<K>::read(key, value, digest)?,
            }
            left -= 1;
            found = if left > 0 { transaction.step(MDB_NEXT)? } else { None };
        }
        Ok(())
    }

    /// Reads a page of row ids at a time, from a cursor that stands on a key's first.
    fn read_duplicates(&mut self, mut left: usize, digest: &mut Digest) -> Result<()> {
        let mut how = MDB_GET_MULTIPLE;
        while left > 0 {
            if let Some((key, rows)) = self.transaction.step(how)? {
                let (rows, _) = rows.as_chunks();
                let rows = &rows[..left.min(rows.len())];
                read_native::<K>(key, rows, digest)?;
                (left, how) = (left - rows.len(), MDB_NEXT_MULTIPLE);
            } else if self.transaction.step(MDB_NEXT_NODUP)?.is_some() {
                how = MDB_GET_MULTIPLE;
            } else {
                break;
            }
        }
        Ok(())
    }
}

impl<K: Key + ?Sized, const NATIVE: bool> Writer<K> for Session<'_, K, NATIVE> {
    #[inline]
    fn get(&mut self, key: &K) -> Result<Option<u64>> {
        if NATIVE {
            let value = self.transaction.get(swapped(self.codec.bare(key)))?;
            return Ok(value.map(<[u8; 8]>::try_from).transpose()?.map(u64::from_ne_bytes));
        }
        let start = self.codec.start(key);
        if K::UNIQUE {
            return self.transaction.get(start)?.map(row_of).transpose();
        }
        self.transaction.seek(Some(start))?.map_or(Ok(None), |(found, _)| row_if_same(start, found))
    }

    #[inline]
    fn put(&mut self, key: &K, row: u64) -> Result<()> {
        let (key, value) = match NATIVE {
            true => (swapped(self.codec.bare(key)), &row.to_ne_bytes()[..]),
            false => self.codec.pair(key, row),
        };
        self.transaction.put(key, value, self.put_flags)
    }

    #[inline]
    fn delete(&mut self, key: &K, row: u64) -> Result<()> {
        let (key, value) = match NATIVE {
            true => (swapped(self.codec.bare(key)), &row.to_ne_bytes()[..]),
            false => self.codec.pair(key, row),
        };
        self.transaction.delete(key, value)
    }
}

impl<K: Key + ?Sized, const NATIVE: bool> Engine<K> for Lmdb<NATIVE> {
    fn insert(&mut self, entries: &[Entry<'_, K>]) -> Result<()> {
        let mut session = self.begin(0)?;
        if NATIVE && !K::UNIQUE {
            session.put_flags = MDB_APPENDDUP;
        } else if self.ascending {
            session.put_flags = MDB_APPEND;
        }
        entries.iter().try_for_each(|&(key, row)| session.put(key, row))?;
        session.transaction.commit()
    }

    fn change(&mut self, changes: &[Change<'_, K>], answers: &mut Vec<Option<u64>>) -> Result<()> {
        let mut session = self.begin(0)?;
        session.apply(changes, answers)?;
        session.transaction.commit()
    }

    /// The copy takes the file's name, and is what the next opening maps.
    fn compact(&mut self) -> Result<()> {
        let copy = tempfile::tempdir_in(&self.folder)?;
        self.env.copy_compacted(copy.path())?;
        Ok(fs::rename(copy.path().join("data.mdb"), self.folder.join("data.mdb"))?)
    }

    fn look_up(&self, keys: &[&K], answers: &mut Vec<Option<u64>>) -> Result<()> {
        let mut session = self.begin(MDB_RDONLY)?;
        keys.iter().try_for_each(|&key| session.get(key).map(|row| answers.push(row)))
    }

    fn ranges(&self, starts: &[&K], length: usize, digest: &mut Digest) -> Result<()> {
        let mut session = self.begin(MDB_RDONLY)?;
        starts.iter().try_for_each(|&key| session.read(Some(key), length, digest))
    }

    fn scan(&self, digest: &mut Digest) -> Result<()> {
        self.begin::<K>(MDB_RDONLY)?.read(None, usize::MAX, digest)
    }
}
