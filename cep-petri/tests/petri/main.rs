//! The tests of `cep-petri`, as one binary.

mod cases;
mod checker;
mod contest;
mod formats;
mod short_streams;
mod verdicts;

/// Seeded settings for a property test. `PROPTEST_CASES` asks for more cases.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |text| text.parse().unwrap());
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(8),
        failure_persistence: None,
        ..Default::default()
    }
}
