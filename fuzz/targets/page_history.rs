#![no_main]

use highkey_fuzz::page_history::{run, seeds};

libfuzzer_sys::fuzz_target!(
    init: highkey_fuzz::sow("page_history", seeds()),
    |input: &[u8]| run(input)
);
