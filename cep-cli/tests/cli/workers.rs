//! `--workers` and `--hosts`.

mod resuming;

use std::io::Write;

use crate::{
    running::{Running, free_address, sorted},
    sandbox::Sandbox,
};

const RULES: &str = "
    pattern Pair  { match a: A then B(v > a.v)  by k  within 90s  emit shop = shop }
    pattern Quiet { match Pair then no C for 4s  by shop }
    pattern Burst { match Quiet{3}  select strict  within 20s }
    assume never  { match C(v = 5) then C(v = 6)  by k }";

/// More than one piece of a file, with a bad row near the end.
fn sandbox() -> Sandbox {
    let row = |row: u64| {
        let noise = (row + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 33;
        let time = if row == 5500 { "soon".into() } else { (row / 2).to_string() };
        let (kind, padding) = (["A", "B", "C"][noise as usize % 3], "-".repeat(200));
        format!("{time},{kind},{},s{},{},{padding}\n", noise % 11, noise % 7, noise % 97)
    };
    (Sandbox::new().with("r.cep", RULES))
        .with("in.csv", format!("time,type,k,shop,v,note\n{}", (0..6000).map(row).collect::<String>()))
        .with("hosts", format!("# Two processes\n{}\n\n{}\n", free_address(), free_address()))
}

#[test]
fn workers_and_processes_print_what_one_thread_does() {
    let sandbox = sandbox();
    for flags in ["--close-at-end", "--count --format csv"] {
        let command = format!("run r.cep in.csv --rejects bad --expired expired {flags}");
        let files = || ["bad", "expired"].map(|name| sorted(&sandbox.read(name)).join("\n"));
        let (expected, expected_files) = (sandbox.finish(&command).exits(0), files());
        assert!(expected.stdout.contains("Burst") && expected_files[0].contains("5502"));
        let helper = sandbox.start(&format!("{command} --workers 2 --hosts hosts --process 1"));
        for workers in ["--workers 2 --hosts hosts --process 0", "--workers 3"] {
            let found = sandbox.finish(&format!("{command} {workers}")).exits(0);
            let found = found.says("pattern Burst has no `by`, so it runs on one worker").says("breaks assumption 1");
            assert_eq!((sorted(&found.stdout), &files()), (sorted(&expected.stdout), &expected_files));
            assert_eq!(found.stderr.rsplit(" s: ").next(), expected.stderr.rsplit(" s: ").next());
            assert!(!found.stderr.contains("one thread reads"));
        }
        assert_eq!(helper.outcome().exits(0).says("process 0 has the results").stdout, "");
    }
}

#[test]
fn a_match_that_is_lost_at_a_limit_is_no_absence_for_another_key() {
    let rules = "pattern Paid { match a: Charge then Settle(n = a.n)  by card  within 1h  emit shop = a.shop }
        pattern Unpaid { match Order then no Paid for 100s  by shop }";
    let rows = |kind, second| String::from_iter((0..60).map(|n| format!("{second},{kind},c,s{n},{n}\n")));
    let input = ["time,type,card,shop,n\n", &rows("Order", 0), &rows("Charge", 1), &rows("Settle", 2)].concat();
    let sandbox = Sandbox::new().with("r.cep", rules).with("in.csv", input);
    let count = |flags: &str, pattern: &str| {
        let found = sandbox.finish(&format!("run r.cep in.csv --close-at-end{flags}")).lines();
        found.iter().filter(|found| found["pattern"] == pattern).count()
    };
    assert_eq!((count("", "Paid"), count("", "Unpaid")), (60, 0));
    for flags in [" --max-partial-matches 50", " --max-partial-matches 50 --workers 3"] {
        assert!(count(flags, "Paid") < 60, "{flags}");
        assert_eq!(count(flags, "Unpaid"), 0, "{flags}");
    }
}

#[test]
fn workers_give_the_same_forecasts() {
    let row = |n: usize| format!("{n},t{},{}\n", n % 7, (n / 7 + n % 7) % 20);
    let sandbox = (Sandbox::new()
        .with("in.csv", format!("time,tank,level\n{}", (0..1400).map(row).collect::<String>())))
    .with("r.cep", "pattern Full { match event(level < 18) then event(level >= 18)  by tank  select strict }");
    sandbox.finish("train r.cep in.csv --horizon 3 -o m").exits(0);
    for flags in ["", " --alerts --explain --format table", " --adapt --period 400s --policy periodic"] {
        let expected = sandbox.finish(&format!("forecast m in.csv{flags}")).exits(0);
        let found = sandbox.finish(&format!("forecast m in.csv{flags} --workers 3")).exits(0).says(&expected.stderr);
        assert!(found.stdout == expected.stdout && found.stdout.lines().count() > 60, "{flags}");
    }
}

#[test]
fn failures_have_the_status_of_one_thread() {
    let sandbox = sandbox();
    sandbox.finish("run r.cep in.csv --workers 2").exits(1).says("in.csv, line 5502, column `time`");
    sandbox.finish("run r.cep in.csv --workers 2 --max-keys 2 --rejects bad").exits(3).says("live keys");
    sandbox.finish("run r.cep in.csv --hosts hosts --process 2").exits(2).says("hosts lists 2 addresses");
    sandbox.finish("run r.cep in.csv --hosts hosts --process 0 --peer-timeout 50ms").exits(1).says("did not come");

    let other = sandbox.read("in.csv").replacen("0,", "0,B,1,s1,1,-\n0,", 1);
    let sandbox = sandbox.with("other.csv", other);
    let helper = sandbox.start("run r.cep other.csv --hosts hosts --process 1");
    sandbox.finish("run r.cep in.csv --hosts hosts --process 0").exits(1).says("process 1 has another input");
    helper.outcome().exits(1);
}

#[test]
fn no_match_is_printed_past_the_row_that_ends_the_run() {
    let rules = "pattern P { match A  by k }  pattern G { match P{2}  within 1s  select strict }";
    let rows = (1..=5000).map(|n| format!("{},{},{n}\n", n / 10, if n == 1234 { "G" } else { "A" }));
    let sandbox =
        Sandbox::new().with("r.cep", rules).with("in.csv", format!("time,type,k\n{}", String::from_iter(rows)));
    let [expected, found] =
        ["", " --workers 2"].map(|flags| sandbox.finish(&format!("run r.cep in.csv{flags}")).exits(1));
    assert_eq!((sorted(&found.stdout), expected.lines().len()), (sorted(&expected.stdout), 1233 + 1232));
}

/// Two processes on a pipe that stays open, once their first match is out.
fn pair(sandbox: &Sandbox, flags: &str) -> [Running; 2] {
    let mut pair =
        [0, 1].map(|process| sandbox.start(&format!("run r.cep - --hosts hosts --process {process}{flags}")));
    pair[0].child.stdin.as_mut().unwrap().write_all(b"time,type,k,shop,v\n1,A,1,s,1\n2,B,1,s,2\n").unwrap();
    pair[0].until(|first| first.stdout().contains("Pair"));
    pair
}

#[test]
fn a_lost_process_ends_the_job() {
    for lost in [0, 1] {
        let sandbox = sandbox();
        let mut pair = Vec::from(pair(&sandbox, ""));
        drop(pair.remove(lost));
        let outcome = pair.remove(0).outcome().exits(1).says(&format!("error: process {lost} (127.0.0.1:"));
        assert!(!outcome.says("was lost, so the results are incomplete").stderr.contains("panic"));
    }
}

#[cfg(unix)]
#[test]
fn a_silent_process_ends_the_job() {
    let sandbox = sandbox();
    let [first, second] = pair(&sandbox, " --peer-timeout 3s");
    second.signal("-STOP");
    first.outcome().exits(1).says("has been silent for 3s");
    second.signal("-CONT");
    second.outcome().exits(1);
}
