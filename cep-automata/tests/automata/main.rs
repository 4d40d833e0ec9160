//! The integration tests of the language and the compiler.

mod builder;
mod compile;
mod printer;
mod syntax;
mod test_cases;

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
