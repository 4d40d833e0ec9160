//! Pipes, signals and wrong clocks.

use std::{
    fs,
    io::{self, Read, Write},
    net::TcpStream,
    ops::Range,
    thread,
};

use crate::sandbox::{Outcome, Sandbox};

const EACH: &str = "pattern P { match a: A  emit n = a.n }";
const SAVING: &str = "run r.cep - --checkpoint s -o out";
pub const HEADER: &str = "time,type,n\n";

pub fn csv(rows: Range<u64>) -> String {
    rows.map(|n| format!("{n},A,{n}\n")).collect()
}

pub fn json(rows: Range<u64>) -> String {
    rows.map(|n| format!("{{\"time\":{n},\"type\":\"A\",\"n\":{n}}}\n")).collect()
}

pub fn each() -> Sandbox {
    Sandbox::new().with("r.cep", EACH)
}

fn pipe(sandbox: &Sandbox, input: &str, command: &str) -> Outcome {
    sandbox.pipe(input, &Vec::from_iter(command.split(' ')))
}

pub fn all(rows: Range<u64>) -> Vec<u64> {
    rows.collect()
}

#[test]
fn a_stop_loses_nothing_that_was_read_from_a_pipe() {
    for text in [json(0..40_000), [HEADER, &csv(0..40_000)].concat()] {
        let (sandbox, (reader, mut writer)) = (each(), io::pipe().unwrap());
        let feeder = thread::spawn(move || writer.write_all(text.as_bytes()).unwrap());
        let mut first = sandbox.start_reading(SAVING, reader.try_clone().unwrap());
        first.until(|_| !sandbox.results("out").is_empty());
        first.stop("-TERM").exits(0);
        sandbox.start_reading(SAVING, reader).outcome().exits(0);
        feeder.join().unwrap();
        assert!(sandbox.numbers("out") == all(0..40_000));
    }
}

#[test]
fn a_row_that_a_stop_cuts_in_two_is_joined_or_left_out_but_never_taken_in_part() {
    let halves = [
        ("time,type,n\n1,A,1\n2,A,2", "22\n"),
        ("{\"time\":1,\"type\":\"A\",\"n\":1}\n{\"time\":2,", "\"type\":\"A\",\"n\":222}\n"),
    ];
    let fresh = [[HEADER, &csv(3..4)].concat(), json(3..4)];
    for ((first, second), fresh) in halves.into_iter().zip(&fresh) {
        for (next, expected, says) in [(second, [1, 222], ""), (fresh, [1, 3], "ended inside a row")] {
            let (sandbox, (reader, mut writer)) = (each(), io::pipe().unwrap());
            writer.write_all(first.as_bytes()).unwrap();
            let mut run = sandbox.start_reading(SAVING, reader);
            run.until(|_| !sandbox.results("out").is_empty());
            run.stop("-TERM").exits(0);
            pipe(&sandbox, next, SAVING).exits(0).says(says);
            assert_eq!(sandbox.numbers("out"), expected);
        }
    }
}

#[test]
fn a_resumed_pipe_does_not_wait_for_more_than_its_first_row() {
    let (sandbox, (reader, mut writer)) = (each(), io::pipe().unwrap());
    for n in 1..3 {
        writer.write_all(json(n..n + 1).as_bytes()).unwrap();
        let mut run = sandbox.start_reading(SAVING, reader.try_clone().unwrap());
        run.until(|_| sandbox.results("out").len() >= n as usize);
        run.stop("-TERM").exits(0);
    }
}

#[test]
fn a_stop_without_a_checkpoint_releases_the_events_that_are_held_back() {
    let (sandbox, (reader, mut writer)) = (each(), io::pipe().unwrap());
    writer.write_all(json(1..10).as_bytes()).unwrap();
    let mut run = sandbox.start_reading("run r.cep - -o out --max-delay 5s", reader);
    run.until(|_| !sandbox.results("out").is_empty());
    run.stop("-TERM").exits(0);
    assert_eq!(sandbox.numbers("out"), all(1..10));
}

#[test]
fn an_error_on_a_pipe_keeps_the_matches_and_the_rows_after_it() {
    // The reader refuses the first of these, and the engine the second.
    for bad in ["bad,A,0\n", "3,P,0\n"] {
        let sandbox = each();
        pipe(&sandbox, &[HEADER, &csv(1..3), bad, &csv(4..6)].concat(), SAVING).exits(1);
        pipe(&sandbox, &[HEADER, &csv(6..7)].concat(), SAVING).exits(0);
        assert_eq!(sandbox.numbers("out"), [1, 2, 4, 5, 6], "{bad}");
    }
}

