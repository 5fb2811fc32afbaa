#![no_main]

use highkey_fuzz::input::{parquet_seeds, run_parquet};

libfuzzer_sys::fuzz_target!(
    init: highkey_fuzz::sow("parquet_input", parquet_seeds()),
    |input: &[u8]| {
        run_parquet(input);
    }
);
