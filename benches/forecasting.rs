//! Forecasting the ferry data, beside recognising alone and a bare loop that only computes the distance.

use std::{hint::black_box, time::Duration};

use cep_core::expr::distance_km;
use criterion::{BatchSize, Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use portent::{
    Engine, Rules,
    forecast::{Method, Trainer},
    io::ReadOptions,
};

const POSITIONS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/cep-cli/data/ais_demo.csv.gz");

fn ferry(criterion: &mut Criterion) {
    let rules = Rules::parse(include_str!("../rules/ferry.cep")).unwrap();
    let events = ReadOptions::new().open([POSITIONS]).unwrap().read_all().unwrap();
    let mut group = criterion.benchmark_group("ferry");
    group.throughput(Throughput::Elements(events.len() as u64)).sampling_mode(SamplingMode::Flat).sample_size(10);
    group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));

    let [lons, lats]: [Vec<f64>; 2] =
        ["lon", "lat"].map(|name| events.column(name).unwrap().iter().filter_map(|value| value.as_f64()).collect());
    group.bench_function("bare_loop", |bencher| {
        let is_docked = |&(&lon, &lat): &(&f64, &f64)| distance_km(lon, lat, -73.9705, 40.7438) < 0.3;
        bencher.iter(|| black_box(&lons).iter().zip(&lats).filter(is_docked).count());
    });

    let trainer = |method, horizon: &str| Trainer::new(&rules, horizon.parse().unwrap()).method(method);
    let training = [events.select(0..events.len() * 7 / 10)];
    let mut builders = vec![("recognise".to_owned(), Engine::builder(&rules))];
    for (method, horizon) in [(Method::SuffixTree, "5"), (Method::SuffixTree, "10m"), (Method::Boosted, "5")] {
        let model = trainer(method, horizon).fit_batches(&training).unwrap();
        builders.push((format!("{method}_{horizon}"), Engine::builder(&rules).forecast(model)));
    }
    for (name, builder) in builders {
        group.bench_function(name, |bencher| {
            let run = |engine: &mut Engine| engine.push_batch(&events, |output| _ = black_box(&output)).unwrap();
            bencher.iter_batched_ref(|| builder.clone().build().unwrap(), run, BatchSize::PerIteration);
        });
    }

    for method in [Method::SuffixTree, Method::Auto] {
        let trainer = trainer(method, "5");
        group.bench_function(format!("train_{method}"), |bencher| {
            bencher.iter(|| trainer.fit_batches(&training).unwrap())
        });
    }
    group.finish();
}

criterion_group!(benches, ferry);
criterion_main!(benches);