#[test]
fn results_are_cut_back_only_if_they_are_found_again() {
    let first = [HEADER, &csv(1..3)].concat();
    for next in [[HEADER, &csv(3..4)].concat(), [HEADER, &csv(1..4)].concat()] {
        let (sandbox, (reader, mut writer)) = (each(), io::pipe().unwrap());
        writer.write_all(first.as_bytes()).unwrap();
        let mut run = sandbox.start_reading(SAVING, reader);
        run.until(|_| sandbox.results("out").len() >= 2);
        run.stop("-KILL");
        pipe(&sandbox, &next, SAVING).exits(0);
        assert_eq!(sandbox.numbers("out"), [1, 2, 3]);
    }

    // Monday's run fails before it can save, and Tuesday's does not read that file.
    let sandbox = each().with("monday.csv", first + "bad,A,0\n").with("tuesday.csv", [HEADER, &csv(3..4)].concat());
    pipe(&sandbox, "", "run r.cep monday.csv --checkpoint s -o out").exits(1);
    pipe(&sandbox, "", "run r.cep tuesday.csv --checkpoint s -o out").exits(0);
    assert_eq!(sandbox.numbers("out"), [1, 2, 3]);
}

#[test]
fn a_last_line_with_no_end_is_taken_once_and_whole() {
    let run =
        |sandbox: &Sandbox, more: &str| pipe(sandbox, "", &format!("run r.cep {more} --checkpoint s -o out")).exits(0);
    let unfinished = || each().with("a.csv", "time,type,n\n1,A,1\n2,A,2").with("b.csv", [HEADER, &csv(3..4)].concat());

    let grown = unfinished();
    run(&grown, "a.csv").says("the last line has no line end");
    assert_eq!(grown.numbers("out"), [1]);
    run(&grown, "a.csv --close-at-end");
    assert_eq!(grown.numbers("out"), [1, 2]);
    grown.append("a.csv", "22\n3,A,3\n");
    run(&grown, "a.csv");
    assert_eq!(grown.numbers("out"), [1, 222, 3]);

    for inputs in [&["a.csv", "b.csv", "b.csv"][..], &["a.csv b.csv"], &["a.csv", "a.csv b.csv"]] {
        let finished = unfinished();
        inputs.iter().for_each(|input| _ = run(&finished, input));
        assert_eq!(finished.numbers("out"), [1, 2, 3], "{inputs:?}");
        assert!(finished.results("out").iter().map(|found| &found["rows"][0]).eq([1, 2, 3].iter()), "{inputs:?}");
    }

    // An object says where it ends.
    let objects = each().with("a.jsonl", json(1..3).trim_end());
    run(&objects, "a.jsonl");
    objects.append("a.jsonl", "\n{\"time\":3,");
    run(&objects, "a.jsonl");
    assert_eq!(objects.numbers("out"), [1, 2]);
    objects.append("a.jsonl", "\"type\":\"A\",\"n\":3}");
    run(&objects, "a.jsonl");
    assert_eq!(objects.numbers("out"), [1, 2, 3]);
}

#[test]
fn a_checkpoint_has_one_run_at_a_time_and_leaves_nothing_beside_it() {
    let (sandbox, (reader, mut writer)) = (each(), io::pipe().unwrap());
    writer.write_all(json(1..2).as_bytes()).unwrap();
    let mut first = sandbox.start_reading(SAVING, reader);
    first.until(|_| !sandbox.results("out").is_empty());
    pipe(&sandbox, &json(2..3), SAVING).exits(1).says("s is in use by another run");
    assert_eq!(sandbox.numbers("out"), [1]);
    first.stop("-KILL");

    // As a kill during a save leaves one. The digits are the checksum of the checkpoint's name.
    sandbox.append(".portent-1b0ecf0b-x", "half");
    pipe(&sandbox, &json(2..3), SAVING).exits(0);
    let mut names: Vec<_> = fs::read_dir(sandbox.path("")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.retain(|name| !name.to_string_lossy().starts_with("std"));
    names.sort();
    assert_eq!(names, ["out", "r.cep", "s"]);
}

#[test]
fn a_broken_side_output_is_an_error() {
    let rules = "pattern P { match A }  pattern Q { match A then B  within 1s }";
    let sandbox = Sandbox::new().with("r.cep", rules).with("in.csv", [HEADER, &csv(0..20_000)].concat());
    let mut child =
        sandbox.command(&["run", "r.cep", "in.csv", "-o", "out", "--expired", "/dev/stdout"]).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("cannot write /dev/stdout"));
}

