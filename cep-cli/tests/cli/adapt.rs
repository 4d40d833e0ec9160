//! `--adapt`, its log and report, and the adaptation demo.

use serde_json::Value;

use crate::sandbox::{Outcome, Sandbox, data, repository};

/// A tank that fills every 20 seconds. `valve` gives warning at first, and `pump` from 1,000 seconds on.
fn tank(seconds: std::ops::Range<u64>) -> String {
    let row = |time: u64| {
        // Fillings start at uneven times, so that no clock gives them away.
        let phase = (time % 20 + 20 - (time / 20).pow(2) % 11) % 20;
        let (is_full, is_filling) = (phase == 8, (5..8).contains(&phase));
        format!("{time},{},{},{}\n", u8::from(is_full), is_filling && time < 1000, is_filling && time >= 1000)
    };
    format!("time,full,valve,pump\n{}", seconds.map(row).collect::<String>())
}

pub fn sandbox() -> Sandbox {
    // The pump must run now and then in training, or it would not be among the features.
    let with_pump = |text: String| text.replacen(",false,false\n", ",false,true\n", 3);
    Sandbox::new()
        .with("r.cep", "pattern `<Full>` { match event(full = 1) }")
        .with("early.csv", with_pump(tank(0..800)))
        .with("late.csv", tank(800..3000))
        .with("all.csv", with_pump(tank(0..3000)))
}

fn run(sandbox: &Sandbox, command: &str) -> Outcome {
    sandbox.run(&command.split(' ').collect::<Vec<_>>())
}

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn mcc(outcome: Outcome) -> f64 {
    outcome.exits(0).lines()[0]["mcc"].as_f64().unwrap_or(0.0)
}

#[test]
fn a_backtest_adapts_logs_and_reports() {
    let (sandbox, backtest) = (sandbox(), "backtest r.cep all.csv --horizon 3 --train 800s");
    let frozen = mcc(run(&sandbox, backtest));
    let adapting = format!("{backtest} --adapt --period 200s --decisions log.jsonl --report r.html");
    let adaptive =
        mcc(run(&sandbox, &adapting).says("adapted over 10 periods").says("MCC of all forecasts, over 10 periods"));
    assert!(adaptive > frozen + 0.2, "{adaptive} against {frozen}");
    assert_eq!(mcc(run(&sandbox, &format!("{backtest} --adapt --policy never"))), frozen);

    let log = lines(&sandbox.read("log.jsonl"));
    assert_eq!((&log[0]["start"], &log[0]["model"]), (&"1970-01-01T00:13:20Z".into(), &1.into()));
    assert!(log.iter().all(|line| line["reason"].as_str().is_some_and(|reason| !reason.is_empty())));
    assert!(log.iter().any(|line| line["action"] == "optimise" && line["outcome"] == "deployed"));
    let report = sandbox.read("r.html");
    assert!(report.contains("<h2>Adaptation</h2>") && report.contains("optimise: new model"));
    assert!(!report.contains("<Full>"));
}

#[test]
fn forecast_adapts_a_saved_model_alike_on_every_run() {
    let sandbox = sandbox().with("short.csv", tank(800..2100));
    run(&sandbox, "train r.cep early.csv --horizon 3 -o m").exits(0);
    let forecasts = |input: &str| run(&sandbox, &format!("forecast m {input} --adapt --decisions log.csv")).exits(0);
    let (whole, short) = (forecasts("late.csv").says("adapted over").lines(), forecasts("short.csv").lines());
    assert_eq!(whole[..1300], short);
    assert!(sandbox.read("log.csv").starts_with("pattern,start,time,model,mcc,"));

    let positives = |lines: &[Value]| lines[2000..].iter().filter(|line| line["positive"] == true).count();
    assert_eq!(positives(&whole), 30);
    assert_ne!(positives(&run(&sandbox, "forecast m late.csv").exits(0).lines()), 30);
    assert_eq!(sandbox.pipe(&tank(800..3000), &["forecast", "m", "-", "--adapt"]).exits(0).lines().len(), 2200);
}

