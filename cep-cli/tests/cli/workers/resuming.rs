//! Workers with a checkpoint, a live input and signals.
#![cfg(unix)]

use std::{
    fs,
    io::{self, Read, Write},
    net::TcpStream,
};

use super::sandbox;
use crate::{
    running::{free_address, sorted},
    sandbox::Sandbox,
};

const FILES: [&str; 3] = ["out", "expired", "bad"];
const RUN: &str = "run r.cep in.csv -o out --expired expired --rejects bad --close-at-end";

fn files(sandbox: &Sandbox) -> [String; 3] {
    FILES.map(|name| sorted(&sandbox.read(name)).join("\n"))
}

fn size(sandbox: &Sandbox, name: &str) -> u64 {
    fs::metadata(sandbox.path(name)).map_or(0, |metadata| metadata.len())
}

#[test]
fn kills_and_stops_with_any_number_of_workers_leave_each_result_once() {
    let sandbox = sandbox();
    let whole = sandbox.finish(RUN).exits(0);
    let (expected, full) = (files(&sandbox), size(&sandbox, "out"));
    FILES.iter().for_each(|name| fs::remove_file(sandbox.path(name)).unwrap());

    let command = format!("{RUN} --checkpoint state --checkpoint-every 50");
    let turns = [(" --workers 3", "-KILL"), (" --workers 2", "-TERM"), ("", "-KILL"), (" --workers 4", "-KILL")];
    for (turn, (workers, signal)) in (1..).zip(turns) {
        let mut run = sandbox.start(&format!("{command}{workers}"));
        run.until(|_| size(&sandbox, "out") > full * turn / 7);
        let stopped = run.stop(signal);
        assert!(size(&sandbox, "out") < full, "it was not interrupted");
        assert_eq!(stopped.stderr.contains("one thread reads"), turn > 1 && !workers.is_empty());
        if signal == "-TERM" {
            stopped.exits(0).says("stopped and saved");
        }
    }
    // The second time takes back what the first has closed, and closes it again.
    for workers in [2, 3] {
        let last = sandbox.finish(&format!("{command} --workers {workers}")).exits(0);
        assert_eq!(files(&sandbox), expected);
        assert_eq!(last.stderr.rsplit(": ").next().map(counts), whole.stderr.rsplit(": ").next().map(counts));
    }
}

fn counts(summary: &str) -> String {
    summary.chars().filter(char::is_ascii_digit).collect()
}

#[test]
fn processes_share_the_checkpoint_of_the_first_and_all_heed_a_stop() {
    let sandbox = sandbox();
    sandbox.finish(RUN).exits(0);
    let (expected, full) = (files(&sandbox), size(&sandbox, "out"));
    fs::remove_file(sandbox.path("out")).unwrap();
    let start = |process| {
        sandbox.start(&format!("{RUN} --checkpoint state --checkpoint-every 50 --hosts hosts --process {process}"))
    };
    let [mut first, second] = [0, 1].map(start);
    first.until(|_| size(&sandbox, "out") > full / 5);
    [&second, &first].iter().for_each(|process| process.signal("-TERM"));
    assert!(!first.outcome().exits(0).says("stopped and saved").stderr.contains("one thread reads"));
    second.outcome().exits(0);

    [0, 1].map(start).into_iter().for_each(|process| _ = process.outcome().exits(0));
    assert_eq!(files(&sandbox), expected);
}

#[test]
fn forecasts_go_on_with_other_workers() {
    let rows = |rows: std::ops::Range<usize>| {
        let row = |n: usize| format!("{n},t{},{}\n", n % 7, (n / 7 + n % 7) % 20);
        format!("time,tank,level\n{}", rows.map(row).collect::<String>())
    };
    let rules = "pattern Full { match event(level < 18) then event(level >= 18)  by tank  select strict }";
    let sandbox = Sandbox::new().with("in.csv", rows(0..1400)).with("r.cep", rules);
    sandbox.finish("train r.cep in.csv --horizon 3 -o m").exits(0);
    for flags in ["", " --adapt --period 400s --policy periodic"] {
        let whole = sandbox.finish(&format!("forecast m in.csv{flags}")).exits(0);
        let mut said = String::new();
        for (end, workers) in [(300, " --workers 3"), (650, ""), (900, " --workers 2"), (1400, " --workers 4")] {
            fs::write(sandbox.path("part.csv"), rows(0..end)).unwrap();
            said =
                sandbox.finish(&format!("forecast m part.csv -o out --checkpoint s{workers}{flags}")).exits(0).stderr;
        }
        assert!(sandbox.read("out") == whole.stdout, "{flags}");
        assert_eq!(said.rsplit("MCC").next(), whole.stderr.rsplit("MCC").next());
        ["s", "out"].iter().for_each(|name| fs::remove_file(sandbox.path(name)).unwrap());
    }
}

const PAIRS: &str = "pattern P { match a: A then B  by k  emit n = a.n }";
const HEADER: &str = "time,type,k,n\n";

fn rows(kind: &str, times: std::ops::Range<u64>) -> String {
    times.map(|n| format!("{n},{kind},{},{n}\n", n % 10)).collect()
}

