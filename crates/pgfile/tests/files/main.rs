//! Index files in and out. The fixtures were written by real servers; see `fixtures/make.sh`.

mod damage;
mod export;
mod import;
mod support;
