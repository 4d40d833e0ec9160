//! The pause that a swap causes, and the optimiser's own cost.

#[path = "../tests/adapt/drift.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod drift;

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use cep_adapt::optimise::{Bayesian, Dimension, Optimiser};
use criterion::{Criterion, criterion_group, criterion_main};
use drift::Sign;
use portent::forecast::Horizon;

const KEYS: usize = 10_000;
/// After these, every key has a full context and open forecasts.
const WARM_ROUNDS: usize = 10;

/// Contexts are rebuilt as each key's next event comes, so a round of one event for every key is
/// timed too, after a swap and with none.
fn swap(criterion: &mut Criterion) {
    let models = [Sign::Heat, Sign::Noise].map(|sign| drift::model_of(sign, Horizon::events(4)));
    let events = drift::stream(KEYS as i64, &[Sign::Heat], 1);
    let rounds: Vec<_> = drift::pieces(&events, KEYS).take(30).collect();
    let time_rounds = |count: usize, is_swapping: bool| {
        let mut times = Vec::new();
        while times.len() < count {
            let mut engine = drift::builder(&models[0]).build().unwrap();
            for (index, round) in rounds.iter().enumerate().take(WARM_ROUNDS + count - times.len()) {
                let start = Instant::now();
                if is_swapping {
                    engine.swap_model(models[(index + 1) % 2].clone()).unwrap();
                }
                engine.push_batch(round, |output| _ = black_box(output)).unwrap();
                times.extend((index >= WARM_ROUNDS).then(|| start.elapsed()));
            }
        }
        times.into_iter().sum()
    };
    let mut group = criterion.benchmark_group("swap at 10,000 keys");
    for (name, is_swapping) in [("a round", false), ("a swap and a round", true)] {
        group.bench_function(name, |bencher| bencher.iter_custom(|count| time_rounds(count as usize, is_swapping)));
    }
    let mut engine = drift::builder(&models[0]).build().unwrap();
    rounds.iter().for_each(|round| engine.push_batch(round, |_| ()).unwrap());
    let mut next = models.iter().cycle();
    group.bench_function("pause", |bencher| {
        bencher.iter(|| next.next().map(|model| engine.swap_model(model.clone()).unwrap()))
    });
}

fn optimiser(criterion: &mut Criterion) {
    criterion.bench_function("optimiser, 24 evaluations in 4 dimensions", |bencher| {
        bencher.iter(|| {
            let mut search = Bayesian::new([Dimension::linear(0.0, 1.0).unwrap(); 4]).max_evaluations(24);
            search.maximise(1, |point| point.iter().map(|x| (5.0 * x).sin()).sum());
            search
        });
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    targets = swap, optimiser
}
criterion_main!(benches);
