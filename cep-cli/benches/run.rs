//! `portent run` with W1 on ten million rows of CSV, JSON Lines and Parquet, beside the `csv` crate only splitting
//! them and `serde_json` only parsing them.

#[allow(dead_code, reason = "the library's benchmarks use the rest")]
#[path = "../../benches/matching/handwritten.rs"]
mod handwritten;
#[allow(dead_code, reason = "the library's benchmarks use the rest")]
#[path = "../../benches/matching/workload.rs"]
mod workload;

use std::{
    cell::LazyCell,
    fs::{self, File},
    io::{BufRead, BufReader, BufWriter, Write},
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

#[derive(serde::Serialize, serde::Deserialize)]
struct Line<'a> {
    ts: u64,
    r#type: &'a str,
    key: u32,
    value: u8,
}

fn write_json(path: &Path, events: &[E]) {
    let mut file = BufWriter::new(File::create(path).unwrap());
    for event @ &E { ts, key, v, .. } in events {
        serde_json::to_writer(&mut file, &Line { ts, r#type: &workload::type_name(event), key, value: v }).unwrap();
        writeln!(file).unwrap();
    }
    file.flush().unwrap();
}

fn parse(path: &Path) {
    let (mut file, mut line, mut rows) =
        (BufReader::with_capacity(1 << 17, File::open(path).unwrap()), String::new(), 0);
    while file.read_line(&mut line).unwrap() > 0 {
        std::hint::black_box(serde_json::from_str::<Line>(&line).unwrap());
        line.clear();
        rows += 1;
    }
    assert_eq!(rows, ROWS);
}

/// With dictionaries and Snappy, as most writers have it.
#[cfg(feature = "parquet")]
fn write_parquet(path: &Path, events: &[E]) {
    use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};

    let table = |events: &[E]| portent::arrow::record_batch(&workload::batch(events)).unwrap();
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer =
        ArrowWriter::try_new(File::create(path).unwrap(), table(&events[..1]).schema(), Some(properties)).unwrap();
    events.chunks(1 << 16).for_each(|events| writer.write(&table(events)).unwrap());
    writer.close().unwrap();
}

fn start(folder: &Path, flags: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_portent"));
    command.current_dir(folder).args(["run", "w1.cep"]).args(flags);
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
    write_json(&folder.join("sorted.jsonl"), &events);
    #[cfg(feature = "parquet")]
    write_parquet(&folder.join("sorted.parquet"), &events);
    drop(events);

    let mut group = criterion.benchmark_group("run");
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(ROWS));
    group.bench_function("csv crate", |bencher| bencher.iter(|| split(&folder.join("sorted.csv"))));
    group.bench_function("serde_json", |bencher| bencher.iter(|| parse(&folder.join("sorted.jsonl"))));
    let cases: &[(_, &[_])] = &[
        ("streamed", &["sorted.csv", "--max-delay", "0s", "--time-unit", "ms"]),
        ("sorted", &["sorted.csv", "--time-unit", "ms"]),
        ("newest first", &["reversed.csv", "--time-unit", "ms"]),
        ("JSON Lines", &["sorted.jsonl", "--time-unit", "ms"]),
        #[cfg(feature = "parquet")]
        ("Parquet", &["sorted.parquet"]),
    ];
    for &(name, flags) in cases {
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
