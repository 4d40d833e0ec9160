//! `portent discover` and its demo.

use std::collections::BTreeSet;

use serde_json::json;

use crate::sandbox::{Outcome, Sandbox, data};

/// Figure 1 of the paper.
const JOBS: &str = "time,job,status\n1,J2,S\n2,J2,F\n5,J3,S\n10,J5,S\n13,J3,T\n15,J5,E\n16,J5,F\n";
const FAIL: &str = r#"status = "F""#;

/// Runs `discover` with the flags in `words`, and then those that hold spaces.
fn discover(sandbox: &Sandbox, file: &str, words: &str, more: &[&str]) -> Outcome {
    let args: Vec<&str> = ["discover", file].into_iter().chain(words.split(' ')).chain(more.iter().copied()).collect();
    sandbox.run(&args)
}

fn on_jobs(words: &str, more: &[&str]) -> Outcome {
    discover(&Sandbox::new().with("jobs.csv", JOBS), "jobs.csv", words, more)
}

/// Jobs of six events on three hosts. The even ones are evicted from a host, return to it and fail.
fn cluster() -> Sandbox {
    let mut csv = String::from("time,job,host,status\n");
    for job in 0..200 {
        let last = if job % 2 == 0 { "F" } else { "T" };
        let hosts = [job, job, job + 1, job + job % 2 * 2, job + 1, job].map(|host| host % 3);
        for (step, (status, host)) in ["S", "E", "R", "S", "R", last].iter().zip(hosts).enumerate() {
            csv += &format!("{},j{job},h{host},{status}\n", job * 10 + step);
        }
    }
    Sandbox::new().with("cluster.csv", csv)
}

#[test]
fn the_three_cuts_of_figure_one() {
    let by_job = on_jobs("--attributes status --trace-by job --support 60%", &[]).exits(0).says("1 query").lines();
    assert_eq!((&by_job[0]["query"], &by_job[0]["support"]), (&json!([["=S"], ["=F"]]), &json!(2)));
    assert_eq!(by_job[0]["example"], json!({ "key": { "job": "J2" }, "rows": [1, 2] }));

    for cut in [&["--cut-after", FAIL][..], &["--before", FAIL, "--window", "6s"]] {
        let lines = on_jobs("--attributes job,status --keep-label --max-length none", cut).exits(0).lines();
        assert_eq!(
            lines.iter().map(|line| &line["query"]).collect::<Vec<_>>(),
            [&json!([["$x0", "=S"], ["$x0", "=F"]])]
        );
        assert_eq!(on_jobs("--attributes job,status", cut).lines()[0]["query"], json!([["_", "=S"]]));
    }
}

#[test]
fn every_format_prints() {
    let print = |format: &str| on_jobs("--attributes status --trace-by job --support 0.6 --format", &[format]).stdout;
    assert!(print("table").contains("(status=S) (status=F)"));
    assert!(print("csv").starts_with("query,support,"));
    assert!(print("cep").starts_with("# Matches 2 of 3 positive traces.\npattern Query1 {\n"));
    assert!(print("sase").starts_with("PATTERN SEQ(Event e1, Event e2)\nWHERE [job] AND e1.status = \"S\""));
}

#[test]
fn run_matches_the_traces_that_were_counted() {
    let sandbox = cluster();
    let flags = "--attributes host,status --trace-by job --max-length 3 --cut-after";
    let found = discover(&sandbox, "cluster.csv", flags, &[FAIL]).exits(0).lines();
    assert_eq!(found[0]["precision"], 1.0);
    let rules: String = found.iter().map(|line| line["rules"].as_str().unwrap()).collect();
    let matches = sandbox.with("found.cep", rules).run(&["run", "found.cep", "cluster.csv"]).exits(0).lines();
    for (rank, line) in (1..).zip(&found) {
        let own = matches.iter().filter(|found| found["pattern"] == format!("Query{rank}"));
        let keys: BTreeSet<String> = own.map(|found| found["key"].to_string()).collect();
        assert_eq!(keys.len() as u64, line["support"].as_u64().unwrap() + line["false_positives"].as_u64().unwrap());
    }
}

