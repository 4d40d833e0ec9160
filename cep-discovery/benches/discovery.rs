//! Discovery against DISCES's recorded times, `auto` against the other choices, and the paper's synthetic experiment.
//!
//! Every timing runs from columns of text to ranked findings. The cluster traces need `PORTENT_DATA`.
//! Criterion times the `cluster` group. The reports `peer`, `hard`, `choices` and `synthetic` print tables, since
//! some of their runs must be cut off; each runs only when it is named.

#[path = "../tests/discovery/case.rs"]
mod case;

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use case::{Case, answer};
use cep_discovery::{Algorithm, Design, Findings, Separation};
use criterion::Criterion;

const SYNTHETIC_SEED: u64 = 1;

fn main() {
    let reports = [("peer", peer as fn()), ("hard", hard), ("choices", choices), ("synthetic", synthetic)];
    if let Some((_, report)) = reports.iter().find(|(name, _)| std::env::args().any(|arg| arg == *name)) {
        return report();
    }
    let second = Duration::from_secs(1);
    let criterion = Criterion::default().sample_size(10).warm_up_time(second / 4).measurement_time(second);
    let mut criterion = criterion.configure_from_args();
    let mut group = criterion.benchmark_group("cluster");
    for case in solved_cases() {
        let history = case.history();
        for (name, algorithm) in [("auto", Algorithm::Auto), ("algorithm-1", Algorithm::Composed(Design::default()))] {
            group.bench_function(format!("{}/{name}", case.name), |bencher| {
                bencher.iter(|| case.discovery().algorithm(algorithm).run(&case.cut(&history)));
            });
        }
    }
    group.finish();
}

/// The cluster traces that have a recorded answer.
fn solved_cases() -> Vec<Case> {
    if std::env::var_os("PORTENT_DATA").is_none() {
        eprintln!("PORTENT_DATA is not set, so the cluster traces are left out");
        return Vec::new();
    }
    Case::recorded().into_iter().filter(|case| case.expected.is_some()).collect()
}

/// The median time of a few runs and their findings, unless a run takes longer than `limit`.
fn measure(case: &Case, algorithm: Algorithm, threads: usize, limit: Duration) -> Option<(Duration, Findings)> {
    let (history, discovery) = (case.history(), case.discovery().algorithm(algorithm).threads(threads));
    let mut times = Vec::new();
    loop {
        let start = Instant::now();
        let watch = move |_| if start.elapsed() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let findings = discovery.clone().on_progress(watch).run(&case.cut(&history)).unwrap();
        times.push(start.elapsed());
        if findings.incomplete().is_some() {
            return None;
        }
        assert!(case.expected.as_ref().is_none_or(|expected| *expected == answer(&findings)), "{}", case.name);
        if times.len() == 31 || times.iter().sum::<Duration>() > limit.min(Duration::from_millis(300)) {
            times.sort();
            return Some((times[times.len() / 2], findings));
        }
    }
}

fn peer() {
    for case in solved_cases() {
        let (time, _) = measure(&case, Algorithm::Auto, 1, Duration::MAX).unwrap();
        let disces = case.disces_best_cpu_s.unwrap();
        println!("{:32} {time:>9.1?}  DISCES {disces:>6} s  {:>5.0} times", case.name, disces / time.as_secs_f64());
    }
}

fn hard() {
    for case in Case::recorded().iter().filter(|case| case.expected.is_none()) {
        for threads in [1, 2] {
            let (time, findings) = measure(case, Algorithm::Auto, threads, Duration::MAX).unwrap();
            let (found, tested) = (findings.len(), findings.tested());
            println!("{} on {threads} thread(s): {time:.2?}, {found} queries, {tested} tested", case.name);
        }
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().filter_map(|line| line.strip_prefix("VmHWM:")).for_each(|peak| println!("peak {}", peak.trim()));
}

/// Runs every algorithm for up to twice as long as `auto` takes, to see whether one is twice as fast.
fn choices() {
    let unlimited = solved_cases().into_iter().filter(|case| case.traces[0].len() <= 12);
    let unlimited = unlimited.map(|case| Case {
        name: format!("{}, any length", case.name),
        max_length: None,
        expected: None,
        ..case
    });
    let synthetic = [10, 20, 30, 40, 50].map(|iterations| Case::synthetic(iterations, SYNTHETIC_SEED));
    for case in solved_cases().into_iter().chain(unlimited).chain(synthetic) {
        let (auto, findings) = measure(&case, Algorithm::Auto, 1, Duration::MAX).unwrap();
        let others =
            [Algorithm::ByLength, Algorithm::ByTrace].into_iter().chain(Design::all().map(Algorithm::Composed));
        let times = others.filter_map(|algorithm| Some((measure(&case, algorithm, 1, 2 * auto)?.0, algorithm)));
        let (best, winner) = times.min_by_key(|(time, _)| *time).unwrap_or((auto, Algorithm::Auto));
        let (chosen, ratio) = (findings.algorithm(), auto.div_duration_f64(best));
        println!("{:44} {chosen:9} {auto:>8.1?}  {ratio:.2} times the best, {winner}", case.name);
    }
}

/// The paper's Figure 2. A variant is dropped once it needs over ten seconds.
fn synthetic() {
    let separated = Design::default().attributes(Separation::Separated);
    let mut variants =
        [Algorithm::Auto, Algorithm::Composed(Design::default()), Algorithm::Composed(separated)].map(Some);
    println!("iterations  queries       auto    unified  separated");
    for iterations in (5..=50).step_by(5) {
        let mut case = Case::synthetic(iterations, SYNTHETIC_SEED);
        let times = variants.each_mut().map(|variant| {
            let outcome = variant.and_then(|algorithm| measure(&case, algorithm, 1, Duration::from_secs(10)));
            *variant = variant.filter(|_| outcome.is_some());
            outcome.map_or("-".to_owned(), |(time, findings)| {
                case.expected.get_or_insert_with(|| answer(&findings));
                format!("{time:.1?}")
            })
        });
        let found = case.expected.map_or(0, |expected| expected.len());
        println!("{iterations:>10} {found:>8} {:>10} {:>10} {:>10}", times[0], times[1], times[2]);
    }
}
