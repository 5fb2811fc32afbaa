//! The seed of the workspace's random tests.

/// The value of `HIGHKEY_SEED`, or a fixed seed. It is printed, so a failed test shows it.
pub fn test_seed() -> u64 {
    let chosen = std::env::var("HIGHKEY_SEED").ok();
    let seed = chosen.map_or(1, |text| text.parse().expect("HIGHKEY_SEED must be a number"));
    println!("HIGHKEY_SEED={seed}");
    seed
}
