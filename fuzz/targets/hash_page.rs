#![no_main]

use highkey_fuzz::hash_page::{run, seeds};

libfuzzer_sys::fuzz_target!(init: highkey_fuzz::sow("hash_page", seeds()), |input: &[u8]| run(input));
