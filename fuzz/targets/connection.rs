#![no_main]

use highkey_fuzz::survey::{connection_seeds, run_connection};

libfuzzer_sys::fuzz_target!(
    init: highkey_fuzz::sow("connection", connection_seeds()),
    |input: &[u8]| run_connection(input)
);
