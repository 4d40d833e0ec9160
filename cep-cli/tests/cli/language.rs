//! Lists, windows, tables and parameters as the commands take them, and rules in several files.

use std::{collections::BTreeMap, fs};

use portent::Time;
use serde_json::{Value, json};

use crate::sandbox::{Outcome, Sandbox, repository};

#[derive(serde::Deserialize)]
struct Case {
    name: String,
    rules: String,
    #[serde(default)]
    events: Vec<Box<serde_json::value::RawValue>>,
    #[serde(default)]
    files: BTreeMap<String, String>,
    #[serde(default)]
    flags: Vec<String>,
    /// None if it is refused.
    matches: Option<Vec<Value>>,
}

/// Whether a result has all that a worked answer gives of it. Those give a window's bounds in seconds.
fn agrees(actual: &Value, wanted: &Value) -> bool {
    let seconds = |text: &str| text.parse().ok().map(|time: Time| (time - Time::default()).as_secs_f64());
    match (actual, wanted) {
        (Value::Object(actual), Value::Object(wanted)) => {
            wanted.iter().all(|(name, wanted)| actual.get(name).is_some_and(|actual| agrees(actual, wanted)))
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agrees(a, b)),
        (Value::String(time), Value::Number(wanted)) => seconds(time) == wanted.as_f64(),
        _ => actual
            .as_f64()
            .zip(wanted.as_f64())
            .map_or(actual == wanted, |(a, b)| (a - b).abs() <= 1e-9 * b.abs().max(1.0)),
    }
}

fn gives(outcome: &Outcome, wanted: Option<&[Value]>) -> bool {
    let Some(wanted) = wanted else { return outcome.status == Some(1) };
    let mut left = outcome.lines();
    let mut take = |wanted| left.iter().position(|actual| agrees(actual, wanted)).map(|index| left.remove(index));
    outcome.status == Some(0) && wanted.iter().all(|wanted| take(wanted).is_some()) && left.is_empty()
}

#[test]
fn run_gives_every_worked_answer_alone_and_on_workers() {
    let (cases, mut failures) =
        (fs::read_to_string(repository("cep-runtime/tests/cases/language.jsonl")).unwrap(), Vec::new());
    for case in cases.lines().map(|line| serde_json::from_str::<Case>(line).unwrap()) {
        let events: String = case.events.iter().map(|event| format!("{event}\n")).collect();
        let sandbox = Sandbox::new().with("r.cep", &case.rules).with("in.jsonl", events);
        let sandbox = case.files.iter().fold(sandbox, |sandbox, (name, text)| sandbox.with(name, text));
        for workers in [&[][..], &["--workers", "3"]].into_iter().take(1 + usize::from(cfg!(feature = "cluster"))) {
            let flags = case.flags.iter().map(String::as_str).chain(workers.iter().copied());
            let outcome = sandbox.run(&Vec::from_iter(["run", "r.cep", "in.jsonl"].into_iter().chain(flags)));
            if !gives(&outcome, case.matches.as_deref()) {
                failures.push(format!("{} {workers:?}\n{}{outcome:?}", case.name, case.rules));
            }
        }
    }
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), failures.join("\n\n"));
}

const OVER: &str = "table Limits { card: text, top: int } by card from \"limits.csv\"  param extra = 0
    pattern Twice { match Buy(amount > Limits[card].top + extra){2}  by card  select strict }";

fn buys(times: std::ops::Range<u32>) -> String {
    times.map(|time| json!({ "time": time, "type": "Buy", "card": "c", "amount": 50 }).to_string() + "\n").collect()
}

fn rows(results: &[Value]) -> String {
    Value::from_iter(results.iter().map(|found| found["rows"].clone())).to_string()
}

#[test]
fn rules_may_be_several_files_and_folders_with_their_tables_beside_them() {
    let sandbox = Sandbox::new()
        .with("book/cards/over.cep", OVER)
        .with("book/cards/limits.csv", "card,top\nc,10\n")
        .with("book/again.cep", "pattern Again { match Twice{2} }")
        .with("book/.draft.cep", "pattern {")
        .with("more.cep", "pattern First { match Again }")
        .with("slip.cep", "\npattern Again { match A }")
        .with("in.jsonl", buys(0..3));
    let found = sandbox.run(&["run", "more.cep", "book", "in.jsonl"]).exits(0).lines();
    assert_eq!(Vec::from_iter(found.iter().map(|found| &found["pattern"])), ["Twice", "Twice", "Again", "First"]);
    assert_eq!(sandbox.run(&["check", "book", "more.cep", "book/again.cep"]).exits(0).lines().len(), 3);
    sandbox.run(&["check", "book", "slip.cep"]).exits(1).says("slip.cep:2:9");
    sandbox.run(&["run", "book", "more.cep"]).exits(2).says("give the input after them");
}