const STUCK: &str = "pattern Stuck { match Start then no Stop for 1h  by m }";

fn stuck(sandbox: &Sandbox) -> Vec<String> {
    sandbox.results("out").iter().map(|found| found["key"]["m"].as_str().unwrap().into()).collect()
}

#[test]
fn one_wrong_clock_does_not_blind_a_stream() {
    let next_day = "time,type,m\n2026-03-03 10:00,Start,c\n2026-03-03 11:30,Ping,c\n2026-03-03 11:40,Ping,c\n";
    for (wrong, flags) in [("2262-03-02 10:01", ""), ("2162-03-02 10:01", ""), ("2026-03-09 10:01", " --max-jump 2d")] {
        for (before, after) in [("2026-03-02 10:00,Start,a\n", ""), ("", "2026-03-02 10:00,Start,a\n")] {
            let first = format!("time,type,m\n{before}{wrong},Ping,z\n{after}2026-03-02 10:02,Stop,a\n");
            // With nothing before it, only the real clock can tell.
            if before.is_empty() && !flags.is_empty() {
                continue;
            }
            let sandbox = Sandbox::new().with("r.cep", STUCK);
            let command = format!("{SAVING} --max-delay 5m --rejects rej{flags}");
            pipe(&sandbox, &first, &command).exits(0).says("1 row was rejected");
            pipe(&sandbox, next_day, &command).exits(0);
            assert_eq!(stuck(&sandbox), ["c"], "{first}");
        }
    }
}

#[test]
fn a_real_gap_and_a_simulated_future_pass() {
    let sandbox = each();
    pipe(&sandbox, &[json(0..2), json(9000..9002)].concat(), "run r.cep - -o out --max-jump 1h").exits(0);
    assert_eq!(sandbox.numbers("out"), [0, 1, 9000, 9001]);
    let (past, future) = (json(1_700_000_000..1_700_000_001), json(7_000_000_000..7_000_000_002));
    pipe(&sandbox, &future, "run r.cep -").exits(0);
    pipe(&sandbox, &[&*past, &future].concat(), "run r.cep -").exits(1).says("line 2").says("is in the future");
    pipe(&sandbox, &[&*past, &future].concat(), "run r.cep - --max-jump none").exits(0);
}

#[test]
fn a_ruined_checkpoint_is_rescued_with_what_is_left_of_its_state() {
    let sandbox = Sandbox::new().with("r.cep", "pattern Pair { match A then B  by m }");
    let ruin = "time,type,m\n2026-03-02 10:00,A,kept\n2162-03-02 10:01,A,wrong\n2162-03-02 10:02,A,wrong\n";
    pipe(&sandbox, ruin, &format!("{SAVING} --max-delay 30s --max-jump none")).exits(0);
    let next = "time,type,m\n2026-03-03 10:00,B,kept\n2026-03-03 10:01,B,wrong\n2026-03-03 10:05,C,x\n";
    let sandbox = sandbox.with("next.csv", next);
    pipe(&sandbox, "", "run r.cep next.csv --checkpoint s -o out").exits(1).says("--forget-after now");
    pipe(&sandbox, "", "run r.cep next.csv --checkpoint s -o out --forget-after now").exits(0);
    assert_eq!(stuck(&sandbox), ["kept"]);
}

#[test]
fn the_delay_that_is_advised_suits_the_later_rows_too() {
    let input = "time,type,n\n100,A,1\n99,A,2\n200,A,3\n160,A,4\n";
    let sandbox = each().with("in.csv", input);
    pipe(&sandbox, input, "run r.cep -").exits(1).says("line 3").says("--max-delay 40s");
    pipe(&sandbox, "", "run r.cep in.csv --max-delay 0s").exits(1).says("--max-delay 40s");
}