#[test]
fn what_was_read_from_a_pipe_outlasts_a_stop_or_an_error() {
    let command = ["run", "r.cep", "-", "--checkpoint", "s", "-o", "out", "--workers", "2"];
    let (sandbox, (reader, mut writer)) = (Sandbox::new().with("r.cep", PAIRS), io::pipe().unwrap());
    writer.write_all([HEADER, &rows("A", 0..4), &rows("B", 10..11), "11,B,1"].concat().as_bytes()).unwrap();
    let mut run = sandbox.start_reading(&command.join(" "), reader);
    run.until(|_| !sandbox.results("out").is_empty());
    run.stop("-TERM").exits(0);
    sandbox.pipe(&[",11\n12,P,2,0\n", &rows("B", 12..13)].concat(), &command).exits(1).says("name of a pattern");
    assert_eq!(sandbox.numbers("out"), [0, 1]);
    sandbox.pipe(&[HEADER, &rows("B", 13..14)].concat(), &command).exits(0);
    assert_eq!(sandbox.numbers("out"), [0, 1, 2, 3]);
}

#[test]
fn a_last_line_with_no_end_waits_for_the_close() {
    let sandbox = Sandbox::new().with("r.cep", PAIRS).with("in.csv", "time,type,k,n\n1,A,1,1\n2,B,1,2");
    for (flags, expected) in [("", &[][..]), (" --close-at-end", &[1])] {
        sandbox.finish(&format!("run r.cep in.csv --checkpoint s -o out --workers 2{flags}")).exits(0);
        assert_eq!(sandbox.numbers("out"), expected);
    }
}

#[test]
fn a_wrong_clock_is_set_aside_as_on_one_thread() {
    let rules = "pattern Stuck { match a: A then no B for 1h  by k  emit n = a.n }";
    for (wrong, flags) in [(7_000_000_000_u64, ""), (1_700_900_000, " --max-jump 1d")] {
        let input = format!("{HEADER}{}{wrong},C,0,0\n", rows("A", 1_700_000_000..1_700_000_005));
        let sandbox = (Sandbox::new().with("r.cep", rules).with("a.csv", input)).with(
            "b.csv",
            [HEADER, &rows("B", 1_700_000_011..1_700_000_015), &rows("C", 1_700_009_000..1_700_009_001)].concat(),
        );
        for name in ["a.csv", "b.csv"] {
            sandbox
                .finish(&format!("run r.cep {name} --checkpoint s -o out --rejects bad --workers 2{flags}"))
                .exits(0);
        }
        assert_eq!((sandbox.numbers("out"), sandbox.results("bad").len()), (vec![1_700_000_000], 1), "{flags}");
    }
}

#[test]
fn a_followed_file_shows_metrics_and_a_hangup_is_answered() {
    let (sandbox, address) =
        (Sandbox::new().with("r.cep", PAIRS).with("in", [HEADER, &rows("A", 0..5)].concat()), free_address());
    let mut run = sandbox.start(&format!("run r.cep in --follow -o out --workers 2 --metrics {address}"));
    sandbox.append("in", &rows("B", 10..13));
    run.until(|_| sandbox.results("out").len() >= 3);
    let metrics = || {
        let (mut socket, mut answer) = (TcpStream::connect(&address).unwrap(), String::new());
        socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        socket.read_to_string(&mut answer).map(|_| answer).unwrap()
    };
    let lines =
        ["events_total 8", "matches_total{pattern=\"P\"} 3", "partial_matches{pattern=\"P\"} 2", "time_seconds 12"];
    run.until(|_| lines.iter().all(|line| metrics().contains(line)));
    run.signal("-HUP");
    run.until(|run| run.stderr().contains("patterns do not change on workers"));
    sandbox.append("in", &rows("B", 13..14));
    run.until(|_| sandbox.results("out").len() >= 4);
    run.stop("-TERM").exits(0);
}

#[test]
fn a_hangup_gives_every_worker_the_new_table() {
    let rules =
        "table Open { type: text } by type from 't.csv'  pattern P { match event(type in Open)  by k  emit n = n }";
    let sandbox = Sandbox::new().with("r.cep", rules.replace('\'', "\"")).with("t.csv", "type\nA\n");
    let sandbox = sandbox.with("in", [HEADER, &rows("B", 0..10), &rows("A", 10..20)].concat());
    let mut run = sandbox.start("run r.cep in --follow -o out --workers 3");
    run.until(|_| sandbox.results("out").len() == 10);
    std::fs::write(sandbox.path("t.csv"), "type\nB\n").unwrap();
    run.signal("-HUP");
    run.until(|run| run.stderr().contains("reloaded the tables"));
    sandbox.append("in", &[rows("A", 20..30), rows("B", 30..40)].concat());
    run.until(|_| sandbox.results("out").len() == 20);
    run.stop("-TERM").exits(0);
    assert_eq!(sandbox.numbers("out"), Vec::from_iter((10..20).chain(30..40)));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_output_loses_nothing_of_a_pipe() {
    let sandbox = Sandbox::new().with("r.cep", "pattern P { match A  by k  emit n = n }");
    let pipe = |range, output| {
        let command = ["run", "r.cep", "-", "--checkpoint", "s", "--workers", "2", "-o", output];
        sandbox.pipe(&[HEADER, &rows("A", range)].concat(), &command)
    };
    pipe(0..500, "/dev/full").exits(1).says("/dev/full");
    pipe(500..502, "out").exits(0);
    assert_eq!(sandbox.numbers("out"), Vec::from_iter(0..502));
}
