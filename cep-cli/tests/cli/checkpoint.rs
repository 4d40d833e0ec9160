//! `portent run --checkpoint`.

use std::{fmt::Write, fs, thread, time::Duration};

use serde_json::json;

use crate::sandbox::Sandbox;

const RULES: &str = "pattern Pair { match a: A then B(v > a.v)  by k  within 90s }
    pattern Quiet { match A then no B for 40s  by k }";
const RESUMABLE: [&str; 4] = ["--checkpoint", "state", "--output", "out.jsonl"];

/// Rows that are up to four seconds out of order.
fn events(rows: std::ops::Range<u64>) -> String {
    rows.fold("time,type,k,v\n".into(), |mut text, row| {
        let noise = (row + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 33;
        writeln!(text, "{},{},{},{}", row + noise % 5, ["A", "B", "C"][noise as usize % 3], noise % 11, noise % 97)
            .unwrap();
        text
    })
}

fn run<'a>(input: &'a str, flags: &[&'a str]) -> Vec<&'a str> {
    [&["run", "r.cep", input], flags].concat()
}

#[test]
fn a_run_that_is_killed_again_and_again_ends_with_the_same_bytes() {
    for flags in [&["--output", "out.csv"][..], &["--output", "out.csv", "--max-delay", "5s"]] {
        let sandbox = Sandbox::new().with("r.cep", RULES).with("in.csv", events(0..4000));
        sandbox.run(&run("in.csv", &[flags, &["--checkpoint", "whole"]].concat())).exits(0);
        let expected = sandbox.read("out.csv");
        fs::remove_file(sandbox.path("out.csv")).unwrap();

        let args = run("in.csv", &[flags, &["--checkpoint", "state", "--checkpoint-every", "37"]].concat());
        let written = || fs::metadata(sandbox.path("out.csv")).map_or(0, |found| found.len() as usize);
        let mut kills = 0;
        for sixth in 1..6 {
            let mut child = sandbox.command(&args).spawn().unwrap();
            while written() < expected.len() * sixth / 6 && child.try_wait().unwrap().is_none() {
                thread::sleep(Duration::from_micros(300));
            }
            child.kill().unwrap();
            kills += usize::from(!child.wait().unwrap().success());
        }
        assert!(kills > 0);
        sandbox.run(&args).exits(0);
        assert!(sandbox.read("out.csv") == expected);
    }
}

#[test]
fn tomorrows_file_continues_todays() {
    let sandbox = Sandbox::new().with("r.cep", RULES).with("both.csv", events(0..600));
    let sandbox = sandbox.with("today.csv", events(0..300)).with("tomorrow.csv", events(300..600));
    let expected = sandbox.run(&run("both.csv", &["--max-delay", "5s", "--close-at-end"])).exits(0).stdout;
    let flags = [&RESUMABLE[..], &["--max-delay", "5s"]].concat();
    for input in ["today.csv", "today.csv", "tomorrow.csv"] {
        sandbox.run(&run(input, &flags)).exits(0);
    }
    sandbox
        .run(&run("today.csv", &[&flags[..], &["tomorrow.csv", "--close-at-end"]].concat()))
        .exits(0)
        .says("0 events");
    assert_eq!(sandbox.read("out.jsonl"), expected);
}

#[cfg(unix)]
#[test]
fn a_signal_saves_and_stops() {
    use std::io::{BufRead, BufReader, Write};

    for signal in ["-TERM", "-INT"] {
        let sandbox = Sandbox::new().with("r.cep", "pattern Seen { match A }  pattern Pair { match A then B }");
        let args = run("-", &["--checkpoint", "state"]);
        let mut child = sandbox.command(&args).spawn().unwrap();
        let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        stdin.write_all(b"time,type\n1,A\n").unwrap();
        BufReader::new(stdout).read_line(&mut String::new()).unwrap();
        let kill = format!("kill {signal} {}", child.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert!(child.wait().unwrap().success());
        assert_eq!(sandbox.pipe("time,type\n2,B\n", &args).exits(0).lines()[0]["rows"], json!([1, 2]));
    }
}

#[test]
fn changed_rules_keep_the_other_patterns() {
    let sandbox = Sandbox::new().with("r.cep", "pattern Same { match A then B }  pattern Edited { match A then B }");
    sandbox.pipe("time,type\n1,A\n", &run("-", &RESUMABLE[..2])).exits(0);
    let sandbox =
        sandbox.with("r.cep", "pattern Same { match A then B }  pattern Edited { match A then B  within 1h }");
    let lines =
        sandbox.pipe("time,type\n2,B\n", &run("-", &RESUMABLE[..2])).exits(0).says("Edited has changed").lines();
    assert_eq!((lines.len(), &lines[0]["pattern"]), (1, &json!("Same")));
}

#[test]
fn a_bad_checkpoint_is_refused_and_left_alone() {
    let mut sandbox = Sandbox::new().with("r.cep", RULES).with("in.csv", events(0..50));
    sandbox.run(&run("in.csv", &RESUMABLE)).exits(0);
    let (good, output) = (fs::read(sandbox.path("state")).unwrap(), sandbox.read("out.jsonl"));
    let (mut damaged, mut newer) = (good.clone(), good.clone());
    damaged[40] ^= 1;
    newer[20] = 200;
    cep_core::envelope::reseal(&mut newer);
    for (bytes, cause) in
        [(&good[..good.len() / 2], "truncated"), (&damaged, "damaged"), (&newer, "newer"), (b"notes", "not a")]
    {
        sandbox = sandbox.with("state", bytes);
        sandbox.run(&run("in.csv", &RESUMABLE)).exits(1).says("cannot resume from state").says(cause);
        assert_eq!((&fs::read(sandbox.path("state")).unwrap()[..], &sandbox.read("out.jsonl")), (bytes, &output));
    }
}

#[test]
fn an_output_that_was_edited_is_not_cut() {
    let sandbox = Sandbox::new().with("r.cep", RULES).with("in.csv", events(0..200));
    sandbox.run(&run("in.csv", &RESUMABLE)).exits(0);
    let sandbox = sandbox.with("out.jsonl", "my notes");
    sandbox.run(&run("in.csv", &RESUMABLE)).exits(1).says("out.jsonl has changed");
    assert_eq!(sandbox.read("out.jsonl"), "my notes");
}

fn two_days() -> Sandbox {
    let sandbox = Sandbox::new().with("r.cep", "pattern P { match A then B  by k }");
    sandbox
        .with("monday.csv", "time,type,k\n1,A,x\n2,B,x\n3,A,y\nsoon,A,z\n")
        .with("tuesday.csv", "time,type,k\n4,B,y\n")
}

fn day(sandbox: &Sandbox, input: &str, output: &[&str]) -> crate::sandbox::Outcome {
    sandbox.run(&[&["run", "r.cep", input, "--checkpoint", "state", "--rejects", "bad.jsonl"], output].concat())
}

/// The fixtures are the three files that Monday's run left, in format version 1.
#[test]
fn a_version_1_checkpoint_goes_on() {
    let (sandbox, output) = (two_days(), ["-o", "out.csv"]);
    let writes = std::env::var_os("PORTENT_WRITE_FIXTURES").is_some();
    if writes {
        day(&sandbox, "monday.csv", &output).exits(0);
    }
    for name in ["state", "out.csv", "bad.jsonl"] {
        let fixture = crate::sandbox::repository(&format!("cep-cli/tests/cli/fixtures/checkpoint-v1/{name}"));
        if writes { std::fs::copy(sandbox.path(name), fixture) } else { std::fs::copy(fixture, sandbox.path(name)) }
            .unwrap();
    }
    day(&sandbox, "monday.csv", &output).exits(0).says("it was read before");
    day(&sandbox, "tuesday.csv", &output).exits(0);
    let keys: Vec<_> = sandbox.read("out.csv").lines().map(|line| line.split(',').nth(1).unwrap().to_owned()).collect();
    assert_eq!(keys, ["k", "x", "y"]);
    assert_eq!(sandbox.read("bad.jsonl").lines().count(), 1);
}

#[test]
fn earlier_results_outlive_a_run_without_their_file_and_another_spelling() {
    let sandbox = two_days();
    day(&sandbox, "monday.csv", &["-o", "out.jsonl"]).exits(0);
    day(&sandbox, "monday.csv", &[]).exits(0);
    day(&sandbox, "tuesday.csv", &["-o", "out.jsonl"]).exits(0);
    assert_eq!(sandbox.read("out.jsonl").lines().count(), 2);

    let sandbox = sandbox.with("out.jsonl", "edited\n");
    day(&sandbox, "tuesday.csv", &["-o", "./out.jsonl"]).exits(1).says("has changed since the checkpoint");
}

#[test]
fn a_run_keeps_the_max_delay_of_its_checkpoint() {
    let sandbox = Sandbox::new()
        .with("r.cep", "pattern P { match A then B  within 1m }")
        .with("1.csv", "time,type\n10,X\n")
        .with("2.csv", "time,type\n20,B\n17,A\n")
        .with("3.csv", "time,type\n18,A\n30,X\n");
    sandbox.run(&run("1.csv", &["--checkpoint", "state", "--max-delay", "5s"])).exits(0);
    assert!(sandbox.run(&run("2.csv", &["--checkpoint", "state"])).exits(0).lines().is_empty());
    assert_eq!(sandbox.run(&run("3.csv", &["--checkpoint", "state"])).exits(0).lines().len(), 2);
}
