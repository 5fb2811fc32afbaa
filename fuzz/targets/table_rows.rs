#![no_main]

use highkey_fuzz::table_rows::{run, seeds};

libfuzzer_sys::fuzz_target!(
    init: highkey_fuzz::sow("table_rows", seeds()),
    |input: &[u8]| run(input)
);
