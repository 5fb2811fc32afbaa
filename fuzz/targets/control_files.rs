#![no_main]

use highkey_fuzz::control_files::{run, seeds};

libfuzzer_sys::fuzz_target!(
    init: highkey_fuzz::sow("control_files", seeds()),
    |input: &[u8]| run(input)
);
