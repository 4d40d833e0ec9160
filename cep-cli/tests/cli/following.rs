//! Files that grow and are rotated.

use std::{fs, thread};

use crate::{
    live::{HEADER, all, csv, each, json},
    running::Running,
    sandbox::Sandbox,
};

const FOLLOWING: &str = "run r.cep app.csv --follow --checkpoint s -o out";

#[test]
fn a_file_is_followed_through_growth_and_both_kinds_of_rotation() {
    let sandbox = each().with("app.csv.9", [HEADER, &csv(900..901)].concat());
    thread::sleep(std::time::Duration::from_millis(20));
    let sandbox = sandbox.with("app.csv", "");
    let mut run = sandbox.start(FOLLOWING);
    sandbox.append("app.csv", "time,type,n\n1,A,1\n2,A,");
    run.until(|_| !sandbox.results("out").is_empty());
    sandbox.append("app.csv", "2\n");
    run.until(|_| sandbox.results("out").len() >= 2);

    fs::rename(sandbox.path("app.csv"), sandbox.path("app.csv.1")).unwrap();
    sandbox.append("app.csv.1", &csv(3..4));
    sandbox.append("app.csv", &[HEADER, &csv(4..6)].concat());
    run.until(|_| sandbox.results("out").len() >= 5);

    // It does not see the file grow, be copied and grow as long again.
    run.signal("-STOP");
    sandbox.append("app.csv", &csv(6..7));
    fs::copy(sandbox.path("app.csv"), sandbox.path("app.csv.2")).unwrap();
    fs::write(sandbox.path("app.csv"), [HEADER, &csv(7..12)].concat()).unwrap();
    run.signal("-CONT");
    run.until(|_| sandbox.results("out").len() >= 11);
    run.stop("-KILL");

    for (name, rows) in [("app.csv.3", 12..14), ("app.csv.4", 14..16)] {
        thread::sleep(std::time::Duration::from_millis(20));
        fs::rename(sandbox.path("app.csv"), sandbox.path(name)).unwrap();
        sandbox.append("app.csv", &[HEADER, &csv(rows)].concat());
    }
    let mut run = sandbox.start(FOLLOWING);
    run.until(|_| sandbox.numbers("out").last() == Some(&15));
    run.stop("-TERM").exits(0);
    assert_eq!(sandbox.numbers("out"), all(1..16));
    assert!(sandbox.results("out").iter().map(|found| found["rows"][0].as_u64().unwrap()).eq(1..16));
}

#[test]
fn followed_files_are_merged_by_time_and_a_quiet_one_holds_nothing_up() {
    let sandbox = each().with("a.jsonl", json(1..2) + &json(3..4)).with("b.jsonl", json(2..3));
    let mut run = sandbox.start("run r.cep a.jsonl b.jsonl --follow -o out");
    run.until(|_| sandbox.results("out").len() >= 3);
    sandbox.append("b.jsonl", &json(4..5));
    run.until(|_| sandbox.results("out").len() >= 4);
    run.stop("-INT").exits(0);
    assert_eq!(sandbox.numbers("out"), all(1..5));
}

fn until_count(run: &mut Running, sandbox: &Sandbox, count: usize) {
    run.until(|_| sandbox.results("out").len() >= count);
}

fn copy_and_truncate(sandbox: &Sandbox, copy: &str) {
    fs::copy(sandbox.path("app.csv"), sandbox.path(copy)).unwrap();
    fs::write(sandbox.path("app.csv"), "").unwrap();
}

fn rename(sandbox: &Sandbox, from: &str, to: &str) {
    fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
}

#[test]
fn a_file_that_comes_and_goes_unseen_is_read_with_the_header_that_it_lacks() {
    let row = |n: u64| format!("2026-03-02 10:00:0{n},A,{n}\n");
    let sandbox = each().with("app.csv", [HEADER, &row(1)].concat());
    let mut run = sandbox.start(FOLLOWING);
    until_count(&mut run, &sandbox, 1);
    copy_and_truncate(&sandbox, "app.csv.1");
    thread::sleep(std::time::Duration::from_millis(100));
    run.signal("-STOP");
    sandbox.append("app.csv", &row(2));
    copy_and_truncate(&sandbox, "app.csv.2");
    sandbox.append("app.csv", &row(3));
    run.signal("-CONT");
    until_count(&mut run, &sandbox, 3);
    run.stop("-TERM").exits(0);

    ["app.csv.1", "app.csv.2"].into_iter().for_each(|name| fs::remove_file(sandbox.path(name)).unwrap());
    sandbox.append("app.csv", &row(4));
    let mut run = sandbox.start(FOLLOWING);
    until_count(&mut run, &sandbox, 4);
    assert_eq!(sandbox.numbers("out"), all(1..5));
}