#[test]
fn a_wrong_clock_that_comes_first_and_alone_is_a_bad_row() {
    let (sandbox, (reader, mut writer)) = (each().with("in", json(7_000_000_000..7_000_000_001)), io::pipe().unwrap());
    writer.write_all(json(7_000_000_000..7_000_000_001).as_bytes()).unwrap();
    let piped = sandbox.start_reading("run r.cep - -o piped --rejects rej1", reader);
    let followed = sandbox.start("run r.cep in --follow -o followed --rejects rej2");
    thread::sleep(std::time::Duration::from_millis(500));
    let rows = 1_700_000_000..1_700_000_002;
    writer.write_all(json(rows.clone()).as_bytes()).unwrap();
    sandbox.append("in", &json(rows.clone()));
    for (mut run, name) in [(piped, "piped"), (followed, "followed")] {
        run.until(|_| sandbox.results(name).len() >= 2);
        run.stop("-TERM").exits(0).says("1 row was rejected");
        assert_eq!(sandbox.numbers(name), all(rows.clone()));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_output_loses_nothing_of_a_pipe() {
    let sandbox = each();
    pipe(&sandbox, &json(0..500), "run r.cep - --checkpoint s -o /dev/full").exits(1).says("/dev/full");
    pipe(&sandbox, &json(500..502), SAVING).exits(0);
    assert_eq!(sandbox.numbers("out"), all(0..502));
}

#[test]
fn a_row_with_the_words_of_the_header_goes_on_with_a_pipe() {
    let sandbox = each();
    let mut run = sandbox.start(SAVING);
    run.child.stdin.as_ref().unwrap().write_all(b"time,type,n,text\n1,A,1,x\n").unwrap();
    run.until(|_| !sandbox.results("out").is_empty());
    run.stop("-TERM").exits(0);
    pipe(&sandbox, "2,A,2,the time of this type\n", SAVING).exits(0);
    assert_eq!(sandbox.numbers("out"), [1, 2]);
}

#[test]
fn a_last_line_waits_if_no_other_file_passes_it() {
    let sandbox = each().with("a.csv", [HEADER, "1,A,1\n3,A,3"].concat()).with("b.csv", [HEADER, &csv(2..3)].concat());
    for _ in 0..2 {
        sandbox.finish("run r.cep a.csv b.csv --checkpoint s -o out").exits(0);
        sandbox.append("a.csv", "0\n");
    }
    assert_eq!(sandbox.numbers("out"), [1, 2, 30]);
}

#[test]
fn a_hangup_reloads_the_rules_and_a_mistake_keeps_the_old_ones() {
    let pair = "pattern Pair { match A then B }";
    for is_piped in [true, false] {
        let (sandbox, (reader, mut writer)) =
            (Sandbox::new().with("r.cep", [EACH, pair].join("\n")).with("in", ""), io::pipe().unwrap());
        let mut send =
            |text: &str| if is_piped { writer.write_all(text.as_bytes()).unwrap() } else { sandbox.append("in", text) };
        let mut run =
            sandbox.start_reading(if is_piped { "run r.cep - -o out" } else { "run r.cep in --follow -o out" }, reader);
        send(&json(1..2));
        run.until(|_| !sandbox.results("out").is_empty());

        fs::write(sandbox.path("r.cep"), "pattern P { match").unwrap();
        run.signal("-HUP");
        run.until(|run| run.stderr().contains("all goes on as it was"));
        send(&json(2..3));
        run.until(|_| sandbox.results("out").len() >= 2);

        fs::write(sandbox.path("r.cep"), format!("{pair}  pattern Hot {{ match B(celsius > 80) }}")).unwrap();
        run.signal("-HUP");
        run.until(|run| run.stderr().contains("1 kept; new: Hot; gone: P"));
        send("{\"time\":3,\"type\":\"B\",\"celsius\":90}\n");
        run.until(|_| sandbox.results("out").len() >= 5);
        run.stop("-TERM").exits(0);
        assert!(
            sandbox.results("out").iter().map(|found| &found["pattern"]).eq(["P", "P", "Pair", "Pair", "Hot"].iter())
        );
    }
}

#[test]
fn any_run_shows_metrics_and_health_on_loopback() {
    let sandbox = each().with("in", json(1..4) + "nonsense\n");
    let mut run = sandbox.start("run r.cep in --follow -o out --rejects rej --metrics 0");
    run.until(|_| sandbox.results("out").len() >= 3);
    let log = run.stderr();
    let address = log.split("http://").nth(1).and_then(|rest| rest.split('/').next()).unwrap();
    assert!(address.starts_with("127.0.0.1:"), "{address}");
    let get = |route: &str| {
        let (mut socket, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
        write!(socket, "GET {route} HTTP/1.0\r\n\r\n").unwrap();
        socket.read_to_string(&mut answer).map(|_| answer).unwrap()
    };
    let lines = ["portent_events_total 3", "portent_rejects_total 1", "portent_matches_total{pattern=\"P\"} 3"];
    run.until(|_| lines.iter().all(|line| get("/metrics").contains(line)));
    run.until(|_| get("/health").contains(" 200 "));
}
