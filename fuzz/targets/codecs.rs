#![no_main]

use highkey_fuzz::codecs::{run, seeds};

libfuzzer_sys::fuzz_target!(
    init: highkey_fuzz::sow("codecs", seeds()),
    |input: &[u8]| run(input)
);
