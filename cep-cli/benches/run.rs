//! Times `portent run` on a large CSV file against the `csv` crate, which only splits its rows.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

const ROWS: u64 = 10_000_000;
const ROUNDS: usize = 3;
const W1: &str = "pattern W1 { match A(value > 50) then B then C  by key  select strict }";

/// The stream of `benches/workload.py` with seed 1, or the same rows newest first.
fn write_workload(path: &Path, rows: impl Iterator<Item = u64>) {
    let draw = |index: u64| {
        let z = (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
        let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    };
    let mut file = BufWriter::new(File::create(path).unwrap());
    writeln!(file, "ts,type,key,value").unwrap();
    for row in rows {
        let event_type = ["A", "B", "C", "D"][draw(3 * row) as usize % 4];
        writeln!(file, "{row},{event_type},{},{}", draw(3 * row + 1) % 1000, draw(3 * row + 2) % 100).unwrap();
    }
    file.flush().unwrap();
}

fn split(path: &Path) -> Duration {
    let started = Instant::now();
    let mut reader = csv::ReaderBuilder::new().buffer_capacity(1 << 17).from_path(path).unwrap();
    let (mut record, mut rows) = (csv::ByteRecord::new(), 0);
    while reader.read_byte_record(&mut record).unwrap() {
        rows += 1;
    }
    assert_eq!(rows, ROWS);
    started.elapsed()
}

/// The time of one run and, on Linux, its peak memory in kB.
fn run(folder: &Path, flags: &[&str]) -> (Duration, u64) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_portent"));
    command.current_dir(folder).args(["run", "w1.cep", "--time-unit", "ms"]).args(flags);
    command.stdout(File::create(folder.join("matches.jsonl")).unwrap()).stderr(Stdio::null());
    let (started, mut child, mut peak) = (Instant::now(), command.spawn().unwrap(), 0);
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kilobytes =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
        peak = peak.max(kilobytes.unwrap_or(0));
        thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().success());
    (started.elapsed(), peak)
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("w1.cep"), W1).unwrap();
    write_workload(&folder.join("sorted.csv"), 0..ROWS);
    write_workload(&folder.join("reversed.csv"), (0..ROWS).rev());
    let baseline = (0..ROUNDS).map(|_| split(&folder.join("sorted.csv"))).min().unwrap();
    println!("{:36} {baseline:.2?}", "csv crate, splitting only");
    for flags in [&["sorted.csv", "--max-delay", "0s"][..], &["sorted.csv"], &["reversed.csv"]] {
        let (time, peak) = (0..ROUNDS).map(|_| run(folder, flags)).min().unwrap();
        let matches = fs::read_to_string(folder.join("matches.jsonl")).unwrap().lines().count();
        let ratio = time.div_duration_f64(baseline);
        println!(
            "run {:32} {time:.2?}, {ratio:.1} times as long, {} MB, {matches} matches",
            flags.join(" "),
            peak / 1000
        );
    }
}
