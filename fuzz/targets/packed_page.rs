#![no_main]

use highkey_fuzz::tree_page::{run, seeds};
use highkey_page::Packed;

libfuzzer_sys::fuzz_target!(
    init: highkey_fuzz::sow("packed_page", seeds::<Packed>()),
    |input: &[u8]| run::<Packed>(input)
);
