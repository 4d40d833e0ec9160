//! `portent run` with W1 on a CSV file of ten million rows, beside the `csv` crate only splitting them.

#[allow(dead_code, reason = "the library's benchmarks use the rest")]
#[path = "../../benches/matching/handwritten.rs"]
mod handwritten;
#[allow(dead_code, reason = "the library's benchmarks use the rest")]
#[path = "../../benches/matching/workload.rs"]
mod workload;

use std::{
    cell::LazyCell,
    fs::{self, File},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use handwritten::E;

const ROWS: u64 = 10_000_000;

fn split(path: &Path) {
    let mut reader = csv::ReaderBuilder::new().buffer_capacity(1 << 17).from_path(path).unwrap();
    let (mut record, mut rows) = (csv::ByteRecord::new(), 0);
    while reader.read_byte_record(&mut record).unwrap() {
        rows += 1;
    }
    assert_eq!(rows, ROWS);
}

fn start(folder: &Path, flags: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_portent"));
    command.current_dir(folder).args(["run", "w1.cep", "--time-unit", "ms"]).args(flags);
    command.stdout(File::create(folder.join("matches.jsonl")).unwrap()).stderr(Stdio::null()).spawn().unwrap()
}

/// Checks the matches of one run, and prints its peak memory where the system tells.
fn check(folder: &Path, flags: &[&str], expected: u64) {
    let (mut child, mut peak) = (start(folder, flags), None::<u64>);
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        peak = peak.max(kilobytes.and_then(|kilobytes| kilobytes.trim().parse().ok()));
        thread::sleep(Duration::from_millis(2));
    }
    assert_eq!(fs::read_to_string(folder.join("matches.jsonl")).unwrap().lines().count() as u64, expected);
    peak.inspect(|kilobytes| println!("peak memory of {flags:?}: {} MB", kilobytes / 1000));
}

fn beside_csv(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let events: Vec<E> = workload::events(ROWS, 1000).collect();
    let expected = handwritten::w1(&events).n;
    fs::write(folder.join("w1.cep"), workload::rules("W1").source()).unwrap();
    workload::write_csv(File::create(folder.join("sorted.csv")).unwrap(), &events);
    workload::write_csv(File::create(folder.join("reversed.csv")).unwrap(), events.iter().rev());
    drop(events);

    let mut group = criterion.benchmark_group("run");
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(ROWS));
    group.bench_function("csv crate", |bencher| bencher.iter(|| split(&folder.join("sorted.csv"))));
    let cases: [(_, &[_]); 3] = [
        ("streamed", &["sorted.csv", "--max-delay", "0s"]),
        ("sorted", &["sorted.csv"]),
        ("newest first", &["reversed.csv"]),
    ];
    for (name, flags) in cases {
        let checked = LazyCell::new(|| check(folder, flags, expected));
        group.bench_function(name, |bencher| {
            LazyCell::force(&checked);
            bencher.iter(|| assert!(start(folder, flags).wait().unwrap().success()));
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).nresamples(2000);
    targets = beside_csv
}
criterion_main!(benches);