#[test]
fn a_new_file_is_timed_as_the_one_before() {
    let dates = [[HEADER, "30/01/2026 10:00,A,1\n"].concat(), HEADER.into(), "01/02/2026 10:00,A,2\n".into()];
    let banner = [json(1..2), "{\"msg\":\"log opened\"}\n".into(), json(2..3)];
    for ([old, opening, row], end) in [(dates, "2026-02-01T10:00:00Z"), (banner, "1970-01-01T00:00:02Z")] {
        let sandbox = each().with("app.csv", old);
        let mut run = sandbox.start(&format!("{FOLLOWING} --rejects rej"));
        until_count(&mut run, &sandbox, 1);
        rename(&sandbox, "app.csv", "app.csv.1");
        sandbox.append("app.csv", &opening);
        thread::sleep(std::time::Duration::from_millis(200));
        sandbox.append("app.csv", &row);
        until_count(&mut run, &sandbox, 2);
        assert_eq!(sandbox.results("out")[1]["end"], end);
    }
}

#[test]
fn a_writer_may_go_on_with_the_old_file() {
    let sandbox = each().with("app.csv", json(1..2));
    let mut run = sandbox.start(&format!("{FOLLOWING} --max-delay 10s"));
    run.until(|_| sandbox.path("s").exists());
    rename(&sandbox, "app.csv", "app.csv.1");
    sandbox.append("app.csv", &json(12..13));
    until_count(&mut run, &sandbox, 1);
    sandbox.append("app.csv.1", &(json(11..12) + &json(30..31)));
    until_count(&mut run, &sandbox, 3);
    assert_eq!(sandbox.numbers("out"), [1, 11, 12]);
}

#[test]
fn a_kill_after_a_rotation_repeats_nothing_under_the_wall_clock() {
    let (sandbox, command) = (each().with("app.csv", json(1..2)), format!("{FOLLOWING} --clock wall"));
    let mut run = sandbox.start(&command);
    until_count(&mut run, &sandbox, 1);
    thread::sleep(std::time::Duration::from_millis(300));
    run.stop("-TERM").exits(0);
    rename(&sandbox, "app.csv", "app.csv.1");
    for n in [1000, 2000] {
        sandbox.append("app.csv", &json(n..n + 1));
        let mut run = sandbox.start(&command);
        run.until(|_| sandbox.numbers("out").contains(&n));
        run.stop("-KILL");
    }
    assert_eq!(sandbox.numbers("out"), [1, 1000, 2000]);
}

#[test]
fn what_cannot_be_read_is_named() {
    let sandbox = each().with("app.csv", json(10..11));
    let mut run = sandbox.start(FOLLOWING);
    until_count(&mut run, &sandbox, 1);
    run.stop("-TERM").exits(0);
    let sandbox = sandbox.with("app.csv.1", json(5..6)).with("app.csv", json(11..12));
    let mut run = sandbox.start(FOLLOWING);
    until_count(&mut run, &sandbox, 2);
    run.stop("-TERM").exits(0).says("was following is gone").says("app.csv.1: it is not read");
    sandbox.with("b.gz", b"\x1f\x8b\x08").finish("run r.cep b.gz --follow").exits(1).says("cannot be followed");
}

#[test]
fn a_renamed_file_of_results_is_begun_again_with_its_header() {
    let sandbox = each().with("app.csv", json(1..2));
    let lines = |name| fs::read_to_string(sandbox.path(name)).unwrap_or_default().lines().map(String::from).collect();
    let mut run = sandbox.start("run r.cep app.csv --follow --checkpoint s --checkpoint-every 1 -o out.csv");
    run.until(|_| Vec::len(&lines("out.csv")) == 2);
    rename(&sandbox, "out.csv", "old.csv");
    sandbox.append("app.csv", &json(2..3));
    run.until(|_| !Vec::is_empty(&lines("out.csv")));
    sandbox.append("app.csv", &json(3..4));
    run.until(|_| lines("out.csv").iter().any(|line| line.ends_with(",3")));
    run.stop("-TERM").exits(0);
    let (old, new) = (lines("old.csv"), lines("out.csv"));
    assert_eq!((&old[0], old.len() + new.len()), (&new[0], 5));
}
