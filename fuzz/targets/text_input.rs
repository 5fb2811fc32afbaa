#![no_main]

use highkey_fuzz::input::{run_text, text_seeds};

libfuzzer_sys::fuzz_target!(
    init: highkey_fuzz::sow("text_input", text_seeds()),
    |input: &[u8]| run_text(input)
);
