#![no_main]

use highkey_fuzz::log_records::{mutate, run, seeds};

libfuzzer_sys::fuzz_target!(init: highkey_fuzz::sow("log_records", seeds()), |input: &[u8]| run(input));

libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], len: usize, max_len: usize, seed: u32| {
    let mutated = mutate(&buffer[..len], seed, |record| {
        let (len, room) = (record.len(), record.len() + 16);
        record.resize(room, 0);
        let len = libfuzzer_sys::fuzzer_mutate(record, len, room);
        record.truncate(len);
    });
    let len = mutated.len().min(max_len);
    buffer[..len].copy_from_slice(&mutated[..len]);
    len
});
