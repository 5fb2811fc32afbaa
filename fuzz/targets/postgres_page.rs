#![no_main]

use highkey_fuzz::tree_page::{run, seeds};
use highkey_page::Postgres;

libfuzzer_sys::fuzz_target!(
    init: highkey_fuzz::sow("postgres_page", seeds::<Postgres>()),
    |input: &[u8]| run::<Postgres>(input)
);
