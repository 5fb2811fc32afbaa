#![no_main]

use highkey_fuzz::postgres_file::{run, seeds};

libfuzzer_sys::fuzz_target!(init: highkey_fuzz::sow("postgres_file", seeds()), |input: &[u8]| run(input));
