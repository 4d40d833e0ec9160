//! `portent run` beside rsigma-eval on 3,000 generated detection rules and 50,000 events, loading included.
//!
//! Each runs as a process that reads the rules and the events from files and writes its matches as lines of JSON.
//! `PORTENT` names the binary, which is otherwise built here. `RULEBOOK_EVENTS` changes the number of events.

use std::{
    cell::LazyCell,
    env,
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use criterion::{Criterion, SamplingMode, Throughput};
use rsigma_eval::{Engine, event::JsonEvent};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// Makes this program the peer's process.
const AS_PEER: &str = "--as-rsigma";

fn rsigma() {
    let mut engine = Engine::new();
    engine
        .add_collection(&rsigma_parser::parse_sigma_yaml(&fs::read_to_string("rules.yml").unwrap()).unwrap())
        .unwrap();
    let mut out = BufWriter::new(io::stdout().lock());
    for line in BufReader::new(File::open("events.jsonl").unwrap()).lines() {
        let event = serde_json::from_str(&line.unwrap()).unwrap();
        for found in engine.evaluate(&JsonEvent::borrow(&event)) {
            serde_json::to_writer(&mut out, &found).unwrap();
            writeln!(out).unwrap();
        }
    }
    out.flush().unwrap();
}

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

fn portent() -> PathBuf {
    let built = || {
        let build = ["build", "--release", "-p", "cep-cli", "--target-dir", "target"];
        succeed(Command::new(env!("CARGO")).current_dir(REPOSITORY).args(build));
        Path::new(REPOSITORY).join("target/release/portent")
    };
    env::var_os("PORTENT").map_or_else(built, |path| fs::canonicalize(path).unwrap())
}

/// Writes a rulebook of which so many in a hundred rules have two steps, and gives its folder.
fn generate(events: u64, sequences: u32) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("rulebook-{sequences}"));
    let arguments = format!("benches/rulebook.py --sequences {sequences} 3000 {events} 1");
    succeed(Command::new("python3").current_dir(REPOSITORY).args(arguments.split(' ')).arg(&folder));
    folder
}

/// A program, its arguments and its folder.
struct Job<'a>(PathBuf, &'a [&'a str], &'a Path);

impl Job<'_> {
    fn start(&self) -> Child {
        let Self(program, arguments, folder) = self;
        let output = File::create(folder.join("matches.jsonl")).unwrap();
        Command::new(program).args(*arguments).current_dir(folder).stdout(output).stderr(Stdio::null()).spawn().unwrap()
    }

    /// Counts the matches of one run, and prints its peak memory where the system tells.
    fn matches(&self, name: &str) -> usize {
        let (mut child, mut peak) = (self.start(), None::<u64>);
        while child.try_wait().unwrap().is_none() {
            let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
            peak = peak.max(kilobytes.and_then(|kilobytes| kilobytes.trim().parse().ok()));
            thread::sleep(Duration::from_millis(2));
        }
        assert!(child.wait().unwrap().success(), "{name}");
        let matches = BufReader::new(File::open(self.2.join("matches.jsonl")).unwrap()).lines().count();
        peak.inspect(|kilobytes| println!("{name}: {matches} matches, peak memory {} MB", kilobytes / 1000));
        matches
    }
}

fn main() {
    if env::args().any(|argument| argument == AS_PEER) {
        return rsigma();
    }
    let events = env::var("RULEBOOK_EVENTS").map_or(50_000, |count| count.parse().unwrap());
    let (single, sequences) = (generate(events, 0), generate(events, 10));
    let (binary, run) = (portent(), &["run", "rules.cep", "events.jsonl"]);
    let peer = Job(env::current_exe().unwrap(), &[AS_PEER], &single);
    let expected = LazyCell::new(|| peer.matches("rsigma-eval"));

    let quick = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200));
    let mut criterion = quick.measurement_time(Duration::from_secs(1)).nresamples(2000).configure_from_args();
    let mut group = criterion.benchmark_group("rulebook");
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(events));
    let mut add = |name: &str, job: &Job<'_>, check: &dyn Fn(&Job<'_>)| {
        let checked = LazyCell::new(|| check(job));
        group.bench_function(name, |bencher| {
            LazyCell::force(&checked);
            bencher.iter(|| assert!(job.start().wait().unwrap().success()));
        });
    };
    add("rsigma-eval", &peer, &|_| assert!(*expected > 0));
    add("portent", &Job(binary.clone(), run, &single), &|job| assert_eq!(job.matches("portent"), *expected));
    // The peer is given no sequences, so there is no count to compare with.
    add("portent, a tenth sequences", &Job(binary, run, &sequences), &|job| assert!(job.matches("sequences") > 0));
    group.finish();
    criterion.final_summary();
}
