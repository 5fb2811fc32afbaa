#![no_main]

use highkey_fuzz::survey::{page_seeds, run_pages};

libfuzzer_sys::fuzz_target!(
    init: highkey_fuzz::sow("survey_pages", page_seeds()),
    |input: &[u8]| run_pages(input)
);