#[test]
fn a_discovered_pattern_is_trained_forecast_and_adapted() {
    // A job fails after two evictions from one machine. Its load gives that away at first, and later its memory.
    let rows = |job: u64| {
        let noise = (job + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 33;
        let (fails, first) = (noise % 5 < 2, noise % 7);
        let last = [("evict", if fails { first } else { first + 1 }), (if fails { "fail" } else { "done" }, 0)];
        let steps =
            (job * 5..).zip([("submit", noise % 11), ("evict", first), ("run", noise % 13)].into_iter().chain(last));
        let (load, memory) = (fails && job < 150, fails && job >= 150);
        steps.map(move |(time, (status, machine))| format!("{time},j{job},{status},m{machine},{load},{memory}\n"))
    };
    let log = |jobs: std::ops::Range<u64>| {
        format!("time,job,status,machine,load,memory\n{}", jobs.flat_map(rows).collect::<String>())
    };
    let sandbox = Sandbox::new().with("early.csv", log(0..150)).with("late.csv", log(150..400));
    let discover =
        "discover early.csv --attributes status,machine --trace-by job --cut-after status=\"fail\" --within 1m";
    let rules = run(&sandbox, &format!("{discover} --support 1 --top 1 --format cep")).exits(0).stdout;
    assert!([".machine", "select any", "within 1m", "by "].iter().all(|clause| rules.contains(clause)), "{rules}");

    let sandbox = sandbox.with("r.cep", rules);
    assert_eq!(mcc(run(&sandbox, "train r.cep early.csv --horizon 3 -o m")), 1.0);
    let last_alerts = |flags: &str| {
        let alerts = run(&sandbox, &format!("forecast m late.csv --alerts{flags}")).exits(0).lines();
        Vec::from_iter(alerts.iter().filter_map(|alert| alert["row"].as_u64()).filter(|&row| row > 1000))
    };
    let failing = sandbox.read("late.csv");
    let failing = (0..).zip(failing.lines()).filter(|(row, line)| *row > 1000 && line.contains(",fail,"));
    let first_rows = Vec::from_iter(failing.map(|(row, _)| row - 4));
    assert_eq!(last_alerts(" --adapt --period 200s"), first_rows);
    assert_ne!(last_alerts(""), first_rows);
}

#[test]
fn flags_that_make_no_sense_are_explained() {
    let sandbox = sandbox();
    let backtest = |flags: &str| run(&sandbox, &format!("backtest r.cep early.csv --horizon 3 {flags}"));
    backtest("--period 60s").exits(2).says("--adapt");
    backtest("--adapt --period 0s").exits(2).says("above zero");
    backtest("--adapt --policy often").exits(2).says("auto, trend, periodic, never");
    backtest("--adapt --period 1m --window 5s").exits(1).says("window is 5s, but must be at least the period, 1m");
    backtest("--adapt --period 1d").exits(0).says("try a shorter --period");
}

#[test]
fn the_demo_recovers_from_its_drift() {
    let weeks = Sandbox::new().run(&["demo", "adaptation"]).exits(0).lines();
    let (first, last) = (&weeks[0], &weeks[weeks.len() - 1]);
    assert!(first["frozen"].as_f64() > Some(0.9) && last["frozen"].as_f64() < Some(0.6), "{first} {last}");
    assert!(last["adaptive"].as_f64() > Some(0.9), "{last}");
}

/// A backtest on third-party data, and the folder with the files that it wrote.
fn backtest(rules: &str, stream: &str, flags: &str) -> (Outcome, Sandbox) {
    let (sandbox, rules, stream) = (Sandbox::new(), repository(rules), data(stream));
    let arguments: Vec<&str> = ["backtest", &rules, &stream].into_iter().chain(flags.split(' ')).collect();
    (sandbox.run(&arguments).exits(0), sandbox)
}

#[test]
#[ignore = "needs PORTENT_DATA"]
fn adaptation_follows_the_bikes_through_two_years() {
    let mean_mcc = |policy: &str| {
        let flags = format!("--horizon 6 --train 73d --adapt --period 7d --decisions log --policy {policy}");
        let mut weeks = lines(&backtest("rules/bikes.cep", "streams/bikeshare_hourly.csv", &flags).1.read("log"));
        weeks.retain(|line| line["outcome"].is_null());
        assert_eq!(weeks.len() / 4, 23);
        let mcc = |weeks: &[Value]| {
            let total = |key| weeks.iter().filter_map(|week| week[key].as_f64()).sum::<f64>();
            let [tp, fp, tn, fn_] = ["tp", "fp", "tn", "fn"].map(total);
            (tp * tn - fp * fn_) / ((tp + fp) * (tp + fn_) * (tn + fp) * (tn + fn_)).sqrt()
        };
        weeks.chunks_exact(4).map(mcc).sum::<f64>() / 23.0
    };
    let (frozen, adaptive) = (mean_mcc("never"), mean_mcc("auto"));
    println!("bikes: {adaptive:.3} adaptive, {frozen:.3} frozen");
    assert!(adaptive >= 0.82 && adaptive >= frozen + 0.05);
}

#[test]
#[ignore = "needs PORTENT_DATA"]
fn adaptation_does_no_harm_to_flights() {
    let score = |more: &str| {
        let flags = format!("--horizon 10 --train 56d --ignore arr_delay{more}");
        mcc(backtest("rules/flights.cep", "streams/flights_2013.csv.gz", &flags).0)
    };
    let (frozen, adaptive) = (score(""), score(" --adapt --period 28d"));
    println!("flights: {adaptive:.3} adaptive, {frozen:.3} frozen");
    assert!(adaptive >= frozen - 0.01);
}
