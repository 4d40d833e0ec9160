//! `portent discover` and its demo.

use std::{collections::BTreeSet, process::Command};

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

#[test]
fn a_rule_that_ends_in_an_absence_can_be_trained() {
    let rows = |key: usize| {
        let types = if key.is_multiple_of(2) { ["A", "X", "Fail"] } else { ["A", "X", "B"] };
        (key * 10..).zip(types).map(move |(time, name)| format!("{time},k{key},{name}\n"))
    };
    let sandbox =
        Sandbox::new().with("in.csv", format!("time,key,type\n{}", (0..60).flat_map(rows).collect::<String>()));
    let flags = "--trace-by key --absences anywhere --format cep";
    let rules = discover(&sandbox, "in.csv", flags, &["--cut-after", "type = \"Fail\""]).exits(0).stdout;
    assert!(rules.contains("no B"), "{rules}");
    let trained = sandbox.with("r.cep", rules).run(&["train", "r.cep", "in.csv", "--horizon", "9s", "-o", "m"]);
    assert_eq!(trained.exits(0).lines()[0]["recall"], 1.0);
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
        let lines = on_jobs("--attributes job,status --keep-label --max-length none --support 1", cut).exits(0).lines();
        assert_eq!(
            lines.iter().map(|line| &line["query"]).collect::<Vec<_>>(),
            [&json!([["$x0", "=S"], ["$x0", "=F"]])]
        );
        assert_eq!(on_jobs("--attributes job,status --support 1", cut).lines()[0]["query"], json!([["_", "=S"]]));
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
    let flags = "--attributes host,status --trace-by job --max-length 3 --support 1 --cut-after";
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
    let flags = "--attributes host,status --trace-by job --support 1 --top 2 --format cep --cut-after";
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
    let rule = best["rule"].as_str().unwrap();
    assert!(rule.starts_with(r#"e1: event(status = "evict" and memory >= 0.8) then "#), "{rule}");
    assert!(rule.ends_with("machine = e1.machine)") && best["held_out"]["precision"].as_f64().unwrap() > 0.8, "{best}");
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

/// Every way to spell five events. A job fails if a `<b>` has no `Ack` after it or it has three tries, and then goes on.
fn tickets() -> Sandbox {
    let mut csv = String::from("time,job,type\n");
    for job in 0..1024 {
        let mut kinds = Vec::from_iter((0..5).map(|step| ["<b>", "Ack", "Try", "Note"][job >> (2 * step) & 3]));
        let is_open = kinds.iter().rfind(|kind| ["<b>", "Ack"].contains(kind)) == Some(&"<b>");
        if is_open || kinds.iter().filter(|&&kind| kind == "Try").count() >= 3 {
            kinds.extend(["Fail", "Ack"]);
        }
        csv.extend(kinds.iter().enumerate().map(|(step, kind)| format!("{},{job},{kind}\n", job * 10 + step)));
    }
    Sandbox::new().with("tickets.csv", csv)
}

fn on_tickets(sandbox: &Sandbox, flags: &[&str]) -> Outcome {
    discover(sandbox, "tickets.csv", "--trace-by job --cut-after", &[&[r#"type = "Fail""#], flags].concat())
}

#[test]
fn rules_that_separate_are_printed_run_and_trained() {
    let sandbox = tickets();
    let found = on_tickets(&sandbox, &[]).exits(0).says("held out, precision 100%, recall 100%, MCC 1.000").lines();
    let rules: Vec<_> = found.iter().map(|line| (line["rule"].as_str().unwrap(), &line["adds"]["support"])).collect();
    assert_eq!(rules, [(r#"event(type = "<b>") then no Ack"#, &json!(496)), ("Try{3}", &json!(61))]);
    assert!(on_tickets(&sandbox, &["--format", "table"]).stdout.contains("1.000  Try{3}"));
    assert!(
        on_tickets(&sandbox, &["--format", "csv"]).stdout.contains("\nTry{3},106,557,0,1024,61,0,1.0,1.0,1.0,true,")
    );
    assert_eq!(on_tickets(&sandbox, &["--top", "1"]).lines().len(), 1);

    let rules = on_tickets(&sandbox, &["--format", "cep"]).exits(0).stdout;
    assert!(rules.starts_with("# The rules match 557 of 557 positive and 0 of 1024 negative traces;"), "{rules}");
    let sandbox = sandbox.with("found.cep", rules);
    let matches = sandbox.run(&["run", "found.cep", "tickets.csv", "--close-at-end"]).exits(0).lines();
    let jobs: BTreeSet<String> = matches.iter().map(|found| found["key"]["job"].to_string().replace('"', "")).collect();
    let log = sandbox.read("tickets.csv");
    assert_eq!(
        jobs,
        log.lines().filter_map(|row| Some(row.strip_suffix(",Fail")?.split_once(',')?.1.to_owned())).collect()
    );
    sandbox.run(&["train", "found.cep", "tickets.csv", "--horizon", "2", "-o", "model"]).exits(0);
}

#[test]
fn the_report_shows_both_kinds_of_trace_as_text() {
    let sandbox = tickets();
    on_tickets(&sandbox, &["--report", "why.html", "--name", "<i>"]).exits(0);
    let page = sandbox.read("why.html");
    assert_eq!(["A positive trace", "A negative trace"].map(|caption| page.matches(caption).count()), [2, 2]);
    assert!(page.contains("<td>&lt;b&gt;") && !page.contains("<td><b>") && !page.contains("<i>"));
    on_tickets(&sandbox, &["--report", "tickets.csv"]).exits(2).says("overwritten");
    on_tickets(&sandbox, &["--report", "why.html", "--support", "1"]).exits(2).says("--support");
}

#[test]
fn both_searches_say_when_nothing_beats_chance() {
    let rows =
        (0..300).map(|job| format!("{job},j{job},T{}\n", job % 5) + &format!("{job},j{job},Fail\n").repeat(job % 2));
    let sandbox = Sandbox::new().with("tickets.csv", format!("time,job,type\n{}", String::from_iter(rows)));
    assert_eq!(on_tickets(&sandbox, &[]).exits(0).says("better than chance").stdout, "");
    on_tickets(&sandbox, &["--support", "0.1"]).exits(0).says("better than chance");
    on_jobs("--trace-by job --cut-after", &[FAIL]).exits(0).says("too few traces");
    on_tickets(&sandbox, &["--timeout", "0s"]).exits(3).says("--timeout");
}

#[test]
fn what_only_queries_have_asks_for_them() {
    on_tickets(&tickets(), &["--format", "sase"]).exits(0).says("--support 1");
    on_jobs("--trace-by job", &[]).exits(0).says("no negative traces");
}

#[test]
#[ignore = "needs PORTENT_DATA"]
fn rules_tell_the_labels_of_keys_that_they_never_saw() {
    let logs = [
        ("hdfs", "Anomaly", "type", 0.97),
        ("loans", "Cancelled", "type,amount", 0.88),
        ("machines", "failure", "type", 0.54),
    ];
    for (log, label, attributes, least) in logs {
        let unpacked = Command::new("gzip").args(["-dc", &data(&format!("labelled/{log}.csv.gz"))]).output().unwrap();
        let csv = String::from_utf8(unpacked.stdout).unwrap();
        let (header, rows) = csv.split_once('\n').unwrap();
        let cell = |row: &str, column: usize| row.split(',').nth(column).unwrap().to_owned();
        let (unseen, seen): (Vec<&str>, _) =
            rows.lines().partition(|row| cell(row, 1).parse::<u64>().unwrap() % 10 < 3);
        let file = |rows: &[&str]| format!("{header}\n{}\n", rows.join("\n"));
        let (labels, events): (Vec<&str>, Vec<&str>) = unseen.iter().partition(|row| cell(row, 2) == label);
        let sandbox = Sandbox::new().with("seen.csv", file(&seen)).with("unseen.csv", file(&events));

        let flags = format!("--trace-by key --attributes {attributes} --format cep --cut-after");
        let rules = discover(&sandbox, "seen.csv", &flags, &[&format!(r#"type = "{label}""#)]).exits(0).stdout;
        assert!(rules.matches("\npattern ").count() <= 10);
        let matches =
            sandbox.with("r.cep", rules).run(&["run", "r.cep", "unseen.csv", "--close-at-end"]).exits(0).lines();
        let matched: BTreeSet<String> =
            matches.iter().map(|found| found["key"]["key"].to_string().replace('"', "")).collect();
        let [all, positives] = [unseen, labels].map(|rows| BTreeSet::from_iter(rows.iter().map(|row| cell(row, 1))));
        let [n, p, m, hits] = [&all, &positives, &matched, &(&positives & &matched)].map(|keys| keys.len() as f64);
        let mcc = (n * hits - p * m) / (p * m * (n - p) * (n - m)).sqrt();
        println!("{log}: MCC {mcc:.3}");
        assert!(mcc >= least, "{log}: MCC {mcc}");
    }
}

#[test]
fn lists_are_left_out() {
    let sandbox = Sandbox::new().with("log.jsonl", r#"{"time": 1, "job": 1, "type": "A", "tags": ["x", "y"]}"#);
    assert_eq!(discover(&sandbox, "log.jsonl", "--trace-by job", &[]).exits(0).lines()[0]["query"], json!([["=A"]]));
    discover(&sandbox, "log.jsonl", "--trace-by job --attributes tags", &[]).exits(2).says("holds lists");
}