#[test]
fn a_table_that_cannot_be_read_is_named_with_the_cause() {
    let sandbox = Sandbox::new().with("r.cep", OVER).with("in.jsonl", buys(0..2));
    sandbox.run(&["run", "r.cep", "in.jsonl"]).exits(1).says("table `Limits`: limits.csv");
    for (text, cause) in [
        ("card,top\nc,1\nd,2\nc,3\n", "rows 1 and 3 have the same key, \"c\""),
        ("card,top\nc,high\n", "line 2, column `top`"),
        ("card,limit\nc,1\n", "there is no column `top`"),
        ("", "the file is empty"),
        (" \n", "the file is empty"),
        ("{\"id\": 1}\n", "there is no column `card`"),
        ("{\"card\": \"c\", \"top\": 1}\n{\"card\": \"d\", \"to", "line 2"),
    ] {
        fs::write(sandbox.path("other"), text).unwrap();
        sandbox
            .run(&["run", "r.cep", "in.jsonl", "--table", "Limits=other"])
            .exits(1)
            .says("table `Limits`: other")
            .says(cause);
    }
    for (text, status) in [("", 1), ("[]", 0)] {
        fs::write(sandbox.path("t.jsonl"), text).unwrap();
        sandbox.finish("run r.cep in.jsonl --table Limits=t.jsonl").exits(status);
    }
    sandbox.run(&["run", "r.cep", "in.jsonl", "--table", "Limit=other"]).exits(1).says("did you mean `Limits`?");
    sandbox.run(&["run", "r.cep", "in.jsonl", "--set", "extra=lots"]).exits(1).says("it holds a whole number");
}

#[test]
fn a_checkpoint_goes_on_under_another_table_or_parameter() {
    for change in [["--table", "Limits=high.csv"], ["--set", "extra=90"]] {
        let sandbox =
            Sandbox::new().with("r.cep", OVER.replace("{2}", " then Buy")).with("limits.csv", "card,top\nc,10\n");
        let sandbox = sandbox.with("high.csv", "card,top\nc,100\n").with("1", buys(0..1)).with("2", buys(1..4));
        sandbox.run(&["run", "r.cep", "1", "--checkpoint", "state"]).exits(0);
        let resumed = sandbox.run(&["run", "r.cep", "2", "--checkpoint", "state", change[0], change[1]]).exits(0);
        assert_eq!(rows(&resumed.lines()), "[[1,2]]");
    }
}

#[cfg(unix)]
#[test]
fn a_hangup_reads_the_tables_again_and_a_damaged_one_keeps_the_old_rows() {
    let rules = format!("{OVER}  pattern Each {{ match Buy  emit top = Limits[card].top }}");
    let sandbox = Sandbox::new().with("r.cep", rules).with("limits.csv", "card,top\nc,10\n").with("in", buys(0..1));
    let mut run = sandbox.start("run r.cep in --follow -o out");
    run.until(|_| sandbox.results("out").len() == 1);
    for (time, table, note, results) in [(1, "c,20\nc,30", "have the same key", 3), (2, "c,40", "2 kept", 5)] {
        fs::write(sandbox.path("limits.csv"), format!("card,top\n{table}\n")).unwrap();
        run.signal("-HUP");
        run.until(|run| run.stderr().contains(note));
        sandbox.append("in", &buys(time..time + 1));
        run.until(|_| sandbox.results("out").len() == results);
    }
    run.stop("-TERM").exits(0);
    let results = sandbox.results("out");
    assert_eq!(rows(&results), "[[1],[1,2],[2],[2,3],[3]]");
    assert_eq!([0, 2, 4].map(|index| &results[index]["fields"]["top"]), [10, 10, 40]);
}

#[test]
fn verify_names_what_it_does_not_model_and_what_it_takes_for_granted() {
    let verify = |rules: &str, flags: &[&str]| {
        Sandbox::new().with("r.cep", rules).run(&[&["verify", "r.cep"], flags].concat()).lines().remove(0)
    };
    for (rules, part) in [
        ("window W { of A  every 1h }", "`window`"),
        ("pattern P { match A  throttle 1h }", "`throttle`"),
        ("pattern P { match A  by k = lower(k) }", "computed key"),
    ] {
        assert_eq!(verify(rules, &[])["verdict"], "possible");
        let answer = verify(rules, &["--split", "round-robin:2"]);
        assert!(answer["verdict"] == "unknown" && answer["reason"].as_str().unwrap().contains(part), "{answer}");
    }
    let between = "param low = 9  pattern P { match A(x > low and x < 5) }";
    let proof = verify(between, &[]);
    assert_eq!(proof["verdict"], "impossible");
    assert!(
        proof["scope"].as_str().unwrap().ends_with("with single values and no lists, at any times, while `low` is 9")
    );
    assert_eq!(verify(between, &["--set", "low=1"])["verdict"], "possible");
    for condition in ["count(trailing(A, 1s)) = 2", "k in T", "T[1].v = 2", "T[k].v > x and T[k].v < y"] {
        let answer = verify(&format!("table T {{ k: int, v: int }} by k  pattern P {{ match A({condition}) }}"), &[]);
        assert_ne!(answer["verdict"], "impossible", "{condition}");
    }
}