#[test]
fn train_accepts_a_discovered_pattern() {
    let sandbox = cluster();
    let flags = "--attributes host,status --trace-by job --top 2 --format cep --cut-after";
    let rules = discover(&sandbox, "cluster.csv", flags, &[FAIL]).exits(0).stdout;
    let sandbox = sandbox.with("found.cep", rules);
    sandbox.run(&["train", "found.cep", "cluster.csv", "--horizon", "2", "-o", "model"]).exits(0);
    assert!(sandbox.path("model").exists());
}

#[test]
fn a_limit_gives_status_three_and_names_a_cause() {
    let flags = "--attributes host,status --trace-by job --max-length 3";
    let few = discover(&cluster(), "cluster.csv", flags, &["--max-results", "1"]).exits(3).says("--max-results");
    assert_eq!(few.lines().iter().map(|line| &line["complete"]).collect::<Vec<_>>(), [false]);
    discover(&cluster(), "cluster.csv", flags, &["--max-memory", "1K"]).exits(3).says("variables in host");
    discover(&cluster(), "cluster.csv", flags, &["--timeout", "0s", "--threads", "1", "--algorithm", "top-down"])
        .exits(3)
        .says("--timeout");
}

#[test]
fn mistakes_get_a_way_out() {
    on_jobs("--attributes stats --trace-by job", &[]).exits(1).says("did you mean `status`?");
    on_jobs("--attributes status --cut-after", &["status = 7 +"]).exits(1).says("status = 7 +");
    on_jobs("--attributes status --cut-after", &[r#"status = "X""#]).exits(1).says("true of no event");
    on_jobs("--attributes status --before", &[FAIL]).exits(2).says("--window");
    on_jobs("--attributes status --window 5s --cut-after", &[FAIL]).exits(2).says("--window");
    on_jobs("--attributes status --keep-label", &[]).exits(2).says("--cut-after");
    on_jobs("--attributes status --trace-by job --support 0", &[]).exits(2).says("above 0");
    on_jobs("--attributes status --variables job", &[]).exits(2).says("not among the --attributes");
    on_jobs("--attributes job --variables job --constants job", &[]).exits(2).says("a second time");
    on_jobs("--attributes job --algorithm sideways", &[]).exits(2).says("by-length");
}

#[test]
fn the_demo_finds_the_planted_cause() {
    let best = &Sandbox::new().run(&["demo", "discovery"]).exits(0).lines()[0];
    let events = best["query"].as_array().unwrap();
    let evicted = events.iter().position(|event| event[0] == "=evict" && event[2] == "[0.8, inf)").unwrap();
    let is_return = |event: &serde_json::Value| event[0] == "=schedule" && event[1] == events[evicted][1];
    assert!(events[evicted][1] != "_" && events[evicted..].iter().any(is_return), "{best}");
    assert!(best["held_out"]["precision"].as_f64().unwrap() > 0.8);
}

#[test]
#[ignore = "needs PORTENT_DATA"]
fn an_xes_log_is_cut_into_its_own_traces() {
    let log = data("streams/sepsis_sample.xes");
    let found = discover(&Sandbox::new(), &log, "--attributes type", &[]).exits(0).says("20 positive traces");
    assert!(found.stdout.contains("=ER Triage"));
}

#[test]
#[ignore = "needs PORTENT_DATA"]
fn sepsis_patients_are_ranked_against_the_others() {
    let flags = "--attributes activity,DisfuncOrg,LacticAcid --trace-by case --other-keys --support 0.3 --cut-after";
    let found = discover(&Sandbox::new(), &data("streams/sepsis.csv"), flags, &[r#"activity = "Admission IC""#]);
    let best = &found.exits(0).says("`LacticAcid` is in bins").lines()[0];
    assert_eq!(best["negatives"], 940);
    assert_eq!(best["query"][3], json!(["=LacticAcid", "_", "[2.3, inf)"]));
    assert_eq!((&best["support"], &best["false_positives"]), (&json!(35), &json!(114)));
}
