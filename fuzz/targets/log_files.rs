#![no_main]

use highkey_fuzz::log_files::{run, seeds};

libfuzzer_sys::fuzz_target!(init: highkey_fuzz::sow("log_files", seeds()), |input: &[u8]| run(input));
