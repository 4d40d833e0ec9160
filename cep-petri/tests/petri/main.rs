//! The tests of `cep-petri`, as one binary.

mod cases;
mod checker;
mod contest;
mod drawing;
mod pnml;
mod random_edits;
mod short_streams;
mod verdicts;
mod worked;

/// Seeded settings for a property test. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for more cases, and others.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u32>().unwrap());
    proptest::test_runner::Config {
        cases: setting("PROPTEST_CASES", cases),
        rng_seed: proptest::test_runner::RngSeed::Fixed(setting("PROPTEST_RNG_SEED", 8).into()),
        failure_persistence: None,
        ..Default::default()
    }
}