#[test]
fn uncertain_rules_refuse_by_name_what_has_no_probability() {
    for (rules, part) in [
        ("window W { of t: T  every 1h  emit n = sum(t.v) }", "a `window`"),
        ("pattern P { match T(v > 1)  throttle 1h }", "`throttle`"),
        ("pattern P { match T  by k = floor(v) }", "a key that is computed"),
        ("pattern P { match T(sum(recent(T(v > 0), 2 events).v) > 1) }", "a number of events"),
        ("pattern P { match t: T{3}  emit all = collect(t.v) }", "`collect`"),
    ] {
        let sandbox = Sandbox::new().with("r.cep", format!("event T {{ v: float error normal(0, 1) }}  {rules}"));
        sandbox.run(&["check", "r.cep"]).exits(1).says(part);
    }
}

#[test]
fn windows_throttles_lists_and_tables_can_be_forecast() {
    let event = |time: u32| {
        let (user, load) = (["Ada", "ADA", "bob"][time as usize % 3], time / 3 % 7 + time * time % 3);
        json!({ "time": time, "type": "Use", "user": user, "load": load, "tags": [load, 3] }).to_string() + "\n"
    };
    let events: String = (0..900).map(event).collect();
    for rules in [
        "window P { of u: Use  by user = lower(user)  every 6s  having sum(u.load) > Tops[lower(user)].top }",
        "window W { of u: Use  by user  gap 2s  emit all = collect(u.load) }  pattern P { match W(all > 6)  by user }",
        "pattern P { match Use(median(trailing(Use, 3 events).load) > level)  by user  throttle 20s }",
        "pattern P { match Use(tags = 5) then Use(tags = 3 and tags = 6)  by user  select strict }",
    ] {
        let rules =
            format!("table Tops {{ user: text, top: int }} by user from \"tops.csv\"  param level = 4\n{rules}");
        let sandbox =
            Sandbox::new().with("r.cep", rules).with("tops.csv", "user,top\nada,20\nbob,11\n").with("in", &events);
        sandbox.run(&["train", "r.cep", "in", "--pattern", "P", "--horizon", "6s", "-o", "model"]).exits(0);
        let forecasts = sandbox.run(&["forecast", "model", "in"]).exits(0).lines();
        assert!(forecasts.len() > 800 && forecasts.iter().any(|it| it["probability"].as_f64() > Some(0.5)));
    }
}

#[test]
fn a_model_keeps_the_parameters_that_it_was_trained_with() {
    let row = |time: u32| format!("{time},{},{}\n", time % 10, ["a \\ b", "c"][time as usize / 300]);
    let rules = r#"param level = 2.0  param site = "c"  param gap = 1h
        pattern P { match a: event(load > level and place = site) then event(time - a.time < gap)  select strict }"#;
    let sandbox = Sandbox::new()
        .with("r.cep", rules)
        .with("in", format!("time,load,place\n{}", String::from_iter((0..600).map(row))));
    let values = ["--set", "level=8", "--set", "site=a \\ b", "--set", "gap=90s"];
    sandbox.run(&[&["train", "r.cep", "in", "--horizon", "2", "-o", "model"], &values[..]].concat()).exits(0);
    let forecasts = |flags: &[&str]| sandbox.run(&[&["forecast", "model", "in"], flags].concat()).exits(0).stdout;
    assert_eq!(forecasts(&[]), forecasts(&values));
    assert_ne!(forecasts(&[]), forecasts(&["--set", "level=2"]));
}

#[test]
fn a_feature_reads_the_same_table_and_parameter_as_its_pattern() {
    let rows = String::from_iter((0..200).map(|time| format!("{time},a,{}\n", time % 10)));
    let scores = |condition: &str, flags: &[&str]| {
        let rules = format!(
            "table T {{ k: text, m: int }} by k from \"t.csv\"  param p = 99  pattern P {{ match event({condition})  by k }}"
        );
        let sandbox =
            Sandbox::new().with("r.cep", rules).with("t.csv", "k,m\na,3\n").with("in", format!("time,k,x\n{rows}"));
        let scores = sandbox.run(&[&["backtest", "r.cep", "in", "--horizon", "1"], flags].concat()).exits(0).lines();
        ["tp", "fp", "tn", "fn"].map(|count| scores[0][count].clone())
    };
    assert_eq!(scores("x > coalesce(T[k].m, 7)", &[]), scores("x > 3", &[]));
    assert_eq!(scores("x > p", &["--set", "p=3", "--features", "auto,x-p"]), scores("x > 3", &[]));
}

#[test]
fn no_output_is_written_over_a_table() {
    let sandbox = Sandbox::new().with("r.cep", OVER).with("limits.csv", "card,top\nc,10\n").with("in", buys(0..2));
    for command in ["run r.cep in -o", "run r.cep in --rejects", "train r.cep in --horizon 1 -o", "check r.cep --draw"]
    {
        sandbox.finish(&format!("{command} limits.csv")).exits(2).says("would be overwritten");
    }
    assert_eq!(sandbox.read("limits.csv"), "card,top\nc,10\n");
    sandbox.finish("run r.cep in --set extra=1 --set extra=2").exits(2).says("`extra` is given twice");
}
