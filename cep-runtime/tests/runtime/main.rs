//! The integration tests of the matcher, against worked cases and a slow twin.

mod cases;
mod cost;
mod drive;
mod generate;
mod history;
mod index;
mod random;
mod twin;

use proptest::test_runner::{Config, RngSeed};

/// A property test that runs the same cases each time, unless `PROPTEST_CASES` or `PROPTEST_RNG_SEED` ask for others.
fn seeded(cases: u32) -> Config {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}
