#![no_main]

use highkey_fuzz::log_records::{run, seeds};

libfuzzer_sys::fuzz_target!(init: highkey_fuzz::sow("log_records", seeds()), |input: &[u8]| run(input));
