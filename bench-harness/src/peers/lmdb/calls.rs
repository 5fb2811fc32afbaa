//! LMDB's C calls, made safe. heed is not used, since it has no `MDB_NEXT_MULTIPLE` and cannot keep
//! one cursor for a whole transaction.
//!
//! Invariant: bytes that LMDB lends borrow their transaction mutably, so no write can move them.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int, c_uint};
use std::marker::PhantomData;
use std::path::Path;
use std::{ptr, slice};

use anyhow::{Result, bail};
use lmdb_master_sys::*;

/// Address space, not memory or disk.
const MAP_BYTES: usize = 16 << 30;

/// An environment with one named database.
pub(super) struct Env {
    env: *mut MDB_env,
    database: MDB_dbi,
}

/// A transaction with one cursor. Dropping it aborts it.
pub(super) struct Transaction<'a> {
    transaction: *mut MDB_txn,
    cursor: *mut MDB_cursor,
    database: MDB_dbi,
    /// Where the cursor stands. `MDB_GET_MULTIPLE` leaves them alone if a key has one value.
    key: MDB_val,
    value: MDB_val,
    env: PhantomData<&'a Env>,
}

#[inline]
fn check(code: c_int) -> Result<()> {
    if code != 0 {
        // SAFETY: it returns a terminated string for any code.
        bail!("{}", unsafe { CStr::from_ptr(mdb_strerror(code)) }.to_string_lossy());
    }
    Ok(())
}

#[inline]
fn is_found(code: c_int) -> Result<bool> {
    if code == MDB_NOTFOUND { Ok(false) } else { check(code).map(|()| true) }
}

/// LMDB only reads through such a pointer, under the flags that are used here.
#[inline]
fn lend(bytes: &[u8]) -> MDB_val {
    MDB_val { mv_size: bytes.len(), mv_data: bytes.as_ptr().cast_mut().cast() }
}

fn c_path(path: &Path) -> Result<CString> {
    Ok(CString::new(path.as_os_str().as_encoded_bytes())?)
}

impl Env {
    /// Nothing else may change the folder's files while they are mapped.
    pub(super) fn open(folder: &Path, env_flags: c_uint, database_flags: c_uint) -> Result<Env> {
        let (mut this, folder) = (Env { env: ptr::null_mut(), database: 0 }, c_path(folder)?);
        let mut transaction = ptr::null_mut();
        // SAFETY: each handle is used only once the call that makes it has succeeded, and the
        // transaction ends on both paths. The benchmark gives each engine a folder of its own.
        unsafe {
            check(mdb_env_create(&mut this.env))?;
            check(mdb_env_set_mapsize(this.env, MAP_BYTES))?;
            check(mdb_env_set_maxdbs(this.env, 1))?;
            check(mdb_env_open(this.env, folder.as_ptr(), env_flags, 0o600))?;
            check(mdb_txn_begin(this.env, ptr::null_mut(), 0, &mut transaction))?;
            let flags = database_flags | MDB_CREATE;
            check(mdb_dbi_open(transaction, c"index".as_ptr(), flags, &mut this.database))
                .inspect_err(|_| mdb_txn_abort(transaction))?;
            check(mdb_txn_commit(transaction))?;
        }
        Ok(this)
    }

    /// `flags` is 0 or `MDB_RDONLY`.
    pub(super) fn begin(&self, flags: c_uint) -> Result<Transaction<'_>> {
        let mut this = Transaction {
            transaction: ptr::null_mut(),
            cursor: ptr::null_mut(),
            database: self.database,
            key: lend(&[]),
            value: lend(&[]),
            env: PhantomData,
        };
        // SAFETY: the environment is open, and outlives the transaction.
        unsafe {
            check(mdb_txn_begin(self.env, ptr::null_mut(), flags, &mut this.transaction))?;
            check(mdb_cursor_open(this.transaction, self.database, &mut this.cursor))?;
        }
        Ok(this)
    }

    /// Copies the pages that are in use to an empty folder.
    pub(super) fn copy_compacted(&self, folder: &Path) -> Result<()> {
        let folder = c_path(folder)?;
        // SAFETY: the environment is open, and the path is terminated.
        check(unsafe { mdb_env_copy2(self.env, folder.as_ptr(), MDB_CP_COMPACT) })
    }
}

impl Drop for Env {
    fn drop(&mut self) {
        // SAFETY: no transaction borrows it any longer, and null is allowed.
        unsafe { mdb_env_close(self.env) }
    }
}

impl Transaction<'_> {
    /// A key's first value.
    #[inline]
    pub(super) fn get(&mut self, key: &[u8]) -> Result<Option<&[u8]>> {
        // SAFETY: the transaction is open, and the key is read only during the call.
        let code =
            unsafe { mdb_get(self.transaction, self.database, &mut lend(key), &mut self.value) };
        // SAFETY: on success the value lies in the map, until the next write.
        Ok(is_found(code)?.then(|| unsafe { bytes(&self.value) }))
    }

    /// Moves the cursor to the first pair whose key is at least `start`, or to the first of all.
    #[inline]
    pub(super) fn seek(&mut self, start: Option<&[u8]>) -> Result<Option<(&[u8], &[u8])>> {
        self.key = lend(start.unwrap_or_default());
        self.step(if start.is_some() { MDB_SET_RANGE } else { MDB_FIRST })
    }

    /// Moves the cursor. `MDB_GET_MULTIPLE` may only follow a move that found something.
    #[inline]
    pub(super) fn step(&mut self, how: MDB_cursor_op) -> Result<Option<(&[u8], &[u8])>> {
        // SAFETY: the cursor is open. Only a seek reads the key, and its caller still lends that.
        let code = unsafe { mdb_cursor_get(self.cursor, &mut self.key, &mut self.value, how) };
        // SAFETY: on success both lie in the map, until the next write.
        Ok(is_found(code)?.then(|| unsafe { (bytes(&self.key), bytes(&self.value)) }))
    }

    /// Through the cursor, which spares the descent when the key belongs on its page.
    #[inline]
    pub(super) fn put(&mut self, key: &[u8], value: &[u8], flags: c_uint) -> Result<()> {
        // SAFETY: the cursor is open, and the bytes are copied during the call.
        check(unsafe { mdb_cursor_put(self.cursor, &mut lend(key), &mut lend(value), flags) })
    }

    /// The value counts only if the database has `MDB_DUPSORT`.
    #[inline]
    pub(super) fn delete(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        // SAFETY: the transaction is open, and the bytes are read only during the call.
        check(unsafe { mdb_del(self.transaction, self.database, &mut lend(key), &mut lend(value)) })
    }

    pub(super) fn commit(self) -> Result<()> {
        let this = std::mem::ManuallyDrop::new(self);
        // SAFETY: both are open, and neither is used again.
        unsafe {
            mdb_cursor_close(this.cursor);
            check(mdb_txn_commit(this.transaction))
        }
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // SAFETY: each is open or null, which is allowed, and neither is used again.
        unsafe {
            mdb_cursor_close(self.cursor);
            mdb_txn_abort(self.transaction);
        }
    }
}

/// # Safety
///
/// The value must point to its bytes for as long as it is borrowed.
#[inline]
unsafe fn bytes(value: &MDB_val) -> &[u8] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(value.mv_data.cast(), value.mv_size) }
}
